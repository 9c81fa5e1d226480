"""`.debug_line`: each instruction keeps its source line, and a new one gets that of the one above."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from wavepass_toolchain.code_objects.debug.encoding import Stream, fixed, leb, unit
from wavepass_toolchain.code_objects.debug.moves import Moves

_COPY, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STATEMENT, _PROLOGUE_END = (
    b"\1",
    b"\3",
    b"\4",
    b"\5",
    b"\6",
    b"\12",
)
_SET_ADDRESS, _END_SEQUENCE = b"\0\11\2", b"\0\1\1"


def moved_table(content: bytes, program: Any, moves: Moves) -> bytes:
    """One unit of the section. `program` is what pyelftools makes of it."""
    stream = Stream(content)
    stream.seek(4 if stream.number(2) >= 5 else 2)
    header_bytes = stream.number(4)
    parts, rows = [content[: stream.tell() + header_bytes]], []
    for row in filter(None, (entry.state for entry in program.get_entries())):
        if not row.end_sequence:
            rows.append(row)
        elif rows:
            parts += _sequence(rows, row.address, bool(program["default_is_stmt"]), moves)
            rows = []
    return unit(b"".join(parts))


def _sequence(rows: Sequence[Any], end: int, is_statement: bool, moves: Moves) -> Iterator[bytes]:
    starts, instructions = [row.address for row in rows], moves.instructions
    inside = instructions[bisect_left(instructions, (starts[0], 0)) : bisect_left(instructions, (end, 0))]
    placed = sorted((new, bisect_right(starts, old) - 1) for old, new in inside)
    first, last = moves.span(starts[0], end)
    line, previous = 1, None
    for address, index in [(first, 0), *placed]:
        if index == previous:
            continue
        row, previous = rows[index], index
        yield _SET_ADDRESS + fixed(address, 8) + _SET_FILE + leb(row.file) + _SET_COLUMN + leb(row.column)
        yield _ADVANCE_LINE + leb(row.line - line, signed=True) + _NEGATE_STATEMENT * (row.is_stmt != is_statement)
        yield _PROLOGUE_END * row.prologue_end + _COPY
        line, is_statement = row.line, bool(row.is_stmt)
    yield _SET_ADDRESS + fixed(last, 8) + _END_SEQUENCE
