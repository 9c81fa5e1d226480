import enum
import random

import attrs
import pytest
import toy
from toy import Append, Obey

from wavepass import Pass, Registry, UsageError, describe, hookimpl, parse_pipeline

REGISTRY = toy.registry()


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("", []),
        ("obey,add,obey", [Obey(), Append(), Obey()]),
        (" append < count = 3 ; where=start; > , obey ", [Append(count=3, where="start"), Obey()]),
        ("append<no-indent-it;weight=0.5;word=a,b=c>", [Append(indent_it=False, weight=0.5, word="a,b=c")]),
        ("append<indent-it=FALSE>,append<indent-it>", [Append(indent_it=False), Append()]),
        ("function(obey),module(function(append<count=2>,obey))", [Obey(), Append(count=2), Obey()]),
    ],
)
def test_pipeline_text(text, passes):
    assert parse_pipeline(text, REGISTRY) == passes
    assert parse_pipeline(",".join(map(describe, passes)), REGISTRY) == passes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("apend", "unknown pass 'apend'; installed passes: add, append, obey"),
        ("append<cuont=1>", "no option 'cuont'; its options: count, indent-it, weight, where, word"),
        ("append<count=many>", "takes an integer, not 'many'"),
        ("append<count=-1>", "'count' must be >= 0"),
        ("append<count>", "needs a value: an integer"),
        ("append<where=middle>", "takes start|end, not 'middle'"),
        ("append<indent-it=maybe>", "takes true|false"),
        ("append<count=1", "cannot read the pipeline"),
        ("append,", "cannot read the pipeline"),
        ("append,,obey", "cannot read the pipeline"),
        ("function(append", "do not pair up"),
        ("append),function(obey", "do not pair up"),
    ],
)
def test_a_bad_pipeline_says_what_is_valid(text, cause):
    with pytest.raises(UsageError) as caught:
        parse_pipeline(text, REGISTRY)
    assert cause in str(caught.value)


def test_text_overrides_llvm_flags():
    assert parse_pipeline("append,append<count=2>", REGISTRY, {"toy-count": "5"}) == [Append(count=5), Append(count=2)]


def test_any_text_is_a_pipeline_or_a_usage_error():
    pieces = ["append", "obey", "function(", ")", "<", ">", ";", ",", "=", "count", "no-", "1", " ", "weight", "\n"]
    rng, accepted = random.Random(0), 0
    for _ in range(3000):
        try:
            accepted += bool(parse_pipeline("".join(rng.choices(pieces, k=rng.randint(1, 7))), REGISTRY))
        except UsageError as error:
            assert "\n" not in str(error)
    assert accepted > 20


class Style(enum.Enum):
    VERY_NEAT = 1
    PLAIN = 2


@attrs.frozen
class Unusual(Pass):
    name = "unusual"
    format = "toy"

    size: int
    style: Style = Style.PLAIN
    names: tuple[str, ...] = ()


class UnusualPlugin:
    @hookimpl
    def wavepass_passes(self):
        return [Unusual]


def test_required_enum_and_unspellable_fields():
    registry = Registry()
    registry.register(UnusualPlugin(), "unusual")
    (built,) = parse_pipeline("unusual<size=1;style=very-neat>", registry)
    assert built == Unusual(1, Style.VERY_NEAT)
    assert describe(built) == "unusual<size=1;style=very-neat>"
    with pytest.raises(UsageError, match="needs the option 'size'"):
        parse_pipeline("unusual", registry)
    with pytest.raises(UsageError, match="no option 'names'"):
        parse_pipeline("unusual<size=1;names=ab>", registry)
