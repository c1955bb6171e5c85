//! Random steps for the program as it stands. Many are illegal, and must then be refused.

use crate::{Random, list};
use tilewright_ir::dialects::{linalg, scf, tensor};
use tilewright_ir::interfaces::{Loop, Structured};
use tilewright_ir::{Ir, Op};
use tilewright_transforms::structured::is_tileable;

const OP: &str = "!transform.any_op";

/// The lines that make `%name` a handle to just `op`.
fn handle(ir: &Ir, payload: Op, op: Op, name: &str) -> String {
    let same: Vec<_> =
        ir.postorder(payload).into_iter().filter(|&other| ir.kind(other) == ir.kind(op)).collect();
    let names = same
        .iter()
        .enumerate()
        .map(|(at, &other)| if other == op { format!("%{name}") } else { format!("%{name}{at}") });
    format!(
        "%all_{name} = transform.structured.match ops{{[\"{}\"]}} in %scope : ({OP}) -> {OP}\n{} = transform.split_handle %all_{name} : ({OP}) -> ({})\n",
        ir.name(op),
        list(names),
        list(vec![OP; same.len()])
    )
}

/// A step on `%op` with this many results.
fn line(name: &str, rest: &str, results: usize) -> String {
    let types = if results == 1 { OP.into() } else { format!("({})", list(vec![OP; results])) };
    format!("%r:{results} = transform.{name} %op {rest} : ({OP}) -> {types}\n")
}

fn sizes(random: &mut Random, count: usize, choices: &[usize]) -> (Vec<usize>, usize) {
    let sizes: Vec<_> = (0..count).map(|_| random.pick(choices)).collect();
    let loops = sizes.iter().filter(|&&size| size != 0).count();
    (sizes, loops)
}

fn tiling(random: &mut Random, count: usize) -> (&'static str, String) {
    let ((sizes, loops), order) =
        (sizes(random, count, &[0, 0, 1, 2, 3, 4, 16]), random.permutation(count));
    match random.below(7) {
        0 | 1 => (
            "tile_using_for",
            line(
                "structured.tile_using_for",
                &format!("tile_sizes {sizes:?} interchange = {order:?}"),
                1 + loops,
            ),
        ),
        2 | 3 if loops > 0 => {
            let rest = format!("{} {sizes:?}", random.pick(&["tile_sizes", "num_threads"]));
            ("tile_using_forall", line("structured.tile_using_forall", &rest, 2))
        }
        4 if loops > 0 => {
            ("fuse", line("structured.fuse", &format!("tile_sizes {sizes:?} {{use_forall}}"), 2))
        }
        _ => {
            let rest = format!(
                "tile_sizes {sizes:?} interchange {order:?} {}",
                random.pick(&["", "{apply_cleanup}"])
            );
            ("fuse", line("structured.fuse", &rest, 1 + loops))
        }
    }
}

fn on_structured(random: &mut Random, ir: &Ir, op: Structured) -> (&'static str, String) {
    let count = op.loop_count(ir);
    let (dim, small) = (random.below(count.max(1)), random.pick(&[1, 2, 3, 4]));
    let (some, _) = sizes(random, count, &[0, 0, 2, 3, 4]);
    let reductions = op.loops_of_type(ir, linalg::IteratorType::Reduction);
    let reducing: Vec<_> = (0..count)
        .map(|dim| if reductions.contains(&dim) { random.pick(&[0, 2, 3, 4]) } else { 0 })
        .collect();
    let plain = |name: &'static str, rest: &str, results| {
        (name, line(&format!("structured.{name}"), rest, results))
    };
    if op.maps(ir).iter().any(|map| !map.is_projected_permutation())
        && !ir.is::<linalg::Generic>(op.0)
        && random.one_in(2)
    {
        return match random.below(4) {
            0 => plain("decompose", "", 1),
            1 => plain("convert_conv2d_to_img2col", "", 2),
            2 => plain("transpose_conv2d", "", 1),
            _ => plain("winograd_conv2d", &format!("{{fmr = {} : i32}}", random.below(2)), 1),
        };
    }
    match random.below(21) {
        0 if ir.is::<linalg::Generic>(op.0) => plain("specialize", "", 1),
        0 | 1 if !ir.is::<linalg::Generic>(op.0) => plain("generalize", "", 1),
        1 | 2 => plain(
            "interchange",
            &format!("iterator_interchange = {:?}", random.permutation(count)),
            1,
        ),
        3 => (
            "split",
            format!(
                "%r = transform.structured.split %op after {small} {{dimension = {dim}}} : {OP}\n"
            ),
        ),
        4..8 => {
            let dims: Vec<_> = (0..count).filter(|_| !random.one_in(4)).collect();
            let multiples = if dims.is_empty() {
                String::new()
            } else {
                format!("pad_to_multiple_of {:?}", sizes(random, dims.len(), &[1, 1, 2, 4]).0)
            };
            let (nofold, _) = sizes(random, ir.operands(op.0).len(), &[0, 1]);
            let zero = |ty: tilewright_ir::Type| tilewright_ir::Attr::number(0.0, ty.element());
            let values = if random.one_in(3) {
                list(ir.types(ir.operands(op.0)).into_iter().map(zero))
            } else {
                String::new()
            };
            let (copy, dynamic) = (
                random.pick(&["none", "linalg.copy", "bufferization.materialize_in_destination"]),
                random.pick(&["", "", "use_prescribed_tensor_shapes"]),
            );
            let options = format!(
                "padding_dimensions = {dims:?}, nofold_flags = {nofold:?}, padding_values = [{values}], copy_back_op = \"{copy}\""
            );
            plain("pad", &format!("{multiples} {dynamic} {{{options}}}"), 3)
        }
        8 => plain(
            "pad_tiling_interface",
            &format!("to padding_sizes {some:?} pad_to_multiple_of"),
            2,
        ),
        9 => plain("pack", &format!("packed_sizes = {some:?}"), 1),
        10 => plain(
            "pack_greedily",
            &format!(
                "matmul_packed_sizes = [2, 3, 4] matmul_inner_dims_order = {:?}",
                random.permutation(3)
            ),
            1,
        ),
        11 => plain("tile_reduction_using_for", &format!("by tile_sizes = {reducing:?}"), 4),
        12 => plain(
            "tile_reduction_using_forall",
            &format!("by {} = {reducing:?}", random.pick(&["num_threads", "tile_sizes"])),
            4,
        ),
        13 => {
            let variant = random.pick(&["", ", inner_parallel", ", use_scaling_algorithm"]);
            plain(
                "split_reduction",
                &format!(
                    "{{split_factor = {}, insert_split_dimension = {}{variant}}}",
                    2 + small % 2,
                    random.below(2)
                ),
                4,
            )
        }
        14 => plain(random.pick(&["scalarize", "flatten_elementwise", "transpose_matmul"]), "", 1),
        15 => (
            "multitile_sizes",
            format!(
                "%s:3 = transform.structured.multitile_sizes %op {{dimension = 0, target_size = {}}} : ({OP}) -> {OP}\n\
             %parts = transform.structured.split %op after %s#2 {{dimension = 0}} : {OP}, {OP}\n\
             %sizes = transform.merge_handles %s#0, %s#1 : {OP}\n\
             %r:2 = transform.structured.tile_using_for %parts tile_sizes [%sizes] : ({OP}, {OP}) -> ({OP}, {OP})\n",
                small + 1
            ),
        ),
        16 => (
            "continuous_tile_sizes",
            format!(
                "%s:2 = transform.structured.continuous_tile_sizes %op {{dimension = {dim}, target_size = {}}} : ({OP}) -> {OP}\n\
             %parts = transform.structured.split %op after %s#1 {{dimension = {dim}, multiway}} : {OP}, {OP}\n",
                small + 1
            ),
        ),
        17 if op.is_on_buffers(ir) => {
            plain("promote", random.pick(&["", "{use_full_tiles_by_default}", "{use_alloca}"]), 1)
        }
        17 | 18 => ("vectorize", format!("transform.structured.vectorize %op : {OP}\n")),
        _ => {
            let extents = op.static_extents(ir).into_iter();
            let sizes: Vec<_> = extents
                .map(|extent| {
                    if extent < 0 {
                        random.pick(&[4, 9])
                    } else {
                        extent.max(1) + random.below(2) as i64
                    }
                })
                .collect();
            (
                "vectorize",
                format!("transform.structured.vectorize %op vector_sizes {sizes:?} : {OP}\n"),
            )
        }
    }
}

fn on_loop(random: &mut Random, ir: &Ir, op: Op) -> (&'static str, String) {
    let factor = random.pick(&[2, 3, 4]);
    if ir.is::<scf::Forall>(op) {
        let count = Loop(op).induction_variables(ir).len();
        return (
            "forall_to_for",
            line("loop.forall_to_for", "", count)
                .replace(&format!("-> {OP}"), &format!("-> ({OP})")),
        );
    }
    match random.below(7) {
        0 | 1 => ("unroll", format!("transform.loop.unroll %op {{factor = {factor}}} : {OP}\n")),
        2 | 3 => (
            "peel",
            format!(
                "%for = transform.cast %op : {OP} to !transform.op<\"scf.for\">\n\
             %r:2 = transform.loop.peel %for {{peel_front = {}}} : (!transform.op<\"scf.for\">) -> ({OP}, {OP})\n",
                random.one_in(3)
            ),
        ),
        4 => (
            "hoist_subsets",
            format!(
                "transform.apply_licm to %op : {OP}\ntransform.loop.hoist_loop_invariant_subsets %op : {OP}\n"
            ),
        ),
        5 if ir.results(op).is_empty() => (
            "unroll_and_jam",
            format!("transform.loop.unroll_and_jam %op {{factor = {factor}}} : {OP}\n"),
        ),
        _ => ("coalesce", line("loop.coalesce", "", 1)),
    }
}

fn on_other(random: &mut Random, ir: &Ir, op: Op) -> (&'static str, String) {
    let lower = |name: &str, results: &[&str]| {
        let (own, types) = (
            format!("!transform.op<\"{}\">", ir.name(op)),
            list(results.iter().map(|name| format!("!transform.op<\"{name}\">"))),
        );
        format!(
            "%typed = transform.cast %op : {OP} to {own}\n%r:{} = transform.structured.{name} %typed : ({own}) -> ({types})\n",
            results.len()
        )
    };
    match ir.name(op) {
        "linalg.pack" => (
            "lower_pack",
            lower("lower_pack", &["tensor.pad", "tensor.expand_shape", "linalg.transpose"]),
        ),
        "linalg.unpack" => (
            "lower_unpack",
            lower(
                "lower_unpack",
                &[
                    "tensor.empty",
                    "linalg.transpose",
                    "tensor.collapse_shape",
                    "tensor.extract_slice",
                ],
            ),
        ),
        "linalg.softmax" => ("decompose_interface", line("structured.decompose_interface", "", 1)),
        "tensor.pad" if ir.parent_op(op).is_some_and(|parent| ir.is::<scf::For>(parent)) => {
            let order = random.permutation(ir.ty(ir.result(op, 0)).rank());
            let transpose = if random.one_in(3) && !order.is_empty() {
                format!(", transpose by {order:?}")
            } else {
                String::new()
            };
            (
                "hoist_pad",
                line(
                    "structured.hoist_pad",
                    &format!("by {} loops{transpose}", 1 + random.below(3)),
                    1,
                ),
            )
        }
        "tensor.pad" => (
            "rewrite_in_destination_passing_style",
            line("structured.rewrite_in_destination_passing_style", "", 1),
        ),
        _ => ("decompose_winograd_op", line("structured.decompose_winograd_op", "", 1)),
    }
}

fn on_function(random: &mut Random) -> (&'static str, String) {
    match random.below(5) {
        0 => (
            "one_shot_bufferize",
            line("bufferization.one_shot_bufferize", "", 1)
                .replace(&format!("-> {OP}"), &format!("-> ({OP})")),
        ),
        1 => (
            "vectorize_children",
            line("structured.vectorize_children_and_apply_patterns", "", 1)
                + &format!(
                    "%h = transform.structured.hoist_redundant_vector_transfers %r : ({OP}) -> {OP}\n"
                ),
        ),
        _ => (
            "canonicalization",
            format!(
                "transform.apply_patterns to %op {{\ntransform.apply_patterns.canonicalization\n}} {{apply_cse}} : {OP}\n"
            ),
        ),
    }
}

/// The kind of a step, and its lines.
pub fn random_step(random: &mut Random, ir: &Ir, payload: Op) -> Option<(&'static str, String)> {
    let ops = ir.postorder(payload);
    let choose = |random: &mut Random, test: &dyn Fn(Op) -> bool| {
        let live = |&op: &Op| test(op) && !tilewright_ir::is_dead(ir, op);
        let candidates: Vec<_> = ops.iter().copied().filter(live).collect();
        // The later ops are the consumers, and the more interesting.
        (!candidates.is_empty())
            .then(|| candidates[random.below(candidates.len()).max(random.below(candidates.len()))])
    };
    let is_loop = |op| ir.is::<scf::For>(op) || ir.is::<scf::Forall>(op);
    let mut prefix = String::new();
    let (op, (kind, step)) = match random.below(16) {
        0..2 if let Some(op) = choose(random, &is_loop) => (op, on_loop(random, ir, op)),
        2..5 if let Some(container) = choose(random, &is_loop) => {
            let needs = [ir.operands(container), &ir.captured_values(container)].concat();
            let op = choose(random, &|op| {
                is_tileable(ir, op) && ir.results(op).iter().any(|result| needs.contains(result))
            })?;
            prefix = handle(ir, payload, container, "loop");
            (
                op,
                (
                    "fuse_into_containing_op",
                    format!(
                        "%r:2 = transform.structured.fuse_into_containing_op %op into %loop : ({OP}, {OP}) -> ({OP}, {OP})\n"
                    ),
                ),
            )
        }
        5..8 if let Some(op) =
            choose(random, &|op| is_tileable(ir, op) && Structured::of(ir, op).is_none()) =>
        {
            (op, on_other(random, ir, op))
        }
        8 => (ir.children(payload).next()?, on_function(random)),
        9..13 => {
            let op = choose(random, &|op| Structured::of(ir, op).is_some())?;
            (op, on_structured(random, ir, Structured(op)))
        }
        _ => {
            let op = choose(random, &|op| is_tileable(ir, op))?;
            let over = if ir.is::<tensor::Pad>(op) || ir.is::<linalg::Unpack>(op) {
                ir.result(op, 0)
            } else {
                ir.operand(op, usize::from(ir.is::<linalg::WinogradInputTransform>(op)))
            };
            (
                op,
                tiling(
                    random,
                    Structured::of(ir, op).map_or(ir.ty(over).rank(), |op| op.loop_count(ir)),
                ),
            )
        }
    };
    Some((kind, prefix + &handle(ir, payload, op, "op") + &step))
}
