import os
import stat

import pytest
import toy

import wavepass
from wavepass import InputError, UsageError, WavepassError

REGISTRY = toy.registry()
CLEAN = toy.source("a").encode()


def load(tmp_path, data, name="k.toy"):
    (tmp_path / name).write_bytes(data)
    return wavepass.load(tmp_path / name, registry=REGISTRY)


@pytest.mark.parametrize(
    ("saved", "changed"),
    [
        (CLEAN.replace(b"\n", b"\r\n"), (CLEAN + b"  nop\n").replace(b"\n", b"\r\n")),
        (b"\xef\xbb\xbf" + CLEAN, CLEAN + b"  nop\n"),
        (CLEAN.rstrip(), CLEAN + b"  nop\n"),
        (CLEAN + b"  caf\xe9 caf\xc3\xa9\n", CLEAN + b"  caf\xe9 caf\xc3\xa9\n  nop\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, saved, changed):
    module, output = load(tmp_path, saved), tmp_path / "out"
    wavepass.write(str(module), output)
    assert output.read_bytes() == saved
    wavepass.write(str(wavepass.run(module, "append", registry=REGISTRY)), output)
    assert output.read_bytes() == changed


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"BC\xc0\xde\x35\x14", "k.toy: error: this is LLVM bitcode"),
        (b"\x7fELF\x02\x01", "k.toy: error: this is an ELF code object"),
        (CLEAN.decode().encode("utf-16"), "k.toy: error: this file is UTF-16"),
        (CLEAN + b"\0", "k.toy:4: error: this is not UTF-8 text"),
        (b"define void @f() {\n", "k.toy: error: this looks like LLVM IR, not a toy"),
        (CLEAN + b"?\n", "k.toy:4: error: this is no toy line"),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, data)


def test_the_format_comes_from_the_suffix_the_argument_or_the_text(tmp_path):
    assert load(tmp_path, CLEAN, "K.TOY").format == "toy"
    with pytest.raises(UsageError, match=r"the suffix is none of .*\.mir.*give --format"):
        load(tmp_path, CLEAN, "k.txt")
    assert wavepass.load(tmp_path / "k.txt", "toy", registry=REGISTRY).format == "toy"
    with pytest.raises(UsageError, match="cannot tell the format"):
        wavepass.parse("?", registry=REGISTRY)


def test_a_reader_that_crashes_is_named(tmp_path):
    with pytest.raises(wavepass.PluginError, match="'toy' of plugin 'toy' crashed: IndexError"):
        load(tmp_path, b"orphan:\n")


def test_size_is_limited(tmp_path):
    (tmp_path / "k.toy").touch()
    os.truncate(tmp_path / "k.toy", 256 * 2**20 + 1)
    with pytest.raises(InputError, match="over the limit of 256 MiB"):
        wavepass.load(tmp_path / "k.toy", registry=REGISTRY)
    with pytest.raises(InputError, match="over the limit of 256 MiB"):
        wavepass.load("/dev/zero", "toy", registry=REGISTRY)


def test_writing_keeps_links_and_modes(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    wavepass.write("new", tmp_path / "link")
    assert (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o640


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    wavepass.write("new", tmp_path / "pipe")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    for target in ("folder", "absent/out"):
        with pytest.raises(WavepassError, match="cannot write it"):
            wavepass.write("new", tmp_path / target)
    assert os.listdir(tmp_path) == ["folder"]
