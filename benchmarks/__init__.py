"""A folder for each package. Run one from the repository's root, as `python -m benchmarks.hazards.aiter`."""

import sys
from pathlib import Path

_ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(_ROOT / folder) for folder in ("tests/support", "benchmarks/support", "benchmarks/yardstick")]
