"""`wavepass log` reads event logs, and `wavepass report` shows a pipeline's work on one HTML page."""

from collections.abc import Iterable, Sequence

import wavepass


def _log(argv: Sequence[str], registry: wavepass.Registry) -> int:
    from wavepass_report.log import main

    return main(argv, registry)


def _report(argv: Sequence[str], registry: wavepass.Registry) -> int:
    from wavepass_report.report import main

    return main(argv, registry)


@wavepass.hookimpl
def wavepass_commands() -> Iterable[wavepass.Command]:
    yield wavepass.Command("log", "filter an event log, and summarise what was refused", _log)
    yield wavepass.Command("report", "run a pipeline and show what it did on one HTML page", _report)
