from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sysid_cli.cli.columns import align
from sysid_cli.cli.data_options import data_options
from sysid_cli.core.errors import InputError

if TYPE_CHECKING:
    from sysid_cli.fitted.prediction import Prediction

MOST_LEADS = 12  # that get a line each


@click.command("predict")
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@data_options()
@click.option("--init", type=click.IntRange(0), metavar="N",
              help="Start from the first N measured outputs.  [default: as many as the lags need]")  # fmt: skip
@click.option("--horizon", type=click.IntRange(1), metavar="K", help="Restart from measurements every K rows.")
@click.option("--forecast", type=click.IntRange(0), metavar="N", default=0, help="Go on N steps past a series' end.")
@click.option("--interval", type=float, metavar="P", help="Add bounds that hold this share of outputs, such as 0.95.")
@click.option("--calibrate", type=click.Path(path_type=Path), metavar="FILE",
              help="Take the interval from the errors on this file, which the model did not learn.")  # fmt: skip
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path),
              help="Draw the prediction, its interval and the data in this PNG, PDF or SVG file.")  # fmt: skip
@click.option("--equation", is_flag=True, help="Use the readable equation, not the default model.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="predictions.csv", show_default=True,
              help="The CSV file to write.")  # fmt: skip
def command(
    model_file: Path,
    data: Path,
    horizon: int | None,
    forecast: int,
    interval: float | None,
    calibrate: Path | None,
    plot: Path | None,
    equation: bool,
    out: Path,
    **reading: Any,
) -> None:
    """Run a fitted model on new data, and score it.

    MODEL is a model.json from `sysid fit`, or its folder. It runs free unless --horizon is given. Columns default
    to those that it was fitted on.
    """
    from sysid_cli.runtime.progress import working

    if out.exists() and any(each and each.exists() and out.samefile(each) for each in (data, model_file, calibrate)):
        raise InputError(f"--out {out} would overwrite what is being read. Choose another name.")
    if out.suffix.lower() in (".json", ".mat", ".parquet", ".xls", ".xlsx"):
        raise InputError(f"--out {out}: predictions are written as CSV. End the name with .csv.")
    if calibrate and interval is None:
        raise InputError("--calibrate serves an interval. Add one, such as --interval 0.95.")
    with working("predicting"):
        from sysid_cli.fitted.model import FittedModel
        from sysid_cli.fitted.prediction import check_plot_name

        if plot is not None:
            check_plot_name(plot)
        model = FittedModel.load(model_file)
        model = model.readable() if equation else model
        if calibrate:
            model = model.calibrated(calibrate, **{key: reading[key] for key in reading.keys() - {"rows", "init"}})
        prediction = model.evaluate(data, horizon, forecast, interval, **reading)
        prediction.to_csv(out)
        lines = [*prediction.account, *_summary(prediction, forecast)]
    click.echo("\n".join(lines))
    if interval and model.calibration and not model.calibration.held_out:
        click.echo("The fit held no rows out, so the interval rests on its training errors. --calibrate takes others.")
    click.echo(f"Wrote {len(prediction.rows):,} rows to {out}")
    if plot is not None:
        with working("drawing"):
            prediction.plot(plot)
        click.echo(f"Wrote {plot}")


def _summary(prediction: Prediction, forecast: int) -> Iterator[str]:
    import numpy as np

    rows = prediction.rows[prediction.init : len(prediction.rows) - forecast]
    yield f"{prediction.way} of {', '.join(map(repr, prediction.record.outputs))}, rows {rows.start}:{rows.stop}"
    if prediction.diverged_at is not None:
        yield f"The model diverged at row {prediction.diverged_at}. There is no score, and no prediction from there on."
    elif scored := prediction.scored.sum():
        outputs = prediction.record.outputs
        scores = map(np.ravel, (prediction.rmse, prediction.ndei, prediction.fit_percent))
        coverage = np.ravel(prediction.coverage if prediction.interval else np.nan)
        for output, (name, rmse, ndei, fit) in enumerate(zip(outputs, *scores, strict=True)):
            relative = "" if np.isnan(ndei) else f", NDEI {ndei:.3g}, fit {fit:.1f}%"
            yield f"{name}: " * (len(outputs) > 1) + f"RMSE {rmse:.4g}{relative}, over {scored:,} measured rows"
            if prediction.interval and not np.isnan(rmse):
                yield f"The {100 * prediction.interval:g}% interval holds {coverage[output]:.1%} of them."
            yield from _by_lead(prediction, output)
    else:
        yield "No predicted row has a measurement, so there is no score."
    lost = np.isnan(prediction.values[prediction.init :]).sum() // len(prediction.record.outputs)
    if prediction.diverged_at is None and lost:
        yield f"{lost:,} rows at gaps in the data have no prediction. After a gap it starts again from measurements."
    if prediction.held:
        yield f"The lags reach {prediction.held} steps before the data, so the first row's values stood in there."
    if forecast and prediction.diverged_at is None:
        yield f"The last {forecast:,} rows are the forecast past the end."
    yield from (f"Warning: {excursion}" for excursion in prediction.excursions)


def _by_lead(prediction: Prediction, output: int) -> list[str]:
    """A free run has one row at each lead, so its leads are pooled by powers of ten."""
    import numpy as np

    longest = int(prediction.lead_table(output)["lead"].max(initial=1))
    if prediction.horizon is None:
        firsts = np.r_[1, 10 ** np.arange(1, 10) + 1]
    elif longest <= MOST_LEADS:
        firsts = np.arange(1, longest + 1)
    else:
        firsts = np.unique(np.r_[1, 2, np.geomspace(3, longest, 6).round().astype(int)])
    table = prediction.lead_table(output, firsts)
    if len(table["lead"]) < 2:
        return []
    lasts = np.minimum(np.r_[firsts[1:] - 1, longest], longest)[np.searchsorted(firsts, table["lead"])]
    columns = {
        "Lead": [f"{a}" if a == b else f"{a}-{b}" for a, b in zip(table["lead"], lasts, strict=True)],
        "Rows": [f"{each:,}" for each in table["rows"]],
        "RMSE": [f"{each:#.4g}".rstrip(".") for each in table["rmse"]],
    }
    if prediction.interval:
        columns["Half-width"] = [f"{each:#.4g}".rstrip(".") for each in table["half_width"]]
        columns["Holds"] = [f"{each:.1%}" for each in table["coverage"]]
    return ["", *align([list(columns), *map(list, zip(*columns.values(), strict=True))], range(len(columns))), ""]
