"""Holding passes to `keeps_bits`: their build is run beside the build without them, by whichever plugin can."""

import attrs

from wavepass import Comparison, Validation
from wavepass_toolchain.building.build import Build

_NO_EMULATOR = Validation("unvalidated", "nothing here can run it; install the plugin wavepass-emulator")


def validate(build: Build, reference: str, changed: str, ir: str | None) -> dict[str, Validation]:
    """By kernel. `reference` and `changed` are assembly, and `ir` is what the reference was built from."""
    old, new = build.read("asm", reference), build.read("asm", changed)
    old_code, new_code = ({each.name: _code(str(each)) for each in module.functions} for module in (old, new))
    kernels = [each.name for each in build.kernels(reference)]
    # Any kernel may call a function that has changed.
    is_shared_code_same = all(old_code[name] == new_code.get(name) for name in old_code.keys() - kernels)
    if not kernels:
        return {name: Validation("unvalidated", "the file has no kernel to run") for name in old_code}
    descriptors = [{each.name: each.kernel.descriptor for each in module.functions} for module in (old, new)]
    registry, found = build.runner.registry, {}
    for name in kernels:
        is_same = old_code[name] == new_code.get(name) and descriptors[0][name] == descriptors[1][name]
        if is_same and is_shared_code_same:
            continue
        comparison = Comparison(kernel=name, reference=old, changed=new, facts=build.runner.facts.get(name, {}))
        if ir is not None:
            comparison = attrs.evolve(comparison, ir=build.read("ll", ir))
        found[name] = registry.ask("wavepass_validate", comparison=comparison, registry=registry) or _NO_EMULATOR
    return found


def _code(text: str) -> list[str]:
    """Without comments and line information."""
    lines = (line.partition(";")[0].strip() for line in text.split("\n"))
    return [line for line in lines if line and not line.startswith((".loc", ".Ltmp", ".cfi", ".file"))]
