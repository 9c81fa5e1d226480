"""A pipeline inside stock Triton."""
