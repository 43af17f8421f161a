"""Adaptive filters against JAX and padasip."""

import json
import tempfile
from collections.abc import Callable, Iterator

import jax.numpy as jnp
import numpy as np
import padasip

from benchmarks.measuring import Row, fastest, named, python, sysid
from benchmarks.rivals import jax_filters
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.record import Array
from sysid_cli.experiment.config.shipped import find_config
from sysid_cli.results.stored import Results
from sysid_cli.runtime.simd import LANES, WIDTH, pack

SAMPLES = 2000


def measure() -> Iterator[Row]:
    for taps in (4, 10, 32):
        yield many_runs(taps)
    yield one_stream("rls", {"forgetting": 0.99}, "FilterRLS", {"mu": 0.99, "eps": 0.01}, 10, goal=100)
    yield one_stream("rls", {"forgetting": 0.999}, "FilterRLS", {"mu": 0.999, "eps": 0.01}, 128)
    yield one_stream("nlms", {"step": 0.5}, "FilterNLMS", {"mu": 0.5, "eps": 0.01}, 512)
    yield one_stream("apa", {"step": 0.2}, "FilterAP", {"mu": 0.2, "order": 4, "ifc": 0.1}, 32)
    yield whole_command()


def make_data(runs: int, taps: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x, h = rng.standard_normal((runs, SAMPLES, taps)), rng.standard_normal((runs, taps, 1)) / np.sqrt(taps)
    return x, np.tanh(x @ h)[..., 0] + 0.02 * rng.standard_normal((runs, SAMPLES))


def many_runs(taps: int, runs: int = 200) -> Row:
    """Each side gets its data in the layout that it likes best. JAX is timed at two batch sizes."""
    x, d = make_data(runs, taps)
    options = {"forgetting": 0.99, "regularization": 0.01}
    identifier = SystemIdentifier.model_validate({"kind": "rs_rls", **options})
    packs = [(pack(list(x[i : i + WIDTH])), pack(list(d[i : i + WIDTH]))) for i in range(0, runs, WIDTH)]

    def ours() -> list[Array]:
        return [identifier.weigher(taps, LANES).adapt(*each)[0]["lanes"] for each in packs]

    def theirs(batch: int) -> Callable[[], list]:
        parts = [[jnp.asarray(each[i : i + batch].swapaxes(0, 1)) for each in (x, d)] for i in range(0, runs, batch)]
        return lambda: [jax_filters.many_runs("rs_rls")(options, *part, None)[0].block_until_ready() for part in parts]

    rivals = [theirs(runs), theirs(40)]
    gap = np.abs(np.hstack(ours()) - rivals[0]()[0]).max()
    our_time, *their_times = (seconds / d.size for seconds in fastest(ours, *rivals))
    work = f"RS-RLS, {taps} taps, {runs} runs: one update"
    return Row(work, named("jax", "vmap + scan"), our_time, min(their_times), 2, f"predictions differ by {gap:.0e}")


def one_stream(kind: str, options: dict, name: str, settings: dict, taps: int, goal: float = 2) -> Row:
    [x], [d] = make_data(1, taps)
    identifier = SystemIdentifier.model_validate({"kind": kind, **options})

    def ours() -> Array:
        return identifier.weigher(taps).learn(x, d)

    def theirs() -> Array:
        return getattr(padasip.filters, name)(taps, w="zeros", **settings).run(d, x)[0]

    check = f"predictions differ by {np.abs(ours() - theirs()).max():.0e}"
    times = (seconds / SAMPLES for seconds in fastest(ours, theirs))
    return Row(f"`{kind}`, {taps} taps, one stream: one update", named("padasip"), *times, goal, check)


def whole_command(name: str = "rsrls_nonstationary") -> Row:
    with tempfile.TemporaryDirectory() as out:
        theirs = (jax_filters.__file__, find_config(name), out)
        times = fastest(lambda: sysid("run", name, "--out", out, "--force"), lambda: python(*theirs), repeats=2)
        ours = Results(f"{out}/{name}").trials.groupby("identifier")["steady_emse"].mean()
        levels = json.loads(python(*theirs).output)
    gap = max(abs(10 * np.log10(ours[label] / level)) for label, level in levels.items())
    check = f"steady EMSE within {gap:.1f} dB, on other random data"
    return Row(f"`sysid run {name}`, warm", named("jax", "script, warm"), *times, 2, check)
