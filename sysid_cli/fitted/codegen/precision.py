"""How far a model drifts in single precision, found by running its exported Python on 32-bit numbers."""

from collections.abc import Callable

import numpy as np

from sysid_cli.core.record import Array, Record
from sysid_cli.fitted.saved import SavedModel

AMPLITUDES = (1.0, 0.2)  # of the test signals, in training ranges. The full one may drive the model out of its own.
STEPS, WORK = (500, 20_000), 1e7  # the least and the most steps of a run, and the operations that it may take
STRAY = 3.0  # spans from the middle of the training outputs, past which the model means nothing
# A chaotic or unstable run magnifies any difference, in double precision too. It is compared only until it has
# magnified a nudge of its start by so much.
NUDGE, MAGNIFIED = 1e-9, 300.0


def drift(model: SavedModel, simulate: Callable[[Record], Array], operations: int) -> float:
    """The largest difference between the free runs of `simulate` and of the model, over the outputs' training span."""
    low, high = np.transpose([model.ranges[name] for name in model.outputs])
    middle, span = (low + high) / 2, np.where(high > low, high - low, 1.0)
    rng, largest = np.random.default_rng(0), 0.0
    # No input holds a series on course, so it is forecast for a while and not run for ever.
    length = model.lag + (int(np.clip(WORK / (operations + 1), *STEPS)) if model.inputs else STEPS[0])
    time = np.datetime64("2024-01-01", "ms") + np.arange(length) * np.timedelta64(int(1e3 * (model.step or 3600)), "ms")
    for amplitude in AMPLITUDES:
        inputs = {name: _steps(model.ranges[name], amplitude, length, model.lag, rng) for name in model.inputs}
        starts = (np.tile(middle + (0.2 * amplitude + nudge) * span, (length, 1)) for nudge in (0.0, NUDGE))
        record, nudged = (Record(y, inputs, model.outputs, time) for y in starts)
        exact, twin = (model.run(each, range(model.lag, length)).y[model.lag :] for each in (record, nudged))
        sound = (np.abs(exact - middle) < STRAY * span) & (np.abs(twin - exact) < MAGNIFIED * NUDGE * span)
        stop = max(int(np.argmin(np.r_[sound.all(axis=1), False])), 1)
        with np.errstate(all="ignore"):
            rounded = simulate(record.head(model.lag + stop)).reshape(-1, len(span))[model.lag :]
        gaps = np.nan_to_num(np.abs(rounded - exact[:stop]) / span, nan=np.inf)
        largest = max(largest, gaps[~np.isnan(exact[:stop])].max(initial=0.0))
    return float(largest)


def _steps(limits: tuple[float, float], amplitude: float, length: int, rest: int, rng: np.random.Generator) -> Array:
    """Random levels, held for short and for long times, so that fast and slow dynamics both move."""
    holds = np.exp(rng.uniform(0, np.log(length / 10), 200)).astype(int)
    levels = np.resize(np.repeat(rng.uniform(-0.5, 0.5, len(holds)), holds), length - rest)
    return np.asarray(np.mean(limits) + amplitude * np.ptp(limits) * np.pad(levels, (rest, 0)))
