"""How registers are numbered: scalar ones as in the encoding, and in a set of bits the VGPRs after them."""

VCC, TTMP, M0, EXEC, FIRST_VGPR = 106, 108, 124, 126, 128
FLAT_SCRATCH = 102
"""On the chips that have this pair, the SGPRs end before it."""
SCC = 125
"""It takes the number of `null`, which holds nothing."""
SCALARS = {
    **{f"s{number}": number for number in range(VCC)},
    **{f"ttmp{number}": TTMP + number for number in range(16)},
    "vcc_lo": VCC,
    "vcc_hi": VCC + 1,
    "flat_scratch_lo": FLAT_SCRATCH,
    "flat_scratch_hi": FLAT_SCRATCH + 1,
    "m0": M0,
    "exec_lo": EXEC,
    "exec_hi": EXEC + 1,
}
WORD = 0xFFFFFFFF
