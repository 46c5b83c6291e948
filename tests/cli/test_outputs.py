"""No output of a command replaces a file that the command read, however that file was found."""

from pathlib import Path

import pytest

import refmap
from tests.formats.samples import picture, write

FILES = {
    "set/data.yaml": "val: images\nnames: [cat]",
    "set/labels/a.txt": "0 .5 .5 .2 .2",
    "set/images/a.png": picture((40, 80)),
    "run/labels/a.txt": "0 .5 .5 .2 .2 .9",
    "other.png": picture((40, 80)),
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, FILES)
    refmap.save_protocol("coco", "mine.json")
    Path("link.html").symlink_to("run/labels/a.txt")


@pytest.mark.parametrize(
    "command",
    [
        "explain set run --csv run/labels/a.txt",
        "explain set run --csv set/labels/../labels/a.txt",
        "explain set/labels run --csv set/data.yaml",
        "explain set run --protocol mine.json --csv mine.json",
        "diagnose set run --save set/labels/a.txt",
        "report set run -o link.html",
        "plot class-ap set run -o set/images/a.png",
        "plot image-boxes set run --image a --picture other.png -o other.png",
    ],
)
def test_an_output_that_is_an_input_is_refused(cli, command):
    output = Path(command.split()[-1])
    before = output.read_bytes()
    done = cli(*command.split())
    assert done.exit_code == 2
    assert done.stderr == f"error: {output}: this is one of the inputs; write to another file\n"
    assert output.read_bytes() == before


def test_a_command_may_replace_its_own_earlier_output(cli):
    for _ in range(2):
        assert cli("explain", "set", "run", "--csv", "decisions.csv").exit_code == 0


def test_a_program_may_save_a_protocol_over_the_file_that_it_came_from():
    refmap.save_protocol("mine.json", "mine.json", name="ours")
    assert '"ours"' in Path("mine.json").read_text()
