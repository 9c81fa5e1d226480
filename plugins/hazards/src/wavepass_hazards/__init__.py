"""Find missing waits, hazards and LDS races in AMDGCN assembly."""

from collections.abc import Iterable

from wavepass import Constraint, deferred, hookimpl

_MODULES = {
    "Examined": "checks.examined",
    "WaitCounts": "checks.waits",
    "Hazards": "checks.hazards",
    "LdsBarriers": "lds",
}


@hookimpl
def wavepass_constraints() -> Iterable[Constraint]:
    # A warning is of a wait that is missing all the same, so no pass may add one.
    for name, module in _MODULES.items():
        yield Constraint(name, "asm", deferred(f"{__name__}.{module}:check"), strict=True)
