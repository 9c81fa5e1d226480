"""What LLVM and Triton write and then cannot read, or read differently as text."""

import re
from collections.abc import Sequence

_VCC_HALF = re.compile(r"(implicit(?:-def)?(?: (?:killed|dead|undef))* \$vcc)_lo\b")
_SCHEDULING_DAG = re.compile(r"^---\n=+ SCHEDULING DAG", re.MULTILINE)
_FUSIBLE = re.compile(r'^([ \t]*(?:%(?:"[^"\n]*"|\S+)[ \t]*=[ \t]*)?f(?:add|sub|mul))(?=[ \t])', re.MULTILINE)
_OWN_FEATURES = re.compile(r'^[^;\n]*"target-features"="[^"]*', re.MULTILINE)
_DENORMALS = re.compile(r'"denormal-fp-math(-f32)?"="([a-z-]+)(?:,([a-z-]+))?"')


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


def as_tritons_code_generator_reads(ir: str, *, fp_fusion: bool) -> str:
    """For the code generator, fusion means `contract` flags, and reading bitcode upgrades old attributes."""
    ir = _FUSIBLE.sub(r"\1 contract", ir) if fp_fusion else ir
    if 'addrspace(3) global target("amdgcn.named.barrier"' in ir:  # Triton hands over such a module as text
        return ir
    # The attribute has lost its value: to have it at all means true. An attribute group may not be left empty.
    ir = ir.replace('"uniform-work-group-size"="false"', '"was-not-uniform"')
    return re.sub(r'^.*"denormal-fp-math.*$', lambda line: _with_denormal_fpenv(line[0]), ir, flags=re.MULTILINE)


def _with_denormal_fpenv(attributes: str) -> str:
    modes = [
        f"{'float: ' if is_f32 else ''}{results}|{operands or results}".replace("-", "")
        for is_f32, results, operands in sorted(_DENORMALS.findall(attributes))
    ]
    upgraded = _DENORMALS.sub(f"denormal_fpenv({', '.join(modes)})", attributes, count=1)
    return _DENORMALS.sub("", upgraded)


def with_target_id_flags(ir: str, settings: Sequence[str]) -> str:
    """LLVM 24 takes settings such as `+xnack` from the module's flags, and refuses them as features."""
    lacking = [each for each in settings if f'!"amdgpu.{each[1:]}"' not in ir]
    first = 1 + max(map(int, re.findall(r"^!(\d+) =", ir, re.MULTILINE)), default=-1)
    nodes = {
        f"!{first + at}": f'!{{i32 1, !"amdgpu.{each[1:]}", i32 {int(each[0] == "+")}}}'
        for at, each in enumerate(lacking)
    }
    # A second list of that name adds to the first.
    lines = [f"!llvm.module.flags = !{{{', '.join(nodes)}}}", *(f"{name} = {node}" for name, node in nodes.items())]
    return ir + "".join(f"{line}\n" for line in lines)


def with_features(ir: str, features: str) -> str:
    """A function's own features hide the compiler's. llc adds its own to them, and Triton's code generator does not."""
    return _OWN_FEATURES.sub(lambda own: f"{own[0]},{features}", ir) if features else ir
