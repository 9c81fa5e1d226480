"""`wavepass check`."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial

import attrs

from wavepass.cli.arguments import Parser
from wavepass.cli.inputs import find_inputs, names_many, passed_over
from wavepass.errors import WavepassError
from wavepass.jobs import explain
from wavepass.plugins import Registry
from wavepass.reading import Source, sources
from wavepass.runner import Runner


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = Parser("check", "Run each format's verifier and every installed constraint.")
    parser.add_argument("files", nargs="+", metavar="FILE|DIR", help="- is standard input")
    parser.add_argument("--mcpu", "-mcpu", metavar="NAME", help="the processor, if the file does not name it")
    parser.add_argument("--format", choices=list(registry.formats), help="the format, if the suffix does not show it")
    parser.add_argument("--only-function", action="append", default=[], metavar="NAME", help="check this function only")
    parser.add_lds_bytes()
    parser.add_read_options()
    args = parser.parse_intermixed_args(argv)
    if args.mcpu:
        registry.target(args.mcpu)
    runner = Runner(registry=registry, mcpu=args.mcpu, only_functions=args.only_function)
    many, options = names_many(args.files), parser.read_options(args)
    inputs = find_inputs(args.files, args.format, registry)
    read = partial(sources, registry=registry, options=options, functions=() if many else args.only_function)
    statuses = [_check(source, args, runner, many) for file in inputs for source in read(file, args.format)]
    if count := passed_over(args.files, inputs):
        others = f"{count} other{'s' * (count > 1)}"
        print(
            f"wavepass: checked {len(inputs)} of the files; passed over {others}, hidden or of no known suffix",
            file=sys.stderr,
        )
    if registry.problems:
        print("wavepass: error: a plugin is not loaded, so its checks were not made", file=sys.stderr)
    return max([*statuses, int(bool(registry.problems))])


def _check(source: Source, args: argparse.Namespace, runner: Runner, many: bool) -> int:
    try:
        module = source.load()
        if not (many or source.member):
            runner.require_functions(module)
        facts = {each.name: {"lds_bytes": args.lds_bytes} for each in module.functions if args.lds_bytes is not None}
        findings = attrs.evolve(runner, facts=facts).check(module)
    except WavepassError as error:
        print(explain(error), file=sys.stderr)
        return error.exit_status
    if module.format == "asm" and not any(each.format == "asm" for each in runner.registry.constraints.values()):
        print(f"{module.file}: note: no installed plugin checks waits or hazards", file=sys.stderr)
    # A binary file has no lines to look up, so they are shown.
    lines = module.source.split("\n") if module.binary else []
    for finding in findings:
        print(finding.render(module.file, lines), file=sys.stderr)
    return int(any(finding.severity == "error" for finding in findings))
