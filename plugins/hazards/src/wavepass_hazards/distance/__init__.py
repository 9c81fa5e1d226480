"""How far apart two instructions are, in wait states and in cycles."""
