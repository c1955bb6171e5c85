//! The steps that were taken, as the text of a transform script.

use crate::cut::Family;
use crate::program::ProgramStep;
use crate::step::{Handle, Launch, Step};
use crate::{Machine, Target};
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Formatter};

/// The version of the scripts that are written here. Those without one are of version 1.
pub const FORMAT: i64 = 2;

pub struct Script {
    pub(crate) target: Target,
    pub(crate) program: Vec<ProgramStep>,
    pub(crate) kernels: Vec<Family>,
}

impl Display for Script {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.target {
            Target::Gpu => writeln!(f, "// For an NVIDIA GPU.")?,
            Target::Cpu(Machine { vector_bytes, vector_registers, l1, l2, threads, .. }) => {
                writeln!(
                    f,
                    "// For {vector_registers} vector registers of {vector_bytes} bytes, {} KB of L1, {} KB of L2 and {threads} thread(s).",
                    l1 >> 10,
                    l2 >> 10,
                )?
            }
        }
        writeln!(f, "!op = !transform.any_op\n")?;
        writeln!(
            f,
            "module attributes {{transform.with_named_sequence, tw.format = {FORMAT}}} {{"
        )?;
        writeln!(
            f,
            "  transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{"
        )?;
        for (number, step) in self.program.iter().enumerate() {
            write_program_step(f, step, number)?;
        }
        for family in &self.kernels {
            write_family(f, family)?;
        }
        writeln!(f, "    transform.yield\n  }}\n}}")
    }
}

fn write_program_step(f: &mut Formatter, step: &ProgramStep, number: usize) -> fmt::Result {
    let find = |labels: &[&str]| {
        format!("    %ops{number} = transform.tw.find %root {labels:?} : (!op) -> !op")
    };
    match step {
        ProgramStep::Label(fingerprint) => {
            writeln!(
                f,
                "    // Ops are named by kind and number: matmul0, matmul1, fill0 and so on."
            )?;
            writeln!(f, "    transform.tw.label %root made_for \"{fingerprint}\" : !op")
        }
        ProgramStep::WidenSums => {
            writeln!(f, "    // Sums of 16-bit floats are kept in f32.")?;
            writeln!(f, "    transform.tw.widen_sums %root : !op")
        }
        ProgramStep::Expand => {
            writeln!(
                f,
                "    // Softmax, packing and the like are scheduled as the structured ops that they consist of."
            )?;
            writeln!(f, "    transform.tw.expand %root : !op")
        }
        ProgramStep::FoldSizes => {
            writeln!(
                f,
                "    // Equal open sizes become one, and each fact about them is checked once."
            )?;
            writeln!(f, "    transform.tw.fold_sizes %root : !op")
        }
        ProgramStep::Regularize => {
            writeln!(
                f,
                "    // Searches, assertions, odd indices and inserted zeros become plain ops."
            )?;
            writeln!(f, "    transform.tw.regularize %root : !op")
        }
        ProgramStep::Winograd { labels, tile, max_ratio } => {
            writeln!(
                f,
                "    // Fewer multiplications. A tile with an outlier is summed directly."
            )?;
            writeln!(f, "{}", find(labels))?;
            writeln!(
                f,
                "    transform.tw.winograd %ops{number} tile {tile} max_ratio {max_ratio} : !op"
            )
        }
        ProgramStep::StoreHalves { labels, input } => {
            writeln!(f, "    // These weights lose nothing in half the bytes.")?;
            writeln!(f, "{}", find(labels))?;
            writeln!(f, "    transform.tw.store_halves %ops{number} {input} : !op")
        }
        ProgramStep::KeepNarrow { labels, inputs } => {
            writeln!(f, "    // Narrow data is widened in registers, and not in memory.")?;
            writeln!(f, "{}", find(labels))?;
            writeln!(f, "    transform.tw.keep_narrow %ops{number} {inputs:?} : !op")
        }
        ProgramStep::DotProducts { labels, kind } => {
            writeln!(f, "    // Neighbouring terms go into one word, for the CPU's dot products.")?;
            writeln!(f, "{}", find(labels))?;
            writeln!(f, "    transform.tw.dot_products %ops{number} {} : !op", kind.name())
        }
        ProgramStep::Layout { labels, layout } => {
            writeln!(f, "{}", find(labels))?;
            let (split, order) = (layout.written_factors(), layout.numbered_order());
            let weights = optional_list("weights", &layout.weights);
            writeln!(
                f,
                "    transform.tw.layout %ops{number} split {split:?} order {order:?}{weights} : !op"
            )
        }
        ProgramStep::SkipMasked { labels, rows } => {
            writeln!(f, "    // Each block of rows leaves out the columns that its mask shuts.")?;
            writeln!(f, "{}", find(labels))?;
            writeln!(f, "    transform.tw.skip_masked %ops{number} rows {rows} : !op")
        }
        ProgramStep::Arrange => {
            writeln!(f, "    // Copies become views, and each op is rebuilt in its layout.")?;
            writeln!(f, "    transform.tw.arrange %root throughout : !op")
        }
    }
}

fn write_family(f: &mut Formatter, family: &Family) -> fmt::Result {
    let names = Names::of(&family.recipe.stems);
    let kernels: Vec<_> = family.labels.iter().map(|labels| format!("{labels:?}")).collect();
    let mut next = family.labels[0].len();
    let parameters: Vec<_> = names.0[..next].iter().map(|name| format!("{name}: !op")).collect();
    writeln!(
        f,
        "\n    transform.tw.kernel %root [{}]",
        kernels.join(",\n                               ")
    )?;
    writeln!(f, "        made_for \"{}\" : !op {{", family.fingerprint)?;
    writeln!(f, "    ^bb0({}):", parameters.join(", "))?;
    for step in &family.recipe.steps {
        let mut results = |count: usize| {
            next += count;
            names.0[next - count..next].join(", ")
        };
        let line = match step {
            Step::Note(text) => format!("// {text}"),
            Step::Tile { ops, cut } => {
                let (sizes, types) = (&cut.sizes, op_types(ops.len()));
                let interchange = optional_list("interchange", &cut.interchange());
                let forall = if cut.is_threaded { " forall" } else { "" };
                let (tiles, ops) = (results(ops.len()), names.list(ops));
                format!(
                    "{tiles} = transform.tw.tile {ops} sizes {sizes:?}{interchange}{forall} : ({types}) -> ({types})"
                )
            }
            Step::Pack { op, input, order } => {
                let (made, op) = (results(2), names.list(&[*op]));
                format!(
                    "{made} = transform.tw.pack {op}[{input}] order {order:?} : (!op) -> (!op, !op)"
                )
            }
            Step::Widen { op, input, last } => {
                let (made, op) = (results(2), names.list(&[*op]));
                format!(
                    "{made} = transform.tw.widen {op}[{input}] last {last} : (!op) -> (!op, !op)"
                )
            }
            Step::FusePad { op, input } => {
                format!("transform.tw.fuse_pad {}[{input}] : !op", names.list(&[*op]))
            }
            Step::Specialize { ops, member, dim, bound } => {
                let (copies, types) =
                    (results(2 * ops.len()), [ops.len(), 2 * ops.len()].map(op_types));
                let ([before, after], ops) = (types, names.list(ops));
                format!(
                    "{copies} = transform.tw.specialize {ops} loop {dim} of {member} up_to {bound} : ({before}) -> ({after})"
                )
            }
            Step::Vectorize(ops) => {
                format!("transform.tw.vectorize {} : {}", names.list(ops), op_types(ops.len()))
            }
            Step::Launch { ops, shape } => {
                let launch = launch_text(shape, &names.list(ops));
                format!(
                    "{} = transform.tw.gpu.{launch} : ({}) -> !op",
                    results(1),
                    op_types(ops.len())
                )
            }
        };
        writeln!(f, "      {line}")?;
    }
    writeln!(f, "      transform.yield\n    }}")
}

fn launch_text(launch: &Launch, ops: &str) -> String {
    match launch {
        Launch::Elements(shape) => {
            let neighbours = optional_list("neighbours", &shape.neighbours);
            format!("elements {ops} tile {:?}{neighbours} threads {}", shape.tile, shape.threads)
        }
        Launch::Rows(shape) => {
            format!(
                "rows {ops} row_loops {:?} team {} threads {}",
                shape.loops, shape.team, shape.threads
            )
        }
        Launch::Product(shape) => {
            format!(
                "product {ops} block_tile {:?} thread_tile {:?}",
                shape.block_tile, shape.thread_tile
            )
        }
    }
}

fn optional_list(keyword: &str, numbers: &[impl fmt::Debug]) -> String {
    if numbers.is_empty() { String::new() } else { format!(" {keyword} {numbers:?}") }
}

fn op_types(count: usize) -> String {
    vec!["!op"; count].join(", ")
}

/// The name of each handle: `%matmul2` for an op, then `%matmul2_1` for its tiles, and so on.
struct Names(Vec<String>);

impl Names {
    fn of(stems: &[String]) -> Self {
        let mut versions = FxHashMap::<&str, usize>::default();
        let mut names = Vec::new();
        for stem in stems {
            let version = versions.entry(stem).or_default();
            names.push(if *version == 0 {
                format!("%{stem}")
            } else {
                format!("%{stem}_{version}")
            });
            *version += 1;
        }
        Self(names)
    }

    fn list(&self, handles: &[Handle]) -> String {
        handles.iter().map(|handle| self.0[handle.0].as_str()).collect::<Vec<_>>().join(", ")
    }
}
