//! One kernel while it is being scheduled: the steps so far, and the ops that they have made.

use crate::Choices;
use crate::node::Node;
use crate::step::{Handle, Handles, Step};
use rustc_hash::FxHashMap;
use tilewright_extensions::labels;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter};
use tilewright_transforms::refusal::Refusable;

/// The steps for one kind of kernel.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub steps: Vec<Step>,
    /// For each handle, the label of the op that it lists tiles of.
    pub stems: Vec<String>,
}

pub struct Kernel<'k, 'ir> {
    pub rw: &'k mut Rewriter<'ir>,
    choices: &'k mut Choices,
    recipe: Recipe,
    handles: Handles,
    handle_of: FxHashMap<Op, Handle>,
    /// How many ops there were before the first step.
    mark: usize,
}

impl std::ops::Deref for Kernel<'_, '_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.rw
    }
}

impl<'k, 'ir> Kernel<'k, 'ir> {
    pub fn new(rw: &'k mut Rewriter<'ir>, choices: &'k mut Choices, ops: &[Op]) -> Self {
        let stems = ops.iter().map(|&op| labels::of(rw, op).unwrap_or_default().to_owned());
        Self {
            recipe: Recipe { steps: Vec::new(), stems: stems.collect() },
            handles: Handles::of(ops),
            handle_of: ops.iter().copied().zip((0..).map(Handle)).collect(),
            mark: rw.op_count(),
            rw,
            choices,
        }
    }

    pub fn finish(self) -> Recipe {
        self.recipe
    }

    /// Applies `step`, and gives its results.
    pub fn run(&mut self, step: Step) -> Refusable<Vec<Handle>> {
        let first = self.handles.count();
        self.handles.apply(self.rw, &step)?;
        let stem = |handle: &Handle| self.recipe.stems[handle.0].clone();
        let stems = match &step {
            Step::Note(_) | Step::FusePad { .. } | Step::Vectorize(_) => Vec::new(),
            Step::Tile { ops, .. } => ops.iter().map(stem).collect(),
            Step::Pack { op, input, .. } | Step::Widen { op, input, .. } => {
                vec![stem(op), format!("{}.pack{input}", stem(op))]
            }
            Step::Specialize { ops, .. } => ops.iter().chain(ops).map(stem).collect(),
            Step::Launch { ops, .. } => vec![stem(&ops[0])],
        };
        self.recipe.stems.extend(stems);
        self.recipe.steps.push(step);
        let results: Vec<_> = (first..self.handles.count()).map(Handle).collect();
        for &handle in &results {
            self.handle_of.extend(self.handles.ops(handle).iter().map(|&op| (op, handle)));
        }
        Ok(results)
    }

    /// Explains the next steps. `{}` in `text` stands for the name of `op`.
    pub fn note(&mut self, op: Op, text: &str) {
        let text = text.replace("{}", &format!("%{}", self.stem(op)));
        self.recipe.steps.push(Step::Note(text));
    }

    pub fn handle(&self, op: Op) -> Handle {
        self.handle_of[&op]
    }

    pub fn ops(&self, handle: Handle) -> &[Op] {
        self.handles.ops(handle)
    }

    /// Looks at an op that has the loops of `earlier`, and no more iterations.
    pub fn successor(&self, op: Op, earlier: &Node) -> Node {
        self.node(op).likely_at_most(|dim| earlier.likely[dim])
    }

    /// Looks at an op of this kernel.
    pub fn node(&self, op: Op) -> Node {
        Node::of(self, Structured(op), self.mark)
    }

    fn stem(&self, op: Op) -> &str {
        &self.recipe.stems[self.handle(op).0]
    }

    /// The number to use for `what` in `op`: `preferred`, unless the tuner tries another.
    pub fn pick(
        &mut self,
        op: Op,
        what: &str,
        preferred: i64,
        candidates: impl IntoIterator<Item = i64>,
    ) -> i64 {
        self.choices.pick(format!("{}.{what}", self.stem(op)), preferred, candidates)
    }

    /// Runs `plan` with the preferred number for every pick, and hides its picks from the tuner.
    pub fn untuned<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let choices = std::mem::take(self.choices);
        let planned = plan(self);
        *self.choices = choices;
        planned
    }

    pub fn pick_flag(&mut self, op: Op, what: &str, preferred: bool) -> bool {
        self.pick(op, what, preferred.into(), [0, 1]) == 1
    }

    /// The first of `candidates`, unless the tuner tries another.
    pub fn pick_ranked<T: Copy>(&mut self, op: Op, what: &str, candidates: &[T]) -> T {
        candidates[self.pick(op, what, 0, 0..candidates.len() as i64) as usize]
    }
}
