"""Reading MIR: a stream of YAML documents, the first of which may hold LLVM IR and the others one function each."""

import re
from collections.abc import Iterator
from itertools import pairwise

from wavepass.errors import InputError
from wavepass.mir.instruction import HEAD, Instruction, blocks_named, without_comments
from wavepass.mir.nodes import Block, Function, Module
from wavepass.mir.respelling import LINE_BREAK, RespelledFunction, respelled
from wavepass.targets import cpu_of_triple

_MARKER = re.compile(r"\n(?:(?=---\s)|\.\.\.(?:[ \t].*)?(?=\n))")
_DOCUMENT_END = re.compile(r"^\.\.\.(?=\s)", re.MULTILINE)
_CONTENT = re.compile(r"^(?:---[ \t]+(?:!\S*[ \t]*)?+|(?!---\s|\.\.\.\s|%))[ \t]*([^\s#])", re.MULTILINE)
_NAME = re.compile(r"^name:[ \t]*([^\s#].*?)[ \t]*(?:[ \t]#.*)?$", re.MULTILINE)
_BODY = re.compile(r"^body:[ \t]*\|[^\n\r]*[\n\r]", re.MULTILINE)
_OTHER_BODY = re.compile(r"""^["']?body["']?[ \t]*:(?!\s*(?:''|""|\.\.\.|\w+:|\Z))""", re.MULTILINE)
_BODY_END = re.compile(r"\n(?=\S)")
_LABEL = re.compile(r"[ \t]*(bb\.\d+)[^;]*:[ \t]*(?:;.*)?$")
_DEFINITION = re.compile(r'^[ \t]*define [^@\n]*@("[^"\n]*"|[\w.$-]+)\((.*)', re.MULTILINE)
_ATTRIBUTE_GROUP = re.compile(r"^[ \t]*attributes (#\d+) = (.*)", re.MULTILINE)
_TRIPLE = re.compile(r'^[ \t]*target triple = "(.*)"', re.MULTILINE)


def read(text: str) -> Module:
    module = Module()
    attributes: dict[str, dict[str, str]] = {}
    line = 1
    starts = [0, *(marker.end() + (marker[0] != "\n") for marker in _MARKER.finditer(text)), len(text)]
    for start, end in pairwise(dict.fromkeys(starts)):
        document = text[start:end]
        is_unclosed = end == len(text) and not _DOCUMENT_END.search(document)
        content = _CONTENT.search(document)
        if content and content[1] == "|":
            if is_unclosed and "; ModuleID =" in document:
                raise _truncated("before its first function", document, line)
            attributes = _read_embedded_ir(document, module)
        module.parts += _read_any_spelling(document, line, is_unclosed) if content and content[1] != "|" else [document]
        line += document.count("\n")
    for function in module.functions:
        function.attributes = attributes.get(function.name, {})
        function.cpu = function.attributes.get("target-cpu")
    return module


def _read_any_spelling(document: str, line: int, is_unclosed: bool) -> list[Function | str]:
    try:
        return _read_document(document, line, is_unclosed)
    except InputError:
        if (plain := respelled(document)) == document:
            raise
    function, *rest = _read_document(plain, line, is_unclosed)
    if isinstance(function, str):
        return [document]
    trailer = function.trailer + "".join(map(str, rest))
    kept = RespelledFunction(function.name, function.header, function.blocks, trailer, function.line)
    kept.as_read, kept.as_written = str(kept), document
    return [kept]


def _read_document(document: str, line: int, is_unclosed: bool) -> list[Function | str]:
    """A function and the text after its body; only text if it has no body."""
    if not (name := _NAME.search(document)):
        is_dag = "SCHEDULING DAG" in document[:100]
        cause = "cut off this section of Triton's dump" if is_dag else "expected a MIR function ('name:')"
        content = _CONTENT.search(document)
        raise InputError(cause, line + document.count("\n", 0, content.start() if content else 0))
    # YAML needs no closing `...`, but llc always prints one.
    is_cut_off = is_unclosed and "\nexposesReturnsTwice:" in document
    if not (body := _BODY.search(document)):
        if other := _OTHER_BODY.search(document):
            raise InputError(
                "write the body as a block, below 'body: |'", line + document.count("\n", 0, other.start())
            )
        if is_cut_off:
            raise _truncated("before a function's body", document, line)
        return [document]
    header = document[: body.end()]
    after = _BODY_END.search(document, body.end() - 1)
    body_end = after.end() if after else len(document)
    function = Function(name[1].strip("'\""), header.replace(LINE_BREAK, "\n"))
    function.line = line + document.count("\n", 0, name.start())
    _read_body(function, _numbered(document[body.end() : body_end], line + header.count("\n")))
    rest = document[body_end:]
    for number, stray in _numbered(rest, line + document.count("\n", 0, body_end)):
        if HEAD.match(stray) or _LABEL.match(stray):
            raise InputError("this line is outside the function's body: indent it and the lines above it", number)
    if is_unclosed and (_stops_mid_instruction(function) or (is_cut_off and _falls_off(function))):
        raise _truncated(f"inside '{function.name}'", document, line)
    _check_references(function, is_unclosed)
    return [function, rest]


def _truncated(where: str, document: str, line: int) -> InputError:
    return InputError(f"the file ends {where}: it is truncated", line + document.count("\n") - 1)


def _numbered(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    lines = enumerate(text.split("\n")[:-1], first_line)
    if LINE_BREAK not in text:
        return lines
    return ((number, piece) for number, line in lines for piece in line.split(LINE_BREAK))


def _read_embedded_ir(document: str, module: Module) -> dict[str, dict[str, str]]:
    """Note the processor in `module`, and return each function's string attributes."""
    if triple := _TRIPLE.search(document):
        module.cpu = cpu_of_triple(triple[1])
    groups = dict(_ATTRIBUTE_GROUP.findall(document))
    attributes = {}
    for name, rest in _DEFINITION.findall(document):
        spelled = " ".join([rest, *(groups.get(group, "") for group in re.findall(r"#\d+", rest))])
        attributes[name.strip('"')] = dict(re.findall(r'"([^"]*)"(?:="([^"]*)")?', spelled))
    return attributes


def _read_body(function: Function, numbered: Iterator[tuple[int, str]]) -> None:
    block: Block | None = None
    pending = ""
    for number, line in numbered:
        if head := HEAD.match(line):
            if block is None:
                raise InputError("an instruction comes before the first block label", number)
            text = line + "\n"
            if "{" in line and without_comments(line).rstrip().endswith("{"):
                text += _rest_of_bundle(numbered, number)
            if not block.instructions:
                block.header, pending = block.header + pending, ""
            block.instructions.append(Instruction(text, number, pending, head["opcode"]))
            pending = ""
        elif not (words := line.strip()) or words.startswith((";", "#")):
            pending += line + "\n"
        elif label := _LABEL.match(line):
            if block is None:
                function.header += pending
            else:
                block.trailer = pending
            block, pending = Block(label[1], line + "\n", line=number), ""
            function.blocks.append(block)
        elif block and not block.instructions and words.startswith(("successors:", "liveins:")):
            block.header, pending = block.header + pending + line + "\n", ""
        else:
            raise InputError(f"expected an instruction or a block label, not {words[:60]!r}", number)
    function.trailer = pending


def _rest_of_bundle(numbered: Iterator[tuple[int, str]], line: int) -> str:
    text = ""
    for number, member in numbered:
        text += member + "\n"
        if member.lstrip().startswith("}"):
            if without_comments(member).strip() != "}":
                raise InputError("expected nothing after a bundle's '}'", number)
            return text
    raise InputError("this bundle has no closing '}'", line)


def _falls_off(function: Function) -> bool:
    return not function.blocks or function.blocks[-1].falls_through


def _stops_mid_instruction(function: Function) -> bool:
    if not (function.blocks and function.blocks[-1].instructions):
        return False
    last = function.blocks[-1].instructions[-1]
    code = re.sub(r'"[^"]*"', "", without_comments(last.text)).rstrip()
    lacks_operand = not last.operands and last.opcode in ("S_BRANCH", "S_ENDPGM")
    return lacks_operand or code.endswith((",", "::", " implicit")) or code.count("(") > code.count(")")


def _check_references(function: Function, is_unclosed: bool) -> None:
    names: set[str] = set()
    for block in function.blocks:
        if block.name in names:
            raise InputError(f"block {block.name} is defined twice", block.line)
        names.add(block.name)
    for block in function.blocks:
        uses = [(each.line, each.text) for each in block.instructions if "%bb." in each.text]
        for line, text in [*uses, *enumerate(block.header.split("\n"), block.line)]:
            for name in blocks_named(text):
                if name not in names:
                    hint = "; the file looks truncated" if is_unclosed else ""
                    raise InputError(f"branch to %{name}, which is not a block of '{function.name}'{hint}", line)
