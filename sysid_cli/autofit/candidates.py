"""What the search tries. Each stage proposes its trials, the likeliest first, from the results so far."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sysid_cli.autofit.racing import Entry, Race
from sysid_cli.autofit.settings import Budget
from sysid_cli.autofit.structure import first_lags, lags_of, margins, window
from sysid_cli.autofit.trials import Candidate, Trial, used_by
from sysid_cli.core.basis import Basis
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.lags import Column, Regressors
from sysid_cli.experiment.method import Method

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 27, 33, 40)
LARGE_SIZES = (70, 120, 180)
REFINED_SIZES = (4, 6, 8, 11, 15, 22)
# Units and weight decay. Short, noisy records need more decay than an estimate from their errors gives.
NETWORKS: list[tuple[int, float | str]] = [
    (4, "auto"),
    (2, 2),
    (4, 30),
    (3, "auto"),
    (5, 10),
    (2, 10),
    (3, 5),
    (6, "auto"),
]
# Poles, corners, and whether the inputs are bent too.
WIENER_SHAPES = [(2, 2, False), (3, 2, True), (3, 3, False), (4, 2, True), (3, 4, True), (1, 2, True), (2, 4, True)]
ROWS_PER_TERM = 8
CALL, TRAINING = 5e5, 1.2e7  # the work of a fit and of a training, however few their rows


@dataclass(frozen=True)
class Proposals:
    race: Race
    lags: list[Regressors]
    memories: list[Regressors]
    periods: list[int]
    budget: Budget

    @property
    def rows(self) -> int:
        """That a fold's model learns from."""
        return sum(map(len, self.race.folds.scored[1:]))

    @property
    def horizon(self) -> int | str:
        return self.race.folds.horizon or "free"

    @property
    def margins(self) -> tuple[float, float]:
        return margins(self.race.folds.record)

    def baselines(self) -> Iterator[Trial]:
        longest = max(lag for lags in self.lags for lag in lags.y)
        naive: list[tuple[str, dict[str, Any]]] = [("persistence", {"kind": "persistence"})]
        naive += [
            (f"seasonal naive {n}", {"kind": "seasonal_naive", "period": n}) for n in self.periods if n <= longest
        ]
        for label, settings in naive:
            identifier = Identifier.model_validate(settings)
            yield Trial((Candidate("naive", label, Method(identifier, identifier.regressors(self.lags[0])), 0),), 1e6)
        mean = Identifier.model_validate({"kind": "least_squares", "ridge": 1e12})
        yield Trial((Candidate("naive", "mean", Method(mean, Regressors(y=[1])), 0),), 1e6)
        for lags in self.lags:
            yield self._single("linear", "ARX", lags, self._width(lags), 200, kind="least_squares")

    def polynomials(self) -> Iterator[Trial]:
        return self._polynomials(sorted(self.lags, key=lambda lags: -self._width(lags) * bool(lags.calendar)))

    def narrowed(self) -> Iterator[Trial]:
        """On the few lags that matter, a higher degree fits in the pool."""
        return self._polynomials(self._used_lags(3))

    def _polynomials(self, choices: list[Regressors]) -> Iterator[Trial]:
        for degree, lags in itertools.product((2, 1, 3, 5), choices):
            basis = Basis.model_validate({"kind": "polynomial", "degree": degree})
            count = basis.count(self._width(lags), self.rows)
            room = 0.25 if degree == 5 else 1.5 if lags.calendar else 1.0
            if count <= room * self.budget.pool:
                # The calendar acts through many small terms.
                large = [size for size in LARGE_SIZES if lags.calendar and size <= self.rows / 50]
                yield self._path("frols", basis, lags, (*SIZES, *large))
            elif degree == 3:
                yield self._path("frols", basis.model_copy(update={"cross_terms": False}), lags, SIZES)

    def refinements(self) -> Iterator[Trial]:
        """The best pools again, with terms swapped and with weights trained on the error that ranks them."""
        refine = None if self.horizon == 1 else self.horizon
        if refine:
            for lags in self._best_lags("linear")[:4]:
                label, size = "ARX, refined", self._width(lags)
                yield self._single("linear", label, lags, size, 3000, kind="least_squares", refine=refine)
        pools: dict[str, Method] = {}
        for entry in self._standings("sparse"):
            method = entry.candidate.method
            pools.setdefault(f"{method.identifier.basis!r} {method.regressors!r}", method)  # type: ignore[attr-defined]
        for rank, method in enumerate(pools.values()):
            basis, lags = method.identifier.basis, method.regressors  # type: ignore[attr-defined]
            if refine:
                yield self._path("two_stage", basis, lags, REFINED_SIZES, refine)
            if rank < 3 or not refine:
                yield self._path("two_stage", basis, lags, SIZES[:-3])

    def periodic_models(self) -> Iterator[Trial]:
        for ridge, lags in itertools.product((1e-5, 1e-3, 3e-2), self._best_lags("sparse")):
            count = Basis.find("periodic")().count(self._width(lags), self.rows)
            if lags.calendar and count <= self.budget.pool:
                label, cost = f"periodic ARX, ridge {ridge:g}", count * (10 + count / 40)
                settings = {"kind": "least_squares", "basis": "periodic", "ridge": ridge}
                yield self._single("periodic", label, lags, count, cost, **settings)

    def kernel_models(self) -> Iterator[Trial]:
        for lags in self._best_lags("sparse")[:2]:
            width = self._width(lags)
            yield self._single("kernel", "kernel RLS", lags, 60, 12_000, kind="krls", budget=60)
            for spread in (0.5, 1.5):
                basis = Basis.model_validate({"kind": "rbf", "width": spread * width**0.5, "centres": 200})
                yield self._path("frols", basis, lags, (10, 20, 40), family="radial")

    def wiener_models(self) -> Iterator[Trial]:
        for (order, corners, bent), lags in itertools.product(WIENER_SHAPES, self.memories):
            size = order + (order + 1 + 2 * bent) * len(self.race.folds.record.inputs) + 2 * corners + 2
            cost = (self._width(lags) + 20) * (300 + 6e5 / self.rows)
            label = f"{'Hammerstein-' * bent}Wiener, order {order}, {corners} corners"
            settings = {"kind": "wiener", "order": order, "corners": corners, "input_curve": bent}
            yield self._single("wiener", label, lags, size, cost, **settings)

    def networks(self) -> Iterator[Trial]:
        """Small networks, as unlike as can be: one is a gamble, but their median is not."""
        best = self._best_lags("sparse", "periodic")
        # How polynomials fare is a weak guide to the lags that a network needs, so plain windows get a turn too.
        windows = [window(self.race.folds.record, order, first_lags(best[0])) for order in (2, 3, 5, 7)]
        plain = [] if best[0].calendar else [lags for lags in windows if lags in self.lags]
        mixed = [*self._used_lags(1), *itertools.chain(*itertools.zip_longest(best[:2], plain))]
        choices = _unique([lags for lags in mixed if lags])
        for turn in range(len(NETWORKS)):
            for rank, lags in enumerate(choices):
                yield from self._network(lags, *NETWORKS[(turn + rank) % len(NETWORKS)])

    def more_networks(self) -> Iterator[Trial]:
        """The neighbours of the best networks."""
        for entry in self.race.finishers("network"):
            network: Any = entry.candidate.method.identifier
            [units], decay, lags = network.hidden, network.decay, entry.candidate.method.regressors
            yield from self._network(lags, 2 * units, decay)
            yield from self._network(lags, units + 1, decay)

    def _network(self, lags: Regressors, units: int, decay: float | str) -> Iterator[Trial]:
        width = self._width(lags)
        size = (width + 2) * units + width + 1
        if size <= self.rows / 2:
            settings = {"hidden": [units], "decay": decay, "horizon": self.horizon, "margin": self.margins}
            cost = 4 * (size + 40) ** 2 * self._trained_rows() / self.rows
            # One step ahead, training has a single stage, which can have the epochs of all three.
            stop = {"epochs": 90, "tolerance": 2e-4} if self.horizon == 1 else {"epochs": 30, "tolerance": 1e-3}
            label = f"network, {units} units" + ("" if decay == "auto" else f", decay {decay:g}")
            yield self._single("network", label, lags, size, cost, kind="mlp", **settings, **stop)

    def _used_lags(self, count: int) -> list[Regressors]:
        """The lags that the best polynomials really use. With several inputs, they are far fewer than those offered."""
        record, best = self.race.folds.record, [entry.candidate for entry in self.race.finishers("sparse")[:count]]
        # They are chosen with all folds in view, which flatters them. So they are tried only where they are needed.
        if len(record.inputs) < 2:
            return []
        futures = [self.race.workers.submit(used_by, candidate, record) for candidate in best]
        last = Column(record.output_name, 1, "output")
        return [
            lags_of([last, *used.result()], each.method.regressors) for each, used in zip(best, futures, strict=True)
        ]

    def _single(self, family: str, label: str, lags: Regressors, size: int, cost: float, **settings: Any) -> Trial:
        """`cost` is the work for each row."""
        candidate = Candidate(family, label, Method(Identifier.model_validate(settings), lags), size)
        return Trial((candidate,), cost * self.rows + (TRAINING if settings["kind"] == "mlp" else CALL))

    def _path(
        self,
        kind: str,
        basis: Any,
        lags: Regressors,
        sizes: tuple[int, ...],
        refine: Any = None,
        family: str = "sparse",
    ) -> Trial:
        count = basis.count(self._width(lags), self.rows)
        sizes = tuple(sorted({min(size, count, max(self.rows // ROWS_PER_TERM, 3)) for size in sizes}))
        pool = f"degree {basis.degree}" if family == "sparse" else "radial basis"
        label = f"{pool}, {kind.replace('_', '-')}{', refined' * bool(refine)}"
        settings = {"kind": kind, "basis": basis, "refine": refine, "refine_epochs": 15}
        if refine and not all(self.margins):
            settings["margin"] = self.margins
        methods = [Method(Identifier.model_validate(settings | {"terms": size}), lags) for size in sizes]
        work = self.rows * (15 * count + 100 * len(sizes)) + CALL * len(sizes)
        work += sum(TRAINING + 800 * size * self._trained_rows() for size in sizes) if refine else 0
        return Trial(tuple(Candidate(family, label, *each) for each in zip(methods, sizes, strict=True)), work)

    def _trained_rows(self) -> float:
        """Training thins a long record for all but its last few epochs."""
        return min(self.rows, 3000 + self.rows / 12)

    def _width(self, lags: Regressors) -> int:
        return len(lags.columns(self.race.folds.record))

    def _standings(self, *families: str) -> list[Entry]:
        """Finishers, and then those that were dropped, by how far they came."""
        entries = [e for e in self.race.entries if e.candidate.family in families and not e.diverged]
        return sorted(entries, key=lambda entry: (-len(entry.errors), entry.error))

    def _best_lags(self, *families: str) -> list[Regressors]:
        ranked = [entry.candidate.method.regressors for entry in self._standings(*families)] + self.lags
        return _unique(ranked)


def _unique(choices: list[Regressors]) -> list[Regressors]:
    return list({repr(lags): lags for lags in choices}.values())
