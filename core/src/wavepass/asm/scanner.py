"""Turning text into one flat list of labels and instructions, with symbols set and macros expanded."""

import re

import attrs

from wavepass.asm.kernel import Fields, read_metadata
from wavepass.asm.lines import end_of_label, statements
from wavepass.asm.macros import Preprocessor
from wavepass.asm.nodes import Instruction
from wavepass.asm.opcodes import Flow, opcode_of
from wavepass.asm.symbols import NAME, Symbols
from wavepass.errors import InputError
from wavepass.targets import cpu_of_triple

_LABEL = re.compile(rf'\s*(?:({NAME}|\d+|"[^"]*")\s*|[0-9a-f]{{8,16}} <(.+)>):')
_STATEMENT = re.compile(rf"\s*({NAME})(\s*[:=])?\s*")
_DATA = {".long", ".int", ".word", ".short", ".byte", ".quad", ".inst", ".fill", ".4byte", ".8byte"}
_ASSIGNMENTS = {".set", ".equ", ".equiv"}


@attrs.define(eq=False)
class Label:
    name: str
    text: str
    line: int
    leading: str
    is_disassembled: bool = False


Item = Label | Instruction


@attrs.define
class Scanner:
    symbols: Symbols = attrs.Factory(Symbols)
    vgpr_msb: int = 0
    items: list[Item] = attrs.Factory(list)
    trailer: str = ""
    cpu: str | None = None
    has_includes: bool = False
    functions: set[str] = attrs.Factory(set)
    descriptors: dict[str, dict[str, int | None]] = attrs.Factory(dict)
    metadata: dict[str, Fields] = attrs.Factory(dict)
    _descriptor: dict[str, int | None] = attrs.Factory(dict)
    _preprocessor: Preprocessor = attrs.Factory(Preprocessor)
    _is_in_text: bool = True
    _leading: list[str] = attrs.Factory(list)
    _unclaimed: str = ""
    """The text of the statement in hand, until a label or an instruction takes it."""
    _outer_symbols: Symbols | None = None
    _last_of_function: Item | None = None

    def scan(self, text: str) -> "Scanner":
        preprocessor, repetition = self._preprocessor, list[str]()
        for line, source, mnemonic, code in statements(text):
            self._unclaimed, self._outer_symbols = source, self.symbols
            if mnemonic and not preprocessor.is_diverting and mnemonic not in preprocessor.macros:
                self._instruction(mnemonic, code, line)
                continue
            if mnemonic or code or repetition:
                if self._statement(f"{mnemonic} {code}", line, is_written=True):
                    if preprocessor.is_in_repetition:
                        repetition.append(self._unclaimed)
                        continue
                    self._unclaimed, repetition = "".join(repetition) + self._unclaimed, []
                    for expanded in preprocessor.expanded(line):
                        self._statement(expanded, line, is_written=False)
                source = self._unclaimed
            if source:
                self._leading.append(source)
        preprocessor.finish()
        self.trailer = "".join(self._leading)
        return self

    def _statement(self, code: str, line: int, *, is_written: bool) -> bool:
        """Return whether the preprocessor took it."""
        preprocessor = self._preprocessor
        if preprocessor.is_diverting:
            head, *rest = code.split(None, 1) or [""]
            return preprocessor.consume(head, "".join(rest).strip(), self.symbols, line)
        found = _STATEMENT.match(code)
        while (found is None or found[2] or found[1][0] in "abcdef") and (label := _LABEL.match(code)):
            code = code[label.end() :]
            self._label(label, line, is_shared=is_written and bool(code.strip()))
            found = _STATEMENT.match(code)
        if found is None:
            if code.strip():
                raise _not_an_instruction(code, line)
            return False
        head, arguments = found[1], code[found.end() :].rstrip()
        if found[2]:
            self.symbols = self.symbols.define(head, arguments)
        elif head[0] != "." and head not in preprocessor.macros:
            if "_" not in head and not self.has_includes and head not in ("exp", "export"):
                raise _not_an_instruction(code, line)
            self._instruction(head, arguments, line)
        elif preprocessor.consume(head, arguments, self.symbols, line):
            return True
        else:
            self._directive(head.lower(), arguments, line)
        return False

    def _label(self, label: re.Match[str], line: int, *, is_shared: bool) -> None:
        """`is_shared` if more code follows on its line."""
        name = (label[1] or label[2]).strip('"')
        if name.startswith(".Lfunc_end"):
            self._last_of_function = self.items[-1] if self.items else None
        elif self._is_in_text or name in self.functions:
            length = end_of_label(self._unclaimed) if is_shared else len(self._unclaimed)
            text, self._unclaimed = self._unclaimed[:length], self._unclaimed[length:]
            self.items.append(Label(name, text, line, self._take_leading(), bool(label[2])))
            self._is_in_text = True

    def _instruction(self, mnemonic: str, arguments: str, line: int) -> None:
        opcode, text, symbols = opcode_of(mnemonic), self._unclaimed, self.symbols
        is_pinned = not text or symbols is not self._outer_symbols
        leading = self._take_leading() if self._leading else ""
        self.items.append(Instruction(text, line, leading, opcode, arguments, symbols, self.vgpr_msb, is_pinned))
        self._unclaimed, self._is_in_text = "", True
        if opcode.name == "s_set_vgpr_msb":
            self.vgpr_msb = (symbols.evaluate(arguments) or 0) & 0xFF

    def _take_leading(self) -> str:
        leading = "".join(self._leading)
        self._leading.clear()
        return leading

    def _directive(self, directive: str, arguments: str, line: int) -> None:
        first, _, rest = arguments.partition(",")
        name = first.strip(' \t"')
        if directive in _ASSIGNMENTS:
            self.symbols = self.symbols.define(name, rest)
        elif directive in _DATA:
            last = self.items[-1] if self.items else None
            # Data that execution can run into is an instruction that nobody decoded.
            is_in_function = self._is_in_text and last is not self._last_of_function
            if is_in_function and not (isinstance(last, Instruction) and last.flow in (Flow.JUMP, Flow.END)):
                self._instruction(directive, arguments, line)
        elif directive in (".section", ".pushsection"):
            self._is_in_text = name.startswith(".text") or bool(re.search(r'"\w*x\w*"|#execinstr', rest))
        elif directive in (".text", ".popsection", ".previous", ".data", ".rodata", ".bss"):
            self._is_in_text = directive in (".text", ".popsection", ".previous")
        elif directive == ".type" and "function" in rest:
            self.functions.add(name)
        elif directive == ".amdhsa_kernel":
            self.functions.add(name)
            self._descriptor = self.descriptors[name] = {}
        elif directive.startswith(".amdhsa_"):
            self._descriptor[directive] = self.symbols.evaluate(arguments)
        elif directive == ".amdgpu_metadata":
            self.metadata |= read_metadata(self._unclaimed.rpartition(".end_")[0])
        elif directive == ".amdgcn_target":
            self.cpu = cpu_of_triple(name)
        elif directive == ".include":
            self.has_includes = True


def _not_an_instruction(code: str, line: int) -> InputError:
    return InputError(f"expected an instruction, a label or a directive, not {code.strip()[:60]!r}", line)
