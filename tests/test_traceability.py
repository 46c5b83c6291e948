"""Every clause has a function, a test and a vector, and nothing cites a clause that is not one."""

import re

import pytest

from docs._ext.trace import ROOT, scan
from refmap.conventions import CHOICES, CONVENTIONS
from refmap.formats.protocol_file import setting_text
from refmap.protocols import COCO, VOC2012

WHOLE_TREE = {
    "spec/a.md": "(a.rule)=\n## Rule\n\n*Example.* One.\n",
    "refmap/kernel/a.py": 'def rule():\n    """See :clause:`a.rule`."""\n',
    "tests/test_a.py": '@pytest.mark.clause("a.rule")\ndef test_rule(): ...\n',
    "spec/vectors/rule.json": '{"clauses": ["a.rule"]}',
}


def faults_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return scan(folder).faults


def test_the_project_is_fully_traced():
    trace = scan()
    assert "overlap.iou" in trace.clauses
    assert trace.faults == []


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("refmap/kernel/a.py", "function"),
        ("tests/test_a.py", "test"),
        ("spec/vectors/rule.json", "vector"),
    ],
)
def test_a_miscited_clause_is_reported_from_both_ends(tmp_path, name, lacking):
    assert faults_of(tmp_path, WHOLE_TREE) == []
    miscited, unheld = faults_of(tmp_path, {name: WHOLE_TREE[name].replace("a.rule", "a.typo")})
    assert miscited.endswith("cites a.typo, which is not a clause")
    assert unheld == f"a.rule has no {lacking}"


def test_a_kernel_function_must_cite_a_clause(tmp_path):
    files = {**WHOLE_TREE, "refmap/kernel/b.py": "def stray(): ..."}
    assert faults_of(tmp_path, files) == ["refmap.kernel.b.stray cites no clause"]


def test_each_kernel_module_has_a_chapter_of_its_name():
    modules = {path.stem for path in (ROOT / "refmap/kernel").glob("*.py")} - {"__init__"}
    assert modules == {path.stem for path in (ROOT / "spec").glob("*.md")} - {"index"}


def test_the_table_of_conventions_says_what_the_code_holds():
    text = (ROOT / "spec/protocol.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| `(.*?)` \| `(.*?)` \|", text, re.MULTILINE)
    assert [row[0] for row in rows] == list(CONVENTIONS)
    for name, values, voc2012, coco in rows:
        assert voc2012 == setting_text(name, getattr(VOC2012, name))
        assert coco.replace(" ", "") == setting_text(name, getattr(COCO, name))
        if name in CHOICES:
            assert values == ", ".join(f"`{setting_text(name, c)}`" for c in CHOICES[name])
