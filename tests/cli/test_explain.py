"""``refmap explain`` and ``refmap errors``, as a user runs them."""

import csv
import json
import re
from fractions import Fraction

import pytest

from refmap.conventions import data_needed
from refmap.protocols import PROTOCOLS
from refmap.report.terminal.explain.explanation import MOST_CLASSES, MOST_ROWS

BOX, ELSEWHERE = [0, 0, 10, 10], [500, 500, 10, 10]
ONE_OF_EACH_INTEGRATION = {
    (tool.protocol.integration, tool.protocol.ramp): name
    for name, tool in PROTOCOLS.items()
    if not data_needed(tool.protocol)
}


@pytest.fixture
def files(tmp_path):
    """Write COCO files of two images. A row is (image, class, box), and a detection has a score."""

    def write(truths, detections, names=("cat",)):
        def record(image, label, box):
            return {"image_id": image, "category_id": label + 1, "bbox": box}

        truth = {
            "images": [{"id": 1}, {"id": 2}],
            "categories": [{"id": k + 1, "name": name} for k, name in enumerate(names)],
            "annotations": [{"id": i + 1, **record(*row)} for i, row in enumerate(truths)],
        }
        found = [{**record(*row[:3]), "score": row[3]} for row in detections]
        for name, content in [("truth.json", truth), ("found.json", found)]:
            (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / "truth.json", tmp_path / "found.json"

    return write


def in_a_row(files, truths, found):
    boxes = [[20 * i, 0, 10, 10] for i in range(truths)]
    return files([(1, 0, b) for b in boxes], [(1, 0, b, 0.9) for b in boxes[:found]])


def printed_table(text, first_header):
    """The first table whose header starts so, cut into cells at the rule below the header."""
    header, rule, *lines = re.search(rf"^{first_header} .*\n-.*\n(.+\n)+", text, re.MULTILINE)[
        0
    ].splitlines()
    spans = [slice(*dashes.span()) for dashes in re.finditer("-+", rule)]
    return [{header[s].strip(): line[s].strip() for s in spans} for line in lines]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("protocol", "published"), [("voc2012", "24.57%"), ("voc2007", "26.84%")])
def test_padillas_numbers_can_be_redone_from_the_printed_tables(cli, data, protocol, published):
    folders = data / "padilla-7/groundtruths", data / "padilla-7/detections"
    layout = "--truth-boxes", "xywh", "--detections-boxes", "xywh"
    text = cli("explain", *folders, *layout, "--protocol", protocol, "--iou", 0.3).stdout

    truths = int(re.search(r"(\d+) objects to find", text)[1])
    points, found = [], 0
    for rank, row in enumerate(printed_table(text, "rank"), start=1):
        found += row["outcome"] == "TP"
        points.append((Fraction(found, truths), Fraction(found, rank)))
        assert (row["recall"], row["precision"]) == tuple(f"{float(x):.4f}" for x in points[-1])
    if protocol == "voc2012":
        levels = [Fraction(i + 1, truths) for i in range(truths)]
    else:
        levels = [Fraction(i, 10) for i in range(11)]
    heights = [max((p for r, p in points if r >= level), default=0) for level in levels]
    from_detections = sum(heights) / len(levels)

    terms = printed_table(text, "recall")
    assert sum(Fraction(t["weight"]) * Fraction(t["envelope"]) for t in terms) == from_detections
    assert f"{float(from_detections):.2%}" == published
    assert f"AP is the sum of the terms: {float(from_detections):.6f} ({published})" in text


@pytest.mark.parametrize("exact", [[], ["--exact"]])
@pytest.mark.parametrize("ramp", ["false", "true"])
@pytest.mark.parametrize("integration", ["all-point", "11-point", "101-point", "trapezoid"])
def test_the_printed_terms_multiply_out_and_sum_to_the_printed_ap(
    cli, files, integration, ramp, exact
):
    boxes = [[20 * i, 0, 10, 10] for i in range(7)]
    found = [boxes[0], ELSEWHERE, boxes[1], boxes[2], ELSEWHERE]
    paths = files([(1, 0, b) for b in boxes], [(1, 0, b, 1 - i / 9) for i, b in enumerate(found)])
    settings = "--set", f"integration={integration}", "--set", f"ramp={ramp}", "--iou", 0.5, *exact
    text = cli("explain", *paths, *settings).stdout
    ap = json.loads(cli("evaluate", *paths, *settings, "--json").stdout)["metrics"]["AP"]
    products = [
        Fraction(t["weight"]) * Fraction(t["envelope"]) for t in printed_table(text, "recall")
    ]
    assert float(sum(products)) == pytest.approx(ap, abs=5e-7)  # heights have six decimals
    assert f"AP is the sum of the terms: {ap:.6f}" in text


def test_a_level_that_floating_point_misses_is_pointed_out(cli, files):
    paths = in_a_row(files, truths=5, found=3)
    remark = (
        "computes the recall level 0.6 as 0.6000000000000001, so a recall of exactly 0.6\n"
        "does not reach it. That moves its height from 1.000000 to 0.000000"
    )
    assert remark in cli("explain", *paths, "--protocol", "voc2007").stdout
    exactly = cli("explain", *paths, "--protocol", "voc2007", "--exact").stdout
    assert "Floating point" not in exactly
    assert "exactly 7/11" in exactly
    short_of_it = cli("explain", *in_a_row(files, truths=10, found=2), "--protocol", "voc2007")
    assert "Floating point" not in short_of_it.stdout


def test_a_long_reason_is_wrapped_so_that_a_page_shows_all_of_it(cli, files):
    paths = files([(1, 0, BOX), (1, 0, [1, 0, 10, 10])], [(1, 0, BOX, 0.9), (1, 0, BOX, 0.8)])
    text = cli("explain", *paths, "--protocol", "voc2012").stdout
    assert max(map(len, text.splitlines())) <= 100
    reasons = " ".join(row["reason"] for row in printed_table(text, "detection"))
    assert (
        "by detection 1; object 2 is unmatched, but only the best is tried [matching.best]"
        in reasons
    )


def test_the_threshold_that_is_shown_is_named(cli, files):
    paths = in_a_row(files, truths=1, found=1)
    for command in ("explain", "errors"):
        assert "IoU threshold 0.5, the lowest of the protocol's 10" in cli(command, *paths).stdout
        assert "IoU threshold 0.75\n" in cli(command, *paths, "--iou", 0.75).stdout
        assert "area range s, from 0 to 1024" in cli(command, *paths, "--size", "s").stdout


def test_long_text_says_what_it_leaves_out_and_exports_are_complete(cli, files, tmp_path):
    count = MOST_ROWS + 10
    paths = in_a_row(files, truths=2 * count, found=count)
    text = cli("explain", *paths).stdout
    assert len(printed_table(text, "rank")) == MOST_ROWS
    assert f"The first {MOST_ROWS} of {count} detections. --all" in text
    assert f"The first {MOST_ROWS} of {count} objects. --all" in text
    assert len(printed_table(cli("explain", *paths, "--all").stdout, "rank")) == count
    assert cli("explain", *paths, "--csv", tmp_path / "all.csv").stdout == text
    assert len(read_csv(tmp_path / "all.csv")) == 3 * count
    (one,) = json.loads(cli("explain", *paths, "--json").stdout)["classes"]
    assert (len(one["detections"]), len(one["truths"])) == (count, 2 * count)


def test_many_classes_are_summed_up_until_one_is_chosen(cli, files):
    names = [f"c{k}" for k in range(MOST_CLASSES + 1)]
    paths = files([(1, k, BOX) for k in range(len(names))], [(1, 0, BOX, 0.9)], names)
    text = cli("explain", *paths).stdout
    assert "== Class" not in text
    assert "--class NAME shows one" in text
    assert cli("explain", *paths, "--class", "c1").stdout.count("== Class") == 1
    assert cli("explain", *paths, "--all").stdout.count("== Class") == len(names)


def test_one_image_keeps_the_ranks_of_the_whole_class(cli, files):
    paths = files([(2, 0, BOX)], [(1, 0, BOX, 0.9), (2, 0, BOX, 0.8)])
    (row,) = printed_table(cli("explain", *paths, "--image", 2).stdout, "rank")
    assert (row["rank"], row["outcome"], row["precision"]) == ("2", "TP", "0.5000")


def test_the_operating_point_is_the_best_unless_a_score_is_given(cli, files):
    paths = files([(1, 0, BOX)], [(1, 0, BOX, 0.9), (2, 0, BOX, 0.4)])
    assert "at least 0.9, which gives the best overall F1" in cli("explain", *paths).stdout
    document = json.loads(cli("explain", *paths, "--score", 0.4, "--json", "--exact").stdout)
    assert document["format"] == "refmap-explanation"
    assert document["operating_points"]["per_class"]["cat"]["f1"] == 2 / 3


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_a_name_that_starts_a_formula_stays_text(cli, files, tmp_path, name):
    paths = files([(1, 0, BOX)], [(1, 0, BOX, -0.5), (1, 1, BOX, 1)], [name, '猫, "b"'])
    cli("explain", *paths, "--exact", "--csv", tmp_path / "out.csv")
    detection, truth, other = read_csv(tmp_path / "out.csv")
    assert (detection["class"], truth["class"], other["class"]) == (f"'{name}",) * 2 + ('猫, "b"',)
    assert (detection["score"], detection["precision"], truth["box_3"]) == ("-0.5", "1.0", "10.0")


def test_a_name_cannot_steer_the_terminal_through_an_explanation(cli, files):
    paths = files([(1, 0, BOX)], [(1, 0, BOX, 0.5)], ["\x1b[2J"])
    for command in ("explain", "errors"):
        assert "\x1b" not in cli(command, *paths).stdout


@pytest.mark.parametrize("protocol", ONE_OF_EACH_INTEGRATION.values())
@pytest.mark.parametrize(
    ("truths", "found"), [([], []), ([(1, 0, BOX)], []), ([], [(1, 0, BOX, 1)])]
)
def test_files_without_boxes_are_explained(cli, files, protocol, truths, found):
    for command in (["explain"], ["explain", "--image", 2], ["errors"]):
        assert cli(*command, *files(truths, found), "--protocol", protocol).exit_code == 0


def test_errors_are_printed_and_exported(cli, files):
    # The example of errors.totals: a localisation error, and then a hit.
    other = [50, 0, 10, 10]
    paths = files([(1, 0, BOX), (1, 0, other)], [(1, 0, [0, 0, 10, 4], 0.9), (1, 0, other, 0.8)])
    arguments = "errors", *paths, "--protocol", "tutorial"
    row = printed_table(cli(*arguments).stdout, "error")[0]
    assert (row["error"], row["count"], row["AP gain"]) == ("localisation", "1", "+0.750000")
    document = json.loads(cli(*arguments, "--json", "--background", 0.45).stdout)
    assert (document["format"], document["ap"]) == ("refmap-errors", 0.25)
    assert document["kinds"]["background"] == {"count": 1, "gain": 0.25}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "--class", "cats"], "no class 'cats'; use names such as 'cat'"),
        (["explain", "--image", "9"], "no image '9'"),
        (["explain", "--score", "nan"], "give a finite number"),
        (["explain", "--size", "s", "--protocol", "voc2007"], "it has none"),
        (["explain", "--csv", "no/such/folder.csv"], "cannot be written"),
        (["explain", "--csv", "truth.json"], "one of the inputs"),
        (["errors", "--background", "0"], "above 0 and at most 1"),
    ],
)
def test_a_bad_option_gives_one_message(cli, files, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    done = cli(*arguments, *in_a_row(files, truths=1, found=1))
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_false_positives_alone_are_not_said_to_go_uncounted(cli, files):
    paths = files([(1, 0, BOX)], [(1, 0, ELSEWHERE, 0.9)])
    text = cli("explain", *paths, "--protocol", "voc2012").stdout
    assert printed_table(text, "rank")[0]["outcome"] == "FP"
    assert "No detection is a true positive, so recall stays at 0" in text


def test_errors_that_cannot_occur_and_gains_that_are_undefined_are_explained(cli, files):
    paths = in_a_row(files, truths=1, found=0)
    assert "undefined where no object is left to find" in cli("errors", *paths).stdout
    assert "no error can be" in cli("errors", *paths, "--iou", 0.05).stdout
    usual = cli("errors", *in_a_row(files, truths=1, found=1)).stdout
    assert "undefined" not in usual
    assert "no error can be" not in usual


@pytest.mark.parametrize("option", ["--image-set", "--names", "--image-sizes", "--protocol"])
def test_the_csv_replaces_no_file_that_is_read(cli, files, tmp_path, option):
    paths, kept = in_a_row(files, truths=1, found=1), tmp_path / "kept.csv"
    before = cli("protocols", "coco").stdout
    kept.write_text(before)
    done = cli("explain", *paths, option, kept, "--csv", kept)
    assert (done.exit_code, kept.read_text()) == (2, before)
    assert "one of the inputs" in done.stderr
