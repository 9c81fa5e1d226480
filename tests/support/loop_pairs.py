"""Seeded C kernels made of sibling loops, some of which may be fused and some of which must not be.

Each is `void NAME(a, b, c, d, int n, int m)` over four arrays of `LENGTH` ints, free of undefined behaviour for n and m
in -2..20. `a` and `b` are only read. Without `restrict`, the arrays may overlap by a few elements.
"""

import random

import attrs

LENGTH = 8192
ORIGIN = 1024

PRELUDE = """
typedef unsigned u32;
__attribute__((noinline)) static void bump(int *p) { *p = (u32)*p * 7 + 1; }
__attribute__((noinline)) static u32 peek(const int *p) { return *p; }
"""

WRAPPING = "unsigned char i = 250; i != 6; i++"
# Loops of one family run equally often, unless the family is there to look as if they did.
FAMILIES = {
    "n": ["int i = 0; i < n; i++"],
    "n, reworded": ["int i = 0; i < n; i++", "int i = 1; i <= n; i++", "int i = n - 1; i >= 0; i--",
                    "int i = n; i > 0; i--", "long i = 0; i < n; i++", "int i = 3; i < n + 3; i++"],
    "constant": ["int i = 0; i < 12; i++", "int i = 11; i >= 0; i--", "int i = 0; i < 24; i += 2",
                 "int i = 0; i < 34; i += 3", WRAPPING],
    "stride": ["int i = 0; i < n; i += 3", "int i = 1; i <= n; i += 3", "int i = n; i > 0; i -= 3"],
    "unsigned": ["u32 i = 0; i < (n & 15u); i++", "u32 i = n & 15u; i != 0; i--"],
    "range": ["int i = m; i < n; i++", "int i = 0; i < n - m; i++"],
    "doubling": ["int i = 1; i < n; i *= 2"],
    "near miss": ["int i = 0; i < n; i++", "int i = 0; i <= n; i++", "int i = 1; i < n; i++", "int i = 0; i < m; i++",
                  "int i = 0; i < n; i += 2", "int i = 1; i < n; i += 2", "int i = 1; i < n; i *= 2",
                  "int i = 1; i < n; i *= 3", "int i = 0; i < 12; i++", "int i = 0; i < 13; i++"],
}  # fmt: skip
INDICES = ["i"] * 8 + [
    "i + 1", "i - 1", "i + 2", "i - 4", "i + 12", "i + 11", "i + 64", "2 * i", "2 * i + 1", "2 * i + 2", "-i", "1 - i",
    "n - 1 - i", "n + i", "n - 1 + i", "i + m", "i * m", "0", "1", "-1", "n", "i & 3", "i / 2", "i ^ 1",
    "(unsigned char)(i + 250)", "(unsigned char)(i * 64)", "(signed char)(i + 120)", "(u32)i * 0x40000000u >> 28",
    "a[i] & 7",
]  # fmt: skip
ELEMENTS = ["u32"] * 10 + ["unsigned char", "unsigned short", "unsigned long"]
GUARDS = ["m > 3", "m & 1", "n > 5", "n > m", "m > 3 && n > 2", "m < 2 || n > 9", "b[0] & 1"]


@attrs.frozen
class Kernel:
    name: str
    source: str
    may_alias: bool


def kernels(seed, count):
    return [_Writer(random.Random(f"{seed}/{index}")).kernel(f"k{index}") for index in range(count)]


def translation_unit(kernels):
    return PRELUDE + "".join(kernel.source for kernel in kernels)


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.family = FAMILIES[rng.choice(["n"] * 4 + ["n, reworded", *FAMILIES])]
        self.style = rng.choice(["rolled"] * 4 + ["unrolled"] * 3 + ["written tail", "nest"])
        self.factor = rng.choice([2, 3, 4, 4])
        self.guard = rng.choice(GUARDS) if self.chance(0.25) else None
        self.tangle = rng.choice([0, 0.1, 0.3])
        self.is_crowded = self.chance(0.4)
        """All loops work on one array, so that the distances between their accesses decide."""
        self.usual_index = rng.choice(INDICES)
        self.row = rng.choice(["64 * i + j", "4 * i + j", "m * i + j", "i + j", "64 * j + i", "j"])
        self.loops = rng.choice([2, 2, 2, 3, 4])

    def chance(self, share):
        return self.rng.random() < share

    def kernel(self, name):
        may_alias = self.chance(0.12)
        body = "".join(self.loop(turn) + self.between(turn) for turn in range(self.loops))
        if self.chance(0.15):
            body = f"#pragma nounroll\nfor (int r = 0; r < (m & 3); r++) {{\n{body}}}\n"
        restrict = "" if may_alias else "restrict"
        arrays = ", ".join(f"int *{restrict} {array}" for array in "abcd")
        shift = " ".join(f"{array} += {ORIGIN};" for array in "abcd")
        sums = ", ".join(f"s{turn} = {self.rng.choice('01nm')}" for turn in range(self.loops))
        results = " ".join(f"d[{7000 + turn}] = s{turn};" for turn in range(self.loops))
        text = f"({arrays}, int n, int m) {{\nu32 {sums};\n{body}{results}\n}}\n"
        # Once inlined, `restrict` lives on as alias scopes.
        inner = f"__attribute__((always_inline)) static void {name}_body{text}"
        outer = arrays.replace("restrict", "") if self.chance(0.15) else arrays
        call = f"{shift} {name}_body(a, b, c, d, n, m);"
        return Kernel(name, f"{inner}void {name}({outer}, int n, int m) {{ {call} }}\n", may_alias)

    def loop(self, turn):
        header, body = self.rng.choice(self.family), self.body(turn)
        if self.style == "written tail":
            bound = f"n / {self.factor} * {self.factor}"
            copies = " ".join(f"{{ int i = k + {offset}; {body} }}" for offset in range(self.factor))
            text = f"#pragma nounroll\nfor (int k = 0; k < {bound}; k += {self.factor}) {{ {copies} }}\n"
            text += f"#pragma nounroll\nfor (int i = {bound}; i < n; i++) {{ {body} }}\n"
        elif self.style == "nest":
            header = header.replace(WRAPPING, "int i = 0; i < 12; i++")
            bound = self.rng.choice(["m", "m", "4", "5", "i"])
            inner = f"\n#pragma nounroll\nfor (int j = 0; j < {bound}; j++) {{ {self.body(turn, self.row)} }}\n"
            text = f"#pragma nounroll\nfor ({header}) {{ {inner} }}\n"
        else:
            pragma = f"unroll {self.factor}" if self.style == "unrolled" else "nounroll"
            text = f"#pragma {pragma}\nfor ({header}) {{ {body} }}\n"
        guard = self.rng.choice(GUARDS) if self.chance(0.06) else self.guard
        return f"if ({guard}) {{\n{text}}}\n" if guard else text

    def body(self, turn, index=None):
        statements = []
        for _ in range(self.rng.choice([1, 1, 2])):
            read = self.cell(self.rng.choice("aabbcd" if self.tangle else "ab"), index)
            value = f"{read} + s{self.rng.randrange(turn + 1) if self.chance(self.tangle / 2) else turn}"
            written = self.cell(self.rng.choice("cd"), index)
            statement = self.rng.choice(
                [f"s{turn} = s{turn} * 2 + {value};"] * 3 + [f"{written} = {value};", f"{written} += {read} * 3 + 1;"]
            )
            if self.is_crowded:
                cell = self.cell("c", index)
                statement = self.rng.choice([f"{cell} = a[i] + {turn};", f"s{turn} = s{turn} * 3 + {cell};"])
            if self.chance(0.12):
                statement = f"if ({self.rng.choice(['a[i] & 1', 'i & 1', 'i > 2', 'i == m'])}) {statement}"
            statements.append(self.hazard(turn) if self.chance(0.02) else statement)
        if self.chance(0.02):
            statements.append(f"if (a[i] > 80) {self.rng.choice(['break', 'return'])};")
        return " ".join(statements)

    def cell(self, array, index):
        if index:
            return f"((u32 *){array})[(int)({index}) + {self.rng.choice([0, 0, 0, 1, -1])}]"
        index = self.usual_index if self.chance(0.5) else self.rng.choice(INDICES)
        element = "u32" if "m" in index or "-i" in index or "- i" in index else self.rng.choice(ELEMENTS)
        return f"(({element} *){array})[(int)({index})]"

    def hazard(self, turn):
        cell = f"{self.rng.choice('cd')} + {self.rng.randrange(3)}"
        return self.rng.choice([
            f"bump({cell});", f"s{turn} += peek({cell});", f"*(volatile int *)({cell}) = s{turn};",
            f"s{turn} += __atomic_fetch_add({cell}, 1, __ATOMIC_RELAXED);", f"__builtin_memset({cell}, 1, 40);",
        ])  # fmt: skip

    def between(self, turn):
        """Code that uses what came before, feeds what comes next, or does neither."""
        if turn + 1 == self.loops:
            return ""
        done, coming = f"s{turn}", f"s{turn + 1}"
        lines = []
        while self.chance(0.45):
            cell = f"{self.rng.choice('cd')}[{self.rng.choice([-200, -201, -300, -1, 0, 3, 'n', 'm'])}]"
            line = self.rng.choice([
                f"{cell} = {done};", f"{cell} = {done};", f"{cell} = m;", f"{coming} += {cell};", f"{coming} += a[m];",
                f"{done} = {done} * 3 + {cell};", f"if (m) {coming} += 1000 / m;", f"if ({done} & 1) {cell} = n;",
                f"if (m > 7) {cell} = {done};", f"if (m > 7) {coming} += b[m];",
                f"switch (m) {{ case 1: {cell} = 1; break; case 2: case 5: {coming} = b[2]; break; }}",
                f"\n#pragma nounroll\nfor (int j = 0; j < m; j++) {coming} = {coming} * 5 + b[j];",
                f"\n#pragma nounroll\nfor (int j = 0; j < m; j++) {{ if (a[j] > 60) break; {cell} += j & 1; }}",
                self.rng.choice([self.hazard(turn), f"{coming} ^= {done};", "if (m == 4) return;"]),
            ])  # fmt: skip
            lines.append(line + "\n")
        return "".join(lines)


def nests(seed, count):
    """Kernels of two or three like nests, with guards and statements at every level."""
    return [_nests(random.Random(f"{seed}/{index}"), f"k{index}") for index in range(count)]


def _nests(rng, name):
    counters = "ijkl"[: rng.choice([2, 3, 3, 4])]
    tangle = rng.choice([0, 0.2, 0.6])

    def bound(level):
        return rng.choice(["(n & 3)", "(m & 3)", "3", *(f"{outer} + 1" for outer in counters[:level])])

    def guard(level):
        outer = rng.choice(counters[:level] or "n")
        return rng.choice(["1"] * 4 + ["m > 3", f"{outer} & 1", f"{outer} > 0", f"a[{outer}] & 1"])

    def statement(level, turn):
        index = " + ".join(f"{8 ** (len(counters) - 1 - at)} * {each}" for at, each in enumerate(counters[: level + 1]))
        own = f"{'cdd'[turn]}[{index}]"
        if rng.random() >= tangle:
            return rng.choice([f"{own} = a[{index}] + {turn};", f"s{turn} = s{turn} * 3 + b[{index}];"])
        other = f"c[{index} + {rng.choice([0, 0, 0, 1, -1, 8, -8, 64])}]"
        other = rng.choice([other] * 4 + [f"c[{rng.choice(counters[: level + 1])}]"])
        return rng.choice([f"{other} = s{turn}++;", f"s{turn} = s{turn} * 3 + {other};", f"{own} = {other} / 2;"])

    shape = [(bound(level), guard(level)) for level in range(len(counters))]

    def nest(level, turn):
        if level == len(counters):
            return statement(level - 1, turn)
        limit, test = (bound(level), guard(level)) if rng.random() < 0.05 else shape[level]
        before, after = (statement(level, turn) if rng.random() < 0.25 else "" for _ in range(2))
        each, body = counters[level], f"{before} {nest(level + 1, turn)} {after}"
        return f"if ({test}) {{\n#pragma nounroll\nfor (int {each} = 0; {each} < {limit}; {each}++) {{ {body} }} }}\n"

    arrays = ", ".join(f"int *restrict {array}" for array in "abcd")
    shift = " ".join(f"{array} += {ORIGIN};" for array in "abcd")
    body = "".join(nest(0, turn) for turn in range(rng.choice([2, 2, 3])))
    results = "d[7000] = s0; d[7001] = s1; d[7002] = s2;"
    text = f"void {name}({arrays}, int n, int m) {{ {shift} u32 s0 = 1, s1 = n, s2 = m;\n{body}{results} }}\n"
    return Kernel(name, text, may_alias=False)


def rows(seed, count):
    """Kernels of two loops that each touch many rows of `c`, at a pitch that is known only at run time."""
    return [_rows(random.Random(f"{seed}/{index}"), f"k{index}") for index in range(count)]


def _rows(rng, name):
    pitch, scale = rng.choice(["n", "n", "m", "(n + 1)", "(n + m)", "(n - 1)"]), rng.choice([1, 2, 2, 3])
    height = rng.choice([3, 6, 12])

    def loop(statement):
        first, column, shift = rng.choice([0, 0, 0, 1, height]), rng.randrange(scale), rng.choice([0, 0, 0, 1, -1])
        cells = [f"{scale} * ({first + row} * {pitch} + i + {shift}) + {column}" for row in range(height)]
        if rng.random() < 0.3:
            cells[rng.randrange(height)] += rng.choice([" + 1", " - 1", " + 2", " + m"])
        body = " ".join(statement.format(f"c[{cell}]") for cell in rng.sample(cells, height))
        return f"\n#pragma nounroll\nfor (int i = 0; i < n; i++) {{ {body} }}"

    body = loop("{} = s++;") + loop(rng.choice(["{} = t--;", "t = t * 3 + {};"]))
    arrays = ", ".join(f"int *restrict {array}" for array in "abcd")
    text = f"void {name}({arrays}, int n, int m) {{ c += {ORIGIN}; u32 s = 1, t = 0; {body} d[0] = s + t; }}\n"
    return Kernel(name, text, may_alias=False)
