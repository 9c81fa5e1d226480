from wavepass.targets import Flow, Opcode, opcode_of

__all__ = ["Flow", "Opcode", "opcode_of"]
