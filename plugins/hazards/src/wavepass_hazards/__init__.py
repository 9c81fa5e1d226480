"""Find missing waits, hazards and LDS races in AMDGCN assembly."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from wavepass import Constraint, Context, Diagnostic, hookimpl


def _constraint(name: str, module: str) -> Constraint:
    """Its module is imported on first use, so that other commands do not pay for it."""

    def check(function: Any, context: Context) -> Iterable[Diagnostic]:
        findings: Iterable[Diagnostic] = import_module(f"{__name__}.{module}").check(function, context)
        return findings

    # A warning is of a wait that is missing all the same, so no pass may add one.
    return Constraint(name, "asm", check, strict=True)


@hookimpl
def wavepass_constraints() -> Iterable[Constraint]:
    return [
        _constraint("Examined", "examined"),
        _constraint("WaitCounts", "waits"),
        _constraint("Hazards", "hazards"),
        _constraint("LdsBarriers", "lds"),
    ]
