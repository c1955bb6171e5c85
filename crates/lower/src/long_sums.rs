//! Adds long sums in blocks, so that a small term never meets a huge total.
//!
//!     for i in 0..n { s += x[i] }   =>   for b in 0..n step 256 { t = 0; for i in b.. { t += x[i] }; s += t }
//!
//! In `f32`, 16,777,216 + 1 is 16,777,216. It works on the values that loops carry, after they
//! have got their registers, so it serves every schedule and costs a few additions per block.

use tilewright_analysis::bounds::Bounds;
use tilewright_ir::dialects::{arith, math, memref, scf, tw, vector};
use tilewright_ir::{Ir, Op, Rewriter, Value};
use tilewright_transforms::emit::{self, Range};

/// The iterations of one block.
const BLOCK: i64 = 256;
/// Blocks of blocks reach 16 million terms with no chain longer than a block.
const LEVELS: usize = 2;
/// A chain of plain additions that is no longer than this stays as it is.
const MOST_TERMS: i64 = 512;
/// The same for sums of products. Their tiles fill the registers, so a block costs them more, and
/// their terms' rounding errors are seldom alike.
const MOST_PRODUCTS: i64 = 8192;
/// From this many terms on, a total that comes from memory is taken for one part of a longer sum.
const LEAST_TERMS_OF_PART: i64 = 64;

pub fn add_in_blocks(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        let Some(looped) = rw.view::<scf::For>(op) else { continue };
        let sums = Sum::all_in(rw, looped);
        let is_part = |sum: &&Sum| {
            is_loaded(rw, looped.init_args(rw)[sum.position]) && sum.terms >= LEAST_TERMS_OF_PART
        };
        let parts: Vec<_> = sums.iter().filter(is_part).map(|sum| sum.position).collect();
        parts.into_iter().for_each(|position| start_from_zero(rw, looped, position));
        if sums.iter().any(Sum::is_long) {
            shorten(rw, looped, &sums);
        }
    }
}

/// A value that a loop carries, and does nothing with but add to it.
struct Sum {
    /// Which of the carried values it is.
    position: usize,
    /// At most how many terms it gets.
    terms: i64,
    has_products: bool,
    /// The loops within the body through which it passes, and its position in each.
    inner: Vec<(scf::For, usize)>,
}

impl Sum {
    fn all_in(ir: &Ir, looped: scf::For) -> Vec<Self> {
        (0..looped.init_args(ir).len())
            .filter_map(|position| Self::of(ir, looped, position))
            .collect()
    }

    fn of(ir: &Ir, looped: scf::For, position: usize) -> Option<Self> {
        let body = ir.body(looped.0);
        let mut running = ir.arguments(body)[1 + position];
        let element = ir.ty(running).element();
        let is_wide_float = element.is_float() && element.bits() >= Some(32);
        if !is_wide_float || !ir.ty(looped.step(ir)).is_index() {
            return None;
        }
        let mut sum = Self { position, terms: 0, has_products: false, inner: Vec::new() };
        loop {
            let at = ir.only_use(running).filter(|at| ir.parent_block(at.op) == Some(body))?;
            if ir.is::<scf::Yield>(at.op) {
                sum.terms = sum.terms.saturating_mul(most_iterations(ir, looped));
                return (at.operand == position && sum.terms > 0).then_some(sum);
            }
            if let Some(inner) = ir.view::<scf::For>(at.op) {
                let first_init = ir.operands(at.op).len() - inner.init_args(ir).len();
                let part = Self::of(ir, inner, at.operand.checked_sub(first_init)?)?;
                sum.terms = sum.terms.saturating_add(part.terms);
                sum.has_products |= part.has_products;
                sum.inner.push((inner, part.position));
                running = ir.result(at.op, part.position);
                continue;
            }
            let is_fma = ir.is::<math::Fma>(at.op) && at.operand == 2;
            let subtracts = ir.is::<arith::SubF>(at.op) && at.operand == 0;
            if !(ir.is::<arith::AddF>(at.op) || subtracts || is_fma) {
                return None;
            }
            let is_product = |&term: &Value| {
                ir.defining_op(term)
                    .is_some_and(|op| ir.is::<arith::MulF>(op) || ir.is::<tw::Dot>(op))
            };
            sum.has_products |= is_fma || ir.operands(at.op).iter().any(is_product);
            sum.terms = sum.terms.saturating_add(1);
            running = ir.result(at.op, 0);
        }
    }

    fn is_long(&self) -> bool {
        self.terms > if self.has_products { MOST_PRODUCTS } else { MOST_TERMS }
    }
}

fn is_loaded(ir: &Ir, value: Value) -> bool {
    ir.defining_op(value).is_some_and(|op| {
        ir.is::<vector::Load>(op) || ir.is::<vector::MaskedLoad>(op) || ir.is::<memref::Load>(op)
    })
}

fn most_iterations(ir: &Ir, looped: scf::For) -> i64 {
    let mut bounds = Bounds::new(ir);
    let [lower, upper, step] = [looped.lower_bound(ir), looped.upper_bound(ir), looped.step(ir)]
        .map(|index| bounds.of(index));
    let least_step = bounds.lower(&step).unwrap_or(1).max(1);
    match upper.minus(&lower).and_then(|span| bounds.upper(&span)) {
        Some(span) => span.max(0).saturating_add(least_step - 1) / least_step,
        None => i64::MAX,
    }
}

/// Gives the inner loops totals of their own, and cuts the loop itself into blocks.
fn shorten(rw: &mut Rewriter, mut looped: scf::For, sums: &[Sum]) {
    for &(inner, position) in sums.iter().flat_map(|sum| &sum.inner) {
        start_from_zero(rw, inner, position);
    }
    for _ in 0..LEVELS {
        if most_iterations(rw, looped) <= BLOCK || !Sum::all_in(rw, looped).iter().any(Sum::is_long)
        {
            return;
        }
        let Some(blocks) = cut_into_blocks(rw, looped) else { return };
        sums.iter().for_each(|sum| start_from_zero(rw, looped, sum.position));
        looped = blocks;
    }
}

/// Lets the loop sum its own terms only, and adds the value that it started from afterwards.
fn start_from_zero(rw: &mut Rewriter, looped: scf::For, position: usize) {
    let (start, total) = (looped.init_args(rw)[position], rw.result(looped.0, position));
    // Adding -0 changes nothing, whereas +0 would turn a sum of -0 into +0.
    let ty = rw.ty(start);
    let zero = emit::number(rw.before(looped.0), -0.0, ty);
    let first_init = rw.operands(looped.0).len() - looped.init_args(rw).len();
    rw.set_operand(looped.0, first_init + position, zero);
    let joined = emit::arithmetic(rw.after(looped.0), arith::AddF::KIND, &[start, total]);
    let addition = rw.defining_op(joined);
    rw.replace_uses_if(total, joined, |_, at| Some(at.op) != addition);
}

/// Wraps `looped` in a loop over its blocks, and gives that. The step must be a constant.
fn cut_into_blocks(rw: &mut Rewriter, looped: scf::For) -> Option<scf::For> {
    let span = emit::fold(rw, looped.step(rw)).as_const()?.checked_mul(BLOCK)?;
    let (end, inits) = (looped.upper_bound(rw), looped.init_args(rw).to_vec());
    let (range, results) =
        (Range::new(looped.lower_bound(rw), end, span), rw.results(looped.0).to_vec());
    let blocks = emit::for_loop(rw.before(looped.0), range, &inits, |rw, first, carried| {
        let next = emit::add(rw, first, span);
        let last = emit::min(rw, &emit::variables::<2>(), &[next, end.into()]);
        let bounds = [first, emit::value(rw, last), looped.step(rw)];
        rw.set_operands(looped.0, &[&bounds[..], carried].concat());
        rw.move_here(looped.0);
        results.clone()
    });
    for (position, &result) in results.iter().enumerate() {
        let outer = rw.result(blocks.0, position);
        rw.replace_uses_if(result, outer, |ir, at| !ir.contains(blocks.0, at.op));
    }
    Some(blocks)
}
