//! The rules of `docs/numerics.md`, each against values that are known exactly.

mod convolutions;
mod products;
mod sums;

use tilewright_driver::{Engine, Options, Schedule, Text, compile};
use tilewright_runtime::{Array, Element};

/// The interpreter, plain loops and the automatic schedule.
fn unscheduled_and_automatic() -> [Options; 3] {
    let plain = Options { schedule: Schedule::None, ..Options::default() };
    [Options { engine: Engine::Interp, ..plain.clone() }, plain, Options::default()]
}

fn floats(shape: &[usize], value: impl Fn(usize) -> f32) -> Array {
    let values = (0..shape.iter().product()).flat_map(|at| value(at).to_ne_bytes());
    Array::from_bytes(Element::F32, shape, &values.collect::<Vec<_>>()).unwrap()
}

/// The first result of `program`, or else its last argument after the call.
fn run(program: &str, options: &Options, arguments: &[Array]) -> Vec<f64> {
    let text = Text::Given { name: "test.mlir".into(), text: program.into() };
    let kernel = compile(text, options, &mut |warning| panic!("{warning}")).unwrap();
    let (mut arguments, mut results) = (arguments.to_vec(), Vec::new());
    kernel.call(&mut arguments, &mut results).unwrap();
    let outcome = results.first().or(arguments.last()).unwrap();
    let words = outcome.bytes().as_chunks().0.iter();
    words.map(|&word| f32::from_ne_bytes(word).into()).collect()
}

fn with_script(program: &str, steps: &str) -> String {
    format!(
        "!op = !transform.any_op
         {program}
         module attributes {{transform.with_named_sequence}} {{
           transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
             {steps}
             transform.yield
           }}
         }}"
    )
}

/// Numbers between -1 and 1 that look random.
fn noise(at: usize) -> f32 {
    let mixed = (at as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as f32 / (1 << 23) as f32
        - 1.0
}
