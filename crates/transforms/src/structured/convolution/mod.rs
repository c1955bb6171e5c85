//! Convolutions and poolings, recognized by the sliding windows in the map of their first input,
//! and the rewrites that give them another form.

mod img2col;
mod winograd;
mod winograd_matrices;

pub use img2col::img2col;
pub use winograd::{decompose_winograd, winograd_conv2d};
pub use winograd_matrices::{Matrices, Matrix};

use super::expect_structured;
use super::named::{build_named_like, renumbered};
use super::rebuild::expect_on_tensors;
use crate::emit::{self, Window};
use crate::refusal::{Refusable, refuse};
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::{Indexing, Structured, permuted};
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Type, Value};

/// An index `image * stride + filter * dilation`.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    pub image: usize,
    pub filter: usize,
    pub stride: i64,
    pub dilation: i64,
}

/// The sliding windows of `input`, in the order of its dimensions.
pub fn windows(input: AffineMap, output: AffineMap) -> Vec<Sliding> {
    let sliding = |&index| {
        let sum = Linear::of(index).filter(|sum| sum.constant == 0)?;
        let [(a, by_a @ 1..), (b, by_b @ 1..)] = sum.terms[..] else { return None };
        let mut pair = [(a.as_dim()?, by_a), (b.as_dim()?, by_b)];
        pair.sort_by_key(|entry| !output.uses_dim(entry.0));
        let [(image, stride), (filter, dilation)] = pair;
        (output.uses_dim(image) && !output.uses_dim(filter)).then_some(Sliding {
            image,
            filter,
            stride,
            dilation,
        })
    };
    input.results().iter().filter_map(sliding).collect()
}

/// The roles of a convolution's loops.
#[derive(Clone, Debug, Default)]
pub struct ConvolutionDims {
    pub windows: Vec<Sliding>,
    pub batch: Vec<usize>,
    pub output_channel: Vec<usize>,
    pub input_channel: Vec<usize>,
    /// The loops that index the input, the filter and the output.
    pub depth: Vec<usize>,
}

impl ConvolutionDims {
    /// `None` unless there are an input with a sliding window, a filter and one output.
    pub fn of(ir: &Ir, op: Structured) -> Option<Self> {
        let maps = op.maps(ir);
        let (&[input, filter, .., output], 1) = (&maps[..], op.inits(ir).len()) else {
            return None;
        };
        let mut dims = Self { windows: windows(input, output), ..Self::default() };
        for (dim, iterator) in op.iterators(ir).into_iter().enumerate() {
            match (iterator, [input, filter, output].map(|map| map.position_of_dim(dim).is_some()))
            {
                (IteratorType::Parallel, [true, false, true]) => dims.batch.push(dim),
                (IteratorType::Parallel, [false, true, true]) => dims.output_channel.push(dim),
                (IteratorType::Parallel, [true, true, true]) => dims.depth.push(dim),
                (IteratorType::Reduction, [true, true, false]) => dims.input_channel.push(dim),
                _ => {}
            }
        }
        (!dims.windows.is_empty()).then_some(dims)
    }

    fn expect(ir: &Ir, verb: &str, op: Structured, windows: usize) -> Refusable<Self> {
        match Self::of(ir, op).filter(|dims| dims.windows.len() >= windows) {
            Some(dims) => Ok(dims),
            None => refuse(
                ir,
                verb,
                op.0,
                format!("it is no convolution over {windows} dimensions"),
                "match the convolutions by name",
            ),
        }
    }
}

/// Whether `op` is a named op that sums the products of its two inputs. A pooling reads no filter.
fn is_named_product(ir: &Ir, op: Structured) -> bool {
    matches!(op.def(ir).indexing, Indexing::Letters(..))
        && op.inputs(ir).len() == 2
        && op.reads_operand(ir, 1)
}

/// Drops a window whose filter and output both have size one, which leaves a convolution of
/// lower rank.
pub fn decompose(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let target = expect_on_tensors(rw, "decompose", op)?;
    let (dims, extents) =
        (ConvolutionDims::expect(rw, "decompose", target, 2)?, target.static_extents(rw));
    let Some(unit) = dims
        .windows
        .iter()
        .find(|window| extents[window.image] == 1 && extents[window.filter] == 1)
    else {
        let (image, filter) = (dims.windows[0].image, dims.windows[0].filter);
        let fix = format!("tile loops d{image} and d{filter} by 1 first");
        return refuse(
            rw,
            "decompose",
            op,
            "none of its windows has size 1 in both the filter and the output",
            fix,
        );
    };
    let kept: Vec<_> =
        (0..extents.len()).filter(|&dim| dim != unit.image && dim != unit.filter).collect();
    let (mut operands, mut maps) = (rw.operands(op).to_vec(), renumbered(&target.maps(rw), &kept));
    let mark = rw.before(op).op_count();
    for (operand, map) in
        operands.iter_mut().zip(&mut maps).filter(|entry| !entry.1.results().is_empty())
    {
        let dropped: Vec<_> =
            map.results().iter().map(|index| index.as_const() == Some(0)).collect();
        *operand = emit::drop_dims(rw, *operand, &dropped);
        *map = map.with_results(
            map.results().iter().copied().filter(|index| index.as_const() != Some(0)),
        );
    }
    let lower = replacement_or_undo(rw, "decompose", target, &operands, &maps, mark)?;
    let init = target.inits(rw)[0];
    let window = Window::leading(emit::dims_as_typed(rw, init));
    let whole = emit::insert_slice(rw, rw.result(lower, 0), init, &window);
    rw.replace_op(op, &[whole]);
    Ok(lower)
}

/// The named op for these operands and maps. Without one, the ops since `mark` are erased.
fn replacement_or_undo(
    rw: &mut Rewriter,
    verb: &str,
    op: Structured,
    operands: &[Value],
    maps: &[AffineMap],
    mark: usize,
) -> Refusable<Op> {
    if let Some(named) = build_named_like(rw, op, operands, maps) {
        return Ok(named);
    }
    rw.ops_since(mark).collect::<Vec<_>>().into_iter().rev().for_each(|new| rw.erase(new));
    refuse(
        rw,
        verb,
        op.0,
        "no named op has the layout that would result",
        "generalize it, and fold unit dimensions or interchange loops",
    )
}

/// Moves the output channel of the filter from the front to the back.
pub fn transpose_filter(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    const VERB: &str = "transpose the filter of";
    let target = expect_structured(rw, VERB, op)?;
    let (dims, mut maps) = (ConvolutionDims::expect(rw, VERB, target, 2)?, target.maps(rw));
    if !matches!(dims.output_channel[..], [channel] if maps[1].position_of_dim(channel) == Some(0))
    {
        return refuse(
            rw,
            VERB,
            op,
            "its filter does not start with the output channel",
            "apply it to `linalg.conv_2d_nhwc_fhwc`",
        );
    }
    let (mut operands, mark) = (rw.operands(op).to_vec(), rw.before(op).op_count());
    let (filter, ty) = (operands[1], rw.ty(operands[1]));
    let order: Vec<_> = (1..ty.rank() as i64).chain([0]).collect();
    maps[1] = maps[1].with_results(permuted(maps[1].results(), &order));
    operands[1] = if ty.is_memref() {
        let (shape, dynamic) = Mixed::split(&permuted(&emit::dims_as_typed(rw, filter), &order));
        let buffer =
            memref::Alloc::build(rw, Type::memref(&shape, ty.element()), &dynamic, &[]).memref(rw);
        emit::transpose(rw, filter, buffer, &order);
        buffer
    } else {
        emit::transposed(rw, filter, &order)
    };
    let transposed = replacement_or_undo(rw, VERB, target, &operands, &maps, mark)?;
    rw.replace_op_with(op, transposed);
    Ok(transposed)
}
