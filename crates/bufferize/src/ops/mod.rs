//! The rule of each op that works on tensors.

mod control;
mod destination;
mod function;
mod layouts;
mod memory;
mod rotation;
mod views;

use tilewright_ir::dialects::{
    affine, arith, bufferization, cf, func, linalg, memref, scf, tensor, tt, vector,
};
use tilewright_ir::interfaces::{Loop, Structured, trip_count};
use tilewright_ir::{Ir, Op, OpKind, Trait};

pub(super) use self::function::{ACCESS, LAYOUT, summary_of_declaration};
pub(super) use self::memory::Globals;
pub(super) use self::views::window_of;
use super::Options;
use super::interface::{Repetition, Rule};

static RULES: &[(OpKind, Rule)] = &[
    (tensor::Cast::KIND, views::CAST),
    (tensor::CollapseShape::KIND, views::COLLAPSE),
    (tensor::ExpandShape::KIND, views::EXPAND),
    (tensor::Reshape::KIND, views::RESHAPE),
    (tensor::ExtractSlice::KIND, views::EXTRACT_SLICE),
    (tensor::Dim::KIND, views::DIM),
    (tensor::Rank::KIND, views::RANK),
    (tensor::Extract::KIND, destination::EXTRACT),
    (tensor::Insert::KIND, destination::INSERT),
    (tensor::InsertSlice::KIND, destination::INSERT_SLICE),
    (tensor::ParallelInsertSlice::KIND, destination::INSERT_SLICE),
    (linalg::Softmax::KIND, destination::SOFTMAX),
    (vector::TransferRead::KIND, destination::TRANSFER_READ),
    (vector::TransferWrite::KIND, destination::TRANSFER_WRITE),
    (vector::Gather::KIND, destination::GATHER),
    (vector::Scatter::KIND, destination::SCATTER),
    (bufferization::MaterializeInDestination::KIND, destination::MATERIALIZE),
    (tensor::Empty::KIND, memory::EMPTY),
    (tensor::Concat::KIND, memory::DECOMPOSED),
    (tensor::FromElements::KIND, memory::DECOMPOSED),
    (tensor::Generate::KIND, memory::DECOMPOSED),
    (tensor::Pad::KIND, memory::DECOMPOSED),
    (tensor::Splat::KIND, memory::DECOMPOSED),
    (arith::Constant::KIND, memory::CONSTANT),
    (bufferization::AllocTensor::KIND, memory::ALLOC_TENSOR),
    (bufferization::DeallocTensor::KIND, memory::DEALLOC_TENSOR),
    (bufferization::ToBuffer::KIND, memory::TO_BUFFER),
    (bufferization::ToTensor::KIND, memory::TO_TENSOR),
    (scf::For::KIND, control::LOOP),
    (scf::Forall::KIND, control::FORALL),
    (affine::For::KIND, control::LOOP),
    (scf::While::KIND, control::WHILE),
    (cf::Br::KIND, control::BRANCH),
    (cf::CondBr::KIND, control::BRANCH),
    (cf::Switch::KIND, control::BRANCH),
    (func::Func::KIND, function::FUNCTION),
    (func::Call::KIND, function::CALL),
    (tt::Empty::KIND, memory::EMPTY),
    (tt::D2mEmpty::KIND, memory::EMPTY),
    (tt::Constant::KIND, memory::CONSTANT),
    (tt::Generic::KIND, layouts::GENERIC),
];

/// The ops that run at most one of their regions, once, and give what that yields.
static CHOICES: &[OpKind] = &[
    scf::If::KIND,
    scf::IndexSwitch::KIND,
    scf::ExecuteRegion::KIND,
    affine::If::KIND,
    memref::AllocaScope::KIND,
    vector::Mask::KIND,
];

pub(super) fn rule_of(ir: &Ir, op: Op, options: &Options) -> Option<Rule> {
    let kind = ir.kind(op);
    if options.excludes(ir, op) && kind != bufferization::ToTensor::KIND {
        return None;
    }
    if let Some(row) = RULES.iter().find(|row| row.0 == kind) {
        Some(row.1)
    } else if Structured::of(ir, op).is_some() {
        Some(destination::STRUCTURED)
    } else if tt::MOVES.contains(&kind) {
        Some(layouts::MOVE)
    } else if tt::is_view(ir, op) {
        Some(layouts::VIEW)
    } else if CHOICES.contains(&kind) {
        Some(control::CHOICE)
    } else if let Some(select) = ir.view::<arith::Select>(op) {
        (!ir.ty(select.condition(ir)).is_shaped()).then_some(control::SELECT)
    } else if ir.has_trait(op, Trait::Terminator) {
        let parent = ir.parent_op(op)?;
        rule_of(ir, parent, options)?;
        Some(if CHOICES.contains(&ir.kind(parent)) { control::CHOSEN } else { control::HANDED_ON })
    } else {
        None
    }
}

pub(super) fn touches_tensors(ir: &Ir, op: Op) -> bool {
    let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
    let values =
        blocks.flat_map(|&block| ir.arguments(block)).chain(ir.operands(op)).chain(ir.results(op));
    let signature =
        ir.view::<func::Func>(op).and_then(|function| function.function_type(ir).signature());
    let declared = signature.into_iter().flat_map(|(inputs, results)| inputs.iter().chain(results));
    values.map(|&value| ir.ty(value)).chain(declared.copied()).any(|ty| ty.is_tensor())
}

pub(super) fn repetition(ir: &Ir, op: Op) -> Repetition {
    let has_plain_regions = ir.regions(op).iter().all(|&region| ir.blocks(region).len() < 2);
    if has_plain_regions && (CHOICES.contains(&ir.kind(op)) || ir.is::<scf::InParallel>(op)) {
        return Repetition::Once;
    }
    if ![scf::Forall::KIND, scf::Parallel::KIND, affine::Parallel::KIND].contains(&ir.kind(op)) {
        return Repetition::Sequential;
    }
    let ranges = Loop::of(ir, op).and_then(|parallel| parallel.ranges(ir));
    let runs_once = ranges.is_some_and(|ranges| {
        ranges.into_iter().all(|range| matches!(trip_count(range), Some(0..=1)))
    });
    if runs_once { Repetition::Once } else { Repetition::Parallel }
}
