"""Small hand-written kernels, with one array: `s[4:5]` points to it, and `v1` is four times the thread's number."""

import numpy as np

import wavepass
import wavepass_emulator

FIRST_LINE = 7
"""Where the code that is given starts."""


def text_of(code, chip="gfx950", threads=64, **descriptor):
    """Instructions are separated by `;`. `STORE vN` writes a register to the array."""
    is_new, chip, is_wide = not chip.startswith("gfx9"), chip.removesuffix("w64"), chip.endswith("w64")
    fields = {"user_sgpr_kernarg_segment_ptr": 1, "next_free_vgpr": 16, "next_free_sgpr": 16, "kernarg_size": 8}
    fields |= {"wavefront_size32": int(not is_wide)} if is_new else {"accum_offset": 8}
    fields |= {"float_denorm_mode_32": 3, "group_segment_fixed_size": 1024} | descriptor
    lines = [line.strip() for line in code.split(";")]
    store = "global_store_b32" if is_new else "global_store_dword"
    lines = [f"{store} v1, {line[6:]}, s[4:5]" if line.startswith("STORE") else line for line in lines]
    start = ["s_load_dwordx2 s[4:5], s[0:1], 0", "s_waitcnt lgkmcnt(0)"]
    return "\n".join(
        [
            f'.amdgcn_target "amdgcn-amd-amdhsa--{chip}"',
            ".type k,@function\nk:",
            *(["s_load_b64 s[4:5], s[0:1], 0", "s_wait_kmcnt 0"] if chip.startswith("gfx12") else start),
            "v_lshlrev_b32 v1, 2, v0",
            *lines,
            "s_endpgm",
            ".rodata\n.amdhsa_kernel k",
            *(f".amdhsa_{name} {value}" for name, value in fields.items()),
            ".end_amdhsa_kernel\n.amdgpu_metadata\n---\namdhsa.kernels:\n  - .name: k\n    .symbol: k.kd",
            f"    .max_flat_workgroup_size: {threads}",
            "    .args:\n      - {.offset: 0, .size: 8, .value_kind: global_buffer}\n...\n.end_amdgpu_metadata\n",
        ]
    )


def run(code, chip="gfx950", threads=64, data=None, descriptor=None, **settings):
    """The array afterwards. It starts as 100, 101, ... unless `data` is given."""
    data = np.arange(100, 100 + threads, dtype=np.uint32) if data is None else data
    module = wavepass.parse(text_of(code, chip, threads, **descriptor or {}), "asm", file="k.s")
    wavepass_emulator.launch(module, args=[data], **settings)
    return data
