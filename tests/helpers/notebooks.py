"""Creating and reading small notebooks."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook


def make_notebook(*sources, parameters=None):
    """Return a notebook with a cell for each of `sources`; a heading becomes a Markdown cell.

    `parameters` is the source of a parameters cell to insert at index 0.
    """
    cells = [
        new_markdown_cell(source) if source.startswith("#") else new_code_cell(source)
        for source in sources
    ]
    if parameters is not None:
        cells.insert(0, new_code_cell(parameters, metadata={"tags": ["parameters"]}))
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


def read_without_outputs(path):
    """Read the notebook at `path`, and clear its outputs and execution counts."""
    notebook = nbformat.read(path, as_version=4)
    for cell in list_code_cells(notebook):
        cell.update(outputs=[], execution_count=None)
    return notebook


def list_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]
