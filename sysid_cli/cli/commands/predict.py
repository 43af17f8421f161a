from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sysid_cli.cli.data_options import data_options
from sysid_cli.core.errors import InputError

if TYPE_CHECKING:
    from sysid_cli.fitted.prediction import Prediction


@click.command("predict")
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@data_options()
@click.option("--init", type=click.IntRange(0), metavar="N",
              help="Start from the first N measured outputs.  [default: as many as the lags need]")  # fmt: skip
@click.option("--horizon", type=click.IntRange(1), metavar="K", help="Restart from measurements every K rows.")
@click.option("--forecast", type=click.IntRange(0), metavar="N", default=0, help="Go on N steps past a series' end.")
@click.option("--equation", is_flag=True, help="Use the readable equation, not the default model.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="predictions.csv", show_default=True,
              help="The CSV file to write.")  # fmt: skip
def command(model_file: Path, data: Path, forecast: int, equation: bool, out: Path, **options: Any) -> None:
    """Run a fitted model on new data, and score it.

    MODEL is a model.json from `sysid fit`, or its folder. It runs free unless --horizon is given. Columns default
    to those that it was fitted on.
    """
    from sysid_cli.fitted.model import FittedModel

    if out.exists() and any(each.exists() and out.samefile(each) for each in (data, model_file)):
        raise InputError(f"--out {out} would overwrite what is being read. Choose another name.")
    if out.suffix.lower() in (".json", ".mat", ".parquet", ".xls", ".xlsx"):
        raise InputError(f"--out {out}: predictions are written as CSV. End the name with .csv.")
    model = FittedModel.load(model_file)
    prediction = (model.readable() if equation else model).evaluate(data, forecast=forecast, **options)
    prediction.to_csv(out)
    click.echo(
        "\n".join(
            [*prediction.account, *_summary(prediction, forecast), f"Wrote {len(prediction.rows):,} rows to {out}"]
        )
    )


def _summary(prediction: "Prediction", forecast: int) -> Iterator[str]:
    import numpy as np

    rows, horizon = prediction.rows[prediction.init : len(prediction.rows) - forecast], prediction.horizon
    way = "Free run" if horizon is None else "One-step prediction" if horizon == 1 else f"{horizon}-step prediction"
    yield f"{way} of {', '.join(map(repr, prediction.record.outputs))}, rows {rows.start}:{rows.stop}"
    if prediction.diverged_at is not None:
        yield f"The model diverged at row {prediction.diverged_at}. There is no score, and no prediction from there on."
    elif scored := prediction.scored.sum():
        outputs = prediction.record.outputs
        for name, rmse, ndei in zip(outputs, np.ravel(prediction.rmse), np.ravel(prediction.ndei), strict=True):
            which, relative = f"{name}: " * (len(outputs) > 1), "" if np.isnan(ndei) else f", NDEI {ndei:.3g}"
            yield f"{which}RMSE {rmse:.4g}{relative}, over {scored:,} measured rows"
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
