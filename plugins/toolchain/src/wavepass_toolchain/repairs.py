"""What LLVM and Triton write and then cannot read, or write out of date."""

import re

_VCC_HALF = re.compile(r"(implicit(?:-def)?(?: (?:killed|dead|undef))* \$vcc)_lo\b")
_SCHEDULING_DAG = re.compile(r"^---\n=+ SCHEDULING DAG", re.MULTILINE)

_OLD_PROLOGUE = "\tglobal_prefetch_b8 v0, s[0:1] scope:SCOPE_SE\n\tv_nop\n"
_PROLOGUE = "\ts_mov_b64 s[64:65], 0\n\tv_nop\n\tglobal_prefetch_b8 v0, s[64:65] scope:SCOPE_SE\n"


def readable_mir(mir: str) -> str:
    """Cut off the graph that Triton appends to a dump. On wave32, LLVM prints $vcc_lo where its parser wants $vcc."""
    return _VCC_HALF.sub(r"\1", _SCHEDULING_DAG.split(mir, maxsplit=1)[0])


def readable_ttgir(ttgir: str) -> str:
    """Triton prints a one-warp WMMA layout without the `warp` basis that its parser demands."""

    def complete(layout: re.Match[str]) -> str:
        bases = [layout[1]] if "warp" in layout[1] else [layout[1], "warp = []"]
        return f"ctaLayout = {{{', '.join(filter(None, bases))}}}"

    return re.sub(r"ctaLayout = \{([^{}]*)\}", complete, ttgir)


def without_fence_scopes(mir: str) -> str:
    """LLVM 22 prints `mmra` and cannot parse it. Without it a fence covers every address space: stricter, so safe."""
    return re.sub(r",? mmra !\d+", "", mir)


def portable_asm(asm: str) -> str:
    """Respell LLVM 24's target name, and drop a prefetch hint that older assemblers cannot compute."""
    asm = re.sub(r'(?<=["\s])amdgpu[\d.a-z]+-amd-amdhsa-unknown-', "amdgcn-amd-amdhsa--", asm)
    return re.sub(r"^[ \t]*\.amdhsa_inst_pref_size .*instprefsize.*$", "", asm, flags=re.MULTILINE)


def with_current_prologue(asm: str) -> str:
    """Update the hardware workaround that must open a gfx1250 kernel. No SGPR that high is live on entry."""
    for start, end in reversed(_entries(asm).values()):
        asm = asm[:start] + asm[start:end].replace(_OLD_PROLOGUE, _PROLOGUE, 1) + asm[end:]
    return asm


def lacks_prologue(asm: str, cpu: str) -> list[str]:
    """The kernels of LLVM's output that need the entry prologue and do not have it."""
    if not cpu.startswith("gfx125"):
        return []
    return [name for name, (start, end) in _entries(asm).items() if _PROLOGUE not in asm[start:end]]


def _entries(asm: str) -> dict[str, tuple[int, int]]:
    """Where each kernel's first few instructions are. An `s_setreg` may stand before the prologue."""
    kernels = set(re.findall(r"^[ \t]*\.amdhsa_kernel (.+)$", asm, re.MULTILINE))
    first_instructions = re.compile(r"(?:(?:(?!\t[a-z]).*\n)*+\t[a-z].*\n){0,4}")
    spans = {}
    for label in re.finditer(r'^("[^"\n]+"|[^\s:]+):.*\n', asm, re.MULTILINE):
        if label[1] in kernels and (opening := first_instructions.match(asm, label.end())):
            spans[label[1]] = opening.span()
    return spans
