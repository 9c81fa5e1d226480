"""Random loops in LLVM IR. They are written with stack variables, and `opt` puts them in SSA form."""

import itertools
import random
import re

import judges
from ll_interpreter import arithmetic, compare

PARAMETERS = "ptr noalias %a, ptr noalias %b, ptr noalias %c, ptr noalias %d, i32 %n, i32 %m"
PRAGMAS = [*(f'count", i32 {count}' for count in (2, 3, 4, 5, 7, 16)), 'enable"', 'full"']
PRELUDE = """target triple = "amdgcn-amd-amdhsa"
@tile = internal addrspace(3) global [64 x i32] zeroinitializer
declare void @may_stop(i32)
"""
INVERSE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
MIRROR = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "ge": "le", "le": "ge"}


class Counter:
    """`for (i = start; i predicate bound; i op= step)`, with the start from m and the bound from n, or constant."""

    def __init__(self, rng):
        pick = rng.choice
        self.bits = pick([3, 8, 8, 8, 16, 32, 32, 32, 64, 128])
        self.op = pick(["add"] * 8 + ["sub", "sub", "lshr", "shl"])
        self.step = pick([1, 1, 1, 1, 2, 3, 4, 6, 8]) % 2**self.bits or 1
        rises = self.op in ("add", "shl")
        if self.op in ("lshr", "shl"):
            self.step = 1
        elif self.op == "add" and rng.random() < 0.3:
            self.step, rises = -self.step, False
        self.flags = pick([[], [], ["nsw"], ["nsw"], ["nuw"], ["nuw", "nsw"]]) if self.op != "lshr" else []
        order = pick(["lt", "lt", "le"] if rises == (rng.random() < 0.95) else ["gt", "gt", "ge"])
        self.predicate = pick(["ne", "ne", "s" + order, "s" + order, "u" + order])
        self.same_sign = ["samesign"] * (rng.random() < 0.1)
        near = pick([0, 0, 0, 1, 2, 5, -1, -3, 120, 250, -128, (None, 0), ("and", 7)])
        far = pick([(None, 0)] * 4 + [("and", 3), ("and", 31), ("shl", 2), ("add", 100), ("mul", 3), 1, 6, 12, 37, 127])
        self.start, self.bound = (near, far) if rises else (far, near)
        self.tests_next = rng.random() < 0.75

    def ends_on_host(self):
        """Whether it ends soon, without poison, for every n and m that the host tries."""
        ends = itertools.product(self._values(self.start), self._values(self.bound))
        return all(self._ends(start, bound) for start, bound in ends)

    def _values(self, end):
        if isinstance(end, int):
            return {end % 2**self.bits}
        return {(arithmetic(end[0], [], 32, n, end[1]) if end[0] else n) % 2**self.bits for n in range(41)}

    def _ends(self, value, bound):
        for _ in range(260):
            following = arithmetic(self.op, self.flags, self.bits, value, self.step % 2**self.bits)
            goes_on = compare(self.predicate, self.same_sign, self.bits, following if self.tests_next else value, bound)
            if following is None or not goes_on:
                return following is not None and goes_on is not None
            value = following
        return False


class Writer:
    """One function. With `for_host`, its loops end and are defined for all of `host_diff.py`'s inputs.

    With `irregular`, strides are run-time values and bodies may hold irreducible cycles.
    """

    def __init__(self, rng, nodes, for_host, irregular=False):
        self.rng, self.nodes, self.for_host, self.irregular = rng, nodes, for_host, irregular
        self.names = itertools.count()
        self.slots, self.indices, self.blocks = [], [], [["entry:"]]
        self.x, self.y, self.z = (self.variable("i32", value) for value in ("1", "%n", "%m"))

    def function(self, name, loops):
        for _ in range(loops):
            self.loop([])
        for index, variable in enumerate((self.x, self.y, self.z)):
            self.store("%d", index, self.load(variable))
        self.do("ret void")
        entry, *rest = self.blocks
        if self.chance(0.3):
            self.rng.shuffle(rest)
        lines = [entry[0], *self.slots, *entry[1:], *itertools.chain(*rest)]
        return f"define void @{name}({PARAMETERS}) {{\n" + "\n".join(lines) + "\n}\n"

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, stem):
        return f'%"{stem} é{next(self.names)}"' if self.chance(0.1) else f"%{stem}{next(self.names)}"

    def do(self, code):
        self.blocks[-1].append(f"  {code}")

    def let(self, code):
        self.do(f"{(name := self.name('v'))} = {code}")
        return name

    def start(self, label):
        self.blocks.append([f"{label[1:]}:"])

    def variable(self, type, value):
        self.slots.append(f"  {(slot := self.name('s'))} = alloca {type}, addrspace(5)")
        self.assign((type, slot), value)
        return type, slot

    def load(self, variable):
        return self.let(f"load {variable[0]}, ptr addrspace(5) {variable[1]}")

    def assign(self, variable, value):
        self.do(f"store {variable[0]} {value}, ptr addrspace(5) {variable[1]}")

    def store(self, base, index, value):
        self.do(f"store i32 {value}, ptr {self.let(f'getelementptr i32, ptr {base}, i32 {index}')}")

    def resize(self, value, source, target, extension="zext"):
        op = "trunc" if source > target else extension
        return value if source == target else self.let(f"{op} i{source} {value} to i{target}")

    def end(self, end, argument, bits):
        if isinstance(end, int):
            return (end + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
        flag = "nsw " if end[0] != "and" and self.chance(0.5) else ""
        return self.resize(
            self.let(f"{end[0]} {flag}i32 {argument}, {end[1]}") if end[0] else argument, 32, bits, "sext"
        )

    def mix(self, value):
        mixed = self.let(f"add i32 {self.let(f'mul i32 {self.load(self.x)}, 31')}, {value}")
        self.assign(self.x, mixed)
        return mixed

    def test(self, counter, value, bound, stay, leave, suffix=""):
        sign, order, type = counter.predicate[:-2], counter.predicate[-2:], f"i{counter.bits}"
        if not self.for_host and counter.bits < 32 and self.chance(0.2):
            extension = self.rng.choice(["zext", "sext"])
            value, type = self.resize(value, counter.bits, 32, extension), "i32"
            bound = "%n" if self.chance(0.5) else self.resize(bound, counter.bits, 32, extension)
        if self.chance(0.4):
            order, stay, leave = INVERSE[order], leave, stay
        if self.chance(0.2):
            order, value, bound = MIRROR[order], bound, value
        condition = self.let(" ".join(["icmp", *counter.same_sign, sign + order, f"{type} {value}, {bound}"]))
        if self.chance(0.15):
            self.mix(self.resize(condition, 1, 32))
        self.do(f"br i1 {condition}, label {stay}, label {leave}{suffix}")

    def loop(self, outer):
        """`outer` has, for each loop around this one, its exit and its latch."""
        counter = Counter(self.rng)
        while self.for_host and not counter.ends_on_host():
            counter = Counter(self.rng)
        header, body, latch, done = (self.name(stem) for stem in ("loop", "body", "latch", "done"))
        bits, type = counter.bits, f"i{counter.bits}"
        source = self.let(f"and i32 {self.load(self.z)}, 31") if self.chance(0.2) else "%m"
        limit = self.indices[-1] if self.indices and not self.for_host and self.chance(0.5) else "%n"
        start, bound = self.end(counter.start, source, bits), self.end(counter.bound, limit, bits)
        stride = self.stride(counter) if self.irregular else self.end(counter.step, "", bits)
        index = self.variable(type, start)
        if self.chance(0.5):
            self.do(f"br label {header}")
        elif self.for_host:
            self.skip(header, done)
        else:
            self.test(counter, start, bound, header, done)
        identity = self.loop_id()
        tests_at_top = not counter.tests_next and self.chance(0.5)
        self.start(header)
        value = self.load(index)
        if tests_at_top:
            self.test(counter, value, bound, body, done)
            self.start(body)
        step = f"{counter.op} {' '.join(counter.flags)} {type} {value}, {stride}"
        self.indices.append(self.resize(value, bits, 32))
        self.body(self.indices[-1], [*outer, (done, latch)])
        self.indices.pop()
        latches = [self.name("also"), latch] if self.chance(0.1) else [latch]
        if len(latches) == 2:
            self.skip(*latches)
        else:
            self.do(f"br label {latch}")
        for label in latches:
            self.start(label)
            if label != latch:
                self.mix(7)
            self.assign(index, following := self.let(step))
            if tests_at_top:
                self.do(f"br label {header}{identity}")
            else:
                self.test(counter, following if counter.tests_next else value, bound, header, done, identity)
        self.start(done)
        if self.chance(0.6):
            self.mix(self.resize(self.load(index), bits, 32))

    def stride(self, counter):
        """From m, with a sign and a range that may or may not be known. It may be zero, or poison."""
        form = self.rng.choice([(None, 0), ("and", 7), ("and", 3), ("add", 1), ("shl", 1), ("mul", 3)])
        stride, type = self.end(form, "%m", counter.bits), f"i{counter.bits}"
        if self.chance(0.5):
            stride = self.let(f"add {type} {stride}, 1")
        return self.let(f"sub {type} 0, {stride}") if counter.step < 0 else stride

    def irreducible_cycle(self):
        ping, pong, on = (self.name(stem) for stem in ("ping", "pong", "on"))
        self.skip(ping, pong)
        for label, other in (ping, pong), (pong, ping):
            self.start(label)
            self.store("%d", 8, self.mix(3))
            self.skip(on, other)
        self.start(on)

    def skip(self, usually, sometimes):
        low = self.let(f"and i32 {self.load(self.x)}, {self.rng.choice([1, 7, 31])}")
        self.do(f"br i1 {self.let(f'icmp eq i32 {low}, 1')}, label {sometimes}, label {usually}")

    def body(self, index, loops):
        place = self.let(f"and i32 {index}, 63")
        loaded = self.let(f"load i32, ptr {self.let(f'getelementptr i32, ptr %a, i32 {place}')}")
        self.store("%c", place, mixed := self.mix(self.let(f"xor i32 {loaded}, {index}")))
        if self.chance(0.3):
            address = self.let(f"getelementptr i32, ptr addrspace(3) @tile, i32 {place}")
            self.do(f"store i32 {mixed}, ptr addrspace(3) {address}")
        if self.irregular and self.chance(0.2):
            self.irreducible_cycle()
        if self.chance(0.3):  # phis that feed each other
            y, z = self.load(self.y), self.load(self.z)
            self.assign(self.y, z)
            self.assign(self.z, y if self.chance(0.5) else mixed)
        if not self.for_host and self.chance(0.1):
            self.do(f"call void @may_stop(i32 {mixed})")
        for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2])):
            on, aside, kind = (
                self.name("on"),
                self.name("aside"),
                self.rng.choice(["if", "if", "break", "switch", "nest"]),
            )
            leave = self.rng.choice(self.rng.choice(loops))
            if kind == "nest":
                if len(loops) < (2 if self.for_host else 3):
                    self.loop(loops)
                continue
            if kind == "switch":
                cases = f"i32 1, label {leave}\n i32 2, label {leave}\n i32 3, label {aside}\n"
                self.do(f"switch i32 {self.let(f'and i32 {mixed}, 31')}, label {on} [\n {cases} ]")
            elif kind == "break":
                self.skip(on, self.rng.choice([aside, leave]))
            else:
                self.do(f"br i1 {self.let(f'icmp ult i32 {place}, 3')}, label {aside}, label {on}")
            self.start(aside)
            self.store("%d", 9, self.mix(loaded))
            self.do(f"br label {on if kind == 'if' else leave}")
            self.start(on)

    def loop_id(self):
        if self.chance(0.45):
            return ""
        number = len(self.nodes)
        pragma = 'enable"' if self.irregular and self.chance(0.6) else self.rng.choice(PRAGMAS)
        self.nodes += [f"distinct !{{!{number}, !{number + 1}}}", f'!{{!"llvm.loop.unroll.{pragma}}}']
        return f", !llvm.loop !{number}"


def module(seed, passes="mem2reg", *, functions=1, loops=2, for_host=False, irregular=False):
    """The functions are @k, then @k1 and so on."""
    rng, nodes = random.Random(seed), []
    bodies = [Writer(rng, nodes, for_host, irregular).function(f"k{index or ''}", loops) for index in range(functions)]
    text = PRELUDE + "".join(bodies) + "".join(f"!{number} = {node}\n" for number, node in enumerate(nodes))
    return re.sub(r"^; ModuleID.*\n", "", judges.llvm("opt", "-S", f"-passes={passes}", stdin=text))
