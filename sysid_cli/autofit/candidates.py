"""What the search tries. Each stage proposes its trials, the likeliest first, from the results so far."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sysid_cli.autofit.racing import Entry, Race
from sysid_cli.autofit.settings import Budget
from sysid_cli.autofit.trials import Candidate, Trial
from sysid_cli.core.basis import Basis
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.lags import Regressors
from sysid_cli.experiment.method import Method

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 27, 33, 40)
REFINED_SIZES = (4, 6, 8, 11, 15, 22)
ROWS_PER_TERM = 8
CALL, TRAINING = 5e5, 1.2e7  # the work of a fit and of a training, however few their rows


@dataclass(frozen=True)
class Proposals:
    race: Race
    lags: list[Regressors]
    periods: list[int]
    budget: Budget

    @property
    def rows(self) -> int:
        """That a fold's model learns from."""
        return sum(map(len, self.race.folds.scored[1:]))

    @property
    def horizon(self) -> int | str:
        return self.race.folds.horizon or "free"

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
        for degree, lags in itertools.product((1, 2, 3, 5), self.lags):
            basis = Basis.model_validate({"kind": "polynomial", "degree": degree})
            count = basis.count(self._width(lags), self.rows)
            if count <= (self.budget.pool if degree < 5 else self.budget.pool / 4):
                yield self._path("frols", basis, lags, SIZES)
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

    def other_pools(self) -> Iterator[Trial]:
        for lags in self.lags:
            if lags.calendar:
                count = Basis.find("periodic")().count(self._width(lags), self.rows)
                for ridge in (1e-6, 1e-4, 1e-2) if count <= 3000 else ():
                    cost, settings = count * (10 + count / 40), {"basis": "periodic", "ridge": ridge}
                    label = f"periodic ARX, ridge {ridge:g}"
                    yield self._single("periodic", label, lags, count, cost, kind="least_squares", **settings)
        for lags in self._best_lags("sparse")[:2]:
            width = self._width(lags)
            yield self._single("kernel", "kernel RLS", lags, 60, 12_000, kind="krls", budget=60)
            for spread in (0.5, 1.5):
                basis = Basis.model_validate({"kind": "rbf", "width": spread * width**0.5, "centres": 200})
                yield self._path("frols", basis, lags, (10, 20, 40), family="radial")

    def networks(self) -> Iterator[Trial]:
        """Small networks on many lags. Short, noisy records need much weight decay, and clean ones little."""
        best = self._best_lags("sparse", "periodic")
        small = [lags for lags in best if self._width(lags) <= max(24, self._width(best[0]))]
        shapes = [(4, 10), (4, 50), (6, 2), (3, 150), (8, 20), (2, 3)]
        for turn in range(len(shapes)):
            for rank, lags in enumerate(small[:6] or best[:1]):
                yield from self._network(lags, *shapes[(turn + rank) % len(shapes)])

    def more_networks(self) -> Iterator[Trial]:
        """The neighbours of the best networks."""
        for entry in self.race.finishers("network")[:6]:
            network: Any = entry.candidate.method.identifier
            [units], decay, lags = network.hidden, network.decay, entry.candidate.method.regressors
            yield from self._network(lags, 2 * units, decay)
            yield from self._network(lags, units + 1, decay * 2)
            yield from self._network(lags, units + 1, decay / 3)

    def _network(self, lags: Regressors, units: int, decay: float) -> Iterator[Trial]:
        width = self._width(lags)
        size = (width + 2) * units + width + 1
        if size <= self.rows / 2:
            settings = {"hidden": [units], "decay": float(f"{decay:.2g}"), "horizon": self.horizon, "margin": 0.1}
            cost = 4 * (size + 40) ** 2 * self._trained_rows() / self.rows
            label = f"network, {units} units, decay {decay:.2g}"
            yield self._single("network", label, lags, size, cost, kind="mlp", epochs=30, tolerance=1e-3, **settings)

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
        return list({repr(lags): lags for lags in ranked}.values())
