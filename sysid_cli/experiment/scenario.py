"""The data of each run: a plant, its input and its noise, split for scoring."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import Diverged
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import Options
from sysid_cli.core.record import Record, Truth
from sysid_cli.data.noise import Noise
from sysid_cli.data.signals import Signal
from sysid_cli.experiment.evaluation import Case, Evaluation, Part, validation_case

MAX_SAMPLES = 100_000_000
BLOWN_UP = 1e100  # squares of errors beyond this could overflow


class Stream(IntEnum):
    """What a random stream is for. Renumbering these would change every result."""

    PLANT = 0
    INPUT = 1
    NOISE = 2
    MODEL = 3


class Scenario(Options):
    """All that decides the data of a run. Every identifier sees the same."""

    seed: int = Field(default=1, ge=0, description="Fixes every random number.")
    samples: int = Field(default=1000, ge=2, le=MAX_SAMPLES, description="Length of each simulated record.")
    plant: Plant = Field(description="The system to identify.")
    input: Signal | None = Field(default=None, description="The plant's input. Each plant has a default.")
    noise: Noise = Field(default=Noise(), description="By default there is none.")
    evaluate: Evaluation = Field(default=Evaluation(), description="How models are scored.")

    def signal(self) -> Signal:
        return self.input or Signal.model_validate(self.plant.default_input())

    def regressors_by_default(self) -> Regressors:
        return self.plant.regressors()

    def is_single_record(self) -> bool:
        """Whether every run has the same data."""
        random_input = bool(self.plant.input_names()) and self.signal().is_random()
        return not (random_input or self.plant.is_random() or not self.noise.is_silent())

    def tunes_on_fresh_runs(self) -> bool:
        """Otherwise tuning keeps to the training rows, since test rows can be much the same in every run."""
        return self.evaluate.protocol == "prequential" and not self.is_single_record()

    def outline(self) -> Record:
        """A record without rows that has the names of the real ones."""
        return Record(np.zeros(0), {name: np.zeros(0) for name in self.plant.input_names()})

    def split(self) -> tuple[range, range]:
        return self.evaluate.split(self.samples, self.is_single_record())

    def facts(self) -> dict[str, Any]:
        """What a report needs to know about the data."""
        return {
            "protocol": self.evaluate.protocol,
            "single_record": self.is_single_record(),
            "change_at": self.plant.change_at(self.samples),
            "output": self.outline().output_name,
        }

    def rng(self, tuning: bool, run: int, stream: Stream, part: int = 0) -> np.random.Generator:
        # Keys have a fixed length, because SeedSequence ignores trailing zeros.
        key = (int(tuning), run, int(stream), part)
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))

    def case(self, run: int, validation: float | None = None) -> Case:
        """The data of a reported run or, given the share of rows for `validation`, of a tuning run."""
        tuning, settings = validation is not None, self.evaluate
        train, test = self.split()
        record = self._simulate(self.signal(), self.samples, tuning, run)
        if validation is not None and not self.tunes_on_fresh_runs():
            return validation_case(Part(record, train), validation)

        def response(signal: Signal, part: int) -> Part:
            other = self._simulate(signal, settings.test_samples or self.samples, tuning, run, part, record.truth)
            return Part(other, range(settings.init or 0, len(other)))

        return Case(
            Part(record, train),
            response(settings.test_input, 1) if settings.test_input else Part(record, test),
            response(settings.second_input, 2) if settings.second_input else None,
        )

    def _simulate(
        self, signal: Signal, samples: int, tuning: bool, run: int, part: int = 0, noise_as: Truth | None = None
    ) -> Record:
        rng = self.rng(tuning, run, Stream.INPUT, part)
        inputs = {name: signal.generate(samples, rng) for name in self.plant.input_names()}
        truth = self.plant.simulate(inputs, samples, self.rng(tuning, run, Stream.PLANT))
        variance = noise_as.noise_variance if noise_as else self.noise.variance_for(truth.output)
        noise = np.sqrt(variance) * self.rng(tuning, run, Stream.NOISE, part).standard_normal(samples)
        if self.noise.enters == "equation":
            y = self.plant.disturb(inputs, truth, noise)
            truth = replace(truth, output=y - noise)
        else:
            y = truth.output + noise
        if not np.abs(y).max() < BLOWN_UP:
            raise Diverged("the plant itself blew up")
        # A holdout fit takes its first lags from the record, as it must with measurements.
        at_rest = self.plant.at_rest() and self.evaluate.protocol == "prequential"
        return Record(y, inputs, at_rest=at_rest, truth=replace(truth, noise_variance=variance, plant=self.plant))
