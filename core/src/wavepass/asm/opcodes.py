"""What a mnemonic says about an instruction: its control flow, its results and the registers it does not name."""

import enum
import re
from functools import lru_cache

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
    (r"s_cbranch_", Flow.BRANCH),
    (r"s_(branch|set_pc_i64|add_pc_i64|rfe_\w+)$", Flow.JUMP),
    (r"s_(swap_pc|call)_i64$", Flow.CALL),
    (r"s_(endpgm|code_end)", Flow.END),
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


@attrs.frozen
class Opcode:
    name: str
    """Lower case, in LLVM's newest spelling, without `_e32` or `_e64`."""
    flow: Flow
    unit: Unit
    is_opaque: bool
    results: int
    """How many of the first operands it writes."""
    reads_results: bool
    reads: tuple[str, ...]
    writes: tuple[str, ...]


@lru_cache(maxsize=4096)
def opcode_of(mnemonic: str) -> Opcode:
    name = re.sub(r"_e(32|64)$", "", mnemonic.lower())
    name = _RENAMED.get(name) or re.sub(r"^s_(and|or)n2", r"s_\1_not1", name)

    def hidden(table: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[str, ...]:
        return tuple(register for pattern, registers in table if re.match(pattern, name) for register in registers)

    flow = next((flow for pattern, flow in _FLOWS if re.match(pattern, name)), Flow.NEXT)
    results = _results(name)
    return Opcode(
        name,
        flow,
        Unit.of(name),
        is_opaque=results is None,
        results=results or 0,
        reads_results=bool(re.match(_READS_RESULT, name)),
        reads=hidden(_HIDDEN_READS),
        writes=hidden(_HIDDEN_WRITES),
    )


def _results(name: str) -> int | None:
    """None for an instruction that is not understood, or that indexes the registers at run time."""
    if re.match(_SCALAR_WITHOUT_RESULT, name) or name in ("v_nop", "exp", "export"):
        return 0
    if re.match(_SCALAR_WITH_RESULT, name) or re.match(_WRITES_SCC, name):
        return 1
    if re.match(r"v_(?!dual)(\w+_co_|div_scale|mad_[iu]64_|swap_|permlane\d+_swap|(addc|subb|subbrev)_)", name):
        return 2
    if name.startswith("v_"):
        return None if re.match(r"v_(movrel|swaprel)", name) else 1
    if re.match(_MEMORY, name):
        return int(bool(re.match(_MEMORY_RESULT, name)))
    return None
