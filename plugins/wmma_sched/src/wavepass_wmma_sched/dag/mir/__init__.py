"""From MIR to a dependence graph: which regions are scheduled, their nodes, edges and vector values."""
