"""A test's way to say that a pipeline leaves a kernel's results alone."""

import json
import tempfile
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import wavepass
from wavepass import Pass, Registry, UsageError
from wavepass.ir import Module
from wavepass.testing import Outcome
from wavepass_emulator.execution.names import Arguments
from wavepass_emulator.kernel import is_triton, module_of
from wavepass_emulator.launching import Dims, as_triton_launches, launch
from wavepass_emulator.machine.memory import copies


def assert_same_bits(
    source: Any,
    pipeline: str | Pass | Sequence[Pass],
    grid: Dims = (1, 1, 1),
    args: Arguments = (),
    lds_bytes: int = 0,
    *,
    mcpu: str | None = None,
    registry: Registry | None = None,
    **settings: Any,
) -> Outcome:
    """Run a kernel before and after a pipeline, each time on copies of `args`, and assert that no bit differs.

    `source` is a path, a module or a compiled Triton kernel. IR and MIR go through `wavepass compile`. `settings` are
    those of `launch`. The outcome holds the two assemblies, so a test can also assert that it `changed`.
    """
    __tracebackhide__ = True
    registry = registry or Registry.discover()
    if is_triton(source):
        grid, lds_bytes, settings["cluster"] = as_triton_launches(source, grid, lds_bytes, settings.get("cluster"))
        mcpu, file = source.metadata.target.arch, f"<{source.metadata.name}>"
        source = wavepass.parse(source.asm["llir"], "ll", file=file, registry=registry)
    module = module_of(source, registry)
    module = attrs.evolve(module, options=attrs.evolve(module.options, cpu=mcpu or module.options.cpu))
    passes = wavepass.passes_of(pipeline, registry)
    stock, built = (_build(module, each, lds_bytes, _knowing(each, registry)) for each in ([], passes))
    given = dict(args) if isinstance(args, Mapping) else dict(enumerate(args))
    before, after = (dict(zip(given, copies(list(given.values())), strict=True)) for _ in range(2))

    def run(build: Outcome, copied: dict[Any, Any]) -> None:
        arguments = copied if isinstance(args, Mapping) else list(copied.values())
        launch(build.module, grid, arguments, lds_bytes, registry=registry, **settings)

    run(stock, before)
    if not _differences(given, before):
        raise AssertionError("the kernel changed no array, so there is nothing to compare")
    built.module.file += " after the pipeline"
    try:
        run(built, after)
    except wavepass.WavepassError as error:
        raise AssertionError(str(error)) from None
    if differences := _differences(before, after):
        raise AssertionError(f"{module.file}: the pipeline changes {'; '.join(differences)}")
    return Outcome(stock.text, built.text, built.module, built.events)


def _build(module: Module[Any], passes: list[Pass], lds_bytes: int, registry: Registry) -> Outcome:
    """The module's assembly after the passes. The module itself is left alone."""
    events: list[wavepass.Event] = []
    text, cpu = module.render(), module.options.cpu
    if module.format != "asm":
        text, events = _compile(module, passes, lds_bytes, registry)
    built = wavepass.parse(text, "asm", file=module.file, registry=registry, options=module.options)
    if module.format == "asm":
        wavepass.run(built, passes, registry=registry, mcpu=cpu, logger=wavepass.logger_into(events.append))
    return Outcome(text, built.render(), built, events)


def _compile(
    module: Module[Any], passes: list[Pass], lds_bytes: int, registry: Registry
) -> tuple[str, list[wavepass.Event]]:
    if "compile" not in registry.commands:
        raise UsageError(f"running {module.format} needs `wavepass compile`, from wavepass-toolchain", file=module.file)
    with tempfile.TemporaryDirectory() as folder:
        source, output, log = (Path(folder, name) for name in (f"kernel.{module.format}", "built.s", "events.jsonl"))
        wavepass.write(module.render(), source)
        argv = [source, "-p", ",".join(map(wavepass.describe, passes)), "-o", output, "--log", log]
        argv += ["--mcpu", module.options.cpu] if module.options.cpu else []
        argv += ["--lds-bytes", lds_bytes] if lds_bytes else []
        try:
            registry.commands["compile"].main(list(map(str, argv)), registry)
        except wavepass.WavepassError as error:
            error.file = module.file if error.file == str(source) else error.file
            raise
        return output.read_text("utf-8"), list(map(json.loads, log.read_text("utf-8").splitlines()))


def _knowing(passes: list[Pass], registry: Registry) -> Registry:
    """`wavepass compile` finds passes by name, so one that is not installed has to be registered."""
    for kind in {type(pass_) for pass_ in passes if pass_.name not in registry.passes}:
        plugin = types.ModuleType(kind.name)
        vars(plugin)["wavepass_passes"] = wavepass.hookimpl(lambda *, kind=kind: [kind])
        registry.register(plugin, kind.name)
    return registry


def _differences(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> list[str]:
    found = []
    for (key, old), new in zip(before.items(), after.values(), strict=True):
        if isinstance(old, np.ndarray) and old.tobytes() != new.tobytes():
            bits = f"V{old.itemsize}"
            first = tuple(map(int, (places := np.argwhere(old.view(bits) != new.view(bits)))[0]))
            where = f"first at {list(first)} from {old[first]} to {new[first]}"
            found.append(f"{len(places)} of the {old.size} values of argument {key}, {where}")
    return found
