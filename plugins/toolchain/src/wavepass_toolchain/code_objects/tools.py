"""What LLVM's tools say about a code object, and how they make one."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import attrs

from wavepass import InputError
from wavepass_toolchain.backends.compiler import Tool, ToolError, as_text
from wavepass_toolchain.backends.llc_compiler import find_tool
from wavepass_toolchain.code_objects.elf import CodeObject, damaged

_FLAGS = re.compile(r"^ *Flags: +0x\w+, (gfx[\w-]+)(.*)", re.MULTILINE)
_METADATA = re.compile(r"^ *(---\n.*?^\.\.\.\n)", re.MULTILINE | re.DOTALL)
_DESCRIPTOR = re.compile(r"^\.amdhsa_kernel (.*)\n((?:\t.*\n)*)\.end_amdhsa_kernel$", re.MULTILINE)


@attrs.frozen
class Header:
    """What `llvm-readelf` makes of the ELF header and the notes."""

    cpu: str
    settings: tuple[str, ...]
    """Such as `xnack-`."""
    metadata: list[str]
    """A YAML document for each note."""

    @property
    def target(self) -> str:
        return ":".join([f"amdgcn-amd-amdhsa--{self.cpu}", *self.settings])

    @property
    def has_wave32(self) -> bool:
        return self.cpu.startswith("gfx1")

    def flags(self, *, is_wave32: bool) -> list[str]:
        """For the assembler and the disassembler. Without true16, LLVM takes `v1.h` for `v129`."""
        features = [setting[-1] + setting[:-1] for setting in self.settings]
        features += ["+wavefrontsize64"] if self.has_wave32 and not is_wave32 else []
        features += ["+real-true16"] if self.has_wave32 and not self.cpu.startswith("gfx10") else []
        return [f"--mcpu={self.cpu}", *([f"--mattr={','.join(features)}"] if features else [])]


def header_of(code: CodeObject) -> Header:
    said = _ask("llvm-readelf", code.data, "--file-header", "--notes")
    if not (flags := _FLAGS.search(said)):
        raise InputError(f"{_find('llvm-readelf')} does not know its processor; put a newer LLVM on PATH")
    metadata = _METADATA.findall(said)
    if len(metadata) < said.count("NT_AMDGPU_METADATA"):
        raise damaged("its metadata cannot be decoded")
    return Header(flags[1], tuple(sorted(re.findall(r"(?:sramecc|xnack)[+-]", flags[2]))), metadata)


def disassembly_of(data: bytes, flags: list[str]) -> str:
    return _ask("llvm-objdump", data, "--disassemble", "--disassemble-zeroes", *flags)


def descriptors_of(code: CodeObject) -> dict[str, str]:
    """The `.amdhsa_*` lines of each kernel, but for one that sets bits which this LLVM does not know."""
    names = [each.symbol.name for each in code.descriptors]
    sections = {f"--section={each.symbol.section.name}" for each in code.descriptors if each.symbol.section}
    # Naming them keeps other data from the disassembler. A library has too many to name, and little else there.
    chosen = [f"--disassemble-symbols={name}" for name in names] if len(names) < 100 else sections
    return dict(_DESCRIPTOR.findall(_ask("llvm-objdump", code.data, "--disassemble-all", *chosen))) if names else {}


def assemble_and_link(text: str, flags: list[str]) -> bytes:
    content: str | bytes = text
    steps = {"llvm-mc": ["--triple=amdgcn-amd-amdhsa", "--filetype=obj", *flags], "ld.lld": ["-shared"]}
    for name, arguments in steps.items():
        path = _find(name)
        tool = Tool.of_command(path, [path, *arguments, "input", "-o", "output"], "-o FILE.s gives the assembly")
        content = linked = tool.run(content, lambda warning: None)
    return linked


def with_sections(data: bytes, added: Mapping[str, bytes], without: Sequence[str]) -> bytes:
    path = _find("llvm-objcopy")
    with tempfile.TemporaryDirectory(prefix="wavepass-") as folder:
        for name, content in added.items():
            Path(folder, name).write_bytes(content)
        options = [f"--add-section={name}={Path(folder, name)}" for name in added]
        options += [f"--remove-section={name}" for name in without]
        tool = Tool.of_command(path, [path, *options, "input", "output"], "--strip-debug drops the debug sections")
        return tool.run(data, lambda warning: None)


def _ask(name: str, data: bytes, *arguments: str) -> str:
    path = _find(name)
    try:
        done = subprocess.run([path, *arguments, "-"], input=data, capture_output=True, check=False)
    except OSError as error:
        raise ToolError(f"cannot start {path}: {error.strerror}") from None
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode or "not a recognized processor" in said:
        cause = "it crashed" if done.returncode < 0 else said.partition("\n")[0].rpartition("error: ")[2][:400]
        raise InputError(f"{path} cannot read it: {cause}; it is damaged, or needs a newer LLVM on PATH")
    return as_text(done.stdout)


def _find(name: str) -> str:
    return _find_once(name, os.environ.get("PATH"), os.environ.get("ROCM_PATH"))


@cache
def _find_once(name: str, *environment: str | None) -> str:
    """A search runs every candidate, which is too slow to repeat for each file of a folder."""
    try:
        return find_tool(name)
    except ToolError:
        remedy = "install LLVM and LLD 22 or ROCm, and put their folder on PATH or set ROCM_PATH"
        raise ToolError(f"code objects need {name}, and there is none; {remedy}") from None
