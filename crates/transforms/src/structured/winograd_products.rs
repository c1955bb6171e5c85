//! Winograd's F(4, 3) as plain contractions, which any schedule can then tile and vectorize.
//!
//!   Y = A' [ (G g G') . (B' x B) ] A      for each 4 x 4 tile of the output
//!
//! It takes a quarter of the direct convolution's multiplications, and keeps results for finite
//! inputs only. The `linalg.winograd_*` ops say the same, but transform one channel at a time.

use super::{ConvolutionDims, combiner};
use crate::emit::{self, Window};
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::{Structured, constant_uniform};
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Mixed, Op, Rewriter, Type, Value};

const TILE: i64 = 4;
const TAPS: i64 = 3;
const POINTS: i64 = TILE + TAPS - 1;
/// Below these, the transforms cost more than they save.
const LEAST_CHANNELS: i64 = 32;
const LEAST_TILES: i64 = 32;

// From interpolation at 0, 1, -1, 2, -2 and infinity.
const INPUT: [[f64; 6]; 6] = [
    [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
    [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
    [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
    [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
    [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
];
const FILTER: [[f64; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];
const OUTPUT: [[f64; 6]; 4] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
    [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
    [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
];

/// A convolution with channels last that gains by the algorithm.
pub struct WinogradPlan {
    op: Op,
    /// The filter's dimensions for its rows, columns, input channels and output channels.
    filter_order: Vec<i64>,
}

impl WinogradPlan {
    /// One for each such convolution within `root`.
    pub fn all_within(ir: &Ir, root: Op) -> Vec<Self> {
        ir.postorder(root)
            .into_iter()
            .filter_map(|op| Self::of(ir, Structured::of(ir, op)?))
            .collect()
    }

    fn of(ir: &Ir, op: Structured) -> Option<Self> {
        let dims = ConvolutionDims::of(ir, op)?;
        let (&[rows, columns], &[n], &[c], &[f]) =
            (&dims.windows[..], &dims.batch[..], &dims.input_channel[..], &dims.output_channel[..])
        else {
            return None;
        };
        let (maps, extents, element) =
            (op.maps(ir), op.static_extents(ir), ir.ty(op.inits(ir)[0]).element());
        let d = AffineExpr::dim;
        let [image_row, image_column] =
            [rows, columns].map(|window| d(window.image) + d(window.filter));
        let is_plain = |&operand: &Value| {
            ir.ty(operand) == Type::tensor(ir.ty(operand).shape(), element)
                && ir.ty(operand).is_static()
        };
        let fits = maps.len() == 3
            && maps[0].results() == [d(n), image_row, image_column, d(c)]
            && maps[2] == AffineMap::picking(7, [n, rows.image, columns.image, f])
            && ir.operands(op.0).iter().all(is_plain)
            && element.is_float()
            && element.bits() >= Some(32)
            && multiplies_and_adds(ir, op)
            && [rows, columns]
                .iter()
                .all(|window| extents[window.filter] == TAPS && extents[window.image] % TILE == 0)
            && extents[c].min(extents[f]) >= LEAST_CHANNELS
            && extents[n]
                .saturating_mul(extents[rows.image])
                .saturating_mul(extents[columns.image])
                >= LEAST_TILES * TILE * TILE;
        let order = [rows.filter, columns.filter, c, f]
            .map(|dim| Some(maps.get(1)?.position_of_dim(dim)? as i64));
        let filter_order = order.into_iter().collect::<Option<_>>()?;
        (fits && maps[1].results().len() == 4).then_some(Self { op: op.0, filter_order })
    }

    pub fn apply(&self, rw: &mut Rewriter) {
        let [mut image, mut filter, init] = [0, 1, 2].map(|position| rw.operand(self.op, position));
        let (element, shape) = (rw.ty(init).element(), rw.ty(init).shape());
        let (batch, down, across, outputs) = (shape[0], shape[1] / TILE, shape[2] / TILE, shape[3]);
        let (channels, width) = (rw.ty(image).shape()[3], shape[2] + TAPS - 1);
        rw.before(self.op);
        if rw.ty(image).shape()[2] != width {
            let used = constants(&[batch, shape[1] + TAPS - 1, width, channels]);
            image = emit::slice(rw, image, &Window::leading(used));
        }
        if !self.filter_order.is_sorted() {
            filter = emit::transposed(rw, filter, &self.filter_order);
        }
        let (b, g, a) = (
            matrix(rw, &INPUT, element),
            matrix(rw, &FILTER, element),
            matrix(rw, &OUTPUT, element),
        );
        let [d0, d1, d2, d3, d4, d5, d6] = emit::variables();

        let half = product(
            rw,
            &[POINTS, TAPS, channels, outputs],
            None,
            (g, &[d0, d4]),
            (filter, &[d4, d1, d2, d3]),
        );
        let weights = product(
            rw,
            &[POINTS, POINTS, channels, outputs],
            None,
            (g, &[d1, d4]),
            (half, &[d0, d4, d2, d3]),
        );
        let half = product(
            rw,
            &[batch, down, width, POINTS, channels],
            None,
            (b, &[d3, d5]),
            (image, &[d0, d1 * TILE + d5, d2, d4]),
        );
        let sizes = [batch, down, across, POINTS, POINTS, channels];
        let points =
            product(rw, &sizes, None, (b, &[d4, d6]), (half, &[d0, d1, d2 * TILE + d6, d3, d5]));

        let tiles = emit::groups_of([3, 1, 1, 1]);
        let (points, sizes) =
            (emit::collapse(rw, points, &tiles), [batch * down * across, POINTS, POINTS, outputs]);
        let sums =
            product(rw, &sizes, None, (points, &[d0, d1, d2, d4]), (weights, &[d1, d2, d4, d3]));
        let sums = emit::expand(
            rw,
            sums,
            &tiles,
            &constants(&[batch, down, across, POINTS, POINTS, outputs]),
        );

        let sizes = [batch, down, across, TILE, POINTS, outputs];
        let half = product(rw, &sizes, None, (a, &[d3, d6]), (sums, &[d0, d1, d2, d6, d4, d5]));
        let (pixels, sizes) =
            (emit::groups_of([1, 2, 2, 1]), [batch, down, TILE, across, TILE, outputs]);
        let fill = rw
            .defined_by::<linalg::Fill>(init)
            .and_then(|fill| constant_uniform(rw, rw.operand(fill.0, 0)));
        let start = (fill.and_then(Attr::as_float) != Some(0.0))
            .then(|| emit::expand(rw, init, &pixels, &constants(&sizes)));
        let result = product(rw, &sizes, start, (a, &[d4, d6]), (half, &[d0, d1, d3, d2, d6, d5]));
        let result = emit::collapse(rw, result, &pixels);
        rw.replace_op(self.op, &[result]);
    }
}

fn multiplies_and_adds(ir: &Ir, op: Structured) -> bool {
    let factors = &ir.arguments(op.body(ir))[..2];
    let is_product = |&term: &Value| {
        ir.defined_by::<arith::MulF>(term).is_some_and(|product| {
            factors.iter().all(|factor| ir.operands(product.0).contains(factor))
        })
    };
    combiner(ir, op, 0)
        .is_some_and(|sum| ir.is::<arith::AddF>(sum) && ir.operands(sum).iter().any(is_product))
        && ir.children(op.0).count() == 3
}

fn constants(sizes: &[i64]) -> Vec<Mixed> {
    sizes.iter().copied().map(Mixed::Const).collect()
}

fn matrix<const N: usize>(rw: &mut Rewriter, rows: &[[f64; N]], element: Type) -> Value {
    let entries: Vec<_> =
        rows.as_flattened().iter().map(|&entry| Attr::float(entry, element)).collect();
    emit::constant(rw, Attr::dense(&entries, Type::tensor(&[rows.len() as i64, N as i64], element)))
}

/// A contraction with a loop for each dimension of `shape`, and then the one that it sums over.
fn product(
    rw: &mut Rewriter,
    shape: &[i64],
    start: Option<Value>,
    lhs: (Value, &[AffineExpr]),
    rhs: (Value, &[AffineExpr]),
) -> Value {
    let (loops, element) = (shape.len() + 1, rw.ty(lhs.0).element());
    let start = start.unwrap_or_else(|| {
        let zero = emit::zero(rw, element);
        emit::filled(rw, &constants(shape), zero)
    });
    let [left, right] =
        [lhs.1, rhs.1].map(|indices| AffineMap::of(loops, 0, indices.iter().copied()));
    let iterators =
        [vec![IteratorType::Parallel; shape.len()], vec![IteratorType::Reduction]].concat();
    let maps = [left, right, AffineMap::picking(loops, 0..shape.len())];
    let op = emit::generic(rw, &[lhs.0, rhs.0], &[start], &maps, &iterators, |rw, x| {
        let term = emit::arithmetic(rw, arith::MulF::KIND, &x[..2]);
        vec![emit::arithmetic(rw, arith::AddF::KIND, &[x[2], term])]
    });
    rw.result(op, 0)
}
