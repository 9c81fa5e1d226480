"""The rules, a table for each family. They are facts of LLVM's AMDGPU back end and of AMD's ISA documents."""

from wavepass.targets import Target
from wavepass_hazards.families import cdna, gfx125, rdna4
from wavepass_hazards.families.rules import Family

_BY_FEATURES = (
    ({"gfx1250-insts", "full-rate-64-ops"}, gfx125.GFX1251),
    ({"gfx1250-insts"}, gfx125.GFX1250),
    ({"gfx12-insts"}, rdna4.RDNA4),
    ({"gfx950-insts"}, cdna.CDNA4),
    ({"gfx940-insts"}, cdna.CDNA3),
)


def family_of(target: Target | None) -> Family | None:
    """The first table whose features the processor has."""
    return next((family for features, family in _BY_FEATURES if target and features <= target.features), None)
