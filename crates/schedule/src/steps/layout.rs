//! Steps that change how operands are stored: padding, packing and promotion.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_ir::dialects::gpu::{self, AddressSpace};
use tilewright_ir::dialects::transform::structured as ops;
use tilewright_ir::interfaces::inits;
use tilewright_ir::{Attr, Diagnostic, Ir, Op, View};
use tilewright_transforms::structured::{self, CopyBack, MatmulPacking, Padding, Promotion};

steps! {
    ops::Pad => pad,
    ops::PadTilingInterface => pad_loops,
    ops::HoistPad => |cx, step| {
        let (levels, order) = (step.num_loops(cx), step.transpose(cx));
        // At ragged sizes, the handle that `pad` gives has the pad of the output too.
        let pads = cx.payload(cx.operand(step.0, 0));
        let outputs: Vec<_> = pads.iter().copied().filter(|&pad| pads_an_output(cx, pad)).collect();
        cx.map(step.0, |rw, pad| match structured::hoist_pad(rw, pad, levels, order) {
            Err(_) if outputs.contains(&pad) && outputs.len() < pads.len() => Ok(pad),
            outcome => outcome,
        })
    },
    ops::HoistPadBuildPackingLoopNest => build_packing_nest,
    ops::Pack => pack,
    ops::PackGreedily => pack_greedily,
    ops::PackTranspose => pack_transpose,
    ops::LowerPack => |cx, step| cx.each(step.0, |cx, target| {
        let as_slice = step.lower_pad_like_with_insert_slice(cx);
        let new = structured::lower_pack(&mut cx.rw, View::wrap(target), as_slice);
        Ok([new.edge, new.reshape, new.transpose].map(Vec::from_iter).into())
    }),
    ops::LowerUnpack => |cx, step| cx.each(step.0, |cx, target| {
        let as_slice = step.lower_unpad_like_with_extract_slice(cx);
        let new = structured::lower_unpack(&mut cx.rw, View::wrap(target), as_slice);
        Ok([new.blank, new.transpose, new.reshape, new.edge, new.copy].map(Vec::from_iter).into())
    }),
    ops::Promote => promote,
}

/// The padding values for the operands of `target`. A string is read in the operand's element type.
fn typed_values(cx: &mut Interpreter, target: Op, written: &[Attr]) -> Outcome<Vec<Attr>> {
    let mut values = Vec::new();
    for (&value, ty) in written.iter().zip(cx.types(cx.operands(target))) {
        let element = ty.element();
        let typed = match value.as_str() {
            Some(text) => tilewright_ir::parse_attr(cx.rw.ir_mut(), text, Some(element)).ok(),
            None => Some(value),
        };
        let is_poison = |attr: &Attr| attr.to_string() == "#ub.poison";
        let Some(typed) = typed.filter(|typed| typed.ty() == Some(element) || is_poison(typed))
        else {
            let message = format!("expects a padding value of type '{element}', got {value}");
            let fix = "give one value for each operand, in its element type, or none to have them inferred";
            return Err(
                Failure::from(Diagnostic::error(cx.loc(target), message).help(fix)).made_definite()
            );
        };
        values.push(typed);
    }
    Ok(values)
}

fn pad(cx: &mut Interpreter, step: ops::Pad) -> Outcome {
    let mut padding = Padding {
        dims: step.padding_dimensions(cx),
        multiples: cx.numbers(step.static_pad_to_multiple_of(cx), step.pad_to_multiple_of(cx))?,
        values: Vec::new(),
        nofold: step.nofold_flags(cx).into_iter().map(|flag| flag != 0).collect(),
        copy_back: match step.copy_back_op(cx) {
            "none" => CopyBack::None,
            "linalg.copy" => CopyBack::LinalgCopy,
            _ => CopyBack::Materialize,
        },
        keeps_dynamic: step.use_prescribed_tensor_shapes(cx),
    };
    cx.each(step.0, |cx, target| {
        padding.values = typed_values(cx, target, step.padding_values(cx))?;
        let padded = structured::pad(&mut cx.rw, target, &padding, cx.safety)?;
        if padded.pads.is_empty() {
            cx.no_effect(
                target,
                "the operands have the padded shapes already, and none has a `nofold_flags` entry",
            );
        }
        Ok(vec![vec![padded.op], padded.pads, padded.copies])
    })
}

fn pad_loops(cx: &mut Interpreter, step: ops::PadTilingInterface) -> Outcome {
    let (sizes, are_multiples) = (
        cx.sizes(step.static_padding_sizes(cx), step.padding_sizes(cx))?,
        step.pad_to_multiple_of(cx),
    );
    cx.each(step.0, |cx, target| {
        let values = typed_values(cx, target, step.padding_values(cx))?;
        let padded =
            structured::pad_loops(&mut cx.rw, target, &sizes, are_multiples, &values, cx.safety)?;
        Ok(vec![vec![padded.op], padded.pads])
    })
}

fn build_packing_nest(cx: &mut Interpreter, step: ops::HoistPadBuildPackingLoopNest) -> Outcome {
    let (pad, outer, order) = (
        cx.only_op(step.target(cx), "target")?,
        cx.only_op(step.loop_op(cx), "loop")?,
        step.transpose(cx),
    );
    let nest = structured::build_packing_nest(&mut cx.rw, pad, outer, order)?;
    cx.bind(step.packing_loop(cx), [nest]);
    Ok(())
}

fn pack(cx: &mut Interpreter, step: ops::Pack) -> Outcome {
    if !cx.entities(step.target(cx)).is_empty() {
        cx.only_op(step.target(cx), "target")?;
    }
    let (sizes, safety) =
        (cx.sizes(step.static_packed_sizes(cx), step.packed_sizes(cx))?, cx.safety);
    cx.map(step.0, |rw, target| structured::pack(rw, target, &sizes, safety))
}

fn pack_greedily(cx: &mut Interpreter, step: ops::PackGreedily) -> Outcome {
    let sizes = cx.sizes(step.static_matmul_packed_sizes(cx), step.matmul_packed_sizes(cx))?;
    let packing = MatmulPacking {
        sizes: &sizes,
        multiples: step.matmul_padded_sizes_next_multiple_of(cx),
        order: step.matmul_inner_dims_order(cx),
    };
    cx.each(step.0, |cx, target| {
        let packed = structured::pack_matmul(&mut cx.rw, target, &packing, cx.safety)?;
        if packed.is_none() {
            cx.no_effect(target, "the op has no m, n and k loops on tensors");
        }
        Ok(vec![vec![packed.unwrap_or(target)]])
    })
}

fn pack_transpose(cx: &mut Interpreter, step: ops::PackTranspose) -> Outcome {
    if cx.entities(step.target_pack_or_un_pack_op(cx)).is_empty() {
        return Ok(());
    }
    let anchor = cx.only_op(step.target_pack_or_un_pack_op(cx), "packing")?;
    let (compute, outer, inner) = (
        cx.only_op(step.target_linalg_op(cx), "compute")?,
        step.outer_perm(cx),
        step.inner_perm(cx),
    );
    let (generic, pack, unpack) =
        structured::transpose_packing(&mut cx.rw, anchor, compute, outer, inner)?;
    cx.bind_all(step.0, vec![vec![generic], vec![pack], Vec::from_iter(unpack)]);
    Ok(())
}

fn promote(cx: &mut Interpreter, step: ops::Promote) -> Outcome {
    let gpu_space = match cx.attr(step.0, "mapping").and_then(Attr::as_array).unwrap_or_default() {
        [] => Ok(None),
        &[space] => gpu::MEMORY_SPACE
            .value_of(space)
            .and_then(AddressSpace::from_number)
            .filter(|&space| space != AddressSpace::Global)
            .map(Some)
            .ok_or(()),
        _ => Err(()),
    };
    let gpu_space = gpu_space.map_err(|()| {
        Failure::definite("the `mapping` of a promotion must be one memory space")
            .help("give `[#gpu.memory_space<workgroup>]`, or `private`")
    })?;
    let promotion = Promotion {
        operands: step.operands_to_promote(cx),
        full_tiles: step.use_full_tile_buffers(cx),
        full_by_default: step.use_full_tiles_by_default(cx),
        exact_sizes: step.use_original_subview_size(cx),
        on_stack: step.use_alloca(cx),
        space: step.memory_space(cx),
        alignment: step.alignment(cx),
        gpu_space,
    };
    let safety = cx.safety;
    cx.map(step.0, |rw, target| {
        structured::promote(rw, target, &promotion, safety).map(|()| target)
    })
}

fn pads_an_output(ir: &Ir, pad: Op) -> bool {
    let only_use = ir
        .results(pad)
        .first()
        .filter(|_| !ir.is_erased(pad))
        .and_then(|&result| ir.only_use(result));
    only_use.is_some_and(|at| inits(ir, at.op).contains(&at.operand))
}
