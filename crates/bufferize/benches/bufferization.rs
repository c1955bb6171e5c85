//! How much longer ten times the ops take to bufferize, however their buffers are shared.

use std::time::{Duration, Instant};

use tilewright_bufferize::{Options, bufferize};
use tilewright_ir::{Ir, ParseOptions, Rewriter, Source};

/// Each computes `%NEXT` from `%LAST`, in about as many ops as it has lines.
const STEPS: [&str; 4] = [
    "%NEXT = tensor.insert %x into %LAST[%i] : tensor<8xf32>",
    "%sNEXT = tensor.extract_slice %LAST[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
     %uNEXT = tensor.insert %x into %sNEXT[%i] : tensor<2xf32>
     %NEXT = tensor.insert_slice %uNEXT into %LAST[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>",
    "%NEXT = scf.if %c -> tensor<8xf32> {
     %u = tensor.insert %x into %LAST[%i] : tensor<8xf32>
     scf.yield %u : tensor<8xf32> } else {
     scf.yield %LAST : tensor<8xf32> }",
    "%uNEXT = tensor.insert %x into %t0[%i] : tensor<8xf32>
     %eNEXT = tensor.extract %uNEXT[%i] : tensor<8xf32>
     %NEXT = tensor.insert %eNEXT into %LAST[%i] : tensor<8xf32>",
];

fn time(step: &str, ops: usize) -> Duration {
    let count = ops / step.lines().count();
    let steps = (0..count)
        .map(|at| step.replace("LAST", &format!("t{at}")).replace("NEXT", &format!("t{}", at + 1)));
    let text = format!(
        "func.func @main(%t0: tensor<8xf32>, %x: f32, %i: index, %c: i1) -> tensor<8xf32> {{\n{}\nreturn %t{count} : tensor<8xf32>\n}}",
        steps.collect::<Vec<_>>().join("\n")
    );
    let mut parsed = Ir::new();
    let module =
        tilewright_ir::parse(&mut parsed, Source::new("steps", text), &ParseOptions::default())
            .unwrap();
    let once = |_| {
        let (mut ir, options) =
            (parsed.clone(), Options { function_boundaries: true, ..Options::default() });
        let start = Instant::now();
        bufferize(&mut Rewriter::new(&mut ir), module, &options).unwrap();
        start.elapsed()
    };
    (0..3).map(once).min().unwrap()
}

fn main() {
    for step in STEPS {
        let ratio = time(step, 10_000).div_duration_f64(time(step, 1_000));
        println!("{ratio:.1} times as long for\n{step}\n");
    }
}
