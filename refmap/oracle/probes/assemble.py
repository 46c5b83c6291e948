"""Asking the probes, and assembling the protocol that their answers describe."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from refmap.analysis.variants.mistakes import MISTAKES
from refmap.analysis.variants.variant import Variant
from refmap.conventions import CONVENTIONS, Protocol
from refmap.exceptions import InputError
from refmap.lookup import differences
from refmap.oracle.causes import Cause, causes_of, subject_of, with_choices, without
from refmap.oracle.comparison import Comparison, MetricComparison
from refmap.oracle.probes.bench import Bench, Question
from refmap.oracle.probes.of_ranking import equal_scores, ranks_ties
from refmap.oracle.probes.table import NOT_PROBED, PROBES, Probe
from refmap.oracle.scenes.scene import Scene

MOST_ROUNDS = 4  # two probes that share a convention may never agree on it


@dataclass(frozen=True)
class Assembly:
    """The conventions and mistakes that fit an evaluator's answers to the probes.

    ``variant`` is the protocol under test with them applied, and ``questions`` has the scenes that
    each probe asked.
    """

    comparison: MetricComparison
    variant: Variant
    questions: Mapping[Probe, Question]
    ranks_ties: bool = False  # it puts equal scores in some order, and loses or merges none
    has_own_tie_order: bool = False  # that order is none that a convention gives

    def fits(self, variant: Variant, question: Question) -> bool:
        """Return whether a variant of the protocol answers a probe as the evaluator does."""
        return _fits(self.comparison, variant, question)

    def questions_on(self, subject: str) -> list[Question]:
        """List the probes' sets of scenes that test a convention or a mistake, by its name."""
        return [asked for probe, asked in self.questions.items() if subject in probe.subjects]

    def is_known(self, subject: str) -> bool:
        """Return whether a probe for this convention or mistake was asked, and is explained.

        Only then may further scenes settle its value among those that the probe allows.
        """
        return any(self.fits(self.variant, q) for q in self.questions_on(subject) if q.groups)

    def admits(self, other: Variant, subject: str) -> bool:
        """Return whether another variant explains the probes for one convention equally well.

        It must fit each probe for ``subject`` that the variant found so far fits.
        """
        questions = self.questions_on(subject)
        return all(self.fits(other, q) for q in questions if self.fits(self.variant, q))

    @property
    def unknown_topics(self) -> list[str]:
        """The topics, such as "treats crowds", on which no known convention fits the probes."""
        asked = ((probe.topic, q) for probe, q in self.questions.items() if probe.topic)
        return [topic for topic, question in asked if not self.fits(self.variant, question)]

    def pruned(self) -> "Assembly":
        """Drop each found convention or mistake that no probe needs, or that one contradicts."""
        variant = self.variant
        for cause in causes_of(variant):
            simpler = without(variant, cause)
            verdicts = {
                (self.fits(variant, question), self.fits(simpler, question))
                for question in self.questions_on(subject_of(cause))
            }
            if (True, False) not in verdicts or (False, True) in verdicts:
                variant = simpler
        return replace(self, variant=variant)

    def alternatives(self, cause: Cause) -> Iterator[tuple[Cause, Variant]]:
        """Yield each convention or mistake that explains the probes as well as ``cause`` does.

        Each comes with the variant in which it takes the place of ``cause``.
        """
        subject, rest = subject_of(cause), without(self.variant, cause)
        probe = next(
            probe for probe, q in self.questions.items() if subject in probe.subjects and q.groups
        )
        for name in probe.subjects:
            for value in values_of(name, self.questions[probe]):
                other = with_choices(rest, {name: value})
                new = [each for each in causes_of(other) if each not in causes_of(self.variant)]
                is_swap = other.departures == self.variant.departures and len(new) == 1
                if is_swap and self.admits(other, subject):
                    yield new[0], other

    def misfits(self, protocols: Mapping[str, Protocol]) -> dict[str, list[str]]:
        """List each named protocol's conventions that the evaluator is shown not to share."""
        ruled_out: dict[tuple[str, Any], bool] = {}
        changes = {n: differences(self.variant.protocol, p).items() for n, p in protocols.items()}
        for name, value in dict.fromkeys(itertools.chain(*changes.values())):
            other = with_choices(self.variant, {name: value})
            ruled_out[name, value] = name not in NOT_PROBED and not self.admits(other, name)
        return {
            n: [change[0] for change in each if ruled_out[change]] for n, each in changes.items()
        }

    def rebased(self, name: str, base: Protocol) -> "Assembly":
        """Restate the conventions and mistakes found as the fewest changes to another protocol."""
        found = differences(base, self.variant.protocol)
        changes = tuple(change for change in found.items() if change[0] not in NOT_PROBED)
        return replace(self, variant=Variant(name, base, changes, self.variant.mistakes)).pruned()


def assemble(comparison: MetricComparison, start: Variant, *, odd_input: bool = False) -> Assembly:
    """Find an evaluator's conventions and mistakes, by asking every probe in turn.

    It starts from the protocol ``start``, and changes it wherever it does not fit the answers. The
    probes are repeated until nothing changes, since one may rely on a later one's result. Last, it
    tests how the evaluator ranks equal scores.
    """
    probes = [probe for probe in PROBES if odd_input or not probe.is_odd_input]
    variant, questions, made = start, {}, dict[str, Scene]()
    for _ in range(MOST_ROUNDS):
        before = variant
        for probe in probes:
            if not comparison.may_ask:
                break
            own_mistakes = dict.fromkeys(set(probe.subjects) - set(CONVENTIONS))
            bench = Bench(comparison, with_choices(variant, own_mistakes), made)
            questions[probe] = probe.question(bench)
            chosen = choose(comparison, variant, probe.subjects, questions[probe])
            if chosen != variant and _keeps_arithmetic(
                Assembly(comparison, variant, questions), chosen
            ):
                variant = chosen
        if variant == before:
            break
    assembly = Assembly(comparison, variant, questions).pruned()
    bench = Bench(comparison, assembly.variant, made)
    if not ranks_ties(bench):
        return assembly
    is_known = assembly.fits(assembly.variant, equal_scores(bench))
    return replace(assembly, ranks_ties=True, has_own_tie_order=not is_known)


def _keeps_arithmetic(assembly: Assembly, other: Variant) -> bool:
    """Return whether ``other`` keeps the arithmetic found so far, or still fits its probes.

    ``other`` is the protocol as a later probe would change it. This stops that probe from undoing
    what the probe for float32 has shown.
    """
    is_same = other.protocol.arithmetic == assembly.variant.protocol.arithmetic
    if is_same:
        return True
    precision, *_ = assembly.questions_on("arithmetic")
    return assembly.fits(other, precision) and assembly.admits(other, "arithmetic")


def choose(
    comparison: Comparison, variant: Variant, subjects: Sequence[str], question: Question
) -> Variant:
    """Set some conventions and mistakes so that a variant fits the evaluator's answers to a probe.

    All combinations of the ``subjects`` are tried, those with the fewest changes to the protocol
    first. The variant is returned as it is if it fits already, or if no combination does.
    """
    if _fits(comparison, variant, question):
        return variant
    others = []
    for values in itertools.product(*(values_of(subject, question) for subject in subjects)):
        with suppress(InputError):  # a measured number that no protocol can hold
            others.append(with_choices(variant, dict(zip(subjects, values, strict=True))))
    others.sort(key=lambda other: (other.departures, len(other.mistakes)))
    fitting = (other for other in dict.fromkeys(others) if _fits(comparison, other, question))
    return next(fitting, variant)


def values_of(subject: str, question: Question) -> Sequence[Any]:
    """List the values to try for a convention or a mistake. ``None`` is a mistake's absence."""
    if subject in question.values:
        return list(dict.fromkeys(question.values[subject]))
    if convention := CONVENTIONS.get(subject):
        return convention.choices or convention.usual or [convention.default]
    return [None, *(made for made in MISTAKES if made.name == subject)]


def _fits(comparison: Comparison, variant: Variant, question: Question) -> bool:
    """Return whether a variant of the protocol explains the evaluator's answers to a probe.

    Usually it must give equal values to just those scenes that the evaluator does; some probes need
    the very numbers. A scene without an answer says nothing.
    """
    if not isinstance(comparison, MetricComparison):
        return not any(comparison.wrong(variant, s) for group in question.groups for s in group)
    metrics = question.metrics or comparison.metrics[:1]

    def same(one: float | None, other: float | None) -> bool:
        """Compare two values with undefined taken as 0, which is what many evaluators give."""
        return comparison.same(one or 0, other or 0)

    for group in question.groups:
        earlier: list[tuple[Mapping[str, float | None], Mapping[str, float | None]]] = []
        for scene in group:
            if not comparison.answers(scene):
                continue
            actual, expected = (
                comparison.actual(scene),
                comparison.expected(variant, scene, metrics),
            )
            if question.by_value:
                agreements = (same(actual[name], expected[name]) for name in metrics)
            else:
                agreements = (
                    same(actual[name], other_actual[name]) == same(expected[name], other[name])
                    for other_actual, other in earlier
                    for name in metrics
                )
            if not all(agreements):
                return False
            earlier.append((actual, expected))
    return True
