//! Where the elements of a memref lie, as values.

use super::{add, apply, arithmetic, compare, max, min, variables};
use tilewright_ir::conventions::TESTS_OVERLAP;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::memref;
use tilewright_ir::{Attr, DYNAMIC, Mixed, Rewriter, Type, Value};

/// The fields of a strided memref. What its type knows is a constant.
pub struct Layout {
    pub base: Value,
    pub offset: Mixed,
    pub sizes: Vec<Mixed>,
    pub strides: Vec<Mixed>,
}

impl Layout {
    pub fn of(rw: &mut Rewriter, buffer: Value) -> Option<Self> {
        let ty = rw.ty(buffer);
        let ((strides, offset), indices) =
            (ty.strides_and_offset()?, vec![Type::index(); ty.rank()]);
        let found = memref::ExtractStridedMetadata::build(
            rw,
            ty.with_shape(&[]),
            Type::index(),
            &indices,
            &indices,
            buffer,
        );
        let known = |statics: &[i64], values: &[Value]| -> Vec<Mixed> {
            statics
                .iter()
                .zip(values)
                .map(|(&known, &value)| if known == DYNAMIC { value.into() } else { known.into() })
                .collect()
        };
        let offset = known(&[offset], &[found.offset(rw)])[0];
        Some(Self {
            base: found.base_buffer(rw),
            offset,
            sizes: known(ty.shape(), found.sizes(rw)),
            strides: known(&strides, found.strides(rw)),
        })
    }
}

/// Whether [`are_apart`] can place a memref of this type.
pub fn has_addresses(ty: Type) -> bool {
    !ty.is_unranked()
        && ty.strides_and_offset().is_some()
        && ty.element().is_scalar()
        && ty.element().bytes().is_some()
}

/// Whether all of one memref lies at lower addresses than all of the other. Views that interleave
/// without sharing an element do not count as apart. Both types must [have addresses](has_addresses).
pub fn are_apart(rw: &mut Rewriter, a: Value, b: Value) -> Value {
    let (a, b) = (Addresses::of(rw, a), Addresses::of(rw, b));
    let before = compare(rw, a.end, CmpIPredicate::Ule, b.start);
    let after = compare(rw, b.end, CmpIPredicate::Ule, a.start);
    arithmetic(rw, arith::OrI::KIND, &[before, after])
}

/// A range of bytes that holds all elements of a memref.
struct Addresses {
    start: Mixed,
    end: Mixed,
}

impl Addresses {
    fn of(rw: &mut Rewriter, buffer: Value) -> Self {
        let layout = Layout::of(rw, buffer).expect("a strided memref");
        let bytes = rw.ty(buffer).element().bytes().expect("an element with a size") as i64;
        let (mut lowest, mut highest) = (layout.offset, layout.offset);
        let [size, stride] = variables();
        let reaches = [(size - 1) * stride, 0.into()];
        for (&size, &stride) in layout.sizes.iter().zip(&layout.strides) {
            let back = min(rw, &reaches, &[size, stride]);
            let forth = max(rw, &reaches, &[size, stride]);
            (lowest, highest) = (add(rw, lowest, back), add(rw, highest, forth));
        }
        let pointer = memref::ExtractAlignedPointerAsIndex::build(rw, Type::index(), buffer);
        rw.set_attr(pointer.0, TESTS_OVERLAP, Some(Attr::unit()));
        let pointer = pointer.aligned_pointer(rw).into();
        let [base, element] = variables();
        Self {
            start: apply(rw, base + element * bytes, &[pointer, lowest]),
            end: apply(rw, base + (element + 1) * bytes, &[pointer, highest]),
        }
    }
}
