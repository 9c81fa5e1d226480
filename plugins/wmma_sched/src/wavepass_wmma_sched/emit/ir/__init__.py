"""Writing a schedule out as LLVM IR, and checking it."""
