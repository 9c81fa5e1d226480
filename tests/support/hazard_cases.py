"""Small kernels for the hazard checks, written on one line with `;` between instructions."""

import re

import wavepass

# Many cases shorten an operand, and starting an assembler for each would take minutes.
_RUNNER = wavepass.Runner(registry=wavepass.Registry.discover(disabled=["toolchain"]))


def kernel(cpu, code):
    """An instruction that ends in `!` is marked as the fault."""
    lines = "".join(f"{line.strip().replace('!', '; FAULT')}\n" for line in code.split(";"))
    return f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"\n.type k,@function\nk:\n{lines}s_endpgm\n'


def findings(text):
    return _RUNNER.check(wavepass.parse(text, "asm", registry=_RUNNER.registry))


def fault_line(text):
    return text[: text.index("; FAULT")].count("\n") + 1


def assert_reported(cpu, code, constraint, severity, words, unexamined=()):
    text = kernel(cpu, code)
    [finding] = [each for each in findings(text) if each.code not in unexamined]
    assert (finding.line, finding.constraint, finding.severity) == (fault_line(text), constraint, severity), finding
    assert words in finding.message


def assert_mended(cpu, code):
    """Doing as the message says leaves nothing to report."""
    [finding] = findings(kernel(cpu, code))
    advice = re.search(r"put (.*) above it", finding.message)[1]
    fix = "".join(f"{text}; " * int(times or 1) for times, text in re.findall(r"(?:(\d+) )?'([^']*)'", advice))
    assert (
        findings(kernel(cpu, re.sub(r"([^;]*?)(\b[a-z]+_[^;]*!)", lambda found: found[1] + fix + found[2], code))) == []
    )
