"""Fuse sibling loops and their tail loops in LLVM IR."""
