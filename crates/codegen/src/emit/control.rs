//! Loops, branches and assertions.

use super::Emitted;
use super::builder::{I64, Label, Reg};
use super::function::Function;
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::conventions::SHOWS_OPERANDS;
use tilewright_ir::dialects::{arith, cf, scf};
use tilewright_ir::{Block, Ir, Op, Region, match_op};

/// The blocks that the entry reaches, each after those that dominate it.
fn reverse_postorder(ir: &Ir, entry: Block) -> Vec<Block> {
    let (mut order, mut seen, mut path) = (Vec::new(), FxHashSet::default(), vec![(entry, 0)]);
    while let Some((block, next)) = path.pop() {
        match ir.last_op(block).and_then(|last| ir.successors(last).get(next)) {
            Some(&successor) => {
                path.push((block, next + 1));
                path.extend(seen.insert(successor).then_some((successor, 0)));
            }
            None => order.push(block),
        }
    }
    order.reverse();
    order
}

impl Function<'_, '_> {
    /// Translates a region whose entry's arguments are bound. `leave` ends each path out of it.
    pub fn region(&mut self, region: Region, leave: &dyn Fn(&mut Self, &[Reg])) -> Emitted {
        let ir = self.ir;
        let Some(entry) = ir.entry_block(region) else {
            leave(self, &[]);
            return Ok(());
        };
        let order = reverse_postorder(ir, entry);
        let mut labels = FxHashMap::default();
        for &block in &order[1..] {
            labels.insert(block, self.b.new_block(&self.flat_types(ir.arguments(block))?));
        }
        let mut entered = FxHashSet::default();
        for block in order {
            if let Some(&label) = labels.get(&block) {
                let arguments = self.b.enter(label);
                self.bind_all(ir.arguments(block), &arguments)?;
            }
            self.block(block)?;
            entered.insert(block);
            match ir.last_op(block).filter(|&last| !ir.successors(last).is_empty()) {
                Some(branch) => {
                    let closes_loop = ir.successors(branch).iter().any(|to| entered.contains(to));
                    if closes_loop {
                        self.poll();
                    }
                    self.branch(branch, &labels)?
                }
                None => leave(self, &self.flat(ir.yielded(block))),
            }
        }
        Ok(())
    }

    /// Each successor takes the next of the operands that follow the selector.
    fn branch(&mut self, op: Op, labels: &FxHashMap<Block, Label>) -> Emitted {
        let ir = self.ir;
        let (successors, mut operands) = (ir.successors(op), ir.operands(op));
        let selector = operands.first().copied().filter(|_| !ir.is::<cf::Br>(op));
        operands = &operands[usize::from(selector.is_some())..];
        let mut edges = Vec::new();
        for successor in successors {
            let own;
            (own, operands) = operands.split_at(ir.arguments(*successor).len());
            edges.push((labels[successor], self.flat(own)));
        }
        let mut conditions = Vec::new();
        if let Some(selector) = selector.map(|selector| self.get(selector)) {
            if ir.is::<cf::CondBr>(op) {
                conditions.push(selector);
            } else {
                // A switch lists its default first.
                edges.rotate_left(1);
                let cases = ir.attr(op, "case_values").and_then(|cases| cases.as_dense());
                for position in 0..successors.len() - 1 {
                    let case = cases.and_then(|cases| cases.get(position)?.as_int());
                    let case = selector.ty.constant(case.ok_or_else(|| self.unsupported(op))?);
                    conditions.push(self.b.compare("eq", selector, case));
                }
            }
        }
        for (position, (label, arguments)) in edges.iter().enumerate() {
            match conditions.get(position) {
                Some(&condition) => {
                    let otherwise = self.b.new_block(&[]);
                    self.b.branch(condition, (*label, arguments), (otherwise, &[]));
                    self.b.enter(otherwise);
                }
                None => self.b.jump(*label, arguments),
            }
        }
        Ok(())
    }

    pub fn control_op(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        match_op!(ir, op, {
            scf::For(_) => self.for_loop(op),
            scf::While(_) => self.while_loop(op),
            scf::Parallel(looped) => self.parallel(looped),
            scf::If(_) => self.choose(op, &[self.get(ir.operand(op, 0))], ir.regions(op)),
            scf::ExecuteRegion(_) => self.choose(op, &[], ir.regions(op)),
            scf::IndexSwitch(switch) => {
                let selector = self.get(ir.operand(op, 0));
                let cases = switch.cases(ir).iter();
                let conditions: Vec<_> = cases.map(|&case| self.b.compare("eq", selector, I64.constant(case))).collect();
                let mut regions = ir.regions(op).to_vec();
                regions.rotate_left(1);
                self.choose(op, &conditions, &regions)
            },
            cf::Assert(assert) => {
                let condition = ir.operand(op, 0);
                let test = ir.attr(op, SHOWS_OPERANDS).and(ir.defined_by::<arith::CmpI>(condition));
                let sides = test.map(|test| [test.lhs(ir), test.rhs(ir)].map(|side| self.get(side)));
                let numbers = sides.map(|sides| sides.map(|side| self.b.resize("sext", side, I64)));
                self.require(self.get(condition), assert.msg(ir), numbers);
                Ok(())
            },
            _ => Err(self.unsupported(op))
        })
    }

    /// Runs the first region whose condition holds, or else the last.
    fn choose(&mut self, op: Op, conditions: &[Reg], regions: &[Region]) -> Emitted {
        let results = self.ir.results(op);
        let join = self.b.new_block(&self.flat_types(results)?);
        for (position, &region) in regions.iter().enumerate() {
            let otherwise = conditions.get(position).map(|&condition| {
                let (taken, otherwise) = (self.b.new_block(&[]), self.b.new_block(&[]));
                self.b.branch(condition, (taken, &[]), (otherwise, &[]));
                self.b.enter(taken);
                otherwise
            });
            self.region(region, &|function, yielded| function.b.jump(join, yielded))?;
            if let Some(otherwise) = otherwise {
                self.b.enter(otherwise);
            }
        }
        let joined = self.b.enter(join);
        self.bind_all(results, &joined)
    }

    fn for_loop(&mut self, op: Op) -> Emitted {
        let (ir, body) = (self.ir, self.ir.body(op));
        let operands = self.flat(ir.operands(op));
        let (range, initial) = ([operands[0], operands[1], operands[2]], &operands[3..]);
        let step = self.b.resize("sext", range[2], I64);
        self.require_that(
            step,
            "sge",
            I64.constant(1),
            "this loop's step is {0}, but must be positive",
        );
        let less = if ir.attr(op, "unsignedCmp").is_some() { "ult" } else { "slt" };
        let results = self.counted_loop(range, less, initial, |function, index, carried| {
            function.bind_all(ir.arguments(body), &[&[index], carried].concat())?;
            function.poll_if_long(op);
            function.block(body)?;
            Ok(function.flat(ir.yielded(body)))
        })?;
        self.bind_all(ir.results(op), &results)
    }

    /// A loop that tests at its end, behind a guard. Returns the last carried values.
    pub fn counted_loop(
        &mut self,
        [lower, upper, step]: [Reg; 3],
        less: &str,
        initial: &[Reg],
        body: impl FnOnce(&mut Self, Reg, &[Reg]) -> Emitted<Vec<Reg>>,
    ) -> Emitted<Vec<Reg>> {
        let types: Vec<_> = [lower].iter().chain(initial).map(|register| register.ty).collect();
        let (header, exit) = (self.b.new_block(&types), self.b.new_block(&types[1..]));
        let first = [&[lower], initial].concat();
        let known = lower.as_const().zip(upper.as_const()).filter(|_| lower.ty == I64);
        if known.is_some_and(|(lower, upper)| (0..upper).contains(&lower)) {
            self.b.jump(header, &first);
        } else {
            let runs = self.b.compare(less, lower, upper);
            self.b.branch(runs, (header, &first), (exit, initial));
        }
        let parameters = self.b.enter(header);
        let (index, yielded) = (parameters[0], body(self, parameters[0], &parameters[1..])?);
        let small_step = step.as_const().is_some_and(|step| step < 1 << 32);
        let (next, again);
        if index.ty == I64 && less == "slt" && small_step {
            next = self.b.binary("add nsw", index, step);
            again = self.b.compare(less, next, upper);
        } else {
            // The next index may wrap around, but the distance to the end cannot.
            next = self.b.add(index, step);
            let left = self.b.binary("sub", upper, index);
            again = self.b.compare("ugt", left, step);
        }
        self.b.branch(again, (header, &[&[next], &yielded[..]].concat()), (exit, &yielded));
        Ok(self.b.enter(exit))
    }

    fn while_loop(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        let [before, after] = [0, 1].map(|position| ir.blocks(ir.regions(op)[position])[0]);
        let header = self.b.new_block(&self.flat_types(ir.operands(op))?);
        self.b.jump(header, &self.flat(ir.operands(op)));
        let carried = self.b.enter(header);
        self.bind_all(ir.arguments(before), &carried)?;
        self.poll();
        self.block(before)?;
        let tested = self.flat(ir.yielded(before));
        let (body, exit) = (self.b.new_block(&[]), self.b.new_block(&[]));
        self.b.branch(tested[0], (body, &[]), (exit, &[]));
        self.b.enter(body);
        self.bind_all(ir.arguments(after), &tested[1..])?;
        self.block(after)?;
        self.b.jump(header, &self.flat(ir.yielded(after)));
        self.b.enter(exit);
        self.bind_all(ir.results(op), &tested[1..])
    }
}
