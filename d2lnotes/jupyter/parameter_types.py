"""Parsing and validation of command-line values for a chapter's parameters cell."""

import ast
import math
from dataclasses import dataclass
from typing import Any

from nbformat import NotebookNode

from d2lnotes.jupyter.chapters import ChapterError
from d2lnotes.jupyter.parameter_cells import is_parameters_cell, parse_assignment


@dataclass(frozen=True)
class Parameter:
    """One assignment in a parameters cell.

    Attributes:
        name: The assigned variable.
        default: The assigned value.
        type_names: The accepted types, such as ["int", "None"]. An empty list accepts any type.
    """

    name: str
    default: Any
    type_names: list[str]

    def parse_value(self, text: str) -> Any:
        """Convert `text` to a value of an accepted type, or raise a ChapterError."""
        try:
            value = ast.literal_eval(text)
        except ValueError, SyntaxError, TypeError:
            value = text
        if type(value) is int and "float" in self.type_names and "int" not in self.type_names:
            value = float(value)
        if self.type_names and _get_type_name(value) not in self.type_names:
            if "str" in self.type_names:
                return text  # a directory may be called 2024
            raise ChapterError(f"{self.name} must be {' or '.join(self.type_names)}, got {text!r}.")
        self._validate_range(value)
        return value

    def _validate_range(self, value: Any) -> None:
        """Require `value` to be a finite float, or a positive int unless its default is below 1."""
        if type(value) is float and not math.isfinite(value):
            raise ChapterError(f"{self.name} must be finite, got {value}.")
        if type(value) is int:
            minimum = min(1, self.default) if type(self.default) is int else 1
            if value < minimum:
                raise ChapterError(f"{self.name} must be at least {minimum}, got {value}.")


def parse_parameters(
    notebook: NotebookNode, texts: dict[str, str], chapter_name: str
) -> dict[str, Any]:
    """Convert `texts`, a map from parameter name to command-line text, to values for `notebook`."""
    parameter_by_name = read_parameters(notebook)
    value_by_name = {}
    for name, text in texts.items():
        if name not in parameter_by_name:
            known_names = ", ".join(parameter_by_name)
            raise ChapterError(f"{chapter_name} has no parameter {name!r}: it has {known_names}.")
        value_by_name[name] = parameter_by_name[name].parse_value(text)
    return value_by_name


def read_parameters(notebook: NotebookNode) -> dict[str, Parameter]:
    """Return the parameters of the cell tagged "parameters" in `notebook`, by name."""
    source = "\n".join(cell.source for cell in notebook.cells if is_parameters_cell(cell))
    parameter_by_name = {}
    for statement in ast.parse(source).body:
        assignment = parse_assignment(statement)
        if assignment is None:
            continue
        name, value_node = assignment
        default = ast.literal_eval(value_node)
        if isinstance(statement, ast.AnnAssign):
            union_members = ast.unparse(statement.annotation).split(" | ")
            type_names = [member.partition("[")[0] for member in union_members]
        else:
            type_names = [] if default is None else [_get_type_name(default)]
        parameter_by_name[name] = Parameter(name, default, type_names)
    return parameter_by_name


def _get_type_name(value: Any) -> str:
    """Return the annotation name of the type of `value`, such as "int" or "None"."""
    return "None" if value is None else type(value).__name__
