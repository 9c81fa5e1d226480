"""The serving and library kernels with other tiles, on other chips: `serving_kernels.py FOLDER`.

The folder's name chooses the set. `unseen-serving` was not used for tuning.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "reference" / "corpus" / "cdna"))
sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "reference" / "corpus" / "serving"))
sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "reference" / "corpus" / "library"))

import make_library as library
import make_serving as serving
from make_corpus import main, tiled
from make_serving import GRADIENTS, LATENT, PAGED, SMALL, B

NIBBLES, POOLED = [B, "u8", B, "i32", B], [B, B, "i32", B]
SCALED, RUNTIME_SCALE = ["fp8e4nv"] * 2 + ["fp32"] * 2 + ["i32", B], ["fp16"] * 3 + ["fp32", "fp16"]


def on(target, kernel, types, tile, warps, stages, **options):
    name = f"{kernel.__name__}_{'x'.join(map(str, tile))}_w{warps}_s{stages}_{target}"
    return tiled(name, kernel, types, tile, warps, stages, **options)


SETS = {
    "other-serving": [
        on("gfx942", serving.paged_prefill, PAGED, (128, 32, 128), 4, 1, waves_per_eu=2),
        on("gfx950", serving.paged_prefill, PAGED, (256, 64, 64), 8, 1),
        on("gfx950", serving.latent_decode, LATENT, (16, 64, 512), 4, 1, waves_per_eu=1, **SMALL),
        on("gfx950", serving.tight_attention, [B] * 4, (128, 64, 128), 4, 1, waves_per_eu=2),
        on("gfx950", serving.flat_persistent, ["fp16"] * 3, (256, 128, 64), 4, 2),
        on("gfx950", serving.nibble_expert, NIBBLES, (128, 128, 64), 4, 2, **SMALL),
        on("gfx950", serving.scaled_expert, SCALED, (128, 256, 128), 8, 2, **SMALL),
        on("gfx950", serving.runtime_scale, RUNTIME_SCALE, (128, 64, 128), 4, 2),
        on("gfx950", serving.all_gradients, GRADIENTS, (32, 128, 64), 4, 1, waves_per_eu=2, **SMALL),
        on("gfx950", serving.pooled_expert, POOLED, (256, 128, 64), 4, 2, **SMALL),
        on("gfx942", library.causal_attention, library.ATTENTION, (128, 64, 128), 4, 1),
        on("gfx950", library.causal_attention, library.ATTENTION, (128, 128, 64), 4, 2),
        on("gfx950", library.gathered, library.GATHERED, (256, 128, 64), 4, 2),
        on("gfx942", library.clipped_scores, [B] * 2 + ["fp32"] * 2, (64, 128, 128), 4, 2),
    ],
    "unseen-serving": [
        on("gfx942", serving.paged_prefill, PAGED, (128, 64, 64), 4, 1),
        on("gfx950", serving.paged_prefill, PAGED, (128, 64, 128), 4, 2),
        on("gfx942", serving.latent_decode, LATENT, (32, 32, 256), 4, 1, waves_per_eu=1, kpack=2, **SMALL),
        on("gfx942", serving.tight_attention, [B] * 4, (256, 64, 128), 8, 1, waves_per_eu=2),
        on("gfx942", serving.flat_persistent, ["fp16"] * 3, (256, 128, 32), 4, 2),
        on("gfx942", serving.nibble_expert, NIBBLES, (64, 256, 64), 4, 2, kpack=2, **SMALL),
        on("gfx950", serving.scaled_expert, SCALED, (256, 128, 128), 4, 2, **SMALL),
        on("gfx950", serving.runtime_scale, RUNTIME_SCALE, (256, 64, 128), 8, 2),
        on("gfx942", serving.all_gradients, GRADIENTS, (32, 64, 128), 4, 1, **SMALL),
        on("gfx950", serving.pooled_expert, POOLED, (128, 256, 64), 8, 2, **SMALL),
        on("gfx942", serving.pooled_expert, POOLED, (256, 128, 32), 4, 2, **SMALL),
        on("gfx950", library.causal_attention, library.ATTENTION, (128, 64, 128), 4, 1),
        on("gfx950", library.block_scaled, library.SCALED, (128, 128, 128), 4, 2),
        on("gfx942", library.gathered, library.GATHERED, (256, 128, 64), 4, 2),
    ],
}

if __name__ == "__main__":
    main(SETS[Path(sys.argv[-1]).name])
