//! Random graphs of ops give the same results under the automatic schedule, and under the
//! candidates that the tuner could try, as they do as plain loops. `engines` compares compiled code
//! with the interpreter, on good calls and bad ones.
//!
//! `SEEDS=0..2000 cargo test --release --test automatic` tries more.

mod engines;
mod gpu;
mod masks;
mod models;
mod networks;
mod open_sizes;
mod whole;

use fastrand::Rng;
use std::fmt::Write;
use tilewright_driver::{Choices, Emit, Options, Schedule, Text, build, compile, script_writer};
use tilewright_runtime::{Array, Tolerance};

const EXTENTS: [usize; 10] = [1, 2, 3, 7, 8, 16, 21, 48, 67, 150];
/// In some programs, this extent is dynamic.
const DYNAMIC_EXTENT: usize = 21;
/// Such a program is called at these sizes too.
const OTHER_EXTENTS: [usize; 4] = [0, 1, 4, 70];

#[derive(Clone)]
struct Tensor {
    name: String,
    shape: Vec<usize>,
}

struct Graph {
    rng: Rng,
    element: &'static str,
    is_dynamic: bool,
    parameters: Vec<Tensor>,
    made: Vec<Tensor>,
    body: String,
}

impl Graph {
    fn ty(&self, shape: &[usize]) -> String {
        let extent = |&n: &usize| {
            if self.is_dynamic && n == DYNAMIC_EXTENT { "?x".into() } else { format!("{n}x") }
        };
        format!("tensor<{}{}>", shape.iter().map(extent).collect::<String>(), self.element)
    }

    fn extent(&mut self) -> usize {
        EXTENTS[self.rng.usize(..EXTENTS.len())]
    }

    /// An earlier result of this shape, or a new parameter.
    fn operand(&mut self, shape: &[usize]) -> Tensor {
        let earlier = self.made.iter().rfind(|made| made.shape == shape).cloned();
        earlier.filter(|_| self.rng.bool()).unwrap_or_else(|| {
            self.parameters.push(Tensor {
                name: format!("%p{}", self.parameters.len()),
                shape: shape.to_vec(),
            });
            self.parameters[self.parameters.len() - 1].clone()
        })
    }

    /// A generic over `extents`, of which the output takes those at `kept`. Each input comes with its indices.
    fn generic(
        &mut self,
        extents: &[usize],
        inputs: &[(Tensor, Vec<String>)],
        kept: &[usize],
        body: &str,
    ) {
        let (id, element) = (self.made.len(), self.element);
        let shape: Vec<_> = kept.iter().map(|&dim| extents[dim]).collect();
        let (ty, loops) = (self.ty(&shape), dims(0..extents.len()).join(", "));
        let sizes = vec!["%n"; ty.matches('?').count()].join(", ");
        let indices =
            inputs.iter().map(|input| input.1.clone()).chain([dims(kept.iter().copied())]);
        let maps: Vec<_> =
            indices.map(|at| format!("affine_map<({loops}) -> ({})>", at.join(", "))).collect();
        let kinds: Vec<_> = (0..extents.len())
            .map(|dim| if kept.contains(&dim) { "\"parallel\"" } else { "\"reduction\"" })
            .collect();
        let names: Vec<_> = inputs.iter().map(|input| input.0.name.as_str()).collect();
        let types: Vec<_> = inputs.iter().map(|input| self.ty(&input.0.shape)).collect();
        let arguments: String =
            (0..inputs.len()).map(|at| format!("%x{at}: {element}, ")).collect();
        let _ = writeln!(
            self.body,
            "%e{id} = tensor.empty({sizes}) : {ty}
             %f{id} = linalg.fill ins(%half : {element}) outs(%e{id} : {ty}) -> {ty}
             %v{id} = linalg.generic {{indexing_maps = [{}], iterator_types = [{}]}} ins({} : {}) outs(%{}{id} : {ty}) {{
             ^bb0({arguments}%old: {element}): {}
               linalg.yield %new : {element}
             }} -> {ty}",
            maps.join(", "),
            kinds.join(", "),
            names.join(", "),
            types.join(", "),
            if body.contains("%old") { 'f' } else { 'e' },
            body.replace(';', &format!(" : {element}\n")),
        );
        self.made.push(Tensor { name: format!("%v{id}"), shape });
    }

    /// Some of the dimensions below `rank`, mostly in order.
    fn some_dims(&mut self, rank: usize, keep: f32) -> Vec<usize> {
        let mut picked: Vec<_> = (0..rank).filter(|_| self.rng.f32() < keep).collect();
        if self.rng.f32() < 0.25 {
            self.rng.shuffle(&mut picked);
        }
        picked
    }

    fn add_op(&mut self, source: Tensor) {
        let (mut extents, rank) = (source.shape.clone(), source.shape.len());
        let whole = (source, dims(0..rank));
        let product = "%t = arith.mulf %x0, %x1; %new = arith.addf %old, %t;";
        let slides = rank >= 2 && extents[rank - 2] >= 7 && extents[rank - 2] != DYNAMIC_EXTENT;
        let (other, kept, body) = match self.rng.usize(..7) {
            0 if rank > 1 => {
                let body = ["%new = arith.addf %old, %x0;", "%new = arith.maximumf %old, %x0;"]
                    [self.rng.usize(..2)];
                let (reduced, mut kept) = (self.rng.usize(..rank), self.some_dims(rank, 1.0));
                kept.retain(|&dim| dim != reduced);
                return self.generic(&extents, &[whole], &kept, body);
            }
            1 | 2 => {
                extents.push(self.extent());
                let other =
                    if self.rng.bool() { vec![rank - 1, rank] } else { vec![rank, rank - 1] };
                (other, (0..rank - 1).chain([rank]).collect(), product)
            }
            3 if slides => {
                let (stride, taps, along) =
                    (1 + self.rng.usize(..2), 2 + self.rng.usize(..2), rank - 2);
                extents[along] = (extents[along] - taps) / stride + 1;
                extents.push(taps);
                let (filter, mut window) = (self.operand(&[taps, extents[rank - 1]]), whole);
                window.1[along] = format!("d{along} * {stride} + d{rank}");
                return self.generic(
                    &extents,
                    &[window, (filter, dims([rank, rank - 1]))],
                    &Vec::from_iter(0..rank),
                    product,
                );
            }
            4 => (
                self.some_dims(rank, 0.6),
                self.some_dims(rank, 1.0),
                "%t = math.tanh %x0; %new = arith.subf %t, %x1;",
            ),
            _ => (
                self.some_dims(rank, 0.8),
                self.some_dims(rank, 1.0),
                "%new = arith.addf %x0, %x1;",
            ),
        };
        let second = self.operand(&other.iter().map(|&dim| extents[dim]).collect::<Vec<_>>());
        self.generic(&extents, &[whole, (second, dims(other))], &kept, body);
    }
}

fn dims(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    numbers.into_iter().map(|number| format!("d{number}")).collect()
}

fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (element, is_dynamic) = (if rng.f32() < 0.8 { "f32" } else { "f64" }, rng.f32() < 0.3);
    let mut graph = Graph {
        rng,
        element,
        is_dynamic,
        parameters: Vec::new(),
        made: Vec::new(),
        body: String::new(),
    };
    let mut shape: Vec<_> = (0..graph.rng.usize(1..4)).map(|_| graph.extent()).collect();
    shape[0] = if shape.len() == 3 { shape[0].min(8) } else { shape[0] };
    let first = graph.operand(&shape);
    graph.add_op(first);
    for _ in 0..graph.rng.usize(..5) {
        let back = if graph.rng.f32() < 0.7 { 1 } else { 1 + graph.rng.usize(..graph.made.len()) };
        graph.add_op(graph.made[graph.made.len() - back].clone());
    }
    let count = graph.made.len();
    let results: Vec<_> = graph
        .made
        .iter()
        .enumerate()
        .filter(|&(at, _)| at + 1 == count || (seed as usize + at).is_multiple_of(5))
        .collect();
    let names: Vec<_> = results.iter().map(|result| result.1.name.as_str()).collect();
    let types =
        results.iter().map(|result| graph.ty(&result.1.shape)).collect::<Vec<_>>().join(", ");
    let parameters: String =
        graph.parameters.iter().map(|p| format!(", {}: {}", p.name, graph.ty(&p.shape))).collect();
    format!(
        "func.func @main(%sized: tensor<?xi8>{parameters}) -> ({types}) {{
           %zero = arith.constant 0 : index
           %n = tensor.dim %sized, %zero : tensor<?xi8>
           %half = arith.constant 0.5 : {element}
           {}
           return {} : {types}
         }}",
        graph.body,
        names.join(", ")
    )
}

fn results(text: &Text, options: &Options) -> Result<Vec<Array>, String> {
    let mut warnings = String::new();
    let kernel = compile(text.clone(), options, &mut |warning| warnings += warning)
        .map_err(|error| error.to_string())?;
    let mut results = Vec::new();
    for extent in OTHER_EXTENTS.into_iter().chain([DYNAMIC_EXTENT]) {
        let mut arguments = kernel.signature.random_arguments(extent).unwrap();
        let mut these = Vec::new();
        match kernel.call(&mut arguments, &mut these) {
            Ok(()) => results.append(&mut these),
            Err(error) if extent == DYNAMIC_EXTENT => return Err(error.to_string()),
            // A window may tie the open size to a fixed one.
            Err(_) => {}
        }
    }
    // A warning would mean that an op stayed scalar.
    if warnings.is_empty() { Ok(results) } else { Err(warnings) }
}

/// The scheduler applies its steps directly, and only prints them for those who ask.
fn check_script_is_what_ran(text: &Text, script: &str, options: &Options) -> Result<(), String> {
    let lowered = |schedule: Schedule| {
        let options = Options { schedule, ..options.clone() };
        build(text.clone(), &options, Emit::Lowered, &mut |_| ()).map_err(|error| error.to_string())
    };
    let printed = Schedule::Script(Text::Given { name: "script".into(), text: script.to_owned() });
    if lowered(Schedule::Auto)? != lowered(printed)? {
        return Err(format!("the script does not give the code that `auto` gives\n{script}"));
    }
    Ok(())
}

fn check(seed: u64, text: &Text) -> Result<String, String> {
    let mut rng = Rng::with_seed(seed);
    let cpu = (cfg!(target_arch = "x86_64") && rng.f32() < 0.25).then(|| "x86-64".to_owned());
    let options = Options { threads: Some(1 + rng.usize(..4)), cpu, ..Options::default() };
    let expected = results(text, &Options { schedule: Schedule::None, ..options.clone() })?;
    let (writer, mut choices) =
        (script_writer(text.clone(), &options, &mut |_| ()).unwrap(), Choices::default());
    let mut script = writer.write(&mut choices).unwrap();
    if rng.bool() {
        check_script_is_what_ran(text, &script, &options)?;
    } else {
        for decision in std::mem::take(&mut choices.decisions) {
            choices
                .overrides
                .extend(rng.choice(decision.alternatives).map(|value| (decision.name, value)));
        }
        script = writer.write(&mut choices).unwrap();
    }
    let schedule = Schedule::Script(Text::Given { name: "script".into(), text: script.clone() });
    let found = results(text, &Options { schedule, ..options })
        .map_err(|error| format!("{error}\n{script}"))?;
    if found.len() != expected.len() {
        return Err(format!("only one of the two refuses a call\n{script}"));
    }
    let mut differences = found
        .iter()
        .zip(&expected)
        .filter_map(|(a, b)| a.difference(b, Tolerance::of(b.element())));
    differences
        .next()
        .map_or(Ok(script.clone()), |difference| Err(format!("{difference}\n{script}")))
}

/// The scripts of the programs that `SEEDS` picks.
fn check_all(
    program: fn(u64) -> String,
    check: fn(u64, &Text) -> Result<String, String>,
    default_seeds: &str,
) -> Vec<String> {
    let seeds = std::env::var("SEEDS").unwrap_or(default_seeds.into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    let (mut scripts, mut failed) = (Vec::new(), Vec::new());
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let text = program(seed);
        match check(seed, &Text::Given { name: "random.mlir".into(), text: text.clone() }) {
            Ok(script) => scripts.push(script),
            Err(why) => {
                println!("=== seed {seed}: {why}\n{text}");
                failed.push(seed);
            }
        }
    }
    assert!(failed.is_empty(), "seeds {failed:?} failed");
    scripts
}

fn count(scripts: &[String], step: &str) -> usize {
    scripts.iter().filter(|script| script.contains(step)).count()
}

#[test]
fn automatic_schedules_keep_results() {
    let scripts = check_all(program, check, "0..40");
    assert_eq!(count(&scripts, "transform.tw.vectorize"), scripts.len());
}

#[test]
fn arranged_networks_keep_results() {
    let scripts = check_all(networks::program, check, "0..24");
    let [arranged, winograd] =
        ["arrange", "winograd"].map(|step| count(&scripts, &format!("tw.{step}")));
    println!(
        "of {} networks, {arranged} were arranged and {winograd} used Winograd",
        scripts.len()
    );
    assert!(2 * arranged > scripts.len() && winograd > 0);
}
