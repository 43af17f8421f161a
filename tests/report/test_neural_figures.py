"""The figures of networks show the numbers that they claim to."""

import numpy as np
import pytest
from support import run

from sysid_cli.report.figures import predictions, surfaces, training

CONFIG = """
    runs: 3
    samples: 200
    plant: textbook
    sweep:
      case: [{name: book}, {name: paper, plant: narendra}]
    identifiers:
      net: {kind: mlp, hidden: [6], epochs: 30, known: {"u[k-1]": 1}}
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("neural"), CONFIG)


def test_the_training_curve_ends_at_the_median_training_error(results):
    [plate] = training.make(results)
    expected = results.rows("trials", results.points[0], "net")["train_mse"].median()
    assert plate.figure.axes[0].lines[0].get_ydata()[-1] == pytest.approx(expected)


def test_the_surface_is_f_without_the_known_input(results):
    surface = results.rows("surface", results.points[0], "net")
    y1, y2 = surface["across"], surface["up"]
    np.testing.assert_allclose(surface["true"], y1 * (y2 + 2) * (y1 + 2.5) / (8.5 + y1**2 + y2**2), atol=1e-12)
    assert (surface["learnt"] - surface["true"])[abs(y1 - y2) < 1].abs().median() < 0.02
    [plate] = surfaces.make(results)
    assert [panel.get_title() for panel in plate.figure.axes[:3]] == ["True f", "net", "Learnt − true"]


def test_predictions_are_drawn_for_each_case(results):
    plate = next(predictions.make(results))
    assert [panel.get_title() for panel in plate.figure.axes[:2]] == ["book", "paper"]
