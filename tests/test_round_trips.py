"""With no pass the output is the input, and how a file was saved never changes what a pass does."""

import re

import judges
import pytest
import synthetic

from wavepass import Registry, Settings, run_file, write
from wavepass.testing import run_pass

REGISTRY = Registry.discover()
SAVED = {
    "crlf": lambda text, comment: text.replace("\n", "\r\n"),
    "bom": lambda text, comment: "\ufeff" + text,
    "no final newline": lambda text, comment: text.rstrip("\n"),
    "trailing spaces": lambda text, comment: text.replace("\n", " \t\n"),
    "blank lines": lambda text, comment: text.replace("\n", "\n\n"),
    "tabs": lambda text, comment: re.sub(r"(?<=\d), (?=[%\ds])", ",\t", text),
    "comments": lambda text, comment: f"{comment} Größe\xa0µ 行列 \udce9\n{text}",
}


@pytest.mark.parametrize("path", [path for suffix in synthetic.BY_SUFFIX for path in judges.corpus(f"**/*{suffix}")])
def test_the_corpus_round_trips(tmp_path, path):
    result = run_file(judges.reference(path), Settings(), REGISTRY)
    assert result.error == ""
    write(result.text, tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == judges.reference(path).read_bytes()


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(
    ("suffix", "comment", "pipeline"),
    [(".ll", ";", "fuse-loops,unroll-local"), (".mir", "#", "wmma-sched"), (".s", "//", "cluster-barrier")],
)
def test_a_pass_does_the_same_however_the_file_was_saved(tmp_path, suffix, comment, pipeline, how):
    def words(text):
        return re.sub(rf"{comment} Größe.*", "", text).split()

    clean = synthetic.BY_SUFFIX[suffix](1, 8 if suffix != ".ll" else 2)
    saved = SAVED[how](clean, comment)
    write(saved, path := tmp_path / f"kernel{suffix}")
    assert run_file(path, Settings(), REGISTRY).text == saved != clean
    expected = run_pass(clean, pipeline, registry=REGISTRY)
    assert expected.changed
    assert words(run_pass(path, pipeline, registry=REGISTRY).text) == words(expected.text)
