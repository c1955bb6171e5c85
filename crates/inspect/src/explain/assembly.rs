//! The hot loop: in the lowered program by the model, and in the assembly by its arithmetic.

use super::nest::{self, Nest};
use std::collections::HashMap;
use tilewright_ir::dialects::tw;
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Op};

/// The loop that directly holds the most cycles.
pub fn hot_loop(nest: &mut Nest) -> Option<Op> {
    let (ir, mut loops) = (nest.ir, std::collections::BTreeMap::<Op, f64>::new());
    for (op, cycles) in nest.leaves(nest.module) {
        if let Some(looped) = ir.ancestors(op).find(|&outer| Loop::of(ir, outer).is_some()) {
            *loops.entry(looped).or_default() += cycles;
        }
    }
    loops.into_iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|entry| entry.0)
}

/// About how many instructions compute, and how many touch memory.
fn profile_of_loop(ir: &Ir, looped: Op) -> [usize; 2] {
    let ops = ir.preorder(looped);
    let on_floats = |op: Op| ir.results(op).iter().all(|&value| ir.ty(value).element().is_float());
    let is_counted = |op: Op| match ir.is::<tw::Dot>(op) {
        true => !on_floats(op),
        false => nest::computes(ir, op) && on_floats(op) && !nest::is_fused_away(ir, op),
    };
    let moves = |op: Op| ["load", "store", "gather"].iter().any(|word| ir.name(op).ends_with(word));
    [ops.iter().filter(|&&op| is_counted(op)).count(), ops.iter().filter(|&&op| moves(op)).count()]
}

fn profile_of_lines(lines: &[&str]) -> [usize; 2] {
    let computes = |line: &&&str| {
        let name = line.split_whitespace().next().unwrap_or_default();
        let verb = name.trim_start_matches('v');
        let verbs =
            ["add", "sub", "mul", "div", "max", "min", "sqrt", "blend", "round", "scalef", "dpbf"];
        let is_x86 = verbs.iter().any(|start| verb.starts_with(start))
            && ["ps", "pd", "ss", "sd"].iter().any(|end| name.ends_with(end));
        let is_dot = verb.starts_with("pdpb") || verb == "pmaddwd" || verb.ends_with("dot");
        is_x86 || is_dot || (verb.starts_with('f') && !verb.starts_with("fmov"))
    };
    let touches_memory = |line: &&&str| {
        line.contains(['(', '[']) && !line.contains("lea") && !line.contains("prefetch")
    };
    [lines.iter().filter(computes).count(), lines.iter().filter(touches_memory).count()]
}

/// Of the innermost loops in `assembly`, the one that is most like `looped`.
pub fn excerpt(ir: &Ir, looped: Op, assembly: &str) -> Option<String> {
    let is_code = |line: &&str| {
        line.trim_end().ends_with(':') || !line.trim_start().starts_with(['.', '#', '/'])
    };
    let lines: Vec<&str> = assembly.lines().filter(is_code).collect();
    let (mut labels, mut loops, mut free_from) = (HashMap::new(), Vec::new(), 0);
    for (number, line) in lines.iter().enumerate() {
        if let Some(label) = line.trim_end().strip_suffix(':') {
            labels.insert(label, number);
        } else if let Some(&start) =
            line.split_whitespace().last().and_then(|target| labels.get(target))
            && start >= free_from
            && lines[start].starts_with(['.', 'L'])
        {
            loops.push(&lines[start..=number]);
            free_from = number;
        }
    }
    let wanted = profile_of_loop(ir, looped);
    let distance = |lines: &&[&str]| {
        let found = profile_of_lines(lines);
        4 * found[0].abs_diff(wanted[0]) + found[1].abs_diff(wanted[1])
    };
    loops.into_iter().min_by_key(distance).map(|lines| lines.join("\n"))
}
