"""What the laws of the metrics are held on: each level, under each kind of protocol."""

from collections.abc import Callable
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refmap.protocols import COCO, PROTOCOLS
from tests.laws.strategies import VALUES, protocols, scenes
from tests.standards.levels import VOC_PROTOCOLS, by_kernel, by_reference, by_standard

SLOW = pytest.mark.slow
NAMED = list(dict.fromkeys(e.protocol for e in PROTOCOLS.values() if e.protocol.shape == "box"))


class Subject(NamedTuple):
    level: Callable
    protocols: list | None  # None stands for any mixture of conventions
    share: float  # of the profile's number of examples


SUBJECTS = {
    "voc.py": Subject(by_standard, list(VOC_PROTOCOLS.values()), 0.5),
    "coco.py": Subject(by_standard, [COCO], 0.5),
    "kernel-coco": Subject(by_kernel, [COCO], 0.1),
    "kernel-named": Subject(by_kernel, NAMED, 0.2),
    "kernel-any": Subject(by_kernel, None, 0.2),
    "reference-coco": Subject(by_reference, [COCO], 0.1),
    "reference-named": Subject(by_reference, NAMED, 0.1),
    "reference-any": Subject(by_reference, None, 0.1),
}


def meeting(subject, conditions):
    """A strategy for the subject's protocols that meet the conditions, or None if none does."""
    if subject.protocols is None:
        return protocols(**{name: conditions[name] for name in conditions if name in VALUES})
    chosen = [
        protocol
        for protocol in subject.protocols
        if all(getattr(protocol, name) in values for name, values in conditions.items())
    ]
    return st.sampled_from(chosen) if chosen else None


def law(conditions=None, drawn=None, **strategies):
    """Turn a statement about `score`, `scene` and `protocol` into a test of every subject.

    `conditions` lists, for some conventions, the only values under which the law holds. `drawn`
    has the keywords of `scenes`. Each of the `strategies` gives the statement one more argument.
    `score(scene)` returns the subject's metrics under the drawn protocol.
    """

    def decorate(statement):
        def on(name):
            subject = SUBJECTS[name]
            cases = meeting(subject, conditions or {}).flatmap(
                lambda protocol: st.tuples(scenes(protocol, **drawn or {}), st.just(protocol))
            )

            @settings(max_examples=round(subject.share * settings().max_examples))
            @given(cases, st.fixed_dictionaries(strategies))
            def holds(case, more):
                _, protocol = case
                statement(lambda s: subject.level(*s.documents(), protocol), *case, **more)

            return holds

        names = [name for name in SUBJECTS if meeting(SUBJECTS[name], conditions or {}) is not None]
        marked = [n if n.endswith(".py") else pytest.param(n, marks=SLOW) for n in names]

        @pytest.mark.parametrize("subject", marked)
        def test(subject):
            on(subject)()

        test.on, test.subjects = on, names
        return test

    return decorate
