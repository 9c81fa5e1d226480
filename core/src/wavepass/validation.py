"""What plugins exchange to hold a pass to `keeps_bits`: one builds the kernels, and another runs them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import attrs

from wavepass.extensions import Pass
from wavepass.ir import Module


@attrs.frozen(eq=False, kw_only=True)
class Comparison:
    """Two builds of a kernel, as assembly, that should store the same bits."""

    kernel: str
    reference: Module[Any]
    changed: Module[Any]
    ir: Module[Any] | None = None
    """The LLVM IR of the reference, which shows what the kernel does with its arguments."""
    facts: Mapping[str, Any] = attrs.Factory(dict)


@attrs.frozen
class Validation:
    """What running both builds showed. `unvalidated` means that it showed nothing."""

    outcome: Literal["same", "differs", "unvalidated"]
    detail: str = ""


@attrs.frozen(eq=False)
class CodeGenerator:
    """What a back end does for `opt` and `report`, on one module."""

    trial_build: Callable[[str], str | None] | None
    """`Context.trial_build`."""
    review: Callable[[Sequence[Pass], str], str]
    """Gets the passes that changed the module and the text that they made, and returns the text to keep."""
