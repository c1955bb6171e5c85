//! What a loop nest takes along when it becomes a function.
//!
//! The function takes whole buffers that share no memory, and scalars. Views, constants and index
//! arithmetic are made again inside it, so it knows all that the nest knew.

use crate::{entry, streams};
use rustc_hash::FxHashSet;
use tilewright_analysis::memory;
use tilewright_ir::dialects::func;
use tilewright_ir::interfaces::is_pure;
use tilewright_ir::{Fingerprint, Ir, Mapping, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// Bounds the search for what a nest needs.
const MAX_VALUES: usize = 512;

pub struct Outline {
    pub nest: Op,
    pub arguments: Vec<Value>,
    /// What the function holds, in order. The nest is the last. An allocation whose buffer is an
    /// argument only says what sizes that has.
    ops: Vec<Op>,
}

impl Outline {
    pub fn of(ir: &Ir, nest: Op) -> Option<Self> {
        let calls = ir.preorder(nest).into_iter().any(|op| ir.is::<func::Call>(op));
        if calls || !ir.results(nest).is_empty() {
            return None;
        }
        let mut outline = Self { nest, arguments: Vec::new(), ops: Vec::new() };
        outline.add(ir, nest, &mut FxHashSet::default())?;
        let mut buffers = outline.arguments.clone();
        buffers.retain(|&argument| ir.ty(argument).is_memref());
        let is_distinct =
            |(at, &a): (usize, &Value)| buffers[..at].iter().all(|&b| !memory::may_alias(ir, a, b));
        buffers.iter().enumerate().all(is_distinct).then_some(outline)
    }

    pub fn fingerprint(&self, ir: &Ir) -> Fingerprint {
        Fingerprint::of(ir, &self.arguments, &self.ops)
    }

    /// Builds the function at the insertion point.
    pub fn define(&self, rw: &mut Rewriter) -> func::Func {
        let types = rw.types(&self.arguments);
        let kernel = func::Func::build(rw, "kernel", Type::function(&types, &[]));
        kernel.set_sym_visibility(rw, Some("private"));
        memory::mark_distinct_arguments(rw, kernel.0);
        streams::mark_aligned_arguments(rw, kernel.0);
        emit::block(rw, kernel.body(rw), &types, |rw, parameters| {
            let mut mapping = Mapping::of(&self.arguments, parameters);
            self.ops.iter().for_each(|&op| self.repeat(rw, op, &mut mapping));
            func::Return::build(rw, &[]);
        });
        kernel
    }

    fn repeat(&self, rw: &mut Rewriter, op: Op, mapping: &mut Mapping) {
        let Some(&buffer) = rw.results(op).first().filter(|made| self.arguments.contains(made))
        else {
            rw.clone_op(op, mapping);
            return;
        };
        let sizes = Mixed::join(rw.ty(buffer).shape(), &mapping.get_all(rw.operands(op)));
        mapping.insert(buffer, entry::with_sizes(rw, mapping.get(buffer), &sizes));
    }

    /// Adds `op` after what it needs.
    fn add(&mut self, ir: &Ir, op: Op, seen: &mut FxHashSet<Value>) -> Option<()> {
        for value in [ir.operands(op), &ir.captured_values(op)].concat() {
            if !seen.insert(value) {
                continue;
            }
            if seen.len() > MAX_VALUES {
                return None;
            }
            let source = ir.defining_op(value);
            if let Some(source) = source.filter(|&source| self.can_repeat(ir, source, value)) {
                seen.extend(ir.results(source));
                self.add(ir, source, seen)?;
                continue;
            }
            if !can_pass(ir, value) {
                return None;
            }
            self.arguments.push(value);
            let is_sized =
                |&source: &Op| memory::is_allocation(ir, source) && !ir.ty(value).is_static();
            if let Some(allocation) = source.filter(is_sized) {
                self.add(ir, allocation, seen)?;
            }
        }
        self.ops.push(op);
        Some(())
    }

    fn can_repeat(&self, ir: &Ir, source: Op, value: Value) -> bool {
        let ty = ir.ty(value);
        if ty.is_memref() {
            return memory::is_view(ir, source)
                || memory::is_allocation(ir, source) && serves_only(ir, value, self.nest);
        }
        let is_data = ty.is_scalar() && !ty.is_index() && !ir.operands(source).is_empty();
        is_pure(ir, source) && ir.regions(source).is_empty() && !is_data
    }
}

/// Whether the function would know as much about `value` as the nest does.
fn can_pass(ir: &Ir, value: Value) -> bool {
    let (ty, source) = (ir.ty(value), ir.defining_op(value));
    if !ty.is_memref() {
        return ty.is_scalar() && (!ty.is_index() || source.is_none());
    }
    let has_known_sizes = ty.is_static() || source.is_none_or(|op| memory::is_allocation(ir, op));
    has_known_sizes && ty.layout().is_none() && !ty.is_unranked()
}

/// Whether no op outside `nest` touches `buffer`.
fn serves_only(ir: &Ir, buffer: Value, nest: Op) -> bool {
    ir.users(buffer).all(|user| {
        ir.contains(nest, user)
            || memory::is_view(ir, user)
                && ir.results(user).iter().all(|&view| serves_only(ir, view, nest))
    })
}
