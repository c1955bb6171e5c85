//! The ops that name a strided window of a tensor or buffer.

use crate::dialects::{memref, tensor};
use crate::{Attr, DYNAMIC, Ir, Mixed, NewOp, Op, OpKind, Rewriter, Type, Value};

/// The window of a `tensor.extract_slice`, `tensor.insert_slice`, `tensor.parallel_insert_slice`
/// or `memref.subview`, with one entry per dimension of `whole`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    /// What the window lies in: the source of an extraction, or the destination of an insertion.
    pub whole: Value,
    /// The window's contents: the result of an extraction, or the source of an insertion.
    pub part: Value,
    pub offsets: Vec<Mixed>,
    pub sizes: Vec<Mixed>,
    pub strides: Vec<Mixed>,
}

fn inserts(kind: OpKind) -> bool {
    kind == tensor::InsertSlice::KIND || kind == tensor::ParallelInsertSlice::KIND
}

impl Slice {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let kind = ir.kind(op);
        let (whole, part, first) = if inserts(kind) {
            (ir.operand(op, 1), ir.operand(op, 0), 2)
        } else if kind == tensor::ExtractSlice::KIND || kind == memref::Subview::KIND {
            (ir.operand(op, 0), ir.result(op, 0), 1)
        } else {
            return None;
        };
        let list = |at: usize| {
            Some(Mixed::join(
                ir.properties(op)[at]?.as_dense_array()?,
                ir.operand_group(op, first + at),
            ))
        };
        Some(Self { whole, part, offsets: list(0)?, sizes: list(1)?, strides: list(2)? })
    }

    /// Creates an op of one of the four kinds with this window. An extraction takes only the type of `part`.
    pub fn build(&self, rw: &mut Rewriter, kind: OpKind) -> Op {
        let (leading, result) = match inserts(kind) {
            true => (
                &[self.part, self.whole][..],
                (kind == tensor::InsertSlice::KIND).then(|| rw.ty(self.whole)),
            ),
            false => (&[self.whole][..], Some(rw.ty(self.part))),
        };
        Self::create(rw, kind, leading, result, [&self.offsets, &self.sizes, &self.strides])
    }

    /// Creates any op that has operands, then offsets, sizes and strides; `memref.reinterpret_cast` too.
    pub fn create(
        rw: &mut Rewriter,
        kind: OpKind,
        leading: &[Value],
        result: Option<Type>,
        lists: [&[Mixed]; 3],
    ) -> Op {
        let mut new = NewOp::new(kind);
        leading.iter().for_each(|&operand| new.add_group(&[operand]));
        new.result_types.extend(result);
        for (slot, list) in lists.into_iter().enumerate() {
            let (statics, values) = Mixed::split(list);
            new.add_group(&values);
            new.properties[slot] = Some(Attr::i64_array(&statics));
        }
        rw.create(new)
    }

    /// The same, with the entries that constant ops define as constants.
    pub fn folded(mut self, ir: &Ir) -> Self {
        let entries = self.offsets.iter_mut().chain(&mut self.sizes).chain(&mut self.strides);
        entries.for_each(|entry| *entry = super::fold_mixed(ir, *entry));
        self
    }

    pub fn has_unit_strides(&self, ir: &Ir) -> bool {
        self.strides.iter().all(|&stride| super::fold_mixed(ir, stride) == Mixed::Const(1))
    }

    /// Whether both name the same positions.
    pub fn same_window(&self, ir: &Ir, other: &Self) -> bool {
        let (a, b) = (self.clone().folded(ir), other.clone().folded(ir));
        (a.offsets, a.sizes, a.strides) == (b.offsets, b.sizes, b.strides)
    }

    /// For each dimension of `whole`, whether `part` lacks it.
    pub fn dropped_dims(&self, ir: &Ir) -> Vec<bool> {
        let (sizes, part) = (Mixed::split(&self.sizes).0, ir.ty(self.part));
        // Among unit dimensions of a view, the strides tell which were kept.
        let by_strides = || {
            let full =
                super::subview_type(ir.ty(self.whole), &self.offsets, &self.sizes, &self.strides)?;
            let keyed = |ty: Type| {
                Some(ty.shape().iter().copied().zip(ty.strides_and_offset()?.0).collect::<Vec<_>>())
            };
            skipped(&keyed(full)?, &keyed(part)?, |entry| entry.0 == 1)
        };
        let from_the_back = || {
            let reversed = |shape: &[i64]| shape.iter().rev().copied().collect::<Vec<_>>();
            let mut dropped = dropped_dims(&reversed(&sizes), &reversed(part.shape()))?;
            dropped.reverse();
            Some(dropped)
        };
        by_strides().or_else(from_the_back).unwrap_or_else(|| vec![false; sizes.len()])
    }

    /// The sizes of the dimensions that `part` has.
    pub fn kept_sizes(&self, ir: &Ir) -> Vec<Mixed> {
        self.sizes
            .iter()
            .zip(self.dropped_dims(ir))
            .filter(|(_, dropped)| !dropped)
            .map(|(&size, _)| size)
            .collect()
    }
}

/// Why a window is known not to lie within `shape`, if it is.
pub fn out_of_bounds(
    shape: &[i64],
    offsets: &[i64],
    sizes: &[i64],
    strides: &[i64],
) -> Option<String> {
    (0..shape.len()).filter(|&dim| shape[dim] != DYNAMIC).find_map(|dim| {
        let (extent, offset, size, stride) = (shape[dim], offsets[dim], sizes[dim], strides[dim]);
        if offset >= extent {
            return Some(format!("offset {dim} is out-of-bounds: {offset} >= {extent}"));
        }
        let last = i128::from(offset) + (i128::from(size) - 1) * i128::from(stride);
        let runs_out = ![offset, size, stride].contains(&DYNAMIC) && last >= extent.into();
        runs_out
            .then(|| format!("slice along dimension {dim} runs out-of-bounds: {last} >= {extent}"))
    })
}

/// Which extents of `full` to drop, all of them 1, to get `reduced`. Earlier ones are kept first.
/// A dynamic extent equals only another.
pub fn dropped_dims(full: &[i64], reduced: &[i64]) -> Option<Vec<bool>> {
    skipped(full, reduced, |&extent| extent == 1)
}

fn skipped<T: PartialEq>(
    full: &[T],
    reduced: &[T],
    may_skip: impl Fn(&T) -> bool,
) -> Option<Vec<bool>> {
    let mut rest = reduced.iter().peekable();
    let skip = |entry| {
        if rest.next_if_eq(&entry).is_some() {
            Some(false)
        } else {
            may_skip(entry).then_some(true)
        }
    };
    full.iter().map(skip).collect::<Option<_>>().filter(|_| rest.peek().is_none())
}
