#!/usr/bin/env python3
"""Compare score_cdna.py with hardware: `check.py [--write FOLDER]`, which can also save the loops as assembly.

index.tsv lists the loops and where each figure was published. NAME.loop records only the order of
instruction kinds in a hot loop; CDNA spells out every dependence as a wait or a nop, so little is lost.

    M  16-cycle MFMA     R  ds_read_b128     W  ds_write_b128     G  16-byte load     D  the same, direct to LDS
    S  scalar            V  vector           C  register copy     B  s_barrier        Pn s_setprio n
    Nn s_nop n           Tn vmcnt(n)         Ln lgkmcnt(n)        X*n and (...)*n repeat; the branch back is implied
    H  32-cycle MFMA     E  v_exp_f32        K  packed f32        X  v_permlane swap  J  a taken branch
    r, w  8-byte LDS read and write          p  ds_permute        g, d  4-byte load, and the same direct to LDS
    U  VALU that writes an SGPR     Q, Y  paired 8-byte LDS read and write     u  2-byte LDS read

`waves` share a SIMD; they are one ping-pong workgroup unless `groups` says that there are several.
`counts` is the number of MFMAs, LDS reads, global loads and copies: a check on the transcription.
"""

import argparse
import csv
import re
import sys
from itertools import combinations, count
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[3] / "benchmarks" / "yardstick"))
from score_cdna import score  # noqa: E402

KINDS = {
    "R": "ds_read_b128 v[0:3], v8",
    "W": "ds_write_b128 v8, v[0:3]",
    "G": "buffer_load_dwordx4 v[0:3], v8, s[0:3], 0 offen",
    "D": "buffer_load_dwordx4 v8, s[0:3], 0 offen lds",
    "S": "s_add_i32 s4, s4, 1",
    "V": "v_add_u32_e32 v8, s4, v8",
    "C": "v_accvgpr_read_b32 v9, a4",
    "B": "s_barrier",
    "N": "s_nop ",
    "P": "s_setprio ",
    "E": "v_exp_f32_e32 v9, v9",
    "K": "v_pk_mul_f32 v[0:1], v[0:1], v[2:3]",
    "X": "v_permlane32_swap_b32_e32 v8, v9",
    "r": "ds_read_b64 v[0:1], v8",
    "w": "ds_write_b64 v8, v[0:1]",
    "p": "ds_permute_b32 v0, v8, v9",
    "g": "buffer_load_dword v0, v8, s[0:3], 0 offen",
    "d": "buffer_load_dword v8, s[0:3], 0 offen lds",
    "U": "v_cmp_gt_f32_e64 s[6:7], v8, v9",
    "Q": "ds_read2st64_b64 v[0:3], v8 offset1:8",
    "Y": "ds_write2st64_b64 v8, v[0:1], v[2:3] offset1:8",
    "u": "ds_read_u16 v0, v8",
    "H": "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[4:5], a[0:15]",
}
MFMA = {
    "gfx942": "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[4:5], a[0:3]",
    "gfx950": "v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]",
}


def tokens(text: str) -> list[str]:
    while "*" in text:
        text = re.sub(r"(?:\(([^()*]*)\)|(\w+))\*(\d+)", lambda m: f" {m[1] or m[2]} " * int(m[3]), text)
    return text.split()


def assembly(kinds: list[str], target: str, waves: int, groups: int) -> str:
    def line(kind: str, number: int) -> str:
        if kind == "J":
            return f"s_branch .Lon{number}\ns_endpgm\n.Lon{number}:"
        if kind[0] in "TL":
            return "s_waitcnt" + re.sub(r"L(\d+)", r" lgkmcnt(\1)", re.sub(r"T(\d+)", r" vmcnt(\1)", kind))
        return MFMA[target] if kind == "M" else KINDS[kind[0]] + kind[1:]

    stagger = ["s_cbranch_execz .Lready", "s_barrier", ".Lready:"] * (waves > groups)
    trip = map(line, kinds, count())
    body = [".type k,@function", "k:", *stagger, ".Lloop:", *trip, "s_cbranch_scc1 .Lloop", "s_endpgm"]
    notes = [f"; NumVgprs: {512 // waves}", "; ScratchSize: 0", f"; Occupancy: {waves}"]
    notes.append(f"; max_flat_workgroup_size: {256 * waves // groups}")
    notes.append("; .group_segment_fixed_size: 1024")
    return "\n".join([f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"', *body, *notes, ""])


def loops(folder: Path = HERE) -> list[tuple[dict[str, str], str]]:
    result = []
    for row in csv.DictReader((folder / "index.tsv").read_text().splitlines(), delimiter="\t"):
        kinds = tokens((folder / f"{row['name']}.loop").read_text())
        counts = "/".join(str(sum(map(kinds.count, group))) for group in ("MH", "Rr", "GDgd", "C"))
        assert counts == row["counts"], (row["name"], counts)
        result.append((row, assembly(kinds, row["target"], int(row["waves"]), int(row["groups"]))))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--write", type=Path)
    parser.add_argument("--loops", type=Path, default=HERE, help="another folder of loops")
    args = parser.parse_args()
    folder = args.write
    exact = []
    for row, text in loops(args.loops):
        if folder:
            (folder / f"{row['name']}.s").write_text(text)
        model = score(text)
        ours, theirs = 100 * model.bound / model.cycles, float(row["mfma_efficiency"])
        exact += [(ours, theirs)] * (row["kind"] in ("loop", "attention"))
        print(
            f"{row['name']:28} {row['kind']:9} efficiency {ours:5.1f}% vs {theirs:5.1f}% measured;"
            f" cycles {model.cycles:.0f} vs {100 * model.bound / theirs:.0f} ({theirs / ours - 1:+.1%})"
        )
    pairs = list(combinations(exact, 2))
    agree = sum((a[0] - b[0]) * (a[1] - b[1]) > 0 for a, b in pairs)
    print(f"{agree} of {len(pairs)} pairs of transcribed loops are ranked as on hardware")


if __name__ == "__main__":
    main()
