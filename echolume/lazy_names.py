"""A package's public names, each imported on first use."""

import ast
import functools
import importlib
import importlib.util
import sys
from pathlib import Path


@functools.cache
def _modules_by_name(package: str) -> dict[str, str]:
    """Read the package's `if TYPE_CHECKING` block, so that type checkers and the program follow one list."""
    source = ast.parse(Path(sys.modules[package].__file__ or "").read_bytes())
    block = next(node for node in source.body if isinstance(node, ast.If))
    imports = [node for node in block.body if isinstance(node, ast.ImportFrom)]
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def import_name(package: str, name: str) -> object:
    module = _modules_by_name(package).get(name, package)
    if module != package:
        found = getattr(importlib.import_module(module), name)
        setattr(sys.modules[package], name, found)
        return found
    # A subpackage. `__main__` is left out, since importing it runs the command.
    if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"{package}.{name}"):
        return importlib.import_module(f"{package}.{name}")
    raise AttributeError(f"module {package!r} has no attribute {name!r}")
