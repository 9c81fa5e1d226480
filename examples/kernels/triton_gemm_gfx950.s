	.amdgcn_target "amdgpu9.50-amd-amdhsa-unknown-gfx950"
	.amdhsa_code_object_version 5
	.text
	.globl	gemm                            ; -- Begin function gemm
	.p2align	8
	.type	gemm,@function
gemm:                                   ; @gemm
.Lfunc_begin0:
	.cfi_sections .debug_frame
	.cfi_startproc
; %bb.11:
	.file	1 "examples" "triton_gemm.py"
	.loc	1 19 0 prologue_end             ; triton_gemm.py:19:0
	s_load_dwordx8 s[8:15], s[4:5], 0x0
	s_waitcnt lgkmcnt(0)
	s_branch .LBB0_0
	.loc	1 0 0 is_stmt 0                 ; :0:0
.Ltmp0:
	.p2align	8
; %bb.12:
.LBB0_0:
	.cfi_escape 0x0f, 0x04, 0x30, 0x36, 0xe9, 0x02 ; CFA is 0 in private_wave aspace
	.cfi_undefined 16
	v_and_b32_e32 v80, 0x3ff, v0
.Ltmp1:
	.loc	1 21 36 is_stmt 1               ; triton_gemm.py:21:36
	v_lshlrev_b32_e32 v1, 3, v80
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_readfirstlane_b32 s0, v80
	s_load_dword s2, s[4:5], 0x20
	.loc	1 31 5                          ; triton_gemm.py:31:5
	s_bfe_u32 s3, s0, 0x20006
	.loc	1 21 36                         ; triton_gemm.py:21:36
	v_and_b32_e32 v2, 64, v1
	v_and_b32_e32 v83, 16, v0
	v_and_b32_e32 v81, 32, v0
	.loc	1 21 12 is_stmt 0               ; triton_gemm.py:21:12
	s_lshl_b32 s6, s16, 7
	.loc	1 21 36                         ; triton_gemm.py:21:36
	s_lshl_b32 s0, s3, 6
	v_lshrrev_b32_e32 v82, 1, v81
	v_lshl_or_b32 v0, v83, 1, v2
	v_or3_b32 v2, v0, v82, s3
	s_and_b32 s16, s0, 0x80
	s_and_b32 s18, s0, 64
	.loc	1 24 12 is_stmt 1               ; triton_gemm.py:24:12
	s_mul_i32 s0, s15, s6
	.loc	1 24 42 is_stmt 0               ; triton_gemm.py:24:42
	v_and_b32_e32 v1, 56, v1
	.loc	1 21 36 is_stmt 1               ; triton_gemm.py:21:36
	v_or_b32_e32 v3, 4, v2
	v_or_b32_e32 v4, 8, v2
	v_or_b32_e32 v5, 12, v2
	.loc	1 24 12                         ; triton_gemm.py:24:12
	v_or_b32_e32 v0, s0, v1
	.loc	1 22 12                         ; triton_gemm.py:22:12
	s_lshl_b32 s7, s17, 7
	.loc	1 24 12                         ; triton_gemm.py:24:12
	v_mad_u64_u32 v[64:65], s[0:1], v2, s15, v[0:1]
	v_mad_u64_u32 v[66:67], s[0:1], v3, s15, v[0:1]
	v_mad_u64_u32 v[68:69], s[0:1], v4, s15, v[0:1]
	v_mad_u64_u32 v[70:71], s[0:1], v5, s15, v[0:1]
	.loc	1 25 12                         ; triton_gemm.py:25:12
	s_waitcnt lgkmcnt(0)
	s_mul_i32 s0, s2, s7
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_cmp_gt_i32 s14, 63
	.loc	1 25 12                         ; triton_gemm.py:25:12
	v_or_b32_e32 v0, s0, v1
	v_mad_u64_u32 v[72:73], s[0:1], v2, s2, v[0:1]
	v_mad_u64_u32 v[74:75], s[0:1], v3, s2, v[0:1]
	v_mad_u64_u32 v[76:77], s[0:1], v4, s2, v[0:1]
	v_mad_u64_u32 v[78:79], s[0:1], v5, s2, v[0:1]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	v_lshlrev_b32_e32 v71, 1, v64
	v_bfrev_b32_e32 v0, 1
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_cselect_b64 s[0:1], -1, 0
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_mul_i32 s15, s3, 0x410
	s_mov_b64 s[20:21], s[10:11]
	s_and_b32 s9, s9, 0xffff
	s_mov_b32 s11, 0x27000
	s_mov_b32 s10, 0x7ffffffe
	v_cndmask_b32_e64 v1, v0, v71, s[0:1]
	s_mov_b32 m0, s15
	v_lshlrev_b32_e32 v73, 1, v66
	buffer_load_dwordx4 v1, s[8:11], 0 offen lds
	s_add_i32 m0, s15, 0x1040
	v_cndmask_b32_e64 v1, v0, v73, s[0:1]
	v_lshlrev_b32_e32 v75, 1, v68
	buffer_load_dwordx4 v1, s[8:11], 0 offen lds
	s_add_i32 m0, s15, 0x2080
	v_cndmask_b32_e64 v1, v0, v75, s[0:1]
	v_lshlrev_b32_e32 v77, 1, v70
	buffer_load_dwordx4 v1, s[8:11], 0 offen lds
	s_add_i32 m0, s15, 0x30c0
	v_cndmask_b32_e64 v1, v0, v77, s[0:1]
	.loc	1 28 37 is_stmt 0               ; triton_gemm.py:28:37
	v_lshlrev_b32_e32 v79, 1, v72
	.loc	1 28 22                         ; triton_gemm.py:28:22
	buffer_load_dwordx4 v1, s[8:11], 0 offen lds
	.loc	1 28 37                         ; triton_gemm.py:28:37
	s_and_b32 s21, s21, 0xffff
	s_mov_b32 s22, s10
	s_mov_b32 s23, s11
	s_add_i32 m0, s15, 0x81f0
	v_cndmask_b32_e64 v1, v0, v79, s[0:1]
	v_lshlrev_b32_e32 v84, 1, v74
	; asyncmark
	buffer_load_dwordx4 v1, s[20:23], 0 offen lds
	s_add_i32 m0, s15, 0x9230
	v_cndmask_b32_e64 v1, v0, v84, s[0:1]
	v_lshlrev_b32_e32 v85, 1, v76
	buffer_load_dwordx4 v1, s[20:23], 0 offen lds
	s_add_i32 m0, s15, 0xa270
	v_cndmask_b32_e64 v1, v0, v85, s[0:1]
	v_lshlrev_b32_e32 v86, 1, v78
	buffer_load_dwordx4 v1, s[20:23], 0 offen lds
	s_add_i32 m0, s15, 0xb2b0
	v_cndmask_b32_e64 v0, v0, v86, s[0:1]
	buffer_load_dwordx4 v0, s[20:23], 0 offen lds
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_mov_b32 s19, 0
	.loc	1 27 5 is_stmt 1                ; triton_gemm.py:27:5
	s_cmpk_lt_i32 s14, 0x80
	v_lshlrev_b32_e32 v65, 10, v80
	; asyncmark
	s_cbranch_scc1 .LBB0_5
; %bb.1:                                ; %.lr.ph
	.loc	1 27 20 is_stmt 0               ; triton_gemm.py:27:20
	s_lshr_b32 s2, s14, 6
	v_and_b32_e32 v0, 0x3c00, v65
	s_lshl_b32 s17, s16, 1
	s_lshl_b32 s14, s18, 2
	v_lshl_or_b32 v67, v83, 5, v0
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_cmp_eq_u32 s2, 2
	v_lshrrev_b32_e32 v69, 6, v0
	s_cbranch_scc1 .LBB0_6
; %bb.2:                                ; %.lr.ph.new
	s_add_i32 s2, s2, -1
	v_mov_b32_e32 v16, 0
	s_mov_b32 s24, 0x81f0
	s_and_b32 s3, s2, -2
	v_mov_b32_e32 v87, 0x80
	s_mov_b32 s22, s10
	s_mov_b32 s23, s11
	s_mov_b32 s25, 0
	v_mov_b32_e32 v17, v16
	v_mov_b32_e32 v18, v16
	v_mov_b32_e32 v19, v16
	v_mov_b32_e32 v20, v16
	v_mov_b32_e32 v21, v16
	v_mov_b32_e32 v22, v16
	v_mov_b32_e32 v23, v16
	v_mov_b32_e32 v24, v16
	v_mov_b32_e32 v25, v16
	v_mov_b32_e32 v26, v16
	v_mov_b32_e32 v27, v16
	v_mov_b32_e32 v28, v16
	v_mov_b32_e32 v29, v16
	v_mov_b32_e32 v30, v16
	v_mov_b32_e32 v31, v16
	v_mov_b32_e32 v32, v16
	v_mov_b32_e32 v33, v16
	v_mov_b32_e32 v34, v16
	v_mov_b32_e32 v35, v16
	v_mov_b32_e32 v36, v16
	v_mov_b32_e32 v37, v16
	v_mov_b32_e32 v38, v16
	v_mov_b32_e32 v39, v16
	v_mov_b32_e32 v40, v16
	v_mov_b32_e32 v41, v16
	v_mov_b32_e32 v42, v16
	v_mov_b32_e32 v43, v16
	v_mov_b32_e32 v44, v16
	v_mov_b32_e32 v45, v16
	v_mov_b32_e32 v46, v16
	v_mov_b32_e32 v47, v16
	v_mov_b32_e32 v48, v16
	v_mov_b32_e32 v49, v16
	v_mov_b32_e32 v50, v16
	v_mov_b32_e32 v51, v16
	v_mov_b32_e32 v52, v16
	v_mov_b32_e32 v53, v16
	v_mov_b32_e32 v54, v16
	v_mov_b32_e32 v55, v16
	v_mov_b32_e32 v56, v16
	v_mov_b32_e32 v57, v16
	v_mov_b32_e32 v58, v16
	v_mov_b32_e32 v59, v16
	v_mov_b32_e32 v60, v16
	v_mov_b32_e32 v61, v16
	v_mov_b32_e32 v62, v16
	v_mov_b32_e32 v63, v16
	v_mov_b32_e32 v0, v16
	v_mov_b32_e32 v1, v16
	v_mov_b32_e32 v2, v16
	v_mov_b32_e32 v3, v16
	v_mov_b32_e32 v4, v16
	v_mov_b32_e32 v5, v16
	v_mov_b32_e32 v6, v16
	v_mov_b32_e32 v7, v16
	v_mov_b32_e32 v8, v16
	v_mov_b32_e32 v9, v16
	v_mov_b32_e32 v10, v16
	v_mov_b32_e32 v11, v16
	v_mov_b32_e32 v12, v16
	v_mov_b32_e32 v13, v16
	v_mov_b32_e32 v14, v16
	v_mov_b32_e32 v15, v16
	s_mov_b32 s26, 0
.LBB0_3:                                ; =>This Inner Loop Header: Depth=1
	s_add_i32 s25, s25, 1
	s_cmp_lt_i32 s25, 2
	.loc	1 28 22 is_stmt 1               ; triton_gemm.py:28:22
	v_add3_u32 v79, s19, v67, v82
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_cselect_b32 s19, s25, 0
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_add3_u32 v89, s24, v67, v82
	.loc	1 28 22 is_stmt 0               ; triton_gemm.py:28:22
	s_lshl_b32 s24, s19, 13
	s_lshr_b32 s25, s24, 6
	s_add_i32 s25, s25, s24
	s_lshl1_add_u32 s24, s25, 0
	s_add_i32 s25, s24, s15
	v_lshl_add_u32 v71, v64, 1, v87
	s_mov_b32 m0, s25
	; wait_asyncmark(0)
	s_waitcnt vmcnt(0)
	s_barrier
	v_lshl_add_u32 v73, v66, 1, v87
	buffer_load_dwordx4 v71, s[8:11], 0 offen lds
	s_add_i32 m0, s25, 0x1040
	v_lshl_add_u32 v75, v68, 1, v87
	buffer_load_dwordx4 v73, s[8:11], 0 offen lds
	s_add_i32 m0, s25, 0x2080
	v_lshl_add_u32 v77, v70, 1, v87
	buffer_load_dwordx4 v75, s[8:11], 0 offen lds
	s_add_i32 m0, s25, 0x30c0
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_lshl_add_u32 v84, v72, 1, v87
	.loc	1 28 22                         ; triton_gemm.py:28:22
	buffer_load_dwordx4 v77, s[8:11], 0 offen lds
	.loc	1 28 37                         ; triton_gemm.py:28:37
	s_add_i32 m0, s25, 0x81f0
	v_lshl_add_u32 v85, v74, 1, v87
	; asyncmark
	buffer_load_dwordx4 v84, s[20:23], 0 offen lds
	s_add_i32 m0, s25, 0x9230
	v_lshl_add_u32 v86, v76, 1, v87
	buffer_load_dwordx4 v85, s[20:23], 0 offen lds
	s_add_i32 m0, s25, 0xa270
	v_lshl_add_u32 v88, v78, 1, v87
	.loc	1 28 22                         ; triton_gemm.py:28:22
	v_add3_u32 v79, v79, s17, v69
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_add3_u32 v89, v89, s14, v69
	buffer_load_dwordx4 v86, s[20:23], 0 offen lds
	s_add_i32 m0, s25, 0xb2b0
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[90:93], v79
	ds_read_b128 v[94:97], v79 offset:32
	ds_read_b128 v[98:101], v79 offset:64
	ds_read_b128 v[102:105], v79 offset:96
	ds_read_b128 v[106:109], v79 offset:128
	ds_read_b128 v[110:113], v79 offset:160
	ds_read_b128 v[114:117], v79 offset:192
	ds_read_b128 v[118:121], v79 offset:224
	.loc	1 28 37                         ; triton_gemm.py:28:37
	buffer_load_dwordx4 v88, s[20:23], 0 offen lds
	; asyncmark
	ds_read_b128 v[122:125], v89
	ds_read_b128 v[126:129], v89 offset:32
	ds_read_b128 v[130:133], v89 offset:128
	ds_read_b128 v[134:137], v89 offset:160
	.loc	1 27 5 is_stmt 1                ; triton_gemm.py:27:5
	s_add_i32 s19, s19, 1
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(3)
	v_mfma_f32_32x32x16_f16 v[16:31], v[122:125], v[90:93], v[16:31]
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_cmp_lt_i32 s19, 2
	s_cselect_b32 s25, s19, 0
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_lshl_b32 s19, s25, 13
	v_add3_u32 v88, s24, v67, v82
	s_lshr_b32 s24, s19, 6
	s_add_i32 s24, s24, s19
	s_lshl1_add_u32 s19, s24, 0
	.loc	1 28 15 is_stmt 0               ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(1)
	v_mfma_f32_32x32x16_f16 v[32:47], v[130:133], v[90:93], v[32:47]
	.loc	1 29 9 is_stmt 1                ; triton_gemm.py:29:9
	v_add_u32_e32 v64, 0x80, v64
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_add_i32 s24, s19, s15
	.loc	1 29 9                          ; triton_gemm.py:29:9
	v_add_u32_e32 v66, 0x80, v66
	.loc	1 28 22                         ; triton_gemm.py:28:22
	v_lshlrev_b32_e32 v71, 1, v64
	s_mov_b32 m0, s24
	.loc	1 29 9                          ; triton_gemm.py:29:9
	v_add_u32_e32 v68, 0x80, v68
	.loc	1 28 22                         ; triton_gemm.py:28:22
	v_lshlrev_b32_e32 v73, 1, v66
	.loc	1 28 15 is_stmt 0               ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[48:63], v[122:125], v[106:109], v[48:63]
	.loc	1 29 9 is_stmt 1                ; triton_gemm.py:29:9
	v_add_u32_e32 v70, 0x80, v70
	.loc	1 28 22                         ; triton_gemm.py:28:22
	v_lshlrev_b32_e32 v75, 1, v68
	.loc	1 30 9                          ; triton_gemm.py:30:9
	v_add_u32_e32 v72, 0x80, v72
	.loc	1 28 22                         ; triton_gemm.py:28:22
	v_lshlrev_b32_e32 v77, 1, v70
	.loc	1 30 9                          ; triton_gemm.py:30:9
	v_add_u32_e32 v74, 0x80, v74
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_lshlrev_b32_e32 v79, 1, v72
	.loc	1 30 9                          ; triton_gemm.py:30:9
	v_add_u32_e32 v76, 0x80, v76
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[130:133], v[106:109], v[0:15]
	.loc	1 28 37 is_stmt 0               ; triton_gemm.py:28:37
	v_lshlrev_b32_e32 v84, 1, v74
	.loc	1 30 9 is_stmt 1                ; triton_gemm.py:30:9
	v_add_u32_e32 v78, 0x80, v78
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_lshlrev_b32_e32 v85, 1, v76
	v_lshlrev_b32_e32 v86, 1, v78
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_add_i32 s26, s26, 2
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[16:31], v[126:129], v[94:97], v[16:31]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[32:47], v[134:137], v[94:97], v[32:47]
	.loc	1 28 37 is_stmt 0               ; triton_gemm.py:28:37
	ds_read_b128 v[90:93], v89 offset:64
	ds_read_b128 v[94:97], v89 offset:96
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[48:63], v[126:129], v[110:113], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[134:137], v[110:113], v[0:15]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[106:109], v89 offset:192
	ds_read_b128 v[110:113], v89 offset:224
	; wait_asyncmark(0)
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_barrier
	buffer_load_dwordx4 v71, s[8:11], 0 offen lds
	s_add_i32 m0, s24, 0x1040
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[16:31], v[90:93], v[98:101], v[16:31]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	buffer_load_dwordx4 v73, s[8:11], 0 offen lds
	s_add_i32 m0, s24, 0x2080
	v_add3_u32 v89, v88, s17, v69
	buffer_load_dwordx4 v75, s[8:11], 0 offen lds
	s_add_i32 m0, s24, 0x30c0
	.loc	1 28 37                         ; triton_gemm.py:28:37
	v_add3_u32 v88, v88, s14, v69
	.loc	1 28 22                         ; triton_gemm.py:28:22
	buffer_load_dwordx4 v77, s[8:11], 0 offen lds
	.loc	1 28 37                         ; triton_gemm.py:28:37
	s_add_i32 m0, s24, 0x81f0
	; asyncmark
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[32:47], v[106:109], v[98:101], v[32:47]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	buffer_load_dwordx4 v79, s[20:23], 0 offen lds
	s_add_i32 m0, s24, 0x9230
	s_nop 0
	buffer_load_dwordx4 v84, s[20:23], 0 offen lds
	s_add_i32 m0, s24, 0xa270
	s_nop 0
	buffer_load_dwordx4 v85, s[20:23], 0 offen lds
	s_add_i32 m0, s24, 0xb2b0
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[48:63], v[90:93], v[114:117], v[48:63]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	buffer_load_dwordx4 v86, s[20:23], 0 offen lds
	s_add_i32 s24, s19, 0x81f0
	.loc	1 27 5 is_stmt 1                ; triton_gemm.py:27:5
	s_cmp_lg_u32 s26, s3
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[106:109], v[114:117], v[0:15]
	.loc	1 28 22 is_stmt 0               ; triton_gemm.py:28:22
	ds_read_b128 v[90:93], v89
	ds_read_b128 v[98:101], v89 offset:32
	ds_read_b128 v[106:109], v89 offset:64
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[16:31], v[94:97], v[102:105], v[16:31]
	v_mfma_f32_32x32x16_f16 v[32:47], v[110:113], v[102:105], v[32:47]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[102:105], v89 offset:96
	ds_read_b128 v[114:117], v89 offset:128
	ds_read_b128 v[122:125], v89 offset:160
	ds_read_b128 v[126:129], v89 offset:192
	ds_read_b128 v[130:133], v89 offset:224
	; asyncmark
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[48:63], v[94:97], v[118:121], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[110:113], v[118:121], v[0:15]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[94:97], v88 offset:33264
	ds_read_b128 v[110:113], v88 offset:33296
	ds_read_b128 v[118:121], v88 offset:33392
	ds_read_b128 v[134:137], v88 offset:33424
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(3)
	v_mfma_f32_32x32x16_f16 v[16:31], v[94:97], v[90:93], v[16:31]
	s_waitcnt lgkmcnt(1)
	v_mfma_f32_32x32x16_f16 v[32:47], v[118:121], v[90:93], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[94:97], v[114:117], v[48:63]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[90:93], v88 offset:33328
	ds_read_b128 v[94:97], v88 offset:33360
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[118:121], v[114:117], v[0:15]
	v_mfma_f32_32x32x16_f16 v[16:31], v[110:113], v[98:101], v[16:31]
	s_waitcnt lgkmcnt(2)
	v_mfma_f32_32x32x16_f16 v[32:47], v[134:137], v[98:101], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[110:113], v[122:125], v[48:63]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[98:101], v88 offset:33456
	ds_read_b128 v[110:113], v88 offset:33488
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[134:137], v[122:125], v[0:15]
	s_waitcnt lgkmcnt(3)
	v_mfma_f32_32x32x16_f16 v[16:31], v[90:93], v[106:109], v[16:31]
	s_waitcnt lgkmcnt(1)
	v_mfma_f32_32x32x16_f16 v[32:47], v[98:101], v[106:109], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[90:93], v[126:129], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[98:101], v[126:129], v[0:15]
	v_mfma_f32_32x32x16_f16 v[16:31], v[94:97], v[102:105], v[16:31]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[32:47], v[110:113], v[102:105], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[94:97], v[130:133], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[110:113], v[130:133], v[0:15]
	.loc	1 27 5 is_stmt 1                ; triton_gemm.py:27:5
	s_cbranch_scc1 .LBB0_3
; %bb.4:                                ; %._crit_edge.loopexit.unr-lcssa
	s_bitcmp1_b32 s2, 0
	s_cselect_b64 s[2:3], -1, 0
	s_and_b64 vcc, exec, s[2:3]
	s_cbranch_vccnz .LBB0_7
	s_branch .LBB0_8
.LBB0_5:
	.loc	1 0 5 is_stmt 0                 ; triton_gemm.py:0:5
	v_mov_b32_e32 v16, 0
	s_mov_b32 s24, 0x81f0
	v_mov_b32_e32 v17, v16
	v_mov_b32_e32 v18, v16
	v_mov_b32_e32 v19, v16
	v_mov_b32_e32 v20, v16
	v_mov_b32_e32 v21, v16
	v_mov_b32_e32 v22, v16
	v_mov_b32_e32 v23, v16
	v_mov_b32_e32 v24, v16
	v_mov_b32_e32 v25, v16
	v_mov_b32_e32 v26, v16
	v_mov_b32_e32 v27, v16
	v_mov_b32_e32 v28, v16
	v_mov_b32_e32 v29, v16
	v_mov_b32_e32 v30, v16
	v_mov_b32_e32 v31, v16
	v_mov_b32_e32 v32, v16
	v_mov_b32_e32 v33, v16
	v_mov_b32_e32 v34, v16
	v_mov_b32_e32 v35, v16
	v_mov_b32_e32 v36, v16
	v_mov_b32_e32 v37, v16
	v_mov_b32_e32 v38, v16
	v_mov_b32_e32 v39, v16
	v_mov_b32_e32 v40, v16
	v_mov_b32_e32 v41, v16
	v_mov_b32_e32 v42, v16
	v_mov_b32_e32 v43, v16
	v_mov_b32_e32 v44, v16
	v_mov_b32_e32 v45, v16
	v_mov_b32_e32 v46, v16
	v_mov_b32_e32 v47, v16
	v_mov_b32_e32 v48, v16
	v_mov_b32_e32 v49, v16
	v_mov_b32_e32 v50, v16
	v_mov_b32_e32 v51, v16
	v_mov_b32_e32 v52, v16
	v_mov_b32_e32 v53, v16
	v_mov_b32_e32 v54, v16
	v_mov_b32_e32 v55, v16
	v_mov_b32_e32 v56, v16
	v_mov_b32_e32 v57, v16
	v_mov_b32_e32 v58, v16
	v_mov_b32_e32 v59, v16
	v_mov_b32_e32 v60, v16
	v_mov_b32_e32 v61, v16
	v_mov_b32_e32 v62, v16
	v_mov_b32_e32 v63, v16
	v_mov_b32_e32 v0, v16
	v_mov_b32_e32 v1, v16
	v_mov_b32_e32 v2, v16
	v_mov_b32_e32 v3, v16
	v_mov_b32_e32 v4, v16
	v_mov_b32_e32 v5, v16
	v_mov_b32_e32 v6, v16
	v_mov_b32_e32 v7, v16
	v_mov_b32_e32 v8, v16
	v_mov_b32_e32 v9, v16
	v_mov_b32_e32 v10, v16
	v_mov_b32_e32 v11, v16
	v_mov_b32_e32 v12, v16
	v_mov_b32_e32 v13, v16
	v_mov_b32_e32 v14, v16
	v_mov_b32_e32 v15, v16
	s_branch .LBB0_8
.LBB0_6:
	v_mov_b32_e32 v15, 0
	s_mov_b32 s25, 0
	s_mov_b32 s24, 0x81f0
	v_mov_b32_e32 v14, v15
	v_mov_b32_e32 v13, v15
	v_mov_b32_e32 v12, v15
	v_mov_b32_e32 v11, v15
	v_mov_b32_e32 v10, v15
	v_mov_b32_e32 v9, v15
	v_mov_b32_e32 v8, v15
	v_mov_b32_e32 v7, v15
	v_mov_b32_e32 v6, v15
	v_mov_b32_e32 v5, v15
	v_mov_b32_e32 v4, v15
	v_mov_b32_e32 v3, v15
	v_mov_b32_e32 v2, v15
	v_mov_b32_e32 v1, v15
	v_mov_b32_e32 v0, v15
	v_mov_b32_e32 v63, v15
	v_mov_b32_e32 v62, v15
	v_mov_b32_e32 v61, v15
	v_mov_b32_e32 v60, v15
	v_mov_b32_e32 v59, v15
	v_mov_b32_e32 v58, v15
	v_mov_b32_e32 v57, v15
	v_mov_b32_e32 v56, v15
	v_mov_b32_e32 v55, v15
	v_mov_b32_e32 v54, v15
	v_mov_b32_e32 v53, v15
	v_mov_b32_e32 v52, v15
	v_mov_b32_e32 v51, v15
	v_mov_b32_e32 v50, v15
	v_mov_b32_e32 v49, v15
	v_mov_b32_e32 v48, v15
	v_mov_b32_e32 v47, v15
	v_mov_b32_e32 v46, v15
	v_mov_b32_e32 v45, v15
	v_mov_b32_e32 v44, v15
	v_mov_b32_e32 v43, v15
	v_mov_b32_e32 v42, v15
	v_mov_b32_e32 v41, v15
	v_mov_b32_e32 v40, v15
	v_mov_b32_e32 v39, v15
	v_mov_b32_e32 v38, v15
	v_mov_b32_e32 v37, v15
	v_mov_b32_e32 v36, v15
	v_mov_b32_e32 v35, v15
	v_mov_b32_e32 v34, v15
	v_mov_b32_e32 v33, v15
	v_mov_b32_e32 v32, v15
	v_mov_b32_e32 v31, v15
	v_mov_b32_e32 v30, v15
	v_mov_b32_e32 v29, v15
	v_mov_b32_e32 v28, v15
	v_mov_b32_e32 v27, v15
	v_mov_b32_e32 v26, v15
	v_mov_b32_e32 v25, v15
	v_mov_b32_e32 v24, v15
	v_mov_b32_e32 v23, v15
	v_mov_b32_e32 v22, v15
	v_mov_b32_e32 v21, v15
	v_mov_b32_e32 v20, v15
	v_mov_b32_e32 v19, v15
	v_mov_b32_e32 v18, v15
	v_mov_b32_e32 v17, v15
	v_mov_b32_e32 v16, v15
	s_cbranch_execz .LBB0_8
.LBB0_7:                                ; %.epil.preheader
	.loc	1 27 5 is_stmt 1                ; triton_gemm.py:27:5
	s_add_i32 s2, s25, 1
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_lshl_b32 s3, s2, 13
	.loc	1 27 5                          ; triton_gemm.py:27:5
	s_cmp_lt_i32 s2, 2
	s_cselect_b32 s2, s3, 0
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_lshr_b32 s3, s2, 6
	s_add_i32 s3, s3, s2
	s_lshl1_add_u32 s2, s3, 0
	s_add_i32 s3, s2, s15
	v_add_u32_e32 v64, 0x80, v71
	s_mov_b32 m0, s3
	; wait_asyncmark(0)
	s_waitcnt vmcnt(0)
	s_barrier
	buffer_load_dwordx4 v64, s[8:11], 0 offen lds
	s_add_i32 m0, s3, 0x1040
	v_add_u32_e32 v64, 0x80, v73
	buffer_load_dwordx4 v64, s[8:11], 0 offen lds
	s_add_i32 m0, s3, 0x2080
	v_add_u32_e32 v64, 0x80, v75
	buffer_load_dwordx4 v64, s[8:11], 0 offen lds
	s_add_i32 m0, s3, 0x30c0
	v_add_u32_e32 v64, 0x80, v77
	buffer_load_dwordx4 v64, s[8:11], 0 offen lds
	v_add3_u32 v64, s19, v67, v82
	v_add3_u32 v64, v64, s17, v69
	; asyncmark
	ds_read_b128 v[70:73], v64
	ds_read_b128 v[74:77], v64 offset:32
	ds_read_b128 v[88:91], v64 offset:64
	ds_read_b128 v[92:95], v64 offset:96
	ds_read_b128 v[96:99], v64 offset:128
	ds_read_b128 v[100:103], v64 offset:160
	ds_read_b128 v[104:107], v64 offset:192
	ds_read_b128 v[108:111], v64 offset:224
	.loc	1 28 37 is_stmt 0               ; triton_gemm.py:28:37
	s_add_i32 m0, s3, 0x81f0
	v_add_u32_e32 v64, 0x80, v79
	s_mov_b32 s22, s10
	s_mov_b32 s23, s11
	buffer_load_dwordx4 v64, s[20:23], 0 offen lds
	s_add_i32 m0, s3, 0x9230
	v_add_u32_e32 v64, 0x80, v84
	buffer_load_dwordx4 v64, s[20:23], 0 offen lds
	s_add_i32 m0, s3, 0xa270
	v_add_u32_e32 v64, 0x80, v85
	buffer_load_dwordx4 v64, s[20:23], 0 offen lds
	s_add_i32 m0, s3, 0xb2b0
	v_add_u32_e32 v64, 0x80, v86
	buffer_load_dwordx4 v64, s[20:23], 0 offen lds
	v_add3_u32 v64, s24, v67, v82
	v_add3_u32 v64, v64, s14, v69
	; asyncmark
	ds_read_b128 v[66:69], v64
	ds_read_b128 v[84:87], v64 offset:32
	ds_read_b128 v[120:123], v64 offset:128
	ds_read_b128 v[124:127], v64 offset:160
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(3)
	v_mfma_f32_32x32x16_f16 v[16:31], v[66:69], v[70:73], v[16:31]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[112:115], v64 offset:64
	ds_read_b128 v[116:119], v64 offset:96
	s_add_i32 s24, s2, 0x81f0
	s_mov_b32 s19, s2
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(3)
	v_mfma_f32_32x32x16_f16 v[32:47], v[120:123], v[70:73], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[66:69], v[96:99], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[120:123], v[96:99], v[0:15]
	v_mfma_f32_32x32x16_f16 v[16:31], v[84:87], v[74:77], v[16:31]
	s_waitcnt lgkmcnt(2)
	v_mfma_f32_32x32x16_f16 v[32:47], v[124:127], v[74:77], v[32:47]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[70:73], v64 offset:192
	ds_read_b128 v[74:77], v64 offset:224
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[48:63], v[84:87], v[100:103], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[124:127], v[100:103], v[0:15]
	s_waitcnt lgkmcnt(3)
	v_mfma_f32_32x32x16_f16 v[16:31], v[112:115], v[88:91], v[16:31]
	s_waitcnt lgkmcnt(1)
	v_mfma_f32_32x32x16_f16 v[32:47], v[70:73], v[88:91], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[112:115], v[104:107], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[70:73], v[104:107], v[0:15]
	v_mfma_f32_32x32x16_f16 v[16:31], v[116:119], v[92:95], v[16:31]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[32:47], v[74:77], v[92:95], v[32:47]
	v_mfma_f32_32x32x16_f16 v[48:63], v[116:119], v[108:111], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[74:77], v[108:111], v[0:15]
.LBB0_8:                                ; %._crit_edge
	.loc	1 0 15                          ; triton_gemm.py:0:15
	s_load_dword s2, s[4:5], 0x24
	.loc	1 28 15 is_stmt 1               ; triton_gemm.py:28:15
	s_and_b64 s[0:1], s[0:1], exec
	s_cselect_b32 s0, 1, 0
	s_cmp_lg_u32 s0, 1
	; wait_asyncmark(0)
	.loc	1 28 22 is_stmt 0               ; triton_gemm.py:28:22
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_barrier
	s_cbranch_scc1 .LBB0_10
; %bb.9:
	v_and_b32_e32 v64, 0x3c00, v65
	v_lshl_or_b32 v65, v83, 5, v64
	.loc	1 28 37                         ; triton_gemm.py:28:37
	s_lshl_b32 s0, s18, 2
	v_lshrrev_b32_e32 v64, 6, v64
	v_add3_u32 v66, s24, v65, v82
	v_add3_u32 v66, v66, s0, v64
	ds_read_b128 v[68:71], v66
	ds_read_b128 v[102:105], v66 offset:128
	.loc	1 28 22                         ; triton_gemm.py:28:22
	s_lshl_b32 s0, s16, 1
	v_add3_u32 v65, s19, v65, v82
	v_add3_u32 v64, v65, s0, v64
	ds_read_b128 v[72:75], v64
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[76:79], v66 offset:32
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[82:85], v64 offset:32
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[86:89], v66 offset:64
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[90:93], v64 offset:64
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(4)
	v_mfma_f32_32x32x16_f16 v[16:31], v[68:71], v[72:75], v[16:31]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[94:97], v66 offset:96
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[98:101], v64 offset:96
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[32:47], v[102:105], v[72:75], v[32:47]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[72:75], v66 offset:160
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(5)
	v_mfma_f32_32x32x16_f16 v[16:31], v[76:79], v[82:85], v[16:31]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[32:47], v[72:75], v[82:85], v[32:47]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[82:85], v66 offset:192
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[16:31], v[86:89], v[90:93], v[16:31]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[32:47], v[82:85], v[90:93], v[32:47]
	.loc	1 28 37                         ; triton_gemm.py:28:37
	ds_read_b128 v[90:93], v66 offset:224
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[16:31], v[94:97], v[98:101], v[16:31]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[32:47], v[90:93], v[98:101], v[32:47]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[98:101], v64 offset:128
	.loc	1 28 15                         ; triton_gemm.py:28:15
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[48:63], v[68:71], v[98:101], v[48:63]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[66:69], v64 offset:160
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[102:105], v[98:101], v[0:15]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[48:63], v[76:79], v[66:69], v[48:63]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[76:79], v64 offset:192
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[72:75], v[66:69], v[0:15]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[48:63], v[86:89], v[76:79], v[48:63]
	.loc	1 28 22                         ; triton_gemm.py:28:22
	ds_read_b128 v[86:89], v64 offset:224
	.loc	1 28 15                         ; triton_gemm.py:28:15
	v_mfma_f32_32x32x16_f16 v[0:15], v[82:85], v[76:79], v[0:15]
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 v[48:63], v[94:97], v[86:89], v[48:63]
	v_mfma_f32_32x32x16_f16 v[0:15], v[90:93], v[86:89], v[0:15]
.LBB0_10:                               ; %._crit_edge._crit_edge
	.loc	1 21 36 is_stmt 1               ; triton_gemm.py:21:36
	v_lshrrev_b32_e32 v65, 2, v81
	s_lshr_b32 s0, s18, 1
	v_or_b32_e32 v68, s0, v65
	s_lshr_b32 s0, s16, 2
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v64, v16, v17
	.loc	1 21 36                         ; triton_gemm.py:21:36
	v_and_or_b32 v16, v80, 31, s0
	.loc	1 31 14                         ; triton_gemm.py:31:14
	s_mul_i32 s0, s2, s6
	.loc	1 31 59 is_stmt 0               ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v66, v20, v21
	.loc	1 21 36 is_stmt 1               ; triton_gemm.py:21:36
	v_or_b32_e32 v17, 64, v16
	.loc	1 31 14                         ; triton_gemm.py:31:14
	v_mul_lo_u32 v20, v16, s2
	s_add_i32 s0, s0, s7
	.loc	1 21 36                         ; triton_gemm.py:21:36
	v_or_b32_e32 v71, 16, v68
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v65, v18, v19
	v_cvt_pk_f16_f32 v67, v22, v23
	.loc	1 31 14 is_stmt 0               ; triton_gemm.py:31:14
	v_mul_lo_u32 v21, v17, s2
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v16, v24, v25
	v_cvt_pk_f16_f32 v17, v26, v27
	v_cvt_pk_f16_f32 v18, v28, v29
	v_cvt_pk_f16_f32 v19, v30, v31
	.loc	1 31 14                         ; triton_gemm.py:31:14
	v_add_u32_e32 v72, s0, v20
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v64, v66
	.loc	1 21 36 is_stmt 1               ; triton_gemm.py:21:36
	v_or_b32_e32 v69, 0x50, v68
	v_or_b32_e32 v70, 64, v68
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v65, v67
	v_permlane32_swap_b32_e32 v16, v18
	v_permlane32_swap_b32_e32 v17, v19
	.loc	1 31 14 is_stmt 0               ; triton_gemm.py:31:14
	v_add_u32_e32 v73, s0, v21
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v20, v32, v33
	v_cvt_pk_f16_f32 v21, v34, v35
	v_cvt_pk_f16_f32 v22, v36, v37
	v_cvt_pk_f16_f32 v23, v38, v39
	v_cvt_pk_f16_f32 v24, v40, v41
	v_cvt_pk_f16_f32 v25, v42, v43
	v_cvt_pk_f16_f32 v26, v44, v45
	v_cvt_pk_f16_f32 v27, v46, v47
	v_cvt_pk_f16_f32 v0, v0, v1
	v_cvt_pk_f16_f32 v1, v2, v3
	v_cvt_pk_f16_f32 v2, v4, v5
	v_cvt_pk_f16_f32 v4, v8, v9
	.loc	1 31 5                          ; triton_gemm.py:31:5
	s_and_b32 s13, s13, 0xffff
	s_mov_b32 s15, 0x27000
	v_add_lshl_u32 v8, v72, v68, 1
	s_mov_b32 s14, 0x7ffffffe
	v_add_lshl_u32 v9, v72, v71, 1
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v28, v48, v49
	v_cvt_pk_f16_f32 v29, v50, v51
	v_cvt_pk_f16_f32 v30, v52, v53
	v_cvt_pk_f16_f32 v31, v54, v55
	v_cvt_pk_f16_f32 v32, v56, v57
	v_cvt_pk_f16_f32 v33, v58, v59
	v_cvt_pk_f16_f32 v34, v60, v61
	v_cvt_pk_f16_f32 v35, v62, v63
	v_permlane32_swap_b32_e32 v20, v22
	v_permlane32_swap_b32_e32 v21, v23
	v_permlane32_swap_b32_e32 v24, v26
	v_permlane32_swap_b32_e32 v25, v27
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[64:67], v8, s[12:15], 0 offen
	v_add_lshl_u32 v8, v72, v70, 1
	buffer_store_dwordx4 v[16:19], v9, s[12:15], 0 offen
	v_add_lshl_u32 v9, v72, v69, 1
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_cvt_pk_f16_f32 v3, v6, v7
	v_cvt_pk_f16_f32 v5, v10, v11
	v_cvt_pk_f16_f32 v6, v12, v13
	v_cvt_pk_f16_f32 v7, v14, v15
	v_permlane32_swap_b32_e32 v28, v30
	v_permlane32_swap_b32_e32 v29, v31
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[20:23], v8, s[12:15], 0 offen
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v32, v34
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[24:27], v9, s[12:15], 0 offen
	v_add_lshl_u32 v8, v73, v68, 1
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v33, v35
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[28:31], v8, s[12:15], 0 offen
	v_add_lshl_u32 v9, v73, v71, 1
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v0, v2
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[32:35], v9, s[12:15], 0 offen
	v_add_lshl_u32 v8, v73, v70, 1
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v1, v3
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[0:3], v8, s[12:15], 0 offen
	v_add_lshl_u32 v9, v73, v69, 1
	.loc	1 31 59                         ; triton_gemm.py:31:59
	v_permlane32_swap_b32_e32 v4, v6
	v_permlane32_swap_b32_e32 v5, v7
	.loc	1 31 5                          ; triton_gemm.py:31:5
	buffer_store_dwordx4 v[4:7], v9, s[12:15], 0 offen
	.loc	1 19 1 is_stmt 1                ; triton_gemm.py:19:1
	s_endpgm
.Ltmp2:
.Lfunc_end0:
	.size	gemm, .Lfunc_end0-gemm
	.cfi_endproc
	.section	.rodata,"a",@progbits
	.p2align	6, 0x0
	.amdhsa_kernel gemm
		.amdhsa_group_segment_fixed_size 0
		.amdhsa_private_segment_fixed_size 0
		.amdhsa_kernarg_size 312
		.amdhsa_user_sgpr_count 16
		.amdhsa_user_sgpr_dispatch_ptr 1
		.amdhsa_user_sgpr_queue_ptr 1
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 1
		.amdhsa_user_sgpr_kernarg_preload_length 8
		.amdhsa_user_sgpr_kernarg_preload_offset 0
		.amdhsa_user_sgpr_private_segment_size 0
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_enable_private_segment 0
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 1
		.amdhsa_system_sgpr_workgroup_id_z 1
		.amdhsa_system_sgpr_workgroup_info 0
		.amdhsa_system_vgpr_workitem_id 2
		.amdhsa_next_free_vgpr 138
		.amdhsa_next_free_sgpr 27
		.amdhsa_accum_offset 140
		.amdhsa_reserve_vcc 1
		.amdhsa_reserve_xnack_mask 1
		.amdhsa_float_round_mode_32 0
		.amdhsa_float_round_mode_16_64 0
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_fp16_overflow 0
		.amdhsa_tg_split 0
		.amdhsa_exception_fp_ieee_invalid_op 0
		.amdhsa_exception_fp_denorm_src 0
		.amdhsa_exception_fp_ieee_div_zero 0
		.amdhsa_exception_fp_ieee_overflow 0
		.amdhsa_exception_fp_ieee_underflow 0
		.amdhsa_exception_fp_ieee_inexact 0
		.amdhsa_exception_int_div_zero 0
	.end_amdhsa_kernel
	.text
                                        ; -- End function
	.set .Lgemm.num_vgpr, 138
	.set .Lgemm.num_agpr, 0
	.set .Lgemm.numbered_sgpr, 27
	.set .Lgemm.num_named_barrier, 0
	.set .Lgemm.private_seg_size, 0
	.set .Lgemm.uses_vcc, 1
	.set .Lgemm.uses_flat_scratch, 0
	.set .Lgemm.has_dyn_sized_stack, 0
	.set .Lgemm.has_recursion, 0
	.set .Lgemm.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Kernel info:
; codeLenInByte = 4256
; TotalNumSgprs: 33
; NumVgprs: 138
; NumAgprs: 0
; TotalNumVgprs: 138
; ScratchSize: 0
; MemoryBound: 0
; FloatMode: 240
; IeeeMode: 1
; LDSByteSize: 0 bytes/workgroup (compile time only)
; SGPRBlocks: 4
; VGPRBlocks: 17
; NumSGPRsForWavesPerEU: 33
; NumVGPRsForWavesPerEU: 138
; AccumOffset: 140
; Occupancy: 3
; WaveLimiterHint : 0
; COMPUTE_PGM_RSRC2:SCRATCH_EN: 0
; COMPUTE_PGM_RSRC2:USER_SGPR: 16
; COMPUTE_PGM_RSRC2:TRAP_HANDLER: 0
; COMPUTE_PGM_RSRC2:TGID_X_EN: 1
; COMPUTE_PGM_RSRC2:TGID_Y_EN: 1
; COMPUTE_PGM_RSRC2:TGID_Z_EN: 1
; COMPUTE_PGM_RSRC2:TIDIG_COMP_CNT: 2
; COMPUTE_PGM_RSRC3_GFX90A:ACCUM_OFFSET: 34
; COMPUTE_PGM_RSRC3_GFX90A:TG_SPLIT: 0
	.text
	.p2alignl 6, 3212836864
	.fill 256, 4, 3212836864
	.section	.AMDGPU.gpr_maximums,"",@progbits
	.set amdgpu.max_num_vgpr, 0
	.set amdgpu.max_num_agpr, 0
	.set amdgpu.max_num_sgpr, 0
	.set amdgpu.max_num_named_barrier, 0
	.text
	.section	.debug_abbrev,"",@progbits
	.byte	1                               ; Abbreviation Code
	.byte	17                              ; DW_TAG_compile_unit
	.byte	0                               ; DW_CHILDREN_no
	.byte	37                              ; DW_AT_producer
	.byte	14                              ; DW_FORM_strp
	.byte	19                              ; DW_AT_language
	.byte	5                               ; DW_FORM_data2
	.byte	3                               ; DW_AT_name
	.byte	14                              ; DW_FORM_strp
	.byte	16                              ; DW_AT_stmt_list
	.byte	23                              ; DW_FORM_sec_offset
	.byte	27                              ; DW_AT_comp_dir
	.byte	14                              ; DW_FORM_strp
	.ascii	"\341\177"                      ; DW_AT_APPLE_optimized
	.byte	25                              ; DW_FORM_flag_present
	.byte	17                              ; DW_AT_low_pc
	.byte	1                               ; DW_FORM_addr
	.byte	18                              ; DW_AT_high_pc
	.byte	6                               ; DW_FORM_data4
	.byte	0                               ; EOM(1)
	.byte	0                               ; EOM(2)
	.byte	0                               ; EOM(3)
	.section	.debug_info,"",@progbits
.Lcu_begin0:
	.long	.Ldebug_info_end0-.Ldebug_info_start0 ; Length of Unit
.Ldebug_info_start0:
	.short	4                               ; DWARF version number
	.long	.debug_abbrev                   ; Offset Into Abbrev. Section
	.byte	8                               ; Address Size (in bytes)
	.byte	1                               ; Abbrev [1] 0xb:0x1f DW_TAG_compile_unit
	.long	.Linfo_string0                  ; DW_AT_producer
	.short	2                               ; DW_AT_language
	.long	.Linfo_string1                  ; DW_AT_name
	.long	.Lline_table_start0             ; DW_AT_stmt_list
	.long	.Linfo_string2                  ; DW_AT_comp_dir
                                        ; DW_AT_APPLE_optimized
	.quad	.Lfunc_begin0                   ; DW_AT_low_pc
	.long	.Lfunc_end0-.Lfunc_begin0       ; DW_AT_high_pc
.Ldebug_info_end0:
	.section	.debug_str,"MS",@progbits,1
.Linfo_string0:
	.asciz	"triton"                        ; string offset=0 ; triton
.Linfo_string1:
	.asciz	"triton_gemm.py"                ; string offset=7 ; triton_gemm.py
.Linfo_string2:
	.asciz	"examples"           ; string offset=22 ; examples
	.section	".note.GNU-stack","",@progbits
	.amdgpu_metadata
---
amdhsa.kernels:
  - .agpr_count:     0
    .args:
      - .address_space:  global
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         8
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         16
        .size:           8
        .value_kind:     global_buffer
      - .offset:         24
        .size:           4
        .value_kind:     by_value
      - .offset:         28
        .size:           4
        .value_kind:     by_value
      - .offset:         32
        .size:           4
        .value_kind:     by_value
      - .offset:         36
        .size:           4
        .value_kind:     by_value
      - .address_space:  global
        .offset:         40
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         48
        .size:           8
        .value_kind:     global_buffer
      - .offset:         56
        .size:           4
        .value_kind:     hidden_block_count_x
      - .offset:         60
        .size:           4
        .value_kind:     hidden_block_count_y
      - .offset:         64
        .size:           4
        .value_kind:     hidden_block_count_z
      - .offset:         68
        .size:           2
        .value_kind:     hidden_group_size_x
      - .offset:         70
        .size:           2
        .value_kind:     hidden_group_size_y
      - .offset:         72
        .size:           2
        .value_kind:     hidden_group_size_z
      - .offset:         74
        .size:           2
        .value_kind:     hidden_remainder_x
      - .offset:         76
        .size:           2
        .value_kind:     hidden_remainder_y
      - .offset:         78
        .size:           2
        .value_kind:     hidden_remainder_z
      - .offset:         96
        .size:           8
        .value_kind:     hidden_global_offset_x
      - .offset:         104
        .size:           8
        .value_kind:     hidden_global_offset_y
      - .offset:         112
        .size:           8
        .value_kind:     hidden_global_offset_z
      - .offset:         120
        .size:           2
        .value_kind:     hidden_grid_dims
      - .offset:         136
        .size:           8
        .value_kind:     hidden_hostcall_buffer
      - .offset:         144
        .size:           8
        .value_kind:     hidden_multigrid_sync_arg
      - .offset:         152
        .size:           8
        .value_kind:     hidden_heap_v1
      - .offset:         160
        .size:           8
        .value_kind:     hidden_default_queue
      - .offset:         168
        .size:           8
        .value_kind:     hidden_completion_action
      - .offset:         176
        .size:           4
        .value_kind:     hidden_dynamic_lds_size
      - .offset:         256
        .size:           8
        .value_kind:     hidden_queue_ptr
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 312
    .max_flat_workgroup_size: 256
    .name:           gemm
    .private_segment_fixed_size: 0
    .sgpr_count:     33
    .sgpr_spill_count: 0
    .symbol:         gemm.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count:     138
    .vgpr_spill_count: 0
    .wavefront_size: 64
amdhsa.target:   amdgpu9.50-amd-amdhsa-unknown-gfx950
amdhsa.version:
  - 1
  - 2
...

	.end_amdgpu_metadata
	.section	.debug_line,"",@progbits
.Lline_table_start0:
