//! A scatter as a loop over its updates.
//!
//! For `scatter_add` and its kin, torch-mlir numbers the elements of a tensor, and takes each
//! number apart into coordinates by divisions. Here those are the loops of a nest again. A loop whose
//! variable is a coordinate of the target writes where no other trip does, so it runs on threads.

use super::elements::{Column, Generated, element};
use super::parts::{assert_same, for_each_part, insert};
use tilewright_ir::dialects::{arith, tensor, tm_tensor};
use tilewright_ir::interfaces::constant_int;
use tilewright_ir::{AffineMap, Block, Ir, Mapping, Mixed, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Range, Window};

/// One loop over the updates.
struct Coordinate {
    extent: Mixed,
    /// What the body that generates the indices calls it.
    name: Option<Value>,
}

struct Scatter {
    updates: Value,
    /// Each with the dimension of the target that it indexes.
    columns: Vec<(Column, usize)>,
    body: Block,
}

pub fn make_loops(rw: &mut Rewriter, op: tm_tensor::Scatter) {
    let (updates, matrix, target) = (op.inputs(rw)[0], op.inputs(rw)[1], op.outputs(rw)[0]);
    let [count, index_count] = [updates, matrix].map(|input| emit::dim(rw, input, 0));
    assert_same(rw, &[count], &[index_count]);
    let column =
        |(position, &dim): (i64, &i64)| (Column { matrix, position }.traced(rw), dim as usize);
    let columns = (0..).zip(op.dimension_map(rw)).map(column).collect();
    let scatter = Scatter { updates, columns, body: rw.body(op.0) };
    let result = match rw.ty(updates).shape()[1..].iter().all(|&size| size == 1) {
        true => scatter.by_elements(rw, target, count),
        false => scatter.by_slices(rw, target, count),
    };
    rw.replace_op(op.0, &[result]);
}

impl Scatter {
    /// Where update `number` goes.
    fn place(&self, rw: &mut Rewriter, number: Mixed, rank: usize, known: &Mapping) -> Vec<Mixed> {
        let mut place = vec![Mixed::Const(0); rank];
        for &(column, dim) in &self.columns {
            let index = element(rw, column.matrix, &[number, column.position.into()], known);
            place[dim] = emit::convert(rw, arith::IndexCast::KIND, index, Type::index()).into();
        }
        place
    }

    fn combine(&self, rw: &mut Rewriter, update: Value, old: Value) -> Value {
        let mut mapping = Mapping::of(rw.arguments(self.body), &[update, old]);
        rw.clone_body(self.body, &mut mapping)[0]
    }

    fn by_slices(&self, rw: &mut Rewriter, target: Value, count: Mixed) -> Value {
        let (rank, sizes) =
            (rw.ty(target).rank(), emit::dims_as_typed(rw, self.updates).split_off(1));
        let after_ones = |ones: usize| {
            let dropped = [vec![true; ones], vec![false; sizes.len()]].concat();
            (Window::leading([vec![1.into(); ones], sizes.clone()].concat()), dropped)
        };
        let looped = emit::for_loop(rw, Range::up_to(count), &[target], |rw, number, target| {
            let (mut from, dropped) = after_ones(1);
            from.offsets[0] = number.into();
            let mut slice = emit::slice_dropping(rw, self.updates, &from, &dropped);
            let (mut to, dropped) = after_ones(rank - sizes.len());
            to.offsets = self.place(rw, number.into(), rank, &Mapping::new());
            if rw.yielded(self.body)[0] != rw.arguments(self.body)[0] {
                let old = emit::slice_dropping(rw, target[0], &to, &dropped);
                let all = AffineMap::identity(sizes.len());
                let combined = emit::pointwise(rw, &[slice], &[all], old, |rw, x| {
                    self.combine(rw, x[0], x[1])
                });
                slice = rw.result(combined, 0);
            }
            vec![emit::insert_slice(rw, slice, target[0], &to)]
        });
        rw.result(looped.0, 0)
    }

    fn by_elements(&self, rw: &mut Rewriter, target: Value, count: Mixed) -> Value {
        let nest = self.columns.first().and_then(|(column, _)| coordinates(rw, column.matrix));
        let nest = nest.unwrap_or_else(|| vec![Coordinate { extent: count, name: None }]);
        let rank = rw.ty(target).rank();
        // The innermost loop stays whole, so that each thread reads along memory.
        let owned_dim = |(at, coordinate): (usize, &Coordinate)| {
            self.dim_indexed_by(rw, coordinate.name?).filter(|_| at + 1 < nest.len())
        };
        let owned: Vec<_> = nest.iter().enumerate().map(owned_dim).collect();
        let (mut cuts, mut serial) = (vec![None; rank], Vec::new());
        for (coordinate, dim) in nest.iter().zip(&owned) {
            match *dim {
                Some(dim) => cuts[dim] = Some(Range::up_to(coordinate.extent)),
                None => serial.push(Range::up_to(coordinate.extent)),
            }
        }
        let update_part = |rw: &mut Rewriter, start: &[Mixed], variables: &[Value], part: Value| {
            let (mut variables, mut known, mut number) =
                (variables.iter(), Mapping::new(), Mixed::Const(0));
            for (coordinate, dim) in nest.iter().zip(&owned) {
                let at = dim.map_or_else(
                    || (*variables.next().expect("a serial loop")).into(),
                    |dim| start[dim],
                );
                let before = emit::mul(rw, number, coordinate.extent);
                number = emit::add(rw, before, at);
                if let Some(name) = coordinate.name {
                    known.insert(name, emit::value(rw, at));
                }
            }
            let mut place = self.place(rw, number, rank, &known);
            owned.iter().flatten().for_each(|&dim| place[dim] = 0.into());
            let mut index = vec![Mixed::Const(0); rw.ty(self.updates).rank()];
            index[0] = number;
            let (update, old) =
                (element(rw, self.updates, &index, &known), emit::load(rw, part, &place));
            let new = self.combine(rw, update, old);
            insert(rw, new, part, &place)
        };
        for_each_part(rw, &[target], &cuts, |rw, start, parts| {
            let body = |rw: &mut Rewriter, variables: &[Value], part: &[Value]| {
                vec![update_part(rw, start, variables, part[0])]
            };
            emit::for_nest(rw, &serial, parts, body).results
        })[0]
    }

    /// The dimension of the target whose index is `coordinate` itself.
    fn dim_indexed_by(&self, ir: &Ir, coordinate: Value) -> Option<usize> {
        let is_coordinate = |column: Column| {
            let index = Generated::of(ir, column.matrix)?.yielded(ir);
            let cast = ir.defined_by::<arith::IndexCast>(index)?;
            Some(ir.operand(cast.0, 0) == coordinate && ir.ty(index).bits() >= Some(32))
        };
        self.columns.iter().find(|entry| is_coordinate(entry.0) == Some(true)).map(|entry| entry.1)
    }
}

/// What the body that generates `column` takes its index apart into, from the slowest on.
fn coordinates(ir: &Ir, column: Value) -> Option<Vec<Coordinate>> {
    let op = Generated::of(ir, column).filter(|_| ir.ty(column).shape()[1] == 1)?.op;
    let &[index] = &op.index_ops(ir)[..] else { return None };
    if op.loop_count(ir) != 1 {
        return None;
    }
    let step = |kind: OpKind, dividend: Value| {
        ir.uses(dividend).find(|at| at.operand == 0 && ir.kind(at.op) == kind).map(|at| at.op)
    };
    let (mut found, mut rest, mut covered) = (Vec::new(), index.result(ir), Factors::one());
    while let Some(remainder) = step(arith::RemSI::KIND, rest) {
        let divisor =
            Some(ir.operand(remainder, 1)).filter(|&it| !ir.is_defined_inside(it, op.0))?;
        covered.multiply(ir, divisor.into())?;
        found.insert(
            0,
            Coordinate { extent: emit::fold(ir, divisor), name: Some(ir.result(remainder, 0)) },
        );
        match step(arith::DivSI::KIND, rest).filter(|&division| ir.operand(division, 1) == divisor)
        {
            Some(division) => rest = ir.result(division, 0),
            None => break,
        }
    }
    let mut all = Factors::one();
    all.multiply(ir, emit::find_dim(ir, column, 0).ok()?)?;
    (all == covered && !found.is_empty()).then_some(found)
}

/// A product of a positive number and sizes of tensors.
#[derive(PartialEq)]
struct Factors {
    constant: i64,
    /// In the order of their ids.
    sizes: Vec<Value>,
}

impl Factors {
    const MAX_SIZES: usize = 16;

    fn one() -> Self {
        Self { constant: 1, sizes: Vec::new() }
    }

    fn multiply(&mut self, ir: &Ir, factor: Mixed) -> Option<()> {
        let mut pending = vec![factor];
        for _ in 0..4 * Self::MAX_SIZES {
            let value = match pending.pop() {
                None => return Some(()),
                Some(Mixed::Value(value)) => value,
                Some(Mixed::Const(constant)) => {
                    self.constant = self.constant.checked_mul(constant).filter(|_| constant > 0)?;
                    continue;
                }
            };
            let op = ir
                .defining_op(value)
                .filter(|_| ir.ty(value).bits().is_none_or(|bits| bits == 64))?;
            if let Some(constant) = constant_int(ir, value) {
                pending.push(constant.into());
            } else if ir.is::<arith::MulI>(op) || ir.is::<arith::IndexCast>(op) {
                pending.extend(ir.operands(op).iter().map(|&operand| Mixed::Value(operand)));
            } else if ir.is::<tensor::Dim>(op) {
                self.sizes.insert(self.sizes.partition_point(|&size| size < value), value);
            } else {
                return None;
            }
        }
        None
    }
}
