"""`wavepass opt`."""

import os
from collections.abc import Sequence

from wavepass.cli.arguments import PipelineParser
from wavepass.cli.batch import Batch
from wavepass.cli.inputs import place_outputs
from wavepass.files import write, writing
from wavepass.jobs import Result
from wavepass.plugins import Registry


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = PipelineParser("opt", "Run a pipeline of passes over LLVM IR, MIR or AMDGCN assembly.", registry)
    parser.add_argument("--disable-output", "-disable-output", action="store_true", help="write no result")
    batch = Batch(parser, argv, "a file, or a directory for several inputs; default: standard output")
    output = os.devnull if batch.args.disable_output else batch.args.output
    destinations = place_outputs(batch.inputs, output, batch.settings.mixed)
    batch.will_write(destinations)
    for folder in {os.path.dirname(path) for path in destinations.values() if path != output}:
        with writing(folder):
            os.makedirs(folder, exist_ok=True)

    def deliver(result: Result) -> None:
        if result.text is not None:
            write(result.text, destinations[result.file])

    return batch.run(deliver)
