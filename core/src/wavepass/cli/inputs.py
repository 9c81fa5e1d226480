"""From the FILE and DIR arguments to files, and from files to where their results go."""

import os
from collections.abc import Collection, Iterator, Sequence

from wavepass.errors import InputError, UsageError
from wavepass.extensions import ContainerFormat
from wavepass.files import format_of, is_stream
from wavepass.plugins import Registry, listing
from wavepass.reading import lacks_gpu_code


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
        if not (files := [file for file in files if not _is_host_only(file, registry)]):
            raise InputError("the directory's objects and libraries hold no code for an AMD GPU", file=path)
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


def passed_over(paths: Sequence[str], inputs: Collection[str]) -> int:
    """How many files in the directories among `paths` are no inputs."""
    folders = (path for path in paths if path != "-" and os.path.isdir(path))
    return sum(file not in inputs for folder in folders for file in _walk(folder, "", with_hidden=True))


def _is_host_only(file: str, registry: Registry) -> bool:
    is_container = isinstance(registry.formats[format_of(file, registry) or ""], ContainerFormat)
    return is_container and lacks_gpu_code(file, registry)


def _walk(top: str, output: str, *, with_hidden: bool = False) -> Iterator[str]:
    """The files under `top` in name order, through links, without an earlier run's results in `output`."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read it: {error.strerror}", file=error.filename)

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if with_hidden or not name.startswith("."))

    entered = {output, os.path.realpath(top)}
    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        # A link may lead back up, or to a folder that is walked anyway.
        places = {os.path.realpath(os.path.join(folder, name)): name for name in reversed(visible(folders))}
        folders[:] = sorted(name for place, name in places.items() if place not in entered)
        entered.update(places)
        yield from (os.path.join(folder, name) for name in visible(files))
