"""`opt` for AMD GPU kernels, with passes written in Python.

module = wavepass.load("kernel.mir")
wavepass.run(module, "wmma-sched")
print(module)
"""

from wavepass.errors import Diagnostic, InputError, PluginError, UsageError, VerificationError, WavepassError
from wavepass.events import Channel, Event, Reason, logger_into
from wavepass.extensions import (
    BinaryFormat,
    Command,
    Constraint,
    ContainerFormat,
    Context,
    Format,
    Member,
    Pass,
    deferred,
    option,
)
from wavepass.faults import new_faults
from wavepass.files import encode, parse, write
from wavepass.hookspecs import hookimpl
from wavepass.ir.nodes import ReadOptions
from wavepass.jobs import Result, Settings, lowered, run_file, run_files
from wavepass.pipeline import describe, parse_pipeline, passes_of
from wavepass.plugins import Registry
from wavepass.reading import Source, load, sources
from wavepass.runner import Runner, Stage, check, run
from wavepass.validation import CodeGenerator, Comparison, Validation

__all__ = [
    "BinaryFormat",
    "Channel",
    "CodeGenerator",
    "Command",
    "Comparison",
    "Constraint",
    "ContainerFormat",
    "Context",
    "Diagnostic",
    "Event",
    "Format",
    "InputError",
    "Member",
    "Pass",
    "PluginError",
    "ReadOptions",
    "Reason",
    "Registry",
    "Result",
    "Runner",
    "Settings",
    "Source",
    "Stage",
    "UsageError",
    "Validation",
    "VerificationError",
    "WavepassError",
    "check",
    "deferred",
    "describe",
    "encode",
    "hookimpl",
    "load",
    "logger_into",
    "lowered",
    "new_faults",
    "option",
    "parse",
    "parse_pipeline",
    "passes_of",
    "run",
    "run_file",
    "run_files",
    "sources",
    "write",
]
