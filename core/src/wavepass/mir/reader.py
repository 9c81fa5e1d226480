"""Reading MIR: a stream of YAML documents, the first of which may hold LLVM IR and the others one function each."""

import re
from itertools import pairwise

from wavepass.errors import InputError
from wavepass.mir.instruction import HEAD, Instruction, blocks_named, without_comments
from wavepass.mir.nodes import Block, Function, Module
from wavepass.targets import cpu_of_triple

_DOCUMENT_START = re.compile(r"^---(?=\s)", re.MULTILINE)
_DOCUMENT_END = re.compile(r"^\.\.\.(?=\s)", re.MULTILINE)
_CONTENT = re.compile(r"^[ \t]*(?!---\s|\.\.\.\s)[^\s#]", re.MULTILINE)
_NAME = re.compile(r"^name:[ \t]*(.*?)[ \t]*(?:[ \t]#.*)?$", re.MULTILINE)
_BODY = re.compile(r"^body:[ \t]*\|.*\n", re.MULTILINE)
_BODY_END = re.compile(r"\n(?=\S)")
_LABEL = re.compile(r"[ \t]*(bb\.\d+)[^;]*:[ \t]*(?:;.*)?$")
_DEFINITION = re.compile(r'^[ \t]*define [^@\n]*@("[^"\n]*"|[\w.$-]+)\((.*)', re.MULTILINE)
_ATTRIBUTE_GROUP = re.compile(r"^[ \t]*attributes (#\d+) = (.*)", re.MULTILINE)
_TRIPLE = re.compile(r'^[ \t]*target triple = "(.*)"', re.MULTILINE)


def read(text: str) -> Module:
    module = Module()
    attributes: dict[str, dict[str, str]] = {}
    line = 1
    starts = [0, *(marker.start() for marker in _DOCUMENT_START.finditer(text) if marker.start()), len(text)]
    for start, end in pairwise(starts):
        document = text[start:end]
        is_cut_off = end == len(text) and not _DOCUMENT_END.search(document)
        last_line = line + document.count("\n") - 1
        if body := _BODY.search(document):
            function, rest = _read_function(document, body.end(), line, is_cut_off)
            function.attributes = attributes.get(function.name, {})
            function.cpu = function.attributes.get("target-cpu")
            module.parts += [function, rest]
        else:
            is_ir = re.match(r"---[ \t]+\|", document)
            content = _CONTENT.search(document)
            if content and not is_ir and not _NAME.search(document):
                is_dag = "SCHEDULING DAG" in document[:100]
                cause = "cut off this section of Triton's dump" if is_dag else "expected a MIR function ('name:')"
                raise InputError(cause, line + document.count("\n", 0, content.start()))
            if is_cut_off and (content or document.startswith("---")):
                raise InputError("the file ends before a function's body: it is truncated", last_line)
            if is_ir:
                attributes = _read_embedded_ir(document, module)
            module.parts.append(document)
        line = last_line + 1
    return module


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


def _read_function(document: str, body_start: int, line: int, is_cut_off: bool) -> tuple[Function, str]:
    header = document[:body_start]
    if not (name := _NAME.search(document)):
        raise InputError("this function has no 'name:'", line)
    after = _BODY_END.search(document, body_start - 1)
    body_end = after.end() if after else len(document)
    function = Function(name[1].strip("'\""), header, line=line + document.count("\n", 0, name.start()))
    first_line = line + header.count("\n")
    lines = document[body_start:body_end].split("\n")[:-1]
    _read_body(function, lines, first_line)
    rest = document[body_end:]
    for number, stray in enumerate(rest.split("\n"), first_line + len(lines)):
        if HEAD.match(stray) or _LABEL.match(stray):
            raise InputError("this line is outside the function's body: indent it and the lines above it", number)
    if is_cut_off and not _ends_properly(function):
        raise InputError(f"the file ends inside '{function.name}': it is truncated", first_line + len(lines) - 1)
    _check_references(function, is_cut_off)
    return function, rest


def _read_body(function: Function, lines: list[str], first_line: int) -> None:
    block: Block | None = None
    pending = ""
    numbered = enumerate(lines, first_line)
    for number, line in numbered:
        if head := HEAD.match(line):
            if block is None:
                raise InputError("an instruction comes before the first block label", number)
            text = line + "\n"
            if "{" in line and without_comments(line).rstrip().endswith("{"):
                for _, member in numbered:
                    text += member + "\n"
                    if member.lstrip().startswith("}"):
                        break
                else:
                    raise InputError("this bundle has no closing '}'", number)
            if not block.instructions:
                block.header, pending = block.header + pending, ""
            block.instructions.append(Instruction(text, number, pending, head["opcode"]))
            pending = ""
        elif not (words := line.strip()) or words.startswith(";"):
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


def _ends_properly(function: Function) -> bool:
    """YAML does not need the closing `...`, but code cannot stop in the middle of a block."""
    if not function.blocks or function.blocks[-1].falls_through:
        return False
    last = function.blocks[-1].instructions[-1]
    return bool(last.operands) or not last.opcode.startswith(("S_BRANCH", "S_ENDPGM"))


def _check_references(function: Function, is_cut_off: bool) -> None:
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
                    hint = "; the file looks truncated" if is_cut_off else ""
                    raise InputError(f"branch to %{name}, which is not a block of '{function.name}'{hint}", line)
