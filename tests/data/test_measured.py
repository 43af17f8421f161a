import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat
from support import rows_of

from sysid_cli.core.errors import InputError
from sysid_cli.data.files import delimited
from sysid_cli.data.measured import read_measurements, read_record
from sysid_cli.data.options import ReadOptions

U, Y = [0.5, -1.25, 2.0, 0.125, 3.5, -4.0], [1500.5, 2.25, -3.0, 4.75, 1234.0, 6.5]
BODY = "".join(f"{u},{y}\n" for u, y in zip(U, Y, strict=True))
CLEAN = "pump,level\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas on the rows only": "pump,level\n" + BODY.replace("\n", ",\n"),
    "a trailing comma on the header only": "pump,level,\n" + BODY,
    "title": "Rig log\n\n" + CLEAN,
    "title with a comma": "Rig log, March\n" + CLEAN,
    "preamble with numbers": "Rate,100\nDate,2024-01-01\n5,7\n" + CLEAN,
    "units": "pump,level\nV,m\n" + BODY,
    "units in brackets": "pump,level\n[V],[m]\n" + BODY,
    "units as dashes": "pump,level\n-,-\n" + BODY,
    "units in the names": "Pump (V),LEVEL [m]\n" + BODY,
    "decimal commas": GERMAN,
    "decimal commas and thousands": GERMAN.replace("1500,5", "1.500,5").replace("1234,0", "1.234"),
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas in quotes": re.sub(r"(.*);(.*)", r'"\1","\2"', GERMAN),
    "thousands in quotes": CLEAN.replace("1500.5", '"1,500.5"').replace("1234.0", '"1,234"'),
    "bare CR": CLEAN.replace("\n", "\r"),
    "CR LF": CLEAN.replace("\n", "\r\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces": re.sub(r"(.*),(.*)", r"  \1    \2 ", CLEAN),
    "spaces and spaced names": "pump (V) level (m)\n" + BODY.replace(",", " "),
    "numpy.savetxt": "# pump level\n" + BODY.replace(",", " "),
    "R": '"pump" "level"\n' + "".join(f'"{k + 1}" {U[k]} {Y[k]}\n' for k in range(6)),
    "pandas index": pd.DataFrame({"pump": U, "level": Y}).to_csv(),
    "empty rows and comments": CLEAN.replace("2.0,", "\n,\n# refilled\n2.0,") + ",\n,\n\n",
    "totals and a remark": CLEAN + "Total,2744.0\n\nEnd of log\n",
    "minus signs and exponents": CLEAN.replace("-", "−").replace("0.125", "1.25D-01"),
    "remarks full of numbers": "pump,level,note\n" + BODY.replace("\n", ",valves 10 20 30 40 50 60 70 open\n"),
    "a table of settings first": "rate,gain\n100,2\n\n" + CLEAN,
    "a remark with a line break": 'pump,level,note\n0.5,1500.5,"a,\nb"\n' + BODY.partition("\n")[2],
}


def read(folder, text, *arguments, encoding="utf-8", **options):
    (folder / "rig.csv").write_bytes(text.encode(encoding))
    return read_record(folder / "rig.csv", *(arguments or ("level", "pump")), **options)


def values(record):
    return [*(each.tolist() for each in record.inputs.values()), record.y[:, 0].tolist()]


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    assert values(read(tmp_path, SAME[name])) == [U, Y]
    if name not in ("R", "pandas index"):
        record = read(tmp_path, SAME[name], "2", 1)
        assert values(record) == [U, Y]
        assert record.outputs[0].lower().startswith("level")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_survive_windows_encodings(tmp_path, encoding):
    record = read(tmp_path, "T (°C),Höhe\n" + BODY, "Höhe", "T (°C)", encoding=encoding)
    assert values(record) == [U, Y]


@pytest.mark.parametrize("title", ["", "Rig log\n", "% made by MATLAB\n", "0,1\n"])
def test_without_a_header_no_row_is_lost(tmp_path, title):
    record = read(tmp_path, title + BODY, 2, 1)
    assert (values(record), record.outputs[0], list(record.inputs)) == ([U, Y], "y", ["u"])


def test_one_column_keeps_its_decimal_commas_and_its_holes(tmp_path):
    assert_array_equal(read(tmp_path, "y\n1,5\n2\n\n3,25\n", "y").y[:, 0], [1.5, 2, np.nan, 3.25])
    assert values(read(tmp_path, "pump,level\n1,5\n3,25\n")) == [[1, 3], [5, 25]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(st.tuples(*[st.floats(-1e29, 1e29)] * 2), min_size=1, max_size=20),
    st.sampled_from([",", ";", "\t", " ", "|"]),
    st.sampled_from(["{!r}", '"{!r}"', "{:.17e}"]),
)
def test_every_digit_comes_back_whatever_the_block_size(tmp_path, monkeypatch, rows, separator, form):
    monkeypatch.setattr(delimited, "BLOCK", 50)
    text = "\n".join(separator.join(row) for row in [["pump", "level"], *(map(form.format, row) for row in rows)])
    record = read(tmp_path, text, missing="none", decimal=".")
    assert values(record) == [list(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("Log\n\n" + CLEAN.replace("4.75", "4.7.5"), "row 7, column 'level': '4.7.5' is not a number"),
        (CLEAN.replace("1500.5", "１５"), "row 2, column 'level'"),
        (CLEAN.replace("1500.5", "15 V"), "row 2, column 'level': '15 V'.*--missing"),
        ("pump,level\n1,0\n2,high\n3,high\n4,0\n", "row 3, column 'level': 'high'"),
        (CLEAN.replace("2.25", "2,25"), "row 3: it has 3 cells"),
        (CLEAN.replace(".", ","), "row 2: it has 4 cells"),
        (CLEAN.replace("2.0,", ""), "row 4: it has 1 cell"),
        (CLEAN.replace("2.25", '"2.25'), "row 3: a quote is not closed"),
        ("pump\tlevel\n1\t1,234\n2\t5,678\n", "row 2, column 'level'.*decimals or thousands"),
        (CLEAN.replace("level", "levle"), "Did you mean 'levle'"),
        ("pump,level,level\n1,2,3\n", "could be columns 2 and 3"),
        (BODY, "no header"),
        ("pump,level\n1,\n2,\n", "'level' has no value"),
        ("pump,level\n", "no row of numbers"),
        ("", "no row of numbers"),
        ("1.5," * 30_000, "a row of its own"),
        ("\0\1\2", "not a text file"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_named_with_its_place(tmp_path, text, says):
    with pytest.raises(InputError, match=says):
        read(tmp_path, text)


def test_a_setting_called_max_is_not_a_row_of_totals(tmp_path):
    assert values(read(tmp_path, "mode,pump,level\n" + re.sub(r"(?m)^(?=.)", "max,", BODY))) == [U, Y]


def test_only_the_chosen_rows_must_be_sound(tmp_path):
    assert values(read(tmp_path, CLEAN.replace("1500.5", "1.2.3"), rows="2:-1")) == [U[2:5], Y[2:5]]
    with pytest.raises(InputError, match="the 6 rows"):
        read(tmp_path, CLEAN, rows="0:7")


def write_workbook(path, sheets):
    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    with zipfile.ZipFile(path, "w") as book:
        tabs = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr("xl/workbook.xml", f"<workbook xmlns:r='{RELATIONS}'><sheets>{tabs}</sheets></workbook>")
        links = "".join(
            f'<Relationship Id="{n}" Type="{RELATIONS}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        root = f'<Relationship Id="a" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")


RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def test_a_workbook_is_searched_for_the_columns(tmp_path):
    rows, book = [["Rig log"], ["pump", "level"], ["V", "m"], *zip(U, Y, strict=True)], tmp_path / "rig.XLSX"
    write_workbook(book, {"Notes": [["by", "year"], ["me", 2024]], "Empty": [], "A": rows})
    assert values(read_record(book, "level", "pump")) == [U, Y]
    write_workbook(book, {"A": rows, "B": [*rows, [1, "4.7.5"]]})
    assert values(read_record(f"{book}#A", "level", "pump")) == [U, Y]
    with pytest.raises(InputError, match="several sheets"):
        read_record(book, "level")
    with pytest.raises(InputError, match=r"#B, row 10, column 'level': '4.7.5'"):
        read_record(f"{book}#B", "level")


def test_binary_files_and_data_in_memory(tmp_path):
    table, matrix = pd.DataFrame({"pump": U, "level": Y}), np.column_stack([U, Y])
    table.to_parquet(tmp_path / "rig.parquet")
    savemat(tmp_path / "rig.mat", {"pump": U, "level": np.c_[Y], "Ts": 4, "m": matrix, "s": {"u": U, "y": Y}})
    for source in (tmp_path / "rig.parquet", tmp_path / "rig.mat", table, table.astype(str), table.to_dict("list")):
        assert values(read_record(source, "level", "pump")) == [U, Y]
    assert values(read_record(tmp_path / "rig.mat", "s.y", "m_1")) == values(read_record(matrix, 2, 1)) == [U, Y]
    assert read_record([1, 2, 3], 1).y.dtype == np.float64
    with pytest.raises(InputError, match="equally many rows"):
        read_record({"u": U, "y": Y[1:]}, "y", "u")
    with pytest.raises(InputError, match="chosen once"):
        read_record(table, "level", 2)


@pytest.mark.parametrize("name", ["rig.xlsx", "rig.parquet", "rig.mat"])
def test_a_damaged_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text("\0" + CLEAN * 5)
    with pytest.raises(InputError, match=f"cannot read .*{name}"):
        read_record(tmp_path / name, 1)


def test_no_regressor_row_spans_recordings_gaps_or_jumps(tmp_path):
    count = np.arange(40.0)
    table = pd.DataFrame({"t": count + 100 * (count >= 30), "u": count, "y": count})
    table.loc[10:12], table.loc[20, "u"] = np.nan, np.nan
    table.to_csv(tmp_path / "a.csv", index=False)
    record = read_record([tmp_path / "a.csv", table[:5]], "y", "u", time="t")
    rows = rows_of(record)
    assert_array_equal(rows.x, rows.y[:, None] - [1, 2, 1, 2])
    assert sorted(set(range(45)) - set(rows.rows)) == [0, 1, 10, 11, 12, 13, 14, 21, 22, 30, 31, 40, 41]
    assert np.isnan(read_record(tmp_path / "a.csv", "y", "u").y[10:13]).all()


def test_many_recordings_are_counted_and_those_with_a_remark_are_named():
    logs = [{"y": np.sin(np.arange(30.0))} for _ in range(40)]
    logs[32]["y"][7] = -999
    account = read_measurements(logs, ["y"], [], ReadOptions()).account
    assert len(account) == 8 and "recording 33" in account[5] and "-999" in account[6]
    assert account[7] == "In all, read 1,200 rows of 40 recordings."
