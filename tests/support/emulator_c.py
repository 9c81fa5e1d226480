"""Kernels in C that apply every operation to one type, and what NumPy makes of the same inputs.

clang chooses the instructions, so these judge the emulator's semantics without knowing them.
"""

from fractions import Fraction

import judges
import ml_dtypes
import numpy as np

import wavepass
import wavepass_emulator

RDNA = ("gfx1100", "gfx1100w64", "gfx1151", "gfx1151w64", "gfx1201", "gfx1201w64")
"""A name that ends in `w64` asks for waves of 64 lanes."""
CHIPS = ("gfx90a", "gfx942", "gfx950", *RDNA, "gfx1250")
INTEGERS = {f"{u}int{bits}": f"{'unsigned ' * len(u)}_BitInt({bits})" for u in ("", "u") for bits in (8, 16, 32, 64)}
FLOATS = {"float16": "_Float16", "bfloat16": "__bf16", "float32": "float", "float64": "double"}
SHAPES = ("lanes", "uniform", "pairs")
"""A value for each lane, one for the wave (for the scalar unit), or a vector of two (for packed instructions)."""

PRELUDE = """
#define GLOBAL __attribute__((address_space(1)))
#define LDS __attribute__((address_space(3), loader_uninitialized))
#define KERNEL __attribute__((amdgpu_kernel)) void
#define THREAD __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define SYNC() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \\
                __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
"""


def compile_c(source, chip, *flags):
    chip, flags = chip.removesuffix("w64"), (*flags, *["-mwavefrontsize64"] * chip.endswith("w64"))
    options = ["--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-O2", "-fwrapv", "-ffp-contract=off"]
    text = judges.llvm("clang", *options, *flags, "-xc", "-S", "-o", "-", "-", stdin=PRELUDE + source)
    return wavepass.parse(text, "asm", file="kernel.s")


def exact(function):
    """On Python's integers, wrapped to the type."""
    return lambda *arrays: np.array([function(*map(int, row)) % 2**64 for row in zip(*arrays, strict=True)], np.uint64)


def integer_operations(dtype):
    bits, limits = 8 * dtype.itemsize, np.iinfo(dtype)
    ones = 2**bits - 1

    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    operations = {
        "a + b": lambda a, b, c: a + b,
        "a - b + c": lambda a, b, c: a - b + c,
        "a * b + c": lambda a, b, c: a * b + c,
        "b * c": lambda a, b, c: b * c,
        "(a & b) | (~a & c)": lambda a, b, c: a & b | ~a & c,
        "(a ^ c) + b": lambda a, b, c: (a ^ c) + b,
        "~(a ^ b) & (b | c)": lambda a, b, c: ~(a ^ b) & (b | c),
        f"a << (b & (T){bits - 1})": lambda a, b, c: a << b % bits,
        f"a >> (b & (T){bits - 1})": lambda a, b, c: a >> b % bits,
        "(c << (T)3) + b": lambda a, b, c: (c << 3) + b,
        "(T)(c << (T)2) >> (T)5": lambda a, b, c: ((c << 2) - limits.min & ones) + limits.min >> 5,
        "a / (b & (T)-2 | (T)4)": lambda a, b, c: quotient(a, b & ~1 | 4),
        "c % (b & (T)-2 | (T)4)": lambda a, b, c: c - quotient(c, b & ~1 | 4) * (b & ~1 | 4),
        "a / (T)7": lambda a, b, c: quotient(a, 7),
        "E(min)(a, b)": lambda a, b, c: min(a, b),
        "E(max)(E(max)(a, c), b)": lambda a, b, c: max(a, b, c),
        "E(min)(E(max)(c, (T)3), (T)100)": lambda a, b, c: min(max(c, 3), 100),
        "E(add_sat)(a, b)": lambda a, b, c: min(max(a + b, limits.min), limits.max),
        "E(sub_sat)(a, c)": lambda a, b, c: min(max(a - c, limits.min), limits.max),
        "E(popcount)(a)": lambda a, b, c: (a & ones).bit_count(),
        "E(bitreverse)(a)": lambda a, b, c: int(f"{a & ones:0{bits}b}"[::-1], 2),
        f"E(clzg)(a, (T){bits})": lambda a, b, c: bits - (a & ones).bit_length(),
        f"E(ctzg)(a, (T){bits})": lambda a, b, c: (a & -a).bit_length() - 1 if a else bits,
        "E(fshr)(a, b, c)": lambda a, b, c: (a << bits | b & ones) >> c % bits,
        "CHOOSE(a < b, c, a)": lambda a, b, c: c if a < b else a,
        "CHOOSE(a >= c, b, (T)-9)": lambda a, b, c: b if a >= c else -9,
    }
    return {text: exact(function) for text, function in operations.items()}


def float_operations(dtype):
    def fused(*arrays):
        def one(a, b, c):
            if np.isinf(c) and np.isfinite([a, b]).all():
                return c
            if not np.isfinite([a, b, c, a * b + c]).all() or not (total := Fraction(a) * Fraction(b) + Fraction(c)):
                return a * b + c
            return float(total)

        return np.array([one(*map(float, row)) for row in zip(*arrays, strict=True)])

    def bounded(a, limit):
        return np.fmin(np.fmax(a, -limit), limit).astype(np.float64)

    return {
        "a + b": lambda a, b, c: a + b,
        "-a - E(abs)(c)": lambda a, b, c: -a - abs(c),
        # LLVM 22 multiplies bf16 on gfx1250 by an fma with +0, which loses the sign of a zero.
        "a * b + (T)0": lambda a, b, c: a * b + dtype.type(0),
        "c * (T)0.5 + (T)0": lambda a, b, c: c * dtype.type(0.5) + dtype.type(0),
        "c + (T)1.375": lambda a, b, c: c + dtype.type(1.375),
        "a / b": lambda a, b, c: a / b,
        "(T)1 / c": lambda a, b, c: dtype.type(1) / c,
        "E(fma)(a, b, c)": fused,
        "E(sqrt)(a)": lambda a, b, c: np.sqrt(a),
        "E(floor)(a)": lambda a, b, c: np.floor(a),
        "E(ceil)(b)": lambda a, b, c: np.ceil(b),
        "E(trunc)(c)": lambda a, b, c: np.trunc(c),
        "E(roundeven)(a)": lambda a, b, c: np.rint(a),
        "E(min)(a, b) + (T)0": lambda a, b, c: np.fmin(a, b) + dtype.type(0),
        "E(max)(E(max)(a, c), b) + (T)0": lambda a, b, c: np.fmax(np.fmax(a, c), b) + dtype.type(0),
        "E(maximum)(a, c) + (T)0": lambda a, b, c: np.maximum(a, c) + dtype.type(0),
        "E(min)(E(max)(b * c, (T)0), (T)1) + (T)0": lambda a, b, c: np.fmin(np.fmax(b * c, 0), 1) + dtype.type(0),
        "E(copysign)(a, E(min)(b, (T)1))": lambda a, b, c: np.copysign(a, np.fmin(b, 1)),
        "CHOOSE(a < b, c, a)": lambda a, b, c: np.where(a < b, c, a),
        "CHOOSE(a != c, b, -c)": lambda a, b, c: np.where(a != c, b, -c),
        "CHOOSE(E(abs)(b) == (T)__builtin_inf(), a, c)": lambda a, b, c: np.where(np.isinf(b), a, c),
        "VIA(_Float16, c)": lambda a, b, c: c.astype(np.float64).astype(np.float16),
        "VIA(float, c)": lambda a, b, c: c.astype(np.float32),
        "VIA(short, BOUND(a, 16384))": lambda a, b, c: bounded(a, 16384).astype(np.int16),
        "VIA(int, BOUND(b, 32768))": lambda a, b, c: bounded(b, 32768).astype(np.int32),
        "VIA(long, BOUND(c, 49152))": lambda a, b, c: bounded(c, 49152).astype(np.int64),
        "VIA(unsigned char, E(abs)(BOUND(b, 128)))": lambda a, b, c: abs(bounded(b, 128)).astype(np.uint8),
    }


def dtype_of(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def operations_of(name):
    return (float_operations if name in FLOATS else integer_operations)(dtype_of(name))


def source_of(name, shape):
    width = 2 if shape == "pairs" else 1
    element = FLOATS.get(name) or INTEGERS[name]
    if name in INTEGERS and width == 2:
        element = f"__{name.upper()}_TYPE__"
    vector = " __attribute__((ext_vector_type(2)))" * (width == 2)
    lines = [f"out[{number} * n + i] = {text};" for number, text in enumerate(operations_of(name))]
    convert = "__builtin_convertvector(x, kind" + vector + ")" if vector else "(kind)(x)"
    choose = "(T){(if).x ? (p).x : (q).x, (if).y ? (p).y : (q).y}"
    return f"""
        typedef {element} T{vector};
        #define E(name) __builtin_elementwise_##name
        #define AS(kind, x) ({convert})
        #define VIA(kind, x) AS({element}, AS(kind, x))
        #define BOUND(x, limit) E(min)(E(max)(x, (T)-limit), (T)limit)
        #define CHOOSE(if, p, q) ({choose if vector else "(if) ? (p) : (q)"})
        KERNEL k(const GLOBAL T *restrict in, GLOBAL T *restrict out, int n) {{
            int i = {"GROUP" if shape == "uniform" else "THREAD"};
            T a = in[i], b = in[n + i], c = in[2 * n + i];
            {" ".join(lines)}
        }}
    """


def inputs_of(name, count, rng):
    """Any bits at all, ordinary numbers and the values at the edges, in equal shares."""
    dtype = dtype_of(name)
    anything = rng.integers(0, 256, (3, count * dtype.itemsize), np.uint8).view(dtype)
    if name in FLOATS:
        info = ml_dtypes.finfo(dtype)
        edges = [0.0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
        anything = np.where(np.isnan(anything), dtype.type(np.nan), anything)
    else:
        edges = [0, 1, 2, np.iinfo(dtype).max, np.iinfo(dtype).min, np.iinfo(dtype).max // 2 + 1]
    ordinary = (rng.standard_normal((3, count)) * 30).astype(dtype if name in FLOATS else np.int64).astype(dtype)
    choices = np.stack([anything, ordinary, rng.choice(np.array(edges, dtype), (3, count))])
    return np.take_along_axis(choices, rng.integers(0, 3, (1, 3, count)), axis=0)[0].copy()


def mismatches(name, shape, chip, *flags, seed=0):
    """A line for each operation on which the emulator and NumPy differ."""
    n, dtype = 24 if shape == "uniform" else 250, dtype_of(name)
    operations = operations_of(name)
    with np.errstate(all="ignore"):
        values = inputs_of(name, n * (1 + (shape == "pairs")), np.random.default_rng(seed))
        expected = [function(*values).astype(dtype) for function in operations.values()]
    out = np.zeros((len(operations), values.shape[1]), dtype)
    grid, threads = (n, 1) if shape == "uniform" else (1, n)
    wavepass_emulator.launch(compile_c(source_of(name, shape), chip, *flags), grid, [values, out, n], threads=threads)
    lines = []
    for text, got, wanted in zip(operations, out, expected, strict=True):
        bits = f"u{dtype.itemsize}"
        with np.errstate(all="ignore"):
            wrong = np.flatnonzero((got.view(bits) != wanted.view(bits)) & ((got == got) | (wanted == wanted)))
        lines += [f"{text} of {values[:, at]} is {got[at]}, not {wanted[at]}" for at in wrong[:1]]
    return lines


CALLS = """
    typedef int Table __attribute__((ext_vector_type(16)));
    static LDS int shared[64];
    static const char letters[] = "a\\n\\"; \\377z";
    static const float weights[9] = {0.5f, -2, 4, 8};
    __attribute__((noinline)) int sum(int *p, int n) { return n ? p[n - 1] + sum(p, n - 1) : 0; }
    KERNEL k(GLOBAL int *data, int n) {
        int own[5], t = THREAD;
        Table table = *(GLOBAL Table *)data + t;
        for (int i = 0; i < 5; i++) own[i] = t * i;
        shared[t] = data[t];
        SYNC();
        table[n + 1] = 1000;
        data[64 + t] = sum(own, t % 5) + sum((int *)shared, n) + sum((int *)data + t, 1) + table[n] + table[t & 15];
        data[128 + t] = letters[t % 7 + 1] + 2 * weights[t % 9];
    }
"""


def check_calls(chip, level):
    data, t = np.arange(192, dtype=np.int32) * 3, np.arange(64)
    wavepass_emulator.launch(compile_c(CALLS, chip, level), args=[data, 4], threads=64)
    own = t * np.array([0, 0, 1, 3, 6])[t % 5]
    np.testing.assert_array_equal(data[64:128], own + 18 + 3 * t + 12 + t + np.where(t % 16 == 5, 1000, t % 16 * 3 + t))
    letters, weights = np.array([10, 34, 59, 32, -1, 122, 0]), np.array([1, -4, 8, 16, 0, 0, 0, 0, 0])
    np.testing.assert_array_equal(data[128:], letters[t % 7] + weights[t % 9])


WAVES = """
    KERNEL k(GLOBAL int *sums, GLOBAL int *ids) {
        int group = GROUP + 2 * (__builtin_amdgcn_workgroup_id_y() + 3 * __builtin_amdgcn_workgroup_id_z());
        int t = THREAD + 8 * (__builtin_amdgcn_workitem_id_y() + 4 * __builtin_amdgcn_workitem_id_z());
        ids[96 * group + t] = 96 * group + t;
        if (t % 3) __scoped_atomic_fetch_add(sums + group, t * t, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE);
    }
"""


def check_waves(chip):
    """LLVM sums a wave's values with DPP and `v_permlane`, and then does one atomic."""
    sums, ids = np.zeros(12, np.int32), np.zeros(12 * 96, np.int32)
    kernel = compile_c(WAVES, chip, "-mllvm", "-amdgpu-atomic-optimizer-strategy=DPP")
    wavepass_emulator.launch(kernel, (2, 3, 2), [sums, ids], threads=(8, 4, 3))
    np.testing.assert_array_equal(ids, np.arange(len(ids)))
    np.testing.assert_array_equal(sums, sum(t * t for t in range(96) if t % 3))
