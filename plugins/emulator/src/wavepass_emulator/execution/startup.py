"""The state in which hardware starts each wave. All else is poison."""

import itertools
import math
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from wavepass_emulator.execution.arguments import Shape, dispatch_packet
from wavepass_emulator.instructions.buffers import SCRATCH_RESOURCE
from wavepass_emulator.instructions.statement import bits
from wavepass_emulator.kernel import Kernel
from wavepass_emulator.machine.lds import Lds
from wavepass_emulator.machine.memory import ARGUMENTS, SCRATCH_BASE, Memory
from wavepass_emulator.machine.numbers import POISON
from wavepass_emulator.machine.poison import Poison
from wavepass_emulator.machine.registers import EXEC, FIRST_VGPR, TTMP, WORD
from wavepass_emulator.machine.varying import each
from wavepass_emulator.machine.wave import Wave
from wavepass_emulator.machine.workgroup import Cluster, Triple, Workgroup
from wavepass_emulator.variables import load_into

_MODE_FIELDS = {
    "float_round_mode_32": 0,
    "float_round_mode_16_64": 2,
    "float_denorm_mode_32": 4,
    "float_denorm_mode_16_64": 6,
    "dx10_clamp": 8,
    "ieee_mode": 9,
    "fp16_overflow": 23,
}
_MOST_USER_SGPRS = 32


class Startup:
    def __init__(self, kernel: Kernel, shape: Shape, memory: Memory, segment: bytes) -> None:
        """`segment` holds the kernel's arguments."""
        self.kernel, self.shape, self.memory = kernel, shape, memory
        if kernel.field("system_sgpr_workgroup_info") and kernel.has("wmma-256b-insts"):
            raise kernel.refusal(f"the SGPR of workgroup information is not emulated on {kernel.target.name}")
        self.preloaded_poison: dict[int, Poison] = {}
        self.user_sgprs = self._user_sgprs(segment)
        load_into(memory, kernel.variables)
        self.mode = sum(kernel.field(name) << bit for name, bit in _MODE_FIELDS.items())

    @property
    def waves_of_workgroup(self) -> int:
        return -(-math.prod(self.shape.threads) // self.kernel.lanes)

    def positions(self) -> Iterator[Triple]:
        """Of the clusters, in the order of dispatch."""
        return _points([groups // size for groups, size in zip(self.shape.grid, self.shape.cluster, strict=True)])

    def clusters(self) -> Iterator[list[Wave]]:
        """The waves of each."""
        for position in self.positions():
            yield (waves := self.cluster(position))
            # Waves and their barriers point to each other, and the garbage collector may be off.
            groups = dict.fromkeys(wave.group for wave in waves)
            barriers = [each for group in groups for each in (group.barrier, *group.named_barriers.values())]
            for barrier in (*barriers, waves[0].group.cluster.barrier):
                barrier.dissolve()

    def cluster(self, position: Triple) -> list[Wave]:
        shape, cluster = self.shape, Cluster(position, self.shape.cluster)
        waves = self.waves_of_workgroup
        for place in _points(shape.cluster):
            group = Workgroup(cluster, place, self.memory, Lds(shape.lds_bytes, waves), self.memory.races.new_group())
            group.barrier.waves += [self._wave(group, index) for index in range(waves)]
            cluster.barrier.waves += group.barrier.waves
        return cluster.barrier.waves

    def first_wave(self, position: Triple) -> Wave:
        """Of a cluster, and with no other to meet at a barrier."""
        lds, cluster = Lds(self.shape.lds_bytes, self.waves_of_workgroup), Cluster(position, self.shape.cluster)
        return self._wave(Workgroup(cluster, (0, 0, 0), self.memory, lds, self.memory.races.new_group()), 0)

    def _user_sgprs(self, segment: bytes) -> list[int]:
        field = self.kernel.field
        address = self.memory.place(ARGUMENTS, segment)
        packet = dispatch_packet(self.kernel, self.shape, address)
        offered = {
            "private_segment_buffer": tuple(SCRATCH_RESOURCE >> bit & WORD for bit in range(0, 128, 32)),
            "dispatch_ptr": divmod(self.memory.place("the dispatch packet", packet), 2**32)[::-1],
            "queue_ptr": (POISON, POISON),
            "kernarg_segment_ptr": divmod(address, 2**32)[::-1],
            "dispatch_id": (0, 0),
            "flat_scratch_init": divmod(SCRATCH_BASE, 2**32)[::-1],
            "private_segment_size": (self.kernel.scratch_bytes,),
        }
        sgprs = [word for name, words in offered.items() if field(f"user_sgpr_{name}") for word in words]
        words = struct.unpack(f"<{len(segment) // 4}I", segment)
        preloaded = range(len(words))[field("user_sgpr_kernarg_preload_offset") :]
        for number in preloaded[: field("user_sgpr_kernarg_preload_length")]:
            if poison := self.memory.poison_at(np.array([address + 4 * number]), 4):
                self.preloaded_poison[len(sgprs)] = poison
            sgprs.append(words[number])
        count = min(field("user_sgpr_count", len(sgprs)), _MOST_USER_SGPRS)
        return (sgprs + [POISON] * count)[:count]

    def _wave(self, group: Workgroup, index: int) -> Wave:
        kernel = self.kernel
        wave = Wave(group, index, kernel.lanes, kernel.vgprs, kernel.scratch_bytes, kernel.target.counters)
        self.initialise(wave)
        return wave

    def initialise(self, wave: Wave) -> None:
        kernel, (width, height, depth) = self.kernel, self.shape.threads
        group, index, waves = wave.group, wave.index, self.waves_of_workgroup
        wave.mode, wave.first_agpr = self.mode, kernel.first_agpr
        lanes = (1 << each(min, kernel.lanes, width * height * depth - index * kernel.lanes)) - 1
        wave.s[EXEC : EXEC + 2] = lanes & WORD, lanes >> 32
        thread = wave.spread(index * kernel.lanes, np.int64) + np.arange(wave.width) % kernel.lanes
        ids = (thread % width, thread // width % height << 10, thread // (width * height) << 20)
        wave.v[0] = sum(ids[: kernel.field("system_vgpr_workitem_id") + 1])
        wave.s[: len(self.user_sgprs)] = self.user_sgprs
        defined = bits(FIRST_VGPR, 1) | bits(EXEC, 2)
        defined |= sum(1 << number for number, word in enumerate(self.user_sgprs) if word != POISON)
        enabled = [kernel.field(f"system_sgpr_workgroup_id_{axis}") for axis in "xyz"]
        if kernel.has("architected-sgprs"):
            x, y, z = (at * is_on for at, is_on in zip(group.cluster.position, enabled, strict=True))
            nibbles = (*group.place, *(size - 1 for size in group.cluster.dims), group.cluster.size - 1)
            place = sum(nibble << 4 * number for number, nibble in enumerate(nibbles))
            wave.s[TTMP + 6 : TTMP + 10] = place, y | z << 16, index << 25, x
            defined |= bits(TTMP + 7, 3) | bits(TTMP + 6, kernel.has("cluster-barrier"))
        else:
            system = list(itertools.compress(group.cluster.position, enabled))
            system += [(index == 0) << 31 | index << 6 | waves] * kernel.field("system_sgpr_workgroup_info")
            system += [wave.scratch_offset] * kernel.field("system_sgpr_private_segment_wavefront_offset")
            wave.s[len(self.user_sgprs) : len(self.user_sgprs) + len(system)] = system
            defined |= bits(len(self.user_sgprs), len(system))
        wave.poison.clear(defined)
        for number, poison in self.preloaded_poison.items():
            if number < len(self.user_sgprs):
                wave.poison.mark(number, poison.masks.view(np.uint32)[0, 0], poison.origin)


def _points(dims: Sequence[int]) -> Iterator[Triple]:
    return ((x, y, z) for z in range(dims[2]) for y in range(dims[1]) for x in range(dims[0]))
