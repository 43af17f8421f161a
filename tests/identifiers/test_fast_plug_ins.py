import numpy as np
import pytest
from support import SMALL, finish, write

from sysid_cli import InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.runtime.simd import LANES, pack

PLUG_IN = """
    import numpy as np
    from sysid_cli.identifiers.adaptive import GradientFilter, abs, exp, inlined, log, sign, sqrt

    class Mine(GradientFilter):
        def rule(self):
            return update, (0.1,)

    @inlined
    def update(settings, memory, w, x, d, y, f):
        e = d - f
        {}
        for i in range(len(w)):
            w[i] += settings[0] * e * x[i]
"""


def test_the_functions_work_on_one_run_and_on_eight(tmp_path):
    line = "e = sign(e) * sqrt(abs(e)) * exp(-(e**2)) * log(2 + abs(e))"
    identifier = SystemIdentifier.model_validate(str(write(tmp_path, PLUG_IN.format(line), "mine.py")))
    rng, w = np.random.default_rng(0), np.zeros(3)
    x, d = rng.normal(size=(20, 3)), rng.normal(size=20)
    for row, target in zip(x, d, strict=True):
        e = target - w @ row
        w += 0.1 * np.sign(e) * np.sqrt(abs(e)) * np.exp(-(e**2)) * np.log(2 + abs(e)) * row
    one, eight = identifier.weigher(3), identifier.weigher(3, LANES)
    one.adapt(x, d)
    eight.adapt(pack([x]), pack([d]))
    np.testing.assert_allclose([one.weights, *eight.weights["lanes"].T], [w] * 9, rtol=1e-9)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("e = np.exp(e)", r"exp.*functions of sysid_cli.identifiers.adaptive"),
        ("e = e if e > 0 else 0.5 * e", r"use where\("),
        ("e = np.fft.fft(e)", "fft"),
        ("e = e / (w @ x)", "Loop over the weights"),
    ],
)
def test_an_update_that_cannot_be_compiled_is_refused_with_its_line_and_cause(line, cause, tmp_path):
    write(tmp_path, PLUG_IN.format(line), "mine.py")
    with pytest.raises(InputError, match=rf"mine.py: its update cannot be compiled at line 11, `e = .*`: .*{cause}"):
        finish(tmp_path, SMALL, "identifiers=[./mine.py]")
