import pytest
from mir_loops import HALVES, LDS_LOAD, WMMA, module

from wavepass.testing import run_pass


def tile(middle="", loads=True):
    """Twelve fragments, loaded in the worst order for the WMMAs that follow `middle`."""
    lines = ["%0:vgpr_32 = IMPLICIT_DEF", "%9:vreg_256_align2 = IMPLICIT_DEF"]
    for index, half in enumerate(HALVES):
        for n in range(12, 0, -1):
            value = LDS_LOAD.format("%0", 32 * n + 16 * index) if loads else "IMPLICIT_DEF"
            lines.append(f"{'undef ' * (not index)}%{n + 10}.{half}:vreg_256_align2 = {value}")
    lines += [middle] if middle else []
    lines += [
        f"early-clobber %9:vreg_256_align2 = {WMMA.format(a=f'%{n + 10}', b='%11', c='%9')}" for n in range(1, 13)
    ]
    body = "  bb.0:\n" + "".join(f"    {line}\n" for line in [*lines, "S_ENDPGM 0, implicit %9"])
    return module({"k": body}, '"amdgpu-expert-scheduling-mode"="true" "amdgpu-waves-per-eu"="1,8"')


def test_the_plain_tile_is_scheduled():
    assert run_pass(tile(), "wmma-sched").steps("scheduled")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (tile().replace("gfx1250", "gfx950"), "unsupported-target"),
        (tile().replace('"target-cpu"="gfx1250"', ""), "no-target"),
        (tile().replace("V_WMMA", "V_DOT"), "no-wmma"),
        (tile(loads=False), "no-lds-load"),
        (tile("SCHED_GROUP_BARRIER 256, 2, 0"), "author-schedule"),
        (tile("IGLP_OPT 0"), "author-schedule"),
        (tile('INLINEASM &"ds_load_b32 v0, v0", 1\n    S_WAIT_DSCNT 0'), "author-waits"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
@pytest.mark.parametrize("strategy", ["best", "upstream"])
def test_it_declines_and_says_why(text, reason, strategy):
    outcome = run_pass(text, f"wmma-sched<strategy={strategy}>")
    assert not outcome.changed
    assert [event["reason"] for event in outcome.steps("skipped")] == [reason]


@pytest.mark.parametrize(
    ("wall", "reason"),
    [("SCHED_BARRIER 4", "sched-barrier"), ("S_FUTURE_THING 1", "unknown-opcode"), ('INLINEASM &"", 1', "inline-asm")],
)
def test_nothing_crosses_a_wall(wall, reason):
    outcome = run_pass(tile(wall), "wmma-sched")
    above, _, below = outcome.text.partition(wall)
    assert "V_WMMA" not in above
    assert "DS_READ" not in below
    assert outcome.steps("wall", reason=reason)


def test_a_second_run_has_nothing_to_gain():
    again = run_pass(run_pass(tile(), "wmma-sched").text, "wmma-sched")
    assert not again.changed
    assert again.steps("skipped", reason="nothing-to-gain")


def test_comments_and_debug_values_stay_with_their_instructions():
    line = f"undef %11.{HALVES[0]}"
    text = tile().replace(line, f"; première\n    {line}").replace("    %11.", "    DBG_VALUE %12, $noreg\n    %11.")
    result = run_pass(text, "wmma-sched").text.splitlines()
    assert f"%11.{HALVES[0]}" in result[result.index("    ; première") + 1]
    assert f"%12.{HALVES[1]}" in result[result.index("    DBG_VALUE %12, $noreg") - 1]


@pytest.mark.parametrize("save", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text.rstrip()])
def test_how_the_file_was_saved_does_not_matter(save):
    assert run_pass(save(tile()), "wmma-sched").text.splitlines() == run_pass(tile(), "wmma-sched").text.splitlines()
