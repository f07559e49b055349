"""The package's layers: each imports only those before it, and no files import each other."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import detector

LAYERS = (
    "errors", "files", "boxes", "threads", "progress", "features", "images", "model", "engine", "results",
    "drawing", "search", "cascade", "sources", "datasets", "batch", "evaluation", "training", "explanation",
    "cli", "__main__",
)  # fmt: skip
ROOT = Path(detector.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def statements(node):
    """All that can run, inside functions too."""
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from statements(child)


def imports_of(module):
    path = MODULES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in statements(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield inner if (inner := f"{source}.{alias.name}") in MODULES else source


@pytest.fixture(scope="module")
def imports():
    return {module: set(imports_of(module)) & MODULES.keys() for module in MODULES}


def layer(module):
    """The package's own names load the library's, so only the command line may use them."""
    return LAYERS.index("cli" if module == "detector" else module.split(".")[1])


def test_packages_import_only_those_before_them(imports):
    assert [(user, used) for user in imports for used in imports[user] if layer(used) > layer(user)] == []


def test_no_imports_form_a_cycle(imports):
    TopologicalSorter(imports).prepare()
