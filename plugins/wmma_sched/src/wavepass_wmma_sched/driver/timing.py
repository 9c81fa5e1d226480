"""The target's timing, as a function's attributes and the pass's options change it."""

from collections.abc import Mapping

import attrs

from wavepass.targets import Target, Timing
from wavepass_wmma_sched import WmmaSched


def timing_for(attributes: Mapping[str, str], target: Target, options: WmmaSched) -> Timing:
    timing = target.timing
    assert timing is not None
    if options.load_latency is not None:
        timing = attrs.evolve(timing, lds=options.load_latency)
    if attributes.get("amdgpu-expert-scheduling-mode") != "true":
        # The hardware tracks vector results itself, so nothing waits for them to retire.
        timing = attrs.evolve(timing, retire_factor=1)
    return timing
