"""Adapting a student's code to the installed release, and finding what no longer exists."""

import ast
import builtins
import pkgutil
import re
import symtable
from collections.abc import Iterable

from IPython.core.inputtransformer2 import TransformerManager

# Old name -> current name. Only functions whose positional arguments are unchanged are listed.
RENAMED_OPS = {
    "VOID": "IGNORE_INDEX",
    "bilinear_kernel": "make_bilinear_kernel",
    "clip_boxes": "clip_boxes_to_image",
    "gram": "gram_matrix",
    "output_size": "compute_output_size",
    "span": "effective_kernel_size",
    "windows": "extract_patches",
}
PREDEFINED_NAMES = {*dir(builtins), "display", "get_ipython", "In", "Out", "_"}


def rename_ops(source: str) -> str:
    """Replace each `ops.NAME` in `source` that is in RENAMED_OPS."""
    return re.sub(r"(?<![\w.])ops\.(\w+)", lambda m: f"ops.{RENAMED_OPS.get(m[1], m[1])}", source)


def parse_cell(source: str) -> ast.Module:
    """Parse a cell's `source`, IPython magics included. Invalid code gives an empty module."""
    try:
        python_source = TransformerManager().transform_cell(source)
        symtable.symtable(python_source, "<cell>", "exec")  # rejects more than ast.parse does
        return ast.parse(python_source)
    except SyntaxError, ValueError:
        return ast.Module([], [])


def find_defined_names(sources: Iterable[str]) -> set[str]:
    """Find the global names that the cells with these `sources` assign or import."""
    return {
        symbol.get_name()
        for source in sources
        for symbol in _build_symbol_table(source).get_symbols()
        if symbol.is_assigned() or symbol.is_imported()
    }


def find_undefined_names(source: str, defined_names: set[str]) -> set[str]:
    """Find the global names that `source` reads, other than `defined_names` and built-in ones."""
    referenced_names = set()
    pending_symbol_tables = [_build_symbol_table(source)]
    while pending_symbol_tables:
        symbol_table = pending_symbol_tables.pop()
        pending_symbol_tables += symbol_table.get_children()
        for symbol in symbol_table.get_symbols():
            if symbol.is_global() and symbol.is_referenced():
                referenced_names.add(symbol.get_name())
    undefined_names = referenced_names - defined_names - PREDEFINED_NAMES
    return {name for name in undefined_names if not name.startswith("__")}  # the compiler's own


def find_imports(sources: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Map each name that `sources` import to its qualified name and an import statement for it."""
    import_by_name = {}
    for statement in (node for source in sources for node in ast.walk(parse_cell(source))):
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                name = alias.asname or alias.name.partition(".")[0]
                import_by_name[name] = alias.name, ast.unparse(ast.Import([alias]))
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                import_line = ast.unparse(ast.ImportFrom(statement.module, [alias], 0))
                qualified_name = f"{statement.module}.{alias.name}"
                import_by_name[alias.asname or alias.name] = qualified_name, import_line
    return import_by_name


def find_removed_names(source: str, notebook_imports: dict[str, tuple[str, str]]) -> set[str]:
    """Find the d2lnotes names that `source` imports or references but this release removed."""
    cell_imports = find_imports([source])
    import_by_name = notebook_imports | cell_imports
    qualified_name_by_reference = {name: cell_imports[name][0] for name in cell_imports}
    for node in ast.walk(parse_cell(source)):
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name in import_by_name:
                qualified_name_by_reference[f"{name}.{attribute}"] = (
                    f"{import_by_name[name][0]}.{attribute}"
                )
    return {
        name
        for name in qualified_name_by_reference
        if is_removed(qualified_name_by_reference[name])
    }


def is_removed(qualified_name: str) -> bool:
    """Return whether `qualified_name` is a d2lnotes name that the installed release removed."""
    if not qualified_name.startswith("d2lnotes."):
        return False
    try:
        pkgutil.resolve_name(qualified_name.removesuffix(".*"))
    except ImportError, AttributeError:
        return True
    return False


def _build_symbol_table(source: str) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(parse_cell(source)), "<cell>", "exec")
