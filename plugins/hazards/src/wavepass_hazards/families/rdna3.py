"""RDNA3 and RDNA3.5: stores have a counter of their own, and the hardware looks after most results."""

import attrs

from wavepass.targets import TARGETS
from wavepass_hazards.families import rdna4
from wavepass_hazards.families.counting import Counting, Queue
from wavepass_hazards.families.ordering import fences
from wavepass_hazards.families.rules import Family
from wavepass_hazards.families.signatures import SMEM, VMEM

_SAMPLES = "image_(sample|gather|msaa|bvh)"
_COUNTING = Counting(
    (
        Queue(
            "vmcnt",
            "load",
            rf"(?={VMEM})(\w+_load|.*\+returns|image_get|{_SAMPLES})",
            overwritten_in_order=True,
            written_apart=f"flat_|{_SAMPLES}",
        ),
        Queue("vscnt", "store", rf"(?={VMEM})\w+_(store|atomic)(?!.*\+returns)"),
        Queue("lgkmcnt", "LDS", "ds_(?!nop|param|direct)|flat_", overwritten_in_order=True, written_apart="flat_"),
        Queue("lgkmcnt", "scalar memory", f"{SMEM}|s_sendmsg_rtn", is_ordered=False),
    ),
    next(target.counters for target in TARGETS if target.name == "gfx1100"),
    spellings={"s_wait_alu": "s_waitcnt_depctr", "s_waitcnt_vscnt": "s_waitcnt_vscnt null,"},
    keeps_halves_apart=False,
)

# The caches write through, so a release has no instruction by which to know it.
_, _ACQUIRE = fences("(?!)", "buffer_gl[01]_inv", r"\bglc\b", loads="vmcnt", stores="vscnt")

RDNA3_5 = Family(
    _COUNTING,
    (*rdna4.RULES, rdna4.RELEASE),
    guards=(_ACQUIRE,),
    sequences=frozenset({"partial-forwarding", "mask-overwritten"}),
)
RDNA3 = attrs.evolve(RDNA3_5, sequences=RDNA3_5.sequences | {"transcendental"})
