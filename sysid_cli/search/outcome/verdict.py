"""What an engineer must know first: which model was saved, how well it fits, and what to distrust."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from sysid_cli.core.record import Indices, Record
from sysid_cli.core.rollout import simulate
from sysid_cli.data.excitation import count_moves, moves
from sysid_cli.identifiers.physical._model import PhysicalModel
from sysid_cli.identifiers.process.process import Process
from sysid_cli.search import choice
from sysid_cli.search.finishing import Findings
from sysid_cli.search.racing import Entry
from sysid_cli.search.survey.leftover import whitened
from sysid_cli.search.survey.survey import IDLE
from sysid_cli.search.trials import LINEAR

CLEARLY = 0.03  # the best of many candidates gains about so much on a baseline by luck alone
LOOSE_GAIN = 0.1  # a standard error beside the gain
SETTLING = 2.5  # time constants that a hold must last to show the gain
DRIFT = 0.015  # of the output's span
MOST_LISTED = 8  # runs of rows


def ranked_by(horizon: int | None) -> str:
    return "free-run" if horizon is None else "one-step" if horizon == 1 else f"{horizon}-step"


def make_up(entries: list[Entry]) -> str:
    """Such as "3 network, 2 sparse"."""
    counts = Counter(entry.candidate.family for entry in entries)
    return ", ".join(f"{count} {family}" for family, count in counts.most_common())


def headline(findings: Findings, fit_percent: float) -> str:
    entries, folds = findings.ensemble.entries, findings.race.folds
    what = f"the median of {len(entries)} ({make_up(entries)})" if len(entries) > 1 else entries[0].candidate.label
    # Rows within the longest lag that was tried are not scored, so `predict` on the same file gives another figure.
    learnt = f"{sum(map(len, folds.scored)):,} of the rows that it learnt"
    rows = "rows that it had not learnt" if folds.held_out else learnt
    return f"Saved model: {what}. Its {ranked_by(folds.horizon)} fit is {fit_percent:.1f}% on {rows}."


def notes(findings: Findings, record: Record) -> list[str]:
    """`record` is all that was read."""
    parts = (_on_the_choice(findings), _on_the_test(findings), _on_the_model(findings), _on_the_rows(findings, record))
    return [*findings.survey.notes, *itertools.chain(*parts)]


def _on_the_choice(findings: Findings) -> Iterator[str]:
    race, saved = findings.race, findings.ensemble
    naive = race.finishers(*choice.BASELINES)[0]
    if not choice.beats(saved.error, naive.error, race, CLEARLY) and not findings.survey.feedback:
        advice = "Check the columns" + (", or that the inputs vary enough." if race.folds.record.inputs else ".")
        yield f"Nothing clearly beats the naive baseline ({naive.candidate.label}). {advice}"
    lowest = min((entry for entry in race.entries if len(entry.errors) == len(race.folds)), key=lambda e: e.error)
    if lowest.error < saved.error * (1 - 1e-4):
        label, reason = lowest.candidate.label, _why_not_saved(lowest, findings)
        yield f"The lowest error is that of '{label}' with {lowest.size} parameters. It was not saved: {reason}."
    if _is_unrefuted(findings):
        yield "Nothing in the inputs or the past outputs explains the errors that are left, so the search ended early."
    elif (
        not (findings.is_requested or lowest.fault)
        and all(entry.candidate.family in LINEAR for entry in saved.entries)
        and race.folds.held_out
    ):
        yield "Nothing clearly beats a linear model on these data."


def _why_not_saved(lowest: Entry, findings: Findings) -> str:
    if findings.is_requested:
        return "--model asks for another"
    if lowest.fault:
        return lowest.fault
    if findings.race.folds.held_out:
        return "its lead is within the scatter of the folds, and the saved one is simpler"
    return "its lead does not pay for its parameters, and the saved one is simpler"


def _on_the_test(findings: Findings) -> Iterator[str]:
    survey, record = findings.survey, findings.survey.seen
    if two := [f"'{name}'" for name, count in survey.levels.items() if count <= 2]:
        yield f"Curvature was not tested for {', '.join(two)}: two levels cannot show it. Other step sizes may differ."
    if not survey.has_folds and len(record) < 20_000:
        count = sum(map(count_moves, record.inputs.values()))
        times = {1: "once", 2: "twice"}.get(count, f"{count} times")
        yield (
            f"The inputs moved {times}, too little for cross-validation. Schwarz's criterion "
            "chose the model, so check it on a second test."
        )
    if survey.guess:
        yield f"Dead times of up to {survey.reach:,} rows were looked for."


def _on_the_model(findings: Findings) -> Iterator[str]:
    survey, members = findings.survey, findings.members
    record, used = survey.seen, {column.signal for member in members for column in member.system.columns}
    if silent := [f"'{name}'" for name in record.inputs if name not in used]:
        yield f"No effect of {', '.join(silent)} can be shown. The model does without."
    if survey.margins and any(member.identifier.plain().get("margin") for member in members):
        ends = " and ".join(
            end for end, margin in zip(("lowest", "highest"), survey.margins, strict=True) if not margin
        )
        yield f"The output stayed at its {ends} value while the inputs moved, so the model saturates there."
    if isinstance(physical := members[0].system, PhysicalModel):
        yield from physical.sentences()
        return
    is_process = len(members) == 1 and isinstance(members[0].identifier, Process)
    estimates = {name: (value, error) for name, value, error in members[0].system.parameters()} if is_process else {}
    for name, (value, error) in estimates.items():
        if name.endswith("corner") or "corner_" in name:
            yield f"The static curve bends, as at a saturation or a dead band: {name.replace('_', ' ')} = {value:.4g}."
        if name.startswith("gain") and (
            error > LOOSE_GAIN * abs(value)
            or _is_unsettled(findings, estimates.get(name.replace("gain", "time_constant", 1)))
        ):
            yield (
                f"The {name.replace('_', ' of ', 1)} is not pinned down: {value:.3g} ± {2 * error:.2g}. "
                "The test was too short or too weak for the output to settle clearly. Hold a larger step for longer."
            )
    if (is_process or _is_unrefuted(findings)) and len(members) == 1 and not survey.horizon:
        run = simulate(members[0].system, record, range(len(record))).y
        for name, y, errors in zip(record.outputs, record.y.T, (record.y - run).T, strict=True):
            slow = np.nanvar(errors) - np.nanvar(whitened(errors, record.ages()))
            if slow > max(0.5 * np.nanvar(errors), (DRIFT / 3 * (np.nanmax(y) - np.nanmin(y))) ** 2):
                yield (
                    f"'{name}' drifts by about ±{2 * slow**0.5:.2g} around the model's run. That is a disturbance, or "
                    "an effect such as backlash that no model has caught."
                )


def _is_unrefuted(findings: Findings) -> bool:
    leader = findings.race.unrefuted
    return leader is not None and findings.ensemble.error <= leader.error


def _is_unsettled(findings: Findings, time_constant: tuple[float, float] | None) -> bool:
    """In a rich test, many short holds show the gain too."""
    record = findings.survey.seen
    if time_constant is None or findings.survey.has_folds:
        return False
    edges = np.unique(np.concatenate([[len(record)], *(moves(values) for values in record.inputs.values())]))
    return bool(np.diff(edges).max(initial=0) * (record.step or 1.0) < SETTLING * time_constant[0])


def _on_the_rows(findings: Findings, record: Record) -> Iterator[str]:
    survey = findings.survey
    for reason, rows in survey.left_out.items():
        yield f"Rows left out as {reason}: {len(rows):,}. Counted from 0, they are {_listed(rows)}."
    kept = len(record) - len(survey.left_out.get(IDLE, ()))
    if len(survey.seen) < kept:
        final = "all" if len(survey.learnt) >= kept else f"{len(survey.learnt):,}"
        yield (
            f"Candidates were compared on {len(survey.seen):,} of the {len(record):,} rows, taken from all over the "
            f"record, and the chosen ones were fitted on {final}."
        )
    missing = int(np.isnan(sum(record.signals.values())).sum())
    counts = {"Breaks in the record": len(record.breaks), "Rows with a missing value": missing}
    if any(counts.values()):
        yield " ".join(f"{what}: {count:,}." for what, count in counts.items() if count)


def _listed(rows: Indices) -> str:
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    words = [f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs[:MOST_LISTED]]
    return ", ".join(words) + ", and more" * (len(runs) > MOST_LISTED)
