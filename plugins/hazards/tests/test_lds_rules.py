"""The rules of `LdsBarriers`, one small kernel each. Threads have their number times 4 in v1."""

import pytest
from lds_kernels import findings, framed

BARRIER = "s_barrier_signal -1\ns_barrier_wait -1"
COPY = "global_load_async_to_lds_b32"


def check(body, cpu="gfx1250", **launch):
    """v2 is v1 of the same lane in another wave, s4 and s5 are arguments, and v5 is data."""
    other = 256 if cpu.startswith("gfx9") else 128
    start = f"v_lshlrev_b32 v1, 2, v0\nv_xor_b32 v2, {other}, v1\ns_load_dwordx2 s[4:5], s[0:1], 0"
    return findings(framed(cpu, f"{start}\nglobal_load_dword v5, v1, s[2:3]\n{body}", **launch))


def verdict(body, cpu="gfx1250", **launch):
    return [each.severity for each in check(body, cpu, **launch)]


def across(first, second, **launch):
    return verdict(f"{first}\n{BARRIER}\n{second}", **launch)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("ds_store_b32 v1, v5", "ds_load_b32 v6, v2", ["error"]),
        ("ds_store_b32 v1, v5", "ds_store_b32 v2, v5", ["error"]),
        ("ds_store_b32 v1, v5", "ds_load_b32 v6, v1", []),
        ("ds_load_b32 v6, v1", "ds_load_b32 v7, v2", []),
        ("ds_add_u32 v1, v5", "ds_add_u32 v2, v5", []),
        ("ds_add_rtn_u32 v6, v1, v5", "ds_load_b32 v7, v2", ["error"]),
        ("ds_bpermute_b32 v6, v1, v5", "ds_store_b32 v2, v5", []),
        ("ds_store_b32 v1, v5", "ds_load_u8 v6, v2 offset:512", []),
        ("ds_store_b8 v1, v5", "ds_load_u8 v6, v2 offset:1", []),
        ("ds_store_b16 v1, v5", "ds_load_u8 v6, v2 offset:1", ["error"]),
        ("ds_store_2addr_b32 v1, v5, v5 offset1:200", "ds_load_b32 v6, v2 offset:1200", ["error"]),
        ("ds_store_2addr_stride64_b32 v1, v5, v5 offset1:8", "ds_load_b32 v6, v2 offset:2*1024", ["error"]),
        ("ds_store_2addr_stride64_b32 v1, v5, v5 offset1:8", "ds_load_b32 v6, v2 offset:1024", []),
        ("s_mov_b32 m0, 512\nds_store_addtid_b32 v5", "ds_load_b32 v6, v1 offset:512", ["error"]),
        ("global_store_async_from_lds_b32 v5, v1, s[2:3]", "ds_store_b32 v2, v5", ["error"]),
        ("global_store_async_from_lds_b32 v5, v1, s[2:3]", "ds_load_b32 v6, v2", []),
    ],
)
def test_accesses_race_if_they_share_a_byte_and_their_order_matters(first, second, expected):
    assert across(first, second) == expected


def test_one_wave_races_only_with_its_own_copies():
    assert across("ds_store_b32 v1, v5", "ds_load_b32 v6, v1 offset:4", threads=32) == []
    [finding] = check(f"{COPY} v1, v1, s[2:3]\n{COPY} v1, v1, s[2:3] offset:512\nds_load_b32 v6, v1", threads=32)
    assert (finding.severity, finding.code) == ("error", "lds-own-copy")
    assert "s_wait_asynccnt 0x1" in finding.message


def test_a_copy_out_of_lds_must_wait_for_the_waves_own_store():
    store = "global_store_async_from_lds_b32 v5, v1, s[2:3]"
    assert verdict(f"ds_store_b32 v1, v5\n{store}") == ["error"]
    assert verdict(f"ds_store_b32 v1, v5\ns_wait_dscnt 0\n{store}") == []


def test_a_wait_between_signal_and_wait_comes_too_late():
    body = "ds_store_b32 v1, v5\ns_barrier_signal -1\ns_wait_dscnt 0\ns_barrier_wait -1\n{}\nds_load_b32 v6, v2"
    assert verdict(body.format("")) == ["error"]
    assert verdict(body.format(BARRIER)) == []


def test_scalar_loads_do_not_count_towards_finishing_an_lds_write():
    body = "ds_write_b32 v1, v5\n{}\ns_waitcnt lgkmcnt(1)\ns_barrier\nds_read_b32 v6, v2"
    assert verdict(body.format("s_load_dword s9, s[0:1], 0"), "gfx942") == ["error"]
    assert verdict(body.format("ds_swizzle_b32 v7, v5"), "gfx942") == []


def test_a_read_in_flight_is_a_doubt_on_cdna():
    assert verdict("ds_read_b32 v6, v1\ns_barrier\nds_write_b32 v2, v5", "gfx950") == ["warning"]


@pytest.mark.parametrize(("offset", "expected"), [(1020, ["error"]), (1024, [])])
def test_a_wide_direct_load_fills_16_bytes_a_lane_from_m0(offset, expected):
    load = "s_mov_b32 m0, 0x10000\nbuffer_load_dwordx4 v1, s[8:11], 0 offen lds"
    assert verdict(f"{load}\nv_mov_b32 v3, 0x10000\nds_read_b32 v6, v3 offset:{offset}", "gfx950") == expected


@pytest.mark.parametrize(("control", "offset", "expected"), [(1, 556, ["error"]), (1, 560, []), (0, 0, [])])
def test_a_tensor_copy_fills_its_padded_tile(control, offset, expected):
    # Four rows of 64 halves, with 16 bytes after each 128. The tensor's own size is an argument.
    descriptor = f"s_mov_b32 s12, {control}\ns_mov_b32 s13, 0\ns_mov_b32 s16, 0x7110000\ns_mov_b32 s20, 4"
    copy = "s_lshr_b32 s19, s4, 16\ns_or_b32 s19, s19, 0x400000\ntensor_load_to_lds s[12:15], s[16:23]"
    assert verdict(f"{descriptor}\n{copy}\nv_mov_b32 v3, {offset}\nds_load_b32 v6, v3") == expected


def test_a_tensor_copy_of_unknown_size_may_reach_what_lies_above_it():
    copy = (
        "s_load_b256 s[16:23], s[0:1], 64\ns_mov_b32 s12, 1\ns_mov_b32 s13, 4096\ntensor_load_to_lds s[12:15], s[16:23]"
    )
    assert [verdict(f"{copy}\nds_load_b32 v6, v1 offset:{offset}") for offset in (0, 4096, 8192)] == [
        [],
        ["error"],
        ["warning"],
    ]


@pytest.mark.parametrize(("offset", "expected"), [(0, ["error"]), (512, [])])
def test_addresses_may_share_an_unknown_base(offset, expected):
    based = "v_add_nc_u32 v1, s4, v1\nv_add_nc_u32 v2, s4, v2"
    assert across(f"{based}\nds_store_b32 v1, v5", f"ds_load_b32 v6, v2 offset:{offset}") == expected


def test_buffers_that_meet_for_some_arguments_are_a_doubt():
    assert across("ds_store_b32 v1, v5", "v_add_nc_u32 v2, s4, v2\nds_load_b32 v6, v2") == ["warning"]


@pytest.mark.parametrize(("mask", "expected"), [(-1, ["warning"]), (0x3FC, [])])
def test_an_address_from_data_is_a_doubt_within_its_bounds(mask, expected):
    reads = f"v_and_b32 v3, {mask}, v5\nds_load_b32 v6, v3\nds_load_b32 v7, v3"
    assert across("ds_store_b32 v1, v5 offset:1024", reads) == expected


@pytest.mark.parametrize(("choices", "expected"), [("v1, s9", []), ("s9, v1", ["error"])])
def test_lanes_that_a_copy_leaves_out_may_be_filled_in_meanwhile(choices, expected):
    copy = f"s_brev_b32 s9, -2\nv_cmp_lt_i32 s8, v5, s4\nv_cndmask_b32 v3, s9, v1, s8\n{COPY} v3, v1, s[2:3]"
    assert verdict(f"{copy}\nv_cndmask_b32 v4, {choices}, s8\nds_store_b32 v4, v5") == expected


@pytest.mark.parametrize(
    ("spill", "reload"),
    [
        ("scratch_store_b32 off, v2, off offset:8", "scratch_load_b32 v3, off, off offset:8"),
        ("v_readfirstlane_b32 s9, v2\nv_writelane_b32 v9, s9, 3", "v_readlane_b32 s8, v9, 3\nv_mov_b32 v3, s8"),
        ("v_dual_mov_b32 v8, 0 :: v_dual_add_nc_u32 v9, 4, v2", "v_sub_nc_u32 v3, v9, 4"),
    ],
)
def test_an_address_survives_a_spill(spill, reload):
    for offset, expected in ((0, ["error"]), (512, [])):
        assert across(f"{spill}\nds_store_b32 v1, v5", f"{reload}\nds_load_b32 v6, v3 offset:{offset}") == expected


@pytest.mark.parametrize(("tiles", "expected"), [(2, []), (0, ["error"])])
def test_a_path_that_no_arguments_take_is_not_blamed(tiles, expected):
    body = f"""
        ds_store_b32 v1, v5
        s_cmp_lt_i32 s4, 128
        s_cbranch_scc1 .Lshort
        s_wait_dscnt 0
        .Lshort:
        {BARRIER}
        s_ashr_i32 s8, s4, 6
        s_cmp_lt_i32 s8, {tiles}
        s_cbranch_scc1 .Lend
        ds_load_b32 v6, v2
        .Lend:"""
    assert verdict(body) == expected


def test_code_that_no_sample_reaches_is_a_doubt():
    guard = "s_mul_i32 s8, s4, 7\ns_cmp_lg_u32 s8, 7 * 123457\ns_cbranch_scc1 .Lend"
    assert across(f"{guard}\nds_store_b32 v1, v5", "ds_load_b32 v6, v2\n.Lend:") == ["warning"]


@pytest.mark.parametrize(("wait", "expected"), [("", ["error"]), ("s_wait_dscnt 0", [])])
def test_waves_may_meet_at_different_barrier_instructions(wait, expected):
    part = "s_bfe_u32 s8, ttmp8, 0x50019\ns_bitcmp1_b32 s8, 0\ns_cbranch_scc1 .Lodd"
    even = f"ds_store_b32 v1, v5\n{wait}\n{BARRIER}\ns_endpgm"
    assert verdict(f"{part}\n{even}\n.Lodd:\n{BARRIER}\nds_load_b32 v6, v2") == expected


@pytest.mark.parametrize("choice", ["", "s_load_b32 s9, s[0:1], s8\ns_cmp_eq_u32 s9, 0\ns_cbranch_scc1 .Lon\n.Lon:"])
@pytest.mark.parametrize(("trips", "expected"), [(200, ["error"]), (201, [])])
def test_a_loop_of_known_length_is_followed_to_its_end(choice, trips, expected):
    loop = f"""
        s_mov_b32 s8, 0
        .Lloop:
        {choice}
        v_xor_b32 v1, 0x1000, v1
        s_add_co_u32 s8, s8, 1
        s_cmp_lt_u32 s8, {trips}
        s_cbranch_scc1 .Lloop"""
    assert across(f"{loop}\nds_store_b32 v1, v5", "ds_load_b32 v6, v2") == expected


def test_code_below_a_loop_that_is_too_long_is_a_doubt():
    loop = "s_mov_b32 s8, 0\n.Lloop:\ns_add_co_u32 s8, s8, 1\ns_cmp_lt_u32 s8, 0x7000000\ns_cbranch_scc1 .Lloop"
    [finding] = check(f"{loop}\nds_store_b32 v1, v5\n{BARRIER}\nds_load_b32 v6, v2")
    assert (finding.severity, finding.code) == ("warning", "lds-unreached")


def test_the_default_bound_on_the_workgroup_proves_nothing_about_its_later_waves():
    accesses = ("ds_store_b32 v1, v5", "ds_load_b32 v6, v1 offset:1024")
    assert across(*accesses, threads=256) == []
    assert across(*accesses, threads=1024) == ["warning"]
    assert across(*accesses, threads=1024, metadata=".reqd_workgroup_size: [1024, 1, 1]") == ["error"]


def test_thread_numbers_follow_the_workgroups_shape():
    accesses = ("v_bfe_u32 v3, v0, 10, 10\nv_lshlrev_b32 v3, 2, v3\nds_store_b32 v3, v5", "ds_load_b32 v6, v3")
    assert across(*accesses, metadata=".reqd_workgroup_size: [32, 4, 1]") == []
    assert across(*accesses, metadata=".reqd_workgroup_size: [64, 2, 1]") == ["error"]
    assert across(*accesses) == ["warning"]


def test_a_call_may_hold_the_wait():
    assert across("ds_store_b32 v1, v5\ns_swap_pc_i64 s[30:31], s[8:9]", "ds_load_b32 v6, v2") == []


@pytest.mark.parametrize(
    "odd",
    [
        "v_add_nc_u32 v1, v2",
        "v_cndmask_b32 v1, v2",
        "v_and_or_b32 v1, 1, 2, 3, 4",
        "v_mov_b32 v1, v[nowhere]",
        "v_mov_b32 v1, nowhere",
        "v_cmpx_eq_u32 v1",
        "v_add_co_u32 v1, s8",
        "s_and_saveexec_b32 s8",
        "s_lshl_b64 s[8:9], 1\nv_mov_b32 v1, s9",
        "s_cselect_b32 s8, 1\nv_mov_b32 v1, s8",
        "ds_store_b32",
        "ds_store_b32 v1, v5 offset:nowhere",
        "tensor_load_to_lds s[12:15]",
        "v_mul_f32 v1, 1e38, 0x7f000000",
        "v_rcp_f32 v1, 1",
        "v_mov_b32 v1, 999999999999999999999999999999999999999999999.0",
    ],
)
def test_a_malformed_instruction_does_not_hide_a_race(odd):
    assert "error" in across(
        f"v_mov_b32 v3, v1\n{odd}\nds_store_b32 v1, v5 offset:2048\ns_mov_b32 exec_lo, -1\nds_store_b32 v3, v5",
        "ds_load_b32 v6, v2",
    )


def test_the_last_wave_may_have_lanes_off():
    accesses = ("ds_store_b32 v1, v5", "v_mov_b32 v3, 48 * 4\nds_load_b32 v6, v3")
    assert across(*accesses, threads=48) == []
    assert across(*accesses, threads=49) == ["error"]


def test_a_kernel_needs_no_metadata():
    text = framed("gfx1250", f"v_lshlrev_b32 v1, 2, v0\nds_store_b32 v1, v0\n{BARRIER}\nds_load_b32 v6, v1 offset:4")
    assert [each.severity for each in findings(text.partition(".amdgpu_metadata")[0])] == ["error"]


@pytest.mark.parametrize(
    "unfollowed", ["s_barrier_wait -3", "ds_atomic_barrier_arrive_rtn_b64 v[8:9], v1, v[8:9] offset:4096"]
)
def test_synchronisation_that_is_not_followed_leaves_a_doubt(unfollowed):
    assert across(f"{unfollowed}\nds_store_b32 v1, v5", "ds_load_b32 v6, v2") == ["warning"]


def test_a_named_barrier_orders_only_what_has_finished():
    body = "s_barrier_join 1\nds_store_b32 v1, v5\n{}\ns_barrier_signal 1\ns_barrier_wait 1\nds_load_b32 v6, v2"
    assert [verdict(body.format(wait)) for wait in ("", "s_wait_dscnt 0")] == [["error"], []]


@pytest.mark.parametrize(
    ("above", "below", "wait", "expected"),
    [(2, 2, "", ["error"]), (6, 6, "", ["warning"]), (0, 12, "", ["warning"]), (6, 6, "s_waitcnt vmcnt(1)", ["error"])],
)
def test_a_missing_wait_that_timing_hides_is_a_warning_but_a_wrong_count_is_not(above, below, wait, expected):
    load, pause = "s_mov_b32 m0, 256\nglobal_load_lds_dword v1, s[2:3]", "s_nop 15\n"
    body = f"{load}\n{pause * above}v_mov_b32 v3, 256\n{wait}\ns_barrier\n{pause * below}ds_read_b32 v6, v3"
    assert verdict(body, "gfx950")[:1] == expected
