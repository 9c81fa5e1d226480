"""`Hazards`: instructions that the hardware does not hold back are far enough from those they depend on."""

from collections.abc import Iterable

from wavepass import Context, Diagnostic
from wavepass.asm import Function
from wavepass_hazards import clauses, guards, sgpr_cache, spacing
from wavepass_hazards.families import family_of
from wavepass_hazards.findings import Clash, report
from wavepass_hazards.paths import Paths


def check(function: Function, context: Context) -> Iterable[Diagnostic]:
    if not (family := family_of(context.target)):
        return []
    may_replay = family.replays_clauses and ":xnack-" not in context.module.source

    def find(paths: Paths) -> list[Clash]:
        return [
            *spacing.clashes(paths, family),
            *guards.clashes(paths, family),
            *(clauses.clashes(paths) if may_replay else ()),
            *(sgpr_cache.clashes(paths, family.counting) if family.caches_sgprs else ()),
        ]

    return report(function, find)
