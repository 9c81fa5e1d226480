"""What pragmas and options ask of one loop, and the loop metadata that is left afterwards."""

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Symbols
from wavepass_unroll_local import UnrollLocal

_PREFIX = "llvm.loop.unroll."


@attrs.frozen
class Request:
    loop_id: str
    count: int | None
    source: str
    """Where `count` comes from: `pragma` or `option`."""
    is_full: bool
    is_enabled: bool
    is_disabled: bool
    forbids_runtime: bool
    threshold: int | None

    @property
    def is_explicit(self) -> bool:
        return self.count is not None or self.is_full or self.is_enabled


def request_of(loop: Loop[Block], symbols: Symbols, options: UnrollLocal) -> Request:
    loop_id = llvm.loop_id(loop)
    properties = symbols.properties(loop_id)

    def number(name: str) -> int | None:
        value = llvm.integer(properties[name][0].split()[-1]) if properties.get(name) else None
        return value if value is not None and value >= 0 else None

    def is_set(name: str) -> bool:
        return name in properties and number(name) != 0

    count, source = number(_PREFIX + "count") or None, "pragma"
    is_full, is_enabled = is_set(_PREFIX + "full"), is_set(_PREFIX + "enable")
    is_disabled = is_set(_PREFIX + "disable") or count == 1
    is_disabled |= is_set("llvm.loop.disable_nonforced") and not (count or is_full or is_enabled)
    is_named = options.loop is not None and options.loop.removeprefix("%").strip('"') == loop.header.name.strip('"')
    if is_named or (options.count and options.loop is None and not is_disabled):
        count, source, is_disabled = options.count, "option", options.count == 1
    forbids_runtime = is_set(_PREFIX + "runtime.disable") and not is_named
    threshold = number("amdgpu.loop.unroll.threshold")
    return Request(loop_id, count, source, is_full, is_enabled, is_disabled, forbids_runtime, threshold)


def unrolled_id(request: Request, symbols: Symbols) -> str:
    """The main loop keeps its id, unless that holds a request that has now been met."""
    if followup := _followup(request, symbols, "unrolled"):
        return followup
    return _disabled(request, symbols) if request.is_explicit else request.loop_id


def remainder_id(request: Request, symbols: Symbols) -> str:
    return _followup(request, symbols, "remainder") or _disabled(request, symbols)


def _followup(request: Request, symbols: Symbols, part: str) -> str | None:
    properties = symbols.properties(request.loop_id)
    names = [name for name in (f"{_PREFIX}followup_all", f"{_PREFIX}followup_{part}") if name in properties]
    return (
        symbols.add_node([entry for name in names for entry in properties[name]], is_identity=True) if names else None
    )


def _disabled(request: Request, symbols: Symbols) -> str:
    entries = symbols.node(request.loop_id)[1:]
    kept = [entry for entry in entries if not "".join(symbols.node(entry)).startswith(f'!"{_PREFIX}')]
    return symbols.add_node([*kept, symbols.add_node([f'!"{_PREFIX}disable"'])], is_identity=True)
