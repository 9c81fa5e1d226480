"""`wavepass check`."""

import sys
from collections.abc import Sequence

from wavepass.cli.arguments import Parser
from wavepass.cli.inputs import find_inputs, names_many
from wavepass.errors import WavepassError
from wavepass.files import load
from wavepass.ir.nodes import ReadOptions
from wavepass.jobs import explain
from wavepass.plugins import Registry
from wavepass.runner import Runner


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = Parser("check", "Run each format's verifier and every installed constraint.")
    parser.add_argument("files", nargs="+", metavar="FILE|DIR", help="- is standard input")
    parser.add_argument("--mcpu", "-mcpu", metavar="NAME", help="the processor, if the file does not name it")
    parser.add_argument("--format", choices=list(registry.formats), help="the format, if the suffix does not show it")
    parser.add_argument("--only-function", action="append", default=[], metavar="NAME", help="check this function only")
    parser.add_read_options()
    args = parser.parse_intermixed_args(argv)
    if args.mcpu:
        registry.target(args.mcpu)
    runner = Runner(registry=registry, mcpu=args.mcpu, only_functions=args.only_function)
    many, options = names_many(args.files), parser.read_options(args)
    return max(
        _check(file, args.format, options, runner, many) for file in find_inputs(args.files, args.format, registry)
    )


def _check(file: str, format: str | None, options: ReadOptions, runner: Runner, many: bool) -> int:
    try:
        module = load(file, format, registry=runner.registry, options=options)
        if not many:
            runner.require_functions(module)
        findings = runner.check(module)
    except WavepassError as error:
        print(explain(error), file=sys.stderr)
        return error.exit_status
    # A binary file has no lines to look up, so they are shown.
    lines = module.source.split("\n") if module.binary else []
    for finding in findings:
        print(finding.render(module.file, lines), file=sys.stderr)
    return int(any(finding.severity == "error" for finding in findings))
