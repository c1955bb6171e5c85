//! Promotion: runs a structured op on dense local copies of the subviews that it works on.

use super::expect_structured;
use super::order::check_in_place;
use super::padding::padding_values;
use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_analysis::bounds;
use tilewright_ir::dialects::gpu::{self, AddressSpace};
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::{Structured, strided_type};
use tilewright_ir::{Attr, DYNAMIC, Ir, Mixed, Op, Rewriter, Type, Value};

#[derive(Clone, Debug, Default)]
pub struct Promotion {
    /// Empty means all operands.
    pub operands: Vec<i64>,
    /// For each operand, whether the op runs on the whole buffer, which is filled up with zeros.
    pub full_tiles: Vec<bool>,
    pub full_by_default: bool,
    /// Sizes each buffer like its subview, in place of a constant bound.
    pub exact_sizes: bool,
    pub on_stack: bool,
    pub space: Option<Attr>,
    pub alignment: Option<i64>,
    /// The buffers have fixed sizes in this memory, and those of a workgroup are fenced by barriers.
    pub gpu_space: Option<AddressSpace>,
}

impl Promotion {
    fn is_full(&self, operand: usize) -> bool {
        self.full_tiles.get(operand).copied().unwrap_or(self.full_by_default)
    }

    fn bound(&self, ir: &Ir, view: Value, dim: usize) -> Option<i64> {
        bounds::dim_upper(ir, view, dim)
            .filter(|most| !self.exact_sizes && (0..=crate::refusal::MAX_SIZE).contains(most))
    }

    /// Checks that whole buffers make the op run only over harmless zeros.
    fn check_full_tiles(&self, ir: &Ir, op: Structured, promoted: &[usize]) -> Refusable {
        let (maps, operands, extents) = (op.maps(ir), ir.operands(op.0), op.static_extents(ir));
        let mut growing = Vec::new();
        for (dim, &extent) in extents.iter().enumerate() {
            let grown = |at: usize| {
                let position = maps[at].results().iter().position(|index| index.uses_dim(dim))?;
                let is_open = promoted.contains(&at)
                    && self.is_full(at)
                    && ir.ty(operands[at]).shape()[position] == DYNAMIC;
                let most = self
                    .bound(ir, operands[at], position)
                    .filter(|&most| is_open && most != extent);
                Some(most.map(|most| (most, maps[at].results()[position].as_dim())))
            };
            let sizes: Vec<_> = (0..operands.len()).filter_map(grown).collect();
            if sizes.iter().any(|&size| size != sizes[0] || matches!(size, Some((_, None)))) {
                let reason = format!(
                    "with full tiles its operands would disagree on the extent of loop d{dim}"
                );
                return refuse(
                    ir,
                    "promote",
                    op.0,
                    reason,
                    "use full tiles for all operands of that loop, or for none",
                );
            }
            growing.extend(sizes[0].map(|_| dim));
        }
        let zeros: Vec<_> =
            ir.types(operands).into_iter().map(|ty| Attr::number(0.0, ty.element())).collect();
        padding_values(ir, "promote", op, &growing, &zeros, Safety::Checked)
            .map(drop)
            .map_err(|refusal| refusal.help("do not use full tiles"))
    }

    fn copy(&self, rw: &mut Rewriter, source: Value, target: Value) {
        if self.gpu_space != Some(AddressSpace::Workgroup) {
            emit::copy(rw, source, target);
            return;
        }
        gpu::Barrier::build(rw);
        memref::Copy::build(rw, source, target);
        gpu::Barrier::build(rw);
    }

    /// A buffer of bytes, and the view of it with these sizes.
    fn allocate(&self, rw: &mut Rewriter, sizes: &[Mixed], element: Type) -> (Value, Value) {
        if let Some(space) = self.gpu_space {
            let (shape, dynamic) = Mixed::split(sizes);
            let ty = gpu::with_space(Type::memref(&shape, element), space);
            let buffer = match space {
                AddressSpace::Workgroup => memref::Alloc::build(rw, ty, &dynamic, &[]).memref(rw),
                _ => memref::Alloca::build(rw, ty, &dynamic, &[]).memref(rw),
            };
            return (buffer, buffer);
        }
        let width = Mixed::Const(element.bytes().unwrap_or(1) as i64);
        let (shape, dynamic) =
            Mixed::split(&[sizes.iter().fold(width, |bytes, &size| emit::mul(rw, bytes, size))]);
        let ty = Type::memref_in(&shape, Type::int(8), None, self.space);
        let allocation = match self.on_stack {
            true => memref::Alloca::build(rw, ty, &dynamic, &[]).0,
            false => memref::Alloc::build(rw, ty, &dynamic, &[]).0,
        };
        rw.set_attr(allocation, "alignment", self.alignment.map(Attr::i64));
        let (bytes, start, sizes) =
            (rw.result(allocation, 0), emit::index(rw, 0), emit::values(rw, sizes));
        let ty = Type::memref_in(&vec![DYNAMIC; sizes.len()], element, None, self.space);
        (bytes, memref::View::build(rw, ty, bytes, start, &sizes).result(rw))
    }
}

/// Changes `op` in place.
pub fn promote(rw: &mut Rewriter, op: Op, promotion: &Promotion, safety: Safety) -> Refusable {
    let target = expect_structured(rw, "promote", op)?;
    let is_chosen = |&at: &usize| {
        let operand = rw.operand(op, at);
        (promotion.operands.is_empty() || promotion.operands.contains(&(at as i64)))
            && rw.defined_by::<memref::Subview>(operand).is_some()
            && rw.ty(operand).element().is_scalar()
    };
    let promoted: Vec<_> = (0..rw.operands(op).len()).filter(is_chosen).collect();
    if promoted.is_empty() {
        return refuse(
            rw,
            "promote",
            op,
            "none of the chosen operands is a `memref.subview` of numbers",
            "bufferize and tile it first",
        );
    }
    if let Some(alignment) =
        promotion.alignment.filter(|&bytes| bytes < 1 || bytes.count_ones() != 1)
    {
        return refuse(
            rw,
            "promote",
            op,
            format!("the alignment {alignment} is no power of two"),
            "give one such as 64",
        );
    }
    safety.require(|| {
        check_in_place(rw, "promote", target)
            .and_then(|()| promotion.check_full_tiles(rw, target, &promoted))
    })?;

    let mut copies = Vec::new();
    for &at in &promoted {
        let view = rw.operand(op, at);
        let (sizes, element) = (emit::dims(rw.before(op), view), rw.ty(view).element());
        let bounded: Vec<_> = (0..sizes.len())
            .map(|dim| promotion.bound(rw, view, dim).map_or(sizes[dim], Mixed::Const))
            .collect();
        let (bytes, full) = promotion.allocate(rw, &bounded, element);
        let window = Window::leading(emit::sizes_for(rw, &sizes, rw.ty(full).shape()));
        let part = emit::slice(rw, full, &window);
        if promotion.is_full(at) {
            let zero = emit::zero(rw, element);
            emit::fill(rw, zero, full);
        }
        promotion.copy(rw, view, part);
        rw.set_operand(op, at, if promotion.is_full(at) { full } else { part });
        copies.push((at, view, part, bytes));
    }
    // The copies have dynamic shapes, and some named ops want those of all operands to be equal.
    if tilewright_ir::verify(rw, op).is_err() {
        (0..rw.operands(op).len()).for_each(|at| _ = forget_shape(rw.before(op), op, at));
    }
    let inputs = target.inputs(rw.after(op)).len();
    for &(_, view, part, _) in copies.iter().filter(|copy| copy.0 >= inputs) {
        promotion.copy(rw, part, view);
    }
    for &(.., bytes) in
        copies.iter().filter(|_| !promotion.on_stack && promotion.gpu_space.is_none())
    {
        memref::Dealloc::build(rw, bytes);
    }
    Ok(())
}

fn forget_shape(rw: &mut Rewriter, op: Op, position: usize) -> Option<()> {
    let (buffer, ty) = (rw.operand(op, position), rw.ty(rw.operand(op, position)));
    let (strides, offset) = ty.strides_and_offset()?;
    let open =
        emit::cast(rw, buffer, strided_type(ty, &vec![DYNAMIC; ty.rank()], &strides, offset));
    rw.set_operand(op, position, open);
    Some(())
}
