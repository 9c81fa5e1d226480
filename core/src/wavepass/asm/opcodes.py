"""What a mnemonic says about an instruction: its control flow, its results and the registers it does not name."""

import enum
import re
from functools import cached_property, lru_cache

import attrs

from wavepass.targets import Unit


class Flow(enum.Enum):
    NEXT = enum.auto()
    BRANCH = enum.auto()
    """To its target or to the next instruction."""
    JUMP = enum.auto()
    CALL = enum.auto()
    END = enum.auto()


_RENAMED = {
    "s_add_u32": "s_add_co_u32",
    "s_add_i32": "s_add_co_i32",
    "s_sub_u32": "s_sub_co_u32",
    "s_sub_i32": "s_sub_co_i32",
    "s_addc_u32": "s_add_co_ci_u32",
    "s_subb_u32": "s_sub_co_ci_u32",
    "s_addk_i32": "s_addk_co_i32",
    "s_add_u64": "s_add_nc_u64",
    "s_sub_u64": "s_sub_nc_u64",
    "s_getpc_b64": "s_get_pc_i64",
    "s_setpc_b64": "s_set_pc_i64",
    "s_swappc_b64": "s_swap_pc_i64",
    "s_call_b64": "s_call_i64",
}
_FLOWS = (
    (("s_cbranch_",), Flow.BRANCH),
    (("s_branch", "s_set_pc_i64", "s_add_pc_i64", "s_rfe_"), Flow.JUMP),
    (("s_swap_pc_i64", "s_call_i64"), Flow.CALL),
    (("s_endpgm", "s_code_end"), Flow.END),
)

_LOGIC = r"(and|or|xor|nand|nor|xnor|(and|or)_not[01]|andn1|orn1)"
_WRITES_SCC = (
    rf"s_({_LOGIC}(_saveexec|_wrexec)?_b|not_b|wqm_|quadmask_|bcnt[01]_|abs(diff)?_i32|bfe_|(lsh[lr]|ashr)_"
    r"|lshl[1-4]_add_|(add|sub|addk)_co_|(min|max)_[iu]32|cmpk?_|bitcmp[01]_|barrier_(signal_isfirst|leave)|alloc_vgpr)"
)
_SCALAR_WITHOUT_RESULT = (
    r"s_(cmpk?_|bitcmp|branch|cbranch_(scc|vcc|exec|cdbg)|set_pc|add_pc|rfe_|endpgm|code_end|barrier|wakeup|nop|wait"
    r"|delay_alu|clause|sleep|monitor_sleep|setprio|sethalt|setreg|set_vgpr_msb|sendmsg(halt)?$|ttracedata|trap|icache"
    r"|dcache|gl1_inv|(buffer_)?prefetch|inst_prefetch|set_inst_prefetch|(buffer_|scratch_)?store|(inc|dec)perflevel"
    r"|(round|denorm)_mode|version|alloc_vgpr|singleuse|atc_probe)"
)
_SCALAR_WITH_RESULT = (
    r"s_(c?movk?_|cselect_|mulk?_|(add|sub)_nc_u64|bfm_|brev_|bitset[01]_|bitreplicate|sext_|pack_|ff[01]_|flbit_"
    r"|c[lt]z_|cls_|get_pc|swap_pc|call_|getreg|get_barrier_state|get_shader_cycles|mem(real)?time|sendmsg_rtn|cvt_"
    r"|(buffer_|scratch_)?(load|atomic)|(add|sub|min|max|minimum|maximum|fma\w+|ceil|floor|trunc|rndne)(_num)?_f\d)"
)
_MEMORY = r"(ds|global|t?buffer|flat|scratch|cluster|image|tensor)_"
_MEMORY_RESULT = r"(?!.*(_lds|tensor_)).*(_load|_read|_rtn|permute|swizzle|_append|_consume|_sample|_gather|atomic)"
_READS_RESULT = (
    r"s_(cmov|bitset|addk|mulk|fmac)|v_(\w+_)?(fmac|mac|dot\dc|dot\dacc|writelane|swap|swmmac|smfmac)|.*atomic"
)
_EXEC, _VCC = ("exec_lo", "exec_hi"), ("vcc_lo", "vcc_hi")
_HIDDEN_READS = (
    (r"s_(cbranch_scc|cselect|cmov|(add|sub)_co_ci|barrier_signal_isfirst)", ("scc",)),
    (r"s_cbranch_vcc|v_(dual_cndmask|div_fmas)", _VCC),
    (r"(?!s_|tensor_)|s_\w*exec", _EXEC),
    (r"ds_|s_(sendmsg|ttracedata|barrier_(init|join))|v_interp|\w+_lds|cluster_|t?buffer_load", ("m0",)),
)
_HIDDEN_WRITES = (
    (_WRITES_SCC, ("scc",)),
    (r"v_cmpx|s_\w+exec_b", ("exec_lo",)),
    (r"s_\w+exec_b64", ("exec_hi",)),
)


@attrs.define(eq=False, slots=False)
class Opcode:
    """Reading a file needs only the name and the flow; the rest is worked out when it is asked for."""

    name: str
    """Lower case, in LLVM's newest spelling, without `_e32` or `_e64`."""
    flow: Flow

    @cached_property
    def unit(self) -> Unit:
        return Unit.of(self.name)

    @cached_property
    def is_opaque(self) -> bool:
        return _results(self.name) is None

    @cached_property
    def results(self) -> int:
        """How many of the first operands it writes."""
        return _results(self.name) or 0

    @cached_property
    def reads_results(self) -> bool:
        return bool(re.match(_READS_RESULT, self.name))

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for pattern, names in _HIDDEN_READS if re.match(pattern, self.name) for name in names)

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return tuple(name for pattern, names in _HIDDEN_WRITES if re.match(pattern, self.name) for name in names)


@lru_cache(maxsize=4096)
def opcode_of(mnemonic: str) -> Opcode:
    name = mnemonic.lower().removesuffix("_e32").removesuffix("_e64")
    if not name.startswith("s_"):
        return Opcode(name, Flow.NEXT)
    name = _RENAMED.get(name) or name.replace("s_andn2", "s_and_not1").replace("s_orn2", "s_or_not1")
    return Opcode(name, next((flow for prefixes, flow in _FLOWS if name.startswith(prefixes)), Flow.NEXT))


def _results(name: str) -> int | None:
    """None for an instruction that is not understood, or that indexes the registers at run time."""
    if name.startswith("s_"):
        if re.match(_SCALAR_WITHOUT_RESULT, name):
            return 0
        return 1 if re.match(_SCALAR_WITH_RESULT, name) or re.match(_WRITES_SCC, name) else None
    if name in ("v_nop", "exp", "export"):
        return 0
    if re.match(r"v_(?!dual)(\w+_co_|div_scale|mad_[iu]64_|swap_|permlane\d+_swap|(addc|subb|subbrev)_)", name):
        return 2
    if name.startswith("v_"):
        return None if re.match(r"v_(movrel|swaprel)", name) else 1
    if re.match(_MEMORY, name):
        return int(bool(re.match(_MEMORY_RESULT, name)))
    return None
