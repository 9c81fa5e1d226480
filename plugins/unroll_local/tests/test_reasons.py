import inspect
import re
from pathlib import Path

import judges

from wavepass import llvm
from wavepass.testing import run_pass
from wavepass_unroll_local import UnrollLocal

NOT_REASONS = {"unroll-local", "loop-unroll", "any-lds", "gate-missed", "unroll-runtime"}


def test_every_code_in_the_source_has_a_sentence():
    files = [path for path in Path(inspect.getfile(UnrollLocal)).parent.rglob("*.py") if path.name != "reasons.py"]
    source = "".join(map(Path.read_text, files)) + inspect.getsource(llvm.Editor.obstacle)
    words = set(re.findall(r'"(?!amdgpu-)([a-z]+(?:-[a-z]+)*)"', source))
    codes = UnrollLocal.reason_codes
    assert {word for word in words if "-" in word} - NOT_REASONS <= codes.keys() <= words
    assert all(reason.meaning.endswith(".") for reason in codes.values())


def test_every_logged_reason_carries_its_sentence():
    outcomes = [run_pass(judges.reference(path), "unroll-local") for path in judges.corpus("unroll/*.ll")]
    events = [event for outcome in outcomes for event in outcome.events if "reason" in event]
    assert events and all(event["meaning"] for event in events)
