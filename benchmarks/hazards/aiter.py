"""The checks on the code objects that AMD's aiter library ships: `aiter.py [--count N] [--list]`.

The objects are a seeded sample of those for gfx942 and gfx950, with no folder left out. The exit status is 1 if one
cannot be read, or if fewer than 97% give no error.
"""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import aiter_wheel

import wavepass

LEAST_CLEAN = 0.97


def findings_of(path):
    return wavepass.check(wavepass.load(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=240)
    parser.add_argument("--list", action="store_true", help="print each object's first error of each kind")
    args = parser.parse_args()
    root = aiter_wheel.unpacked() / "aiter_meta" / "hsa"
    paths = sorted(root.glob("gfx9*/**/*.co"))
    paths = sorted(random.Random(1).sample(paths, min(args.count, len(paths))))
    kinds, by_constraint, clean = Counter(), Counter(), 0
    with ProcessPoolExecutor() as pool:
        for path, findings in zip(paths, pool.map(findings_of, paths), strict=True):
            firsts = {(each.severity, each.constraint, each.code): each for each in reversed(findings)}
            kinds.update(firsts.keys())
            by_constraint.update({kind[:2] for kind in firsts})
            errors = [each for each in firsts.values() if each.severity == "error"]
            clean += not errors
            for error in errors if args.list else ():
                print(error.render(str(path.relative_to(root))), flush=True)
    print(f"{len(paths)} objects, {clean} ({clean / len(paths):.1%}) with no error")
    for kind, count in sorted((by_constraint + kinds).items()):
        print(f"{count:6}  {' '.join(kind)}")
    return int(clean / len(paths) < LEAST_CLEAN)


if __name__ == "__main__":
    sys.exit(main())
