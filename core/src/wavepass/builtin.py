"""The core's own formats, targets and commands, registered as a plugin's are. Each is imported on first use."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from wavepass.extensions import Command, Format
from wavepass.hookspecs import hookimpl
from wavepass.targets import TARGETS, Target


def _deferred(module: str, name: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(f"wavepass.{module}"), name)(*arguments)


def _format(name: str, package: str, title: str, suffixes: tuple[str, ...], signature: str) -> Format:
    read, verify = _deferred(f"{package}.reader", "read"), _deferred(f"{package}.verifier", "verify")
    return Format(name, title, suffixes, read, verify, signature)


@hookimpl
def wavepass_formats() -> Iterable[Format]:
    yield _format("ll", "llvm", "LLVM IR", (".ll", ".llir"), r"^(?:define |declare |target triple|source_filename)")
    yield _format("mir", "mir", "MIR", (".mir",), r"^(?:body:[ \t]*\||--- \|)")
    yield _format("asm", "asm", "AMDGCN assembly", (".s", ".amdgcn"), r"^[ \t]*(?:\.amdgcn_target|[sv]_[a-z]\w+\s)")


@hookimpl
def wavepass_targets() -> Iterable[Target]:
    return TARGETS


@hookimpl
def wavepass_commands() -> Iterable[Command]:
    yield Command("opt", "run a pipeline of passes over files", _deferred("cli.opt", "main"))
    yield Command("check", "run the verifiers and constraints only", _deferred("cli.check", "main"))
    yield Command("passes", "list the installed passes and their options", _deferred("cli.passes", "main"))
