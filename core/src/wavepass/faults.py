"""Telling the faults that a change brought from those that were there before."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import attrs

from wavepass.errors import Diagnostic

_LINE = re.compile(r"\blines? (\d+)")
_OPCODE = re.compile(r"\s*(?:(?:[a-z-]+ )*[%$][^=]*= *)?(\w*)")


def new_faults(old: Sequence[Diagnostic], new: Sequence[Diagnostic], before: str, after: str) -> list[Diagnostic]:
    """Those of `new`, found in the text `after`, that match none of `old`, found in `before`.

    Lines move and registers are renamed, so a fault is known by its kind and by the opcodes on the lines that it
    names. Each old fault excuses one new one, and a warning also excuses the copies that were made of its line.
    """
    inherited = Counter(identity for _, identity in _sites(old, before))
    lines = before.split("\n") if old else []
    copies = Counter(after.split("\n")) - Counter(lines) if old else Counter()
    for fault, identity in _sites(old, before):
        if fault.severity == "warning" and 0 < fault.line <= len(lines):
            inherited[identity] += copies.pop(lines[fault.line - 1], 0)
    # Which of several doubtful accesses a check names can depend on the paths that it follows first.
    doubted = {fault.code for fault in old if fault.severity == "warning"}
    untouched = _old_lines_if_only_inserted(lines, after.split("\n"))
    found = []
    for fault, identity in _sites(new, after):
        inherited[identity] -= 1
        is_renamed = fault.severity == "warning" and fault.code in doubted and fault.line in untouched
        if inherited[identity] < 0 and not is_renamed:
            found.append(fault)
    return found


def _old_lines_if_only_inserted(before: Sequence[str], after: Sequence[str]) -> set[int]:
    numbered = enumerate(after, 1)
    numbers = {next((number for number, text in numbered if text == line), 0) for line in before}
    return set() if 0 in numbers else numbers


def _sites(faults: Sequence[Diagnostic], text: str) -> Iterator[tuple[Diagnostic, object]]:
    lines = text.split("\n") if faults else []

    def opcode(number: int) -> str:
        found = _OPCODE.match(lines[number - 1]) if 0 < number <= len(lines) else None
        return found[1] if found else ""

    for fault in faults:
        # A warning may stand for several, and then names the other instruction of only one.
        others = [opcode(int(number)) for number in _LINE.findall(fault.message) if fault.severity == "error"]
        for line in (fault.line, *fault.other_lines):
            like = "" if line == fault.line else f"it is like the fault at line {fault.line}, where "
            site = attrs.evolve(fault, message=like + fault.message, line=line, other_lines=())
            yield site, (fault.constraint, fault.function, fault.code, opcode(line), *others)
