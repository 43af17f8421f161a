"""The data of each run: a plant with its input and noise, or measurements, split for scoring."""

from enum import IntEnum
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import Diverged, OptionError
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import Options
from sysid_cli.core.record import Record, Truth
from sysid_cli.data.noise import Gaussian, Noise
from sysid_cli.data.randomness import stream
from sysid_cli.data.signals import Signal
from sysid_cli.data.source import Data
from sysid_cli.evaluation.settings import Evaluation
from sysid_cli.evaluation.splits import Part, Split, hold_out

MAX_SAMPLES = 100_000_000
BLOWN_UP = 1e100  # squares of errors beyond this could overflow


class Draw(IntEnum):
    """What a random stream is for. Renumbering these would change every result."""

    PLANT = 0
    INPUT = 1
    NOISE = 2
    MODEL = 3


class Scenario(Options):
    """All that decides the data of a run. Every identifier sees the same."""

    seed: int = Field(default=1, ge=0, description="Fixes every random number.")
    samples: int = Field(default=1000, ge=2, le=MAX_SAMPLES, description="Length of each simulated record.")
    plant: Plant | None = Field(default=None, description="The system to simulate and identify.")
    data: Data | None = Field(default=None, description="Measurements, in place of plant, input, noise and samples.")
    input: Signal | None = Field(default=None, description="The plant's input. Each plant has a default.")
    noise: Noise = Field(default=Gaussian(), description="By default there is none.")
    evaluate: Evaluation = Field(default=Evaluation(), description="How models are scored.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.data is None:
            if self.plant is None:
                raise OptionError("'plant' is missing. Give a plant to simulate, or measured 'data'.")
            self._check_signals()
            return self
        for block, at, keys in (
            (self, (), ("plant", "input", "noise", "samples")),
            (self.evaluate, ("evaluate",), ("test_input", "second_input", "test_samples")),
        ):
            for key in keys:
                if key in block.model_fields_set and getattr(block, key) is not None:
                    raise OptionError("applies only to a simulated plant. Remove it, or remove 'data'.", *at, key)
        return self

    def _check_signals(self) -> None:
        tested = self.evaluate.test_samples or self.samples
        for at, signal, samples in (
            (("input",), self.input, self.samples),
            (("evaluate", "test_input"), self.evaluate.test_input, tested),
            (("evaluate", "second_input"), self.evaluate.second_input, tested),
        ):
            try:
                if signal:
                    signal.check(samples, len(self._plant.input_names()))
            except OptionError as error:
                raise OptionError(str(error), *at, *error.path) from error

    @property
    def _plant(self) -> Plant:
        assert self.plant is not None
        return self.plant

    def plain(self) -> dict[str, Any]:
        if self.data is None:
            return {key: value for key, value in super().plain().items() if key != "data"}
        # The digest makes results follow edits to the file.
        data = self.data.plain() | {"values": self.data.loaded.digest}
        return {"seed": self.seed, "data": data, "evaluate": self._evaluation().plain()}

    def signal(self) -> Signal:
        return self.input or Signal.model_validate(self._plant.default_input())

    def regressors_by_default(self) -> Regressors:
        return self.data.regressors() if self.data else self._plant.regressors()

    def is_single_record(self) -> bool:
        """Whether every run has the same data."""
        if self.data:
            return True
        random_input = bool(self._plant.input_names()) and self.signal().is_random()
        return not (random_input or self._plant.is_random() or not self.noise.is_silent())

    def tunes_on_fresh_runs(self) -> bool:
        """Otherwise tuning keeps to the training rows, since test rows can be much the same in every run."""
        return self.evaluate.protocol == "prequential" and not self.is_single_record()

    def outline(self) -> Record:
        """A record without rows that has the names of the real ones."""
        if self.data:
            return self.data.record.head(0)
        inputs = {name: np.zeros(0) for name in self._plant.input_names()}
        return Record(np.zeros(0), inputs, tuple(self._plant.output_names()))

    def split(self) -> tuple[range, range]:
        return self._split

    @cached_property
    def _split(self) -> tuple[range, range]:
        length = len(self.data.record) if self.data else self.samples
        return self._evaluation().split(length, self.is_single_record())

    def _evaluation(self) -> Evaluation:
        """A public data set brings its own split, unless the config says which rows to train on."""
        usual = self.data.usual_split() if self.data and self.evaluate.train is None else {}
        unset = {key: value for key, value in usual.items() if getattr(self.evaluate, key) is None}
        return self.evaluate.model_copy(update=unset) if unset else self.evaluate

    def facts(self) -> dict[str, Any]:
        """What a report needs to know about the data."""
        changes = self.plant.changes(self.samples) if self.plant else []
        return {
            "protocol": self.evaluate.protocol,
            "single_record": self.is_single_record(),
            "change_at": changes[0] if changes else None,
            "later_changes": changes[1:],
            "output": ", ".join(self.outline().outputs),
            "outputs": list(self.outline().outputs),
            "data": self.data.loaded.sources if self.data else [],
        }

    def rng(self, tuning: bool, run: int, draw: Draw, part: int = 0) -> np.random.Generator:
        # Keys have a fixed length, because SeedSequence ignores trailing zeros.
        return stream(self.seed, (int(tuning), run, int(draw), part))

    def case(self, run: int, validation: float | None = None) -> Split:
        """The data of a reported run or, given the share of rows for `validation`, of a tuning run."""
        tuning, settings = validation is not None, self.evaluate
        train, test = self.split()
        whole = Part(self.data.record, train) if self.data else self._simulate(self.signal(), self.samples, tuning, run)
        if validation is not None and not self.tunes_on_fresh_runs():
            return hold_out(whole._replace(rows=train), train[round(len(train) * (1 - validation)) :])

        def response(signal: Signal, part: int) -> Part:
            other = self._simulate(signal, settings.test_samples or self.samples, tuning, run, part, whole.truth)
            return other._replace(rows=other.rows[settings.init or 0 :])

        return Split(
            Part(whole.record, train, whole.truth),
            response(settings.test_input, 1) if settings.test_input else Part(whole.record, test, whole.truth),
            response(settings.second_input, 2) if settings.second_input else None,
        )

    def _simulate(
        self, signal: Signal, samples: int, tuning: bool, run: int, part: int = 0, noise_as: Truth | None = None
    ) -> Part:
        plant, rng = self._plant, self.rng(tuning, run, Draw.INPUT, part)
        names = plant.input_names()
        inputs = {name: signal.for_input(i, len(names)).generate(samples, rng) for i, name in enumerate(names)}
        truth = plant.simulate(inputs, samples, self.rng(tuning, run, Draw.PLANT))
        variance = noise_as.noise_variance if noise_as else self.noise.variance_for(truth.output)
        noise = self.noise.draw(np.shape(truth.output), variance, self.rng(tuning, run, Draw.NOISE, part))
        if plant.has_controller():
            disturbed = plant.disturb(inputs, truth, noise) if self.noise.enters == "equation" else None
            inputs = plant.in_closed_loop(inputs, noise if disturbed is None else disturbed - truth.output)
            truth = plant.simulate(inputs, samples, self.rng(tuning, run, Draw.PLANT))
        clean, undisturbed = truth.output, truth.undisturbed
        if self.noise.enters == "equation" and np.any(variance):
            y = plant.disturb(inputs, truth, noise)
            undisturbed = partial(plant.undisturbed, inputs, truth, noise, y)
            clean = undisturbed(np.arange(samples))
        else:
            y = np.add(clean, noise, out=noise)
        if not np.vdot(y, y) < BLOWN_UP**2:
            raise Diverged("the plant itself blew up")
        # A holdout fit takes its first lags from the record, as it must with measurements.
        at_rest = plant.at_rest() and self.evaluate.protocol == "prequential"
        record = Record(y, inputs, tuple(plant.output_names()), at_rest=at_rest, step=plant.sample_time())
        truth = Truth(clean.reshape(samples, -1), variance, truth.weights, plant, undisturbed)
        return Part(record, range(samples), truth)
