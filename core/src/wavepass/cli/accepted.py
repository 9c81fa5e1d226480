"""Comments that accept a finding at their line: `v_add_f32 v0, v1, v2 ; wavepass: accept result-early`."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import attrs

from wavepass.errors import Diagnostic
from wavepass.ir.nodes import Module, normalise

_COMMENT = re.compile(r"(?:;|//|/\*).*?\bwavepass:\s*accept\b[ \t]*([\w-]*(?:[ \t]*,[ \t]*[\w-]+)*)")

_Comment = tuple[int, str]
"""A line, and a code or a constraint that it names."""


def without_accepted(findings: Sequence[Diagnostic], module: Module[Any], only: Collection[str]) -> list[Diagnostic]:
    """The other findings, and a warning for each comment that accepts nothing, unless `only` leaves functions out."""
    comments = _comments(module)
    if not comments:
        return list(findings)
    kept, used = [], set[_Comment]()
    for finding in findings:
        sites = finding.unfolded()
        remaining = [site for site in sites if comments.isdisjoint(_names(site))]
        used.update(name for site in sites for name in _names(site))
        kept += [finding] if len(remaining) == len(sites) else _folded(remaining)
    return kept + [_unused(line, name, kept) for line, name in sorted(comments - used) if not only]


def _comments(module: Module[Any]) -> set[_Comment]:
    lines = normalise(module.source).split("\n") if "wavepass:" in module.source else []
    found = ((number, _COMMENT.search(line)) for number, line in enumerate(lines, 1))
    return {(number, name.strip()) for number, comment in found if comment for name in comment[1].split(",")}


def _names(site: Diagnostic) -> list[_Comment]:
    return [(site.line, name) for name in (site.code, site.constraint) if name]


def _folded(sites: Sequence[Diagnostic]) -> list[Diagnostic]:
    if len(sites) < 2:
        return list(sites)
    first, *others = sites
    message = f"{first.message} ({len(others)} more like it)"
    return [attrs.evolve(first, message=message, other_lines=tuple(each.line for each in others), sites=tuple(sites))]


def _unused(line: int, name: str, findings: Sequence[Diagnostic]) -> Diagnostic:
    codes = sorted({each.code for each in findings if line in (each.line, *each.other_lines)})
    cause = f"this line has no finding '{name}'" if name else "it names no code or constraint"
    hint = f"; the line has {', '.join(codes)}" if codes else ""
    return Diagnostic(f"the comment accepts nothing: {cause}{hint}", line, code="unused-accept", severity="warning")
