"""``refmap audit``, on numbers that their authors published or that pycocotools printed."""

import json

import pytest
from click.testing import CliRunner

from refmap.cli import refmap

SUMMARY = """
 Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.252
 Average Precision  (AP) @[ IoU=0.50:0.95 | area=medium | maxDets=100 ] = -1.000
 Average Recall     (AR) @[ IoU=0.50:0.95 | area=   all | maxDets=  1 ] = 0.000
 Average Recall     (AR) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.500
"""


@pytest.fixture
def id_zero(request):
    folder = request.config.rootpath / "tests/golden/cases/annotation-id-zero"
    return str(folder / "gt.json"), str(folder / "dt.json")


def test_cartuchos_number_is_that_of_voc2012(cli, data):
    files = data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results"
    run = cli("audit", *files, "--claim", "31.05", "--json", "--jobs", 1)
    found = json.loads(run.stdout)
    first = found["matches"][0]
    assert (run.exit_code, first["protocol"], first["mistakes"]) == (0, "voc2012", [])
    assert (first["metric"], first["value"]) == ("AP50", pytest.approx(0.31047718500906324))
    assert "cartucho" in [match["protocol"] for match in found["matches"] if match["group"] == 1]
    assert (found["verdict"], found["strength"], found["candidates"]) == ("match", "weak", [])


def test_a_number_from_ids_that_start_at_zero_is_traced_to_that(cli, data):
    toy = data / "padilla-toy"
    files = toy / "gts_coco_format/toy_example_coco.JSON", toy / "dets_coco_format/coco_dets.json"
    text = cli("audit", *files, "--claim", "49.52").stdout
    assert "Match: coco + annotation-id-zero" in text
    assert "the standard, coco, gives 59.79" in " ".join(text.split())


def test_a_truncated_number_is_said_to_be_so(cli, data):
    files = data / "padilla-7/groundtruths", data / "padilla-7/detections"
    boxes = "--truth-boxes", "xywh", "--detections-boxes", "xywh"
    text = cli("audit", *files, *boxes, "--iou", 0.3, "--claim", "24.56%").stdout
    assert "Match: voc2012" in text
    assert "0.245687  truncated" in text


def test_an_invented_number_is_refused_with_the_nearest(cli, id_zero):
    run = cli("audit", *id_zero, "--claim", "AP50=0.253719")
    assert run.exit_code == 1
    assert run.stdout.startswith("The claimed AP50 of 0.253719 is not reproduced")
    assert "Nearest, but no match" in run.stdout


def test_an_explanation_is_not_listed_as_like_itself(cli, id_zero, tmp_path):
    (tmp_path / "none.json").write_text("[]")
    run = cli("audit", id_zero[0], tmp_path / "none.json", "--claim", "0.0%")
    assert "Match: coco\n" in run.stdout
    assert "These fit just as well:\n- voc2007, voc2012" in run.stdout


@pytest.mark.parametrize("way", ["text", "file", "standard input"])
def test_a_summary_may_be_pasted_named_or_piped(way, id_zero, tmp_path):
    (tmp_path / "log.txt").write_text(SUMMARY, "utf-8-sig")
    claim = {"text": SUMMARY, "file": str(tmp_path / "log.txt"), "standard input": "-"}[way]
    run = CliRunner().invoke(refmap, ["audit", *id_zero, "--claim", claim], input=SUMMARY)
    assert run.exit_code == 0
    assert "Match: coco + annotation-id-zero" in run.stdout


@pytest.mark.parametrize("claim", ["seventy", "172", ".", "F2=0.5", __file__ + "x"])
def test_a_bad_claim_is_bad_usage(cli, id_zero, claim):
    run = cli("audit", *id_zero, "--claim", claim)
    assert (run.exit_code, run.stdout) == (2, "")
    assert run.stderr.startswith("error: ")


def test_a_log_from_powershell_is_read_and_an_oversized_one_is_refused_by_name(
    cli, id_zero, tmp_path
):
    log = tmp_path / "log.txt"
    log.write_bytes(SUMMARY.replace("\n", "\r\n").encode("utf-16"))
    assert "4 numbers at line 2" in cli("audit", "--claim", log).stdout
    with log.open("ab") as stream:
        stream.truncate(65 * 2**20)
    run = cli("audit", *id_zero, "--claim", log)
    assert (run.exit_code, run.stdout) == (2, "")
    assert f"{log}: it is larger than the limit of 64 MiB" in run.stderr


def test_without_detections_the_verdict_sets_the_exit_status(cli, id_zero):
    claims = {"consistent": "AR100=0.500", "unusual": "AP50=0.200", "impossible": "AR100=0.100"}
    for verdict, claim in claims.items():
        run = cli("audit", id_zero[0], "--claim", "AP=0.252", "--claim", claim, "--json")
        assert (json.loads(run.stdout)["verdict"], run.exit_code) == (
            verdict,
            verdict == "impossible",
        )


def test_a_number_under_another_name_is_said_to_be_so(cli, data):
    case = data.parent / "cases/ap-reported-as-ap50"
    run = cli("audit", case / "gt.json", case / "dt.json", "--claim", "AP50=0.5470")
    assert run.exit_code == 1
    assert "equals coco's AP over IoU 0.5:0.95, not its AP50, which is 0.818415" in run.stderr


def test_the_claim_of_a_garbled_run_is_found_after_the_repair(cli, data):
    case = data.parent / "cases/contiguous-class-ids"
    run = cli("audit", case / "gt.json", case / "dt.json", "--claim", "AP=0.628", "--json")
    first = json.loads(run.stdout)["matches"][0]
    assert (first["repairs"], first["mistakes"]) == (["contiguous-class-ids"], [])
