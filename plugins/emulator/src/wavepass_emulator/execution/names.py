"""Arguments that are given by their names in the metadata."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from wavepass import UsageError
from wavepass_emulator.kernel import Kernel

Arguments = Sequence[Any] | Mapping[Any, Any]
"""In order, or each under its name or its position."""

_PADDING = re.compile(r"(_*pad(ding)?|_p|_*unused|_*reserved)?_*\d*", re.IGNORECASE)
"""A name is only a hint, since `pad` may be a convolution's. So what is left out is poison, and a use of it fails."""


def by_position(kernel: Kernel, names: Sequence[str], args: Mapping[Any, Any]) -> dict[int, Any]:
    """`names` are those of the explicit arguments. One that is empty, or says that it is padding, may be left out."""
    function, file = kernel.function.name, kernel.module.file
    given: dict[int, Any] = {}
    for key, value in args.items():
        if (position := _position(kernel, names, key)) in given:
            raise UsageError(f"argument {position} ({names[position]}) of {function} is given twice", file=file)
        given[position] = value
    if missing := [name for index, name in enumerate(names) if index not in given and not _PADDING.fullmatch(name)]:
        raise UsageError(f"{function} also needs {', '.join(missing)}", file=file)
    return dict(sorted(given.items()))


def _position(kernel: Kernel, names: Sequence[str], key: object) -> int:
    function = kernel.function.name
    positions = [index for index, name in enumerate(names) if key == index or (name and key == name)]
    if len(positions) == 1:
        return positions[0]
    if positions:
        cause = (
            f"{function} has several arguments named {key!r}; give their positions, {', '.join(map(str, positions))}"
        )
    elif any(names):
        cause = f"{function} has no argument {key!r}; it has {', '.join(filter(None, dict.fromkeys(names)))}"
    else:
        cause = f"{function} has no argument {key!r}, and its metadata names none; give them in order"
    raise UsageError(cause, file=kernel.module.file)
