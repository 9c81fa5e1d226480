"""Decoding one instruction's text into its type, flags and operands."""

import re
from collections.abc import Callable
from functools import lru_cache

import attrs

from wavepass.llvm.syntax import GROUP, NAME, canonical, split

_BINARY = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem"
_CASTS = "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast addrspacecast"
_PREDICATE = re.compile(r"eq|ne|[osu][gl][te]|[ou](?:eq|ne)|ord|uno|true|false")
_FLAG = (
    "nuw|nsw|exact|disjoint|nneg|samesign|inbounds|nusw|volatile|atomic|weak|inalloca|"
    "fast|nnan|ninf|nsz|arcp|contract|afn|reassoc"
)
_CONSTANT = "getelementptr|splat|addrspacecast|inttoptr|ptrto|bitcast|add |sub |xor |trunc |blockaddress|dso_|no_cfi"
_PARENS = r"\((?:[^()]++|\([^()]*+\))*+\)"
_SIMPLE_TYPE = r"(?:[ib]\d+|ptr|b?float|half|double|void|label|metadata|token|fp128|x86_\w+|ppc_fp128)\b"
_TYPE = rf"ptr\s++addrspace\s*\([^)]*\)|{_SIMPLE_TYPE}|target{_PARENS}|%{NAME}|{GROUP}"
_TYPED = re.compile(
    rf"({_TYPE})\s*+((?:(?:align\s++\d++|(?!{_CONSTANT})[a-z_]++(?:{_PARENS})?+)\s++)*+)(.*)", re.DOTALL
)
_BLANK_NAME = "%_"
_PLAIN_NAME = re.compile(r"(%[-\w$.]+)")
_FLAGS = re.compile(rf"\s*+((?:(?:{_FLAG})\s++)*+)")
_VALUE = re.compile(rf'[%@]{NAME}|[-+\w.]++|(?:{_CONSTANT}|c"|[\[<{{]|[-+]\w+\().*[)\]>}}"]', re.DOTALL)
_ATTACHMENT = re.compile(r"(![-\w$.]+)\s+(!.*)", re.DOTALL)
_INCOMING = re.compile(rf"\[\s*(.+),\s*(%{NAME})\s*\]", re.DOTALL)
_CALL = re.compile(
    rf'([^@"]*?)(@{NAME}\s*+|%{NAME}|\basm\b[a-z ]*"[^"]*"\s*,\s*"[^"]*")'
    rf'\(((?:[^()"]++|\((?:[^()"]++|{_PARENS}|"[^"]*+")*+\)|"[^"]*+")*+)\)(.*)',
    re.DOTALL,
)
_RETURN_TYPE = re.compile(
    rf"(?:\s*+(?:align \d+|cc \d+|(?!{_SIMPLE_TYPE}|target\()[a-z_]\w*+(?:{_PARENS})?+))*+\s*+(.*)", re.DOTALL
)
_ORDERING = re.compile(r'(?:\s+syncscope\("[^"]*"\))?(?:\s+(?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+$')
_CASE = re.compile(rf"(\w+)\s+([-\w]+)\s*,\s*label\s+(%{NAME})")
_VECTOR = re.compile(r"<\s*(\d{1,9})\s+x\s+(.+?)\s*>")


@attrs.define(unsafe_hash=True)  # never changed, but a frozen class takes three times as long to build
class Operand:
    """A use. `value` is `%name`, `@name` or a constant's text; a block is of type `label`."""

    type: str
    value: str
    attributes: str = ""

    def __str__(self) -> str:
        return f"{self.type} {self.value}"


@attrs.define
class Decoded:
    type: str = ""
    operands: tuple[Operand, ...] = ()
    flags: tuple[str, ...] = ()
    detail: str = ""
    """A predicate, a callee or an element type, by opcode."""
    suffix: str = ""
    """What follows a call's arguments: attributes and operand bundles."""
    attachments: tuple[str, ...] = ()
    is_understood: bool = True


def vector_shape(type: str) -> tuple[int, str]:
    """The lanes and the element type; a scalar has one lane."""
    vector = _VECTOR.fullmatch(type) if type.startswith("<") else None
    return (int(vector[1]), vector[2]) if vector else (1, type)


def decode(opcode: str, code: str) -> tuple[Decoded, tuple[Operand, ...]]:
    """Decode what follows the opcode, without comments. Text of an unknown shape gives an opaque result.

    Kernels repeat a few shapes under different names, so the first part may be shared, with its names blanked. The
    second part has the real operands.
    """
    parts = _PLAIN_NAME.split(code)
    shape = None if '"' in code else _decode_shape(opcode, _BLANK_NAME.join(parts[::2]), len(parts) // 2)
    if shape is None:
        decoded = _decode(opcode, code)
        return decoded, decoded.operands
    operands, index = [], -1
    for operand in shape.operands:
        if operand.value == _BLANK_NAME:
            index += 2
            operand = Operand(operand.type, parts[index], operand.attributes)
        operands.append(operand)
    return shape, tuple(operands)


@lru_cache(maxsize=4096)
def _decode_shape(opcode: str, code: str, names: int) -> Decoded | None:
    """None if some name is not an operand, as in a named type or an operand bundle."""
    shape = _decode(opcode, code)
    return (
        shape if shape.is_understood and [each.value for each in shape.operands].count(_BLANK_NAME) == names else None
    )


def _decode(opcode: str, code: str) -> Decoded:
    head = _FLAGS.match(code)
    assert head
    pieces = split(code[head.end() :])
    attachments: tuple[str, ...] = ()
    while pieces and pieces[-1].startswith("!") and _ATTACHMENT.match(pieces[-1]):
        attachments = (pieces.pop(), *attachments)
    try:
        decoded = _DECODERS[opcode](pieces)
    except (LookupError, ValueError):
        return Decoded(attachments=attachments, is_understood=False)
    if head[1]:
        decoded.flags = (*head[1].split(), *decoded.flags)
    decoded.attachments = attachments
    return decoded


def split_type(text: str) -> tuple[str, str, str]:
    """The type that `text` starts with, the parameter attributes after it, and the rest."""
    if not (parts := _TYPED.match(text)):
        raise ValueError(text)
    type, attributes, rest = parts.groups()
    return type, attributes.rstrip(), rest


@lru_cache(maxsize=4096)
def _typed(text: str) -> Operand:
    """Decode `type [attributes] value`, or raise ValueError."""
    type, attributes, value = split_type(text)
    if type == "metadata":
        return Operand(type, text.removeprefix(type).strip())
    return Operand(type, _value(value), attributes)


def _type(text: str) -> str:
    if split_type(text)[0] != text:
        raise ValueError(text)
    return text


def _value(text: str) -> str:
    if not _VALUE.fullmatch(text):
        raise ValueError(text)
    return canonical(text) if text[-1] == '"' and text[0] in "%@" else text


def _binary(pieces: list[str]) -> Decoded:
    first, second = pieces
    left = _typed(first)
    return Decoded(left.type, (left, Operand(left.type, _value(second))))


def _compare(pieces: list[str]) -> Decoded:
    first, second = pieces
    predicate, first = first.split(None, 1)
    if not _PREDICATE.fullmatch(predicate):
        raise ValueError(predicate)
    decoded = _binary([first, second])
    lanes, element = vector_shape(decoded.type)
    return Decoded("i1" if element == decoded.type else f"<{lanes} x i1>", decoded.operands, detail=predicate)


def _cast(pieces: list[str]) -> Decoded:
    (only,) = pieces
    source, target = only.replace("\t", " ").rsplit(" to ", 1)
    return Decoded(_type(target.strip()), (_typed(source.rstrip()),))


def _fixed(count: int, result: Callable[[tuple[Operand, ...]], str]) -> Callable[[list[str]], Decoded]:
    def decoder(pieces: list[str]) -> Decoded:
        if len(pieces) != count:
            raise ValueError(pieces)
        operands = tuple(map(_typed, pieces))
        return Decoded(result(operands), operands)

    return decoder


def _memory_operands(pieces: list[str], count: int) -> tuple[Operand, ...]:
    *first, last = pieces[:count]
    if len(first) != count - 1 or not all(piece.startswith("align") for piece in pieces[count:]):
        raise ValueError(pieces)
    return (*map(_typed, first), _typed(_ORDERING.sub("", last)))


def _load(pieces: list[str]) -> Decoded:
    return Decoded(_type(pieces[0]), _memory_operands(pieces[1:], 1))


def _atomicrmw(pieces: list[str]) -> Decoded:
    operation, pointer = pieces[0].split(None, 1)
    operands = _memory_operands([pointer, *pieces[1:]], 2)
    return Decoded(operands[1].type, operands, (operation,))


def _cmpxchg(pieces: list[str]) -> Decoded:
    operands = _memory_operands(pieces, 3)
    return Decoded(f"{{ {operands[1].type}, i1 }}", operands)


def _alloca(pieces: list[str]) -> Decoded:
    space = next((f" {piece}" for piece in pieces[1:] if piece.startswith("addrspace")), "")
    count = tuple(_typed(piece) for piece in pieces[1:] if not piece.startswith(("align", "addrspace")))
    return Decoded(f"ptr{space}", count, detail=pieces[0])


def _getelementptr(pieces: list[str]) -> Decoded:
    operands = tuple(map(_typed, pieces[1:]))
    type = operands[0].type
    for index in operands[1:]:
        if index.type[0] == "<" and type[0] != "<":
            type = f"<{vector_shape(index.type)[0]} x {type}>"
    return Decoded(type, operands, detail=pieces[0])


def _phi(pieces: list[str]) -> Decoded:
    type, _, first = split_type(pieces[0])
    operands: list[Operand] = []
    for piece in (first, *pieces[1:]):
        if not (pair := _INCOMING.fullmatch(piece)) or ("," in pair[1] and len(split(pair[1])) != 1):
            raise ValueError(piece)
        operands += Operand(type, _value(pair[1].rstrip())), Operand("label", canonical(pair[2]))
    return Decoded(type, tuple(operands))


def _call(pieces: list[str]) -> Decoded:
    only = ", ".join(pieces)  # inline assembly has a comma of its own
    if not (call := _CALL.fullmatch(only)) or not (returned := _RETURN_TYPE.match(call[1])):
        raise ValueError(only)
    callee = call[2] if call[2].startswith("asm") else canonical(call[2].rstrip())
    return Decoded(split_type(returned[1])[0], tuple(map(_typed, split(call[3]))), (), callee, call[4].strip())


def _branch(pieces: list[str]) -> Decoded:
    operands = tuple(map(_typed, pieces))
    if [operand.type for operand in operands] not in (["label"], ["i1", "label", "label"]):
        raise ValueError(pieces)
    return Decoded("void", operands)


def _switch(pieces: list[str]) -> Decoded:
    selector, targets = pieces
    default, cases = targets.split("[", 1)
    operands = [_typed(selector), _typed(default.rstrip())]
    for type, value, label in _CASE.findall(cases):
        operands += Operand(type, value), Operand("label", canonical(label))
    if operands[1].type != "label" or _CASE.sub("", cases).strip() != "]":
        raise ValueError(cases)
    return Decoded("void", tuple(operands))


def _extractvalue(pieces: list[str]) -> Decoded:
    aggregate = _typed(pieces[0])
    type = aggregate.type
    for index in map(int, pieces[1:]):
        if type.startswith("["):
            type = type[1:-1].split("x", 1)[1].strip()
        else:  # a named struct's members are in the module: see Symbols.type_of
            type = split(type[type.index("{") + 1 : type.rindex("}")])[index] if type.endswith(("}", ">")) else ""
    return Decoded(type, (aggregate,), detail=",".join(pieces[1:]))


def _insertvalue(pieces: list[str]) -> Decoded:
    aggregate = _typed(pieces[0])
    return Decoded(aggregate.type, (aggregate, _typed(pieces[1])), detail=",".join(pieces[2:]))


def _void(_pieces: list[str]) -> Decoded:
    return Decoded("void")


def _shuffled(operands: tuple[Operand, ...]) -> str:
    return f"<{vector_shape(operands[2].type)[0]} x {vector_shape(operands[0].type)[1]}>"


_DECODERS: dict[str, Callable[[list[str]], Decoded]] = {
    **dict.fromkeys(_BINARY.split(), _binary),
    **dict.fromkeys(_CASTS.split(), _cast),
    **dict.fromkeys(("icmp", "fcmp"), _compare),
    **dict.fromkeys(("fneg", "freeze"), _fixed(1, lambda operands: operands[0].type)),
    **dict.fromkeys(("fence", "unreachable"), _void),
    **dict.fromkeys(("#dbg_value", "#dbg_declare", "#dbg_declare_value", "#dbg_assign", "#dbg_label"), _void),
    "select": _fixed(3, lambda operands: operands[1].type),
    "extractelement": _fixed(2, lambda operands: vector_shape(operands[0].type)[1]),
    "insertelement": _fixed(3, lambda operands: operands[0].type),
    "shufflevector": _fixed(3, _shuffled),
    "extractvalue": _extractvalue,
    "insertvalue": _insertvalue,
    "load": _load,
    "store": lambda pieces: Decoded("void", _memory_operands(pieces, 2)),
    "atomicrmw": _atomicrmw,
    "cmpxchg": _cmpxchg,
    "alloca": _alloca,
    "getelementptr": _getelementptr,
    "phi": _phi,
    "call": _call,
    "br": _branch,
    "switch": _switch,
    "ret": lambda pieces: Decoded("void", () if pieces == ["void"] else (_typed(pieces[0]),)),
}
OPCODES = frozenset(_DECODERS)
