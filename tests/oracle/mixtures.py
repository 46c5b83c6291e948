"""Random mixtures of conventions and mistakes, and unseen data on which to compare two of them."""

from dataclasses import replace
from random import Random

import refmap
from refmap.analysis.variants.mistakes import MISTAKES, cut_off
from refmap.analysis.variants.variant import Variant, run, single_changes
from refmap.oracle.causes import label, subject_of, with_choices
from refmap.oracle.probes.table import ODD_SUBJECTS
from refmap.protocols import PROTOCOLS

BASES = ("coco", "voc2012", "voc2007", "mmdet", "tutorial", "darknet", "yolov6")
# Exact arithmetic is too slow for so many checks; the tests of single faults have it.
NUMBERS = [("thresholds", (0.45,)), ("thresholds", (0.4, 0.6)), ("union_epsilon", 1e-5)]


def mixture(seed):
    """A named protocol with one to six changed conventions, and up to two mistakes."""
    rng = Random(seed)
    name = rng.choice(BASES)
    base = PROTOCOLS[name].protocol
    changes = [c for c in [*single_changes(base), *NUMBERS] if c != ("arithmetic", "exact")]
    mistakes = [m for m in [*MISTAKES, cut_off(0.3)] if m.name not in ODD_SUBJECTS]
    causes = rng.sample(changes, rng.randint(1, 6)) + rng.sample(mistakes, rng.choice([0, 1, 1, 2]))
    choices = {subject_of(c): c[1] if isinstance(c, tuple) else c for c in causes}
    return with_choices(Variant(name, base), choices)


def evaluator_of(variant, bare):
    """A function with the variant's habits. It gives a `bare` AP, or all that COCO names."""

    def evaluate(truth, detections):
        listed = {category["id"] for category in truth["categories"]}
        dataset = refmap.from_coco(truth, [d for d in detections if d["category_id"] in listed])
        metrics = run(dataset, variant, ["AP"] if bare else None).metrics
        return metrics["AP"] if bare else metrics

    return evaluate


def unseen(seed):
    """COCO documents of a kind that no check generates: dense, on a coarse grid, with ties."""
    rng = Random(f"unseen {seed}")
    images, labels = [3, 8, 1, 20, 5, 11], [2, 5, 9, 4]
    annotations, detections = [], []
    for image in images:
        for _ in range(rng.choice([0, 4, 9, 14])):
            size = rng.choice([8, 20, 40, 110])
            box = [
                rng.randint(0, 60),
                rng.randint(0, 60),
                *(rng.randint(size, 2 * size) for _ in "wh"),
            ]
            place = {"image_id": image, "category_id": rng.choice(labels[:3])}
            flags = {"iscrowd": int(rng.random() < 0.1), "difficult": int(rng.random() < 0.15)}
            area = box[2] * box[3] * rng.choice([0.5, 1])
            annotations.append(
                {"id": len(annotations) + 1, "bbox": box, "area": area} | place | flags
            )
            for _ in range(rng.choice([0, 1, 1, 2, 3]) if image != 20 else 0):
                near = [
                    max(v + rng.randint(-size // 3, size // 3) * rng.choice([1, 0.55]), 1)
                    for v in box
                ]
                detections.append(
                    place | {"bbox": near, "score": round(rng.random(), rng.choice([1, 4]))}
                )
        for _ in range(rng.choice([0, 3, 130]) if image != 20 else 0):
            box = [rng.randint(0, 90), rng.randint(0, 90), rng.randint(5, 99), rng.randint(5, 99)]
            place = {"image_id": image, "category_id": rng.choice(labels + labels[:1] * 12)}
            detections.append(place | {"bbox": box, "score": round(rng.random() ** 2, 3)})
    rng.shuffle(detections)
    truth = {
        "images": [{"id": n, "width": 400, "height": 400} for n in images],
        "categories": [{"id": n, "name": f"c{n}"} for n in labels],
        "annotations": annotations,
    }
    return truth, detections


def judge(seed, folder, scenes=31):
    """Identify a mixture. Return the report, the wrong names, and whether its numbers come back.

    A name is wrong if the mixture does not have it and, given it, answers some scene of the
    report otherwise than before.
    """
    variant = mixture(seed)
    evaluate = evaluator_of(variant, bare=seed % 2)
    report = refmap.check(evaluate, identify=True, scenes=scenes, seed=seed, timeout=600)
    if report.identified is None:
        return report, [], False
    refmap.save_protocol(report.identified, folder / "protocol.json")
    data = [unseen(3 * seed + n) for n in range(3)]
    is_reproduced = all(
        _same(evaluate(*pair), refmap.evaluate(refmap.from_coco(*pair), folder / "protocol.json"))
        for pair in data
    )
    has = {mistake.label for mistake in variant.mistakes}
    wrong = [
        finding.cause
        for finding in report.findings
        if finding.kind not in ("unexplained", "crash")
        and not any(c in has or _has_value(variant, report, c) for c in finding.causes)
    ]
    return report, wrong, is_reproduced


def _has_value(variant, report, cause):
    name, is_convention, _ = cause.partition("=")
    if not is_convention:
        return False
    return replace(
        variant.protocol, **{name: getattr(report.identified, name)}
    ) == variant.protocol or (cause == label((name, getattr(variant.protocol, name))))


def _same(given, result):
    given = given if isinstance(given, dict) else {"AP": given}
    pairs = [(given[name], result.metrics[name]) for name in given if name in result.metrics]
    return all(a is b if None in (a, b) else abs(a - b) < 2e-6 for a, b in pairs)
