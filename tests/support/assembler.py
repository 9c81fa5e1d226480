"""LLVM's assembler and disassembler, as judges of assembly."""

from judges import llvm

TARGET = ("-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250")


def expand(text):
    """The text as llvm-mc prints it, with macros expanded and symbols replaced."""
    return llvm("llvm-mc", *TARGET, stdin=text)


def assemble(text, path):
    llvm("llvm-mc", *TARGET, "-filetype=obj", "-o", path, stdin=text)
    return path


def disassemble(text, folder, *, strips_labels=False):
    code = assemble(text, folder / "kernel.o")
    if strips_labels:
        llvm("llvm-objcopy", "--wildcard", "--strip-symbol=label_*", code)
    return llvm("llvm-objdump", "-d", code)
