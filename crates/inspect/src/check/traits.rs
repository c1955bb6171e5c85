//! What a program and its script show without running: which data suits them, and how they round.

use std::collections::BTreeSet;
use tilewright_driver::Step;
use tilewright_ir::dialects::arith::FastMath;
use tilewright_ir::dialects::scf;
use tilewright_ir::interfaces::{Loop, SymbolTables, constant_attr};
use tilewright_ir::{Attr, Ir, Loc, Op, Trait};

/// The steps that ran, and what they ask of the data.
#[derive(Default)]
pub struct Script {
    pub steps: Vec<(&'static str, Loc)>,
    pub has_winograd: bool,
    pub has_unguarded_winograd: bool,
    pub largest_tile: i64,
    /// The last step that makes ops, before any makes one of the `gpu` dialect. Zero if none does.
    pub steps_without_gpu: usize,
    /// The ops that there were after the last step.
    op_count: Option<usize>,
    has_gpu_op: bool,
}

impl Script {
    pub fn record(&mut self, step: &Step) {
        let ir = step.ir;
        let made =
            self.op_count.replace(ir.op_count()).map(|count| Vec::from_iter(ir.ops_since(count)));
        self.has_gpu_op |= made.iter().flatten().any(|&op| ir.kind(op).dialect() == "gpu");
        if !self.has_gpu_op && made.is_some_and(|made| !made.is_empty()) {
            self.steps_without_gpu = self.steps.len() + 1;
        }
        self.steps.push((ir.name(step.op), ir.loc(step.op)));
        for op in ir.preorder(step.op) {
            let is_winograd = ir.name(op).contains("winograd");
            self.has_winograd |= is_winograd;
            self.has_unguarded_winograd |= is_winograd && ir.attr(op, "max_ratio").is_none();
            let fields = ir.kind(op).attrs.iter().zip(ir.properties(op));
            let lists = fields.filter(|field| field.0.name.contains("sizes"));
            let sizes = lists.filter_map(|field| (*field.1)?.as_dense_array()).flatten();
            self.largest_tile = sizes.copied().fold(self.largest_tile, i64::max);
        }
    }
}

/// The ops on floats that give whole numbers for whole numbers.
const EXACT_OPS: [&str; 15] = [
    "addf", "subf", "mulf", "negf", "fma", "absf", "maximumf", "minimumf", "maxnumf", "minnumf",
    "select", "extf", "truncf", "sitofp", "uitofp",
];

const ADDING_OPS: [&str; 4] = ["arith.addf", "arith.subf", "math.fma", "vector.fma"];

pub struct Arithmetic {
    /// The bits of precision of the coarsest float type that is computed in.
    pub precision: u32,
    /// Those of the coarsest type that a running sum is rounded to. Within one op, that is `f32` at
    /// least, but a loop around the op rounds in each iteration.
    pub sum_precision: u32,
    /// Whether whole numbers give whole numbers, so that short sums of them do not round at all.
    pub is_exact: bool,
    /// Why NaN and infinity may not be given, if so.
    pub needs_finite: Option<&'static str>,
    pub has_winograd: bool,
    /// Whether an index may come from the contents of an array.
    pub has_computed_indices: bool,
}

impl Arithmetic {
    /// Of the functions, each in its own program, and of all that they call.
    pub fn of(functions: [(&Ir, Op); 2], script: &Script) -> Self {
        let mut found = Self {
            precision: f64::MANTISSA_DIGITS,
            sum_precision: f64::MANTISSA_DIGITS,
            is_exact: true,
            needs_finite: None,
            has_winograd: script.has_unguarded_winograd,
            has_computed_indices: false,
        };
        for (ir, function) in functions {
            let (mut pending, mut seen) = (vec![function], BTreeSet::from([function]));
            let mut symbols = SymbolTables::default();
            while let Some(function) = pending.pop() {
                for op in ir.preorder(function) {
                    found.add(ir, op);
                    let names = ir
                        .properties(op)
                        .iter()
                        .flatten()
                        .filter(|name| name.as_symbol().is_some());
                    let named = names.filter_map(|&name| symbols.resolve(ir, op, name));
                    pending.extend(named.filter(|&callee| seen.insert(callee)));
                }
            }
        }
        if found.has_winograd {
            found.needs_finite = Some("Winograd holds for finite inputs only");
        }
        found.has_winograd |= script.has_winograd;
        found.is_exact &= !found.has_winograd;
        found
    }

    fn add(&mut self, ir: &Ir, op: Op) {
        let name = ir.name(op).split_once('.').map_or("", |name| name.1);
        let flags = ir.attr(op, "fastmath").and_then(|flags| FastMath::DEF.value_of(flags));
        if flags
            .is_some_and(|flags| flags & (FastMath::NNAN.number() | FastMath::NINF.number()) != 0)
        {
            self.needs_finite = Some("a `fastmath` flag rules them out");
        }
        if name.starts_with("fpto") {
            self.needs_finite = Some("a float is converted to an integer");
            self.has_computed_indices = true;
        }
        self.has_winograd |= name.contains("winograd");
        let types = || ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
        self.has_computed_indices |=
            types().any(|ty| ty.is_shaped() && !ty.is_vector() && ty.element().is_int_or_index());
        // What an op computes in is the type of its result, or else of its last operand.
        let Some(float) = types().next_back().and_then(|ty| ty.element().float_kind()) else {
            return;
        };
        if let Some(constant) = ir.results(op).first().and_then(|&value| constant_attr(ir, value)) {
            let number = constant.as_uniform().and_then(Attr::as_float);
            let is_whole = number.is_some_and(|number| number == number.round());
            self.is_exact &= is_whole || name == "poison";
        } else if ir.has_trait(op, Trait::Elementwise) || matches!(name, "softmax" | "get_global") {
            self.is_exact &= EXACT_OPS.contains(&name);
            if !matches!(name, "select" | "negf") {
                self.rounds_to(ir, op, float.precision());
            }
        } else if ir.attr(op, "kind").is_some() && ir.kind(op).dialect() == "vector" {
            self.rounds_to(ir, op, float.precision());
        }
    }

    fn rounds_to(&mut self, ir: &Ir, op: Op, precision: u32) {
        self.precision = self.precision.min(precision);
        let adds = ADDING_OPS.contains(&ir.name(op)) || ir.attr(op, "kind").is_some();
        // The iterations of a `forall` share no sum.
        let is_sequential =
            |outer: Op| Loop::of(ir, outer).is_some() && !ir.is::<scf::Forall>(outer);
        let of_sum = match adds && ir.ancestors(op).any(is_sequential) {
            true => precision,
            false => precision.max(f32::MANTISSA_DIGITS),
        };
        self.sum_precision = self.sum_precision.min(of_sum);
    }
}
