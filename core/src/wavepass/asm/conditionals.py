"""`.if` and its kin: which statements are skipped."""

import operator
import re

import attrs

from wavepass.asm.symbols import UNKNOWN_PROCESSOR, Symbols
from wavepass.errors import InputError

_COMPARISONS = {
    ".if": operator.ne,
    ".elseif": operator.ne,
    ".ifne": operator.ne,
    ".ifeq": operator.eq,
    ".ifgt": operator.gt,
    ".ifge": operator.ge,
    ".iflt": operator.lt,
    ".ifle": operator.le,
}
_OTHER_TESTS = (".ifdef", ".ifndef", ".ifnotdef", ".ifb", ".ifnb", ".ifc", ".ifnc", ".ifeqs", ".ifnes")
DIRECTIVES = frozenset({*_COMPARISONS, *_OTHER_TESTS, ".else", ".endif"})

_FIRST_STRING = re.compile(r'((?:"(?:[^"\\]|\\.)*+"|[^,])*+),?(.*)')


@attrs.define
class _Conditional:
    line: int
    is_active: bool
    is_settled: bool


@attrs.define
class Conditionals:
    open: list[_Conditional] = attrs.Factory(list)
    labels: set[str] = attrs.Factory(set)
    """Those above, in any section. `.ifdef` sees them."""
    hidden: set[str] = attrs.Factory(set)
    """Predefined symbols that `.ifdef` does not see until the file sets them."""

    @property
    def is_skipping(self) -> bool:
        return bool(self.open) and not self.open[-1].is_active

    def follow(self, directive: str, condition: str, symbols: Symbols, line: int) -> None:
        if directive.startswith(".if"):
            self.open.append(_Conditional(line, is_active=False, is_settled=self.is_skipping))
        elif not self.open:
            raise InputError(f"'{directive}' has no '.if'")
        if directive == ".endif":
            self.open.pop()
            return
        current = self.open[-1]
        current.is_active = not current.is_settled and self._holds(directive, condition, symbols)
        current.is_settled |= current.is_active

    def _holds(self, directive: str, condition: str, symbols: Symbols) -> bool:
        if directive in _COMPARISONS:
            return bool(_COMPARISONS[directive](integer(condition, symbols), 0))
        match directive:
            case ".else":
                return True
            case ".ifdef" | ".ifndef" | ".ifnotdef":
                is_defined = symbols.unset_names(condition) - {UNKNOWN_PROCESSOR} <= self.labels
                return (is_defined and condition not in self.hidden) == (directive == ".ifdef")
            case ".ifb" | ".ifnb":
                return bool(condition) == (directive == ".ifnb")
        left, right = _FIRST_STRING.findall(condition)[0]
        return bool(left.strip() == right.strip()) == (directive in (".ifc", ".ifeqs"))


def integer(expression: str, symbols: Symbols) -> int:
    """The value of an expression that the assembler must know at once."""
    value = symbols.evaluate(expression)
    if value is not None:
        return value
    unset = symbols.unset_names(expression)
    if UNKNOWN_PROCESSOR in unset:
        cause = "it depends on the processor; give --mcpu, or name it with '.amdgcn_target'"
    elif unset:
        cause = f"'{min(unset)}' has no value here; set it above, or give --defsym {min(unset)}=N"
    else:
        cause = "it is not an integer expression"
    raise InputError(f"cannot evaluate {expression[:60]!r}: {cause}")
