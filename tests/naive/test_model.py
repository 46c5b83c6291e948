"""The kernel against the naive model, which was written from the specification alone."""

import ast
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refmap.conventions import CHOICES
from refmap.kernel.evaluate import evaluate
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.oracle.scenes.scene import Scene
from tests.kernel.drawn import cases
from tests.naive import model


def as_corners(scene):
    """The scene with corners in each `bbox`, and the dataset that holds those same numbers."""

    def records(sized):
        corners = [[x, y, x + w, y + h] for x, y, w, h in (record["bbox"] for record in sized)]
        return [record | {"bbox": box} for record, box in zip(sized, corners, strict=True)]

    def table(boxes, rows):
        box = np.array([row["bbox"] for row in rows], dtype=float).reshape(-1, 4)
        return replace(boxes, box=box[boxes.record], form="corners")

    truths, found = records(scene.truth["annotations"]), records(scene.detections)
    dataset = scene.dataset()
    return scene.changed(annotations=truths, detections=found), replace(
        dataset, truths=table(dataset.truths, truths), detections=table(dataset.detections, found)
    )


def without_areas(scene):
    truths = [{k: v for k, v in t.items() if k != "area"} for t in scene.truth["annotations"]]
    return Scene(scene.truth | {"annotations": truths}, scene.detections)


def decisions_of(result):
    """The kernel's decisions, in the model's terms."""
    truths, detections = result.dataset.truths.record, result.dataset.detections.record
    return {
        (size or None, threshold): {
            int(detection): (
                None if truth == NO_TRUTH else int(truths[truth]),
                Outcome(outcome).name.lower().replace("_", " "),
            )
            for detection, truth, outcome in zip(detections, *matches[:2], strict=True)
        }
        for (size, threshold), matches in result.matches.items()
        if len(detections)
    }


@pytest.mark.clause("evaluate.order", "protocol.conventions", "matching.outcomes")
@pytest.mark.parametrize("arithmetic", CHOICES["arithmetic"])
@settings(max_examples=120)
@given(drawn=st.data(), form=st.sampled_from(["sizes", "corners"]), areas=st.booleans())
def test_the_kernel_equals_the_naive_model(arithmetic, drawn, form, areas):
    scene, protocol = drawn.draw(cases(arithmetic=[arithmetic]))
    scene = scene if areas else without_areas(scene)
    scene, dataset = as_corners(scene) if form == "corners" else (scene, scene.dataset())
    naive, documents = model.Model(asdict(protocol), boxes=form), (scene.truth, scene.detections)
    result = evaluate(dataset, protocol)
    assert decisions_of(result) == naive.decisions(*documents)
    expected = [naive.evaluate(*documents), *naive.per_class(*documents)]
    actual = [result.metrics, *result.per_class.values()]
    assert list(actual[0]) == list(expected[0])
    if arithmetic != "exact":
        expected = [pytest.approx(metrics, abs=1e-12) for metrics in expected]
    assert actual == expected


def test_the_model_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(model.__file__).read_text())))
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert imported
    assert set(imported) <= sys.stdlib_module_names
