"""Find missing waits, hazards and LDS races in AMDGCN assembly."""
