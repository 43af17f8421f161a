"""Kernel and fuzzy models as code for export. Their centres and weights are tables, which loops read."""

from collections.abc import Iterable

import numpy as np

from sysid_cli.core.model import Assignment
from sysid_cli.core.notation.expressions import held, sum_of
from sysid_cli.core.record import Array
from sysid_cli.estimation.scaling import FAR_SPANS
from sysid_cli.identifiers.kernel._clusters import CUT
from sysid_cli.identifiers.kernel._moments import HIGHEST, LOWEST, SPREAD
from sysid_cli.identifiers.kernel._stream import PredictionState


def rules_code(p: PredictionState, x: list[str], prefix: str) -> list[Assignment]:
    """What `_stream.predict_row` computes."""
    status, n, z = p.status[0], len(x), f"{prefix}z"
    scaled = _scaled(x, p.shift, p.gain)
    if p.rescales:  # a regressor that is far outside its range counts as standing at its mean
        reach = FAR_SPANS * (p.moments[HIGHEST] - p.moments[LOWEST])
        ends = zip((p.moments[LOWEST] - reach).tolist(), (p.moments[HIGHEST] + reach).tolist(), strict=True)
        gates = (f" * ({name} >= {low!r}) * ({name} <= {high!r})" for name, (low, high) in zip(x, ends, strict=False))
        scaled = [value + gate for value, gate in zip(scaled, gates, strict=True)]
    lines, rules = [(z, _listed(scaled))], [f"{prefix}rule{rule}_" for rule in range(status["rules"])]
    for rule, name in enumerate(rules):
        head, weights = p.head[rule], p.coefficients[rule]
        used = slice(n + 1, head["terms"])
        tables, bumps = _gaussians(z, p.centres[rule, :, used].T, weights[used], float(head["width"]), name)
        trend = f"{weights.item(0)!r} + dot({z}, {n}, {name}slopes)"
        lines += [*tables, (f"{name}slopes", _table(weights[1 : n + 1])), (f"{name}y", f"{trend} + {bumps}")]
    total = sum_of([(1, f"{name}y") for name in rules])
    if len(rules) > 1:
        lines += _shares(p, z, rules, prefix)
        total = " + ".join(f"{name}share * {name}y" for name in rules)
        total = f"({total}) / ({' + '.join(f'{name}share' for name in rules)})"
    return [*lines, (f"{prefix}y", held(f"{float(status['level'])!r} + {total}", status["low"], status["high"]))]


def dictionary_code(arrays: dict[str, Array], width: float, x: list[str], prefix: str) -> list[Assignment]:
    """What kernel LMS computes. Its centres are in the user's units, and are standardised here."""
    centres, spread, z = arrays["centres"].T, arrays["moments"][SPREAD, :-1], f"{prefix}z"
    mean = centres.sum(axis=0) / max(len(centres), 1)
    gain = np.divide(1.0, spread, out=np.zeros(len(x)), where=spread > 0)
    tables, bumps = _gaussians(z, (centres - mean) * gain, arrays["coefficients"], width, prefix)
    return [(z, _listed(_scaled(x, mean, gain))), *tables, (f"{prefix}y", f"{arrays['level'].item()!r} + {bumps}")]


def _shares(p: PredictionState, z: str, rules: list[str], prefix: str) -> list[Assignment]:
    """The memberships, before they are divided by their sum."""
    lines, nearest = [], f"{rules[0]}distance"
    for rule, name in enumerate(rules):
        distance = f"{p.volumes.item(rule)!r} * mahalanobis({z}, {len(p.shift)}, {name}centre, {name}metric) + 1e-300"
        lines += [(f"{name}centre", _table(p.rule_centres[rule])), (f"{name}metric", _table(p.metrics[rule]))]
        lines += [(f"{name}distance", distance)]
        if rule:
            lines.append((f"{prefix}nearest{rule}", f"fmin({nearest}, {name}distance)"))
            nearest = lines[-1][0]
    for name in rules:
        lines += [(f"{name}near", f"{nearest} / {name}distance")]
        lines += [(f"{name}share", f"fmax({name}near * {name}near - {CUT!r}, 0.0)")]
    return lines


def _gaussians(z: str, centres: Array, weights: Array, width: float, prefix: str) -> tuple[list[Assignment], str]:
    """Their tables, and the expression of their weighted sum. `centres` has a row for each."""
    if not len(weights):
        return [], "0.0"
    call = f"gaussians({z}, {centres.shape[1]}, {prefix}centres, {len(weights)}, {prefix}weights, {-0.5 / width**2!r})"
    return [(f"{prefix}centres", _table(centres)), (f"{prefix}weights", _table(weights))], call


def _scaled(x: list[str], shift: Array, gain: Array) -> list[str]:
    return [f"({sum_of([(1, name)], -at)}) * {by!r}" for name, at, by in zip(x, shift, gain.tolist(), strict=True)]


def _listed(expressions: Iterable[str]) -> str:
    return f"[{', '.join(expressions)}]"


def _table(values: Array) -> str:
    return str(values.ravel().tolist())
