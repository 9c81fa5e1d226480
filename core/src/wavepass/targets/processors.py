"""The AMD GPUs that LLVM knows, and the names that triples give them."""

import re

from wavepass.targets import gfx9, gfx125, rdna

TARGETS = (*gfx9.TARGETS, *rdna.TARGETS, *gfx125.TARGETS)


def cpu_of_triple(triple: str) -> str | None:
    """`amdgpu12.50-amd-amdhsa` and `amdgcn-amd-amdhsa--gfx1250` both name gfx1250; `amdgpu12.5` names a generic."""
    if named := re.search(r"-(gfx\d+(?:-\d)?-generic|gfx[0-9a-f]+(?:-strict)?)\b", triple):
        return named[1]
    if not (version := re.match(r"amdgpu(\d+)(?:\.([0-9a-f]{1,2})(s?))?(?:-|$)", triple)):
        return None
    major, minor, strict = version.groups("")
    if len(minor) == 2:
        return f"gfx{major}{minor}" + "-strict" * bool(strict)
    generic = "-".join(filter(None, (f"gfx{major}", minor, "generic")))
    return generic if any(target.name == generic for target in TARGETS) else None
