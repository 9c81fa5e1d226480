"""`wavepass report`: `wavepass opt`, with a page for its result."""

from collections.abc import Sequence

import attrs

from wavepass import Registry, UsageError, write
from wavepass.cli import Batch, PipelineParser
from wavepass_report.page import FileView, render, view_of


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = PipelineParser("report", "Run a pipeline as opt does, and show what it did on one HTML page.", registry)
    batch = Batch(parser, argv, "the page; default: standard output")
    if not batch.settings.pipeline.strip():
        raise UsageError("a report needs a pipeline; give -p PIPELINE")
    batch.will_write(batch.args.output)
    batch.settings = attrs.evolve(batch.settings, channels=None, keep_stages=True)
    files: list[FileView] = []
    status = batch.run(lambda result: files.append(view_of(result)))
    # A pass that failed is worth a page. Input that no pass saw is not, and must not replace an earlier page.
    if status == 0 or any(file.passes or file.unfinished for file in files):
        write(render(batch.settings.pipeline, files).encode("utf-8", "replace"), batch.args.output)
    return status
