"""The specification's tables of conventions and the protocol schema, written from the one table.

``python -m docs._ext.conventions`` rewrites them, and a test holds them current.
"""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from docs._ext.trace import ROOT
from refmap.conventions import CONVENTIONS, Convention
from refmap.formats.protocol_file import FORMAT, FORMAT_VERSION, setting_text
from refmap.protocols import COCO, VOC2007, VOC2012

CHAPTER, SCHEMA = ROOT / "spec/protocol.md", ROOT / "spec/schema/protocol.schema.json"


VALUES_MARK = "<!-- the values of VOC and COCO, written by docs/_ext/conventions.py -->"


def values(name: str, convention: Convention) -> str:
    if convention.choices:
        return ", ".join(f"`{setting_text(name, choice)}`" for choice in convention.choices)
    # How long a list may be is a limit of refmap, not a rule for other evaluators.
    rules = [words for _, words in convention.rules if not words.startswith("a list of at most")]
    return "; ".join(rules[::-1]) or "none, or names"


def table() -> str:
    lines = ["| convention | values | default | `voc2012` | `coco` |", "|---|---|---|---|---|"]
    for name, convention in CONVENTIONS.items():
        held = convention.default, getattr(VOC2012, name), getattr(COCO, name)
        default, *others = (cell(name, value) for value in held)
        cells = [f"`{name}` ({{clause}}`{convention.clause}`)", values(name, convention), default]
        cells += ["" if other == default else other for other in others]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def cell(name: str, value: object) -> str:
    """Write one value of a convention for a table. Long lists of numbers are named instead."""
    if name == "sigmas":
        return "those of COCO's 17 keypoints"
    return f"`{setting_text(name, value).replace(',', ', ')}`"


def standard_values(chapter: str) -> str:
    """Tabulate the values that VOC and COCO give to the conventions of one chapter."""
    columns = ["convention", "[PASCAL VOC](voc.md)", "[COCO](coco.md)"]
    rows = []
    for name, convention in CONVENTIONS.items():
        if convention.clause.startswith(f"{chapter}."):
            voc, coco = (cell(name, getattr(protocol, name)) for protocol in (VOC2012, COCO))
            if getattr(VOC2007, name) != getattr(VOC2012, name):
                voc += f" ({cell(name, getattr(VOC2007, name))} before 2010)"
            rows.append([f"`{name}` ({{clause}}`{convention.clause}`)", voc, coco])
    if chapter in ("masks", "keypoints"):  # VOC's detection task has only boxes
        for row in [columns, *rows]:
            del row[1]
    heading, *lines = (f"| {' | '.join(row)} |\n" for row in [columns, *rows])
    return heading + "|---" * len(columns) + "|\n" + "".join(lines)


def rule(convention: Convention) -> dict[str, Any]:
    if convention.choices:
        return {"enum": convention.choices}
    (schema,), parts = msgspec.json.schema_components([convention.type])
    if "$ref" in schema.get("items", {}):
        schema["items"] = {k: v for k, v in parts.popitem()[1].items() if k != "description"}
    return schema


def schema() -> str:
    header = {"format": {"const": FORMAT}, "format_version": {"const": FORMAT_VERSION}}
    properties: dict[str, Any] = {**header, "name": {"type": "string"}}
    for name, convention in CONVENTIONS.items():
        described = {"description": convention.wording, "default": convention.default}
        properties[name] = described | rule(convention)
    rows = ",\n".join(f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in properties.items())
    return f"""{{
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "A protocol. A convention that it does not name has its default.",
  "type": "object",
  "required": {json.dumps(list(header))},
  "additionalProperties": false,
  "properties": {{
{rows}
  }}
}}
"""


def generated() -> dict[Path, str]:
    """Each file, with the text that it should have."""
    chapter = re.sub(r"(?m)(^\|.*\n)+", lambda _: table(), CHAPTER.read_text("utf-8"), count=1)
    files = {CHAPTER: chapter, SCHEMA: schema()}
    for path in CHAPTER.parent.glob("*.md"):
        before, mark, after = path.read_text("utf-8").partition(f"{VALUES_MARK}\n\n")
        if mark:
            rest = re.sub(r"\A(\|.*\n)+", "", after)
            files[path] = before + mark + standard_values(path.stem) + rest
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
