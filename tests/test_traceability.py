"""Every clause has a function, a test and a vector, and nothing cites a clause that is not one."""

import pytest

from docs._ext.conventions import generated
from docs._ext.trace import ROOT, scan
from refmap.conventions import CONVENTIONS

WHOLE_TREE = {
    "spec/a.md": "(a.rule)=\n## Rule\n\n*Example.* One.\n",
    "refmap/kernel/a.py": 'def rule():\n    """See :clause:`a.rule`."""\n',
    "refmap/reference/a.py": 'def rule():\n    """See :clause:`a.rule`."""\n',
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
        ("refmap/kernel/a.py", "kernel function"),
        ("refmap/reference/a.py", "reference function"),
        ("tests/test_a.py", "test"),
        ("spec/vectors/rule.json", "vector"),
    ],
)
def test_a_miscited_clause_is_reported_from_both_ends(tmp_path, name, lacking):
    assert faults_of(tmp_path, WHOLE_TREE) == []
    miscited, unheld = faults_of(tmp_path, {name: WHOLE_TREE[name].replace("a.rule", "a.typo")})
    assert miscited.endswith("cites a.typo, which is not a clause")
    assert unheld == f"a.rule has no {lacking}"


def test_a_reference_function_must_cite_a_clause(tmp_path):
    files = {**WHOLE_TREE, "spec/b.md": "", "refmap/reference/b.py": "def stray(): ..."}
    assert faults_of(tmp_path, files) == ["refmap.reference.b.stray cites no clause"]


def test_each_reference_module_has_a_chapter_of_its_name():
    doors = {"__init__", "coco", "coco_shapes"}
    modules = {path.stem for path in (ROOT / "refmap/reference").glob("*.py")} - doors
    chapters = {path.stem for path in (ROOT / "spec").glob("*.md")}
    # A module named `evaluate` would be hidden by the function of that name.
    assert modules ^ chapters == {"index", "voc", "coco", "protocol", "evaluate", "evaluation"}


def test_each_convention_names_a_clause():
    named = {c for row in CONVENTIONS.values() for c in [row.clause, *row.clause_of.values()]}
    assert named <= set(scan().clauses)


def test_the_table_in_the_specification_and_the_schema_are_current():
    for path, text in generated().items():
        assert path.read_text("utf-8") == text, "run `python -m docs._ext.conventions`"
