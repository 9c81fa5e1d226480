"""Where an instruction or a top-level item ends. LLVM gives line ends no meaning, so only the words can tell."""

import re

from wavepass.llvm.nodes import HEAD, TERMINATORS, Instruction
from wavepass.llvm.operands import OPCODES
from wavepass.llvm.syntax import GAP, NAME, bracketed

MAX_NESTING = 12
BRACKETED = bracketed(MAX_NESTING)
ALL_OPCODES = frozenset({*OPCODES, *TERMINATORS, "va_arg", "landingpad", "catchpad", "cleanuppad"})
ENTITY = re.compile(
    rf"[ \t]*+(?:([@%!$^]{NAME}|attributes\b{GAP}#\d+|target\b{GAP}\w+|source_filename){GAP}=|"
    r"(define|declare|module|uselistorder|uselistorder_bb)\b)"
)

_TOKEN = re.compile(rf'({GAP})([%@!#$^]?{NAME}|{BRACKETED}|[^][()<>{{}}"\s])')
_END_OF_LINE = re.compile(r"[ \t]*+(?:(?:;.*+)?+\n)?+")
_HEAD = re.compile(HEAD)
_RESULT_OR_LABEL = re.compile(rf"%{NAME}{GAP}=|{NAME}:|#dbg_")
_STARTS_INSTRUCTION = ALL_OPCODES | {"tail", "musttail", "notail", "uselistorder"}
_CONSTANT_EXPRESSION = re.compile(rf"\w++(?:{GAP}(?:inbounds|nusw|nuw|nsw|inrange)\b)*+{GAP}\(")
_BEFORE_OPERATION = ("atomicrmw", "volatile")
_WANTS_MORE = (ALL_OPCODES - {"unreachable"}) | {",", "=", "align", "inbounds", "nusw", "nuw", "nsw"}
# What may follow an instruction or a global that already looks complete.
_AFTERWORD = re.compile(
    r'[][,#"!(*]|(?:to|unwind|syncscope|unordered|monotonic|acquire|release|acq_rel|seq_cst|addrspace|align|no[a-z_]+'
    r"|convergent|memory|(?:read|write|argmem|inaccessiblemem)\w*|willreturn|mustprogress|speculatable|cold|hot"
    r"|alwaysinline|builtin|strictfp|optnone|optsize|minsize|uwtable|(?:local_)?unnamed_addr)\b"
)
_NO_DIGITS = str.maketrans("", "", "0123456789")
_SHAPE_HEAD = re.compile(r"^[ \t]*+(?:;.*|(?:%[-\w$.]*+ *= *)?(?:tail +)?\w*)", re.MULTILINE)
_WORD = re.compile(r'[-\w$.%@!]+|"[^"]*"')
_PROSE = re.compile(r"[A-Za-z]+\b")
_GLOBAL_WORD = re.compile(
    r"(?:private|internal|external|weak|linkonce|common|appending|hidden|protected|default|global|constant|alias|ifunc"
    r"|type|opaque|distinct|comdat|any|section|partition|gc|prefix|prologue|asm|c|ptr|b?float|half|double|void|target"
    r"|zeroinitializer|undef|poison|null|true|false|splat|blockaddress|inbounds|nusw|nuw|nsw|inrange|zeroext|signext|inreg|\w*cc)\b"
)


def names_an_opcode(text: str) -> bool:
    """Other than in a constant expression."""
    return not ALL_OPCODES.isdisjoint(_WORD.findall(text)) and not ALL_OPCODES.isdisjoint(
        _WORD.findall(_CONSTANT_EXPRESSION.sub("(", text))
    )


def may_share_lines(text: str) -> bool:
    """Whether an opcode stands anywhere but at the head of a line. Without their digits, few lines differ."""
    shapes = set(text.translate(_NO_DIGITS).split("\n"))
    # A string that spans lines would hide what follows it.
    if any(shape.count('"') % 2 for shape in shapes):
        return True
    return names_an_opcode(_SHAPE_HEAD.sub("", "\n".join(shapes)))


def end_of_instruction(text: str, start: int) -> int:
    """It takes the blanks and the comment after it, so that whatever a pass puts next stays apart from it."""
    head = _HEAD.match(text, start)
    assert head
    position, previous = head.end(), head[2]
    while token := _TOKEN.match(text, position):
        gap, word = token.groups()
        if _RESULT_OR_LABEL.match(text, token.start(2)):
            break
        if word in _STARTS_INSTRUCTION:
            if previous not in _BEFORE_OPERATION and not _CONSTANT_EXPRESSION.match(text, token.start(2)):
                break
        elif "\n" in gap and previous not in _WANTS_MORE and not _AFTERWORD.match(word):
            so_far = Instruction.parse(text[start:position] + "\n")
            if so_far.opcode not in ALL_OPCODES or so_far.is_understood:
                break
        position, previous = token.end(), word
    return _end_of_line(text, position)


def end_of_entity(text: str, position: int) -> int:
    """From inside a global, a declaration, a type or a metadata node."""
    while (token := _TOKEN.match(text, position)) and not ENTITY.match(text, token.start(2)):
        gap, word = token.groups()
        is_known = word in ALL_OPCODES or _AFTERWORD.match(word) or _GLOBAL_WORD.match(word)
        if "\n" in gap and _PROSE.fullmatch(word) and not is_known:
            break
        position = token.end()
    return _end_of_line(text, position)


def _end_of_line(text: str, position: int) -> int:
    rest = _END_OF_LINE.match(text, position)
    assert rest
    return rest.end()
