//! Computes again, by the direct sum, each tile on which Winograd's algorithm would be inexact.
//!
//! The algorithm mixes all inputs of a tile and relies on their cancelling. So every output has an
//! error in proportion to the largest input of the *tile*, where it should be to that of its own
//! *window*. That is harmless while the two are alike, which is what is tested:
//!
//!     weight[c]    = max |filter[.., c, ..]|
//!     level[n,h,w] = max over c of |image[n,h,w,c] * weight[c]|
//!     keep a tile if the highest level of each of its windows is within `ratio` of the tile's
//!
//! An infinity, a NaN and a number that the transforms might overflow fail the test too.

use crate::numerics::fusable_product;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::linalg::IteratorType::{Parallel, Reduction};
use tilewright_ir::dialects::math;
use tilewright_ir::{AffineMap, Attr, Mixed, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Published, Range, Window};

pub(super) const TAPS: i64 = 3;
/// The filter's transform stays below its largest tap times this, so a weight is infinite where
/// that transform might be.
const FILTER_HEADROOM: f64 = 16.0;
/// A channel counts with at least this weight, so that a huge input shows even if it is ignored.
const LEAST_WEIGHT: f64 = 1.0 / (1 << 20) as f64;
/// Levels above `2^96` leave too little room for the transforms' factors and the channels' sum.
const HIGHEST_LEVEL: f64 = (1u128 << 96) as f64;

/// A convolution in the layout of the algorithm: NHWC and HWCF, padded to whole tiles.
pub(super) struct Tiled {
    pub image: Value,
    pub filter: Value,
    /// The side of a tile of the output.
    pub tile: i64,
    /// The rows and the columns of the output, without the padding.
    pub outputs: [i64; 2],
}

impl Tiled {
    /// `result`, with the tiles replaced in which the windows' levels differ by more than `ratio`,
    /// a power of two.
    pub fn repaired(&self, rw: &mut Rewriter, result: Value, ratio: i64) -> Value {
        let levels = self.levels(rw);
        let &[_, rows, columns, channels] = rw.ty(result).shape() else { return result };
        let batch = emit::dim(rw, self.image, 0);
        let ranges = [Range::up_to(batch), Range::new(0, rows, self.tile)];
        let strips = emit::forall(rw, &ranges, &[result], |rw, at, shared| {
            let (sample, row) = (at[0].into(), at[1].into());
            let window = |sample, row, column, width: i64| {
                let sizes = [1, self.tile, width, channels].map(Mixed::Const);
                Window::new(vec![sample, row, column, 0.into()], sizes.into())
            };
            let strip_window = window(sample, row, 0.into(), columns);
            let strip = emit::slice(rw, shared[0], &strip_window);
            let tiles = emit::for_loop(
                rw,
                Range::new(0, columns, self.tile),
                &[strip],
                |rw, column, strip| {
                    let corner = [sample, row, column.into()];
                    let is_inexact = self.is_inexact(rw, levels, corner, ratio);
                    let repair = |rw: &mut Rewriter| {
                        let place = window(0.into(), 0.into(), column.into(), self.tile);
                        let old = emit::slice(rw, strip[0], &place);
                        let new = self.direct_sum(rw, corner, old);
                        vec![emit::insert_slice(rw, new, strip[0], &place)]
                    };
                    let choice =
                        emit::if_else(rw, is_inexact, &rw.types(strip), repair, |_| strip.to_vec());
                    rw.results(choice.0).to_vec()
                },
            );
            vec![Published { tile: rw.result(tiles.0, 0), into: shared[0], window: strip_window }]
        });
        rw.result(strips.0, 0)
    }

    /// The level of each pixel, as the bits of a float. Without a sign those order as the numbers
    /// do, with NaN on top, and their maximum is one instruction.
    fn levels(&self, rw: &mut Rewriter) -> Value {
        let (shape, element) = (rw.ty(self.image).shape(), rw.ty(self.image).element());
        let (all, [pixel, channel]) =
            (AffineMap::identity(4), [0..3, 3..4].map(|dims| AffineMap::picking(4, dims)));

        let least = emit::number(rw, LEAST_WEIGHT, element);
        let start = emit::filled(rw, &[shape[3].into()], least);
        let maps = [all, AffineMap::picking(4, [2])];
        let loops = [Reduction, Reduction, Parallel, Reduction];
        let weights = emit::generic(rw, &[self.filter], &[start], &maps, &loops, |rw, x| {
            let headroom = emit::number(rw, FILTER_HEADROOM, element);
            let size = magnitude_of_product(rw, x[0], headroom);
            vec![emit::arithmetic(rw, arith::MaximumF::KIND, &[x[1], size])]
        });

        let bits = Type::int(element.bits().unwrap_or(32));
        let zero = emit::zero(rw, bits);
        let sizes = emit::dims_as_typed(rw, self.image);
        let start = emit::filled(rw, &sizes[..3], zero);
        let (inputs, loops) =
            ([self.image, rw.result(weights, 0)], [Parallel, Parallel, Parallel, Reduction]);
        let levels =
            emit::generic(rw, &inputs, &[start], &[all, channel, pixel], &loops, |rw, x| {
                let size = magnitude_of_product(rw, x[0], x[1]);
                let level = arith::Bitcast::build(rw, bits, size).0;
                vec![emit::arithmetic(rw, arith::MaxSI::KIND, &[x[2], rw.result(level, 0)])]
            });
        rw.result(levels, 0)
    }

    /// Whether the tile whose first output is at `corner` fails the test.
    fn is_inexact(
        &self,
        rw: &mut Rewriter,
        levels: Value,
        corner: [Mixed; 3],
        ratio: i64,
    ) -> Value {
        let (element, bits) = (rw.ty(self.image).element(), rw.ty(levels).element());
        let bits_of = |number: f64| Attr::number(number, element).as_bits().unwrap_or(0) as i64;
        let integer = |rw: &mut Rewriter, value: i64| emit::constant(rw, Attr::int(value, bits));

        // The windows of the padding's outputs are left out: nothing reads those.
        let ranges = [0, 1].map(|dim| {
            let [first] = emit::variables();
            let ends = [first + self.tile, self.outputs[dim].into()];
            Range::new(corner[1 + dim], emit::min(rw, &ends, &[corner[1 + dim]]), 1)
        });
        let starts = [integer(rw, bits_of(HIGHEST_LEVEL)), integer(rw, 0)];
        let extremes = emit::for_nest(rw, &ranges, &starts, |rw, output, extremes| {
            let mut pixels = Vec::new();
            for (down, across) in (0..TAPS * TAPS).map(|tap| (tap / TAPS, tap % TAPS)) {
                let at =
                    [corner[0], emit::add(rw, output[0], down), emit::add(rw, output[1], across)];
                pixels.push(emit::load(rw, levels, &at));
            }
            let level = fold(rw, arith::MaxSI::KIND, &pixels);
            vec![
                fold(rw, arith::MinSI::KIND, &[extremes[0], level]),
                fold(rw, arith::MaxSI::KIND, &[extremes[1], level]),
            ]
        });

        // To multiply by a power of two is to add to the exponent's bits.
        let margin = integer(rw, bits_of(ratio as f64) - bits_of(1.0));
        let limit = emit::arithmetic(rw, arith::AddI::KIND, &[extremes.results[0], margin]);
        arith::CmpI::build(rw, Type::bool(), extremes.results[1], limit, CmpIPredicate::Sgt)
            .result(rw)
    }

    /// Overwrites `tile` with the convolution at `corner`.
    fn direct_sum(&self, rw: &mut Rewriter, corner: [Mixed; 3], tile: Value) -> Value {
        let (side, ty) = (self.tile + TAPS - 1, rw.ty(self.image));
        let sizes = [1, side, side, ty.shape()[3]].map(Mixed::Const);
        let window = Window::new([&corner[..], &[0.into()]].concat(), sizes.into());
        let (patch, zero) = (emit::slice(rw, self.image, &window), emit::zero(rw, ty.element()));
        let start = emit::fill(rw, zero, tile);
        let [n, h, w, f, down, across, c] = emit::variables();
        let maps = [[n, h + down, w + across, c], [down, across, c, f], [n, h, w, f]]
            .map(|indices| AffineMap::of(7, 0, indices));
        let loops = [&[Parallel; 4][..], &[Reduction; 3]].concat();
        let sum = emit::generic(
            rw,
            &[patch, self.filter],
            &[rw.result(start, 0)],
            &maps,
            &loops,
            |rw, x| {
                let term = fusable_product(rw, x[0], x[1]);
                vec![emit::arithmetic(rw, arith::AddF::KIND, &[x[2], term])]
            },
        );
        rw.result(sum, 0)
    }
}

fn magnitude_of_product(rw: &mut Rewriter, a: Value, b: Value) -> Value {
    let product = emit::arithmetic(rw, arith::MulF::KIND, &[a, b]);
    emit::arithmetic(rw, math::AbsF::KIND, &[product])
}

fn fold(rw: &mut Rewriter, kind: OpKind, values: &[Value]) -> Value {
    values[1..].iter().fold(values[0], |all, &next| emit::arithmetic(rw, kind, &[all, next]))
}
