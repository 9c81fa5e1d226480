"""Small inputs for fuse-loops, and measures of its output that do not rely on it."""

import re

import judges
from host_pairs import compile_c

import wavepass
from wavepass.testing import run_pass

MACROS = """
#define PRAGMA(text) _Pragma(#text)
#define LOOP(header) PRAGMA(nounroll) for (header)
#define UNROLLED(factor, header) PRAGMA(unroll factor) for (header)
#define UP_TO(bound) LOOP(int i = 0; i < bound; i++)
#define BY_FOUR(bound) UNROLLED(4, int i = 0; i < bound; i++)
"""
SIGNATURE = "(int *restrict a, int *restrict b, int *restrict c, int *restrict d, int n, int m)"


def compile_cases(bodies, signature=SIGNATURE, prelude="", prologue="unsigned s = 1, t = 2; a += 512; c += 512;"):
    """One module with a function for each named body."""
    functions = (f"void {name}{signature} {{ {prologue} {body} }}\n" for name, body in bodies.items())
    return compile_c(MACROS + prelude + "".join(functions))


def fuse(source, pipeline="fuse-loops"):
    """Run the pass, and have LLVM verify the result."""
    outcome = run_pass(source, pipeline, "ll")
    judges.llvm("opt", "-passes=verify", "-disable-output", stdin=outcome.text)
    return outcome


def loop_counts(text):
    """How many loops LLVM finds in each function."""
    printed = judges.execute("opt-22", "-passes=print<loops>", "-disable-output", stdin=text).stderr
    pieces = re.split(r"Loop info for function '(.*)':\n", printed)[1:]
    return {name: loops.count("Loop at depth") for name, loops in zip(pieces[::2], pieces[1::2], strict=True)}


def function_texts(text):
    return {function.name: str(function) for function in wavepass.parse(text, "ll").functions}


def reasons(outcome, **fields):
    return {event["reason"] for event in outcome.steps("refused", **fields)}


def two_loops(first, second, between="", *, arguments="ptr noalias %p, ptr noalias %q", after="", extra=""):
    """A kernel of two unguarded loops up to %n, counted by %i and %j. `extra` goes after the function."""
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k({arguments}, i32 %n) {{
entry:
  br label %first
first:
  %i = phi i32 [ 0, %entry ], [ %i.next, %first ]
  {first}
  %i.next = add nuw nsw i32 %i, 1
  %i.more = icmp slt i32 %i.next, %n
  br i1 %i.more, label %first, label %between
between:
  {between}
  br label %second
second:
  %j = phi i32 [ 0, %between ], [ %j.next, %second ]
  {second}
  %j.next = add nuw nsw i32 %j, 1
  %j.more = icmp slt i32 %j.next, %n
  br i1 %j.more, label %second, label %done
done:
  {after}
  ret void
}}
{extra}
"""
