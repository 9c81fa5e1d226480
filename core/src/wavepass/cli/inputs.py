"""From the FILE and DIR arguments to files, and from files to where their results go."""

import os
from collections.abc import Iterator, Sequence

from wavepass.errors import InputError, UsageError
from wavepass.files import format_of, is_stream
from wavepass.plugins import Registry, listing


def find_inputs(paths: Sequence[str], format: str | None, registry: Registry, output: str = "-") -> dict[str, str]:
    """Map each input file to its name in an output directory. A directory gives the files with a known suffix."""
    formats = [format] if format else list(registry.formats)
    inputs = {}
    for path in paths:
        if path == "-" or not os.path.isdir(path):
            inputs[path] = os.path.basename(path)
            continue
        files = [file for file in _walk(path, os.path.realpath(output)) if format_of(file, registry) in formats]
        if not files:
            suffixes = listing(suffix for name in formats for suffix in registry.formats[name].suffixes)
            raise InputError(f"the directory has no file that ends in {suffixes}", file=path)
        inputs |= {file: os.path.relpath(file, path) for file in files}
    return inputs


def names_many(paths: Sequence[str]) -> bool:
    return len(paths) > 1 or os.path.isdir(paths[0])


def place_outputs(inputs: dict[str, str], output: str, many: bool) -> dict[str, str]:
    """Map each input file to the path of its result."""
    if is_stream(output) or not (many or os.path.isdir(output) or output.endswith(os.sep)):
        return dict.fromkeys(inputs, output)
    if os.path.isfile(output):
        raise UsageError(f"with several inputs -o takes a directory, and '{output}' is a file")
    if "-" in inputs:
        raise UsageError("standard input has no name to take in an output directory")
    return {file: os.path.join(output, name) for file, name in inputs.items()}


def _walk(top: str, output: str) -> Iterator[str]:
    """The files under `top` in name order, without hidden ones or an earlier run's results in `output`."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read it: {error.strerror}", file=error.filename)

    for folder, folders, files in os.walk(top, onerror=refuse):
        visible = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [name for name in visible if os.path.realpath(os.path.join(folder, name)) != output]
        yield from (os.path.join(folder, name) for name in sorted(files) if not name.startswith("."))
