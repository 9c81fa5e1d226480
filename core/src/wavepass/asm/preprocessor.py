"""Includes, macros, repetitions and conditionals: which statements the assembler really sees."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from pathlib import Path

import attrs

from wavepass.asm.conditionals import DIRECTIVES, Conditionals, integer
from wavepass.asm.includes import Includes
from wavepass.asm.lines import statements
from wavepass.asm.macros import Body, Macro, Origin, split_arguments, substitute
from wavepass.asm.symbols import NAME, Symbols
from wavepass.errors import InputError

MAX_DEPTH = 20  # the assembler's own limit
MAX_INCLUDE_DEPTH = 64
MAX_STATEMENTS = 1_000_000
MAX_CHARACTERS = 2**27

_TOO_MUCH = f"includes, macros and repetitions expand to more code than {MAX_STATEMENTS} statements or 128 MiB"
_REPETITIONS = (".rept", ".rep", ".irp", ".irpc")
_MACRO_ENDS = (".endm", ".endmacro")
_HEAD = re.compile(rf"\s*({NAME})?(.*)", re.DOTALL)


@attrs.define
class _Recording:
    """The body of a macro or a repetition, until its closing directive."""

    directive: str
    arguments: str
    line: int
    body: Body = attrs.Factory(list)
    nesting: int = 1


@attrs.define
class _Expansion:
    """The statements still to come from a macro, a repetition or an included file."""

    codes: Iterator[str]
    open_conditionals: int
    macro: str = ""
    file: Path | None = None
    line: int = 0
    """In `file`."""
    origin: Origin | None = None
    """That of the statement in hand."""


@attrs.define
class Preprocessor:
    includes: Includes = attrs.Factory(Includes)
    conditionals: Conditionals = attrs.Factory(Conditionals)
    macros: dict[str, Macro] = attrs.Factory(dict)
    is_diverting: bool = False
    """Statements are being skipped, or recorded as a body. Give each to `divert`."""
    _expansions: list[_Expansion] = attrs.Factory(list)
    _recording: _Recording | None = None
    _is_alternate: bool = False
    _has_ended: bool = False
    _calls: int = 0
    _statements: int = 0
    _characters: int = 0

    @property
    def is_in_repetition(self) -> bool:
        return self._recording is not None and self._recording.directive != ".macro"

    @property
    def whereabouts(self) -> str:
        """For a message: the included file and the macro that the statement in hand comes from."""
        files = [f"{each.file}:{each.line}" for each in self._expansions if each.file]
        macros = [f"the macro '{each.macro}'" for each in self._expansions if each.macro]
        places = [*macros[-1:], *files[-1:]]
        return f" (in {', from '.join(places)})" if places else ""

    @property
    def origin(self) -> Origin | None:
        """Where the statement in hand is written, unless that is simply the line in hand."""
        return self._expansions[-1].origin if self._expansions else None

    def consume(self, head: str, rest: str, symbols: Symbols, line: int) -> bool:
        """Act on a statement, and say whether that leaves nothing of it for the reader."""
        directive = head.lower()
        if directive in DIRECTIVES:
            self.conditionals.follow(directive, rest, symbols, line)
        elif head in self.macros:
            self._call(self.macros[head], rest, symbols)
        elif directive == ".macro" or directive in _REPETITIONS:
            self._recording = _Recording(directive, rest, line)
        elif directive == ".include":
            self._include(rest)
        elif directive == ".purgem":
            self.macros.pop(rest, None)
        elif directive in (".altmacro", ".noaltmacro"):
            self._is_alternate = directive == ".altmacro"
        elif directive == ".exitm" or directive in _MACRO_ENDS:
            self._exit(head)
        elif directive == ".endr":
            raise InputError(f"'{head}' closes nothing")
        elif directive in (".error", ".err", ".abort"):
            raise InputError(f"the assembler would stop here: {head} {rest[:200]}".rstrip())
        elif directive == ".end":
            self._has_ended = True
            self._expansions.clear()
            self.conditionals.open.clear()
        else:
            return False
        self.is_diverting = bool(self._has_ended or self._recording or self.conditionals.is_skipping)
        return True

    def divert(self, code: str, symbols: Symbols, line: int) -> None:
        head, rest = _HEAD.findall(code)[0]
        if recording := self._recording:
            opening, closing = (_REPETITIONS, (".endr",)) if self.is_in_repetition else ((".macro",), _MACRO_ENDS)
            recording.nesting += (head.lower() in opening) - (head.lower() in closing)
            if not recording.nesting:
                self._recording, self.is_diverting = None, False
                self._close(recording, symbols)
            elif code.strip():
                recording.body.append((code, self.origin or Origin(line)))
        elif head.lower() in DIRECTIVES and not self._has_ended:
            self.consume(head, rest.strip(), symbols, line)

    def expanded(self) -> Iterator[str]:
        """The statements that the last one expands to. Each must be dealt with before the next is asked for."""
        while self._expansions:
            code = next(self._expansions[-1].codes, None)
            if code is None:
                self._expansions.pop()
                continue
            self._statements += 1
            self._characters += len(code)
            if self._statements > MAX_STATEMENTS or self._characters > MAX_CHARACTERS:
                raise InputError(_TOO_MUCH)
            yield code

    def finish(self) -> None:
        if self._recording:
            closing = ".endr" if self.is_in_repetition else ".endm"
            raise InputError(f"'{self._recording.directive}' has no '{closing}'", self._recording.line)
        if self.conditionals.open:
            raise InputError("'.if' has no '.endif'", self.conditionals.open[-1].line)

    def _close(self, recording: _Recording, symbols: Symbols) -> None:
        try:
            if recording.directive == ".macro":
                macro = Macro.declared_as(recording.arguments, recording.body)
                self.macros[macro.name] = macro
            elif recording.body:
                rounds = enumerate(self._rounds(recording, symbols))
                self._push(recording.body, ({**values, "+": str(index)} for index, values in rounds))
        except InputError as error:
            raise InputError(error.message, recording.line) from None

    def _rounds(self, repetition: _Recording, symbols: Symbols) -> Iterable[Mapping[str, str]]:
        if not repetition.directive.startswith(".irp"):
            count = integer(repetition.arguments, symbols)
            if count * len(repetition.body) > MAX_STATEMENTS:
                raise InputError(_TOO_MUCH)
            return repeat({}, count)
        name, *values = [*split_arguments(repetition.arguments, symbols, is_alternate=self._is_alternate)] or [""]
        each = "".join(values) if repetition.directive == ".irpc" else values
        return [{name: value, "@": str(self._calls)} for value in each]

    def _call(self, macro: Macro, arguments: str, symbols: Symbols) -> None:
        if sum(bool(each.macro) for each in self._expansions) >= MAX_DEPTH:
            raise InputError(f"macros are nested more than {MAX_DEPTH} deep")
        values = macro.bind(arguments, symbols, is_alternate=self._is_alternate)
        self._push(macro.body, [values | {"@": str(self._calls), "+": str(macro.calls)}], macro.name)
        self._calls += 1
        macro.calls += 1

    def _push(self, body: Body, rounds: Iterable[Mapping[str, str]], macro: str = "") -> None:
        is_alternate = self._is_alternate  # the body may change the mode, but not for itself
        around = macro or (self.origin.macro if self.origin else "")

        def codes() -> Iterator[str]:
            for values in rounds:
                for code, origin in body:
                    expansion.origin = Origin(origin.line, origin.file, around)
                    yield substitute(code, values, is_alternate=is_alternate)

        expansion = _Expansion(codes(), len(self.conditionals.open), macro)
        self._expansions.append(expansion)

    def _exit(self, directive: str) -> None:
        bodies = [index for index, each in enumerate(self._expansions) if not each.file]
        if not bodies:
            raise InputError(f"'{directive}' closes nothing")
        del self.conditionals.open[self._expansions[bodies[-1]].open_conditionals :]
        del self._expansions[bodies[-1] :]

    def _include(self, argument: str) -> None:
        """A file may include itself under a guard, so only a chain that goes on and on is a circle."""
        chain = [each.file for each in self._expansions if each.file]
        file = self.includes.find(argument, chain[-1] if chain else None)
        if len(chain) >= MAX_INCLUDE_DEPTH:
            names = [each.name for each in (*chain, file)]
            if file.name not in names[:-1]:
                raise InputError(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep")
            start = max(index for index, name in enumerate(names[:-1]) if name == file.name)
            raise InputError(f"a circular include: {' includes '.join(names[start:])}")
        text = self.includes.read(file)

        def codes() -> Iterator[str]:
            try:
                for line, _, mnemonic, code in statements(text):
                    expansion.line, expansion.origin = line, Origin(line, file)
                    if mnemonic or code:
                        yield f"{mnemonic} {code}"
            except InputError as error:
                expansion.line = error.line
                raise InputError(error.message) from None

        expansion = _Expansion(codes(), len(self.conditionals.open), file=file)
        self._expansions.append(expansion)
