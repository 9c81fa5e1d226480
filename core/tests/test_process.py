"""The command as a shell sees it: redirections and signals."""

import os
import select
import shlex
import signal
import subprocess
import sys

import judges
import pytest
import toy

KERNEL = toy.source("a")
COMMAND = [sys.executable, "-m", "wavepass", "--plugin", toy.__file__]
FULL = "<stdout>: error: cannot write it: No space left on device\n"
CLOSED = "<stdout>: error: cannot write it: Bad file descriptor\n"
STUCK = """
import os, time, wavepass

class Stuck(wavepass.Pass):
    name, format = "stuck", "toy"

    def run(self, function, context):
        os.write(1, b"started\\n")
        time.sleep(30)
"""


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "k.toy").write_text(KERNEL)
    (tmp_path / "empty.jsonl").touch()
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    define = f'wavepass() {{ {shlex.join(COMMAND)} "$@"; }}'
    return lambda line: judges.execute("sh", "-c", f"{define}; {line}", cwd=tmp_path, env=buffered)


@pytest.mark.parametrize(
    ("line", "status", "output", "errors"),
    [
        ("passes > /dev/full", 1, "", FULL),
        ("opt --help > /dev/full", 1, "", FULL),
        ("opt k.toy > /dev/full", 1, "", FULL),
        ("--version >&-", 1, "", CLOSED),
        ("opt k.toy >&-", 1, "", CLOSED),
        ("check k.toy >&- <&-", 0, "", ""),
        ("opt <&-", 1, "", "<stdin>: error: cannot read it: Bad file descriptor\n"),
        ("log - <&-", 1, "", "<stdin>: error: cannot read it: Bad file descriptor\n"),
        ("opt k.toy -p nothing 2>&-", 2, "", ""),
        ("opt k.toy -p nothing 2> /dev/full", 2, "", ""),
        ("opt k.toy -p append --debug-only toy 2> /dev/full", 0, toy.source("a", "nop"), ""),
        ("opt k.toy ./k.toy -j2 -o /dev/fd/3 3>&1 <&- >&- 2>&-", 0, KERNEL * 2, ""),
    ],
)
def test_closed_and_full_streams(shell, line, status, output, errors):
    done = shell(f"wavepass {line}")
    assert (done.returncode, done.stdout, done.stderr) == (status, output, errors)


@pytest.mark.parametrize("name", ["/dev/fd/1", "/dev/stdout", "/proc/self/fd/3", "link"])
def test_a_descriptor_is_written_where_the_shell_left_it(shell, name):
    done = shell(f"ln -s /dev/fd/1 link; (echo one; wavepass opt k.toy -o {name} 3>&1; echo two) > out; cat out")
    assert (done.stdout, done.stderr) == (f"one\n{KERNEL}two\n", "")


@pytest.mark.parametrize(
    "line", ["opt --log kept < kept", "opt k.toy --log kept >> kept", "opt --log - < kept >> kept"]
)
def test_a_redirected_file_can_clash(shell, line):
    assert shell(f"cp k.toy kept; wavepass {line}; echo $?; cat kept").stdout == f"2\n{KERNEL}"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(tmp_path, number):
    for name, text in {"a.toy": KERNEL, "b.toy": KERNEL, "stuck.py": STUCK}.items():
        (tmp_path / name).write_text(text)
    command = [*COMMAND, "opt", ".", "-j2", "-p", "stuck", "--plugin", "stuck.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert [process.stdout.readline() for _ in range(2)] == [b"started\n"] * 2
        process.send_signal(number)
        # The pipe ends only when the last process that holds it has.
        assert select.select([process.stdout], [], [], 10)[0]
        assert process.stdout.read() == b""
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
