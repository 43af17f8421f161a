"""The frequency response that the data show without any model, to set behind a model's Bode plot.

In each narrow band of the signals' Fourier transforms, an output is regressed on the inputs, with a response that
is linear in frequency. This is a first-order form of the local polynomial method (Schoukens and others, 2009).
"""

from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.record import Array, Record

BANDS = 40
HALF_WIDTH, MOST_BINS = 0.08, 100  # on each side of a band's centre: as a share of its frequency, and at most
MOST_RECORDINGS, MOST_ROWS, FEWEST_ROWS = 16, 2**16, 24
MOST_SIGNALS = 12  # inputs or outputs
MOST_ERROR = 0.25  # an estimate is left out if its standard error is more than this share of it
STEP_TEST = 0.02  # in a step test, the inputs change in a smaller share of the rows than this
TAPER = 0.1  # the share of a recording that fades in, and the share that fades out


class MeasuredResponse(NamedTuple):
    """The arrays are frequencies × outputs × inputs, with NaN where the data tell too little."""

    frequency: Array  # in radians per sample
    magnitude: Array
    phase: Array

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        return cls(*(np.array(plain[name], float) for name in cls._fields))

    def plain(self) -> dict[str, Any]:
        short = np.frompyfunc(lambda value: float(f"{value:.4g}") if np.isfinite(value) else None, 1, 1)
        with np.errstate(invalid="ignore"):
            return {name: short(values).tolist() for name, values in self._asdict().items()}


def measured_response(record: Record) -> dict[str, Any] | None:
    """As JSON data, for a saved model's `about`. Of a series, it is the spectrum's root over the innovations' size."""
    outputs, inputs = len(record.outputs), len(record.inputs)
    parts = _recordings(record)
    if not parts or max(outputs, inputs) > MOST_SIGNALS or (outputs > 1 and not inputs):
        return None
    changes = np.abs(np.vstack([np.diff(part[:, outputs:], axis=0) for part in parts]))
    # A step test starts and ends at rest, so its differences are whole transients, and need no taper.
    is_step_test = inputs > 0 and (changes > 0.05 * changes.max(axis=0)).mean() < STEP_TEST
    parts = [np.diff(part, axis=0) if is_step_test else _tapered(part) for part in parts]
    length = len(parts[0]) * (4 if is_step_test else 1)
    transforms = np.array([np.fft.rfft(part, length, axis=0) for part in parts])
    omega, least = 2 * np.pi * np.fft.rfftfreq(length), inputs + 2
    if len(omega) < 2 * least + 3:
        return None
    highest = len(omega) - 1 - int(np.clip(HALF_WIDTH * len(omega), least, MOST_BINS))
    centres = np.unique(np.rint(np.geomspace(least + 1, highest, BANDS)).astype(int))
    halves = np.clip(HALF_WIDTH * centres, least, MOST_BINS).astype(int)
    bands = [np.arange(centre - half, centre + half + 1) for centre, half in zip(centres, halves, strict=True)]
    if not inputs:
        magnitude = _spectrum(transforms[:, :, 0], bands)[:, None, None]
        return MeasuredResponse(omega[centres], magnitude, magnitude * np.nan).plain()
    repeats = length * len(parts) / sum(map(len, parts))  # bins for each independent one
    each = [_response(transforms[:, :, i], transforms[:, :, outputs:], omega, bands, repeats) for i in range(outputs)]
    response = np.stack(each, axis=1)
    return MeasuredResponse(omega[centres], np.abs(response), np.angle(response)).plain()


def _recordings(record: Record) -> list[Array]:
    """The longest first, as rows × signals, with straight lines across missing values."""
    parts = np.split(np.column_stack(list(record.signals.values())), record.breaks)
    parts = [part[:MOST_ROWS] for part in sorted(parts, key=len, reverse=True)[:MOST_RECORDINGS]]
    parts = [part for part in parts if len(part) >= FEWEST_ROWS and np.isnan(part).mean(axis=0).max() < 0.2]
    for values in (values for part in parts for values in part.T):
        missing = np.isnan(values)
        values[missing] = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), values[~missing])
    return parts


def _tapered(part: Array) -> Array:
    edge = np.minimum(np.arange(len(part)) + 0.5, len(part) - 0.5 - np.arange(len(part))) / (TAPER * len(part))
    moving = (part - part.mean(axis=0)) * (np.ptp(part, axis=0) > 0)  # a constant's mean leaves rounding
    return np.asarray(moving * np.sin(np.pi / 2 * np.minimum(edge, 1.0))[:, None] ** 2)


def _spectrum(transforms: Any, bands: list[Any]) -> Array:
    """The innovations' variance is the geometric mean of the spectrum (Kolmogorov)."""
    power = np.square(np.abs(transforms)).mean(axis=0) + 1e-300
    variance = np.exp(np.log(np.convolve(power[1:], np.full(8, 1 / 8), "valid")).mean() + 1 / 16)  # 1/16 is the bias
    return np.sqrt(np.array([power[band].mean() for band in bands]) / variance)


def _response(y: Any, u: Any, omega: Array, bands: list[Any], repeats: float) -> Any:
    """Bands × inputs. A long delay turns the phase within a band, so each is also tried with the delay taken out."""
    power = np.square(np.abs(u)).sum(axis=0)
    impulses = np.fft.irfft((y[:, :, None] * u.conj()).sum(axis=0) / (power + power.mean(axis=0) + 1e-300), axis=0)
    delays = np.abs(impulses[: len(impulses) // 4]).argmax(axis=0)
    units, found = np.sqrt(power.mean(axis=0)) + 1e-300, []
    for band in bands:
        offsets = (omega[band] - omega[band].mean())[:, None]
        turned = (u[:, band] / units * np.exp(-1j * offsets * lags) for lags in (0 * delays, delays))
        _, values, errors = min((_regressed(y[:, band], each, offsets) for each in turned), key=lambda fit: fit[0])
        found.append(np.where(errors * np.sqrt(repeats) < MOST_ERROR * np.abs(values), values / units, np.nan))
    return np.array(found)


def _regressed(y: Any, u: Any, offsets: Array) -> tuple[float, Any, Array]:
    """The residual variance, and the response to each input at the band's centre with its standard error."""
    count = u.shape[2]
    x = np.concatenate([u, u * offsets / offsets.max()], axis=2).reshape(y.size, -1)
    inverse = np.linalg.pinv(x, 1e-6)
    weights = inverse @ y.ravel()
    variance = float(np.square(np.abs(y.ravel() - x @ weights)).sum()) / (y.size - 2 * count)
    is_separable = np.abs(np.diagonal(inverse @ x)[:count] - 1) < 1e-6
    errors = np.sqrt(variance) * np.linalg.norm(inverse[:count], axis=1)
    return variance, weights[:count], np.where(is_separable, errors, np.inf)
