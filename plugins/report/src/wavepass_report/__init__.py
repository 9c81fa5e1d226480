"""Why a kernel is slow, and why it was not improved: the commands `explain`, `log` and `report`."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import attrs

import wavepass
from wavepass import Reason

__all__ = ["Explain"]


@attrs.frozen
class Explain(wavepass.Pass):
    """Log what `wavepass explain` says of each loop, and change nothing."""

    name = "explain"
    format = "asm"
    channels = ("explain",)
    reason_codes: ClassVar[Mapping[str, Reason]] = {
        "no-target": Reason("The file names no processor.", "Give --mcpu."),
        "no-timing-model": Reason("wavepass has no timing model for this processor.", applicable=False),
        "no-loop": Reason("The function has no loop.", applicable=False),
    }

    def run(self, function: Any, context: wavepass.Context) -> None:
        if log := context.channel("explain"):
            from wavepass_report.explain.events import log_loops

            log_loops(function, context, log)


def _command(name: str, module: str, help: str) -> wavepass.Command:
    return wavepass.Command(name, help, wavepass.deferred(f"{__name__}.{module}:main"))


@wavepass.hookimpl
def wavepass_commands() -> Iterable[wavepass.Command]:
    yield _command("explain", "explain.command", "say where the cycles of a kernel's loops go")
    yield _command("log", "log", "filter an event log, and give each kernel's verdict")
    yield _command("report", "page.command", "run a pipeline and show what it did on one HTML page")
