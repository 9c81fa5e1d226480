"""A generator of persistent cluster GEMMs in which each wave has its own copy of the code, as aiter's have."""

import itertools
import re

import attrs
from barrier_kernels import LOAD, READ, SIGNAL, SYNC, WAIT, WMMA, flatten, kernel

K, TILE, DUE, WAVE, STRIDE = "s28", "s29", "s30", "s4", "s5"
LENGTH, TILES, HAS_NEXT = "s6", "s7", "s31"


@attrs.frozen
class WaveGemm:
    """Its arguments are the sum's length and the number of tiles. The defaults give 6,000 lines and 60 branches.

    The K loop has an exit after each part, and the next tile resumes in the part that is due. So a signal may be
    outstanding from one tile to the next, and at the end.
    """

    waves: int = 4
    parts: int = 4
    work: int = 112
    """The WMMAs of one part."""
    stages: int = 1
    """How many such loops follow one another."""
    signal_part: int = 0
    wait_part: int = 0
    skips: int = 1
    """The branches of one part that feed no barrier."""
    counts_down: bool = False
    counts_parts: bool = False
    """The part that is due is counted, not set by each exit."""
    shares_epilogue: bool = False
    is_staggered: bool = False
    """Odd waves count and test before the workgroup barrier, and the other way round."""
    branches_early: bool = False
    """Wave 1 leaves a part before its workgroup barrier, and has that on both sides."""
    looks_ahead: bool = False
    """Wave 0 finds out whether there is another tile before the K loop, and its siblings after it."""
    opens: bool = True
    """There is a handshake before the first tile."""

    INPUTS = tuple(itertools.product(range(7), range(1, 5)))

    @classmethod
    def random(cls, chance, **fixed):
        parts = chance.choice([2, 3, 4, 4])
        signal_part, wait_part = sorted(chance.randrange(parts) for _ in "ab")
        fields = {field.name: chance.random() < 0.4 for field in attrs.fields(cls) if field.type is bool}
        fields |= {"waves": chance.choice([2, 3, 4]), "work": 1, "skips": chance.randrange(3)}
        return cls(parts=parts, signal_part=signal_part, wait_part=wait_part, **(fields | fixed))

    def __str__(self):
        return kernel(self.lines(), waves=self.waves)

    def lines(self):
        start = ["s_load_b64 s[6:7], s[0:1], 0", f"s_bfe_u32 {WAVE}, ttmp8, 0x50019", "s_wait_kmcnt 0"]
        start += [f"s_and_b32 {STRIDE}, ttmp7, 1", f"s_add_u32 {STRIDE}, {STRIDE}, 1", "s_and_b32 s3, ttmp6, 15"]
        start += [f"s_and_b32 {LENGTH}, {LENGTH}, 0xffff"]  # so that no fault needs a count to overflow
        return flatten(start, [self._stage(f"label_S{stage}") for stage in range(self.stages)], "s_endpgm")

    def mutant(self, chance):
        """The kernel with one barrier, test, count or target of one wave lost, repeated or changed."""
        lines = self.lines()
        counted = rf"barrier|s_(cmp|mov|add|sub)\w+ ({K}|{TILE}|{DUE})|_part\d+$"
        index = chance.choice([index for index, line in enumerate(lines) if re.search(counted, line)])
        line = lines[index]
        if "barrier" in line:
            lines[index] = chance.choice(["s_nop 0", [line, line], [SIGNAL, line]])
        elif line.startswith("s_cmp"):
            lines[index] = line.replace("_lt_", "_le_").replace("_ge_", "_gt_").replace("_eq_", "_lg_")
        elif "_part" in line:
            lines[index] = re.sub(r"\d+$", lambda part: str((int(part[0]) + 1) % self.parts), line)
        else:
            lines[index] = [line, "s_{0}_u32 {1}, {1}, 1".format(*self._step(line.split()[1].rstrip(",")))]
        return kernel(lines, waves=self.waves)

    def _step(self, counter):
        return "sub" if counter == K and self.counts_down else "add", counter

    def _stage(self, name):
        copies = [f"{name}W{wave}" for wave in range(self.waves)]
        code = [f"s_and_b32 {TILE}, ttmp9, 1", f"s_mov_b32 {DUE}, 0", _switch(WAVE, copies)]
        for wave, copy in enumerate(copies):
            code += [f"{copy}:", [SYNC, [SIGNAL] * (wave == 0), WAIT] * self.opens, LOAD, SYNC]
            code += [self._tile(wave, copy, f"{name}_store" if self.shares_epilogue else f"{copy}_store")]
            code += [] if self.shares_epilogue else [self._store(copy, f"s_branch {copy}_tile", name)]
        if self.shares_epilogue:
            code += self._store(name, _switch(WAVE, [f"{copy}_tile" for copy in copies]), name)
        return [code, f"{name}_end:", SYNC]

    def _tile(self, wave, copy, store):
        heads = [f"{copy}_part{part}" for part in range(self.parts)]
        ahead = [f"s_add_u32 s2, {TILE}, {STRIDE}", f"s_cmp_lt_u32 s2, {TILES}", f"s_cselect_b32 {HAS_NEXT}, -1, 0"]
        code = [
            f"{copy}_tile:",
            ahead * self._looks_ahead(copy),
            f"s_mov_b32 {K}, {LENGTH if self.counts_down else 0}",
            _switch(DUE, heads),
        ]
        exits = []
        for part, head in enumerate(heads):
            is_inverted = self.is_staggered and wave % 2
            more = f"{K}, 1" if self.counts_down else f"{K}, {LENGTH}"
            relation = "ge" if self.counts_down != is_inverted else "lt"
            count = ["s_{0}_u32 {1}, {1}, 1".format(*self._step(K)), f"s_cmp_{relation}_i32 {more}"]
            leave = f"s_cbranch_scc{int(is_inverted)} {head}_exit"
            sync = ["s_wait_dscnt 0", "s_wait_tensorcnt 0", SYNC[0], WMMA, SYNC[1], LOAD]
            signal = [SIGNAL] * (wave == 0 and part == self.signal_part)
            code += [f"{head}:", signal, self._work(head), self._advance(), [WAIT] * (part == self.wait_part)]
            is_early = self.branches_early and wave == 1
            code += [count, leave, sync] if is_early else [count, sync, leave] if is_inverted else [sync, count, leave]
            due = [f"s_mov_b32 {DUE}, {(part + 1) % self.parts}"] * (not self.counts_parts)
            exits += [f"{head}_exit:", sync * is_early, due, f"s_branch {store}"]
        return [code, f"s_branch {heads[0]}", exits]

    def _looks_ahead(self, copy):
        return self.looks_ahead and copy.endswith("W0")

    def _advance(self):
        wrap = [f"s_cmp_eq_u32 {DUE}, {self.parts}", f"s_cselect_b32 {DUE}, 0, {DUE}"]
        wrap = [f"s_and_b32 {DUE}, {DUE}, 3"] if self.parts == 4 else wrap
        return [f"s_add_u32 {DUE}, {DUE}, 1", wrap] * self.counts_parts

    def _work(self, name):
        """Descriptors are clamped by compares on the counters and on the workgroup's place in its cluster."""
        clamp = [f"s_add_u32 s10, {K}, s3", f"s_cmp_lt_u32 s10, {LENGTH}", "s_cselect_b32 s16, s10, s16"]
        clamp += [f"s_cmp_lt_u32 {TILE}, s16", "s_cselect_b32 s17, s17, 0"]
        labels = (f"{name}_{number}" for number in range(self.skips))
        skips = [["s_cmp_lt_u32 s16, 2", f"s_cbranch_scc1 {at}", "s_add_u32 s16, s16, s17", f"{at}:"] for at in labels]
        return [[[WMMA, READ, clamp * (number % 4 == 0)] for number in range(self.work)], skips]

    def _store(self, name, again, stage):
        """A signal is outstanding if the part that is due lies after the one that sends it, up to its wait's."""
        code = [f"{name}_store:", [WMMA] * 8, SYNC, f"s_add_u32 {TILE}, {TILE}, {STRIDE}"]
        more = f"s_cmp_lg_u32 {HAS_NEXT}, 0" if self._looks_ahead(name) else f"s_cmp_lt_u32 {TILE}, {TILES}"
        code += [more, f"s_cbranch_scc0 {name}_drain", again, f"{name}_drain:"]
        if self.signal_part < self.wait_part:
            code += [f"s_cmp_le_u32 {DUE}, {self.signal_part}", f"s_cbranch_scc1 {stage}_end"]
            code += [f"s_cmp_gt_u32 {DUE}, {self.wait_part}", f"s_cbranch_scc1 {stage}_end", WAIT]
        return [code, f"s_branch {stage}_end"]


def _switch(register, labels):
    tests = [[f"s_cmp_eq_u32 {register}, {value}", f"s_cbranch_scc1 {label}"] for value, label in enumerate(labels)]
    return [tests[:-1], f"s_branch {labels[-1]}"]
