//! Attention that leaves out shut columns gives what plain loops give, whatever lies behind the mask.

use tilewright_driver::{Choices, Options, Schedule, Text, compile, script_writer};
use tilewright_runtime::{Array, Element, Tolerance};

const ROWS: usize = 530;
const DEPTH: usize = 8;

/// `mask` gives `%masked` from `%score`, `%row` and `%column`.
fn attention(mask: &str) -> Text {
    let (factor, square) =
        (format!("tensor<{ROWS}x{DEPTH}xf32>"), format!("tensor<{ROWS}x{ROWS}xf32>"));
    let text = format!(
        r#"#all = affine_map<(i, j) -> (i, j)>
        func.func @main(%q: {factor}, %k: {factor}, %v: {factor}) -> {factor} {{
          %zero = arith.constant 0.0 : f32
          %huge = arith.constant -1.0e35 : f32
          %lowest = arith.constant -3.40282347E+38 : f32
          %shut = arith.constant 0xFF800000 : f32
          %blank = tensor.empty() : {square}
          %zeros = linalg.fill ins(%zero : f32) outs(%blank : {square}) -> {square}
          %scores = linalg.matmul
            indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
            ins(%q, %k : {factor}, {factor}) outs(%zeros : {square}) -> {square}
          %logits = linalg.generic {{indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}}
            ins(%scores : {square}) outs(%blank : {square}) {{
          ^bb0(%score: f32, %unused: f32):
            %row = linalg.index 0 : index
            %column = linalg.index 1 : index
            {mask}
            linalg.yield %masked : f32
          }} -> {square}
          %weights = linalg.softmax dimension(1) ins(%logits : {square}) outs(%blank : {square}) -> {square}
          %room = tensor.empty() : {factor}
          %start = linalg.fill ins(%zero : f32) outs(%room : {factor}) -> {factor}
          %y = linalg.matmul ins(%weights, %v : {square}, {factor}) outs(%start : {factor}) -> {factor}
          return %y : {factor}
        }}"#
    );
    Text::Given { name: "attention.mlir".into(), text }
}

/// Also with each kind of wild number in the last row of each argument.
fn assert_skips_and_agrees(mask: &str) {
    let program = attention(mask);
    let writer = script_writer(program.clone(), &Options::default(), &mut |_| ()).unwrap();
    let script = writer.write(&mut Choices::default()).unwrap();
    assert!(script.contains("transform.tw.skip_masked"));
    let replayed = Schedule::Script(Text::Given { name: "script.mlir".into(), text: script });
    let kernels = [Schedule::None, Schedule::Auto, replayed].map(|schedule| {
        compile(program.clone(), &Options { schedule, ..Options::default() }, &mut |_| ()).unwrap()
    });

    let wild =
        (0..3).flat_map(|argument| [f32::NAN, f32::INFINITY, 3e38].map(|it| Some((argument, it))));
    for wild in wild.chain([None]) {
        let [expected, found @ ..] = kernels.each_ref().map(|kernel| {
            let argument = |argument: usize| {
                let number = |at: usize| match wild {
                    Some((chosen, wild)) if chosen == argument && at == (ROWS - 1) * DEPTH => wild,
                    _ => ((at * at + argument) % 13) as f32 / 4.0 - 1.5,
                };
                Array::from_fn(Element::F32, &[ROWS, DEPTH], |at| number(at).to_bits().into())
                    .unwrap()
            };
            let (mut arguments, mut results) = (Vec::from_iter((0..3).map(argument)), vec![]);
            kernel.call(&mut arguments, &mut results).unwrap();
            results.remove(0)
        });
        for found in found {
            assert!(found.difference(&expected, Tolerance::of(Element::F32)).is_none(), "{wild:?}");
        }
    }
}

#[test]
fn a_choice_whose_first_row_is_shut_whole() {
    assert_skips_and_agrees(
        "%is_open = arith.cmpi slt, %column, %row : index
         %masked = arith.select %is_open, %score, %lowest : f32",
    );
}

#[test]
fn a_bias_with_a_row_that_is_neither_open_nor_shut() {
    assert_skips_and_agrees(
        "%odd_row = arith.constant 70 : index
         %is_shut = arith.cmpi sgt, %column, %row : index
         %is_odd = arith.cmpi eq, %row, %odd_row : index
         %causal = arith.select %is_shut, %shut, %zero : f32
         %bias = arith.select %is_odd, %huge, %causal : f32
         %masked = arith.addf %score, %bias : f32",
    );
}
