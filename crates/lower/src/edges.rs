//! Runs full tiles without masks.
//!
//!     n = min(16, 509 - j); tile(mask n)   =>   if n >= 16 { tile } else { tile(mask 13) }
//!
//! An innermost loop loses its last iteration instead, so that no test stays inside it. Where a
//! size has only one other value, the edge gets a constant mask, which costs nothing either. A
//! tile of a sum with an open number of rows gets such a version for each number, since few rows
//! may be all that there are. One with an open number of columns gets one for each number of vectors.

use super::masks;
use tilewright_analysis::bounds::{Bounds, Sum};
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::{scf, vector};
use tilewright_ir::interfaces::{Loop, is_speculatable};
use tilewright_ir::{Block, Ir, Mapping, Mixed, Op, Rewriter, Use, Value};
use tilewright_transforms::emit;

/// Code with more ops than this is not copied again. Each size can double it.
const MAX_COPIED_OPS: usize = 600;

/// A taller tile is no tile of registers.
const MAX_VERSIONED_ROWS: i64 = 8;
const MAX_VERSIONED_VECTORS: i64 = 4;

/// The sizes of masks within `root` that are not constants, each with its extent.
fn open_sizes(ir: &Ir, root: Op) -> Vec<(Value, i64)> {
    let masks = ir.preorder(root).into_iter().filter(|&op| ir.is::<vector::CreateMask>(op));
    let sizes = masks.flat_map(|op| ir.operands(op).iter().zip(ir.ty(ir.result(op, 0)).shape()));
    sizes
        .map(|(&size, &extent)| (size, extent))
        .filter(|&(size, _)| emit::fold(ir, size).as_const().is_none())
        .collect()
}

pub fn peel_innermost(rw: &mut Rewriter, function: Op) {
    for op in rw.postorder(function) {
        let Some(looped) = rw.view::<scf::For>(op) else { continue };
        let Some(&[[lower, upper, Mixed::Const(step @ 2..)]]) = Loop(op).ranges(rw).as_deref()
        else {
            continue;
        };
        if !rw.ty(looped.step(rw)).is_index()
            || rw.preorder(op)[1..].iter().any(|&inner| Loop::of(rw, inner).is_some())
            || !open_sizes(rw, op).iter().any(|&(size, _)| rw.is_defined_inside(size, op))
        {
            continue;
        }
        let [first, end] = emit::variables();
        let split = emit::apply(
            rw.before(op),
            first + (end - first).floor_div(step) * step,
            &[lower, upper],
        );
        let rest = match tilewright_analysis::bounds::proves_le(rw, lower, upper) {
            true => split,
            false => emit::max_of(rw, split, lower),
        };
        let [split, rest] = [split, rest].map(|bound| emit::value(rw, bound));
        let full = scf::For(rw.clone_op(op, &mut Mapping::new())).set_upper_bound(rw, split);
        let carried = full.results(rw).to_vec();
        looped.set_lower_bound(rw, rest).set_init_args(rw, &carried);
    }
}

/// A size that tells whether a tile is full, with the sizes of masks that follow from it.
struct Size {
    tested: Value,
    sum: Sum,
    extent: i64,
    /// What it is in a full tile and in a short one, where that is always the same.
    cases: [Option<i64>; 2],
    followers: Vec<Follower>,
}

/// The size of masks of one extent, and what it is in a full tile and in a short one.
struct Follower {
    value: Value,
    extent: i64,
    cases: [Option<i64>; 2],
    /// Whether it is the tested size itself.
    is_same: bool,
}

/// One test of a size, and what the masks' sizes are where it passes and where it fails.
struct Test<'a> {
    least: i64,
    cases: &'a dyn Fn(&Follower) -> [Option<i64>; 2],
}

impl Size {
    fn new(bounds: &mut Bounds, tested: Value, extent: i64) -> Self {
        let sum = bounds.of(tested);
        let capped = bounds.least_of(vec![sum.clone(), extent.into()]);
        let short = bounds.possible_values(&capped).and_then(|values| match values[..] {
            [full, short] if full == extent => Some(short),
            _ => None,
        });
        let full = bounds.proves_le(&sum, &extent.into()).then_some(extent);
        Self { tested, sum, extent, cases: [full, short], followers: Vec::new() }
    }

    /// The cases of another size, if this one settles it for full tiles.
    fn settles(&self, other: &Sum, extent: i64) -> Option<[Option<i64>; 2]> {
        if *other == self.sum && extent <= self.extent {
            return Some([Some(extent), self.cases[1]]);
        }
        let related = |sign| Some((sign, other.minus(&self.sum.scaled(sign)?)?.as_const()?));
        let (sign, offset) =
            related(1).or_else(|| related(-1)).filter(|_| self.cases[0].is_some())?;
        Some(self.cases.map(|case| Some(sign * case? + offset)))
    }
}

/// `lanes` is the number of words in a vector.
pub fn version(rw: &mut Rewriter, function: Op, lanes: i64) {
    give_each_user_its_mask(rw, function);
    let (mut bounds, mut sizes) = (Bounds::new(rw), Vec::<Size>::new());
    for (value, extent) in open_sizes(rw, function) {
        let (sum, block) = (bounds.of(value), rw.defining_block(value));
        if bounds.proves_lt(&sum, &extent.into()) {
            continue;
        }
        let leads = |size: &Size| {
            rw.defining_block(size.tested) == block && size.settles(&sum, extent).is_some()
        };
        let leader = sizes.iter().position(leads).unwrap_or_else(|| {
            sizes.push(Size::new(&mut bounds, value, extent));
            sizes.len() - 1
        });
        let cases = sizes[leader].settles(&sum, extent).unwrap_or_default();
        let is_same = sum == sizes[leader].sum;
        let followers = &mut sizes[leader].followers;
        if !followers.iter().any(|known| (known.value, known.extent) == (value, extent)) {
            followers.push(Follower { value, extent, cases, is_same });
        }
    }
    for follower in sizes.iter().flat_map(|size| &size.followers) {
        raise(rw, follower.value);
    }
    // Inner sizes go first, so that copying never makes new ones.
    let depth = |size: &Size| {
        rw.defining_block(size.tested)
            .and_then(|block| rw.block_owner(block))
            .map(|op| rw.ancestors(op).count())
    };
    sizes.sort_by_cached_key(|size| std::cmp::Reverse(depth(size)));
    for size in &sizes {
        let Some(block) = rw.defining_block(size.tested) else { continue };
        let test = Test { least: size.extent, cases: &|follower| follower.cases };
        let Some(edge) = split_on(rw, size, block, &test) else { continue };
        if size.cases[1].is_some() || !is_one_sum(rw, edge) {
            continue;
        }
        if counts_rows(rw, size, edge) {
            version_each_count(rw, size, edge);
        } else {
            version_each_width(rw, size, edge, lanes);
        }
    }
}

/// Whether the code has a loop, and has not been split for another size.
fn is_one_sum(ir: &Ir, block: Block) -> bool {
    let ops: Vec<_> = ir.ops(block).flat_map(|op| ir.preorder(op)).collect();
    ops.iter().any(|&op| ir.is::<scf::For>(op)) && !ops.iter().any(|&op| ir.is::<scf::If>(op))
}

fn counts_rows(ir: &Ir, size: &Size, block: Block) -> bool {
    mask_operands(ir, size, block).iter().any(|(found, _)| {
        ir.ty(ir.result(found.op, 0)).shape()[found.operand + 1..].iter().any(|&extent| extent > 1)
    })
}

/// Gives each narrower version masks that end sooner, so that it leaves out whole vectors.
fn version_each_width(rw: &mut Rewriter, size: &Size, mut edge: Block, lanes: i64) -> Option<()> {
    let vectors = Some(size.extent / lanes).filter(|&vectors| vectors <= MAX_VERSIONED_VECTORS)?;
    let mut narrower = Vec::new();
    for width in (1..vectors).rev().map(|vectors| vectors * lanes) {
        let test = Test { least: width + 1, cases: &|_| [None; 2] };
        let Some(branch) = split_on(rw, size, edge, &test) else { break };
        narrower.push((branch, width));
        edge = branch;
    }
    // The narrowest goes first, since each branch holds the next.
    for (branch, width) in narrower.into_iter().rev() {
        let capped = emit::min_of(rw.at_start(branch), size.tested, width);
        let capped = emit::value(rw, capped);
        for (found, follower) in mask_operands(rw, size, branch) {
            if follower.is_same {
                rw.set_operand(found.op, found.operand, capped);
            }
        }
    }
    Some(())
}

fn version_each_count(rw: &mut Rewriter, size: &Size, mut edge: Block) -> Option<()> {
    (size.extent <= MAX_VERSIONED_ROWS).then_some(())?;
    let is_never_empty = tilewright_analysis::bounds::lower(rw, size.tested.into()) >= Some(1);
    for count in (1 + i64::from(is_never_empty)..size.extent).rev() {
        let rest = (count == 2 && is_never_empty).then_some(1);
        let cases =
            |follower: &Follower| if follower.is_same { [Some(count), rest] } else { [None; 2] };
        edge = split_on(rw, size, edge, &Test { least: count, cases: &cases })?;
    }
    Some(())
}

/// Puts a copy of each mask right before its user, so that a mask stands for that user.
fn give_each_user_its_mask(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        let Some(mask) = rw.view::<vector::CreateMask>(op) else { continue };
        for user in rw.uses(mask.result(rw)).collect::<Vec<_>>() {
            let copy = rw.before(user.op).clone_op(op, &mut Mapping::new());
            rw.set_operand(user.op, user.operand, rw.result(copy, 0));
        }
        rw.erase(op);
    }
}

/// Moves index arithmetic as early in its block as it can go, out of the code that gets copied.
fn raise(rw: &mut Rewriter, value: Value) {
    let Some(op) =
        rw.defining_op(value).filter(|&op| rw.regions(op).is_empty() && is_speculatable(rw, op))
    else {
        return;
    };
    let Some(block) = rw.parent_block(op) else { return };
    let mut latest = None;
    for operand in rw.operands(op).to_vec() {
        let Some(definer) =
            rw.defining_op(operand).filter(|&definer| rw.parent_block(definer) == Some(block))
        else {
            continue;
        };
        if rw.ty(operand).is_index() {
            raise(rw, operand);
        }
        latest = latest.filter(|&other| rw.is_before(definer, other)).or(Some(definer));
    }
    match latest {
        Some(latest) => rw.after(latest),
        None => rw.at_start(block),
    }
    .move_here(op);
}

/// The operands of the masks within `block` that follow from `size`.
fn mask_operands<'a>(ir: &Ir, size: &'a Size, block: Block) -> Vec<(Use, &'a Follower)> {
    let of_follower = |follower: &'a Follower| -> Vec<_> {
        let masks = ir.uses(follower.value).filter(|found| ir.is::<vector::CreateMask>(found.op));
        let fitting = masks.filter(|found| {
            ir.ty(ir.result(found.op, 0)).shape()[found.operand] == follower.extent
                && ir.ancestor_in(found.op, block).is_some()
        });
        fitting.map(|found| (found, follower)).collect()
    };
    size.followers.iter().flat_map(of_follower).collect()
}

/// Copies the code of `block` that the masks bear on. Gives the block that runs if `test` fails.
fn split_on(rw: &mut Rewriter, size: &Size, block: Block, test: &Test) -> Option<Block> {
    let masks = mask_operands(rw, size, block).into_iter().map(|(found, _)| found.op);
    let with_users = masks.flat_map(|mask| rw.users(rw.result(mask, 0)).chain([mask]));
    let mut places: Vec<_> =
        with_users.map(|op| rw.ancestor_in(op, block)).collect::<Option<_>>()?;
    places.retain(|&op| rw.next_op(op).is_some());
    let earlier = |a, b| if rw.is_before(a, b) { a } else { b };
    let first = places.iter().copied().reduce(earlier)?;
    let last = places.iter().copied().reduce(|a, b| if rw.is_before(a, b) { b } else { a })?;
    let covered: Vec<_> =
        std::iter::successors(Some(first), |&op| rw.next_op(op).filter(|_| op != last)).collect();
    let copied: usize = covered.iter().map(|&op| rw.preorder(op).len()).sum();
    if copied > MAX_COPIED_OPS || !rw.is_visible_at(size.tested, first) {
        return None;
    }
    let is_after =
        |ir: &Ir, user| ir.ancestor_in(user, block).is_none_or(|user| ir.is_before(last, user));
    let results = covered.iter().flat_map(|&op| rw.results(op)).copied();
    let escaping: Vec<_> =
        results.filter(|&value| rw.users(value).any(|user| is_after(rw, user))).collect();
    let later_uses: Vec<Vec<_>> = escaping
        .iter()
        .map(|&value| rw.uses(value).filter(|found| is_after(rw, found.op)).collect())
        .collect();

    let is_full = emit::compare(rw.before(first), size.tested, CmpIPredicate::Sge, test.least);
    let copy = |rw: &mut Rewriter| {
        let mut mapping = Mapping::new();
        covered.iter().for_each(|&op| _ = rw.clone_op(op, &mut mapping));
        mapping.get_all(&escaping)
    };
    let keep = |rw: &mut Rewriter| {
        covered.iter().for_each(|&op| rw.move_here(op));
        escaping.clone()
    };
    let choice = emit::if_else(rw, is_full, &rw.types(&escaping), copy, keep);
    for (position, uses) in later_uses.into_iter().enumerate() {
        uses.into_iter().for_each(|found| {
            rw.set_operand(found.op, found.operand, rw.result(choice.0, position))
        });
    }
    let full_branch = rw.body(choice.0);
    for (found, follower) in mask_operands(rw, size, block) {
        let [full, short] = (test.cases)(follower);
        let known = if rw.ancestor_in(found.op, full_branch).is_some() { full } else { short };
        if let Some(known) = known.filter(|_| rw.contains(choice.0, found.op)) {
            let known = emit::index(rw.before(found.op), known);
            rw.set_operand(found.op, found.operand, known);
        }
    }
    masks::settle(rw, choice.0);
    rw.entry_block(rw.regions(choice.0)[1])
}
