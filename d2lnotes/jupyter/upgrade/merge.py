"""Migrating a student's edits from an old notebook into the same chapter of this release."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field

from nbformat import NotebookNode
from nbformat.corpus.words import generate_corpus_id

from d2lnotes.jupyter.outputs import remove_widgets
from d2lnotes.jupyter.parameter_cells import (
    is_parameters_cell,
    parse_parameter_values,
    replace_parameter_values,
)
from d2lnotes.jupyter.upgrade import student_code
from d2lnotes.jupyter.upgrade.alignment import align_cells
from d2lnotes.jupyter.upgrade.fingerprints import Fingerprint, find_exercise_name
from d2lnotes.jupyter.upgrade.student_work import StudentWork, extract_student_work

RENAMED_PARAMETERS = dict.fromkeys(["views", "photos", "crops"], "num_train_images")


@dataclass
class MergeReport:
    """Counts of the items that `merge_student_work` migrated, and lists of those it skipped."""

    num_answers: int = 0
    num_parameters: int = 0
    num_added_cells: int = 0
    edited_cell_numbers: list[int] = field(default_factory=list)  # from 1, in the old notebook
    removed_parameters: list[str] = field(default_factory=list)
    missing_names: set[str] = field(default_factory=set)  # that the migrated code still uses


def merge_student_work(
    old_notebook: NotebookNode, fingerprint: Fingerprint, new_notebook: NotebookNode
) -> MergeReport:
    """Copy the edits of `old_notebook`, relative to `fingerprint`, into `new_notebook`."""
    student_work = extract_student_work(old_notebook, fingerprint)
    merge_report = MergeReport(
        edited_cell_numbers=[index + 1 for index in student_work.edited_indices]
    )
    insertion_indices = _find_insertion_indices(old_notebook, student_work, new_notebook)

    migrated_cells = []
    answer_index_by_exercise = dict(student_work.answers)
    for cell in new_notebook.cells:
        exercise_name = find_exercise_name(cell)
        if exercise_name in answer_index_by_exercise:
            answer_cell = old_notebook.cells[answer_index_by_exercise.pop(exercise_name)]
            cell.update(source=answer_cell.source, outputs=[], execution_count=None)
            migrated_cells.append(cell)
            merge_report.num_answers += 1
        elif is_parameters_cell(cell):
            _merge_parameters(cell, student_work, merge_report)
            migrated_cells.append(cell)

    added_cells_by_insertion_index = defaultdict(list)
    for index in sorted(
        [*student_work.added_indices, *answer_index_by_exercise.values()]
    ):  # with any removed exercise
        cell = deepcopy(old_notebook.cells[index])
        cell.id = generate_corpus_id()
        if cell.cell_type == "code":
            remove_widgets(cell)  # their state is not carried over
        added_cells_by_insertion_index[insertion_indices[index]].append(cell)
        migrated_cells.append(cell)
        merge_report.num_added_cells += 1
    for insertion_index in sorted(added_cells_by_insertion_index, reverse=True):
        new_notebook.cells[insertion_index:insertion_index] = added_cells_by_insertion_index[
            insertion_index
        ]

    merge_report.missing_names = _adapt_code(migrated_cells, old_notebook, new_notebook)
    if "kernelspec" in old_notebook.metadata:
        new_notebook.metadata.kernelspec = old_notebook.metadata.kernelspec
    return merge_report


def _merge_parameters(
    cell: NotebookNode, student_work: StudentWork, merge_report: MergeReport
) -> None:
    """Write the parameter values and added statements of `student_work` into `cell`."""
    default_source_by_name = parse_parameter_values(cell.source)
    value_source_by_name = {}
    for old_name, value_source in student_work.parameters.items():
        name = (
            old_name if old_name in default_source_by_name else RENAMED_PARAMETERS.get(old_name, "")
        )
        if name in default_source_by_name:
            value_source_by_name[name] = value_source
        else:
            merge_report.removed_parameters.append(old_name)
    merge_report.num_parameters = len(value_source_by_name)
    assignments_source = replace_parameter_values(cell.source, value_source_by_name)
    cell.source = "\n".join(
        [*student_work.statements_before, assignments_source, *student_work.statements_after]
    )


def _find_insertion_indices(
    old_notebook: NotebookNode, student_work: StudentWork, new_notebook: NotebookNode
) -> list[int]:
    """For each cell of `old_notebook`, find the index in `new_notebook` at which it belongs.

    A cell follows the counterpart of the course cell above it, and any new code cells after
    that counterpart, into which the old cell may have been split.
    """
    added_indices = set(student_work.added_indices)
    course_indices = [i for i in range(len(old_notebook.cells)) if i not in added_indices]
    course_cells = [old_notebook.cells[index] for index in course_indices]
    alignment = align_cells(course_cells, new_notebook.cells)
    new_index_by_old_index = {course_indices[index]: alignment[index] for index in alignment}
    new_code_indices = {i for i, cell in enumerate(new_notebook.cells) if cell.cell_type == "code"}
    unpaired_code_indices = new_code_indices - set(new_index_by_old_index.values())

    insertion_indices = []
    insertion_index = 0
    for index in range(len(old_notebook.cells)):
        if index in new_index_by_old_index:
            insertion_index = new_index_by_old_index[index] + 1
            while insertion_index in unpaired_code_indices:
                insertion_index += 1
        insertion_indices.append(insertion_index)
    return insertion_indices


def _adapt_code(
    migrated_cells: list[NotebookNode], old_notebook: NotebookNode, new_notebook: NotebookNode
) -> set[str]:
    """Update renamed ops and restore imports in `migrated_cells`. Return the missing names."""
    old_imports = student_code.find_imports(_list_code_sources(old_notebook))
    new_imports = student_code.find_imports(_list_code_sources(new_notebook))
    defined_names = student_code.find_defined_names(_list_code_sources(new_notebook))
    all_missing_names = set()
    for cell in (cell for cell in migrated_cells if cell.cell_type == "code"):
        cell.source = student_code.rename_ops(cell.source)
        missing_names = student_code.find_undefined_names(cell.source, defined_names)
        for name in sorted(missing_names & old_imports.keys()):
            qualified_name, import_line = old_imports[name]
            if not student_code.is_removed(qualified_name) and not cell.source.startswith("%%"):
                cell.source = f"{import_line}\n{cell.source}"
                missing_names.remove(name)
        missing_names |= student_code.find_removed_names(cell.source, new_imports)
        if missing_names:  # with this tag, Run All continues past the cell's error
            cell.metadata.tags = sorted({*cell.metadata.get("tags", []), "raises-exception"})
        all_missing_names |= missing_names
    return all_missing_names


def _list_code_sources(notebook: NotebookNode) -> list[str]:
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]
