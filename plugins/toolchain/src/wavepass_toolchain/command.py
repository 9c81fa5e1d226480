"""`wavepass compile`."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import attrs

import wavepass
from wavepass import Event, InputError, Registry, Runner, Stage, UsageError
from wavepass.cli import PipelineParser, refuse_clashes, show_events, show_stages
from wavepass.ir import Module
from wavepass_toolchain.build import LEVELS, Build, kept_files, levels_of
from wavepass_toolchain.choice.contest import Choice, Contest, Fallback
from wavepass_toolchain.choice.verdict import Refusals, Verdict
from wavepass_toolchain.compiler import Compiler, Machine
from wavepass_toolchain.facts import facts_of
from wavepass_toolchain.llc_compiler import LlcCompiler
from wavepass_toolchain.route.workarounds import lacks_prologue
from wavepass_toolchain.triton_compiler import TritonCompiler, has_triton

_STAGES = (*LEVELS, "hsaco")


def main(argv: Sequence[str], registry: Registry) -> int:
    args, settings = _parser(registry).parse_pipeline_args(argv)
    passes = wavepass.parse_pipeline(settings.pipeline, registry, settings.flags)
    levels_of(passes)
    last = args.stop_after or _stage_of(args.output, registry)
    if last == "hsaco" and args.output == "-" and sys.stdout.isatty():
        raise UsageError("a code object is binary; give -o FILE.hsaco, or --stop-after asm")
    stem = "stdin" if args.file == "-" else Path(args.file).stem
    outputs = [args.output, *kept_files(args.keep, stem)]
    refuse_clashes(args, registry, [args.file], outputs)
    module = wavepass.load(args.file, settings.format, registry=registry, options=settings.read_options)
    refuse_clashes(args, registry, module.included, outputs)
    if module.format not in _STAGES[: _STAGES.index(last) + 1]:
        raise UsageError(f"compilation cannot get from {module.format} to {last}", file=module.file)

    def warn(message: str) -> None:
        print(f"{module.file}: warning: {message}", file=sys.stderr)

    machine = _machine(args, settings.mcpu, module, registry)
    events: list[Event] = []
    stages: list[Stage] = []
    runner = Runner(
        registry=registry,
        mcpu=machine.cpu if machine.cpu in registry.targets else None,
        logger=wavepass.logger_into(events.append) if args.log or args.debug_only else Refusals(events),
        channels=settings.channels if args.debug_only else None,
        only_functions=settings.only_functions,
        verify=settings.verify,
        facts=facts_of(module, lds_bytes=args.lds_bytes, fp_fusion=machine.fp_fusion),
        on_stage=stages.append,
    )
    runner.require_functions(module)
    compiler: Compiler = LlcCompiler(machine, warn, args.llvm_bin) if _uses_llc(args) else TritonCompiler(machine, warn)
    sources = {module.format: module.file}
    build = Build(
        passes, runner, compiler, warn, stem, args.keep, sources, module.options, module.included, module.format
    )
    build.remember(module.render(), module)
    if too_late := [pass_.name for _, pass_ in build.turns(None)]:
        warn(f"{', '.join(too_late)} did not run: the file is already {module.format}")
    try:
        result = _Job(build, last, args.fallback, args.lds_bytes or 0, events).run(module.render())
    finally:
        show_events(args, events)
        show_stages(args, module.file, stages)
    if settings.drop_comments and isinstance(result, str):
        final = wavepass.parse(result, last, registry=registry, options=module.options)
        final.drop_comments()
        result = str(final)
    wavepass.write(result, args.output)
    return 0


@attrs.frozen
class _Job:
    """The way from the input's level to the stage `last`."""

    build: Build
    last: str
    fallback: Fallback | None
    lds_bytes: int
    events: Sequence[Event]

    def run(self, source: str) -> str | bytes:
        build = self.build
        text = build.run_passes(build.first, source)
        if build.first == "ll" and self.last in ("ll", "mir"):
            text = self._chosen_ir(source, text)
            return text if self.last == "ll" else build.to_mir(text)
        if self.last == "mir":
            return text
        if build.first != "asm":
            text = self._assembly(source, text)
            self._warn_of_prologue(text)
        for fault in build.faults(text).values() if build.runner.verify else ():
            build.warn(fault)
        return text if self.last == "asm" else build.to_hsaco(text)

    def _chosen_ir(self, source: str, ir: str) -> str:
        """No LLVM is needed, unless there is a choice to make."""
        return self._choose(source, ir, ir_only=True).kept.ir if self.fallback or self.build.tuners else ir

    def _assembly(self, source: str, text: str) -> str:
        build = self.build
        if build.first == "mir":
            return build.run_passes("asm", build.to_asm("mir", text))
        return self._choose(source, text).asm

    def _choose(self, source: str, ir: str, *, ir_only: bool = False) -> Choice:
        contest = Contest(self.build, self.fallback, source, ir, self.lds_bytes, ir_only)
        verdict = Verdict(contest, contest.decide())
        if self.fallback or self.build.tuners:
            verdict.log(self.build.sources["ll"])
        if message := verdict.message(self.events):
            self.build.warn(message)
        return verdict.choice

    def _warn_of_prologue(self, asm: str) -> None:
        machine = self.build.compiler.machine
        if machine.has("gfx1250-insts") and (kernels := lacks_prologue(asm)):
            cause = f"this LLVM does not emit the entry prologue that {machine.cpu} needs, so {', '.join(kernels)} is"
            self.build.warn(f"{cause} unfit to run; use --backend triton with Triton 3.9, or a newer LLVM")


def _parser(registry: Registry) -> PipelineParser:
    parser = PipelineParser("compile", "Compile to a code object, running each pass at its own level.", registry)
    add = parser.add_argument
    add("file", metavar="FILE", help="LLVM IR, MIR or assembly; - is standard input")
    add("-o", "--output", default="-", metavar="OUT", help="default: standard output")
    add("--stop-after", choices=_STAGES, help="the stage to write; default: by the suffix of OUT, else hsaco")
    add("--keep", type=Path, metavar="DIR", help="save each level there, before and after its passes")
    add("--backend", choices=("triton", "llc"), help="default: triton if it is installed")
    add("--llvm-bin", type=Path, metavar="DIR", help="where llc, llvm-mc and ld.lld are; implies --backend llc")
    add("--mattr", "-mattr", metavar="+A,-B", help="target features, as for llc")
    add("--fp-fusion", action=argparse.BooleanOptionalAction, help="fuse multiplies and adds; default: for Triton's IR")
    add("--lds-bytes", type=_size, metavar="N", help="the LDS that the kernel is launched with")
    add("--fallback", choices=get_args(Fallback), help="when to keep the stock kernel; default: if a scheduler lost")
    return parser


def _size(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a number of bytes, not {text!r}")
    return int(text)


def _stage_of(output: str, registry: Registry) -> str:
    suffix = Path(output).suffix.lower()
    return next((level for level in LEVELS if suffix in registry.formats[level].suffixes), "hsaco")


def _uses_llc(args: argparse.Namespace) -> bool:
    if args.backend == "triton" and args.llvm_bin:
        raise UsageError("--llvm-bin is for --backend llc; Triton has its own LLVM")
    return bool(args.backend == "llc" or args.llvm_bin or not (args.backend or has_triton()))


def _machine(args: argparse.Namespace, mcpu: str | None, module: Module[Any], registry: Registry) -> Machine:
    text = module.render()
    cpu = mcpu or module.cpu or next((function.cpu for function in module.functions if function.cpu), None)
    if cpu is None:
        raise UsageError("the file names no processor; give one with --mcpu, such as --mcpu gfx1250", file=module.file)
    if not cpu.startswith("gfx"):
        raise InputError(f"the file is for {cpu}, which is not an AMD GPU", file=module.file)
    # LLVM lets the attribute win, and would put one processor's instructions in another's code object.
    if others := set(re.findall(r'^[^;\n]*"target-cpu"="([^"]+)"', text, re.MULTILINE)) - {cpu}:
        cause = f'cannot compile for {cpu} a function with "target-cpu"="{min(others)}"; change or remove the attribute'
        raise InputError(cause, file=module.file)
    # An assembler must be told the features of a target such as gfx950:xnack-.
    target = re.search(r"^[ \t]*\.amdgcn_target .*", text, re.MULTILINE)
    implied = [sign + name for name, sign in re.findall(r":(\w+)([+-])", target[0] if target else "")]
    # Triton fuses by default, and says so to LLVM with a flag that its IR does not record.
    is_tritons = 'source_filename = "LLVMDialectModule"' in text
    fp_fusion = is_tritons if args.fp_fusion is None else args.fp_fusion
    return Machine(cpu, ",".join(filter(None, [*implied, args.mattr])), fp_fusion, registry.targets.get(cpu))
