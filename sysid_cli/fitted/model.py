"""A model of measured data, as `sysid fit` makes it and `model.json` stores it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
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
    """A model of measured data. With several outputs, its arrays are rows × outputs."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a `model.json`, or the one in a folder."""
        return cls(**vars(saving.load(Path(path))))

    def save(self, path: str | os.PathLike[str]) -> None:
        saving.save(self, Path(path))

    def __repr__(self) -> str:
        kinds = ", ".join(member.label or member.identifier.kind() for member in self.members)
        return f"<FittedModel of {self.output!r} from {list(self.inputs)}: {kinds}>"

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """The candidates of the search that found it, best first."""
        import pandas as pd

        return pd.DataFrame(self.about.get("leaderboard", []))

    @property
    def parameters(self) -> "pd.DataFrame":
        """By name, with `value` and `standard_error`. They are the equation's if the model itself has no named ones."""
        import pandas as pd

        return pd.DataFrame(self.named_parameters()[1], columns=["name", "value", "standard_error"]).set_index("name")

    def readable(self) -> Self:
        """The equation alone, as a model."""
        if self.equation is None:
            raise InputError("this model was saved without an equation.")
        return replace(self, members=(self.equation,), calibration=self.equation_calibration)

    def calibrated(self, data: "Source", **reading: Unpack[Reading]) -> Self:
        """The model with prediction intervals from its errors on these data, which it must not have learnt."""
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
        data: "Source",
        horizon: int | None = None,
        forecast: int = 0,
        interval: float | None = None,
        **reading: Unpack[Reading],
    ) -> "Prediction":
        """What `sysid predict` does: the predictions with their scores, and where inputs leave their range.

        With `interval=0.95` the result has `lower` and `upper`, which should hold 95% of the measurements.
        """
        from sysid_cli.fitted.new_data import read_for
        from sysid_cli.fitted.prediction import predict

        horizon = horizon or (1 if forecast else horizon)
        return predict(self, read_for(self, data, **reading), horizon, forecast, interval)

    def predict(self, data: "Source", horizon: int = 1, **reading: Unpack[Reading]) -> Array:
        """One value for each row, starting again from the measured outputs every `horizon` rows."""
        return _values(self.evaluate(data, horizon, **reading))

    def simulate(self, data: "Source", **reading: Unpack[Reading]) -> Array:
        """The free run: one value for each row, and NaN for the rows that it starts from."""
        return _values(self.evaluate(data, **reading))

    def forecast(self, data: "Source", steps: int, **reading: Unpack[Reading]) -> Array:
        """The next values of a series."""
        values = _values(self.evaluate(data, forecast=steps, **reading))
        return values[len(values) - steps :]

    def linearize(self, at: Mapping[str, float] | None = None) -> Linearization:
        """The linear system that holds near a steady state: by default, that of the mean inputs in training.

        `at` gives inputs by name. It may name an output too, and then the other inputs are set to hold it there.

        >>> model.linearize(at={"heater": 40}).gain
        """
        return linearize(self, at)

    @property
    def state_names(self) -> list[str]:
        """What each place of the state holds: past inputs, past outputs, past errors, and then the hidden state.

        Each signal has its values in a row, newest first. An ensemble's state is that of each member in turn.
        """
        return [name for member in self._stepper.members for name in member.names]

    def initial_state(self, data: "Source", **reading: Unpack[Reading]) -> Array:
        """The state after these measurements, from which `advance` predicts the sample that follows them."""
        from sysid_cli.fitted.new_data import extended, read_for

        record = extended(read_for(self, data, **reading).record, 1, self.step)
        for values in record.inputs.values():
            values[-1] = values[-2]  # a hidden state that starts only at this row reads its inputs
        return np.concatenate([member.state_at(record, self.limits) for member in self._stepper.members])

    def steady_state(self, at: Mapping[str, float] | None = None) -> Array:
        """The state at the operating point that `linearize` takes."""
        parts: list[Any] = []
        for member, linear in zip(self._stepper.members, linearize_members(self, at), strict=True):
            parts += [[linear.at[name] * (role != "error") for name, _, role in member.register], linear.point.hidden]
        return np.concatenate(parts)

    def advance(
        self, state: ArrayLike, u: ArrayLike = (), measured: ArrayLike | None = None, time: Any = None
    ) -> tuple[Array, Array]:
        """One sample, without changing anything: the vector of predicted outputs y[k], and the next state.

        `u` holds the inputs u[k]. If y[k] is `measured`, the next state holds it in place of the prediction.
        A model with calendar regressors needs the sample's `time`.

        >>> y, state = model.advance(state, [0.5])
        """
        return self._stepper.advance(state, u, measured, time)

    def jacobians(self, state: ArrayLike, u: ArrayLike = (), time: Any = None) -> Jacobians:
        """A, B, C and D: the derivatives of `advance`'s next state and prediction, by the state and by the inputs."""
        return self._stepper.jacobians(state, u, time)

    @property
    def _stepper(self) -> MedianStepper:
        return MedianStepper([Stepper(member.system, self.inputs, self.ranges) for member in self.members], self.limits)

    def export(self, to: str, name: str = "model", single: bool = False) -> str:
        """Stand-alone `python` or `c` code, the linearisation for `matlab`, or the equation as `latex` or `text`.

        `h` is the header of the C. With `single`, C is in single precision, or is refused if it would drift.
        """
        from sysid_cli.fitted.export import export

        return export(self, to, name, single)


def _values(prediction: "Prediction") -> Array:
    for excursion in prediction.excursions:
        warnings.warn(str(excursion), ExtrapolationWarning, stacklevel=3)
    return prediction.checked()
