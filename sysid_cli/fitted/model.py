"""A model of measured data, as `sysid fit` makes it and `model.json` stores it."""

from __future__ import annotations  # inspect.signature must not need the imports that only typing has

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.data.options import ReadKeywords
from sysid_cli.fitted import saving
from sysid_cli.fitted.control.linearization import Linearization
from sysid_cli.fitted.control.linearize import linearize, linearize_members
from sysid_cli.fitted.control.stepping import Jacobians, MedianStepper, Stepper
from sysid_cli.fitted.saved import SavedModel

if TYPE_CHECKING:
    import pandas as pd

    from sysid_cli.data.measured import Source
    from sysid_cli.fitted.prediction import Prediction


class Reading(ReadKeywords, total=False):
    """Which columns and rows of new data to use. Columns default to those that the model was fitted on."""

    y: str | int | Sequence[str | int] | None
    u: str | int | Sequence[str | int]
    init: int | None  # leading rows whose measured outputs the model starts from
    initial: ArrayLike | None  # the outputs of the leading rows, for data that have none


class ExtrapolationWarning(UserWarning):
    """An input or a predicted output has left the range that the model was trained on."""


class FittedModel(SavedModel):
    """A model of measured data, from `sysid_cli.fit` or `sysid_cli.load`.

    The examples use `log` and `model` from that of `fit`. With several outputs, arrays are rows × outputs.
    Wherever a method takes `data`, that is a file, a DataFrame, a dict of arrays or a 2-D array, and `reading` is:

        y, u, time: The columns. The default is those that the model was fitted on.
        rows: "A:B", the rows to read. Earlier rows serve as history.
        init: How many leading rows give their measured outputs to start from.
        initial: The outputs of those rows, for data that have none.
        missing, decimal, date_format, resample: As for `fit`.

    `predict`, `simulate` and `forecast` raise `Diverged` if the model blows up, and give an `ExtrapolationWarning`
    outside the training range. `evaluate` reports both in its result.
    """

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a `model.json`, or the one in a folder."""
        return cls(**vars(saving.load(Path(path))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as JSON, to the file `path` or to `model.json` in that folder.

        >>> model.save("model.json")
        """
        saving.save(self, Path(path))

    def __repr__(self) -> str:
        kinds = ", ".join(member.label or member.identifier.kind() for member in self.members)
        return f"<FittedModel of {self.output!r} from {list(self.inputs)}: {kinds}>"

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The best candidates of the search that found it, with their errors.

        >>> table = model.leaderboard[["model", "rmse", "role"]]
        """
        import pandas as pd

        return pd.DataFrame(self.about.get("leaderboard", []))

    @property
    def parameters(self) -> pd.DataFrame:
        """By name, with `value` and `standard_error`. They are the equation's if the model itself has no named ones.

        >>> print(f"{model.parameters.value['b1']:.2f}")
        0.40
        """
        import pandas as pd

        return pd.DataFrame(self.named_parameters()[1], columns=["name", "value", "standard_error"]).set_index("name")

    def readable(self) -> Self:
        """The equation that is saved beside the model, as a model of its own.

        >>> free_run = model.readable().simulate(log)
        """
        if self.equation is None:
            raise InputError("this model was saved without an equation.")
        return replace(self, members=(self.equation,), calibration=self.equation_calibration)

    def calibrated(self, data: Source, **reading: Unpack[Reading]) -> Self:
        """The model with prediction intervals from its errors on `data`, which it must not have learnt.

        >>> recalibrated = model.calibrated(log, rows="200:")
        """
        from sysid_cli.evaluation.calibration import calibrate
        from sysid_cli.fitted.new_data import read_for

        new = read_for(self, data, **reading)
        record = new.record.tail(max(new.lead - self.lag, new.held))
        if (calibration := calibrate(self, record, None)) is None:
            raise InputError("the model can predict no measured row of these data, so they cannot calibrate it.")
        for_equation = calibrate(self.readable(), record, None) if self.equation else None
        return replace(self, calibration=calibration, equation_calibration=for_equation)

    def evaluate(
        self,
        data: Source,
        horizon: int | None = None,
        forecast: int = 0,
        interval: float | None = None,
        **reading: Unpack[Reading],
    ) -> Prediction:
        """What `sysid predict` does: the predictions with their scores, and where inputs leave their range.

        Args:
            data: The measurements.
            horizon: Start again from the measured outputs every so many rows. The default is a free run.
            forecast: Add so many steps past the end of a series.
            interval: Add `lower` and `upper`, which should hold this share of the measurements.

        >>> prediction = model.evaluate(log, rows="200:", interval=0.95)
        >>> print(f"{prediction.rmse:.2f}")
        0.01
        """
        from sysid_cli.fitted.new_data import read_for
        from sysid_cli.fitted.prediction import predict

        horizon = horizon or (1 if forecast else horizon)
        return predict(self, read_for(self, data, **reading), horizon, forecast, interval)

    def predict(self, data: Source, horizon: int = 1, **reading: Unpack[Reading]) -> Array:
        """One value for each row of `data`, starting again from the measured outputs every `horizon` rows.

        >>> model.predict(log, horizon=10, rows="250:").shape
        (50,)
        """
        return _values(self.evaluate(data, horizon, **reading))

    def simulate(self, data: Source, **reading: Unpack[Reading]) -> Array:
        """The free run: one value for each row of `data`, and NaN for the rows that it starts from.

        >>> step_response = model.simulate({"pump": np.full(60, 0.5)}, initial=0.0)
        >>> print(f"{step_response[-1]:.1f}")
        1.0
        """
        return _values(self.evaluate(data, **reading))

    def forecast(self, data: Source, steps: int, **reading: Unpack[Reading]) -> Array:
        """The next `steps` values of the series in `data`.

        >>> series = sysid_cli.fit(log, y="level", model="arx", jobs=1, progress=False)
        >>> series.forecast(log, steps=5).shape
        (5,)
        """
        values = _values(self.evaluate(data, forecast=steps, **reading))
        return values[len(values) - steps :]

    def linearize(self, at: Mapping[str, float] | None = None) -> Linearization:
        """The linear system that holds near a steady state: by default, that of the mean inputs in training.

        Args:
            at: Inputs by name. It may name an output too, and then the other inputs are set to hold it there.

        >>> print(f"{model.linearize(at={'pump': 0.5}).time_constants[0]:.1f} samples")
        4.5 samples
        """
        return linearize(self, at)

    @property
    def state_names(self) -> list[str]:
        """What each place of the state holds: past inputs, past outputs, past errors, and then the hidden state.

        Each signal has its values in a row, newest first. An ensemble's state is that of each member in turn.
        """
        return [name for member in self._stepper.members for name in member.names]

    def initial_state(self, data: Source, **reading: Unpack[Reading]) -> Array:
        """The state after the measurements in `data`, from which `advance` predicts the next sample.

        >>> len(model.initial_state(log)) == len(model.state_names)
        True
        """
        from sysid_cli.fitted.new_data import extended, read_for

        record = extended(read_for(self, data, **reading).record, 1, self.step)
        for values in record.inputs.values():
            values[-1] = values[-2]  # a hidden state that starts only at this row reads its inputs
        return np.concatenate([member.state_at(record, self.limits) for member in self._stepper.members])

    def steady_state(self, at: Mapping[str, float] | None = None) -> Array:
        """The state at the operating point `at`, which is given as for `linearize`.

        >>> state = model.steady_state({"pump": 0.5})
        """
        parts: list[Any] = []
        for member, linear in zip(self._stepper.members, linearize_members(self, at), strict=True):
            parts += [[linear.at[name] * (role != "error") for name, _, role in member.register], linear.point.hidden]
        return np.concatenate(parts)

    def advance(
        self, state: ArrayLike, u: ArrayLike = (), measured: ArrayLike | None = None, time: Any = None
    ) -> tuple[Array, Array]:
        """One sample, without changing anything. Returns the vector of predicted outputs y[k], and the next state.

        Args:
            state: From `initial_state`, `steady_state` or the last call.
            u: The inputs u[k].
            measured: y[k], if known. The next state then holds it in place of the prediction.
            time: The sample's time, for a model with calendar regressors.

        >>> y, state = model.advance(model.steady_state({"pump": 0.5}), [0.5])
        >>> print(f"{y[0]:.1f}")
        1.0
        """
        return self._stepper.advance(state, u, measured, time)

    def jacobians(self, state: ArrayLike, u: ArrayLike = (), time: Any = None) -> Jacobians:
        """A, B, C and D: the derivatives of `advance`'s next state and prediction, by the state and by the inputs.

        The arguments are those of `advance`.

        >>> A, B, C, D = model.jacobians(model.steady_state(), [0.0])
        >>> print(f"{max(abs(np.linalg.eigvals(A))):.2f}")
        0.80
        """
        return self._stepper.jacobians(state, u, time)

    @cached_property
    def _stepper(self) -> MedianStepper:
        return MedianStepper([Stepper(member.system, self.inputs, self.ranges) for member in self.members], self.limits)

    def export(self, to: str, name: str = "model", single: bool = False) -> str:
        """What `sysid export` writes, as a string.

        Args:
            to: `python`, `c` or its header `h`; the linearisation for `matlab`; or the equation as `latex` or `text`.
            name: The start of the public names in C.
            single: Write C in single precision. That is refused if it would drift.

        >>> "rig_step" in model.export("c", name="rig")
        True
        """
        from sysid_cli.fitted.export import export

        return export(self, to, name, single)


def _values(prediction: Prediction) -> Array:
    for excursion in prediction.excursions:
        warnings.warn(str(excursion), ExtrapolationWarning, stacklevel=3)
    return prediction.checked()
