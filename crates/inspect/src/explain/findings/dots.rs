//! Products of narrow elements that do without a dot-product instruction which the CPU has.

use super::{Finding, Kind, Study};
use std::collections::HashSet;
use tilewright_analysis::contraction::Contraction;
use tilewright_extensions::dots::NarrowProduct;
use tilewright_extensions::numerics;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::tw::{Dot, DotKind};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{FloatKind, Ir, Op, Rewriter, Type};
use tilewright_machine::Instructions;

/// An instruction takes two or four products at once, so it saves at least this share.
const SAVED: f64 = 0.5;
const NO_FIX: &str = "none is known";

impl Study<'_> {
    pub fn missed_dots(&mut self, leaves: &[(Op, f64)]) -> Vec<Finding> {
        let lowered = self.lowered.ir;
        let dots =
            lowered.preorder(self.lowered.module).into_iter().filter(|&op| lowered.is::<Dot>(op));
        let served: HashSet<_> = dots.map(|op| self.origins.op(lowered.loc(op))).collect();
        let mut source = self.origins.start.clone();
        numerics::widen_narrow_sums(&mut Rewriter::new(&mut source.ir), source.module);

        let (ir, mut found) = (&source.ir, Vec::new());
        for op in ir.preorder(source.module).into_iter().filter_map(|op| Structured::of(ir, op)) {
            let origin = self.origins.op(ir.loc(op.0));
            let Some(elements) = factor_types(ir, op).filter(|_| !served.contains(&origin)) else {
                continue;
            };
            let Some(kind) = offered(self.machine.instructions, elements) else { continue };
            let own = leaves
                .iter()
                .filter(|leaf| self.origins.op(self.scheduled.ir.loc(leaf.0)) == origin);
            let cycles = SAVED * own.map(|leaf| leaf.1).sum::<f64>();
            let (why, fix) = self.obstacle(ir, op, kind);
            let message = format!(
                "`{}` multiplies `{}` by `{}` without the CPU's dot product, which takes {} pairs in each lane, because {why}.",
                self.origins.name(ir, op.0),
                elements[0],
                elements[1],
                kind.elements_per_word(),
            );
            found.push(Finding::new(Kind::Dot, ir, op.0, cycles, message, fix));
        }
        found
    }

    /// The reason, and the fix.
    fn obstacle(&self, ir: &Ir, op: Structured, kind: DotKind) -> (String, String) {
        let without_fix = |why: &str| (why.to_owned(), NO_FIX.to_owned());
        let Some(product) = NarrowProduct::of(ir, op.0) else {
            return without_fix(&unsuited(ir, op, kind));
        };
        if product.terms < kind.elements_per_word().into() {
            return without_fix(&format!("its sum has only {} neighbouring terms", product.terms));
        }
        match tilewright_autoschedule::best_dot_kind(ir, op.0, &product, self.machine) {
            Some(kind) => {
                let fix = format!(
                    "`transform.tw.dot_products %op {}` before any tiling, as the automatic schedule does",
                    kind.name()
                );
                ("no step asks for it".to_owned(), fix)
            }
            None => (
                "an operand that is no constant is read too seldom to repay packing it into words"
                    .to_owned(),
                format!(
                    "vectorize a multiple of {} terms of the sum in each step, or make the weights constants, which are packed once",
                    kind.elements_per_word()
                ),
            ),
        }
    }
}

/// The elements that the two factors of a product are stored in.
fn factor_types(ir: &Ir, op: Structured) -> Option<[Type; 2]> {
    let product =
        Contraction::product(ir, op).filter(|product| product.multiplication.is_some())?;
    Some([0, 1].map(|side| ir.ty(op.inputs(ir)[product.operands[side].source]).element()))
}

fn offered(instructions: Instructions, elements: [Type; 2]) -> Option<DotKind> {
    let are_within = |bits: u32| {
        elements.iter().all(|ty| ty.is_int() && (8..=bits).contains(&ty.bits().unwrap_or(0)))
    };
    let kinds = [
        (DotKind::S8S8, instructions.signed_byte_dot && are_within(8)),
        (DotKind::U8S8, instructions.mixed_byte_dot && are_within(8)),
        (DotKind::S16, instructions.short_dot && are_within(16)),
        (DotKind::BF16, instructions.bf16_dot && elements == [Type::float(FloatKind::BF16); 2]),
    ];
    kinds.into_iter().find_map(|(kind, suits)| suits.then_some(kind))
}

/// Why `transform.tw.dot_products` does not take `op`.
fn unsuited(ir: &Ir, op: Structured, kind: DotKind) -> String {
    let (sum, extents) = (ir.ty(op.inits(ir)[0]).element(), op.static_extents(ir));
    if !op.is_on_tensors(ir) {
        "it works on buffers, and only tensors are packed into words".to_owned()
    } else if sum != kind.sum_type() {
        format!("it sums in `{sum}`, and the instruction in `{}`", kind.sum_type())
    } else if op.loops_of_type(ir, IteratorType::Reduction).iter().any(|&dim| extents[dim] < 0) {
        "the length of its sum is not fixed".to_owned()
    } else {
        "its factors are more than widened elements less a zero point, or share no plain loop of the sum".to_owned()
    }
}
