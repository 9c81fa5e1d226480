"""A processor: its register files and LDS, and how many waves they hold."""

import attrs

from wavepass.targets.counters import Counters
from wavepass.targets.lds_banks import LdsBanks
from wavepass.targets.timing import Timing

_RESERVED_SGPRS = 6
"""For VCC, the XNACK mask and the scratch address."""


@attrs.frozen
class Family:
    """What the processors of one instruction set share."""

    name: str
    """`gfx9`, which takes in the older GCN processors, `rdna`, `gfx125` or `unknown`."""
    settle: str = ""
    """Assembly after which no result is still in flight and no hazard is pending."""


@attrs.frozen(kw_only=True)
class Occupancy:
    waves: int
    """On one SIMD, counting whole workgroups only. At least 1."""
    workgroups: int
    """On the SIMDs that share an LDS. 0 if not even one fits."""
    waves_of_workgroup: int
    """How many of a SIMD's waves meet at one barrier."""
    limit: str
    """What allows no more: `vgprs`, `sgprs`, `lds`, `workgroup-size` or `hardware`."""
    reported: int
    """LLVM's `; Occupancy:`, which counts LDS by the byte, and the waves of a workgroup that fits only in part."""


@attrs.frozen
class Target:
    name: str
    wave_size: int = 64
    features: frozenset[str] = frozenset()
    """What it has, such as `mai-insts` or `cluster-barrier`, under LLVM's name where there is one."""
    timing: Timing | None = None
    """None where wavepass has no timing model."""
    vgprs_per_simd: int = 512
    vgpr_granule: int = 8
    """A wave's VGPRs, AGPRs included, are allocated in blocks of this many."""
    max_waves_per_simd: int = 8
    simds: int = 4
    """How many SIMDs share an LDS, and the waves of its workgroups."""
    family: Family = attrs.Factory(lambda: Family("unknown"))
    counters: Counters = attrs.Factory(Counters)
    addressable_vgprs: int = 256
    addressable_agprs: int = 0
    addressable_sgprs: int = 106
    sgpr_granule: int | None = None
    """A wave's SGPRs are allocated in blocks of this many. None if every wave has them all."""
    max_threads: int = 1024
    """In one workgroup."""
    flat_offset_bits: int = 0
    """The width of the signed offset of a global or scratch access."""
    wave_index: tuple[str, int, int] | None = None
    """Where a wave finds its number in its workgroup, if anywhere: a register, the first bit and how many bits."""
    cluster_place: tuple[str, int, int] | None = None
    """The same for a workgroup's x within its cluster. y and z follow."""
    lds_bytes: int = 64 * 1024
    lds_granule: int = 512
    """A workgroup's LDS is allocated in blocks of this many bytes."""
    compute_units: int = 1
    """How many share the LDS and the `simds`. A workgroup may use no more than the LDS of one."""
    barriers: int = 16
    """Each resident workgroup of several waves takes one."""
    waves_by_sgprs: tuple[tuple[int, int], ...] = ()
    """Rising SGPR counts, each with the most waves that a SIMD holds from that count on."""
    lds_banks: LdsBanks = attrs.Factory(LdsBanks)
    cache_line: int = 128
    """In bytes: the least that an access to global memory moves."""

    def occupancy(self, vgprs: int, threads: int, lds_bytes: int = 0, sgprs: int = 0) -> Occupancy:
        """`vgprs` counts AGPRs too. `threads` and `lds_bytes` are those of one workgroup."""
        size = -(-max(threads, 1) // self.wave_size)
        allocated = self.allocated_vgprs(vgprs)
        most = self.max_waves_per_simd
        by_sgprs = min([most, *(waves for least, waves in self.waves_by_sgprs if sgprs >= least)])
        by_registers = {"vgprs": self.vgprs_per_simd // allocated, "sgprs": by_sgprs}
        slots = self.simds * most // size
        lds_blocks = -(-max(lds_bytes, 1) // self.lds_granule)
        fits_lds = lds_bytes <= self.lds_bytes // self.compute_units
        allowed = {
            "workgroup-size": slots if size == 1 else min(slots, self.barriers),
            "lds": self.lds_bytes // self.lds_granule // lds_blocks if fits_lds else 0,
            **{name: self.simds * waves // size for name, waves in by_registers.items()},
        }
        limit = min(allowed, key=allowed.__getitem__)
        waves = allowed[limit] * size // self.simds
        begun = -(-min(allowed["workgroup-size"], self.lds_bytes // max(lds_bytes, 1)) * size // self.simds)
        return Occupancy(
            waves=max(1, waves),
            workgroups=allowed[limit],
            waves_of_workgroup=max(1, size // self.simds),
            limit="hardware" if waves == most else limit,
            reported=max(1, min(begun, *by_registers.values())),
        )

    def allocated_vgprs(self, declared: int) -> int:
        return -(-max(declared, 1) // self.vgpr_granule) * self.vgpr_granule

    def allocated_sgprs(self, declared: int) -> int:
        """How many a wave may name, if its descriptor's `next_free_sgpr` is `declared`."""
        granule = self.sgpr_granule or self.addressable_sgprs
        return min(self.addressable_sgprs, -(-(declared + _RESERVED_SGPRS) // granule) * granule)

    def vgprs_for(self, waves: int) -> int:
        """The most VGPRs, AGPRs included, with which a SIMD still holds so many waves."""
        fitting = self.vgprs_per_simd // waves // self.vgpr_granule * self.vgpr_granule
        return min(fitting, self.addressable_vgprs + self.addressable_agprs)

    def in_cu_mode(self) -> "Target":
        """The same processor where each workgroup keeps to one compute unit, with its share of the LDS."""
        units = self.compute_units
        return attrs.evolve(
            self,
            simds=self.simds // units,
            lds_bytes=self.lds_bytes // units,
            barriers=self.barriers // units,
            compute_units=1,
        )

    def with_wave_size(self, lanes: int) -> "Target":
        """The same processor running wider waves, of which its register file holds fewer."""
        if lanes <= self.wave_size:
            return self
        scale = lanes // self.wave_size
        return attrs.evolve(
            self,
            wave_size=lanes,
            timing=self.timing and attrs.evolve(self.timing, lanes=lanes),
            vgprs_per_simd=self.vgprs_per_simd // scale,
            vgpr_granule=self.vgpr_granule // scale,
        )


def named(names: str, like: Target, **changes: object) -> list[Target]:
    """Processors that differ from `like` only by their names and `changes`."""
    return [attrs.evolve(like, name=name, **changes) for name in names.split()]  # type: ignore[arg-type]
