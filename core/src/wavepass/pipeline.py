"""Pipeline text, in LLVM's syntax: `a,b<count=4;no-runtime>`. A pass's typed fields are its options."""

import re
import types
import typing
from collections.abc import Mapping
from typing import Any

import attrs

from wavepass.errors import UsageError
from wavepass.extensions import Pass
from wavepass.plugins import Registry, listing

_ENTRY = re.compile(r"\s*([\w.-]+)\s*(?:<([^<>]*)>)?\s*(?:,(?!\s*$)|$)")
_ADAPTOR = re.compile(r"\s*(?:module|function)\((.*)\)\s*")
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


@attrs.frozen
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
        if typing.get_origin(self.type) is typing.Literal:
            return "|".join(map(str, typing.get_args(self.type)))
        return {bool: "true|false", int: "an integer", float: "a number"}.get(self.type, "text")

    def convert(self, text: str) -> Any:
        """Raise ValueError or KeyError for text that is no value of this option."""
        if typing.get_origin(self.type) is typing.Literal:
            return {str(choice): choice for choice in typing.get_args(self.type)}[text]
        return _BOOLEANS[text.lower()] if self.type is bool else self.type(text)


def options_of(pass_type: type[Pass]) -> dict[str, Option]:
    hints = typing.get_type_hints(pass_type)
    options = {}
    for field in attrs.fields(pass_type):
        kind = hints.get(field.name, str)
        if typing.get_origin(kind) in (typing.Union, types.UnionType):
            kind = next(member for member in typing.get_args(kind) if member is not type(None))
        name, about = field.name.replace("_", "-"), field.metadata
        options[name] = Option(name, field.name, kind, field.default, about.get("help", ""), about.get("flag"))
    return options


def parse_pipeline(text: str, registry: Registry, flags: Mapping[str, str] | None = None) -> list[Pass]:
    """Build the passes that `text` names. `flags` holds LLVM's spellings of options; the text overrides them."""
    while adaptor := _ADAPTOR.fullmatch(text):
        text = adaptor[1]
    passes, position, text = [], 0, text.strip()
    while position < len(text):
        if not (entry := _ENTRY.match(text, position)):
            raise UsageError(f"cannot read the pipeline at {text[position:]!r}; write it as 'a,b<key=value;key=value>'")
        if entry[1] not in registry.passes:
            raise UsageError(f"unknown pass '{entry[1]}'; installed passes: {listing(registry.passes)}")
        passes.append(_build(registry.passes[entry[1]], entry[2] or "", flags or {}))
        position = entry.end()
    return passes


def spell(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe(pass_: Pass) -> str:
    """The pipeline text that builds `pass_` again."""
    values = ((option, getattr(pass_, option.field)) for option in options_of(type(pass_)).values())
    settings = ";".join(f"{option.name}={spell(value)}" for option, value in values if value != option.default)
    return f"{pass_.name}<{settings}>" if settings else pass_.name


def _build(pass_type: type[Pass], settings: str, flags: Mapping[str, str]) -> Pass:
    options = options_of(pass_type)
    texts = {name: flags[option.flag] for name, option in options.items() if option.flag and option.flag in flags}
    for setting in filter(None, map(str.strip, settings.split(";"))):
        key, has_value, value = map(str.strip, setting.partition("="))
        if not has_value:
            negated = key not in options and key.removeprefix("no-") in options
            key, value = (key.removeprefix("no-"), "false") if negated else (key, "true")
        if key not in options:
            raise UsageError(f"pass '{pass_type.name}' has no option '{key}'; its options: {listing(options)}")
        if not has_value and options[key].type is not bool:
            raise UsageError(f"option '{key}' of '{pass_type.name}' needs a value: {options[key].expected}")
        texts[key] = value
    values = {}
    for key, text in texts.items():
        try:
            values[options[key].field] = options[key].convert(text)
        except (KeyError, ValueError):
            expected = options[key].expected
            raise UsageError(f"option '{key}' of '{pass_type.name}' takes {expected}, not {text!r}") from None
    try:
        return pass_type(**values)
    except (TypeError, ValueError) as error:
        cause = str(error.args[0])
        for option in options.values():
            cause = cause.replace(f"'{option.field}'", f"'{option.name}'")
        raise UsageError(f"bad options for '{pass_type.name}': {cause}") from None
