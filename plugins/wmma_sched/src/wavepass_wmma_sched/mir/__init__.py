"""A region of MIR as a graph, and the checker that judges its rewritten form."""
