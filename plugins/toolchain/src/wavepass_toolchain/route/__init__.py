"""The way through MIR, which must end where the direct build does.

`state` restores what MIR text does not carry, and `workarounds` what the LLVM behind Triton's MIR route is too old to
emit. `comparison` then judges the result against the direct build, and shares nothing with either.
"""
