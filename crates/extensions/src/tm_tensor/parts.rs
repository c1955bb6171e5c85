//! What the loops of all these ops are built from.

use tilewright_ir::dialects::tensor;
use tilewright_ir::{AffineMap, Mixed, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Published, Range, Window};
use tilewright_transforms::vector::Transfer;

/// A parallel loop over parts of `outputs`, which are cut along each dimension that has a range.
/// `body` gets where its parts start, and maps them to their new contents.
pub fn for_each_part(
    rw: &mut Rewriter,
    outputs: &[Value],
    cuts: &[Option<Range>],
    body: impl FnOnce(&mut Rewriter, &[Mixed], &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let ranges: Vec<_> = cuts.iter().flatten().copied().collect();
    let mut window = Window::leading(emit::dims_as_typed(rw, outputs[0]));
    if ranges.is_empty() {
        return body(rw, &window.offsets, outputs);
    }
    let looped = emit::forall(rw, &ranges, outputs, |rw, variables, shared| {
        let cut_dims = (0..cuts.len()).filter(|&dim| cuts[dim].is_some());
        for ((dim, range), &start) in cut_dims.zip(&ranges).zip(variables) {
            window.offsets[dim] = start.into();
            let [step, end, at] = emit::variables();
            window.sizes[dim] = match range.step {
                Mixed::Const(1) => range.step,
                _ => emit::min(rw, &[step, end - at], &[range.step, range.upper, start.into()]),
            };
        }
        let parts: Vec<_> = shared.iter().map(|&whole| emit::slice(rw, whole, &window)).collect();
        let tiles = body(rw, &window.offsets, &parts).into_iter().zip(shared);
        tiles.map(|(tile, &into)| Published { tile, into, window: window.clone() }).collect()
    });
    rw.results(looped.0).to_vec()
}

/// The cuts that make a part of each row along `dim`.
pub fn rows(sizes: &[Mixed], dim: usize) -> Vec<Option<Range>> {
    sizes
        .iter()
        .enumerate()
        .map(|(other, &size)| (other != dim).then(|| Range::up_to(size)))
        .collect()
}

/// `index` with another position along `dim`.
pub fn moved(index: &[Mixed], dim: usize, position: impl Into<Mixed>) -> Vec<Mixed> {
    let mut moved = index.to_vec();
    moved[dim] = position.into();
    moved
}

pub fn insert(rw: &mut Rewriter, element: Value, into: Value, index: &[Mixed]) -> Value {
    let index = emit::values(rw, index);
    tensor::Insert::build(rw, rw.ty(into), element, into, &index).result(rw)
}

/// Neighbours along one dimension, which may run past its end.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub dim: usize,
    pub count: i64,
}

impl Lanes {
    pub fn read(self, rw: &mut Rewriter, source: Value, index: &[Mixed]) -> Value {
        let element = rw.ty(source).element();
        let padding = emit::zero(rw, element);
        let read = Transfer::read(rw, source, Type::vector(&[self.count], element), Some(padding));
        self.transfer(rw, read, index)
    }

    pub fn write(self, rw: &mut Rewriter, vector: Value, into: Value, index: &[Mixed]) -> Value {
        let write = Transfer::write(rw, vector, into);
        self.transfer(rw, write, index)
    }

    fn transfer(self, rw: &mut Rewriter, at_start: Transfer, index: &[Mixed]) -> Value {
        let (indices, map) = (emit::values(rw, index), AffineMap::picking(index.len(), [self.dim]));
        Transfer { indices, map, in_bounds: vec![false], ..at_start }.emit(rw, None)
    }
}

/// Stops the program unless the sizes are equal.
pub fn assert_same(rw: &mut Rewriter, a: &[Mixed], b: &[Mixed]) {
    const MESSAGE: &str = "the sizes of the operands must agree";
    for (&a, &b) in a.iter().zip(b) {
        emit::assert_at_most(rw, a, b, MESSAGE);
        emit::assert_at_most(rw, b, a, MESSAGE);
    }
}
