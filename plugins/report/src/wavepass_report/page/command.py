"""`wavepass report`: `wavepass opt`, with a page for its result."""

from collections.abc import Sequence

import attrs

from wavepass import Registry, Result, write
from wavepass.cli import Batch, PipelineParser
from wavepass_report.page.builds import Builder
from wavepass_report.page.views import FileView, render, view_of


def main(argv: Sequence[str], registry: Registry) -> int:
    description = "Run a pipeline as opt does, and show on one HTML page what it did and where the cycles go."
    parser = PipelineParser("report", description, registry)
    parser.add_argument("--backend", metavar="NAME", help="the code generator to compare with, as for compile")
    parser.add_argument("--llvm-bin", metavar="DIR", help="where llc is, as for compile")
    parser.add_argument("--no-compile", action="store_true", help="do not compile IR and MIR to compare with stock")
    batch = Batch(parser, argv, "the page; default: standard output")
    args = batch.args
    batch.will_write(args.output)
    batch.settings = attrs.evolve(batch.settings, channels=None, keep_stages=True)
    builder = Builder(
        registry, batch.settings, args.lds_bytes, args.backend, args.llvm_bin, compiles=not args.no_compile
    )
    files: list[FileView] = []

    def deliver(result: Result) -> None:
        for each in result.parts:
            files.append(view_of(each, f"f{len(files)}", builder.builds(each), registry))

    status = batch.run(deliver)
    # A pass that failed is worth a page. Input that nothing saw is not, and must not replace an earlier page.
    if any(file.passes or file.unfinished or not file.error for file in files):
        write(render(batch.settings.pipeline.strip(), files).encode("utf-8", "replace"), args.output)
    return status
