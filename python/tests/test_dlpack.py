"""Arrays of libraries that speak DLPack, in its present form and in the one before 1.0."""

import gc
import weakref

import numpy as np
import pytest
import tilewright
from conftest import needs

DOUBLE = """func.func @main(%x: memref<?x?xf32>) {
  linalg.add ins(%x, %x : memref<?x?xf32>, memref<?x?xf32>) outs(%x : memref<?x?xf32>)
  return
}"""


class Exporter:
    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class Old(Exporter):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


class CopiesForNumpy(Old):
    def __array__(self, dtype=None, copy=None):
        return self.data.copy()


class Immutable(Old):
    def __array__(self, dtype=None, copy=None):
        return np.broadcast_to(self.data, self.data.shape)


class ExportsCopies(Exporter):
    def __dlpack__(self, **options):
        return self.data.copy().__dlpack__(**options)


class OnlyCopies:
    def __init__(self, data):
        self.__array__ = lambda dtype=None, copy=None: data.copy()


def read_only(data):
    return Exporter(np.broadcast_to(data, data.shape))


@pytest.fixture(scope="module")
def double():
    return tilewright.compile(DOUBLE)


@pytest.mark.parametrize("form", [Exporter, Old, CopiesForNumpy])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[1:, ::-2], np.s_[:0]])
def test_updates_reach_the_exporter(double, form, part):
    data = np.arange(12, dtype="f4").reshape(3, 4)
    expected = data.copy()
    expected[part] *= 2
    double(form(data[part]))
    np.testing.assert_array_equal(data, expected)


@pytest.mark.parametrize("form", [Exporter, Old, CopiesForNumpy])
def test_out_reaches_the_exporter(form):
    out = np.zeros(3, "f4")
    tilewright.einsum("ij->i", np.ones((3, 4), "f4"), out=form(out))
    assert out.tolist() == [4, 4, 4]


@pytest.mark.parametrize("form", [read_only, Immutable, ExportsCopies, OnlyCopies])
def test_what_cannot_take_an_update_is_refused(double, form):
    data = np.ones((3, 4), "f4")
    with pytest.raises(tilewright.ArgumentError):
        double(form(data))
    assert (data == 1).all()


@pytest.mark.parametrize("form", [Exporter, Old])
def test_the_exporter_is_released(double, form):
    data = np.ones((3, 4), "f4")
    alive = weakref.ref(data)
    double(form(data))
    del data
    gc.collect()
    assert alive() is None


def test_bfloat16_from_torch():
    needs("torch")
    import torch

    data = torch.ones((3, 4), dtype=torch.bfloat16)
    tilewright.compile(DOUBLE.replace("f32", "bf16"))(Exporter(data))
    assert (data == 2).all()
