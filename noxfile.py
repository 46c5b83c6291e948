"""Every check. `nox` runs lint and the quick tests; `nox --list` shows the rest."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"  # the sessions share an environment; see `environment`
nox.options.sessions = ["lint", "tests"]

PROJECT = nox.project.load_toml("pyproject.toml")
PARALLEL = ["-n", "auto", "--dist", "worksteal"]


def environment(
    session: nox.Session, *requirements: str, name: str = "dev", python: str = sys.executable
) -> Callable[..., object]:
    """Install the project and some requirements in ``.nox/NAME``, and return a runner for it.

    Without requirements it is the one environment for development.
    """
    folder = Path(".nox", name).resolve()
    uv = [sys.executable, "-m", "uv", "--quiet"]
    session.run(*uv, "venv", "--allow-existing", "--python", python, str(folder))
    wanted = requirements or ("--group", "dev")
    session.run(*uv, "pip", "install", "--python", str(folder), "-e", ".", *wanted)
    programs = folder / ("Scripts" if sys.platform == "win32" else "bin")
    path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    return lambda program, *arguments: session.run(programs / program, *arguments, env=path)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, formatting, the direction of imports, and mypy --strict on the source."""
    run = environment(session)
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("lint-imports")
    run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """The quick tests and the doctests. For the slow tests instead, add `-- -m slow`."""
    run = environment(session)
    run("pytest", *PARALLEL, "-m", "not slow", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the site into docs/_build/html, running every example."""
    run = environment(session)
    run("sphinx-build", "-W", "-E", "-q", "-j", "auto", "docs", "docs/_build/html")


@nox.session
def long(session: nox.Session) -> None:
    """Hours of scenes, planted faults and calibration, then branch coverage of the kernel.

    Name files after `--` to run only those.
    """
    run = environment(session)
    run("pytest", "-n", "auto", "--dist", "loadgroup", *session.posargs or ["tests/long"])
    if not session.posargs:
        measured = ["--cov=refmap/kernel", "--cov-branch", "--cov-fail-under=100"]
        run("pytest", *PARALLEL, "tests/kernel", "tests/test_engines.py", *measured)


@nox.session
def peers(session: nox.Session) -> None:
    """Live cross-checks against large peers. It installs several gigabytes.

    With `-- census` it rewrites the manual's table of other libraries instead.
    With `-- ultralytics` it runs the validators of some twenty releases of Ultralytics, offline.
    """
    if session.posargs[:1] == ["ultralytics"]:
        run = environment(session, "--group", "ultralytics-live", name="peers")
        run("pytest", "tests/heavy_peers/ultralytics_live", *session.posargs[1:])
        return
    if session.posargs[:1] == ["census"]:
        environment(session, "--group", "census", name="peers")
        run = environment(session, "--no-deps", "--group", "census-alone", name="peers")
        run("python", "-m", "tests.heavy_peers.census", *session.posargs[1:])
        return
    run = environment(session, "--group", "heavy-peers", name="peers")
    run("pytest", *session.posargs or ["tests/heavy_peers", "--ignore-glob=*_live/*"])


@nox.session
@nox.parametrize("kind", [nox.param(k, id=k) for k in ("3.12", "3.13", "oldest", "packaging")])
def versions(session: nox.Session, kind: str) -> None:
    """The tests on later Pythons and on the oldest dependencies, and each kind of install."""
    if kind == "packaging":
        run = environment(session)
        run("pytest", "tests/packaging", *session.posargs)
        return
    if kind == "oldest":
        floors = [each.replace(">=", "==") for each in PROJECT["project"]["dependencies"]]
        run = environment(session, *floors, "--group", "test", name=kind, python="3.11")
    else:
        run = environment(session, "--group", "test", name=kind, python=kind)
    run("pytest", *PARALLEL, *session.posargs)


@nox.session
def mutation(session: nox.Session) -> None:
    """Mutate the standards and both engines; a survivor must be listed as equivalent.

    After `--`, name one part and its arguments: `standards`, `engines`, `clauses` (each citation
    must notice a break of its clause), or `pycocotools` (`check` must catch its mutants).
    """
    parts = {
        "standards": "tests.mutation.standards",
        "engines": "tests.mutation.judge",
        "clauses": "tests.mutation.clauses",
        "pycocotools": "tests.long.cocoeval_mutants",
    }
    run = environment(session)
    for part in session.posargs[:1] or ["standards", "engines", "clauses"]:
        if part not in parts:
            session.error(f"there is no part {part}; name one of {', '.join(parts)}")
        run("python", "-m", parts[part], *session.posargs[1:])


@nox.session
def browser(session: nox.Session) -> None:
    """Drive the site and the report in headless Chromium, with chromedriver on PATH.

    With Firefox and geckodriver on PATH, the formulas and the figure are tried there too.
    """
    run = environment(session)
    run("pytest", "tests/browser", *session.posargs)


@nox.session
def benchmark(session: nox.Session) -> None:
    """Time whole processes beside the peers. Name parts after `--` to run only those."""
    run = environment(session)
    run("python", "-m", "tests.benchmarks.run", *session.posargs)
