//! Tensors and memrefs: dimensions, slices, reshapes and padding.

use super::{Terms, all_same, block, fold, fold_all, index, sub, values};
use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::{self, Slice, static_shape};
use tilewright_ir::{DYNAMIC, Ir, Mixed, Op, OpKind, Rewriter, Type, Value, match_op};

/// How many definitions [`dim`] looks through.
const DIM_SEARCH_DEPTH: usize = 32;

/// A rectangular part of a tensor or memref.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub offsets: Vec<Mixed>,
    pub sizes: Vec<Mixed>,
    pub strides: Vec<Mixed>,
}

impl Window {
    /// With unit strides.
    pub fn new(offsets: Vec<Mixed>, sizes: Vec<Mixed>) -> Self {
        Self { strides: vec![1.into(); sizes.len()], offsets, sizes }
    }

    /// The first `sizes` elements of each dimension.
    pub fn leading(sizes: Vec<Mixed>) -> Self {
        Self::new(vec![0.into(); sizes.len()], sizes)
    }

    /// The window of a slice op, with its constants folded.
    pub fn of(ir: &Ir, slice: &Slice) -> Self {
        let [offsets, sizes, strides] =
            [&slice.offsets, &slice.sizes, &slice.strides].map(|list| fold_all(ir, list));
        Self { offsets, sizes, strides }
    }

    pub fn has_unit_strides(&self) -> bool {
        self.strides.iter().all(|&stride| stride == Mixed::Const(1))
    }

    /// Whether both are known to hold the same elements.
    pub fn is_same(&self, ir: &Ir, other: &Self) -> bool {
        all_same(ir, &self.offsets, &other.offsets)
            && all_same(ir, &self.sizes, &other.sizes)
            && all_same(ir, &self.strides, &other.strides)
    }

    /// Whether one is known to end before the other starts, in some dimension.
    pub fn is_disjoint(&self, ir: &Ir, other: &Self) -> bool {
        let ends_before = |a: &Self, b: &Self, dim: usize| {
            let mut terms = Terms::for_analysis();
            let [start, size, stride, next] =
                [a.offsets[dim], a.sizes[dim], a.strides[dim], b.offsets[dim]]
                    .map(|x| terms.expr(ir, x));
            (next - (start + (size - 1) * stride)).simplify().as_const().is_some_and(|gap| gap > 0)
        };
        let rank = self.sizes.len().min(other.sizes.len());
        (0..rank).any(|dim| ends_before(self, other, dim) || ends_before(other, self, dim))
    }

    /// Creates a slice op of any kind with this window.
    pub fn create(
        &self,
        rw: &mut Rewriter,
        kind: OpKind,
        operands: &[Value],
        result: Option<Type>,
    ) -> Op {
        let offsets = self.offsets_within(rw, operands[operands.len() - 1]);
        Slice::create(rw, kind, operands, result, [&offsets, &self.sizes, &self.strides])
    }

    /// An empty window may start at the end, which only verifies if the offset is a value.
    fn offsets_within(&self, rw: &mut Rewriter, whole: Value) -> Vec<Mixed> {
        let (shape, mut offsets) = (rw.ty(whole).shape(), self.offsets.clone());
        for (offset, &extent) in offsets.iter_mut().zip(shape).filter(|entry| *entry.1 != DYNAMIC) {
            if let Some(start) = offset.as_const().filter(|&start| start >= extent) {
                *offset = index(rw, start).into();
            }
        }
        offsets
    }
}

/// One size of `shaped` if the program has it already, or else the earliest value and dimension
/// that are known to have the same size.
pub fn find_dim(ir: &Ir, shaped: Value, position: usize) -> Result<Mixed, (Value, usize)> {
    let mut shaped = shaped;
    for _ in 0..DIM_SEARCH_DEPTH {
        let shape = ir.ty(shaped).shape();
        if shape[position] != DYNAMIC {
            return Ok(shape[position].into());
        }
        let Some(op) = ir.defining_op(shaped) else { break };
        let dynamic = |sizes: &[Value]| Ok(fold(ir, Mixed::join(shape, sizes)[position]));
        if let Some(slice) = Slice::of(ir, op).filter(|slice| slice.part == shaped) {
            return Ok(fold(ir, slice.kept_sizes(ir)[position]));
        }
        let source = match_op!(ir, op, {
            tensor::Empty(empty) => return dynamic(empty.dynamic_sizes(ir)),
            tensor::Generate(generate) => return dynamic(generate.dynamic_extents(ir)),
            memref::Alloc(alloc) => return dynamic(alloc.dynamic_sizes(ir)),
            memref::Alloca(alloca) => return dynamic(alloca.dynamic_sizes(ir)),
            tensor::Cast(cast) => Some(cast.source(ir)),
            _ => interfaces::tied_init(ir, shaped).map(|init| ir.operand(op, init)),
        });
        let Some(source) = source.filter(|&source| ir.ty(source).rank() == shape.len()) else {
            break;
        };
        shaped = source;
    }
    Err((shaped, position))
}

/// One size of a ranked tensor or memref.
pub fn dim(rw: &mut Rewriter, shaped: Value, position: usize) -> Mixed {
    find_dim(rw, shaped, position)
        .unwrap_or_else(|(shaped, position)| dim_op(rw, shaped, position).into())
}

/// A `tensor.dim` or `memref.dim`, whatever is known about the size.
pub fn dim_op(rw: &mut Rewriter, shaped: Value, position: usize) -> Value {
    let position = index(rw, position as i64);
    let kind = if rw.ty(shaped).is_memref() { memref::Dim::KIND } else { tensor::Dim::KIND };
    let op = rw.create_simple(kind, &[shaped, position], &[Type::index()]);
    rw.result(op, 0)
}

pub fn dims(rw: &mut Rewriter, shaped: Value) -> Vec<Mixed> {
    (0..rw.ty(shaped).rank()).map(|position| dim(rw, shaped, position)).collect()
}

/// The sizes of `shaped`, each a constant exactly where its type says so.
pub fn dims_as_typed(rw: &mut Rewriter, shaped: Value) -> Vec<Mixed> {
    let sizes = dims(rw, shaped);
    sizes_for(rw, &sizes, rw.ty(shaped).shape())
}

/// `sizes` as a slice or new tensor needs them to get this shape.
pub fn sizes_for(rw: &mut Rewriter, sizes: &[Mixed], shape: &[i64]) -> Vec<Mixed> {
    let typed = |(&size, &extent): (&Mixed, &i64)| match extent {
        DYNAMIC => super::value(rw, size).into(),
        _ => extent.into(),
    };
    sizes.iter().zip(shape).map(typed).collect()
}

pub fn empty(rw: &mut Rewriter, sizes: &[Mixed], element: Type) -> Value {
    let (shape, dynamic) = Mixed::split(sizes);
    tensor::Empty::build(rw, Type::tensor(&shape, element), &dynamic).result(rw)
}

/// A `tensor.empty` with the sizes and element type of `shaped`.
pub fn empty_like(rw: &mut Rewriter, shaped: Value) -> Value {
    let sizes = dims_as_typed(rw, shaped);
    empty(rw, &sizes, rw.ty(shaped).element())
}

/// `shaped` as the compatible type `ty`.
pub fn cast(rw: &mut Rewriter, shaped: Value, ty: Type) -> Value {
    if rw.ty(shaped) == ty {
        return shaped;
    }
    let kind = if ty.is_memref() { memref::Cast::KIND } else { tensor::Cast::KIND };
    let op = rw.create_simple(kind, &[shaped], &[ty]);
    rw.result(op, 0)
}

/// A `tensor.extract_slice`, or a `memref.subview` of a strided memref. It is built even if it
/// takes everything, since fusion and hoisting start from slices.
pub fn slice(rw: &mut Rewriter, source: Value, window: &Window) -> Value {
    slice_dropping(rw, source, window, &vec![false; window.sizes.len()])
}

/// As [`slice`], without the dimensions of size one that are `dropped`.
pub fn slice_dropping(
    rw: &mut Rewriter,
    source: Value,
    window: &Window,
    dropped: &[bool],
) -> Value {
    let whole = rw.ty(source);
    let window = Window { offsets: window.offsets_within(rw, source), ..window.clone() };
    let (kind, full) =
        match interfaces::subview_type(whole, &window.offsets, &window.sizes, &window.strides) {
            Some(view) => (memref::Subview::KIND, view),
            None => (tensor::ExtractSlice::KIND, whole.with_shape(&static_shape(&window.sizes))),
        };
    let op = window.create(rw, kind, &[source], Some(interfaces::without_dims(full, dropped)));
    rw.result(op, 0)
}

/// All of `source`, without the dimensions of size one that are `dropped`.
pub fn drop_dims(rw: &mut Rewriter, source: Value, dropped: &[bool]) -> Value {
    let mut sizes = dims_as_typed(rw, source);
    sizes
        .iter_mut()
        .zip(dropped)
        .filter(|(_, dropped)| **dropped)
        .for_each(|(size, _)| *size = 1.into());
    slice_dropping(rw, source, &Window::leading(sizes), dropped)
}

/// A `tensor.insert_slice`. A `tile` of full rank is cast to the window's shape.
pub fn insert_slice(rw: &mut Rewriter, tile: Value, into: Value, window: &Window) -> Value {
    let tile = fit(rw, tile, window);
    let op = window.create(rw, tensor::InsertSlice::KIND, &[tile, into], Some(rw.ty(into)));
    rw.result(op, 0)
}

/// `tile` with the shape of `window`, unless it drops dimensions.
pub fn fit(rw: &mut Rewriter, tile: Value, window: &Window) -> Value {
    let ty = rw.ty(tile);
    if ty.rank() == window.sizes.len() {
        cast(rw, tile, ty.with_shape(&static_shape(&window.sizes)))
    } else {
        tile
    }
}

/// One element: a `tensor.extract` or `memref.load`.
pub fn load(rw: &mut Rewriter, shaped: Value, indices: &[Mixed]) -> Value {
    let (ty, operands) = (rw.ty(shaped), [vec![shaped], values(rw, indices)].concat());
    let kind = if ty.is_memref() { memref::Load::KIND } else { tensor::Extract::KIND };
    let op = rw.create_simple(kind, &operands, &[ty.element()]);
    rw.result(op, 0)
}

/// A `tensor.pad` with the scalar `padding`, whose result has this shape.
pub fn pad(
    rw: &mut Rewriter,
    source: Value,
    shape: &[i64],
    low: &[Mixed],
    high: &[Mixed],
    padding: Value,
) -> tensor::Pad {
    let ((static_low, low), (static_high, high)) = (Mixed::split(low), Mixed::split(high));
    let ty = rw.ty(source).with_shape(shape);
    let pad = tensor::Pad::build(rw, ty, source, &low, &high, &static_low, &static_high);
    block(rw, pad.region(rw), &vec![Type::index(); shape.len()], |rw, _| {
        tensor::Yield::build(rw, padding);
    });
    pad
}

/// Pads the end of each dimension of `source` that has a target size.
pub fn pad_to(
    rw: &mut Rewriter,
    source: Value,
    sizes: &[Option<Mixed>],
    padding: Value,
) -> tensor::Pad {
    let mut shape = rw.ty(source).shape().to_vec();
    let mut high = vec![Mixed::Const(0); shape.len()];
    for (position, size) in sizes.iter().enumerate() {
        let Some(size) = *size else { continue };
        let present = dim(rw, source, position);
        high[position] = sub(rw, size, present);
        shape[position] = size.as_const().unwrap_or(DYNAMIC);
        if let (DYNAMIC, Mixed::Const(extra), Mixed::Const(present)) =
            (shape[position], high[position], present)
        {
            shape[position] = present + extra;
        }
    }
    pad(rw, source, &shape, &vec![0.into(); high.len()], &high, padding)
}

/// Merges each group of adjacent dimensions. A memref's groups must be contiguous.
pub fn collapse(rw: &mut Rewriter, source: Value, groups: &[Vec<usize>]) -> Value {
    if groups.len() == rw.ty(source).rank() {
        return source;
    }
    let ty = interfaces::collapsed_type(rw.ty(source), groups).expect("contiguous groups");
    if ty.is_memref() {
        memref::CollapseShape::build(rw, ty, source, groups).result(rw)
    } else {
        tensor::CollapseShape::build(rw, ty, source, groups).result(rw)
    }
}

/// Splits each dimension of `source` into its group of the result, which has these sizes.
pub fn expand(rw: &mut Rewriter, source: Value, groups: &[Vec<usize>], sizes: &[Mixed]) -> Value {
    if sizes.len() == rw.ty(source).rank() {
        return source;
    }
    let (shape, dynamic) = Mixed::split(sizes);
    if rw.ty(source).is_memref() {
        let ty =
            interfaces::expanded_type(rw.ty(source), &shape, groups).expect("a strided memref");
        return memref::ExpandShape::build(rw, ty, source, &dynamic, groups, &shape).result(rw);
    }
    let ty = rw.ty(source).with_shape(&shape);
    // The op wants a dimension to be dynamic exactly where its group is.
    let source = cast(rw, source, interfaces::collapsed_type(ty, groups).unwrap_or(rw.ty(source)));
    tensor::ExpandShape::build(rw, ty, source, &dynamic, groups, &shape).result(rw)
}

/// Consecutive groups of dimensions with these lengths.
pub fn groups_of(lengths: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut next = 0..;
    lengths.into_iter().map(|length| next.by_ref().take(length).collect()).collect()
}
