"""How many waves a SIMD can hold of a kernel, and how many registers each then has."""

import re
from collections.abc import Mapping

import attrs

from wavepass.targets import Occupancy, Target


@attrs.frozen
class OccupancyLimits:
    target: Target
    threads: int
    lds_bytes: int
    most_waves: int
    ceiling: int
    """LLVM spills rather than take more VGPRs than this."""
    budget: int
    """The most that the user allows."""
    requested: int | None = None
    needs_agprs: bool = False
    """Whether inline assembly or a callee may ask for AGPRs, anywhere in the function."""

    @classmethod
    def of(
        cls, attributes: Mapping[str, str], target: Target, lds_bytes: int = 0, budget: int | None = None
    ) -> "OccupancyLimits":
        threads = max(_numbers(attributes, "amdgpu-flat-work-group-size"), default=target.max_threads)
        fewest, most = _waves_per_simd(attributes, target, threads)
        ceiling = min([target.vgprs_for(fewest), *_numbers(attributes, "amdgpu-num-vgpr")])
        return cls(target, threads, lds_bytes, most, ceiling, min(budget or ceiling, ceiling), budget)

    def occupancy(self, vgprs: int) -> Occupancy:
        # LLVM pads a kernel's VGPRs until no more than `most_waves` fit, so using fewer wins nothing.
        return self.target.occupancy(max(vgprs, self.target.vgprs_for(self.most_waves)), self.threads, self.lds_bytes)

    def limits(self) -> list[int]:
        """Rising: for each number of workgroups that can be resident, the most VGPRs that allow it."""
        granule = self.target.vgpr_granule
        by_workgroups = {
            self.occupancy(size).workgroups: size for size in [*range(granule, self.budget, granule), self.budget]
        }
        return list(by_workgroups.values())

    def limit_for(self, vgprs: int) -> int:
        """As many VGPRs as cost no workgroup that `vgprs` allow."""
        limits = self.limits()
        return next((limit for limit in limits if limit >= vgprs), limits[-1])


def _waves_per_simd(attributes: Mapping[str, str], target: Target, threads: int) -> tuple[int, int]:
    """The range of `amdgpu-waves-per-eu`. LLVM ignores one that is empty, or too low for one workgroup."""
    needed, possible = -(-threads // (target.wave_size * target.simds)), target.max_waves_per_simd
    given = re.match(r"\s*(\d{1,6})(?:\s*,\s*(\d{1,6}))?", attributes.get("amdgpu-waves-per-eu", ""))
    fewest, most = (int(given[1]), int(given[2] or possible)) if given else (needed, possible)
    return (fewest, most) if needed <= fewest <= most <= possible else (needed, possible)


def _numbers(attributes: Mapping[str, str], attribute: str) -> list[int]:
    return [int(number) for number in re.findall(r"[1-9]\d{0,5}", attributes.get(attribute, ""))]
