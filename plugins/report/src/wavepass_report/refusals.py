"""What passes declined to do, grouped by cause."""

from collections import defaultdict
from collections.abc import Iterable

import attrs

from wavepass import Event

_REFUSING_STEPS = ("refused", "declined", "skipped")
_SUBJECT_FIELDS = ("loops", "loop", "block")


@attrs.frozen
class Cause:
    pass_name: str
    reason: str
    events: list[Event]


def is_refusal(event: Event) -> bool:
    """Passes give a reason for what they do, too; the unroller refuses with a decision of the kind `none`."""
    return bool(event.get("reason")) and (event["step"] in _REFUSING_STEPS or event.get("kind") == "none")


def causes(events: Iterable[Event]) -> list[Cause]:
    """The commonest first."""
    groups: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in filter(is_refusal, events):
        groups[str(event["pass"]), str(event["reason"])].append(event)
    return sorted((Cause(*key, group) for key, group in groups.items()), key=lambda cause: -len(cause.events))


def subject(event: Event) -> str:
    """What an event is about: its function, and its loops or block."""
    part = next((event[field] for field in _SUBJECT_FIELDS if event.get(field)), "")
    names = ", ".join(map(str, part)) if isinstance(part, list) else part
    return ": ".join(str(each) for each in (event.get("function"), names) if each)


def evidence(event: Event) -> list[tuple[object, object]]:
    """The line and the code of each instruction that stood in the way."""
    instructions = event.get("instructions")
    if not isinstance(instructions, list):
        return []
    return [(each.get("line"), each.get("code")) for each in instructions if isinstance(each, dict)]
