"""Run AMDGCN assembly on NumPy arrays, without a GPU."""
