//! Bufferization, and the steps on memrefs.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_bufferize::{
    self as bufferize, AllocationOptions, CopyInto, CopyOp, Layout, Options,
};
use tilewright_ir::dialects::transform::bufferization::{self, LayoutOption};
use tilewright_ir::dialects::transform::{self, patterns, structured};
use tilewright_ir::dialects::{builtin, func, memref, tensor};
use tilewright_ir::{Diagnostic, Op, Pattern, Rewriter};

steps! {
    bufferization::OneShotBufferize => one_shot_bufferize,
    bufferization::EliminateEmptyTensors => |cx, step| {
        within_each(cx, step.0, bufferize::eliminate_empty_tensors, "no `tensor.empty` ends up in a destination that is known in time")
    },
    bufferization::BufferLoopHoisting => |cx, step| {
        within_each(cx, step.0, bufferize::hoist_from_loops, "no allocation can leave a sequential loop")
    },
    bufferization::EmptyTensorToAllocTensor => |cx, step| {
        cx.map(step.0, |rw, empty| Ok(bufferize::empty_to_alloc_tensor(rw, tensor::Empty(empty))))
    },
    structured::BufferizeToAllocation => bufferize_to_allocation,
    structured::PromoteTensor => |cx, step| {
        for tensor in cx.payload_values(step.tensor(cx)) {
            let space = step.memory_space(cx);
            let promoted = bufferize::promote_tensor(&mut cx.rw, tensor, space)?;
            cx.bind(step.promoted(cx), [promoted]);
        }
        Ok(())
    },
    transform::memref::AllocaToGlobal => |cx, step| {
        cx.each(step.0, |cx, alloca| Ok(bufferize::alloca_to_global(&mut cx.rw, alloca)?.map(|op| vec![op]).to_vec()))
    },
    transform::memref::EraseDeadAllocAndStores => |cx, step| {
        within_each(cx, step.0, |rw, root| bufferize::erase_dead_stores(rw, root).into(), "every store may be read")
    },
    transform::memref::MakeLoopIndependent => |cx, step| {
        let loops = usize::try_from(step.num_loops(cx)).unwrap_or(usize::MAX);
        cx.map(step.0, |rw, alloca| bufferize::make_loop_independent(rw, alloca, loops))
    },
    transform::memref::Multibuffer => |cx, step| {
        let (factor, trusted) = (step.factor(cx), step.skip_analysis(cx));
        cx.each(step.0, |cx, alloc| {
            let is_in_loop = |user: Op| cx.ancestors(user).any(|outer| tilewright_ir::interfaces::Loop::of(cx, outer).is_some());
            if !cx.users(cx.result(alloc, 0)).all(|user| cx.is::<memref::Dealloc>(user) || is_in_loop(user)) {
                cx.no_effect(alloc, "the buffer is also used outside any loop");
                return Ok(vec![Vec::new()]);
            }
            Ok(vec![vec![bufferize::multibuffer(&mut cx.rw, alloc, factor, trusted)?]])
        })
    },
}

pattern_sets! {
    patterns::MemrefAllocToAlloca => |ir, set| {
        vec![Pattern::with(memref::Alloc::KIND, bufferize::move_to_stack, set.size_limit(ir).unwrap_or(0))]
    },
}

/// Runs a rewrite that counts its changes on each target, and warns with `why_not` of none.
fn within_each(
    cx: &mut Interpreter,
    step: Op,
    rewrite: fn(&mut Rewriter, Op) -> usize,
    why_not: &str,
) -> Outcome {
    cx.each(step, |cx, target| {
        if rewrite(&mut cx.rw, target) == 0 {
            cx.no_effect(target, why_not);
        }
        Ok(Vec::new())
    })
}

fn one_shot_bufferize(cx: &mut Interpreter, step: bufferization::OneShotBufferize) -> Outcome {
    if step.dump_alias_sets(cx) {
        return Err(Failure::definite("`dump_alias_sets` is not supported")
            .help("`--remarks=memory` explains each copy"));
    }
    let options = Options {
        function_boundaries: step.bufferize_function_boundaries(cx),
        boundary_layout: match step.function_boundary_type_conversion(cx) {
            Some(LayoutOption::IdentityLayoutMap) => Layout::Identity,
            Some(LayoutOption::FullyDynamicLayoutMap) => Layout::FullyDynamic,
            Some(LayoutOption::InferLayoutMap) | None => Layout::Infer,
        },
        allow_return_allocs_from_loops: step.allow_return_allocs_from_loops(cx),
        allow_unknown_ops: step.allow_unknown_ops(cx),
        check_parallel_regions: step.check_parallel_regions(cx),
        copy_op: if step.memcpy_op(cx) == "linalg.copy" { CopyOp::Linalg } else { CopyOp::Memref },
        analysis_only: step.test_analysis_only(cx),
        print_conflicts: step.print_conflicts(cx),
        ..Options::default()
    };
    cx.each(step.0, |cx, target| {
        if !cx.is::<builtin::Module>(target) && !cx.is::<func::Func>(target) {
            let message = format!("expected module or function target, not `{}`", cx.name(target));
            return Err(Diagnostic::error(cx.loc(target), message)
                .help("match `func.func`")
                .into());
        }
        let failed = |refusal: Diagnostic| Diagnostic {
            message: format!("bufferization failed: {}", refusal.message),
            ..refusal
        };
        bufferize::bufferize(&mut cx.rw, target, &options).map_err(failed)?;
        Ok(vec![vec![target]])
    })
}

fn bufferize_to_allocation(
    cx: &mut Interpreter,
    step: structured::BufferizeToAllocation,
) -> Outcome {
    let options = AllocationOptions {
        space: step.memory_space(cx),
        on_stack: step.alloc_op(cx) == "memref.alloca",
        copy: match step.memcpy_op(cx) {
            "memref.copy" => CopyInto::MemrefCopy,
            "linalg.copy" => CopyInto::LinalgCopy,
            _ => CopyInto::Materialize,
        },
        destination_only: step.bufferize_destination_only(cx),
        dealloc: step.emit_dealloc(cx),
        safety: cx.safety,
    };
    cx.each(step.0, |cx, target| {
        let mark = cx.op_count();
        let buffer = bufferize::bufferize_to_allocation(&mut cx.rw, target, &options)?;
        cx.bind(step.allocated_buffer(cx), [buffer]);
        Ok(vec![Vec::new(), cx.ops_since(mark).collect()])
    })
}
