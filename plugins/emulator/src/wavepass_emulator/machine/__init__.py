"""The state that instructions act on: waves, counters, memory, the LDS and barriers."""
