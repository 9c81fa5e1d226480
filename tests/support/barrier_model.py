"""A brute-force judge of cluster barriers, which shares no code with wavepass.

It runs each wave on concrete numbers to get its sequence of barriers, then tries every interleaving of the waves.
It reads assembly without symbols or macros, as llvm-mc prints it, and knows only the instructions of the generators.
"""

import operator
import re

MASK = 2**32 - 1
MAX_STEPS = 50_000
BARRIERS = {
    "s_barrier_signal -1": "WS",
    "s_barrier_signal_isfirst -1": "WS",
    "s_barrier_wait -1": "WW",
    "s_barrier_signal -3": "CS",
    "s_barrier_wait -3": "CW",
}
LOGIC = {
    "s_and_b32": operator.and_,
    "s_or_b32": operator.or_,
    "s_xor_b32": operator.xor,
    "s_and_not1_b32": lambda a, b: a & ~b,
    "s_lshl_b32": lambda a, b: a << b % 32 & MASK,
    "s_lshr_b32": lambda a, b: a >> b % 32,
    "s_ashr_i32": lambda a, b: (a - 2 * (a & 2**31)) >> b % 32 & MASK,
    "s_bfe_u32": lambda a, b: a >> b % 32 & 2 ** (b >> 16) - 1,
}
IGNORED = ("s_wait", "s_nop", "s_clause", "s_delay", "s_get_pc", "v_wmma", "ds_load")


def parse(text):
    code, labels = [], {}
    for line in re.sub(r"(?s)\.amdgpu_metadata.*?\.end_amdgpu_metadata|(//|;)[^\n]*", "", text).splitlines():
        line = " ".join(line.split()).replace("wait 0xffff", "wait -1").replace("wait 0xfffd", "wait -3")
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
        elif line and not line.startswith("."):
            opcode, _, rest = line.partition(" ")
            opcode = re.sub("_e(32|64)$", "", opcode).replace("s_sub_u", "s_sub_co_u").replace("s_add_u", "s_add_co_u")
            code.append((line, opcode, rest.split(", ")))
    return code, labels


def run_wave(program, wave, waves, arguments, firsts=0):
    """The wave's barriers, and the scalar values that its tensor loads see. `firsts` varies who arrives first."""
    code, labels = program
    registers = {f"s{number}": 0xBAD0 + number for number in range(106)}
    registers |= {"scc": 0, "vcc_lo": 0, "exec_lo": MASK, "ttmp8": 0x8100ABCD | wave << 25, "v0": 32 * wave}
    registers |= {"ttmp6": 0, "ttmp7": 0, "ttmp9": 0}
    barriers, seen, place, far = [], [], 0, None

    def read(text):
        return registers[text] if text in registers else int(text, 0) & MASK

    def span(text):
        low, *high = map(int, re.findall(r"\d+", text))
        return [f"s{number}" for number in range(low, max([low, *high]) + 1)]

    for _ in range(MAX_STEPS):
        line, opcode, operands = code[place]
        place += 1
        if line in BARRIERS:
            if "isfirst" in opcode and waves > 1:
                registers["scc"] = int(wave == (firsts + firsts // waves * barriers.count("WS")) % waves)
            barriers.append(BARRIERS[line])
        elif opcode == "s_endpgm":
            return barriers, seen
        elif opcode.startswith("s_cbranch"):
            tested = {"sc": "scc", "vc": "vcc_lo", "ex": "exec_lo"}[opcode[10:12]]
            place = labels[operands[0]] if bool(registers[tested]) == opcode.endswith(("1", "nz")) else place
        elif opcode in ("s_branch", "s_set_pc_i64"):
            place = labels[operands[0] if opcode == "s_branch" else far]
        elif opcode.startswith("s_add") and operands[1] in labels:
            far, registers["scc"] = operands[1], 0
        elif opcode.startswith("s_load"):
            for index, name in enumerate(span(operands[0])):
                registers[name] = arguments[read(operands[2]) // 4 + index]
        elif opcode == "tensor_load_to_lds":
            seen.append([registers[name] for operand in operands for name in span(operand)])
        elif not opcode.startswith(IGNORED):
            compute(registers, opcode, operands[0], [read(each) for each in operands if each != "null"], wave)
    raise AssertionError("the wave does not end")


def compute(registers, opcode, result, values, wave):
    a, b = [0, *values][-2:]
    if opcode.startswith("s_cmp_"):
        sign = 2**31 * opcode.endswith("i32")
        registers["scc"] = int(getattr(operator, opcode[6:8].replace("lg", "ne"))(a ^ sign, b ^ sign))
    elif opcode in LOGIC:
        value = LOGIC[opcode](a, b)
        registers |= {result: value, "scc": int(value != 0)}
    elif opcode in ("s_add_co_u32", "s_add_co_ci_u32", "s_sub_co_u32"):
        total = a - b if "sub" in opcode else a + b + registers["scc"] * ("ci" in opcode)
        registers |= {result: total & MASK, "scc": int(not 0 <= total <= MASK)}
    elif opcode.startswith("s_bitcmp"):
        registers["scc"] = int(a >> b % 32 & 1 == int(opcode[8]))
    elif opcode.startswith(("s_min", "s_max")):
        choose = min if "min" in opcode else max
        registers[result] = choose(a, b, key=lambda value: value ^ 2**31 * opcode.endswith("i32"))
    elif opcode == "v_cmpx_gt_u32":
        registers["exec_lo"] &= sum((a > 32 * wave + lane) << lane for lane in range(32))
    else:
        moves = {"s_mov_b32": b, "v_readfirstlane_b32": b, "s_mul_i32": a * b & MASK, "s_mul_hi_u32": a * b >> 32}
        registers[result] = (moves | {"s_cselect_b32": a if registers["scc"] else b})[opcode]


def find_fault(traces):
    """What goes wrong in some interleaving of these sequences of barriers, or None."""
    if len(traces) == 1:
        traces = [[barrier for barrier in traces[0] if barrier[0] == "C"]]
    traces = [[*trace, "END"] for trace in traces]
    start = (0,) * len(traces)
    seen, pending = {start}, [start]
    while pending:
        places = pending.pop()
        done = [trace[:place] for trace, place in zip(traces, places, strict=True)]
        running = [wave for wave, trace in enumerate(traces) if places[wave] < len(trace)]
        signals = sum(past.count("CS") for past in done)
        is_complete = any(past.count("CW") == signals for past in done)
        is_stuck = bool(running)
        for wave in running:
            past, barrier = done[wave], traces[wave][places[wave]]
            if barrier == "CW" and past.count("CW") == signals:
                continue
            if barrier in ("WS", "WW") and past.count("WS") - past.count("WW") != (barrier == "WW"):
                return "workgroup signals and waits do not alternate"
            if barrier == "WW" and any(done[other].count("WS") < past.count("WS") for other in running):
                continue
            is_short = any(done[w].count("CW") < signals and "CW" in traces[w][places[w] :] for w in running)
            if barrier == "CS" and (is_short or not is_complete):
                return "a signal overtakes a wait"
            if barrier == "END" and "CS" in past and not is_complete and _signalled_last(past):
                return "ends with a signal outstanding"
            is_stuck = False
            after = (*places[:wave], places[wave] + 1, *places[wave + 1 :])
            if after not in seen:
                seen.add(after)
                pending.append(after)
        if is_stuck:
            return "hangs"
    return None


def _signalled_last(past):
    return [barrier for barrier in past if barrier[0] == "C"][-1] == "CS"


def judge(text, waves, inputs):
    """The first fault under any of `inputs`, or None."""
    program, tried = parse(text), set()
    for arguments in inputs:
        for firsts in range(2 * waves if "isfirst" in text else 1):
            traces = tuple(tuple(run_wave(program, wave, waves, arguments, firsts)[0]) for wave in range(waves))
            if traces not in tried and (fault := find_fault(traces)):
                return f"{fault} with the arguments {arguments}"
            tried.add(traces)
    return None
