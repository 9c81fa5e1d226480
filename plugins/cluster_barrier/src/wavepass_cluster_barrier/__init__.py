"""Insert cluster barrier handshakes in gfx1250 assembly and prove them paired."""
