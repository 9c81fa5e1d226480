"""Loading the plugins and choosing a subcommand."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from wavepass.cli.arguments import Parser
from wavepass.cli.streams import guard_streams
from wavepass.errors import PluginError, UsageError, WavepassError
from wavepass.jobs import explain
from wavepass.plugins import Registry, listing

_KILLED = 128
_RECEIVED: list[int] = []
_ALLOCATIONS_PER_COLLECTION = 1_000_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's own, and return its exit status."""
    if argv is None:
        guard_streams()
        # A run builds many objects and frees few. Searching them for cycles, above all at exit, is wasted time.
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        atexit.register(gc.freeze)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # under nohup it is ignored
                signal.signal(number, _interrupt)
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except WavepassError as error:
        print(explain(error), file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return _KILLED + (_RECEIVED or [signal.SIGINT])[0]
    except BrokenPipeError:
        return 1  # The reader, such as `head`, has left.


def _interrupt(number: int, _frame: object) -> None:
    """As Ctrl-C does, so that the log is written and temporary folders are removed."""
    _RECEIVED.append(number)
    raise KeyboardInterrupt


def _dispatch(argv: Sequence[str]) -> int:
    chosen, rest = Parser("", "", add_help=False).parse_known_args(argv)
    registry = Registry.discover(chosen.plugin, chosen.disable_plugin)
    for problem in registry.problems:
        print(f"wavepass: warning: {problem}", file=sys.stderr)
    if rest[:1] in (["-h"], ["--help"]):
        print("usage: wavepass COMMAND [ARGUMENT...]\n\n`opt` for AMD GPU kernels, with passes written in Python.\n")
        print(*(f"  {command.name:10}{command.help}" for command in registry.commands.values()), sep="\n")
        return 0
    if rest[:1] == ["--version"]:
        print("wavepass", version("wavepass-core"))
        return 0
    if not rest or rest[0] not in registry.commands:
        cause = f"unknown command '{rest[0]}'" if rest else "no command given"
        raise UsageError(f"{cause}; installed commands: {listing(registry.commands)}")
    arguments = list(argv)
    arguments.remove(name := rest[0])
    try:
        return registry.commands[name].main(arguments, registry)
    except (WavepassError, BrokenPipeError):
        raise
    except Exception as error:
        raise PluginError(f"'{name}' of plugin '{registry.owner('commands', name)}' crashed: {error!r}") from error
