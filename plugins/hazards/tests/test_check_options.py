"""What `wavepass check` shows, and in which form."""

import json

import pytest
from hazard_cases import kernel

import wavepass
from wavepass.cli import main

REGISTRY = wavepass.Registry.discover(disabled=["toolchain"])
EARLY = "ds_read_b32 v1, v0; v_mov_b32 v2, v1"
LATE = f"ds_read_b32 v1, v0; {'s_nop 15; ' * 8} v_mov_b32 v2, v1; "
PADDED = "s_mov_b32 m0, 0; buffer_load_dword v0, s[0:3], 0 offen lds; "


@pytest.fixture
def check(tmp_path, capsys):
    def run(text, *options):
        (path := tmp_path / "k.s").write_bytes(text.encode())
        status = main(["check", str(path), *options])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


def test_json_has_every_site_and_its_fixes_mend_the_file(check):
    text = kernel("gfx942", f"{LATE * 2} {EARLY}; v_exp_f32 v3, v2; v_mov_b32 v4, v3")
    status, found, said = check(text, "--json")
    assert (status, said) == (1, "")
    assert list(found[0]) == ["file", "line", "severity", "constraint", "code", "message", "fix"]
    assert [each["severity"] for each in found] == ["warning", "warning", "error", "error"]
    lines = text.split("\n")
    for each in reversed(found):
        lines.insert(each["line"] - 1, each["fix"])
    assert check("\n".join(lines), "--json", "--werror") == (0, [], "")


def test_a_file_that_cannot_be_read_has_an_object_too(check):
    status, [found], _ = check("this is no assembly\n", "--json")
    assert (status, found["severity"], found["code"], found["fix"]) == (1, "error", "not-checked", None)


def test_a_warning_is_folded_unless_all_sites_are_asked_for(check):
    text = kernel("gfx942", LATE * 3)
    status, _, said = check(text)
    assert (status, said.count("warning:")) == (0, 1) and "2 more like it" in said
    status, _, said = check(text, "--all-sites", "--werror")
    assert (status, said.count("error:")) == (1, 3) and "more like it" not in said


def test_what_only_llvm_pads_is_shown_on_request_and_still_blamed_on_a_pass(check):
    text = kernel("gfx942", PADDED)
    assert check(text, "--werror") == (0, [], "")
    assert "LLVM pads this" in check(text, "--pedantic")[2]

    class DropNops(wavepass.Pass):
        name, format = "drop-nops", "asm"

        def run(self, function, context):
            [block] = function.blocks
            block.instructions = [each for each in block.instructions if each.opcode != "s_nop"]

    module = wavepass.parse(text.replace("buffer_load", "s_nop 0\nbuffer_load"), "asm", registry=REGISTRY)
    with pytest.raises(wavepass.VerificationError, match="LLVM pads this"):
        wavepass.run(module, DropNops(), registry=REGISTRY)


@pytest.mark.parametrize("comment", ["; wavepass: accept result-early", "// why not. wavepass: accept WaitCounts"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_comment_accepts_only_the_finding_at_its_line(check, comment, newline):
    text = kernel("gfx942", f"{EARLY}; {EARLY}").replace("v2, v1", f"v2, v1 {comment}", 1).replace("\n", newline)
    status, found, _ = check(text, "--json")
    assert (status, [each["line"] for each in found]) == (1, [7])


def test_accepting_one_site_leaves_the_others_folded(check):
    text = kernel("gfx942", LATE * 3).replace("v2, v1", "v2, v1 ; wavepass: accept doubtful-result-early", 1)
    said = check(text)[2]
    assert said.count("warning:") == 1 and ":23: warning" in said and "1 more like it" in said


def test_a_comment_that_accepts_nothing_is_reported(check):
    status, _, said = check(kernel("gfx942", EARLY).replace("v2, v1", "v2, v1 ; wavepass: accept early"))
    assert status == 1 and "no finding 'early'; the line has result-early" in said
