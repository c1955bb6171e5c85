//! Gives a group of ops a second version, for the calls in which one of their open extents is small.
//!
//!     y = f(x)   =>   if n <= 64 { y[..min(n, 64)] = f(x[..min(n, 64)]) } else { y = f(x) }
//!
//! The slices take everything, so both versions compute the same. But the first has a bound, and
//! can be vectorized whole.

use rustc_hash::FxHashSet;
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::interfaces::{Structured, is_pure, tied_init};
use tilewright_ir::{DYNAMIC, Ir, Mapping, Mixed, Op, Rewriter, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::refusal::{MAX_SIZE, Refusable, refuse};
use tilewright_transforms::structured::expect_on_tensors;

const VERB: &str = "specialize";

/// For each op of the group, its copy in either version.
pub struct Versions {
    pub bounded: Vec<Op>,
    pub general: Vec<Op>,
}

/// `group[0]` is replaced, and the others, which lead up to it, stay. The extent is that of loop
/// `dim` of `group[member]`.
pub fn specialize(
    rw: &mut Rewriter,
    group: &[Op],
    member: i64,
    dim: i64,
    bound: i64,
) -> Refusable<Versions> {
    let root = group[0];
    for &op in group {
        expect_on_tensors(rw, VERB, op)?;
        if !is_pure(rw, op)
            || rw.parent_block(op) != rw.parent_block(root)
            || rw.is_before(root, op)
        {
            return refuse(
                rw,
                VERB,
                op,
                "it has effects, or does not stand before the target in its block",
                "leave it out",
            );
        }
    }
    let source =
        |op: &Op| Structured(*op).extent_sources(rw).get(usize::try_from(dim).ok()?).copied();
    let source = usize::try_from(member).ok().and_then(|member| source(group.get(member)?));
    let Some((shaped, position)) =
        source.filter(|&(shaped, position)| rw.ty(shaped).shape()[position] == DYNAMIC)
    else {
        return refuse(
            rw,
            VERB,
            root,
            format!("op #{member} has no loop d{dim} of open extent"),
            "name one that has",
        );
    };
    if !(1..=MAX_SIZE).contains(&bound) {
        return refuse(rw, VERB, root, format!("{bound} is no bound"), "give a positive one");
    }

    let equal = equal_dims(rw, group, (shaped, position));
    let extent = emit::dim(rw.before(root), shaped, position);
    let (is_small, types) =
        (emit::compare(rw, extent, CmpIPredicate::Sle, bound), rw.types(rw.results(root)));
    let (mut bounded, mut general) = (Vec::new(), Vec::new());
    let small = |rw: &mut Rewriter| {
        let size = emit::min_of(rw, extent, bound);
        let window = |rw: &mut Rewriter, value: Value, like: Value| {
            let sizes = emit::dims_as_typed(rw, value).into_iter().enumerate();
            let is_open = |dim: usize, whole: Mixed| {
                whole.as_const().is_none() && equal.contains(&(like, dim))
            };
            Window::leading(
                sizes.map(|(dim, whole)| if is_open(dim, whole) { size } else { whole }).collect(),
            )
        };
        let mut mapping = Mapping::new();
        for operand in outer_operands(rw, group)
            .into_iter()
            .filter(|&operand| equal.iter().any(|entry| entry.0 == operand))
        {
            let window = window(rw, operand, operand);
            mapping.insert(operand, emit::slice(rw, operand, &window));
        }
        bounded = copy(rw, group, mapping);
        let results: Vec<_> =
            rw.results(root).iter().copied().zip(rw.results(bounded[0]).to_vec()).collect();
        let whole = |(result, part): (Value, Value)| {
            if !equal.iter().any(|entry| entry.0 == result) {
                return part;
            }
            let destination = destination(rw, group, result);
            let window = window(rw, destination, result);
            emit::insert_slice(rw, part, destination, &window)
        };
        results.into_iter().map(whole).collect()
    };
    let large = |rw: &mut Rewriter| {
        general = copy(rw, group, Mapping::new());
        rw.results(general[0]).to_vec()
    };
    let choice = emit::if_else(rw, is_small, &types, small, large);
    let results = rw.results(choice.0).to_vec();
    rw.replace_op(root, &results);
    Ok(Versions { bounded, general })
}

/// The dimensions of the group's tensors that its loops tie to `first`.
fn equal_dims(ir: &Ir, group: &[Op], first: (Value, usize)) -> FxHashSet<(Value, usize)> {
    let mut loops = Vec::new();
    for &op in group {
        let (maps, inputs) = (Structured(op).maps(ir), Structured(op).inputs(ir).len());
        let values =
            ir.operands(op).iter().zip(&maps).chain(ir.results(op).iter().zip(&maps[inputs..]));
        let values: Vec<_> = values.collect();
        for dim in 0..Structured(op).loop_count(ir) {
            let indexed =
                values.iter().filter_map(|&(&value, map)| Some((value, map.position_of_dim(dim)?)));
            loops.push(indexed.collect::<Vec<_>>());
        }
    }
    let mut equal = FxHashSet::from_iter([first]);
    while let Some(tied) = loops.iter().position(|dims| dims.iter().any(|dim| equal.contains(dim)))
    {
        equal.extend(loops.swap_remove(tied));
    }
    equal
}

fn outer_operands(ir: &Ir, group: &[Op]) -> Vec<Value> {
    let mut outer = Vec::new();
    for &operand in group.iter().flat_map(|&op| ir.operands(op)) {
        if !outer.contains(&operand)
            && ir.defining_op(operand).is_none_or(|op| !group.contains(&op))
        {
            outer.push(operand);
        }
    }
    outer
}

/// The tensor from outside the group that `result` is an update of.
fn destination(ir: &Ir, group: &[Op], mut result: Value) -> Value {
    while let Some((op, init)) =
        ir.defining_op(result).filter(|op| group.contains(op)).zip(tied_init(ir, result))
    {
        result = ir.operand(op, init);
    }
    result
}

/// Copies the ops in the order of the program, and gives the copies in that of `group`.
fn copy(rw: &mut Rewriter, group: &[Op], mut mapping: Mapping) -> Vec<Op> {
    let (mut order, mut copies) = (Vec::from_iter(0..group.len()), group.to_vec());
    order.sort_by(|&a, &b| rw.is_before(group[b], group[a]).cmp(&rw.is_before(group[a], group[b])));
    order.into_iter().for_each(|member| copies[member] = rw.clone_op(group[member], &mut mapping));
    copies
}
