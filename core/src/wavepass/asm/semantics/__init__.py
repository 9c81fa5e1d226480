"""What integer instructions compute, as small expressions. Each analysis evaluates them in its own domain of values.

`expressions` has their form and their primitives. The emulator is their oracle, and so never imports them.
"""

from wavepass.asm.semantics.instructions import Semantics
from wavepass.asm.semantics.lanes import lane_addresses
from wavepass.asm.semantics.launch import Launch
from wavepass.asm.semantics.lds import AccessKind, LdsAccess, lds_access, lds_access_kind

__all__ = ["AccessKind", "Launch", "LdsAccess", "Semantics", "lane_addresses", "lds_access", "lds_access_kind"]
