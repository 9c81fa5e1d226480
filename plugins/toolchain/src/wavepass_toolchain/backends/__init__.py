"""The code generators, `llc` and Triton's own, behind one interface, with repairs for what they get wrong."""
