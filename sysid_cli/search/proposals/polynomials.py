"""Sums of terms from a pool, kernel models and Wiener models."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sysid_cli.core.basis import Basis
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.experiment.config.method import Method
from sysid_cli.search.proposals.context import CALL, TRAINING, Context, single
from sysid_cli.search.survey.structure import window
from sysid_cli.search.trials import Candidate, Family, Trial

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 27, 33, 40)
LARGE_SIZES = (70, 120, 180)
REFINED_SIZES = (4, 6, 8, 10, 15, 22)
# Poles, corners, and whether the inputs are bent too.
WIENER_SHAPES = [(2, 2, False), (3, 2, True), (3, 3, False), (4, 2, True), (3, 4, True), (1, 2, True), (2, 4, True)]
ROWS_PER_TERM = 8
LONG_ARX, ROWS_PER_LONG_TERM = 50, 15  # its most lags, and the rows that each of its terms needs


def polynomials(known: Context) -> Iterator[Trial]:
    return _polynomials(known, sorted(known.lags, key=lambda lags: -known.width(lags) * bool(lags.calendar)))


def narrowed(known: Context) -> Iterator[Trial]:
    """On the few lags that matter, a higher degree fits in the pool."""
    return _polynomials(known, known.used_lags(3))


def _polynomials(known: Context, choices: list[Regressors]) -> Iterator[Trial]:
    for degree, lags in itertools.product((2, 1, 3, 5), choices):
        basis = Basis.model_validate({"kind": "polynomial", "degree": degree})
        count = basis.count(known.width(lags), known.rows)
        room = 0.25 if degree == 5 else 1.5 if lags.calendar else 1.0
        if count <= room * known.budget.pool:
            # The calendar acts through many small terms.
            large = [size for size in LARGE_SIZES if lags.calendar and size <= known.rows / 50]
            yield _path(known, "frols", basis, lags, (*SIZES, *large))
        elif degree == 3:
            yield _path(known, "frols", basis.model_copy(update={"cross_terms": False}), lags, SIZES)


def refinements(known: Context) -> Iterator[Trial]:
    """The best pools again, with terms swapped and with weights trained on the error that ranks them."""
    refine = None if known.horizon == 1 else known.horizon
    pools: dict[str, Method] = {}
    for entry in known.standings(Family.SPARSE, Family.SPARSE_LINEAR):
        method = entry.candidate.method
        pools.setdefault(f"{method.identifier.basis!r} {method.regressors!r}", method)  # type: ignore[attr-defined]
    for rank, method in enumerate(pools.values()):
        basis, lags = method.identifier.basis, method.regressors  # type: ignore[attr-defined]
        if refine:
            yield _path(known, "two_stage", basis, lags, REFINED_SIZES, refine)
        if rank < 3 or not refine:
            yield _path(known, "two_stage", basis, lags, SIZES[:-3])


def hammerstein_models(known: Context) -> Iterator[Trial]:
    """A long ARX model behind curved inputs, for a plant whose order is too high for a state-space network."""
    record = known.record
    reach = max((each.lag for lags in known.survey.structure.memories for each in lags.columns(record)), default=0)
    order = min(reach, LONG_ARX, known.rows // (ROWS_PER_LONG_TERM * (len(record.outputs) + 3 * len(record.inputs))))
    if order >= LONG_ARX // 2 and not known.survey.feedback:
        lags, size = window(record, order), order * len(record.outputs) + 3 * (order + 1) * len(record.inputs)
        work = known.rows * size * (10 + size / 40) * len(record.outputs)
        settings = {"kind": "least_squares", "basis": "hammerstein", "ridge": 1e-8}
        yield single(Family.WIENER, "long ARX, curved inputs", lags, size * len(record.outputs), work, **settings)


def kernel_models(known: Context) -> Iterator[Trial]:
    """Only where radial functions lead or are asked for. The two are much alike, and this one is slow to compile."""
    for radial in known.race.finishers(Family.RADIAL)[:1]:
        if radial.candidate.wanted or radial is known.race.finishers()[0]:
            for lags in known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR)[:2]:
                yield single(Family.KERNEL, "kernel RLS", lags, 60, 12_000 * known.rows, kind="krls", budget=60)


def radial_models(known: Context) -> Iterator[Trial]:
    for lags in known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR)[:2]:
        for spread in (0.5, 1.5):
            basis = Basis.model_validate({"kind": "rbf", "width": spread * known.width(lags) ** 0.5, "centres": 200})
            yield _path(known, "frols", basis, lags, (10, 20, 40), family=Family.RADIAL)


def wiener_models(known: Context) -> Iterator[Trial]:
    for (order, corners, bent), lags in itertools.product(WIENER_SHAPES, known.survey.structure.memories):
        size = order + (order + 1 + 2 * bent) * len(known.record.inputs) + 2 * corners + 2
        work = (known.width(lags) + 20) * (300 * known.rows + 6e5)
        label = f"{'Hammerstein-' * bent}Wiener, order {order}, {corners} corners"
        trial = single(
            Family.WIENER,
            label,
            lags,
            size,
            work * known.outputs,
            kind="wiener",
            order=order,
            corners=corners,
            input_curve=bent,
        )
        yield trial._replace(candidates=(replace(trial.candidates[0], is_linear_in_inputs=not bent),))


def _path(
    known: Context,
    kind: str,
    basis: Any,
    lags: Regressors,
    sizes: tuple[int, ...],
    refine: Any = None,
    family: Family = Family.SPARSE,
) -> Trial:
    count = basis.count(known.width(lags), known.rows)
    sizes = tuple(sorted({min(size, count, max(known.rows // ROWS_PER_TERM, 3)) for size in sizes}))
    degree = getattr(basis, "degree", None)  # `--model` can bring any basis
    pool = f"degree {degree}" if degree else "radial basis" if family == Family.RADIAL else f"{basis.kind()} basis"
    label = f"{pool}, {kind.replace('_', '-')}{', refined' * bool(refine)}"
    settings = {"kind": kind, "basis": basis, "refine": refine, "refine_epochs": 15}
    if refine and known.survey.margins:
        settings["margin"] = known.survey.margins
    methods = [Method(SystemIdentifier.model_validate(settings | {"terms": size}), lags) for size in sizes]
    work = known.rows * (15 * count + 100 * len(sizes)) + CALL * len(sizes)
    work += sum(TRAINING + 800 * size * known.trained_rows for size in sizes) if refine else 0
    family = Family.SPARSE_LINEAR if family == Family.SPARSE and degree == 1 else family
    return Trial(
        tuple(Candidate(family, label, *each) for each in zip(methods, sizes, strict=True)), work * known.outputs
    )
