"""The one opcode table: what a mnemonic says about an instruction, in assembly and in MIR.

`mnemonics.txt` lists what LLVM assembles, and the patterns here class those. Any other word, such as a macro whose
definition is out of sight, is opaque however it is spelled.
"""

import re
from functools import cache, cached_property, lru_cache
from pathlib import Path

import attrs

from wavepass.targets.classes import VECTOR_MEMORY, Flow, Memory, Ordering, Unit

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
_OLDER = {new: old for old, new in _RENAMED.items()}
_ALIASES = (
    (r"(_e64)?_(dpp|sdwa)$", ""),
    (r"^v_dual_", "v_"),
    (r"^v_dual_bitop2_", "v_bitop3_"),
    (r"^(v_accvgpr_(read|write|mov))$", r"\1_b32"),
    (r"^(v_s?mfmac?_\w+x\d+)(?=[a-z])", r"\1_"),
    (r"^(ds|global)_load_(b\d+)_tr_b(\d+)$", r"\1_load_tr\3_\2"),
    (r"^ds_load_tr_b(64|128)$", "ds_load_tr8_b64"),
    (r"^(s_(buffer_)?load)_dwordx3$", r"\1_b96"),
)
"""Other spellings that the assembler takes, each with how to reach a listed mnemonic of the same class."""
_MIR_VARIANT = re.compile(
    r"_(ADDR64|BOTHEN|D2|IDXEN|IMM|LDS|M0|OFFEN|OFFSET|OP_SEL|PSEUDO|RTN|SADDR|SGPR|ST|SVS|TFE|TIED|VBUFFER|V\d+"
    r"|agpr|const|d2|dpp|e32|e64|ec|exact|f[468]|fake16|gfx\d+|inreg|lds_direct|mac|mode|nosdst|nsa|opsel|pad_s_nop"
    r"|pseudo|return|sdwa|soft|t16|term|threeaddr|twoaddr|vgprcd|w32|w64)$"
)

_FLOWS = (
    (("s_cbranch_",), Flow.BRANCH),
    (("s_branch", "s_set_pc_i64", "s_add_pc_i64", "s_rfe_"), Flow.JUMP),
    (("s_swap_pc_i64", "s_call_i64"), Flow.CALL),
    (("s_endpgm", "s_code_end"), Flow.END),
)

_LOGIC = r"(and|or|xor|nand|nor|xnor|(and|or)_not[01]|andn1|orn1)"
_SCALAR_SETTING_SCC = (
    rf"s_({_LOGIC}(_saveexec|_wrexec)?_b|not_b|wqm_|quadmask_|bcnt[01]_|abs(diff)?_i32|bfe_|(lsh[lr]|ashr)_"
    r"|lshl[1-4]_add_|(add|sub|addk)_co_|(min|max)_[iu]32|cmpk?_|bitcmp[01]_)"
)
_SCALAR_KEEPING_SCC = (
    r"s_(c?movk?_|cselect_|mulk?_|(add|sub)_nc_u64|bfm_|brev_|bitset[01]_|bitreplicate|sext_|pack_|ff[01]_|flbit_"
    r"|c[lt]z_|cls_|cvt_|(add|sub|min|max|minimum|maximum|fma\w+|ceil|floor|trunc|rndne)(_num)?_f\d)"
)
_MEMORY = rf"(ds_|tensor_|{VECTOR_MEMORY})"

# In each table, the first row that matches decides.
_ORDERINGS = (
    (r"v_(nop|illegal|pipeflush|clrexcp|interp|\w+_ld_scale)|ds_(nop|gws|param|direct)|s_wait_[ex]", Ordering.WALL),
    (rf"v_|{_SCALAR_SETTING_SCC}|{_SCALAR_KEEPING_SCC}", Ordering.REGISTERS),
    (r"s_barrier|s_wait(cnt$|cnt_\w+cnt|_\w+cnt)|tensor_|s_(buffer_)?atomic|\w+_(lds|monitor)", Ordering.BARRIER),
    (rf"ds_(read|load|b?permute|swizzle)|({VECTOR_MEMORY}|s_(buffer_|scratch_)?)load", Ordering.LOAD),
    (rf"ds_(write|store)(?!xchg|_src2)|({VECTOR_MEMORY}|s_(buffer_|scratch_)?)store", Ordering.STORE),
    (_MEMORY, Ordering.BARRIER),
)
_SPACES = (
    (r"ds_", Memory.LDS),
    (r"(s_)?scratch_", Memory.PRIVATE),
    # Older processors reach private memory through buffer instructions.
    (r"buffer_", Memory.GLOBAL | Memory.PRIVATE),
    (r"flat_", Memory.ANY),
)
_RESULTS = (
    # These index the registers at run time, or branch in ways that the flow does not show.
    (r"[sv]_(movrel|swaprel)|s_(set_gpr_idx|setvskip|subvector|cbranch_(join|\w_fork))|v_illegal", None),
    (r"lds_|ds_bvh", None),
    (r"s_(cmpk?_|bitcmp)|v_(nop|pipeflush|clrexcp|\w+_ld_scale)", 0),
    (rf"{_SCALAR_SETTING_SCC}|{_SCALAR_KEEPING_SCC}|s_(get|swap_pc|call_|mem(real)?time|sendmsg_rtn)", 1),
    (r"s_(buffer_|scratch_)?(load|atomic)", 1),
    (r"v_(?!dual)(\w+_co_|div_scale|mad_[iu]64_|swap_|permlane\d+_swap|(addc|subb|subbrev)_)", 2),
    (r"v_", 1),
    (rf"(?={_MEMORY})(?!.*(_lds|tensor_|async)).*_(load|read|rtn|b?permute|swizzle|append|consume|ordered)", 1),
    (rf"{VECTOR_MEMORY}(atomic|sample|gather|get|bvh|msaa)", 1),
    (r"", 0),
)
_READS_RESULT = (
    r"s_(cmov|bitset|addk|mulk|fmac)|v_(\w+_)?(fmac|mac|dot\dc|dot\dacc|writelane|swap|swmmac|smfmac)"
    r"|(buffer|image|s|s_buffer)_atomic"
)
_WRITES_PART = (
    r".*(_d16|_dpp|_sdwa)|v_(permlane|\w+_mix(lo|hi)|cvt_(scalef32_)?(sr|pk\w*_(fp|bf)\d|[bf]+16_))"
    r"|v_(?!pk_|cmp|mfma|wmma|cvt_\w(32|64)_|dot\d\w*_\w32_|mad_\w32_)\w*(_[biuf]|_bf)16"
)
_EXEC, _VCC = ("exec_lo", "exec_hi"), ("vcc_lo", "vcc_hi")
_HIDDEN_READS = (
    (r"s_(cbranch_scc|cselect|cmov|(add|sub)_co_ci|barrier_signal_isfirst)", ("scc",)),
    (r"s_cbranch_vcc|v_(dual_cndmask|div_fmas)", _VCC),
    (r"(?!s_|tensor_)|s_\w*exec", _EXEC),
    (r"ds_|s_(sendmsg|ttracedata|barrier_(init|join))|v_interp|\w+_lds|cluster_|t?buffer_load", ("m0",)),
)
_HIDDEN_WRITES = (
    (rf"{_SCALAR_SETTING_SCC}|s_(barrier_(signal_isfirst|leave)|alloc_vgpr)", ("scc",)),
    (r"v_cmpx|v_cmpsx|s_\w+exec_b", ("exec_lo",)),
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
    def is_known(self) -> bool:
        """LLVM assembles it for some processor."""
        spellings = (re.sub(pattern, plain, self.name) for pattern, plain in _ALIASES)
        return self.name in _mnemonics() or not _mnemonics().isdisjoint(spellings)

    @cached_property
    def is_opaque(self) -> bool:
        """It may read, write and order anything."""
        return not self.is_known or self._results is None

    @cached_property
    def ordering(self) -> Ordering:
        matches = (ordering for pattern, ordering in _ORDERINGS if re.match(pattern, self.name))
        return Ordering.WALL if self.is_opaque else next(matches, Ordering.WALL)

    @cached_property
    def memory(self) -> Memory:
        """What it accesses or orders."""
        if self.ordering in (Ordering.LOAD, Ordering.STORE):
            return next((space for pattern, space in _SPACES if re.match(pattern, self.name)), Memory.GLOBAL)
        return Memory.NONE if self.ordering is Ordering.REGISTERS else Memory.ANY

    @cached_property
    def bytes_a_lane(self) -> int:
        """How much a memory instruction moves. Less than a word takes as long as a word."""
        if words := re.search(r"dword(?:x(\d+))?", self.name):
            return 4 * int(words[1] or 1)
        bits = re.search(r"_[biuf](\d+)", self.name)
        return max(4, int(bits[1]) // 8 if bits else 4) * (2 if re.search(r"(read|write)2|2addr", self.name) else 1)

    @cached_property
    def results(self) -> int:
        """How many of the first operands it writes."""
        return self._results or 0

    @cached_property
    def reads_results(self) -> bool:
        return bool(re.match(_READS_RESULT, self.name))

    @cached_property
    def writes_part(self) -> bool:
        """Some bits or lanes of its result may keep their old value."""
        return bool(re.match(_WRITES_PART, self.name))

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The registers it reads without naming them."""
        return tuple(name for pattern, names in _HIDDEN_READS if re.match(pattern, self.name) for name in names)

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return tuple(name for pattern, names in _HIDDEN_WRITES if re.match(pattern, self.name) for name in names)

    @cached_property
    def _results(self) -> int | None:
        return next(count for pattern, count in _RESULTS if re.match(pattern, self.name))


@lru_cache(maxsize=4096)
def opcode_of(mnemonic: str) -> Opcode:
    """The entry for an assembly mnemonic."""
    name = mnemonic.lower().removesuffix("_e32").removesuffix("_e64")
    if not name.startswith("s_"):
        return Opcode(name, Flow.NEXT)
    name = _RENAMED.get(name) or name.replace("s_andn2", "s_and_not1").replace("s_orn2", "s_or_not1")
    return Opcode(name, next((flow for prefixes, flow in _FLOWS if name.startswith(prefixes)), Flow.NEXT))


def older_spelling(name: str) -> str | None:
    """What GCN and CDNA call a scalar instruction that RDNA has renamed."""
    older = _OLDER.get(name) or name.replace("s_and_not1", "s_andn2").replace("s_or_not1", "s_orn2")
    return None if older == name else older


@lru_cache(maxsize=4096)
def opcode_of_mir(name: str) -> Opcode:
    """The entry for a MIR opcode, which is a mnemonic and the names of its variant. LLVM's own pseudos are opaque."""
    while not (opcode := opcode_of(name)).is_known and (variant := _MIR_VARIANT.search(name)):
        name = name[: variant.start()]
    return opcode


@cache
def _mnemonics() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("mnemonics.txt").read_text("ascii").split())
