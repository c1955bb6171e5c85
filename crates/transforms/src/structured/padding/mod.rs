//! Padding: grows the loops of a structured op to round extents, by padding its operands at the end
//! and cutting its results back.
//!
//!   matmul(a[5x7], b[7x6])   =>   matmul(pad(a)[8x8], pad(b)[8x8])[0..5, 0..6]
//!
//! Which values may fill the new iterations is decided in `neutral`. `hoist` moves a pad out of loops.

mod accumulator;
mod hoist;
mod neutral;

pub use hoist::{build_packing_nest, hoist_pad};
pub(super) use neutral::padding_values;

use super::rebuild::{expect_on_tensors, loop_extents, with_operands};
use super::tileable::{is_rising, reach};
use crate::emit::{self, Window};
use crate::pads::padding_value;
use crate::refusal::{Refusable, Safety, check_loop, check_sizes, refuse};
use tilewright_analysis::bounds;
use tilewright_ir::dialects::{bufferization, tensor};
use tilewright_ir::interfaces::{self, Slice, Structured};
use tilewright_ir::{AffineExpr, Attr, DYNAMIC, Ir, Mixed, Op, Rewriter, Value};

/// How much a `tensor.pad` adds before and after each dimension.
#[derive(Clone)]
pub(super) struct PadAmounts {
    pub low: Vec<Mixed>,
    pub high: Vec<Mixed>,
}

impl PadAmounts {
    pub fn of(ir: &Ir, pad: tensor::Pad) -> Self {
        Self {
            low: emit::fold_all(ir, &Mixed::join(pad.static_low(ir), pad.low(ir))),
            high: emit::fold_all(ir, &Mixed::join(pad.static_high(ir), pad.high(ir))),
        }
    }

    /// The sizes of the result, computed from the operands.
    pub fn padded_sizes(&self, rw: &mut Rewriter, pad: tensor::Pad) -> Vec<Mixed> {
        let [low, size, high] = emit::variables();
        let shape = rw.ty(pad.result(rw)).shape().iter().enumerate();
        let sizes = shape.map(|(dim, &extent)| match extent {
            DYNAMIC => {
                let inner = emit::dim(rw, pad.source(rw), dim);
                emit::apply(rw, low + size + high, &[self.low[dim], inner, self.high[dim]])
            }
            _ => extent.into(),
        });
        sizes.collect()
    }
}

/// How the results get back into the tensors that the op updated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyBack {
    #[default]
    Materialize,
    LinalgCopy,
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Padding {
    /// The loops to pad. Those that the op lacks are skipped.
    pub dims: Vec<i64>,
    /// For each of `dims`, what its extent becomes a multiple of. Empty means ones.
    pub multiples: Vec<i64>,
    /// One for each of the first operands. The others are inferred.
    pub values: Vec<Attr>,
    /// The operands that get a pad that never folds away, even one that adds nothing.
    pub nofold: Vec<bool>,
    pub copy_back: CopyBack,
    /// Rounds dynamic extents up at run time, in place of bounding them.
    pub keeps_dynamic: bool,
}

pub struct Padded {
    pub op: Op,
    pub pads: Vec<Op>,
    pub copies: Vec<Op>,
}

/// The least constant that the extent of each loop is known not to exceed.
fn extent_bounds(ir: &Ir, op: Structured) -> Vec<Option<i64>> {
    let (maps, operands) = (op.maps(ir), ir.operands(op.0));
    let bound = |dim: usize| {
        let places = maps
            .iter()
            .zip(operands)
            .filter_map(|(map, &of)| Some((of, map.position_of_dim(dim)?)));
        places.filter_map(|(of, position)| bounds::dim_upper(ir, of, position)).min()
    };
    (0..op.loop_count(ir))
        .map(|dim| {
            bound(dim).filter(|&most| most <= crate::refusal::MAX_SIZE).map(|most| most.max(0))
        })
        .collect()
}

fn round_up(size: i64, multiple: i64) -> i64 {
    (size + multiple - 1) / multiple * multiple
}

/// Pads loops to a constant that bounds them, rounded up to their multiples.
pub fn pad(rw: &mut Rewriter, op: Op, padding: &Padding, safety: Safety) -> Refusable<Padded> {
    let target = expect_on_tensors(rw, "pad", op)?;
    let (most, extents) = (extent_bounds(rw, target), target.static_extents(rw));
    let mut multiples = vec![None; most.len()];
    for (at, &dim) in padding.dims.iter().enumerate().filter(|entry| *entry.1 < most.len() as i64) {
        let dim = check_loop(rw, "pad", op, dim, most.len())?;
        let multiple = padding.multiples.get(at).copied().unwrap_or(1);
        check_sizes(rw, "pad", op, &[multiple.into()], 1)?;
        if most[dim].is_none() && !padding.keeps_dynamic {
            let fix = "tile that loop first, or add `use_prescribed_tensor_shapes`";
            return refuse(rw, "pad", op, format!("loop d{dim} has no constant upper bound"), fix);
        }
        multiples[dim] = Some(multiple);
    }
    let grows = |&dim: &usize| {
        multiples[dim].is_some_and(|by| extents[dim] == DYNAMIC || extents[dim] % by != 0)
    };
    let growing: Vec<_> = (0..most.len()).filter(grows).collect();
    let values = plan_values(rw, target, &growing, &padding.values, safety)?;

    let mut sizes = loop_extents(rw.before(op), target);
    for (dim, size) in sizes.iter_mut().enumerate() {
        let bound = most[dim].filter(|_| !padding.keeps_dynamic).map_or(*size, Mixed::Const);
        *size = emit::round_up(rw, bound, multiples[dim].unwrap_or(1));
    }
    let request = Request {
        target,
        sizes,
        multiples,
        growing,
        values,
        nofold: &padding.nofold,
        pads_all: false,
    };
    Ok(request.apply(rw, padding.copy_back))
}

/// Pads each loop whose size is not zero to that size, or to a multiple of it.
pub fn pad_loops(
    rw: &mut Rewriter,
    op: Op,
    sizes: &[Mixed],
    are_multiples: bool,
    values: &[Attr],
    safety: Safety,
) -> Refusable<Padded> {
    let target = expect_on_tensors(rw, "pad", op)?;
    let extents = target.static_extents(rw);
    check_sizes(rw, "pad", op, sizes, 0)?;
    let (mut multiples, mut growing) = (vec![None; extents.len()], Vec::new());
    for (dim, &size) in sizes.iter().enumerate().filter(|entry| *entry.1 != Mixed::Const(0)) {
        check_loop(rw, "pad", op, dim as i64, extents.len())?;
        multiples[dim] = Some(1);
        match (size.as_const(), extents[dim]) {
            (None, _) | (_, DYNAMIC) => growing.push(dim),
            (Some(size), extent) if size < extent && !are_multiples => {
                let reason =
                    format!("loop d{dim} has {extent} iterations, more than the size {size}");
                return refuse(
                    rw,
                    "pad",
                    op,
                    reason,
                    "give a larger size, or add `pad_to_multiple_of`",
                );
            }
            (Some(size), extent) => {
                growing.extend((round_up(extent, size) != extent).then_some(dim))
            }
        }
    }
    let values = plan_values(rw, target, &growing, values, safety)?;

    let mut padded = loop_extents(rw.before(op), target);
    for (extent, &size) in padded.iter_mut().zip(sizes).filter(|entry| *entry.1 != Mixed::Const(0))
    {
        let least = if are_multiples { 1.into() } else { *extent };
        safety.assume_at_most(rw, least, size, "a padding size is too small for its loop");
        *extent = if are_multiples { emit::round_up(rw, *extent, size) } else { size };
    }
    let request =
        Request { target, sizes: padded, multiples, growing, values, nofold: &[], pads_all: true };
    Ok(request.apply(rw, CopyBack::None))
}

fn plan_values(
    ir: &Ir,
    op: Structured,
    growing: &[usize],
    given: &[Attr],
    safety: Safety,
) -> Refusable<Vec<Option<Attr>>> {
    for map in op.maps(ir) {
        let leaves_operand = |index: &&AffineExpr| {
            !is_rising(**index) && growing.iter().any(|&dim| index.uses_dim(dim))
        };
        if let Some(index) = map.results().iter().find(leaves_operand) {
            let reason = format!(
                "the index `{index}` does not rise with the padded loop, so padding at the end cannot cover it"
            );
            return refuse(
                ir,
                "pad",
                op.0,
                reason,
                "leave that loop out, and peel or mask its last tile",
            );
        }
    }
    padding_values(ir, "pad", op, growing, given, safety)
}

struct Request<'a> {
    target: Structured,
    /// For each loop, its new extent if it is padded, and otherwise a bound of it.
    sizes: Vec<Mixed>,
    /// `Some` for the loops that are padded.
    multiples: Vec<Option<i64>>,
    /// The loops that may get more iterations.
    growing: Vec<usize>,
    values: Vec<Option<Attr>>,
    nofold: &'a [bool],
    pads_all: bool,
}

impl Request<'_> {
    /// The padded size of one dimension of an operand, if a padded loop indexes it.
    fn size(
        &self,
        rw: &mut Rewriter,
        operand: Value,
        position: usize,
        index: AffineExpr,
    ) -> Option<Mixed> {
        let loops = 0..self.sizes.len();
        let multiple = loops
            .filter(|&dim| index.uses_dim(dim))
            .filter_map(|dim| self.multiples[dim])
            .next_back()?;
        if let Some(dim) = index.as_dim() {
            return Some(self.sizes[dim]);
        }
        let needed = emit::apply(rw, reach(index, self.sizes.len())?, &self.sizes);
        let present = match bounds::dim_upper(rw, operand, position)
            .filter(|_| needed.as_const().is_some())
        {
            Some(most) => round_up(most, multiple).into(),
            None => emit::dim(rw, operand, position),
        };
        Some(emit::max_of(rw, needed, present))
    }

    fn apply(&self, rw: &mut Rewriter, copy_back: CopyBack) -> Padded {
        let (op, maps) = (self.target.0, self.target.maps(rw));
        let (mut operands, mut pads) = (rw.operands(op).to_vec(), Vec::new());
        for (at, operand) in operands.iter_mut().enumerate() {
            let Some(value) = self.values[at].filter(|_| rw.ty(*operand).is_tensor()) else {
                continue;
            };
            let indices = maps[at].results().iter().enumerate();
            let sizes: Vec<_> = indices
                .map(|(position, &index)| self.size(rw, *operand, position, index))
                .collect();
            let (ty, nofold) = (rw.ty(*operand), self.nofold.get(at) == Some(&true));
            let fits = |(size, &extent): (&Option<Mixed>, &i64)| {
                size.is_none_or(|size| size == Mixed::Const(extent))
            };
            if sizes.iter().zip(ty.shape()).all(fits) && !nofold && !self.pads_all {
                continue;
            }
            if let Some(earlier) = self.padded_already(rw, at, &sizes, value) {
                *operand = earlier;
                continue;
            }
            let value = interfaces::build_constant(rw, value, ty.element());
            let pad = emit::pad_to(rw, *operand, &sizes, value).set_nofold(rw, nofold);
            pads.push(pad.0);
            *operand = pad.result(rw);
        }
        let padded = with_operands(rw, op, &operands);
        let (mut results, mut copies) = (rw.results(padded).to_vec(), Vec::new());
        for (result, init) in results.iter_mut().zip(self.target.inits(rw).to_vec()) {
            let sizes = emit::dims_as_typed(rw, init);
            *result = emit::slice(rw, *result, &Window::leading(sizes));
            let copy = match copy_back {
                CopyBack::None => continue,
                CopyBack::LinalgCopy => emit::copy(rw, *result, init),
                CopyBack::Materialize => {
                    let ty = rw.ty(init);
                    bufferization::MaterializeInDestination::build(rw, Some(ty), *result, init).0
                }
            };
            copies.push(copy);
            *result = rw.result(copy, 0);
        }
        rw.replace_op(op, &results);
        Padded { op: padded, pads, copies }
    }

    /// The padded tensor that an operand was cut from, if a chain of padded ops computes it and what
    /// they left in the padding does not matter.
    fn padded_already(
        &self,
        ir: &Ir,
        at: usize,
        sizes: &[Option<Mixed>],
        value: Attr,
    ) -> Option<Value> {
        let cut =
            Slice::of(ir, ir.defined_by::<tensor::ExtractSlice>(ir.operand(self.target.0, at))?.0)?;
        let earlier = |&value: &Value| {
            Some(ir.operand(Structured::defining(ir, value)?.0, interfaces::tied_init(ir, value)?))
        };
        let pad =
            ir.defined_by::<tensor::Pad>(std::iter::successors(Some(cut.whole), earlier).last()?)?;
        let (window, shape) = (Window::of(ir, &cut), ir.ty(cut.whole).shape());
        let same_sizes = window.sizes.iter().enumerate().all(|(dim, &size)| {
            emit::find_dim(ir, pad.source(ir), dim).is_ok_and(|inner| emit::same(ir, inner, size))
                && sizes
                    .get(dim)
                    .is_some_and(|padded| padded.unwrap_or(size) == Mixed::Const(shape[dim]))
        });
        let at_origin = window
            .offsets
            .iter()
            .chain(&PadAmounts::of(ir, pad).low)
            .all(|&x| x == Mixed::Const(0));
        let is_harmless = neutral::ignores_padding(ir, self.target, at, &self.growing);
        let same_value = interfaces::constant_attr(ir, padding_value(ir, pad)?) == Some(value);
        (same_sizes && at_origin && window.has_unit_strides() && is_harmless && same_value)
            .then_some(cut.whole)
    }
}
