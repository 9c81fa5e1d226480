"""No command line loses a file by naming it twice, however it is spelled."""

import os
from pathlib import Path

import pytest

from wavepass.cli import main

IR = "define void @k() {\n  ret void\n}\n"
FILES = {
    "a.ll": IR,
    "b.ll": IR + "; b\n",
    "UPPER.LL": IR,
    "ir.txt": IR,
    "old.txt": "precious",
    "mine.py": "# a plugin\n",
    "dir/a.ll": IR,
    "dir/deep/c.ll": IR,
    "asm/k.s": '.include "macros.s"\nk:\n  s_endpgm\n',
    "asm/macros.s": '.include "inner.h"\n',
    "asm/broken.s": '.endif\n.include "inner.h"\n',
    "asm/unused.s": '.if 0\n.include "inner.h"\n.endif\n',
    "headers/inner.h": ".set size, 1\n",
    "computed.s": '.macro use name\n.include "\\name"\n.endm\nuse headers/inner.h\nk:\n  s_endpgm\n',
}
REPORT = "report -p fuse-loops"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("crossed").mkdir()
    for link, target in {
        "soft": "ir.txt",
        "to-b": "b.ll",
        "dangling": "new",
        "here": ".",
        "crossed/a.ll": "../b.ll",
    }.items():
        os.symlink(target, link)
    os.link("ir.txt", "hard")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("opt --log a.ll b.ll", "would overwrite a kernel"),
        ("opt --log a.ll", "would overwrite a kernel"),
        ("opt a.ll --log UPPER.LL", "would overwrite a kernel"),
        ("opt a.ll --log to-b", "would overwrite a kernel"),
        ("opt dir --log dir/deep/c.ll", "would overwrite a kernel"),
        (f"{REPORT} -o a.ll b.ll", "would overwrite a kernel"),
        ("compile a.ll --log b.ll", "would overwrite a kernel"),
        *(
            (f"{command} ir.txt --format ll {flag} {spelling}", "which is the input 'ir.txt'")
            for command, flag in [("opt", "--log"), (REPORT, "--log"), (REPORT, "-o"), ("compile", "-o")]
            for spelling in ["ir.txt", "./dir/../ir.txt", "here/ir.txt", "soft", "hard"]
        ),
        (f"{REPORT} dir -o dir/deep/c.ll", "which is the input 'dir/deep/c.ll'"),
        ("opt a.ll b.ll -o crossed", "'a.ll' would be written to 'crossed/a.ll', which is the input 'b.ll'"),
        ("opt a.ll dir -o dir", "which is the input 'dir/a.ll'"),
        ("opt a.ll -o new --log new", "would both be written"),
        ("opt a.ll -o here/new --log dangling", "would both be written"),
        ("opt a.ll -o old.txt --log ./old.txt", "would both be written"),
        (f"{REPORT} a.ll -o new --log new", "would both be written"),
        ("opt a.ll b.ll -o headers --log headers/b.ll", "would both be written"),
        ("opt dir -o new --log new", "--log needs a file"),
        ("opt a.ll --log dir", "--log needs a file"),
        ("opt a.ll --plugin mine.py -o mine.py", "which is the plugin"),
        ("opt a.ll --plugin mine.py --log here/mine.py", "which is the plugin"),
        (f"{REPORT} a.ll --plugin mine.py -o mine.py", "which is the plugin"),
        ("opt asm/k.s -I headers -o asm/macros.s", "which is the included file"),
        ("opt asm/k.s -I headers -o headers/inner.h", "which is the included file"),
        ("opt asm/k.s -I headers --log headers/inner.h", "which is the included file"),
        (f"{REPORT} asm/k.s -I headers -o headers/inner.h", "which is the included file"),
        ("opt asm/macros.s asm/k.s -I headers -o asm -j2", "which is the included file"),
        ("opt asm/broken.s -I headers --log headers/inner.h", "which is the included file"),
        ("opt asm/unused.s -I headers -o headers/inner.h", "which is the included file"),
        ("opt computed.s -o headers/inner.h", "which is the "),
        ("opt computed.s --log headers/inner.h", "which is the "),
    ],
)
def test_a_clash_is_bad_usage_and_touches_nothing(capsys, line, cause):
    before = snapshot()
    assert main(line.split()) == 2
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert cause in errors
    assert snapshot() == before


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("opt b.ll -o b.ll", "b.ll"),
        ("opt b.ll -o to-b --log old.txt", "b.ll"),
        ("opt a.ll b.ll -o .", "b.ll"),
        ("opt b.ll -o a.ll", "a.ll"),
    ],
)
def test_opt_may_write_in_place(line, result):
    assert main([*line.split(), "-S"]) == 0
    assert Path(result).read_text().strip() == IR.strip()


def test_streams_may_be_shared(capfd):
    assert main(["opt", "a.ll", "-o", os.devnull, "--log", os.devnull]) == 0
    assert main(["opt", "a.ll", "b.ll", "--log", "-"]) == 0
    assert capfd.readouterr().out == FILES["a.ll"] + FILES["b.ll"]
