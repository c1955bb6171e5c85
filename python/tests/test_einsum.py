"""`einsum` beside NumPy's."""

import ml_dtypes
import numpy as np
import pytest
import tilewright
from tilewright._einsum import _plan

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("bij,bjk->bik", [(3, 17, 9), (3, 9, 21)]),
        ("ij,kj", [(5, 7), (3, 7)]),
        ("bA", [(2, 3)]),
        ("ij -> ji", [(5, 7)]),
        ("ij->", [(5, 7)]),
        ("i,i", [(33,), (33,)]),
        ("i,j", [(3,), (4,)]),
        ("ii->i", [(4, 4)]),
        ("iij,jk", [(4, 4, 2), (2, 3)]),
        (",ij->ij", [(), (2, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...j,j->...", [(2, 3, 4, 5), (1,)]),
        ("ij,jk,kl,l->i", [(3, 4), (4, 5), (5, 6), (6,)]),
        ("ia,ib,ic->abc", [(3, 2), (3, 4), (3, 5)]),
        ("ijx,jky->ik", [(3, 4, 2), (4, 5, 3)]),
        ("ij,jk", [(3, 0), (0, 2)]),
        ("ij,jk", [(0, 3), (3, 2)]),
    ],
)
def test_subscripts(subscripts, shapes):
    operands = [RANDOM.random(shape) - 0.5 for shape in shapes]
    found, expected = tilewright.einsum(subscripts, *operands), np.einsum(subscripts, *operands)
    assert (type(found), found.shape) == (type(expected), expected.shape)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("dtypes", [("?", "?"), ("u1", "u1"), ("u1", "i1"), ("i4", "f4"), ("f2", "f2"), (">f4", "f4")])
def test_element_types(dtypes):
    a, b = (RANDOM.integers(0, 30, (5, 3)).astype(dtype) for dtype in dtypes)
    np.testing.assert_array_equal(tilewright.einsum("ij,kj", a, b), np.einsum("ij,kj", a, b), strict=True)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16])
def test_short_floats_are_summed_in_f32(dtype):
    total = tilewright.einsum("i,i", np.ones(4096, dtype), np.ones(4096, dtype))
    assert (total, total.dtype) == (4096, dtype)


def test_out_and_the_cache():
    a, out = RANDOM.random((6, 5), "f4"), np.zeros((5, 5), "f4")
    tilewright.einsum("ki,kj", a, a)
    compiled = _plan.cache_info().misses
    assert tilewright.einsum("ki,kj", a[::-1], a, out=out) is out and _plan.cache_info().misses == compiled
    np.testing.assert_allclose(out, a[::-1].T @ a, rtol=1e-5)


@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3)], "for 2 operand"),
        ("ij,jk", [(2, 3), (4, 5)], "'j' is 4 .* but also 3"),
        ("ii", [(1, 3)], "'i' is 3"),
        ("i", [(2, 3)], "2 dimensions"),
        ("i%", [(2, 3)], "letters"),
        ("ij->k", [(2, 3)], "'k' must be among"),
        ("ij->ii", [(2, 3)], "appear once"),
        ("...j->j", [(2, 3)], "needs a '...'"),
    ],
)
def test_wrong_subscripts(subscripts, shapes, message):
    with pytest.raises(ValueError, match=message):
        tilewright.einsum(subscripts, *map(np.zeros, shapes))


@pytest.mark.parametrize("dtype", [complex, object, "U1"])
def test_wrong_elements(dtype):
    with pytest.raises(TypeError, match="einsum"):
        tilewright.einsum("i", np.zeros(2, dtype))
