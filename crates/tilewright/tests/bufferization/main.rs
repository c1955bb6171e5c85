//! Bufferized programs compute what they did on tensors, and free what they allocate.
//! `TILEWRIGHT_SEEDS=20000` tries more programs than usual.

mod programs;

use tilewright_bufferize::{self as bufferize, Heuristic, Layout, Options};
use tilewright_interp::call_and_find_leaks;
use tilewright_ir::interfaces::find_symbol;
use tilewright_ir::{Ir, Op, ParseOptions, PrintOptions, Rewriter, Source};
use tilewright_runtime::{Array, Element};

struct Program {
    ir: Ir,
    module: Op,
    main: Op,
}

impl Program {
    fn parse(text: &str) -> Self {
        let mut ir = Ir::new();
        let module = tilewright_ir::parse(
            &mut ir,
            Source::new("random.mlir", text),
            &ParseOptions::default(),
        );
        let module = module.unwrap_or_else(|error| panic!("{}\n{text}", error.render(&ir.sources)));
        Self { main: find_symbol(&ir, module, "main").unwrap(), ir, module }
    }

    fn count(&self, name: &str) -> usize {
        self.ir.preorder(self.module).into_iter().filter(|&op| self.ir.name(op) == name).count()
    }

    /// Verifies and runs it. Gives the results, and how many ops leaked.
    fn run(&self, arguments: &mut [Array]) -> Result<(Vec<Array>, usize), String> {
        let outcome = tilewright_ir::verify(&self.ir, self.module)
            .and_then(|()| call_and_find_leaks(&self.ir, self.main, arguments));
        outcome
            .map(|outcome| (outcome.results, outcome.leaks.len()))
            .map_err(|error| error.render(&self.ir.sources))
    }

    fn text(&self) -> String {
        tilewright_ir::print(&self.ir, self.module, &PrintOptions::default())
    }
}

fn arguments(seed: u64) -> Vec<Array> {
    let mut random = fastrand::Rng::with_seed(seed);
    let array =
        |shape: &[usize]| Array::from_fn(Element::Int(32), shape, |_| random.u64(..)).unwrap();
    [&[6, 4][..], &[6, 4], &[2, 4], &[]].map(array).into()
}

/// Calls `check` with each seed, its program, and what that gives on tensors.
fn for_random_programs(usual_count: u64, mut check: impl FnMut(u64, &str, Vec<Array>)) {
    for seed in
        0..std::env::var("TILEWRIGHT_SEEDS").map_or(usual_count, |count| count.parse().unwrap())
    {
        let text = programs::Generator::module(seed);
        check(seed, &text, Program::parse(&text).run(&mut arguments(seed)).unwrap().0);
    }
}

#[test]
fn one_shot_keeps_values_and_deallocation_leaks_nothing() {
    let (mut copies, mut copies_without_analysis) = (0, 0);
    for_random_programs(60, |seed, text, expected| {
        let options = Options {
            function_boundaries: true,
            allow_return_allocs_from_loops: true,
            boundary_layout: [Layout::Infer, Layout::Identity, Layout::FullyDynamic]
                [seed as usize % 3],
            heuristic: if seed % 4 == 0 { Heuristic::TopDown } else { Heuristic::BottomUp },
            ..Options::default()
        };
        for (copy_before_write, total) in
            [(false, &mut copies), (true, &mut copies_without_analysis)]
        {
            let mut program = Program::parse(text);
            let rw = &mut Rewriter::new(&mut program.ir);
            if seed % 2 == 0 {
                bufferize::eliminate_empty_tensors(rw, program.module);
            }
            bufferize::bufferize(
                rw,
                program.module,
                &Options { copy_before_write, ..options.clone() },
            )
            .unwrap();
            let before = tilewright_ir::print(rw, program.module, &PrintOptions::default());
            *total += before.matches("memref.copy").count();
            bufferize::deallocate(rw, program.module).unwrap();
            assert!(!before.contains("bufferization."), "seed {seed}:\n{before}");
            assert_eq!(
                program.run(&mut arguments(seed)),
                Ok((expected.clone(), 0)),
                "seed {seed}:\n{text}\n{before}"
            );
        }
    });
    println!("{copies} copies, against {copies_without_analysis} without the analysis");
    assert!(copies * 10 < copies_without_analysis * 9);
}

#[test]
fn run_keeps_values_and_never_writes_an_argument() {
    for_random_programs(150, |seed, text, expected| {
        let mut program = Program::parse(text);
        bufferize::bufferize_for_run(
            &mut Rewriter::new(&mut program.ir),
            program.module,
            program.main,
        )
        .unwrap();
        assert_eq!(
            program.count("bufferization.to_tensor") + program.count("bufferization.to_buffer"),
            0
        );
        let mut all = arguments(seed);
        all.extend(
            expected[..3]
                .iter()
                .map(|result| Array::zeros(result.element(), result.shape()).unwrap()),
        );
        let outcome = program.run(&mut all).map(|(returned, _)| [all, returned].concat());
        assert_eq!(
            outcome,
            Ok([arguments(seed), expected].concat()),
            "seed {seed}:\n{text}\n{}",
            program.text()
        );
    });
}

#[test]
fn compiled_code_keeps_values() {
    let values = |array: &Array| bytemuck::cast_slice::<u8, i32>(array.bytes()).to_vec();
    let public = |array: &Array| tilewright::Array::new(array.shape(), &values(array)).unwrap();
    let compiler = tilewright::Compiler::new().schedule(tilewright::Schedule::None).threads(2);
    for_random_programs(25, |seed, text, expected| {
        let kernel =
            compiler.compile(text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        let results = kernel.call(&mut arguments(seed).iter().map(public).collect::<Vec<_>>());
        let results = results.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        let found: Vec<_> =
            results.iter().map(|array| array.values::<i32>().unwrap().to_vec()).collect();
        assert_eq!(found, expected.iter().map(values).collect::<Vec<_>>(), "seed {seed}:\n{text}");
    });
}

#[test]
fn the_interpreter_reports_a_leak() {
    let text = "func.func @main() -> memref<2xf32> {
        %lost = memref.alloc() : memref<2xf32>
        %freed = memref.alloc() : memref<2xf32>
        %returned = memref.alloc() : memref<2xf32>
        memref.dealloc %freed : memref<2xf32>
        return %returned : memref<2xf32>
    }";
    let program = Program::parse(text);
    let leaks = call_and_find_leaks(&program.ir, program.main, &mut []).unwrap().leaks;
    let [leak] = &leaks[..] else { panic!("{leaks:?}") };
    assert!(leak.render(&program.ir.sources).contains("%lost"));
}
