"""Small mistakes, planted in the blocks that wmma-sched wrote."""

import re


def _changed_constant(line):
    if found := re.search(
        r"= f(?:mul|add|sub)\b.*float (?:%[\w.]+, )?(0x[0-9A-F]{16}|f0x[0-9A-F]{8}|-?\d\.\d+e[-+]\d+)\b", line
    ):
        return line.replace(found[1], "0x3FE8000000000000")
    found = re.search(r"= (?:add|or|xor|shl|getelementptr)\b.* i(?:32|64) (?:%[\w.]+, )?(\d+)(?=$|, !)", line)
    return found and f"{line[: found.start(1)]}{int(found[1]) + (1 if 'shl' in line else 16)}{line[found.end(1) :]}"


def _swapped_operands(line):
    if "mfma" in line or "wmma" in line:
        found = re.search(r"\((<[^>]+>) (%[\w.]+), \1 (%[\w.]+)", line)
    else:
        found = re.search(r"= (fsub|fdiv|sub|shufflevector) .*?(%[\w.]+), (?:<[^>]+> )?(%[\w.]+)", line)
    if not found or found[2] == found[3]:
        return None
    return line[: found.start(2)] + found[3] + line[found.end(2) : found.start(3)] + found[2] + line[found.end(3) :]


def _lost_barrier(line):
    return "  ; lost" if "call void @llvm.amdgcn.s.barrier()" in line else None


def _wrong_drain_values(lines, drain):
    """A phi takes, on one of its edges, what another phi of its type takes there."""
    phis = {at: found for at in drain if (found := re.search(r"= phi (.*?) \[ (.*?), %\S+ \], \[ (.*?), %", lines[at]))}
    for at, phi in phis.items():
        other = next((each for each in phis.values() if each[1] == phi[1] and each[3] != phi[3]), None)
        for edge in (2, 3) if other else ():
            if other[edge] != phi[edge]:
                yield at, lines[at][: phi.start(edge)] + other[edge] + lines[at][phi.end(edge) :]


def slips(ir):
    """By kind, each line's number and its wrong text."""
    lines, blocks, block = ir.split("\n"), {}, ""
    for at, line in enumerate(lines):
        block = found[1] if (found := re.match(r"([\w.]+):", line)) else block
        blocks.setdefault(block.rpartition(".")[2] if block.startswith("sched") else "", []).append(at)
    written = [at for role in ("first", "loop", "drain") for at in blocks.get(role, ())]
    kinds = {"constant": _changed_constant, "operands": _swapped_operands, "barrier": _lost_barrier}
    found = {kind: [(at, new) for at in written if (new := plant(lines[at]))] for kind, plant in kinds.items()}
    return found | {"drain": list(_wrong_drain_values(lines, blocks.get("drain", ())))}


def planted(ir, slip):
    lines = ir.split("\n")
    lines[slip[0]] = slip[1]
    return "\n".join(lines)
