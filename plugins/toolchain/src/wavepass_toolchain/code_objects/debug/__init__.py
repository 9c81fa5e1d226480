"""Carrying a code object's DWARF sections over to its changed code.

`moves` says where each address went. `lines`, `frames` and `lists` encode their sections again, and `sections` patches
the addresses in the rest.
"""
