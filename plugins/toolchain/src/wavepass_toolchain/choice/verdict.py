"""Telling what was chosen: plain data for the log and a kernel's metadata, and one line for the user."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from wavepass import Channel, Event, Runner
from wavepass_toolchain.choice.figures import Figures, MatrixLoop
from wavepass_toolchain.choice.losses import paired_loops, times
from wavepass_toolchain.choice.reasons import REASONS
from wavepass_toolchain.choice.selection import Choice, Selection

CHANNEL = "toolchain"
Record = dict[str, Any]


@attrs.frozen
class Refusals:
    """A logger for when nobody wants the log. It keeps what gives a reason; being false, it asks for nothing costly."""

    events: list[Event]
    fields: Event = attrs.Factory(dict)

    def bind(self, **fields: Any) -> "Refusals":
        return Refusals(self.events, self.fields | fields)

    def debug(self, event: str, /, **fields: Any) -> None:
        if "reason" in fields:
            self.events.append({"event": event, **self.fields, **fields})

    def __bool__(self) -> bool:
        return False


@attrs.frozen
class Verdict:
    selection: Selection
    choice: Choice

    def records(self) -> dict[str, Record]:
        """By kernel."""
        choice = self.choice
        stock, ours, kept = map(self.selection.figures, (self.selection.stock, choice.ours, choice.kept))
        return {
            name: {
                "kept": choice.kept.kind,
                "reason": self._reason(kept[name], stock[name]),
                "reasons": list(choice.faults),
                "applied": list(choice.applied),
                "dropped": [
                    each for each in self.selection.build.changers("ll", "mir", "asm") if each not in choice.applied
                ],
                "cycles": kept[name].cycles,
                "stock_cycles": stock[name].cycles,
                "waves": kept[name].waves,
                "vgprs": kept[name].vgprs,
                "loops": [_loop_record(*pair) for pair in paired_loops(ours[name], stock[name])],
                "validation": attrs.asdict(found) if (found := choice.validations.get(name)) else None,
                "stock": _figures_record(stock[name]),
                "ours": _figures_record(ours[name]),
            }
            for name in kept
            if name in stock and name in ours
        }

    def log(self, file: str) -> None:
        build = self.selection.build
        if build.runner.logger:
            log_records(build.runner, file, len(build.passes), self.records())

    def message(self, events: Iterable[Event]) -> str:
        """Empty when there is nothing to tell the user. `events` are the passes' own."""
        if faults := self.choice.faults:
            return f"the pipeline's kernel {' and '.join(faults.values())}; kept {self._kept()}"
        tuners = self.selection.build.tuners
        if self.choice.applied or not tuners:
            return ""
        refusals = [event for event in events if event.get("pass") in tuners and event.get("meaning")]
        # What a pass could not do says more than what did not concern it, and its last word more than its first.
        refusal = max(reversed(refusals), key=lambda event: bool(event.get("applicable")), default=None)
        why = f"{refusal['pass']}: {refusal['meaning']}" if refusal else f"{', '.join(sorted(tuners))} changed nothing"
        return f"nothing could be done, so this is the stock kernel; {why}"

    def _reason(self, kept: Figures, stock: Figures) -> str:
        if self.choice.faults:
            return next(iter(self.choice.faults))
        if kept.resident_workgroups == 0 and self.choice.applied:
            return "cannot-launch"
        if not self.choice.kept.applied:
            return "needed" if self.choice.applied else "untouched"
        found = times(kept, stock, same_ir=self.choice.kept.ir == self.selection.stock_ir)
        if found is None or found.ours == found.theirs:
            return "no-worse"
        return "faster" if found.ours < found.theirs else "slower"

    def _kept(self) -> str:
        kept = self.choice.kept
        if kept.kind == "pipeline":
            why = "fallback is 'never'" if self.selection.fallback == "never" else "you gave its IR passes options"
            return f"it all the same, since {why}"
        what = "the stock kernel" if kept.kind == "stock" else f"the work of {', '.join(kept.applied)}"
        on_top = self.choice.applied[len(kept.applied) :]
        return f"{what}, and applied {', '.join(on_top)}" if on_top else what


def log_records(runner: Runner, file: str, index: int, records: Mapping[str, Record]) -> None:
    """As the work of a pass at `index`, after the last real one."""
    if logger := runner.logger:
        where = {"schema": 1, "file": file, "pass": CHANNEL, "pass_index": index}
        for name, record in records.items():
            meanings = {code: REASONS[code].meaning for code in record["reasons"]}
            Channel(CHANNEL, logger.bind(**where, function=name), REASONS)("verdict", **record, meanings=meanings)


def _figures_record(figures: Figures) -> Record:
    return attrs.asdict(figures, filter=lambda field, _: field.name != "matrix_loops")


def _loop_record(ours: MatrixLoop, stock: MatrixLoop) -> Record:
    verdict = "same" if ours.pace == stock.pace else "faster" if ours.pace < stock.pace else "slower"
    theirs = {"stock_cycles": stock.cycles, "stock_matrix_instructions": stock.matrix_instructions}
    return {**attrs.asdict(ours), **theirs, "verdict": verdict}
