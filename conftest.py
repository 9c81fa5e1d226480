import os
import sys
from pathlib import Path

# `make setup` installs the judges beside the checkout, so a bare `pytest` finds them too.
_TOOLS = [Path(sys.executable).parent, Path(__file__).parent / ".tools" / "llvm" / "bin"]
os.environ["PATH"] = os.pathsep.join([*map(str, _TOOLS), os.environ["PATH"]])
