//! Times conversions of a 4096x4096 f32 tensor, as ratios to a plain copy of its bytes.
//!
//!     cargo bench -p tilewright-layout

use std::time::Instant;
use tilewright_layout::{DataType, Element, Placement, Scheme, Space, Spec, convert, row_major};

const SHAPE: [usize; 2] = [4096, 4096];
const BYTES: usize = 4 * SHAPE[0] * SHAPE[1];
const ROUNDS: usize = 9;

fn sharded(element: Element, grid: [usize; 2]) -> Placement {
    let spec = Spec {
        scheme: Scheme::Split { map: row_major(&SHAPE, 2), cores: None },
        grid: grid.into(),
        allocation: element.covering(&[0, 1].map(|dim| SHAPE[dim].div_ceil(grid[dim]))),
        space: Space::L1,
        ..Spec::on_host(&SHAPE, element, 0.0)
    };
    spec.place().expect("a valid layout")
}

/// Starts on a cache line, as arrays do.
fn aligned(buffer: &mut [u8]) -> &mut [u8] {
    let skipped = buffer.as_ptr().align_offset(64);
    &mut buffer[skipped..]
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn main() {
    let tiles = |name| Element::tiled(DataType::named(name).expect("a data type"), 32, 32);
    let (scalars, f32_tiles) = (Element::scalar(DataType::F32), tiles("f32"));
    let plain = sharded(scalars, [1, 1]);
    let cases = [
        ("tilize", plain.clone(), sharded(f32_tiles, [1, 1])),
        ("tilize onto 8x8", plain.clone(), sharded(f32_tiles, [8, 8])),
        ("untilize", sharded(f32_tiles, [1, 1]), plain.clone()),
        ("untilize from 8x8", sharded(f32_tiles, [8, 8]), plain.clone()),
        ("reshard tiles, 8x8 to 64x1", sharded(f32_tiles, [8, 8]), sharded(f32_tiles, [64, 1])),
        ("reshard scalars, 1x1 to 8x8", plain.clone(), sharded(scalars, [8, 8])),
        ("reshard tiles, 8x8 to 7x7", sharded(f32_tiles, [8, 8]), sharded(f32_tiles, [7, 7])),
        ("untilize from 7x7", sharded(f32_tiles, [7, 7]), plain.clone()),
        ("pack to bf16", plain.clone(), sharded(tiles("bf16"), [1, 1])),
        ("pack to bfp_bf8", plain.clone(), sharded(tiles("bfp_bf8"), [1, 1])),
        ("unpack bfp_bf8", sharded(tiles("bfp_bf8"), [1, 1]), plain.clone()),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<u8> = (0..BYTES / 4).flat_map(|_| (random.f32() - 0.5).to_le_bytes()).collect();
    let (mut source, mut target) = (vec![1; 2 * BYTES], vec![1; 2 * BYTES]);
    let (source, target) = (aligned(&mut source), aligned(&mut target));
    let all = std::thread::available_parallelism().map_or(1, usize::from);
    println!("{:30}{:>9}{:>10}{:>7}{:>9} threads", "ms", "copy", "1 thread", "ratio", all);
    for (name, from, to) in cases {
        convert(&plain, &values, &from, &mut source[..from.bytes()], all).expect("equal shapes");
        let mut best = [f64::MAX; 3];
        for _ in 0..ROUNDS {
            let copy = milliseconds(|| {
                std::hint::black_box(&mut target[..BYTES]).copy_from_slice(&source[..BYTES])
            });
            let [one, many] = [1, all].map(|threads| {
                let (source, target) = (&source[..from.bytes()], &mut target[..to.bytes()]);
                milliseconds(|| convert(&from, source, &to, target, threads).expect("equal shapes"))
            });
            best = [best[0].min(copy), best[1].min(one), best[2].min(many)];
        }
        let [copy, one, many] = best;
        println!("{name:30}{copy:9.1}{one:10.1}{:7.2}{many:17.1}", one / copy);
    }
}
