//! Attention in blocks of rows, each without the last columns, which its mask shuts.
//!
//!     y = softmax(q * k + mask) * v
//!
//!     for rows in blocks {
//!       n = the columns up to the last that the mask leaves open in these rows
//!       y[rows] = softmax(q[rows] * k[..n] + mask[rows, ..n]) * v[..n]
//!     }
//!
//! `chain` finds the ops, `facts` proves that the other columns add nothing, and `reach` computes
//! `n`. An infinity or a NaN would show through the mask, so where there is one, `n` is all columns.

mod chain;
mod facts;
mod reach;

pub use chain::MaskedAttention;
pub use facts::{Mask, SHUT};

use crate::labels::Heirs;
use chain::{Axes, Member, axes_through, is_plain};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{arith, linalg, tensor};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Mixed, Rewriter, Value};
use tilewright_transforms::emit::{self, Range, Window};
use tilewright_transforms::structured::{loop_index, rewrite_indices, with_operands};

/// No block is narrower, so none needs code for short rows.
const LEAST_COLUMNS: i64 = 192;

/// The ops of one block, while they are built.
struct Block<'a> {
    attention: &'a MaskedAttention,
    first_row: Mixed,
    rows: Mixed,
    columns: Mixed,
    /// The part of each tensor, by what its dimensions follow.
    parts: FxHashMap<(Value, Axes), Value>,
}

impl MaskedAttention {
    /// `block_rows` is positive.
    pub fn skip_shut_columns(&self, rw: &mut Rewriter, block_rows: i64) {
        let last = self.members.last().expect("it ends in a product");
        let (heirs, output) =
            (Heirs::of(rw, last.op.0), *last.op.maps(rw).last().expect("it has one"));
        let (scores, result) = (self.scores(rw), rw.result(last.op.0, 0));
        rw.before(last.op.0);
        let [rows, columns] = [self.row, self.column].map(|axis| emit::dim(rw, scores, axis));
        let (reach, are_moderate) =
            (reach::of_rows(rw, self), reach::are_moderate(rw, &self.factors));
        let blank = emit::empty_like(rw, result);

        let blocks =
            emit::for_loop(rw, Range::new(0, rows, block_rows), &[blank], |rw, first, whole| {
                let (first_row, [start, all]) = (Mixed::from(first), emit::variables());
                let count = match rows {
                    Mixed::Const(rows) if rows % block_rows == 0 => block_rows.into(),
                    _ => emit::min(rw, &[block_rows.into(), all - start], &[first_row, rows]),
                };
                let end = emit::add(rw, first_row, count);
                let needed = reach::of_block(rw, reach, Range::new(first_row, end, 1));
                let all = emit::value(rw, columns);
                let needed =
                    emit::arithmetic(rw, arith::Select::KIND, &[are_moderate, needed, all]);
                let least = columns.as_const().map_or(0, |all| all.min(LEAST_COLUMNS));
                let columns = emit::max(rw, &[start, least.into()], &[needed.into()]);

                let mut block = Block {
                    attention: self,
                    first_row,
                    rows: count,
                    columns,
                    parts: FxHashMap::default(),
                };
                let axes = axes_through(output, &last.axes);
                let (part, window) =
                    (block.part(rw, result, axes.clone()), block.window(rw, blank, &axes));
                vec![emit::insert_slice(rw, part, whole[0], &window)]
            });
        heirs.label(rw, None, "block");
        rw.replace_op(last.op.0, &[rw.result(blocks.0, 0)]);
        for member in self.members.iter().rev().skip(1) {
            if !rw.is_used(rw.result(member.op.0, 0)) {
                rw.erase(member.op.0);
            }
        }
    }
}

impl Block<'_> {
    fn window(&self, rw: &mut Rewriter, tensor: Value, axes: &Axes) -> Window {
        let mut window = Window::leading(emit::dims_as_typed(rw, tensor));
        for (dim, &axis) in axes.iter().enumerate() {
            if axis == Some(self.attention.row) {
                (window.offsets[dim], window.sizes[dim]) = (self.first_row, self.rows);
            } else if axis == Some(self.attention.column) {
                window.sizes[dim] = self.columns;
            }
        }
        window
    }

    /// What this block needs of `tensor`.
    fn part(&mut self, rw: &mut Rewriter, tensor: Value, axes: Axes) -> Value {
        let key = (tensor, axes);
        if let Some(&part) = self.parts.get(&key) {
            return part;
        }
        let axes = &key.1;
        let is_cut = |axis: usize| axes.contains(&Some(axis));
        let part = if let Some(producer) = self.producer(rw, tensor, axes) {
            self.compute(rw, &producer)
        } else if rw.defined_by::<tensor::Empty>(tensor).is_some() {
            let sizes = self.window(rw, tensor, axes).sizes;
            emit::empty(rw, &sizes, rw.ty(tensor).element())
        } else if is_cut(self.attention.row) || is_cut(self.attention.column) {
            let window = self.window(rw, tensor, axes);
            emit::slice(rw, tensor, &window)
        } else {
            tensor
        };
        self.parts.insert(key, part);
        part
    }

    /// The op that gives `tensor`, if each block computes its own part of that. Besides the
    /// members, those are fills, and what a mask is made of.
    fn producer(&self, rw: &Rewriter, tensor: Value, axes: &Axes) -> Option<Member> {
        let op = Structured::defining(rw, tensor)?;
        if let Some(member) = self.attention.members.iter().find(|member| member.op.0 == op.0) {
            return Some(Member { op, axes: member.axes.clone() });
        }
        let is_square = [self.attention.row, self.attention.column]
            .iter()
            .all(|&axis| axes.contains(&Some(axis)));
        if !(is_square || rw.is::<linalg::Fill>(op.0))
            || !is_plain(rw, op)
            || !op.is_all_parallel(rw)
        {
            return None;
        }
        let output = op.maps(rw).pop().filter(|map| map.is_permutation())?;
        let axis_of = |dim: usize| axes[output.position_of_dim(dim)?];
        Some(Member { op, axes: (0..op.loop_count(rw)).map(axis_of).collect() })
    }

    fn compute(&mut self, rw: &mut Rewriter, Member { op, axes }: &Member) -> Value {
        let operands: Vec<_> = rw.operands(op.0).iter().copied().zip(op.maps(rw)).collect();
        let part = |(operand, map)| self.part(rw, operand, axes_through(map, axes));
        let parts: Vec<_> = operands.into_iter().map(part).collect();
        let copy = Structured(with_operands(rw, op.0, &parts));
        rewrite_indices(rw, copy, |rw, dim| {
            let local = loop_index(rw, dim);
            if axes[dim] == Some(self.attention.row) {
                emit::add(rw, local, self.first_row)
            } else {
                local
            }
        });
        rw.result(copy.0, 0)
    }
}
