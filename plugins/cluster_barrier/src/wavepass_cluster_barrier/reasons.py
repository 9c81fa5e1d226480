"""What each reason for declining means."""

from wavepass import Reason

REASONS = {
    "no-cluster-barriers": Reason("The processor has no cluster barriers.", applicable=False),
    "not-a-cluster": Reason(
        "The kernel is launched without clusters, or with one workgroup in each.", applicable=False
    ),
    "not-a-kernel": Reason("The function is called by a kernel, whose barriers are not known.", applicable=False),
    "no-trigger": Reason(
        "No workgroup barrier stands above a tensor load in a loop's straight-line code.", applicable=False
    ),
    "existing": Reason("A handshake is there already.", applicable=False),
    "no-prefetch": Reason("No tensor load follows the opening label before the tail.", applicable=False),
    "no-loop-counter": Reason(
        "The opening signal is skipped for an empty loop, and the loop's counter has no name.",
        "Define sgprLoopCounterL above label_GSU_1, or with --defsym.",
    ),
    "opaque-instruction": Reason(
        "An undefined macro, an undecoded word or a call may hide a barrier or a branch.",
        "Pass the macro's folder with -I, or disassemble with an LLVM that knows the word.",
    ),
    "numeric-branch": Reason(
        "A branch or an offset from the program counter is a number, so no code may move.",
        "Give the code object itself, or disassemble with --symbolize-operands.",
    ),
    "scc-live": Reason(
        "The signal's gate overwrites SCC, which is live wherever the gate could stand.",
        "Move the compare closer to the instruction that uses it.",
    ),
    "inside-macro-or-clause": Reason(
        "The wait would split a macro, a clause or other code that must stay together.",
        "Start the macro or clause at the workgroup barrier, or below it.",
    ),
    "branch-range": Reason(
        "With the handshake, a short branch might no longer reach its label.", "Make that branch a long one."
    ),
    "unproven": Reason(
        "With the handshake, the cluster barriers could not be proved paired; `cause` is the checker's code.",
        "Make the loop's trip count the same for every wave and for every workgroup of a cluster.",
    ),
}
