"""Read wavepass event logs and write HTML reports."""
