"""Schedule LDS loads against WMMA instructions in gfx1250 MIR."""
