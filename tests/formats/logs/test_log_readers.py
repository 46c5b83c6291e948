"""Each tool's output, in small samples that were written after its format strings."""

import json
import random

import pytest

from refmap.exceptions import InputError
from refmap.formats.logs import read
from refmap.formats.logs.read import decoded, read_log


def line(kind, value, iou="0.50:0.95", area="all", cap=100):
    return f" Average ({kind}) @[ IoU={iou:<9} | area={area:>6} | maxDets={cap:>3} ] = {value}\n"


# For each sample: its text, then the tool, the task and the claims of each evaluation.
SAMPLES = {
    "summary behind a logger": (
        "12:00 INFO".join(
            ["", line("AP", "0.5", "0.50"), line("AR", "0.25", cap=1), line("AR", "0.7", "0.75")]
        ),
        ("pycocotools", None, "AP50=0.5 AR1=0.25 AR100@75=0.7"),
    ),
    "torchvision": (
        f"IoU metric: bbox\n{line('AP', '0.400')}IoU metric: segm\n{line('AP', '0.300')}"
        f"Evaluate annotation type *boundary*\n{line('AP', '0.200')}",
        ("pycocotools", "box", "AP=0.400"),
        ("pycocotools", "mask", "AP=0.300"),
    ),
    "keypoints without a heading": (
        line("AP", "0.600", cap=20) + line("AR", "0.900", "0.50", cap=20),
        ("pycocotools", "keypoints", "AP=0.600 AR20@50=0.900"),
    ),
    "lvis": (
        " Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=300 catIds= "
        " r] = 0.100\n"
        " Average Recall     (AR) @[ IoU=0.50:0.95 | area=     s | maxDets=300"
        " catIds=all] = 0.200\n",
        ("lvis", None, "APr=0.100 ARs=0.200"),
    ),
    "detectron2 in three forms": (
        line("AP", "0.412")
        + "[d2]: Evaluation results for bbox: \n|   AP   |  APs  |\n|:------:|:-----:|\n"
        "| 41.235 |  nan  |\n[d2]: Per-category bbox AP: \n| category | AP     | category | AP  |\n"
        "|:---------|:-------|:---------|:----|\n| sea-lion | 41.235 | emu      | nan |\n"
        "[d2]: copypaste: Task: bbox\n[d2]: copypaste: AP,APs\n[d2]: copypaste: 41.2346,nan\n",
        ("detectron2", "box", "AP=41.2346 APs=nan sea-lion/AP=41.235 emu/AP=nan"),
    ),
    "metrics.json": (
        '{"iteration": 19, "total_loss": 2.5}\n{"bbox/AP": 10.25, "bbox/AP-emu": NaN,'
        ' "segm/AP": 9.5}\n'
        '{"bbox/AP": 20.5, "bbox/AP-emu": NaN}\n',
        ("detectron2", "box", "AP=10.25 emu/AP=NaN"),
        ("detectron2", "mask", "AP=9.5"),
        ("detectron2", "box", "AP=20.5 emu/AP=NaN"),
    ),
    "detectron2's dict": (
        "OrderedDict([('bbox', {'AP': 14.5, 'AP50': 30.25, 'AP75': 12.0})])",
        ("detectron2-voc", "box", "AP=14.5 AP50=30.25 AP75=12.0"),
    ),
    "mmdet": (
        "Evaluating segm...\n+---+---+\n| category | mAP | mAP_50 |\n+---+---+\n| emu |"
        " 0.3 | 0.52 |\n"
        "+---+---+\nEpoch(val) [2][9]  coco/bbox_mAP: 0.4100  coco/bbox_mAP_50: 0.6000\n",
        ("mmdet", "mask", "emu/AP=0.3 emu/AP50=0.52"),
        ("mmdet", "box", "AP=0.4100 AP50=0.6000"),
    ),
    "mmdet's VOC table": (
        "+--+\n| class | gts | dets | recall | ap    |\n+--+\n| emu   | 4   | 9    |"
        " 0.750  | 0.600 |\n"
        "| yak   | 0   | 1    | 0.000  | 0.000 |\n+--+\n| mAP   |     |      |        |"
        " 0.600 |\n+--+\n",
        (
            "mmdet-voc",
            "box",
            "emu/objects=4 emu/detections=9 emu/R=0.750 emu/AP50=0.600"
            " yak/objects=0"
            " yak/detections=1 AP50=0.600",
        ),
    ),
    "tensorflow 1": (
        "global step 9: DetectionBoxes_Precision/mAP = 0.41234568, DetectionBoxes_Precision/mAP"
        " (small) = -1.0, DetectionBoxes_Recall/AR@10 = 0.5, DetectionMasks_Precision/mAP = 0.3",
        ("tensorflow", "box", "AP=0.41234568 APs=-1.0 AR10=0.5"),
        ("tensorflow", "mask", "AP=0.3"),
    ),
    "tf pascal": (
        "PascalBoxes_Precision/mAP@0.5IOU: 0.625000\n"
        "PascalBoxes_PerformanceByCategory/AP@0.5IOU/b'emu': 0.625000\n",
        ("tf-pascal", "box", "AP50=0.625000 emu/AP50=0.625000"),
    ),
    "open images": (
        "OpenImagesDetectionChallenge_Precision/mAP@0.5IOU,0.75\n"
        "OpenImagesDetectionChallenge_PerformanceByCategory/AP@0.5IOU//m/01,nan\n",
        ("open-images", "box", "AP50=0.75 /m/01/AP50=nan"),
    ),
    "darknet": (
        " detections_count = 9, unique_truth_count = 4  \n rank = 0 \rclass_id = 0,"
        " name = sea lion,"
        " ap = 60.00%   \t (TP = 3, FP = 1) \n for conf_thresh = 0.25, precision = 0.75 \n"
        " mean average precision (mAP@0.50) = 0.600000, or 60.00 % \n",
        (
            "darknet",
            "box",
            "AP50=0.600000 P=0.75 detections=9 objects=4 sea lion/AP50=60.00"
            " sea lion/TP=3 sea lion/FP=1",
        ),
    ),
    "cartucho": (
        "60.00% = emu AP \n Precision: ['1.00']\n\nmAP = 60.00%\n\n# Number of ground-truth objects"
        " per class\nemu: 4\n\n# Number of predicted objects per class\nemu: 9 (tp:3, fp:6)\n",
        (
            "cartucho",
            "box",
            "mAP=60.00 emu/mAP=60.00 emu/objects=4 emu/detections=9 emu/TP=3 emu/FP=6",
        ),
    ),
    "dota": (
        "classname: plane\nnpos num: 4\nap:  0.5454545454545455\nmap: 0.5454545454545455\n",
        ("dota", "box", "mAP=0.5454545454545455 plane/mAP=0.5454545454545455"),
    ),
    "ultralytics": (
        "Ultralytics YOLOv8.0.196 Python-3.10\n\r\x1b[K Class Images Instances Box(P R mAP50"
        " mAP50-95): 50%\r\x1b[K Class Images Instances Box(P R mAP50 mAP50-95): 100%\n"
        "   all   8   20   0.8   0.75   0.9   0.0612\n   class 1   8   20   1   0   0.9   0.0612\n"
        "Speed: 1ms\n   stray 1 2 0.1 0.1 0.1 0.1\n",
        (
            "ultralytics",
            "box",
            "P=0.8 R=0.75 AP50=0.9 AP=0.0612 images=8 objects=20 class 1/P=1"
            " class 1/R=0 class 1/AP50=0.9 class 1/AP=0.0612 class 1/images=8 class 1/objects=20",
        ),
    ),
    "mask columns are no claims": (
        "all 8 20 0.8 0.7 0.9 0.6 0.5 0.4 0.3 0.2\n",
        ("yolo", "box", "P=0.8 R=0.7 AP50=0.9 AP=0.6 images=8 objects=20"),
    ),
    "results.csv": (
        "  epoch, metrics/precision(B), metrics/mAP50(B), metrics/mAP50(M)\n  1, 0.5,"
        " 0.41234, 0.3\n"
        "  2, 0.6, 0.5, 0.4\n",
        ("ultralytics", "box", "P=0.5 AP50=0.41234"),
        ("ultralytics", "mask", "AP50=0.3"),
        ("ultralytics", "box", "P=0.6 AP50=0.5"),
        ("ultralytics", "mask", "AP50=0.4"),
    ),
    "results.csv from a spreadsheet": (
        "epoch;metrics/mAP_0.5;metrics/mAP_0.5:0.95\n1;0,41234;0,2\n",
        ("yolov5", "box", "AP50=0.41234 AP=0.2"),
    ),
    "results.txt of yolov7": (
        "      0/99     5.2G   0.07   0.02   0   0.09   50   640   0.5   0.4   0.4123  "
        " 0.2   0.1   0.1   0\n",
        ("yolo", "box", "P=0.5 R=0.4 AP50=0.4123 AP=0.2"),
    ),
}


def in_brief(text):
    return [
        (one.tool, one.task, " ".join(f"{claim.name}={claim.text}" for claim in one.claims))
        for one in read_log(text)
    ]


def as_notebook(text):
    output = {"output_type": "stream", "text": text.splitlines(keepends=True)}
    cell = {"cell_type": "code", "source": ["all 1 1 1 1 1 1"], "outputs": [output]}
    return json.dumps({"cells": [cell]})


@pytest.mark.parametrize("name", SAMPLES)
def test_a_tools_output_is_read_however_it_was_saved(name):
    text, *expected = SAMPLES[name]
    assert in_brief(text) == expected
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        assert read_log(decoded(text.replace("\n", "\r\n").encode(encoding))) == read_log(text)
    assert in_brief(decoded(b"caf\xe9\n"[: 5 * ("csv" not in name)] + text.encode())) == expected
    assert in_brief(as_notebook(text)) == expected


@pytest.mark.parametrize(
    ("name", "claim", "unit"),
    [
        ("mmdet", "AP", 0.001),  # three digits, padded to four
        ("ultralytics", "P", 0.001),  # three significant digits, without the trailing zeros
        ("ultralytics", "AP", 0.0001),
        ("ultralytics", "class 1/P", 0.001),
        ("results.csv", "P", 0.00001),
        ("tensorflow 1", "AP", 1e-6),
    ],
)
def test_a_claim_has_the_digits_that_its_tool_keeps(name, claim, unit):
    units = {c.name: c.unit for one in read_log(SAMPLES[name][0]) for c in one.claims}
    assert units[claim] == pytest.approx(unit)


def test_each_line_of_a_summary_keeps_its_cap():
    rest = line("AP", "0.2", "0.50", cap=300) + line("AR", "0.3", cap=300)
    for first, caps in ("0.1", (100, 300)), ("-1.000", (300,)):
        (one,) = read_log(line("AP", first) + rest)
        assert (one.conventions, [claim.cap for claim in one.claims]) == (
            {"caps": caps},
            [100, None, None],
        )


@pytest.mark.parametrize(
    "damaged",
    [line("AP", "nan", "0.50"), line("AP", "0.2", "0.50")[:30], line("AP", "0.2", "0.30")],
)
def test_a_line_that_is_no_claim_is_named(damaged):
    (one,) = read_log(line("AP", "0.1") + damaged)
    assert (len(one.claims), len(one.left_out)) == (1, 1)


def test_a_table_that_ends_with_its_header_holds_no_claim():
    assert read_log("Evaluation results for bbox: \n| AP | AP50 | AP75 | APs |") == []


def test_a_log_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(read, "MOST_EVALUATIONS", 1)
    with pytest.raises(InputError, match="limit"):
        read_log(SAMPLES["results.csv"][0])


def damaged(rng):
    """Samples with pieces cut, repeated, or replaced by what a reader looks for."""
    tokens = [
        "\n",
        "\r",
        "|",
        " ",
        ",",
        '"',
        "\x00",
        "nan",
        "-1",
        "0",
        "1e99",
        "9" * 40,
        "٣",
        "all",
        ".",
    ]
    text = rng.choice(["", "{"]).join(
        rng.choice([*SAMPLES.values()])[0] for _ in range(rng.randint(1, 2))
    )
    text = as_notebook(text) if rng.random() < 0.1 else text
    for _ in range(rng.randint(1, 5)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 1, 3, 20])
        text = text[:start] + rng.choice([*tokens, "", text[start:end] * 50]) + text[end:]
    return text


def test_a_damaged_log_gives_claims_or_one_clear_error():
    rng, read_some = random.Random(0), 0
    for _ in range(2000):
        try:
            read_some += bool(read_log(damaged(rng)))
        except InputError as error:
            assert "notebook" in str(error)  # noqa: PT017
    assert read_some > 1000
