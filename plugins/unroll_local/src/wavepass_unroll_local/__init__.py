"""Unroll loops in LLVM IR, with a gate on loops that touch LDS."""
