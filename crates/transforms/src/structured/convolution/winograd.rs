//! Winograd's F(m, r): a convolution as `A' [(G g G') * (B' d B)] A` on tiles of `m + r - 1`.
//!
//! `winograd_conv2d` builds the three transforms around a batched product, and
//! `decompose_winograd` spells a transform out as small matrix products. A filter of height or
//! width one is transformed from one side only. Results are the same only for finite inputs.

use super::winograd_matrices::{Matrices, Matrix};
use super::{ConvolutionDims, is_named_product};
use crate::emit::{self, Range, Window};
use crate::refusal::{Refusable, Safety, refuse};
use crate::structured::rebuild::expect_on_tensors;
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::{self, WinogradFmr};
use tilewright_ir::{AffineMap, Attr, Ir, Mixed, Op, Rewriter, Type, Value, match_op};

const VERB: &str = "apply Winograd to";

fn constants(shape: &[i64]) -> Vec<Mixed> {
    shape.iter().map(|&extent| extent.into()).collect()
}

fn check_floats(ir: &Ir, verb: &str, op: Op) -> Refusable {
    match ir.types(ir.operands(op)).into_iter().map(Type::element).find(|ty| !ty.is_float()) {
        Some(ty) => refuse(
            ir,
            verb,
            op,
            format!("its matrices hold fractions, which {ty} cannot"),
            "use `convert_conv2d_to_img2col`",
        ),
        None => Ok(()),
    }
}

/// `image` with this height and width: padded with zeros, or cut.
fn resized(rw: &mut Rewriter, image: Value, [height, width]: [i64; 2]) -> Value {
    let (ty, mut image) = (rw.ty(image), image);
    let [batch, old_height, old_width, channels] = ty.shape()[..] else {
        unreachable!("an image of rank 4")
    };
    if old_height > height || old_width > width {
        let kept = [batch, old_height.min(height), old_width.min(width), channels];
        image = emit::slice(rw, image, &Window::leading(constants(&kept)));
    }
    if old_height < height || old_width < width {
        let zero = emit::zero(rw, ty.element());
        image =
            emit::pad_to(rw, image, &[None, Some(height.into()), Some(width.into()), None], zero)
                .result(rw);
    }
    image
}

/// Returns the op that gives the result.
pub fn winograd_conv2d(
    rw: &mut Rewriter,
    op: Op,
    fmr: WinogradFmr,
    safety: Safety,
) -> Refusable<Op> {
    let target = expect_on_tensors(rw, VERB, op)?;
    let dims = ConvolutionDims::expect(rw, VERB, target, 2)?;
    let layout = linalg::Conv2DNhwcFhwc::KIND.hooks.structured.map(|def| def.maps_with(&[], &[]));
    if !is_named_product(rw, target) || layout != Some(target.maps(rw)) {
        let steps: Vec<_> =
            dims.windows.iter().map(|window| (window.stride, window.dilation)).collect();
        let reason = format!(
            "it takes the layout nhwc_fhwc with strides and dilations of 1, and this op's (stride, dilation) are {steps:?}"
        );
        return refuse(rw, VERB, op, reason, "use `convert_conv2d_to_img2col`");
    }
    let ([input, filter, output], (m, r)) = ([0, 1, 2].map(|at| rw.operand(op, at)), fmr.sizes());
    let is_static = [input, filter, output].iter().all(|&operand| rw.ty(operand).is_static());
    let (&[features, rows, columns, channels], &[batch, height, width, _], true) =
        (rw.ty(filter).shape(), rw.ty(output).shape(), is_static)
    else {
        return refuse(rw, VERB, op, "its shapes are not static", "tile and pad it first");
    };
    if ![[r, r], [r, 1], [1, r]].contains(&[rows, columns]) {
        let reason =
            format!("F({m}, {r}) takes a filter of {r}x{r}, {r}x1 or 1x{r}, not {rows}x{columns}");
        return refuse(rw, VERB, op, reason, "choose the `fmr` for this filter size");
    }
    safety.require(|| check_floats(rw, VERB, op))?;

    let side = |extent: i64, taps: i64| {
        let step = if taps == 1 { 1 } else { m };
        let tiles = (extent + step - 1) / step;
        (step + taps - 1, tiles, tiles * step)
    };
    let ((tall, down, full_height), (wide, across, full_width)) =
        (side(height, rows), side(width, columns));
    let blank = |rw: &mut Rewriter, shape: &[i64], like: Value| {
        emit::empty(rw, &constants(shape), rw.ty(like).element())
    };
    let into = blank(rw.before(op), &[tall, wide, channels, features], filter);
    let weights =
        linalg::WinogradFilterTransform::build(rw, rw.ty(into), filter, into, fmr).result(rw);
    let padded = resized(rw, input, [full_height + rows - 1, full_width + columns - 1]);
    let into = blank(rw, &[tall, wide, down, across, batch, channels], input);
    let tiles =
        linalg::WinogradInputTransform::build(rw, rw.ty(into), padded, into, fmr).result(rw);

    let groups = emit::groups_of([2, 3, 1]);
    let (weights, tiles) = (
        emit::collapse(rw, weights, &emit::groups_of([2, 1, 1])),
        emit::collapse(rw, tiles, &groups),
    );
    let zero = emit::zero(rw, rw.ty(output).element());
    let sums = emit::filled(rw, &constants(&[tall * wide, down * across * batch, features]), zero);
    let product = emit::named(rw, linalg::BatchMatmul::KIND, &[tiles, weights], sums, &[]);
    let product = emit::expand(
        rw,
        rw.result(product, 0),
        &groups,
        &constants(&[tall, wide, down, across, batch, features]),
    );
    let into = resized(rw, output, [full_height, full_width]);
    let result =
        linalg::WinogradOutputTransform::build(rw, rw.ty(into), product, into, fmr).result(rw);
    let result = resized(rw, result, [height, width]);
    rw.replace_op(op, &[result]);
    Ok(rw.defining_op(result).expect("the last new op"))
}

/// One transform, as a product on a matrix-shaped window of its operand in each iteration.
struct Transform {
    matrix: Matrix,
    /// Whether the rows and the columns are transformed.
    sides: [bool; 2],
    /// What the result of one side is multiplied by, for a transform that adds to its output.
    accumulates: Option<f64>,
}

impl Transform {
    /// The lengths of the two sides, before or after.
    fn lengths(&self, length: usize) -> [Mixed; 2] {
        self.sides
            .map(|is_transformed| Mixed::Const(if is_transformed { length as i64 } else { 1 }))
    }

    fn constant(&self, rw: &mut Rewriter, element: Type, is_transposed: bool) -> Value {
        let (rows, columns) = (self.matrix.len(), self.matrix[0].len());
        let entry = |at: usize| {
            if is_transposed {
                self.matrix[at % rows][at / rows]
            } else {
                self.matrix[at / columns][at % columns]
            }
        };
        let entries: Vec<_> =
            (0..rows * columns).map(|at| Attr::float(entry(at), element)).collect();
        let shape = if is_transposed { [columns, rows] } else { [rows, columns] };
        emit::constant(rw, Attr::dense(&entries, Type::tensor(&shape.map(|n| n as i64), element)))
    }

    /// `M x M'`, added to `onto` if there is one.
    fn apply(&self, rw: &mut Rewriter, mut x: Value, element: Type, onto: Option<Value>) -> Value {
        let sides: Vec<_> = (0..2).filter(|&side| self.sides[side]).collect();
        let scale = self.accumulates.unwrap_or(1.0).powi(sides.len() as i32);
        let is_direct = scale == 1.0 && !sides.is_empty();
        for &side in &sides {
            let mut sizes = emit::dims(rw, x);
            sizes[side] = Mixed::Const(self.matrix.len() as i64);
            let init =
                onto.filter(|_| is_direct && sides.last() == Some(&side)).unwrap_or_else(|| {
                    let zero = emit::zero(rw, element);
                    emit::filled(rw, &sizes, zero)
                });
            let matrix = self.constant(rw, element, side == 1);
            let product = emit::named(
                rw,
                linalg::Matmul::KIND,
                &if side == 0 { [matrix, x] } else { [x, matrix] },
                init,
                &[],
            );
            x = rw.result(product, 0);
        }
        let Some(onto) = onto.filter(|_| !is_direct) else { return x };
        let (scale, maps) =
            (emit::number(rw, scale, element), [AffineMap::picking(2, []), AffineMap::identity(2)]);
        let sum = emit::pointwise(rw, &[scale, x], &maps, onto, |rw, elements| {
            let scaled = emit::arithmetic(rw, arith::MulF::KIND, &elements[..2]);
            emit::arithmetic(rw, arith::AddF::KIND, &[scaled, elements[2]])
        });
        rw.result(sum, 0)
    }

    /// Loops over the dimensions `loops` of `over`. `offsets` gives the corners of the two windows,
    /// whose matrices start at the dimensions `axes`.
    fn build(
        &self,
        rw: &mut Rewriter,
        op: Op,
        (over, loops): (Value, &[usize]),
        axes: [usize; 2],
        offsets: impl Fn(&mut Rewriter, &[Mixed]) -> [Vec<Mixed>; 2],
    ) -> Op {
        let (source, output) = (rw.operand(op, 0), rw.operand(op, 1));
        let ranges: Vec<_> =
            loops.iter().map(|&dim| Range::up_to(emit::dim(rw.before(op), over, dim))).collect();
        let nest = emit::for_nest(rw, &ranges, &[output], |rw, variables, carried| {
            let corners = offsets(rw, &emit::fold_all(rw, variables));
            let lengths = [self.matrix[0].len(), self.matrix.len()];
            let [(from, dropped_from), (to, dropped_to)] = [0, 1].map(|at| {
                let mut window =
                    Window::new(corners[at].clone(), vec![1.into(); corners[at].len()]);
                window.sizes[axes[at]..axes[at] + 2].copy_from_slice(&self.lengths(lengths[at]));
                let dropped: Vec<_> = (0..window.sizes.len())
                    .map(|dim| !(axes[at]..axes[at] + 2).contains(&dim))
                    .collect();
                (window, dropped)
            });
            let tile = emit::slice_dropping(rw, source, &from, &dropped_from);
            let onto =
                self.accumulates.map(|_| emit::slice_dropping(rw, carried[0], &to, &dropped_to));
            let tile = self.apply(rw, tile, rw.ty(output).element(), onto);
            vec![emit::insert_slice(rw, tile, carried[0], &to)]
        });
        let result = emit::cast(rw, nest.results[0], rw.ty(rw.result(op, 0)));
        rw.replace_op(op, &[result]);
        nest.loops[0]
    }
}

/// Replaces one of the three transforms with loops, and returns the outermost.
pub fn decompose_winograd(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let (fmr, transformed) = match_op!(rw, op, {
        linalg::WinogradFilterTransform(filter) => (filter.fmr(rw), filter.output(rw)),
        linalg::WinogradInputTransform(input) => (input.fmr(rw), input.output(rw)),
        linalg::WinogradOutputTransform(output) => (output.fmr(rw), output.value(rw)),
        _ => return refuse(rw, "decompose", op, "it is no Winograd transform", "match the `linalg.winograd_*` ops"),
    });
    check_floats(rw, "decompose", op)?;
    let (matrices, sides) =
        (Matrices::of(fmr), [0, 1].map(|dim| rw.ty(transformed).shape()[dim] != 1));
    let zero = Mixed::Const(0);
    // The corners of one tile in an image, and in its transformed form.
    let corners = |rw: &mut Rewriter, at: &[Mixed]| {
        let [row, column] =
            [0, 1].map(|side| emit::mul(rw, at[side], if sides[side] { fmr.sizes().0 } else { 1 }));
        [vec![at[2], row, column, at[3]], [&[zero, zero], at].concat()]
    };
    let tiles = (transformed, &[2, 3, 4, 5][..]);
    Ok(if rw.is::<linalg::WinogradFilterTransform>(op) {
        let corners = |_: &mut Rewriter, at: &[Mixed]| {
            [vec![at[0], zero, zero, at[1]], vec![zero, zero, at[1], at[0]]]
        };
        Transform { matrix: matrices.filter, sides, accumulates: None }.build(
            rw,
            op,
            (rw.operand(op, 0), &[0, 3]),
            [1, 0],
            corners,
        )
    } else if rw.is::<linalg::WinogradInputTransform>(op) {
        Transform { matrix: matrices.input, sides, accumulates: None }.build(
            rw,
            op,
            tiles,
            [1, 0],
            corners,
        )
    } else {
        let transform =
            Transform { matrix: matrices.output, sides, accumulates: Some(matrices.output_scale) };
        transform.build(rw, op, tiles, [0, 1], |rw, at| {
            let [image, tile] = corners(rw, at);
            [tile, image]
        })
    })
}
