"""Running the scheduler on a function: what is tried, what is kept, and what is logged."""
