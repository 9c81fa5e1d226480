"""`wavepass opt`."""

import sys
from collections.abc import Sequence

from wavepass.cli.arguments import PipelineParser
from wavepass.cli.output import show_events, show_stages
from wavepass.files import write
from wavepass.jobs import run_file
from wavepass.plugins import Registry


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = PipelineParser("opt", "Run a pipeline of passes over LLVM IR, MIR or AMDGCN assembly.", registry)
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="- is standard input")
    parser.add_argument("-o", "--output", default="-", metavar="OUT", help="default: standard output")
    args, settings = parser.parse_pipeline_args(argv)
    result = run_file(args.file, settings, registry)
    show_events(args, result.events)
    show_stages(args, result.file, result.stages)
    if result.text is None:
        print(result.error, file=sys.stderr)
    else:
        write(result.text, args.output)
    return result.exit_status
