"""From LLVM IR to a dependence graph: which loops are scheduled, and what each instruction will cost."""
