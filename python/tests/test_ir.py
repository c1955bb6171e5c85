"""`tilewright.ir`, above all that no misuse of it crashes."""

import gc
import inspect
import pickle
import random

import numpy as np
import pytest
from conftest import matmul, run_python, script
from tilewright import ir
from tilewright.dialects import arith, func, linalg, tensor
from tilewright.dialects.transform import structured
from tilewright.ir._context import ROWS
from tilewright.passmanager import PassManager

F32, I32 = ir.F32Type.get(), ir.IntegerType.get_signless(32)
DYNAMIC = ir.ShapedType.get_dynamic_size()


def find(module, name):
    found = []
    module.operation.walk(lambda op: found.append(op.opview) if op.name == name else None)
    return found[0]


@pytest.mark.parametrize(
    ("made", "text"),
    [
        (ir.IntegerType.get_unsigned(8), "ui8"),
        (ir.BF16Type.get(), "bf16"),
        (ir.RankedTensorType.get([DYNAMIC, 4], F32, ir.StringAttr.get("x")), 'tensor<?x4xf32, "x">'),
        (ir.MemRefType.get([2], I32, ir.StridedLayoutAttr.get(DYNAMIC, [2])), "memref<2xi32, strided<[2], offset: ?>>"),
        (ir.UnrankedMemRefType.get(F32, ir.Attribute.parse("2")), "memref<*xf32, 2>"),
        (ir.VectorType.get([2, 4], F32, scalable=[False, True]), "vector<2x[4]xf32>"),
        (ir.FunctionType.get([F32], [ir.TupleType.get_tuple([I32])]), "(f32) -> tuple<i32>"),
        (ir.IntegerAttr.get(I32, -3), "-3 : i32"),
        (ir.BoolAttr.get(True), "true"),
        (ir.FloatAttr.get(F32, float("inf")), "0x7F800000 : f32"),
        (ir.StringAttr.get('a"é\n'), r'"a\22\C3\A9\0A"'),
        (ir.FlatSymbolRefAttr.get("a b"), '@"a b"'),
        (ir.DictAttr.get({"b": ir.UnitAttr.get(), "a": ir.ArrayAttr.get([ir.TypeAttr.get(F32)])}), "{a = [f32], b}"),
        (ir.DenseI64ArrayAttr.get([1, DYNAMIC]), f"array<i64: 1, {DYNAMIC}>"),
        (ir.DenseBoolArrayAttr.get([True, False]), "array<i1: true, false>"),
        (ir.DenseF32ArrayAttr.get([0.5]), "array<f32: 5.000000e-01>"),
        (ir.DenseElementsAttr.get(np.array([[1, 2], [3, 4]], ">i2").T), "dense<[[1, 3], [2, 4]]> : tensor<2x2xi16>"),
        (
            ir.DenseElementsAttr.get([ir.BoolAttr.get(True), ir.BoolAttr.get(False)]),
            "dense<[true, false]> : tensor<2xi1>",
        ),
        (
            ir.AffineMapAttr.get(
                ir.AffineMap.get(1, 1, [2 * ir.AffineDimExpr.get(0) - ir.AffineSymbolExpr.get(0) % 3])
            ),
            "affine_map<(d0)[s0] -> (d0 * 2 - s0 mod 3)>",
        ),
    ],
)
def test_types_and_attributes(made, text):
    parsed = (ir.Type if isinstance(made, ir.Type) else ir.Attribute).parse(text)
    assert (str(made), made, type(made), hash(made)) == (text, parsed, type(parsed), hash(parsed))
    assert pickle.loads(pickle.dumps(made)) == made


def test_casts():
    shaped = ir.ShapedType(ir.Type.parse("memref<?x4xf32>"))
    assert (shaped.shape, shaped.element_type, shaped.get_strides_and_offset()) == ([DYNAMIC, 4], F32, ([4, 1], 0))
    assert ir.MemRefType.isinstance(shaped) and not ir.VectorType.isinstance(shaped)
    with pytest.raises(ValueError, match="cannot cast"):
        ir.IntegerType(shaped)
    with pytest.raises(ir.MLIRError):
        ir.VectorType.get([DYNAMIC], F32)


def test_a_large_constant_outlives_its_context():
    data = np.arange(5000, dtype="f4")
    with ir.Context():
        attribute = arith.ConstantOp(None, ir.DenseElementsAttr.get(data)).value
    gc.collect()
    constant = arith.ConstantOp(None, attribute)
    del attribute
    gc.collect()
    np.testing.assert_array_equal(constant.value, data)
    assert constant.value == ir.DenseElementsAttr.get(data) and constant.value[-1] == 4999


def test_walking_and_editing():
    module = ir.Module.parse(matmul(2, 3, 4))
    function, product = module.body.operations[0], find(module, "linalg.matmul")
    assert isinstance(function, func.FuncOp) and isinstance(product, linalg.MatmulOp)
    assert product.parent == function and list(product.inputs) == list(function.arguments)
    assert [use.owner.name for use in product.result.uses] == ["func.return"]
    assert str(product.location) == 'loc("-":10:12)'

    seen = []

    def visit(op):
        seen.append(op.name)
        return {"linalg.fill": ir.WalkResult.SKIP, "linalg.matmul": ir.WalkResult.INTERRUPT}.get(op.name)

    module.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    assert seen[:2] + seen[-2:] == ["builtin.module", "func.func", "linalg.fill", "linalg.matmul"]

    product.attributes["hot"] = ir.UnitAttr.get()
    copy = product.clone(ir.InsertionPoint.after(product))
    product.result.replace_all_uses_with(copy.result)
    product.erase()
    PassManager.parse("builtin.module(func.func(canonicalize))").run(module.operation)
    assert str(module).count("linalg.matmul {hot}") == 1 and "tensor.dim" not in str(module)
    assert str(ir.Operation.parse(str(function))).strip() == str(function)


def test_what_a_step_erased_raises():
    payload = ir.Module.parse(matmul(4, 4, 4))
    product = find(payload, "linalg.matmul")
    value, block = product.result, product.regions[0].blocks[0]
    argument, point = block.arguments[0], ir.InsertionPoint(product)
    with script() as (module, root):
        line = inspect.currentframe().f_lineno + 1
        structured.TileUsingForOp(structured.MatchOp.match_op_names(root, "linalg.matmul"), sizes=[2])
    module.body.operations[0].apply(payload)
    for use in [
        lambda: product.name,
        lambda: str(product),
        lambda: product.inputs[0],
        product.erase,
        product.verify,
        lambda: value.type,
        lambda: argument.type,
        lambda: list(block),
        lambda: arith.negf(value),
        lambda: tensor.empty([], F32, ip=point),
    ]:
        with pytest.raises(RuntimeError, match=rf"(?s)invalidated.*test_ir.py:{line}:.*by this step"):
            use()


def test_impossible_edits_raise():
    module = ir.Module.parse(matmul(2, 3, 4))
    function, fill = module.body.operations[0], find(module, "linalg.fill")
    with ir.Context():
        foreign = arith.constant(F32, 1.0)
    for edit, message in [
        (fill.erase, "still used"),
        (lambda: function.move_before(fill), "into itself"),
        (lambda: fill.operands.__setitem__(0, foreign), "another Context"),
        (lambda: arith.negf(foreign, ip=ir.InsertionPoint(fill)), "another Context"),
        (lambda: ir.Operation.create("linalg.matmull"), "did you mean 'linalg.matmul'"),
        (lambda: ir.Operation.create("other.op"), "allow_unregistered_dialects"),
    ]:
        with pytest.raises(ir.MLIRError, match=message):
            edit()
    assert module.operation.verify()


def test_verify_points_at_the_python_line():
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        one = arith.constant(I32, 1)
        line = inspect.currentframe().f_lineno + 1
        arith.AddFOp(one, one)  # née wrong
    with pytest.raises(ir.MLIRError, match=r"arith.AddFOp\(one, one\)  # née") as raised:
        module.operation.verify()
    (error,) = raised.value.error_diagnostics
    assert (error.filename, error.lineno) == (__file__, line) and "floating-point" in raised.value.message
    assert '"arith.addf"' in str(module)


def test_deep_nesting_is_refused_even_on_a_small_stack():
    code = """
        import threading
        from tilewright import ir
        from tilewright.dialects import builtin

        def nest():
            module = ir.Module.create()
            block, attribute = module.body, ir.UnitAttr.get()
            try:
                while True:
                    block = builtin.ModuleOp(ip=ir.InsertionPoint(block)).body
            except ir.MLIRError as error:
                print(error.message, module.operation.verify(), len(str(module)) > 500)
            try:
                while True:
                    attribute = ir.ArrayAttr.get([attribute])
            except ir.MLIRError as error:
                print(error.message, len(str(attribute)) > 500)
            module.body.operations[0].erase()

        threading.stack_size(1 << 18)
        threading.Thread(target=nest).start()
    """
    assert run_python(code).count("limit True") == 2


def test_ops_of_random_parts_never_crash(capfd):
    choose = random.Random(0)
    types = list(
        map(ir.Type.parse, ["f32", "index", "tensor<2x?xf32>", "memref<4xi8>", "vector<4xf32>", "!transform.any_op"])
    )
    texts = ["1", "[1, 0]", "array<i64: -1>", '"x"', "unit", "affine_map<(d0) -> (d0)>", "(f32) -> ()", "[]"]
    attributes = list(map(ir.Attribute.parse, texts))
    valid = 0
    for name, row in sorted(ROWS.items()) * 2:
        module = ir.Module.create()
        function = func.FuncOp("f", (types, []), ip=ir.InsertionPoint(module.body))
        block = function.add_entry_block()
        sizes = [choose.randrange(3) if sign != "1" or choose.random() < 0.1 else 1 for _, sign in row.operands]
        given = {field: choose.choice(attributes) for field, _ in row.attributes if choose.random() < 0.5}
        op = ir.Operation.create(
            name,
            choose.choices(types, k=len(row.results)),
            choose.choices(list(block.arguments), k=sum(sizes)),
            given | {"operandSegmentSizes": ir.DenseI32ArrayAttr.get(sizes)},
            regions=len(row.regions),
            ip=ir.InsertionPoint(block),
        )
        for region in op.regions:
            inner = region.blocks.append(*choose.choices(types, k=choose.randrange(3)))
            ir.Operation.create(
                choose.choice(["scf.yield", "linalg.yield", "transform.yield"]), ip=ir.InsertionPoint(inner)
            )
        func.ReturnOp(ip=ir.InsertionPoint(block))
        reads = [lambda f=field, op=op: repr(getattr(op, f, None)) for field, _ in row.operands + row.results]
        for use in [
            *reads,
            lambda op=op: linalg.fill_builtin_region(op),
            lambda op=op: op.walk(str),
            module.operation.verify,
        ]:
            try:
                valid += use() is True
            except ir.MLIRError:
                pass
    assert valid > 10 and capfd.readouterr().err == ""
