import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sysid_cli.data.randomness import standard_normal, stream


def numpys(seed, key):
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


@given(st.integers(0, 2**200) | st.integers(0, 9), st.tuples(*[st.integers(0, 2**32 - 1)] * 4))
def test_a_stream_and_its_children_are_numpys(seed, key):
    ours, theirs = stream(seed, key), numpys(seed, key)
    for _ in range(2):
        assert ours.random() == theirs.random()
        assert ours.spawn(2)[1].random() == theirs.spawn(2)[1].random()


def test_normal_numbers_are_numpys_and_leave_the_generator_where_numpy_does():
    ours, theirs = stream(1, (2,)), numpys(1, (2,))
    for shape in (3, (500_000, 2), 1000):
        # In the far tail, a fused multiplication can change the last digit.
        np.testing.assert_allclose(standard_normal(ours, shape), theirs.standard_normal(shape), rtol=3e-16)
        assert ours.integers(99, dtype=np.uint32) == theirs.integers(99, dtype=np.uint32)
