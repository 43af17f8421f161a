"""Whether stored results bear out their claims. A claim holds only if its whole 95% interval does."""

import math
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.results.claims import Claim
from sysid_cli.results.estimates import Estimate, estimate, mean_of, median_of, per_run, ratio_of_means
from sysid_cli.results.naming import SAMPLES_TO_FLOOR, decibels, describe, format_metric, in_decibels, metric_title
from sysid_cli.results.stored import Results


class Check(NamedTuple):
    """One comparison or bound at one sweep point."""

    holds: bool
    evidence: str


class Verdict(NamedTuple):
    claim: Claim
    checks: list[Check]

    @property
    def holds(self) -> bool:
        return bool(self.checks) and all(check.holds for check in self.checks)

    @property
    def is_failure(self) -> bool:
        """A claim that is marked as not reproduced is a finding, not a failure."""
        return self.claim.reproduced and not self.holds

    @property
    def word(self) -> str:
        if not self.checks:
            return "not checked: no sweep point matches its `where`"
        if self.claim.reproduced:
            return "holds" if self.holds else "does not hold"
        return "holds, though marked as not reproduced" if self.holds else "does not hold (marked as not reproduced)"


def verdicts(results: Results) -> list[Verdict]:
    return [_judge(results, Claim.model_validate(claim)) for claim in results.manifest["claims"]]


def _judge(results: Results, claim: Claim) -> Verdict:
    checks = []
    for point in results.points:
        if claim.applies_at(point["values"]):
            found = [_compare(results, point, claim, rival) for rival in claim.than] or [_bound(results, point, claim)]
            place = f"at {describe(point['values'])}: " if point["values"] else ""
            checks += [Check(check.holds, place + check.evidence) for check in found]
    return Verdict(claim, checks)


def _compare(results: Results, point: dict[str, Any], claim: Claim, rival: str) -> Check:
    label, metric, limit = str(claim.lower), claim.metric, claim.largest_ratio()
    if metric == SAMPLES_TO_FLOOR:
        ours, theirs = (estimate(results, point, each, metric) for each in (label, rival))
        evidence = f"{metric_title(metric)}, {label} {_interval(metric, ours)}, {rival} {_interval(metric, theirs)}"
        return Check(ours.high < limit * theirs.low and ours.runs >= theirs.runs, evidence)

    first, second = (per_run(results, point, each, metric) for each in (label, rival))
    both = np.isfinite(first) & np.isfinite(second)
    if claim.statistic == "median":
        with np.errstate(all="ignore"):
            ratio = median_of(np.where(first == second, 1.0, first / second)[both])
    else:
        ratio = ratio_of_means(first[both], second[both])
    if in_decibels(metric):
        shown = _span(ratio, lambda value: f"{decibels(value):+.2f}", " dB")
    else:
        shown = _span(ratio, lambda value: f"{value:.3g}", " times")
    lost = [int(np.isnan(values).sum()) for values in (first, second)]
    evidence = f"{claim.statistic} {metric_title(metric)}, {label} against {rival}: {shown}, {_runs(ratio)}"
    if any(lost):
        evidence += f"; {label} has no value in {lost[0]}, {rival} in {lost[1]}"
    # Winning on the runs that one survives is no win if one survives fewer.
    return Check(ratio.high < limit and lost[0] <= lost[1], evidence)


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
    inside = (claim.at_most is None or found.high <= claim.at_most) and (
        claim.at_least is None or found.low >= claim.at_least
    )
    evidence = f"{claim.statistic} {metric_title(metric)} of {label}: {_interval(metric, found)}, {_runs(found)}"
    lost = point["runs"] - found.runs
    return Check(inside and not lost, evidence + (f"; no value in {lost}" if lost else ""))


def _interval(metric: str, found: Estimate) -> str:
    return _span(found, lambda value: format_metric(metric, value), " dB" if in_decibels(metric) else "")


def _span(found: Estimate, show: Any, unit: str) -> str:
    if not found.runs:
        return "no value"
    return show(found.value) + unit + (f" [{show(found.low)}, {show(found.high)}]" if found.runs > 1 else "")


def _runs(found: Estimate) -> str:
    return "1 run, so no interval" if found.runs == 1 else f"{found.runs} runs"
