"""The reader by names of metrics. A sample's claims follow from its text."""

import json
import random

import pytest

from refmap.formats.logs.read import read_log
from refmap.formats.logs.typed import read_typed

STATS = [0.41, 0.62, 0.43, 0.24, 0.45, -1.0, 0.31, 0.52, 0.53, 0.34, 0.55, -1.0]
TWELVE = "AP=0.41 AP50=0.62 AP75=0.43 APs=0.24 APm=0.45 APl=-1 AR1=0.31 AR10=0.52 AR100=0.53"
TWELVE += " ARs=0.34 ARm=0.55 ARl=-1"


def claimed(text, classes=("cat", "traffic light")):
    """Each evaluation as its task, if it has one, and its values on the scale of 0 to 1."""
    return [
        " ".join(
            [
                *filter(None, [one.task]),
                *(f"{c.name}={-1 if c.value is None else c.value:g}" for c in one.claims),
            ]
        )
        for one in read_log(text, classes)
    ]


SAMPLES = {
    "flat JSON": (
        '{"mAP50": 0.518, "mAP50-95": 0.355, "Recall": 0.5}',
        "AP50=0.518 AP=0.355 R=0.5",
    ),
    "results_dict": (
        "{'metrics/precision(B)': np.float64(0.7), 'metrics/mAP50(B)': np.float64(0.6),"
        " 'metrics/mAP50(M)': 0.5, 'fitness': 0.9}",
        "box P=0.7 AP50=0.6",
        "mask AP50=0.5",
    ),
    "nested JSON": (
        '{"overall": {"AP50": 60.5}, "per_class": {"cat": {"AP50": 70.1}, "emu": {"AP50": 0.9}},'
        ' "best": {"AP50": 61.0}, "label_map": {"cat": 1}}',
        "AP50=0.605 cat/AP50=0.701 emu/AP50=0.009",
        "AP50=0.61",
    ),
    "JSON rows of classes": (
        '[{"class": "emu", "AP50": 0.7}, {"class": "all", "AP50": 0.6}]',
        "AP50=0.6 emu/AP50=0.7",
    ),
    "trainer state": (
        '{"best_metric": 0.3, "log_history": [{"loss": 2.0}, {"eval_map": 0.31,'
        ' "eval_map_50": 0.52, "eval_map_emu": 0.2, "eval_mar_100_emu": 0.4}]}',
        "AP=0.31 AP50=0.52 emu/AP=0.2 emu/AR100=0.4",
    ),
    "torchmetrics": (
        "{'classes': tensor([ 2,  3], dtype=torch.int32),\n 'map': tensor(0.3814),\n"
        " 'map_50': tensor(1.),\n 'map_per_class': tensor([0.1000,\n  0.6347]),\n"
        " 'mar_large': tensor(-1.)}",
        "AP=0.3814 AP50=1 ARl=-1",
    ),
    "the trainer's summary": (
        "  eval_map         =     0.31\n  eval_map_emu     =      0.2\n"
        "  eval_mar_100_emu =      0.4\n",
        "mAP=0.31 emu/mAP=0.2 emu/AR100=0.4",
    ),
    "a threshold before dots": ("mAP @ IoU=0.50........ 0.61\n", "AP50=0.61"),
    "a bar in a cell of HTML": (
        "<tr><th>box AP</th><th>url</th></tr>\n<tr><td>42.0</td><td>model | logs</td></tr>",
        "box AP=0.42",
    ),
    "bold values": ("Recall **0.88** · mAP@50 **0.91** · AP: 0.5\n", "R=0.88 AP50=0.91 AP=0.5"),
    "lightning": (
        "┃ Test metric ┃ DataLoader 0 ┃\n┡━━━━╇━━━━┩\n│ test_map │ 0.25 │\n│ test_map_50 │ 0.5 │",
        "AP=0.25 AP50=0.5",
    ),
    "DETR": (
        "\n".join(
            json.dumps({"train_loss": 9.5, f"test_coco_eval_{task}": STATS})
            for task in ("bbox", "masks")
        ),
        f"box {TWELVE}",
        f"mask {TWELVE}",
    ),
    "YAML": ("bbox:\n  AP: 41.0\nsegm:\n  AP: 36.5\n", "box AP=0.41", "mask AP=0.365"),
    "CSV": ('model,mAP@0.5,F1\n"a, b",0.5,0.4\nc,0.6,\n', "AP50=0.5 F1=0.4", "AP50=0.6"),
    "CSV with decimal commas": ("model;AP50;AP\na;0,5;0,3\n", "AP50=0.5 AP=0.3"),
    "Markdown": (
        "| Model | size | mAP<br>50-95 | Precision (%) |\n|:--|--|--|--|\n"
        "| n | 640 | **37.3** | 0.9 |\n| s | 640 | 44.9 ± 0.2 | - |\n",
        "AP=0.373 P=0.009",
        "AP=0.449",
    ),
    "metrics down the side": (
        "| Metric | Box | Mask |\n|-|-|-|\n| mAP@0.5 | 91.2% | 0.8 |\n| Recall | 0.7 | 0.6 |\n",
        "box AP50=0.912 R=0.7",
        "mask AP50=0.8 R=0.6",
    ),
    "rows of classes": (
        "Class | Instances | mAP50\n--- | --- | ---\n**All** | 9 | 0.6\nemu | 4 | 0.7\n",
        "AP50=0.6 emu/objects=4 emu/AP50=0.7",
    ),
    "rows of known classes": (
        "name      AP50\nCat       0.5\ntraffic_light  0.7\nmean      0.6\n",
        "AP50=0.6 cat/AP50=0.5 traffic light/AP50=0.7",
    ),
    "HTML": (
        "<table><thead>\n<tr>\n<th>Epoch</th>\n<th>Map 50</th>\n</tr>\n</thead><tbody>\n"
        "<tr><td>1</td><td>0.25</td></tr></tbody></table>",
        "AP50=0.25",
    ),
    "LaTeX": (
        "Method & AP & AP$_{50}$ \\\\\n\\midrule\nOurs & \\textbf{42.0} & 62.4 \\\\\n",
        "AP=0.42 AP50=0.624",
    ),
    "a list": (
        "## Val\n- **mAP@0.5:0.95**: 0.41\n- **Mean Average Precision (IoU=0.5):** 60%\n"
        "## Test\n- Recall: 0.3\n- mAP75 = 0.2\n",
        "AP=0.41 AP50=0.6",
        "R=0.3 AP75=0.2",
    ),
    "a log": (
        "12:00:01 INFO epoch 1: mAP50: 0.5, mAP50-95: 0.3\n"
        "12:00:02 INFO best mAP50=0.7 mAP50-95=0.4\n"
        "12:09:01 INFO epoch 2: mAP50: 0.6, mAP50-95: 0.35\n",
        "AP50=0.5 AP=0.3",
        "AP50=0.7 AP=0.4",
        "AP50=0.6 AP=0.35",
    ),
    "lines of classes": (
        "cat AP: 0.5\nClass: emu, AP: 0.7\nAP: 0.6\n",
        "AP=0.6 cat/AP=0.5 emu/AP=0.7",
    ),
    "a heading of a class": ("Class: emu\nAP50: 0.7\n\nAP50: 0.6\n", "AP50=0.6 emu/AP50=0.7"),
    "Padilla's file": (
        "Class: emu\nAP: 50.00%\nPrecision: ['1.00']\nRecall: ['0.50']\n\n\nmAP: 50.00%",
        "box mAP=0.5 emu/mAP=0.5",
    ),
    "Padilla's console": ("AP: 24.57% (emu)\nmAP: 24.57%\n", "box mAP=0.2457 emu/mAP=0.2457"),
    "PaddleDetection on VOC": (
        "INFO: Per-category of VOC AP: \n+--+\n| category | AP |\n+--+\n| emu | 0.848 |\n+--+\n"
        "INFO: per-category PR curve has output\nINFO: mAP(0.50, 11point) = 84.84%\n",
        "box AP50=0.8484 emu/AP50=0.848",
    ),
    "PaddleDetection on COCO": (
        " (AP) @[ IoU=0.50:0.95 | area= all | maxDets=100 ] = 0.935\n"
        "INFO: Per-category of bbox AP: \n+--+\n| category | AP |\n+--+\n| emu | 0.935 |\n+--+\n",
        "box AP=0.935 emu/AP=0.935",
    ),
    "YOLOX on VOC": (
        "Eval IoU : 0.50\nAP for emu = 0.8901\nMean AP = 0.8901\nEval IoU : 0.55\n"
        "map_5095: 0.542473\nmap_50: 0.890143\n",
        "box AP=0.542473 AP50=0.890143 emu/AP50=0.8901",
    ),
    "the summary of a Weights & Biases run": (
        "wandb: Run summary:\nwandb:   metrics/mAP50(B) 0.697\nwandb:  metrics/mAP50-95(B) 0.505\n"
        "wandb:       train/box_loss 0.02\n",
        "box AP50=0.697 AP=0.505",
    ),
    "YOLOX on COCO": (
        " (AP) @[ IoU=0.50:0.95 | area= all | maxDets=100 ] = 0.430\nper class AP:\n"
        "| class | AP | class | AP |\n|:--|:--|:--|:--|\n| cat | 52.943 | emu | 33.058 |\n",
        "box AP=0.43 cat/AP=0.52943 emu/AP=0.33058",
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_its_claims(name):
    text, *expected = SAMPLES[name]
    assert claimed(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "We report mAP@0.5:0.95 and mAP@0.5.\nmAP@0.5:0.95\nmAP@0.5\nAP at 0.5\n",
        "Released Mar 10: 2 models. Updated Apr: 12\nheap: 0.5\nroadmap: 1.5\n",
        '{"precision": 0.9, "recall": 0.8, "map_size": 0.5, "label_map": {"cat": 1}}',
        "| Model | AP 3D | AP50 small |\n|--|--|--|\n| a | 0.5 | 0.3 |\n",
        "| Model | mAP50 |\n|--|--|\n| a | ~0.6-0.7 |\n| b | 640 |\n",
        "mAP50: 0.6-0.7\n",
        "It raises mAP by **3.2** points, and the AP at IoU **0.5** too.\nmAP by 3.2\n",
        "mAP50: 0.95+\nmAP75: 0.6~0.7\n",
    ],
)
def test_what_is_not_clearly_a_metric_and_its_value_is_not_read(text):
    assert claimed(text) == []


def test_a_word_that_may_be_the_task_or_a_class_is_not_guessed():
    assert claimed("Mask AP: 0.5\n", classes=["mask"]) == []


def test_an_evaluation_says_what_was_taken_from_where():
    (one,) = read_log('{"log_history": [{"loss": 1}, {"eval_map_50": 0.52, "eval_map_3d": 0.1}]}')
    assert (one.place, one.taken) == ("$.log_history[1]", "log_history/eval_map_50 as AP50 0.52")
    assert "eval_map_3d" in one.left_out[0]
    assert [one.place for one in read_log("text\n\nm,AP\na,0.5\nb,0.6\n")] == ["line 4", "line 5"]


def test_the_place_in_a_notebook_is_its_cell():
    cells = [{"source": ["text\n"] * 9}, {"outputs": [{"text": ["one\n", "mAP50: 0.5"]}]}]
    cells.append({"outputs": [{"data": {"text/plain": ["{'map_50': tensor(0.6000)}"]}}]})
    cells = [{"cell_type": "code"} | cell for cell in cells]
    evaluations = read_log(json.dumps({"cells": cells}, indent=1))
    assert [one.place for one in evaluations] == ["cell 2", "cell 3"]


def test_results_with_a_class_called_cells_are_no_notebook():
    results = json.dumps({"mAP50": 0.5, "per_class": {"cells": {"AP50": 0.4}}})
    assert claimed(results, ["cells"]) == ["AP50=0.5 cells/AP50=0.4"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("AR@100 small", ["ARs=0.25"]),
        ("AR@20 medium", ["ARm=0.25"]),
        ("AR@1000 large", ["ARl=0.25"]),
        ("AR@10 small", []),
        ("AR50 medium", []),
    ],
)
def test_recall_in_an_area_range_is_read_only_at_the_largest_max_detections(name, read):
    assert claimed(json.dumps({"mAP50": 0.5, name: 0.25})) == [" ".join(["AP50=0.5", *read])]


SPELLINGS = {
    ("AP", None): "mAP50-95|mAP@0.5:0.95|mAP@[.5:.95]|map_5095|AP|"
    "mAP_0.5:0.95|mAP 50\u201395|mAP50:95",
    ("AP50", None): "mAP50|mAP@0.5|mAP@.5|AP@IoU=0.50|eval_map_50|val/mAP_0.5|mAP@50|Map 50|AP_50",
    ("APs", None): "APs|AP_S|map_small|mAP (small)",
    ("AP", 0.4): "mAP@0.4|AP40|mAP@IoU=0.40|map_40",
}


@pytest.mark.parametrize("meaning", SPELLINGS, ids=str)
def test_every_spelling_in_every_form_gives_the_same_claim(meaning):
    evaluations = []
    for name in SPELLINGS[meaning].split("|"):
        evaluations += read_typed([f"{name}=0.4120"], classes=())
        for text in '{{"{}": 0.4120}}', "{}: 0.4120\n", "m,{}\na,0.4120\n", "|m|{}|\n|a|0.4120|\n":
            (one,) = read_log(text.format(name))
            evaluations.append(one)
    ((claims, tool, thresholds),) = {
        (one.claims, one.tool, one.conventions.get("thresholds")) for one in evaluations
    }
    assert (claims[0].metric, thresholds and thresholds[0], tool) == (*meaning, None)


def test_damaged_text_gives_only_values_that_a_metric_can_have():
    rng, texts, read = random.Random(0), [text for text, *_ in SAMPLES.values()], 0
    for _ in range(300):
        text = rng.choice(texts)
        for _ in range(3):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice('\n|,"{}[]:&*-9. ') + text[at + rng.randrange(3) :]
        for one in read_log(text, ["cat"]):
            read += 1
            assert one.tool or all(-1 <= (c.value or 0) <= 1 or c.unit == 1 for c in one.claims)
    assert read > 150
