//! Fits a tile of accumulators to the machine's registers.
//!
//!     for k (6 x 8 pieces)   =>   for k (6 x 2 pieces), four times
//!
//! A loop that only computes may run once for each part of what it carries. So one schedule with a
//! tile for 32 wide registers also runs without spills on 16 narrow ones.

use super::pieces::CarriedTiles;
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::scf;
use tilewright_ir::interfaces::only_reads;
use tilewright_ir::{Ir, Mapping, Op, Rewriter, Value, ValueDef};
use tilewright_machine::Machine;

/// Copying a loop more often than this costs more in compile time than it gains.
const MAX_PARTS: usize = 16;

/// The rows and columns of a part. A step loads the less, the squarer the part is.
fn part_shape(rows: usize, columns: usize, machine: &Machine) -> (usize, usize) {
    if machine.spare_registers(rows as i64, columns as i64).is_some() {
        return (rows, columns);
    }
    let shapes = (1..=rows).flat_map(|r| (1..=columns).map(move |c| (r, c)));
    let fitting = shapes.filter(|&(r, c)| machine.holds_tile(r as i64, c as i64));
    let loads =
        |&(r, c): &(usize, usize)| (rows * columns.div_ceil(c) + columns * rows.div_ceil(r), r * c);
    fitting.min_by_key(loads).unwrap_or((rows, columns))
}

pub fn fit_to_registers(rw: &mut Rewriter, function: Op, tiles: &CarriedTiles, machine: &Machine) {
    for op in rw.preorder(function) {
        let Some(&(first, rows, columns)) = tiles.get(&op).filter(|_| !rw.is_erased(op)) else {
            continue;
        };
        let (part_rows, part_columns) = part_shape(rows, columns, machine);
        let parts = rows.div_ceil(part_rows) * columns.div_ceil(part_columns);
        if !(2..=MAX_PARTS).contains(&parts) || !only_reads(rw, op) {
            continue;
        }
        let part_of =
            |position: usize| match position.checked_sub(first).filter(|&at| at < rows * columns) {
                Some(at) => {
                    at % columns / part_columns * rows.div_ceil(part_rows)
                        + at / columns / part_rows
                }
                None => 0,
            };
        let results = rw.results(op).to_vec();
        let members = |part| {
            results
                .iter()
                .enumerate()
                .filter(move |&(at, _)| part_of(at) == part)
                .map(|entry| *entry.1)
        };
        let wanted: Vec<Vec<_>> = (0..parts)
            .map(|part| members(part).filter(|&value| rw.is_used(value)).collect())
            .collect();
        let slices: Vec<_> = wanted.iter().map(|wanted| needed_for(rw, op, wanted)).collect();
        let carried = |slice: &FxHashSet<Value>| {
            results.iter().filter(|result| slice.contains(result)).count()
        };
        if slices.iter().map(carried).sum::<usize>() > results.len() + parts {
            continue;
        }
        for (wanted, slice) in wanted.iter().zip(&slices).filter(|entry| !entry.0.is_empty()) {
            let mut mapping = Mapping::new();
            clone_needed(rw.before(op), op, slice, &mut mapping);
            wanted.iter().for_each(|&result| rw.replace_uses(result, mapping.get(result)));
        }
        rw.erase(op);
    }
}

/// The values of `root` that `wanted` depend on. A carried value counts with its loop's result.
fn needed_for(ir: &Ir, root: Op, wanted: &[Value]) -> FxHashSet<Value> {
    let (mut needed, mut pending) = (FxHashSet::default(), wanted.to_vec());
    while let Some(value) = pending.pop() {
        let is_ours = ir.defining_op(value) == Some(root) || ir.is_defined_inside(value, root);
        if !is_ours || !needed.insert(value) {
            continue;
        }
        match ir.def(value) {
            ValueDef::Result(op, at) if ir.is::<scf::For>(op) => {
                pending.extend(&ir.operands(op)[..3]);
                pending.extend([
                    ir.operand(op, 3 + at as usize),
                    ir.yielded(ir.body(op))[at as usize],
                ]);
            }
            ValueDef::Result(op, _) => {
                pending.extend(ir.operands(op).iter().copied().chain(ir.captured_values(op)))
            }
            ValueDef::Argument(block, at) => {
                pending.extend(
                    ir.block_owner(block)
                        .zip(at.checked_sub(1))
                        .map(|(op, at)| ir.result(op, at as usize)),
                );
            }
        }
    }
    needed
}

fn clone_needed(rw: &mut Rewriter, op: Op, needed: &FxHashSet<Value>, mapping: &mut Mapping) {
    let kept: Vec<_> =
        (0..rw.results(op).len()).filter(|&at| needed.contains(&rw.result(op, at))).collect();
    if kept.is_empty() {
        return;
    }
    let Some(looped) = rw.view::<scf::For>(op) else {
        rw.clone_op(op, mapping);
        return;
    };
    let pick = |values: &[Value]| kept.iter().map(|&at| values[at]).collect::<Vec<_>>();
    let (body, bounds) = (rw.body(op), mapping.get_all(&rw.operands(op)[..3]));
    let (range, inits) = (
        tilewright_transforms::emit::Range::new(bounds[0], bounds[1], bounds[2]),
        mapping.get_all(&pick(looped.init_args(rw))),
    );
    let copy = tilewright_transforms::emit::for_loop(rw, range, &inits, |rw, index, carried| {
        mapping.insert(rw.arguments(body)[0], index);
        mapping.insert_all(&pick(&rw.arguments(body)[1..]), carried);
        rw.ops(body)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|inner| clone_needed(rw, inner, needed, mapping));
        mapping.get_all(&pick(rw.yielded(body)))
    });
    copy.set_unsigned_cmp(rw, looped.unsigned_cmp(rw));
    mapping.insert_all(&pick(rw.results(op)), rw.results(copy.0));
}

#[cfg(test)]
mod tests {
    use super::part_shape;
    use tilewright_machine::{Host, Target};

    #[test]
    fn a_tile_is_split_only_where_it_would_spill() {
        let host =
            Host { triple: "x86_64-linux".into(), cpu: String::new(), features: String::new() };
        let machine = |cpu| Target::new(&host, None, Some(cpu)).unwrap().machine(1);
        let (wide, narrow) = (machine("x86-64-v4"), machine("x86-64-v3"));
        assert_eq!(part_shape(6, 4, &wide), (6, 4));
        assert_eq!(part_shape(6, 2, &narrow), (6, 2));
        assert_eq!(part_shape(4, 3, &narrow), (4, 3));
        assert_eq!(part_shape(6, 8, &narrow), (6, 2));
    }
}
