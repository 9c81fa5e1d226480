"""The order of work: inner loops before their parents, and all the loops of one height together."""

from collections.abc import Sequence

import attrs

from wavepass import Context, UsageError, llvm
from wavepass.ir import ControlFlow, Loop, Loops
from wavepass.llvm import Block, Editor, Function
from wavepass_unroll_local import UnrollLocal
from wavepass_unroll_local.cleanup import tidy
from wavepass_unroll_local.decision import RUNTIME_COUNTS, Decision, decide, declined
from wavepass_unroll_local.epilogue import unroll_with_epilogue
from wavepass_unroll_local.legality import refusal
from wavepass_unroll_local.preferences import Preferences, preferences_of
from wavepass_unroll_local.replication import unroll_in_place
from wavepass_unroll_local.requests import Request, request_of
from wavepass_unroll_local.size import Costs
from wavepass_unroll_local.trips import Trips, trips_of


@attrs.frozen
class _Plan:
    loop: Loop[Block]
    request: Request
    preferences: Preferences
    size: int
    trips: Trips
    decision: Decision


def unroll_function(function: Function, context: Context, options: UnrollLocal) -> None:
    if options.loop is not None and function is next(context.module.functions):
        _require_loop(options.loop, context)
    if loops := Loops(ControlFlow.of(function)):
        _Unroller(function, context, options).run(loops)


def _require_loop(name: str, context: Context) -> None:
    loops = (loop for function in context.module.functions for loop in Loops(ControlFlow.of(function)))
    names = dict.fromkeys(loop.header.name.strip('"') for loop in loops)
    if name.removeprefix("%").strip('"') not in names:
        raise UsageError(f"no loop has the header '{name}'; the loops are: {', '.join(names) or 'none'}")


class _Unroller:
    def __init__(self, function: Function, context: Context, options: UnrollLocal) -> None:
        self.editor = Editor(function)
        self.context = context
        self.options = options
        self.room = options.max_growth
        self.has_changed = False

    def run(self, loops: Loops[Block]) -> None:
        heights: dict[Loop[Block], int] = {}
        for loop in reversed(list(loops)):
            heights[loop] = 1 + max((heights[child] for child in loop.children), default=0)
        if reason := self._obstacle():
            for loop in loops:
                self._report(loop, declined(reason))
            return
        for height in range(1, max(heights.values()) + 1):
            self._unroll([loop for loop in loops if heights[loop] == height])
        if self.has_changed:
            self.editor.finish()

    def _obstacle(self) -> str | None:
        triple = self.editor.symbols.triple
        if triple and not triple.startswith(("amdgcn", "amdgpu")):
            return "not-amdgpu"
        return "optnone" if "optnone" in self.editor.function.attributes else self.editor.obstacle()

    def _unroll(self, originals: Sequence[Loop[Block]]) -> None:
        """Loops of one height share no block, so one analysis serves them all."""
        requests, outcomes = self._screen(originals)
        plans: dict[Block, _Plan] = {}
        restore = self.editor.checkpoint() if requests else None
        while restore and requests:
            # A loop is measured in normal form. If one is then declined, start again without it, to keep its text.
            plans |= self._plan(requests)
            outcomes |= {header: plans[header].decision for header in requests}
            chosen = {header: request for header, request in requests.items() if outcomes[header].kind != "none"}
            if len(chosen) == len(requests):
                self._rewrite([plans[header] for header in chosen])
                break
            restore()
            requests = chosen
        for loop in originals:
            self._report(loop, outcomes[loop.header], plans.get(loop.header))

    def _screen(self, originals: Sequence[Loop[Block]]) -> tuple[dict[Block, Request], dict[Block, Decision]]:
        """Sort loops into candidates, with what is asked of each, and those refused at sight."""
        structure = self.editor.structure()
        evolution = llvm.Evolution(self.editor, structure)
        requests, refused = {}, {}
        for header in (original.header for original in originals):
            loop = structure.loops.innermost(header)
            if loop is None or loop.header is not header:  # unrolling an inner loop showed that it never repeats
                refused[header] = declined("no-longer-a-loop")
                continue
            request = request_of(loop, self.editor.symbols, self.options)
            if reason := refusal(loop, evolution, request, self.options):
                refused[header] = declined(reason)
            else:
                requests[header] = request
        return requests, refused

    def _plan(self, requests: dict[Block, Request]) -> dict[Block, _Plan]:
        editor = self.editor
        llvm.erase_unreachable(editor)
        structure = llvm.simplify_loops(editor, [loop for loop in editor.structure().loops if loop.header in requests])
        loops = [loop for loop in structure.loops if loop.header in requests]
        for loop in loops:
            llvm.form_lcssa(editor, loop, structure.dominators)
        evolution, uniformity = llvm.Evolution(editor, structure), llvm.Uniformity(editor, structure)
        costs, room, plans = Costs(evolution, self.context), self.room, {}
        for loop in loops:
            request, size = requests[loop.header], costs.of_loop(loop)
            preferences = preferences_of(loop, editor, request, self.options)
            factor = request.count or (max(RUNTIME_COUNTS) if request.is_enabled else None)
            trips = trips_of(loop, evolution, uniformity, factor)
            decision = decide(loop, costs, size, trips, preferences, request)
            if decision.kind != "none" and self.context.facts.get("llvm_unrolled"):
                decision = declined("left-by-llvm")  # its unroller has had these options, and has the last word
            elif (growth := decision.growth(loop)) > room:
                decision = declined("growth-limit", growth=growth, room=room)
            else:
                room -= growth
            plans[loop.header] = _Plan(loop, request, preferences, size, trips, decision)
        return plans

    def _rewrite(self, plans: Sequence[_Plan]) -> None:
        editor = self.editor
        position = {block: index for index, block in enumerate(editor.function.blocks)}
        bodies: list[Block] = []
        for plan in plans:
            self.room -= plan.decision.growth(plan.loop)
            last = max(plan.loop.blocks, key=position.__getitem__)
            unroll = unroll_with_epilogue if plan.decision.kind == "runtime" else unroll_in_place
            bodies += unroll(editor, plan.loop, plan.trips, plan.decision, plan.request, last)
        tidy(editor, bodies, [plan.loop for plan in plans])
        self.has_changed = True

    def _report(self, loop: Loop[Block], decision: Decision, plan: _Plan | None = None) -> None:
        where = {"loop": loop.header.name, "line": loop.header.line}
        fields: dict[str, object] = {"kind": decision.kind, "count": decision.count, "reason": decision.reason}
        if plan:
            for step, noted in plan.preferences.notes:
                self.context.channel("AMDGPUtti")(step, **(where | noted))
            fields |= {"size": plan.size, "threshold": plan.preferences.threshold, **plan.trips.fields()}
        fields |= decision.figures
        self.context.channel("loop-unroll")("decision", **where, **fields, depth=loop.depth)
