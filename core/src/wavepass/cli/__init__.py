"""The `wavepass` command, and the pieces from which a plugin builds a subcommand."""

from wavepass.cli.arguments import Parser, PipelineParser
from wavepass.cli.batch import Batch
from wavepass.cli.clashes import refuse_clashes, refuse_text_as_binary
from wavepass.cli.dispatch import main
from wavepass.cli.inputs import find_inputs, names_many
from wavepass.cli.output import show_events, show_stages
from wavepass.events import as_json, as_text

__all__ = [
    "Batch",
    "Parser",
    "PipelineParser",
    "as_json",
    "as_text",
    "find_inputs",
    "main",
    "names_many",
    "refuse_clashes",
    "refuse_text_as_binary",
    "show_events",
    "show_stages",
]
