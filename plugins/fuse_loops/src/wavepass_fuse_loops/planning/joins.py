"""Rebuilding a phi somewhere else.

A phi says which value goes with which condition. Where earlier branches tested the same things, it can be restated
in terms of their edges. This is how the join of one loop's guards becomes part of the join of another's.
"""

import attrs

from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Alias, Edge, Item, Phi, Site
from wavepass_fuse_loops.symbolic.conditions import NEVER, Condition


@attrs.frozen
class Rebuilt:
    items: list[Item]
    """They define the phi's name, and whatever else that takes."""
    needs: list[tuple[str, Site]]
    """Values that must be ready by the end of a site."""


def rebuild(outline: Outline, phi: Phi, home: Site) -> Rebuilt | None:
    """Make the value of `phi` known in `home`. None if the paths to `home` do not tell its values apart."""
    conditions = outline.conditions
    arms: dict[str, Condition] = {}
    for edge, value in phi.incoming.items():
        if value != "poison":
            arms[value] = conditions.any_of([arms.get(value, NEVER), conditions.both(edge.condition, home.condition)])

    def settled(condition: Condition) -> str | None:
        possible = [value for value, arm in arms.items() if conditions.both(arm, condition) != NEVER]
        return None if len(possible) > 1 else possible[0] if possible else "poison"

    if only := settled(home.condition):
        alias = Alias(
            site=home, instruction=phi.instruction, defines=[phi.name], uses=[only], name=phi.name, value=only
        )
        return Rebuilt([alias], [(only, home)])
    choices: dict[Site, dict[Edge, str | None]] = {}
    pending = [home]
    while pending:
        if (site := pending.pop()) not in choices:
            if not site.incoming:
                return None
            choices[site] = {edge: settled(edge.condition) for edge in site.incoming}
            pending += (edge.source for edge, value in choices[site].items() if value is None)
    return _as_phis(outline, phi, home, choices)


def _as_phis(outline: Outline, phi: Phi, home: Site, choices: dict[Site, dict[Edge, str | None]]) -> Rebuilt:
    """`choices` has the value on each edge, or None where that is whatever reached the edge's source."""
    reaching: dict[Site, str] = {}
    made: dict[str, Phi] = {}
    for site in sorted(choices, key=lambda each: each.index):
        incoming = {edge: value or reaching[edge.source] for edge, value in choices[site].items()}
        reaching[site], *others = set(incoming.values())
        if others or reaching[site] not in made:
            name = reaching[site] = outline.analyses.editor.fresh(phi.name, ".joined")
            made[name] = attrs.evolve(phi, site=site, defines=[name], name=name, incoming=incoming, is_new=True)
    result = made[reaching[home]]
    result.name, result.defines = phi.name, [phi.name]
    needs = [(value, edge.source) for chosen in choices.values() for edge, value in chosen.items() if value]
    return Rebuilt(list(made.values()), needs)
