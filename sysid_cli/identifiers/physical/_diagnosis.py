"""Standard errors, and sentences on what the user should know about a fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.system import Parameter
from sysid_cli.estimation.covariance import covariance
from sysid_cli.estimation.training import Trained
from sysid_cli.identifiers.physical._model import Diagnostics
from sysid_cli.identifiers.physical._shooting import Shooting, Shot

# Of the curvature, scaled to a diagonal of ones. Rounding leaves an eigenvalue of about 1e-16 where there is none.
SINGULAR = 1e-12
FAINT = 1e-8  # a weight's effect on the scaled errors. Scaling must not magnify one that is only rounding.
INVOLVED = 1e-4  # an estimate's least part in such a direction
# An estimate is poorly separated if the others widen its standard error so much, to over this share of its value.
INFLATION, VAGUE = 30.0, 0.5
LISTED_RECORDINGS = 10  # whose first states are shown
POOR_FIT = 0.5  # the share of the variance that is left


def diagnose(shooting: Shooting, trained: Trained, rivals: list[Array]) -> Diagnostics:
    """`rivals` are the parameters of other fits that are about as good."""
    shot, error, (low, high) = trained.system, trained.error, shooting.bounds_of(shooting.rows.whole)
    assert isinstance(shot, Shot) and error.parametrisation
    size, theta, free = len(shot.values), shot.theta, np.flatnonzero(low < high)
    names = [*shot.dynamics.unknown, *_first_state_names(shot)]
    by_weight, curvature = error.parametrisation.jacobian(trained.weights), error.normal_equations(trained.weights)[0]
    of_theta = np.zeros((len(theta), len(theta)))
    if len(free):
        of_theta = by_weight @ covariance(error, trained.weights) @ by_weight.T
    errors, remarks = np.sqrt(np.abs(of_theta.diagonal())), []
    for members, freedoms in _inseparable(np.nan_to_num(curvature, posinf=0.0, neginf=0.0)):
        group = free[members]
        errors[group] = np.inf
        if len(group) > 1 and group[0] < size:
            shown = [names[at] for at in group if at < size + shot.order]
            remarks.append(f"the data cannot separate {_listed(shown)}: fix {min(freedoms, len(shown))} of them")
        elif group[0] < size:
            remarks.append(f"the data show no effect of {names[group[0]]}: fix it")
    # The standard error that each would have, in white noise, if all the others were known.
    alone = by_weight @ np.sqrt(trained.mse() / len(error) / (curvature.diagonal() + 1e-300))
    vague = np.isfinite(errors) & (errors > np.maximum(INFLATION * alone, VAGUE * np.abs(theta)))
    if vague[:size].any():
        remarks.append(f"the data hardly separate {_listed(np.compress(vague[:size], names))} from the other unknowns")
    remarks += [
        f"the estimate of {names[at]} is at its bound" for at in range(size) if theta[at] in (low[at], high[at])
    ]
    for values in rivals:
        if (far := np.abs(values - theta[:size]) > np.maximum(3 * errors[:size], 0.05 * np.abs(values))).any():
            other = _listed([f"{names[at]} = {values[at]:.4g}" for at in np.flatnonzero(far)])
            remarks.append(f"other values fit about as well ({other}): give bounds to choose")
            break
    first_states = list(map(Parameter, names, theta.tolist(), errors.tolist(), strict=True))[size:]
    return Diagnostics(
        of_theta[:size, :size],
        errors[:size],
        first_states if len(shot.starts) <= LISTED_RECORDINGS else [],
        "; ".join([*remarks, *_on_the_fit(shooting, trained, shot)]),
    )


def _inseparable(curvature: Array) -> list[tuple[list[int], int]]:
    """Groups of weights that can change together and leave the predictions as they are, and in how many ways."""
    units = np.sqrt(curvature.diagonal()) + FAINT
    sizes, directions = np.linalg.eigh(curvature / units / units[:, None])
    projector = directions[:, sizes < SINGULAR] @ directions[:, sizes < SINGULAR].T
    involved = projector.diagonal() > INVOLVED**2
    linked = (np.abs(projector) > INVOLVED**2) & involved & involved[:, None]
    for _ in range(len(linked).bit_length()):  # each squaring doubles the length of the chains that are followed
        linked = linked.astype(float) @ linked > 0
    groups = sorted({tuple(np.flatnonzero(row).tolist()) for row in linked[involved]})
    return [(list(each), max(round(projector.diagonal()[list(each)].sum()), 1)) for each in groups]


def _on_the_fit(shooting: Shooting, trained: Trained, shot: Shot) -> Iterator[str]:
    rows, runs = shooting.rows, trained.error.runs
    left = np.square(trained.error.errors(trained.weights) * trained.error.scales / rows.scales)
    if trained.error.cutoffs is not None:
        yield "errors far beyond the usual were discounted as outliers"
    elif (left.sum(axis=0) > POOR_FIT * runs.scored.sum(axis=0)).any():
        yield (
            "the fit explains less than half of the variance, so do not trust its estimates: check the equations, "
            "the guesses and the unit of time, or give `horizon` if the plant is unstable"
        )
    if shot.integrator.method == "rosenbrock":
        yield "the equations are stiff, so they are integrated implicitly"
    if rows.left_out:
        yield f"only the longest {len(rows.firsts)} of {len(rows.firsts) + rows.left_out} stretches of rows were used"


def _first_state_names(shot: Shot) -> list[str]:
    places = [f" in recording {number + 1}" for number in range(len(shot.starts))] if len(shot.starts) > 1 else [""]
    return [f"{name}(0){place}" for place in places for name, _ in shot.dynamics.states]


def _listed(names: Sequence[str] | Array) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
