"""What must fuse and what must not, in C as clang 22 compiles it."""

import pytest
from fuse_cases import compile_cases, function_texts, fuse, loop_counts, reasons
from host_pairs import differences

FILL, FOLD, SECOND = "c[i] = a[i] * 3;", "s = s * 3 + a[i];", "t = t * 5 + b[i];"
KEEP = "d[1000] = s; d[1001] = t;"
ROWS = "UP_TO(n) LOOP(int j = 0; j < m; j++)"
THIRDS = "LOOP(int i = 0; i < n / 3 * 3; i += 3)", "LOOP(int i = n / 3 * 3; i < n; i++)"
CASES = "switch (m) {{ case 4: case 9: {} = n; break; case 0: case 2: case 5: case 700: UP_TO(12) {} }}"
CONTINUED = "{{ int i = 0; LOOP(; i + 4 <= n; i += 4) {0} LOOP(; i < n; i++) {0} }}"

# The code, and how many loops it should be left with.
LEGAL = {
    "same_index": (f"UP_TO(n) {FILL} UP_TO(n) d[i] = c[i] * c[i - 1];", 1),
    "write_after_read": ("UP_TO(n) d[i] = c[i + 1] * 3; UP_TO(n) c[i] = a[i] * 5;", 1),
    "counting_down": (f"LOOP(int i = n; i > 0; i--) {FILL} LOOP(int i = n; i > 0; i--) d[i] = c[i + 1] * 3;", 1),
    "opposite_directions": (f"UP_TO(n) {FOLD} LOOP(int i = n; i > 0; i--) {SECOND}", 1),
    "different_widths": (f"LOOP(long i = 0; i < n; i++) {FILL} UP_TO(n) d[i] = c[i] * 3;", 1),
    "pointer_counters": (
        "LOOP(int *p = c; p < c + n; p++) *p *= 3; LOOP(int *p = c; p < c + n; p++) t = t * 3 + *p;",
        1,
    ),
    "doubling_counters": (f"LOOP(int i = 1; i < n; i *= 2) {FOLD} LOOP(int i = 1; i < n; i *= 2) {SECOND}", 1),
    "recomputed_bound": (f"UP_TO(n / (m | 1)) {FOLD} c[0] = s; UP_TO(n / (m | 1)) {SECOND}", 1),
    "two_halves": (f"UP_TO(n) {FILL} UP_TO(n) c[n + i] = b[i] * 5;", 1),
    "past_the_last_iteration": (f"UP_TO(12) {FILL} UP_TO(12) d[i] = c[i + 12] * 3;", 1),
    "odd_and_even": ("UP_TO(n) c[2 * i] = a[i]; UP_TO(n) d[i] = c[2 * i + 5];", 1),
    "narrower_reads": (f"UP_TO(n) {FILL} UP_TO(n) d[i] = ((char *)c)[i];", 1),
    "index_that_may_wrap": ("UP_TO(n) c[(int)(i + 5u * m)] = a[i] * 3; UP_TO(n) d[i] = c[(int)(i + 5u * m)] * 5;", 1),
    "rows": (f"{ROWS} c[i * m + j] = a[j] + i; {ROWS} d[i * m + j] = c[i * m + j] * 5;", 2),
    "tails_by_three": (
        f"UNROLLED(3, int i = 0; i < n; i++) {FILL} UNROLLED(3, int i = 0; i < n; i++) d[i] *= c[i];",
        2,
    ),
    "written_tails": (
        f"{THIRDS[0]} c[i + 2] = a[i]; {THIRDS[1]} {FILL} {THIRDS[0]} d[i] = c[i + 2]; {THIRDS[1]} d[i] *= c[i];",
        2,
    ),
    "continued_counters": (CONTINUED.format(FOLD) + CONTINUED.format(SECOND), 2),
    "accumulators_in_memory": (f"s = c[0]; BY_FOUR(n) {FOLD} c[0] = s; t = c[1]; BY_FOUR(n) {SECOND} c[1] = t;", 2),
    "store_that_must_go_first": (f"UP_TO(n) {FOLD} c[3] = m; UP_TO(n) t = t * 5 + c[i];", 1),
    "guarded_division_between": (f"UP_TO(n) {FOLD} if (m) t = 1000 / m; UP_TO(n) {SECOND}", 1),
    "loop_between_feeds_the_second": (f"UP_TO(n) {FOLD} UP_TO(m) {SECOND} UP_TO(n) c[i] = t * b[i];", 2),
    "masked_tiles": (
        f"if (m > 0) s = c[0]; BY_FOUR(n) {FOLD} if (m > 0) c[0] = s;"
        f"if (m > 1) t = c[1]; BY_FOUR(n) {SECOND} if (m > 1) c[1] = t;",
        2,
    ),
    "switches_as_guards": (CASES.format("s", FOLD) + "c[0] = s;" + CASES.format("t", SECOND), 1),
    "private_arrays": (
        "int x[4] = {0}, y[4] = {0}; UP_TO(n) x[a[i] & 3]++; s = x[m & 3]; UP_TO(n) y[b[i] & 3]++; t = y[m & 3];",
        1,
    ),
    "call_on_another_array": ("UP_TO(n) bump(c + i); UP_TO(n) bump(d + i);", 1),
}

# The code, and why it must be left alone.
ILLEGAL = {
    "one_ahead": (f"UP_TO(n) {FILL} UP_TO(n) d[i] = c[i + 1] * 3;", "backward-dependence"),
    "the_last_iteration": (f"UP_TO(12) {FILL} UP_TO(12) d[i] = c[i + 11] * 3;", "backward-dependence"),
    "wider_reads": ("UP_TO(n) ((short *)c)[i] = a[i]; UP_TO(n) d[i] = c[i] * 3;", "backward-dependence"),
    "straddling_reads": (f"UP_TO(n) {FILL} UP_TO(n) d[i] = ((char *)c)[4 * i + 4];", "backward-dependence"),
    "write_after_write": (f"UP_TO(n) {FILL} UP_TO(n) c[i + 1] = b[i] * 5;", "backward-dependence"),
    "halves_that_touch": (f"UP_TO(n) {FILL} UP_TO(n) d[i] = c[n - 1 + i] * 3;", "unknown-distance"),
    "stride_may_be_zero": ("UP_TO(n) c[i * m] = a[i]; UP_TO(n) d[i] = c[i * m];", "unknown-distance"),
    "index_wraps": ("UP_TO(n) c[(unsigned char)i] = a[i]; UP_TO(n) d[i] = c[(unsigned char)i];", "unknown-distance"),
    "rows_overlap": (f"{ROWS} c[i * 4 + j] = a[j] + i; {ROWS} d[i * m + j] = c[i * 4 + j];", "unknown-distance"),
    "gather": (f"UP_TO(n) {FILL} UP_TO(n) d[i] = c[b[i]];", "unknown-distance"),
    "call_on_the_same_array": ("UP_TO(n) bump(c + i); UP_TO(n) d[i] = c[i] * 3;", "unknown-distance"),
    "result_through_memory": (f"UP_TO(n) {FOLD} c[m] = s; UP_TO(n) t = t * 5 + c[i];", "dependence-cycle"),
    "result_through_a_branch": (f"UP_TO(n) {FOLD} if (s & 1) t = b[m]; UP_TO(n) {SECOND}", "guarded-code"),
    "one_more": (f"UP_TO(12) {FOLD} UP_TO(13) {SECOND}", "different-trip-counts"),
    "return_between": (f"UP_TO(n) {FILL} if (m == 4) return; UP_TO(n) {SECOND}", "different-guards"),
    "early_exit": (f"UP_TO(n) {FOLD} UP_TO(n) {{ if (a[i] > 5) break; {SECOND} }}", "several-exits"),
    "search": (f"LOOP(int i = 0; a[i]; i++) {FOLD} LOOP(int i = 0; a[i]; i++) {SECOND}", "unknown-trip-count"),
    "volatile_within": (f"UP_TO(n) {FOLD} UP_TO(n) *(volatile int *)c = i;", "volatile-access"),
    "volatile_between": (f"UP_TO(n) {FOLD} *(volatile int *)c = m; UP_TO(n) {SECOND}", "volatile-access"),
    "atomic_within": (f"UP_TO(n) {FOLD} UP_TO(n) __atomic_fetch_add(c, i, __ATOMIC_RELAXED);", "atomic-access"),
    "atomic_between": (f"UP_TO(n) {FOLD} t = __atomic_load_n(c, __ATOMIC_ACQUIRE); UP_TO(n) {SECOND}", "atomic-access"),
    "call_within": (f"UP_TO(n) {FOLD} UP_TO(n) elsewhere();", "unknown-call"),
    "call_between": (f"UP_TO(n) {FOLD} elsewhere(); UP_TO(n) {SECOND}", "unknown-call"),
    "assembly_between": (f'UP_TO(n) {FOLD} __asm__ volatile("s_nop 0"); UP_TO(n) {SECOND}', "inline-assembly"),
}
BUMP = "__attribute__((noinline)) static void bump(int *p) { *p = *p * 7u + 1; }\n"


@pytest.fixture(scope="module")
def legal():
    outcome = fuse(compile_cases({name: code + KEEP for name, (code, _) in LEGAL.items()}, prelude=BUMP))
    return outcome, loop_counts(outcome.before), loop_counts(outcome.text)


@pytest.fixture(scope="module")
def illegal():
    bodies = {name: code + KEEP for name, (code, _) in ILLEGAL.items()}
    outcome = fuse(compile_cases(bodies, prelude=BUMP + "void elsewhere(void);\n"))
    return outcome, function_texts(outcome.before), function_texts(outcome.text)


@pytest.mark.parametrize("name", LEGAL)
def test_fuses(legal, name):
    outcome, before, after = legal
    assert before[name] > after[name] == LEGAL[name][1], reasons(outcome, function=name)


def test_what_fused_computes_the_same(legal):
    outcome, *_ = legal
    assert differences(outcome.before, outcome.text, dict.fromkeys(LEGAL, False)) == {}


def test_the_first_loop_goes_down_when_the_second_cannot_come_up(legal):
    outcome, *_ = legal
    assert outcome.steps("fused", function="guarded_division_between", direction="down")


@pytest.mark.parametrize("name", ILLEGAL)
def test_refuses(illegal, name):
    outcome, before, after = illegal
    assert after[name] == before[name]
    assert ILLEGAL[name][1] in reasons(outcome, function=name)


def test_a_refusal_points_at_the_instructions_in_conflict(illegal):
    outcome, *_ = illegal
    (event,) = outcome.steps("refused", function="one_ahead")
    lines = outcome.before.splitlines()
    assert event["event"] == "KernelGraph::fuseLoops"
    assert lines[event["line"] - 1].startswith(event["loops"][1] + ":")
    store, load = event["instructions"]
    assert store["code"].startswith("store") and "= load" in load["code"]
    assert all(lines[each["line"] - 1].strip().startswith(each["code"]) for each in (store, load))
