import os
import runpy
import sys
from pathlib import Path

_ROOT = Path(__file__).parent

# `make setup` installs the judges beside the checkout, so a bare `pytest` finds them too.
_TOOLS = [Path(sys.executable).parent, _ROOT / ".tools" / "llvm" / "bin"]
os.environ["PATH"] = os.pathsep.join([*map(str, _TOOLS), os.environ["PATH"]])

runpy.run_path(str(_ROOT / "scripts" / "unpack_corpus.py"), run_name="__main__")
