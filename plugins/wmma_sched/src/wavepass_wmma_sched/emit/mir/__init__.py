"""Writing a schedule out as MIR, and checking it."""
