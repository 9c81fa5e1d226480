"""`wavepass passes`."""

import sys
from collections.abc import Sequence

import attrs

from wavepass.cli.arguments import Parser
from wavepass.extensions import Pass
from wavepass.options import options_of, spell
from wavepass.plugins import Registry


def main(argv: Sequence[str], registry: Registry) -> int:
    Parser("passes", "List the installed passes and constraints.").parse_args(argv)
    for name, pass_type in sorted(registry.passes.items()):
        if name == pass_type.name:
            _show(pass_type, registry.owner("passes", name))
    for name, constraint in sorted(registry.constraints.items()):
        print(f"constraint {name}  (plugin {registry.owner('constraints', name)}, format {constraint.format})")
    if not registry.passes:
        print("No pass is installed. Install a plugin, or give --plugin FILE.py.", file=sys.stderr)
    return 0


def _show(pass_type: type[Pass], plugin: str) -> None:
    print(f"{pass_type.name}  (plugin {plugin}, format {pass_type.format})")
    if pass_type.__doc__:
        print(" ", pass_type.__doc__.strip().partition("\n")[0])
    for title, names in (("aliases", pass_type.aliases), ("channels", pass_type.channels)):
        if names:
            print(f"  {title}: {', '.join(names)}")
    for option in options_of(pass_type).values():
        default = "required" if option.default is attrs.NOTHING else spell(option.default)
        default = "unset" if option.default in (None, "") else default
        about = [option.help, option.expected, f"also -{option.flag}" if option.flag else ""]
        print(f"    {f'{option.name}={default}':28} {'; '.join(filter(None, about))}")
    print()
