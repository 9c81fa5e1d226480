"""One module's way from LLVM IR to a code object, and the checks on the way."""
