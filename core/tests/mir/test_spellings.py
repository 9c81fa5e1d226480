"""What `llc` accepts is read, and gets no error."""

import attrs
import pytest
from judges import execute, reference

import wavepass
from wavepass.testing import require_tool

REGISTRY = wavepass.Registry()
MOVE = "V_MOV_B32_e32 0, implicit $exec"
END = "S_ENDPGM 0"
BRANCH = "S_CBRANCH_SCC1 %bb.2, implicit undef $scc"
IF = "%0:sreg_64 = SI_IF undef $vcc, %bb.2, implicit-def $exec, implicit-def $scc, implicit $exec"


def function(*lines, is_tracked=True):
    body = "".join(f"{'  ' if line.startswith('bb.') else '    '}{line}\n" for line in lines)
    return f"---\nname: k\ntracksRegLiveness: {str(is_tracked).lower()}\nbody: |\n{body}...\n"


def llc(text):
    flags = ["-mtriple=amdgcn", "-mcpu=gfx900", "-run-pass=none", "-verify-machineinstrs", "--disable-symbolication"]
    return execute(require_tool("llc-22"), "-x=mir", *flags, "-o", "-", stdin=text)


def read(text):
    module = wavepass.parse(text, "mir", registry=REGISTRY)
    assert str(module) == text
    return module


def errors(text):
    return [each.code for each in wavepass.check(read(text), registry=REGISTRY) if each.severity == "error"]


def outline(text):
    return [(f.name, each.opcode) for f in read(text).functions for block in f.blocks for each in block.instructions]


PLAIN = function("bb.0:", "S_NOP 1", END)
IR = "|\n  define void @k() {\n  body:\n    ret void\n  }\n"
SPELLINGS = {
    "no start": PLAIN.removeprefix("---\n"),
    "empty documents": f"---\n...\n{PLAIN}---\n...\n---\n",
    "directive": f"%YAML 1.2\n{PLAIN}",
    "only IR": f"--- {IR}",
    "IR below its marker": f"---\n{IR}...\n{PLAIN}",
    "no body": "---\nname: k\n",
    "indented": "".join(f"  {line}\n" for line in PLAIN.splitlines()[1:-1]),
    "quoted keys": PLAIN.replace("name:", '"name" :').replace("body:", "'body' :"),
    "values below keys": PLAIN.replace("body: |", "body:\n  |").replace("name: k", "name:\n  k"),
    "quoted body": f'name: k\nbody: "bb.0:\\n S_NOP 1\\n {END}"\n',
    "comment below the body": PLAIN.replace("...", " # done\n..."),
    "code beside a label": function("bb.0: S_NOP 1", "S_BRANCH %bb.01", "bb.1: liveins : $vgpr0", END),
    "block comments": function("bb.0:", "/* a */ S_NOP 1", "/* b */", END),
    "code beside a bundle": function("bb.0:", "S_NOP 0 {", "S_NOP 1", "} S_SLEEP 2", END),
} | {path.stem: path.read_text() for path in sorted(reference("faults/readers").glob("*.mir"))}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_reads_as_llc_reads_it(name):
    done = llc(SPELLINGS[name])
    assert done.returncode == 0, done.stderr
    assert outline(SPELLINGS[name]) == outline(done.stdout)
    assert errors(SPELLINGS[name]) == []


@pytest.mark.parametrize("name", ["indented", "quoted keys", "quoted body", "code beside a label"])
def test_a_rare_spelling_can_be_edited(name):
    module = read(SPELLINGS[name])
    code = next(module.functions).blocks[0].instructions
    code.insert(0, code[0].with_text(code[0].text.replace("S_NOP", "S_SLEEP")))
    assert outline(llc(str(module)).stdout) == [("k", "S_SLEEP"), *outline(SPELLINGS[name])]


DOUBTFUL = {
    "read above its definition": ["S_NOP 0, implicit %0:vgpr_32", f"%0:vgpr_32 = {MOVE}"],
    "never defined": ["S_NOP 0, implicit %0:vgpr_32"],
    "defined on one path": [BRANCH, "bb.1:", f"%0:vgpr_32 = {MOVE}", "bb.2:", "S_NOP 0, implicit %0"],
    "other lane": [f"%0.sub0:vreg_64 = {MOVE}", "bb.1:", "S_NOP 0, implicit %0.sub1"],
    "killed": [f"%0:vgpr_32 = {MOVE}", "S_NOP 0, implicit killed %0", "bb.1:", "S_NOP 0, implicit %0"],
    "killed undef": [f"%0:vgpr_32 = {MOVE}", "S_NOP 0, implicit killed undef %0", "S_NOP 0, implicit %0"],
    "dead": [f"dead %0:vgpr_32 = {MOVE}", "S_NOP 0, implicit %0"],
    "undef twice": [*(f"undef %0.sub{n}:vreg_64 = {MOVE}" for n in (0, 1)), "S_NOP 0, implicit %0"],
    "scc unset": ["S_NOP 0, implicit $scc"],
    "scc dead": ["S_CMP_EQ_U32 0, 0, implicit-def dead $scc", "S_NOP 0, implicit $scc"],
    "unlisted target": ["successors: %bb.1", BRANCH, "bb.1:", "bb.2:"],
    "unlisted target of SI_IF": ["successors: %bb.1", IF, "bb.1:", "bb.2:"],
    "unlisted next block": ["successors: %bb.2", BRANCH, "bb.1:", "bb.2:"],
    "unlisted block below SI_IF": ["successors: %bb.2", IF, "bb.1:", "bb.2:"],
    "code below the end": [END, "S_NOP 0"],
    "padding below the end": [END, "S_CODE_END"],
    "defined in its bundle": ["BUNDLE {", f"%0:vgpr_32 = {MOVE}", "S_NOP 0, implicit %0", "}"],
}


@attrs.frozen
class DropUndef(wavepass.Pass):
    name = "drop-undef"
    format = "mir"

    def run(self, function, context):
        code = function.blocks[0].instructions
        code[0] = code[0].with_undef("%0", False)


def test_a_pass_may_not_add_a_warning():
    module = read(function("bb.0:", f"undef %0.sub0:vreg_64 = {MOVE}", "S_NOP 0, implicit %0.sub0", END))
    with pytest.raises(wavepass.VerificationError, match="needs 'undef'"):
        wavepass.run(module, [DropUndef()], registry=REGISTRY)


def test_a_phi_reads_a_register_only_on_its_own_edge():
    phi = "%2:vgpr_32 = PHI %0, %bb.0, %1, %bb.1"
    text = function("bb.0:", f"%0:vgpr_32 = {MOVE}", BRANCH, "bb.1:", "%1:vgpr_32 = COPY killed %0", "bb.2:", phi, END)
    assert (errors(text), llc(text).returncode) == ([], 0)


@pytest.mark.parametrize("is_tracked", [True, False])
@pytest.mark.parametrize("name", DOUBTFUL)
def test_the_verifier_has_an_error_just_where_llvm_has(name, is_tracked):
    text = function("bb.0:", *DOUBTFUL[name], END, is_tracked=is_tracked)
    assert bool(errors(text)) == bool(llc(text).returncode)
