; Kernels with state that MIR text could lose. They compile for every processor.
target triple = "amdgcn-amd-amdhsa"

@dynamic = external addrspace(3) global [0 x i8], align 16
@fixed = internal addrspace(3) global [64 x float] poison, align 4

define amdgpu_kernel void @workgroup_ids(ptr addrspace(1) %p) #0 {
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %z = call i32 @llvm.amdgcn.workgroup.id.z()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %x
  store i32 %z, ptr addrspace(1) %at
  ret void
}

define amdgpu_kernel void @preloaded(ptr addrspace(1) inreg %p, i32 inreg %a, i64 inreg %unused, i32 inreg %b) #0 {
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %x
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %at
  ret void
}

define amdgpu_kernel void @dynamic_lds(ptr addrspace(1) %p) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(3) @dynamic, i32 %t
  store i32 %t, ptr addrspace(3) %at
  store volatile float 1.0, ptr addrspace(3) @fixed
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("agent") acquire
  %first = load i32, ptr addrspace(3) @dynamic
  store i32 %first, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @logarithm(ptr addrspace(1) %p) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %p, i32 %t
  %x = load float, ptr addrspace(1) %at
  %log = call float @llvm.log.f32(float %x)
  %product = fmul float %log, %x
  %sum = fadd float %product, 3.0
  store float %sum, ptr addrspace(1) %at
  ret void
}

define amdgpu_kernel void @flushing(ptr addrspace(1) %p, float %y) #1 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %p, i32 %t
  %x = load float, ptr addrspace(1) %at
  %ratio = fdiv float %x, %y
  %root = call float @llvm.sqrt.f32(float %ratio)
  store float %root, ptr addrspace(1) %at
  ret void
}

define internal i32 @pick(i32 %i) noinline {
  %table = alloca [40 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %i
  store volatile i32 %i, ptr addrspace(5) %at
  %value = load volatile i32, ptr addrspace(5) %table
  ret i32 %value
}

define amdgpu_kernel void @calling(ptr addrspace(1) %p, i32 %i) {
  %value = call i32 @pick(i32 %i)
  store i32 %value, ptr addrspace(1) %p
  ret void
}

attributes #0 = { "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" }
attributes #1 = { "denormal-fp-math-f32"="preserve-sign" }
