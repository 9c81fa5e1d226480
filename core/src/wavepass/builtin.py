"""The core's own formats, targets and commands, registered as a plugin's are. Each is imported on first use."""

from collections.abc import Callable, Iterable
from typing import Any

from wavepass.extensions import Command, Format, deferred
from wavepass.hookspecs import hookimpl
from wavepass.targets import TARGETS, Target


def _reader_and_verifier(package: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return deferred(f"wavepass.{package}.reader:read"), deferred(f"wavepass.{package}.verifier:verify")


@hookimpl
def wavepass_formats() -> Iterable[Format]:
    yield Format(
        "ll",
        "LLVM IR",
        (".ll", ".llir"),
        *_reader_and_verifier("llvm"),
        signature=r"^(?:define |declare |target triple|source_filename)"
        r"|\A(?:\s|;.*|/\*(?s:.*?)\*/)*+(?:[@!]|%(?!YAML|TAG)|(?:define|declare|target|module)\s++(?!=))",
        free_text=r'"[^"]*"|;.*|/\*(?s:.*?)(?:\*/|\Z)',
    )
    yield Format(
        "mir",
        "MIR",
        (".mir",),
        *_reader_and_verifier("mir"),
        signature=r"^(?:body:[ \t]*\||--- \|)",
        free_text=r"""'[^'\n]*'|"[^"\n]*"|;.*|(?<!\S)#(?!\d).*|/\*.*""",
    )
    yield Format(
        "asm",
        "AMDGCN assembly",
        (".s", ".amdgcn"),
        *_reader_and_verifier("asm"),
        signature=r"^[ \t]*(?:\.amdgcn_target|\.include\s|\.macro\s|[sv]_[a-z]\w+\s)",
        free_text=r'"[^"\n]*"|(?:;|//|#).*|/\*(?s:.*?)(?:\*/|\Z)',
        read_with=deferred("wavepass.asm.reader:read"),
    )


@hookimpl
def wavepass_targets() -> Iterable[Target]:
    return TARGETS


@hookimpl
def wavepass_commands() -> Iterable[Command]:
    yield Command("opt", "run a pipeline of passes over files", deferred("wavepass.cli.opt:main"))
    yield Command("check", "run the verifiers and constraints only", deferred("wavepass.cli.check:main"))
    yield Command("passes", "list the installed passes and their options", deferred("wavepass.cli.passes:main"))
