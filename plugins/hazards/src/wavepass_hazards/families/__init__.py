"""The rules, a table for each family. They are facts of LLVM's AMDGPU back end and of AMD's ISA documents."""

from wavepass.targets import Target
from wavepass_hazards.families import cdna, cdna2, gfx125, rdna3, rdna4
from wavepass_hazards.families.rules import Family

_BY_FEATURES = (
    ({"gfx1250-insts", "full-rate-64-ops"}, gfx125.GFX1251),
    ({"gfx1250-insts"}, gfx125.GFX1250),
    ({"gfx12-insts"}, rdna4.RDNA4),
    ({"gfx11-insts"}, rdna3.RDNA3),
    ({"gfx950-insts"}, cdna.CDNA4),
    ({"gfx940-insts"}, cdna.CDNA3),
    ({"mai-insts", "full-rate-64-ops"}, cdna2.CDNA2),
)
# These have the features of RDNA3. gfx115x lacks one of its hazards, and those of gfx117x are not known.
_BY_NAME = {"gfx115": rdna3.RDNA3_5, "gfx117": None, "gfx11-7": None}


def family_of(target: Target | None) -> Family | None:
    """The first table whose features the processor has."""
    if target is None:
        return None
    for prefix, family in _BY_NAME.items():
        if target.name.startswith(prefix):
            return family
    return next((family for features, family in _BY_FEATURES if features <= target.features), None)
