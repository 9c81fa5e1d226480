"""The arguments that subcommands share."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from wavepass.cli.clashes import refuse_clashes
from wavepass.errors import UsageError
from wavepass.ir.nodes import ReadOptions
from wavepass.jobs import Settings
from wavepass.options import options_of
from wavepass.pipeline import parse_pipeline
from wavepass.plugins import Registry, listing
from wavepass.targets import cpu_of_triple


class Parser(argparse.ArgumentParser):
    """A subcommand's parser: it knows the plugin flags, and reports bad usage in one line."""

    def __init__(self, command: str, description: str, *, add_help: bool = True) -> None:
        super().__init__(f"wavepass {command}".strip(), description=description, allow_abbrev=False, add_help=add_help)
        self.add_argument("--plugin", action="append", default=[], metavar="FILE.py", help="load a one-file plugin")
        self.add_argument("--disable-plugin", action="append", default=[], metavar="NAME", help="leave a plugin out")

    def add_lds_bytes(self) -> None:
        self.add_argument("--lds-bytes", type=_size, metavar="N", help="the LDS of a launch, which Triton's files omit")

    def add_read_options(self) -> None:
        """Take `--defsym` and `-I` as the assembler does, and `--member`. `read_options` gives their values."""
        add = self.add_argument
        add("--defsym", "-defsym", action="append", default=[], type=_symbol, metavar="NAME=N", help="set a symbol")
        add("-I", action="append", default=[], type=Path, metavar="DIR", help="look there for included files")
        add("--member", metavar="NAME", help="read only this member of a bundle or library, such as 'gfx942#2'")

    @staticmethod
    def read_options(args: argparse.Namespace) -> ReadOptions:
        cpu = getattr(args, "mcpu", None) or cpu_of_triple(getattr(args, "mtriple", ""))
        return ReadOptions(dict(args.defsym), tuple(args.I), cpu=cpu, member=args.member)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; {' '.join(self.format_usage().split())}")


class PipelineParser(Parser):
    """The parser of a subcommand that runs a pipeline. The subcommand adds its own files and output."""

    def __init__(self, command: str, description: str, registry: Registry) -> None:
        super().__init__(command, description)
        self.registry = registry
        add = self.add_argument
        add("-p", "-passes", "--passes", default="", metavar="PIPELINE", help="such as 'a,b<key=value;key=value>'")
        add("--mcpu", "-mcpu", metavar="NAME", help="the processor, if the file does not name it")
        add("--mtriple", "-mtriple", default="", metavar="TRIPLE", help="as for opt; amdgpu12.50 means gfx1250")
        add("--format", choices=list(registry.formats), help="the format, if the suffix does not show it")
        add("--debug-only", "-debug-only", action="append", default=[], metavar="CHANNEL,...", help="print events")
        add("--log", metavar="EVENTS.jsonl", help="write events as JSON Lines")
        add("--only-function", action="append", default=[], metavar="NAME", help="leave other functions alone")
        add("--time-passes", "-time-passes", action="store_true", help="print how long each pass took")
        add("--print-after-all", "-print-after-all", action="store_true", help="print the module after each pass")
        add("--no-verify", "-disable-verify", action="store_true", help="skip the checks, and validation")
        self.add_lds_bytes()
        add("-S", action="store_true", help="drop comments from LLVM IR; print a binary file as text")
        self.add_read_options()

    def parse_pipeline_args(self, argv: Sequence[str]) -> tuple[argparse.Namespace, Settings]:
        """Parse `argv`, and refuse a bad pipeline, processor or channel before any file is read."""
        rest, flags = self._take_llvm_flags(argv)
        args = self.parse_intermixed_args(rest)
        parse_pipeline(args.passes, self.registry, flags)
        if args.mcpu:
            self.registry.target(args.mcpu)
        channels = frozenset(name.strip() for names in args.debug_only for name in names.split(",") if name.strip())
        known = {name for pass_type in self.registry.passes.values() for name in pass_type.channels}
        if unknown := channels - known:
            raise UsageError(f"unknown channel '{min(unknown)}'; installed channels: {listing(known)}")
        refuse_clashes(args, self.registry, [])
        args.debug_only = channels
        return args, Settings(
            pipeline=args.passes,
            flags=flags,
            format=args.format,
            read_options=(options := self.read_options(args)),
            mcpu=options.cpu,
            plugin_files=tuple(args.plugin),
            disabled_plugins=tuple(args.disable_plugin),
            only_functions=tuple(args.only_function),
            verify=not args.no_verify,
            drop_comments=args.S,
            channels=None if args.log and not channels else channels,
            keep_stages=args.print_after_all,
            lds_bytes=args.lds_bytes,
        )

    def _take_llvm_flags(self, argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """Split off the flags that passes declare. argparse would let a bare boolean swallow the file after it."""
        declared = {
            option.flag: option
            for pass_type in self.registry.passes.values()
            for option in options_of(pass_type).values()
            if option.flag
        }
        rest, flags, words = [], {}, iter(argv)
        for word in words:
            name, has_value, value = word.lstrip("-").partition("=")
            if word.startswith("-") and name in declared:
                flags[name] = value if has_value else "true" if declared[name].type is bool else next(words, "")
            else:
                rest.append(word)
        return rest, flags


def _size(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a number of bytes, not {text!r}")
    return int(text)


def _symbol(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"([^=\s]+)=(-?)(?:(0[0-7]*)|([1-9]\d*|0x[\da-f]+|0b[01]+|0o[0-7]+))", text, re.I)):
        raise argparse.ArgumentTypeError(f"takes a name and an integer, such as size=64, not {text!r}")
    name, sign, octal, other = match.groups()
    return name, int(sign + octal, 8) if octal else int(sign + other, 0)
