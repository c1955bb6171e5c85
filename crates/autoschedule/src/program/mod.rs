//! The decisions about a program as a whole, which come before it is cut into kernels.

mod dots;
mod layouts;
mod masks;
mod winograd;

pub use dots::best_kind as best_dot_kind;
pub use layouts::usual_layout;
pub use winograd::usual_winograd_tile;

use crate::{Choices, Machine, Target};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use tilewright_extensions::dots::{NarrowProduct, keep_narrow, store_in_halves};
use tilewright_extensions::graph::{Layout, Reach, Site, arrange};
use tilewright_extensions::labels::{self, Fingerprint};
use tilewright_extensions::masked::MaskedAttention;
use tilewright_extensions::winograd::WinogradPlan;
use tilewright_extensions::{composites, numerics, open_sizes, regular};
use tilewright_ir::dialects::tw::DotKind;
use tilewright_ir::{Op, Rewriter};

/// Winograd's error is about 2e-6 of a tile's largest input, and so 1e-4 of any window's at worst.
const WINOGRAD_MAX_RATIO: i64 = 32;

#[derive(Clone, Debug)]
pub enum ProgramStep {
    Label(Fingerprint),
    WidenSums,
    Expand,
    FoldSizes,
    Regularize,
    Winograd { labels: Vec<&'static str>, tile: i64, max_ratio: i64 },
    StoreHalves { labels: Vec<&'static str>, input: usize },
    KeepNarrow { labels: Vec<&'static str>, inputs: Vec<usize> },
    DotProducts { labels: Vec<&'static str>, kind: DotKind },
    Layout { labels: Vec<&'static str>, layout: Layout },
    Arrange,
    SkipMasked { labels: Vec<&'static str>, rows: i64 },
}

/// Applies the steps that change something, and lists them.
pub fn decide(
    rw: &mut Rewriter,
    module: Op,
    target: &Target,
    choices: &mut Choices,
) -> Vec<ProgramStep> {
    labels::assign(rw, module);
    let mut steps = vec![ProgramStep::Label(Fingerprint::of_program(rw, module))];
    if numerics::widen_narrow_sums(rw, module) {
        steps.push(ProgramStep::WidenSums);
    }
    if composites::expand_composites(rw, module) {
        steps.push(ProgramStep::Expand);
    }
    if let Target::Cpu(machine) = target {
        if open_sizes::fold(rw, module) {
            steps.push(ProgramStep::FoldSizes);
        }
        if regular::regularize(rw, module) {
            steps.push(ProgramStep::Regularize);
        }
        steps.extend(store_weights_in_halves(rw, module));
        steps.extend(keep_inputs_narrow(rw, module, machine));
        steps.extend(use_dot_products(rw, module, machine));
        if !machine.strict_float {
            steps.extend(use_winograd(rw, module, choices));
        }
        steps.extend(lay_out(rw, module, machine));
        steps.extend(skip_masked(rw, module, choices));
    }
    steps
}

fn store_weights_in_halves(rw: &mut Rewriter, module: Op) -> Vec<ProgramStep> {
    let labelled = |(op, input): (Op, usize)| Some((input, (labels::of(rw, op)?, op)));
    let chosen = dots::weights_to_halve(rw, module).into_iter().filter_map(labelled).collect();
    let mut steps = Vec::new();
    for (input, products) in by_decision(chosen) {
        let changed = products.into_iter().filter(|&(_, op)| store_in_halves(rw, op, input));
        steps.push(ProgramStep::StoreHalves {
            labels: changed.map(|(label, _)| label).collect(),
            input,
        });
    }
    steps
}

fn keep_inputs_narrow(rw: &mut Rewriter, module: Op, machine: &Machine) -> Vec<ProgramStep> {
    let choose =
        |op: Op| Some((dots::inputs_to_keep_narrow(rw, op, machine)?, (labels::of(rw, op)?, op)));
    let mut steps = Vec::new();
    for (inputs, products) in
        by_decision(rw.postorder(module).into_iter().filter_map(choose).collect())
    {
        let changed = products.into_iter().filter(|&(_, op)| keep_narrow(rw, op, &inputs));
        let labels: Vec<_> = changed.map(|(label, _)| label).collect();
        steps.extend((!labels.is_empty()).then_some(ProgramStep::KeepNarrow { labels, inputs }));
    }
    steps
}

fn use_dot_products(rw: &mut Rewriter, module: Op, machine: &Machine) -> Vec<ProgramStep> {
    let choose = |op: Op| {
        let kind = dots::best_kind(rw, op, &NarrowProduct::of(rw, op)?, machine)?;
        Some((kind, (labels::of(rw, op)?, op)))
    };
    let mut steps = Vec::new();
    for (kind, products) in
        by_decision(rw.postorder(module).into_iter().filter_map(choose).collect())
    {
        let (labels, ops): (_, Vec<_>) = products.into_iter().unzip();
        ops.into_iter()
            .for_each(|op| NarrowProduct::of(rw, op).expect("it was one").apply(rw, kind));
        steps.push(ProgramStep::DotProducts { labels, kind });
    }
    steps
}

fn use_winograd(rw: &mut Rewriter, module: Op, choices: &mut Choices) -> Vec<ProgramStep> {
    let mut chosen = Vec::new();
    for op in rw.postorder(module) {
        let Some((plan, label)) = WinogradPlan::of(rw, op).zip(labels::of(rw, op)) else {
            continue;
        };
        let Some(usual) = winograd::best_tile(rw, op, &plan) else { continue };
        let candidates = WinogradPlan::TILES.into_iter().chain([0]);
        let tile = choices.pick(format!("{label}.winograd"), usual, candidates);
        chosen.extend((tile > 0).then_some((tile, (label, op))));
    }
    let mut steps = Vec::new();
    for (tile, convolutions) in by_decision(chosen) {
        let (labels, ops): (_, Vec<_>) = convolutions.into_iter().unzip();
        for op in ops {
            let plan = WinogradPlan::of(rw, op).expect("it had one");
            plan.apply(rw, tile, Some(WINOGRAD_MAX_RATIO));
        }
        steps.push(ProgramStep::Winograd { labels, tile, max_ratio: WINOGRAD_MAX_RATIO });
    }
    steps
}

fn skip_masked(rw: &mut Rewriter, module: Op, choices: &mut Choices) -> Vec<ProgramStep> {
    let mut choose = |op: Op| {
        let (label, attention) = (labels::of(rw, op)?, MaskedAttention::of(rw, op)?);
        let usual = masks::block_rows(rw, &attention)?;
        let rows = choices.pick(format!("{label}.masked_rows"), usual, [0, 64, 128, 256, 512]);
        (rows > 0).then_some((rows, (label, op)))
    };
    let chosen = rw.postorder(module).into_iter().filter_map(&mut choose).collect();
    let mut steps = Vec::new();
    for (rows, products) in by_decision(chosen) {
        let (labels, ops): (_, Vec<_>) = products.into_iter().unzip();
        for op in ops {
            // The product that ends one attention may be the one that starts the next.
            let attention = (!rw.is_erased(op)).then(|| MaskedAttention::of(rw, op)).flatten();
            attention.inspect(|attention| attention.skip_shut_columns(rw, rows));
        }
        steps.push(ProgramStep::SkipMasked { labels, rows });
    }
    steps
}

/// Arranges the program, unless that would only drop dimensions of size one.
fn lay_out(rw: &mut Rewriter, module: Op, machine: &Machine) -> Vec<ProgramStep> {
    let (mut arranged, mut chosen) = (rw.ir_mut().clone(), Vec::new());
    let mut choose = |site: &Site| {
        let (plain, layout) =
            (site.plain_layout(), layouts::best_layout(site, machine.panel_bytes()));
        let Some(label) = labels::of(site.ir, site.op.0) else { return plain };
        chosen.extend((layout != plain).then(|| (layout.clone(), label)));
        layout
    };
    if !arrange(&mut Rewriter::new(&mut arranged), module, Reach::Throughout, &mut choose) {
        return Vec::new();
    }
    *rw.ir_mut() = arranged;
    let layouts = by_decision(chosen).into_iter();
    let layouts = layouts.map(|(layout, labels)| ProgramStep::Layout { labels, layout });
    layouts.chain([ProgramStep::Arrange]).collect()
}

/// Each decision, in the order in which it was first taken, with all that it was taken for.
fn by_decision<D: Clone + Eq + Hash, T>(chosen: Vec<(D, T)>) -> Vec<(D, Vec<T>)> {
    let (mut groups, mut numbers) = (Vec::<(D, Vec<T>)>::new(), FxHashMap::default());
    for (decision, subject) in chosen {
        let number = *numbers.entry(decision.clone()).or_insert(groups.len());
        if number == groups.len() {
            groups.push((decision, Vec::new()));
        }
        groups[number].1.push(subject);
    }
    groups
}
