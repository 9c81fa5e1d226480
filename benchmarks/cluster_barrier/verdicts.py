"""`ClusterBarrierPairing` against every interleaving of the waves: `verdicts.py [PROTOCOLS] [GEMMS]`.

Each generated kernel is right by construction, and is then mutated twice. The exit status is 1 if one that the model
finds a fault in is proven, or one without a fault is called broken.
"""

import random
import sys
from collections import Counter, defaultdict

from barrier_checks import severity
from barrier_kernels import Protocols
from barrier_model import judge
from barrier_waves import WaveGemm

RIGHT = "Right by construction"
HARMLESS, FAULTY = "Mutated, the model finds no fault", "Mutated, the model finds a fault"


def protocols(chance):
    generated = Protocols(chance)
    for _ in range(3):
        yield str(generated), generated
        generated.mutate()


def gemms(chance):
    gemm = WaveGemm.random(chance)
    return [(text, gemm) for text in (str(gemm), gemm.mutant(chance), gemm.mutant(chance))]


def main(protocol_count=500, gemm_count=100):
    is_sound = True
    print("| Generator | Kernels | Count | Proven | Broken | Cannot prove |\n|---|---|---|---|---|---|")
    for generate, count in ((protocols, protocol_count), (gemms, gemm_count)):
        tallies = defaultdict(Counter)
        for seed in range(int(count)):
            for is_mutated, (text, source) in enumerate(generate(random.Random(seed))):
                kind = FAULTY if judge(text, source.waves, source.INPUTS) else HARMLESS if is_mutated else RIGHT
                answer = severity(text)
                tallies[kind][answer] += 1
                if answer == ("proven" if kind == FAULTY else "error"):
                    is_sound = False
                    print(f"{generate.__name__}, seed {seed}, mutation {is_mutated}: {answer}", file=sys.stderr)
        for kind in (RIGHT, HARMLESS, FAULTY):
            cells = [tallies[kind].total(), *(tallies[kind][each] for each in ("proven", "error", "warning"))]
            print(f"| {generate.__name__} | {kind} | {' | '.join(map(str, cells))} |", flush=True)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
