"""The errors that the installed constraints find in a build's assembly."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from wavepass import Diagnostic, InputError, PluginError, Runner, new_faults
from wavepass.ir import Module


@attrs.frozen
class Faults:
    asm: str
    errors: Sequence[Diagnostic] = ()
    unchecked: str = ""
    """Why the checks did not finish."""

    @classmethod
    def find(cls, asm: str, runner: Runner, read: Callable[[], Module[Any]]) -> "Faults":
        try:
            module = read()
            facts = {each.name: {**runner.facts.get(each.name, {}), "is_from_llvm": True} for each in module.functions}
            findings = attrs.evolve(runner, facts=facts).check(module)
            # That a processor has no rules is no fault of the kernel's, and `wavepass check` says it.
            return cls(asm, [each for each in findings if each.severity == "error" and each.code != "no-rules"])
        except (InputError, PluginError) as error:  # told, and not raised: the kernel may well be sound
            return cls(asm, unchecked=f"the assembly could not be checked: {error.message}")

    def beyond(self, other: "Faults") -> "Faults":
        """Those that another build of the same kernels does not have."""
        return Faults(self.asm, new_faults(other.errors, self.errors, other.asm, self.asm))

    def messages(self) -> Iterator[str]:
        """One for each kernel and constraint."""
        if self.unchecked:
            yield self.unchecked
        groups: dict[tuple[str, str], list[Diagnostic]] = {}
        for error in self.errors:
            groups.setdefault((error.function, error.constraint), []).append(error)
        for first, *others in groups.values():
            more = f"; `wavepass check` shows {len(others)} more" if others else ""
            yield f"line {first.line} of the assembly: {first.message} [{first.constraint}]{more}"
