"""What a region keeps in VGPRs: registers that are *resident* throughout, and values that come and go."""

from collections import defaultdict
from collections.abc import Collection

from wavepass.machine import Lanes, words_of
from wavepass.mir import Registers
from wavepass_wmma_sched.graph import ENTRY, Value
from wavepass_wmma_sched.mir.regions import Region


def is_vgpr(register: str, registers: Registers) -> bool:
    return register.startswith("%") and registers.bank(register) == "vector"


def used_widths(region: Region, registers: Registers) -> dict[str, int]:
    """The VGPRs of each vector register, up to the last one in use: LLVM gives the rest to others."""
    used: Lanes = defaultdict(int)
    for lanes_by_name in (region.live_in, *(node.effects.writes for node in region.nodes)):
        for name, lanes in lanes_by_name.items():
            used[name] |= lanes
    return {name: (lanes.bit_length() + 1) // 2 for name, lanes in used.items() if is_vgpr(name, registers)}


def resident_registers(region: Region, registers: Registers) -> list[str]:
    live_in = {name: lanes for name, lanes in region.live_in.items() if is_vgpr(name, registers)}
    if region.loop is None:
        gate = region.nodes[-1].gate
        assert gate is not None
        # Only a numbered register can be given a hint.
        return [name for name in live_in if name in gate.live_at_exits or not name[1:].isdigit()]
    written: Lanes = defaultdict(int)
    refilled: Lanes = defaultdict(int)
    for node in region.nodes:
        for name, lanes in node.effects.writes.items():
            written[name] |= lanes
            refilled[name] |= lanes & ~node.effects.reads.get(name, 0)
    return [name for name, lanes in live_in.items() if lanes & ~written[name] or not refilled[name]]


def values_of(region: Region, registers: Registers, resident: Collection[str]) -> list[Value]:
    uses: dict[tuple[int, str, int], list[tuple[int, int]]] = {}
    holders: dict[str, dict[int, tuple[int, int]]] = {}
    """The trip and node that last wrote each word of each register."""

    def read(lanes_by_name: Lanes, index: int, trip: int) -> None:
        for name, lanes in lanes_by_name.items():
            for word, (defining_trip, definition) in holders.get(name, {}).items():
                if lanes >> 2 * word & 3 and not defining_trip:
                    uses[definition, name, word].append((index, trip))

    def write(lanes_by_name: Lanes, index: int, trip: int) -> None:
        for name, lanes in lanes_by_name.items():
            for word in words_of(lanes) if is_vgpr(name, registers) and name not in resident else ():
                if lanes >> 2 * word & 3 != 3:  # the other half of the word stays
                    read({name: 3 << 2 * word}, index, trip)
                holders.setdefault(name, {})[word] = trip, index
                uses.setdefault((index, name, word), [])

    if region.loop is None:
        write(region.live_in, ENTRY, 0)
    for trip in range(2 if region.loop else 1):
        for index, node in enumerate(region.nodes):
            read(node.effects.reads, index, trip)
            for name in node.effects.discards:
                holders.pop(name, None)
            write(node.effects.writes, index, trip)
            if node.gate:
                read(node.gate.live_at_exits, index, trip)
    values: dict[object, Value] = {}
    for (definition, name, word), readers in uses.items():
        unique = tuple(dict.fromkeys(readers))
        values.setdefault((definition, name, unique), Value(name, [], definition, unique)).words.append(word)
    return list(values.values())
