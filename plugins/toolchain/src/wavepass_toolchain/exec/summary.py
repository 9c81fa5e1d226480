"""The closing summary: each process notes its kernels in one file, and the command prints a line for each."""

import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from wavepass_toolchain.choice.reasons import REASONS

Record = dict[str, Any]

_NO_KERNEL = (
    "no Triton kernel was compiled or loaded under wavepass; "
    "a Python that runs with -I, -E or -S, or with another PYTHONPATH, is out of its reach"
)


def note(file: str, name: str, build: str, verdict: Record | None) -> None:
    """One write, so that the lines of processes do not mix."""
    line = json.dumps({"name": name, "build": build, "verdict": verdict}) + "\n"
    # A daemon may outlive the command, and with it the file.
    with suppress(FileNotFoundError), open(os.open(file, os.O_WRONLY | os.O_APPEND), "wb", buffering=0) as records:
        records.write(line.encode())


def lines(file: Path, *, has_pipeline: bool) -> list[str]:
    """Builds of one kernel that ended alike share a line."""
    builds: dict[str, Record] = {}
    for line in file.read_text().splitlines():
        with suppress(ValueError):  # its process was killed as it wrote
            record = json.loads(line)
            if _measurement(record) or not _measurement(builds.get(record["build"], {})):
                builds[record["build"]] = record
    counts = Counter(f"{each['name']}: {_outcome(each['verdict'], has_pipeline)}" for each in builds.values())
    return [f"{text} ({count} builds)" if count > 1 else text for text, count in sorted(counts.items())] or [_NO_KERNEL]


def _measurement(record: Record) -> Record | None:
    return (record.get("verdict") or {}).get("measured")


def _outcome(verdict: Record | None, has_pipeline: bool) -> str:
    if not verdict or "reason" not in verdict:
        return f"kept stock: {'the hook did not see it' if has_pipeline else 'no pipeline was given'}"
    kept, reason = ", ".join(verdict["applied"]) or "stock", verdict["reason"]
    if not verdict["applied"]:
        meaning = REASONS[reason].meaning.rstrip(".")
        return f"kept stock ({reason}): {meaning[0].lower()}{meaning[1:]}"
    ours, stock = verdict["cycles"], verdict["stock_cycles"]
    figures = [f"modelled {stock:g} -> {ours:g} cycles" if ours and stock else "not modelled"]
    if (measured := verdict.get("measured")) is None:
        figures += ["not measured: it was never launched"] if verdict.get("measure") else []
    elif measured["reason"] == "unmeasured":
        figures.append(f"not measured: {measured['detail']}")
    else:
        kept, reason = kept if measured["kept"] == "pipeline" else "stock", measured["reason"]
        figures.append(measured["detail"])
    return f"kept {kept} ({reason}): {'; '.join(figures)}"
