"""Reading and editing the assignments in a notebook's parameters cell."""

import ast
from collections.abc import Mapping
from typing import Any

PARAMETER_TAGS = {"parameters", "injected-parameters"}  # papermill adds the second


def is_parameters_cell(cell: Mapping[str, Any]) -> bool:
    """Return whether `cell` is a code cell with one of papermill's parameter tags."""
    tags = cell["metadata"].get("tags", [])
    return cell["cell_type"] == "code" and not PARAMETER_TAGS.isdisjoint(tags)


def parse_assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the name and value if `statement` is `name[: type] = value`, or else None."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return name, value
    return None


def parse_parameter_values(source: str) -> dict[str, str]:
    """Return each value that `source` assigns, as normalized source code, by name."""
    assignments = filter(None, map(parse_assignment, ast.parse(source).body))
    return {name: ast.unparse(value) for name, value in assignments}


def replace_parameter_values(source: str, value_sources: Mapping[str, str]) -> str:
    """Write `value_sources`, as source code, into the one-line assignments of `source`."""
    lines = source.encode().split(b"\n")  # ast counts columns in UTF-8 bytes
    for name, value in filter(None, map(parse_assignment, ast.parse(source).body)):
        if name in value_sources:
            line = lines[value.lineno - 1]
            line_prefix, line_suffix = line[: value.col_offset], line[value.end_col_offset :]
            lines[value.lineno - 1] = line_prefix + value_sources[name].encode() + line_suffix
    return b"\n".join(lines).decode()
