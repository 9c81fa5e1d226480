"""What the command tells the processes below it, through their environment."""

import json
import os
from pathlib import Path
from typing import Self

import attrs

VARIABLE = "WAVEPASS_EXEC"
"""`startup/sitecustomize.py` reads it too."""
_STARTUP = str(Path(__file__).with_name("startup"))


@attrs.frozen
class Settings:
    """Paths are absolute, since a process may change its folder."""

    pipeline: str
    emulate: str | None
    measure: bool
    log: str | None
    plugins: list[str]
    records: str
    """The file in which each process notes its kernels, for the summary."""

    @classmethod
    def inherited(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def environment(self) -> dict[str, str]:
        path = os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")]))
        return {**os.environ, "PYTHONPATH": path, VARIABLE: json.dumps(attrs.asdict(self))}
