; Each lane stores 5 + table[lane % 4] + 100 + the sum of the lanes.
target triple = "amdgcn-amd-amdhsa"
@count = addrspace(1) global i32 5
@zeros = protected addrspace(1) global [64 x i32] zeroinitializer
@local = internal addrspace(1) global [4 x i32] zeroinitializer
@table = addrspace(4) constant [4 x float] [float 1.0, float 2.0, float 3.0, float 4.0]
@pointer = addrspace(1) global ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @zeros, i64 2)
define amdgpu_kernel void @k(ptr addrspace(1) %out) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %c = load i32, ptr addrspace(1) @count
  %i = and i32 %t, 3
  %tp = getelementptr float, ptr addrspace(4) @table, i32 %i
  %f = load float, ptr addrspace(4) %tp
  %n = fptoui float %f to i32
  %p = load ptr addrspace(1), ptr addrspace(1) @pointer
  store volatile i32 100, ptr addrspace(1) %p
  %z = load volatile i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @zeros, i64 2)
  %old = atomicrmw add ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @local, i64 1), i32 %t monotonic
  %l = load volatile i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @local, i64 1)
  %a = add i32 %c, %n
  %b = add i32 %a, %z
  %s = add i32 %b, %l
  %o = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %s, ptr addrspace(1) %o
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="32,32" }
