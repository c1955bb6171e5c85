//! Writes a transform script for a program, from its indexing maps and a model of the machine.
//!
//! `graph` reduces each structured op to its loops and operands. From the last op backwards,
//! `group` gathers those that can share loops, and a `strategy` writes the steps for each group.
//! Every number that a strategy picks goes through [`Choices`], which is what the tuner varies.
//! Nothing here rewrites the program: the script is applied like any other.

mod choices;
pub mod gpu;
mod graph;
mod group;
mod machine;
mod script;
mod strategy;

pub use choices::{Choices, Decision};
pub use machine::Machine;

use tilewright_extensions::graph::{Ahead, arrange};
use tilewright_extensions::{composites, numerics, winograd};
use tilewright_ir::{Ir, Op, Rewriter};

/// Winograd's error is about 2e-6 of a tile's largest input, and so 1e-4 of any window's at worst.
const WINOGRAD_MAX_RATIO: i64 = 32;

/// The script for `module`, which holds no script itself.
pub fn write_script(
    ir: &Ir,
    module: Op,
    entry: Op,
    machine: &Machine,
    choices: &mut Choices,
) -> String {
    let (mut ir, mut script) = (ir.clone(), script::Script::new(machine));
    let rw = &mut Rewriter::new(&mut ir);
    if numerics::widen_narrow_sums(rw, module) {
        script.widen_sums();
    }
    if composites::expand_composites(rw, module) {
        script.expand_composites();
    }
    let convolutions = winograd::WinogradPlan::all_within(rw, module);
    if !machine.strict_float
        && !convolutions.is_empty()
        && choices.pick("winograd".into(), 1, [0]) == 1
    {
        convolutions.iter().for_each(|plan| plan.apply(rw, Some(WINOGRAD_MAX_RATIO)));
        script.winograd(WINOGRAD_MAX_RATIO);
    }
    let mut arranged = rw.ir_mut().clone();
    if arrange(&mut Rewriter::new(&mut arranged), module, machine.panel_bytes()) {
        *rw.ir_mut() = arranged;
        script.arrange(machine.panel_bytes());
    }
    let graph = graph::Graph::of(rw, module, &Ahead::of(rw, entry));
    if graph.nodes.iter().any(|node| node.is_regular) {
        let handles = script.name_ops(graph.nodes.iter().map(|node| node.name));
        strategy::Planner { graph, machine, choices, script: &mut script }.plan(handles);
    }
    script.finish()
}
