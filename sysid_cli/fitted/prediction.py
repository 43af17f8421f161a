"""Running a fitted model on new data."""

from __future__ import annotations  # inspect.signature must not need the imports that only typing has

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.record import Array, Indices, Record, Table
from sysid_cli.data.files.arrow import number_cells
from sysid_cli.evaluation.intervals import Calibration, leads_of
from sysid_cli.evaluation.scoring import Score
from sysid_cli.fitted.new_data import NewData, extended
from sysid_cli.fitted.saved import SavedModel
from sysid_cli.report.escaping import for_csv
from sysid_cli.runtime.files import replacing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_FORECAST = 10_000_000
PLOT_SUFFIXES = (".png", ".pdf", ".svg")
# Fresh samples of the same signal pass the extremes of the training data by a little, and that is no news.
RANGE_SLACK = 0.02


class Excursion(NamedTuple):
    """An input or a predicted output that leaves the range that the model was trained on."""

    name: str
    rows: int
    first_row: int
    reached: tuple[float, float]
    trained: tuple[float, float]

    def __str__(self) -> str:
        where = f"row {self.first_row}" if self.rows == 1 else f"{self.rows:,} rows from row {self.first_row}"
        return (
            f"'{self.name}' leaves its training range, {self.trained[0]:.6g} to {self.trained[1]:.6g}, in "
            f"{where}: it spans {self.reached[0]:.6g} to {self.reached[1]:.6g}. "
            "The model is extrapolating there."
        )


@dataclass(frozen=True, repr=False)
class Prediction:
    """What `FittedModel.evaluate` returns: a value for each row that was read, then one for each step of a forecast.

    >>> len(model.evaluate(log, rows="200:").to_frame())
    100
    """

    record: Record  # those rows
    rows: range  # their numbers in the data
    values: Array  # NaN where there is no prediction; rows × outputs if there are several
    init: int  # leading rows that gave measured outputs to start from
    held: int  # how many steps back the first row was held, because the lags reach further than the data
    horizon: int | None
    diverged_at: int | None
    excursions: list[Excursion]
    account: tuple[str, ...]  # sentences that say what was read, and what was left out
    leads: Indices  # rows × outputs: the steps since the last measurement that the prediction used
    interval: float | None  # the share of the measurements that should lie between `lower` and `upper`
    half_widths: Array | None  # rows × outputs

    def __repr__(self) -> str:
        status = "" if self.diverged_at is None else f", diverged at row {self.diverged_at}"
        rmse = ", ".join(f"{each:.4g}" for each in np.ravel(self.rmse))
        return f"<Prediction of {len(self.rows)} rows, {self.scored.sum()} scored, RMSE {rmse}{status}>"

    @property
    def scored(self) -> Any:
        """Which rows have both a measurement and a prediction."""
        return ~np.isnan(self._score.predictions + self.record.y).all(axis=1)

    @property
    def rmse(self) -> Any:
        """A number, or an array for several outputs. NaN if nothing was measured, or if the model diverged."""
        return np.sqrt(self._score.mse).reshape(self.values.shape[1:])[()]

    @property
    def ndei(self) -> Any:
        return self._score.ndei.reshape(self.values.shape[1:])[()]

    @property
    def fit_percent(self) -> Any:
        """100·(1 − NDEI): 100 is exact, and 0 is no better than the mean of the measurements."""
        return 100 * (1 - self.ndei)

    @property
    def lower(self) -> Array:
        return self.values - self._half_widths().reshape(self.values.shape)

    @property
    def upper(self) -> Array:
        return self.values + self._half_widths().reshape(self.values.shape)

    @property
    def coverage(self) -> Any:
        """The share of the measurements that lie in the interval."""
        errors = np.abs(self.record.y - self._score.predictions)
        counts = np.count_nonzero(~np.isnan(errors), axis=0)
        shares = np.count_nonzero(errors <= self._half_widths(), axis=0) / np.where(counts, counts, np.nan)
        return shares.reshape(self.values.shape[1:])[()]

    @property
    def way(self) -> str:
        """Such as "Free run" or "24-step prediction"."""
        return "Free run" if self.horizon is None else f"{'One' if self.horizon == 1 else self.horizon}-step prediction"

    def by_lead(self) -> pd.DataFrame:
        """The measured `rows` and their `rmse` at each lead, and with an interval its `coverage` and `half_width`.

        With several outputs, it is indexed by output and lead.
        """
        import pandas as pd

        outputs = self.record.outputs
        tables = {name: pd.DataFrame(self.lead_table(i)).set_index("lead") for i, name in enumerate(outputs)}
        return pd.concat(tables, names=["output"]) if len(outputs) > 1 else tables[outputs[0]]

    def lead_table(self, output: int, firsts: Indices | None = None) -> Table:
        """One output's part of `by_lead`. With `firsts`, the leads from each of these to the next are pooled."""
        errors = np.abs(self.record.y[:, output] - self._score.predictions[:, output])
        known = ~np.isnan(errors)
        errors, leads = errors[known], self.leads[known, output]
        leads = leads if firsts is None else firsts[np.searchsorted(firsts, leads, "right") - 1]
        leads, groups, counts = np.unique(leads, return_inverse=True, return_counts=True)
        table: Table = {"lead": leads, "rows": counts, "rmse": np.sqrt(np.bincount(groups, errors**2) / counts)}
        if self.half_widths is not None:
            widths = self.half_widths[known, output]
            table["coverage"] = np.bincount(groups, errors <= widths) / counts
            table["half_width"] = np.bincount(groups, widths) / counts
        return table

    def plot(self, path: str | Path | None = None) -> Figure:
        """The prediction with its interval, the measurements and the inputs. It is saved if given a file's name."""
        from sysid_cli.fitted import plotting

        if path is not None:
            check_plot_name(Path(path))
        status = "" if self.diverged_at is None else f", diverged at row {self.diverged_at}"
        titles = [
            self.way + ("" if np.isnan(fit) else f", fit {fit:.1f}%") + status for fit in np.ravel(self.fit_percent)
        ]
        band = f"{100 * (self.interval or 0):g}% interval"
        figure = plotting.draw(self.record, self.rows, self._score.predictions, self.half_widths, band, titles)
        if path is not None:
            plotting.save(figure, Path(path))
        return figure

    def _half_widths(self) -> Array:
        if self.half_widths is None:
            raise InputError("this prediction has no interval. Ask for one: evaluate(data, interval=0.95).")
        return self.half_widths

    @property
    def _score(self) -> Score:
        return Score(self.values.reshape(self.record.y.shape), self.record.y, self.diverged_at)

    def checked(self) -> Array:
        """The values, unless the model diverged."""
        if self.diverged_at is not None:
            raise Diverged(f"the model diverged at row {self.diverged_at}. `evaluate` gives the rows before it.")
        return self.values

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._table()).set_index("row")

    def to_csv(self, path: str | Path) -> None:
        table, header = self._table(), io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(for_csv, table))
        columns = [number_cells(values) for values in table.values()]
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            file.write(header.getvalue().encode())
            pyarrow.csv.write_csv(pa.table(columns, list(table)), file, pyarrow.csv.WriteOptions(include_header=False))

    def _table(self) -> Table:
        record = self.record
        read: dict[str, Any] = record.inputs | record.signals
        if record.time is not None:
            seconds = record.time.astype("datetime64[s]")
            whole = np.array_equal(seconds, record.time, equal_nan=True)
            read = {record.time_name or "time": seconds if whole else record.time} | read
        table: Table = {"row": np.arange(self.rows.start, self.rows.stop)}
        parts = {"prediction": self.values} | ({"lower": self.lower, "upper": self.upper} if self.interval else {})
        if self.values.ndim > 1:
            parts = {f"{part}_{y}": each[:, i] for part, each in parts.items() for i, y in enumerate(record.outputs)}
        for name, values in read.items():
            while name in table or name in parts:
                name += " (read)"
            table[name] = values
        return table | parts


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"cannot draw {path}: end its name with {', '.join(PLOT_SUFFIXES[:-1])} or .svg.")


def predict(
    model: SavedModel, data: NewData, horizon: int | None = None, forecast: int = 0, interval: float | None = None
) -> Prediction:
    """Free run, or restarted from measurements every `horizon` rows; then `forecast` steps past the end."""
    if interval is not None:
        _check_interval(model, interval)
    if horizon is not None and horizon < 1:
        raise InputError(f"the horizon must be at least 1, not {horizon}.")
    if not 0 <= forecast <= MAX_FORECAST:
        raise InputError(f"a forecast can be up to {MAX_FORECAST:,} steps long, not {forecast}.")
    if forecast and any(column.role == "input" for column in model.columns):
        raise InputError(
            "a forecast needs the future inputs. Add a row for each step, with the inputs and an empty output, "
            "and predict those rows alone: --rows=-24: takes the last 24."
        )
    record, start, end = data.record, data.lead + data.init, len(data.record)
    if start >= end and not forecast:
        raise InputError(f"all {len(data.rows)} rows are needed to start the model, so none is left to predict.")
    record = extended(record, forecast, model.step)
    values, blown_at = model.run(record, range(start, end), horizon and min(horizon, len(record)))
    leads = leads_of(record, values, start, horizon and min(horizon, len(record)))
    if forecast and blown_at is None:
        measured = np.flatnonzero(~np.isnan(record.y).any(axis=1))
        ahead, blown_at = model.run(record, range(origin := int(measured.max(initial=-1)) + 1, len(record)))
        values[end:], leads[end:] = ahead[end:], leads_of(record, ahead, origin, None)[end:]
        if blown_at is None and np.isnan(ahead[-1]).any():
            raise InputError(f"a forecast needs the last {model.lag} outputs, with no gap among them.")
    if blown_at is None and np.isnan(values).all():
        raise InputError(
            f"no row can be predicted: the model needs {model.lag} rows in a row with their inputs and measured "
            f"'{model.output}' to start from."
        )
    half_widths = None
    if interval is not None and model.calibration is not None:
        scales = _scales(model.calibration, record.y - values, leads, range(start, end), horizon)
        half_widths = (scales * model.calibration.at(interval, leads))[data.lead :]
    rows = range(data.rows.start, data.rows.stop + forecast)
    record = record.tail(data.lead).renamed(data.names[: len(model.outputs)], data.names[len(model.outputs) :])
    diverged_at = None if blown_at is None else rows.start + blown_at - data.lead
    return Prediction(
        record,
        rows,
        values[data.lead :, 0] if len(model.outputs) == 1 else values[data.lead :],
        data.init,
        data.held,
        horizon,
        diverged_at,
        _excursions(model, record, rows, values[data.lead :]),
        data.account,
        leads[data.lead :],
        interval,
        half_widths,
    )


def _check_interval(model: SavedModel, interval: float) -> None:
    if not 0 < interval < 1:
        raise InputError(f"the interval is a probability between 0 and 1, such as 0.95, not {interval:g}.")
    if model.calibration is None:
        raise InputError(
            "this model was saved without the errors that an interval needs, as all models of sysid 0.1.0 were. Fit it "
            "again, or give measurements that it did not learn: --calibrate FILE, or `model.calibrated(data)`."
        )


def _scales(calibration: Calibration, errors: Array, leads: Indices, rows: range, horizon: int | None) -> Array:
    """The factor on each row's interval. Runs that restart from measurements have seen how the earlier ones did."""
    scales = np.ones_like(errors)
    if horizon and rows:
        part = slice(rows.start, rows.stop)
        recent = calibration.recent_scale(errors[part], leads[part], min(horizon, len(errors)))
        # A forecast reaches further than those runs, so their small errors are no reason to narrow it.
        scales[part], scales[rows.stop :] = recent[:-1], np.maximum(recent[-1], 1.0)
    return scales


def _excursions(model: SavedModel, record: Record, rows: range, predictions: Array) -> list[Excursion]:
    found, signals = [], [*record.inputs.items(), *zip(record.outputs, predictions.T, strict=True)]
    for known_as, (name, values) in zip(model.inputs + model.outputs, signals, strict=True):
        low, high = model.ranges[known_as]
        slack = RANGE_SLACK * (high - low)
        if (outside := (values < low - slack) | (values > high + slack)).any():
            reached = float(np.nanmin(values)), float(np.nanmax(values))
            found.append(Excursion(name, int(outside.sum()), rows[outside.argmax()], reached, (low, high)))
    return found
