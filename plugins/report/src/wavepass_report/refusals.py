"""What passes declined to do, grouped by cause, each with what it means and what to try."""

from collections import defaultdict
from collections.abc import Iterable

import attrs

from wavepass import Event, Reason, Registry

_REFUSING_STEPS = ("refused", "declined", "skipped")
_SUBJECT_FIELDS = ("loops", "loop", "block")


@attrs.frozen
class Cause:
    pass_name: str
    reason: str
    is_refusal: bool
    """If not, the pass went on, but has advice."""
    explanation: Reason
    events: list[Event]

    @property
    def sentences(self) -> str:
        return f"{self.explanation.meaning} {self.explanation.advice}".strip()


def is_refusal(event: Event) -> bool:
    """Passes give a reason for what they do, too; the unroller refuses with a decision of the kind `none`."""
    return bool(event.get("reason")) and (event["step"] in _REFUSING_STEPS or event.get("kind") == "none")


def explanation(event: Event, code: str, registry: Registry) -> Reason | None:
    """The event's own words for a code or else, as for an old log, those of the installed pass."""
    if event.get("meaning") and str(event.get("reason")) == code:
        return Reason(str(event["meaning"]), str(event.get("advice") or ""), event.get("applicable") is not False)
    if isinstance(meanings := event.get("meanings"), dict) and meanings.get(code):
        return Reason(str(meanings[code]))
    installed = registry.passes.get(str(event["pass"]))
    return installed.reason_codes.get(code) if installed else None


def causes(events: Iterable[Event], registry: Registry) -> list[Cause]:
    """Refusals first, and the commonest first. A verdict gives its own reasons."""
    groups: defaultdict[tuple[str, str, bool, Reason], list[Event]] = defaultdict(list)
    for event in events:
        if event.get("reason") and event["step"] != "verdict":
            code = str(event["reason"])
            known = explanation(event, code, registry)
            if is_refusal(event) or (known and known.advice and known.applicable):
                groups[str(event["pass"]), code, is_refusal(event), known or unexplained(code)].append(event)
    found = (Cause(*key, group) for key, group in groups.items())
    return sorted(found, key=lambda cause: (not cause.is_refusal, -len(cause.events)))


def unexplained(code: str) -> Reason:
    return Reason(f'The pass says only "{code.replace("-", " ")}".', "Look the code up in its documentation.")


def subject(event: Event) -> str:
    """What an event is about: its function, and its loops or block."""
    return ": ".join(str(each) for each in (event.get("function"), part(event)) if each)


def part(event: Event) -> str:
    found = next((event[field] for field in _SUBJECT_FIELDS if event.get(field)), "")
    return ", ".join(map(str, found)) if isinstance(found, list) else str(found)


def evidence(event: Event) -> list[tuple[object, object]]:
    """The line and the code of each instruction that stood in the way."""
    instructions = event.get("instructions")
    if not isinstance(instructions, list):
        return []
    return [(each.get("line"), each.get("code")) for each in instructions if isinstance(each, dict)]
