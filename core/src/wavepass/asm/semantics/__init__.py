"""What integer instructions compute, as small expressions. Each analysis evaluates them in its own domain of values.

`expressions` has their form and their primitives. The emulator is their oracle, and so never imports them.
"""

from wavepass.asm.semantics.instructions import Semantics
from wavepass.asm.semantics.lanes import LaneAccess, access_bytes, is_global_access, lane_accesses, lane_addresses
from wavepass.asm.semantics.launch import Launch
from wavepass.asm.semantics.lds import AccessKind, LdsAccess, lds_access, lds_access_kind

__all__ = [
    "AccessKind",
    "LaneAccess",
    "Launch",
    "LdsAccess",
    "Semantics",
    "access_bytes",
    "is_global_access",
    "lane_accesses",
    "lane_addresses",
    "lds_access",
    "lds_access_kind",
]
