"""Mutate the two standards, and require that the small scenes alone kill each mutant.

    python -m tests.mutation.standards [--laws] [voc] [coco]

The judges are the packs that `refmap check` asks about, compared by their means, and the other
small scenes of tests/standards. Their answers are those of the unchanged file, which the tests hold
equal to the engines' and to pycocotools'. This exits with 1 unless the survivors are exactly those
that `equivalent.toml` lists. With `--laws` the laws are the only judges, and it prints their score.
"""

import ast
import importlib
import inspect
import sys
import warnings
from dataclasses import replace
from functools import cache, partial
from random import Random

from refmap.oracle.scenes.exhaustive import boxes, families
from refmap.oracle.scenes.exhaustive.packing import pack_family
from refmap.protocols import COCO, VOC2012
from refmap.standards import voc
from tests.laws import test_metric_laws, test_overlap_laws
from tests.mutation.judge import Mutant, report
from tests.mutation.mutants import module_mutants
from tests.standards import small_edits
from tests.standards.levels import VOC_PROTOCOLS, by_standard, by_steps
from tests.standards.small_scenes import (
    AREAS_AND_MATCHES,
    OUTER_AREAS,
    flat_pairs,
    for_the_steps,
    is_same,
    near_thresholds,
)

PROTOCOLS = {"voc": list(VOC_PROTOCOLS.values()), "coco": [COCO]}


def answers_alike(ask):
    """Return a trial that passes while `ask` gives the answer that it gives now."""
    expected = ask()

    def trial():
        given = ask()
        assert given.keys() == expected.keys()
        assert is_same(given, expected)

    return trial


def refuses(ask, message):
    """Return a trial that passes while `ask` raises a ValueError with these words."""

    def trial():
        try:
            ask()
        except ValueError as error:
            if message in str(error):
                return
        raise AssertionError

    return trial


def scene_trials(name):
    """Yield a trial for each pack and each edited scene of a standard."""
    for protocol in PROTOCOLS[name]:
        found = [*families(protocol), flat_pairs()]
        if name == "coco":
            found += [OUTER_AREAS, near_thresholds(COCO)]
            found.append(boxes.matchings(2, 2, 1, **AREAS_AND_MATCHES))
        packs = [pack.scene.documents for each in found for pack in pack_family(each, protocol)]
        for documents in [*small_edits.readable(), *packs]:
            yield answers_alike(partial(by_standard, *documents, protocol))
        for documents, message in small_edits.refused(name):
            yield refuses(partial(by_standard, *documents, protocol), message)
    for documents in for_the_steps():
        yield answers_alike(partial(by_steps, *documents, COCO if name == "coco" else VOC2012))
    if name == "voc":
        documents = small_edits.edited("result", "score", 1)
        for threshold in small_edits.THRESHOLDS_READ:
            protocol = replace(VOC2012, thresholds=(threshold,))
            yield answers_alike(partial(by_standard, *documents, protocol))
        for threshold in small_edits.THRESHOLDS_REFUSED:
            yield refuses(lambda t=threshold: voc.evaluate(*documents, threshold=t), "at most 1")


def law_trials(name):
    """Return a trial for each example that Hypothesis gives each law of a standard in CI."""
    laws = [law for law in vars(test_metric_laws).values() if hasattr(law, "subjects")]
    tests = [law.on(f"{name}.py") for law in laws if f"{name}.py" in law.subjects]
    trials = []
    for test in [*tests, test_overlap_laws.test_the_iou_of_each_standard_counts_cells]:
        statement = test.hypothesis.inner_test

        def record(*arguments, statement=statement, **keywords):
            statement(*arguments, **keywords)  # an example that is rejected stops here
            trials.append(partial(statement, *arguments, **keywords))

        test.hypothesis.inner_test = record
        test()
        test.hypothesis.inner_test = statement
    return trials


def remembering(function):
    """Return a function of two lists that computes each answer once."""
    once = cache(lambda *lists, **keywords: function(*map(list, lists), **keywords))
    return lambda *lists, **keywords: once(*map(tuple, lists), **keywords)


def is_killed(module, source, trials):
    """Whether a trial fails with this source in the module. The killer then goes first."""
    try:
        exec(source, vars(module))
    except Exception:
        return True
    module.average_precision = remembering(module.average_precision)  # most curves recur
    for number, trial in enumerate(trials):
        try:
            trial()
        except Exception:
            trials.insert(0, trials.pop(number))
            return True
    return False


def survivors(name, trials_of):
    """Return the number of a standard's mutants, and those that pass every trial."""
    module = importlib.import_module(f"refmap.standards.{name}")
    original, trials = inspect.getsource(module), list(trials_of(name))
    Random(0).shuffle(trials)  # so that each family has a trial near the front
    assert not is_killed(module, original, trials)
    total, alive = 0, []
    for part, source, was, becomes in module_mutants(ast.parse(original)):
        total += 1
        if not is_killed(module, source, trials):
            alive.append(Mutant(f"standards.{name}.{part}", was, becomes))
            print("alive:", *alive[-1], sep="\t", file=sys.stderr, flush=True)
    exec(original, vars(module))
    print(f"{name}.py: {total - len(alive)} of {total} mutants killed", flush=True)
    return total, alive


def main(arguments):
    importlib.import_module("tests.conftest")  # it loads the seeded profile of Hypothesis
    warnings.simplefilter("ignore")  # the laws call `assume` outside Hypothesis
    names = [name for name in PROTOCOLS if name in arguments] or list(PROTOCOLS)
    by_laws = "--laws" in arguments
    found = [survivors(name, law_trials if by_laws else scene_trials) for name in names]
    if not by_laws:
        alive = [mutant for _, each in found for mutant in each]
        report(sum(total for total, _ in found), alive, [f"standards.{name}" for name in names])


if __name__ == "__main__":
    main(sys.argv[1:])
