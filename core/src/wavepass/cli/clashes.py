"""Refusing a command line on which one file would be written over another that matters."""

import argparse
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from wavepass.errors import InputError, UsageError
from wavepass.files import format_of, is_binary, is_stream, read_bytes
from wavepass.plugins import Registry

_INCLUDE = rb'(?im)(?:^|\r)[^;#/\r\n]*?\.inc(?:lude|bin)[ \t]*"([^"\n\0]+)"'
_CODE_OBJECT_SUFFIXES = (".hsaco", ".co")
_OTHER_KERNEL_SUFFIXES = (".inc", ".bc", *_CODE_OBJECT_SUFFIXES)


def refuse_clashes(
    args: argparse.Namespace,
    registry: Registry,
    inputs: Iterable[str | Path],
    outputs: Iterable[str | Path] = (),
    *,
    in_place: Mapping[str, str] | None = None,
) -> None:
    """Raise `UsageError` if an output or `args.log` is an input, a plugin, an included file or another output.

    Call it before reading, and again with `Module.included` for what no search finds, as in standard input.
    `in_place` maps an input to one more output, which may replace that input alone.
    """
    files, log = list(map(str, inputs)), getattr(args, "log", None)
    written = [("the output", str(path), "") for path in outputs]
    written += [("--log", log, "")] if log else []
    written += [(f"'{file}'", path, file) for file, path in (in_place or {}).items()]
    read = {_identity(file, 0): f"the input '{file}'" for file in files}
    kept = {_identity(file, 0): f"the plugin '{file}'" for file in args.plugin}
    if any(os.path.isfile(path) for _, path, _ in written):
        kept |= {_identity(file, 0): f"the included file '{file}'" for file in _included(files, getattr(args, "I", ()))}
    taken: dict[object, tuple[str, str]] = {}
    for role, path, source in written:
        if not (key := _identity(path, 1)):
            continue
        if other := kept.get(key) or (None if source and key == _identity(source, 0) else read.get(key)):
            raise UsageError(f"{role} would be written to '{path}', which is {other}")
        # Two streams may share a file, since each only adds to it.
        if key in taken and not (is_stream(path) and is_stream(taken[key][1])):
            raise UsageError(f"{taken[key][0]} and {role} would both be written to '{path}'")
        taken[key] = role, path
    if log and not is_stream(log):
        place = Path(os.path.realpath(log))
        is_folder = place.is_dir() or any(place in Path(os.path.realpath(path)).parents for _, path, _ in written)
        if is_folder or log.endswith(os.sep) or not os.access(place.parent, os.W_OK):
            raise UsageError(f"--log needs a file in a directory that can be written, not '{log}'")
        refuse_kernel("--log", log, registry)


def refuse_kernel(flag: str, path: str, registry: Registry) -> None:
    """For a flag that writes something other than code: left without its argument, it would take the first input."""
    for name in (path, os.path.realpath(path)) if os.path.isfile(path) and not is_stream(path) else ():
        if format_of(name, registry) or name.lower().endswith(_OTHER_KERNEL_SUFFIXES):
            raise UsageError(f"{flag} '{path}' would overwrite a kernel; give it a file of its own")


def refuse_text_as_binary(path: str, registry: Registry) -> None:
    """Text under a name such as `k.co` would only fail when it is loaded."""
    if is_binary(format_of(path, registry), registry) or path.lower().endswith(_CODE_OBJECT_SUFFIXES):
        advice = "give it the suffix of its text, or let `wavepass compile` make a code object"
        raise UsageError(f"the result is text, and '{path}' is the name of a binary file; {advice}")


def _identity(path: str, standard_stream: int) -> object:
    """Equal for all spellings of a file and all links to it. None for a device or a pipe, which has nothing to lose."""
    file = standard_stream if path == "-" else path if os.path.exists(path) else os.path.realpath(path)
    if os.path.isfile(file):
        return os.stat(file).st_dev, os.stat(file).st_ino
    return None if is_stream(path) else os.path.realpath(path)


def _included(files: Sequence[str], folders: Sequence[Path]) -> Iterator[str]:
    """Every file that these may include. A search, unlike a reader, sees past an error and into a false `.if`."""
    pending, seen = [(file, Path(file).parent) for file in files if os.path.isfile(file)], set()
    for file, top in pending:
        with suppress(InputError):
            for name in map(os.fsdecode, re.findall(_INCLUDE, read_bytes(file))):
                for path in (Path(folder, name) for folder in (Path(), top, Path(file).parent, *folders)):
                    if os.path.isfile(path) and (key := (os.path.realpath(path), top)) not in seen:
                        seen.add(key)
                        pending.append(key)
                        yield str(path)
