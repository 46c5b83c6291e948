"""The vectors as pytest tests, for an implementer's own suite."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal, NamedTuple

from refmap.exceptions import InputError
from refmap.lookup import ProtocolLike, named
from refmap.oracle.conformance.deviations import read_deviations
from refmap.oracle.conformance.vectors import Vector, require_vectors, vectors_for
from refmap.oracle.harness.answers import Declined, Failure
from refmap.oracle.harness.evaluators import TIMEOUT, TOLERANCE, Evaluator, open_evaluator
from refmap.oracle.harness.function import Function


class Judgement(NamedTuple):
    """How an evaluator did on one vector."""

    status: Literal["agrees", "differs", "fails", "skipped"]
    detail: str = ""


def judge(evaluator: Evaluator, vector: Vector, tolerance: float = TOLERANCE) -> Judgement:
    """Ask an evaluator about one conformance vector, and compare it with the known answer."""
    answer = evaluator.ask(vector.scene.truth, vector.scene.detections)
    if isinstance(answer, Declined):
        return Judgement(
            "skipped", f"{evaluator.name} does not support {', '.join(answer.features)}"
        )
    if isinstance(answer, Failure):
        return Judgement("fails", f"{answer.kind}: {answer.detail}")
    if not answer.keys() & vector.expected.keys():
        given, known = ", ".join(answer) or "no metric", ", ".join(vector.expected)
        return Judgement("fails", f"nothing to compare: it gives {given}; use the names {known}")
    differences = [
        f"{name} is {_shown(answer[name])}, but must be {_shown(value)}"
        + (f" ({vector.fractions[name]})" if value is not None and 0 < value < 1 else "")
        for name, value in vector.expected.items()
        if name in answer and not _close(answer[name], value, tolerance)
    ]
    return Judgement("differs" if differences else "agrees", "\n".join(differences))


def _close(a: float | None, b: float | None, tolerance: float) -> bool:
    """Return whether two values are both undefined, or no further apart than the tolerance."""
    return a == b if a is None or b is None else abs(a - b) <= tolerance


def _shown(value: float | None) -> str:
    """Return a metric's value with every digit, or the word "undefined"."""
    return "undefined" if value is None else repr(value)


def vector_tests(
    function: Function | str | None = None,
    protocol: ProtocolLike = "coco",
    *,
    command: str | Sequence[str | os.PathLike[str]] | None = None,
    cocoeval: str | None = None,
    accept: str | os.PathLike[str] | None = None,
    odd_input: bool = False,
    unsupported: Iterable[str] = (),
    tolerance: float = TOLERANCE,
    timeout: float = TIMEOUT,
) -> Callable[..., None]:
    """Make a pytest test of each vector of a protocol: ``test_vectors = vector_tests(evaluate)``.

    Give the evaluator as ``function``, ``command`` or ``cocoeval``, as for :func:`check`.

    ``accept`` is the path of a file of accepted deviations. The vectors that it lists are expected
    to fail, and the test of such a vector fails if the evaluator gets it right. ``odd_input`` adds
    the vectors with legal but unusual input, such as annotation id 0. A vector that uses an
    ``unsupported`` feature is skipped. ``tolerance`` is absolute, and ``timeout`` is in seconds for
    each answer.

    >>> from refmap.standards import voc
    >>> test_vectors = vector_tests(lambda *scene: voc.evaluate(*scene)["AP"], "voc2012")
    """
    import pytest

    if not 0 <= tolerance < 1:
        raise InputError(f"the tolerance is {tolerance}; give a small number, such as {TOLERANCE}")
    name, chosen = named(protocol)
    vectors = require_vectors(name, chosen, odd_input=odd_input)
    accepted = read_deviations(accept).vectors
    start = partial(
        open_evaluator,
        function,
        command=command,
        cocoeval=cocoeval,
        protocol=chosen,
        timeout=timeout,
        unsupported=unsupported,
    )
    started: list[Evaluator] = []

    def verdict(request: pytest.FixtureRequest, vector: Vector) -> Judgement:
        """Judge the evaluator on a vector, starting it if no earlier test has."""
        if not started:  # one evaluator serves every test, and ends with pytest's run
            stack = ExitStack()
            request.config.add_cleanup(stack.close)
            started.append(stack.enter_context(start()))
            stack.callback(started.clear)
        return judge(started[0], vector, tolerance)

    def one_vector(vector: Vector, request: pytest.FixtureRequest) -> None:
        """Pass, skip or fail the test of one vector; an accepted one is expected to fail."""
        status, detail = verdict(request, vector)
        if vector.name not in accepted:
            if status == "skipped":
                pytest.skip(detail)
            if status != "agrees":
                pytest.fail(_failure_message(vector, detail), pytrace=False)
        elif status in ("differs", "fails"):
            pytest.xfail(accepted[vector.name])
        else:
            stale(vector.name, "is skipped" if status == "skipped" else "passes")

    def stale(entry: str, why: str, request: object = None) -> None:
        """Fail because the deviations file has an entry that excuses nothing."""
        pytest.fail(f"{accept}: {entry} {why}, so its entry is stale; remove it", pytrace=False)

    def something_is_compared(request: pytest.FixtureRequest) -> None:
        """Fail if the evaluator skipped or failed on every vector."""
        if not any(verdict(request, v).status in ("agrees", "differs") for v in vectors):
            pytest.fail("no vector was compared: each was skipped or had no answer", pytrace=False)

    cases: dict[str, Any] = {vector.name: partial(one_vector, vector) for vector in vectors}
    for entry in sorted(accepted.keys() - {v.name for v in vectors_for(chosen, odd_input=True)}):
        cases[entry] = partial(stale, entry, f"is not a vector of {name}")
    cases["something-is-compared"] = something_is_compared

    @pytest.mark.parametrize("case", list(cases))
    def test(case: str, request: pytest.FixtureRequest) -> None:
        cases[case](request)

    return test


def _failure_message(vector: Vector, detail: str) -> str:
    """Write the message of a failed vector's test: what differs, and how the answer is derived."""
    lines = [
        detail,
        "",
        f"scene: {vector.description}",
        f"derivation: {vector.document['source']['derivation']}",
        f"clauses: {', '.join(vector.clauses)}",
        *([f"exposes: {', '.join(vector.exposes)}"] if vector.exposes else []),
        f"boxes: refmap vectors {vector.name} --export FOLDER",
    ]
    return "\n".join(lines)
