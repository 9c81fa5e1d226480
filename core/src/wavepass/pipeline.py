"""Pipeline text, in LLVM's syntax: `a,b<count=4;no-runtime>`."""

import re
from collections.abc import Mapping, Sequence

import attrs

from wavepass.errors import UsageError
from wavepass.extensions import Pass
from wavepass.options import options_of, spell
from wavepass.plugins import Registry, listing

# LLVM's adaptors only say what a pass iterates over, so `function(a,b)` is `a,b`.
_ENTRY = (
    r"\s*(?P<opened>(?:(?:module|cgscc|function|loop)\(\s*)*)"
    r"(?P<name>[\w.-]+)\s*(?:<(?P<settings>[^<>]*)>\s*)?"
    r"(?P<closed>(?:\)\s*)*)(?:,(?!$)|$)"
)


def parse_pipeline(text: str, registry: Registry, flags: Mapping[str, str] | None = None) -> list[Pass]:
    """Build the passes that `text` names. `flags` holds LLVM's spellings of options; the text overrides them."""
    passes, position, depth, text = [], 0, 0, text.strip()
    while position < len(text) and depth >= 0:
        if not (entry := re.compile(_ENTRY).match(text, position)):
            raise UsageError(f"cannot read the pipeline at {text[position:]!r}; write it as 'a,b<key=value;key=value>'")
        if entry["name"] not in registry.passes:
            cause = f"unknown pass '{entry['name']}'; installed passes: {listing(registry.passes)}"
            raise UsageError("; ".join([cause, *registry.problems]))
        passes.append(_build(registry.passes[entry["name"]], entry["settings"] or "", flags or {}))
        depth += entry["opened"].count("(") - entry["closed"].count(")")
        position = entry.end()
    if depth:
        raise UsageError(f"the parentheses of the pipeline {text!r} do not pair up")
    return passes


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
    for key, option in options.items():
        if option.default is attrs.NOTHING and key not in texts:
            raise UsageError(f"pass '{pass_type.name}' needs the option '{key}': {option.expected}")
    try:
        return pass_type(**values)
    except (TypeError, ValueError) as error:
        cause = str(error.args[0] if error.args else repr(error))
        for option in options.values():
            cause = cause.replace(f"'{option.field}'", f"'{option.name}'")
        raise UsageError(f"bad options for '{pass_type.name}': {cause}") from None


def passes_of(pipeline: str | Pass | Sequence[Pass], registry: Registry) -> list[Pass]:
    """The passes of a pipeline that is given as text, as one pass or as several."""
    if isinstance(pipeline, str):
        return parse_pipeline(pipeline, registry)
    return [pipeline] if isinstance(pipeline, Pass) else list(pipeline)
