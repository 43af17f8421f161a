"""Logs as instruments, historians and spreadsheets write them."""

import bz2
import gzip
import lzma
import re
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from sysid_cli.core.errors import InputError
from sysid_cli.data.measured import read_measurements, read_record
from sysid_cli.data.options import ReadOptions

N = 120
U, Y = np.random.default_rng(0).uniform(1, 9, (2, N)).round(4)
WHEN = pd.date_range("2024-03-25 08:00", periods=N, freq="min")
TABLE = pd.DataFrame({"time": WHEN, "u": U, "y": Y})
CLEAN = TABLE.to_csv(index=False)
BODY = pd.DataFrame({"t": np.arange(N) / 1000, "u": U, "y": Y}).to_csv(index=False, header=False)


@pytest.fixture
def save(tmp_path):
    def save(text, name="log.csv"):
        (tmp_path / name).write_text(text if isinstance(text, str) else text.to_csv(index=False), "utf-8")
        return tmp_path / name

    return save


def assert_clean(record):
    assert_array_equal([*record.inputs.values(), record.y[:, 0]], [U, Y])
    assert record.breaks == ()


def account(source, **options):
    return " ".join(read_measurements(source, "y", ["u"], ReadOptions.of(**options)).account)


@pytest.mark.parametrize(
    "closing", ["Avg,5.1,4.9", "Summe,612,590", "\nTotal,612,590\nStd Dev,2,2", ",612,590", "合計,1,2"]
)
@pytest.mark.parametrize("time", [None, "time"])
def test_closing_rows_are_left_out_whatever_their_label(save, closing, time):
    assert_clean(read_record(save(CLEAN + closing), "y", "u", time=time))
    assert "123: totals" in account(save(CLEAN + "\n" + closing.split()[0]))


@pytest.mark.parametrize("statistics", [["sum"], ["mean"], ["min", "max", "mean", "std"]])
def test_totals_with_no_label_and_no_stamps_are_known_by_their_values(save, statistics):
    table = pd.concat([TABLE[["u", "y"]], TABLE[["u", "y"]].agg(statistics).round(4)])
    assert_clean(read_record(save(table), "y", "u"))
    assert_clean(read_record(table, "y", "u"))


def test_a_label_may_stand_in_a_column_of_text_or_in_the_last_one(save):
    assert_clean(read_record(save(TABLE.assign(time="run").to_csv(index=False) + "Summe,1,2\nMax,3,4"), "y", "u"))
    assert_clean(read_record(save(TABLE[["u", "y", "time"]].to_csv(index=False) + "1,2,Avg"), "y", "u"))
    assert_clean(read_record(save(TABLE.assign(time=["run"] * 100 + ["hold"] * 20)), "y", "u"))


def test_signals_that_end_at_their_mean_keep_their_rows():
    wave = np.tile([1.0, 0, -1, 0], 30)
    assert len(read_record({"u": wave, "y": -wave}, "y", "u")) == 120


@pytest.mark.parametrize(
    ("header", "y", "u"),
    [
        ("x-axis,1,2\nsecond,Volt,Volt\n", "2", "1"),
        ("x-axis,1,2\nSekunde,Ampere,Newton\n", "2", "1"),
        ("0,1,2\ns,V,V\n", "2", "1"),
        ("time,101,102\n", "102", "101"),
        ("Scan of Monday\ntime,101,102\n", "102", "101"),
        ("time,pump,level\nsecond,Ampere,Ampere\n", 3, 2),
        ("second,Ampere,Ampere\n", 3, 2),
        ("Channels,2,3\nRate,1000\n\ntime,pump,level\n", 3, 2),
    ],
)
def test_channels_named_by_numbers(save, header, y, u):
    assert_clean(read_record(save(header + BODY), y, u))


@pytest.mark.parametrize(("mark", "decimal"), [".,", ",."])
@pytest.mark.parametrize("separator", ";\t")
def test_thousands_among_whole_numbers_need_the_decimal_mark(save, mark, decimal, separator):
    file = save("u;y\n980;1\n1_274;2\n1_300;3\n".replace("_", mark).replace(";", separator))
    with pytest.raises(InputError, match=r"row 3.*--decimal"):
        read_record(file, "y", "u")
    assert read_record(file, "y", "u", decimal=decimal).inputs["u"].tolist() == [980, 1274, 1300]
    assert read_record(file, "y", "u", decimal=mark).inputs["u"].tolist() == [980, 1.274, 1.3]


@pytest.mark.parametrize("step", [1.5, 0.5, 0.1, 1.25, 2.5, 0.8])
def test_whole_seconds_give_the_true_step_and_the_true_gap(save, step):
    seconds = np.floor(np.arange(400) * step + 60 * (np.arange(400) >= 250))
    table = pd.DataFrame({"t": WHEN[0] + pd.to_timedelta(seconds, "s"), "y": np.arange(400) ** 2})
    record = read_record(save(table), "y", time="t")
    assert (record.step, record.breaks) == (step, (250,))


def test_other_imperfect_stamps(save):
    three_digits = read_record({"t": [f"{k * 0.025:.3g}" for k in range(2000)], "y": range(2000)}, "y", time="t")
    assert (three_digits.step, three_digits.breaks) == (0.025, ())
    for repeated in (np.r_[:50, 49, 51:N], np.r_[:50, 49 : N - 1]):
        assert_clean(read_record(TABLE.assign(time=repeated), "y", "u", time="time"))
    hours = pd.date_range("2024-01-01", periods=N, freq="h")
    drifting = TABLE.assign(time=hours - pd.to_timedelta(np.arange(N) // 10, "ms"))
    assert_array_equal(read_record(save(drifting), "y", time="time").time, hours)


def test_lost_rows_and_weekends_are_not_taken_for_rounding():
    kept = np.delete(np.arange(400), np.random.default_rng(1).choice(np.arange(2, 398, 3), 12, replace=False))
    assert len(read_record({"t": kept, "y": kept**2}, "y", time="t").breaks) == 12
    days = pd.bdate_range("2024-01-01", periods=120, freq="C", weekmask="1111110")
    assert len(read_record(TABLE.assign(time=days), "y", time="time").breaks) == 19


@pytest.mark.parametrize(
    ("stamps", "step", "first"),
    [
        (pd.date_range("2024-03-25", periods=N).strftime("%y-%m-%d"), 86_400, "2024-03-25"),
        (pd.date_range("2024-03-25", periods=N).strftime("%d-%m-%y"), 86_400, "2024-03-25"),
        (WHEN.strftime("05/03/2024 %H:%M"), 60, None),
        ([f"{(59 + k // 20) % 60:02}:{k % 20 * 3:02}.0" for k in range(N)], 3, None),
        ([f"{k}:00:00" for k in range(N)], 3600, None),
        ([str(each.to_pytimedelta()) for each in pd.to_timedelta(np.arange(N), "h")], 3600, None),
        (pd.to_timedelta(np.arange(N), "h").astype(str), 3600, None),
    ],
)
def test_spellings_of_time(save, stamps, step, first):
    record = read_record(save(TABLE.assign(time=stamps)), "y", "u", time="time")
    assert_clean(record)
    assert record.step == step
    assert record.time is None if first is None else record.time[0] == np.datetime64(first)


def test_a_date_format_and_a_period_index_give_the_calendar(save):
    file = save(TABLE.assign(time=WHEN.strftime("05/03/2024 %H:%M")))
    assert read_record(file, "y", time="time", date_format="%m/%d/%Y %H:%M").time[0] == np.datetime64("2024-05-03T08")
    with pytest.raises(InputError, match=r"row 2.*date format"):
        read_record(file, "y", time="time", date_format="%Y-%m-%d")
    assert_array_equal(read_record(pd.Series(Y, WHEN.to_period("min")), "y", time="index").time, WHEN)


@pytest.mark.parametrize("stamps", [WHEN, WHEN.strftime("%d.%m.%Y %H:%M"), WHEN.strftime("%H:%M:%S"), np.arange(N) / 8])
def test_newest_first_is_never_modelled_backwards(save, stamps):
    table = TABLE.assign(time=stamps)[::-1]
    for source in (table, save(table)):
        with pytest.raises(InputError, match=r"backwards. Give --time 'time'"):
            read_record(source, "y", "u")
        assert_clean(read_record(source, "y", "u", time="time"))


@pytest.mark.parametrize("code", ["-999", "9999", "-9999.9", "9.91E+37", "1.8e308", "Bad", "#DIV/0!", "I/O Timeout"])
def test_error_codes_are_left_out_and_named(save, code):
    table = TABLE.astype({"y": object})
    table.loc[[0, 40, 41], "y"] = code
    assert_array_equal(read_record(save(table), "y").y[:, 0], np.where(np.isin(range(N), [0, 40, 41]), np.nan, Y))
    written = re.search("rows 2, 42-43: 'y' is '(.*)'", account(save(table)))[1]
    assert written == code or float(written) == float(code)


def test_declared_codes_and_levels_that_look_like_codes():
    for levels in ([0, 999], [0, 500, 999]):
        assert not np.isnan(read_record({"y": np.repeat(levels, 30)}, "y").y).any()
    with pytest.raises(InputError, match=r"level or an error code.*--missing"):
        read_record({"y": np.repeat([-999, 0, 100], 30)}, "y")
    assert_array_equal(read_record({"y": [1, -1, 2]}, "y", missing=-1).y[:, 0], [1, np.nan, 2])
    assert_array_equal(read_record({"y": [1, 2, -999]}, "y", missing="none").y[:, 0], [1, 2, -999])


def test_compressed_text(tmp_path):
    for suffix, module in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        (tmp_path / f"log.csv.{suffix}").write_bytes(module.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", CLEAN)
    for file in tmp_path.iterdir():
        assert_clean(read_record(file, "y", "u"))


def test_arrays_in_files(tmp_path, save):
    matrix = np.c_[U, Y]
    np.save(tmp_path / "a.npy", matrix)
    np.save(tmp_path / "cube.npy", np.stack([matrix, -matrix], axis=2))
    np.savetxt(tmp_path / "text.mat", matrix)
    for name in ("a.npy", "cube.npy", "text.mat"):
        assert_clean(read_record(tmp_path / name, 2, 1))
    np.savez(tmp_path / "a.npz", u=U, y=Y, step=1)
    np.save(tmp_path / "fields.npy", np.rec.fromarrays([U, Y], names="u,y"))
    block = "# name: {}\n# type: matrix\n# rows: 120\n# columns: 1\n{}\n\n".format
    save(block("u", "\n".join(map(str, U))) + block("y", "\n".join(map(str, Y))), "octave.mat")
    for name in ("a.npz", "fields.npy", "octave.mat"):
        assert_clean(read_record(tmp_path / name, "y", "u"))
    savemat(tmp_path / "structs.mat", {"s": np.rec.fromarrays([U, Y], names="u,y")})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["s/u"], file["s/y"], file["note"] = U, Y, ["a", "b"]
    with h5py.File(tmp_path / "v73.mat", "w", userblock_size=512) as file:
        for name, values in {"u": U, "y": Y}.items():
            links = [file.create_dataset(f"#refs#/{name}{k}", data=[[value]]).ref for k, value in enumerate(values)]
            file.create_dataset(f"s/{name}", data=[links], dtype=h5py.ref_dtype)
        file.create_dataset("m", data=matrix.T).attrs["MATLAB_class"] = np.bytes_("double")
    for name in ("structs.mat", "a.h5", "v73.mat"):
        assert_clean(read_record(tmp_path / name, "s.y", "s.u"))
    assert_clean(read_record(tmp_path / "v73.mat", "m_2", "m_1"))


def test_a_mask_and_labview(save):
    masked = np.ma.masked_greater(np.c_[U, Y], 8)
    assert_array_equal(read_record(masked, 2, 1).y[:, 0], np.where(Y > 8, np.nan, Y))
    settings = "Samples\t120\t120\t\nDate\t2024/02/21\t2024/02/21\t\nX0\t0.0\t0.0\t\nDelta_X\t0.1\t0.1\t\n"
    rows = "".join(f"\t{u}\t{y}\n" for u, y in zip(U, Y, strict=True))
    assert_clean(read_record(save(settings + "***End_of_Header***\t\t\t\nX_Value\tu\ty\tComment\n" + rows), "y", "u"))


def test_a_slow_output_needs_resampling(save):
    file = save(TABLE.assign(y=np.where(np.arange(N) % 5 == 2, Y, np.nan)))
    with pytest.raises(InputError, match=r"column 'y'.*--resample STEP, such as 300"):
        read_record(file, "y", "u", time="time")
    for record in (read_record(file, "y", "u", resample=5), read_record(file, "y", "u", time="time", resample="5min")):
        assert_array_equal([record.inputs["u"], record.y[:, 0]], [U[2::5], Y[2::5]])
    assert_array_equal(record.time, WHEN[2::5])


def test_resampling_holds_inputs_and_averages_outputs():
    steps = np.repeat(U[::10], 10)
    jittered = np.arange(N) + np.random.default_rng(0).uniform(-0.2, 0.2, N)
    changes = {"t": jittered, "u": np.where(np.arange(N) % 10, np.nan, steps), "y": Y}
    with pytest.raises(InputError, match=r"column 'u'.*--resample"):
        read_record(changes, "y", "u", time="t")
    record = read_record(changes, "y", "u", time="t", resample=1)
    assert_array_equal([record.inputs["u"], record.y[:, 0]], [steps, Y])
    assert_allclose(read_record(TABLE, "y", resample=3).y[1:40, 0], Y[2:119].reshape(-1, 3).mean(axis=1))
    with pytest.raises(InputError, match=r"uneven.*--resample"):
        read_record(TABLE.assign(time=np.random.default_rng(0).exponential(size=N).cumsum()), "y", time="time")


@pytest.mark.parametrize("seed", range(80))
def test_any_mix_of_ways_to_save_gives_the_same_record_or_names_the_option(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    rows, step = pick(60, 150, 700), pick(0.5, 1.5, 1, 60, 3600)
    scale, digits = pick((1, 3), (1, 5), (3000, 0), (3000, 2))
    u, y = (scale * rng.uniform(pick(-1, 0), 1, (2, rows))).round(digits)
    separator, decimal = pick(",.", ";,", ";.", "\t,", "\t.", "|.")
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    grouping = "," * (separator != "," and pick(False, True))
    when = pd.Timestamp("2024-03-05 08:00") + pd.to_timedelta(np.arange(rows) * step, "s")
    form = pick("%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%H:%M:%S")
    cells = [
        [stamp, *(f"{value:{grouping}.{digits}f}".translate(marks) for value in values)]
        for stamp, *values in zip(when.strftime(form), u, y, strict=True)
    ]
    for row in rng.choice(rows, pick(0, 3)):
        cells[row][2], y[row] = pick("", "Bad", "-99999", "1E+38", "NaN"), np.nan
    header = pick([["time", "u", "y"]], [["time", "101", "102"]], [["time", "1", "2"], ["second", "Volt", "Volt"]])
    closing = pick([], [["Mittel", "1", "2"]], [["", "1", "2"]], [[], ["Total", "7", "8"], ["End"]])
    lines = [*pick([], [["Rig log"], []]), *header, *cells[:: pick(1, -1)], *closing]
    text = pick("\n", "\r\n").join(map(separator.join, lines)).encode(pick("utf-8", "utf-16"))
    file = tmp_path / pick("log.csv", "log.csv.gz")
    file.write_bytes(gzip.compress(text) if file.suffix == ".gz" else text)
    columns = header[0][2], header[0][1]
    try:
        record = read_record(file, *columns, time="time")
    except InputError as error:
        assert "--decimal" in str(error)
        record = read_record(file, *columns, time="time", decimal=decimal)
    assert_array_equal([*record.inputs.values(), record.y[:, 0]], [u, y])
    assert (record.step, record.breaks) == (step, ())
    assert record.time is None or (record.time == when.floor("s")).all()
