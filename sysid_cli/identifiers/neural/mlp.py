"""A multilayer perceptron as a NARX model (Narendra and Parthasarathy, IEEE Trans. Neural Networks 1(1), 1990)."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import InputError, OptionError, suggest
from sysid_cli.core.interfaces import StreamingIdentifier, StreamingModel
from sysid_cli.core.lags import Column, Regression, regressions
from sysid_cli.core.model import Model
from sysid_cli.core.narx import Narx
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import BLOCK
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.scaling import Margin, Scaling, limits_of
from sysid_cli.estimation.training import Epoch, Horizon, Training
from sysid_cli.identifiers.neural._backpropagation import Descent, UpdateRule
from sysid_cli.identifiers.neural._model import NetworkModel, scaled_gains
from sysid_cli.identifiers.neural._network import Network
from sysid_cli.identifiers.neural._stream import NetworkStream

# Levenberg-Marquardt needs memory for the square of their number, and time for its cube.
MAX_WEIGHTS = {"lm": 5000, "backprop": 10**6, "adam": 10**6}
FIRST_DECAY = 0.3
ADAM_STEP, ADAM_BATCH = 0.003, 32


class Mlp(StreamingIdentifier):
    """A feed-forward network of tanh units, trained on one-step, k-step or free-run error."""

    extra_metrics = ("epochs",)

    hidden: list[Annotated[int, Field(ge=1)]] = Field(
        default=[16], max_length=100, description="The number of tanh units in each hidden layer."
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
    margin: Margin | None = Field(
        default=None,
        description="Hold predictions within the range of the training outputs, widened by this share of it at "
        "each end, or by [below, above]. Default: no limit.",
    )
    training: Literal["lm", "backprop", "adam"] = Field(
        default="lm",
        description="Levenberg-Marquardt, gradient descent with momentum, or Adam. The last two can also learn "
        "sample by sample, under the prequential protocol.",
    )
    step: float | None = Field(
        default=None, gt=0, description="The learning rate. Default: 0.003 for adam, and by the layers for backprop."
    )
    momentum: float = Field(default=0.9, ge=0, lt=1, description="For backprop, and as β₁ for adam.")
    batch: int | None = Field(
        default=None, ge=1, description="Rows for each update. Default: all for backprop, and 32 for adam."
    )
    horizon: Horizon = Field(
        default=1, description="Train on the error of runs of this many steps, or of a `free` run."
    )
    epochs: int = Field(default=300, ge=1, le=10**9, description="The most passes over the rows, at each horizon.")
    goal: float = Field(default=0.0, ge=0, description="Stop at this MSE of the scaled output.")
    tolerance: float = Field(
        default=1e-4, ge=0, description="Stop when ten epochs change the error by less than this share each."
    )
    decay: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        default="auto",
        description="Weight decay: training lowers N·ln(MSE) + decay·Σw² over N rows. `auto` starts at 0.3, and "
        "lm then estimates it from the data.",
    )
    validation: float = Field(
        default=0.0, ge=0, lt=1, description="Stop early by the error on this last share of the training rows."
    )
    patience: int = Field(default=20, ge=1, description="Epochs to wait for a lower error on those rows.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.training != "lm" and self.horizon != 1:
            raise OptionError("only `training: lm` trains on more than one step.", "horizon")
        for name in ("step", "batch"):
            if self.training == "lm" and getattr(self, name) is not None:
                raise OptionError("applies only with `training: backprop` or `adam`.", name)
        if self.output == "tanh" and self.scale is None:
            raise OptionError("a tanh reaches only ±1. Give a `scale` above the largest output.", "output")
        return self

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        model, training = self._untrained(train, rng), self._training()
        if self.training != "lm":
            batch = min(self.batch or (ADAM_BATCH if self.training == "adam" else len(train)), len(train))
            rows = np.ascontiguousarray(model.scaling.x(train.x)), model.scaling.y(train.y)
            parameters = model.network.parameters(scaled_gains(model.gains, model.scaling))
            descent = Descent(self._rule(model.network, batch), batch, rng, parameters, *rows)
            training = replace(training, optimiser=descent, staged=False)
        system = Narx(train.columns, (train.output,), (model,))
        return self._trained([model], system, Runs.of_rows(system, train), training).models[0]

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> Narx:
        if self.horizon == 1:
            return super().identify(train, columns, rng)
        # Over several steps the outputs feed each other, so their networks are trained together.
        models = [self._untrained(rows, rng) for rows in regressions(train, columns)]
        system = Narx(columns, train.outputs, tuple(models))
        return self._trained(models, system, Runs.of(system, train), self._training())

    def streams(self) -> bool:
        return self.training != "lm" and self.batch in (None, 1) and self.margin is None and not self.validation

    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        if not self.streams():
            raise InputError(
                "mlp learns sample by sample only with `training: backprop` or `adam`, and without `batch`, "
                "`margin` and `validation`."
            )
        network = self._network(columns)
        weights, rule = network.random_weights(rng), self._rule(network, 1)
        return NetworkStream(network, weights, self._gains(columns), rule, self._decay(), self.scale)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> NetworkModel:
        network, weights = self._network(columns), np.array(state["weights"], float)
        scaling = Scaling.from_state(state["scaling"])
        if weights.shape != (network.size,) or not scaling.x_shift.shape == scaling.x_scale.shape == (len(columns),):
            raise InputError("the stored weights do not fit the network's layers and regressors.")
        limits = (float(state["limits"][0]), float(state["limits"][1])) if state["limits"] else None
        return NetworkModel(network, weights, scaling, self._gains(columns), limits)

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        self._network(columns)

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        size = self._network(columns).size
        return 8 * (rows * (2 * len(columns) + 8) + size * (4 * size + BLOCK if self.training == "lm" else 16))

    def _untrained(self, train: Regression, rng: np.random.Generator) -> NetworkModel:
        network, gains, scaling = self._network(train.columns), self._gains(train.columns), self._scaling(train)
        if network.squashed and (largest := np.abs(train.y - train.x @ gains).max()) > scaling.y_scale:
            raise InputError(f"`output: tanh` cannot reach {largest:.3g}. Give a `scale` above that.")
        limits = limits_of(scaling.y(train.y), self.margin)
        return NetworkModel(network, network.random_weights(rng), scaling, gains, limits)

    def _trained(self, models: list[NetworkModel], system: Narx, runs: Runs, training: Training) -> Narx:
        scales = np.array([model.scaling.y_scale for model in models])
        decay = np.tile(self._decay() * models[0].network.decaying(), len(models))
        _, weights, history = training.run(PredictionError.of(system, runs, scales), decay)
        trained = (
            replace(model, weights=own, history=[Epoch(horizon, mse * scale**2) for horizon, mse in history])
            for model, own, scale in zip(models, weights.reshape(len(models), -1), scales.tolist(), strict=True)
        )
        return replace(system, models=tuple(trained))

    def _training(self) -> Training:
        stopping = (self.epochs, self.goal, self.tolerance, self.validation, self.patience)
        return Training(self.horizon, *stopping, estimate_decay=self.decay == "auto" and bool(self.hidden))

    def _decay(self) -> float:
        return FIRST_DECAY if self.decay == "auto" else self.decay

    def _rule(self, network: Network, batch: int) -> UpdateRule:
        # The curvature of the error grows with the signals that reach a unit, and a small batch is noisy.
        safe = min(0.02 * batch, 1.0) / (len(network.inputs) + max(network.widths))
        adam = self.training == "adam"
        return UpdateRule(adam, self.step or (ADAM_STEP if adam else safe), self.momentum)

    def _network(self, columns: tuple[Column, ...]) -> Network:
        names = [column.name for column in columns]
        for name in self.known:
            if name not in names:
                raise OptionError(f"'{name}' is not a regressor. {suggest(name, names)}", "known")
        inputs = tuple(index for index, name in enumerate(names) if name not in self.known)
        if not inputs:
            raise OptionError("every regressor is known, so the network has no input.", "known")
        network = Network(inputs, tuple(self.hidden), self.linear and bool(self.hidden), self.output == "tanh")
        if network.size > (limit := MAX_WEIGHTS[self.training]):
            message = f"the network has {network.size:,} weights, and `training: {self.training}` takes {limit:,}."
            raise OptionError(message, "hidden")
        return network

    def _gains(self, columns: tuple[Column, ...]) -> Array:
        return np.array([self.known.get(column.name, 0.0) for column in columns])

    def _scaling(self, train: Regression) -> Scaling:
        if self.scale is None:
            return Scaling.of(train)
        return Scaling(np.zeros(len(train.columns)), np.full(len(train.columns), self.scale), 0.0, self.scale)
