"""What each reason code tells a user."""

from wavepass import Reason

_MOVE_IT = "Move it above the first loop or below the second."

REASONS = {
    # Two loops of a group
    "scalar-dependence": Reason(
        "The second loop needs a value that the first computes.",
        "Apply that value after the second loop, if the arithmetic allows it.",
    ),
    "dependence-cycle": Reason(
        "Code between the loops, such as a tail, must follow the first and precede the second.",
        "Give the two accesses separate `restrict` arrays, or make the trip count a multiple of the unroll factor.",
    ),
    "backward-dependence": Reason(
        "The second loop touches memory that a later iteration of the first also does, and one of them writes.",
        "Peel the first loop until it runs far enough ahead, or write to another array.",
    ),
    "unknown-distance": Reason(
        "Both loops touch one object, at addresses not shown to be apart.",
        "Index it the same way in both, with signed counters and constant offsets.",
    ),
    "may-alias": Reason("The two pointers may reach one object.", "Add `restrict` or `noalias` if they never do."),
    "guarded-code": Reason("Code between the loops has to move, and cannot leave its guard.", _MOVE_IT),
    "counted-wait": Reason(
        "A later wait counts on the order of two memory operations that would change places.",
        "Wait for zero there, or leave that wait to the compiler.",
    ),
    "volatile-access": Reason("A volatile access is in a loop or between the two.", _MOVE_IT),
    "atomic-access": Reason("An atomic access is in a loop or between the two.", _MOVE_IT),
    "inline-assembly": Reason(
        "Inline assembly with side effects, a wait or a memory access is in a loop or between the two.",
        "Use an intrinsic, or drop `volatile` and the memory clobber if it needs neither.",
    ),
    "convergence-token": Reason(
        "A call in a loop or between the two is tied to a convergence token.", "Compile without convergence control."
    ),
    "unknown-call": Reason(
        "A wait, an asynchronous copy or a call with unknown effects is in a loop or between the two.",
        "Inline the callee, or declare it `willreturn`, `nosync` and `memory(argmem: readwrite)`.",
    ),
    "may-not-finish": Reason(
        "A loop has neither a counter nor `mustprogress`, so it may never end.",
        "Give it a counter, or compile with -ffinite-loops.",
    ),
    "cross-thread-dependence": Reason(
        "Across a barrier, one loop writes a shared object that the other touches.",
        "Give each loop a buffer of its own.",
    ),
    "barrier-between": Reason(
        "An access would pass a barrier that may be protecting it.", "Remove the barrier if it protects nothing."
    ),
    "divergent-barrier": Reason(
        "A loop has a barrier, and work-items may run it different numbers of times.",
        "Make its bounds the same for the whole workgroup.",
    ),
    "conditional-barrier": Reason(
        "A barrier does not run in every iteration of its loop.", "Move it out of its condition."
    ),
    "split-barrier": Reason(
        "A barrier's signal and its wait are not in the same iteration.", "Fuse before the barrier is split."
    ),
    # A loop that is in no group
    "no-sibling": Reason("There is no other loop beside it to fuse it with.", applicable=False),
    "different-trip-counts": Reason(
        "No loop beside it provably runs as often.", "Give both the same bounds, and split off the extra iterations."
    ),
    "different-guards": Reason(
        "The loops run equally often, but under different conditions.", "Put both under one condition."
    ),
    "different-exits": Reason(
        "One loop tests at the top and the other at the bottom.", "Run LLVM's loop-rotate first, as -O2 does."
    ),
    "unknown-trip-count": Reason(
        "The exit test depends on more than counters and invariants, for instance on a load.",
        "Read the bound into a variable before the loop.",
    ),
    "several-exits": Reason("The loop has more than one exit.", "Replace its `break` or `return` with a flag."),
    "several-latches": Reason("The loop has more than one back edge.", "Run LLVM's loop-simplify first."),
    "unsupported-exit": Reason(
        "The loop's exit is a `switch`, or has effects both before and after it.", "Test at the top or at the bottom."
    ),
    "tail-loops-off": Reason("It is a tail loop, and `tail-loops=false`.", "Drop the option.", applicable=False),
    "disabled-by-metadata": Reason(
        "The loop is marked `llvm.loop.disable_nonforced`.", "Remove the mark.", applicable=False
    ),
    # A whole function
    "irreducible-flow": Reason(
        "The function has a cycle with two entries.", "Remove the jump into the loop, or run LLVM's fix-irreducible."
    ),
    "too-complex": Reason("The function has too many path conditions to compare.", "Split the function."),
    "invalid-ir": Reason("The function does not verify.", "`wavepass check` names the fault."),
    "unknown-instruction": Reason(
        "An instruction is not understood, so its effects are unknown.", "Keep it out of this function."
    ),
    "unsupported-terminator": Reason(
        "A block ends in a terminator that cannot be edited, such as `invoke` or `indirectbr`.",
        "Compile without exceptions and computed gotos.",
    ),
    "block-address": Reason("A block's address is taken.", "Replace the computed goto with a `switch`."),
    "name-is-also-a-type": Reason("A value has the same name as a type.", "Rename one of them."),
}
