"""Runs the same client code on MLIR's own bindings and on ours, and compares what it finds and builds."""

import fnmatch
import importlib
import io
import re
from types import SimpleNamespace

import numpy as np
import pytest
import upstream_names
from conftest import ROOT, needs

MODULES = {
    "ir": "ir",
    "passmanager": "passmanager",
    "rewrite": "rewrite",
    "T": "extras.types",
    "meta": "extras.meta",
    "lang": "dialects.linalg.opdsl.lang",
    "ods": "dialects._ods_common",
    **{name: f"dialects.{name}" for name in ("affine", "arith", "builtin", "cf", "func", "gpu", "linalg", "memref")},
    **{name: f"dialects.{name}" for name in ("scf", "tensor", "transform", "vector")},
    **{f"t_{name}": f"dialects.transform.{name}" for name in ("bufferization", "debug", "gpu", "loop", "memref")},
    **{f"t_{name}": f"dialects.transform.{name}" for name in ("structured", "tensor", "tune")},
}
CLIENTS = []


def client(function):
    """A generator that takes the modules. All that it yields is compared as text, and then the module that it has built."""
    CLIENTS.append(function)
    return function


def transcript(package, function):
    m = SimpleNamespace(**{short: importlib.import_module(f"{package}.{name}") for short, name in MODULES.items()})
    with m.ir.Context() as m.context, m.ir.Location.unknown():
        m.module = m.ir.Module.create()
        with m.ir.InsertionPoint(m.module.body):
            lines = [str(found) for found in function(m)]
        m.module.operation.verify()
        return [*lines, *str(m.module).splitlines()]


def fails(function, *arguments):
    try:
        function(*arguments)
    except Exception:  # noqa: BLE001 - the two packages have classes of their own.
        return True
    return False


@client
def locations(m):
    Location = m.ir.Location
    point, span = Location.file('a"b.py', 3, 4), Location.file("c.py", 1, 2, 5, 6)
    named, fused = Location.name("n", point), Location.fused([point, span, point, Location.unknown()])
    site = Location.callsite(named, [span, point])
    for each in (point, span, named, fused, site, Location.file("c.py", 1, 2, 1, 9), Location.fused([point])):
        yield each, each.is_a_file(), each.is_a_name(), each.is_a_fused(), each.is_a_callsite()
        yield Location.from_attr(each.attr) == each
    yield point.filename, point.end_line, point.end_col, span.start_line, span.start_col, span.end_line, span.end_col
    yield from (named.name_str, named.child_loc, Location.name("n").child_loc, site.callee, site.caller)
    yield from fused.locations
    function = m.func.FuncOp("f", ([m.T.f32()], []), loc=span)
    block = function.add_entry_block([point])
    m.func.ReturnOp([], ip=m.ir.InsertionPoint(block))
    yield block.arguments[0].location
    block.arguments[0].set_location(named)
    yield block.arguments[0].location
    for name in ("x", "x", "2 words!"):
        value = m.arith.constant(m.T.i32(), 1, loc=Location.name(name))
        yield value.get_name(use_name_loc_as_prefix=True)
    yield function.get_asm(use_name_loc_as_prefix=True)
    with m.ir.loc_tracebacks(max_depth=1):
        yield m.arith.constant(m.T.i32(), 1).location.child_loc.is_a_file()


@client
def diagnostics(m):
    seen = []
    first = m.context.attach_diagnostic_handler(lambda d: seen.append(("first", d.message, str(d.location))) or True)
    with m.context.attach_diagnostic_handler(lambda d: bool(seen.append(("second", d.severity.name)))) as second:
        m.ir.Location.file("f", 1, 2).emit_error("odd")
        yield second.attached, second.had_error
    yield second.attached, seen
    for m.context.emit_error_diagnostics in (False, True):
        seen.clear()
        yield fails(m.ir.Module.parse, "func.func @f() { return %x : f32 }"), len(seen)
    first.detach()
    m.context.emit_error_diagnostics = False
    with pytest.raises(m.ir.MLIRError) as raised:
        m.ir.Module.parse("\n  nonsense")
    yield [(d.severity.name, d.location.start_line) for d in raised.value.error_diagnostics]


@client
def affine_expressions(m):
    ir = m.ir
    d0, d1, s0 = ir.AffineDimExpr.get(0), ir.AffineDimExpr.get(1), ir.AffineSymbolExpr.get(0)
    sums = [d0 + d1 * 3, 7 - d1, d0 % 4, ir.AffineFloorDivExpr.get(d0, s0), ir.AffineExpr.get_ceil_div(d1, 8)]
    for expr in sums:
        binary = ir.AffineBinaryExpr(expr)
        yield str(expr), type(expr.maybe_downcast()).__name__, str(binary.lhs), str(binary.rhs)
        yield from (expr.shift_dims(2, 3, 1), expr.shift_symbols(1, 2))
    yield fails(ir.AffineAddExpr, d0), isinstance(ir.AffineAddExpr(sums[0]), ir.AffineBinaryExpr)
    yield ir.AffineExpr.simplify_affine_expr(d0 + (d1 + d0 * 2) - d1, 2, 0)
    whole = ir.AffineMap.get(2, 3, [sums[0], ir.AffineSymbolExpr.get(2), d1])
    yield from (whole.get_submap([2, 0]), whole.get_major_submap(1), whole.get_minor_submap(2))
    yield from ((d0 + d1).compose(whole), whole.replace(d1, ir.AffineConstantExpr.get(5), 1, 3))
    yield from ir.AffineMap.compress_unused_symbols([whole], m.context)
    points = ir.IntegerSet.get(2, 1, [d0 - d1, s0 - 42], [True, False])
    yield from (points, points.get_replaced([d0, s0], [d0], 1, 1), ir.IntegerSetAttr.get(points))
    yield points.n_equalities, points.n_inequalities, [(str(each.expr), each.is_eq) for each in points.constraints]
    yield points.is_canonical_empty, ir.IntegerSet.get_empty(1, 1).is_canonical_empty


@client
def types_and_attributes(m):
    ir, T = m.ir, m.T
    m.context.allow_unregistered_dialects = True
    floats = [getattr(ir, name).get() for name in sorted(dir(ir)) if re.fullmatch(r"(Float\w+|B?F\d+)Type", name)]
    strided = ir.MemRefType.get([2, 3], T.f32(), ir.StridedLayoutAttr.get_fully_dynamic(2))
    others = [ir.IntegerType.get(4, ir.IntegerType.UNSIGNED), T.tuple(T.bool()), strided]
    others += [T.opaque("my", "thing<3>"), T.tensor(2, T.opaque("my", "t")), T.tensor(T.f32()), T.vector(2, T.f16())]
    for each in floats + others:
        yield each, type(each).type_name, each.typeid == type(each).static_typeid, each.typeid == T.f32().typeid
    yield others[0].signedness.name, others[3].dialect_namespace, others[3].data, str(strided.affine_map)
    yield ir.RankedTensorType.get_unchecked([2], T.f32()), ir.FloatAttr.get_unchecked(T.f32(), 0.5)
    foreign = ir.OpaqueAttr.get("my", b"123", ir.NoneType.get())
    yield from (foreign, foreign.data, foreign.dialect_namespace, ir.StringAttr.get(b"x").value_bytes)
    yield ir.DenseElementsAttr.get([ir.FloatAttr.get_f32(1.0), ir.FloatAttr.get_f32(2.0)], T.vector(2, T.f32()))
    yield [getattr(ir, name).attr_name for name in ("ArrayAttr", "AffineMapAttr", "DictAttr", "StridedLayoutAttr")]
    examples = {"I32Attr": 3, "UI8Attr": 200, "StrArrayAttr": ["a"], "IndexListArrayAttr": [[1], [2, 3]]}
    examples |= {"SymbolRefAttr": ["a", "b"], "I64ElementsAttr": [1, 2], "DenseBoolArrayAttr": [True], "UnitAttr": 0}
    for kind, value in examples.items():
        yield ir.AttrBuilder.get(kind)(value, m.context)
    data = np.arange(3, dtype=np.int32)
    for _ in range(2):
        resource = ir.DenseResourceElementsAttr.get_from_buffer(data, "blob", T.tensor(3, T.i32()))
        yield resource, type(resource).__name__


BRANCHES = """func.func @f(%c: i1, %x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %s:2 = scf.execute_region -> (f32, f32) { scf.yield %x, %two : f32, f32 }
  cf.cond_br %c, ^a, ^b(%s#1 : f32)
^a:
  cf.br ^b(%x : f32)
^b(%y: f32):
  return %y : f32
}"""


@client
def blocks_and_values(m):
    function = m.func.FuncOp.parse(BRANCHES)
    m.module.body.append(function)
    entry, a, b = function.body.blocks
    two, region, branch = entry.operations
    yield [value.get_name() for value in (*entry.arguments, two.result, *region.results, b.arguments[0])]
    yield two.result.get_name(m.ir.AsmState(function)), region.results.owner == region
    yield list(entry.successors) == [a, b], list(b.predecessors) == [a, entry], two.is_before_in_block(branch)
    yield fails(m.scf.ForOp.parse, BRANCHES), isinstance(region.results, m.ir.OpResultList)
    branch.operation.replace_uses_of_with(region.results[1], two.result)
    a.append_to(function.body)
    a.add_argument(m.T.f32(), m.ir.Location.unknown())
    a.erase_argument(0)
    yield str(b).split("//")[0].strip().splitlines()[0]
    function.arg_attrs = m.ir.ArrayAttr.get([m.ir.DictAttr.get({"a.b": m.ir.UnitAttr.get()}), m.ir.DictAttr.get()])
    text = io.StringIO()
    two.print(m.ir.AsmState(function), text)
    yield from (function.arg_attrs, text.getvalue())


@client
def symbols(m):
    table, SymbolTable = m.ir.SymbolTable(m.module.operation), m.ir.SymbolTable
    names = [table.insert(m.func.FuncOp("f", ([], []), visibility="private")).value for _ in range(3)]
    yield names
    with m.ir.InsertionPoint(m.func.FuncOp("main", ([], [])).add_entry_block()):
        m.func.CallOp(table["f"], [])
        m.func.ReturnOp([])
    SymbolTable.set_symbol_name(table["f"], "g")
    SymbolTable.replace_all_symbol_uses("f", "g", m.module.body.operations[-1])
    SymbolTable.set_visibility(table[names[1]], "nested")
    yield SymbolTable.get_visibility(table[names[1]]), SymbolTable.get_symbol_name(table[names[2]])
    found = []
    m.builtin.module(sym_name="inner")(lambda: None)
    SymbolTable.walk_symbol_tables(m.module.operation, False, lambda op, seen: found.append(seen))
    yield found


@client
def generated_classes(m):
    m.context.allow_unregistered_dialects = True

    class PairOp(m.ir.OpView):
        OPERATION_NAME, _ODS_OPERAND_SEGMENTS, _ODS_REGIONS = "my.pair", (-1, 0), (1, True)

    x = m.arith.constant(m.T.f32(), 1.0)
    pair = PairOp.build_generic(results=[m.T.i32()], operands=[[x, x], None])
    yield len(m.ods.segmented_accessor(pair.operands, pair.attributes["operandSegmentSizes"], 0))
    m.arith.AddFOp.build_generic(results=[x.type], operands=[x, x])
    yield m.ir.InferTypeOpInterface(m.arith.MulFOp).inferReturnTypes(operands=[x, x])[0]
    yield fails(m.ir.InferTypeOpInterface, m.func.FuncOp), m.context.dialects["arith"].descriptor.namespace


@client
def short_builders(m):
    ir, T, affine, scf, memref = m.ir, m.T, m.affine, m.scf, m.memref

    @m.func.func(T.memref(8, 8, T.f32()), T.tensor(8, T.f32()), T.index(), T.f32())
    def f(buffer, tensor, n, x):
        two = m.arith.constant(T.index(), 2)
        memref.subview(buffer, [two, 1], [2, 3], [1, 2])
        memref.subview(buffer, [0, 0], [2, 8], [1, 1])
        for _, carried in affine.for_(0, n, 2, [x]):
            affine.yield_([carried])
        for _, carried in affine.for_(0, 4, 1, [x, x]):
            affine.yield_(carried[::-1])
        bound = ir.AffineMap.get(0, 1, [ir.AffineSymbolExpr.get(0) * 2])
        with ir.InsertionPoint(affine.AffineForOp(1, bound, upper_bound_operands=[n]).body):
            affine.yield_([])
        condition = ir.IntegerSet.get(1, 0, [ir.AffineDimExpr.get(0) - 5], [False])
        branch = affine.AffineIfOp(condition, [x.type], cond_operands=[n], has_else=True)
        for block in (branch.then_block, branch.else_block):
            affine.AffineYieldOp([x], ip=ir.InsertionPoint(block))
        loop = scf.ForallOp([0], [n], [1], [tensor])
        with ir.InsertionPoint(loop.terminator().block):
            m.tensor.parallel_insert_slice(tensor, loop.inner_iter_args[0], [], [], [], [0], [8], [1])
        memref.extract_strided_metadata(buffer)
        rows = m.vector.broadcast(T.vector(2, 4, x.type, scalable_dims=[1]), x)
        m.vector.extract(m.vector.interleave(rows, rows), [], [1])
        m.vector.extract(rows, [], [1, 0])
        scf.index_switch([x.type], n, [3, 5], lambda op, at, case: scf.yield_([x]), lambda op: scf.yield_([x]))

        @m.gpu.launch((1, 2, n), (4, 1, 1))
        def body(*indices):
            m.gpu.barrier()

        @m.meta.region_op(scf.ExecuteRegionOp, scf.yield_)([x.type])
        def result():
            return x

    yield m.arith.FastMathFlags.nnan | m.arith.FastMathFlags.nsz


@client
def formulas(m):
    lang, T = m.lang, m.T
    D, S, TensorDef, TypeFn, U = lang.D, lang.S, lang.TensorDef, lang.TypeFn, lang.U
    image, window = TensorDef(lang.TV.A, S.H, S.C), TensorDef(lang.TV.B, S.K, index_dims=[D.k])
    pooled, strides = TensorDef(U, S.O, S.C, output=True), lang.IndexAttrDef(S.S, default=[1])
    combine, cast = lang.BinaryFnAttrDef(default=lang.BinaryFn.max_signed), lang.TypeFnAttrDef(TypeFn.cast_signed)

    @lang.linalg_structured_op
    def pool(image=image, window=window, out=pooled, reduce=combine, cast=cast, strides=strides):
        lang.domain(D.o, D.k, D.c)
        out[D.o, D.c] = reduce[D.k,](cast(U, image[D.o * S.S + D.k, D.c]))

    scalar, anything, result = lang.ScalarDef(lang.T), TensorDef(lang.T), TensorDef(U, output=True)

    @lang.linalg_structured_op
    def scaled(by=scalar, x=anything, y=result):
        y[None] = lang.UnaryFn.exp(TypeFn.cast_signed(U, x[None] * by)) - TypeFn.cast_signed(U, lang.const(1.5))

    square = TensorDef(lang.T, S.M, S.N, output=True)

    @lang.linalg_structured_op
    def positions(out=square):
        out[D.z, D.a] = TypeFn.cast_signed(lang.T, lang.index(D.a) + lang.index(D.z))

    empty = m.tensor.empty
    ins = empty([9, 2], T.i8()), empty([3], T.f32())
    pool(*ins, outs=[empty([7, 2], T.f32())])
    options = {"strides": [2], "cast": TypeFn.cast_unsigned, "reduce": lang.BinaryFn.min_unsigned}
    pool(*ins, outs=[empty([4, 2], T.i32())], **options)
    scaled(m.arith.constant(T.f16(), 2.0), empty([2, 3], T.f16()), outs=[empty([2, 3], T.f32())])
    yield positions(outs=[empty([2, 3], T.i32())]).type
    m.linalg.matvec(empty([2, 3], T.f32()), empty([3], T.f32()), outs=[empty([2], T.f32())], emit_generic=True)


@client
def roles_of_loops(m):
    linalg, f32 = m.linalg, m.T.f32()
    a, image, weights, out = (m.tensor.empty(s, f32) for s in ([2, 2, 2], [1, 9, 9, 2], [3, 3, 2, 4], [1, 4, 5, 4]))
    convolution = linalg.conv_2d_nhwc_hwcf(image, weights, outs=[out], strides=[2, 1], dilations=[1, 2])
    for op in (linalg.batch_matmul(a, a, outs=[a]).owner, convolution.owner, linalg.add(a, a, outs=[a]).owner, a.owner):
        yield linalg.isa_contraction_op(op), linalg.isa_convolution_op(op), str(linalg.get_indexing_maps(op))
        dims = linalg.infer_contraction_dimensions(op)
        yield dims and (dims.batch, dims.m, dims.n, dims.k)
        dims = linalg.infer_convolution_dimensions(op)
        yield dims and (dims.batch, dims.output_image, dims.output_channel, dims.filter_loop, dims.input_channel)
        yield dims and (dims.depth, dims.strides, dims.dilations)
    op = linalg.ElementwiseOp([a.type], [a], [a], linalg.ElementwiseKind.exp)
    linalg.fill_builtin_region(op.operation)
    linalg.transpose(input=a, outs=[a], permutation=[1, 0, 2])


@client
def steps_by_keyword(m):
    transform, structured, any_op = m.transform, m.t_structured, m.transform.AnyOpType.get()

    def script():
        sequence = transform.SequenceOp(transform.FailurePropagationMode.Propagate, [], any_op)
        with m.ir.InsertionPoint(sequence.body):
            transform.YieldOp()
        return m.ir.InsertionPoint.at_block_begin(sequence.body), sequence.bodyTarget

    steps = [
        lambda h: structured.TileUsingForOp(loop_types_or_target=any_op, target_or_none=h, sizes=[4]),
        lambda h: structured.TileUsingForallOp(h, None, None, num_threads=[2]),
        lambda h: structured.MatchOp.match_op_names(result_type_or_target=h, target_or_names="a.b"),
        lambda h: structured.TileUsingForOp.__base__(any_op, [any_op], h, [], static_sizes=[2], scalable_sizes=[False]),
        lambda h: transform.CastOp(result_type=any_op, target=h),
        lambda h: transform.get_parent_op(result_type=any_op, target=h, nth_parent=2),
        lambda h: m.t_bufferization.OneShotBufferizeOp(transformed_type_or_target=h, allow_unknown_ops=True),
        lambda h: m.t_gpu.MapForallToBlocks(result_type_or_target=h, grid_dims=[4, 2, 1]),
        lambda h: m.t_gpu.MapNestedForallToThreads(h, block_dims=[32, 1, 1]),
        lambda h: m.t_loop.LoopPeelOp(
            main_loop_type=any_op,
            remainder_loop_type=any_op,
            target=transform.cast(transform.OperationType.get("scf.for"), h),
        ),
        lambda h: m.t_loop.LoopOutlineOp(function_type=any_op, call_type=any_op, target=h, func_name="f"),
        lambda h: m.t_loop.LoopUnrollOp(h, factor=2),
        lambda h: m.t_tensor.MakeLoopIndependentOp(transformed_type_or_target=h, target_or_num_loops=2),
        lambda h: m.t_memref.MemRefMultiBufferOp(transform.cast(transform.OperationType.get("memref.alloc"), h), 3),
        lambda h: m.t_debug.emit_remark_at(h, "here"),
        lambda h: m.t_tune.knob(transform.AnyParamType.get(), "size", [1, 2], selected=2),
        lambda h: [
            transform.YieldOp(ip=m.ir.InsertionPoint(region.blocks[0]))
            for region in m.t_tune.AlternativesOp([], "way", 2, selected_region=1).regions
        ],
    ]
    for step in steps:
        point, root = script()
        with point:
            step(root)
    yield len(steps)


SUMS = "func.func @f(%x: i32) -> i32 { %c = arith.constant 2 : i32\n %a = arith.addi %x, %c : i32\n %b = arith.addi %a, %a : i32\n %dead = arith.subi %a, %x : i32\n return %b : i32 }"


@client
def patterns_and_passes(m):
    def to_product(op, rewriter):
        if op.lhs == op.rhs:
            return True
        with rewriter.ip:
            rewriter.replace_op(op, m.arith.MulIOp(op.lhs, op.rhs))
        return None

    patterns = m.rewrite.RewritePatternSet()
    patterns.add(m.arith.AddIOp, to_product)
    patterns = patterns.freeze()
    greedy, walked = m.ir.Module.parse(SUMS), m.ir.Module.parse(SUMS)
    m.rewrite.apply_patterns_and_fold_greedily(greedy, patterns)
    m.rewrite.walk_and_apply_patterns(walked.operation, patterns)
    yield from (greedy, walked)

    manager, seen = m.passmanager.PassManager("builtin.module"), []
    manager.add(lambda op, _: seen.append("subi" in str(op)))
    manager.add("canonicalize")
    manager.add(lambda op, state: (seen.append("subi" in str(op)), state.signal_pass_failure()))
    with pytest.raises(m.ir.MLIRError):
        manager.run(walked.operation)
    yield seen, fails(m.passmanager.PassManager.parse, "builtin.module(no-such-pass)")


@pytest.mark.parametrize("function", CLIENTS, ids=lambda function: function.__name__)
def test_a_client_sees_the_same(function):
    needs("mlir")
    assert transcript("tilewright", function) == transcript("mlir", function)


@pytest.mark.parametrize(
    "options", [{}, {"print_before_all": True, "print_after_change": True}, {"print_module_scope": True}]
)
def test_ir_is_printed_under_the_same_headings(capfd, options):
    needs("mlir")

    def dumps(m):
        m.context.enable_multithreading(False)
        manager = m.passmanager.PassManager.parse(
            "builtin.module(func.func(cse), canonicalize, symbol-dce, inline{default-pipeline=})"
        )
        manager.enable_ir_printing(**options)
        manager.run(m.ir.Module.parse(SUMS).operation)
        yield from filter(None, capfd.readouterr().err.splitlines())

    assert transcript("tilewright", dumps) == transcript("mlir", dumps)


def test_the_docs_list_each_name_that_is_missing():
    needs("mlir")
    section = (ROOT / "docs/python.md").read_text().split("### Missing names")[1].split("\n## ")[0]
    rows = [line.split("|")[1] for line in section.splitlines() if line.startswith("| `")]
    listed = [pattern for row in rows for pattern in re.findall(r"`(.*?)`", row)]
    missing = upstream_names.missing()
    matches = {pattern: fnmatch.filter(missing, f"*{pattern}") for pattern in listed}
    assert [pattern for pattern, names in matches.items() if not names] == []
    assert sorted(set(missing).difference(*matches.values())) == []
