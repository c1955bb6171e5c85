"""Every overload of the structured steps, beside the text that it must print."""

import inspect
import runpy

import numpy as np
import pytest
import tilewright
from conftest import ROOT, matmul, script, upstream_reads
from tilewright.dialects import arith, builtin, func, linalg, pdl, tensor, transform
from tilewright.dialects.transform import bufferization, extras, interpreter, loop, vector
from tilewright.dialects.transform import pdl as transform_pdl
from tilewright.dialects.transform import structured as s
from tilewright.extras import types as T
from tilewright.ir import ArrayAttr, Attribute, InsertionPoint, Module, StringAttr
from tilewright.passmanager import PassManager

ANY = transform.AnyOpType.get()
FOR, FORALL, MATMUL = map(transform.OperationType.get, ["scf.for", "scf.forall", "linalg.matmul"])
A = Attribute.parse


def size(root):
    return s.MatchOp.match_op_names(root, "arith.constant")


# In the texts, `_` stands for `!transform.any_op`.
CASES = [
    (lambda h: s.BufferizeToAllocationOp(h), "bufferize_to_allocation %0 : _"),
    (
        lambda h: s.BufferizeToAllocationOp(
            h, memory_space=3, memcpy_op="memref.copy", alloc_op="memref.alloca", bufferize_destination_only=True
        ),
        '{alloc_op = "memref.alloca", bufferize_destination_only, memcpy_op = "memref.copy", memory_space = 3 : i64}',
    ),
    (
        lambda h: s.BufferizeToAllocationOp(h, memory_space="#gpu.address_space<workgroup>"),
        "{memory_space = #gpu.address_space<workgroup>}",
    ),
    (lambda h: s.DecomposeOp(h), "decompose %0 : (_) -> _"),
    (lambda h: s.FuseIntoContainingOp(h, size(h)), "fuse_into_containing_op %0 into %1 : (_, _) -> (_, _)"),
    (lambda h: s.FuseIntoContainingOp(MATMUL, FORALL, h, size(h)), f"-> ({MATMUL}, {FORALL})"),
    (lambda h: s.FuseIntoContainingOp(containing_op=size(h), producer_op=h), "%0 into %1"),
    (lambda h: s.FuseOp(h), "fuse %0 : (_) -> _"),
    (
        lambda h: s.FuseOp(h, tile_sizes=[0, size(h), A("4")], tile_interchange=[1, 0], apply_cleanup=True),
        "fuse %0 tile_sizes [0, %1, 4] interchange [1, 0] {apply_cleanup} : (_, _) -> (_, _, _)",
    ),
    (lambda h: s.FuseOp(FORALL, h, tile_sizes=[2, 3], use_forall=True), f"{{use_forall}} : (_) -> (_, {FORALL})"),
    (lambda h: s.FuseOp([FOR, ANY], h, tile_sizes=A("[2, 3]")), f"-> (_, {FOR}, _)"),
    (lambda h: s.GeneralizeOp(h), "generalize %0 : (_) -> _"),
    (lambda h: s.InterchangeOp(h), "interchange %0 : (_) -> _"),
    (lambda h: s.InterchangeOp(h, iterator_interchange=[1, 0]), "iterator_interchange = [1, 0]"),
    (lambda h: s.InterchangeOp(h, iterator_interchange=A("[1, 0]")), "iterator_interchange = [1, 0]"),
    (
        lambda h: s.MapCopyToThreadsOp(h, total_num_threads=32, desired_bit_alignment=A("128")),
        "total_num_threads = 32 desired_bit_alignment = 128 : (_) -> (_, _)",
    ),
    (
        lambda h: s.MapCopyToThreadsOp(FORALL, MATMUL, h, total_num_threads=32, desired_bit_alignment=128),
        f"-> ({FORALL}, {MATMUL})",
    ),
    (lambda h: s.VectorizeOp(h), "vectorize %0 : _"),
    (lambda h: s.VectorizeOp(h, A("[4, 8]"), vectorize_nd_extract=True), "vector_sizes [4, 8] {vectorize_nd_extract}"),
    (lambda h: s.VectorizeOp(h, [16, size(h), [4], [A("2")]]), "vector_sizes [16, %1, [4], [2]] : _, _"),
    (lambda h: s.VectorizeOp(h, static_vector_sizes=[4, 8], scalable_sizes=[False, True]), "vector_sizes [4, [8]]"),
    (lambda h: s.MatchOp.match_op_names(h, ["a.b", "c.d"]), 'match ops{["a.b", "c.d"]} in %0 : (_) -> _'),
    (lambda h: s.MatchOp.match_op_names(MATMUL, h, "linalg.matmul"), f"in %0 : (_) -> {MATMUL}"),
    (lambda h: s.MatchOp.match_op_names(target=h, names="a.b"), 'ops{["a.b"]}'),
    (
        lambda h: s.MatchOp(
            pdl.OperationType.get(),
            h,
            interface=s.MatchInterfaceEnum.LinalgOp,
            op_attrs={"hot": A("unit")},
            filter_result_type=tilewright.ir.F32Type.get(),
            filter_operand_types=[tilewright.ir.IndexType.get()],
        ),
        "interface{LinalgOp} attributes {hot} filter_result_type = f32 filter_operand_types = [index] in %0",
    ),
    (
        lambda h: s.MultiTileSizesOp(ANY, h, dimension=1, target_size=42),
        "{dimension = 1 : i64, target_size = 42 : i64}",
    ),
    (lambda h: s.MultiTileSizesOp(ANY, h, dimension=A("0"), target_size=8, divisor=2), "divisor = 2 : i64"),
    (lambda h: s.PadOp(h), "pad %0 : (_) -> (_, _, _)"),
    (
        lambda h: s.PadOp(
            h,
            pad_to_multiple_of=[size(h), 2],
            padding_values=[A("1.0 : f32"), StringAttr.get("0")],
            padding_dimensions=A("[0, 1]"),
            nofold_flags=[1],
            transpose_paddings=[[1, A("0")], A("[0, 1]")],
            copy_back_op="linalg.copy",
        ),
        (
            'pad_to_multiple_of [%1, 2] {copy_back_op = "linalg.copy", nofold_flags = [1], padding_dimensions = [0, 1], '
            'padding_values = [1.000000e+00 : f32, "0"], transpose_paddings = [[1, 0], [0, 1]]}'
        ),
    ),
    (lambda h: s.ScalarizeOp(h), "scalarize %0 : (_) -> _"),
    (lambda h: s.SplitOp(h, 1, 42), "split %0 after 42 {dimension = 1 : i64} : _"),
    (lambda h: s.SplitOp(h, dimension=A("0"), chunk_sizes=size(h)), "split %0 after %1 {dimension = 0 : i64} : _, _"),
    (
        lambda h: s.TileUsingForOp(h, sizes=[4, 0, size(h), [2]], interchange=[1, 0]),
        "tile_sizes [4, 0, %1, [2]] interchange = [1, 0] : (_, _) -> (_, _, _, _)",
    ),
    (lambda h: s.TileUsingForOp(FOR, h, sizes=ArrayAttr.get([A("4"), A("8")])), f"-> (_, {FOR}, {FOR})"),
    (lambda h: s.TileUsingForOp(loop_types=[ANY, FOR], target=h, sizes=np.array([2, 3])), f"-> (_, _, {FOR})"),
    (
        lambda h: s.TileUsingForallOp(h, num_threads=[2, size(h)], mapping=[A("#gpu.thread<y>"), A("#gpu.thread<x>")]),
        "num_threads [2, %1](mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (_, _) -> (_, _)",
    ),
    (lambda h: s.TileUsingForallOp(h, tile_sizes=size(h)), "tile_sizes *(%1)"),
    (lambda h: s.TileUsingForallOp(MATMUL, FORALL, h, tile_sizes=[2]), f"-> ({MATMUL}, {FORALL})"),
    (lambda h: s.VectorizeChildrenAndApplyPatternsOp(h), "vectorize_children_and_apply_patterns %0 : (_) -> _"),
    (
        lambda h: s.VectorizeChildrenAndApplyPatternsOp(
            h,
            disable_multi_reduction_to_contract_patterns=True,
            disable_transfer_permutation_map_lowering_patterns=True,
            vectorize_nd_extract=True,
            vectorize_padding=True,
            flatten_1d_depthwise_conv=True,
            fold_type_extensions_into_contract=True,
        ),
        (
            "{disable_multi_reduction_to_contract_patterns, disable_transfer_permutation_map_lowering_patterns, "
            "flatten_1d_depthwise_conv, fold_type_extensions_into_contract, vectorize_nd_extract, vectorize_padding}"
        ),
    ),
    # Builders that come from the op table.
    (lambda h: s.PackOp(ANY, h, [], static_packed_sizes=[2, 3]), "pack %0 packed_sizes = [2, 3]"),
    (lambda h: s.structured_hoist_pad(ANY, h, 2), "hoist_pad %0 by 2 loops"),
    (lambda h: loop.LoopUnrollOp(h, factor=4), "loop.unroll %0 {factor = 4 : i64}"),
    (lambda h: loop.LoopPeelOp(ANY, ANY, transform.CastOp(FOR, h), peel_front=True), "{peel_front = true}"),
    (
        lambda h: bufferization.OneShotBufferizeOp(
            h, function_boundary_type_conversion=bufferization.LayoutMapOption.IdentityLayoutMap
        ),
        "one_shot_bufferize layout{IdentityLayoutMap} %0 : (_) -> _",
    ),
    (
        lambda h: bufferization.EmptyTensorToAllocTensorOp(
            transform.cast(transform.OperationType.get("tensor.empty"), h)
        ),
        '-> !transform.op<"bufferization.alloc_tensor">',
    ),
    (lambda h: transform.GetParentOp(ANY, h, op_name="scf.for", nth_parent=2), '{nth_parent = 2 : i64, op_name = "'),
    (
        lambda h: transform.ApplyRegisteredPassOp(ANY, h, "canonicalize", options={"top-down": False}),
        '"canonicalize" with options = {"top-down" = false} to %0',
    ),
    (lambda h: lower_contractions(h), "lower_contraction lowering_strategy = dot"),
]


def lower_contractions(handle):
    with InsertionPoint(transform.ApplyPatternsOp(handle).patterns):
        vector.ApplyLowerContractionPatternsOp(lowering_strategy=vector.VectorContractLowering.Dot)


def built(case):
    module = Module.create()
    with InsertionPoint(module.body):
        sequence = transform.SequenceOp(transform.FailurePropagationMode.Propagate, [], ANY)
    with InsertionPoint(sequence.body):
        case(s.MatchOp.match_op_names(sequence.bodyTarget, "linalg.matmul"))
        transform.YieldOp()
    return module


@pytest.mark.parametrize(("case", "text"), CASES)
def test_prints(case, text):
    module = built(case)
    assert module.operation.verify()
    assert text in " ".join(str(module).replace(str(ANY), "_").split())


@pytest.mark.parametrize("case", [case for case, _ in CASES])
def test_upstream_reads_the_same(case):
    module = built(case)
    ours = Module.parse(str(module)).operation.get_asm(print_generic_op_form=True)
    assert upstream_reads(module).strip() == ours.strip()


def test_a_scalable_handle():
    """MLIR prints this too, but reads it only in the generic form."""
    module = built(lambda h: s.VectorizeOp(h, [[size(h)]]))
    assert "vector_sizes [[%1]]" in str(module)
    assert "array<i1: true>" in upstream_reads(module.operation.get_asm(print_generic_op_form=True))


def test_decorators_and_handles():
    module = Module.create()
    with InsertionPoint(module.body):

        @func.func(T.tensor(4, T.f32()))
        def main(x):
            @tensor.generate(T.tensor(4, T.f32()), [])
            def counts(i):
                return arith.sitofp(T.f32(), arith.index_cast(T.i32(), i))

            return linalg.add(x, counts, outs=[x])

        @builtin.module(attrs={"transform.with_named_sequence": A("unit")})
        def scripts():
            @extras.named_sequence("__transform_main", [ANY], [])
            def steps(root):
                add = extras.OpHandle(root).match_ops(linalg.AddOp).get_result().get_defining_op()
                s.TileUsingForOp(add, sizes=[extras.constant_param(3)])

                @extras.apply_patterns(extras.OpHandle(root).match_ops("func.func"))
                def patterns():
                    transform.apply_patterns_canonicalization()

    assert tilewright.compile(module)([1, 1, 1, 1]).tolist() == [1, 2, 3, 4]
    PassManager.parse("builtin.module(transform-interpreter)").run(module.operation)
    assert "scf.for" in str(main.func_op)


def test_pdl_steps_are_built():
    with InsertionPoint(Module.create().body):
        outer = transform_pdl.WithPDLPatternsOp(pdl.op_t())
    with InsertionPoint(outer.body):
        sequence = transform.SequenceOp(transform.FailurePropagationMode.Suppress, [], outer.bodyTarget)
    with InsertionPoint(sequence.body):
        transform_pdl.PDLMatchOp(pdl.op_t(), sequence.bodyTarget, "first")
        transform.YieldOp()
    assert "= pdl_match @first in %arg1" in str(outer)


def test_libraries_are_merged():
    def library(text):
        return Module.parse(f"module attributes {{transform.with_named_sequence}} {{ {text} }}")

    head = f"transform.named_sequence private @mark(%op: {ANY} {{transform.readonly}})"
    main = library(f"""{head}
        transform.named_sequence @__transform_main(%root: {ANY}) {{
          transform.include @mark failures(propagate) (%root) : ({ANY}) -> ()
          transform.yield
        }}""")
    marks, payload = (
        library(f'{head} {{ transform.annotate %op "test.seen" : {ANY}\n transform.yield }}'),
        Module.create(),
    )
    interpreter.copy_symbols_and_merge_into(main, marks)
    interpreter.apply_named_sequence(payload, main.body.operations[0], main)
    assert "test.seen" in payload.operation.attributes
    with pytest.raises(ValueError, match="doubly defined"):
        interpreter.copy_symbols_and_merge_into(main, marks)


def test_results_have_names():
    with script() as (_, root):
        tiling = s.TileUsingForOp(root, sizes=[2, 0, 4])
        assert (tiling.tiled_linalg_op, list(tiling.loops)) == (tiling.results[0], list(tiling.results[1:]))
        assert len(tiling.loops) == 2 and tiling.target == root and list(tiling.static_sizes) == [2, 0, 4]
        forall = s.TileUsingForallOp(tiling.tiled_linalg_op, num_threads=[2])
        assert [forall.tiled_op, forall.forall_op] == list(forall.results)
        assert isinstance(forall.tiled_op.owner, s.TileUsingForallOp)


def test_wrong_arguments_raise():
    with script() as (_, root):
        for call in [
            lambda: s.TileUsingForOp(),
            lambda: s.TileUsingForOp(root, size=[2]),
            lambda: s.TileUsingForOp(root, root, sizes=[2]),
            lambda: s.TileUsingForOp(root, sizes=["2"]),
            lambda: s.TileUsingForallOp(ANY, root, num_threads=[2]),
            lambda: s.VectorizeOp(root, [1], scalable_sizes=[True]),
            lambda: s.GeneralizeOp(s.PadOp(root)),
            lambda: loop.LoopUnrollOp(root),
        ]:
            with pytest.raises(TypeError):
                call()


def test_a_refusal_points_at_the_python_line():
    with script() as (module, root):
        product = s.MatchOp.match_op_names(root, "linalg.matmul")
        line = inspect.currentframe().f_lineno + 1
        s.TileUsingForallOp(product, tile_sizes=[0, 0, 2])
    for attempt in [
        lambda: tilewright.compile(matmul(4, 4, 4), module),
        lambda: module.body.operations[0].apply(Module.parse(matmul(4, 4, 4))),
    ]:
        with pytest.raises(tilewright.Error, match="tile_sizes=.0, 0, 2.") as raised:
            attempt()
        (error,) = raised.value.error_diagnostics
        assert (__file__, line) in [(entry.filename, entry.lineno) for entry in [error, *error.notes]]


def test_a_step_without_effect_warns():
    with script() as (module, root):
        s.TileUsingForOp(s.MatchOp.match_op_names(root, "linalg.conv_2d"), sizes=[2])
    with pytest.warns(tilewright.CompileWarning, match="test_structured.py"):
        tilewright.compile(matmul(4, 4, 4), module)


EXAMPLES = runpy.run_path(str(ROOT / "examples/python/schedules.py"))


@pytest.mark.parametrize("name", EXAMPLES["SCHEDULES"])
def test_examples_build_what_their_files_build(name):
    def scheduled(library):
        payload = Module.parseFile(ROOT / f"bench/kernels/{name}.mlir", library.context)
        interpreter.apply_named_sequence(payload, library.body.operations[0], library)
        return str(payload)

    from_python = scheduled(EXAMPLES["script"](EXAMPLES["SCHEDULES"][name]))
    assert "scf.forall" in from_python
    assert from_python == scheduled(Module.parseFile(ROOT / f"examples/schedules/{name}.mlir"))
