"""Forward selection against sysidentpy and fastcan."""

import numpy as np
import pytest
from support import fit, plant_p, rows_of, run_row_model

from sysid_cli.core.basis import Basis

pytestmark = pytest.mark.peers
CUBIC = {"kind": "polynomial", "degree": 3}


@pytest.mark.parametrize("seed", range(5))
def test_frols_has_the_terms_weights_and_free_run_of_sysidentpy(seed):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    record = plant_p(noise=0.05, seed=seed)
    rows, u, y = rows_of(record), record.inputs["u"][:, None], record.y[:, None, 0]
    settings = {"order_selection": False, "basis_function": Polynomial(3), "estimator": LeastSquares()}
    # Its constant is a candidate like any other, so the two paths are the same only until it is chosen.
    size = [*FROLS(ylag=2, xlag=2, n_terms=8, **settings).fit(X=u, y=y).pivv[:8], 0].index(0)
    assert size >= 3
    theirs = FROLS(ylag=2, xlag=2, n_terms=size, **settings).fit(X=u, y=y)
    # It codes y[k-1] as 1001 and u[k-2] as 2002.
    index = {1001: 0, 1002: 1, 2001: 2, 2002: 3}
    their_terms = [sorted(index[code] for code in term if code) for term in theirs.final_model.tolist()]

    ours = fit({"kind": "frols", "basis": CUBIC, "terms": size, "constant": False}, rows)
    assert ours.terms.factors() == their_terms
    np.testing.assert_allclose(ours.weights[:-1], theirs.theta[:, 0], rtol=1e-8)
    np.testing.assert_allclose(ours.contributions[:-1], theirs.err[:size], rtol=1e-6)
    free_run = run_row_model(ours, record, rows.columns, range(2, len(y))).y
    np.testing.assert_allclose(free_run[2:], theirs.predict(X=u, y=y[:2])[2:, 0], atol=1e-9)


@pytest.mark.parametrize("basis", [CUBIC, "rbf"], ids=str)
def test_frols_has_the_terms_and_scores_of_fastcan(basis):
    from fastcan import FastCan

    rows = rows_of(plant_p(400, noise=0.05))
    pool = Basis.model_validate(basis).build(rows.columns, rows.x).matrix(rows.x)[:, :-1]
    theirs = FastCan(12, verbose=0).fit(pool, rows.y)
    ours = fit({"kind": "frols", "basis": basis, "terms": 12}, rows)
    np.testing.assert_array_equal(ours.term_values(rows.x)[:, :-1], pool[:, theirs.indices_])
    np.testing.assert_allclose(ours.contributions[:-1], theirs.scores_, rtol=1e-5)
