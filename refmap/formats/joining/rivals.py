"""Choosing among several ways to parse rows of text, by how well the two sources then agree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.formats.joining.numbering import clearly_more, coinciding_rows
from refmap.formats.joining.pair import Pair, join
from refmap.formats.readers.unjoined import Parsing, Role
from refmap.spelling import option

ROLES: tuple[Role, Role] = "truth", "detections"


class Candidate(NamedTuple):
    """One way to parse both sources, and how many of their boxes then coincide."""

    parsings: tuple[Parsing, Parsing]  # of the ground truth and of the detections
    pair: Pair
    votes: int


def best_parsed(
    pair: Pair,
    of_truth: Sequence[Parsing],
    of_detections: Sequence[Parsing],
    parse: Callable[[Parsing, Parsing], Pair],
) -> Pair:
    """Read text files that fit several formats in the way that puts most detections on objects.

    If two ways do about equally well, that is an error. ``pair`` was read with the first parsing of
    each source. It is kept if no boxes coincide under any parsing, since nothing then matches
    whichever is right.
    """
    usual, *others = product(of_truth, of_detections)
    if not others:
        return pair
    candidates = [Candidate(usual, pair, _votes(pair))]
    for parsings in others:
        try:
            other = parse(*parsings)
        except InputError:
            continue  # the rows are not written in this way
        candidates.append(Candidate(parsings, other, _votes(other)))
    best, *rest = sorted(candidates, key=lambda candidate: -candidate.votes)
    if rest and rest[0].votes and not clearly_more(best.votes, rest[0].votes):
        raise _unclear(best, rest[0])
    for _, own, first in _differences(best.parsings, usual):
        if first.layout and own.layout != first.layout:  # the boxes contradict the caller
            raise _unclear(best, candidates[0])
    reason = "the usual way, and no detection lies on an object in any"
    if best.votes:
        reason = f"the way that puts the most detections on objects ({best.votes:,})"
    truth = best.pair.truth
    sources = (truth.path, of_truth), (best.pair.found.path, of_detections)
    for role, own, (path, offered) in zip(ROLES, best.parsings, sources, strict=True):
        if len(offered) > 1:
            message = (
                f"{path}: its rows can be read in {len(offered)} ways. They were read as with"
                f" {_options(role, own)}, which is {reason}."
            )
            truth = truth.noting(f"{own.format}-assumed", message)
    return replace(best.pair, truth=truth)


def _votes(pair: Pair) -> int:
    """Count the best-scored detections that lie on objects of any class; 0 if the join fails.

    Of several ways to parse the same text files, the one with the highest count is taken.
    """
    try:
        dataset = join(pair, strict=False)
    except InputError:
        return 0
    return len(coinciding_rows(dataset.truths, dataset.detections)[0])


def _differences(
    one: tuple[Parsing, Parsing], other: tuple[Parsing, Parsing]
) -> Iterator[tuple[Role, Parsing, Parsing]]:
    """Yield each source that two candidates parse differently, with both of its parsings."""
    for role, own, theirs in zip(ROLES, one, other, strict=True):
        if own != theirs:
            yield role, own, theirs


def _options(role: Role, parsing: Parsing) -> str:
    """Spell the options that state how a source is parsed."""
    stated = option(f"{role}_format", parsing.format)
    return f"{stated} {option(f'{role}_boxes', parsing.layout)}" if parsing.layout else stated


def _unclear(best: Candidate, rival: Candidate) -> InputError:
    """Word the refusal of rows whose boxes coincide about as often under two parsings."""
    differences = list(_differences(best.parsings, rival.parsings))
    one = " ".join(_options(role, own) for role, own, _ in differences)
    other = " ".join(_options(role, theirs) for role, _, theirs in differences)
    path = best.pair.truth.path if differences[0][0] == "truth" else best.pair.found.path
    return InputError(
        f"{path}: the rows can be read two ways, under which {best.votes:,} and {rival.votes:,}"
        f" detections lie on objects; give {one}, or {other}"
    )
