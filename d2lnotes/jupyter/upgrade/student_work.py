"""Separating a student's work from the course's cells in an old notebook."""

import ast
from dataclasses import dataclass, field

from nbformat import NotebookNode

from d2lnotes.jupyter.parameter_cells import is_parameters_cell, parse_assignment
from d2lnotes.jupyter.upgrade.fingerprints import Fingerprint, find_exercise_name, hash_source


@dataclass
class StudentWork:
    """A student's answers, parameter values and other edits. Indices refer to the old notebook."""

    answers: dict[str, int] = field(default_factory=dict)  # cell index, by exercise constant
    parameters: dict[str, str] = field(default_factory=dict)  # changed values as source, by name
    statements_before: list[str] = field(default_factory=list)  # added to the parameters cell
    statements_after: list[str] = field(default_factory=list)
    added_indices: list[int] = field(default_factory=list)
    edited_indices: list[int] = field(default_factory=list)  # course cells with other edits


def extract_student_work(notebook: NotebookNode, fingerprint: Fingerprint) -> StudentWork:
    """Extract the edits in `notebook` by comparing it with its release's `fingerprint`."""
    student_work = StudentWork()
    original_hashes = set(fingerprint.cell_hashes.values())
    for index, cell in enumerate(notebook.cells):
        if not cell.source.strip() or hash_source(cell.source) in original_hashes:
            continue
        cell_id = cell.get("id", "")
        # The check line identifies an answer where an editor has dropped the cell IDs.
        exercise_name = fingerprint.exercises.get(cell_id) or find_exercise_name(cell) or ""
        if is_parameters_cell(cell):
            if not _extract_parameters(cell.source, fingerprint, student_work):
                student_work.edited_indices.append(index)
        elif (
            exercise_name in fingerprint.exercises.values()
            and exercise_name not in student_work.answers
        ):
            student_work.answers[exercise_name] = index
        elif cell_id in fingerprint.cell_hashes and not exercise_name:
            student_work.edited_indices.append(index)
        else:
            student_work.added_indices.append(index)
    return student_work


def _extract_parameters(source: str, fingerprint: Fingerprint, student_work: StudentWork) -> bool:
    """Add the parameters cell `source`'s changes to `student_work`; return False if unparsable."""
    try:
        statements = ast.parse(source).body
    except SyntaxError:
        return False
    pending_statements = []
    for statement in statements:
        assignment = parse_assignment(statement)
        if assignment is None or assignment[0] not in fingerprint.parameters:
            pending_statements.append(ast.get_source_segment(source, statement) or "")
            continue
        name, value_node = assignment
        if ast.unparse(value_node) == fingerprint.parameters[name]:
            student_work.parameters.pop(name, None)  # the last assignment counts
            continue
        value_source = ast.get_source_segment(source, value_node) or ""
        student_work.parameters[name] = (
            ast.unparse(value_node) if "\n" in value_source else value_source
        )
        student_work.statements_before += pending_statements  # this value may depend on them
        pending_statements = []
    student_work.statements_after += pending_statements
    return True
