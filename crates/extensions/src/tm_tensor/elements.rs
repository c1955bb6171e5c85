//! Single elements of operands. torch-mlir builds whole tensors of indices for a sort or scatter.
//! To compute each where it is used saves storing them.

use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{Slice, Structured, is_pure, tied_init};
use tilewright_ir::{Ir, Mapping, Mixed, Rewriter, Value};
use tilewright_transforms::emit::{self, Window};

/// A tensor whose elements are a function of their index alone.
#[derive(Clone, Copy)]
pub struct Generated {
    pub op: Structured,
    /// The position of the tensor's init.
    operand: usize,
}

impl Generated {
    pub fn of(ir: &Ir, tensor: Value) -> Option<Self> {
        let (op, operand) = (Structured::defining(ir, tensor)?, tied_init(ir, tensor)?);
        let (map, shape) = (op.maps(ir)[operand], ir.ty(tensor).shape());
        let mut indices = map.results().iter().zip(shape);
        let is_plain = indices.all(|(index, &size)| index.as_dim().is_some() || size == 1)
            && (0..map.dims())
                .all(|dim| map.results().iter().filter(|index| index.uses_dim(dim)).count() == 1)
            && (0..map.dims()).all(|dim| map.position_of_dim(dim).is_some());
        let reads_nothing = (0..ir.operands(op.0).len()).all(|at| !op.reads_operand(ir, at));
        let is_flat = ir.children(op.0).all(|inner| ir.regions(inner).is_empty());
        (is_plain && reads_nothing && is_flat && is_pure(ir, op.0)).then_some(Self { op, operand })
    }

    /// The value in the body that becomes an element.
    pub fn yielded(self, ir: &Ir) -> Value {
        ir.yielded(self.op.body(ir))[self.operand - self.op.inputs(ir).len()]
    }
}

/// `known` has values of generating bodies that need not be computed again.
pub fn element(rw: &mut Rewriter, tensor: Value, index: &[Mixed], known: &Mapping) -> Value {
    let Some(generated) = Generated::of(rw, tensor) else { return emit::load(rw, tensor, index) };
    let (map, mut mapping) = (generated.op.maps(rw)[generated.operand], known.clone());
    let mut body: Vec<_> = rw.children(generated.op.0).collect();
    body.pop();
    for op in body {
        if let Some(of_loop) = rw.view::<linalg::Index>(op) {
            let dim =
                map.position_of_dim(of_loop.dim(rw) as usize).expect("each loop has a dimension");
            let position = emit::value(rw, index[dim]);
            mapping.insert(of_loop.result(rw), position);
        } else if !rw.results(op).iter().any(|&result| known.contains(result)) {
            rw.clone_op(op, &mut mapping);
        }
    }
    mapping.get(generated.yielded(rw))
}

/// One column of a matrix.
#[derive(Clone, Copy)]
pub struct Column {
    pub matrix: Value,
    pub position: i64,
}

impl Column {
    /// The same elements, in the matrix that first had them.
    pub fn traced(self, ir: &Ir) -> Self {
        std::iter::successors(Some(self), |column| column.source(ir)).last().unwrap_or(self)
    }

    fn source(self, ir: &Ir) -> Option<Self> {
        let op = ir.defining_op(self.matrix)?;
        if let Some(cast) = ir.view::<tensor::Cast>(op) {
            return Some(Self { matrix: cast.source(ir), ..self })
                .filter(|it| !ir.ty(it.matrix).is_unranked());
        }
        if let Some(joined) = ir.view::<tensor::Concat>(op) {
            let parts = joined.inputs(ir);
            let are_columns =
                joined.dim(ir) == 1 && parts.iter().all(|&part| ir.ty(part).shape()[1] == 1);
            return Some(Self {
                matrix: *parts.get(self.position as usize).filter(|_| are_columns)?,
                position: 0,
            });
        }
        let slice = Slice::of(ir, op).filter(|_| ir.is::<tensor::InsertSlice>(op))?;
        let window = Window::of(ir, &slice);
        let (start, width) = (window.offsets[1].as_const()?, window.sizes[1].as_const()?);
        if !window.has_unit_strides() || ir.ty(slice.part).rank() != 2 {
            return None;
        }
        if !(start..start.saturating_add(width)).contains(&self.position) {
            return Some(Self { matrix: slice.whole, ..self });
        }
        let is_whole = window.offsets[0] == Mixed::Const(0)
            && emit::find_dim(ir, slice.whole, 0)
                .is_ok_and(|rows| emit::same(ir, rows, window.sizes[0]));
        is_whole.then_some(Self { matrix: slice.part, position: self.position - start })
    }
}
