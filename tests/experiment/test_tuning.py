"""Ranges under `tune`, and choices on an edge."""

import numpy as np
import pytest
from support import SMALL, finish, run, write

from sysid_cli.core.errors import InputError
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.config.tune import Range
from sysid_cli.results.naming import edge_notes


def tuned(folder, identifier, *more):
    results = run(folder, SMALL, f"identifiers={{A: {identifier}}}", "tuning.runs=8", *more)
    return results.manifest, results.manifest["cells"][0]


def least(cell):
    return min(score["mean"] for score in cell["tuning"] if not score["lost"])


def test_a_range_finds_what_a_fine_grid_finds_with_far_fewer_settings(tmp_path):
    steps, ridges = np.geomspace(0.01, 4, 25).tolist(), np.geomspace(0.001, 100, 9).tolist()
    _, grid = tuned(tmp_path, f"{{kind: nlms, output: tanh, tune: {{step: {steps}, regularization: {ridges}}}}}")
    ranges = "step: {low: 0.01, high: 4}, regularization: {low: 0.001, high: 100}"
    _, cell = tuned(tmp_path, f"{{kind: nlms, output: tanh, tune: {{{ranges}}}}}")
    assert least(cell) < 1.03 * least(grid)
    assert len(cell["tuning"]) < len(grid["tuning"]) / 4


def test_two_ranges_are_followed_along_a_narrow_valley(tmp_path):
    plugin = """
        import math
        import numpy as np
        from sysid_cli.core.interfaces import StreamingIdentifier, StreamingModel

        class Offset(StreamingModel):
            def __init__(self, offset):
                self.offset = offset
            def predict(self, x):
                return np.full(len(x), self.offset)
            def learn(self, x, y):
                return self.predict(x)
            def state(self):
                return {}

        class Valley(StreamingIdentifier):
            a: float = 1
            b: float = 1
            def start(self, columns, rng):
                return Offset(1 + abs(math.log10(self.a / self.b)) + 0.1 * abs(math.log10(self.a * self.b / 100)))
    """
    write(tmp_path, plugin, "valley.py")
    _, cell = tuned(tmp_path, "{kind: ./valley.py, tune: {a: {low: 0.01, high: 100}, b: {low: 0.01, high: 100}}}")
    assert min(cell["tuning"], key=lambda score: score["mean"])["settings"] == {"a": 10, "b": 10}


def test_a_range_keeps_whole_numbers_whole_and_a_second_run_computes_nothing(tmp_path):
    apa = "{kind: apa, output: tanh, tune: {order: {low: 1, high: 12}}}"
    _, cell = tuned(tmp_path, apa)
    orders = [score["settings"]["order"] for score in cell["tuning"]]
    assert len(set(orders)) == len(orders) > 3 and {type(order) for order in orders} == {int}
    assert finish(tmp_path, SMALL, f"identifiers={{A: {apa}}}", "tuning.runs=8").computed == 0


@pytest.mark.parametrize(
    ("offered", "chosen", "edges"),
    [
        ("{low: 0.5, high: 0.9}", 0.9, ["forgetting"]),
        ("[0.5, 0.9, 0.7]", 0.9, ["forgetting"]),
        ("[0.5, 1]", 1, []),  # no filter can forget less
    ],
)
def test_a_choice_on_an_edge_is_reported_unless_nothing_lies_beyond(tmp_path, offered, chosen, edges):
    manifest, cell = tuned(tmp_path, f"{{kind: rs_rls, tune: {{forgetting: {offered}}}}}")
    assert (cell["tuned"], cell["edges"]) == ({"forgetting": chosen}, edges)
    assert [note.split(",")[0] for note in edge_notes(manifest)] == ["A chose forgetting 0.9"] * len(edges)


@pytest.mark.parametrize(
    ("kind", "key", "offered", "on_edge"),
    [
        ("mlp", "hidden", "[[3], [8], [5]]", [True, True, False]),
        ("mlp", "hidden", "[[1], [4], [4, 4]]", [False, False, True]),  # no layer can be smaller
        ("mlp", "hidden", "[[8], [4, 4]]", [False, False]),  # neither is the greater
        ("rls", "regressors", "[{u: [0]}, {u: '0:4'}, {u: [0, '1:9']}]", [False, False, True]),
        ("rls", "regressors", "[{y: [1, 2], u: [1]}, {y: [1, 2], u: [1, 2]}]", [False, True]),
        ("rls", "regressors.u", "['0:2', '0:4', '0:8']", [True, False, True]),
        ("rls", "basis", "[{kind: polynomial, degree: 1}, {kind: polynomial, degree: 2}, rbf]", [False, True, False]),
        ("rls", "kind", "[rls, rs_rls]", [False, False]),
        ("rls", "restart", "[false, true]", [False, False]),
    ],
)
def test_lists_of_lags_layers_and_blocks_have_edges_too(tmp_path, kind, key, offered, on_edge):
    (config := tmp_path / "edges.yaml").write_text(
        f"plant: sigmoid_fir\nevaluate: holdout\nidentifiers: {{A: {{kind: {kind}, tune: {{{key}: {offered}}}}}}}"
    )
    grid = load_plan(config).points[0].grids["A"]
    assert [grid.is_on_edge(setting, key) for setting in grid.first] == on_edge


def test_too_few_lags_are_reported_as_an_edge(tmp_path):
    manifest, cell = tuned(tmp_path, "{kind: rs_rls, tune: {regressors.u: ['0:1', '0:2']}}")
    assert cell["edges"] == ["regressors.u"]
    assert edge_notes(manifest)[0].startswith("A chose regressors.u 0:2, on the edge")


@pytest.mark.parametrize(
    ("offered", "message"),
    [
        ("{low: 0.9, high: 0.5}", "above `low`"),
        ("{low: 0.5, high: 2}", "less than or equal to 1"),
        ("{low: 0.5}", "'high' is missing"),
        ("{low: 0.5, hihg: 1}", "unknown key 'hihg'"),
    ],
)
def test_a_bad_range_is_refused_before_any_work(tmp_path, offered, message):
    with pytest.raises(InputError, match=message):
        tuned(tmp_path, f"{{kind: rs_rls, tune: {{forgetting: {offered}}}}}")


def test_a_coarse_range_over_many_decades_keeps_its_inner_values():
    assert Range(low=1e-3, high=1000).values("regularization", 3) == [1e-3, 1, 1000]


@pytest.mark.parametrize(
    ("identifier", "fits"),
    [
        ("{kind: rls, tune: {forgetting: [0.9, 1]}}", 1),
        ("{kind: frols, tune: {terms: [1, 2]}}", 1),
        ("{kind: mlp, epochs: 2, tune: {decay: [1, 2]}}", 3),
    ],
)
def test_on_one_record_only_a_random_fit_is_repeated_in_tuning(tmp_path, identifier, fits):
    config = "{plant: textbook, input: sine, samples: 100, evaluate: holdout, tuning: {runs: 3}}"
    assert finish(tmp_path, config, f"identifiers={{A: {identifier}}}").computed == 2 * fits + 1
