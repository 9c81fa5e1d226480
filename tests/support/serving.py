"""The kernels of corpus/serving, with arguments that were chosen for them and not made up by the product."""

import csv
from typing import NamedTuple

import judges
import ml_dtypes
import numpy as np

import wavepass
from wavepass_emulator import launch

FOLDER = judges.REFERENCE / "corpus" / "serving"
INDEX = {row["name"]: row for row in csv.DictReader((FOLDER / "INDEX.tsv").read_text().splitlines(), delimiter="\t")}
FLOATS = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16, "fp32": np.float32, "fp8e4nv": ml_dtypes.float8_e4m3fn}


class Kernel(NamedTuple):
    name: str

    @property
    def ir(self):
        return FOLDER / f"{self.name}.ll"

    @property
    def stock(self):
        return (FOLDER / f"{self.name}.s").read_text()

    @property
    def cpu(self):
        return INDEX[self.name]["target"]

    @property
    def lds_bytes(self):
        return int(INDEX[self.name]["shared"])

    @property
    def options(self):
        return ["--mcpu", self.cpu, "--lds-bytes", str(self.lds_bytes)]

    def arguments(self):
        chance = np.random.default_rng(0)
        elements = 2**25 if self.name.startswith(("flat_persistent", "pooled_expert")) else 2**20

        def argument(word):
            if word in FLOATS:
                return np.resize(chance.normal(0, 0.5, 99991).astype(FLOATS[word]), elements)
            if word == "u8":
                return chance.integers(0, 256, elements, np.uint8)
            # Indices and lengths. No two are alike, so rows that they scatter do not overlap.
            return np.resize(np.r_[200, chance.permutation(200)], 1024).astype(np.int32) if word == "i32" else int(word)

        return [argument(word) for word in INDEX[self.name]["arguments"].split(",")]

    def results(self, assembly):
        """The bytes of every array, after the first workgroups have run. A later one enters the causal loops."""
        args, is_causal = self.arguments(), self.name.startswith(("tight", "all_gradients"))
        module = wavepass.parse(assembly, "asm")
        launch(module, 1 + is_causal, args, self.lds_bytes, progress=None, max_steps=100_000)
        return [each.tobytes() for each in args if isinstance(each, np.ndarray)]
