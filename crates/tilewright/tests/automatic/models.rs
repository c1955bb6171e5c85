//! What whole models need: weights prepared once, equal layers compiled once, and a profile.

use std::fmt::Write;
use tilewright_driver::{Emit, Options, Schedule, Text, build, compile};
use tilewright_runtime::{Array, Element, Tolerance};

const WIDTH: usize = 64;
const LAYERS: usize = 14;

/// Layers of `max(x * transpose(w), 0)`, each with weights of its own. Layer `n` starts on line
/// `5 + 4 * n`.
fn dense_layers() -> Text {
    let (rows, square) = (format!("tensor<9x{WIDTH}xf32>"), format!("tensor<{WIDTH}x{WIDTH}xf32>"));
    let mut text = format!(
        "func.func @main(%x0: {rows}) -> {rows} {{
           %zeros = arith.constant dense<0.0> : {rows}
           %rows = tensor.empty() : {rows}
           %square = tensor.empty() : {square}\n"
    );
    for n in 0..LAYERS {
        let weights = Array::random(Element::F32, &[WIDTH, WIDTH], n as u64).unwrap();
        let digits: String = weights.bytes().iter().map(|byte| format!("{byte:02X}")).collect();
        let _ = writeln!(
            text,
            "%w{n} = arith.constant dense<\"0x{digits}\"> : {square}
             %t{n} = linalg.transpose ins(%w{n} : {square}) outs(%square : {square}) permutation = [1, 0]
             %y{n} = linalg.matmul ins(%x{n}, %t{n} : {rows}, {square}) outs(%zeros : {rows}) -> {rows}
             %x{} = linalg.max ins(%y{n}, %zeros : {rows}, {rows}) outs(%rows : {rows}) -> {rows}",
            n + 1
        );
    }
    Text::Given {
        name: "layers.mlir".into(),
        text: text + &format!("return %x{LAYERS} : {rows}\n}}"),
    }
}

fn lowered(program: Text) -> String {
    let options = Options { threads: Some(1), ..Options::default() };
    String::from_utf8(build(program, &options, Emit::Lowered, &mut |_| ()).unwrap()).unwrap()
}

#[test]
fn weights_are_packed_ahead_and_equal_layers_share_code() {
    let text = lowered(dense_layers());
    assert_eq!(
        text.matches("call @kernel").count(),
        LAYERS,
        "one nest a layer, and none that packs"
    );
    // The first layer reads the argument and the last writes the result, whose shapes are their own.
    assert!(text.matches("func.func private @kernel").count() <= 3);
    let run =
        |schedule| super::results(&dense_layers(), &Options { schedule, ..Options::default() });
    let (found, expected) = (run(Schedule::Auto).unwrap(), run(Schedule::None).unwrap());
    assert!(found[0].difference(&expected[0], Tolerance::of(Element::F32)).is_none());
}

#[test]
fn a_profile_gives_each_layer_its_ops_and_its_time() {
    let options = Options { profile: true, ..Options::default() };
    let kernel = compile(dense_layers(), &options, &mut |_| ()).unwrap();
    let (mut arguments, mut results) = (kernel.signature.random_arguments(1).unwrap(), Vec::new());
    kernel.call(&mut arguments, &mut results).unwrap();
    assert_eq!(kernel.parts.len(), LAYERS);
    for (n, part) in kernel.parts.iter().enumerate() {
        let ops: Vec<_> = part.ops.iter().map(|op| (op.name, op.line)).collect();
        assert_eq!(ops, [("linalg.matmul", 7 + 4 * n), ("linalg.max", 8 + 4 * n)]);
    }
    let times: Vec<_> =
        (0..results[1].len()).map(|at| f64::from_bits(results[1].get(at))).collect();
    assert!(times.len() > LAYERS && times[0] > 0.0 && times.is_sorted());
}

#[test]
fn a_failure_in_one_of_many_equal_kernels_names_its_own_line() {
    let mut text =
        "func.func @main(%x0: tensor<40xi32>, %divisors: tensor<40xi32>) -> tensor<40xi32> {\n"
            .to_owned();
    // Each step takes one from the divisors, which are all 9.
    for n in 0..LAYERS {
        let _ = writeln!(
            text,
            "%c{n} = arith.constant dense<{n}> : tensor<40xi32>
             %d{n} = arith.subi %divisors, %c{n} : tensor<40xi32>
             %x{} = arith.divsi %x{n}, %d{n} : tensor<40xi32>",
            n + 1
        );
    }
    text += &format!("return %x{LAYERS} : tensor<40xi32>\n}}");
    let program = Text::Given { name: "steps.mlir".into(), text };
    // A schedule would fuse all the steps.
    let options = Options { schedule: Schedule::None, ..Options::default() };
    let code = build(program.clone(), &options, Emit::Lowered, &mut |_| ()).unwrap();
    assert!(String::from_utf8(code).unwrap().contains("call @kernel"));
    let kernel = compile(program, &options, &mut |_| ()).unwrap();
    let nines = Array::from_fn(Element::Int(32), &[40], |_| 9).unwrap();
    let failure =
        kernel.call(&mut [nines.clone(), nines], &mut Vec::new()).unwrap_err().to_string();
    assert!(failure.starts_with(&format!("steps.mlir:{}:", 4 + 3 * 9)), "{failure}");
}

/// The bytes of constant data in the code for `rows` times dequantized weights of `bits` bits each.
fn bytes_of_weights(bits: usize, rows: &str) -> usize {
    const SIZE: usize = 256;
    let digits: String = (0..SIZE * SIZE).map(|at| format!("{:02X}", at * at % 7)).collect();
    let (narrow, wide) =
        (format!("tensor<{SIZE}x{SIZE}xi{bits}>"), format!("tensor<{SIZE}x{SIZE}xf32>"));
    let ty = format!("tensor<{rows}x{SIZE}xf32>");
    let text = format!(
        "func.func @main(%x: {ty}, %y: {ty}) -> {ty} {{
           %q = arith.constant dense<\"0x{digits}\"> : {narrow}
           %blank = tensor.empty() : {wide}
           %w = linalg.copy ins(%q : {narrow}) outs(%blank : {wide}) -> {wide}
           %r = linalg.matmul ins(%x, %w : {ty}, {wide}) outs(%y : {ty}) -> {ty}
           return %r : {ty}
         }}"
    );
    let code = lowered(Text::Given { name: "narrow.mlir".into(), text });
    code.split('"')
        .filter_map(|string| string.strip_prefix("0x"))
        .map(|digits| digits.len() / 2)
        .sum()
}

#[test]
fn narrow_weights_stay_narrow() {
    for (bits, rows) in [(8, "1"), (8, "?"), (4, "1"), (4, "100")] {
        assert_eq!(bytes_of_weights(bits, rows), 256 * 256 * bits / 8, "{bits} bits, {rows} rows");
    }
}
