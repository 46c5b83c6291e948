"""The judge of mutmut's results, on results that are made up here."""

import json

import pytest

from tests.mutation import judge
from tests.mutation.judge import KILLED, SURVIVED, Mutant, faults

MUTANT = Mutant("curve.f", "return a + b", "return a - b")
GENERATED = """
def x_f__mutmut_orig(a, b):
    "Sum."
    return a + b
def x_f__mutmut_1(a, b):
    "Sum."
    return a * b
def x_f__mutmut_2(a, b):
    "Sum."
    return (a -
            b)
"""


def test_a_mutant_is_known_by_its_function_and_its_changed_line(tmp_path):
    kernel = tmp_path / "mutants" / judge.KERNEL
    kernel.mkdir(parents=True)
    (kernel / "curve.py").write_text(GENERATED)
    name = "refmap.kernel.curve.x_f__mutmut_"
    statuses = {f"{name}1": KILLED, f"{name}2": SURVIVED}
    (kernel / "curve.py.meta").write_text(json.dumps({"exit_code_by_key": statuses}))
    assert judge.results(tmp_path) == (1, [(MUTANT, SURVIVED)])


def test_a_listed_survivor_is_no_fault():
    assert faults(1, [(MUTANT, SURVIVED)], [MUTANT]) == []


@pytest.mark.parametrize(
    ("killed", "statuses", "entries", "fault"),
    [
        (1, [SURVIVED], 0, "survived, but is not listed"),
        (1, [SURVIVED, SURVIVED], 1, "survived, but is not listed"),
        (1, [], 1, "is listed, but did not survive"),
        (1, [None], 0, "not judged"),
        (1, [33], 0, "not judged"),
        (0, [], 0, "killed no mutant"),
    ],
)
def test_anything_else_is_a_fault(killed, statuses, entries, fault):
    (line,) = faults(killed, [(MUTANT, status) for status in statuses], [MUTANT] * entries)
    assert fault in line


def test_an_entry_without_a_reason_does_not_count():
    entry = '[[mutant]]\nfunction = "curve.f"\nwas = "return a + b"\nbecomes = ["return a - b"]\n'
    assert judge.listed(entry + 'reason = "b is always 0."') == [MUTANT]
    assert judge.listed(entry + 'reason = ""') == []


def test_no_function_escapes_by_its_decorator():
    assert judge.without_caches("@lru_cache\ndef f(): ...") == "def f(): ..."
    with pytest.raises(SystemExit, match="would skip f"):
        judge.without_caches("class A:\n    @property\n    def f(self): ...")
