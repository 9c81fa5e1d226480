"""What the two checkers have in common.

Each runs the old and the new code on symbolic values, and knows nothing of how the new was scheduled. Three trips are
run: the peeled one, the first that follows it, and one in the steady state, which all later trips repeat. The loop is
left after each of them.
"""

TRIPS = 3  # a first, a steady and a last trip
ADDED = "; added for the fence"
"""The comment on a wait that the input did not have. Waiting for more is always safe."""


class IllegalScheduleError(Exception):
    pass
