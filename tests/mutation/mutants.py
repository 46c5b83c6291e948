"""Small changes to the syntax tree of a function or a module, one at a time."""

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


def more_replacements(node, siblings):
    """The further changes that the two standards get. `siblings` maps a name to its look-alikes."""
    match node:
        case ast.Name(ctx=ast.Load()):
            yield from (ast.Name(name) for name in siblings.get(node.id, []))
        case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
            yield ast.Constant(node.value - 1)
            if isinstance(node.value, float) and 0 < node.value < 1:
                yield from (ast.Constant(round(node.value + by, 2)) for by in (-0.01, 0, 0.01))
        case ast.Continue():
            yield from (ast.Break(), ast.Pass())
        case ast.Call():
            for k in range(len(node.keywords)):
                if node.keywords[k].arg != "strict":
                    yield ast.Call(node.func, node.args, node.keywords[:k] + node.keywords[k + 1 :])
            if ast.unparse(node.func) == "fmean":
                yield from (ast.Call(ast.Name(f), node.args, []) for f in ("min", "max", "sum"))
        case ast.comprehension() if node.ifs:
            yield ast.comprehension(node.target, node.iter, [], 0)


def sibling_names(tree):
    """For each name that is unpacked from a tuple, its neighbours there, such as left and top."""
    siblings = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Store):
            names = [each.id for each in node.elts if isinstance(each, ast.Name) and each.id != "_"]
            for k, name in enumerate(names):
                siblings[name] = [names[k ^ 1]] if k ^ 1 < len(names) else []
    return siblings


def module_mutants(module):
    """Each mutant of a whole module: the name of the changed part, the source and the changed line.

    Constants, the defaults of fields and of arguments, and decorators are changed too.
    """
    for part in module.body:
        if isinstance(part, ast.FunctionDef | ast.ClassDef):
            name = part.name
        elif isinstance(part, ast.Assign | ast.AnnAssign):
            name = ast.unparse(part.targets[0] if isinstance(part, ast.Assign) else part.target)
        else:
            continue
        found = list(places(part))
        for each in [*getattr(part, "decorator_list", []), getattr(part, "args", None)]:
            found += places(each) if each else []

        original, siblings = ast.unparse(part).splitlines(), sibling_names(part)
        for node, put in found:
            for other in [*replacements(node), *more_replacements(node, siblings)]:
                put(other)
                changed, source = changed_line(original, ast.unparse(part)), ast.unparse(module)
                put(node)
                if changed:
                    yield name, source, *changed


def changed_line(original, source):
    """The first of the original lines that differs in the source, and what it has become."""
    pairs = zip(original, source.splitlines(), strict=False)
    changed = next(((a.strip(), b.strip()) for a, b in pairs if a != b), None)
    return changed and around_the_change(*changed)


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
            if changed := changed_line(original, source):
                yield node.lineno, source, *changed
