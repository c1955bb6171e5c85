//! Winograd's F(4, 3) and F(2, 3) as plain contractions, which any schedule can then tile and
//! vectorize.
//!
//!   Y = A' [ (G g G') . (B' x B) ] A      for each square tile of the output
//!
//! F(4, 3) takes a quarter of the direct convolution's multiplications. Both need the test of
//! `guard` to be right for every input. The `linalg.winograd_*` ops say the same, but transform one channel at a time.

mod guard;

use crate::labels::Heirs;
use crate::numerics::fusable_product;
use guard::{TAPS, Tiled};
use tilewright_analysis::contraction::Contraction;
use tilewright_ir::dialects::linalg::{self, IteratorType, WinogradFmr};
use tilewright_ir::dialects::{arith, tensor};
use tilewright_ir::interfaces::{Structured, constant_uniform, inverse_permutation};
use tilewright_ir::{AffineExpr, AffineMap, Attr, DYNAMIC, Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::pads::padding_value;
use tilewright_transforms::structured::{ConvolutionDims, Matrices, Matrix};

/// A convolution to which the algorithm applies.
pub struct WinogradPlan {
    op: Op,
    /// The sizes of the result: its batch, rows, columns and channels.
    pub outputs: [i64; 4],
    pub input_channels: i64,
    /// The dimensions of the image and of the result for the batch, rows, columns and channels,
    /// and between them those of the filter for rows, columns, input and output channels.
    orders: [Vec<i64>; 3],
}

impl WinogradPlan {
    /// The sides that a tile of the output may have.
    pub const TILES: [i64; 2] = [4, 2];

    /// `None` unless `op` is a 3x3 convolution with unit strides, in `f32` or `f64`, of which only
    /// the batch may be open.
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let op = Structured::of(ir, op)?;
        let dims = ConvolutionDims::of(ir, op)?;
        let (&[rows, columns], &[n], &[c], &[f]) =
            (&dims.windows[..], &dims.batch[..], &dims.input_channel[..], &dims.output_channel[..])
        else {
            return None;
        };
        let (maps, extents, element) =
            (op.maps(ir), op.static_extents(ir), ir.ty(op.inits(ir)[0]).element());
        let is_plain = |&operand: &Value| {
            ir.ty(operand) == Type::tensor(ir.ty(operand).shape(), element)
                && !ir.ty(operand).shape().contains(&0)
                && ir.ty(operand).rank() == 4
        };
        let fits = maps.len() == 3
            && extents.len() == 7
            && ir.operands(op.0).iter().all(is_plain)
            && element.is_float()
            && element.bits() >= Some(32)
            && Contraction::of(ir, op).is_some_and(|sum| sum.is_plain_sum_of_products(ir))
            && [rows, columns].iter().all(|window| extents[window.filter] == TAPS);
        if !fits {
            return None;
        }

        let d = AffineExpr::dim;
        let order = |at: usize, wanted: [AffineExpr; 4]| {
            let position = |index| maps[at].results().iter().position(|&other| other == index);
            wanted
                .into_iter()
                .map(|index| Some(position(index)? as i64))
                .collect::<Option<Vec<_>>>()
        };
        let [row, column] = [rows, columns].map(|window| d(window.image) + d(window.filter));
        let orders = [
            order(0, [d(n), row, column, d(c)])?,
            order(1, [rows.filter, columns.filter, c, f].map(d))?,
            order(2, [n, rows.image, columns.image, f].map(d))?,
        ];
        let is_fixed = |at: usize| {
            let sizes = ir.ty(ir.operand(op.0, at)).shape().iter().zip(maps[at].results());
            sizes.filter(|entry| *entry.1 != d(n)).all(|entry| *entry.0 != DYNAMIC)
        };
        let batches = [0, 2].map(|at| ir.ty(ir.operand(op.0, at)).shape()[orders[at][0] as usize]);
        if !(0..3).all(is_fixed) || batches[0] != batches[1] {
            return None;
        }
        let outputs = [n, rows.image, columns.image, f].map(|dim| extents[dim]);
        Some(Self { op: op.0, outputs, input_channels: extents[c], orders })
    }

    /// With a `max_ratio`, a tile in whose windows the inputs differ by more is summed directly.
    pub fn apply(&self, rw: &mut Rewriter, tile: i64, max_ratio: Option<i64>) {
        let heirs = Heirs::of(rw, self.op);
        let [image, filter, init] = [0, 1, 2].map(|position| rw.operand(self.op, position));
        let shape = self.outputs;
        let (element, side) = (rw.ty(init).element(), tile + TAPS - 1);
        let [down, across] = [shape[1], shape[2]].map(|extent| (extent + tile - 1) / tile);
        let (outputs, width) = (shape[3], across * tile + TAPS - 1);
        let batch = emit::dims_as_typed(rw.before(self.op), image)[self.orders[0][0] as usize];
        let batched = |sizes: &[i64]| [vec![batch], constants(sizes)].concat();
        let image = self.whole_tiles(rw.before(self.op), image, tile);
        let [image, filter] =
            [(image, 0), (filter, 1)].map(|(v, at)| reordered(rw, v, &self.orders[at]));
        let channels = rw.ty(image).shape()[3];
        let matrices = Matrices::of(if tile == 4 { WinogradFmr::F4x3 } else { WinogradFmr::F2x3 });
        let [b, g, a] = [
            (matrices.input, 1.0),
            (matrices.filter, 1.0),
            (matrices.output, matrices.output_scale),
        ]
        .map(|(rows, scale)| matrix(rw, rows, scale, element));
        let [d0, d1, d2, d3, d4, d5, d6] = emit::variables();

        let sizes = constants(&[side, TAPS, channels, outputs]);
        let half = product(rw, &sizes, (g, &[d0, d4]), (filter, &[d4, d1, d2, d3]));
        let sizes = constants(&[side, side, channels, outputs]);
        let weights = product(rw, &sizes, (g, &[d1, d4]), (half, &[d0, d4, d2, d3]));
        let sizes = batched(&[down, width, side, channels]);
        let half = product(rw, &sizes, (b, &[d3, d5]), (image, &[d0, d1 * tile + d5, d2, d4]));
        let sizes = batched(&[down, across, side, side, channels]);
        let points = product(rw, &sizes, (b, &[d4, d6]), (half, &[d0, d1, d2 * tile + d6, d3, d5]));

        let tiles = emit::groups_of([3, 1, 1, 1]);
        let points = emit::collapse(rw, points, &tiles);
        let sizes = [emit::mul(rw, batch, down * across), side.into(), side.into(), outputs.into()];
        let sums = product(rw, &sizes, (points, &[d0, d1, d2, d4]), (weights, &[d1, d2, d4, d3]));
        let sizes = batched(&[down, across, side, side, outputs]);
        let sums = emit::expand(rw, sums, &tiles, &sizes);

        let sizes = batched(&[down, across, tile, side, outputs]);
        let half = product(rw, &sizes, (a, &[d3, d6]), (sums, &[d0, d1, d2, d6, d4, d5]));
        let sizes = batched(&[down, tile, across, tile, outputs]);
        let result = product(rw, &sizes, (a, &[d4, d6]), (half, &[d0, d1, d3, d2, d6, d5]));
        let mut result = emit::collapse(rw, result, &emit::groups_of([1, 2, 2, 1]));
        if let Some(ratio) = max_ratio {
            let tiled = Tiled { image, filter, tile, outputs: [shape[1], shape[2]] };
            result = tiled.repaired(rw, result, ratio);
        }
        if rw.ty(result).shape() != shape {
            result = emit::slice(rw, result, &Window::leading(batched(&shape[1..])));
        }
        result = reordered(rw, result, &inverse_permutation(&self.orders[2]));
        let fill = rw.defined_by::<linalg::Fill>(init).map(|fill| rw.operand(fill.0, 0));
        if !fill.is_some_and(|scalar| is_zero(rw, scalar)) {
            let (maps, blank) = ([AffineMap::identity(4); 2], emit::empty_like(rw, init));
            let sum = emit::pointwise(rw, &[result, init], &maps, blank, |rw, elements| {
                emit::arithmetic(rw, arith::AddF::KIND, &elements[..2])
            });
            result = rw.result(sum, 0);
        }
        rw.replace_op(self.op, &[result]);
        heirs.label(rw, None, "stage");
    }

    /// What the convolution reads of `image`, and zeros from there to the end of the last tile.
    fn whole_tiles(&self, rw: &mut Rewriter, mut image: Value, tile: i64) -> Value {
        let (mut read, mut high) = (rw.ty(image).shape().to_vec(), [0; 4]);
        for (&dim, extent) in self.orders[0][1..].iter().zip(&self.outputs[1..3]) {
            (read[dim as usize], high[dim as usize]) =
                (extent + TAPS - 1, (-extent).rem_euclid(tile));
        }
        if rw.ty(image).shape() != read {
            let sizes = emit::dims_as_typed(rw, image).into_iter().zip(&read);
            let sizes =
                sizes.map(|(whole, &read)| if read == DYNAMIC { whole } else { read.into() });
            image = emit::slice(rw, image, &Window::leading(sizes.collect()));
        }
        if high == [0; 4] {
            return image;
        }
        let (shape, mut low): (Vec<_>, _) =
            ((0..4).map(|dim| read[dim] + high[dim]).collect(), [0; 4]);
        if let Some(pad) = rw.defined_by::<tensor::Pad>(image)
            && rw.operands(pad.0).len() == 1
            && rw
                .ty(pad.source(rw))
                .shape()
                .iter()
                .zip(&read)
                .all(|(&inner, &outer)| (inner == DYNAMIC) == (outer == DYNAMIC))
            && padding_value(rw, pad).is_some_and(|padding| is_zero(rw, padding))
        {
            low.copy_from_slice(pad.static_low(rw));
            high.iter_mut().zip(pad.static_high(rw)).for_each(|(sum, earlier)| *sum += earlier);
            image = pad.source(rw);
        }
        let zero = emit::zero(rw, rw.ty(image).element());
        emit::pad(rw, image, &shape, &constants(&low), &constants(&high), zero).result(rw)
    }
}

fn is_zero(ir: &Ir, scalar: Value) -> bool {
    constant_uniform(ir, scalar).and_then(Attr::as_float) == Some(0.0)
}

fn reordered(rw: &mut Rewriter, source: Value, order: &[i64]) -> Value {
    if order.is_sorted() { source } else { emit::transposed(rw, source, order) }
}

fn constants(sizes: &[i64]) -> Vec<Mixed> {
    sizes.iter().copied().map(Mixed::Const).collect()
}

fn matrix(rw: &mut Rewriter, rows: Matrix, scale: f64, element: Type) -> Value {
    let entries: Vec<_> =
        rows.concat().iter().map(|entry| Attr::float(entry * scale, element)).collect();
    let ty = Type::tensor(&[rows.len() as i64, rows[0].len() as i64], element);
    emit::constant(rw, Attr::dense(&entries, ty))
}

/// A contraction with a loop for each dimension of `shape`, and then the one that it sums over.
fn product(
    rw: &mut Rewriter,
    shape: &[Mixed],
    lhs: (Value, &[AffineExpr]),
    rhs: (Value, &[AffineExpr]),
) -> Value {
    let (loops, zero) = (shape.len() + 1, emit::zero(rw, rw.ty(lhs.0).element()));
    let start = emit::filled(rw, shape, zero);
    let [left, right] =
        [lhs.1, rhs.1].map(|indices| AffineMap::of(loops, 0, indices.iter().copied()));
    let iterators =
        [vec![IteratorType::Parallel; shape.len()], vec![IteratorType::Reduction]].concat();
    let maps = [left, right, AffineMap::picking(loops, 0..shape.len())];
    let op = emit::generic(rw, &[lhs.0, rhs.0], &[start], &maps, &iterators, |rw, x| {
        let term = fusable_product(rw, x[0], x[1]);
        vec![emit::arithmetic(rw, arith::AddF::KIND, &[x[2], term])]
    });
    rw.result(op, 0)
}
