"""`cluster-barrier` and its verifier on kernels of 0.6 and 6 MB: `large_kernel.py [MEGABYTES]`.

The last shapes give each of four waves its own persistent loop, and grow from 6,000 lines in lines or in branches.
Time is CPU time and memory is the growth of the peak resident size, both without start-up. Each size runs in a process
of its own, and of three such pairs the one with the median time ratio counts. The exit status is 1 if ten times the
kernel costs more than 13 times either.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from barrier_waves import WaveGemm

GROWTH, MOST_GROWTH, TRIES = 10, 13, 3

HEADER = """.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
.type Cijk_CD2_2_large,@function
Cijk_CD2_2_large:
.set sgprWaveIdx, 4
.set sgprLoopCounterL, 5
.set vgprValuA, 8
.set vgprValuB, 40
.set vgprValuC, 72
s_load_b64 s[6:7], s[0:1], 0
v_readfirstlane_b32 s[sgprWaveIdx], v0
s_lshr_b32 s[sgprWaveIdx], s[sgprWaveIdx], 5
s_wait_kmcnt 0
s_lshr_b32 s[sgprLoopCounterL], s6, 6
label_GSU_1:
s_cmp_eq_u32 s[sgprLoopCounterL], 0
s_cbranch_scc1 label_ShadowInitStart
tensor_load_to_lds s[8:11], s[16:23]
label_ShadowInitStart:
"""
REFILL = "s_wait_tensorcnt 0\ns_barrier_signal -1\ns_barrier_wait -1\ntensor_load_to_lds s[8:11], s[16:23]\n"
COUNT_DOWN = "s_sub_u32 s[sgprLoopCounterL], s[sgprLoopCounterL], 1\ns_cmp_eq_u32 s[sgprLoopCounterL], 0\n"
TAIL = f"label_LoopEndL:\n/* Tail Loop */\n{REFILL}s_endpgm\n"


def work(wmmas):
    def span(name, first):
        return f"v[vgprValu{name}+{first}:vgprValu{name}+{first}+7]"

    return "".join(
        f"v_wmma_f32_16x16x32_bf16 {span('C', n % 16 * 8)}, {span('A', n % 4 * 8)}, {span('B', 0)}, "
        f"{span('C', n % 16 * 8)} // product {n}\nds_load_b128 v[vgprValuA+0:vgprValuA+3], v1 offset:{n * 32}\n"
        for n in range(wmmas)
    )


def jump_if_set(label, serial):
    return (
        f"s_cbranch_scc0 label_NoBranch_{serial}\ns_getpc_b64 s[24:25]\ns_add_i32 s26, {label}, 4\n"
        f"s_add_u32 s24, s24, s26\ns_addc_u32 s25, s25, 0\ns_setpc_b64 s[24:25]\nlabel_NoBranch_{serial}:\n"
    )


def repeated(piece, size):
    return "".join(piece(serial) for serial in range(size // len(piece(1000))))


def one_loop(copies):
    latch = "s_cmp_lg_u32 s[sgprLoopCounterL], 0\n" + jump_if_set("label_LoopBeginL", "back")
    return f"{HEADER}label_LoopBeginL:\n{copies}{latch}{TAIL}"


def many_copies(size):
    return one_loop(repeated(lambda n: work(16) + REFILL + COUNT_DOWN + jump_if_set("label_LoopEndL", n), size))


def one_block(size):
    return one_loop(repeated(lambda _: work(16) + REFILL, size) + COUNT_DOWN)


def many_loops(size):
    def loop(n):
        skip = f"s_bitcmp1_b32 s7, {n % 32}\ns_cbranch_scc1 label_Skip{n}\ns_lshr_b32 s[sgprLoopCounterL], s6, 6\n"
        return f"{skip}label_Loop{n}:\n{work(16)}{REFILL}{COUNT_DOWN}s_cbranch_scc0 label_Loop{n}\nlabel_Skip{n}:\n"

    return HEADER + repeated(loop, size) + TAIL


WAVE_SHAPES = {
    "wave copies, longer": lambda scale: WaveGemm(wait_part=2, work=112 * scale),
    "wave copies, more parts": lambda scale: WaveGemm(wait_part=2, parts=4 * scale),
    "wave copies, more loops": lambda scale: WaveGemm(wait_part=2, stages=scale),
    "wave copies, more idle branches": lambda scale: WaveGemm(wait_part=2, work=8, skips=10 * scale),
}


def peak_megabytes():
    """Not `ru_maxrss`, which a process inherits from its parent."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(command, path):
    from barrier_checks import REGISTRY

    import wavepass

    def run(file):
        module = wavepass.load(file, registry=REGISTRY)
        if command == "insert":
            result = wavepass.run(module, "cluster-barrier<reduce-per-loop=0>", registry=REGISTRY)
            wavepass.write(str(result), f"{file}.out.s")
        else:
            found = wavepass.check(module, registry=REGISTRY)
            assert [finding.severity for finding in found] == ["error"] * (command == "refute")

    run(Path(path).with_stem(f"tiny-{command}"))
    start, resident = time.process_time(), peak_megabytes()
    run(path)
    print(time.process_time() - start, peak_megabytes() - resident)


def probe(command, path):
    done = subprocess.run([sys.executable, "-m", __spec__.name, command, path], stdout=subprocess.PIPE, check=True)
    return [float(figure) for figure in done.stdout.split()]


def write_inputs(folder, shape, name, size):
    """The kernel, the kernel with its handshakes, and that with its last wait lost."""
    import wavepass

    text = shape(size)
    inserted = str(wavepass.run(wavepass.parse(text, "asm"), "cluster-barrier<reduce-per-loop=0>", verify=False))
    assert inserted.count("s_barrier_wait -3") == text.count("tensor_load_to_lds")
    broken = "s_nop 0".join(inserted.rsplit("s_barrier_wait -3", 1))
    for command, content in {"insert": text, "prove": inserted, "refute": broken}.items():
        (folder / f"{name}-{command}.s").write_text(content)


def is_linear(folder, shape, command):
    """Prints the row."""
    paths = [folder / f"{stem}-{command}.s" for stem in ("small", "large")]
    tries = [probe(command, paths[0]) + probe(command, paths[1]) for _ in range(TRIES)]
    fast, low, slow, high = sorted(tries, key=lambda pair: pair[2] / pair[0])[TRIES // 2]
    costs = f"{fast:.2f} to {slow:.2f} | {slow / fast:.1f} | {low:.0f} to {high:.0f} | {high / low:.1f}"
    print(f"| {shape} | {command} | {costs} |", flush=True)
    return max(slow / fast, high / low) <= MOST_GROWTH


def main(megabytes=6):
    print("| Kernel | Task | Seconds | Time ratio | MB of memory | Memory ratio |\n|---|---|---|---|---|---|")
    is_met, size = True, int(float(megabytes) * 10**6)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape in (many_copies, one_block, many_loops):
            for stem, each in {"tiny": 10_000, "small": size // GROWTH, "large": size}.items():
                write_inputs(folder, shape, stem, each)
            for command in ("insert", "prove", "refute"):
                is_met &= is_linear(folder, shape.__name__.replace("_", " "), command)
        for shape, scaled in WAVE_SHAPES.items():
            for stem, gemm in {"tiny": WaveGemm(work=1), "small": scaled(1), "large": scaled(GROWTH)}.items():
                (folder / f"{stem}-prove.s").write_text(str(gemm))
            is_met &= is_linear(folder, shape, "prove")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(measure(*sys.argv[1:]) if len(sys.argv) == 3 else main(*sys.argv[1:]))
