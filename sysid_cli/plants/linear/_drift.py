"""How a plant's weights change over time."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from pydantic import Field

from sysid_cli.core.options import Kind
from sysid_cli.core.record import Array, WeightSpan
from sysid_cli.data.randomness import standard_normal

HELD = 2**18  # weights of a random walk that are held at once

Spans = Callable[[], Iterable[WeightSpan]]  # gives the same at every call
Fresh = Callable[[], Array]  # draws new random weights


class Drift(Kind):
    """How the impulse response changes over time."""

    @abstractmethod
    def spans(self, first: Array, fresh: Fresh, samples: int, rng: np.random.Generator) -> Spans:
        """The weights at all samples, starting from `first`."""

    def moment(self, samples: int) -> int | None:
        """The first sample after an abrupt change."""
        return None


class RandomWalk(Drift):
    """Every tap takes a Gaussian step at every sample."""

    std: float = Field(default=0.0015, ge=0, description="Standard deviation of one step.")

    def spans(self, first: Array, fresh: Fresh, samples: int, rng: np.random.Generator) -> Spans:
        if samples * len(first) > HELD:
            return lambda: self._walk(first, samples, copy.deepcopy(rng))
        whole = list(self._walk(first, samples, rng))
        return lambda: whole

    def _walk(self, weights: Array, samples: int, rng: np.random.Generator) -> Iterator[WeightSpan]:
        length = max(HELD // len(weights), 1)
        for start in range(0, samples, length):
            span = range(start, min(start + length, samples))
            steps = self.std * standard_normal(rng, (len(span), len(weights)))
            steps[0] = weights + steps[0] if start else weights
            weights = np.cumsum(steps, axis=0, out=steps)[-1]
            yield WeightSpan(span, steps)


AT = Field(default=None, ge=1, description="The first sample of the changed plant; by default half-way.")


def _halves(before: Array, after: Array, moment: int, samples: int) -> Spans:
    spans = [WeightSpan(range(moment), before[None]), WeightSpan(range(moment, samples), after[None])]
    return lambda: [span for span in spans if span.samples]


def _moment(at: int | None, samples: int) -> int:
    return min(at or samples // 2, samples)


class Abrupt(Drift):
    """A new random impulse response of the same norm is drawn once."""

    at: int | None = AT

    def moment(self, samples: int) -> int:
        return _moment(self.at, samples)

    def spans(self, first: Array, fresh: Fresh, samples: int, rng: np.random.Generator) -> Spans:
        return _halves(first, fresh(), self.moment(samples), samples)


class Flip(Drift):
    """The impulse response changes its sign once."""

    at: int | None = AT

    def moment(self, samples: int) -> int:
        return _moment(self.at, samples)

    def spans(self, first: Array, fresh: Fresh, samples: int, rng: np.random.Generator) -> Spans:
        return _halves(first, -first, self.moment(samples), samples)


class Shift(Drift):
    """The impulse response moves once, as when an echo path grows longer."""

    at: int | None = AT
    by: int = Field(default=1, description="Taps later or, if negative, earlier. Taps pushed past an end are lost.")

    def moment(self, samples: int) -> int:
        return _moment(self.at, samples)

    def spans(self, first: Array, fresh: Fresh, samples: int, rng: np.random.Generator) -> Spans:
        by = max(min(self.by, len(first)), -len(first))
        shifted = np.pad(first, len(first))[len(first) - by :][: len(first)]
        return _halves(first, shifted, self.moment(samples), samples)
