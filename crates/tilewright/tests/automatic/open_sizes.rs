//! One kernel for all sizes: its versions give what plain loops give, and equal layers share them.

use std::fmt::Write;
use tilewright_driver::{Emit, Options, Schedule, Text, build, compile};
use tilewright_runtime::{Array, Element, Tolerance};

fn program(text: String) -> Text {
    Text::Given { name: "open.mlir".into(), text }
}

/// Each entry of `calls` has the shapes of the arguments of one call.
fn assert_as_plain_loops(program: &Text, calls: impl Iterator<Item = Vec<[usize; 2]>>) {
    let kernels = [Schedule::Auto, Schedule::None].map(|schedule| {
        compile(program.clone(), &Options { schedule, ..Options::default() }, &mut |_| ()).unwrap()
    });
    let number = |at: usize| u64::from(((at * at % 13) as f32 - 6.0).to_bits());
    for shapes in calls {
        let [found, expected] = kernels.each_ref().map(|kernel| {
            let array = |shape: &[usize; 2]| Array::from_fn(Element::F32, shape, number).unwrap();
            let (mut arguments, mut results) = (Vec::from_iter(shapes.iter().map(array)), vec![]);
            kernel.call(&mut arguments, &mut results).unwrap();
            results.remove(0)
        });
        assert!(found.difference(&expected, Tolerance::of(Element::F32)).is_none(), "{shapes:?}");
    }
}

#[test]
fn the_last_tile_of_a_product_has_any_number_of_rows_and_columns() {
    let product = program(
        "func.func @main(%a: tensor<?x24xf32>, %b: tensor<24x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
           %r = linalg.matmul ins(%a, %b : tensor<?x24xf32>, tensor<24x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
           return %r : tensor<?x?xf32>
         }"
        .into(),
    );
    let sizes = (0..=130).flat_map(|columns| [columns % 8, 19].map(|rows| (rows, columns)));
    assert_as_plain_loops(&product, sizes.map(|(m, n)| vec![[m, 24], [24, n], [m, n]]));
}

#[test]
fn what_is_padded_is_computed_within_its_border() {
    let padded = program(
        "func.func @main(%x: tensor<4x?xf32>) -> tensor<4x?xf32> {
           %c1 = arith.constant 1 : index
           %zero = arith.constant 0.0 : f32
           %n = tensor.dim %x, %c1 : tensor<4x?xf32>
           %blank = tensor.empty(%n) : tensor<4x?xf32>
           %y = linalg.exp ins(%x : tensor<4x?xf32>) outs(%blank : tensor<4x?xf32>) -> tensor<4x?xf32>
           %padded = tensor.pad %y low[0, 2] high[0, 2] {
           ^bb0(%i: index, %j: index):
             tensor.yield %zero : f32
           } : tensor<4x?xf32> to tensor<4x?xf32>
           return %padded : tensor<4x?xf32>
         }"
        .into(),
    );
    let (options, mut remarks) =
        (Options { memory_remarks: true, ..Options::default() }, String::new());
    build(padded.clone(), &options, Emit::Lowered, &mut |line| remarks += line).unwrap();
    assert!(
        remarks.matches("remark: allocates").count() == 1 && !remarks.contains("copies"),
        "{remarks}"
    );
    assert_as_plain_loops(&padded, [0, 1, 70].into_iter().map(|columns| vec![[4, columns]]));
}

const LAYERS: usize = 13;

/// Layers whose weights are bytes with a scale for each block of 32, as importers write them.
fn quantized_layers() -> Text {
    let mut text = "func.func @main(%x0: tensor<?x64xf32>) -> tensor<?x64xf32> {
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %rows = tensor.dim %x0, %c0 : tensor<?x64xf32>
        %blank = tensor.empty(%rows) : tensor<?x64xf32>
        %wide = tensor.empty() : tensor<64x2x32xf32>\n"
        .to_owned();
    for n in 0..LAYERS {
        let codes: String = (0..64 * 64).map(|at| format!("{:02X}", (at * at + n) % 3)).collect();
        let scale = |at: usize| format!("0000{:02X}3C", (at * 7 + n) % 256);
        let scales: String = (0..128).map(scale).collect();
        let _ = writeln!(
            text,
            r#"%q{n} = arith.constant dense<"0x{codes}"> : tensor<64x2x32xi8>
            %s{n} = arith.constant dense<"0x{scales}"> : tensor<64x2x1xf32>
            %b{n} = linalg.generic {{
              indexing_maps = [affine_map<(n, b, k) -> (n, b, k)>, affine_map<(n, b, k) -> (n, b, 0)>, affine_map<(n, b, k) -> (n, b, k)>],
              iterator_types = ["parallel", "parallel", "parallel"]
            }} ins(%q{n}, %s{n} : tensor<64x2x32xi8>, tensor<64x2x1xf32>) outs(%wide : tensor<64x2x32xf32>) {{
            ^bb0(%code: i8, %scale: f32, %unused: f32):
              %number = arith.sitofp %code : i8 to f32
              %weight = arith.mulf %number, %scale : f32
              linalg.yield %weight : f32
            }} -> tensor<64x2x32xf32>
            %w{n} = tensor.collapse_shape %b{n} [[0], [1, 2]] : tensor<64x2x32xf32> into tensor<64x64xf32>
            %z{n} = linalg.fill ins(%zero : f32) outs(%blank : tensor<?x64xf32>) -> tensor<?x64xf32>
            %x{} = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
              ins(%x{n}, %w{n} : tensor<?x64xf32>, tensor<64x64xf32>) outs(%z{n} : tensor<?x64xf32>) -> tensor<?x64xf32>"#,
            n + 1
        );
    }
    program(text + &format!("return %x{LAYERS} : tensor<?x64xf32>\n}}"))
}

#[test]
fn equal_layers_with_versions_are_compiled_once() {
    let code = build(quantized_layers(), &Options::default(), Emit::Lowered, &mut |_| ()).unwrap();
    let code = String::from_utf8(code).unwrap();
    // A product's kernel is told which version to run. The first layer's reads the argument.
    let products = |start: &str| {
        code.lines().filter(|line| line.contains(start) && line.contains("i1, ")).count()
    };
    assert_eq!([products("call @kernel"), products("func.func private")], [LAYERS, 2]);
    let calls = [0, 1, 5, 32, 33].into_iter().map(|rows| vec![[rows, 64]]);
    assert_as_plain_loops(&quantized_layers(), calls);
}
