//! Random pairs of layouts: the op, its lowered steps and `Layout::pack` must give the same bytes.

use super::chain;
use fastrand::Rng;
use tilewright::Array;
use tilewright::layout::{Layout, Module};
use tilewright_driver::{Engine, Options, Text, compile};
use tilewright_runtime::{self as runtime, Element};

pub fn joined(sizes: &[usize]) -> String {
    sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// A tensor of `[batch, rows, columns]`.
fn random_type(random: &mut Rng, shape: [usize; 3], like: Option<&str>) -> String {
    let [batch, rows, columns] = shape;
    let (map, extent) = match random.u8(..8) {
        0 => {
            (format!("d0 * {} + d1, d2", rows + 7), vec![(batch - 1) * (rows + 7) + rows, columns])
        }
        1 => ("d0, d1, d2".to_owned(), shape.into()),
        2 => (format!("d2, d0 * {rows} + d1"), vec![columns, batch * rows]),
        _ => (format!("d0 * {rows} + d1, d2"), vec![batch * rows, columns]),
    };
    let grid: Vec<usize> =
        extent.iter().map(|_| random.choice([1, 1, 2, 2, 3, 4]).unwrap()).collect();
    let mut shard: Vec<usize> =
        extent.iter().zip(&grid).map(|(size, &g)| size.div_ceil(g)).collect();
    let dtypes = [
        "f32", "f32", "bf16", "f16", "u16", "u8", "si32", "bfp_bf8", "bfp_bf8", "bfp_bf4",
        "bfp_f8", "bfp_f2",
    ];
    let same =
        like.and_then(|ty| dtypes.into_iter().find(|dtype| ty.contains(&format!(" {dtype}>"))));
    let dtype = same.filter(|_| random.bool()).unwrap_or_else(|| random.choice(dtypes).unwrap());
    let element =
        match random.choice([[32, 32], [32, 32], [32, 32], [16, 32], [0, 0], [0, 0]]).unwrap() {
            [0, 0] => random.choice(["f32", "f32", "bf16", "i32", "f64"]).unwrap().to_owned(),
            tile => {
                shard
                    .iter_mut()
                    .rev()
                    .zip([tile[1], tile[0]])
                    .for_each(|(size, side)| *size = size.div_ceil(side));
                format!("!tt.tile<{}, {dtype}>", joined(&tile))
            }
        };
    let oob = random.choice(["undef", "undef", "zero", "one", "inf"]).unwrap();
    let space = random.choice(["l1", "l1", "l1", "dram", "system"]).unwrap();
    format!(
        "tensor<{}xf32, #tt.metal_layout<(d0, d1, d2) -> ({map}), {oob}, <{}>, memref<{}x{element}, #tt.memory_space<{space}>>>>",
        joined(&shape),
        joined(&grid),
        joined(&shard)
    )
}

pub fn run(module: &Module, engine: Engine, input: &runtime::Array) -> Vec<runtime::Array> {
    // Through its text, which must say everything.
    let text = Text::Given { name: "test.mlir".into(), text: module.to_string() };
    let options = Options { engine, ..Options::default() };
    let kernel =
        compile(text, &options, &mut |_| ()).unwrap_or_else(|error| panic!("{error}\n{module}"));
    let mut results = Vec::new();
    kernel
        .call([&mut input.clone()], &mut results)
        .unwrap_or_else(|error| panic!("{error}\n{module}"));
    results
}

#[test]
fn lowered_steps_give_the_bytes_of_the_compound_op() {
    let mut random = Rng::with_seed(7);
    for case in 0..50 {
        let mut side = || if random.bool() { random.usize(1..50) } else { 32 * random.usize(1..4) };
        let (rows, columns) = (side(), side());
        let shape = [random.usize(1..3), rows, columns];
        let first = random_type(&mut random, shape, None);
        let (second, plain) = (
            random_type(&mut random, shape, Some(&first)),
            format!("tensor<{}xf32>", joined(&shape)),
        );
        // No value is negative, since a cast between integers wraps, where one from floats saturates.
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|_: usize| random.f32().powi(3) * 200.0).collect();
        let (mut array, mut bytes, mut logical) =
            (Array::new(&shape, &values).unwrap(), Vec::new(), Vec::new());
        for ty in [&first, &second, &plain] {
            let layout = Layout::parse(ty).unwrap();
            bytes.push(layout.pack(&array).unwrap().values::<u8>().unwrap().to_vec());
            array = layout.unpack(&bytes[bytes.len() - 1]).unwrap();
            logical.push(array.values::<f32>().unwrap().to_vec());
        }

        let input = runtime::Array::from_bytes(Element::F32, &shape, bytemuck::cast_slice(&values))
            .unwrap();
        let whole = Module::parse(&chain(&[&plain, &first, &second, &plain])).unwrap();
        let lowered = whole.run_pass("ttir-lower-to-layout").unwrap();
        for op in lowered.to_layout_ops().iter().filter(|op| !op.results().is_empty()) {
            let spaces = [op.input_layout(), op.output_layout()]
                .map(|layout| layout.unwrap().memory_space());
            assert!(
                spaces == ["system"; 2] || (op.layout().is_some() && !op.is_compound()),
                "{op}"
            );
        }
        let engine = if case % 10 == 0 { Engine::Jit } else { Engine::Interp };
        for module in [whole, lowered] {
            // A tensor crosses the boundary as its values, and a buffer as its bytes.
            let results = run(&module, engine, &input);
            let mut pairs = results.iter().zip(&logical);
            assert!(
                pairs.all(|(found, values)| found.bytes() == bytemuck::cast_slice::<_, u8>(values)),
                "{module}"
            );
            let buffers = module.run_pass("ttir-bufferization-pipeline").unwrap();
            let results = run(&buffers, engine, &input);
            assert!(results.iter().map(runtime::Array::bytes).eq(&bytes), "{buffers}");
        }
    }
}
