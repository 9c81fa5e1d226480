; Valid IR in the spellings that compilers rarely print and people do. Non-ASCII: é
target triple = "amdgcn-amd-amdhsa"

%pair = type { i32, float }
@"a;b" = addrspace(3) global [4 x i32] poison   ; a name with a semicolon
@text = constant [6 x i8] c"%x ;{\00"

declare i32 @unnamed_result()
declare void @llvm.assume(i1)
declare %pair @get(ptr byval(%pair) align 4, ...)

define void @one_line() { ret void }

define i32 @implied(i32, i32)
{
	br label %3 ; the entry is %2
	%4 = phi i32 [0,%2],[%7,%3]
	call i32 @unnamed_result()
	add i32 %5, %4
	%7 = add i32 %4, 1
	icmp ne i32 %7, %0
	br i1 %8, label %3, label %9
	ret i32 %6
}

define float @quoted(ptr %p, i32 %"n") #0 {
"the entry": br label %"5"

; a comment above a label
"5":
  %"i j" = phi i32 [ 0, %"the entry" ],
                   [ %"\6Eext", %latch ]
  ; a comment above an instruction
  %s = call %pair (ptr, ...) @get(ptr byval(%pair) align 4 %p,
                                  i32 %"i j")
  %f = extractvalue %pair %s, 1
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i32 4), "nonnull"(ptr %p) ]
  %r = call i32 asm sideeffect "v_mov_b32 $0, $1 ; %next", "=v,v"(i32 %"i j")
  switch i32 %r, label %latch [ ; label %nowhere
    i32 1, label %latch
    i32 2, label %other   ; (
  ]

other:
  store atomic i32 %r, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @"a;b", i32 1) syncscope("workgroup") release, align 4
  br label %latch

latch:
  %next = add nsw i32 %"i j", 1
  %go = icmp slt i32 %next, %n
  br i1 %go, label %"5", label %done, !llvm.loop !0 ; trailing

done:
  ret float %f
  ; before the brace
}

attributes #0 = { nounwind "target-cpu"="gfx942" }
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 2}
