//! Says which of the program's own ops the time of a call went to.
//!
//! A profiled kernel notes the time after each loop nest. Nests that work on the same
//! op, as the stages of a Winograd convolution do, are one part.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tilewright_ir::interfaces::{Structured, constant_attr};
use tilewright_ir::{Ir, Loc, Op};

/// An op of the entry function as it was read.
#[derive(Clone, Debug)]
pub struct SourceOp {
    /// That of its node, if it came from a model.
    pub name: &'static str,
    pub loc: Loc,
    pub line: usize,
    /// Whether it only fills, and so may be repeated wherever it is needed.
    is_fill: bool,
}

/// A fused kernel.
#[derive(Clone, Debug)]
pub struct Part {
    pub ops: Vec<SourceOp>,
    /// Its loop nests. Nest `n` runs between the times `n` and `n + 1`.
    pub nests: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct SourceOps {
    ops: Vec<SourceOp>,
    /// For the position of each op at any depth, the one of `ops` that holds it.
    owners: FxHashMap<u32, usize>,
}

impl SourceOps {
    pub fn of(ir: &Ir, entry: Op) -> Self {
        let mut found = Self::default();
        let works = |&op: &Op| {
            let is_constant = ir.results(op).iter().any(|&v| constant_attr(ir, v).is_some());
            let is_free =
                ["tensor.empty", "tensor.expand_shape", "tensor.collapse_shape", "func.return"];
            !is_constant && !is_free.contains(&ir.name(op))
        };
        for op in ir.children(entry).filter(works) {
            // The ops of one node of a model count as one.
            let loc = ir.loc(op);
            let earlier = loc.node().and_then(|_| found.owners.get(&loc.position).copied());
            let number = earlier.unwrap_or(found.ops.len());
            found
                .owners
                .extend(ir.preorder(op).into_iter().map(|op| (ir.loc(op).position, number)));
            let is_fill = Structured::of(ir, op)
                .is_some_and(|op| op.inputs(ir).iter().all(|&input| !ir.ty(input).is_shaped()));
            if let Some(node) = earlier.map(|number| &mut found.ops[number]) {
                node.is_fill &= is_fill || ir.results(op).iter().all(|&it| !ir.ty(it).is_shaped());
                continue;
            }
            let line = ir.sources.line_and_column(loc).map_or(0, |place| place.1);
            found.ops.push(SourceOp {
                name: loc.node().unwrap_or(ir.name(op)),
                loc,
                line,
                is_fill,
            });
        }
        found
    }

    /// `nests` has the locations of each nest's ops.
    pub fn parts(&self, nests: &[Vec<Loc>]) -> Vec<Part> {
        let mut parts = Vec::<(BTreeSet<usize>, Vec<usize>)>::new();
        let mut part_of = FxHashMap::default();
        for (nest, locs) in nests.iter().enumerate() {
            let mut ops: BTreeSet<_> =
                locs.iter().filter_map(|loc| self.owners.get(&loc.position).copied()).collect();
            let mut earlier: BTreeSet<_> =
                ops.iter().filter_map(|op| part_of.get(op).copied()).collect();
            let last = parts.len().checked_sub(1).filter(|_| ops.is_empty());
            let part = earlier.pop_last().or(last).unwrap_or(parts.len());
            parts.resize(parts.len().max(part + 1), Default::default());
            let mut nests = vec![nest];
            for other in earlier {
                let (other_ops, other_nests) = std::mem::take(&mut parts[other]);
                ops.extend(other_ops);
                nests.extend(other_nests);
            }
            part_of.extend(ops.iter().filter(|&&op| !self.ops[op].is_fill).map(|&op| (op, part)));
            parts[part].0.extend(ops);
            parts[part].1.extend(nests);
            parts[part].1.sort();
        }
        parts.retain(|part| !part.1.is_empty());
        let named = |ops: BTreeSet<usize>| ops.into_iter().map(|op| self.ops[op].clone()).collect();
        parts.into_iter().map(|(ops, nests)| Part { ops: named(ops), nests }).collect()
    }
}
