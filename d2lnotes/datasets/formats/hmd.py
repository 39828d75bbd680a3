"""Parse one table of the Human Mortality Database (HMD): a life table or a population table."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from d2lnotes.datasets.files import read_text

MAX_AGE = 110  # written "110+"
VALID_YEARS = range(1700, 2101)
MAX_TABLE_BYTES = 10_000_000  # HMD's largest table has about 3 MB
MAX_TITLE_LINES = 20
WRONG_TABLE_HINT = "exposure is not population, and the death rate m is not q"


class HmdTable(NamedTuple):
    """The path, title and value columns of one HMD file."""

    path: Path
    title: str
    columns: list[Tensor]  # each (N, 3): year, age, and a value that is NaN where it is missing

    @property
    def last_year(self) -> int:
        """Return the last year that has a row."""
        return int(self.columns[0][:, 0].max())


def read_hmd_table(
    path: Path, column_names: Sequence[str], max_value: float, encoding: str
) -> HmdTable:
    """Read the columns `column_names`, whose values must be in [0, `max_value`], from `path`."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB: use HMD's own file.")
    lines = read_text(path, encoding).splitlines()
    header_index = _find_header(path, lines, column_names)
    header = lines[header_index].lower().split()
    column_indices = [header.index(name.lower()) for name in column_names]
    rows = []
    for line_number, line in enumerate(lines[header_index + 1 :], start=header_index + 2):
        fields = line.split()
        if not fields:
            continue
        try:
            rows.append(_parse_row(fields, len(header), column_indices, max_value))
        except ValueError as error:
            raise ValueError(
                f"{path}, line {line_number}, reads {' '.join(fields)[:80]!r} ({error}): "
                "download the 1x1 table again."
            ) from error
    table = torch.from_numpy(np.array(rows).reshape(-1, 2 + len(column_names)))
    is_usable = (table[:, 2:] > 0) & (table[:, 2:] < max_value)
    if not is_usable.any(dim=0).all():
        raise ValueError(f"{path} has no values of {' or '.join(column_names)}: download it again.")
    _validate_last_year(path, years=table[:, 0], ages=table[:, 1])
    columns = [table[:, [0, 1, 2 + index]] for index in range(len(column_names))]
    return HmdTable(path, " ".join(lines[:header_index]), columns)


def _find_header(path: Path, lines: list[str], column_names: Sequence[str]) -> int:
    """Return the index in `lines` of the header with Year, Age and `column_names`."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        wrong_quantity_match = re.search("exposure|death rates|deaths", line.lower())
        if wrong_quantity_match:
            raise ValueError(
                f"The title of {path} indicates {wrong_quantity_match[0]}: download HMD's own "
                f"{path.name} ({WRONG_TABLE_HINT})."
            )
        header = line.lower().split()
        if header[:2] == ["year", "age"] and all(name.lower() in header for name in column_names):
            return index
    raise ValueError(
        f"{path} has no columns Year, Age, {', '.join(column_names)} separated by spaces: "
        "download it from HMD again, and use it unchanged."
    )


def _parse_row(
    fields: list[str], num_columns: int, column_indices: list[int], max_value: float
) -> list[float]:
    """Parse `fields` into the year, the age and the values at `column_indices`.

    A year may be written 1959, 1959- or 1959+. A value of "." is parsed as NaN.
    """
    if len(fields) != num_columns:
        raise ValueError(f"expected {num_columns} fields, got {len(fields)}")
    year = int(fields[0].rstrip("+-"))
    age = int(fields[1].rstrip("+"))
    if year not in VALID_YEARS or not 0 <= age <= MAX_AGE:
        raise ValueError(
            f"expected a year in [{VALID_YEARS[0]}, {VALID_YEARS[-1]}] and an age in [0, {MAX_AGE}]"
        )
    row: list[float] = [year, age]
    for index in column_indices:
        value = math.nan if fields[index] == "." else float(fields[index])
        if value < 0 or value > max_value or math.isinf(value):
            raise ValueError(f"expected a finite value in [0, {max_value}]")
        row.append(value)
    return row


def _validate_last_year(path: Path, years: Tensor, ages: Tensor) -> None:
    """Raise ValueError if the last of `years` lacks a row for the maximum of `ages`."""
    last_year_ages = ages[years == years.max()]
    # A year in which the borders changed is listed twice, and both listings must be complete.
    num_listings = (last_year_ages == last_year_ages.min()).sum()
    if (last_year_ages == ages.max()).sum() < num_listings:
        raise ValueError(
            f"{path} is truncated, as it stops at age {last_year_ages[-1]:.0f} of its last year, "
            f"{years.max():.0f}: download it again."
        )
