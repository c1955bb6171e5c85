//! Random pairs of today's layouts: `d2m.to_layout`, its lowered steps and `Layout::pack` must give
//! the same bytes, and each view's map must lead to the value that it shows.

use super::chain;
use super::lowering::{joined, run};
use fastrand::Rng;
use tilewright::Array;
use tilewright::layout::{Layout, Module};
use tilewright_driver::Engine;
use tilewright_ir::dialects::tt;
use tilewright_ir::{self as ir, Ir, Source};
use tilewright_runtime::{self as runtime, Element};

fn random_type(random: &mut Rng, shape: [usize; 3], element: &str) -> String {
    let [batch, rows, columns] = shape;
    let is_interleaved = random.u8(..6) == 0;
    let mut cores = || if is_interleaved { 1 } else { random.usize(1..4) };
    let (down, across) = (cores(), cores());
    let unit = 32 * random.usize(1..3);
    let alignments = [32 * down, unit, 32 * across];
    let is_collapsed = random.u8(..4) > 0;
    let (intervals, grid, alignments) = match is_collapsed {
        true => ("dense<[[0, 2], [2, 3]]> : tensor<2x2xi64>", vec![down, across], alignments),
        false => ("dense<> : tensor<0x2xi64>", vec![1, down, across], [1, 32 * down, 32 * across]),
    };
    let (height, width) =
        (rows.next_multiple_of(alignments[1]), columns.next_multiple_of(alignments[2]));
    let plane = if is_collapsed {
        vec![(batch * height).next_multiple_of(alignments[0]), width]
    } else {
        vec![batch, height, width]
    };
    let mut shard: Vec<usize> = plane.iter().zip(&grid).map(|(size, cores)| size / cores).collect();
    if element.starts_with('!') {
        shard.iter_mut().rev().take(2).for_each(|size| *size /= 32);
    }
    let place = if is_interleaved {
        "dram, interleaved"
    } else {
        random.choice(["l1, sharded", "l1, sharded", "dram, sharded"]).unwrap()
    };
    format!(
        "tensor<{}x{}x{element}, #ttcore.metal_layout<logical_shape = {}, dim_alignments = {}, collapsed_intervals = {intervals}, {place}>>",
        joined(&grid),
        joined(&shard),
        joined(&shape),
        joined(&alignments)
    )
}

fn random_element(random: &mut Rng) -> String {
    match random.choice(["f32", "bf16", "bfp_bf8", "bfp_bf4", "u16", "", ""]).unwrap() {
        "" => random.choice(["f32", "bf16", "i32"]).unwrap().to_owned(),
        data => format!("!ttcore.tile<32x32, {data}>"),
    }
}

/// Running a view does not follow its map, so this does, for one element.
fn assert_maps_lead_to_their_values(text: &str, index: &[usize]) -> usize {
    let mut ir = Ir::new();
    let module = ir::parse(&mut ir, Source::new("lowered", text), &Default::default()).unwrap();
    let views: Vec<_> =
        ir.preorder(module).into_iter().filter_map(|op| ir.view::<tt::Remap>(op)).collect();
    for view in &views {
        let [source, shown] = [view.input(&ir), view.result(&ir)].map(|value| {
            let (ty, spec) = (ir.ty(value), tt::spec_of(ir.ty(value)).unwrap());
            let point = spec.map().unwrap().0.into_iter().map(|sum| {
                sum.terms.iter().map(|term| index[term.dim] * term.scale).sum::<usize>()
            });
            let point: Vec<i64> = point
                .zip(spec.element.span(spec.grid.len()))
                .map(|(at, side)| (at / side) as i64)
                .collect();
            let along = || point.iter().zip(&ty.shape()[point.len()..]);
            Vec::from_iter(
                along().map(|(at, size)| at / size).chain(along().map(|(at, size)| at % size)),
            )
        });
        assert_eq!(view.remapping(&ir).evaluate(&shown), Some(source), "{text}");
    }
    views.len()
}

#[test]
fn lowered_steps_give_the_bytes_of_the_whole() {
    let (mut random, mut views) = (Rng::with_seed(11), 0);
    for case in 0..60 {
        let shape = [random.usize(1..4), random.usize(1..70), random.usize(1..70)];
        let plain = format!("tensor<{}xf32>", joined(&shape));
        let element = random_element(&mut random);
        let other = if random.bool() { element.clone() } else { random_element(&mut random) };
        let [first, second] =
            [element, other].map(|element| random_type(&mut random, shape, &element));
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|_: usize| random.f32().powi(3) * 200.0).collect();
        let packed =
            Layout::parse(&first).unwrap().pack(&Array::new(&shape, &values).unwrap()).unwrap();

        let whole =
            Module::parse(&chain(&[&plain, &first, &second, &plain]).replace("ttir.", "d2m."))
                .unwrap();
        let lowered = whole.run_pass("d2m-lower-to-layout").unwrap();
        let text = lowered.to_string();
        assert!(
            text.lines().all(|line| !line.contains("d2m.to_layout") || !line.contains("#layout")),
            "{text}"
        );
        views += assert_maps_lead_to_their_values(&text, &shape.map(|size| random.usize(..size)));

        let input = runtime::Array::from_bytes(Element::F32, &shape, bytemuck::cast_slice(&values))
            .unwrap();
        let expected = run(&whole, Engine::Interp, &input);
        assert_eq!(expected[0].bytes(), packed.values::<u8>().unwrap(), "{whole}");
        let found =
            run(&lowered, if case % 10 == 0 { Engine::Jit } else { Engine::Interp }, &input);
        assert!(
            found.iter().map(runtime::Array::bytes).eq(expected.iter().map(runtime::Array::bytes)),
            "{text}"
        );
    }
    assert!(views > 30, "{views}");
}
