"""Adaptive filters against JAX and padasip."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import padasip

from benchmarks.measuring import Row, Usage, fastest, named, python, sysid
from benchmarks.rivals import jax_filters, jax_one_filter
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.record import Array
from sysid_cli.results.stored import Results
from sysid_cli.runtime.simd import LANES, WIDTH, pack

SAMPLES = 2000
# The kind, its taps and the runs.
ONE_FILTER = [
    ("rs_rls", 4, 16_384),
    ("rs_rls", 13, 16_384),
    ("rs_rls", 32, 8192),
    ("nlms", 256, 8192),
    ("nlms", 1024, 4096),
]


def measure() -> Iterator[Row]:
    for taps in (4, 10, 32):
        yield many_runs(taps)
    yield one_stream("rls", {"forgetting": 0.99}, "FilterRLS", {"mu": 0.99, "eps": 0.01}, 10, goal=100)
    yield one_stream("rls", {"forgetting": 0.999}, "FilterRLS", {"mu": 0.999, "eps": 0.01}, 128)
    yield one_stream("nlms", {"step": 0.5}, "FilterNLMS", {"mu": 0.5, "eps": 0.01}, 512)
    yield one_stream("apa", {"step": 0.2}, "FilterAP", {"mu": 0.2, "order": 4, "ifc": 0.1}, 32)
    yield whole_command()
    for kind, taps, runs in ONE_FILTER:
        yield one_filter(kind, taps, runs)
    yield memory()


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
        return [identifier.weigher(taps, LANES).adapt(*each)["lanes"] for each in packs]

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


def whole_command(name: str = "drifting_plant") -> Row:
    config = Path(jax_filters.__file__).with_name(f"{name}.yaml")
    with tempfile.TemporaryDirectory() as out:
        theirs = (jax_filters.__file__, config, out)
        times = fastest(lambda: sysid("run", config, "--out", out, "--force"), lambda: python(*theirs), repeats=2)
        ours = Results(f"{out}/{name}").trials.groupby("identifier")["steady_emse"].mean()
        levels = json.loads(python(*theirs).output)
    gap = max(abs(10 * np.log10(ours[label] / level)) for label, level in levels.items())
    check = f"steady EMSE within {gap:.1f} dB, on other random data"
    return Row(
        "`sysid run`: eight filters tuned on a drifting plant, warm", named("jax", "script, warm"), *times, 2, check
    )


def write_config(folder: str, kind: str, taps: int, runs: int, samples: int = 3000) -> Path:
    plant, options = ("fir", {"step": 0.5}) if kind == "nlms" else ("sigmoid_fir", {"forgetting": 0.99})
    config = {"seed": 1, "runs": runs, "samples": samples, "plant": {"kind": plant, "taps": taps, "gain": 1.5}}
    config |= {"input": {"kind": "ar1", "pole": 0.8}, "noise": {"snr_db": 30}}
    config |= {"identifiers": {kind: {"kind": kind, "regularization": 0.01, **options}}}
    (file := Path(folder, "one.yaml")).write_text(json.dumps(config), encoding="utf-8")
    return file


def one_filter(kind: str, taps: int, runs: int) -> Row:
    """In processor time, with workers included. Each side first runs briefly, to fill its compile cache."""
    with tempfile.TemporaryDirectory() as out:
        batch = jax_one_filter.best_batch(json.loads(write_config(out, kind, taps, runs).read_bytes()))

        def both(count: int) -> tuple[Usage, Usage]:
            config = write_config(out, kind, taps, count)
            ours = sysid("run", config, "--out", out, "--force", "-j", 1)
            return ours, python(jax_one_filter.__file__, config, out, batch)

        both(max(batch, WIDTH))
        ours, theirs = both(runs)
        gap = 10 * np.log10(Results(f"{out}/one").trials["steady_emse"].mean() / json.loads(theirs.output))
    work = f"`sysid run` of `{kind}`, {taps:,} taps, {runs:,} runs of 3,000 samples"
    check = f"steady EMSE within {abs(gap):.2f} dB, on other random data"
    peer = named("jax", f"script, warm, {batch} runs at once")
    return Row(work, peer, ours.processor_seconds, theirs.processor_seconds, 2.5, check)


def memory(samples: int = 100_000) -> Row:
    with tempfile.TemporaryDirectory() as out:
        long, short = (sysid("run", write_config(out, "nlms", taps, 8, samples), "--out", out) for taps in (1024, 16))
    work = f"`nlms`, 1,024 taps, 8 runs of {samples:,} samples: peak memory"
    return Row(work, "16 taps", long.megabytes, short.megabytes, 0.9, "", "MB")
