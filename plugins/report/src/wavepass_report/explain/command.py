"""`wavepass explain`."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import attrs

from wavepass import InputError, Registry, Source, UsageError, WavepassError, asm, lowered, sources, write
from wavepass.cli import Parser, find_inputs, names_many
from wavepass_report.explain import screen
from wavepass_report.explain.profiles import KernelProfile, counterparts, paired_loops, profile_module
from wavepass_report.words import for_terminal

_UNCOMPILED = ("ll", "mir")
_MOST_WAVES = 64


@attrs.frozen
class _Kernel:
    file: str
    profile: KernelProfile
    other_file: str
    other: KernelProfile | None


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = _parser(registry)
    args = parser.parse_intermixed_args(argv)
    if args.mcpu:
        registry.target(args.mcpu)
    many, status = names_many(args.files), 0
    if many and args.against and not os.path.isdir(args.against):
        raise UsageError("with several inputs --against takes a directory of files with the same names")

    def profile(source: Source) -> tuple[str, list[KernelProfile]]:
        module = lowered(source.load(), registry)
        if not isinstance(module, asm.Module):
            cause = "explain reads assembly; make it with `wavepass compile FILE -o kernel.s`"
            raise InputError(cause, file=module.file)
        if faults := module.unresolved():
            raise InputError(faults[0].message, faults[0].line, module.file)
        if not (kernels := profile_module(module, registry, args.mcpu, args.lds_bytes, args.waves)):
            raise InputError("the file has no code", file=module.file)
        return module.file, kernels

    kernels: list[_Kernel] = []
    read = partial(sources, format=args.format, registry=registry, options=parser.read_options(args))
    for source, name in ((each, name) for file, name in _inputs(args, registry).items() for each in read(file)):
        try:
            shown, ours = profile(source)
            against = os.path.join(args.against, name) if os.path.isdir(args.against) else args.against
            other_file, theirs = profile(source.counterpart(against)) if against else ("", [])
        except WavepassError as error:
            print(error, file=sys.stderr)
            status = max(status, error.exit_status)
        else:
            kernels += (_Kernel(shown, kernel, other_file, other) for kernel, other in counterparts(ours, theirs))
    if kernels:
        write(for_terminal(list((_json if args.json else _table if many else _screens)(kernels))), "-")
    return status


def _parser(registry: Registry) -> Parser:
    parser = Parser("explain", "Say where the modelled cycles of each loop go, and what limits its resident waves.")
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE|DIR", help="assembly; - is standard input; several give a table")
    parser.add_lds_bytes()
    add("--waves", type=_number(1, _MOST_WAVES), metavar="N", help="model so many waves on a SIMD, whatever fits")
    add("--against", default="", metavar="OTHER", help="another build, or a directory of them, to show beside it")
    add("--json", action="store_true", help="print one JSON object a line for each loop")
    add("--mcpu", "-mcpu", metavar="NAME", help="the processor, if the file does not name it")
    add("--format", choices=list(registry.formats), help="the format, if the suffix does not show it")
    parser.add_read_options()
    return parser


def _number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            limits = f"from {least} to {most}" if most < sys.maxsize else f"of {least} or more"
            raise argparse.ArgumentTypeError(f"takes a whole number {limits}, not {text!r}")
        return int(text)

    return parse


def _inputs(args: argparse.Namespace, registry: Registry) -> dict[str, str]:
    """A directory often holds the IR beside the assembly."""
    suffixes = (".bc", *(suffix for name in _UNCOMPILED for suffix in registry.formats[name].suffixes))
    found = find_inputs(args.files, args.format, registry)
    inputs = {file: name for file, name in found.items() if file in args.files or not file.lower().endswith(suffixes)}
    if not inputs:
        raise InputError("the directory has no assembly; make it with `wavepass compile`", file=args.files[0])
    return inputs


def _json(kernels: Sequence[_Kernel]) -> Iterator[str]:
    for kernel in kernels:
        for loop, other in sorted(paired_loops(kernel.profile, kernel.other), key=lambda pair: pair[0].line):
            record = {"file": kernel.file, "function": kernel.profile.name, **loop.record()}
            if other and kernel.other:
                record["against"] = {"file": kernel.other_file, "function": kernel.other.name, **other.record()}
            yield json.dumps(record)


def _table(kernels: Sequence[_Kernel]) -> Iterator[str]:
    yield from screen.overview(
        [(each.file, each.profile, *pair) for each in kernels for pair in paired_loops(each.profile, each.other)]
    )
    if straight := [f"{each.file} {each.profile.name}" for each in kernels if not each.profile.loops]:
        yield f"No loop: {', '.join(straight)}"


def _screens(kernels: Sequence[_Kernel]) -> Iterator[str]:
    for index, kernel in enumerate(kernels):
        yield from [""] * bool(index)
        if kernel.other:
            yield from screen.comparison_screen((kernel.file, kernel.other_file), kernel.profile, kernel.other)
        else:
            yield from screen.kernel_screen(kernel.file, kernel.profile)
            if kernel.other_file:
                yield f"{kernel.other_file} has no function of this name."
