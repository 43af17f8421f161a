"""What a plant, an identifier and a model must offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column, Regression, Regressors
from sysid_cli.core.options import Kind
from sysid_cli.core.record import Array, Indices, Table, Truth


class Plant(Kind):
    """A system to simulate."""

    package = "sysid_cli.plants"

    change_at: list[Annotated[int, Field(ge=1)]] = Field(
        default=[], description="The first sample after each abrupt change that the plant does not report itself."
    )

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A class that knows its changes defines `change_at(samples)`. The option keeps that name too."""
        super().__init_subclass__(**keywords)
        if callable(method := vars(cls).get("change_at")):
            delattr(cls, "change_at")
            cls._own_changes = method  # type: ignore[method-assign]

    @field_validator("change_at", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return [] if given is None else given if isinstance(given, list | tuple) else [given]

    @abstractmethod
    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        """The noise-free response. Anything random about the plant is drawn from `rng`."""

    @abstractmethod
    def regressors(self) -> Regressors:
        """The lags that identifiers get unless the config names others."""

    def input_names(self) -> list[str]:
        return ["u"]

    def at_rest(self) -> bool:
        """Whether all signals are zero before the first sample."""
        return True

    def is_random(self) -> bool:
        """Whether `simulate` draws from its generator."""
        return False

    def default_input(self) -> dict[str, Any]:
        """The `input` of a config that names none."""
        return {"kind": "white"}

    def disturb(self, inputs: dict[str, Array], truth: Truth, noise: Array) -> Array:
        """The output when `noise` enters the plant's equation. Only a plant with feedback must say how."""
        return truth.output + noise

    def undisturbed(self, inputs: dict[str, Array], truth: Truth, noise: Array, y: Array, starts: Indices) -> Array:
        """What an exact model predicts of the disturbed output `y`, if it runs on its own from each of the `starts`.

        That is the output with the noise switched off at each start. Here it takes a call of `disturb` for each.
        """
        if not self.regressors().y or np.array_equal(y, truth.output + noise):
            return truth.output  # nothing is fed back

        def quiet_from(start: Any) -> Array:
            return self.disturb(inputs, truth, np.where(np.arange(len(y)) < start, noise, 0.0))

        if len(starts) == len(y):
            # Most plants add a fixed multiple of each sample's noise, which a few calls show.
            probes = [np.abs(noise).argmax(), *np.linspace(0, len(y) - 1, 8).astype(int)]
            added = np.array([y[k] - quiet_from(k)[k] for k in probes])
            gain = added[0] / noise[probes[0]]
            if np.allclose(added, gain * noise[probes], rtol=1e-9, atol=1e-12 * np.abs(y).max()):
                return y - gain * noise
        target = y.copy()
        for start, stop in zip(starts, [*starts[1:], len(y)], strict=True):
            target[start:stop] = quiet_from(start)[start:stop]
        return target

    def true_terms(self) -> set[tuple[tuple[str, int], ...]] | None:
        """If the plant is a polynomial: its terms but the constant, each as its sorted (signal, lag) factors."""
        return None

    def one_step(self, columns: tuple[Column, ...], x: Array) -> Array | None:
        """The true output for rows of regressors, if the plant is a function of these columns alone."""
        return None

    def changes(self, samples: int) -> list[int]:
        """The samples at which the plant changes abruptly, in order."""
        moments = {*self.change_at, *self._listed(self._own_changes(samples))}
        return sorted(int(moment) for moment in moments if moment < samples)

    def _own_changes(self, samples: int) -> int | list[int] | None:
        return None


class Model(ABC):
    """A fitted model. It takes regressors and gives predictions in the user's units."""

    remark: str = ""  # what the user should know about this fit

    @property
    def state_size(self) -> int:
        """How many numbers it carries from one sample to the next.

        They follow the regressors in the row of its `compiled` helper, which overwrites them. At a start they are NaN.
        In `code` they follow the regressors too, and the lines just before the prediction are their next values.
        """
        return 0

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """One prediction for each row of regressors. The model does not change."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that `Identifier.restore` needs to predict again, as JSON data."""

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any] | None:
        """A compiled helper `f(parameters, row)` that predicts one row, and its parameters.

        With it, free run is compiled. Without it, free run calls `predict` for each sample.
        """
        return None

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]] | None:
        """The model as assignments (name, expression) that are valid in both Python and C, for export.

        `x` names the regressors, every new name starts with `prefix`, and the last is the prediction.
        Expressions hold only float literals, earlier names, + - * / ( ), `exp`, `tanh`, `sqrt`, `fmin` and `fmax`.
        """
        return None

    def start_code(self, x: list[str]) -> list[str]:
        """For export: an expression of the regressors for each carried number, to start from."""
        return []

    def metrics(self, test: Regression) -> dict[str, float]:
        """Columns that this model adds to the trials table, such as `size`."""
        return {}

    def tables(self, test: Regression) -> dict[str, Table]:
        """Small tables to store for every run, such as the chosen terms."""
        return {}

    def details(self, train: Regression) -> dict[str, Table]:
        """Large tables, stored for the first run only."""
        return {}


class StreamingModel(Model):
    @abstractmethod
    def learn(self, x: Array, y: Array) -> Array:
        """Learns the rows in order, and returns the prediction made before each was learnt."""

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        """Like `learn`, when each target arrives only after `delay` more rows were predicted."""
        if delay == 0:
            return self.learn(x, y)
        predictions = np.empty(len(y))
        predictions[:delay] = self.predict(x[:delay])
        for k in range(len(y)):
            if k + delay < len(y):
                predictions[k + delay] = self.predict(x[k + delay : k + delay + 1])[0]
            self.learn(x[k : k + 1], y[k : k + 1])
        return predictions


class Identifier(Kind):
    """Validated settings that make a model."""

    package = "sysid_cli.identifiers"
    # What its models' `metrics` give besides `size` and `centres`, so that claims on them can be checked early.
    extra_metrics: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        """Anything random about the fit is drawn from `rng`."""

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        """The model whose `state()` is given."""
        raise InputError(f"{self.kind()} has no `restore` method, so its models cannot be loaded.")

    def regressors(self, given: Regressors) -> Regressors:
        """The lags to use, given those of the config. A naive baseline picks its own."""
        return given

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        """Raises `InputError`, before any work, if these settings cannot fit so many rows of these columns."""

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        """About how many bytes one fit needs, besides its rows."""
        return 0

    def streams(self) -> bool:
        """Whether these settings learn sample by sample, as the prequential protocol needs."""
        return False


class StreamingIdentifier(Identifier):
    @abstractmethod
    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        """A model that has learnt nothing yet."""

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        model = self.start(train.columns, rng)
        model.learn(train.x, train.y)
        return model

    def streams(self) -> bool:
        return True
