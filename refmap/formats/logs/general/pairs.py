"""Text with ``name: value`` or ``name = value`` in it, such as a log, a list or a printed dict."""

import re
from collections.abc import Iterator, Mapping

from refmap.formats.logs.general.records import (
    Field,
    Record,
    class_key,
    listed_fields,
    named_metric,
    parts_of,
)
from refmap.formats.logs.names import task_of, words_of

NUMBER = r"-?(?:[0-9]{1,12}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?+"
INEXACT = r"[-/~\u2013\w]|\+(?!/-)|,[0-9]"  # what follows a number in a range, a date or "0.9+"
# A colon or an equals sign that belongs to a name, as in "mAP@0.5:0.95" and "AP@IoU=0.5".
IN_A_NAME = re.compile(
    r"(?<![0-9])(?:0?\.50?|50)(?::(?:0?\.0)?5)?(?::|\s?:\s(?=[0.]{0,2}95\s?[\]):=]))[0.]{0,2}95\b"
    r"|(?:IoU|maxDets) ?[=:]",
    re.IGNORECASE,
)
TOKEN = re.compile(
    r"(?P<opens>\{)|(?P<closes>\})|(?P<parts>[,;|·•])"
    r"|(?:[:=]|(?P<bold> \*\*(?=[0-9.]{1,30}%?\*\*)))[*`\"' \t]{0,40}"
    r"(?:(?P<wrapper>(?:tensor|np\.float[0-9]{2}|array)\()?"
    rf"(?:\[(?P<list>[-0-9.,e ]{{0,2000}})\]?|(?P<value>(?>{NUMBER})(?: ?%)?)(?!{INEXACT})))"
)
# A whole line, perhaps after a logger's name, as in "wandb:   metrics/mAP50(B) 0.697".
NAME_AND_NUMBER = re.compile(
    rf"(?:[a-z]{{1,20}}: ++)?(?P<name>[^:=]{{1,40}}?)\s(?P<value>{NUMBER} ?%?)\s*"
)
CLASS_HEADING = re.compile(r"\W{0,9}(?:class|category)(?: name)?\W{1,5}(\w[^:=,]{0,100}?)\W*", re.I)


def records(text: str, classes: Mapping[str, str]) -> Iterator[Record]:
    """Yield each run of lines with named numbers. A heading or a closing brace ends a run."""
    fields: list[Field] = []
    scopes: list[str] = []  # the names of the dicts that are open
    heading, class_name = "", None
    for line in re.finditer(r"[^\n]*\n?", text):
        own = list(_fields(line[0].rstrip(), scopes))
        named = [field for field in own if field]
        if not named and re.search(r"[^\W\d]|#", line[0]) and not scopes:
            heading, class_name = _heading(line[0], classes)
            if class_name is None and not re.search(r"^[^#]{1,60}[:=] ?\S", line[0]):
                own = [None]
        elif not line[0].strip() and any(one.class_name == class_name for one in fields[-1:]):
            class_name = None
        for field in own:
            if field:
                name = f"{heading}/{field.name}"
                fields.append(Field(name, field.value, class_name, line.start()))
            elif fields:
                yield Record(fields, 0)
                fields = []
    if fields:
        yield Record(fields, 0)


def _heading(line: str, classes: Mapping[str, str]) -> tuple[str, str | None]:
    """Return the task, as a word, and the class that a line names for the lines under it."""
    if len(line) > 200:
        return "", None
    if class_key(line) in classes:
        return "", classes[class_key(line)]
    found = CLASS_HEADING.fullmatch(line.strip())
    if found and re.search(r"(?i)(?:class|category|name)\W{0,3}[:=]", line):
        return "", classes.get(class_key(found[1]), found[1])
    # Only a heading that says nothing else names a task: "Face mask detection" does not.
    words = [word for word in words_of(line) if word not in ("metrics", "results", "instance")]
    return (task_of(words) or "") if len(words) == 1 else "", None


def _fields(line: str, scopes: list[str]) -> Iterator[Field | None]:
    """Yield each ``name: number`` in a line of a log, and ``None`` where an outermost dict ends.

    ``scopes`` holds the keys of the dicts that are open, and is updated for the next line.
    """
    masked = IN_A_NAME.sub(lambda found: re.sub("[:=]", " ", found[0]), line)
    end, lead, count = 0, "", 0
    for token in TOKEN.finditer(masked):
        name, end = line[max(end, token.start() - 200) : token.start()], token.end()
        if token["opens"]:
            scopes.append(name if re.search(r"['\"]:\s*$", name) else "")
            del scopes[:-9]
        elif token["closes"]:
            del scopes[-1:]
            if not scopes:
                yield None
        elif token["parts"]:
            if found := CLASS_HEADING.fullmatch(name.strip()):
                lead = f"class {found[1]}"
        elif not token["bold"] or _ends_with_a_metric(name):
            # In "best mAP50: 0.6, mAP50-95: 0.4", the first word is about both.
            if metric := named_metric(name):
                if metric.before:
                    lead = " ".join(metric.before)
                elif lead:
                    name = f"{lead} {name}"
            name, count = "/".join([*filter(None, scopes), name]), count + 1
            if token["value"]:
                yield Field(name, (token["wrapper"] or "") + token["value"])
            else:
                yield from listed_fields(name, re.findall(NUMBER, token["list"]))
    whole = None if count else NAME_AND_NUMBER.fullmatch(masked)
    if whole and line[whole.end("name")].isspace():
        metric = named_metric(parts_of(whole["name"])[-1])
        if metric and not metric.before and _ends_with_a_metric(whole["name"]):
            yield Field(line[slice(*whole.span("name"))], whole["value"])


def _ends_with_a_metric(text: str) -> bool:
    """Return whether a number right after this text, with no colon between, is a metric's value.

    It is not after "mAP at IoU" or "raises mAP by".
    """
    metric = named_metric(text)
    return bool(metric and not metric.after and not re.search(r"(?i)(@|iou|at)\W*$", text))
