"""The constraints on one wave: its waits, its hazards, and what could not be examined."""
