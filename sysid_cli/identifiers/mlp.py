"""A multilayer perceptron as a NARX model (Narendra and Parthasarathy, IEEE Trans. Neural Networks 1(1), 1990)."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError, OptionError, suggest
from sysid_cli.core.interfaces import Identifier, Model
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.record import Array
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.sensitivities import BLOCK
from sysid_cli.core.training import Horizon, Training
from sysid_cli.identifiers._network import Network
from sysid_cli.identifiers._network_model import NetworkModel, scaled_gains

MAX_WEIGHTS = 5000


class Mlp(Identifier):
    """A feed-forward network of tanh units, trained on one-step, k-step or free-run error."""

    extra_metrics = ("epochs",)

    hidden: list[Annotated[int, Field(ge=1)]] = Field(
        default=[10], max_length=100, description="The number of tanh units in each hidden layer."
    )
    linear: bool = Field(default=True, description="Add a linear part, from the regressors straight to the output.")
    output: Literal["linear", "tanh"] = Field(default="linear", description="The output unit. tanh needs a `scale`.")
    known: dict[str, float] = Field(
        default={},
        description="Regressors that are known to be added to the output, with their gains, such as "
        '{"u[k-1]": 1}. The network does not see them, and learns the rest.',
    )
    scale: float | None = Field(
        default=None, gt=0, description="Divide all signals by this. Default: each gets zero mean and unit variance."
    )
    margin: float | None = Field(
        default=None,
        ge=0,
        description="Hold predictions within the range of the training outputs, widened at each end by this share "
        "of it. Default: no limit.",
    )
    horizon: Horizon = Field(
        default=1, description="Train on the error of runs of this many steps, or of a `free` run."
    )
    epochs: int = Field(default=300, ge=1, description="The most passes over the rows, at each horizon.")
    goal: float = Field(default=0.0, ge=0, description="Stop at this MSE of the scaled output.")
    tolerance: float = Field(
        default=1e-4, ge=0, description="Stop when ten epochs change the error by less than this share each."
    )
    decay: float = Field(
        default=0.1, ge=0, description="Weight decay: training lowers N·ln(MSE) + decay·Σw² over N rows."
    )
    validation: float = Field(
        default=0.0, ge=0, lt=1, description="Stop early by the error on this last share of the training rows."
    )
    patience: int = Field(default=20, ge=1, description="Epochs to wait for a lower error on those rows.")

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        self.check(train.columns, len(train))
        network, gains, scaling = self._network(train.columns), self._gains(train.columns), self._scaling(train)
        limits = None
        if self.margin is not None:
            low, high = map(float, scaling.y(np.array([train.y.min(), train.y.max()])))
            limits = low - self.margin * (high - low), high + self.margin * (high - low)
        training = Training(self.horizon, self.epochs, self.goal, self.tolerance, self.validation, self.patience)
        model = network.differentiable(scaled_gains(gains, scaling), limits)
        trained = training.run(model, network.random_weights(rng), train, scaling, self.decay * network.decaying())
        return NetworkModel(network, trained.weights, scaling, gains, limits, trained.history)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        network, weights = self._network(columns), np.array(state["weights"], float)
        scaling = Scaling.from_state(state["scaling"])
        if weights.shape != (network.size,) or not scaling.x_shift.shape == scaling.x_scale.shape == (len(columns),):
            raise InputError("the stored weights do not fit the network's layers and regressors.")
        limits = (float(state["limits"][0]), float(state["limits"][1])) if state["limits"] else None
        return NetworkModel(network, weights, scaling, self._gains(columns), limits)

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        names = [column.name for column in columns]
        for name in self.known:
            if name not in names:
                raise OptionError(f"'{name}' is not a regressor. {suggest(name, names)}", "known")
        if len(self.known) == len(columns):
            raise OptionError("every regressor is known, so the network has no input.", "known")
        if (size := self._network(columns).size) > MAX_WEIGHTS:
            raise OptionError(f"the network has {size:,} weights, and the limit is {MAX_WEIGHTS:,}.", "hidden")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        size = self._network(columns).size
        return 8 * (rows * (2 * len(columns) + 8) + size * (4 * size + BLOCK))

    def _network(self, columns: tuple[Column, ...]) -> Network:
        inputs = tuple(index for index, column in enumerate(columns) if column.name not in self.known)
        return Network(inputs, tuple(self.hidden), self.linear and bool(self.hidden), self.output == "tanh")

    def _gains(self, columns: tuple[Column, ...]) -> Array:
        return np.array([self.known.get(column.name, 0.0) for column in columns])

    def _scaling(self, train: Regression) -> Scaling:
        if self.scale is None:
            return Scaling.of(train)
        return Scaling(np.zeros(len(train.columns)), np.full(len(train.columns), self.scale), 0.0, self.scale)
