"""Run wavepass pipelines inside LLVM and Triton."""
