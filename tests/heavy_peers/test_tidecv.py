"""refmap's error analysis against tidecv 1.0.1, with each difference traced to a convention.

With every convention aligned, the two agree on every count and gain. With any one left as tidecv
has it, they differ on a case that is named here.
"""

import json
import random
from dataclasses import replace
from importlib.resources import files

import pytest
from tidecv import TIDE, Data, datasets
from tidecv.errors import main_errors as tide

from refmap.analysis.explain.errors import analyse_errors
from refmap.api import evaluate
from refmap.formats.load import from_coco
from refmap.kernel.matching import Outcome
from refmap.protocols import COCO

KINDS = {
    "localisation": tide.BoxError,
    "class": tide.ClassError,
    "both": tide.OtherError,
    "duplicate": tide.DuplicateError,
    "background": tide.BackgroundError,
    "missed": tide.MissedError,
}
CONVENTIONS = frozenset(
    {
        "recall-grid",
        "iou-tie",
        "class-without-truth",
        "equal-scores",
        "absorbed",
        "cap",
        "on-threshold",
    }
)
BOX, ELSEWHERE = [0, 0, 10, 10], [500, 500, 10, 10]


def refmap_numbers(truth, found, iou, aligned):
    """Two conventions are a protocol's, so refmap takes tidecv's values."""
    protocol = replace(
        COCO,
        recall_grid="decimal" if "recall-grid" in aligned else COCO.recall_grid,
        iou_tie="first" if "iou-tie" in aligned else COCO.iou_tie,
    )
    result = evaluate(from_coco(truth, found), protocol, iou=iou, metric="AP")
    analysis = analyse_errors(result)
    numbers = {"AP": analysis.ap}
    numbers |= {f"{kind} count": cost.count for kind, cost in analysis.kinds.items()}
    numbers |= {kind: cost.gain for kind, cost in {**analysis.kinds, **analysis.totals}.items()}
    return numbers, result.matches["", iou].outcome.tolist()


def tidecv_numbers(truth, found, outcomes, iou, aligned):
    """The other conventions are taken out of tidecv's way, through its input and its mean."""
    truths = Data("truth", max_dets=len(found) if "cap" in aligned else 100)
    for image in sorted(image["id"] for image in truth["images"]):
        truths.add_image(image, str(image))
    for category in truth["categories"]:
        truths.add_class(category["id"], category["name"])
    for record in truth["annotations"]:
        add = truths.add_ignore_region if record.get("iscrowd") else truths.add_ground_truth
        add(record["image_id"], record["category_id"], record["bbox"])

    detections = Data("detections")
    order = sorted(range(len(found)), key=lambda i: (-found[i]["score"], found[i]["image_id"]))
    for place, i in enumerate(order):
        if outcomes[i] != Outcome.ABSORBED or "absorbed" not in aligned:
            score = 1 - place / len(found) if "equal-scores" in aligned else found[i]["score"]
            image, label, box = (found[i][key] for key in ("image_id", "category_id", "bbox"))
            detections.add_detection(image, label, score, box)
    # Just under the threshold, each of tidecv's tests reads "at least the threshold".
    threshold = iou - 1e-12 if "on-threshold" in aligned else iou
    return read_run(TIDE(threshold).evaluate(truths, detections), "class-without-truth" in aligned)


def read_run(run, skip_classes_without_truth):
    def ap(data):
        if not skip_classes_without_truth:
            return data.get_mAP() / 100
        aps = [one.get_ap() for one in data.objs.values() if one.num_gt_positives]
        return sum(aps) / len(aps) / 100 if aps else None

    fixed = {k: run.fix_errors(lambda e, kind=kind: type(e) is kind) for k, kind in KINDS.items()}
    fixed["false-positives"] = run.fix_errors(transform=tide.FalsePositiveError.fix)
    fixed["false-negatives"] = run.fix_errors(false_neg_dict=run.false_negatives)
    numbers = {"AP": ap(run.ap_data)}
    numbers |= {f"{name} count": run.count_errors()[kind] for name, kind in KINDS.items()}
    after = {name: ap(data) for name, data in fixed.items()}
    return numbers | {k: None if v is None else v - numbers["AP"] for k, v in after.items()}


def differences(case, aligned=CONVENTIONS, iou=0.5):
    ours, outcomes = refmap_numbers(*case, iou, aligned)
    theirs = tidecv_numbers(*case, outcomes, iou, aligned)
    assert ours.keys() == theirs.keys()
    return {
        name: (ours[name], theirs[name])
        for name in ours
        if ours[name] != pytest.approx(theirs[name], abs=1e-12)
    }


def coco(truths, found, images=1):
    """A row is (image, class, box), and then a truth's crowd flag or a detection's score."""
    keys = "image_id", "category_id", "bbox"
    annotations = [dict(zip((*keys, "iscrowd"), row, strict=True)) for row in truths]
    truth = {
        "images": [{"id": i + 1} for i in range(images)],
        "categories": [{"id": k, "name": str(k)} for k in (1, 2, 3)],
        "annotations": [{"id": i + 1, **record} for i, record in enumerate(annotations)],
    }
    return truth, [dict(zip((*keys, "score"), row, strict=True)) for row in found]


@pytest.fixture(scope="module")
def val2014_paths(data):
    folder = data / "coco-val2014-100"
    return (
        folder / "instances_val2014_100.json",
        folder / "instances_val2014_fakebbox100_results.json",
    )


@pytest.fixture(scope="module")
def val2014(val2014_paths):
    return [json.loads(path.read_bytes()) for path in val2014_paths]


def test_with_nothing_aligned_this_file_reads_what_tidecv_reports(val2014_paths, val2014):
    truth, found = map(str, val2014_paths)
    run = TIDE().evaluate(datasets.COCO(truth), datasets.COCOResult(found))
    ours, outcomes = refmap_numbers(*val2014, 0.5, aligned=())
    theirs = tidecv_numbers(*val2014, outcomes, 0.5, aligned=())
    assert theirs["AP"] == pytest.approx(run.ap / 100, abs=1e-12)
    for name, kind in KINDS.items():
        # tidecv reports a negative gain as 0.
        assert max(theirs[name], 0) == pytest.approx(run.fix_main_errors()[kind] / 100, abs=1e-12)
        assert ours[f"{name} count"] == run.count_errors()[kind]
    print(*(f"{name:20} {ours[name]:10.6f} {theirs[name]:10.6f}" for name in ours), sep="\n")


@pytest.mark.clause("errors.gain", "errors.totals")
@pytest.mark.parametrize("iou", [0.5, 0.75, 0.9])
def test_tidecv_agrees_on_val2014_once_aligned(val2014, iou):
    assert differences(val2014, iou=iou) == {}


def test_tidecv_agrees_on_the_shipped_example_once_aligned():
    folder = files("refmap") / "example"
    case = [json.loads((folder / name).read_bytes()) for name in ("truth.json", "detections.json")]
    assert differences(case) == {}


@pytest.mark.clause("errors.overlaps", "errors.claims")
@pytest.mark.parametrize("seed", range(100))
def test_tidecv_agrees_on_crowded_grids_once_aligned(seed):
    rng = random.Random(seed)

    def row():
        box = [rng.randrange(8), rng.randrange(2), rng.choice([1, 4, 5, 10]), rng.choice([2, 4])]
        return rng.randint(1, 4), rng.randint(1, 3), box

    truths = [(*row(), int(rng.random() < 0.1)) for _ in range(14)]
    found = [(*row(), rng.randint(1, 9) / 10) for _ in range(40)]
    assert differences(coco(truths, [*found, (*truths[0][:3], 1)], images=4)) == {}


@pytest.mark.parametrize("convention", ["class-without-truth", "recall-grid", "equal-scores"])
def test_three_conventions_each_make_a_difference_on_val2014(val2014, convention):
    assert differences(val2014, CONVENTIONS - {convention})


def test_those_three_make_the_whole_difference_on_val2014(val2014):
    assert differences(val2014, {"class-without-truth", "recall-grid", "equal-scores"}) == {}


HIT = (1, 1, BOX, 0.9)
SMALL_CASES = {
    "absorbed": (
        coco([(1, 1, BOX, 0), (1, 1, ELSEWHERE, 1)], [HIT, (1, 1, ELSEWHERE, 0.5)]),
        ("background count", (0, 1)),
    ),
    "cap": (
        coco([(1, 1, BOX, 0), (1, 2, ELSEWHERE, 0)], [HIT] * 100 + [(1, 2, ELSEWHERE, 0.1)]),
        ("missed count", (0, 1)),
    ),
    "on-threshold": (
        coco([(1, 1, BOX, 0)], [HIT, (1, 1, [0, 0, 10, 5], 0.5)]),
        ("duplicate count", (1, 0)),
    ),
    "iou-tie": (
        coco([(1, 1, BOX, 0), (1, 1, [4, 0, 10, 10], 0)], [(1, 1, [2, 0, 10, 10], 1), HIT]),
        ("duplicate count", (0, 1)),
    ),
}


@pytest.mark.parametrize("convention", SMALL_CASES)
def test_each_other_convention_makes_a_difference_on_a_small_case(convention):
    case, (name, ours_and_theirs) = SMALL_CASES[convention]
    assert differences(case) == {}
    assert differences(case, CONVENTIONS - {convention})[name] == ours_and_theirs
