"""Private copies of a launch's arguments, which overlap wherever the originals do."""

import copy
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import attrs


class CannotMeasure(Exception):
    """Its text says why."""


@attrs.frozen(eq=False)
class _Allocation:
    address: int
    data: Any
    """All its bytes, as a tensor or an array."""


class Copies:
    """`signature` has Triton's type for each of `arguments`."""

    def __init__(self, signature: Sequence[Any], arguments: Sequence[Any]) -> None:
        self._signature, self._arguments = tuple(signature), tuple(arguments)
        found = sorted(map(_allocation, _pointers(self._signature, self._arguments)), key=lambda each: len(each.data))
        self._originals = {each.address: each.data for each in found}
        if any(start + len(self._originals[start]) > end for start, end in pairwise(sorted(self._originals))):
            raise CannotMeasure("its arguments overlap without sharing an allocation")
        self._copies: dict[int, Any] = {}

    @property
    def size(self) -> int:
        return sum(map(len, self._originals.values()))

    def fresh_arguments(self) -> tuple[Any, ...]:
        """They hold what the caller's do, whatever an earlier run stored."""
        for address, original in self._originals.items():
            if address in self._copies:
                self._copies[address][:] = original
            else:
                self._copies[address] = _clone(original)
        return tuple(self._substitute(self._signature, self._arguments))

    def snapshot(self) -> list[Any]:
        return [_clone(each) for each in self._copies.values()]

    def equal(self, snapshot: Sequence[Any]) -> bool:
        return all(bool((now == then).all()) for now, then in zip(self._copies.values(), snapshot, strict=True))

    def _substitute(self, kind: Any, argument: Any) -> Any:
        if isinstance(kind, tuple):
            return tuple(self._substitute(*pair) for pair in zip(kind, argument, strict=True))
        if kind.startswith("tensordesc"):
            descriptor = copy.copy(argument)
            descriptor.base = self._substitute("*", argument.base)
            return descriptor
        if not kind.startswith("*") or argument is None:
            return argument
        start = _allocation(argument).address
        # A launcher asks a pointer only for its address, so bytes will do for any type.
        return self._copies[start][max(_address(argument) - start, 0) :]


def _pointers(kind: Any, argument: Any) -> Iterator[Any]:
    if isinstance(kind, tuple):
        for pair in zip(kind, argument, strict=True):
            yield from _pointers(*pair)
    elif kind.startswith("tensordesc"):
        yield argument.base
    elif kind.startswith("*") and argument is not None:
        yield argument


def _is_array(pointer: Any) -> bool:
    return hasattr(pointer, "__array_interface__")


def _address(pointer: Any) -> int:
    return int(pointer.ctypes.data if _is_array(pointer) else pointer.data_ptr())


def _allocation(pointer: Any) -> _Allocation:
    if hasattr(pointer, "untyped_storage"):
        storage = pointer.untyped_storage()
        return _Allocation(storage.data_ptr(), pointer.new_empty(0).byte().set_(storage))
    base = getattr(pointer, "base", None)  # of a view, or of what `triton.reinterpret` returns
    if _is_array(base) or hasattr(base, "untyped_storage"):
        return _allocation(base)
    if _is_array(pointer) and getattr(getattr(pointer, "flags", None), "forc", False):
        return _Allocation(_address(pointer), pointer.reshape(-1, order="A").view("u1"))
    raise CannotMeasure(f"an argument of type {type(pointer).__name__} cannot be copied")


def _clone(data: Any) -> Any:
    return data.copy() if _is_array(data) else data.clone()
