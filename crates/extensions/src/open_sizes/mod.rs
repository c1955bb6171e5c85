//! Sizes that are not known until a call, as expressions in those of the arguments.
//!
//! `facts` works the expressions out, and `values` computes them. [`fold`] uses both to clear away
//! what importers wrap around open sizes, so that such a program looks like one with fixed sizes.

mod broadcasts;
mod facts;
mod likely;
mod polynomial;
mod values;

pub use likely::LikelySizes;
pub(crate) use polynomial::Polynomial;
pub(crate) use values::Values;

use facts::{Origin, Requirement};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::{cf, func, tensor};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Block, DYNAMIC, Ir, Mapping, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::{emit, simplify};

/// In each function within `root` that has open sizes:
///
/// - equal sizes become one value, which is computed once;
/// - each fact about them is checked once, as early as it can be;
/// - a `tensor.reshape` to known sizes becomes a collapse and an expansion;
/// - a lookup that only follows the loops becomes an input.
///
/// Says whether there was such a function.
pub fn fold(rw: &mut Rewriter, root: Op) -> bool {
    let blocks: Vec<_> = rw.preorder(root).into_iter().filter_map(|op| open_body(rw, op)).collect();
    for &block in &blocks {
        fold_block(rw, block);
        simplify::dce(rw, rw.block_owner(block).expect("a function's body"));
    }
    !blocks.is_empty()
}

/// The one block of a function in which a tensor has an open size.
pub(crate) fn open_body(ir: &Ir, op: Op) -> Option<Block> {
    let &[block] = ir.blocks(ir.view::<func::Func>(op)?.body(ir)) else { return None };
    has_open_sizes(ir, block).then_some(block)
}

pub(crate) fn has_open_sizes(ir: &Ir, block: Block) -> bool {
    let is_open =
        |&value: &Value| ir.ty(value).is_tensor() && ir.ty(value).shape().contains(&DYNAMIC);
    let mut values = ir.arguments(block).iter().chain(ir.ops(block).flat_map(|op| ir.results(op)));
    values.any(is_open)
}

fn fold_block(rw: &mut Rewriter, block: Block) {
    let (ops, first_new) = (rw.ops(block).collect::<Vec<_>>(), rw.op_count());
    let mut values = Values::new(rw, block);
    let structured = ops.iter().filter_map(|&op| Structured::of(rw, op));
    let lookups: Vec<_> =
        structured.map(|op| (op, broadcasts::plain_lookups(rw, &values.facts, op))).collect();

    let checked = check_once(rw, &mut values);
    for value in std::mem::take(&mut values.facts.evaluated) {
        let Some(number) = values.facts.number(value).filter(|_| rw.is_used(value)) else {
            continue;
        };
        let origin = number.as_symbol().map(|symbol| values.facts.origin(symbol));
        if !matches!(origin, Some(&Origin::Value(own)) if own == value) {
            let new = values.get(rw, &number, rw.ty(value));
            rw.replace_uses_if(value, new, |_, at| at.op.index() < first_new);
        }
    }
    let reshapes = ops.iter().filter_map(|&op| rw.view::<tensor::Reshape>(op)).collect::<Vec<_>>();
    let reshaped: Vec<_> = reshapes
        .into_iter()
        .filter_map(|op| Some((op, sizes_of(rw, &mut values, op.0)?)))
        .collect();

    // Only now does anything go, since the facts name ops and values.
    reshaped.into_iter().for_each(|(op, sizes)| collapse_and_expand(rw, op, &sizes));
    checked.into_iter().for_each(|op| rw.erase(op));
    for (op, lookups) in lookups.into_iter().filter(|entry| !entry.1.is_empty()) {
        broadcasts::read_as_inputs(rw, op, &lookups);
    }
}

/// Asserts each requirement once, early, and gives the assertions that are then not needed.
fn check_once(rw: &mut Rewriter, values: &mut Values) -> Vec<Op> {
    let (mut needless, mut conditions, mut divisors) =
        (Vec::new(), FxHashSet::default(), FxHashSet::default());
    for (op, requirement) in std::mem::take(&mut values.facts.requirements) {
        rw.loc = rw.loc(op);
        match requirement {
            Requirement::Holds(condition) if condition.as_const() == Some(0) => {}
            Requirement::Holds(condition) => {
                if condition.as_const().is_none() && conditions.insert(condition.clone()) {
                    let holds = values.get(rw, &condition, Type::bool());
                    let mut mapping = Mapping::of(rw.operands(op), &[holds]);
                    values.early(rw, &[holds], |rw| rw.clone_op(op, &mut mapping));
                }
                needless.push(op);
            }
            Requirement::Divisor(divisor) if divisors.insert(divisor.clone()) => {
                let divisor = values.get(rw, &divisor, Type::index());
                values.early(rw, &[divisor], |rw| {
                    let is_nonzero = emit::compare(rw, divisor, CmpIPredicate::Ne, 0);
                    cf::Assert::build(rw, is_nonzero, "division by zero");
                });
            }
            Requirement::Divisor(_) => {}
        }
    }
    needless
}

/// The sizes of the result of a reshape whose shape is a list of known numbers.
fn sizes_of(rw: &mut Rewriter, values: &mut Values, reshape: Op) -> Option<Vec<Mixed>> {
    let (source, result) = (rw.operand(reshape, 0), rw.result(reshape, 0));
    let is_ranked = |value: Value| !rw.ty(value).is_unranked() && rw.ty(value).rank() > 0;
    let has_list = rw.defined_by::<tensor::FromElements>(rw.operand(reshape, 1)).is_some();
    if !is_ranked(source) || !is_ranked(result) || !has_list {
        return None;
    }
    let sizes: Vec<_> = (0..rw.ty(result).rank())
        .map(|dim| values.facts.size(rw, result, dim))
        .collect::<Option<_>>()?;
    let is_own = |size: &Polynomial| {
        size.symbols().any(|symbol| matches!(values.facts.origin(symbol), &Origin::Size { of, .. } if of == result))
    };
    if sizes.iter().any(is_own) {
        return None;
    }
    let shape = rw.ty(result).shape();
    let size = |(size, &typed): (&Polynomial, &i64)| match typed {
        DYNAMIC => values.get(rw, size, Type::index()).into(),
        fixed => Mixed::Const(fixed),
    };
    Some(sizes.iter().zip(shape).map(size).collect())
}

fn collapse_and_expand(rw: &mut Rewriter, op: tensor::Reshape, sizes: &[Mixed]) {
    let (source, ty) = (rw.operand(op.0, 0), rw.ty(rw.result(op.0, 0)));
    let heirs = crate::labels::Heirs::of(rw, op.0);
    let groups = emit::groups_of([rw.ty(source).rank()]);
    let flat = emit::collapse(rw.before(op.0), source, &groups);
    let expanded = emit::expand(rw, flat, &emit::groups_of([sizes.len()]), sizes);
    let expanded = emit::cast(rw, expanded, ty);
    heirs.label(rw, rw.defining_op(expanded).filter(|_| expanded != source), "part");
    rw.replace_op(op.0, &[expanded]);
}
