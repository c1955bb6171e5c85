"""Programs built with the builders, and the builders' names beside MLIR's."""

import enum
import importlib
import inspect
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tilewright
from conftest import tool, upstream_reads
from tilewright import ir
from tilewright.dialects import _builders, _linalg_enum_gen, arith, func, linalg, math, scf, tensor
from tilewright.ir._context import ROWS

F32, INDEX = ir.F32Type.get(), ir.IndexType.get()


def matrix(*shape):
    return ir.RankedTensorType.get(shape, F32)


def dense_layer():
    module = ir.Module.create()
    weights = np.arange(5 * 300, dtype="f4").reshape(5, 300) / 1000
    with ir.InsertionPoint(module.body):

        @func.func(matrix(3, 5), matrix(300))
        def main(x, bias):
            start = linalg.broadcast(bias, outs=[tensor.empty([3, 300], F32)], dimensions=[0])
            product = linalg.matmul(x, arith.constant(matrix(5, 300), weights), outs=[start])
            doubled = linalg.elementwise(product, product, outs=[product], kind=linalg.ElementwiseKind.add)
            zeros = linalg.fill(arith.constant(F32, 0.0), outs=[tensor.empty([3], F32)])
            d0, d1 = ir.AffineDimExpr.get(0), ir.AffineDimExpr.get(1)
            maps = [ir.AffineMap.get(2, 0, [d0, d1]), ir.AffineMap.get(2, 0, [d0])]

            @linalg.generic([doubled], [zeros], maps, [linalg.IteratorType.parallel, "reduction"])
            def sums(element, total):
                return arith.AddFOp(total, math.tanh(element), fastmath=arith.FastMathFlags.nnan)

            return sums

    return module, weights


def test_a_built_program_runs():
    module, weights = dense_layer()
    x, bias = np.linspace(-1, 1, 15, dtype="f4").reshape(3, 5), np.linspace(-2, 0, 300, dtype="f4")
    before = str(module)
    expected = np.tanh(2 * (x @ weights + bias)).sum(1)
    np.testing.assert_allclose(tilewright.compile(module)(x, bias), expected, rtol=1e-4)
    assert str(module) == before


def test_upstream_reads_a_built_program():
    assert "linalg.elementwise" in upstream_reads(dense_layer()[0])


def test_loops_and_calls():
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):

        @func.func(INDEX)
        def square(x):
            return arith.muli(x, x)

        @func.func(INDEX)
        def odd_squares(count):
            for i, total, result in scf.for_(count, iter_args=[arith.constant(INDEX, 0)]):
                is_odd = arith.cmpi(
                    arith.CmpIPredicate.eq, arith.remui(i, arith.constant(INDEX, 2)), arith.constant(INDEX, 1)
                )
                choice = scf.IfOp(is_odd, [INDEX], has_else=True)
                with ir.InsertionPoint(choice.then_block):
                    scf.yield_([arith.addi(total, square(i))])
                with ir.InsertionPoint(choice.else_block):
                    scf.yield_([total])
                scf.yield_(choice.results)
            return result

    assert tilewright.compile(odd_squares.func_op)(6) == 1 + 9 + 25


def test_a_named_op_that_cannot_have_a_body_leaves_nothing():
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        empty = tensor.empty([2, 2], F32)
        with pytest.raises(ir.MLIRError, match="test_dialects.py.*expected 2 inputs"):
            linalg.matmul(empty, outs=[empty])
    assert len(module.body.operations) == 1


ENUMS = {
    "BinaryFn": (10, "powf", 9),
    "ElementwiseArityGroup": (3, "Ternary", 3),
    "ElementwiseCaseLimits": (3, "LastBinary", 23),
    "ElementwiseKind": (24, "select", 23),
    "IteratorType": (2, "reduction", 1),
    "TernaryFn": (1, "select", 0),
    "TypeFn": (2, "cast_unsigned", 1),
    "UnaryFn": (13, "erf", 12),
    "WinogradConv2DFmr": (3, "F_2_5", 2),
}


@pytest.mark.parametrize("name", ENUMS)
def test_linalg_enums(name):
    cases, (count, spelling, number) = getattr(linalg, name), ENUMS[name]
    assert cases is getattr(_linalg_enum_gen, name) and issubclass(cases, enum.IntEnum)
    assert (len(cases), str(cases(number))) == (count, spelling)
    assert str(ir.AttrBuilder.get(name)(cases(number), context=None)) == f"{number} : i32"
    for kind in filter(ir.AttrBuilder.contains, [f"{name}Attr", f"{name}Enum"]):
        for case in cases:
            assert str(getattr(_linalg_enum_gen, f"_{kind.lower()}")(case, None)).endswith(f"<{case.name}>")


def test_enums_agree_with_the_op_table():
    from tilewright.dialects import transform, vector
    from tilewright.dialects.transform import bufferization
    from tilewright.dialects.transform import vector as patterns

    for cases, op, field in [
        (linalg.ElementwiseKind, "linalg.elementwise", "kind"),
        (linalg.TypeFn, "linalg.matmul", "cast"),
        (linalg.WinogradConv2DFmr, "linalg.winograd_input_transform", "fmr"),
        (arith.CmpIPredicate, "arith.cmpi", "predicate"),
        (arith.CmpFPredicate, "arith.cmpf", "predicate"),
        (vector.CombiningKind, "vector.reduction", "kind"),
        (transform.FailurePropagationMode, "transform.sequence", "failure_propagation_mode"),
        (transform.MatchCmpIPredicate, "transform.match.param.cmpi", "predicate"),
        (
            bufferization.LayoutMapOption,
            "transform.bufferization.one_shot_bufferize",
            "function_boundary_type_conversion",
        ),
        (patterns.VectorContractLowering, "transform.apply_patterns.vector.lower_contraction", "lowering_strategy"),
        (patterns.VectorTransposeLowering, "transform.apply_patterns.vector.lower_transpose", "lowering_strategy"),
        (
            patterns.VectorTransferSplit,
            "transform.apply_patterns.vector.split_transfer_full_partial",
            "split_transfer_strategy",
        ),
    ]:
        for case in cases:
            assert ROWS[op].case(field, int(case)) == ROWS[op].case(field, str(case)) is not None, case


DEFINITIONS = {
    "arith": ["Arith/IR/ArithOps"],
    "math": ["Math/IR/MathOps"],
    "tensor": ["Tensor/IR/TensorOps"],
    "memref": ["MemRef/IR/MemRefOps"],
    "vector": ["Vector/IR/VectorOps"],
    "linalg": [f"Linalg/IR/Linalg{part}Ops" for part in ("", "Structured", "Relayout")],
    "transform": [
        "Transform/IR/TransformOps",
        *(f"{name}/TransformOps/{name}TransformOps" for name in ("Linalg", "SCF", "Bufferization", "Vector", "Tensor")),
    ],
}


@pytest.mark.parametrize("dialect", DEFINITIONS)
def test_builders_are_named_and_ordered_as_upstream(dialect):
    include = Path(tool("mlir-tblgen-22")).resolve().parents[1] / "include"
    compared = 0
    for file in DEFINITIONS[dialect]:
        command = ["mlir-tblgen-22", "-gen-python-op-bindings", f"-bind-dialect={dialect}", f"-I{include}"]
        text = subprocess.check_output([*command, include / f"mlir/Dialect/{file}.td"], text=True)
        form = r'^class (\w+)\(_ods_ir.OpView\).*?OPERATION_NAME = "(\S+)".*?def __init__\(self, (.*?)\*'
        for name, op, positional in re.findall(form, text, re.DOTALL | re.MULTILINE):
            ours = getattr(importlib.import_module(f"tilewright.dialects.{_builders._module_of(op)}"), name)
            assert ours.OPERATION_NAME == op
            if ours.__base__ is ir.OpView and not hasattr(ours.__init__, "__wrapped__") and op != "transform.replicate":
                parameters = inspect.signature(ours).parameters.values()
                names = [each.name.rstrip("_") for each in parameters if each.kind != each.KEYWORD_ONLY]
                assert names == [each.rstrip("_") for each in positional.split(", ") if each], op
                compared += 1
    assert compared > 10


def test_every_op_has_a_class():
    for name in ROWS:
        assert ir.Operation.create(name, attributes=segments(name)).OPERATION_NAME == name


def segments(name):
    return {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([0] * len(ROWS[name].operands))}
