"""The errors that the installed constraints find in a build's assembly."""

from collections.abc import Callable
from typing import Any

from wavepass import Diagnostic, InputError, PluginError, Runner
from wavepass.ir import Module

Faults = dict[tuple[str, str], str]
"""A line for the user, by kernel and constraint."""
UNCHECKED = ("", "")


def find_faults(runner: Runner, read: Callable[[], Module[Any]]) -> Faults:
    try:
        findings = runner.check(read())
    except (InputError, PluginError) as error:  # told, and not raised: the kernel may well be sound
        return {UNCHECKED: f"the assembly could not be checked: {error.message}"}
    errors: dict[tuple[str, str], list[Diagnostic]] = {}
    for finding in findings:
        if finding.severity == "error":
            errors.setdefault((finding.function, finding.constraint), []).append(finding)
    return {
        kind: f"line {first.line} of the assembly: {first.message} [{first.constraint}]"
        + (f"; `wavepass check` shows {len(others)} more" if others else "")
        for kind, (first, *others) in errors.items()
    }
