"""Address spaces, alias scopes, convergence and barriers: what one thread on the host cannot show."""

import pytest
from fuse_cases import compile_cases, fuse, loop_counts, reasons, two_loops


def outcome_of(text):
    """`fused`, or the one reason why not."""
    outcome = fuse(text)
    assert outcome.changed == bool(outcome.steps("fused"))
    return "fused" if outcome.changed else "".join(reasons(outcome))


@pytest.mark.parametrize(
    ("written", "read", "expected"),
    [(1, 3, "fused"), (3, 5, "fused"), (5, 1, "fused"), (3, 4, "fused"), (3, 7, "fused"), (1, 1, "may-alias")]
    + [(0, space, "may-alias") for space in (1, 3, 5)]
    + [(1, space, "may-alias") for space in (4, 7, 9)],
)
def test_address_spaces(written, read, expected):
    first, second = f"store i32 %i, ptr addrspace({written}) %p", f"%x = load i32, ptr addrspace({read}) %q"
    arguments = f"ptr addrspace({written}) %p, ptr addrspace({read}) %q"
    assert outcome_of(two_loops(first, second, arguments=arguments)) == expected


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("internal addrspace(3) global [4 x i32] poison", "fused"),
        ("external addrspace(3) global [0 x i32]", "unknown-distance"),
    ],
)
def test_lds_variables_are_distinct_unless_dynamic(definition, expected):
    first, second = "store i32 %i, ptr addrspace(3) @one", "%x = load i32, ptr addrspace(3) @two"
    assert outcome_of(two_loops(first, second, extra=f"@one = {definition}\n@two = {definition}")) == expected


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("%r = load ptr, ptr %q", "fused"),
        ("store ptr %p, ptr %q\n  %r = load ptr, ptr %q", "may-alias"),
        ("%r = freeze ptr %p", "may-alias"),
        ("%r = select i1 true, ptr %p, ptr %q", "may-alias"),
    ],
)
def test_a_pointer_may_be_derived_from_a_noalias_argument(between, expected):
    arguments = "ptr noalias captures(none) %p, ptr noalias %q"
    text = two_loops("store i32 %i, ptr %p", "%x = load i32, ptr %r", between, arguments=arguments)
    assert outcome_of(text) == expected


@pytest.mark.parametrize(
    ("target", "policy", "expected"), [("%q", 0, "fused"), ("%p", 0, "may-alias"), ("%q", -(2**31), "volatile-access")]
)
def test_a_buffer_is_the_object_that_it_was_made_from(target, policy, expected):
    make = "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr {}, i16 0, i64 4096, i32 0)"
    store = f"call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %j, ptr addrspace(8) %r, i32 0, i32 0, i32 {policy})"
    declarations = """declare ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr, i16, i64, i32)
declare void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32, ptr addrspace(8), i32, i32, i32) #0
attributes #0 = { nounwind memory(argmem: write) }"""
    assert (
        outcome_of(two_loops("%x = load i32, ptr %p", store, f"%r = {make.format(target)}", extra=declarations))
        == expected
    )


@pytest.mark.parametrize(("where", "expected"), [("", "fused"), ("first", "may-alias")])
def test_an_alias_scope_declared_in_a_loop_holds_for_one_iteration_only(where, expected):
    declare = "call void @llvm.experimental.noalias.scope.decl(metadata !0)\n" if where else ""
    first, second = f"{declare}store i32 %i, ptr %p, !alias.scope !0", "%x = load i32, ptr %q, !noalias !0"
    extra = """declare void @llvm.experimental.noalias.scope.decl(metadata)
!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}"""
    assert outcome_of(two_loops(first, second, arguments="ptr %p, ptr %q", extra=extra)) == expected


def test_convergence_tokens_are_refused():
    second = """%token = call token @llvm.experimental.convergence.anchor()
  %x = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %j) [ "convergencectrl"(token %token) ]"""
    extra = "declare token @llvm.experimental.convergence.anchor()\ndeclare i32 @llvm.amdgcn.readfirstlane.i32(i32)"
    assert outcome_of(two_loops("", second, extra=extra)) == "convergence-token"


PRELUDE = """
#define GLOBAL __attribute__((address_space(1)))
#define FENCED(barrier) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); barrier; \\
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#define SYNC FENCED(__builtin_amdgcn_s_barrier())
#define SIGNAL __builtin_amdgcn_s_barrier_signal(-1);
#define WAIT __builtin_amdgcn_s_barrier_wait(-1);
#define STAGE(lds, sum, sync) { lds[tid] = a[64 * i + tid]; sync sum += lds[tid ^ 32]; sync }
#define TILE(lds, sum) LOOP(int i = 0; i < n / 4 * 4; i += 4) STAGE(lds, sum, SYNC) \\
    LOOP(int i = n / 4 * 4; i < n; i++) STAGE(lds, sum, SYNC)
static __attribute__((address_space(3), loader_uninitialized)) int one[64], two[64];
"""
# The code, how many loops it should be left with, and why not fewer.
BARRIERS = {
    "tiles_with_tails": ("TILE(one, s) TILE(two, t)", 2, None),
    "paired_signals": (
        "UP_TO(n) STAGE(one, s, FENCED(SIGNAL WAIT)) UP_TO(n) STAGE(two, t, FENCED(SIGNAL WAIT))",
        1,
        None,
    ),
    "unrelated_barrier": (
        "UP_TO(n) s = s * 3 + a[i]; one[tid] = s; SYNC s = one[0]; UP_TO(n) t = t * 5 + a[i];",
        1,
        None,
    ),
    "shared_buffer": ("UP_TO(n) STAGE(one, s, SYNC) UP_TO(n) STAGE(one, t, SYNC)", 2, "cross-thread-dependence"),
    "handed_over": ("UP_TO(n) one[2 * i] = a[i]; SYNC UP_TO(n) t = t * 5 + one[2 * i + 1];", 2, "barrier-between"),
    "barrier_serves_both_sides": (
        "one[tid] = m; UP_TO(n) s = s * 3 + two[i]; SYNC two[tid] = m; UP_TO(n) t = t * 5 + one[i];",
        2,
        "barrier-between",
    ),
    "signal_left_open": (
        "SIGNAL UP_TO(n) { WAIT s += a[i]; SIGNAL } UP_TO(n) { WAIT t += a[i]; SIGNAL } WAIT",
        2,
        "split-barrier",
    ),
    "barrier_in_some_iterations": ("UP_TO(n) { if (i == m) { SYNC } } UP_TO(n) t += one[i];", 2, "conditional-barrier"),
    "divergent_bound": (
        "UP_TO(n + tid) STAGE(one, s, SYNC) UP_TO(n + tid) STAGE(two, t, SYNC)",
        2,
        "divergent-barrier",
    ),
    "specialised_waves": (
        "if (tid < 32) { UP_TO(n) { SYNC s += one[i]; } UP_TO(n) { SYNC t += two[i]; } }"
        "else { UP_TO(n) { one[i] = a[i]; SYNC } UP_TO(n) { two[i] = a[i]; SYNC } }",
        4,
        "divergent-barrier",
    ),
}


@pytest.fixture(scope="module")
def barriers():
    signature = "(const GLOBAL int *restrict a, GLOBAL int *restrict c, int n, int m)"
    prologue = "unsigned s = 1, t = 2; int tid = __builtin_amdgcn_workitem_id_x();"
    bodies = {f"__attribute__((amdgpu_kernel)) {name}": f"{case[0]} c[tid] = s * t;" for name, case in BARRIERS.items()}
    outcome = fuse(compile_cases(bodies, signature, PRELUDE, prologue))
    return outcome, loop_counts(outcome.text)


@pytest.mark.parametrize("name", BARRIERS)
def test_barriers(barriers, name):
    outcome, counts = barriers
    _, loops, reason = BARRIERS[name]
    assert (counts[name], reasons(outcome, function=name)) == (loops, {reason} - {None})
