"""RDNA4: a counter for each unit. The hardware looks after most results, but not in expert scheduling mode."""

from collections.abc import Collection
from functools import partial

from wavepass.asm import Instruction
from wavepass.targets import Counters
from wavepass_hazards.families.counting import Counting, Mode, Queue
from wavepass_hazards.families.ordering import fences
from wavepass_hazards.families.parts import EXEC, NOTHING, REGARDLESS, operands, results, vector_results, vector_sources
from wavepass_hazards.families.rules import Clock, Family, Rule
from wavepass_hazards.families.signatures import MATRIX, SMEM, TRANS, VMEM

EXPERT = Mode("expert", "SCHED_MODE", 0b11)

_LOADS = r"\w+_(load|inv\b)|.*\+returns|image_get"
_NOT_ASYNC = rf"(?!\w+async|\w+prefetch)(?={VMEM})"
_ACCESSES = (
    Queue("loadcnt", "load", rf"(?!image_msaa){_NOT_ASYNC}({_LOADS})"),
    Queue("storecnt", "store", rf"{_NOT_ASYNC}\w+_(store|atomic|wb)(?!.*\+returns)"),
    Queue("samplecnt", "sample", "image_(sample|gather|msaa)"),
    Queue("bvhcnt", "ray", "image_bvh", capacity=7),
    Queue("dscnt", "LDS", "ds_(?!nop|param|direct|atomic_async)|flat_(?!prefetch)", overwritten_in_order=True),
    Queue("kmcnt", "scalar memory", f"{SMEM}|s_sendmsg_rtn|s_get_barrier_state", is_ordered=False, capacity=31),
    Queue("kmcnt", "barrier", "s_barrier_(signal_isfirst|leave)", is_ordered=False, drained_by="s_barrier_wait"),
)
_PIPES_DIFFER = "LLVM lets other vector instructions overtake this pipe, and Triton's version of it does not"
_MEMORY = f"{VMEM}|ds_"


def queues(matrix_core: str, done_after: int = 0) -> tuple[Queue, ...]:
    """`matrix_core` is a pattern for the instructions that have a pipe of their own."""
    readers = {"LDS": "ds_", "global": "(global|flat|scratch|cluster)_", "buffer": f"{VMEM}|tensor_"}
    expert = partial(Queue, sources_of=vector_sources, mode=EXPERT.name)
    writing = partial(expert, results_of=vector_results, capacity=15, binds=_MEMORY, counts_twice="v_wmma_scale")
    pipe = partial(writing, "va_vdst", sources_of=NOTHING, is_extra=True)
    reading = partial(expert, results_of=NOTHING, capacity=7, ends_with_access=True)
    return (
        *_ACCESSES,
        # Sources are read in order, and nothing overtakes the plain VALU. It does overtake the longer pipes.
        writing(
            "va_vdst",
            "vector",
            "v_",
            source_doubt="later versions of LLVM wait here, but LLVM 22 does not",
            usually_done_after=done_after,
        ),
        pipe("transcendental", TRANS),
        pipe("matrix", matrix_core, doubt=_PIPES_DIFFER),
        pipe("double precision", r"v_\w+_f64", doubt=_PIPES_DIFFER),
        *(reading("vm_vsrc", name, reader) for name, reader in readers.items()),
    )


def factors(instruction: Instruction) -> Collection[str]:
    """A and B, and a sparse instruction's index."""
    return (operands(1, 2, 3) if "swmmac" in instruction.opcode else operands(1, 2))(instruction)


_permlane = partial(Rule, "exec-to-permlane", "v_cmpx", results, "v_permlane", EXEC, 1)
RULES = (
    Rule("matrix-factor", MATRIX, results, MATRIX, factors, 1, Clock.VECTOR_SLOTS),
    _permlane(Clock.VECTOR_SLOTS),
    _permlane(Clock.VECTOR_WORK, doubt="AMD's guide accepts a v_nop here, but LLVM holds that it is dropped"),
)
_UNDOCUMENTED = "LLVM requires an s_nop here on this hardware, but AMD's guide does not describe the hazard"
RELEASE = Rule("release-vgprs", "(?!s_nop)", REGARDLESS, r".*\+dealloc", REGARDLESS, 1, doubt=_UNDOCUMENTED)

FENCES = fences("global_wb", "global_inv", "SCOPE_(DEV|SYS)", loads="loadcnt", stores="storecnt")

RDNA4 = Family(Counting(queues("(?!)"), Counters(), (EXPERT,)), (*RULES, RELEASE), caches_sgprs=True, guards=FENCES)
