"""What is kept, on kernels in which the pass `swap` does a known good or harm to each loop."""

import json
import re
from pathlib import Path

import judges
import pytest
from toolchain_code import PASSES

import wavepass_toolchain
from wavepass.cli import main
from wavepass_toolchain.choice.reasons import REASONS

KERNEL = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @NAME(ptr addrspace(1) %p, <4 x half> %x, i32 %n) "amdgpu-flat-work-group-size"="256,256" {
entry:
  %small = alloca i32, addrspace(5)
  %large = alloca [16 x i32], addrspace(5)
  ENTRY
  br label %first
first:
  %i = phi i32 [0, %entry], [%i.next, %first]
  %a = phi <4 x float> [zeroinitializer, %entry], [%a.next, %first]
  %a.next = call <4 x float> MFMA(<4 x half> %x, <4 x half> %x, <4 x float> %a, i32 0, i32 0, i32 0)
  FIRST
  %i.next = add i32 %i, 1
  %i.more = icmp slt i32 %i.next, %n
  br i1 %i.more, label %first, label %second
second:
  %j = phi i32 [0, %first], [%j.next, %second]
  %b = phi <4 x float> [%a.next, %first], [%b.next, %second]
  %b.next = call <4 x float> MFMA(<4 x half> %x, <4 x half> %x, <4 x float> %b, i32 0, i32 0, i32 0)
  SECOND
  %j.next = add i32 %j, 1
  %j.more = icmp slt i32 %j.next, %n
  br i1 %j.more, label %second, label %exit
exit:
  store <4 x float> %b.next, ptr addrspace(1) %p
  ret void
}
""".replace("MFMA", "@llvm.amdgcn.mfma.f32.16x16x16f16")

NOTHING = 'call void asm sideeffect "", ""()'
MANY_VGPRS = 'call void asm sideeffect "", "~{v250}"()'
HAZARD = r'call void asm sideeffect "v_rcp_f32 v20, v21\0Av_mul_f32 v21, v20, v20", "~{v20},~{v21}"()'
ALL_THE_LDS = 64 * 1024


def idle(nops):
    return 'call void asm sideeffect "' + r"s_nop 15\0A" * nops + '", ""()'


def spill(where):
    return f"store volatile i32 1, ptr addrspace(5) %{where}"


def kernel(name="k", **changes):
    """Each change is what a place holds before and after the pass."""
    text = KERNEL.replace("NAME", name)
    for place in ("entry", "first", "second"):
        text = text.replace(place.upper(), " ; becomes ".join(changes.get(place, [NOTHING])))
    return text


@pytest.fixture
def judge(tmp_path, monkeypatch, capfd):
    """Returns the last verdict, with what was said and written."""
    monkeypatch.chdir(tmp_path)

    def judge(text, *arguments, pipeline="swap<tuner>", output="out.s"):
        Path("k.ll").write_text(text)
        flags = ["--mcpu", "gfx942", "--plugin", PASSES, "-p", pipeline, "--log", "log", "-o", output, *arguments]
        status = main(["compile", "k.ll", *map(str, flags)])
        said = capfd.readouterr().err
        assert status == 0, said
        events = map(json.loads, Path("log").read_text().splitlines())
        verdicts = [event for event in events if event["step"] == "verdict"]
        assert all(each["meaning"] == REASONS[each["reason"]].meaning for each in verdicts)
        return {**(verdicts or [{}])[-1], "all": verdicts, "said": said, "output": Path(output).read_text()}

    return judge


def test_one_slower_loop_does_not_discard_a_greater_gain(judge):
    found = judge(kernel(first=(idle(40), idle(20)), second=(idle(20), idle(22))))
    assert (found["kept"], found["reason"], found["applied"], found["said"]) == ("pipeline", "faster", ["swap"], "")
    assert sorted(loop["verdict"] for loop in found["loops"]) == ["faster", "slower"]


def test_a_small_gain_does_not_excuse_a_slower_loop(judge):
    text = kernel(first=(idle(20), idle(40)), second=(idle(22), idle(20)))
    found = judge(text)
    assert (found["kept"], found["reason"], found["dropped"]) == ("stock", "slower", ["swap"])
    assert (found["cycles"], found["output"]) == (found["stock_cycles"], judge(text, pipeline="")["output"])
    assert re.fullmatch(r"k\.ll: warning: .*models slower.*kept the stock kernel\n", found["said"])
    assert judge(text, output="out.ll")["output"] == text


def test_a_faster_loop_pays_for_lost_waves(judge):
    found = judge(kernel(entry=(NOTHING, MANY_VGPRS), first=(idle(40), NOTHING)))
    assert (found["kept"], found["waves"], found["stock"]["waves"]) == ("pipeline", 2, 8)
    assert found["vgprs"] > 250


def test_other_waves_are_counted_and_so_is_the_lds_that_limits_them(judge):
    """Each wave is faster, but there are too few left to hide its stalls."""
    text = kernel(entry=(NOTHING, MANY_VGPRS), first=(idle(40), idle(30)))
    assert judge(text)["reasons"] == ["occupancy", "slower"]
    found = judge(text, "--lds-bytes", ALL_THE_LDS)
    assert (found["kept"], found["reason"], found["waves"]) == ("pipeline", "faster", 1)


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({"entry": (NOTHING, spill("large")), "first": (spill("small"), NOTHING)}, "pipeline"),
        ({"entry": (spill("large"), NOTHING), "first": (NOTHING, spill("small"))}, "stock"),
        ({"entry": (NOTHING, spill("small"))}, "stock"),
    ],
)
def test_spills_count_by_where_they_run(judge, changes, kept):
    found = judge(kernel(**changes))
    assert (found["kept"], "spills" in found["reasons"]) == (kept, kept == "stock")


def test_a_faster_kernel_with_a_fault_of_its_own_is_dropped(judge):
    text = kernel(entry=(NOTHING, HAZARD), first=(idle(40), NOTHING))
    found = judge(text)
    assert (found["kept"], found["reasons"], found["output"]) == (
        "stock",
        ["faulty"],
        judge(text, pipeline="")["output"],
    )
    assert re.fullmatch(r"k\.ll: warning: .*v_rcp_f32.*\[Hazards\].*kept the stock kernel\n", found["said"])
    assert judge(text, "--no-verify")["kept"] == "pipeline"


def test_a_fault_that_stock_has_too_is_only_a_warning(judge):
    found = judge(kernel(entry=[HAZARD], first=(idle(40), NOTHING)))
    assert (found["kept"], found["reason"]) == ("pipeline", "faster")
    assert re.fullmatch(r"k\.ll: warning: line \d+ of the assembly: .*\[Hazards\]\n", found["said"])


def test_compile_drops_only_a_tuners_work_unless_it_is_told_to(judge):
    text = kernel(first=(NOTHING, idle(40)))
    assert "s_nop 15" in judge(text, pipeline="swap")["output"]
    assert judge(text, "--fallback", "auto", pipeline="swap")["kept"] == "stock"
    assert "s_nop 15" in judge(text, "--fallback", "never")["output"]
    for pipeline in ("mark-ll,swap<tuner>", "swap<tuner>,mark-ll"):
        found = judge(text, pipeline=pipeline)
        assert (found["kept"], found["applied"], found["dropped"]) == ("ir-passes", ["mark-ll"], ["swap"])
        assert found["output"] == judge(text, pipeline="mark-ll")["output"]


def test_each_kernel_of_a_module_has_a_verdict(judge):
    found = judge(kernel("one", first=(idle(40), NOTHING)) + kernel("two").replace("target triple", ";"))
    assert [(each["function"], each["reason"]) for each in found["all"]] == [("one", "faster"), ("two", "no-worse")]


@pytest.mark.parametrize("flags", [[], ["--log", "log"]])
def test_the_user_is_told_in_one_line_why_nothing_could_be_done(tmp_path, flags):
    (tmp_path / "k.ll").write_text(kernel())
    done = judges.wavepass(
        "compile", "k.ll", "--mcpu=gfx942", "--plugin", PASSES, "-ptune", "-ok.s", *flags, cwd=tmp_path
    )
    assert done.stderr == "k.ll: warning: nothing could be done, so this is the stock kernel; tune: It had no idea.\n"


def test_every_reason_code_has_a_meaning():
    folder = Path(wavepass_toolchain.__file__).with_name("choice")
    source = "".join(path.read_text() for path in folder.glob("*.py") if path.name != "reasons.py")
    losses = set(re.findall(r'(?:losses\[|\{)"([a-z-]+)"(?:\] =|:) f"', source))
    assert losses | {"faster", "no-worse", "needed", "untouched", "differs", "unvalidated", "cannot-launch"} == set(
        REASONS
    )
