"""Reading modules from files and text, and writing results."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from wavepass.errors import InputError, UsageError, WavepassError
from wavepass.extensions import Format
from wavepass.ir import Module
from wavepass.ir.nodes import normalise
from wavepass.plugins import Registry, listing

MAX_BYTES = 256 * 2**20

# Bytes that are not UTF-8, as in a Latin-1 comment, pass through unchanged.
_CODEC = ("utf-8", "surrogateescape")
_BINARY_FILES = {
    (b"BC\xc0\xde", b"\xde\xc0\x17\x0b"): "this is LLVM bitcode; turn it into text with llvm-dis",
    (b"\x7fELF",): "this is an ELF code object; give its assembly, or disassemble it with llvm-objdump",
    (b"\xff\xfe", b"\xfe\xff"): "this file is UTF-16; save it as UTF-8",
}


def load(path: str | os.PathLike[str], format: str | None = None, *, registry: Registry | None = None) -> Module[Any]:
    """Read a file, or standard input for `-`. The format comes from `format`, else from the suffix."""
    registry = registry or Registry.discover()
    is_stdin = os.fspath(path) == "-"
    file = "<stdin>" if is_stdin else os.fspath(path)
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=file) from None
    if len(data) > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB", file=file)
    for magic, cause in _BINARY_FILES.items():
        if data.startswith(magic):
            raise InputError(cause, file=file)
    if format is None and not is_stdin:
        format = format_of(Path(path), registry)
        if format is None:
            suffixes = listing(suffix for known in registry.formats.values() for suffix in known.suffixes)
            raise UsageError(f"the suffix is none of {suffixes}; give --format {'|'.join(registry.formats)}", file=file)
    return parse(data.decode(*_CODEC), format, file=file, registry=registry)


def parse(
    text: str, format: str | None = None, *, file: str = "<string>", registry: Registry | None = None
) -> Module[Any]:
    """Read a module from text. Without `format`, the text must show which it is."""
    registry = registry or Registry.discover()
    clean = normalise(text)
    if (nul := clean.find("\0")) >= 0:
        raise InputError("this is not UTF-8 text: it holds a NUL byte", clean.count("\n", 0, nul) + 1, file)
    reader = _choose_format(clean, format, registry, file)
    try:
        module = reader.read(clean)
    except WavepassError as error:
        error.file = error.file or file
        raise
    module.file, module.source = file, text
    return module


def format_of(path: Path, registry: Registry) -> str | None:
    return next((known.name for known in registry.formats.values() if path.suffix.lower() in known.suffixes), None)


def write(content: str | bytes, path: str | os.PathLike[str]) -> None:
    """Replace a file atomically, or write to standard output for `-`."""
    data = content.encode(*_CODEC) if isinstance(content, str) else content
    if os.fspath(path) == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must not be replaced
            Path(path).write_bytes(data)
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise WavepassError(f"cannot write it: {error.strerror}", file=os.fspath(path)) from None


def _replace(path: Path, data: bytes) -> None:
    scratch = path.with_name(f".wavepass-{os.urandom(8).hex()}")
    try:
        scratch.write_bytes(data)
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _choose_format(text: str, name: str | None, registry: Registry, file: str) -> Format:
    def is_shown(candidate: Format) -> bool:
        return re.search(candidate.signature, text, re.MULTILINE) is not None

    if name is not None and name not in registry.formats:
        raise UsageError(f"unknown format '{name}'; known: {listing(registry.formats)}")
    if name is not None and is_shown(registry.formats[name]):
        return registry.formats[name]
    shown = next(filter(is_shown, registry.formats.values()), None)
    if name is None:
        if shown is None:
            raise UsageError(f"cannot tell the format; give --format {'|'.join(registry.formats)}", file=file)
        return shown
    if shown:
        cause = f"this looks like {shown.title}, not {registry.formats[name].title}"
        raise InputError(f"{cause}; rename it or give --format {shown.name}", file=file)
    return registry.formats[name]
