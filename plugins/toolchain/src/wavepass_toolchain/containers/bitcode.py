"""Bitcode, read as the text that `llvm-dis` gives and written by `llvm-as`."""

import re

from wavepass import InputError
from wavepass_toolchain.backends.compiler import ToolError, as_text
from wavepass_toolchain.code_objects.tools import convert
from wavepass_toolchain.containers import BITCODE

_EMBEDDED_CODE = re.compile(r'^@.*, section "\.(?:hip_fatbin|llvm\.offloading)"', re.MULTILINE)


def to_text(data: bytes) -> str:
    if not data.startswith(BITCODE.magic):
        raise InputError("this does not start as bitcode does; for text, give --format ll" if data else "it is empty")
    text = as_text(_convert("llvm-dis", data, "it is damaged, has several modules, or needs a newer LLVM on PATH"))
    if _EMBEDDED_CODE.search(text):
        raise InputError("this is the host's bitcode, with GPU code inside; give the linked program or library")
    # The name is that of a temporary file.
    return text.removeprefix("; ModuleID = 'input'\n")


def from_text(text: str, original: bytes = b"") -> bytes:
    return _convert("llvm-as", text, "-o FILE.ll gives the text")


def stripped(data: bytes) -> bytes:
    return _convert("opt", data, "leave out --strip-debug", "--strip-debug")


def _convert(tool: str, content: str | bytes, advice: str, *arguments: str) -> bytes:
    try:
        return convert(tool, content, advice, *arguments, "input", "-o", "output")
    except ToolError as error:
        raise InputError(error.message) from None
