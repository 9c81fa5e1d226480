"""`LdsBarriers` on the corpora, and against a brute-force model."""

import judges
import lds_kernels
import lds_model
import pytest
from lds_kernels import findings

import wavepass

PAIRS = {
    "direct_to_lds_last_tile": ("global_load_lds_dword at line 24", "s_waitcnt vmcnt(0)"),
    "lds_reads_open_at_barrier": ("ds_load_b32 at line 19", "s_wait_dscnt 0x0"),
    "lds_store_open_at_barrier": ("ds_store_b32 at line 15", "s_wait_dscnt 0x0"),
    "tensor_wait_missing": ("tensor_load_to_lds at line 27", "s_wait_tensorcnt 0x0"),
    "cluster_load_not_drained": ("tensor_load_to_lds at line 19", "s_wait_tensorcnt 0x0"),
}
KERNELS = [path for folder in ("triton", "cdna", "library") for path in judges.corpus(f"{folder}/*.s")]


@pytest.mark.parametrize("name", PAIRS)
def test_a_fault_is_reported_once_at_its_line_with_its_fix(name):
    text = judges.reference(f"corpus/hazards/bad_{name}.s").read_text()
    [finding] = findings(text)
    assert finding.severity == "error"
    assert "; FAULT" in text.splitlines()[finding.line - 1]
    assert all(words in finding.message for words in PAIRS[name])


@pytest.mark.parametrize("path", [*judges.corpus("hazards/good_*.s"), *KERNELS])
def test_correct_kernels_are_silent(path):
    assert findings(wavepass.load(judges.reference(path))) == []


@pytest.mark.parametrize(
    ("path", "wait", "weaker"),
    [
        ("cdna/ring_f16_256_w4_gfx950.s", "s_waitcnt vmcnt(16)", "s_waitcnt vmcnt(17)"),
        ("triton/tdm_cluster2_nosync_gfx1250.s", "s_wait_tensorcnt 0x4", "s_wait_tensorcnt 0x5"),
        ("cdna/gemm_f16_128_w4_gfx1201.s", "s_wait_loadcnt_dscnt 0x0", "s_wait_loadcnt_dscnt 0x1"),
    ],
)
def test_a_count_one_too_high_is_an_error_that_gives_the_right_one(path, wait, weaker):
    found = findings(judges.reference(f"corpus/{path}").read_text().replace(wait, weaker))
    assert found
    assert all(each.severity == "error" and wait.replace("loadcnt_", "") in each.message for each in found)


def test_the_command_names_the_constraint():
    done = judges.wavepass("check", judges.reference("corpus/hazards/bad_lds_store_open_at_barrier.s"))
    assert done.returncode == 1
    [line] = [line for line in (done.stdout + done.stderr).splitlines() if "[LdsBarriers]" in line]
    assert ":16: error: " in line


@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_random_kernels_are_judged_as_by_brute_force(first_seed):
    verdicts = set()
    for seed in range(first_seed, first_seed + 30):
        kernel = lds_kernels.random_kernel(seed)
        races = lds_model.races(kernel)
        is_doubt = races == {"read"} and kernel.cpu.startswith("gfx9")
        expected = "warning" if is_doubt else "error" if races else None
        assert min((each.severity for each in findings(lds_kernels.assembly(kernel))), default=None) == expected, seed
        verdicts.add(expected)
    assert verdicts >= {"error", None}


@pytest.mark.parametrize("axis", ["lines", "branches", "loops"])
def test_a_fault_at_the_end_of_a_long_kernel_is_found(axis):
    text = lds_kernels.long_kernel(axis, 40)
    assert findings(text) == []
    above, _, below = text.rpartition("vmcnt(1)")
    [finding] = findings(f"{above}vmcnt(2){below}")
    assert (finding.severity, finding.line) == ("error", above.count("\n") + 3)
