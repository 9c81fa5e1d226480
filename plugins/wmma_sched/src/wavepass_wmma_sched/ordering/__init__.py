"""Orders of a graph's nodes: stages, register pressure, the list scheduler, and what an order costs."""
