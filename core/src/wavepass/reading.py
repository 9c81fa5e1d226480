"""The modules of a file. Most files hold one; a container, such as a HIP library, has a member for each processor."""

import os
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import attrs

from wavepass.errors import InputError, UsageError, WavepassError
from wavepass.extensions import ContainerFormat, Member
from wavepass.files import binary_format, decode, format_of, read_bytes, shown_name
from wavepass.ir.nodes import Module, ReadOptions
from wavepass.plugins import Registry, listing

_MOST_NAMED = 12


@attrs.frozen(eq=False, slots=False)
class Source:
    """A module that is yet to be read: a whole file, or one member of a container."""

    path: str
    data: bytes
    format: str | None
    registry: Registry
    options: ReadOptions
    member: Member | None = None
    error: WavepassError | None = None
    """Why the file gave nothing to read. `load` raises it."""

    @property
    def name(self) -> str:
        return f"{shown_name(self.path)}({self.member.name})" if self.member else shown_name(self.path)

    def load(self) -> Module[Any]:
        if self.error:
            raise self.error
        if self.member is None:
            return decode(self.data, self.path, self.format, self.registry, self.options)
        if binary_format(self.data, None, self.registry) is None:
            cause = "this member is neither a code object nor bitcode; choose another with --mcpu"
            raise InputError(cause, file=self.name)
        return decode(self.data, self.name, None, self.registry, self.options)

    def counterpart(self, path: str) -> "Source":
        """What to compare this with in another file: the member of the same name or processor, or its only module."""
        options = attrs.evolve(self.options, member=None)
        others = sources(path, self.format, registry=self.registry, options=options)
        if self.member and others[0].member:
            names = {each.member.name: each for each in others if each.member and each.member.cpu == self.member.cpu}
            if not names:
                raise InputError(f"it has no code for {self.member.cpu}", file=shown_name(path))
            others = [names[self.member.name]] if self.member.name in names else list(names.values())
        return Source.only(others)

    @staticmethod
    def only(found: Sequence["Source"]) -> "Source":
        """For a command that takes one module. Of several, the user is asked to choose."""
        if len(found) > 1:
            raise must_choose([each.member for each in found if each.member], shown_name(found[0].path))
        return found[0]

    @cached_property
    def function_names(self) -> set[str]:
        return {function.name for function in self.load().functions}


def sources(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    registry: Registry | None = None,
    options: ReadOptions | None = None,
    functions: Collection[str] = (),
) -> list[Source]:
    """Each module of a file; there is at least one. Errors wait for `Source.load`, so a bad member fails alone.

    A container gives the members that `options.cpu` and `options.member` name and that have one of `functions`.
    """
    whole = Source(os.fspath(path), b"", format, registry or Registry.discover(), options or ReadOptions())
    try:
        return split(attrs.evolve(whole, data=read_bytes(path)), functions)
    except WavepassError as error:
        return [attrs.evolve(whole, error=error)]


def load(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    registry: Registry | None = None,
    options: ReadOptions | None = None,
    function: str | None = None,
) -> Module[Any]:
    """Read a file, or standard input for `-`. The format comes from `format`, else from the suffix.

    In a container, `options` and the name of a `function` must leave one member.
    """
    functions = [function] if function else []
    return Source.only(sources(path, format, registry=registry, options=options, functions=functions)).load()


def must_choose(members: Sequence[Member], file: str) -> UsageError:
    if len(processors := {each.cpu for each in members}) > 1:
        return UsageError(f"it has code for {listing(processors)}; choose one with --mcpu", file=file)
    return UsageError(f"it has the members {_names(members)}; choose one with --member", file=file)


def container_of(whole: Source) -> ContainerFormat | None:
    format = binary_format(whole.data, whole.format or format_of(whole.path, whole.registry), whole.registry)
    return format if isinstance(format, ContainerFormat) else None


def split(whole: Source, functions: Collection[str] = ()) -> list[Source]:
    """As `sources`, for a file that has been read. It raises the errors of the container itself."""
    if not (container := container_of(whole)):
        if whole.options.member:
            raise UsageError("--member is for a file with members, such as a HIP library", file=whole.name)
        return [whole]
    with whole.registry.blame("formats", container.name, whole.name):
        members = _chosen(container.members(whole.data), whole.options)
    found = [attrs.evolve(whole, data=member.data, member=member) for member in members]
    return _with_functions(found, functions) if functions else found


def lacks_gpu_code(path: str, registry: Registry) -> bool:
    """Whether this is a sound container with no member, as most of a build's objects are."""
    try:
        whole = Source(path, read_bytes(path), None, registry, ReadOptions())
        if not (container := container_of(whole)):
            return False
        with registry.blame("formats", container.name, path):
            return not container.members(whole.data)
    except WavepassError:
        return False


def _chosen(members: Sequence[Member], options: ReadOptions) -> list[Member]:
    if not members:
        raise InputError("it holds no code for an AMD GPU")
    if not (chosen := [each for each in members if options.cpu in (None, each.cpu)]):
        raise UsageError(f"it has no code for {options.cpu}, only for {listing({each.cpu for each in members})}")
    if not (named := [each for each in chosen if options.member in (None, each.name)]):
        raise UsageError(f"it has no member '{options.member}', only {_names(chosen)}")
    return named


def _with_functions(found: Sequence[Source], functions: Collection[str]) -> list[Source]:
    # Reading a member is slow, and one that has a function has its name among its bytes.
    likely = [each for each in found if any(os.fsencode(name) in each.data for name in functions)]
    if missing := set(functions).difference(*(each.function_names for each in likely)):
        raise UsageError(f"no member has a function '{min(missing)}'", file=shown_name(found[0].path))
    return [each for each in likely if each.function_names.intersection(functions)]


def _names(members: Iterable[Member]) -> str:
    names = [each.name for each in members]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
