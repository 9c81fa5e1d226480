"""gfx1250 and gfx1251: RDNA4's counters and more, and matrix and transcendental pipes that run beside the VALU."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from wavepass.asm import Instruction
from wavepass.targets import Unit
from wavepass_hazards.counting import Counting, Mode, Queue
from wavepass_hazards.families import rdna4
from wavepass_hazards.parts import NOTHING, everything, operands, results, sources
from wavepass_hazards.rules import Clock, Family, Rule, first_match
from wavepass_hazards.signatures import MATRIX, SMEM, TRANS, VALU, VMEM

_XDL = rf"(?!v_wmma_f(32|64)_16x16x4_){MATRIX}"
_REPLAY = Mode("replay", "MODE", 1 << 25)
_ENDS_GROUP = r"s_(c?branch|set_pc|add_pc|[gs]etreg|sendmsg|barrier_(wait|signal)|trap|sleep|set_vgpr_msb)"


def _replayed_sources(instruction: Instruction) -> Collection[str]:
    return () if instruction.unit is Unit.ASYNC else instruction.reads


# Until its address is translated, an access may have to be issued again from the same registers.
_translating = partial(
    Queue, "xcnt", results_of=NOTHING, sources_of=_replayed_sources, mode=_REPLAY.name, ends_with_access=True
)

_COUNTING = Counting(
    (
        *rdna4.queues(_XDL),
        Queue("asynccnt", "asynchronous copy", rf"{VMEM}\w*async|ds_atomic_async"),
        Queue("tensorcnt", "tensor copy", "tensor_"),
        _translating(
            "vector memory", f"(?!global_(inv|wb)){VMEM}", binds=f"(?!{VMEM})", drained_by=f"{_ENDS_GROUP}|{SMEM}"
        ),
        _translating("scalar memory", SMEM, is_ordered=False, drained_by=f"{_ENDS_GROUP}|{VMEM}"),
    ),
    rdna4.WAITS | {f"s_wait_{counter}": {counter: 0x3F} for counter in ("asynccnt", "tensorcnt", "xcnt")},
    (rdna4.EXPERT, _REPLAY),
)


def _rules(slots: Mapping[str, int]) -> Iterator[Rule]:
    """`slots` is how many vector instructions can run beside each kind of matrix instruction."""
    yield from rdna4.RULES
    beside = f"(?!{TRANS}|v_nop)v_"
    yield Rule("transcendental", TRANS, results, beside, sources, 1, Clock.VECTOR_SLOTS)
    yield Rule("transcendental-source", TRANS, sources, beside, results, 1, Clock.VECTOR_SLOTS)
    for shape, count in first_match(slots).items():
        first = f"(?={_XDL}){shape}"
        yield Rule("matrix-factor", first, results, _XDL, rdna4.factors, count + 1, Clock.VECTOR_SLOTS)
        yield Rule("matrix-result", first, results, VALU, everything, count, Clock.VECTOR_SLOTS)
        # LLVM leaves out the accumulator, which is the result's own register unless their types differ.
        yield Rule("matrix-source", first, operands(1, 2, 3), VALU, results, count, Clock.VECTOR_SLOTS)


_SLOTS = {
    r"v_swmmac\w+_iu[48]": 4,
    r"v_swmmac": 2,
    r"\w+_iu[48]": 8,
    r"\w+_16x16x64_[bf][fp]8|.*\+narrow": 1,
    r"": 4,
}
_SLOWER_SLOTS = {r"\w+_iu[48]|v_wmma\w+x128_(?!.*\+narrow)": 16, r"": 8}
_TAKES_SLOT = rf"v_|tensor_|{VMEM}\w*async"
"""LLVM counts a copy to or from LDS as a vector instruction."""

GFX1250 = Family(_COUNTING, tuple(_rules(_SLOTS)), takes_slot=_TAKES_SLOT)
GFX1251 = Family(_COUNTING, tuple(_rules(_SLOWER_SLOTS)), takes_slot=_TAKES_SLOT)
