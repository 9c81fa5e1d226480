"""What the reader of each kind of container gives."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from wavepass import InputError

_TARGET_ID = re.compile(r"(?:^|-)((?:gfx|amdgcnspirv)[\w:+-]*)\Z", re.ASCII)


class Entry(NamedTuple):
    target: str
    """The processor and its settings, such as `gfx90a:xnack-`."""
    data: bytes


class Contents(NamedTuple):
    entries: Sequence[Entry]
    """Only those for AMD GPUs."""
    rebuild: Callable[[Sequence[bytes]], bytes]
    """Makes the container again, from the new data of every entry."""


def nested(parts: Sequence[Contents], rebuild: Callable[[dict[int, bytes]], bytes]) -> Contents:
    """A container of containers. `rebuild` gets those that have changed, by their index."""

    def rebuild_parts(new: Sequence[bytes]) -> bytes:
        changed, start = {}, 0
        for index, part in enumerate(parts):
            own = list(new[start : start + len(part.entries)])
            start += len(own)
            if own != [entry.data for entry in part.entries]:
                changed[index] = part.rebuild(own)
        return rebuild(changed)

    return Contents([entry for part in parts for entry in part.entries], rebuild_parts)


def read_only(entries: Sequence[Entry], cause: str) -> Contents:
    def refuse(new: Sequence[bytes]) -> NoReturn:
        raise InputError(f"the change is not written: {cause}")

    return Contents(entries, refuse)


def target_of(entry_id: str) -> str | None:
    """From an id such as `hipv4-amdgcn-amd-amdhsa--gfx942:xnack-`. None for the host, and for other makers' GPUs."""
    if entry_id.startswith("host-") or "-amd" not in entry_id:
        return None
    return named[1] if (named := _TARGET_ID.search(entry_id)) else "unknown"


def damaged(cause: str) -> InputError:
    return InputError(f"the file is damaged or cut short: {cause}")


def piece(data: bytes, start: int, size: int, what: str) -> bytes:
    if start + size > len(data):
        raise damaged(f"{what} lies past its end")
    return data[start : start + size]


def fields(layout: str, data: bytes, start: int, what: str) -> tuple[Any, ...]:
    return struct.unpack(layout, piece(data, start, struct.calcsize(layout), what))


def after_padding(data: bytes, start: int) -> int:
    found = re.compile(rb"[^\0]").search(data, start)
    return found.start() if found else len(data)
