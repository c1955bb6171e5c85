//! Names by which a script finds ops, and fingerprints by which it knows them.
//!
//! [`assign`] calls the ops of a program `matmul0`, `matmul1`, `fill0` and so on. An op that
//! replaces another keeps its label, and others that come of it extend it, as in `matmul1.copy0`.
//! So a change to what one op becomes moves no other op's label.

use rustc_hash::FxHashMap;
use std::fmt::{self, Write};
use tilewright_ir::conventions::IMPLICIT;
use tilewright_ir::dialects::{func, tensor};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Attr, Ir, Op, Rewriter};

const LABEL: &str = "tw.label";

pub fn of(ir: &Ir, op: Op) -> Option<&'static str> {
    ir.discardable_attrs(op).iter().find(|entry| entry.0 == LABEL)?.1.as_str()
}

/// Labels each op within the functions of `root` that may work on a tensor or a buffer.
pub fn assign(rw: &mut Rewriter, root: Op) {
    let mut counts = FxHashMap::<&str, usize>::default();
    let functions = rw.preorder(root).into_iter().filter(|&op| rw.is::<func::Func>(op));
    let ops: Vec<_> = functions.flat_map(|function| rw.preorder(function).split_off(1)).collect();
    for op in ops {
        let takes_shaped = rw.operands(op).iter().any(|&operand| rw.ty(operand).is_shaped());
        if !takes_shaped && rw.regions(op).is_empty() {
            continue;
        }
        // The compiler's own ops depend on its options, and must not move the others' numbers.
        let word = if is_implicit(rw, op) { "implicit" } else { first_word(rw.name(op)) };
        let count = counts.entry(word).or_default();
        rw.set_attr(op, LABEL, Some(Attr::string(&format!("{word}{count}"))));
        *count += 1;
    }
}

/// Labels what a rewrite of a labelled function has left without: the structured ops that were made
/// for an op without a label, which no kernel could name, and the casts, which no tile can pass.
pub fn adopt_orphans(rw: &mut Rewriter, function: Op) {
    let needs_label = |op: Op| Structured::of(rw, op).is_some() || rw.is::<tensor::Cast>(op);
    let (taken, mut orphans) = (index(rw, function), rw.preorder(function));
    orphans.retain(|&op| !taken.is_empty() && of(rw, op).is_none() && needs_label(op));
    let names =
        (0..).map(|number| format!("orphan{number}")).filter(|name| !taken.contains_key(&**name));
    for (op, name) in orphans.into_iter().zip(names) {
        rw.set_attr(op, LABEL, Some(Attr::string(&name)));
    }
}

/// `conv` for `linalg.conv_2d`.
fn first_word(name: &str) -> &str {
    let without_dialect = name.rsplit('.').next().unwrap_or_default();
    let word = without_dialect.split(|c: char| !c.is_ascii_alphabetic()).next();
    word.filter(|word| !word.is_empty()).unwrap_or("op")
}

fn is_implicit(ir: &Ir, op: Op) -> bool {
    ir.attr(op, IMPLICIT).is_some()
}

/// Removes the labels, which would make equal code look different.
pub fn erase(rw: &mut Rewriter, root: Op) {
    for op in rw.preorder(root) {
        if of(rw, op).is_some() {
            rw.set_attr(op, LABEL, None);
        }
    }
}

/// The op of each label within `root`. A tile has the label of its op, which comes first.
pub fn index(ir: &Ir, root: Op) -> FxHashMap<&'static str, Op> {
    ir.preorder(root).into_iter().rev().filter_map(|op| Some((of(ir, op)?, op))).collect()
}

/// Passes the label of an op on to the ops that a rewrite makes of it.
pub struct Heirs {
    label: Option<&'static str>,
    /// How many ops there were before the rewrite.
    mark: usize,
}

impl Heirs {
    pub fn of(ir: &Ir, op: Op) -> Self {
        Self { label: of(ir, op), mark: ir.op_count() }
    }

    /// `successor` gets the label itself, and the other new `linalg` ops extend it by `word`.
    pub fn label(self, rw: &mut Rewriter, successor: Option<Op>, word: &str) {
        let Some(label) = self.label else { return };
        let is_heir = |&op: &Op| {
            rw.kind(op).dialect() == "linalg"
                && rw.operands(op).iter().any(|&operand| rw.ty(operand).is_shaped())
        };
        let others: Vec<_> =
            rw.ops_since(self.mark).filter(is_heir).filter(|&op| Some(op) != successor).collect();
        for (number, op) in others.into_iter().enumerate() {
            rw.set_attr(op, LABEL, Some(Attr::string(&format!("{label}.{word}{number}"))));
        }
        if let Some(successor) = successor {
            rw.set_attr(successor, LABEL, Some(Attr::string(label)));
        }
    }
}

/// Stands for what a schedule depends on: the kinds, types and loops of some ops, and which of them
/// feeds which. The values of constants play no part. Scripts store it, so it must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(ir: &Ir, ops: &[Op]) -> Self {
        let numbers: FxHashMap<_, _> = ops.iter().zip(0..).collect();
        let mut hash = Hasher::default();
        for &op in ops {
            hash.add(ir.name(op));
            for &operand in ir.operands(op) {
                hash.add(ir.ty(operand));
                hash.add(ir.defining_op(operand).and_then(|op| numbers.get(&op)).unwrap_or(&-1));
            }
            let Some(structured) = Structured::of(ir, op) else { continue };
            structured.maps(ir).into_iter().for_each(|map| hash.add(map));
            structured.iterators(ir).into_iter().for_each(|kind| hash.add(kind.name()));
            ir.children(op).for_each(|inner| hash.add(ir.name(inner)));
        }
        Self(std::hash::Hasher::finish(&hash.0))
    }

    /// Of the labelled ops that the user wrote within `root`.
    pub fn of_program(ir: &Ir, root: Op) -> Self {
        let mut ops = ir.preorder(root);
        ops.retain(|&op| of(ir, op).is_some() && !is_implicit(ir, op));
        Self::of(ir, &ops)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Hashes things as MLIR spells them, which is the one form of them that no release changes.
#[derive(Default)]
struct Hasher(fnv::FnvHasher);

impl Hasher {
    fn add(&mut self, item: impl fmt::Display) {
        let _ = write!(self, "{item};");
    }
}

impl Write for Hasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        std::hash::Hasher::write(&mut self.0, text.as_bytes());
        Ok(())
    }
}
