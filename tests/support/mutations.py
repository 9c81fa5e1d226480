"""Seeded damage to a file, of the kinds that editors, merges and broken downloads cause."""

import re
import signal
from contextlib import contextmanager

_TOKEN = re.compile(r"[%@!$#]?[\w.]+|\S")
_ODD_TOKENS = [*"()[]{}<>,:;=\"'%@!#\\*/-+\t\f²é", "", "0", "-1", "0x", "08", "4294967296", "9" * 30, "9" * 5000, "/*"]


class Hang(BaseException):
    """Not an Exception, which the runner would report as a plugin's crash."""


@contextmanager
def cpu_limit(seconds):
    def stop(*_):
        raise Hang(f"still running after {seconds} CPU seconds")

    previous = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def mutate(text, rng):
    lines = text.splitlines(keepends=True)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        match rng.randrange(12):
            case 0:
                lines[at] = ""
            case 1:
                lines.insert(other, lines[at])
            case 2:
                lines[at], lines[other] = lines[other], lines[at]
            case 3:
                lines[at] = lines[at][: rng.randint(0, len(lines[at]))] + rng.choice(["", "\n"])
            case 4 if rng.random() < 0.3:
                lines[at:] = [lines[at][: rng.randint(0, len(lines[at]))]]
            case _:
                lines[at] = _replace_token(lines[at], lines[max(at - 15, 0) : at + 15], rng)
    return "".join(lines)


def _replace_token(line, neighbours, rng):
    """A neighbour's token of the same kind keeps the file readable, so that the damage reaches the passes."""
    if not (tokens := list(_TOKEN.finditer(line))):
        return line
    token = rng.choice(tokens)
    nearby = _TOKEN.findall("".join(neighbours))
    alike = [each for each in nearby if each[0] == token[0][0] or (each.isdigit() and token[0].isdigit())]
    return line[: token.start()] + rng.choice(rng.choice([alike, alike, nearby, _ODD_TOKENS])) + line[token.end() :]
