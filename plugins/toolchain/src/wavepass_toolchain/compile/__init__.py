"""`wavepass compile`, and the trial builds of `wavepass opt`."""
