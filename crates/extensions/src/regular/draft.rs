//! Builds a `linalg.generic` from parts of another structured op.

use rustc_hash::FxHashSet;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Ir, Mapping, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

#[derive(Clone, Copy)]
pub struct Operand {
    pub value: Value,
    pub map: AffineMap,
}

/// The operands and loops of an op that is still to be built.
#[derive(Clone)]
pub struct Draft {
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    pub iterators: Vec<IteratorType>,
}

impl Draft {
    pub fn of(ir: &Ir, op: Structured) -> Self {
        let operands = ir.operands(op.0).iter().zip(op.maps(ir));
        let mut inputs: Vec<_> = operands.map(|(&value, map)| Operand { value, map }).collect();
        let outputs = inputs.split_off(op.inputs(ir).len());
        Self { inputs, outputs, iterators: op.iterators(ir) }
    }

    /// A draft without outputs that has only these `loops`, and only `inputs`, which use no others.
    pub fn within_loops(
        &self,
        rw: &mut Rewriter,
        loops: &[usize],
        extents: &[Mixed],
        inputs: &[usize],
    ) -> Self {
        let new_loop =
            |dim: usize| AffineExpr::dim(loops.iter().position(|&kept| kept == dim).unwrap_or(0));
        let renumbered: Vec<_> = (0..extents.len()).map(new_loop).collect();
        let restate = |&input: &usize| {
            let Operand { value, map } = self.inputs[input];
            let indices = map.results().iter().map(|index| index.replace(&renumbered, &[]));
            Operand { value, map: AffineMap::of(loops.len(), 0, indices) }
        };
        let mut inputs: Vec<_> = inputs.iter().map(restate).collect();
        // These only give extents, and go again where another operand does that.
        for (new, &dim) in loops.iter().enumerate() {
            let value = emit::empty(rw, &[extents[dim]], Type::bool());
            inputs.push(Operand { value, map: AffineMap::picking(loops.len(), [new]) });
        }
        Self {
            inputs,
            outputs: Vec::new(),
            iterators: loops.iter().map(|&dim| self.iterators[dim]).collect(),
        }
    }

    /// `body` maps the elements of the inputs and of the outputs to the new ones. An input that it
    /// does not read is left out, unless a loop takes its extent from it.
    pub fn build(
        mut self,
        rw: &mut Rewriter,
        body: impl FnOnce(&mut Rewriter, &[Value], &[Value]) -> Vec<Value>,
    ) -> Op {
        let (count, full) = (self.inputs.len(), self.build_whole(rw, body));
        let mut dropped = Vec::new();
        for position in (0..count).rev() {
            let input = self.inputs.remove(position);
            if Structured(full).reads_operand(rw, position) || !self.gives_all_extents() {
                self.inputs.insert(position, input);
            } else {
                dropped.push(position);
            }
        }
        if dropped.is_empty() {
            return full;
        }
        let lean = self.bare(rw);
        rw.erase_arguments(rw.body(full), |position| dropped.contains(&position));
        rw.move_region(rw.regions(full)[0], rw.regions(lean)[0]);
        rw.erase(full);
        lean
    }

    /// As [`Self::build`], with all the inputs.
    pub fn build_whole(
        &self,
        rw: &mut Rewriter,
        body: impl FnOnce(&mut Rewriter, &[Value], &[Value]) -> Vec<Value>,
    ) -> Op {
        let (count, op) = (self.inputs.len(), self.bare(rw));
        emit::scalar_body(rw, op, |rw, elements| body(rw, &elements[..count], &elements[count..]));
        op
    }

    /// Whether each loop is the whole index of some operand.
    pub fn gives_all_extents(&self) -> bool {
        let operands = || self.inputs.iter().chain(&self.outputs);
        (0..self.iterators.len())
            .all(|dim| operands().any(|operand| operand.map.position_of_dim(dim).is_some()))
    }

    fn bare(&self, rw: &mut Rewriter) -> Op {
        let values =
            |operands: &[Operand]| operands.iter().map(|operand| operand.value).collect::<Vec<_>>();
        let maps: Vec<_> =
            self.inputs.iter().chain(&self.outputs).map(|operand| operand.map).collect();
        emit::bare_generic(
            rw,
            &values(&self.inputs),
            &values(&self.outputs),
            &maps,
            &self.iterators,
        )
    }
}

/// Computes values of the body of an old op within a new one.
pub struct Replica {
    old: Structured,
    pub mapping: Mapping,
}

impl Replica {
    /// The first arguments of the old body stand for `elements`.
    pub fn new(ir: &Ir, old: Structured, elements: &[Value]) -> Self {
        let count = elements.len().min(ir.arguments(old.body(ir)).len());
        Self { old, mapping: Mapping::of(&ir.arguments(old.body(ir))[..count], &elements[..count]) }
    }

    /// Copies the ops that `value` needs, and no others.
    pub fn get(&mut self, rw: &mut Rewriter, value: Value) -> Value {
        let is_missing =
            self.mapping.get(value) == value && rw.is_defined_inside(value, self.old.0);
        if let Some(op) = rw.defining_op(value).filter(|_| is_missing) {
            used_by(rw, op).into_iter().for_each(|operand| _ = self.get(rw, operand));
            rw.clone_op(op, &mut self.mapping);
        }
        self.mapping.get(value)
    }
}

fn used_by(ir: &Ir, op: Op) -> Vec<Value> {
    [ir.operands(op), &ir.captured_values(op)].concat()
}

/// `value`, and all the values of `op`'s body that it is computed from.
pub fn sources(ir: &Ir, op: Structured, value: Value) -> FxHashSet<Value> {
    let (mut found, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(next) = pending.pop() {
        if ir.is_defined_inside(next, op.0) && found.insert(next) {
            pending.extend(ir.defining_op(next).into_iter().flat_map(|inner| used_by(ir, inner)));
        }
    }
    found
}

/// The outputs of `op` whose running value `value` depends on.
pub fn accumulators_behind(ir: &Ir, op: Structured, value: Value) -> Vec<usize> {
    let (behind, running) =
        (sources(ir, op, value), &ir.arguments(op.body(ir))[op.inputs(ir).len()..]);
    (0..running.len()).filter(|&output| behind.contains(&running[output])).collect()
}
