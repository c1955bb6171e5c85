//! Control flow: `scf`, `cf` and `func`. Parallel loops run their iterations in order, each as a
//! task of the tracker.

use tilewright_ir::conventions::SHOWS_OPERANDS;
use tilewright_ir::dialects::{arith, builtin, cf, func, memref, scf, tensor, ub};
use tilewright_ir::{Block, Ir, Op, Value, match_op};
use tilewright_runtime::Element;
use tilewright_runtime::print::{self, Memref, Routine};

use super::shaped::slice_of;
use crate::data::{Data, element};
use crate::fault::{Fault, Result, fault};
use crate::machine::Machine;
use crate::tracking::Workers;
use crate::view::{Owner, for_each_index};

meanings! {
    scf::For => |m, op| Steps::of_for(m, op)?.carry(m, op.0, op.init_args(m.ir)),
    scf::Forall => forall,
    scf::Parallel => parallel,
    scf::While => while_loop,
    scf::If => |m, op| {
        let taken = m.bits(op.condition(m.ir))? != 0;
        m.run_region(if taken { op.then_region(m.ir) } else { op.else_region(m.ir) }, Vec::new())
    },
    scf::IndexSwitch => |m, op| {
        let chosen = m.int(op.arg(m.ir))?;
        let case = op.cases(m.ir).iter().position(|&case| case == chosen);
        m.run_region(case.map_or(op.default_region(m.ir), |at| op.case_regions(m.ir)[at]), Vec::new())
    },
    scf::ExecuteRegion => |m, op| m.run_region(op.region(m.ir), Vec::new()),
    memref::AllocaScope => |m, op| m.run_region(op.body_region(m.ir), Vec::new()),
    arith::Select => |m, op| {
        let first = m.bits(op.condition(m.ir))? != 0;
        Ok(m.take(op.0, if first { op.true_value(m.ir) } else { op.false_value(m.ir) }))
    },
    cf::Assert => |m, op| match m.bits(op.arg(m.ir))? {
        0 => Err(failed_assertion(m, op)?),
        _ => Ok(()),
    },
    func::Call => |m, op| {
        let (callee, arguments) = (m.symbol(op.0, op.callee(m.ir))?, m.take_all(op.0, op.operands(m.ir)));
        m.call(callee, arguments)
    },
    func::Constant => |m, op| Ok(Data::Function(m.symbol(op.0, op.value(m.ir))?)),
    func::CallIndirect => |m, op| {
        let &Data::Function(callee) = m.get(op.callee(m.ir)) else {
            return Err(fault!("the callee is not a function of this module"));
        };
        let arguments = m.take_all(op.0, op.callee_operands(m.ir));
        m.call(callee, arguments)
    },
    builtin::UnrealizedConversionCast => |m, op| {
        let (inputs, outputs) = (op.inputs(m.ir), op.outputs(m.ir));
        let form = |&value: &Value| (m.ir.ty(value).with_element(tilewright_ir::Type::index()), element(m.ir.ty(value)).ok());
        match inputs.iter().map(form).eq(outputs.iter().map(form)) {
            true => Ok(m.take_all(op.0, inputs)),
            false => Err(fault!("only a cast that changes no more than signedness can run")),
        }
    },
}

/// The block that a terminator goes to, with its arguments, or `None` if it leaves its region.
pub(crate) fn branch<'ir>(m: &Machine<'ir>, op: Op) -> Result<Option<(Block, &'ir [Value])>> {
    let ir = m.ir;
    Ok(Some(match_op!(ir, op, {
        cf::Br(jump) => (jump.dest(ir), jump.dest_operands(ir)),
        cf::CondBr(fork) => match m.bits(fork.condition(ir))? {
            0 => (fork.false_dest(ir), fork.false_dest_operands(ir)),
            _ => (fork.true_dest(ir), fork.true_dest_operands(ir)),
        },
        cf::Switch(switch) => switch_target(m, switch)?,
        ub::Unreachable(_) => return Err(fault!("reached code that is marked unreachable")),
        _ => return Ok(None),
    })))
}

fn switch_target<'ir>(m: &Machine<'ir>, op: cf::Switch) -> Result<(Block, &'ir [Value])> {
    let (ir, mut operands) = (m.ir, op.case_operands(m.ir));
    let (flag, element) = (m.bits(op.flag(ir))?, element(ir.ty(op.flag(ir)))?);
    let values = ir.attr(op.0, "case_values").and_then(|values| values.as_dense());
    for (case, &block) in op.case_destinations(ir).iter().enumerate() {
        let own;
        (own, operands) = operands.split_at(ir.arguments(block).len());
        let value = values.and_then(|values| values.get(case)?.as_bits());
        if value.map(|bits| element.wrap(bits)) == Some(flag) {
            return Ok((block, own));
        }
    }
    Ok((op.default_destination(ir), op.default_operands(ir)))
}

/// An assertion that the compiler built shows the two sides of its comparison.
fn failed_assertion(m: &Machine, op: cf::Assert) -> Result<Fault> {
    let (ir, message) = (m.ir, op.msg(m.ir));
    let test = ir.attr(op.0, SHOWS_OPERANDS).and(ir.defined_by::<arith::CmpI>(op.arg(ir)));
    let Some(test) = test else { return Ok(fault!("assertion failed: {message}")) };
    let (left, right) = (m.int(test.lhs(ir))?, m.int(test.rhs(ir))?);
    Ok(Fault::new(message.replace("{0}", &left.to_string()).replace("{1}", &right.to_string())))
}

/// The values that a loop variable takes.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    first: i128,
    step: i128,
    pub count: usize,
}

impl Steps {
    pub fn new(
        first: impl Into<i128>,
        end: impl Into<i128>,
        step: impl Into<i128>,
    ) -> Result<Self> {
        let (first, end, step) = (first.into(), end.into(), step.into());
        if step <= 0 && first < end {
            return Err(fault!("the step of this loop is {step}, but it must be positive"));
        }
        let count = if first < end { (end - first - 1) / step + 1 } else { 0 };
        Ok(Self { first, step, count: count.min(i64::MAX.into()) as usize })
    }

    pub fn all(first: &[i64], end: &[i64], step: &[i64]) -> Result<Vec<Self>> {
        (0..first.len()).map(|dim| Self::new(first[dim], end[dim], step[dim])).collect()
    }

    pub fn of_for(m: &Machine, op: scf::For) -> Result<Self> {
        let ir = m.ir;
        let bound = |value| match op.unsigned_cmp(ir) {
            true => m.bits(value).map(i128::from),
            false => m.int(value).map(i128::from),
        };
        Self::new(bound(op.lower_bound(ir))?, bound(op.upper_bound(ir))?, bound(op.step(ir))?)
    }

    pub fn nth(self, iteration: i64) -> u64 {
        (self.first + self.step * i128::from(iteration)) as u64
    }

    /// Runs the body of a loop that hands values from each iteration to the next.
    pub fn carry(self, m: &mut Machine, op: Op, inits: &[Value]) -> Result<Vec<Data>> {
        let ir = m.ir;
        let counter = element(ir.ty(ir.arguments(ir.body(op))[0]))?;
        let mut carried = m.take_all(op, inits);
        for iteration in m.iterations(self.count, inits) {
            carried.insert(0, counter.wrap(self.nth(iteration)).into());
            carried = m.run_region(ir.regions(op)[0], carried)?;
        }
        Ok(carried)
    }
}

/// Calls `visit` with the loop variables at each point of the grid of a parallel op.
pub(super) fn for_each_point(
    m: &mut Machine,
    (op, workers): (Op, Workers),
    grid: &[Steps],
    mut visit: impl FnMut(&mut Machine, Vec<Data>) -> Result<()>,
) -> Result<()> {
    let (counts, numbers): (Vec<_>, Vec<_>) =
        grid.iter().map(|steps| m.watcher.chosen(steps.count)).unzip();
    let all = grid.iter().fold(1_u64, |all, steps| all.saturating_mul(steps.count as u64));
    m.watcher.iterations.1 = m.watcher.iterations.1.saturating_add(all);
    let fork = m.fork(op, workers);
    for_each_index(&counts, |at| {
        let point: Vec<i64> =
            (0..at.len()).map(|dim| grid[dim].nth(numbers[dim](at[dim])) as i64).collect();
        fork.iter().for_each(|(tracker, fork)| tracker.resume(tracker.spawn(*fork, &point)));
        m.watcher.iterations.0 += 1;
        visit(m, point.into_iter().map(Data::index).collect())
    })?;
    fork.iter().for_each(|(tracker, fork)| tracker.join(*fork));
    Ok(())
}

/// An iteration sees what earlier ones have inserted, as it does in one thread once bufferized.
fn forall(m: &mut Machine, op: scf::Forall) -> Result<Vec<Data>> {
    let (ir, body) = (m.ir, m.ir.body(op.0));
    let grid = Steps::all(
        &m.joined(op.static_lower_bound(ir), op.dynamic_lower_bound(ir))?,
        &m.joined(op.static_upper_bound(ir), op.dynamic_upper_bound(ir))?,
        &m.joined(op.static_step(ir), op.dynamic_step(ir))?,
    )?;
    let shared = &ir.arguments(body)[grid.len()..];
    for (&name, data) in shared.iter().zip(m.take_all(op.0, op.outputs(ir))) {
        let own = data.into_view(ir.ty(name))?.unshared()?.into();
        m.watch(&own);
        m.set(name, own);
    }
    for_each_point(m, (op.0, Workers::Iterations), &grid, |m, point| {
        let insertions =
            m.run_block(body, point)?.into_iter().flat_map(|terminator| ir.children(terminator));
        // All sources are read before any is written, since they may be slices of the outputs.
        let mut tiles = Vec::new();
        for op in insertions {
            let insert = ir.view::<tensor::ParallelInsertSlice>(op);
            let insert =
                insert.ok_or_else(|| fault!("`{}` cannot run here", ir.name(op)).at(op))?;
            tiles.push((insert, m.view(insert.source(ir))?.copy(Owner::Host)?));
        }
        tiles.into_iter().try_for_each(|(insert, tile)| {
            // No slice of the output outlives its iteration, so it is written where it is.
            let whole = m.view(insert.dest(ir))?;
            let part = slice_of(m, insert.0, &whole, ir.ty(insert.source(ir)));
            m.on_behalf_of(Some(insert.0), |_| part?.assign(&tile))
                .map_err(|fault| fault.at(insert.0))
        })
    })?;
    Ok(shared.iter().map(|&name| m.remove(name)).collect())
}

fn parallel(m: &mut Machine, op: scf::Parallel) -> Result<Vec<Data>> {
    let (ir, body) = (m.ir, m.ir.body(op.0));
    let grid = Steps::all(
        &m.ints(op.lower_bound(ir))?,
        &m.ints(op.upper_bound(ir))?,
        &m.ints(op.step(ir))?,
    )?;
    let mut totals = m.take_all(op.0, op.init_vals(ir));
    let combiners = ir.last_op(body).map_or(&[][..], |reduce| ir.regions(reduce));
    for_each_point(m, (op.0, Workers::Iterations), &grid, |m, point| {
        let terms = m.run_region(op.region(ir), point)?;
        for ((total, term), &combiner) in totals.iter_mut().zip(terms).zip(combiners) {
            *total = m
                .run_region(combiner, vec![std::mem::take(total), term])?
                .pop()
                .unwrap_or_default();
        }
        Ok(())
    })?;
    Ok(totals)
}

fn while_loop(m: &mut Machine, op: scf::While) -> Result<Vec<Data>> {
    let mut carried = m.take_all(op.0, op.inits(m.ir));
    loop {
        carried = m.run_region(op.before(m.ir), carried)?;
        if matches!(carried.remove(0), Data::Scalar(0)) {
            return Ok(carried);
        }
        carried = m.run_region(op.after(m.ir), carried)?;
    }
}

/// Calls a function that has no body, which must be one of the runtime's.
pub(crate) fn call_routine(
    ir: &Ir,
    function: func::Func,
    routine: Routine,
    mut arguments: Vec<Data>,
) -> Result<Vec<Data>> {
    let (name, ty) = (function.sym_name(ir), function.function_type(ir));
    let (inputs, results) = ty.signature().unwrap_or_default();
    match (routine, inputs, results, arguments.pop()) {
        (Routine::Clock, [], [result], _) if element(*result)? == Element::F64 => {
            return Ok(vec![print::clock().to_bits().into()]);
        }
        (Routine::Text(text), [], [], _) => print::emit(text),
        (Routine::Flops, [_], [], Some(Data::Scalar(bits))) => {
            print::print_flops(f64::from_bits(bits))
        }
        (Routine::Scalar { element, unsigned }, [_], [], Some(Data::Scalar(bits))) => {
            print::emit(print::scalar_text(element, bits, unsigned));
        }
        (Routine::Memref { element, style }, [input], [], Some(Data::Shaped(view)))
            if view.element.size() == element.size() =>
        {
            let view = if input.is_memref() { (*view).clone() } else { view.copy(Owner::Host)? };
            view.check_readable()?;
            let sizes: Vec<i64> = view.sizes.iter().map(|&size| size as i64).collect();
            let (address, offset, strides) = (view.address(), view.offset, &view.strides);
            let memref = Memref { element, address, offset, sizes: &sizes, strides };
            print::emit(memref.text(style, &|position| view.load_at(position).unwrap_or_default()));
        }
        _ => return Err(fault!("the runtime's `@{name}` does not have the type `{ty}`")),
    }
    Ok(Vec::new())
}
