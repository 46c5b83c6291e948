"""Ultralytics' own validation runs, from the files that they left on disk."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from refmap import load
from refmap.analysis.ultralytics.best_f1 import best_f1
from refmap.analysis.ultralytics.frame import as_scored
from refmap.analysis.ultralytics.releases import release
from refmap.analysis.ultralytics.saved_files import ranges
from refmap.kernel.evaluate import evaluate
from refmap.protocols import PROTOCOLS

RUNS = Path(__file__).parent / "recorded-runs"
NAMES = {"P": "P", "R": "R", "F1": "F1", "mAP50": "AP50", "mAP75": "AP75", "mAP50-95": "AP"}


def load_run(version, saved="predictions.json"):
    folder = RUNS / f"ultralytics-{version}"
    printed = json.loads((folder / "expected.json").read_text())
    rules = release("ultralytics", version)
    dataset = load(folder / "dataset/data.yaml", folder / "run" / saved, ultralytics_labels=True)
    protocol = PROTOCOLS[rules.protocol].protocol
    return SimpleNamespace(dataset=dataset, protocol=protocol, release=rules, printed=printed)


@pytest.fixture(scope="module", params=["8.3.48", "8.3.253", "8.4.190"])
def run(request):
    return load_run(request.param)


def recorded(figures):
    rows = {"all": figures, **figures["per_class"]}
    return {(k, NAMES[m]): row[m] for k, row in rows.items() for m in NAMES if m in row}


def flat(values):
    rows = {"all": values.metrics, **values.per_class}
    return {(name, metric): value for name, row in rows.items() for metric, value in row.items()}


def assert_gives(dataset, run, figures, tolerance):
    result = evaluate(dataset, run.protocol)
    table, expected = best_f1(result), recorded(figures)
    values = flat(result) | flat(table)
    assert round(table.confidence * 999) == figures["f1_grid_index"]
    for key, value in expected.items():
        assert values[key] == pytest.approx(value, abs=1e-9 if "AP" in key[1] else tolerance), key


@pytest.mark.clause("ultralytics.curves", "ultralytics.best-f1", "ultralytics.confusion")
def test_the_files_give_what_a_second_implementation_got_from_them(run):
    assert_gives(run.dataset, run, run.printed["rescored_from_saved_files"], 1e-6)


@pytest.mark.clause("ultralytics.frame")
def test_the_resized_frame_is_all_that_separates_the_files_from_a_run_that_clips_first():
    run = load_run("8.3.48")
    assert_gives(as_scored(run.dataset, run.release), run, run.printed, 1e-4)  # scores are rounded


@pytest.mark.clause("ultralytics.ranges")
@pytest.mark.parametrize("ap50_fits", [False, True])
@pytest.mark.parametrize("saved", ["predictions.json", "labels"])
def test_every_printed_number_lies_in_its_range(run, saved, ap50_fits):
    run = load_run(run.printed["ultralytics"], saved)
    classes = run.dataset.classes if ap50_fits else ()
    found = flat(ranges(run.dataset, run.protocol, run.release, ap50_fits=classes))
    for key, value in recorded(run.printed).items():
        assert found[key].low - 1e-9 <= value <= found[key].high + 1e-9, key


def test_a_wrong_number_lies_outside(run):
    found = flat(ranges(run.dataset, run.protocol, run.release, ap50_fits=run.dataset.classes))
    for key, value in recorded(run.printed).items():
        if key[1] in ("P", "R", "AP50"):  # one unit of the last printed digit
            assert value - 0.001 < found[key].low <= found[key].high < value + 0.001, key
        elif run.release.clips_first:
            assert value - 0.002 < found[key].low <= found[key].high < value + 0.002, key
    assert found["all", "AP"].high < run.printed["mAP50-95"] + 0.02
