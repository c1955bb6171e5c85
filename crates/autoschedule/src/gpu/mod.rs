//! The automatic schedule for a GPU.
//!
//! From the last op backwards, `fusion` gathers the producers that can be computed within an op's
//! kernel, and `shapes` picks the kind of kernel and its sizes from the maps and the extents. Each
//! group becomes one `transform.tw.gpu` step. Ops that no step can take are left to `lower::gpu`.

mod fusion;
mod shapes;

use crate::Choices;
use crate::script::{Script, stem};
use rustc_hash::FxHashMap;
use tilewright_extensions::gpu::check_member;
use tilewright_extensions::{composites, numerics};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter};

/// The script for `module`, which holds no script itself.
pub fn write_script(ir: &Ir, module: Op, entry: Op, choices: &mut Choices) -> String {
    let (mut ir, mut script) = (ir.clone(), Script::with_header("For an NVIDIA GPU."));
    let rw = &mut Rewriter::new(&mut ir);
    if numerics::widen_narrow_sums(rw, module) {
        script.widen_sums();
    }
    if composites::expand_composites(rw, module) {
        script.expand_composites();
    }
    let all: Vec<_> =
        rw.postorder(module).into_iter().filter(|&op| Structured::of(rw, op).is_some()).collect();
    let is_ours = |&op: &Op| rw.parent_op(op) == Some(entry) && check_member(rw, op).is_ok();
    let ops: Vec<_> = all.iter().copied().filter(is_ours).collect();
    if ops.is_empty() {
        return script.finish();
    }
    let handles: FxHashMap<_, _> =
        all.iter().copied().zip(script.name_ops(all.iter().map(|&op| rw.name(op)))).collect();
    for group in fusion::groups(rw, &ops) {
        let names: Vec<_> = group.members().map(|member| handles[&member.0].as_str()).collect();
        let mut pick = |what: &str, preferred: i64, candidates: &[i64]| {
            choices.pick(
                format!("{}.{what}", stem(names[0])),
                preferred,
                candidates.iter().copied(),
            )
        };
        let (reason, step, sizes) = shapes::choose(rw, &group, &mut pick);
        script.heading(reason);
        script.line(format_args!(
            "{}_kernel = transform.tw.gpu.{step} {} {sizes} : ({}) -> !op",
            names[0],
            names.join(", "),
            vec!["!op"; names.len()].join(", ")
        ));
    }
    script.finish()
}
