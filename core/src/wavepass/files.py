"""Reading modules from files and text, and writing results."""

import errno
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from wavepass.errors import InputError, UsageError, WavepassError
from wavepass.extensions import BinaryFormat, ContainerFormat, Format
from wavepass.ir.nodes import Module, ReadOptions, normalise
from wavepass.plugins import Registry, listing

MAX_BYTES = 256 * 2**20

# Bytes that are not UTF-8, as in a Latin-1 comment, pass through unchanged.
_CODEC = ("utf-8", "surrogateescape")
_INVISIBLE = r"[\x1b\xa0\u2000-\u200d\u202f\u3000\ufeff]"
_BINARY_FILES = {
    (
        b"BC\xc0\xde",
        b"\xde\xc0\x17\x0b",
    ): "this is LLVM bitcode; install the plugin wavepass-toolchain to read it",
    (b"\x7fELF",): "this is an ELF code object; install the plugin wavepass-toolchain to read it",
    (b"\xff\xfe", b"\xfe\xff"): "this file is UTF-16; save it as UTF-8",
}


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    is_stdin, data = os.fspath(path) == "-", bytearray()
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as stream:
            size = os.fstat(stream.fileno()).st_size
            # A pipe has no size, so it is read up to the limit.
            while size <= MAX_BYTES and (piece := stream.read(2**16)):
                data += piece
                size = len(data)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=shown_name(path)) from None
    if size > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB", file=shown_name(path))
    return bytes(data)


def shown_name(path: str | os.PathLike[str]) -> str:
    return "<stdin>" if os.fspath(path) == "-" else os.fspath(path)


def decode(data: bytes, path: str, format: str | None, registry: Registry, options: ReadOptions | None) -> Module[Any]:
    """The module in `data`, which was read from `path`."""
    file = shown_name(path)
    if binary := binary_format(data, format or format_of(path, registry), registry):
        if isinstance(binary, ContainerFormat):
            raise InputError("a container inside another is not read", file=file)
        with registry.blame("formats", binary.name, file):
            text = binary.unpack(data)
        module = parse(text, binary.holds, file=file, registry=registry, options=options)
        module.binary = binary.name, data
        return module
    for magic, cause in _BINARY_FILES.items():
        if data.startswith(magic):
            raise InputError(cause, file=file)
    if format is None and path != "-":
        format = format_of(path, registry)
        if format is None:
            suffixes = listing(suffix for known in registry.formats.values() for suffix in known.suffixes)
            raise UsageError(f"the suffix is none of {suffixes}; give --format {'|'.join(registry.formats)}", file=file)
    return parse(data.decode(*_CODEC), format, file=file, registry=registry, options=options)


def encode(module: Module[Any], *, registry: Registry | None = None, strip_debug: bool = False) -> bytes:
    """The module as the kind of file that it was read from, binary or text. With no change, it is that file.

    `strip_debug` drops the debug information of a binary file.
    """
    if module.binary is None:
        return str(module).encode(*_CODEC)
    name, data = module.binary
    if (text := module.render()) == module.source and not strip_debug:
        return data
    registry = registry or Registry.discover()
    if not isinstance(binary := registry.formats.get(name), BinaryFormat):
        raise UsageError(f"no plugin writes the format '{name}'", file=module.file)
    with registry.blame("formats", name, module.file):
        data = binary.strip_debug(data) if strip_debug else data
        return data if text == module.source else binary.pack(text, data)


def binary_format(data: bytes, named: str | None, registry: Registry) -> BinaryFormat | ContainerFormat | None:
    """The content comes before the name: a binary file is never text, whatever it is called."""
    containers = [each for each in registry.formats.values() if isinstance(each, ContainerFormat)]
    binaries = [each for each in registry.formats.values() if isinstance(each, BinaryFormat)]
    matches: list[BinaryFormat | ContainerFormat] = [each for each in containers if each.recognises(data)]
    matches += (each for each in binaries if data.startswith(each.magic))
    matches += (each for each in containers if each.name == named)
    matches += (each for each in binaries if each.name == named)
    return matches[0] if matches else None


def is_binary(format: str | None, registry: Registry) -> bool:
    return isinstance(registry.formats.get(format or ""), BinaryFormat | ContainerFormat)


def parse(
    text: str,
    format: str | None = None,
    *,
    file: str = "<string>",
    registry: Registry | None = None,
    options: ReadOptions | None = None,
) -> Module[Any]:
    """Read a module from text. Without `format`, the text must show which it is."""
    registry = registry or Registry.discover()
    options = options or ReadOptions()
    if options.file is None and file not in ("<string>", "<stdin>"):
        options = attrs.evolve(options, file=Path(file))
    clean = normalise(text)
    if (nul := clean.find("\0")) >= 0:
        raise InputError("this is not UTF-8 text: it holds a NUL byte", clean.count("\n", 0, nul) + 1, file)
    reader = _choose_format(clean, format, registry, file)
    _refuse_invisible(clean, reader, file)
    with registry.blame("formats", reader.name, file):
        module = reader.module_of(clean, options)
    module.file, module.source = file, text
    return module


def format_of(path: str | os.PathLike[str], registry: Registry) -> str | None:
    suffix = os.path.splitext(path)[1].lower()
    return next((known.name for known in registry.formats.values() if suffix in known.suffixes), None)


def write(content: str | bytes, path: str | os.PathLike[str]) -> None:
    """Replace a file atomically, or add to a stream, such as standard output for `-`."""
    data = content.encode(*_CODEC) if isinstance(content, str) else content
    is_stdout = os.fspath(path) == "-"
    with writing("<stdout>" if is_stdout else os.fspath(path)):
        if is_stdout:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif is_stream(path):
            # Opened afresh, a redirected file would not move the shell's position, and the next write would land on it.
            process, number = _descriptor(path) or (None, 0)
            is_ours = process == os.getpid()
            with open(number if is_ours else path, "wb" if is_ours else "ab", closefd=not is_ours) as stream:
                stream.write(data)
        else:
            _replace(os.path.realpath(path), data)


@contextmanager
def writing(file: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has all it wants, which needs no message.
    except OSError as error:
        raise WavepassError(f"cannot write it: {error.strerror}", file=file) from None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a device, a pipe or an open descriptor, which must be written to and never replaced."""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return os.fspath(path) == "-" or is_special or _descriptor(path) is not None


def _descriptor(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    """The process and the descriptor that `path` leads to, as /dev/stdout and /dev/fd/1 do."""
    folder = Path(os.path.realpath(Path(path).parent))
    if match := re.fullmatch(r"(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d{1,9})", str(folder / Path(path).name)):
        return int(match[1] or os.getpid()), int(match[2])
    return _descriptor(folder / os.readlink(path)) if os.path.islink(path) and os.path.exists(path) else None


def _replace(path: str, data: bytes) -> None:
    # Renaming over a file needs no permission on it, and root needs none at all.
    if os.path.isfile(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise PermissionError(errno.EACCES, "it is read-only")
    scratch = os.path.join(os.path.dirname(path), f".wavepass-{os.urandom(8).hex()}")
    try:
        with open(scratch, "xb") as stream:
            stream.write(data)
        if os.path.exists(path):
            os.chmod(scratch, os.stat(path).st_mode)
        os.replace(scratch, path)
    finally:
        if os.path.exists(scratch):
            os.unlink(scratch)


def _refuse_invisible(text: str, format: Format, file: str) -> None:
    """LLVM rejects these in code, but a tolerant reader would quietly miss the word that one is stuck to."""
    if text.isascii() and "\x1b" not in text:
        return
    for match in re.finditer(f"{format.free_text}|(?P<invisible>{_INVISIBLE})", text):
        if character := match["invisible"]:
            kind = unicodedata.name(character, "terminal colour code").lower()
            cause = f"this line holds a {kind} (U+{ord(character):04X}), as copied text often does; retype it"
            raise InputError(cause, text.count("\n", 0, match.start()) + 1, file)


def _choose_format(text: str, name: str | None, registry: Registry, file: str) -> Format:
    def is_shown(candidate: Format) -> bool:
        return re.search(candidate.signature, text, re.MULTILINE) is not None

    if name is not None and name not in registry.formats:
        raise UsageError(f"unknown format '{name}'; known: {listing(registry.formats)}")
    if is_binary(name, registry):
        raise UsageError(f"the format '{name}' is binary; read it with wavepass.load", file=file)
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
