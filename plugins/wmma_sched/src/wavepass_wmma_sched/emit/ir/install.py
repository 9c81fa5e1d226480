"""Putting rewritten loops, and attributes for the code generator, into their function."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import attrs

from wavepass.llvm import Block, Function, Instruction
from wavepass_wmma_sched.emit.ir.rewrite import Rewrite

_GROUP = re.compile(r"#\d+")
_NAME = re.compile(r'(?m)^\s*define\b[^@]*@(?:"[^"]*"|[-\w$.]+)')
_TOKEN = re.compile(r'"[^"]*"|;.*|[()]')
_BEFORE_ATTRIBUTES = re.compile(r"^(?:\s*(?:(?:local_)?unnamed_addr|addrspace\(\d+\)))*")


def install(function: Function, rewrites: Sequence[Rewrite], attributes: Mapping[str, str]) -> None:
    """The old blocks and instructions stay as they are, outside the function."""
    symbols = function.symbols
    replacements: dict[Block, list[Block]] = {each.old: list(each.blocks) for each in rewrites}
    for rewrite in rewrites:
        # The way in may be another rewritten loop's way out.
        *before, entering = replacements.get(rewrite.entering, [rewrite.entering])
        branch = Instruction.parse(entering.terminator.substituted({rewrite.old.label: rewrite.entry_label}))
        branch.leading = entering.terminator.leading
        replacements[rewrite.entering] = [
            *before,
            attrs.evolve(entering, instructions=[*entering.instructions[:-1], branch]),
        ]
    function.blocks = [new for block in function.blocks for new in replacements.get(block, [block])]
    for callee, declaration in {key: text for each in rewrites for key, text in each.declarations.items()}.items():
        if callee[1:] not in symbols.signatures and f"{declaration}\n" not in symbols.appended:
            symbols.appended.append(f"{declaration}\n")
    if attributes:
        _set_attributes(function, attributes)


@contextmanager
def installed(function: Function, rewrites: Sequence[Rewrite], attributes: Mapping[str, str]) -> Iterator[None]:
    """`install`, for the length of a `with`."""
    blocks, header, appended = function.blocks, function.header, len(function.symbols.appended)
    try:
        install(function, rewrites, attributes)
        yield
    finally:
        function.blocks, function.header = blocks, header
        del function.symbols.appended[appended:]


def _set_attributes(function: Function, attributes: Mapping[str, str]) -> None:
    """They go into a new group, since others may share the function's own. A group overrides what is written out."""
    symbols = function.symbols
    taken = [*symbols.groups, *(line.split()[1] for line in symbols.appended if line.startswith("attributes"))]
    group = f"#{1 + max((int(name[1:]) for name in taken), default=-1)}"
    end = _end_of_parameters(function.header)
    start, rest = function.header[:end], function.header[end:]
    keys = "|".join(map(re.escape, attributes))
    old = " ".join(symbols.groups[name].strip("{} \t\n") for name in _GROUP.findall(rest) if name in symbols.groups)
    kept = re.sub(rf'"(?:{keys})"(?:\s*=\s*"[^"]*")?\s*', "", old).split()
    added = [f'"{key}"="{value}"' for key, value in attributes.items()]
    symbols.appended.append(f"attributes {group} = {{ {' '.join([*kept, *added])} }}\n")
    rest = _GROUP.sub(lambda found: "" if found[0] in symbols.groups else found[0], rest)
    function.header = start + _BEFORE_ATTRIBUTES.sub(rf"\g<0> {group}", rest, 1).replace("  ", " ")


def _end_of_parameters(header: str) -> int:
    depth, start = 0, _NAME.search(header)
    for token in _TOKEN.finditer(header, start.end() if start else 0):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth and token[0] == ")":
            return token.end()
    raise AssertionError("the reader lets no open bracket through")
