"""What LLVM knows of a kernel when it prints MIR, and has forgotten when it reads that MIR back.

Each fact is worked out again from the MIR, so that a file which starts as MIR is repaired too.
"""

import math
import re

from wavepass_toolchain.backends.descriptor import raise_directive, raise_symbol

_NAME = r'@("[^"\n]+"|[-\w$.]+)'
_DEFINITION = re.compile(rf"^  define [^@\n]*{_NAME}(?s:.*?)^  \}}$", re.MULTILINE)
_DYNAMIC_LDS = re.compile(rf"^  {_NAME} = external .*addrspace\(3\) global \[0 x .*\n", re.MULTILINE)
_BARRIER = re.compile(rf'^  {_NAME} = .* global (.*?)target\("amdgcn\.named\.barrier".*absolute_symbol (!\d+)', re.M)
_SYSTEM_SGPR = re.compile(r"^    (?:workGroup(?:ID[XYZ]|Info)|privateSegmentWaveByteOffset): .*\$sgpr(\d+)", re.M)

_BARRIERS_PER_BLOCK = 4


def with_dynamic_lds(mir: str) -> str:
    """Instruction selection notes the use of dynamic LDS, for a hidden argument. A global of this name says so too."""
    uses = _uses(mir)
    for variable in _DYNAMIC_LDS.finditer(mir):
        for function in (name for name, used in uses.items() if variable[1].strip('"') in used):
            if (marker := f"llvm.amdgcn.{function}.dynlds") not in mir:
                declaration = f'  @"{marker}" = external addrspace(3) global [0 x i8]\n'
                # On the same line, so that LLVM's messages keep their line numbers.
                mir = mir.replace(variable[0], declaration.rstrip() + variable[0], 1)
    return mir


def with_descriptor_state(asm: str, mir: str) -> str:
    """Correct the descriptors of `asm`, which was compiled from `mir`."""
    for function, count in _named_barriers(mir).items():
        asm = raise_symbol(asm, function, "num_named_barrier", count)
        asm = raise_directive(asm, function, "named_barrier_count", -(-count // _BARRIERS_PER_BLOCK))
    for document in mir.split("\n---\n")[1:]:
        # The system SGPRs follow the user SGPRs, which some processors need padded. The reader drops the padding.
        name, system = re.match(r"name: +(.*)", document), _SYSTEM_SGPR.findall(document)
        if name and system:
            asm = raise_directive(asm, name[1].strip("'\""), "user_sgpr_count", min(map(int, system)))
    return asm


def _named_barriers(mir: str) -> dict[str, int]:
    """By function, the highest named barrier that it or a callee uses."""
    highest = {}
    for name, dimensions, node in _BARRIER.findall(mir):
        if address := re.search(rf"^  {node} = !\{{i32 (\d+)", mir, re.MULTILINE):
            first = int(address[1]) % 512 // 16  # LLVM encodes a barrier's number in its address
            highest[name.strip('"')] = first + math.prod(map(int, re.findall(r"\[(\d+) x", dimensions))) - 1
    uses = _uses(mir) if highest else {}
    counts = {function: max(highest.get(name, 0) for name in _reached(function, uses)) for function in uses}
    return {function: count for function, count in counts.items() if count}


def _uses(mir: str) -> dict[str, set[str]]:
    """By function of the embedded IR, the globals that it names."""
    return {
        function[1].strip('"'): {name.strip('"') for name in re.findall(_NAME, function[0])}
        for function in _DEFINITION.finditer(mir)
    }


def _reached(function: str, uses: dict[str, set[str]]) -> set[str]:
    reached, unvisited = {function}, [function]
    while unvisited:
        new = uses.get(unvisited.pop(), set()) - reached
        reached |= new
        unvisited += new
    return reached
