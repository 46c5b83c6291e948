"""JSON, JSON Lines and nested YAML, with every number's digits as they are written."""

import json
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import yaml

from refmap.formats.limits import MIB
from refmap.formats.logs.general.records import Field, Record, listed_fields
from refmap.formats.logs.general.tables import of_rows

# A mapping is a tuple of its pairs, since a key may repeat. A number is its text.
Tree: TypeAlias = "tuple[tuple[str, Tree], ...] | list[Tree] | str | bool | None"

JSON = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str)
LONGEST_YAML = MIB // 4  # PyYAML is slow, and longer text is a log


def records(text: str, classes: Mapping[str, str]) -> list[Record] | None:
    """Return the records of a text, or ``None`` if it is neither JSON nor nested YAML."""
    try:
        if text.lstrip().startswith(("{", "[")):
            return list(_of_json(text, classes))
        if len(text) <= LONGEST_YAML:
            tree = _of_node(yaml.compose(text, yaml.BaseLoader), set())
            return list(_walk(tree, "$", classes)) if _is_nested(tree) else None
    except (ValueError, yaml.YAMLError, RecursionError):
        pass  # the readers of tables and of plain text come next
    return None


def _of_json(text: str, classes: Mapping[str, str]) -> Iterator[Record]:
    """Yield the records of one JSON value, or of one value on each line."""
    if not text.strip().partition("\n")[2].startswith("{"):
        yield from _walk(JSON.decode(text), "$", classes)
        return
    start = 0
    for line in text.split("\n"):
        if line.strip():
            for record in _walk(JSON.decode(line), "$", classes):
                yield Record(record.fields, start)
        start += len(line) + 1


def _of_node(node: yaml.Node | None, seen: set[int]) -> Tree:
    """Convert a YAML node. An alias is passed over, so that no small text makes a huge tree."""
    if node is None or id(node) in seen:
        return None
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        pairs = [(key, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)]
        return tuple((key.value, _of_node(value, seen)) for key, value in pairs)
    if isinstance(node, yaml.SequenceNode):
        return [_of_node(item, seen) for item in node.value]
    return str(node.value)


def _is_nested(tree: Tree) -> bool:
    """Return whether parsed YAML nests mappings, or lists mappings of several keys.

    Only then is the text read as YAML, since a log's ``name: value`` lines parse as flat YAML too.
    """
    if not isinstance(tree, tuple | list):
        return False
    children = tree if isinstance(tree, list) else [value for _, value in tree]
    return any(
        (isinstance(child, tuple) and (len(child) > 1 or isinstance(tree, tuple)))
        or _is_nested(child)
        for child in children
    )


def _walk(tree: Tree, path: str, classes: Mapping[str, str]) -> Iterator[Record]:
    """Yield a mapping as one record, and each list of mappings in it as the rows of a table."""
    rows = []
    items = enumerate(tree) if isinstance(tree, list) else [(None, tree)]
    for index, item in items:
        place = path if index is None else f"{path}[{index}]"
        fields = []
        for keys, value in _leaves(item, ()):
            name = "/".join(keys)
            if isinstance(value, str):
                fields.append(Field(name, value))
            elif all(isinstance(one, str) for one in value):
                fields += listed_fields(name, list(map(str, value)))
            else:
                for record in _walk(value, ".".join([place, *keys]), classes):
                    under = [one._replace(name=f"{name}/{one.name}") for one in record.fields]
                    yield record._replace(fields=under)
        rows.append(Record(fields, 0, None if place == "$" else place))
    if isinstance(tree, list):
        yield from of_rows(rows, classes)
    else:
        yield from rows


def _leaves(
    tree: Tree, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], "str | list[Tree]"]]:
    """Yield each text and each list under nested mappings, with the keys that lead to it."""
    if isinstance(tree, tuple):
        for key, value in tree:
            yield from _leaves(value, (*keys, key))
    elif isinstance(tree, str | list):
        yield keys, tree
