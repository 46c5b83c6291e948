"""``refmap report``, read as HTML. Expected values are derived in `write_coco`."""

import hashlib
import html
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import matplotlib
import pytest

from refmap.lookup import get_protocol
from refmap.report.page.analyses import usual_resamples
from tests.report.page.support import without_slow_parts
from tests.report.samples import (
    ODD_NAMES,
    commands,
    markup_of,
    section,
    svg_texts,
    text,
    write_coco,
    write_flawed,
    write_pictures,
    write_second_model,
)
from tests.scenes import scene


@pytest.fixture
def whole_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*arguments):
        run = cli("report", *arguments, "--resamples", 19, "--jobs", 1, "-o", "page.html")
        assert (run.exit_code, run.stdout) == (0, ""), run.stderr
        return Path("page.html").read_text("utf-8")

    return write


@pytest.fixture
def report(whole_report):
    with without_slow_parts():
        yield whole_report


def code(page, name):
    return html.unescape(re.search(f'<code id="{name}">(.*?)</code>', page, re.DOTALL)[1])


@pytest.mark.slow
def test_the_page_holds_the_numbers_and_where_they_came_from(whole_report, tmp_path):
    files = write_coco(tmp_path, ["cat"])
    page = whole_report(*files)
    assert f"AP {0.9 * 51 / 101:.6f}" in section(page, "metrics")
    assert "APs undefined" in section(page, "metrics")
    assert "from 19 resamples with seed 0" in section(page, "firmness")
    assert "few-resamples" in section(page, "firmness")
    protocols = section(page, "protocols")
    assert all(f" {name} " in protocols for name in ("voc2012", "yolov5", "darknet"))
    assert "coco-segm" not in protocols
    assert f"voc2007 {6 / 11:.6f} {6 / 11 - 51 / 101:+.4f}" in protocols
    assert f"coco {51 / 101:.6f} this one" in protocols
    assert "missed 2 +0.4950" in section(page, "errors")
    assert re.search(r"cat 0\.4545 missed 4 \S+ 0\.5050 0\.898 0\.667", section(page, "classes"))
    for path in files:
        assert hashlib.sha256(path.read_bytes()).hexdigest() in section(page, "reproduce")
    assert not re.search(r'(src|href)="(?!data:|#)|url\(|@import', page)


@pytest.mark.slow
def test_the_command_on_the_page_writes_the_same_bytes_whatever_matplotlib_is_set_to(
    whole_report, cli, tmp_path
):
    folder = Path("-it's $HOME & <co>")
    folder.mkdir()
    files = [f"./{path}" for path in write_coco(folder, ["a cat", "dog"])]
    changes = "--protocol", "voc2012", "--set", "classes=a cat", "--set", "ramp=true", "--exact"
    page = whole_report(*files, *changes)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        assert cli(*shlex.split(code(page, "command"))[1:]).exit_code == 0
    assert Path("report.html").read_bytes() == Path("page.html").read_bytes()

    Path("protocol.json").write_text(code(page, "protocol"))
    expected = replace(get_protocol("voc2012"), classes=("a cat",), ramp=True, arithmetic="exact")
    assert get_protocol("protocol.json") == expected
    assert "Set in every protocol: classes=a cat" in section(page, "protocols")
    assert "voc2012 with" in section(page, "protocols")
    assert not re.search(r"\.[A-Z][a-z]", text(page.partition("<body>")[2])), "sentences run on"


@pytest.mark.slow
def test_other_protocols_are_run_at_the_pages_own_threshold(whole_report, tmp_path):
    page = whole_report(*write_coco(tmp_path, ["cat"]), "--iou", 0.95)
    protocols = section(page, "protocols")
    assert "voc2007 0.000000" in protocols
    # The page's protocol is then coco as it is listed, and needs no second row.
    assert "coco 0.000000 this one" in protocols
    assert "coco with" not in protocols


def test_class_names_are_text_on_both_pages(report, tmp_path):
    truth, found = write_coco(tmp_path, ODD_NAMES)
    page, compared = report(truth, found), report(truth, found, "--against", found)
    assert "<script" not in page + compared
    for words in section(page, "classes"), section(page, "confusion"), section(compared, "classes"):
        assert all(name in words for name in ODD_NAMES)


def test_the_page_opens_with_the_three_costliest_errors_and_says_why_each_class_is_bad(
    report, tmp_path
):
    page = report(*write_flawed(tmp_path), "--protocol", "voc2012")
    # Each class is a fifth of the mean: the fixes gain it 3/4, 1/2 and 1/5.
    assert re.findall("<li><b>(.*?)</b>", page)[:3] == [
        "Missed objects cost 0.1500 of AP.",
        "Wrong classes cost 0.1000 of AP.",
        "Detections on the background cost 0.0400 of AP.",
    ]
    assert (
        "“confused” detected as “loose” (2 times). The class that loses most is confused"
        in section(page, "costs")
    )
    assert [text(summary) for summary in re.findall("<summary>(.*?)</summary>", page)] == [
        "lost, AP 0.2500. Missed objects cost 0.7500 of AP: 3 objects have no detection of their"
        " own, not even a loose one or one of another class.",
        "confused, AP 0.5000. Wrong classes cost 0.5000 of AP: 2 of its objects are detected as"
        " “loose”.",
        "haunted, AP 0.8000. Detections on the background cost 0.2000 of AP: 1 detection is near"
        " no object to find.",
        "good, AP 1.0000. No error lowers its AP.",
        "loose, AP 1.0000. No error lowers its AP.",
    ]
    assert "Image 3: 0 objects not found, 1 false positive" in section(page, "why")
    assert "confused loose 2" not in section(page, "confusion"), "the best F1 drops those scores"
    # The lowest true score is 0.41234, and nothing lies between it and 0.412.
    assert re.search(r"haunted 0.8000 background 4 \S+ 0.412 0.889", section(page, "classes"))


def test_a_class_that_only_the_stricter_thresholds_hurt_is_said_to_fit_loosely(report, tmp_path):
    page = report(*write_flawed(tmp_path))
    order = ["loose", "lost", "confused", "haunted", "good"]
    assert re.findall('<th class="name"><a [^>]*><bdi>(.*?)<', page)[:5] == order
    # It is a fifth of the mean, so 0.16 of AP, which is more than the 0.15 of the missed objects.
    first = re.search("<li><b>(.*?)</b>", page)[1]
    assert first == "A loose fit costs 0.1600 of AP."
    assert "loose, AP 0.2000. A loose fit costs 0.8000" in section(page, "why")
    assert commands(markup_of(page, "why"))[0].endswith("--class loose --iou 0.6")


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.slow
def test_every_command_on_the_page_runs_as_written(report, cli):
    (folder := Path("-it's $HOME")).mkdir()
    truth, found = write_coco(folder, ["-a 'cat'", "tab\there $(echo)"])
    found.write_text(json.dumps([{**one, "score": 0.5} for one in json.loads(found.read_text())]))
    page = report(f"./{truth}", f"./{found}", "--protocol", "voc2012", "--set", "ramp=true")
    lines = commands(page)
    assert {command.split()[1] for command in lines} == {"explain", "plot", "errors", "firmness"}
    assert text(page).count("refmap ") == len(lines) + 2  # the page's own, and the version
    for command in lines:
        # The shell only splits the words, so that the command can run in this process.
        words = subprocess.run(
            ["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True
        )
        run = cli(*words.stdout.decode().split("\0")[1:-1])
        assert run.exit_code == 0, (command, run.stderr)
        assert "ramp=true" in command


def test_the_image_files_are_on_the_page_once_each_unless_refused_or_unreadable(report, tmp_path):
    files = *write_flawed(tmp_path), "--image-sizes", write_pictures(tmp_path / "pictures")
    damaged = tmp_path / "pictures/4.png"
    damaged.write_bytes(damaged.read_bytes()[:80])
    page = report(*files, "--protocol", "voc2012")
    assert page.count("data:image/jpeg") == 2  # images 2 and 3; the first has no error
    assert "1 image file could not be read" in section(page, "why")
    assert "data:image/jpeg" not in report(*files, "--protocol", "voc2012", "--no-pictures")


def test_a_page_without_detections_reports_zeros(report, tmp_path):
    page = report(*write_coco(tmp_path, ["cat", "dog"], detections=False))
    assert "AP 0.000000" in section(page, "metrics")
    assert "missed 8" in section(page, "errors")


@pytest.mark.slow
def test_a_page_without_ground_truth_says_why_ap_is_undefined(whole_report, tmp_path):
    page = whole_report(*write_coco(tmp_path, ["cat", "dog"], truths=False))
    assert "AP is undefined, because no class has ground truth" in section(page, "firmness")
    assert not re.search(r"\b(None|nan)\b", text(page))


@pytest.mark.slow
def test_a_page_of_normalised_boxes_says_what_needs_the_image_sizes(whole_report):
    for folder, row in ("labels", "0 0.5 0.5 0.2 0.2"), ("found", "0 0.5 0.5 0.2 0.2 0.9"):
        Path(folder).mkdir()
        Path(folder, "a.txt").write_text(row)
    page = whole_report("labels", "found")
    assert "the image sizes are not known: APs, APm, APl" in section(page, "metrics")
    assert "Undefined for voc2007, voc2012" in section(page, "protocols")


@pytest.mark.parametrize(
    ("output", "message"),
    [("", "cannot be written"), ("a.pdf", "name in .html")],
)
def test_an_output_that_cannot_hold_the_page_is_refused(cli, tmp_path, output, message):
    files = write_coco(tmp_path, ["cat"])
    before = files[0].read_bytes()
    run = cli("report", *files, "-o", tmp_path / output)
    assert (run.exit_code, files[0].read_bytes()) == (2, before)
    assert message in run.stderr


def test_a_large_run_gets_fewer_resamples():
    assert usual_resamples(scene(([], []), classes=80)) == 1000
    assert usual_resamples(scene(([], []), classes=1200)) == 200


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_a_file(cli, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.html")
    assert cli("report", *write_coco(tmp_path, ["cat"]), "-o", pipe).exit_code == 2
    assert pipe.is_fifo()


def test_the_page_tells_the_objects_to_find_from_those_in_the_files(report, tmp_path):
    truth, found = write_coco(tmp_path, ["cat"])
    assert "4 objects, 4 detections" in text(report(truth, found))
    content = json.loads(truth.read_text())
    content["annotations"][0]["iscrowd"] = 1
    truth.write_text(json.dumps(content))
    assert "4 objects (3 to find), 4 detections" in text(report(truth, found))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "method"), [("coco", "scores from 0.412"), ("ultralytics", "scores above 0.25")]
)
def test_the_command_under_the_confusion_matrix_draws_that_matrix(
    report, cli, tmp_path, protocol, method
):
    confusion = markup_of(report(*write_flawed(tmp_path), "--protocol", protocol), "confusion")
    (command,) = commands(confusion)
    assert cli(*shlex.split(command)[1:-1], "confusion.svg").exit_code == 0
    drawn = svg_texts(Path("confusion.svg").read_bytes())
    assert method in text(confusion)
    assert method in " ".join(drawn)
    matrix = confusion.partition("</table>")[0]
    assert [line for line in drawn if line.isdigit()] == re.findall(r">(\d+)</td>", matrix)


@pytest.mark.slow
def test_the_page_of_two_models_shows_every_row_and_verdict_that_diff_prints(report, cli, tmp_path):
    files, second = write_flawed(tmp_path), write_second_model(tmp_path)
    Path("tags.csv").write_text("image,light\n1,day\n2,day\n3,night\n4,night\n")
    options = "--slice", "tags.csv", "--metric", "AP50"
    page = report(*files, "--against", second, *options)
    printed = cli("diff", *files, second, *options, "--resamples", 19, "--jobs", 1).stdout
    assert text(printed.partition("\n\n")[0]) in section(page, "verdict")
    words = re.sub(" (to|better|worse) ", " ", text(page.partition("<main>")[2]))
    rows = [line.split() for line in printed.splitlines() if re.match(r"\S+  .*\d", line)]
    assert len(rows) == 8 + 5 + 1 + 2 + 4 + 6  # metrics, classes, sizes, slices, images, errors
    for name, *cells in rows:
        if name.isdigit():
            assert f"Image {name}: {cells[0]} won, {cells[1]} lost" in words
        else:
            cells = [cell for cell in cells if cell not in ("better", "worse")]
            assert " ".join([name, *cells]) in words
    assert cli(*shlex.split(code(page, "command"))[1:]).exit_code == 0
    assert Path("report.html").read_text("utf-8") == page


def test_the_page_does_not_replace_the_second_models_file(cli, tmp_path):
    truth, found = write_coco(tmp_path, ["cat"])
    second = shutil.copy(found, tmp_path / "second.html")
    assert cli("report", truth, found, "--against", second, "-o", second).exit_code == 2
    assert Path(second).read_bytes() == found.read_bytes()
