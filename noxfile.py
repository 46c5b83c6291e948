"""Every check. `nox` runs the quick ones, as CI does; `nox --list` shows the rest."""

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "types", "tests", "coverage", "docs"]

PROJECT = nox.project.load_toml("pyproject.toml")
KERNEL_TESTS = ["tests/kernel", "tests/test_engines.py", "tests/compatibility/test_old_programs.py"]
TORCH_TESTS = "tests/heavy_peers/test_torch_tensors.py"


def install(session: nox.Session, *groups: str) -> None:
    """The project itself, with some of its dependency groups."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, *groups))


@nox.session
def lint(session: nox.Session) -> None:
    """Style, formatting, and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """mypy --strict on the source."""
    install(session, "types")
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """The quick tests, but for those that `coverage` runs."""
    install(session, "test")
    quick = ["-m", "not slow", *(f"--ignore={path}" for path in KERNEL_TESTS)]
    session.run("pytest", "-n", "auto", "--dist", "worksteal", *quick, *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """The tests marked slow: more whole runs of `check`, and brute force over ties."""
    install(session, "test")
    session.run("pytest", "-n", "auto", "-m", "slow", *session.posargs)


@nox.session
def coverage(session: nox.Session) -> None:
    """The kernel's own tests, and its comparison with the reference, take every branch of it."""
    install(session, "test")
    measured = ["--cov=refmap/kernel", "--cov-branch", "--cov-fail-under=100"]
    session.run("pytest", "-q", "-n", "auto", *KERNEL_TESTS, *measured)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the site into docs/_build/html, running every example."""
    install(session, "docs")
    session.run("sphinx-build", "-W", "-E", "-q", "-j", "auto", "docs", "docs/_build/html")


@nox.session
def benchmark(session: nox.Session) -> None:
    """Time whole processes beside the peers. Name parts after `--` to run only those."""
    install(session, "long")
    session.run("python", "-m", "tests.benchmarks.run", *session.posargs)


@nox.session(python=["3.11", "3.12", "3.13"])
def pythons(session: nox.Session) -> None:
    """The quick and slow tests on each supported Python."""
    install(session, "test")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session(python="3.11")
def oldest(session: nox.Session) -> None:
    """The quick and slow tests on the oldest release of each dependency that is declared."""
    floors = [requirement.replace(">=", "==") for requirement in PROJECT["project"]["dependencies"]]
    session.install("-e", ".", *floors, *nox.project.dependency_groups(PROJECT, "test"))
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session
def long(session: nox.Session) -> None:
    """100,000 scenes against pycocotools, every planted fault on 20 seeds, and brute force."""
    install(session, "long")
    session.run("pytest", "-n", "auto", "--dist", "loadgroup", *(session.posargs or ["tests/long"]))


@nox.session
def lvis(session: nox.Session) -> None:
    """The lvis package live on 2,000 aimed scenes, and polygon IoU against shapely."""
    install(session, "long")
    session.run(
        "pytest", "-n", "auto", "tests/long/test_shapes_at_length.py", "-k", "lvis or shapely"
    )


@nox.session(name="cocoeval-mutants")
def cocoeval_mutants(session: nox.Session) -> None:
    """Mutate the installed pycocotools; `check` must catch each mutant that changes a number."""
    install(session, "mutation")
    session.run("python", "-m", "tests.long.cocoeval_mutants", *session.posargs)


@nox.session
def mutation(session: nox.Session) -> None:
    """Mutate both engines; a mutant that agrees with the other must be listed as equivalent."""
    install(session, "test")
    session.run("python", "-m", "tests.mutation.judge", *session.posargs)


@nox.session(venv_backend="venv")
def peers(session: nox.Session) -> None:
    """Live cross-checks against mmeval, supervision, tidecv and other large peers."""
    install(session, "heavy-peers")
    without_torch = ["--ignore", TORCH_TESTS, "-k", "not torch"]
    session.run("pytest", "-n", "auto", "tests/heavy_peers", *without_torch, *session.posargs)


@nox.session(venv_backend="venv")
def torch(session: nox.Session) -> None:
    """Real tensors, and torchmetrics. It installs several gigabytes."""
    install(session, "heavy-peers", "torch")
    session.run("pytest", "tests/heavy_peers", "-k", "torch", *session.posargs)


@nox.session(venv_backend="venv")
def conformance(session: nox.Session) -> None:
    """Check every installable peer, and rewrite the docs' table. It installs torch too."""
    install(session, "heavy-peers", "torch")
    session.run("python", "-m", "tests.heavy_peers.conformance_table")


@nox.session
def browser(session: nox.Session) -> None:
    """Drive the report in headless Chromium; chromium and chromedriver must be on PATH."""
    install(session, "browser")
    session.run("pytest", "tests/browser", *session.posargs)


@nox.session
def packaging(session: nox.Session) -> None:
    """Install from a wheel, an sdist and a git URL, and use each outside the checkout."""
    install(session, "packaging")
    session.run("pytest", "tests/packaging", *session.posargs)
