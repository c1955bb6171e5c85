//! Gives each loop nest of a long function a function of its own, so that equal nests are compiled
//! once, and different ones side by side.
//!
//!     for .. { a, w1 -> b }; for .. { b, w2 -> c }   =>   call @k(a, w1, b); call @k(b, w2, c)
//!
//! A kernel takes whole buffers of static shape that share no memory. Views and constants are
//! made again inside it, so it knows all that the nest knew.

use super::streams;
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_analysis::memory;
use tilewright_ir::dialects::{cf, func, memref};
use tilewright_ir::interfaces::{Loop, Structured, is_pure, is_speculatable, symbol_name};
use tilewright_ir::{Diagnostic, Ir, Mapping, Op, PrintOptions, Rewriter, Type, Value};
use tilewright_transforms::{emit, simplify};

/// With fewer nests there is little to share, and one may gain from seeing another.
const LEAST_NESTS: usize = 12;

/// Whether `op` does a share of its function's work that is worth naming.
pub fn is_nest(ir: &Ir, op: Op) -> bool {
    Loop::of(ir, op).is_some() || Structured::of(ir, op).is_some() || ir.is::<memref::Copy>(op)
}

/// Moves the nests of `entry` into kernels, and has `lower` finish one of each kind.
pub fn share(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
    lower: &mut dyn FnMut(&mut Rewriter, Op) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let nests: Vec<_> = rw.ops(rw.body(entry)).filter(|&op| is_nest(rw, op)).collect();
    if nests.len() < LEAST_NESTS {
        return Ok(());
    }
    let taken: FxHashSet<_> =
        rw.preorder(module).into_iter().filter_map(|op| symbol_name(rw, op)).collect();
    let mut names =
        (0..).map(|number| format!("kernel{number}")).filter(|name| !taken.contains(&**name));
    let mut known = FxHashMap::<String, String>::default();
    for nest in nests {
        let Some(Parts { ops, arguments }) = Parts::of(rw, nest) else { continue };
        let kernel = define(rw.before(entry), &ops, &arguments);
        let text = tilewright_ir::print(rw, kernel.0, &PrintOptions::default());
        let name = if let Some(name) = known.get(&text) {
            rw.erase(kernel.0);
            name.clone()
        } else {
            let name = names.next().unwrap_or_default();
            kernel.set_sym_name(rw, &name);
            lower(rw, kernel.0)?;
            // A failure must point at the op that failed, not at its twin.
            if !rw.preorder(kernel.0).into_iter().any(|op| may_fail(rw, op)) {
                known.insert(text, name.clone());
            }
            name
        };
        func::Call::build(rw.before(nest), &[], &arguments, &name);
        rw.erase(nest);
    }
    simplify::dce(rw, entry);
    Ok(())
}

fn may_fail(ir: &Ir, op: Op) -> bool {
    ir.is::<cf::Assert>(op)
        || matches!(ir.kind(op).dialect(), "arith" | "index") && !is_speculatable(ir, op)
}

struct Parts {
    /// What the kernel holds, in order. The nest is the last.
    ops: Vec<Op>,
    arguments: Vec<Value>,
}

impl Parts {
    fn of(ir: &Ir, nest: Op) -> Option<Self> {
        let is_alone = ir.results(nest).is_empty()
            && !ir.preorder(nest).into_iter().any(|op| ir.is::<func::Call>(op));
        is_alone.then_some(())?;
        let mut parts = Self { ops: Vec::new(), arguments: Vec::new() };
        parts.add(ir, nest, nest, &mut FxHashSet::default())?;
        let buffers: Vec<_> =
            parts.arguments.iter().copied().filter(|&v| ir.ty(v).is_memref()).collect();
        let is_distinct =
            |(at, &a): (usize, &Value)| buffers[..at].iter().all(|&b| !memory::may_alias(ir, a, b));
        buffers.iter().enumerate().all(is_distinct).then_some(parts)
    }

    /// Adds `op` after what it needs.
    fn add(&mut self, ir: &Ir, op: Op, nest: Op, seen: &mut FxHashSet<Value>) -> Option<()> {
        for value in [ir.operands(op), &ir.captured_values(op)].concat() {
            if !seen.insert(value) {
                continue;
            }
            let ty = ir.ty(value);
            let is_repeatable = |&source: &Op| match ty.is_memref() {
                true => {
                    memory::is_view(ir, source)
                        || memory::is_allocation(ir, source) && serves_only(ir, value, nest)
                }
                false => {
                    is_pure(ir, source)
                        && ir.regions(source).is_empty()
                        && (!ty.is_scalar() || ty.is_index() || ir.operands(source).is_empty())
                }
            };
            if let Some(source) = ir.defining_op(value).filter(is_repeatable) {
                (seen.len() < MAX_VALUES).then_some(())?;
                seen.extend(ir.results(source));
                self.add(ir, source, nest, seen)?;
            } else {
                let is_whole = ty.is_memref() && ty.is_static() && ty.layout().is_none();
                (is_whole || ty.is_scalar() && !ty.is_index()).then_some(())?;
                self.arguments.push(value);
            }
        }
        self.ops.push(op);
        Some(())
    }
}

/// Bounds the search for what a nest needs.
const MAX_VALUES: usize = 512;

/// Whether no op outside `nest` touches `buffer`.
fn serves_only(ir: &Ir, buffer: Value, nest: Op) -> bool {
    ir.users(buffer).all(|user| {
        ir.contains(nest, user)
            || memory::is_view(ir, user)
                && ir.results(user).iter().all(|&view| serves_only(ir, view, nest))
    })
}

fn define(rw: &mut Rewriter, ops: &[Op], arguments: &[Value]) -> func::Func {
    let types = rw.types(arguments);
    let kernel = func::Func::build(rw, "kernel", Type::function(&types, &[]));
    kernel.set_sym_visibility(rw, Some("private"));
    memory::mark_distinct_arguments(rw, kernel.0);
    streams::mark_aligned_arguments(rw, kernel.0);
    emit::block(rw, kernel.body(rw), &types, |rw, parameters| {
        let mut mapping = Mapping::of(arguments, parameters);
        ops.iter().for_each(|&op| _ = rw.clone_op(op, &mut mapping));
        func::Return::build(rw, &[]);
    });
    kernel
}
