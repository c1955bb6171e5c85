"""`tilewright.layout` and `ttir.ToLayoutOp`."""

import ml_dtypes
import numpy as np
import pytest
import tilewright
from tilewright import ir
from tilewright.dialects import func, ttir
from tilewright.layout import Layout
from tilewright.passmanager import PassManager

SHARDED = """tensor<53x63xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <3x2>,
  memref<1x1x!tt.tile<32x32, bf16>, #tt.memory_space<l1>>>>"""
VALUES = np.random.default_rng(0).integers(-100, 100, (53, 63)).astype("f4")


@pytest.mark.parametrize("form", [np.copy, np.asfortranarray, lambda x: x.astype(ml_dtypes.bfloat16)])
def test_packing(form):
    layout = Layout(SHARDED)
    packed, place = layout.pack(form(VALUES)), layout.locate((40, 50))
    assert (layout.shape, layout.grid, packed.shape, packed.dtype) == ((53, 63), (3, 2), (6 * 2048,), "u1")
    assert (place.shard, place.home, place.byte) == ((2, 1), (2, 1), 644)
    assert packed[place.offset :][:2].view(ml_dtypes.bfloat16) == VALUES[40, 50]
    assert layout.elements_at(place.home, place.byte) == [(40, 50)]
    np.testing.assert_array_equal(layout.unpack(packed.tobytes()), VALUES, strict=True)


def test_loss_and_integers():
    coarse, exact, counts = Layout.tiled((53, 63), "bfp_bf4"), Layout.tiled((2,), "u32"), np.array([1, 2**32 - 1], "u4")
    packed = coarse.pack(VALUES)
    assert coarse.loss(VALUES, packed).max_error == abs(coarse.unpack(packed) - VALUES).max() > 0
    assert exact.loss(counts, exact.pack(counts)) is None
    np.testing.assert_array_equal(exact.unpack(exact.pack(counts)), counts, strict=True)


def test_wrong_uses():
    layout = Layout(SHARDED)
    for use in [
        lambda: Layout("f32"),
        lambda: Layout(SHARDED, "grayskull"),
        lambda: Layout.tiled((-1, 2), "f32"),
        lambda: layout.pack(VALUES.T),
        lambda: layout.pack(VALUES.astype(complex)),
        lambda: layout.unpack(b"short"),
        lambda: layout.unpack(VALUES),
        lambda: layout.locate((53, 0)),
    ]:
        with pytest.raises(tilewright.Error):
            use()


def test_check():
    report = tilewright.layout.check(f"\n%0 = other.op : {SHARDED.replace('1x1x!', '1x5x!')}")
    assert (report.types, report.findings[0].line) == (1, 2) and "padding" in report.findings[0].message


def test_to_layout():
    plain, sharded, module = ir.Type.parse("tensor<53x63xf32>"), ir.Type.parse(SHARDED), ir.Module.create()
    with ir.InsertionPoint(module.body):

        @func.func(plain)
        def main(x):
            there = ttir.ToLayoutOp(x, ttir.empty(sharded))
            assert there.is_compound() and there.compound_components().is_format_change
            assert (there.input, there.fold(), there.effects(), there.dps_inits) == (x, None, [], [there.output])
            assert (there.input_layout.memory_space, there.output_layout.grid) == ("system", [3, 2])
            assert [(each.reads, each.writes, each.aliases) for each in there.accesses()] == [
                (True, False, []),
                (False, True, [there.result]),
            ]
            there.set_layout(sharded.encoding)
            assert "hostInfo" in str(there) and there.remove_layout() == sharded.encoding and there.layout is None
            with pytest.raises(ir.MLIRError):
                there.set_output(x)
            same = ttir.ToLayoutOp([sharded], there, ttir.empty(sharded))
            assert same.fold() == there.result
            return ttir.to_layout(same, ttir.empty(plain))

    np.testing.assert_array_equal(tilewright.compile(module)(VALUES), VALUES)
    PassManager.parse("builtin.module(ttir-lower-to-layout)").run(module.operation)
    assert "tile_tilize_block" in str(module)
