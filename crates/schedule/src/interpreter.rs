//! Runs steps: checks their operands, consumes them, calls the step's row and checks its results.
//!
//! A step's function sees only operands that are live and up to date. A result that it leaves
//! unbound is empty.

use crate::failure::{Failure, Outcome, point_at_step};
use crate::handles::{self, Entity, Handles, Lost};
use crate::{Observer, Options, Step, script, steps};
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_extensions::graph::Layout;
use tilewright_ir::dialects::transform::HandleType;
use tilewright_ir::dialects::transform::{self, Failures};
use tilewright_ir::interfaces;
use tilewright_ir::{Attr, Block, DYNAMIC, Diagnostic, Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::refusal::Safety;

/// How deeply sequences may call each other.
const MAX_DEPTH: usize = 100;
/// How many steps one script may run, each try of a matcher included.
const MAX_STEPS: u64 = 20_000_000;
/// How many ops one script may create.
const MAX_NEW_OPS: usize = 5_000_000;
/// How many entities one handle may list.
pub const MAX_HANDLE_LENGTH: usize = 5_000_000;

pub struct Interpreter<'a> {
    pub rw: Rewriter<'a>,
    pub safety: Safety,
    pub keeps_sums_wide: bool,
    /// The root of the payload.
    pub root: Op,
    pub messages: Vec<Diagnostic>,
    pub(crate) handles: Handles,
    /// Where each label was last found.
    pub(crate) labelled: FxHashMap<&'static str, Op>,
    /// What the next `transform.tw.arrange` is to make of these ops.
    pub(crate) layouts: FxHashMap<Op, Layout>,
    /// While a matcher runs, finding nothing is no cause for a warning.
    pub(crate) is_matching: bool,
    observer: Observer<'a>,
    steps_observed: u64,
    /// Whether a step around the running one may still undo it.
    is_tentative: bool,
    libraries: &'a [Op],
    sequences: FxHashMap<(Op, &'static str), Block>,
    warned: FxHashSet<Op>,
    depth: usize,
    steps_run: u64,
    op_limit: usize,
}

impl std::ops::Deref for Interpreter<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        &self.rw
    }
}

impl<'a> Interpreter<'a> {
    pub(crate) fn new(
        ir: &'a mut Ir,
        root: Op,
        libraries: &'a [Op],
        options: &Options,
        observer: Observer<'a>,
    ) -> Self {
        Self {
            op_limit: ir.op_count() + MAX_NEW_OPS,
            rw: Rewriter::new(ir),
            safety: if options.unchecked { Safety::Unchecked } else { Safety::Checked },
            keeps_sums_wide: options.keeps_sums_wide,
            root,
            messages: Vec::new(),
            handles: Handles::default(),
            labelled: FxHashMap::default(),
            layouts: FxHashMap::default(),
            is_matching: false,
            observer,
            steps_observed: 0,
            is_tentative: false,
            libraries,
            sequences: FxHashMap::default(),
            warned: FxHashSet::default(),
            depth: 0,
            steps_run: 0,
        }
    }

    pub(crate) fn run_script(&mut self, entry: Op, trailing: &[Vec<Entity>]) -> Outcome {
        if !self.is::<transform::NamedSequence>(entry) {
            return self.run_step(entry);
        }
        let body = self.body(entry);
        let arguments = [&[vec![self.root.into()]], trailing].concat();
        let outcome = self
            .check_entry(body, &arguments)
            .and_then(|()| self.run_block(body, arguments, Failures::Propagate).map(drop));
        outcome.map_err(|failure| failure.at_step(self, entry))
    }

    fn check_entry(&self, body: Block, arguments: &[Vec<Entity>]) -> Outcome {
        let count = self.arguments(body).len();
        for (&parameter, entities) in self.arguments(body).iter().zip(arguments).skip(1) {
            let fits = |entity: &Entity| match HandleType::of(self.ty(parameter)) {
                Some(HandleType::Ops(_)) => matches!(entity, Entity::Op(_)),
                Some(HandleType::Values) => matches!(entity, Entity::Value(_)),
                _ => matches!(entity, Entity::Param(_)),
            };
            if !entities.iter().all(fits) {
                let message =
                    format!("an argument of type {} is given the wrong kind", self.ty(parameter));
                return Err(Failure::definite(message)
                    .help("`name` gives ops, `^name` their results, and `#1;2` parameters"));
            }
        }
        let given = match arguments.len() {
            given if given == count => return Ok(()),
            1 => "only the payload's root".to_owned(),
            given => given.to_string(),
        };
        let failure = Failure::definite(format!(
            "the entry point takes {count} arguments, but is given {given}"
        ));
        Err(failure.help("take one argument, or give the others with `debug-bind-trailing-args`"))
    }

    /// Runs the steps of `block` with these arguments, and returns what it yields.
    pub fn run_block(
        &mut self,
        block: Block,
        arguments: Vec<Vec<Entity>>,
        mode: Failures,
    ) -> Outcome<Vec<Vec<Entity>>> {
        if self.depth == MAX_DEPTH {
            let message = format!("sequences are nested more than {MAX_DEPTH} deep");
            return Err(Failure::definite(message).help("a sequence may not include itself"));
        }
        for (parameter, entities) in self.arguments(block).to_vec().into_iter().zip(arguments) {
            self.handles.bind(parameter, entities);
            // A matcher's argument type is one of its conditions.
            let is_matching = self.is_matching;
            self.check_type(parameter)
                .map_err(|f| if is_matching { f } else { f.made_definite() })?;
        }
        let mut steps: Vec<_> = self.ops(block).collect();
        let Some(terminator) = steps.pop() else { return Ok(Vec::new()) };
        self.depth += 1;
        let outcome = steps.into_iter().try_for_each(|step| match self.run_step(step) {
            Err(failure) if mode == Failures::Suppress && !failure.is_definite => Ok(()),
            outcome => outcome,
        });
        self.depth -= 1;
        outcome?;
        self.refresh_operands(terminator).map_err(|failure| failure.at_step(self, terminator))?;
        Ok(self.operands(terminator).iter().map(|&handle| self.entities(handle).to_vec()).collect())
    }

    fn run_step(&mut self, step: Op) -> Outcome {
        let outer = self.rw.ir_mut().step.replace(step);
        let (observed, was_tentative) = (self.steps_observed, self.is_tentative);
        self.is_tentative |= self.is::<transform::Alternatives>(step);
        let outcome = self.try_step(step).map_err(|failure| failure.at_step(self, step));
        self.is_tentative = was_tentative;
        // A silenceable failure may follow a change to some of the step's targets.
        let goes_on = outcome.as_ref().err().is_none_or(|failure| !failure.is_definite);
        if goes_on && self.steps_observed == observed && !was_tentative && !self.is_matching {
            self.steps_observed += 1;
            (self.observer)(&Step {
                ir: &self.rw,
                root: self.root,
                op: step,
                handles: &self.handles,
            });
        }
        self.rw.ir_mut().step = outer;
        outcome
    }

    fn try_step(&mut self, step: Op) -> Outcome {
        self.steps_run += 1;
        if self.steps_run > MAX_STEPS {
            return Err(Failure::definite(format!("the script runs more than {MAX_STEPS} steps")));
        }
        if self.is_erased(step) {
            return Err(Failure::definite("an earlier step erased this one from the script"));
        }
        let run = steps::find(self.kind(step)).ok_or_else(|| steps::unsupported(self, step))?;
        self.refresh_operands(step)?;
        self.consume_operands(step)?;
        let results = self.results(step).to_vec();
        results.iter().for_each(|&result| self.handles.bind(result, Vec::new()));
        let outcome = run(self, step);
        if self.op_count() > self.op_limit {
            return Err(Failure::definite(format!(
                "the script creates more than {MAX_NEW_OPS} ops"
            )));
        }
        for result in results {
            self.check_type(result).map_err(Failure::made_definite)?;
        }
        outcome
    }

    fn check_type(&self, handle: Value) -> Outcome {
        let entities = self.entities(handle);
        if entities.len() > MAX_HANDLE_LENGTH {
            return Err(too_long());
        }
        entities.iter().try_for_each(|&entity| handles::check_type(self, self.ty(handle), entity))
    }

    fn refresh_operands(&mut self, step: Op) -> Outcome {
        for handle in self.operands(step).to_vec() {
            if let Some(&Lost(op)) = self.handles.refresh(&self.rw, handle)?.first() {
                let message = format!("a `{}` has left this step's handle", self.name(op));
                let by = self.erasure(op).and_then(|erasure| erasure.step).unwrap_or(step);
                let warning = Diagnostic::warning(self.loc(op), message)
                    .note(self.loc(by), "this step replaced it with something else");
                self.warn(warning.help("match the op again after that step"));
            }
        }
        Ok(())
    }

    fn consume_operands(&mut self, step: Op) -> Outcome {
        let mut seen = FxHashSet::default();
        for (position, handle) in self.operands(step).to_vec().into_iter().enumerate() {
            if transform::is_param(self.ty(handle)) || !interfaces::consumes(self, step, position) {
                continue;
            }
            for op in self.payload(handle) {
                if self.kind(op).dialect() == "transform" {
                    return Err(Failure::definite("a step may not consume a part of a script")
                        .note(self.loc(op), "this op is in its handle"));
                }
                if !seen.insert(op) && !steps::allows_repeats(self.kind(step)) {
                    return Err(Failure::silenceable(
                        "a handle passed as operand and consumed by this step points to a payload \
                         entity more than once",
                    )
                    .note(self.loc(op), "repeated target op")
                    .help("pass it through `transform.merge_handles deduplicate` first"));
                }
            }
            self.handles.consume(&self.rw, step, position);
        }
        Ok(())
    }

    /// The body of the named sequence that the running step means by `name`.
    pub fn sequence(&mut self, step: Op, name: &'static str) -> Outcome<Block> {
        if let Some(&body) = self.sequences.get(&(step, name)) {
            return Ok(body);
        }
        let found = script::find_sequence(self, step, name, self.libraries).ok_or_else(|| {
            Failure::definite(format!("unresolved external named sequence @{name}"))
                .help("define it, or load its file with `--transform-preload-library`")
        })?;
        let body = self.body(found);
        self.sequences.insert((step, name), body);
        Ok(body)
    }

    pub fn entities(&self, handle: Value) -> &[Entity] {
        self.handles.get(handle)
    }

    /// The ops of an op handle.
    pub fn payload(&self, handle: Value) -> Vec<Op> {
        self.entities(handle).iter().filter_map(|entity| entity.as_op()).collect()
    }

    pub fn payload_values(&self, handle: Value) -> Vec<Value> {
        self.entities(handle).iter().filter_map(|entity| entity.as_value()).collect()
    }

    pub fn params(&self, handle: Value) -> Vec<Attr> {
        self.entities(handle).iter().filter_map(|entity| entity.as_param()).collect()
    }

    /// The op of a handle that must list exactly one. `role` names the handle in the failure.
    pub fn only_op(&self, handle: Value, role: &str) -> Outcome<Op> {
        match self.entities(handle) {
            [Entity::Op(op)] => Ok(*op),
            all => Err(Failure::silenceable(format!(
                "requires the {role} handle to list exactly one op, but it lists {}",
                all.len()
            ))
            .note(self.value_loc(handle), "the handle comes from here")
            .help("take it apart with `transform.split_handle` or `transform.foreach`")),
        }
    }

    /// Appends ops, values or attributes to a result of the running step.
    pub fn bind<T: Into<Entity>>(&mut self, result: Value, entities: impl IntoIterator<Item = T>) {
        self.handles.append(result, entities.into_iter().map(Into::into));
    }

    /// Appends integers to a parameter, in its type.
    pub fn bind_ints(&mut self, result: Value, values: impl IntoIterator<Item = i64>) {
        let ty = handles::required_type(self.ty(result)).unwrap_or(Type::int(64));
        self.bind(result, values.into_iter().map(|value| Attr::int(value, ty)));
    }

    /// Appends one list to each result of `step`.
    pub fn bind_all<T: Into<Entity>>(&mut self, step: Op, lists: Vec<Vec<T>>) {
        for (result, list) in self.results(step).to_vec().into_iter().zip(lists) {
            self.bind(result, list);
        }
    }

    /// Applies `rewrite` to each op of the first operand of `step`, with the insertion point before
    /// it. `rewrite` returns the ops for each result. A refusal leaves the other ops their turn.
    pub fn each(
        &mut self,
        step: Op,
        mut rewrite: impl FnMut(&mut Self, Op) -> Outcome<Vec<Vec<Op>>>,
    ) -> Outcome {
        let mut outcome = Ok(());
        for target in self.payload(self.operand(step, 0)) {
            if self.is_erased(target) {
                let message = "this op went with an earlier op of the same handle, which held it";
                let refusal = Diagnostic::error(self.loc(target), message)
                    .help("list inner ops before the ops around them");
                return Err(Failure::from(refusal).made_definite());
            }
            self.rw.before(target);
            match rewrite(self, target) {
                Ok(lists) => self.bind_all(step, lists),
                Err(failure) if failure.is_definite => return Err(failure),
                Err(failure) => outcome = outcome.and(Err(failure)),
            }
            if self.op_count() > self.op_limit {
                break;
            }
        }
        outcome
    }

    /// As [`Self::each`], for a step whose one result lists what `rewrite` makes of each op.
    pub fn map(
        &mut self,
        step: Op,
        mut rewrite: impl FnMut(&mut Rewriter, Op) -> Result<Op, Diagnostic>,
    ) -> Outcome {
        self.each(step, |cx, target| Ok(vec![vec![rewrite(&mut cx.rw, target)?]]))
    }

    /// The integers of a parameter, or the results of the ops of a handle.
    pub fn indices(&self, handle: Value) -> Outcome<Vec<Mixed>> {
        let index = |&entity: &Entity| match entity {
            Entity::Param(attr) => attr.as_int().map(Mixed::Const).ok_or_else(|| {
                Failure::silenceable(format!("expected an integer parameter, got {attr}"))
            }),
            Entity::Op(op) => match self.results(op) {
                &[size] if self.ty(size).is_index() => {
                    Ok(interfaces::fold_mixed(self, size.into()))
                }
                _ => Err(Failure::silenceable(
                    "expected a size to come from an op with a single index-typed result",
                )
                .note(self.loc(op), "this op is given as the size")),
            },
            Entity::Value(size) if self.ty(size).is_index() => {
                Ok(interfaces::fold_mixed(self, size.into()))
            }
            Entity::Value(size) => Err(Failure::silenceable("expected a size of type index")
                .note(self.value_loc(size), "this value is given as the size")),
        };
        self.entities(handle).iter().map(index).collect()
    }

    /// A list of sizes in which each dynamic entry is a parameter or handle with one entity.
    pub fn sizes(&self, statics: &[i64], handles: &[Value]) -> Outcome<Vec<Mixed>> {
        Ok(self.sizes_per_target(statics, handles, 1)?.remove(0))
    }

    /// As [`Self::sizes`], where all must be constants.
    pub fn numbers(&self, statics: &[i64], handles: &[Value]) -> Outcome<Vec<i64>> {
        let numbers: Option<_> =
            self.sizes(statics, handles)?.into_iter().map(Mixed::as_const).collect();
        numbers.ok_or_else(|| {
            Failure::silenceable(
                "this step needs constants, not values that are computed at run time",
            )
            .help("give parameters")
        })
    }

    /// As [`Self::sizes`], where each dynamic entry has an entity for each of `targets` ops.
    pub fn sizes_per_target(
        &self,
        statics: &[i64],
        handles: &[Value],
        targets: usize,
    ) -> Outcome<Vec<Vec<Mixed>>> {
        let mut lists = vec![Vec::new(); targets];
        for entry in Mixed::join(statics, handles) {
            let column = match entry {
                Mixed::Const(DYNAMIC) => {
                    return Err(Failure::definite("a dynamic size has no operand"));
                }
                Mixed::Const(_) => vec![entry; targets],
                Mixed::Value(handle) => self.indices(handle)?,
            };
            if let Some(handle) = entry.as_value().filter(|_| column.len() != targets) {
                let message =
                    format!("expected {targets} sizes from this operand, got {}", column.len());
                return Err(Failure::silenceable(message)
                    .note(self.value_loc(handle), "for this handle")
                    .help("`transform.replicate` repeats a size once for each target"));
            }
            lists.iter_mut().zip(column).for_each(|(list, size)| list.push(size));
        }
        Ok(lists)
    }

    /// Fails if rewriting within `target` could change the script that is running.
    pub fn check_outside_script(&self, target: Op) -> Outcome {
        if self.step.is_some_and(|step| self.contains(target, step)) {
            return Err(Failure::definite(
                "cannot apply transform to itself (or one of its ancestors)",
            )
            .note(self.loc(target), "target payload op")
            .help("match the functions and apply it to those, or put the script in its own file"));
        }
        Ok(())
    }

    /// Reports a warning at the running step, once however often that runs.
    pub fn warn(&mut self, mut warning: Diagnostic) {
        let Some(step) = self.step.filter(|_| !self.is_matching) else { return };
        if self.warned.insert(step) {
            point_at_step(&mut warning, self.loc(step));
            self.messages.push(warning);
        }
    }

    /// Warns that the running step left `target` as it was.
    pub fn no_effect(&mut self, target: Op, reason: &str) {
        self.warn(Diagnostic::warning(
            self.loc(target),
            format!("this step has no effect: {reason}"),
        ));
    }
}

pub fn too_long() -> Failure {
    Failure::definite(format!("a handle would list more than {MAX_HANDLE_LENGTH} entities"))
}
