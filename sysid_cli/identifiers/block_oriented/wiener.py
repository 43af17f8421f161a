"""A Wiener model: a linear filter of the inputs, followed by a static curve.

It suits a plant whose sensor saturates or rectifies. Past outputs then say little of the state, so models that feed
them back do badly. The filter is trained as a transfer function, and kept as its impulse response.
"""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier, Model
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.narx import Narx
from sysid_cli.core.record import Array
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.scaling import Scaling
from sysid_cli.estimation.training import Trained, Training
from sysid_cli.identifiers.block_oriented._wiener_filter import WienerStructure
from sysid_cli.identifiers.block_oriented._wiener_model import WienerModel

START_ROWS, START_EPOCHS = 1000, 12  # what each starting point is given
DECAY = 0.1
TOLERANCE = 3e-4


class Wiener(Identifier):
    """A linear filter and then a curve of rounded corners. It uses only input lags, which must span its memory."""

    order: int = Field(default=2, ge=1, le=8, description="Poles of the filter. All inputs share them.")
    corners: int = Field(default=2, ge=1, le=20, description="Corners of the curve. A saturation has one at each end.")
    input_curve: bool = Field(default=False, description="Also bend each input first: a Hammerstein-Wiener model.")
    starts: int = Field(default=8, ge=1, description="Random filters to start from. The best is trained to the end.")
    epochs: int = Field(default=40, ge=1, description="The most passes over the rows in that training.")

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if not any(column.role == "input" for column in columns):
            raise InputError("a Wiener model needs lags of an input, such as regressors: {u: [0, 1, 2, 3]}.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 32 * rows * (len(columns) + 4 * self.corners)

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        self.check(train.columns, len(train))
        structure = WienerStructure.of(train.columns, Scaling.of(train), self.order, self.corners)
        some = train[np.sort(rng.permutation(len(train))[:START_ROWS])]
        tries = (_trained(structure, structure.start(some, rng), some, START_EPOCHS) for _ in range(self.starts))
        weights = min(tries, key=Trained.mse).weights
        if self.input_curve:
            structure, weights = structure.with_input_curves(weights)
        return structure.model(_trained(structure, weights, train, self.epochs).weights)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        inputs, line, bends, knots = (np.array(state[name], float) for name in ("inputs", "line", "bends", "knots"))
        if (inputs.shape, line.shape, bends.shape, knots.shape) != ((5, len(columns)), (2,), *[(self.corners,)] * 2):
            raise InputError("the stored weights do not fit the model's corners and regressors.")
        gains = inputs[2 : 5 if self.input_curve else 3]
        return WienerModel(inputs[0], inputs[1], self.corners, np.concatenate([gains.ravel(), line, bends, knots]))


def _trained(structure: WienerStructure, weights: Array, rows: Regression, epochs: int) -> Trained:
    system = Narx(rows.columns, (rows.output,), (structure.model(weights),))
    parametrisation = Parametrisation(weights, structure.theta, structure.jacobian)
    error = PredictionError.of(
        system, Runs.of_rows(system, rows), np.array([structure.scaling.y_scale]), parametrisation
    )
    return Training(epochs=epochs, tolerance=TOLERANCE, staged=False).run(error, DECAY)
