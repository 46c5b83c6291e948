"""The vectors are sound, and both engines give their answers."""

import json
from dataclasses import replace

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from refmap import reference
from refmap.analysis.variants.mistakes import MISTAKES
from refmap.analysis.variants.variant import Variant, run
from refmap.conventions import CHOICES, CONVENTIONS, conventions_of
from refmap.formats.protocol_file import protocol_document
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.oracle.conformance.vector_tests import judge
from refmap.oracle.conformance.vectors import load_vectors, vectors_for
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.protocols import COCO, PROTOCOLS
from tests.oracle.conformance.vector_answers import FOLDER, completed

VECTORS = load_vectors()
each_vector = pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector.name)


def validator(name):
    files = (FOLDER.parent / "schema").iterdir()
    schemas = {file.name: json.loads(file.read_text()) for file in files}
    Draft202012Validator.check_schema(schemas[f"{name}.schema.json"])
    registry = Registry().with_resources((k, Resource.from_contents(s)) for k, s in schemas.items())
    return Draft202012Validator(schemas[f"{name}.schema.json"], registry=registry)


def differs(metrics, vector):
    shared = {name: vector.expected[name] for name in metrics.keys() & vector.expected.keys()}
    return {name: metrics[name] for name in shared} != pytest.approx(shared, abs=1e-4)


@each_vector
def test_each_engine_gives_a_vectors_metrics_and_matches(engine, vector):
    result = engine(vector.scene.dataset(), vector.protocol)
    assert result.metrics == pytest.approx(vector.expected, abs=1e-12)
    if vector.protocol.arithmetic == "exact":
        assert result.metrics == vector.fractions
    truths, detections = result.dataset.truths, result.dataset.detections
    for expected in vector.document["matches"]:
        for threshold in expected["thresholds"]:
            decided = result.matches[expected["size_range"] or "", threshold]
            rows = [(None, "left out")] * len(vector.scene.detections)
            columns = detections.record, decided.truth, decided.outcome
            for record, truth, outcome in zip(*columns, strict=True):
                taken = None if truth == NO_TRUTH else truths.record[truth]
                rows[record] = taken, Outcome(outcome).name.lower().replace("_", " ")
            assert rows == list(zip(expected["takes"], expected["outcomes"], strict=True))


def test_every_vector_file_holds_what_its_derivation_and_the_reference_give():
    assert [v.name for v in VECTORS] == sorted(path.stem for path in FOLDER.iterdir())
    for vector in VECTORS:
        assert completed(vector.document) == (FOLDER / f"{vector.name}.json").read_text()


def test_no_expected_value_rests_on_refmap_alone():
    """Each is derived in the vector's own words, or is given by another evaluator."""
    for vector in VECTORS:
        source = vector.document["source"]
        underived = vector.expected.keys() - source["derived"].keys()
        assert source["confirmed_by"] or not underived, (vector.name, underived)


def test_pycocotools_gives_the_coco_vectors_that_name_it_and_fails_only_odd_ones():
    with open_evaluator("pycocotools") as evaluator:
        for vector in vectors_for(COCO, odd_input=True):
            agrees = judge(evaluator, vector, tolerance=1e-12).status == "agrees"
            assert agrees == ("pycocotools 2.0.11" in vector.document["source"]["confirmed_by"])
            assert agrees or vector.odd_input


def test_each_change_that_a_vector_lists_alone_changes_its_answer():
    for vector in VECTORS:
        for convention, value in vector.changes:
            protocol = replace(vector.protocol, **{convention: value})
            metrics = reference.evaluate(vector.scene.truth, vector.scene.detections, protocol)
            assert differs(metrics, vector) or metrics.keys() != vector.expected.keys(), vector.name


def test_every_convention_and_every_choice_has_a_vector_that_turns_on_it():
    sides = {
        (convention, side)
        for vector in VECTORS
        for convention, value in vector.changes
        for side in (value, getattr(vector.protocol, convention))
    }
    of_engines = set(CONVENTIONS) - set(conventions_of("input"))  # vectors hold no YOLO files
    assert {convention for convention, _ in sides} == of_engines
    assert sides >= {(name, choice) for name in of_engines for choice in CHOICES.get(name, ())}


def exposed(vector, mistake):
    variant = Variant(vector.protocol_name, vector.protocol, mistakes=(mistake,))
    return differs(run(vector.scene.dataset(), variant).metrics, vector)


def test_each_mistake_that_a_vector_lists_changes_its_answer():
    for vector in VECTORS:
        for name in vector.mistakes:
            assert any(exposed(vector, m) for m in MISTAKES if m.name == name), (vector.name, name)


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake.label)
def test_every_mistake_has_a_vector_that_exposes_it(mistake):
    assert any(exposed(vector, mistake) for vector in VECTORS if mistake.name in vector.mistakes)


def test_a_vector_with_a_named_protocol_has_that_protocol():
    named = [vector for vector in VECTORS if " with " not in vector.protocol_name]
    assert {"coco", "voc2007", "voc2012"} <= {vector.protocol_name for vector in named}
    assert all(vector.protocol == PROTOCOLS[vector.protocol_name].protocol for vector in named)


def test_odd_input_vectors_are_given_only_on_request():
    usual, every = (vectors_for(COCO, odd_input=odd) for odd in (False, True))
    assert {v.name.removeprefix("coco-") for v in set(every) - set(usual)} == {
        *("annotation-id-zero", "duplicate-annotation-ids", "string-image-ids"),
        *("no-detections", "no-truths", "zero-area"),
    }


def test_every_vector_fits_the_schema():
    schema = validator("vector")
    for vector in VECTORS:
        schema.validate(vector.document)


@pytest.mark.parametrize(
    "fault",
    [
        {"format_version": 2},
        {"clauses": []},
        {"clause": ["overlap.iou"]},
        {"expected": {"AP": 1}},
        {"protocol": {**VECTORS[0].document["protocol"], "matching": "greedy"}},
    ],
)
def test_the_vector_schema_refuses_a_faulty_vector(fault):
    assert not validator("vector").is_valid(VECTORS[0].document | fault)


def test_the_protocol_schema_admits_every_named_protocol():
    schema = validator("protocol")
    for name, entry in PROTOCOLS.items():
        schema.validate(json.loads(json.dumps(protocol_document(entry.protocol, name))))
