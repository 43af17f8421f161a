"""What a plant, an identifier and a model must offer."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column, Regression, Regressors, regressions
from sysid_cli.core.model import Model, StreamingModel
from sysid_cli.core.narx import Narx
from sysid_cli.core.options import Kind
from sysid_cli.core.record import Array, Indices, Record, Truth
from sysid_cli.core.system import System

__all__ = ["Identifier", "Model", "Plant", "StreamingIdentifier", "StreamingModel", "System", "SystemIdentifier"]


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

    def output_names(self) -> list[str]:
        """With several, every output and noise array of this plant is rows × outputs."""
        return ["y"]

    def at_rest(self) -> bool:
        """Whether all signals are zero before the first sample."""
        return True

    def sample_time(self) -> float | None:
        """The time between samples, if the plant has a unit of time."""
        return None

    def is_random(self) -> bool:
        """Whether `simulate` draws from its generator."""
        return False

    def default_input(self) -> dict[str, Any]:
        """The `input` of a config that names none."""
        return {"kind": "white"}

    def disturb(self, inputs: dict[str, Array], truth: Truth, noise: Array) -> Array:
        """The output when `noise` enters the plant's equation. Only a plant with feedback must say how."""
        return truth.output + noise

    def has_controller(self) -> bool:
        return False

    def in_closed_loop(self, inputs: dict[str, Array], disturbance: Array) -> dict[str, Array]:
        """What its inputs become when its controller adds to them, and this is added to its output."""
        return inputs

    def undisturbed(self, inputs: dict[str, Array], truth: Truth, noise: Array, y: Array, starts: Indices) -> Array:
        """What an exact model predicts of the disturbed output `y`, if it runs on its own from each of the `starts`.

        That is the output with the noise switched off at each start. Here it takes a call of `disturb` for each.
        """
        if not self.regressors().y or np.array_equal(y, truth.output + noise):
            return truth.output  # nothing is fed back

        def quiet_from(start: Any) -> Array:
            return self.disturb(inputs, truth, (noise.T * (np.arange(len(y)) < start)).T)

        if len(starts) == len(y):
            # Most plants add a fixed multiple of each sample's noise, which a few calls show.
            probes = [
                np.abs(noise).reshape(len(y), -1).min(axis=1).argmax(),
                *np.linspace(0, len(y) - 1, 8).astype(int),
            ]
            added = np.array([y[k] - quiet_from(k)[k] for k in probes])
            gain = added[0] / noise[probes[0]]
            if np.allclose(added, gain * noise[probes], rtol=1e-9, atol=1e-12 * np.abs(y).max()):
                return y - gain * noise
        target = y.copy()
        for start, stop in zip(starts, [*starts[1:], len(y)], strict=True):
            target[start:stop] = quiet_from(start)[start:stop]
        return target

    def true_terms(self, output: str) -> set[tuple[tuple[str, int], ...]] | None:
        """If this output is a polynomial: its terms but the constant, each as its sorted (signal, lag) factors."""
        return None

    def one_step(self, columns: tuple[Column, ...], x: Array, output: str) -> Array | None:
        """The true output for rows of regressors, if the plant is a function of these columns alone."""
        return None

    def changes(self, samples: int) -> list[int]:
        """The samples at which the plant changes abruptly, in order."""
        moments = {*self.change_at, *self._listed(self._own_changes(samples))}
        return sorted(int(moment) for moment in moments if moment < samples)

    def _own_changes(self, samples: int) -> int | list[int] | None:
        return None


class SystemIdentifier(Kind):
    """Validated settings that make a system. Most identifiers are the simpler `Identifier`."""

    package = "sysid_cli.identifiers"
    # What its systems' metrics give besides `size` and `centres`, so that claims on them can be checked early.
    extra_metrics: ClassVar[tuple[str, ...]] = ()
    picks_its_lags: ClassVar[bool] = False  # the columns then say only which inputs it gets
    runs_through_gaps: ClassVar[bool] = False  # it learns from the inputs over a stretch without outputs
    fits_at_random: ClassVar[bool] = True  # if not, the same record always gives the same model

    @abstractmethod
    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> System:
        """A system of all the record's outputs. The record holds the training rows alone."""

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> System:
        """The system whose `state()` is given."""
        raise InputError(f"{self.kind()} has no `load` method, so its models cannot be loaded.")

    def regressors(self, given: Regressors) -> Regressors:
        """The lags to use, given those of the config. A naive baseline picks its own."""
        return given

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        """Raises `InputError`, before any work, if these settings cannot fit so many rows of these columns."""

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        """About how many bytes one fit needs, besides its rows."""
        return 0

    def own_metrics(self) -> list[str]:
        """The `extra_metrics`, and any whose names depend on the settings."""
        return list(self.extra_metrics)

    def streams(self) -> bool:
        """Whether these settings learn sample by sample, as the prequential protocol needs."""
        return False


class Identifier(SystemIdentifier):
    """Validated settings that make a row model. Each output gets its own."""

    @abstractmethod
    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        """Anything random about the fit is drawn from `rng`."""

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        """The model whose `state()` is given."""
        raise InputError(f"{self.kind()} has no `restore` method, so its models cannot be loaded.")

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> Narx:
        return Narx(columns, train.outputs, tuple(self.fit(rows, rng) for rows in regressions(train, columns)))

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> Narx:
        pairs = zip(outputs, state["models"], strict=True)
        return Narx(columns, outputs, tuple(self.restore(columns, each) for _, each in pairs)).with_continuation(state)


class StreamingIdentifier(Identifier):
    @abstractmethod
    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        """A model that has learnt nothing yet."""

    def start_for(self, output: str, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        """`start`, for an identifier that must know which of several outputs it predicts."""
        return self.start(columns, rng)

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        model = self.start_for(train.output, train.columns, rng)
        model.learn(train.x, train.y)
        return model

    def streams(self) -> bool:
        return True
