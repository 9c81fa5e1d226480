"""What each reason code of the channel `toolchain` means."""

from wavepass import Reason

_KEEP_ANYWAY = "To keep it all the same, set fallback to 'never'."

REASONS = {
    "faster": Reason("The pipeline's kernel takes fewer modelled cycles than the stock one."),
    "no-worse": Reason("The pipeline changed the kernel, and the model finds neither a gain nor a loss."),
    "needed": Reason(
        "Only assembly passes changed the kernel. It may need them to be correct, so they are not judged."
    ),
    "untouched": Reason(
        "No pass changed the kernel, so it is the stock one.", "The passes' own events say why.", applicable=False
    ),
    "faulty": Reason(
        "A check proves a fault in the pipeline's kernel that the stock one does not have.",
        "Keep the stages, compile the last one, and run `wavepass check` on it. LLVM itself may be to blame.",
    ),
    "spills": Reason(
        "The pipeline's kernel goes to scratch memory more than the stock one, counting each access by its loops.",
        f"Try a smaller tile or more warps. {_KEEP_ANYWAY}",
    ),
    "occupancy": Reason(
        "The pipeline's kernel lets fewer workgroups be resident, and no faster matrix loop makes up for them.",
        f"Try a smaller tile or more warps. {_KEEP_ANYWAY}",
    ),
    "slower": Reason(
        "The pipeline's kernel takes more modelled cycles than the stock one, with every resident wave.", _KEEP_ANYWAY
    ),
    "differs": Reason(
        "Run beside the build without the passes that promise the same bits, the pipeline's kernel stores other "
        "values, or fails where that build does not.",
        "Report this kernel to the author of the pass.",
    ),
    "unvalidated": Reason(
        "The pipeline's kernel could not be run beside the build without the passes that promise the same bits, or "
        "the run did not reach what they changed.",
        f"The field `validation` says why. {_KEEP_ANYWAY}",
    ),
    "cannot-launch": Reason("Not even one workgroup of the kernel fits on the processor.", "Use less LDS."),
    "mir-route": Reason(
        "LLVM could not compile the MIR that the passes left.", "Keep the stages, and look at the one named .out.mir."
    ),
    "mir-mismatch": Reason(
        "The way through MIR changed the kernel in a way that no pass explains, so it may be wrong.",
        "Run the pass on LLVM IR, if it can.",
    ),
}
