//! Loops and branches. Each builder calls `body` with the insertion point inside the new op.

use super::{Window, fit, value};
use tilewright_ir::dialects::{scf, tensor, vector};
use tilewright_ir::interfaces;
use tilewright_ir::{Block, InsertPoint, Ir, Mixed, Op, Region, Rewriter, Type, Value};

/// The bounds of one loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub lower: Mixed,
    pub upper: Mixed,
    pub step: Mixed,
}

impl Range {
    pub fn new(lower: impl Into<Mixed>, upper: impl Into<Mixed>, step: impl Into<Mixed>) -> Self {
        Self { lower: lower.into(), upper: upper.into(), step: step.into() }
    }

    /// From zero, in steps of one.
    pub fn up_to(upper: impl Into<Mixed>) -> Self {
        Self::new(0, upper, 1)
    }

    /// The number of iterations, where that is evident.
    pub fn trip_count(self) -> Option<i64> {
        interfaces::trip_count([self.lower, self.upper, self.step])
    }
}

/// Gives `region` a block with arguments of these types, and fills it by calling `body` with them.
pub fn block<T>(
    rw: &mut Rewriter,
    region: Region,
    types: &[Type],
    body: impl FnOnce(&mut Rewriter, &[Value]) -> T,
) -> T {
    let block: Block = rw.add_block(region, types);
    let arguments = rw.arguments(block).to_vec();
    rw.scoped(|rw| body(rw.at_end(block), &arguments))
}

/// An `scf.for`. `body` maps the induction variable and the carried values to the next ones.
pub fn for_loop(
    rw: &mut Rewriter,
    range: Range,
    inits: &[Value],
    body: impl FnOnce(&mut Rewriter, Value, &[Value]) -> Vec<Value>,
) -> scf::For {
    let [lower, upper, step] = [range.lower, range.upper, range.step].map(|index| value(rw, index));
    let types = rw.types(inits);
    let looped = scf::For::build(rw, &types, lower, upper, step, inits);
    let (region, types) = (looped.region(rw), [&[rw.ty(lower)], &types[..]].concat());
    block(rw, region, &types, |rw, arguments| {
        let next = body(rw, arguments[0], &arguments[1..]);
        scf::Yield::build(rw, &next);
    });
    looped
}

/// An `scf.while`. `test` maps the carried values to whether `body` runs, and to what that gets or
/// else the loop gives.
pub fn while_loop(
    rw: &mut Rewriter,
    inits: &[Value],
    test: impl FnOnce(&mut Rewriter, &[Value]) -> (Value, Vec<Value>),
    body: impl FnOnce(&mut Rewriter, &[Value]) -> Vec<Value>,
) -> scf::While {
    let types = rw.types(inits);
    let looped = scf::While::build(rw, &types, inits);
    block(rw, looped.before(rw), &types, |rw, carried| {
        let (goes_on, passed) = test(rw, carried);
        scf::Condition::build(rw, goes_on, &passed);
    });
    block(rw, looped.after(rw), &types, |rw, carried| {
        let next = body(rw, carried);
        scf::Yield::build(rw, &next);
    });
    looped
}

pub struct Nest {
    /// Outermost first.
    pub loops: Vec<Op>,
    pub results: Vec<Value>,
}

/// One `scf.for` for each range, as [`for_loop`]. Without ranges, `body` is built in place.
pub fn for_nest(
    rw: &mut Rewriter,
    ranges: &[Range],
    inits: &[Value],
    body: impl FnOnce(&mut Rewriter, &[Value], &[Value]) -> Vec<Value>,
) -> Nest {
    // All bounds stand before the nest, which keeps it perfect.
    let mut bounds = Vec::new();
    for range in ranges {
        bounds.push([range.lower, range.upper, range.step].map(|index| value(rw, index)));
    }
    let (mut loops, mut variables, mut carried) = (Vec::new(), Vec::new(), inits.to_vec());
    rw.scoped(|rw| {
        for [lower, upper, step] in bounds {
            let range = Range::new(lower, upper, step);
            let looped = for_loop(rw, range, &carried, |_, variable, inner| {
                variables.push(variable);
                inner.to_vec()
            });
            let block = rw.body(looped.0);
            carried = rw.arguments(block)[1..].to_vec();
            rw.before(rw.last_op(block).expect("the loop's yield"));
            loops.push(looped.0);
        }
        let mut results = body(rw, &variables, &carried);
        for &looped in loops.iter().rev() {
            let terminator = rw.last_op(rw.body(looped)).expect("the loop's yield");
            rw.set_operands(terminator, &results);
            results = rw.results(looped).to_vec();
        }
        Nest { loops, results }
    })
}

/// A tile that one iteration of an `scf.forall` writes.
pub struct Published {
    pub tile: Value,
    pub into: Value,
    pub window: Window,
}

/// An `scf.forall`. `body` gets the induction variables and the shared outputs.
pub fn forall(
    rw: &mut Rewriter,
    ranges: &[Range],
    outputs: &[Value],
    body: impl FnOnce(&mut Rewriter, &[Value], &[Value]) -> Vec<Published>,
) -> scf::Forall {
    let split =
        |pick: fn(&Range) -> Mixed| Mixed::split(&ranges.iter().map(pick).collect::<Vec<_>>());
    let (lower, upper, step) = (split(|r| r.lower), split(|r| r.upper), split(|r| r.step));
    let types = rw.types(outputs);
    let looped = scf::Forall::build(
        rw, &types, &lower.1, &upper.1, &step.1, outputs, &lower.0, &upper.0, &step.0,
    );
    let (region, types) = (looped.region(rw), [vec![Type::index(); ranges.len()], types].concat());
    block(rw, region, &types, |rw, arguments| {
        let (variables, shared) = arguments.split_at(ranges.len());
        let mut tiles = body(rw, variables, shared);
        tiles
            .iter_mut()
            .for_each(|published| published.tile = fit(rw, published.tile, &published.window));
        let region = scf::InParallel::build(rw).region(rw);
        block(rw, region, &[], |rw, _| tiles.iter().for_each(|tile| publish(rw, tile)));
    });
    looped
}

/// A `tensor.parallel_insert_slice`.
pub fn publish(rw: &mut Rewriter, published: &Published) {
    let operands = [published.tile, published.into];
    // What the window needs may not stand among the insertions.
    let (place, terminator) = (rw.point, rw.block().and_then(|block| rw.block_owner(block)));
    rw.point = terminator.map_or(place, InsertPoint::Before);
    let insertion = published.window.create(rw, tensor::ParallelInsertSlice::KIND, &operands, None);
    rw.point = place;
    rw.move_here(insertion);
}

/// An `scf.if`. Each branch gives values of the types `results`.
pub fn if_else(
    rw: &mut Rewriter,
    condition: Value,
    results: &[Type],
    then: impl FnOnce(&mut Rewriter) -> Vec<Value>,
    otherwise: impl FnOnce(&mut Rewriter) -> Vec<Value>,
) -> scf::If {
    fn branch(rw: &mut Rewriter, region: Region, body: impl FnOnce(&mut Rewriter) -> Vec<Value>) {
        block(rw, region, &[], |rw, _| {
            let values = body(rw);
            scf::Yield::build(rw, &values);
        });
    }
    let choice = scf::If::build(rw, results, condition);
    branch(rw, choice.then_region(rw), then);
    branch(rw, choice.else_region(rw), otherwise);
    choice
}

/// `op`, or the op around it if the region of that may hold nothing new.
pub fn standing_place(ir: &Ir, op: Op) -> Op {
    let is_closed =
        |&parent: &Op| ir.is::<vector::Mask>(parent) || ir.is::<scf::InParallel>(parent);
    ir.parent_op(op).filter(is_closed).unwrap_or(op)
}
