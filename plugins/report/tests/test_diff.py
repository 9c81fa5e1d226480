import difflib
import random

from wavepass_report.page.diff import align
from wavepass_report.page.listing import make_listing


def kept(old, new):
    """Check that the alignment spells out both sides, and count the lines it keeps."""
    steps = list(align(old, new))
    assert [source for source, _ in steps if source is not None] == list(range(len(old)))
    assert [target for _, target in steps if target is not None] == list(range(len(new)))
    pairs = [step for step in steps if None not in step]
    assert all(old[source] == new[target] for source, target in pairs)
    return len(pairs)


def test_diffs_are_exact_and_about_as_short_as_those_of_difflib():
    rng, ours, theirs = random.Random(0), 0, 0
    for _ in range(400):
        variety = rng.choice([2, 10, 1000])
        old = [str(rng.randrange(variety)) for _ in range(rng.randrange(60))]
        new = list(old)
        for _ in range(rng.randrange(6)):
            at = rng.randint(0, len(new))
            new[at : at + rng.randrange(4)] = [str(rng.randrange(variety)) for _ in range(rng.randrange(4))]
        ours += kept(old, new)
        theirs += sum(block.size for block in difflib.SequenceMatcher(None, old, new, False).get_matching_blocks())
    assert ours >= 0.95 * theirs


def test_insertions_into_a_large_kernel_of_repeated_lines_are_found_exactly():
    body = ["s_barrier_signal -1", "s_barrier_wait -1", *["ds_load", "v_wmma", "s_nop 0"] * 30]
    handshake = ["s_nop 0", "s_barrier_signal -3", "s_barrier_wait -3"]
    old, new = body * 1000, (body + body[:2] + handshake + body[2:]) * 500
    assert kept(old, new) == len(old)


def test_a_large_shuffle_is_shown_as_moves():
    old = [f"%{index} = V_ADD" for index in range(15_000)]
    new = random.Random(0).sample(old, len(old))
    counts = make_listing(old, new, [], ()).counts
    assert counts["moved-from"] == counts["moved-to"] == len(old) - counts["same"]


def test_every_line_is_listed_and_those_far_from_a_change_or_a_citation_are_folded():
    old = [str(number) for number in range(1, 41)]
    events = [{"line": 30}, {"line": 41}, {}]
    listing = make_listing(old, ["new", *old[1:]], events, {30})
    assert [(hunk.is_folded, [row.old for row in hunk.rows]) for hunk in listing.hunks] == [
        (False, [1, None, 2, 3, 4]),
        (True, list(range(5, 27))),
        (False, list(range(27, 34))),
        (True, list(range(34, 41))),
    ]
    assert [(row.text, row.events) for row in listing.hunks[2].rows if row.events] == [("30", events[:1])]
    assert listing.unplaced == events[1:]


def test_many_changes_that_nothing_cites_are_folded_too():
    old = [f"register {number}" for number in range(1000)] + ["loop"] * 20
    listing = make_listing(old, [line.replace("register", "hinted") for line in old], [], {1010})
    assert [(hunk.is_folded, hunk.counts["added"]) for hunk in listing.hunks] == [(True, 1000), (False, 0), (True, 0)]
