"""A loop of LLVM IR as a graph, and the checker that judges its rewritten form."""
