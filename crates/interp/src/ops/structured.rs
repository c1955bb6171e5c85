//! Every structured op, from its indexing maps and its body alone.
//!
//! A body of plain arithmetic is decoded into instructions that run on a batch of points. Any
//! other body is interpreted at each point, in the order of the loops.

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, Block, Ir, Op, Value};

use super::elementwise::{self, Lanewise};
use crate::data::Data;
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::nest::{Batch, Nest, Operand};
use crate::tracking::Access;
use crate::view::View;

/// A sampling run does not compute an op with more points than this.
const MAX_SAMPLED_POINTS: u64 = 1 << 14;

pub(crate) struct Plan {
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    maps: Vec<AffineMap>,
    body: Block,
    program: Option<Program>,
}

/// Straight-line code. Each instruction fills the next register after those of the operands.
#[derive(Default)]
pub(super) struct Program {
    pub operands: usize,
    pub instructions: Vec<Instruction>,
    /// The register that goes to each output.
    pub yielded: Vec<usize>,
}

pub(super) enum Instruction {
    Constant(u64),
    /// A scalar from outside the body.
    Captured(Value),
    LoopIndex(usize),
    Apply(Op, Lanewise, [usize; 3]),
}

impl Program {
    pub fn push(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.operands + self.instructions.len() - 1
    }

    /// `None` if the body has an op that is not plain arithmetic on scalars.
    fn of(ir: &Ir, body: Block, operands: usize) -> Option<Self> {
        let mut program = Self { operands, ..Self::default() };
        let mut registers: FxHashMap<Value, usize> =
            ir.arguments(body).iter().copied().zip(0..).collect();
        for op in ir.ops(body) {
            let mut register = |&value: &Value| {
                let capture = || program.push(Instruction::Captured(value));
                ir.ty(value).is_scalar().then(|| *registers.entry(value).or_insert_with(capture))
            };
            let operands: Vec<usize> =
                ir.operands(op).iter().map(&mut register).collect::<Option<_>>()?;
            let instructions = if ir.is::<linalg::Yield>(op) {
                program.yielded = operands;
                break;
            } else if let Some(index) = ir.view::<linalg::Index>(op) {
                vec![Instruction::LoopIndex(index.dim(ir) as usize)]
            } else if let Some(Ok(Data::Scalar(bits))) = elementwise::constant(ir, op) {
                vec![Instruction::Constant(bits)]
            } else {
                let apply =
                    |function| Instruction::Apply(op, function, elementwise::padded(&operands));
                elementwise::functions(ir, op).ok()??.into_iter().map(apply).collect()
            };
            for (&result, instruction) in ir.results(op).iter().zip(instructions) {
                registers.insert(result, program.push(instruction));
            }
        }
        Some(program)
    }

    pub fn run(&self, machine: &Machine, nest: &Nest) -> Result<()> {
        let first_spare = self.operands + self.instructions.len();
        nest.run(first_spare + self.yielded.len(), |batch| {
            machine.check_interrupt()?;
            for (instruction, target) in self.instructions.iter().zip(self.operands..) {
                let mut register = std::mem::take(&mut batch.registers[target]);
                instruction.run(machine, batch, &mut register[..batch.len])?;
                batch.registers[target] = register;
            }
            // By way of spare registers, since one output may get the old value of another.
            let (registers, spares) = batch.registers.split_at_mut(first_spare);
            for (spare, &source) in spares.iter_mut().zip(&self.yielded) {
                spare.copy_from_slice(&registers[source]);
            }
            registers[self.operands - spares.len()..self.operands].swap_with_slice(spares);
            Ok(())
        })
    }
}

impl Instruction {
    fn run(&self, machine: &Machine, batch: &Batch, out: &mut [u64]) -> Result<()> {
        match *self {
            Self::Constant(bits) => out.fill(bits),
            Self::Captured(value) => out.fill(machine.bits(value)?),
            Self::LoopIndex(dim) => {
                (0..).zip(out).for_each(|(lane, out)| *out = batch.coordinate(dim, lane) as u64);
            }
            Self::Apply(op, (function, types), operands) => {
                let operands = operands.map(|register| batch.registers[register].as_slice());
                function.apply(types, operands, out).map_err(|fault| fault.at(op))?;
            }
        }
        Ok(())
    }
}

/// The extent of each loop, which every dimension that it indexes directly must have.
pub(super) fn loop_extents(maps: &[AffineMap], views: &[&View]) -> Result<Vec<usize>> {
    let mut found: Vec<Option<(usize, usize, usize)>> =
        vec![None; maps.first().map_or(0, |map| map.dims())];
    for (operand, (map, view)) in maps.iter().zip(views).enumerate() {
        for (dim, (expr, &size)) in map.results().iter().zip(&view.sizes).enumerate() {
            let Some(at) = expr.as_dim() else { continue };
            let (extent, first_operand, first_dim) = *found[at].get_or_insert((size, operand, dim));
            if extent != size {
                return Err(fault!(
                    "sizes do not match: dimension {first_dim} of operand {first_operand} is {extent}, \
                     but dimension {dim} of operand {operand} is {size}"
                ));
            }
        }
    }
    let extent = |(at, found): (usize, Option<(usize, usize, usize)>)| {
        found
            .map(|found| found.0)
            .ok_or_else(|| fault!("no operand gives the extent of loop d{at}"))
    };
    found.into_iter().enumerate().map(extent).collect()
}

impl Plan {
    pub fn of(ir: &Ir, structured: Structured) -> Result<Self> {
        let (inputs, outputs) = (structured.inputs(ir).to_vec(), structured.inits(ir).to_vec());
        let body = structured.body(ir);
        for &argument in ir.arguments(body) {
            if ir.ty(argument).is_shaped() {
                return Err(fault!(
                    "elements of type `{}` are not supported here",
                    ir.ty(argument)
                ));
            }
        }
        let program = Program::of(ir, body, inputs.len() + outputs.len());
        Ok(Self { inputs, outputs, maps: structured.maps(ir), body, program })
    }

    pub fn run(&self, machine: &mut Machine, op: Op) -> Result<Vec<Data>> {
        let inputs =
            self.inputs.iter().map(|&input| machine.view(input)).collect::<Result<Vec<_>>>()?;
        let outputs = self.outputs.iter().map(|&output| machine.destination(op, output));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let views: Vec<&View> = inputs.iter().map(|input| &**input).chain(&outputs).collect();
        let extents = loop_extents(&self.maps, &views)?;
        let operands =
            views.iter().zip(&self.maps).map(|(view, &map)| Operand::through(view, map, &extents));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        let points = extents.iter().fold(1_u64, |all, &extent| all.saturating_mul(extent as u64));
        if machine.watcher.samples && points > MAX_SAMPLED_POINTS {
            inputs.iter().try_for_each(|input| input.track_all(Access::Read))?;
            outputs.iter().try_for_each(|output| output.track_all(Access::Write))?;
            return Ok(outputs.into_iter().map(Data::from).collect());
        }
        let per_point = self.program.as_ref().map_or(0, |program| program.instructions.len());
        machine.watcher.spend(points.saturating_mul(1 + per_point as u64))?;
        let nest = Nest {
            independent: self.independent_loops(&views),
            outputs: operands.split_off(inputs.len()),
            inputs: operands,
            extents,
        };
        match &self.program {
            Some(program) => program.run(machine, &nest)?,
            None => nest.run(views.len(), |batch| self.run_point(machine, batch))?,
        }
        Ok(outputs.into_iter().map(Data::from).collect())
    }

    /// None, if the order of the points could show: through the body, or through operands that overlap.
    fn independent_loops(&self, views: &[&View]) -> Vec<usize> {
        let outputs = self.inputs.len()..views.len();
        let layout =
            |at: usize| (self.maps[at], views[at].base, views[at].offset, &views[at].strides);
        let overlaps = |output: usize| {
            (0..views.len())
                .any(|at| views[at].shares_storage(views[output]) && layout(at) != layout(output))
        };
        if self.program.is_none() || outputs.clone().any(overlaps) {
            return Vec::new();
        }
        let indexes_all = |&dim: &usize| {
            self.maps[outputs.clone()].iter().all(|map| map.position_of_dim(dim).is_some())
        };
        (0..self.maps.first().map_or(0, |map| map.dims())).filter(indexes_all).collect()
    }

    fn run_point(&self, machine: &mut Machine, batch: &mut Batch) -> Result<()> {
        let arguments = batch.registers.iter().map(|register| register[0].into()).collect();
        machine.points.push(batch.index.to_vec());
        machine.run_block(self.body, arguments)?;
        machine.points.pop();
        let outputs = &mut batch.registers[self.inputs.len()..];
        for (register, &value) in outputs.iter_mut().zip(machine.ir.yielded(self.body)) {
            register[0] = machine.bits(value)?;
        }
        Ok(())
    }
}
