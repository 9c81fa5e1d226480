"""The measurements of `tool_speed.py`. Each runs once in a process of its own, so that no cache is warm.

`probes.py NAME ARGUMENT...` prints one number. A first run on a tiny input keeps imports out of it.
"""

import io
import sys
import time
import tracemalloc
from pathlib import Path

import synthetic


def wavepass_lines_a_second(path):
    """Read, decode every operand and print."""
    import wavepass

    registry, suffix = wavepass.Registry.discover(), Path(path).suffix
    format = next(known.name for known in registry.formats.values() if suffix in known.suffixes)

    def round_trip(text):
        module = wavepass.parse(text, format, registry=registry)
        blocks = (block for function in module.functions for block in function.blocks)
        assert sum(len(instruction.operands) for block in blocks for instruction in block.instructions)
        assert str(module) == text

    return _lines_a_second(round_trip, synthetic.BY_SUFFIX[suffix](1, 1), Path(path).read_text())


def xdsl_lines_a_second(operations):
    """Parse and print a module of arithmetic, without verifying it."""
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin, func
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    context = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith):
        context.load_dialect(dialect)

    def round_trip(text):
        Printer(io.StringIO()).print_op(Parser(context, text).parse_module())

    return _lines_a_second(round_trip, _arithmetic(5), _arithmetic(int(operations)))


def _arithmetic(operations):
    opcodes, last = ("addi", "muli", "subi"), operations + 1
    body = "".join(f"  %{at} = arith.{opcodes[at % 3]} %{at - 1}, %{at - 2} : i32\n" for at in range(2, last + 1))
    return f"func.func @f(%0: i32, %1: i32) -> i32 {{\n{body}  func.return %{last} : i32\n}}\n"


def _lines_a_second(round_trip, tiny, text):
    round_trip(tiny)
    start = time.process_time()
    round_trip(text)
    return text.count("\n") / (time.process_time() - start)


def pass_seconds(pipeline, tiny, path):
    run = _command(pipeline, tiny)
    start = time.process_time()
    run(path)
    return time.process_time() - start


def pass_bytes(pipeline, tiny, path):
    run = _command(pipeline, tiny)
    tracemalloc.start()
    run(path)
    return tracemalloc.get_traced_memory()[1]


def _command(pipeline, tiny):
    """`wavepass opt`, verification included."""
    from wavepass.cli import main

    def run(path):
        output = f"{path}.out"
        sys.argv[1:] = ["opt", path, "-p", pipeline, "-o", output]
        assert main() == 0

    run(tiny)
    return run


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
