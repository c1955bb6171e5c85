//! Merges aligned runs of scalar loads or stores into accesses of up to 128 bits.
//!
//!     a = load x[4i]; b = load x[4i + 1]; ...   =>   v = vector.load x[4i]; a = v[0]; b = v[1]; ...
//!
//! Loads merge wherever they stand, unless a write to their buffer comes between. Stores merge only
//! if they follow each other in order.

use std::collections::BTreeMap;
use tilewright_analysis::memory::Effects;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::{memref, vector};
use tilewright_ir::{AffineExpr, Attr, Block, Ir, Op, Rewriter, Trait, Type, Value};
use tilewright_transforms::emit::{self, Terms};

/// A buffer, and all of an index but the constant in its last dimension.
type Row = (Value, Vec<AffineExpr>);

/// The accesses to one row that can be merged, by that constant.
struct Accesses {
    row: Row,
    ops: BTreeMap<i64, Op>,
}

pub fn widen(rw: &mut Rewriter, function: Op) {
    let regions = rw.preorder(function).into_iter().flat_map(|op| rw.regions(op).to_vec());
    for block in regions.flat_map(|region| rw.blocks(region).to_vec()).collect::<Vec<_>>() {
        for Accesses { ops, .. } in gather(rw, block) {
            let mut next = i64::MIN;
            for (&start, &leader) in &ops {
                let Some(run) = (start >= next).then(|| run_from(rw, &ops, start)).flatten() else {
                    continue;
                };
                next = start + run.len() as i64;
                let alignment = rw.attr(leader, "alignment");
                let wide =
                    if rw.is::<memref::Load>(leader) { load(rw, &run) } else { store(rw, &run) };
                rw.set_attr(wide, "alignment", alignment);
            }
        }
    }
}

fn place(ir: &Ir, terms: &mut Terms, op: Op) -> Option<(Row, i64)> {
    let is_store = ir.is::<memref::Store>(op);
    let (&buffer, indices) = (is_store || ir.is::<memref::Load>(op))
        .then(|| ir.operands(op)[usize::from(is_store)..].split_first())??;
    let fills_bytes =
        ir.ty(buffer).element().bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
    (fills_bytes && ir.ty(buffer).strides_and_offset()?.0.last() == Some(&1)).then_some(())?;
    let mut index: Vec<_> = indices.iter().map(|&index| terms.expr(ir, index)).collect();
    let mut last = Linear::of(index.pop()?)?;
    let constant = std::mem::take(&mut last.constant);
    index.push(last.to_expr());
    Some(((buffer, index), constant))
}

fn gather(ir: &Ir, block: Block) -> Vec<Accesses> {
    let (mut terms, mut closed) = (Terms::default(), Vec::new());
    let (mut loads, mut stores) = (Vec::<Accesses>::new(), None::<Accesses>);
    for op in ir.ops(block).filter(|&op| {
        !ir.regions(op).is_empty()
            || Effects::own(ir, op).touches_memory()
            || ir.name(op) == "cf.assert"
    }) {
        let (found, is_load) = (place(ir, &mut terms, op), ir.is::<memref::Load>(op));
        let effects = Effects::within(ir, op);
        let only_reads = ir.regions(op).is_empty() && ir.has_trait(op, Trait::ReadsMemory);
        // A check may be what makes a later load safe.
        let ends_loads = |open: &mut Accesses| {
            !is_load && (ir.name(op) == "cf.assert" || effects.may_write(ir, open.row.0))
        };
        closed.extend(loads.extract_if(.., ends_loads));
        let ends_stores = |open: &mut Accesses| match &found {
            _ if only_reads => effects.may_read(ir, open.row.0),
            Some((row, at)) => {
                *row != open.row || open.ops.last_key_value().is_none_or(|last| last.0 + 1 != *at)
            }
            _ => true,
        };
        closed.extend(stores.take_if(ends_stores));
        let Some((row, at)) = found else { continue };
        let new = Accesses { row, ops: BTreeMap::new() };
        let open = match loads.iter().position(|open| open.row == new.row) {
            _ if !is_load => stores.get_or_insert(new),
            Some(known) => &mut loads[known],
            None => loads.push_mut(new),
        };
        open.ops.entry(at).or_insert(op);
    }
    closed.into_iter().chain(loads).chain(stores).collect()
}

/// The longest run from `start` that its alignment allows.
fn run_from(ir: &Ir, ops: &BTreeMap<i64, Op>, start: i64) -> Option<Vec<Op>> {
    let leader = ops[&start];
    let bytes =
        ir.ty(ir.results(leader).first().copied().unwrap_or(ir.operand(leader, 0))).bytes()? as i64;
    let most = ir.attr(leader, "alignment").and_then(Attr::as_int)?.min(super::VECTOR_BYTES as i64)
        / bytes;
    let lengths = std::iter::successors(Some(most), |length| Some(length / 2))
        .take_while(|&length| length > 1);
    lengths
        .into_iter()
        .find_map(|length| (start..start + length).map(|at| ops.get(&at).copied()).collect())
}

fn load(rw: &mut Rewriter, run: &[Op]) -> Op {
    let lane =
        (0..run.len()).reduce(|a, b| if rw.is_before(run[a], run[b]) { a } else { b }).unwrap_or(0);
    let first = memref::Load(run[lane]);
    let (buffer, mut indices, element) =
        (first.memref(rw), first.indices(rw).to_vec(), rw.ty(first.result(rw)));
    if let Some(last) = indices.last_mut() {
        let start = emit::sub(rw.before(first.0), *last, lane as i64);
        *last = emit::value(rw, start);
    }
    let wide =
        vector::Load::build(rw, Type::vector(&[run.len() as i64], element), buffer, &indices);
    for (&narrow, lane) in run.iter().zip(0..) {
        let vector = wide.result(rw);
        let value =
            vector::Extract::build(rw.before(narrow), element, vector, &[], &[lane]).result(rw);
        rw.replace_op(narrow, &[value]);
    }
    wide.0
}

fn store(rw: &mut Rewriter, run: &[Op]) -> Op {
    let first = memref::Store(run[0]);
    let (buffer, indices) = (first.memref(rw), first.indices(rw).to_vec());
    let values: Vec<_> = run.iter().map(|&op| memref::Store(op).value(rw)).collect();
    let ty = Type::vector(&[run.len() as i64], rw.ty(values[0]));
    let vector = vector::FromElements::build(rw.before(run[run.len() - 1]), ty, &values).dest(rw);
    let wide = vector::Store::build(rw, vector, buffer, &indices);
    run.iter().for_each(|&narrow| rw.erase(narrow));
    wide.0
}
