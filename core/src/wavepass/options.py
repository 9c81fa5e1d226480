"""The typed fields of a pass, seen as its options."""

import enum
import types
import typing
from typing import Any

import attrs

from wavepass.extensions import Pass

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_EXPECTED = {bool: "true|false", int: "an integer", float: "a number"}


@attrs.frozen(eq=False)
class Option:
    """One field of a pass, as pipeline text sees it."""

    name: str
    field: str
    type: Any
    default: Any
    help: str
    flag: str | None

    @property
    def expected(self) -> str:
        return "|".join(self._choices) or _EXPECTED.get(self.type, "text")

    def convert(self, text: str) -> Any:
        """Raise ValueError or KeyError for text that is no value of this option."""
        if self._choices:
            return self._choices[text]
        return _BOOLEANS[text.lower()] if self.type is bool else self.type(text)

    @property
    def _choices(self) -> dict[str, Any]:
        values = self.type if isinstance(self.type, enum.EnumType) else typing.get_args(self.type)
        return {spell(value): value for value in values}


def options_of(pass_type: type[Pass]) -> dict[str, Option]:
    """By name. A field that text cannot spell, such as a list, is no option: only Python can set it."""
    hints = typing.get_type_hints(pass_type)
    options = {}
    for field in attrs.fields(pass_type):
        kind = hints.get(field.name, str)
        if typing.get_origin(kind) in (typing.Union, types.UnionType):
            kind = next(member for member in typing.get_args(kind) if member is not type(None))
        if field.init and not field.name.startswith("_") and typing.get_origin(kind) in (None, typing.Literal):
            name, about = field.name.replace("_", "-"), field.metadata
            options[name] = Option(name, field.name, kind, field.default, about.get("help", ""), about.get("flag"))
    return options


def spell(value: object) -> str:
    """An option's value as pipeline text writes it."""
    if isinstance(value, enum.Enum):
        return value.name.lower().replace("_", "-")
    return str(value).lower() if isinstance(value, bool) else str(value)
