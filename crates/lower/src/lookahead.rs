//! Fetches the next panel of a large operand while the present one is being reused.
//!
//!     for panel { for rows { for k { load(w[panel, k]) } } }
//!
//! The first rows would wait for memory, and the others leave it idle. So each step of the
//! innermost loop fetches its share of the panel that follows in memory.
//!
//! Where a row or two use each element, the loop fetches a fixed distance ahead. The hardware does
//! that too, but not far enough for a loop that has much to do for each line.

use tilewright_analysis::memory;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::{memref, scf, vector};
use tilewright_ir::interfaces::{Loop, trip_count};
use tilewright_ir::{AffineExpr, Ir, Mixed, Op, Rewriter, Value};
use tilewright_machine::{CACHE_LINE_BYTES, Machine};
use tilewright_transforms::emit::{self, Terms};

/// An operand below this share of the second level of the cache is likely to be there still.
const RESIDENT_SHARE: i64 = 4;
/// A smaller panel is done before a fetch could arrive.
const LEAST_PANEL_BYTES: i64 = 1024;
/// More at once would only wait for each other.
const MAX_LINES_PER_STEP: i64 = 16;
/// Of an open number of passes over a panel, the first so many fetch the next one.
const FETCHING_PASSES: i64 = 6;
const SECOND_LEVEL: i64 = 2;
/// About what memory delivers while one line is on its way.
const STREAM_AHEAD_BYTES: i64 = 8192;
const MOST_STREAMING_ROWS: i64 = 2;
/// With fewer vector ops than this for each line, the hardware keeps up.
const LEAST_OPS_PER_LINE: i64 = 8;

/// A loop around a load, and how many elements the load moves with each of its steps.
struct Level {
    index: Value,
    lower: i64,
    step: i64,
    /// `None` if that is not known until run time.
    trips: Option<i64>,
    advance: i64,
}

struct Panel {
    /// The loops that stay within it, from the innermost outwards.
    levels: Vec<Level>,
    elements: i64,
}

pub fn insert(rw: &mut Rewriter, function: Op, machine: &Machine) {
    for op in rw.preorder(function) {
        if !rw.is::<scf::For>(op) {
            continue;
        }
        let loads: Vec<_> =
            rw.children(op).filter_map(|inner| rw.view::<vector::Load>(inner)).collect();
        let mut seen = Vec::new();
        for load in loads {
            if !seen.contains(&load.base(rw)) {
                seen.push(load.base(rw));
                fetch_ahead(rw, load, machine);
            }
        }
    }
}

fn level(ir: &Ir, looped: Op, terms: &mut Terms, position: &Linear) -> Option<Level> {
    let &[range] = &Loop::of(ir, looped)?.ranges(ir)?[..] else { return None };
    let [lower, upper, step] = range.map(|bound| emit::fold(ir, bound));
    let (index, trips) = (ir.arguments(ir.body(looped))[0], trip_count([lower, upper, step]));
    let (lower, step) = (lower.as_const()?, step.as_const()?);
    Some(Level {
        index,
        lower,
        step,
        trips,
        advance: position.coefficient(terms.leaf(index)) * step,
    })
}

/// The panel that `load` walks through several times, without gaps.
fn panel(ir: &Ir, load: Op, terms: &mut Terms, position: &Linear) -> Option<Panel> {
    let (mut levels, mut elements, mut is_reused) = (Vec::<Level>::new(), 0, false);
    for looped in ir.ancestors(load).skip(1).filter(|&op| !ir.is::<scf::If>(op)) {
        let Some(level) = level(ir, looped, terms, position).filter(|_| ir.is::<scf::For>(looped))
        else {
            break;
        };
        match level.advance {
            0 if elements > 0 => is_reused = true,
            advance if advance > 0 && !is_reused && (elements == 0 || advance == elements) => {
                elements = advance.checked_mul(level.trips?)?;
            }
            _ => break,
        }
        let is_open = level.trips.is_none();
        levels.push(level);
        if is_open {
            break;
        }
    }
    is_reused.then_some(Panel { levels, elements })
}

fn fetch_ahead(rw: &mut Rewriter, load: vector::Load, machine: &Machine) -> Option<()> {
    let (buffer, root) = (load.base(rw), memory::root(rw, load.base(rw)));
    let (ty, is_own) =
        (rw.ty(buffer), rw.defining_op(root).is_some_and(|op| memory::is_allocation(rw, op)));
    let (bytes, (strides, _)) = (ty.element().bytes()? as i64, ty.strides_and_offset()?);
    let size = ty.element_count()?.saturating_mul(bytes);
    (size >= machine.l1 && !is_own && ty.layout().is_none()).then_some(())?;
    let mut terms = Terms::default();
    let indices = load.indices(rw).iter().zip(strides);
    let position = indices
        .fold(0.into(), |sum: AffineExpr, (&index, stride)| sum + terms.expr(rw, index) * stride);
    if let Some(step) = streamed_per_step(rw, load, &mut terms, &Linear::of(position)?) {
        let lines = (step * bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES;
        let ahead = position + STREAM_AHEAD_BYTES / bytes;
        rw.before(load.0);
        return (lines <= MAX_LINES_PER_STEP).then(|| fetch(rw, &mut terms, buffer, ahead, lines));
    }
    (size >= machine.l2 / RESIDENT_SHARE).then_some(())?;
    let Panel { levels, elements } = panel(rw, load.0, &mut terms, &Linear::of(position)?)?;
    let steps = levels
        .iter()
        .try_fold(1i64, |steps, level| steps.checked_mul(level.trips.unwrap_or(FETCHING_PASSES)))?
        .max(1);
    // A whole number of elements keeps the address a sum of products.
    let share = (elements + steps - 1) / steps;
    let lines = (share * bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES;
    let is_one_of_many = elements < ty.element_count()?;
    // A larger panel would have left the cache before its turn.
    let is_in_time = (LEAST_PANEL_BYTES..=machine.l2).contains(&(elements * bytes));
    if !is_in_time || lines > MAX_LINES_PER_STEP || !is_one_of_many {
        return None;
    }

    let (mut ahead, mut pace) = (position + elements, share);
    for level in &levels {
        ahead = terms.substitute(ahead, level.index, level.lower.into());
    }
    rw.before(load.0);
    for level in &levels {
        let mut done = terms.leaf(level.index) - level.lower;
        if level.trips.is_none() {
            let capped = terms.min(rw, &[done, (FETCHING_PASSES * level.step).into()]);
            done = terms.expr(rw, capped);
        }
        ahead = ahead
            + if pace % level.step == 0 {
                done * (pace / level.step)
            } else {
                done.floor_div(level.step) * pace
            };
        pace *= level.trips.unwrap_or(FETCHING_PASSES);
    }
    fetch(rw, &mut terms, buffer, ahead, lines);
    Some(())
}

/// How many elements each step of its loop takes, if `load` walks through whole rows of its buffer
/// for a sum that uses each element once or twice.
fn streamed_per_step(
    ir: &Ir,
    load: vector::Load,
    terms: &mut Terms,
    position: &Linear,
) -> Option<i64> {
    let (looped, buffer) = (ir.parent_op(load.0)?, load.base(ir));
    let lanes = |value: Value| ir.ty(value).element_count().unwrap_or(1);
    let is_read = |&&sum: &&Value| ir.uses(sum).next().is_some();
    let sums: i64 = ir.results(looped).iter().filter(is_read).map(|&sum| lanes(sum)).sum();
    let loads = ir.children(looped).filter_map(|op| ir.view::<vector::Load>(op));
    let loaded: i64 = loads
        .filter(|other| other.base(ir) == buffer)
        .map(|other| lanes(ir.result(other.0, 0)))
        .sum();
    let (row, step) = (*ir.ty(buffer).shape().last()?, level(ir, looped, terms, position)?.advance);
    let is_stream =
        step == loaded && step >= row && (1..=MOST_STREAMING_ROWS * row).contains(&sums);
    let computes = |&op: &Op| {
        !ir.operands(op).is_empty()
            && ir.results(op).iter().any(|&result| ir.ty(result).is_vector())
    };
    let work = ir.children(looped).filter(computes).count() as i64;
    let bytes = step * ir.ty(buffer).element().bytes()? as i64;
    (is_stream && work * CACHE_LINE_BYTES >= LEAST_OPS_PER_LINE * bytes).then_some(step)
}

/// `first` counts elements from the start of the dense `buffer`.
fn fetch(rw: &mut Rewriter, terms: &mut Terms, buffer: Value, first: AffineExpr, lines: i64) {
    let ty = rw.ty(buffer);
    let per_line = CACHE_LINE_BYTES / ty.element().bytes().unwrap_or(1) as i64;
    for line in 0..lines {
        // An address past the end of a row, or of the buffer, does no harm.
        let mut indices = vec![Mixed::Const(0); ty.rank() - 1];
        indices.push(terms.apply(rw, (first + line * per_line).simplify()));
        let indices = emit::values(rw, &indices);
        memref::Prefetch::build(rw, buffer, &indices, false, SECOND_LEVEL, true);
    }
}
