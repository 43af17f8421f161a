"""Whether stored results bear out their claims.

A check holds if its whole 95% interval does, is refuted if none of the interval does, and is otherwise undecided.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.results.claims import Claim
from sysid_cli.results.estimates import Estimate, estimate, mean_of, median_of, per_run, ratio_of_means
from sysid_cli.results.naming import SAMPLES_TO_FLOOR, decibels, format_metric, in_decibels, in_words, metric_title
from sysid_cli.results.stored import Results


class Finding(IntEnum):
    """From best to worst. A claim is as good as its worst check."""

    HOLDS = 0
    UNDECIDED = 1
    REFUTED = 2

    @property
    def word(self) -> str:
        return self.name.lower()


class Check(NamedTuple):
    """One comparison or bound at one sweep point."""

    finding: Finding
    evidence: str
    value: float  # the metric over the rival's, or less it if it can be negative; for a bound, the metric itself

    @property
    def holds(self) -> bool:
        return self.finding is Finding.HOLDS


class Comparison(NamedTuple):
    found: Estimate
    limit: float  # the claim says that `found` is below it
    words: str  # to stand before "that of the rival"


class Verdict(NamedTuple):
    claim: Claim
    checks: list[Check]

    @property
    def finding(self) -> Finding:
        return max((check.finding for check in self.checks), default=Finding.UNDECIDED)

    @property
    def holds(self) -> bool:
        return self.finding is Finding.HOLDS

    @property
    def is_failure(self) -> bool:
        """A claim that is marked as not reproduced is a finding, not a failure."""
        return self.claim.reproduced and not self.holds

    @property
    def word(self) -> str:
        if not self.checks:
            return "not checked: no sweep point matches its `where`"
        if self.claim.reproduced:
            return self.finding.word
        if self.holds:
            return "holds, though marked as not reproduced"
        return f"{self.finding.word} (marked as not reproduced)"


def verdicts(results: Results) -> list[Verdict]:
    return [_judge(results, Claim.model_validate(claim)) for claim in results.manifest["claims"]]


def _judge(results: Results, claim: Claim) -> Verdict:
    checks = []
    for point in results.points:
        if claim.applies_at(point["values"]):
            found = [_compare(results, point, claim, rival) for rival in claim.than] or [_bound(results, point, claim)]
            place = f"{in_words(point['values'])}: " if point["values"] else ""
            checks += [check._replace(evidence=place + check.evidence) for check in found]
    return Verdict(claim, checks)


def _compare(results: Results, point: dict[str, Any], claim: Claim, rival: str) -> Check:
    compare = _compare_curves if claim.metric == SAMPLES_TO_FLOOR else _compare_runs
    return compare(results, point, claim, rival)


def _compare_curves(results: Results, point: dict[str, Any], claim: Claim, rival: str) -> Check:
    """A metric of the mean curve has no value for each run, so the two intervals are compared."""
    label, metric, limit = str(claim.lower), claim.metric, claim.largest_ratio()
    ours, theirs = (estimate(results, point, each, metric) for each in (label, rival))
    evidence = f"{label} takes {_interval(metric, ours)} {metric_title(metric)}, {rival} {_interval(metric, theirs)}"
    holds = ours.high < limit * theirs.low and ours.runs >= theirs.runs
    refuted = ours.low >= limit * theirs.high and math.isfinite(theirs.high)
    return Check(_finding(holds, refuted), evidence, ours.value / theirs.value if theirs.value else math.inf)


def _compare_runs(results: Results, point: dict[str, Any], claim: Claim, rival: str) -> Check:
    """Run by run, since both identifiers saw the same data in each."""
    label, metric = str(claim.lower), claim.metric
    first, second = (per_run(results, point, each, metric) for each in (label, rival))
    both = np.isfinite(first) & np.isfinite(second)
    # A ratio of negative numbers does not say which is the lower.
    is_signed = (first[both] < 0).any() or (second[both] < 0).any()
    found, limit, words = (_by_difference if is_signed else _by_ratio)(first[both], second[both], claim)
    if found.runs:
        what = f"{claim.statistic} {metric_title(metric)}"
        evidence = f"the {what} of {label} is {words} that of {rival}, {_runs(found)}"
    else:
        evidence = f"no run gives the {metric_title(metric)} of both {label} and {rival}"
    we_lost, they_lost = int(np.isnan(first).sum()), int(np.isnan(second).sum())
    if we_lost or they_lost:
        evidence += f"; runs without a value: {we_lost} of {label} and {they_lost} of {rival}"
    # Nothing is shown by the runs that both survive if the side that they favour survives fewer.
    holds = found.high < limit and we_lost <= they_lost
    refuted = (found.low >= limit and we_lost >= they_lost) or we_lost == len(first) > they_lost
    return Check(_finding(holds, refuted), evidence, found.value)


def _by_ratio(first: Array, second: Array, claim: Claim) -> Comparison:
    if claim.statistic == "median":
        with np.errstate(all="ignore"):
            ratio = median_of(np.where(first == second, 1.0, first / second))
    else:
        ratio = ratio_of_means(first, second)
    if in_decibels(claim.metric):
        words = _span(ratio, lambda value: f"{decibels(value):+.2f}", " dB") + " against"
    else:
        words = _span(ratio, lambda value: f"{value:.3g}", "") + " times"
    return Comparison(ratio, claim.largest_ratio(), words)


def _by_difference(first: Array, second: Array, claim: Claim) -> Comparison:
    multiple = claim.largest_ratio()
    differences = first - multiple * second
    difference = median_of(differences) if claim.statistic == "median" else mean_of(differences)
    words = _span(difference, lambda value: f"{value:+.3g}", "") + " against"
    return Comparison(difference, 0.0, words if multiple == 1 else f"{words} {multiple:.3g} times")


def _bound(results: Results, point: dict[str, Any], claim: Claim) -> Check:
    label, metric = str(claim.of), claim.metric
    if metric == SAMPLES_TO_FLOOR:
        found = estimate(results, point, label, metric)
    elif claim.statistic == "median":
        # A run without a value counts as the worst.
        worst = math.inf if claim.at_most is not None else -math.inf
        found = median_of(np.nan_to_num(per_run(results, point, label, metric), nan=worst, posinf=math.inf))
    else:
        values = per_run(results, point, label, metric)
        found = mean_of(values[np.isfinite(values)])
    least = -math.inf if claim.at_least is None else claim.at_least
    most = math.inf if claim.at_most is None else claim.at_most
    lost = point["runs"] - found.runs
    holds = least <= found.low and found.high <= most and not lost
    refuted = found.high < least or found.low > most
    evidence = f"the {claim.statistic} {metric_title(metric)} of {label} is {_interval(metric, found)}, {_runs(found)}"
    return Check(_finding(holds, refuted), evidence + (f"; runs without a value: {lost}" if lost else ""), found.value)


def _finding(holds: bool, refuted: bool) -> Finding:
    return Finding.HOLDS if holds else Finding.REFUTED if refuted else Finding.UNDECIDED


def _interval(metric: str, found: Estimate) -> str:
    return _span(found, lambda value: format_metric(metric, value), " dB" if in_decibels(metric) else "")


def _span(found: Estimate, show: Callable[[float], str], unit: str) -> str:
    if not found.runs:
        return "unknown"
    return show(found.value) + unit + (f" ({show(found.low)} to {show(found.high)})" if found.runs > 1 else "")


def _runs(found: Estimate) -> str:
    return "in one run" if found.runs == 1 else f"over {found.runs:,} runs"
