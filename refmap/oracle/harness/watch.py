"""Noticing that a function overwrites its caller's boxes. Saved tests hold a copy of this file."""

import functools
from collections.abc import Callable
from typing import Any

# pycocotools itself adds keys, sets each detection's `id` and `area`, and converts polygons to
# run lengths. That loses nothing that an evaluation reads, so only these keys are watched.
WATCHED = ("bbox", "score", "image_id", "category_id", "keypoints", "polygon")
MOST_RECORDS = 2000  # of a list; to copy all of a large scene would double its cost


def watched(function: Callable[..., Any], changes: list[str]) -> Callable[..., Any]:
    """Return the function, made to append to ``changes`` a description of what it overwrites."""

    @functools.wraps(function, updated=())
    def call(*arguments: Any, **options: Any) -> Any:
        """Call the function, and note any change that it made to its arguments."""
        if len(arguments) == 2 and isinstance(arguments[0], dict):
            tables = {"annotation": arguments[0]["annotations"], "detection": arguments[1]}
            checks = [_watch_records(noun, rows) for noun, rows in tables.items()]
        else:
            checks = [_watch_array(n, a) for n, a in enumerate(arguments, 1) if hasattr(a, "shape")]
        answer = function(*arguments, **options)
        changes.extend(filter(None, (check() for check in checks)))
        return answer

    return call


def _watch_array(number: int, array: Any) -> Callable[[], str]:
    """Copy an array, and return a function that says whether the array has changed since."""
    before = array.tolist()
    return lambda: "" if array.tolist() == before else f"argument {number} is changed in place"


def _watch_records(noun: str, rows: list[dict[str, Any]]) -> Callable[[], str]:
    """Copy the watched fields of some records, and return a function that names a change."""
    count, records = len(rows), rows[:MOST_RECORDS]  # a copy, since to sort the list loses nothing
    before = {key: [_plain(row.get(key)) for row in records] for key in WATCHED}

    def change() -> str:
        """Describe the first change to the records since they were copied, or return ``""``."""
        if len(rows) != count:
            return f"its list of {count:,} {noun}s has {len(rows):,} after the call"
        for key, values in before.items():
            for number, (row, old) in enumerate(zip(records, values, strict=True), 1):
                if old is not None and (new := _plain(row.get(key))) != old:
                    return f"the {key} of {noun} {number} is {old} before the call, and {new} after"
        return ""

    return change


def _plain(value: Any) -> Any:
    """Return a copy of a number or a sequence, as a plain number or list."""
    if isinstance(value, list | tuple):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value
