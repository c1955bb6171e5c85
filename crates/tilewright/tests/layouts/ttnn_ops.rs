//! Running the conversions of `ttnn`, and refusing `d2m.generic` ops that are no conversions.

use super::ttnn;
use tilewright::layout::{Layout, Module};
use tilewright::{Array, Compiler, Engine};

const HOST: &str = "tensor<40x70xf32, #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <1x1>, memref<40x70xf32, #ttnn.buffer_type<system_memory>>>>";

fn there_and_back(device: &str, attributes: &str) -> String {
    format!(
        "func.func @main(%x: {HOST}) -> {HOST} {{
           %chip = \"ttnn.get_device\"() <{{mesh_shape = #ttnn<mesh_shape 1x1>}}> : () -> !ttnn.device
           %y = \"ttnn.to_layout\"(%x, %chip) <{{{attributes}}}> : ({HOST}, !ttnn.device) -> {device}
           \"ttnn.deallocate\"(%x) <{{force = false}}> : ({HOST}) -> ()
           %z = \"ttnn.from_device\"(%y) : ({device}) -> {HOST}
           return %z : {HOST}
         }}"
    )
}

fn block_floats() -> String {
    ttnn("40x70xf32", "2x3", "1x1x!ttcore.tile<32x32, bfp_bf4>", "block_sharded", &[[0, 0, 2, 1]])
}

#[test]
fn a_conversion_rounds_to_what_its_result_stores() {
    let values: Vec<f32> = (0..40 * 70).map(|at| (at % 97) as f32 * 0.37).collect();
    let input = Array::new(&[40, 70], &values).unwrap();
    let layout = Layout::parse(&block_floats()).unwrap();
    let expected = layout.unpack(layout.pack(&input).unwrap().values::<u8>().unwrap()).unwrap();
    assert_ne!(expected.values::<f32>().unwrap(), values);
    let text = there_and_back(
        &block_floats(),
        "dtype = #ttcore.supportedDataTypes<bfp_bf4>, layout = #ttnn.layout<tile>",
    );
    for engine in [Engine::Interp, Engine::Jit] {
        let results = Compiler::new()
            .engine(engine)
            .compile(&text)
            .unwrap()
            .call(&mut [input.clone()])
            .unwrap();
        assert_eq!(results[0].values::<f32>().unwrap(), expected.values::<f32>().unwrap());
    }
}

#[test]
fn attributes_that_contradict_the_result_are_refused() {
    for (attributes, reason) in [
        (
            "dtype = #ttcore.supportedDataTypes<bf16>",
            "its `dtype` is bf16, but its result is stored as bfp_bf4",
        ),
        ("layout = #ttnn.layout<row_major>", "its `layout` is row_major"),
    ] {
        let error =
            Compiler::new().compile(&there_and_back(&block_floats(), attributes)).err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn a_generic_that_swaps_shards_is_not_run_as_a_conversion() {
    let device = "tensor<2x2x1x1x!ttcore.tile<32x32, f32>, #ttcore.metal_layout<logical_shape = 64x64, dim_alignments = 32x32, \
                  collapsed_intervals = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>, l1, sharded>>";
    let whole = Module::parse(&super::chain(&["tensor<64x64xf32>", device])).unwrap();
    let lowered = whole.run_pass("d2m-lower-to-layout").unwrap().to_string();
    let compiler = Compiler::new().engine(Engine::Interp);
    compiler.compile(&lowered).unwrap();
    let error = compiler
        .compile(&lowered.replacen("[%block0, %block1]", "[%block1, %block0]", 1))
        .err()
        .unwrap();
    assert!(error.to_string().contains("`d2m.generic` is not supported"), "{error}");
}
