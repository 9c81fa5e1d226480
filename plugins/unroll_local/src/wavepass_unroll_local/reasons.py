"""What each reason code tells a user."""

from wavepass import Reason

_FORCE = "To unroll it anyway, give `loop=HEADER;count=N` or a pragma with a count."

REASONS = {
    # Why a loop was unrolled
    "pragma": Reason("A pragma asks for it."),
    "option": Reason("The option `count` asks for it."),
    "under-threshold": Reason("All its copies together cost less than the limit."),
    "folds-under-threshold": Reason("All its copies cost less than the limit once constants are folded."),
    "constant-trip-count": Reason("Its trip count is a constant, and this many copies fit the limit."),
    "runtime-trip-count": Reason("This many copies fit the limit, and an epilogue runs the trips that are left."),
    "trip-multiple": Reason("This many copies fit the limit and divide the trip count, so it needs no epilogue."),
    # Why it was not
    "too-large": Reason("Two copies of the loop cost more than the limit.", _FORCE),
    "lds-gate": Reason("The loop touches LDS, and `runtime-local=false`.", "Drop the option."),
    "lds-threshold-gate": Reason(
        "The loop touches LDS, and a low `threshold-local` closes the gate.", "Give `low-threshold-gates=false`."
    ),
    "growth-limit": Reason("The function would grow by more than `max-growth`.", "Raise it, or ask for fewer copies."),
    "small-upper-bound": Reason("The loop runs at most 8 times, too few for a main loop and an epilogue.", _FORCE),
    "unknown-trip-count": Reason(
        "There is no formula for the trip count.", f"Count by a fixed step to a fixed bound. {_FORCE}"
    ),
    "expensive-trip-count": Reason(
        "Computing the trip count would cost too much, as a division does.",
        "Step by a power of two, or add `#pragma unroll`.",
    ),
    "multiple-exits": Reason("The loop has several exits, and an epilogue needs it to have one.", _FORCE),
    "latch-not-exiting": Reason(
        "The loop does not test at the bottom, which an epilogue needs.", "Run LLVM's loop-rotate first, as -O2 does."
    ),
    "divergent-convergent": Reason(
        "The loop has a barrier or a matrix instruction, and lanes may leave it at different times.",
        "Make its bounds the same in every lane.",
    ),
    "noduplicate": Reason("The loop has a call that must not be copied.", "Move the call out of the loop."),
    "convergence-token": Reason("The loop has a convergence token.", "Compile without convergence control."),
    "inline-candidate": Reason(
        "The loop has the only call of an internal function, which LLVM would rather inline first.",
        "Inline it, or mark it `noinline`.",
    ),
    "invalid-ir": Reason("The function does not verify.", "`wavepass check` names the fault."),
    "unknown-instruction": Reason(
        "An instruction is not understood, so it cannot be copied safely.", "Keep it out of this function."
    ),
    "unsupported-terminator": Reason(
        "A block ends in a terminator that cannot be edited, such as `invoke` or `indirectbr`.",
        "Compile without exceptions and computed gotos.",
    ),
    "block-address": Reason("A block's address is taken.", "Replace the computed goto with a `switch`."),
    "name-is-also-a-type": Reason("A value has the same name as a type.", "Rename one of them."),
    # Nothing to do
    "disabled": Reason(
        "A pragma or `count=1` keeps the loop rolled.",
        "clang's -fno-unroll-loops marks every loop so; use `-mllvm -opt-disable=loop-unroll,loop-unroll-full`.",
        applicable=False,
    ),
    "runtime-off": Reason("An option turns run-time unrolling off.", "Drop the option.", applicable=False),
    "runtime-disabled": Reason("The loop is marked `unroll.runtime.disable`.", "Remove the mark.", applicable=False),
    "not-requested": Reason("Nothing asks for this loop, and `only-requested` is set.", _FORCE, applicable=False),
    "optnone": Reason("The function is `optnone`.", "Compile with -O1 or more.", applicable=False),
    "already-unrolled": Reason("It is the main loop or remainder of an earlier unrolling.", _FORCE, applicable=False),
    "left-by-llvm": Reason(
        "LLVM has just left it rolled, under the same options.", "Give the pass an option.", applicable=False
    ),
    "no-longer-a-loop": Reason("Unrolling an inner loop showed that it never repeats.", applicable=False),
    "not-amdgpu": Reason("The file's triple is not an AMD GPU's.", "Compile for amdgcn-amd-amdhsa.", applicable=False),
}
