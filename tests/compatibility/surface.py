"""The public surface, one promise a line. Run as a module, it prints `surface.txt`."""

import inspect
import json
import re
import tempfile
from pathlib import Path
from typing import get_type_hints

import click
from click.testing import CliRunner

import refmap
from docs._ext.results import INTERNAL_FIELDS, result_classes
from refmap.analysis.variants.mistakes import MISTAKES
from refmap.cli import refmap as command_line
from refmap.cli.commands.demo import EXAMPLE
from refmap.conventions import CHOICES
from refmap.formats.protocol_file import setting_text
from refmap.oracle.conformance.vectors import load_vectors
from refmap.protocols import ALIASES, PROTOCOLS

FILES = [str(EXAMPLE / "truth.json"), str(EXAMPLE / "detections.json")]
OTHER = str(EXAMPLE / "other-detections.json")
FAULTY = "tests.compatibility.faulty:without_the_plus_one"
JSON_RUNS = [
    ["evaluate", *FILES],
    ["evaluate", *FILES, "--exact", "--protocol", "voc2012"],
    ["protocols"],
    ["compare", *FILES],
    ["compare", *FILES, "--from", "voc2012", "--to", "padilla"],
    ["audit", *FILES, "--claim", "AP50=66.18"],
    ["firmness", *FILES, "--against", OTHER, "--resamples", "20"],
    ["check", "--function", FAULTY, "--protocol", "voc2012", "--scenes", "5"],
    ["vectors", "coco-plus-one"],
    ["explain", *FILES, "--class", "dog", "--score", "0.5"],
    ["errors", *FILES],
]
NAMES_IN_THE_DATA = re.compile(
    rf"car|dog|person|[\d.]+|A[PR]([sml]|\d*)|{'|'.join(map(re.escape, PROTOCOLS))}"
)


def arguments(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        default = "..." if inspect.isfunction(parameter.default) else repr(parameter.default)
        value = "" if parameter.default is parameter.empty else f"={default}"
        yield f"python {name}({parameter.name}{value}) {place}"


def python_names():
    for module in (refmap, refmap.plots, refmap.strategies):
        for name in module.__all__:
            yield f"python {module.__name__}.{name}"
            if inspect.isfunction(value := getattr(module, name)):
                yield from arguments(f"{module.__name__}.{name}", value)
    yield from arguments("refmap.Protocol", refmap.Protocol)
    yield from arguments("refmap.Result.curve", refmap.Result.curve)
    for name, method in vars(refmap.Accumulator).items():
        if name == "__init__" or not name.startswith("_"):
            yield from arguments(f"refmap.Accumulator.{name}", method)
    yield from (f"python refmap.Outcome.{member.name}={member.value}" for member in refmap.Outcome)
    for kind in result_classes():
        properties = [name for name, value in vars(kind).items() if isinstance(value, property)]
        fields = {*get_type_hints(kind), *properties} - INTERNAL_FIELDS
        yield from (f"field {kind.__name__}.{name}" for name in fields)


def flags():
    context = click.Context(command_line)
    for name in command_line.list_commands(context):
        for parameter in command_line.get_command(context, name).params:
            yield from (f"command {name} {option}" for option in parameter.opts)


def key_paths(content, prefix):
    if isinstance(content, list):
        for item in content:
            yield from key_paths(item, f"{prefix}[]")
    elif isinstance(content, dict):
        if "format_version" in content:
            prefix = f"{content['format']}/{content['format_version']} "
        for key, value in content.items():
            path = f"{prefix}.{'*' if NAMES_IN_THE_DATA.fullmatch(key) else key}"
            yield f"json {path}"
            yield from key_paths(value, path)


def json_keys():
    for run in JSON_RUNS:
        printed = CliRunner().invoke(command_line, [*run, "--json"], catch_exceptions=False).stdout
        yield from key_paths(json.loads(printed), "")
    with tempfile.TemporaryDirectory() as folder:
        CliRunner().invoke(command_line, ["vectors", "coco-plus-one", "--export", folder])
        (expected,) = Path(folder).rglob("expected.json")
        yield from key_paths(json.loads(expected.read_text()), "")


def stable_names():
    yield from (f"protocol {name}" for name in [*PROTOCOLS, *ALIASES])
    yield from (f"convention {c}={setting_text(c, v)}" for c in CHOICES for v in CHOICES[c])
    yield from (f"mistake {mistake.name}" for mistake in MISTAKES)
    yield from (f"vector {vector.name}" for vector in load_vectors())


def notice_codes():
    """Those that the manual lists and the source still has."""
    source = "".join(path.read_text("utf-8") for path in Path("refmap").rglob("*.py"))
    rows = re.findall(r"^\| `.*?\|", Path("docs/notices.md").read_text("utf-8"), re.MULTILINE)
    codes = re.findall(r"[a-z-]+", "".join(rows))
    return [f"notice {code}" for code in codes if f'"{code}"' in source]


def surface():
    return sorted({*python_names(), *flags(), *json_keys(), *stable_names(), *notice_codes()})


if __name__ == "__main__":
    print(*surface(), sep="\n")
