"""Debug channels: each decision of a pass is one structlog event, named after its channel."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import attrs

SCHEMA = 1
_LONGEST_LIST = 400
_TAKEN_NAMES = frozenset({"event", "step", "schema", "pass", "pass_index", "self", "method_name"})
"""By the log's format, or by structlog's parameters. A pass's field of such a name gets an underscore after it."""

Event = dict[str, Any]


class Logger(Protocol):
    """The part of a structlog logger that wavepass uses."""

    def bind(self, **fields: Any) -> "Logger": ...

    def debug(self, event: str, /, **fields: Any) -> Any: ...


@attrs.frozen
class Reason:
    """What a reason code tells a user. An event whose `reason` is that code carries these fields too."""

    meaning: str
    advice: str = ""
    """What to try."""
    applicable: bool = True
    """False where there was nothing for the pass to do, as opposed to something that it could not do."""


@attrs.frozen(eq=False)
class Channel:
    """Call it to record a step. It is false when nobody listens, so test it before computing costly fields."""

    name: str
    logger: Logger | None = None
    reasons: Mapping[str, Reason] = attrs.Factory(dict)

    def __bool__(self) -> bool:
        return bool(self.logger)

    def __call__(self, step: str, /, **fields: object) -> None:
        if self.logger is not None:
            reason = self.reasons.get(str(fields.get("reason")))
            own = {f"{name}_" if name in _TAKEN_NAMES else name: value for name, value in fields.items()}
            self.logger.debug(self.name, step=step, **{**(attrs.asdict(reason) if reason else {}), **own})


def logger_into(sink: Callable[[Event], object]) -> Logger:
    """A structlog logger that hands each event to `sink`, whatever the host has configured."""
    import structlog

    def deliver(_logger: object, _method: str, event: Any) -> Any:
        sink({"event": event.pop("event"), "step": event.pop("step"), **event})
        raise structlog.DropEvent

    logger: Logger = structlog.BoundLogger(structlog.ReturnLogger(), [deliver], {})
    return logger


def as_json(event: Event) -> str:
    return json.dumps(event, default=str)


def plain(event: Event) -> Event:
    """A copy as the log would hold it, which its pass can no longer change and which any process can receive."""
    copy: Event = json.loads(as_json(event))
    return copy


def as_text(event: Event) -> str:
    """One line for people: `file:line: [channel] step key=value ...`."""

    def show(value: object) -> str:
        is_word = isinstance(value, str) and value.isprintable() and value and " " not in value
        text = str(value) if is_word else json.dumps(value, default=str, separators=(",", ":"))
        return f"[{len(value)} items]" if isinstance(value, list | tuple) and len(text) > _LONGEST_LIST else text

    implied: tuple[str, ...] = ("event", "step", "schema", "file", "line", "pass", "pass_index")
    implied += tuple(attrs.fields_dict(Reason)) if "meaning" in event else ()
    where = ":".join(str(event[key]) for key in ("file", "line") if event.get(key))
    fields = (f"{key}={show(value)}" for key, value in event.items() if key not in implied)
    return " ".join([f"{where or 'wavepass'}: [{event['event']}]", str(event.get("step", "")), *fields])
