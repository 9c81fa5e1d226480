"""`wavepass check`."""

import argparse
import json
import sys
from collections.abc import Sequence
from functools import partial

import attrs

from wavepass.cli.accepted import without_accepted
from wavepass.cli.arguments import Parser
from wavepass.cli.inputs import find_inputs, names_many, passed_over
from wavepass.errors import Diagnostic, WavepassError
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
    parser.add_argument("--json", action="store_true", help="print an object for each finding on standard output")
    parser.add_argument("--werror", action="store_true", help="make every warning an error")
    parser.add_argument("--all-sites", action="store_true", help="list each place of a warning that stands for several")
    parser.add_argument("--pedantic", action="store_true", help="also warn where only a compiler would pad")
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
        if args.json:
            print(_as_json(source.name, Diagnostic(error.message, error.line, code="not-checked")))
        return error.exit_status
    if module.format == "asm" and not any(each.format == "asm" for each in runner.registry.constraints.values()):
        print(f"{module.file}: note: no installed plugin checks waits or hazards", file=sys.stderr)
    findings = without_accepted(findings, module, runner.only_functions)
    findings = [each for each in findings if args.pedantic or not each.is_pedantic]
    if args.json or args.all_sites:
        findings = sorted((site for each in findings for site in each.unfolded()), key=lambda site: site.line)
    if args.werror:
        findings = [attrs.evolve(each, severity="error") for each in findings]
    # A binary file has no lines to look up, so they are shown.
    lines = module.source.split("\n") if module.binary else []
    for finding in findings:
        if args.json:
            print(_as_json(module.file, finding))
        else:
            print(finding.render(module.file, lines), file=sys.stderr)
    return int(any(finding.severity == "error" for finding in findings))


def _as_json(file: str, finding: Diagnostic) -> str:
    fields = ("line", "severity", "constraint", "code", "message", "fix")
    return json.dumps({"file": file} | {name: getattr(finding, name) for name in fields})
