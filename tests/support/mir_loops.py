"""Random gfx1250 MIR loops, in LLVM 22's spelling, that are awkward to schedule."""

import random

WMMA = "V_WMMA_F32_16X16X32_F16_w32_twoaddr 8, {a}, 8, {b}, 8, {c}, 0, 0, 0, 0, implicit $exec"
HALVES = ["sub0_sub1_sub2_sub3", "sub4_sub5_sub6_sub7"]
LDS_LOAD = "DS_READ_B128_gfx9 {}, {}, 0, implicit $exec :: (load (s128), addrspace 3)"
BUFFER = "{}, %0, $sgpr_null, {}, 0, 0, implicit $exec"
BARRIER = ["ATOMIC_FENCE 5, 2", "S_BARRIER_SIGNAL_IMM -1", "S_BARRIER_WAIT -1", "ATOMIC_FENCE 4, 2"]
CLOBBER = "implicit-def dead $scc"
DEBUG_VALUE = "DBG_VALUE {}, $noreg, !VARIABLE, !DIExpression(DW_OP_plus_uconst, {}), debug-location !LOCATION"
UNIT_METADATA = """\
  !llvm.dbg.cu = !{!0}
  !llvm.module.flags = !{!2}
  !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
  !1 = !DIFile(filename: "k.c", directory: "")
  !2 = !{i32 2, !"Debug Info Version", i32 3}
  !3 = !DISubroutineType(types: !{})
  !4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
"""
FUNCTION_METADATA = """\
  !{n}0 = distinct !DISubprogram(name: "{name}", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
  !{n}1 = !DILocalVariable(name: "x", scope: !{n}0, type: !4)
  !{n}2 = !DILocation(line: 1, scope: !{n}0)
"""


def module(bodies, attributes='"amdgpu-expert-scheduling-mode"="true"'):
    """A MIR file from {name: body text}."""
    defines, metadata, with_debug = "", "", "DBG_VALUE" in "".join(bodies.values())
    for number, name in enumerate(bodies, 1):
        defines += f"  define amdgpu_kernel void @{name}() #0 {f'!dbg !{number}0 ' * with_debug}{{ ret void }}\n"
        metadata += FUNCTION_METADATA.format(n=number, name=name)
    metadata = (UNIT_METADATA + metadata) * with_debug
    text = (
        f'--- |\n  target triple = "amdgcn-amd-amdhsa"\n{defines}'
        f'  attributes #0 = {{ "target-cpu"="gfx1250" "amdgpu-flat-work-group-size"="1,128" {attributes} }}\n'
        f"{metadata}...\n"
    )
    for number, (name, body) in enumerate(bodies.items(), 1):
        body = body.replace("!VARIABLE", f"!{number}1").replace("!LOCATION", f"!{number}2")
        text += (
            f"---\nname: {name}\ntracksRegLiveness: true\nisSSA: false\nnoPhis: true\n"
            "machineFunctionInfo:\n  isEntryFunction: true\n  stackPtrOffsetReg: '$sgpr32'\n"
            f"body: |\n{body}...\n"
        )
    return text


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = self.debug_values = 0
        self.blocks = [[]]
        self.lines = self.blocks[0]
        self.emit("liveins: $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, $vgpr0")
        self.define("sgpr_128", "COPY $sgpr0_sgpr1_sgpr2_sgpr3")
        scalar, lane = self.define("sreg_32", "COPY $sgpr4"), self.define("vgpr_32", "COPY $vgpr0")
        self.scalars = [self.define("sreg_32", f"S_ADD_I32 {scalar}, {n}, {CLOBBER}") for n in range(3)]
        self.vectors = [self.define("vgpr_32", f"V_ADD_U32_e32 {n}, {lane}, implicit $exec") for n in range(3)]
        self.counter = self.define("sreg_32", f"S_ADD_I32 {scalar}, 9, {CLOBBER}")
        self.accumulators = [self.fragment() for _ in range(self.random.randint(2, 6))]
        self.carried = self.fragment()
        self.state = list(self.scalars), list(self.vectors)

    def emit(self, *lines):
        self.lines += lines

    def new(self):
        self.count += 1
        return f"%{self.count - 1}"

    def define(self, kind, text):
        self.emit(f"{(name := self.new())}:{kind} = {text}")
        return name

    def start_block(self):
        self.blocks.append(lines := [])
        self.lines = lines
        return len(self.blocks) - 1

    def scalar(self):
        return self.random.choice(self.scalars)

    def vector(self):
        return self.random.choice(self.vectors)

    def fragment(self):
        name, address = self.new(), self.vector()
        for index, half in enumerate(self.random.sample(HALVES, 2)):
            load = LDS_LOAD.format(address, 16 * self.random.randrange(64))
            self.emit(f"{'undef ' * (not index)}{name}.{half}:vreg_256_align2 = {load}")
        return name

    def wmma(self, a, b):
        total = self.random.choice(self.accumulators)
        self.emit(f"early-clobber {total}:vreg_256_align2 = {WMMA.format(a=a, b=b, c=total)}")

    def store(self, data):
        operands = BUFFER.format(self.vector(), 16 * self.random.randrange(200))
        self.emit(f"BUFFER_STORE_DWORDX4_VBUFFER_OFFEN_exact {data}, {operands} :: (store (s128), addrspace 8)")

    def update_state(self):
        if self.random.random() < 0.5:
            name = self.random.choice(self.state[0])
            self.emit(f"{name}:sreg_32 = S_ADD_I32 {name}, {self.scalar()}, {CLOBBER}")
        else:
            name = self.random.choice(self.state[1])
            self.emit(f"{name}:vgpr_32 = V_ADD_U32_e32 {self.scalar()}, {name}, implicit $exec")

    def live_scc(self):
        self.emit(f"S_CMP_LT_I32 {self.scalar()}, {self.scalar()}, implicit-def $scc")
        for _ in range(self.random.randint(1, 2)):
            if self.random.random() < 0.5:
                self.vectors.append(
                    self.define("vgpr_32", f"V_XOR_B32_e32 {self.scalar()}, {self.vector()}, implicit $exec")
                )
            if self.random.random() < 0.3:
                name = self.random.choice(self.state[0])
                self.emit(f"{name}:sreg_32 = S_MUL_I32 {name}, 3")
            self.scalars.append(self.define("sreg_32", f"S_CSELECT_B32 {self.scalar()}, 7, implicit $scc"))

    def pair(self):
        name = self.new()
        self.emit(f"undef {name}.sub1:vreg_64_align2 = V_XOR_B32_e32 5, {self.vector()}, implicit $exec")
        self.emit(f"{name}.sub0:vreg_64_align2 = V_XOR_B32_e32 {self.scalar()}, {self.vector()}, implicit $exec")
        self.vectors.append(self.define("vgpr_32", f"V_SUB_U32_e32 {name}.sub0, killed {name}.sub1, implicit $exec"))

    def stage_through_lds(self):
        operands = BUFFER.format(self.vector(), 0)
        data = self.define(
            "vreg_128_align2", f"BUFFER_LOAD_DWORDX4_VBUFFER_OFFEN {operands} :: (load (s128), addrspace 8)"
        )
        self.emit(
            f"DS_WRITE_B128_gfx9 {self.vector()}, killed {data}, 0, 0, implicit $exec :: (store (s128), addrspace 3)"
        )

    def scale_accumulator(self):
        part = f"{self.random.choice(self.accumulators)}.sub{self.random.randrange(8)}"
        self.emit(f"{part}:vreg_256_align2 = V_XOR_B32_e32 {self.scalar()}, {part}, implicit $exec")

    def refill_carried(self):
        self.wmma(self.carried, self.carried)
        load = LDS_LOAD.format(self.vector(), 32)
        self.emit(f"{self.carried}.{self.random.choice(HALVES)}:vreg_256_align2 = {load}")

    def debug_value(self):
        """Each has a number of its own in its expression."""
        accumulator = self.random.choice(self.accumulators)
        names = [*self.state[0], *self.state[1], self.vectors[-1], accumulator, f"{accumulator}.sub1", self.carried]
        self.debug_values += 1
        self.emit(DEBUG_VALUE.format(self.random.choice(names), self.debug_values))

    def branch_on_counter(self, target):
        self.emit(f"S_CMP_LT_I32 {self.counter}, {self.random.randrange(1000)}, implicit-def $scc")
        if self.random.random() < 0.6:
            self.emit(f"S_CBRANCH_SCC1 {target}, implicit killed $scc")
            return
        # How LLVM branches on a uniform condition from another block. It folds this after scheduling.
        mask = self.define("sreg_32_xm0_xexec", "S_CSELECT_B32 -1, 0, implicit $scc")
        flag = self.define("vgpr_32", f"V_CNDMASK_B32_e64 0, 0, 0, 1, {mask}, implicit $exec")
        inverse = self.define("sreg_32_xm0_xexec", f"V_CMP_NE_U32_e64 1, {flag}, implicit $exec")
        self.emit(f"$vcc_lo = S_AND_B32 $exec_lo, {inverse}, {CLOBBER}", f"S_CBRANCH_VCCNZ {target}, implicit $vcc")

    def side_block(self):
        self.branch_on_counter(f"%bb.{len(self.blocks) + 1}")
        self.start_block()
        self.random.choice([self.update_state, self.scale_accumulator, lambda: self.emit(*BARRIER), self.early_exit])()
        if not self.lines:
            self.update_state()
        self.start_block()

    def early_exit(self):
        self.branch_on_counter(self.random.choice(["%EXIT", "%OTHER_EXIT"]))

    def exit_between_blocks(self):
        self.early_exit()
        self.start_block()

    def noise(self, most):
        actions = {
            self.update_state: 5,
            self.debug_value: 5,
            self.live_scc: 3,
            self.pair: 3,
            self.stage_through_lds: 2,
            self.scale_accumulator: 1,
            self.refill_carried: 1,
            self.side_block: 1,
            self.exit_between_blocks: 2,
            (lambda: self.emit(*BARRIER)): 3,
            (lambda: self.emit(*BARRIER[1:3])): 0.5,
            (lambda: self.store(f"{self.random.choice(self.accumulators)}.{HALVES[0]}")): 0.5,
            (lambda: self.emit("S_SETPRIO 1")): 0.2,
        }
        for action in self.random.choices(list(actions), list(actions.values()), k=self.random.randint(0, most)):
            action()

    def loop(self):
        header = self.start_block()
        self.emit(f"{self.counter}:sreg_32 = S_ADD_I32 {self.counter}, 1, {CLOBBER}")
        self.noise(5)
        fragments = [self.fragment() for _ in range(self.random.randint(2, 5))]
        self.noise(2)
        for _ in range(self.random.randint(4, 10)):
            self.wmma(*self.random.sample(fragments, 2))
            if self.random.random() < 0.3:
                self.debug_value()
            if self.random.random() < 0.15:
                self.noise(2)
        self.branch_on_counter(f"%bb.{header}")
        self.scalars, self.vectors = map(list, self.state)

    def body(self):
        """A guard that may skip the loop, the loop, sometimes a second one, and sometimes a loop round both."""
        outer = self.start_block()
        self.emit(f"{self.counter}:sreg_32 = S_ADD_I32 {self.counter}, 5, {CLOBBER}")
        self.branch_on_counter("%EXIT")
        for _ in range(self.random.choice([1, 1, 1, 2])):
            self.loop()
        other_exit = self.start_block()
        self.update_state()
        main_exit = self.start_block()
        self.debug_value()
        for name in self.accumulators:
            for half in HALVES:
                self.store(f"{name}.{half}")
        self.emit(*BARRIER)
        if self.random.random() < 0.4:
            self.branch_on_counter(f"%bb.{outer}")
            self.start_block()
        for scalar, vector in zip(*self.state, strict=True):
            self.vectors = [self.define("vgpr_32", f"V_XOR_B32_e32 {scalar}, {vector}, implicit $exec")]
            self.store(f"{self.carried}.{self.random.choice(HALVES)}")
        self.emit("S_ENDPGM 0")
        text = "".join(
            f"  bb.{n}:\n" + "".join(f"    {line}\n" for line in lines) for n, lines in enumerate(self.blocks)
        )
        return text.replace("%EXIT", f"%bb.{main_exit}").replace("%OTHER_EXIT", f"%bb.{other_exit}")


def random_loops(seeds):
    return module({f"loop{seed}": Kernel(seed).body() for seed in seeds})
