"""The command line's contract, on the toy format."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import judges
import pytest
import toy

from wavepass.cli import main
from wavepass.testing import require_tool


@pytest.fixture
def wavepass(tmp_path, monkeypatch, capfd):
    """Run a command line in this process, beside `k.toy`, and give its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    Path("k.toy").write_text(toy.source("a"))
    return lambda line: (main([*line.split(), "--plugin", toy.__file__]), *capfd.readouterr())


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def tree(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}


def logged(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize(
    "line",
    [
        "opt k.toy -p append<count=2>",
        "opt -S -passes=add -mtriple=amdgpu12.50-amd-amdhsa -toy-count=2 -toy-indent k.toy -o -",
        "opt --toy-count 2 -mcpu=gfx950 k.toy --passes function(append)",
    ],
)
def test_the_result_alone_goes_to_standard_output(wavepass, line):
    assert wavepass(line) == (0, toy.source("a", "nop", "nop"), "")


def test_standard_input():
    done = judges.wavepass("--plugin", toy.__file__, "opt", "-p", "append", stdin=toy.source())
    assert (done.returncode, done.stdout, done.stderr) == (0, toy.source("nop"), "")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("opt absent.toy", 1, "absent.toy: error: cannot read it: No such file"),
        ("opt k.toy -p append<word=trap>", 1, "k.toy: error: pass 'append' failed NoTraps"),
        ("opt k.toy -p nothing", 2, "unknown pass 'nothing'; installed passes: "),
        ("opt k.toy -p append<count=x>", 2, "takes an integer, not 'x'"),
        ("opt k.toy -p append -toy-count=x", 2, "takes an integer, not 'x'"),
        ("opt k.toy --mcpu gfx1", 2, "unknown processor 'gfx1'; known: "),
        ("opt k.toy --debug-only tyo", 2, "unknown channel 'tyo'; installed channels: "),
        ("opt k.toy --only-function g", 2, "no function 'g'; it has: f"),
        ("opt k.toy --format ll", 1, "this looks like a toy, not LLVM IR"),
        ("opt k.toy --frobnicate", 2, "unrecognized arguments: --frobnicate; usage: wavepass opt"),
        ("opt k.toy --log absent/log", 2, "--log needs a file in a directory that can be written"),
        ("opt k.toy -j many", 2, "takes a whole number"),
        ("opt k.toy other.toy", 2, "-o takes a directory, and 'out' is a file"),
        ("otp k.toy", 2, "unknown command 'otp'; installed commands: check, "),
    ],
)
def test_a_failure_is_one_line_and_spares_the_output(wavepass, line, status, cause):
    put({"out": "precious"})
    actual, output, errors = wavepass(f"{line} -o out")
    assert (actual, output, errors.count("\n")) == (status, "", 1)
    assert cause in errors
    assert tree(".") == {"k.toy": toy.source("a"), "out": "precious"}


def test_only_a_crashed_plugin_gives_a_traceback_and_the_log_still_tells(wavepass):
    put({"k.toy": toy.source("crash")})
    status, output, errors = wavepass("opt k.toy -p obey --log log")
    assert (status, output) == (1, "")
    assert errors.startswith("Traceback")
    assert errors.endswith("k.toy:1: error: 'obey' of plugin 'toy.py' crashed on 'f': KeyError('boom')\n")
    assert [event["step"] for event in logged("log")] == ["obeying"]


def test_a_broken_plugin_is_a_warning(wavepass):
    put({"broken.py": "1 / 0"})
    status, output, errors = wavepass("opt k.toy -p append --plugin broken.py")
    assert (status, output) == (0, toy.source("a", "nop"))
    assert errors.startswith("wavepass: warning: plugin 'broken.py' is not loaded: ZeroDivisionError")


def test_events_timings_and_dumps(wavepass):
    assert wavepass("opt k.toy -p append --log all -disable-output") == (0, "", "")
    assert [event["event"] for event in logged("all")] == ["toy", "toy-detail"]
    errors = wavepass("opt k.toy -p append --log some -debug-only=toy")[2]
    assert errors == "k.toy:1: [toy] appended function=f count=1\n"
    assert logged("some") == logged("all")[:1]
    errors = wavepass("opt k.toy -p append,append<count=0> --print-after-all --time-passes")[2]
    assert errors.startswith(f"*** k.toy after append ***\n{toy.source('a', 'nop')}*** k.toy after append<count=0>")
    assert errors.endswith(" s  append<count=0> (unchanged)\n")


def test_check(wavepass):
    put({"all/doubt.toy": toy.source("doubt"), "all/trap.toy": toy.source("trap")})
    assert wavepass("check k.toy all/doubt.toy") == (0, "", "all/doubt.toy:3: warning: a doubt [NoTraps]\n")
    status, _, errors = wavepass("check absent.toy all")
    assert status == 1
    assert "all/trap.toy:3: error: a trap [NoTraps]" in errors
    assert wavepass("check k.toy --only-function g")[0] == 2


def test_passes_lists_what_a_user_must_know(wavepass):
    listing = " ".join(wavepass("passes")[1].split())
    assert "append (plugin toy.py, format toy) Add instructions to each function's entry. aliases: add" in listing
    assert "channels: toy, toy-detail" in listing
    assert "count=1 how many; an integer; also -toy-count" in listing
    assert "where=end start|end weight=unset" in listing
    assert "constraint NoTraps" in listing


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_directory_is_mirrored_and_a_bad_file_fails_alone(wavepass, jobs):
    ir = "define void @f() {\n  ret void\n}\n"
    put({"in/a.toy": toy.source(), "in/bad.toy": "func f\n?\n", "in/deep/a.toy": toy.source("b"), "in/other.ll": ir})
    put({"in/notes.txt": "", "in/.hidden/a.toy": "", "in/out/bad.toy": "precious"})
    status, _, errors = wavepass(f"opt in -o in/out -p append -j {jobs} --log log")
    assert status == 1
    assert errors.splitlines() == [
        "in/bad.toy:2: error: this is no toy line",
        "wavepass: 4 files: 2 changed, 1 failed, 1 with no pass of their format",
    ]
    changed = {"a.toy": toy.source("nop"), "deep/a.toy": toy.source("b", "nop")}
    assert tree("in/out") == {**changed, "bad.toy": "precious", "other.ll": ir}
    assert [event["file"] for event in logged("log") if event["event"] == "toy"] == ["in/a.toy", "in/deep/a.toy"]


def test_where_outputs_go(wavepass):
    put({"in/k.toy": toy.source("b"), "empty/notes.txt": ""})
    assert wavepass("opt k.toy in")[:2] == (0, toy.source("a") + toy.source("b"))
    assert wavepass("opt k.toy -o new/")[0] == 0
    assert tree("new") == {"k.toy": toy.source("a")}
    assert wavepass("opt in -o in -p append")[0] == 0
    assert tree("in") == {"k.toy": toy.source("b", "nop")}
    assert "'k.toy' and 'in/k.toy' would both be written to 'out/k.toy'" in wavepass("opt k.toy in -o out")[2]
    assert "empty: error: the directory has no file that ends in" in wavepass("opt empty -o out")[2]


def test_a_worker_that_dies_fails_only_its_file(tmp_path):
    put({tmp_path / "in" / f"{index}.toy": toy.source("die" if index in (2, 3) else "a") for index in range(6)})
    done = judges.wavepass("opt", "in", "-o", "out", "-p", "obey", "-j2", "--plugin", toy.__file__, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("its worker died") == 2
    assert sorted(tree(tmp_path / "out")) == ["0.toy", "1.toy", "4.toy", "5.toy"]


def test_a_terminal_gets_a_progress_bar(tmp_path):
    put({tmp_path / f"{name}.toy": toy.source() for name in "ab"})
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "wavepass", "opt", tmp_path, "-o", os.devnull, "--plugin", toy.__file__]
    subprocess.run(command, stderr=terminal, check=True, env={**os.environ, "TERM": "xterm"})
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"[###############...............] 1/2 files" in shown
    assert shown.endswith(b"\r\x1b[Kwavepass: 2 files: 2 unchanged\r\n")


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    put({tmp_path / "k.toy": toy.source(*["long" * 50] * 5000)})
    command = [sys.executable, "-m", "wavepass", "opt", tmp_path / "k.toy", "--plugin", toy.__file__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    "command",
    [
        "opt -p cluster-barrier",
        "opt -p cluster-barrier -j2 same.s",
        "check",
        "report -p cluster-barrier",
        "compile --backend llc -o k.hsaco",
    ],
)
def test_every_command_that_reads_assembly_takes_symbols_and_includes(wavepass, command):
    if "llc" in command:
        require_tool("llc-22")
    kernel = (
        '.include "base.inc"\nk:\n.if first != 8\n.include "absent.inc"\n.endif\n  v_mov_b32 v[base], 0\n  s_endpgm\n'
    )
    put({"k.s": kernel, "same.s": kernel, "headers/base.inc": ".set base, first + 1\n"})
    line = f"{command} k.s --mcpu gfx1250"
    for flags in ("-I headers --defsym first=8", "-Iheaders -defsym=first=0x8", "-I . -I headers --defsym first=010"):
        status, _, errors = wavepass(f"{line} {flags}")
        assert status == 0, errors
    for flags, status, cause in [
        ("--defsym first=8", 1, "base.inc"),
        ("-I headers --defsym first=-8", 1, "absent.inc"),
        ("-I headers --defsym first", 2, "takes a name and an integer"),
        ("-I headers --defsym first=08", 2, "takes a name and an integer"),
    ]:
        actual, _, errors = wavepass(f"{line} {flags}")
        assert (actual, cause in errors) == (status, True), errors


def test_an_undefined_label_is_refused_even_with_no_pass(wavepass):
    put({"k.s": (kernel := '.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"\nk:\n  s_branch .Lnowhere\n')})
    assert wavepass("opt k.s") == (1, "", "k.s:3: error: the label '.Lnowhere' is not defined\n")
    assert wavepass("opt k.s --no-verify") == (0, kernel, "")
