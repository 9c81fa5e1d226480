"""Where the address of an indirect jump or call comes from.

A table of `label - table` leaves no relocation, so nothing could make it follow its labels. Code that uses one has to
add, and so an address that was only ever copied is safe.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from wavepass.targets import Flow, opcode_of
from wavepass_toolchain.code_objects.listing import Line

_FIRST_SGPRS = re.compile(r"s\[?(\d+)(?::(\d+)\])?$")
_COPIES = ("s_mov_b32", "s_mov_b64")
# A pointer in memory has a relocation. A VGPR's lane holds a saved return address.
_WHOLE_ADDRESS = re.compile(r"s_(load|swap_pc|call)|v_readlane")
_READS_ONLY = re.compile(r"s_(cmp|bitcmp|set_pc|c?branch|wait|store|setreg)")


class Jumps:
    """Those of one section."""

    def __init__(self, lines: Sequence[Line], targets: Mapping[Line, int], entries: Collection[int]) -> None:
        """`targets` has the address that each direct branch goes to, and `entries` are those of functions."""
        by_address = {line.address: line for line in lines}
        self._before: dict[Line, list[Line]] = defaultdict(list)
        for line in lines:
            falls_through = opcode_of(line.opcode).flow not in (Flow.JUMP, Flow.END) and line.end not in entries
            for address in (line.end if falls_through else None, targets.get(line)):
                if address in by_address:
                    self._before[by_address[address]].append(line)

    def origin(self, jump: Line, explained: Collection[Line]) -> str:
        """`copied`, `vector` or `computed`: the least sure way in which its address may have come about."""
        found, pending = "copied", [(jump, sgprs(jump.operands[-1]).start)]
        seen = set(pending)
        while pending:
            below, register = pending.pop()
            for line in self._before[below]:
                written, source = sgprs(line.operands[0]), register
                if register in written and not _READS_ONLY.match(line.opcode):
                    if line in explained or _WHOLE_ADDRESS.match(line.opcode):
                        continue
                    if line.opcode == "v_readfirstlane_b32":
                        found = "vector"
                        continue
                    if line.opcode not in _COPIES or not sgprs(line.operands[1]):
                        return "computed"
                    source = sgprs(line.operands[1])[written.index(register)]
                if (line, source) not in seen:
                    seen.add((line, source))
                    pending.append((line, source))
        return found


def sgprs(operand: str) -> range:
    found = _FIRST_SGPRS.match(operand)
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
