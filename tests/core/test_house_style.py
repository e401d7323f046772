"""Rules of the house that hold over the whole product, read from its source."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LINKED = ("interfaces", "pipelines", "workflows")


@pytest.fixture(scope="module")
def modules():
    """Each module's syntax tree, by the name that imports it."""
    library = ROOT / "src/morphosphere"
    paths = {path.relative_to(library): path for path in library.rglob("*.py")}
    paths |= {p.relative_to(ROOT): p for name in LINKED for p in (ROOT / name).rglob("*.py")}
    return {
        ".".join(["morphosphere", *name.with_suffix("").parts]).removesuffix(".__init__"): (
            ast.parse(path.read_text())
        )
        for name, path in paths.items()
    }


def classes_of(tree):
    return [node for node in tree.body if isinstance(node, ast.ClassDef)]


def public_functions(scope):
    functions = (node for node in scope.body if isinstance(node, ast.FunctionDef))
    return [function for function in functions if not function.name.startswith("_")]


def undocumented(modules):
    """A method may rely on the docstring of one that it overrides, or that it is an overload of."""
    classes = {one.name: one for tree in modules.values() for one in classes_of(tree)}

    def described(scope):
        names = {one.name for one in public_functions(scope) if ast.get_docstring(one)}
        bases = (ast.unparse(base).partition("[")[0] for base in getattr(scope, "bases", []))
        return names.union(*(described(classes[base]) for base in bases if base in classes))

    for module, tree in modules.items():
        public = [one for one in classes_of(tree) if not one.name.startswith("_")]
        for scope in (tree, *public):
            known, prefix = described(scope), "" if scope is tree else f"{scope.name}."
            for function in public_functions(scope):
                if function.name not in known:
                    yield f"{module}:{prefix}{function.name}"
        yield from (f"{module}:{one.name}" for one in public if not ast.get_docstring(one))


def test_every_public_function_method_and_class_has_a_docstring(modules):
    assert list(undocumented(modules)) == []


def test_no_two_classes_share_a_name(modules):
    homes = defaultdict(list)
    for module, tree in modules.items():
        for one in classes_of(tree):
            homes[one.name].append(module)
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}


def imported(tree, modules):
    """Imports inside functions, and those made only for type checking, count too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else node.module for name in names)


def test_no_modules_import_each_other_in_a_circle(modules):
    imports = {name: set(imported(tree, modules)) for name, tree in modules.items()}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" is imported by ".join(circle.args[1]))


def test_every_gifti_result_says_whose_vertices_it_has(modules):
    """Templates may have as many vertices. ``order=None`` is for a mesh that the node makes."""
    writers = {"write_map", "write_surface", "write_labels", "write_mask", "write_sphere"}
    silent = [
        f"{module}:{call.lineno}"
        for module, tree in modules.items()
        if module.startswith(("morphosphere.interfaces.nodes", "morphosphere.studies.glm"))
        for call in ast.walk(tree)
        if isinstance(call, ast.Call)
        and ast.unparse(call.func).rpartition(".")[2] in writers
        and all(keyword.arg != "order" for keyword in call.keywords)
    ]
    assert silent == []
