"""Telling the faults that a change brought from those that were there before."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from wavepass.errors import Diagnostic

_LINE = re.compile(r"\blines? (\d+)")
_NUMBER = re.compile(r"\d+")


def new_faults(old: Sequence[Diagnostic], new: Sequence[Diagnostic], before: str, after: str) -> list[Diagnostic]:
    """Those of `new`, found in the text `after`, that match none of `old`, found in `before`.

    Lines move and registers are renamed, so a fault is known by its kind and by the shape of the lines that it names.
    Each old fault excuses one new one.
    """
    inherited = Counter(map(_identifier(before), old))
    identify, found = _identifier(after), []
    for fault in new:
        inherited[identify(fault)] -= 1
        if inherited[identify(fault)] < 0:
            found.append(fault)
    return found


def _identifier(text: str) -> Callable[[Diagnostic], object]:
    lines = text.split("\n")

    def shape(number: int) -> str:
        words = lines[number - 1].split() if 0 < number <= len(lines) else []
        return _NUMBER.sub("", "".join(words[:1]))

    def identify(fault: Diagnostic) -> object:
        named = [fault.line, *map(int, _LINE.findall(fault.message))]
        return fault.constraint, fault.function, fault.code, *map(shape, named)

    return identify
