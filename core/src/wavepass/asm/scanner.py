"""Turning text into one flat list of labels and instructions, with symbols set, files included and macros expanded."""

import re

import attrs

from wavepass.asm.conditionals import Conditionals
from wavepass.asm.includes import Includes
from wavepass.asm.kernel import Fields, read_metadata
from wavepass.asm.lines import end_of_label, statements
from wavepass.asm.nodes import Instruction
from wavepass.asm.predefined import REGISTER_COUNT, initial_symbols, with_registers_of, with_target
from wavepass.asm.preprocessor import Preprocessor
from wavepass.asm.symbols import Symbols
from wavepass.errors import InputError
from wavepass.ir.nodes import ReadOptions
from wavepass.targets import TARGETS, Flow, cpu_of_triple, opcode_of

_NAME = r'[A-Za-z_.$][\w.$@?]*|"[^"]*"'
_LABEL = re.compile(rf"\s*(?:({_NAME}|\d+)\s*|(?:[0-9a-f]{{8,16}} )?<(.+)>):")
_STATEMENT = re.compile(rf"\s*({_NAME})(\s*[:=])?\s*")
# Any other directive is data, or a macro that is defined elsewhere.
_LEAVES_CODE_ALONE = re.compile(
    r"\.(?:(?:loc|file|(?:p2|b)?align[wl]?|align32|globa?l|local|weak(?:ref)?|hidden|protected|internal|extern|type|size"
    r"|l?comm|common|ident|version|symver|print|warning|line|loc_label|reloc|addrsig(?:_sym)?|no_dead_strip|cg_profile"
    r"|subsection|pseudoprobe)$|cfi_|amd|hsa|end_amd|lto_)"
)
_DISASSEMBLED_WORD = re.compile(r"\s*\.long \w+\s*// [0-9A-F]{8,16}:")
_ASSIGNMENTS = {".set", ".equ", ".equiv"}
_MODE = re.compile(r"hwreg\(\s*(?:HW_REG_(?:WAVE_)?MODE|1)\b")
_MODE_SETS_BANKS = {target.name for target in TARGETS if "setreg-vgpr-msb-fixup" in target.features}


@attrs.define(eq=False)
class Label:
    name: str
    text: str
    line: int
    leading: str
    is_disassembled: bool = False
    is_pinned: bool = False
    """Nothing may be inserted above it."""


Item = Label | Instruction


@attrs.define
class Scanner:
    symbols: Symbols = attrs.Factory(Symbols)
    vgpr_msb: int = 0
    items: list[Item] = attrs.Factory(list)
    trailer: str = ""
    cpu: str | None = None
    functions: set[str] = attrs.Factory(set)
    descriptors: dict[str, dict[str, int | None]] = attrs.Factory(dict)
    forward_fields: list[tuple[dict[str, int | None], str, str]] = attrs.Factory(list)
    """Directives of descriptors that name a symbol from further down, each with its expression."""
    metadata: dict[str, Fields] = attrs.Factory(dict)
    metadata_texts: list[str] = attrs.Factory(list)
    preprocessor: Preprocessor = attrs.Factory(Preprocessor)
    _descriptor: dict[str, int | None] = attrs.Factory(dict)
    _is_in_text: bool = True
    _leading: list[str] = attrs.Factory(list)
    _unclaimed: str = ""
    """The text of the statement in hand, until a label or an instruction takes it."""
    _outer_symbols: Symbols | None = None
    """The symbols above that text; None once it has done something else that code above it would miss."""
    _counted: int = 0
    """How many items the symbols that count registers know of."""
    _last_of_function: Item | None = None

    @classmethod
    def for_file(cls, text: str, options: ReadOptions) -> "Scanner":
        symbols, hidden = initial_symbols(text, options)
        return cls(symbols, preprocessor=Preprocessor(Includes(options), Conditionals(hidden=hidden)))

    def scan(self, text: str) -> "Scanner":
        preprocessor, repetition = self.preprocessor, list[str]()
        counts_registers = ".amdgcn.next_free_" in text or ".kernel." in text
        for line, source, mnemonic, code in statements(text):
            self._unclaimed, self._outer_symbols = source, self.symbols
            if mnemonic and not (counts_registers or preprocessor.is_diverting or mnemonic in preprocessor.macros):
                self._instruction(mnemonic, code, line)
                continue
            if mnemonic or code or repetition:
                try:
                    if self._statement(f"{mnemonic} {code}", line, is_written=True):
                        if preprocessor.is_in_repetition:
                            repetition.append(self._unclaimed)
                            continue
                        self._unclaimed, repetition = "".join(repetition) + self._unclaimed, []
                        for expanded in preprocessor.expanded():
                            self._statement(expanded, line, is_written=False)
                except InputError as error:
                    raise InputError(error.message + preprocessor.whereabouts, error.line or line) from None
                source = self._unclaimed
            if source:
                self._leading.append(source)
        preprocessor.finish()
        self.trailer = "".join(self._leading)
        return self

    def _statement(self, code: str, line: int, *, is_written: bool) -> bool:
        """Return whether the preprocessor took it."""
        preprocessor = self.preprocessor
        if preprocessor.is_diverting:
            preprocessor.divert(code, self.symbols, line)
            return True
        if "gpr" in code and REGISTER_COUNT.search(code):
            self._count_registers()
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
            self._assign(head, arguments)
        elif head[0] != "." and head not in preprocessor.macros:
            if "_" not in head and head not in ("exp", "export"):
                raise _not_an_instruction(code, line)
            self._instruction(head, arguments, line)
        elif preprocessor.consume(head, arguments, self.symbols, line):
            if head.lower() == ".include":
                self._outer_symbols = None
            return True
        else:
            self._directive(head.lower(), arguments, line)
            self._outer_symbols = None
        return False

    def _assign(self, name: str, expression: str) -> None:
        name = name.strip(' \t"')
        self.symbols = self.symbols.define(name, expression)
        self.preprocessor.conditionals.hidden.discard(name)

    def _count_registers(self) -> None:
        """Done only where a statement asks, since it means decoding every operand above."""
        fresh = (item for item in self.items[self._counted :] if isinstance(item, Instruction))
        self.symbols, self._counted = with_registers_of(self.symbols, fresh), len(self.items)

    def _label(self, label: re.Match[str], line: int, *, is_shared: bool) -> None:
        """`is_shared` if more code follows on its line."""
        name = (label[1] or label[2]).strip('"')
        self.preprocessor.conditionals.labels.add(name)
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
        origin = self.preprocessor.origin
        self.items.append(
            Instruction(text, line, leading, opcode, arguments, symbols, self.vgpr_msb, is_pinned, mnemonic, origin)
        )
        self._unclaimed, self._is_in_text = "", True
        if opcode.name == "s_set_vgpr_msb":
            self.vgpr_msb = (symbols.evaluate(arguments) or 0) & 0xFF
        elif opcode.name == "s_setreg_imm32_b32" and self.cpu in _MODE_SETS_BANKS and _MODE.match(arguments):
            # Whatever field it names, bits 12 to 19 of the value choose the banks, the result's first.
            value = symbols.evaluate(arguments.rpartition(",")[2]) or 0
            self.vgpr_msb = value >> 14 & 63 | (value >> 12 & 3) << 6

    def _take_leading(self) -> str:
        leading = "".join(self._leading)
        self._leading.clear()
        return leading

    def _directive(self, directive: str, arguments: str, line: int) -> None:
        first, _, rest = arguments.partition(",")
        name = first.strip(' \t"')
        if directive in _ASSIGNMENTS:
            self._assign(name, rest)
        elif directive in (".section", ".pushsection"):
            self._is_in_text = name.startswith(".text") or bool(re.search(r'"\w*x\w*"|#execinstr', rest))
        elif directive in (".text", ".popsection", ".previous", ".data", ".rodata", ".bss", ".tdata", ".tbss"):
            self._is_in_text = directive in (".text", ".popsection", ".previous")
        elif directive == ".amdgpu_hsa_kernel" or (directive == ".type" and "func" in arguments[len(first) :].lower()):
            self.functions.add(name)
        elif directive == ".amdhsa_kernel":
            self.functions.add(name)
            self._descriptor = self.descriptors[name] = {}
        elif directive.startswith(".amdhsa_"):
            self._descriptor[directive] = self.symbols.evaluate(arguments)
            if self._descriptor[directive] is None:
                self.forward_fields.append((self._descriptor, directive, arguments))
        elif directive == ".amdgpu_metadata":
            self.metadata_texts.append(arguments.rpartition(".end_")[0])
            self.metadata |= read_metadata(self.metadata_texts[-1])
        elif directive == ".amdgcn_target":
            self.cpu = cpu_of_triple(name)
            self.symbols = with_target(self.symbols, name)
        elif not _LEAVES_CODE_ALONE.match(directive):
            last = self.items[-1] if self.items else None
            # Data that execution can run into is an instruction that nobody decoded.
            is_in_function = self._is_in_text and last is not self._last_of_function
            is_below_jump = isinstance(last, Instruction) and last.flow in (Flow.JUMP, Flow.END)
            # In disassembly a branch may lead to it without a label.
            if is_in_function and (not is_below_jump or _DISASSEMBLED_WORD.match(self._unclaimed)):
                self._instruction(directive, arguments, line)


def _not_an_instruction(code: str, line: int) -> InputError:
    return InputError(f"expected an instruction, a label or a directive, not {code.strip()[:60]!r}", line)
