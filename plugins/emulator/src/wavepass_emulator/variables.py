"""The data beside the code: global variables, and tables such as a math library's. A launch starts them afresh."""

import re
from collections.abc import Iterator, Sequence

import attrs

from wavepass_emulator.machine.memory import Memory

_SIZES = {"byte": 1, "short": 2, "long": 4, "int": 4, "quad": 8}
_LABEL = r"[\w.$]+:[ \t]*(?:(?:;|//).*)?\r?\n"
_DATA = rf"[ \t]*\.(?:{'|'.join(_SIZES)}|zero|space|asci[iz])\b.*\n"
_ITEM = re.compile(
    rf"^(?P<run>(?:{_LABEL})+{_DATA}(?:{_LABEL}|{_DATA})*)|^[ \t]*\.l?comm\s+(?P<common>[\w.$]+)\s*,\s*(?P<size>\d+)"
    r"|^[ \t]*(?P<section>\.(?:section|text|data|bss|rodata)\b.*)",
    re.MULTILINE,
)
_LINE = re.compile(r'([\w.$]+):.*|[ \t]*\.(\w+)\s+(?:"((?:[^"\\]|\\.)*)"|([^;/\n]*)).*')
_POINTER = re.compile(r"\s*([A-Za-z_.$][\w.$]*)([-+]\d+)?\s*")
_MOST_BYTES = 1 << 28


@attrs.define
class Variable:
    is_writable: bool
    data: bytearray = attrs.Factory(bytearray)
    labels: dict[str, int] = attrs.Factory(dict)
    pointers: dict[int, tuple[str, int]] = attrs.Factory(dict)
    """For each offset that the loader fills in, a label and an addend."""


def variables_in(text: str) -> Iterator[Variable]:
    """One that holds more than numbers, strings and addresses is left out, and so refused where it is used."""
    is_writable = False
    for item in _ITEM.finditer(text):
        try:
            if item["section"]:
                is_writable = not re.search(r"rodata|\.text|\.rel\.ro", item["section"])
            elif item["common"]:
                yield Variable(True, _zeros(int(item["size"])), {item["common"]: 0})
            else:
                yield _parse(item["run"], Variable(is_writable))
        except ValueError:
            continue


def load_into(memory: Memory, variables: Sequence[Variable]) -> None:
    """Each label gets an address in `memory.symbols`, and `label@got` that of its entry in the offset table."""
    for variable in variables:
        name = f"the variable {next(iter(variable.labels))}"
        base = memory.place(name, bytes(variable.data), is_writable=variable.is_writable)
        memory.symbols |= {label: base + offset for label, offset in variable.labels.items()}
    for variable in variables:
        base = memory.symbols[next(iter(variable.labels))]
        for offset, (label, addend) in variable.pointers.items():
            if label in memory.symbols:
                memory.relocate(base + offset, memory.symbols[label] + addend)
    if entries := dict(memory.symbols):
        table = memory.place("the offset table", b"".join(each.to_bytes(8, "little") for each in entries.values()))
        memory.symbols |= {f"{label}@got": table + 8 * index for index, label in enumerate(entries)}


def _parse(run: str, variable: Variable) -> Variable:
    for label, directive, string, numbers in _LINE.findall(run):
        if label:
            variable.labels[label] = len(variable.data)
        elif directive == "quad" and (pointer := _POINTER.fullmatch(numbers)):
            variable.pointers[len(variable.data)] = pointer[1], int(pointer[2] or 0)
            variable.data += b"\xff" * 8  # outside every array, unless it is filled in
        else:
            variable.data += _bytes(directive, string, numbers)
    return variable


def _bytes(directive: str, string: str, numbers: str) -> bytes:
    if directive.startswith("asci"):
        return string.encode("latin-1").decode("unicode_escape").encode("latin-1") + bytes(directive == "asciz")
    values = [int(number, 0) for number in numbers.split(",")]
    if directive in ("zero", "space"):
        return bytes(_zeros(values[0]).replace(b"\0", bytes(values[1:] or [0])))
    size = _SIZES[directive]
    return b"".join((value % (1 << 8 * size)).to_bytes(size, "little") for value in values)


def _zeros(count: int) -> bytearray:
    if count > _MOST_BYTES:
        raise ValueError(count)
    return bytearray(count)
