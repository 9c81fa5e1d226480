"""Lists of address ranges, and of where a variable is in each range."""

from collections.abc import Callable

from wavepass_toolchain.code_objects.debug.encoding import Stream, fixed, leb, unit
from wavepass_toolchain.code_objects.debug.moves import Moves

_SELECTS_BASE = 2**64 - 1
_HEADER_BYTES = 12
_RANGE_KINDS = ("end", "base-index", "indices", "index-length", "offsets", "base", "addresses", "address-length")
_LOCATION_KINDS = (*_RANGE_KINDS[:5], "default", *_RANGE_KINDS[5:])


def move_old_list(data: bytes, moved: bytearray, offset: int, base: int, moves: Moves, *, has_locations: bool) -> None:
    """One list of DWARF 4, whose entries keep their size. `base` is the start of its compilation unit."""
    stream = Stream(data)
    stream.seek(offset)
    while (pair := (stream.number(8), stream.number(8))) != (0, 0):
        if pair[0] == _SELECTS_BASE:
            base, new = pair[1], (_SELECTS_BASE, moves.start(pair[1]))
        else:
            first, last = (each - moves.start(base) for each in moves.span(base + pair[0], base + pair[1]))
            new = (first, last) if last else (1, 1)  # two zeros would end the list
        moved[stream.tell() - 16 : stream.tell()] = fixed(new[0], 8) + fixed(new[1], 8)
        stream.read(stream.number(2) if has_locations and pair[0] != _SELECTS_BASE else 0)


def moved_lists(
    content: bytes, unit_base: int, indexed: Callable[[int], int], moves: Moves, *, has_locations: bool
) -> tuple[bytes, dict[int, int]]:
    """One unit of DWARF 5 with whole addresses in every entry, and the new offset in it of each list."""
    stream, kinds = Stream(content), _LOCATION_KINDS if has_locations else _RANGE_KINDS
    header = stream.read(4)
    table = [stream.number(4) for _ in range(stream.number(4))]
    body, base, first = bytearray(), unit_base, _HEADER_BYTES + 4 * len(table)
    offsets = {_HEADER_BYTES: _HEADER_BYTES, first: first}
    while not stream.is_at_end:
        kind = kinds[stream.number(1)]
        if kind == "end":
            body.append(0)
            offsets[4 + stream.tell()], base = first + len(body), unit_base
        elif kind.startswith("base"):
            base = stream.number(8) if kind == "base" else indexed(stream.uleb())
        else:
            span = () if kind == "default" else moves.span(*_range(stream, kind, base, indexed))
            body += bytes([kinds.index("addresses" if span else kind)]) + b"".join(fixed(each, 8) for each in span)
            if has_locations:
                body += leb(length := stream.uleb()) + stream.read(length)
    moved_table = b"".join(fixed(offsets[_HEADER_BYTES + each] - _HEADER_BYTES, 4) for each in table)
    return unit(header + fixed(len(table), 4) + moved_table + body), offsets


def _range(stream: Stream, kind: str, base: int, indexed: Callable[[int], int]) -> tuple[int, int]:
    if kind == "offsets":
        return base + stream.uleb(), base + stream.uleb()
    start = indexed(stream.uleb()) if kind.startswith("ind") else stream.number(8)
    if kind.endswith("length"):
        return start, start + stream.uleb()
    return start, indexed(stream.uleb()) if kind == "indices" else stream.number(8)
