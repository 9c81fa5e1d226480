"""Recursion on the heap, for walks whose depth grows with the input."""

from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")

Recursive = Generator[Any, Any, T]
"""A function that writes each of its recursive calls as `result = yield call(...)`."""


def finish(call: Recursive[T]) -> T:
    stack: list[Recursive[Any]] = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as returned:
            stack.pop()
            result = returned.value
    value: T = result
    return value
