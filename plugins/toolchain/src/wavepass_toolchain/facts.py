"""What LLVM IR says of a kernel and the later levels do not."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

from wavepass import Registry, parse
from wavepass.ir import Module

_EMBEDDED_IR = re.compile(r"^--- \|.*\n((?:[ \t].*\n|\n)*)", re.MULTILINE)
# LLVM's spellings of "never a cluster" and "decided at launch".
_NO_CLUSTER, _VARIABLE_CLUSTER = (0, 0, 0), (1024, 1024, 1024)


def facts_of(module: Module[Any], registry: Registry, **given: int | None) -> dict[str, dict[str, Any]]:
    """`Context.facts` by function name. `given` are the facts that no file holds; None stands for unknown."""
    known = {name: value for name, value in given.items() if value is not None}
    facts = {function.name: dict(known) for function in module.functions}
    if module.format == "mir" and (embedded := _EMBEDDED_IR.search(module.render())):
        module = parse(textwrap.dedent(embedded[1]), "ll", file=module.file, registry=registry)
    if module.format == "ll":
        for function in module.functions:
            facts[function.name] = _from_attributes(function.attributes) | known
    return facts


def _from_attributes(attributes: Mapping[str, str]) -> dict[str, Any]:
    def numbers(name: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d{1,10}", attributes.get(name, ""))))

    facts: dict[str, Any] = {}
    if len(dims := numbers("amdgpu-cluster-dims")) == 3 and dims != _VARIABLE_CLUSTER:
        facts["cluster_dims"] = (1, 1, 1) if dims == _NO_CLUSTER else dims
    if sizes := numbers("amdgpu-flat-work-group-size"):
        facts["threads"] = sizes[-1]
    return facts
