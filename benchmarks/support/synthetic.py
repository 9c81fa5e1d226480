"""Kernels of any size that the bundled passes change: `functions` of them, with `length` steps in each loop body."""


def llvm_ir(functions, length):
    """Two sibling loops over LDS with the same run-time trip count."""

    def loop(name, before, after):
        steps = "".join(
            f"  %{name}.p{step} = getelementptr inbounds float, ptr addrspace(3) %{name}.row, i32 {step}\n"
            f"  %{name}.x{step} = load float, ptr addrspace(3) %{name}.p{step}, align 4\n"
            f"  %{name}.sum{step + 1} = fadd float %{name}.sum{step}, %{name}.x{step}\n"
            for step in range(length)
        )
        return f"""{name}:
  %{name}.i = phi i32 [ 0, %{before} ], [ %{name}.next, %{name} ]
  %{name}.sum0 = phi float [ 0.000000e+00, %{before} ], [ %{name}.sum{length}, %{name} ]
  %{name}.row = getelementptr inbounds [65536 x float], ptr addrspace(3) @tile, i32 0, i32 %{name}.i
{steps}  %{name}.next = add nuw nsw i32 %{name}.i, 1
  %{name}.more = icmp slt i32 %{name}.next, %n
  br i1 %{name}.more, label %{name}, label %{after}
"""

    def function(index):
        return f"""
define amdgpu_kernel void @kernel{index}(ptr addrspace(1) noalias %out, i32 %n) #0 {{
entry:
  br label %first

{loop("first", "entry", "between")}
between:
  br label %second

{loop("second", "between", "exit")}
exit:
  %total = fmul float %first.sum{length}, %second.sum{length}
  store float %total, ptr addrspace(1) %out, align 4
  ret void
}}
"""

    return f"""target triple = "amdgcn-amd-amdhsa"

@tile = external addrspace(3) global [65536 x float], align 4
{"".join(map(function, range(functions)))}
attributes #0 = {{ nounwind "target-cpu"="gfx1250" }}
"""


def interleaved_rows(rows):
    """Two loops that fill the even and the odd columns of `rows` rows, whose pitch is known only at run time."""

    def loop(name, column, before, after):
        stores = "".join(
            f"  %{name}.row{row} = mul nsw i32 %m, {row}\n"
            f"  %{name}.pair{row} = add nsw i32 %{name}.row{row}, %{name}.i\n"
            f"  %{name}.even{row} = shl nsw i32 %{name}.pair{row}, 1\n"
            f"  %{name}.at{row} = add nsw i32 %{name}.even{row}, {column}\n"
            f"  %{name}.p{row} = getelementptr inbounds i32, ptr addrspace(1) %a, i32 %{name}.at{row}\n"
            f"  store i32 1, ptr addrspace(1) %{name}.p{row}\n"
            for row in range(rows)
        )
        return _loop_head(name, before, name) + stores + _loop_end(name, after)

    return _kernel("first", loop("first", 0, "entry", "second") + loop("second", 1, "first", "exit"))


def deep_nests(depth):
    """Two perfect nests of `depth` loops, each of which stores to an array of its own."""

    def nest(array, before, after):
        names = [f"{array}{level}" for level in range(depth)]
        text = ""
        for name, outer in zip(names, [before, *names], strict=False):
            text += (f"  br label %{name}\n" if text else "") + _loop_head(name, outer, f"{name}.latch")
        text += f"  %{array}.p = getelementptr inbounds i32, ptr addrspace(1) %{array}, i32 %{names[-1]}.i\n"
        text += f"  store i32 %{names[-1]}.i, ptr addrspace(1) %{array}.p\n  br label %{names[-1]}.latch\n"
        exits = [after, *(f"{name}.latch" for name in names[:-1])]
        return text + "".join(f"{name}.latch:\n" + _loop_end(name, exits.pop()) for name in reversed(names))

    return _kernel("a0", nest("a", "entry", "b0") + nest("b", "a0.latch", "exit"))


def _loop_head(name, before, latch):
    return f"{name}:\n  %{name}.i = phi i32 [ 0, %{before} ], [ %{name}.next, %{latch} ]\n"


def _loop_end(name, after):
    return (
        f"  %{name}.next = add nuw nsw i32 %{name}.i, 1\n  %{name}.more = icmp slt i32 %{name}.next, %n\n"
        f"  br i1 %{name}.more, label %{name}, label %{after}\n"
    )


def _kernel(first, blocks):
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, i32 %n, i32 %m) {{
entry:
  br label %{first}
{blocks}exit:
  ret void
}}
"""


def mir(functions, length):
    """A loop in which each WMMA waits for the two loads just above it."""
    accumulators = range(10, 14)

    def load(result, offset):
        return (
            f"    {result} = DS_READ_B128_gfx9 %0, {offset % 65536}, 0, implicit $exec :: (load (s128), addrspace 3)\n"
        )

    def step(index):
        fragment, total = f"%{100 + index}", f"%{accumulators[index % len(accumulators)]}"
        return (
            load(f"undef {fragment}.sub0_sub1_sub2_sub3:vreg_256_align2", 32 * index)
            + load(f"{fragment}.sub4_sub5_sub6_sub7:vreg_256_align2", 32 * index + 16)
            + f"    early-clobber {total}:vreg_256_align2 = V_WMMA_F32_16X16X32_F16_w32_twoaddr"
            + f" 8, {fragment}, 8, %2, 8, {total}, 0, 0, 0, 0, implicit $exec\n"
        )

    definitions = "".join(f"    %{number}:vreg_256_align2 = IMPLICIT_DEF\n" for number in (2, *accumulators))
    results = ", ".join(f"implicit %{number}" for number in accumulators)

    def function(index):
        return f"""---
name: kernel{index}
tracksRegLiveness: true
machineFunctionInfo:
  isEntryFunction: true
body: |
  bb.0:
    successors: %bb.1

    %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
    %1:sreg_32 = S_MOV_B32 64
{definitions}
  bb.1:
    successors: %bb.1, %bb.2

{"".join(map(step, range(length)))}    %1:sreg_32 = S_ADD_I32 %1, -1, implicit-def dead $scc
    S_CMP_LG_U32 %1, 0, implicit-def $scc
    S_CBRANCH_SCC1 %bb.1, implicit $scc
    S_BRANCH %bb.2

  bb.2:
    S_ENDPGM 0, {results}
...
"""

    stubs = "".join(f"  define amdgpu_kernel void @kernel{index}() #0 {{ ret void }}\n" for index in range(functions))
    return f"""--- |
  target triple = "amdgcn-amd-amdhsa"
{stubs}  attributes #0 = {{ "target-cpu"="gfx1250" "amdgpu-flat-work-group-size"="1,128" }}
...
{"".join(map(function, range(functions)))}"""


def assembly(functions, length):
    """A loop that refills LDS by a tensor load, behind a workgroup barrier, after every eight WMMAs."""
    refill = (
        "  s_wait_tensorcnt 0\n  s_barrier_signal -1\n  s_barrier_wait -1\n  tensor_load_to_lds s[8:11], s[16:23]\n"
    )

    def step(index):
        return (
            f"  ds_load_b128 v[8:11], v0 offset:{16 * index % 65536}\n  s_wait_dscnt 0\n"
            "  v_wmma_f32_16x16x32_bf16 v[24:31], v[8:15], v[16:23], v[24:31]\n"
        ) + (refill if index % 8 == 7 else "")

    def function(index):
        return f"""
.globl kernel{index}
.type kernel{index},@function
kernel{index}:
  s_load_b256 s[16:23], s[0:1], 0
  s_load_b128 s[8:11], s[0:1], 32
  s_load_b32 s5, s[0:1], 48
  s_wait_kmcnt 0
  tensor_load_to_lds s[8:11], s[16:23]
.Lloop{index}:
{"".join(map(step, range(length)))}  s_sub_u32 s5, s5, 1
  s_cmp_eq_u32 s5, 0
  s_cbranch_scc0 .Lloop{index}
  s_wait_tensorcnt 0
  s_endpgm
"""

    return '.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"\n.text\n' + "".join(map(function, range(functions)))


BY_SUFFIX = {".ll": llvm_ir, ".mir": mir, ".s": assembly}
