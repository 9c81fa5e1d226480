"""`Hazards`: instructions that the hardware does not hold back are far enough from those they depend on."""

from collections.abc import Iterable

from wavepass import Context, Diagnostic
from wavepass.asm import Function
from wavepass_hazards.checks import clauses, guards, sgpr_cache
from wavepass_hazards.distance import spacing
from wavepass_hazards.families import family_of
from wavepass_hazards.paths.findings import Conflict, report
from wavepass_hazards.paths.flow import Paths


def check(function: Function, context: Context) -> Iterable[Diagnostic]:
    if not (family := family_of(context.target)):
        return []
    may_replay = family.replays_clauses and ":xnack-" not in context.module.source

    def find(paths: Paths) -> list[Conflict]:
        return [
            *spacing.conflicts(paths, family),
            *guards.conflicts(paths, family),
            *(clauses.conflicts(paths) if may_replay else ()),
            *(sgpr_cache.conflicts(paths, family.counting) if family.caches_sgprs else ()),
        ]

    return report(function, find)
