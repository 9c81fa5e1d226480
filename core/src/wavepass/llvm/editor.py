"""Use lists, and the edits that keep them true."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

from wavepass.ir import ControlFlow, Dominators, Loops
from wavepass.llvm.nodes import EXOTIC_TERMINATORS, Block, Function, Instruction
from wavepass.llvm.numbering import LABEL_LINE, renumber
from wavepass.llvm.syntax import bare, is_numbered, locals_in, spell
from wavepass.llvm.verifier import verify

_PREDECESSORS = re.compile(r"; preds = (.*)")
_COMMENT_COLUMN = 50
_MAX_STEM = 200  # LLVM cuts local names at 1024 characters, and then they clash


@attrs.frozen(eq=False)
class Structure:
    """A snapshot of the control flow. Take a new one after changing a branch."""

    flow: ControlFlow[Block]
    dominators: Dominators[Block]
    loops: Loops[Block]


class Editor:
    """One function's definitions and uses. Make every change through it, then call `finish`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.symbols = function.symbols
        self.arguments = {argument.value: argument for argument in function.arguments}
        self._index()

    def obstacle(self) -> str | None:
        """Why this function cannot be edited safely, as a reason code; None if it can."""
        if self.symbols.has_block_addresses:
            return "block-address"
        if any(name in self._definitions or name in self._blocks or name in self.arguments for name in self._types()):
            return "name-is-also-a-type"
        for block in self.function.blocks:
            if block.terminator.opcode in EXOTIC_TERMINATORS:
                return "unsupported-terminator"
            if not all(instruction.is_understood for instruction in (*block.phis, block.terminator)):
                return "unknown-instruction"
        return "invalid-ir" if next(verify(self.function), None) else None

    def structure(self) -> Structure:
        flow = ControlFlow.of(self.function)
        dominators = Dominators(flow)
        return Structure(flow, dominators, Loops(flow, dominators))

    def definition(self, value: str) -> Instruction | None:
        """None for an argument, a global or a constant."""
        return self._definitions.get(value)

    def home(self, value: str) -> Block | None:
        """The block that defines `value`."""
        definition = self._definitions.get(value)
        return self._homes[definition] if definition else None

    def block_of(self, instruction: Instruction) -> Block:
        return self._homes[instruction]

    def __contains__(self, item: Instruction | Block) -> bool:
        return self._blocks.get(item.label) is item if isinstance(item, Block) else item in self._homes

    def block(self, label: str) -> Block:
        return self._blocks[label]

    def users(self, value: str, *, debug: bool = False) -> list[Instruction]:
        """The instructions that mention a value or a label; with `debug`, debug records too."""
        return [user for user in self._users.get(value, ()) if debug or not user.is_debug]

    def successors(self, block: Block) -> list[Block]:
        return [self._blocks[label] for label in dict.fromkeys(block.terminator.targets)]

    def predecessors(self, block: Block) -> list[Block]:
        return [self._homes[user] for user in self._users.get(block.label, ()) if user.opcode != "phi"]

    def fresh(self, stem: str, suffix: str = "") -> str:
        """Reserve an unused `%name` like `stem`, which may be a value: `fresh("%7", ".epil")` is `%v7.epil`."""
        if stem.startswith("%"):
            stem = f"v{stem[1:]}" if is_numbered(stem) else bare(stem)
        stem = stem[:_MAX_STEM] + suffix
        name = spell(stem)
        while name in self._taken:
            self._clashes[stem] += 1
            name = spell(f"{stem}{self._clashes[stem]}")
        self._taken.add(name)
        return name

    def insert(self, block: Block, index: int, *items: Instruction | str) -> list[Instruction]:
        """Insert new instructions, given as objects or as code. Index -1 is just before the terminator."""
        instructions = [Instruction.parse(item) if isinstance(item, str) else item for item in items]
        block.instructions[index:index] = instructions
        for instruction in instructions:
            self._link(instruction, block)
        return instructions

    def append(self, block: Block, *items: Instruction | str) -> list[Instruction]:
        return self.insert(block, len(block.instructions), *items)

    def emit(self, block: Block, stem: str, code: str) -> str:
        """Add `%stem = code` before the terminator of `block`, and return its name."""
        return self.insert(block, -1, f"{self.fresh(stem)} = {code}")[0].name

    def rewrite(self, instruction: Instruction, code: str, attachments: Mapping[str, str] | None = None) -> None:
        """Give an instruction new code. It keeps its metadata, unless `attachments` is given."""
        attachments = instruction.attachments if attachments is None else attachments
        self._set_text(instruction, instruction.with_code(code, attachments))

    def attach(self, instruction: Instruction, kind: str, node: str | None) -> None:
        """Set one attachment, such as `!llvm.loop`; None removes it."""
        attachments = {**instruction.attachments, kind: node}
        if instruction.attachments.get(kind) != node:
            self.rewrite(instruction, instruction.code, {key: value for key, value in attachments.items() if value})

    def substitute(self, instruction: Instruction, mapping: Mapping[str, str]) -> None:
        """Replace values or labels in one instruction."""
        self._set_text(instruction, instruction.substituted(mapping))

    def replace_uses(self, mapping: Mapping[str, str]) -> None:
        """Replace values or labels wherever they are used, all at once."""
        for user in dict.fromkeys(user for old in mapping for user in self._users.get(old, ())):
            self.substitute(user, mapping)

    def move(self, instructions: Sequence[Instruction], block: Block, index: int) -> None:
        """Move instructions to `index` of `block`, counted once they have been taken out."""
        self._detach(instructions, keep_comments=False)
        self.insert(block, index, *instructions)

    def erase(self, instructions: Iterable[Instruction]) -> None:
        """Remove instructions, in one sweep of each block. Debug records that used them get poison."""
        instructions = list(instructions)
        self._detach(instructions, keep_comments=True)
        gone = {each.name: "poison" for each in instructions if each.name and each.name not in self._definitions}
        for user in dict.fromkeys(user for name in gone for user in self._users.get(name, ()) if user.is_debug):
            self.substitute(user, gone)

    def new_block(
        self, stem: str, suffix: str = "", *, before: Block | None = None, after: Block | None = None
    ) -> Block:
        """Add an empty block, by default at the end. Give it a terminator with `append`."""
        block = Block(self.fresh(stem, suffix)[1:])
        self.place([block], before=before, after=after)
        return block

    def place(self, blocks: Sequence[Block], *, before: Block | None = None, after: Block | None = None) -> None:
        """Put blocks, new or not, at one place in the text."""
        order = self.function.blocks
        if moved := {block for block in blocks if block in self}:
            order[:] = [block for block in order if block not in moved]
        index = order.index(before) if before else order.index(after) + 1 if after else len(order)
        order[index:index] = blocks
        for block in blocks:
            if block not in moved:
                block.header = block.header or f"\n{block.name}:\n"
                self._link_block(block)

    def erase_blocks(self, blocks: Iterable[Block]) -> None:
        """Remove blocks with all they hold. Phis that list them are the caller's to mend."""
        doomed = dict.fromkeys(blocks)
        self.erase(instruction for block in doomed for instruction in block.instructions)
        self.function.blocks[:] = [block for block in self.function.blocks if block not in doomed]
        for block in doomed:
            del self._blocks[block.label]

    def checkpoint(self) -> Callable[[], None]:
        """Remember the function as it is. Calling the result restores it, with the same blocks and instructions."""
        blocks = [(block, block.name, block.header, list(block.instructions)) for block in self.function.blocks]
        texts = [(each, each.text, each.leading) for each in self._homes]
        appended = len(self.symbols.appended)

        def restore() -> None:
            self.function.blocks[:] = [block for block, *_ in blocks]
            for block, name, header, instructions in blocks:
                block.name, block.header, block.instructions = name, header, list(instructions)
            for instruction, text, leading in texts:
                if instruction.text is not text:
                    instruction.rewrite(text)
                instruction.leading = leading
            del self.symbols.appended[appended:]
            self._index()

        return restore

    def finish(self) -> None:
        """Renumber where LLVM demands it and refresh the `; preds` comments. Call it once, if anything changed."""
        renumber(self.function)
        if not any(_PREDECESSORS.search(block.header) for block in self.function.blocks):
            return
        sources = defaultdict(list)
        for block in self.function.blocks:
            for label in block.terminator.targets:
                sources[label].append(block.label)
        for block in self.function.blocks[1:]:
            line = LABEL_LINE.search(block.header)
            comment = _PREDECESSORS.search(line[2]) if line else None
            is_stale = set(locals_in(comment[1])) != set(sources[block.label]) if comment else not block.line
            if line and is_stale and sources[block.label]:
                label = f"{block.name}:".ljust(_COMMENT_COLUMN - 1)
                block.header = f"{block.header[: line.start()]}{label} ; preds = {', '.join(sources[block.label])}\n"

    def _types(self) -> Iterable[str]:
        """The named types that this function mentions."""
        return (name for name in self._users if name in self.symbols.layout.types)

    def _index(self) -> None:
        self._definitions: dict[str, Instruction] = {}
        self._homes: dict[Instruction, Block] = {}
        self._users: defaultdict[str, dict[Instruction, None]] = defaultdict(dict)
        self._blocks: dict[str, Block] = {}
        self._taken = set(self.arguments)
        self._clashes: defaultdict[str, int] = defaultdict(int)
        for block in self.function.blocks:
            self._link_block(block)
        self._taken.update(self._types())

    def _link_block(self, block: Block) -> None:
        self._blocks[block.label] = block
        self._taken.add(block.label)
        for instruction in block.instructions:
            self._link(instruction, block)

    def _link(self, instruction: Instruction, block: Block) -> None:
        self._homes[instruction] = block
        if instruction.name:
            self._definitions[instruction.name] = instruction
            self._taken.add(instruction.name)
        for value in instruction.uses:
            self._users[value][instruction] = None

    def _unlink(self, instruction: Instruction) -> Block:
        if self._definitions.get(instruction.name) is instruction:
            del self._definitions[instruction.name]
        for value in instruction.uses:
            self._users[value].pop(instruction, None)
        return self._homes.pop(instruction)

    def _set_text(self, instruction: Instruction, text: str) -> None:
        block = self._unlink(instruction)
        instruction.rewrite(text)
        self._link(instruction, block)

    def _detach(self, instructions: Sequence[Instruction], *, keep_comments: bool) -> None:
        for block in {self._unlink(instruction) for instruction in instructions}:
            kept, comments = [], ""
            for instruction in block.instructions:
                if instruction in self._homes:
                    instruction.leading, comments = comments + instruction.leading, ""
                    kept.append(instruction)
                elif keep_comments:
                    comments += instruction.leading
            block.instructions = kept
