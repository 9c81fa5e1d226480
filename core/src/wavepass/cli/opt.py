"""`wavepass opt`."""

import os
import sys
from collections.abc import Sequence

import attrs

from wavepass.cli.arguments import PipelineParser
from wavepass.cli.batch import Batch
from wavepass.cli.clashes import refuse_text_as_binary
from wavepass.cli.inputs import place_outputs
from wavepass.extensions import BinaryFormat
from wavepass.files import format_of, is_stream, write, writing
from wavepass.jobs import Result
from wavepass.plugins import Registry


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = PipelineParser("opt", "Run a pipeline of passes over LLVM IR, MIR or AMDGCN assembly.", registry)
    parser.add_argument("--disable-output", "-disable-output", action="store_true", help="write no result")
    parser.add_argument("--strip-debug", action="store_true", help="drop the debug sections of a code object")
    batch = Batch(parser, argv, "a file, or a directory for several inputs; default: standard output")
    output = os.devnull if batch.args.disable_output else batch.args.output
    destinations = place_outputs(batch.inputs, output, batch.settings.mixed)
    batch.will_write(destinations)
    pack = not _wants_text(output, batch.args.S, registry)
    batch.settings = attrs.evolve(batch.settings, pack=pack, strip_debug=batch.args.strip_debug)
    for folder in {os.path.dirname(path) for path in destinations.values() if path != output}:
        with writing(folder):
            os.makedirs(folder, exist_ok=True)

    def deliver(result: Result) -> None:
        if result.text is not None:
            if result.binary is None:
                refuse_text_as_binary(destinations[result.file], registry)
            write(result.binary or result.text, destinations[result.file])

    return batch.run(deliver)


def _wants_text(output: str, is_asked: bool, registry: Registry) -> bool:
    """Whether a binary input is written as the text that passes see."""
    if is_stream(output):
        return is_asked or (output == "-" and sys.stdout.isatty())
    format = None if os.path.isdir(output) else format_of(output, registry)
    return format is not None and not isinstance(registry.formats[format], BinaryFormat)
