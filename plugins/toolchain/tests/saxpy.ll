; The division makes LLVM print $vcc_lo, and the fence carries an mmra: it cannot read either back from MIR.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @saxpy(ptr addrspace(1) %x, ptr addrspace(1) %y, float %a) #0 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x.at = getelementptr float, ptr addrspace(1) %x, i32 %id
  %y.at = getelementptr float, ptr addrspace(1) %y, i32 %id
  %x.old = load float, ptr addrspace(1) %x.at
  %y.old = load float, ptr addrspace(1) %y.at
  %scaled = fmul float %x.old, %a
  %sum = fadd float %scaled, %y.old
  %ratio = fdiv float %sum, %y.old
  fence syncscope("workgroup") release, !mmra !0
  store float %ratio, ptr addrspace(1) %y.at
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { "amdgpu-cluster-dims"="2,1,1" "amdgpu-flat-work-group-size"="1,128" "target-cpu"="gfx1250" }

!0 = !{!"amdgpu-synchronize-as", !"local"}
