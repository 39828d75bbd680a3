"""Parsing tables in the Human Mortality Database's format."""

import tarfile

import pytest
from torch import tensor
from torch.testing import assert_close

from d2lnotes.datasets import read_hmd
from d2lnotes.datasets.formats import hmd
from d2lnotes.datasets.mortality import reading
from d2lnotes.datasets.mortality.reading import FEMALE_TABLE, MALE_TABLE, POPULATION_TABLE
from d2lnotes.datasets.mortality.windows import (
    assign_group_folds,
    label_anomalies,
    make_windows,
    minmax_scale,
)
from tests.helpers.public_datasets import get_public_dataset_or_skip

YEARS = range(1958, 1962)
AGES = ["0", "1", "2", "110+"]


def format_life_table(q, years=YEARS, name="Utopia"):
    rows = [f"  {year}  {age}  0.5  {q}  0.5" for year in years for age in AGES]
    return "\n".join([f"{name}, Life tables (period 1x1)", "", "Year Age mx qx ax", *rows]) + "\n"


def format_population_table(years=YEARS):
    rows = [f"  {year}  {age}  200.00  100.00  300.00" for year in years for age in AGES]
    header = ["Utopia, Population size (abridged)", "", "Year Age Female Male Total"]
    return "\n".join([*header, *rows]) + "\n"


def drop_last_lines(text, num_lines):
    return "".join(text.splitlines(keepends=True)[:-num_lines])


def write_series(root, prefix="UTO/", overrides=None, years=YEARS, encoding="utf-8", newline=None):
    """Write the male, female and population tables for `years` under `root / prefix`.

    `overrides` maps a file name to its replacement text, or to None to omit the file.
    """
    text_by_table_name = {
        MALE_TABLE: format_life_table(0.02, years),
        FEMALE_TABLE: format_life_table(0.01, years),
        POPULATION_TABLE: format_population_table(years),
    }
    for name, text in (text_by_table_name | (overrides or {})).items():
        path = root / (prefix + name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is not None:
            path.write_text(text, encoding=encoding, newline=newline)
    return root


def assert_has_default_values(country):
    assert country.years == YEARS
    assert_close(country.q, tensor([0.02, 0.01]).double().view(2, 1, 1).expand(2, 4, 111))
    assert_close(country.population[:, 0, 0], tensor([100.0, 200]).double())


@pytest.mark.parametrize("prefix", ["UTO/", "UTO/STATS/", "UTO.", "我的 数据/hmd/tables/UTO."])
def test_each_layout_loads_in_male_female_order(tmp_path, prefix):
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    write_series(tmp_path, "__MACOSX/" + prefix, {MALE_TABLE: "not a table"})
    countries = read_hmd(write_series(tmp_path, prefix))
    assert list(countries) == ["UTO"]
    assert_has_default_values(countries["UTO"])


def test_byte_order_mark_crlf_and_title_variants_are_parsed(tmp_path):
    overrides = {
        MALE_TABLE: "Notes\nand more\n" + format_life_table(0.02),
        POPULATION_TABLE: format_population_table().split("\n", 2)[2],
    }
    write_series(tmp_path, overrides=overrides, encoding="utf-8-sig", newline="\r\n")
    assert_has_default_values(read_hmd(tmp_path)["UTO"])


def test_encoding_parameter_decodes_the_tables(tmp_path):
    write_series(
        tmp_path, overrides={MALE_TABLE: format_life_table(0.02, name="乌托邦")}, encoding="gbk"
    )
    with pytest.raises(ValueError, match=r"mltper_1x1\.txt .*encoding parameter"):
        read_hmd(tmp_path)
    assert_has_default_values(read_hmd(tmp_path, encoding="gb18030")["UTO"])


def test_dots_and_zeros_are_imputed_and_reported(tmp_path, capsys):
    overrides = {
        MALE_TABLE: format_life_table(0.02).replace("1959  1  0.5  0.02", "1959  1  .  ."),
        FEMALE_TABLE: format_life_table(0.01).replace(
            "1958  0  0.5  0.01", "1958  0  0.0  0.00000"
        ),
        POPULATION_TABLE: format_population_table(range(1955, 1965)),
    }
    assert_has_default_values(read_hmd(write_series(tmp_path, overrides=overrides))["UTO"])
    output = capsys.readouterr().out
    assert "UTO 1958-1961" in output and "UTO has too few years" in output
    assert "Imputed missing values" in output and "probabilities of 0: 1" in output


def test_year_of_a_territorial_change_is_averaged(tmp_path):
    population_text = format_population_table().replace(
        "1959  1  200.00  100.00", "1959-  1  200  80  280\n1959+  1  200  140"
    )
    country = read_hmd(write_series(tmp_path, overrides={POPULATION_TABLE: population_text}))["UTO"]
    assert country.population[0, :, 1].tolist() == [100, 110, 100, 100]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {POPULATION_TABLE: None, "Exposures_1x1.txt": format_population_table()},
            "UTO .* no Population.txt",
        ),
        ({MALE_TABLE: None, "Mx_1x1.txt": format_population_table()}, "no mltper_1x1.txt"),
        ({"../ATL/Mx_1x1.txt": format_population_table()}, "ATL .* no mltper_1x1.txt"),
        (
            {
                POPULATION_TABLE: format_population_table().replace(
                    "Population size", "Exposure to risk"
                )
            },
            "indicates exposure",
        ),
        (
            {MALE_TABLE: format_life_table(0.02).replace("qx", "px")},
            "mltper_1x1.txt has no columns",
        ),
        ({MALE_TABLE: ""}, "mltper_1x1.txt has no columns"),
        ({MALE_TABLE: format_life_table(".")}, "no values of qx"),
        ({MALE_TABLE: format_life_table("0,02")}, "mltper_1x1.txt, line 4"),
        ({MALE_TABLE: format_life_table(20)}, "line 4"),
        ({MALE_TABLE: format_life_table(0.02)[:-10]}, "line 19"),
        ({MALE_TABLE: format_life_table(0.02, ["1955-1959"])}, "1x1 table"),
        ({POPULATION_TABLE: format_population_table([1900])}, "share no year"),
        ({"STATS/" + MALE_TABLE: format_life_table(0.02)}, "keep only one"),
        (
            {POPULATION_TABLE: drop_last_lines(format_population_table(), 1)},
            "Population.txt is truncated.* age 2 of its last year",
        ),
        (
            {
                POPULATION_TABLE: drop_last_lines(
                    format_population_table([*YEARS, "1962-", "1962+"]), 2
                )
            },
            "Population.txt is truncated.* age 1 ",
        ),
        (
            {POPULATION_TABLE: format_population_table(YEARS[:-1])},
            "Population.txt is truncated.* 1960",
        ),
        ({FEMALE_TABLE: format_life_table(0.01, YEARS[:-1])}, "fltper_1x1.txt is truncated"),
    ],
)
def test_invalid_download_error_names_the_cause(tmp_path, overrides, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        read_hmd(write_series(tmp_path, overrides=overrides))


def test_empty_directory_and_limits_are_errors(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="no HMD tables"):
        read_hmd(tmp_path)
    monkeypatch.setattr(hmd, "MAX_TABLE_BYTES", 100)
    with pytest.raises(ValueError, match="is over"):
        read_hmd(write_series(tmp_path))
    monkeypatch.setattr(reading, "MAX_SERIES", 1)
    with pytest.raises(ValueError, match="over 1 series"):
        read_hmd(write_series(tmp_path, "ATL/"))


@pytest.mark.parametrize(
    "series_codes",
    [
        ["DEUTE", "DEUTNP", "DEUTW"],
        ["GBRCENW", "GBRTENW", "GBR_NIR", "GBR_NP", "GBR_SCO"],
        ["FRACNP", "FRATNP"],
        ["NZL_MA", "NZL_NM", "NZL_NP"],
        ["DEUTNP", "West Germany"],
        ["SWE", "SWE (1)"],
    ],
)
def test_series_of_one_country_stay_in_one_fold(tmp_path, capsys, series_codes):
    for code in ["AUS", "AUT", *series_codes]:
        write_series(tmp_path, f"{code}/", years=range(1950, 1961))
    windows = make_windows(read_hmd(tmp_path).values())
    assert f"{', '.join(series_codes)} are series of one country" in capsys.readouterr().out
    for seed in range(5):
        folds = assign_group_folds(windows.group_indices, seed)
        assert len(folds[windows.country_indices >= 2].unique()) == 1 and len(folds.unique()) == 3


def test_title_identifies_a_series_in_a_renamed_directory(tmp_path):
    write_series(tmp_path, "苏格兰/", {MALE_TABLE: format_life_table(0.02, name="Scotland")})
    assert read_hmd(tmp_path)["苏格兰"].group == "GBR"


@pytest.mark.slow
def test_41_countries_yield_expected_window_counts(tmp_path):
    with tarfile.open(get_public_dataset_or_skip("hmd.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    windows = make_windows(read_hmd(tmp_path).values())
    assert (len(windows.country_names), len(windows)) == (41, 4312)
    assert len(windows.group_indices.unique()) == 41 and windows.logits.isfinite().all()
    assert label_anomalies(minmax_scale(windows.anomaly_strengths)).sum() == 217
