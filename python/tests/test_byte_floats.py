"""The 8-bit floats cross the border as ml_dtypes' and torch's types, and convert as those libraries do."""

import ml_dtypes
import numpy as np
import pytest
import tilewright
from conftest import needs
from tilewright import ir

SIGNED = ["f8E5M2", "f8E4M3", "f8E3M4", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ"]
PATTERNS = np.arange(256, dtype="u1")


def converter(op, source, target):
    types = f"tensor<?x{source}>", f"tensor<?x{target}>"
    return tilewright.compile(f"""
        func.func @main(%x: {types[0]}) -> {types[1]} {{
          %y = {op} %x : {types[0]} to {types[1]}
          return %y : {types[1]}
        }}""")


def dtype_of(name):
    return getattr(ml_dtypes, f"float8_{name[2:].lower()}")


@pytest.mark.parametrize("name", [*SIGNED, "f8E8M0FNU"])
def test_every_pattern_widens(name):
    values = PATTERNS.view(dtype_of(name))
    np.testing.assert_array_equal(converter("arith.extf", name, "f32")(values), values.astype("f4"))
    constant = ir.DenseElementsAttr.get(values)
    assert str(constant.type) == f"tensor<256x{name}>"
    np.testing.assert_array_equal(np.array(constant).view("u1"), PATTERNS)


@pytest.mark.parametrize("name", SIGNED)
def test_every_half_narrows(name):
    values = np.arange(1 << 16, dtype="u2").view("f2").astype("f4")
    found = converter("arith.truncf", "f32", name)(values)
    assert found.dtype == dtype_of(name)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(found.astype("f4"), values.astype(found.dtype).astype("f4"))


def test_lists_are_rounded_and_other_arrays_refused():
    widen = converter("arith.extf", "f8E4M3FN", "f32")
    assert widen([1.0, 460, -0.3]).tolist() == [1.0, 448.0, -0.3125]
    with pytest.raises(tilewright.Error, match="holds float8_e5m2\nhelp: convert it to float8_e4m3fn"):
        widen(PATTERNS.view(ml_dtypes.float8_e5m2))


def test_torch():
    needs("torch")
    import torch

    values = torch.linspace(-400, 400, 99)
    narrow = converter("arith.truncf", "f32", "f8E4M3FN")(values)
    assert narrow.dtype == torch.float8_e4m3fn
    assert torch.equal(converter("arith.extf", "f8E4M3FN", "f32")(narrow), values.to(narrow.dtype).float())
