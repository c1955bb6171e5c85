//! Runs the examples of the manual's pages on schedules.
//!
//! An `mlir` block is a program (`func.func @name`) or steps on one (`// on @name`). The `text`
//! block after steps is the outline of the result, or the refusal. A result must compute what the
//! program did. `UPDATE_DOCS=1` rewrites the `text` blocks.

use std::collections::HashMap;
use std::path::Path;
use tilewright_driver::{Engine, Options, Schedule, Text, compile};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Mixed, Op, ParseOptions, Source, Type};
use tilewright_runtime::{Array, Tolerance};

/// Larger programs are compared as compiled code only.
const INTERPRETED_ELEMENTS: usize = 10_000;

/// The program with a script in which `%op` is its last structured op and `%function` the function.
fn with_script(program: &str, steps: &str) -> String {
    let last = program.rsplit_once(" linalg.").and_then(|(_, rest)| rest.split_whitespace().next());
    let matching = |name: &str| {
        format!("transform.structured.match ops{{[\"{name}\"]}} in %root : (!op) -> !op")
    };
    let given = format!(
        "%function = {}\n%op = {}\n",
        matching("func.func"),
        matching(&format!("linalg.{}", last.unwrap()))
    );
    format!(
        "!op = !transform.any_op\n!int = !transform.param<i64>\n{program}\
         module attributes {{transform.with_named_sequence}} {{\n\
         transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{\n\
         {given}{steps}transform.yield\n}}\n}}\n"
    )
}

fn shape(ty: Type) -> String {
    let extent = |&extent: &i64| if extent < 0 { "?".into() } else { extent.to_string() };
    format!("[{}]", ty.shape().iter().map(extent).collect::<Vec<_>>().join("x"))
}

/// The loops and the ops that do the work, with the shapes of their operands.
fn outline(ir: &Ir, parent: Op, depth: usize, text: &mut String) {
    let bound = |bound: Mixed| bound.as_const().map_or("?".into(), |bound| bound.to_string());
    for op in ir.children(parent) {
        let name = ir.name(op);
        let shapes = |values: &[_]| {
            ir.types(values)
                .into_iter()
                .filter(|ty| ty.is_shaped())
                .map(shape)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let ranges = Loop::of(ir, op).and_then(|looped| looped.ranges(ir));
        let details = match ranges {
            Some(ranges) => {
                let range = |[lower, upper, step]: [Mixed; 3]| {
                    format!("{}..{} step {}", bound(lower), bound(upper), bound(step))
                };
                ranges.into_iter().map(range).collect::<Vec<_>>().join(", ")
            }
            None if name == "tensor.pad" => {
                format!("{} -> {}", shapes(ir.operands(op)), shapes(ir.results(op)))
            }
            None if name.starts_with("linalg.")
                || ["vector.multi_reduction", "vector.contract", "memref.copy"].contains(&name) =>
            {
                shapes(ir.operands(op))
            }
            None if name == "vector.transfer_write" => shapes(&ir.operands(op)[..1]),
            None if ["vector.transfer_read", "arith.mulf", "arith.addf"].contains(&name) => {
                shapes(ir.results(op))
            }
            None if ["scf.if", "func.call", "func.func"].contains(&name) => String::new(),
            None => {
                outline(ir, op, depth, text);
                continue;
            }
        };
        *text += format!("{}{name} {details}", "  ".repeat(depth)).trim_end();
        text.push('\n');
        if !name.starts_with("linalg.") {
            outline(ir, op, depth + 1, text);
        }
    }
}

fn outputs(text: &str, function: &str, schedule: Schedule, engine: Engine) -> Vec<Array> {
    let options = Options { entry: Some(function.into()), schedule, engine, ..Options::default() };
    let source = Text::Given { name: "example.mlir".into(), text: text.into() };
    let kernel =
        compile(source, &options, &mut |_| ()).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let (mut arguments, mut results) = (kernel.signature.random_arguments(13).unwrap(), Vec::new());
    kernel.call(&mut arguments, &mut results).unwrap_or_else(|error| panic!("{error}\n{text}"));
    [results, arguments].concat()
}

/// What the manual shows for `text`.
fn outcome(text: &str, function: &str, expected: &[Array]) -> String {
    let mut ir = Ir::new();
    let parsed =
        tilewright_ir::parse(&mut ir, Source::new("example.mlir", text), &ParseOptions::default());
    let module = parsed.and_then(|op| tilewright_ir::verify(&ir, op).map(|()| op));
    let module = module.unwrap_or_else(|error| panic!("{}", error.render(&ir.sources)));
    let mut warnings = Vec::new();
    if let Err(refusal) =
        tilewright_schedule::apply(&mut ir, module, &[], &Default::default(), &mut warnings)
    {
        return format!("error: {}\nhelp: {}\n", refusal.message, refusal.help.expect("a fix"));
    }
    let is_small = expected.iter().all(|array| array.len() < INTERPRETED_ELEMENTS);
    for engine in [Engine::Jit, Engine::Interp].into_iter().take(1 + usize::from(is_small)) {
        for (found, expected) in
            outputs(text, function, Schedule::Default, engine).iter().zip(expected)
        {
            let difference = found.difference(expected, Tolerance::of(expected.element()));
            assert_eq!(difference, None, "with {engine:?}:\n{text}");
        }
    }
    let mut shown = String::new();
    for message in warnings {
        shown +=
            &format!("{}: {}\n", format!("{:?}", message.severity).to_lowercase(), message.message);
        shown.extend(message.help.map(|help| format!("help: {help}\n")));
    }
    tilewright_schedule::erase_scripts(&mut ir, module);
    tilewright_transforms::simplify::canonicalize(
        &mut tilewright_ir::Rewriter::new(&mut ir),
        module,
    );
    let functions: Vec<_> = ir.children(module).collect();
    outline(&ir, if let [only] = functions[..] { only } else { module }, 0, &mut shown);
    shown
}

fn check_page(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let mut parts: Vec<String> = page.split("```").map(str::to_owned).collect();
    let (mut programs, mut examples) = (HashMap::new(), 0);
    for at in (1..parts.len()).step_by(2) {
        let Some(code) = parts[at].strip_prefix("mlir\n").map(str::to_owned) else { continue };
        if let Some(rest) = code.strip_prefix("func.func @") {
            let function = rest.split('(').next().unwrap().to_owned();
            let expected = outputs(&code, &function, Schedule::None, Engine::Jit);
            programs.insert(function, (code, expected));
        } else if let Some((function, steps)) =
            code.strip_prefix("// on @").and_then(|rest| rest.split_once('\n'))
        {
            let (program, expected) = &programs[function];
            assert!(parts[at + 2].starts_with("text\n"), "no outcome follows:\n{steps}");
            parts[at + 2] =
                format!("text\n{}", outcome(&with_script(program, steps), function, expected));
            examples += 1;
        }
    }
    assert!(examples > 0);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, parts.join("```")).unwrap();
    }
    for (fresh, written) in parts.iter().zip(page.split("```")) {
        assert_eq!(fresh, written, "{name} is out of date; UPDATE_DOCS=1 rewrites it");
    }
}

#[test]
fn the_reference_shows_what_steps_do() {
    check_page("transforms.md");
}

#[test]
fn the_tutorial_shows_what_steps_do() {
    check_page("tutorial.md");
}

#[test]
fn the_page_on_vectorization_shows_what_steps_do() {
    check_page("vectorization.md");
}

#[test]
fn the_page_on_narrow_types_shows_what_steps_do() {
    check_page("narrow.md");
}

#[test]
fn the_example_of_narrow_types_has_the_steps_of_its_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let [example, page] = ["examples/int8_matmul.mlir", "docs/narrow.md"]
        .map(|name| std::fs::read_to_string(root.join(name)).unwrap());
    let last_steps = page.rsplit_once("// on @main\n").unwrap().1.split("```").next().unwrap();
    for step in last_steps.lines() {
        assert!(example.contains(step), "the example lacks `{step}`");
    }
    let [by_hand, automatic] = [Schedule::Default, Schedule::Auto]
        .map(|schedule| outputs(&example, "main", schedule, Engine::Jit));
    assert!(by_hand == automatic);
}
