"""LLVM IR: its nodes, and the edits and analyses that loop passes share."""

from wavepass.llvm.cloning import Copy, clone_blocks
from wavepass.llvm.editor import Editor, Structure
from wavepass.llvm.edits import (
    add_phis,
    drop_incoming,
    erase_dead,
    erase_unreachable,
    fold_phis,
    incoming_labels,
    jump,
    merge_chains,
    redirect,
    set_incoming,
    split_predecessors,
    value_from,
)
from wavepass.llvm.effects import Effects, effects_of
from wavepass.llvm.evolution import Evolution, Recurrence
from wavepass.llvm.expressions import NEGATED, Expression, apply, constant, leaf
from wavepass.llvm.layout import address_space, integer_width
from wavepass.llvm.loop_form import form_lcssa, loop_id, preheader, simplify_loops
from wavepass.llvm.nodes import Block, Function, Instruction, Module
from wavepass.llvm.operands import Operand, vector_shape
from wavepass.llvm.ranges import Facts
from wavepass.llvm.ssa import repair_ssa
from wavepass.llvm.symbols import Symbols
from wavepass.llvm.syntax import integer
from wavepass.llvm.trip_counts import ExitTest, backedge_count, exit_test, has_hidden_exit
from wavepass.llvm.uniformity import Uniformity

__all__ = [
    "NEGATED",
    "Block",
    "Copy",
    "Editor",
    "Effects",
    "Evolution",
    "ExitTest",
    "Expression",
    "Facts",
    "Function",
    "Instruction",
    "Module",
    "Operand",
    "Recurrence",
    "Structure",
    "Symbols",
    "Uniformity",
    "add_phis",
    "address_space",
    "apply",
    "backedge_count",
    "clone_blocks",
    "constant",
    "drop_incoming",
    "effects_of",
    "erase_dead",
    "erase_unreachable",
    "exit_test",
    "fold_phis",
    "form_lcssa",
    "has_hidden_exit",
    "incoming_labels",
    "integer",
    "integer_width",
    "jump",
    "leaf",
    "loop_id",
    "merge_chains",
    "preheader",
    "redirect",
    "repair_ssa",
    "set_incoming",
    "simplify_loops",
    "split_predecessors",
    "value_from",
    "vector_shape",
]
