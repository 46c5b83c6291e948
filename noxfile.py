"""Every check. `nox` runs the quick ones, as CI does; `nox --list` shows the rest."""

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "types", "tests", "docs"]

PROJECT = nox.project.load_toml("pyproject.toml")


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
    """The quick tests."""
    install(session, "test")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the site into docs/_build/html, running every example."""
    install(session, "docs")
    session.run("sphinx-build", "-W", "-E", "-q", "-j", "auto", "docs", "docs/_build/html")


@nox.session
def benchmark(session: nox.Session) -> None:
    """Time whole processes beside the peers. Name parts after `--` to run only those."""
    install(session, "test")
    session.run("python", "-m", "tests.benchmarks.run", *session.posargs)
