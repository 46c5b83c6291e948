"""The one rule by which an explanation that fits becomes a match.

Of the explanations that fit every claim, only the simplest kind is considered. One of those is a
match if the others have the same causes, and the claims tell it from every simpler explanation by
enough evidence. If some are of the tool that a log names, only those are its rivals. An unchanged
protocol has no cause, so it is a match if it fits.

Numbers show rules, and not which program had them: one tool's changed convention is another's usual
one. So a changed convention is named only against the log's tool or against the standard.
"""

import math
from collections.abc import Sequence

from refmap.analysis.audit import questions
from refmap.analysis.audit.causes import Cause, Explanation
from refmap.analysis.audit.evidence import bits_against, bits_of_a_protocol, resolution
from refmap.analysis.audit.questions import SIZES_OF_THE_FILES
from refmap.analysis.audit.trials import Trial, Trials
from refmap.analysis.variants.fitting import significant_digits

# The bits that a cause needs. The audit's calibration measures what they let through.
NEEDED_BITS = 14
# Fewer do for a tool's own fault or a repair, since the files themselves point to only one or two.
NEEDED_IF_IN_THE_FILES = 5
WIDEST_RANGE = 0.1  # a wider one holds too many numbers to say which tool printed a claim


def matches_among(
    trials: Trials, fitting: Sequence[Trial], standard: str, searches: int = 1
) -> list[Trial]:
    """Select, of the explanations that fit every claim, those that the evidence supports.

    A match is among the simplest that fit, has the same causes as the others of those, and has
    enough bits of evidence. It must fit exactly or within narrow ranges, and may change a
    convention only in the log's tool or in ``standard``, the protocol that the audit compares with.
    ``searches`` is the number of a log's evaluations that were searched, each of which is a chance
    of a lucky fit.
    """
    narrow = [one for one in fitting if fits_narrowly(trials, one)]
    least = min((one.explanation.complexity for one in narrow), default=None)
    simplest = [one for one in narrow if one.explanation.complexity == least]
    suggested = questions.suggested(trials.evaluation)
    rivals = [one for one in simplest if one.explanation.name in suggested] or simplest
    return [
        one
        for one in simplest
        if all(_cause_names(rival) == _cause_names(one) for rival in rivals)
        and not guesses_the_tool(one, [standard, *suggested])
        and has_enough_evidence(trials, one, searches)
    ]


def guesses_the_tool(trial: Trial, known: Sequence[str]) -> bool:
    """Return whether a trial changes a convention in a protocol that is not one of ``known``.

    Another tool, changed in another way, could have the same rules and so give the same numbers.
    """
    kinds = [cause.kind for cause in trial.explanation.causes]
    return "convention" in kinds and trial.explanation.name not in known


def evidence(trials: Trials, trial: Trial) -> float:
    """Measure in bits how clearly the claims favour a fitting explanation over any simpler one.

    The simpler ones are every unchanged protocol, and the explanation without each of its causes.
    An unchanged protocol is measured against an unknown evaluator instead.
    """
    explanation = trial.explanation
    if not explanation.departures and (trials.evaluation.tool or not explanation.causes):
        return bits_of_a_protocol(trials.claims, trial)
    simpler = [one for known, some in trials.tried.items() if not known.causes for one in some]
    simpler += trials.screen(map(explanation.without, explanation.departures))
    trials.complete(simpler)
    return min((bits_against(trials.claims, trial, one) for one in simpler), default=0)


def has_enough_evidence(trials: Trials, trial: Trial, searches: int) -> bool:
    """Return whether a fitting explanation has enough bits of evidence to rule out luck.

    It needs more if more evaluations were searched, or if a setting has many digits. An unchanged
    protocol needs none.
    """
    explanation = trial.explanation
    if explanation.departures:
        needed = NEEDED_BITS + math.log2(searches) + sum(map(odd_bits, explanation.departures))
    elif explanation.causes and trials.evaluation.tool is None:
        needed = NEEDED_IF_IN_THE_FILES
    else:
        return True
    return evidence(trials, trial) >= needed


def shows_a_repair(repaired: Trial, unrepaired: Trials, protocols: Sequence[Explanation]) -> bool:
    """Return whether claims that fit repaired files are far enough from the files as they are.

    ``repaired`` is the trial that fits. Each of ``protocols`` is tried in ``unrepaired``, which has
    the same claims and the original files. If one comes close, the fit may be luck.
    """
    simpler = unrepaired.screen(protocols)
    unrepaired.complete(simpler)
    bits = (bits_against(unrepaired.claims, repaired, one) for one in simpler)
    return min(bits, default=0) >= NEEDED_IF_IN_THE_FILES


def odd_bits(cause: Cause) -> float:
    """Return the extra evidence, in bits, that a fitted setting needs for digits past the second.

    Each such digit is a choice among ten, and so ten more chances of a lucky fit.
    """
    if cause.number is None:
        return 0
    return math.log2(10) * max(significant_digits(cause.number) - 2, 0)


def fits_narrowly(trials: Trials, trial: Trial) -> bool:
    """Return whether an explanation gives the claimed metrics exactly, or within narrow ranges.

    A wide range excuses almost any number. So an unchanged tool must give at least one claim
    without such a range, and a cause must give them all.
    """
    are_narrow = [
        index not in trial.spans or resolution(trials.claims[index], trial, index) <= WIDEST_RANGE
        for index, reading in trial.readings.items()
        if reading.metric not in SIZES_OF_THE_FILES
    ]
    return all(are_narrow) or (any(are_narrow) and not trial.explanation.departures)


def _cause_names(trial: Trial) -> set[str]:
    """Name the settings, conventions and mistakes that an explanation adds to its tool.

    Two explanations with the same names differ only in their protocol or in a value, such as that
    of a cut-off, and so do not contradict each other.
    """
    return {cause.name for cause in trial.explanation.departures}
