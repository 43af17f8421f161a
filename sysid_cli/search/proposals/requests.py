"""`--model`: narrowing the search to a family or to a kind, with the options that are given fixed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import ValidationError

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.method import Method
from sysid_cli.identifiers.physical.ode import Ode
from sysid_cli.identifiers.sparse._selector import Selector
from sysid_cli.identifiers.state.state_space import StateSpace
from sysid_cli.results.naming import as_text
from sysid_cli.search.proposals.context import CALL, Context
from sysid_cli.search.trials import LINEAR, Candidate, Family, Trial

FAMILIES = {
    "linear": {*LINEAR},
    "nonlinear": set(Family) - {*LINEAR, Family.NAIVE, Family.MEAN},
    "sparse": {Family.SPARSE_LINEAR, Family.SPARSE, Family.PERIODIC, Family.RADIAL},
    "network": {Family.NETWORK, Family.STATE_SPACE},
    "kernel": {Family.KERNEL, Family.RADIAL},
    "ensemble": set(Family) - {Family.NAIVE, Family.MEAN},
}
TRIED_LAGS = 4


@dataclass(frozen=True)
class Request:
    name: str  # of a family or a kind
    options: dict[str, Any]
    lags: Regressors | None = None

    @classmethod
    def of(cls, spec: str | dict[str, Any]) -> Self:
        options = {"kind": spec} if isinstance(spec, str) else dict(spec)
        name, lags, choices = (
            str(options.pop("kind", "")),
            options.pop("regressors", None),
            [*FAMILIES, *SystemIdentifier.kinds()],
        )
        if name not in choices:
            raise InputError(f"--model: '{name}' is no family or built-in kind of model. {suggest(name, choices)}")
        if name in FAMILIES:
            if options or lags:
                raise InputError(f"--model: '{name}' is a family, and only a kind takes options.")
            return cls(name, {})
        call = Document.of_call("--model")
        call.validate(SystemIdentifier, {"kind": name, **options})  # type: ignore[type-abstract]
        return cls(name, options, None if lags is None else call.validate(Regressors, lags))

    @property
    def is_family(self) -> bool:
        return self.name in FAMILIES

    @property
    def is_physical(self) -> bool:
        """Such a model is set beside the best black box, which shows what its equations miss."""
        return not self.is_family and SystemIdentifier.find(self.name) is Ode

    @property
    def allows_growth(self) -> bool:
        if self.is_family:
            return self.name != "ensemble" and Family.STATE_SPACE in FAMILIES[self.name]
        return self.name == StateSpace.kind() and not {"starts", "epochs", "feedback"} & set(self.options)

    def matching(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Those of the search's own trials that it asks for, with its options in place of theirs."""
        for trial in trials:
            first = trial.candidates[0]
            if self.is_family:
                if first.family in FAMILIES[self.name]:
                    yield trial._replace(candidates=tuple(replace(each, wanted=True) for each in trial.candidates))
            elif self.lags is None and self._takes(first.method.identifier):
                changed = {repr(each.method): each for each in filter(None, map(self._changed, trial.candidates))}
                if changed:
                    yield trial._replace(candidates=tuple(changed.values()))

    def own_trials(self, known: Context) -> Iterator[Trial]:
        """The kind with its defaults, on the given lags or on the likeliest."""
        if self.is_family:
            return
        identifier = SystemIdentifier.model_validate({"kind": self.name, **self.options})
        choices = [self.lags] if self.lags else known.best_lags(Family.ARX)[:TRIED_LAGS]
        label = ", ".join(
            [self.name, *(f"{key} {as_text(value)}" for key, value in self.options.items() if not self.is_physical)]
        )
        picked = {repr(lags): lags for lags in map(identifier.regressors, choices)}
        for lags in list(picked.values())[: 1 if identifier.picks_its_lags else None]:
            if identifier.picks_its_lags and not self.lags:
                lags = identifier.regressors(Regressors(y=[1], u=[int(known.survey.feedback)]))
            candidate = Candidate(Family.GIVEN, label, Method(identifier, lags), 0, wanted=True)
            if isinstance(identifier, Ode) and any(each.fixed for each in identifier.initial.values()):
                method = Method(identifier.without_known_start(), lags)  # a fold may hold the first rows
                candidate = replace(candidate, method=method, finally_with={"initial": identifier.initial})
            yield Trial((candidate,), CALL)

    def _takes(self, identifier: SystemIdentifier) -> bool:
        """Any selector can stand in for the one that the search tries."""
        selects = isinstance(identifier, Selector) and issubclass(SystemIdentifier.find(self.name), Selector)
        return not identifier.picks_its_lags and (selects or identifier.kind() == self.name)

    def _changed(self, candidate: Candidate) -> Candidate | None:
        own = candidate.method.identifier.plain()
        fields = SystemIdentifier.find(self.name).model_fields
        try:
            identifier = SystemIdentifier.model_validate(
                {key: own[key] for key in fields if key in own} | {"kind": self.name, **self.options}
            )
        except ValidationError:  # the options do not go with those of this trial
            return None
        same = identifier == candidate.method.identifier
        label = (
            candidate.label
            if same
            else ", ".join([self.name, *(f"{key} {as_text(value)}" for key, value in self.options.items())])
        )
        final = {key: value for key, value in candidate.finally_with.items() if key not in self.options}
        size = self.options["terms"] if isinstance(self.options.get("terms"), int) else candidate.size
        return replace(
            candidate,
            label=label,
            method=replace(candidate.method, identifier=identifier),
            size=size,
            finally_with=final,
            wanted=True,
        )
