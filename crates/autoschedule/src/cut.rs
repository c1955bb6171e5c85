//! Cuts a program into kernels, and has each distinct one scheduled once.
//!
//! From the last op backwards, each op that no later one has taken in is the root of a kernel. An
//! op that was taken in may be needed by others too, as a fill is. That shows once the kernels have
//! their loops, and a further round gives it a kernel of its own.

use crate::Choices;
use crate::kernel::{Kernel, Recipe};
use crate::node::Node;
use crate::scope::{Entry, Id, Scope, is_used_by};
use crate::step::Handles;
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_extensions::labels::{self, Fingerprint};
use tilewright_extensions::open_sizes::LikelySizes;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter};
use tilewright_transforms::refusal::Refusable;

/// What differs between the kinds of machine.
pub trait Strategy {
    /// Whether the op is scheduled at all. Others run as plain loops.
    fn takes(&self, ir: &Ir, node: &Node) -> bool;

    /// Whether each user should compute the op again, in place of reading its result.
    fn is_cheap(&self, ir: &Ir, node: &Node) -> bool;

    /// The members of the kernel that ends in `root`, as `gather` lists them.
    fn members(&self, ir: &Ir, scope: &Scope, root: Id) -> Vec<Id>;

    /// Schedules the ops of one kernel, whose root is the last.
    fn schedule(&self, kernel: &mut Kernel, members: Scope) -> Refusable;
}

/// Kernels that are alike, and the steps that each of them gets.
#[derive(Clone, Debug)]
pub struct Family {
    pub fingerprint: Fingerprint,
    /// For each kernel, the labels of its ops.
    pub labels: Vec<Vec<&'static str>>,
    pub recipe: Recipe,
}

/// All that a strategy can see of a kernel.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    fingerprint: Fingerprint,
    cheap: Vec<bool>,
    extents: Vec<Vec<i64>>,
    likely: Vec<Vec<Option<i64>>>,
    pads: Vec<Option<Vec<bool>>>,
}

pub fn schedule_kernels(
    rw: &mut Rewriter,
    module: Op,
    strategy: &dyn Strategy,
    likely: &LikelySizes,
    choices: &mut Choices,
) -> Refusable<Vec<Family>> {
    let (mut pending, mut families) = (schedulable(rw, module, strategy, likely), Vec::new());
    loop {
        let kernels = cut(rw, &pending, strategy);
        if kernels.is_empty() {
            return Ok(families);
        }
        for alike in sort_alike(rw, &pending, &kernels) {
            families.push(schedule_family(rw, &pending, &alike, strategy, choices)?);
        }
        let is_done = |id: Id| rw.is_erased(pending.op(id));
        let roots = kernels.iter().map(|members| members[0]);
        let done: Vec<_> = pending.ids().filter(|&id| is_done(id)).chain(roots).collect();
        pending.take(done);
    }
}

fn schedulable(ir: &Ir, module: Op, strategy: &dyn Strategy, likely: &LikelySizes) -> Scope {
    let labelled = ir.postorder(module).into_iter().filter(|&op| labels::of(ir, op).is_some());
    let nodes =
        labelled.filter_map(|op| Some(Node::of(ir, Structured::of(ir, op)?, ir.op_count())));
    let entry = |node: Node| {
        let (sources, is_cheap) = (node.op.extent_sources(ir), strategy.is_cheap(ir, &node));
        Entry {
            node: node.likely_at_most(|dim| likely.size(ir, sources[dim].0, sources[dim].1)),
            is_cheap,
        }
    };
    nodes.filter(|node| strategy.takes(ir, node)).map(entry).enumerate().collect()
}

/// The members of each kernel of one round. The IR is not touched.
fn cut(ir: &Ir, pending: &Scope, strategy: &dyn Strategy) -> Vec<Vec<Id>> {
    let (mut kernels, mut taken) = (Vec::new(), FxHashSet::default());
    for root in pending.ids().rev() {
        let op = pending.op(root);
        let will_run = |user: Op| pending.id_of(user).is_none_or(|id| taken.contains(&id));
        let is_needed = || ir.results(op).is_empty() || is_used_by(ir, op, &will_run);
        if !taken.contains(&root) && is_needed() {
            let members = strategy.members(ir, pending, root);
            taken.extend(members.iter().copied());
            kernels.push(members);
        }
    }
    kernels
}

fn ops_of(scope: &Scope, members: &[Id]) -> Vec<Op> {
    members.iter().map(|&id| scope.op(id)).collect()
}

fn sort_alike<'a>(ir: &Ir, scope: &Scope, kernels: &'a [Vec<Id>]) -> Vec<Vec<&'a [Id]>> {
    let (mut families, mut numbers) = (Vec::<Vec<&[Id]>>::new(), FxHashMap::default());
    for members in kernels {
        let likeness = Likeness {
            fingerprint: Fingerprint::of(ir, &ops_of(scope, members)),
            cheap: members.iter().map(|&id| scope.is_cheap(id)).collect(),
            extents: members.iter().map(|&id| scope[id].extents.clone()).collect(),
            likely: members.iter().map(|&id| scope[id].likely.clone()).collect(),
            pads: members
                .iter()
                .flat_map(|&id| &scope[id].operands)
                .map(|operand| operand.copied_pad.clone())
                .collect(),
        };
        let number = *numbers.entry(likeness).or_insert(families.len());
        families.resize(families.len().max(number + 1), Vec::new());
        families[number].push(members);
    }
    families
}

fn schedule_family(
    rw: &mut Rewriter,
    scope: &Scope,
    kernels: &[&[Id]],
    strategy: &dyn Strategy,
    choices: &mut Choices,
) -> Refusable<Family> {
    let ops: Vec<_> = kernels.iter().map(|members| ops_of(scope, members)).collect();
    let labels_of = |ops: &Vec<Op>| ops.iter().filter_map(|&op| labels::of(rw, op)).collect();
    let labels = ops.iter().map(labels_of).collect();
    let fingerprint = Fingerprint::of(rw, &ops[0]);

    let root = kernels[0][0];
    let entry = |&id: &Id| {
        (id, Entry { node: scope[id].clone(), is_cheap: scope.is_cheap(id) && id != root })
    };
    let mut kernel = Kernel::new(rw, choices, &ops[0]);
    strategy.schedule(&mut kernel, kernels[0].iter().map(entry).collect())?;
    let recipe = kernel.finish();

    for other in &ops[1..] {
        let mut handles = Handles::of(other);
        recipe.steps.iter().try_for_each(|step| handles.apply(rw, step))?;
    }
    Ok(Family { fingerprint, labels, recipe })
}
