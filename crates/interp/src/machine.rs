//! Runs blocks and functions, and holds the value of every SSA name.
//!
//! A block is decoded the first time it runs. That also finds the last use of each tensor, where
//! it is moved or dropped, so that a loop that updates a tensor does not copy it each time round.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{builtin, func, scf};
use tilewright_ir::{Block, Ir, Mixed, Op, Region, Trait, Value};
use tilewright_runtime::external::Externals;
use tilewright_runtime::interrupt::{self, Interrupt};
use tilewright_runtime::print::Routine;

use crate::MAX_DEPTH;
use crate::data::{Data, element};
use crate::fault::{Result, fault};
use crate::ops::{self, Action};
use crate::team;
use crate::view::{Owner, View};
use crate::watch::{OP_COST, Watch, Watcher};

pub(crate) struct Step {
    pub op: Op,
    cost: u64,
    /// An op that cannot run is an error only if it is reached.
    action: Result<Action>,
    /// The values that nothing needs after this op.
    released: Vec<Value>,
}

pub(crate) struct Machine<'ir> {
    pub ir: &'ir Ir,
    values: Vec<Data>,
    /// For each value, the op that may take it away: its last user, if that uses it only once.
    consumers: Vec<Option<Op>>,
    blocks: FxHashMap<Block, Rc<[Step]>>,
    symbols: FxHashMap<Op, FxHashMap<&'static str, Op>>,
    /// The functions that are running, outermost first.
    calls: Vec<Op>,
    depth: usize,
    /// The point that each structured op around the running op is at, outermost first.
    pub points: Vec<Vec<i64>>,
    pub globals: FxHashMap<Op, View>,
    /// How many live buffers each op has allocated.
    pub unfreed: BTreeMap<Op, usize>,
    pub watcher: Watcher,
    pub gpu: team::Context,
    pub externals: &'ir Externals,
    interrupt: &'ir Interrupt<'ir>,
}

impl<'ir> Machine<'ir> {
    pub fn new(
        ir: &'ir Ir,
        watch: Watch,
        externals: &'ir Externals,
        interrupt: &'ir Interrupt<'ir>,
    ) -> Self {
        Self {
            ir,
            values: vec![Data::Absent; ir.value_count()],
            consumers: vec![None; ir.value_count()],
            blocks: FxHashMap::default(),
            symbols: FxHashMap::default(),
            calls: Vec::new(),
            depth: 0,
            points: Vec::new(),
            globals: FxHashMap::default(),
            unfreed: BTreeMap::new(),
            watcher: Watcher::new(watch),
            gpu: team::Context::default(),
            externals,
            interrupt,
        }
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.is_confirmed() { Err(fault!("{}", interrupt::MESSAGE)) } else { Ok(()) }
    }

    pub fn get(&self, value: Value) -> &Data {
        &self.values[value.index()]
    }

    pub fn set(&mut self, value: Value, data: Data) {
        self.values[value.index()] = data;
    }

    pub fn set_all(&mut self, values: &[Value], data: Vec<Data>) {
        values.iter().zip(data).for_each(|(&value, data)| self.set(value, data));
    }

    pub fn copy_all(&mut self, sources: &[Value], targets: &[Value]) {
        self.set_all(targets, sources.iter().map(|&source| self.get(source).clone()).collect());
    }

    /// Swaps what `values` hold with `data`.
    pub fn exchange(&mut self, values: &[Value], data: &mut [Data]) {
        for (value, data) in values.iter().zip(data) {
            std::mem::swap(&mut self.values[value.index()], data);
        }
    }

    pub fn remove(&mut self, value: Value) -> Data {
        std::mem::take(&mut self.values[value.index()])
    }

    /// An operand of `op`, moved out if nothing else will need it.
    pub fn take(&mut self, op: Op, value: Value) -> Data {
        match self.consumers[value.index()] == Some(op) {
            true => self.remove(value),
            false => self.get(value).clone(),
        }
    }

    /// Lets `inner`, which `outer` runs once, take the values that `outer` is the last to use.
    pub fn pass_on_last_uses(&mut self, outer: Op, inner: Op) {
        for operand in self.ir.operands(inner) {
            let consumer = &mut self.consumers[operand.index()];
            if *consumer == Some(outer) {
                *consumer = Some(inner);
            }
        }
    }

    pub fn take_all(&mut self, op: Op, values: &[Value]) -> Vec<Data> {
        values.iter().map(|&value| self.take(op, value)).collect()
    }

    /// What `op` writes to: a memref itself, or a tensor or vector that is the op's own.
    pub fn destination(&mut self, op: Op, value: Value) -> Result<View> {
        let ty = self.ir.ty(value);
        let view = self.take(op, value).into_view(ty)?;
        if ty.is_memref() {
            return view.check_mutable().map(|()| view);
        }
        // An op that updates a part of a whole shared output does not thereby read the rest.
        let is_whole = view.storage.shadow.get().is_some() && view.sizes == view.storage.shape();
        self.on_behalf_of(Some(op).filter(|_| !is_whole), |_| view.unshared())
    }

    /// A shaped value, or a scalar as one of rank 0.
    pub fn view(&self, value: Value) -> Result<Rc<View>> {
        match self.get(value) {
            Data::Shaped(view) => Ok(view.clone()),
            other => other.clone().into_view(self.ir.ty(value)).map(Rc::new),
        }
    }

    pub fn bits(&self, value: Value) -> Result<u64> {
        match self.get(value) {
            Data::Scalar(bits) => Ok(*bits),
            _ => Err(fault!("expected a number, not a value of type `{}`", self.ir.ty(value))),
        }
    }

    /// An index, or an integer read as signed.
    pub fn int(&self, value: Value) -> Result<i64> {
        Ok(element(self.ir.ty(value))?.signed(self.bits(value)?))
    }

    pub fn ints(&self, values: &[Value]) -> Result<Vec<i64>> {
        values.iter().map(|&value| self.int(value)).collect()
    }

    pub fn mixed(&self, list: &[Mixed]) -> Result<Vec<i64>> {
        let entry = |entry: &Mixed| match *entry {
            Mixed::Const(constant) => Ok(constant),
            Mixed::Value(value) => self.int(value),
        };
        list.iter().map(entry).collect()
    }

    /// A list of constants whose dynamic entries are given by `values`.
    pub fn joined(&self, statics: &[i64], values: &[Value]) -> Result<Vec<i64>> {
        self.mixed(&Mixed::join(statics, values))
    }

    /// The op of that name in the nearest module around `user`.
    pub fn symbol(&mut self, user: Op, name: &str) -> Result<Op> {
        let ir = self.ir;
        let module = ir.ancestors(user).find(|&op| ir.is::<builtin::Module>(op));
        let table = module.map(|module| {
            self.symbols.entry(module).or_insert_with(|| {
                let named = |op| Some((ir.attr(op, "sym_name")?.as_str()?, op));
                ir.children(module).filter_map(named).collect()
            })
        });
        table
            .and_then(|table| table.get(name).copied())
            .ok_or_else(|| fault!("there is no `@{name}`"))
    }

    pub fn count_allocation(&mut self, op: Op) {
        *self.unfreed.entry(op).or_default() += 1;
    }

    /// The program no longer has to free this buffer.
    pub fn forget_allocation(&mut self, buffer: &View) {
        if let Owner::Program(op) = buffer.storage.owner {
            self.unfreed.entry(op).and_modify(|count| *count = count.saturating_sub(1));
        }
    }

    pub fn call(&mut self, function: Op, arguments: Vec<Data>) -> Result<Vec<Data>> {
        let ir = self.ir;
        let body =
            ir.view::<func::Func>(function).ok_or_else(|| fault!("this is not a function"))?;
        if ir.blocks(body.body(ir)).is_empty() {
            return match Routine::named(body.sym_name(ir)) {
                Some(routine) => ops::call_routine(ir, body, routine, arguments),
                None => crate::external::call(self, function, arguments),
            };
        }
        // There is one slot for each name, so a function that is entered again sets its own aside.
        let mut saved = Vec::new();
        if self.calls.iter().rev().any(|&running| running == function) {
            for op in ir.preorder(function) {
                let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
                let defined = blocks.flat_map(|&block| ir.arguments(block)).chain(ir.results(op));
                saved.extend(defined.map(|&value| (value, self.remove(value))));
            }
        }
        self.calls.push(function);
        let results = self.run_region(body.body(ir), arguments)?;
        self.calls.pop();
        saved.into_iter().for_each(|(value, data)| self.set(value, data));
        Ok(results)
    }

    /// Runs a region from its entry, and gives the operands of the terminator that leaves it.
    pub fn run_region(&mut self, region: Region, mut arguments: Vec<Data>) -> Result<Vec<Data>> {
        let ir = self.ir;
        let Some(mut block) = ir.entry_block(region) else { return Ok(Vec::new()) };
        loop {
            let Some(terminator) = self.run_block(block, arguments)? else { return Ok(Vec::new()) };
            match ops::branch(self, terminator).map_err(|fault| fault.at(terminator))? {
                Some((next, operands)) => {
                    (block, arguments) = (next, self.take_all(terminator, operands))
                }
                None => return Ok(self.take_all(terminator, ir.operands(terminator))),
            }
        }
    }

    /// Runs all ops of a block but its terminator, which is returned.
    pub fn run_block(&mut self, block: Block, arguments: Vec<Data>) -> Result<Option<Op>> {
        if self.depth == MAX_DEPTH {
            return Err(fault!(
                "calls and regions are nested more than {MAX_DEPTH} deep; does a recursion never end?"
            ));
        }
        let ir = self.ir;
        self.set_all(ir.arguments(block), arguments);
        let steps = self.steps(block);
        self.watcher.spend(OP_COST)?;
        self.check_interrupt()?;
        self.depth += 1;
        steps.iter().try_for_each(|step| self.run_step(step))?;
        self.depth -= 1;
        Ok(ir.last_op(block).filter(|&op| ir.has_trait(op, Trait::Terminator)))
    }

    pub fn run_step(&mut self, step: &Step) -> Result<()> {
        self.watcher.spend(step.cost)?;
        let action = step.action.as_ref().map_err(|fault| fault.clone().at(step.op))?;
        let ran = self.on_behalf_of(Some(step.op), |machine| action.run(machine, step.op));
        step.released.iter().for_each(|&value| self.set(value, Data::Absent));
        ran.map_err(|fault| fault.at(step.op))
    }

    /// The ops of a block but its terminator, decoded.
    pub fn steps(&mut self, block: Block) -> Rc<[Step]> {
        match self.blocks.get(&block) {
            Some(steps) => steps.clone(),
            None => self.decode(block),
        }
    }

    fn decode(&mut self, block: Block) -> Rc<[Step]> {
        let ir = self.ir;
        // The shared outputs of a parallel loop live on from one iteration to the next.
        let shares_arguments = ir.block_owner(block).is_some_and(|op| ir.is::<scf::Forall>(op));
        let arguments = if shares_arguments { &[] } else { ir.arguments(block) };
        let defined = arguments.iter().chain(ir.ops(block).flat_map(|op| ir.results(op)));
        let mut released: FxHashMap<Op, Vec<Value>> = FxHashMap::default();
        for &value in defined.filter(|&&value| ir.ty(value).is_shaped()) {
            let users: Option<Vec<Op>> =
                ir.users(value).map(|op| ir.ancestor_in(op, block)).collect();
            let Some(users) = users else { continue };
            let later = |a, b| if ir.is_before(a, b) { b } else { a };
            let Some(last) = users.iter().copied().chain(ir.defining_op(value)).reduce(later)
            else {
                continue;
            };
            released.entry(last).or_default().push(value);
            if users.iter().filter(|&&user| user == last).count() == 1 {
                self.consumers[value.index()] = Some(last);
            }
        }
        let steps: Rc<[Step]> = (ir.ops(block).filter(|&op| !ir.has_trait(op, Trait::Terminator)))
            .map(|op| Step {
                op,
                cost: cost(ir, op),
                action: Action::of(ir, op),
                released: released.remove(&op).unwrap_or_default(),
            })
            .collect();
        self.blocks.insert(block, steps.clone());
        steps
    }
}

/// What `op` takes from the budget, as far as its types tell. A structured op adds its points.
fn cost(ir: &Ir, op: Op) -> u64 {
    let types = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    let lanes = types.filter(|ty| ty.is_vector()).filter_map(|ty| ty.element_count());
    lanes.fold(OP_COST, |sum, lanes| sum.saturating_add(lanes as u64))
}
