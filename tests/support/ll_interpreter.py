"""An interpreter for the integer part of LLVM IR that knows poison. It shares no code with wavepass.

Running on the host cannot show a wrong `nsw` or a branch on poison; this can. Poison is None. A run gives the trace
of its stores and how it ended.
"""

import operator
import re

NAME = r'%(?:[-\w.$]+|"[^"]*")'
VALUE = rf"(?:{NAME}|@[\w.]+|-?\w+)"
TYPE = r"(?:i\d+|ptr(?: addrspace\(\d\))?)"
TYPED = re.compile(rf"\b({TYPE}) (?:noundef |nonnull )*({VALUE})")
FLAGS = ("nuw", "nsw", "exact", "disjoint", "nneg", "samesign")
WORDS = {"true": 1, "false": 0, "null": 0, "poison": None, "undef": 0}
SIMPLE = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


class Ended(Exception):
    """How a run ended: `returned`, `stopped` (in a call), `fuel` or `undefined`."""


def signed(value, bits):
    return value - (value >> (bits - 1) << bits)


def bits_of(type):
    return int(type[1:]) if type[0] == "i" else 32 if "(3)" in type else 64


def arithmetic(op, flags, bits, a, b):
    if op[1:] in ("div", "rem") and not b:
        raise Ended("undefined")
    if a is None or b is None or (op in ("shl", "lshr", "ashr") and b >= bits):
        return None
    mask, sa, sb = (1 << bits) - 1, signed(a, bits), signed(b, bits)
    if op in SIMPLE or op == "shl":
        unsigned, exact = (a << b, sa << b) if op == "shl" else (SIMPLE[op](a, b), SIMPLE[op](sa, sb))
        result = unsigned & mask
        wraps = ("nuw" in flags and result != unsigned) or ("nsw" in flags and signed(result, bits) != exact)
        return None if wraps else result
    if op in BITWISE:
        return None if "disjoint" in flags and a & b else BITWISE[op](a, b)
    if op in ("lshr", "ashr"):
        return None if "exact" in flags and a % (1 << b) else (a if op == "lshr" else sa) >> b & mask
    a, b = (sa, sb) if op[0] == "s" else (a, b)
    if op[1:] in ("min", "max"):
        return (min if op[1:] == "min" else max)(a, b) & mask
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return {"div": quotient, "rem": a - quotient * b}[op[1:]] & mask


def compare(predicate, flags, bits, a, b):
    if a is None or b is None or ("samesign" in flags and (a ^ b) >> (bits - 1)):
        return None
    if predicate[0] == "s":
        a, b = signed(a, bits), signed(b, bits)
    return int(getattr(operator, predicate[-2:])(a, b))


def cast(op, flags, source, target, a):
    if a is None or ("nneg" in flags and a >> (source - 1)):
        return None
    result = (signed(a, source) if op == "sext" else a) % (1 << target)
    wraps = ("nuw" in flags and result != a) or ("nsw" in flags and signed(result, target) != signed(a, source))
    return None if wraps else result


class Function:
    def __init__(self, parameters, body):
        self.parameters = re.findall(rf"({NAME})(?:,|$)", parameters)
        # With such flags, a run that is cut off might have gone on to branch on poison.
        self.cut_off = "unknown" if re.search("nsw|nuw|samesign", body) else "fuel"
        self.constants, self.blocks, self.phis = {}, {}, {}
        label = self.entry = f"%{sum(name[1:].isdigit() for name in self.parameters)}"
        for line in re.sub(r"\[\n[^]]*\]", lambda cases: cases[0].replace("\n", " "), body).splitlines():
            line = re.sub(r", (?:![\w.]+ !\d+|align \d+)|\s*;.*", "", line).strip()
            if line.endswith(":"):
                label = "%" + line[:-1]
                self.entry = self.entry if self.blocks else label
            elif line and line[0] not in "#;":
                name, code = re.match(rf"(?:({NAME}) = )?(?:tail )?(.*)", line).groups()
                self.blocks.setdefault(label, [])
                if code.startswith("phi"):
                    bits = bits_of(re.search(TYPE, code)[0])
                    pairs = re.findall(rf"\[ ({VALUE}), ({NAME}) \]", code)
                    incoming = {source: self.slot(value, bits) for value, source in pairs}
                    self.phis.setdefault(label, []).append((name, incoming))
                else:
                    self.blocks[label].append((name, self.compile(code)))

    def slot(self, value, bits):
        if value[0] == "%":
            return value
        number = 1 << 16 if value[0] == "@" else WORDS[value] if value in WORDS else int(value) % (1 << bits)
        self.constants[value, bits] = number
        return value, bits

    def compile(self, code):
        """A function from the variables to the result, which for a terminator is the next label."""
        if re.search(r"getelementptr [a-z ]*\(", code):
            raise NotImplementedError(code)
        words = code.split()
        op, flags = words[0], [word for word in words if word in FLAGS]
        labels = re.findall(rf"label ({NAME})", code)
        typed = TYPED.findall(code.partition("(")[2] if op == "call" else code.partition(" to ")[0])
        bits = bits_of(typed[0][0]) if typed else 0
        a, b, c, *_ = [self.slot(value, bits_of(type)) for type, value in typed] + [None] * 3
        if op in ("ret", "unreachable"):
            return lambda v: end("returned" if op == "ret" else "undefined")
        if op == "br":
            return (lambda v: labels[1 - defined(v[a])]) if typed else lambda v: labels[0]
        if op == "switch":
            cases = {int(value) % (1 << bits): label for (_, value), label in zip(typed[1:], labels[1:], strict=True)}
            return lambda v: cases.get(defined(v[a]), labels[0])
        if op == "select":
            return lambda v: None if v[a] is None else v[b] if v[a] else v[c]
        if op == "freeze":
            return lambda v: 0x5A % (1 << bits) if v[a] is None else v[a]
        if op == "load":
            return lambda v: v["memory"].get(defined(v[a]), (v[a] * 2654435761 >> 13) % 201)
        if op == "store":
            return lambda v: store(v, defined(v[b]), v[a])
        if op == "getelementptr":
            size, index = int(re.search(r"i(\d+),", code)[1]) // 8, bits_of(typed[1][0])
            return lambda v: None if None in (v[a], v[b]) else (v[a] + size * signed(v[b], index)) % (1 << bits)
        if op in ("zext", "sext", "trunc", "ptrtoint"):
            target = bits_of(words[-1])
            return lambda v: cast(op, flags, bits, target, v[a])
        if "@may_stop" in code:
            return lambda v: defined(v[a]) % 4 or end("stopped")
        if op == "call":
            op = re.search(r"@llvm\.(\w+)", code)[1]
            if op[1:] not in ("min", "max"):
                raise NotImplementedError(code)
        else:
            b = self.slot(re.search(rf"{VALUE}$", code)[0], bits)
        if op == "icmp":
            return lambda v: compare(words[1 + len(flags)], flags, bits, v[a], v[b])
        return lambda v: arithmetic(op, flags, bits, v[a], v[b])

    def run(self, *arguments, stores=400):
        variables = {**self.constants, **dict(zip(self.parameters, arguments, strict=True))}
        variables |= {"memory": {}, "trace": [], "limit": stores}
        previous, label = None, self.entry
        try:
            for _ in range(50 * stores):
                variables.update([(name, variables[slots[previous]]) for name, slots in self.phis.get(label, ())])
                for name, step in self.blocks[label]:
                    variables[name] = step(variables)
                previous, label = label, variables[None]
            end("fuel")
        except Ended as ending:
            return variables["trace"], self.cut_off if str(ending) == "fuel" else str(ending)


def end(how):
    raise Ended(how)


def defined(value):
    return end("undefined") if value is None else value


def store(variables, address, value):
    variables["memory"][address] = value
    variables["trace"].append((address, value))
    if len(variables["trace"]) >= variables["limit"]:
        end("fuel")


def functions(text):
    """The source of each function, by name, as arguments for `Function`."""
    found = re.findall(r"^define [^@]*@(\w+)\((.*)\).*\{\n((?:[^}].*\n|\n)*)\}", text, re.MULTILINE)
    return {name: (parameters, body) for name, parameters, body in found}


def refines(before, after):
    """Whether the run `after` is one that the run `before` allows."""
    (old, old_end), (new, new_end) = before, after
    if old_end in ("undefined", "unknown"):
        return True
    if old_end != new_end.replace("unknown", "fuel") or (len(old) != len(new) and old_end != "fuel"):
        return False
    return all(was == now or (was[0] == now[0] and was[1] is None) for was, now in zip(old, new, strict=False))
