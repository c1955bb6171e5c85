//! Says what a schedule built, and what remains slow.
//!
//! `nest` is a rough model of where the cycles go, which `outline` prints and `findings` ranks by.
//! `cost` is a finer one of the lowered program, to hold against the roofline.
//! Nothing runs for those. `page` adds the steps from `history`, with times from `measure`.

mod assembly;
mod cost;
mod findings;
mod history;
mod html;
mod measure;
mod nest;
mod outline;
mod page;
mod roofline;
mod sources;
mod tiles;
mod tiling;

pub use findings::{Finding, Kind};

use sources::Origins;
use std::fmt;
use tilewright_driver::{Engine, Error, Machine, Options, Replay, Schedule, Stage, Text};
use tilewright_extensions::composites;
use tilewright_extensions::graph::Ahead;
use tilewright_ir::dialects::{bufferization::AllocTensor, gpu::Launch};
use tilewright_ir::{Diagnostic, Rewriter};
use tilewright_runtime::{Array, jobs::with_deep_stack};
use tilewright_transforms::simplify;

/// It is displayed as the command prints it.
pub struct Explanation {
    pub replay: Replay,
    /// The final loop nest as pseudo-code.
    pub outline: String,
    /// The most costly first.
    pub findings: Vec<Finding>,
    options: Options,
    machine: Machine,
    origins: Origins,
    scheduled: Stage,
    lowered: Stage,
}

/// `report` is given each warning. A schedule that is refused is an error.
pub fn explain(
    program: Text,
    options: &Options,
    report: &mut dyn FnMut(&str),
) -> Result<Explanation, Error> {
    if options.engine != Engine::Jit || options.is_for_gpu() {
        return Err(Error::new(
            "`explain` describes code compiled for a CPU, so it needs the `jit` engine and a CPU target",
        ));
    }
    let replay = Replay::new(program, options)?;
    let scheduled = replay.run(&mut |_| (), report)?;
    let ir = &scheduled.ir;
    if let Some(op) = ir.preorder(scheduled.module).into_iter().find(|&op| ir.is::<Launch>(op)) {
        let refusal = Diagnostic::error(ir.loc(op), "`explain` does not describe `gpu.launch`");
        return Err(Error::render(&refusal.help("`check` tests a GPU's schedule"), &ir.sources));
    }
    let (lowered, machine) = (replay.lower(&scheduled, options)?, replay.machine()?);
    let (origins, outline, findings) = with_deep_stack(|| {
        let (origins, stage) =
            (Origins::of(replay.start()), as_it_runs(&scheduled, &replay, options));
        let outline = outline::write(&stage, &origins, &machine);
        let findings = findings::find(&replay, options, &stage, &lowered, &origins, &machine);
        (origins, outline, findings)
    })?;
    let options = options.clone();
    Ok(Explanation { replay, outline, findings, options, machine, origins, scheduled, lowered })
}

/// What a call of a valid `stage` has to do. Ops that fusion left dead are gone, and so are those
/// that prepare weights ahead. Softmax, packing and the like are the structured ops that they run as.
fn as_it_runs(stage: &Stage, replay: &Replay, options: &Options) -> Stage {
    let entry = replay.entry(stage).ok().filter(|_| !matches!(options.schedule, Schedule::None));
    let mut stage = stage.clone();
    let rw = &mut Rewriter::new(&mut stage.ir);
    for weights in entry.map_or(Vec::new(), |entry| Ahead::of(rw, entry).values) {
        let ty = rw.ty(weights);
        let ready = AllocTensor::build(rw.after_value(weights), ty, &[], None, None).result(rw);
        rw.replace_uses(weights, ready);
    }
    composites::expand_composites(rw, stage.module);
    simplify::canonicalize(rw, stage.module);
    simplify::cse(rw, stage.module);
    stage
}

impl Explanation {
    /// One self-contained page. This runs the program after each step, on `arguments` or else on
    /// seeded data.
    pub fn html(&self, arguments: Option<Vec<Array>>) -> Result<String, Error> {
        let seeded = || self.replay.signature.random_arguments(nest::TYPICAL_EXTENT as usize);
        let arguments = arguments.map_or_else(seeded, Ok)?;
        with_deep_stack(|| page::write(self, &arguments))?
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.outline)?;
        if self.findings.is_empty() {
            return writeln!(f, "No findings.");
        }
        writeln!(f, "Findings, the most costly first:")?;
        for (number, Finding { kind, place, message, fix, .. }) in (1..).zip(&self.findings) {
            writeln!(f, "\n{number}. {}, at {place}\n   {message}\n   fix: {fix}", kind.name())?;
        }
        Ok(())
    }
}

/// Such as `256 KiB`.
fn bytes_text(bytes: f64) -> String {
    let units = [(1u64 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|unit| bytes >= unit.0 as f64) {
        Some((size, unit)) => format!("{} {unit}", (10.0 * bytes / size as f64).round() / 10.0),
        None => format!("{bytes:.0} bytes"),
    }
}

/// Such as `6x?`.
fn shape_text(shape: &[i64]) -> String {
    let size = |&size: &i64| if size < 0 { "?".to_owned() } else { size.to_string() };
    shape.iter().map(size).collect::<Vec<_>>().join("x")
}
