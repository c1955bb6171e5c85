//! Questions about buffers and their types.

use tilewright_ir::dialects::{memref, tt};
use tilewright_ir::interfaces::{Slice, strided_type};
use tilewright_ir::{Attr, DYNAMIC, Ir, Type, TypeKind, Value};

use super::Layout;
use tilewright_analysis::memory::viewed;
use tilewright_transforms::emit::Window;

/// The type of a buffer for a tensor, or another buffer, of type `ty`.
pub(super) fn buffer_type(ty: Type, layout: Layout, space: Option<Attr>) -> Type {
    if let Some(sharded) = tt::buffer_type(ty) {
        return sharded;
    }
    if ty.is_unranked() {
        return Type::new(TypeKind::UnrankedMemRef { element: ty.element(), space });
    }
    let strides =
        (layout != Layout::Identity).then(|| Attr::strided(&vec![DYNAMIC; ty.rank()], DYNAMIC));
    Type::memref_in(ty.shape(), ty.element(), strides, space)
}

/// The most precise type to which buffers of both types, which have one shape, can be cast.
pub(super) fn common_type(a: Type, b: Type) -> Type {
    if a == b {
        return a;
    }
    let Some(((strides, offset), (others, other))) =
        a.strides_and_offset().zip(b.strides_and_offset())
    else {
        return buffer_type(a, Layout::FullyDynamic, a.space());
    };
    let shared = |a: i64, b: i64| if a == b { a } else { DYNAMIC };
    let strides: Vec<i64> = strides.iter().zip(others).map(|(&a, b)| shared(a, b)).collect();
    strided_type(a, a.shape(), &strides, shared(offset, other))
}

/// Whether every buffer of type `from` has the layout and space that `to` promises.
pub(super) fn always_fits(from: Type, to: Type) -> bool {
    if from.space() != to.space() || from.is_unranked() || to.is_unranked() {
        return from.space() == to.space();
    }
    if from.layout() == to.layout() {
        return true;
    }
    let Some(((strides, offset), (wanted, wanted_offset))) =
        from.strides_and_offset().zip(to.strides_and_offset())
    else {
        return false;
    };
    // An open stride of the identity layout is not free: it follows from the sizes.
    let fits =
        |have: i64, want: i64| if want == DYNAMIC { to.layout().is_some() } else { have == want };
    fits(offset, wanted_offset) && strides.iter().zip(wanted).all(|(&have, want)| fits(have, want))
}

/// Whether these adjacent dimensions of every such buffer can be walked with one stride.
pub(super) fn is_contiguous(ty: Type, dims: &[usize]) -> bool {
    let long: Vec<usize> = dims.iter().copied().filter(|&dim| ty.shape()[dim] != 1).collect();
    let follows = |strides: &[i64], pair: &[usize]| {
        let (size, stride) = (ty.shape()[pair[1]], strides[pair[1]]);
        size != DYNAMIC && stride != DYNAMIC && size.checked_mul(stride) == Some(strides[pair[0]])
    };
    ty.layout().is_none()
        || ty
            .strides_and_offset()
            .is_some_and(|(strides, _)| long.windows(2).all(|pair| follows(&strides, pair)))
}

pub(super) fn bytes_of(buffer: Type) -> Option<i64> {
    let element = buffer.element();
    let lanes = buffer.element_count()?.checked_mul(element.element_count()?)?;
    lanes.checked_mul(element.element().bytes()? as i64)
}

/// The buffer of which `buffer` shows all elements, in the same order.
pub(super) fn before_reshapes(ir: &Ir, mut buffer: Value) -> Value {
    let kinds = [memref::Cast::KIND, memref::CollapseShape::KIND, memref::ExpandShape::KIND];
    while let Some(op) = ir.defining_op(buffer).filter(|&op| kinds.contains(&ir.kind(op))) {
        buffer = ir.operand(op, 0);
    }
    buffer
}

/// Whether two buffers of one shape are evidently the same memory.
pub(super) fn are_same(ir: &Ir, a: Value, b: Value) -> bool {
    let (a, b) = (before_reshapes(ir, a), before_reshapes(ir, b));
    let slice = ir.defining_op(b).and_then(|op| Slice::of(ir, op));
    a == b || slice.is_some_and(|slice| is_window_of(ir, a, slice.whole, &Window::of(ir, &slice)))
}

/// Whether `part` evidently is this window of `whole`.
pub(super) fn is_window_of(ir: &Ir, part: Value, whole: Value, window: &Window) -> bool {
    let slice = ir.defining_op(before_reshapes(ir, part)).and_then(|op| Slice::of(ir, op));
    slice.is_some_and(|slice| {
        let (ours, theirs) = (ir.ty(slice.whole), ir.ty(whole));
        let indexed_alike = slice.whole == whole
            || (ours.is_static() && ours.shape() == theirs.shape())
            || before_casts(ir, slice.whole) == before_casts(ir, whole);
        indexed_alike
            && Window::of(ir, &slice).is_same(ir, window)
            && are_same(ir, slice.whole, whole)
    })
}

fn before_casts(ir: &Ir, mut buffer: Value) -> Value {
    while let Some(cast) = ir.defined_by::<memref::Cast>(buffer) {
        buffer = cast.source(ir);
    }
    buffer
}

/// `buffer`, then its views, each after the one that it is taken from.
pub(super) fn aliases_of(ir: &Ir, buffer: Value) -> Vec<Value> {
    let (mut aliases, mut next) = (vec![buffer], 0);
    while let Some(&source) = aliases.get(next) {
        let results = ir.users(source).filter_map(|user| ir.results(user).first().copied());
        aliases.extend(
            results.filter(|&view| ir.ty(view).is_memref() && viewed(ir, view) == Some(source)),
        );
        next += 1;
    }
    aliases
}
