"""Small changes to a function's syntax tree, one at a time."""

import ast
import copy

SWAPS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.LShift: [ast.RShift],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
OPPOSITES = [("min", "max"), ("minimum", "maximum"), ("any", "all"), ("zeros", "ones")]
OPPOSITE = {a: b for pair in OPPOSITES for a, b in (pair, pair[::-1])}


def replacements(node):
    """Each other node that could stand in this one's place."""

    def but(**fields):
        other = copy.copy(node)
        vars(other).update(fields)
        return other

    match node:
        case ast.BinOp() | ast.AugAssign() | ast.BoolOp():
            yield from (but(op=op()) for op in SWAPS.get(type(node.op), []))
            if isinstance(node, ast.BoolOp):
                yield from node.values
        case ast.Compare():
            for k, old in enumerate(node.ops):
                yield from (
                    but(ops=[*node.ops[:k], op(), *node.ops[k + 1 :]]) for op in SWAPS[type(old)]
                )
        case ast.UnaryOp():
            yield node.operand
        case ast.IfExp():
            yield from (node.body, node.orelse)
        case ast.If():
            yield from (but(test=ast.Constant(always)) for always in (True, False))
        case ast.Constant(value=bool()):
            yield ast.Constant(not node.value)
        case ast.Constant(value=int() | float()):
            yield ast.Constant(node.value + 1)
        case ast.Constant(value="left" | "right"):
            yield ast.Constant("left" if node.value == "right" else "right")
        case ast.Name() if node.id in OPPOSITE:
            yield but(id=OPPOSITE[node.id])
        case ast.Attribute() if node.attr in OPPOSITE:
            yield but(attr=OPPOSITE[node.attr])
        case ast.Call(func=ast.Name(id="sorted" | "reversed" | "given" | "constant" | "f32")):
            yield node.args[0]
        case ast.Call(func=ast.Name(id="rounded_input" | "side")):
            yield node.args[0]
    if isinstance(node, ast.AugAssign) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ):
        yield ast.Pass()
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
        yield ast.Pass()


def places(node):
    """Each part of a tree that computes something, with a function that replaces it."""
    for name, value in ast.iter_fields(node):
        if name in ("annotation", "returns", "decorator_list") or isinstance(value, ast.arguments):
            continue
        for k, child in enumerate(value if isinstance(value, list) else [value]):
            is_strict = isinstance(child, ast.keyword) and child.arg == "strict"
            if isinstance(child, ast.AST) and not isinstance(child, ast.Raise) and not is_strict:
                if isinstance(value, list):
                    yield child, lambda other, value=value, k=k: value.__setitem__(k, other)
                else:
                    yield child, lambda other, name=name: setattr(node, name, other)
                yield from places(child)


def around_the_change(was, becomes):
    """Two lines, cut to 100 characters from a little before the place where they part."""
    shared = next(k for k in range(len(was) + 1) if was[k : k + 1] != becomes[k : k + 1])
    start = max(shared - 40, 0) if len(was) > 100 else 0
    return was[start : start + 100], becomes[start : start + 100]


def mutants(function):
    """Each mutant's line number and source, with its changed line."""
    original = ast.unparse(function).splitlines()
    for node, put in list(places(function)):
        for other in replacements(node):
            put(other)
            source = ast.unparse(function)
            put(node)
            pairs = zip(original, source.splitlines(), strict=False)
            if changed := next(((a.strip(), b.strip()) for a, b in pairs if a != b), None):
                yield node.lineno, source, *around_the_change(*changed)
