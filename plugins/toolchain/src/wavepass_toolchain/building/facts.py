"""What LLVM IR says of a kernel and the later levels do not."""

import re
from collections.abc import Mapping
from typing import Any

from wavepass.ir import Module

# LLVM's spellings of "never a cluster" and "decided at launch".
_NO_CLUSTER, _VARIABLE_CLUSTER = (0, 0, 0), (1024, 1024, 1024)


def facts_of(module: Module[Any], **given: object) -> dict[str, dict[str, Any]]:
    """`Context.facts` by function name. `given` are the facts that no file holds; None stands for unknown."""
    known = {name: value for name, value in given.items() if value is not None}
    # MIR has the attributes of the IR inside it; assembly has none.
    return {each.name: _from_attributes(getattr(each, "attributes", {})) | known for each in module.functions}


def _from_attributes(attributes: Mapping[str, str]) -> dict[str, Any]:
    def numbers(name: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d{1,10}", attributes.get(name, ""))))

    facts: dict[str, Any] = {}
    if len(dims := numbers("amdgpu-cluster-dims")) == 3 and dims != _VARIABLE_CLUSTER:
        facts["cluster_dims"] = (1, 1, 1) if dims == _NO_CLUSTER else dims
    if sizes := numbers("amdgpu-flat-work-group-size"):
        facts["threads"] = sizes[-1]
    return facts
