"""One seeded trial of each promise. Each returns what went wrong, or nothing."""

import numpy as np

import refmap
from refmap.analysis.diagnose.diagnose import diagnose
from refmap.analysis.diagnose.hint import with_likely_cause
from refmap.analysis.diagnose.notice import garbling_notices
from tests.analysis.diagnose.garblings import FAMILIES, ONLY_NAMED
from tests.analysis.diagnose.runs import SOUND_RUNS, run

COCO, TRUTH = "coco-val2014-100", "instances_val2014_100.json"
XYWH = {"truth_boxes": "xywh", "detections_boxes": "xywh"}
PUBLISHED = [  # the quickest first
    (COCO, TRUTH, "instances_val2014_fakebbox100_results.json", "coco", {}),
    ("coco-keypoints", "example_coco_val.json", "example_coco_preds.json", "coco-keypoints", {}),
    ("cartucho-85", "ground-truth", "detection-results", "voc2012", {}),
    ("padilla-toy", "gts_coco_format", "dets_coco_format", "coco", {}),
    (COCO, TRUTH, "instances_val2014_fakesegm100_results.json", "coco-segm", {}),
    ("cartucho-85", "ground-truth", "detection-results", "coco", {}),
    ("yolo-teeth", "", "predictions.json", "yolov5", {"image_sizes": "image_sizes.csv"}),
    ("padilla-7", "groundtruths", "detections", "voc2012", XYWH),
    ("voc2007-test", "VOC2007", "dets-yolov2-260ep", "voc2007", {}),
]


def diagnosed(truth, results, protocol="coco"):
    return diagnose((truth, results), protocol)


def notices(dataset, protocol="coco"):
    """What the `evaluate` command says about garbled input."""
    result = refmap.evaluate(dataset, protocol)
    return with_likely_cause(dataset, result, garbling_notices(result))


def ap(truth, results, protocol="coco"):
    return refmap.evaluate(refmap.from_coco(truth, results), protocol, metric="AP").metrics["AP"]


def garbled(seed, garblings):
    """The clean AP, and the diagnosis of the garbled run."""
    rng = np.random.default_rng([seed, 2])
    truth, results = run(seed, images=int(rng.choice([30, 60])), noise=rng.uniform(0.02, 0.07))
    clean = ap(truth, results)
    for garble in garblings:
        garble(rng, truth, results)
    return clean, diagnosed(truth, results)


def random_pair(seed):
    """Members of two families; half of the time, of boxes and of classes."""
    rng = np.random.default_rng([seed, 3])
    families = sorted(rng.choice(len(FAMILIES), 2, replace=False)) if seed % 2 else [0, 1]
    return [FAMILIES[at][rng.integers(len(FAMILIES[at]))] for at in families]


def not_restored(seed, garblings):
    clean, diagnosis = garbled(seed, garblings)
    first = diagnosis.causes[0] if diagnosis.causes else None
    if first and first.repaired and abs(first.repaired["AP"] - clean) <= 0.002:
        return None
    found = first and (first.summary, first.repaired and first.repaired["AP"])
    return seed, [garble.__name__ for garble in garblings], clean, found


def not_named(seed, garble):
    causes = [cause.cause for cause in garbled(seed, [garble])[1].causes]
    return None if causes[:1] == [ONLY_NAMED[garble]] else (seed, garble.__name__, causes)


def false_causes(seed):
    """What `diagnose` and `evaluate` wrongly say of a bad model's run that nothing garbled."""
    truth, results = SOUND_RUNS[seed % len(SOUND_RUNS)](seed)
    if not results:
        return None
    causes = [cause.cause for cause in diagnosed(truth, results).causes]
    said = [one.message for one in notices(refmap.from_coco(truth, results))]
    causes += [message for message in said if "for the evidence and the remedy" in message]
    return (seed, causes) if causes else None


def not_restored_on_some_images(seed, garble):
    """Which images were garbled is an estimate, so nine tenths of the lost AP must come back."""
    clean, diagnosis = garbled(seed, [garble])
    first = diagnosis.causes[0] if diagnosis.causes else None
    if first and first.cause.endswith("+on-some-images"):
        lost = clean - diagnosis.metrics["AP"]
        if abs(first.repaired["AP"] - clean) <= lost / 10:
            return None
    return (
        seed,
        garble.__name__,
        clean,
        first and (first.cause, first.repaired and first.repaired["AP"]),
    )


def alarms_on(data, folder, truth, found, protocol, options):
    folder = data / folder
    options = {key: folder / v if key == "image_sizes" else v for key, v in options.items()}
    causes = diagnose((folder / truth, folder / found), protocol, **options).causes
    return [cause.summary for cause in causes if cause.cause != "score-cut-off"]
