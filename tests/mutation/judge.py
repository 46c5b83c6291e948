"""Run mutmut on a copy of the kernel, and hold the survivors to `equivalent.toml`.

    python tests/mutation/judge.py [--workers N] [--keep FOLDER]

mutmut exits with 0 whatever survives. This exits with 1 if a survivor is not listed, or if a listed
mutant no longer survives. A mutant is known by its function and by its changed line, as
`ast.unparse` writes it, so an edit elsewhere in the kernel does not disturb the list.
"""

import argparse
import ast
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from difflib import ndiff
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
KERNEL = "refmap/kernel"
# Only the worked examples judge a mutant: they are quick, and need nothing but the kernel.
COPIED = [
    "refmap/protocols.py",
    "tests/scenes.py",
    "tests/naive/model.py",
    "tests/kernel/support.py",
]
CONFIGURATION = f"""
[tool.mutmut]
source_paths = ["{KERNEL}"]
also_copy = ["refmap/__init__.py", "refmap/protocols.py"]
pytest_add_cli_args_test_selection = ["tests/kernel"]
pytest_add_cli_args = ["--disable-plugin-autoload", "-p", "no:cacheprovider", "--assert=plain"]
timeout_constant = 10.0

[tool.pytest.ini_options]
pythonpath = ["."]
addopts = ["--import-mode=importlib"]
markers = ["clause"]
"""
# Any other status, a timeout included, is no proof that a test saw the change.
SURVIVED, KILLED = 0, 1


class Mutant(NamedTuple):
    function: str
    was: str
    becomes: str


def without_caches(source):
    """mutmut skips decorated functions, and a warm cache would hide mutants in what it calls."""
    source = source.replace("@lru_cache\n", "")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            sys.exit(
                f"mutmut would skip {node.name}, since it is decorated; teach judge.py about it"
            )
    return source


def copy_kernel(folder):
    modules = sorted((ROOT / KERNEL).glob("*.py"))
    tests = [f"tests/kernel/test_{module.name}" for module in modules if module.stem != "__init__"]
    for name in [*COPIED, *tests]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / KERNEL).mkdir(exist_ok=True)
    for module in modules:
        (folder / KERNEL / module.name).write_text(without_caches(module.read_text()))
    (folder / "refmap/__init__.py").touch()
    (folder / "pyproject.toml").write_text(CONFIGURATION)


def changed_lines(original, mutated):
    """The lines that only one of two functions has, apart from their names."""
    before, after = (
        ast.unparse(function).replace(function.name, "f", 1).splitlines()
        for function in (original, mutated)
    )
    lines = list(ndiff(before, after))
    return (" ".join(line[1:].strip() for line in lines if line[0] == sign) for sign in "-+")


def results(folder):
    """The number killed, and each other mutant with its exit status."""
    killed, others = 0, []
    for meta in sorted((folder / "mutants" / KERNEL).glob("*.py.meta")):
        tree = ast.parse(meta.with_suffix("").read_text())
        functions = {f.name: f for f in ast.walk(tree) if isinstance(f, ast.FunctionDef)}
        for key, status in json.loads(meta.read_text())["exit_code_by_key"].items():
            if status == KILLED:
                killed += 1
                continue
            *_, module, name = key.split(".")
            stem = name.rpartition("__mutmut_")[0]
            function = f"{module}.{stem[2:].replace('ǁ', '.')}"  # x_name, or xǁClassǁname
            lines = changed_lines(functions[f"{stem}__mutmut_orig"], functions[name])
            others.append((Mutant(function, *lines), status))
    return killed, others


def listed(text):
    return [
        Mutant(entry["function"], entry["was"], becomes)
        for entry in tomllib.loads(text).get("mutant", [])
        if entry["reason"].strip()
        for becomes in entry["becomes"]
    ]


def faults(killed, others, equivalent):
    survivors = Counter(mutant for mutant, status in others if status == SURVIVED)
    found = [(f"not judged (status {s})", mutant) for mutant, s in others if s != SURVIVED]
    found += [("survived, but is not listed", m) for m in survivors - Counter(equivalent)]
    found += [("is listed, but did not survive", m) for m in Counter(equivalent) - survivors]
    lines = [f"{m.function}: {fault}\n  - {m.was}\n  + {m.becomes}" for fault, m in found]
    return lines if killed else [*lines, "mutmut killed no mutant, so it did not run properly"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", default="1", help="mutants to try at once")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch) / "copy"
        folder.mkdir(parents=True)  # a used folder would bring its old verdicts with it
        copy_kernel(folder)
        command = [sys.executable, "-m", "mutmut", "run", "--max-children", options.workers]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if run.returncode:
            sys.exit(f"mutmut failed:\n{run.stdout[-4000:]}{run.stderr[-4000:]}")
        killed, others = results(folder)
    found = faults(killed, others, listed((HERE / "equivalent.toml").read_text()))
    print(*found, f"{killed + len(others)} mutants, {killed} killed, {len(found)} faults", sep="\n")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()
