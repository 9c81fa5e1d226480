"""Names for addresses: the file's own symbols where it has them, and new local labels elsewhere."""

import re
from collections import defaultdict

from wavepass_toolchain.code_objects.elf import CodeObject, Section, Symbol

FUNCTION_END, AFTER_GET_PC, AFTER_ADD_PC = ".Lfunc_end_", ".Lpost_getpc_", ".Lpost_addpc_"
"""Labels of the end of what is above them. The assembly reader knows these names from LLVM."""

_START = ".L_"
_TYPES = {"FUNC": "function", "OBJECT": "object"}
_PLAIN = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)
DATA_KINDS = ("PROGBITS", "NOBITS", "INIT_ARRAY", "FINI_ARRAY")
# The linker makes these afresh, and the writer adds the debug sections once it knows where the code went.
_NOT_CARRIED = re.compile(r"\.(got|relro_padding|comment|eh_frame(_hdr)?|z?debug_\w+)")


def is_carried(section: Section) -> bool:
    """Whether the assembly holds the section's content."""
    has_content = bool(section.size) or "a" in section.flags
    return section.kind in DATA_KINDS and has_content and not _NOT_CARRIED.fullmatch(section.name)


def quoted(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else f'"{name}"'


class Names:
    def __init__(self, code: CodeObject) -> None:
        self.of_symbol: dict[Symbol, str] = {}
        """Objects that were linked together may each have had a local symbol of one name."""
        self.symbols: dict[Section, dict[int, list[Symbol]]] = defaultdict(dict)
        self.labels: dict[Section, dict[int, list[str]]] = defaultdict(dict)
        self._taken: set[str] = set()
        self._sizes: dict[Symbol, str] = {}
        self._kernels = {each.symbol.name.removesuffix(".kd") for each in code.descriptors}
        for symbol in sorted(code.symbols, key=lambda each: (each.binding == "LOCAL", each.kind != "FUNC")):
            if symbol.section is None or is_carried(symbol.section):
                self.of_symbol[symbol] = self._fresh(symbol.name)
                if symbol.section:
                    self.symbols[symbol.section].setdefault(symbol.address, []).append(symbol)

    def at(self, section: Section, address: int) -> str:
        """A name that the assembler and the linker can take a distance to."""
        symbols = [each for each in self.symbols[section].get(address, ()) if not each.is_preemptible]
        return self.of_symbol[symbols[0]] if symbols else self.label(section, address)

    def label(self, section: Section, address: int, prefix: str = _START) -> str:
        labels = self.labels[section].setdefault(address, [])
        if not (found := [label for label in labels if label.startswith(prefix)]):
            found = [self._fresh(f"{prefix}{address:x}")]
            labels += found
        return found[0]

    def mark_end(self, section: Section, function: Symbol) -> None:
        """Let a function's size follow its code."""
        end = self.label(section, function.address + function.size, FUNCTION_END)
        self._sizes[function] = f"{end}-{self.of_symbol[function]}"

    def definitions(self, section: Section, address: int) -> str:
        """What ends here comes before what starts here. A descriptor defines its own symbol."""
        labels = self.labels[section].get(address, ())
        symbols = [each for each in self.symbols[section].get(address, ()) if not each.name.endswith(".kd")]
        ends = [f"{label}:\n" for label in labels if not label.startswith(_START)]
        starts = [f"{label}:\n" for label in labels if label.startswith(_START)]
        # The reader gives the code to the last function at an address, and other labels to the function above.
        symbols.sort(key=lambda each: 1 if each.name in self._kernels else 0 if each.kind == "FUNC" else 2)
        return "".join([*ends, *map(self.definition, symbols), *starts])

    def definition(self, symbol: Symbol) -> str:
        name, lines = self.of_symbol[symbol], []
        if symbol.binding != "LOCAL" or symbol.visibility == "HIDDEN":  # the linker makes a hidden symbol local
            lines.append(f".weak {name}" if symbol.binding == "WEAK" else f".globl {name}")
        if symbol.visibility != "DEFAULT":
            lines.append(f".{symbol.visibility.lower()} {name}")
        if symbol.kind in _TYPES:
            lines.append(f".type {name},@{_TYPES[symbol.kind]}")
        if symbol.size:
            lines.append(f".size {name}, {self._sizes.get(symbol, symbol.size)}")
        if symbol.is_absolute:
            lines.append(f".set {name}, {symbol.address:#x}")
        return "".join(f"\t{line}\n" for line in lines) + (f"{name}:\n" if symbol.section else "")

    def _fresh(self, name: str) -> str:
        candidate, number = name, len(self._taken)
        while candidate in self._taken:
            candidate, number = f"{name}.{number}", number + 1
        self._taken.add(candidate)
        return quoted(candidate)
