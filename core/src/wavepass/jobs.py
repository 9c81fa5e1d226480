"""One file through one pipeline, as plain data that can be sent to another process."""

import traceback
from collections.abc import Mapping

import attrs

from wavepass.errors import PluginError, WavepassError
from wavepass.events import Event, logger_into
from wavepass.files import load
from wavepass.pipeline import parse_pipeline
from wavepass.plugins import Registry
from wavepass.runner import Runner, Stage


@attrs.frozen(kw_only=True)
class Settings:
    """What `wavepass opt` is told, apart from its files."""

    pipeline: str = ""
    flags: Mapping[str, str] = attrs.Factory(dict)
    """LLVM's spellings of options, without the dash."""
    format: str | None = None
    mcpu: str | None = None
    plugin_files: tuple[str, ...] = ()
    disabled_plugins: tuple[str, ...] = ()
    only_functions: tuple[str, ...] = ()
    verify: bool = True
    drop_comments: bool = False
    channels: frozenset[str] | None = frozenset()
    """The channels to record; None for all of them."""
    keep_stages: bool = False
    """Whether to keep the text before and after each pass."""


@attrs.define
class Result:
    file: str
    text: str | None = None
    """The output; None if the file failed."""
    error: str = ""
    exit_status: int = 0
    events: list[Event] = attrs.Factory(list)
    stages: list[Stage] = attrs.Factory(list)


def run_file(file: str, settings: Settings, registry: Registry | None = None) -> Result:
    """Run a pipeline over one file. A failure is in the result, with the events that led up to it."""
    result = Result(file)

    def record(stage: Stage) -> None:
        result.stages.append(stage if settings.keep_stages else attrs.evolve(stage, before="", after=""))

    try:
        registry = registry or Registry.discover(settings.plugin_files, settings.disabled_plugins)
        passes = parse_pipeline(settings.pipeline, registry, settings.flags)
        module = load(file, settings.format, registry=registry)
        is_logging = settings.channels is None or settings.channels
        runner = Runner(
            registry=registry,
            mcpu=settings.mcpu,
            logger=logger_into(result.events.append) if is_logging else None,
            channels=settings.channels,
            only_functions=settings.only_functions,
            verify=settings.verify,
            on_stage=record,
        )
        runner.run(module, passes)
        if settings.drop_comments:
            module.drop_comments()
        result.text = str(module)
    except WavepassError as error:
        result.error, result.exit_status = explain(error), error.exit_status
    return result


def explain(error: WavepassError) -> str:
    """The error's one line, after the plugin's traceback if a plugin crashed."""
    crash = error.__cause__ if isinstance(error, PluginError) else None
    return "".join(traceback.format_exception(crash) if crash else []) + str(error)
