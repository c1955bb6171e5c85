//! Random layouts against a plain restatement of the rules, one element at a time.

use fastrand::Rng;
use std::collections::HashSet;
use tilewright_layout::{
    Chip, Core, DataType, Element, Home, Paging, Placement, Scheme, Space, Spec, Sum, Term,
    convert, loss, row_major,
};

const CHIP: &Chip = &Chip::WORMHOLE;

fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    let extend = |all: Vec<Vec<usize>>, &size: &usize| {
        all.iter().flat_map(|start| (0..size).map(move |at| [start, &[at][..]].concat())).collect()
    };
    shape.iter().fold(vec![Vec::new()], extend)
}

fn random_shape(random: &mut Rng) -> Vec<usize> {
    let mut shape: Vec<_> = (0..random.usize(0..3)).map(|_| random.usize(1..4)).collect();
    let sides =
        [0; 2].map(|_| if random.bool() { random.usize(1..70) } else { 16 * random.usize(1..5) });
    shape.extend(&sides[..if random.u8(..10) == 0 { random.usize(..2) } else { 2 }]);
    shape
}

fn random_map(random: &mut Rng, shape: &[usize]) -> Vec<Sum> {
    let mut map = row_major(shape, random.usize(2..4));
    let last = map.len() - 1;
    match random.u8(..10) {
        0 => map.swap(last - 1, last),
        1 => map[0].terms.iter_mut().take(1).for_each(|term| term.scale += 3),
        2 => map[last].constant = 5,
        3 => map[last].terms.iter_mut().for_each(|term| term.scale = 2),
        4 if shape.len() == 1 => {
            map[last - 1].terms = vec![Term { divisor: 8, ..Term::of(0, 1) }];
            map[last].terms = vec![Term { modulus: Some(8), ..Term::of(0, 1) }];
        }
        _ => {}
    }
    map
}

fn random_layout(random: &mut Rng, shape: &[usize], data: DataType) -> Placement {
    let tiles =
        [(32, 32), (32, 32), (16, 32), (32, 16), (16, 16), (8, 32), (1, 32), (4, 16), (2, 8)];
    let (rows, columns) = tiles[random.usize(..tiles.len() - usize::from(data.is_block()))];
    let is_tiled = data.is_block() || random.u8(..3) > 0;
    let element =
        if is_tiled { Element::tiled(data, rows, columns) } else { Element::scalar(data) };
    let mut spec = Spec::on_host(shape, element, random.choice([0.0, 0.0, 1.0]).unwrap());
    spec.space = random.choice([Space::L1, Space::Dram]).unwrap();
    let ranges = vec![[Core { y: 1, x: 2 }, Core { y: 4, x: 5 }]];
    spec.scheme = match random.u8(..6) {
        0 => Scheme::Paged { paging: Paging::Interleaved, ranges },
        1 => {
            spec.space = Space::L1;
            Scheme::Paged { paging: Paging::Block, ranges }
        }
        _ => Scheme::Split { map: random_map(random, shape), cores: None },
    };
    let extent = spec.extent().unwrap();
    spec.grid = extent.iter().map(|_| random.usize(1..5)).collect();
    let shard: Vec<_> = extent.iter().zip(&spec.grid).map(|(size, &g)| size.div_ceil(g)).collect();
    if !matches!(spec.scheme, Scheme::Paged { paging: Paging::Interleaved, .. }) {
        spec.allocation =
            element.covering(&shard).iter().map(|size| size + random.usize(..8) / 7).collect();
    }
    spec.place().unwrap_or_else(|error| panic!("{spec:?}: {error}"))
}

fn converted(from: &Placement, source: &[u8], to: &Placement) -> Vec<u8> {
    // What was in the target must not show.
    let mut target = vec![0xA5; to.bytes()];
    convert(from, source, to, &mut target, 3).unwrap();
    target
}

fn scalar_types() -> Vec<DataType> {
    let of_tiles = DataType::OF_TILES.iter().map(|row| row.1).filter(|data| !data.is_block());
    of_tiles.chain([DataType::F64]).collect()
}

#[test]
fn each_element_has_bytes_of_its_own_and_comes_back() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let (shape, data) = (random_shape(&mut random), random.choice(scalar_types()).unwrap());
        let [first, second] = [0; 2].map(|_| random_layout(&mut random, &shape, data));
        let (plain, size) = (Placement::plain(&shape, data).unwrap(), data.bits() / 8);
        let values: Vec<u8> = (0..plain.bytes()).map(|_| random.u8(2..)).collect();
        let packed = converted(&plain, &values, &first);
        let (mut taken, mut untouched) = (HashSet::new(), vec![true; packed.len() / size]);
        for (index, value) in indices(&shape).iter().zip(values.chunks(size)) {
            let place = first.locate(CHIP, index).unwrap();
            assert_eq!(&packed[place.offset..][..size], value, "{index:?} in {first:?}");
            assert!(taken.insert((place.home.to_string(), place.byte)), "{index:?} in {first:?}");
            assert_eq!(
                first.elements_at(CHIP, place.home, place.byte + size - 1).unwrap(),
                [&index[..]]
            );
            untouched[place.offset / size] = false;
        }
        let padding: Vec<_> =
            (0..untouched.len()).filter(|&at| untouched[at]).map(|at| at * size).collect();
        let is_padding = |value: f32| {
            let bytes = cast(DataType::F32, &[value.to_le_bytes()], data);
            padding.iter().all(|&at| packed[at..][..size] == bytes)
        };
        assert!(is_padding(0.0) || is_padding(1.0), "{first:?}");
        assert!(
            padding
                .iter()
                .step_by(7)
                .all(|&at| first.elements_at(CHIP, Home::Host, at).unwrap().is_empty())
        );

        let moved = converted(&first, &packed, &second);
        assert!(moved == converted(&plain, &values, &second), "{first:?} to {second:?}");
        assert!(converted(&second, &moved, &plain) == values, "{second:?}");
    }
}

/// The value of `x` among values whose largest is `top`, straight from the definition.
fn rounded(x: f32, top: f32, bits: usize) -> f32 {
    let exponent = top.abs().log2().floor() as i32;
    let (kept, step) = (2f64.powi(exponent - 23), 2f64.powi(exponent + 2 - bits as i32));
    let magnitude = ((f64::from(x.abs()) / kept).floor() * kept / step).round_ties_even();
    (magnitude.min(f64::from((1 << (bits - 1)) - 1)) * step).copysign(x.into()) as f32
}

#[test]
fn block_floats_round_by_the_largest_of_their_block() {
    let mut random = Rng::with_seed(2);
    for _ in 0..100 {
        let data = DataType::Block { bits: random.choice([8, 4, 2]).unwrap(), wide: random.bool() };
        let shape = random_shape(&mut random);
        let [first, second] = [0; 2].map(|_| random_layout(&mut random, &shape, data));
        let (plain, all) = (Placement::plain(&shape, DataType::F32).unwrap(), indices(&shape));
        // At least as large as any padding, which so never sets an exponent.
        let values: Vec<f32> = all
            .iter()
            .map(|_| random.i32(16..900) as f32 / if random.bool() { 16.0 } else { -4.0 })
            .collect();
        let source: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let packed = converted(&plain, &source, &first);
        let unpacked = converted(&first, &packed, &plain);
        let (mut changed, mut flushed) = (0, 0);
        for ((index, &value), &found) in all.iter().zip(&values).zip(unpacked.as_chunks().0) {
            let place = first.locate(CHIP, index).unwrap();
            let block = first.elements_at(CHIP, place.home, place.exponent_byte.unwrap()).unwrap();
            let top = block
                .iter()
                .map(|other| values[all.binary_search(other).unwrap()].abs())
                .fold(0.0, f32::max);
            let expected = rounded(value, top, data.bits());
            assert_eq!(f32::from_le_bytes(found), expected, "{index:?} in {first:?}");
            (changed, flushed) =
                (changed + usize::from(expected != value), flushed + usize::from(expected == 0.0));
        }
        let lost = loss(&plain, &source, &first, &packed).unwrap();
        assert_eq!((lost.values, lost.changed, lost.flushed), (all.len(), changed, flushed));
        assert!(
            converted(&first, &packed, &second) == converted(&plain, &unpacked, &second),
            "{first:?} to {second:?}"
        );
    }
}

/// Large enough for several threads, for bands that are cut, and for writes past the cache.
#[test]
fn large_tensors_take_the_same_places() {
    for (shape, grids) in [([1100, 2100], [[1, 1], [7, 3]]), ([96, 33024], [[3, 4], [1, 1]])] {
        let plain = Placement::plain(&shape, DataType::F32).unwrap();
        let values: Vec<u8> =
            (0..(shape[0] * shape[1]) as u32).flat_map(u32::to_le_bytes).collect();
        let (mut from, mut bytes) = (plain.clone(), values.clone());
        for (element, grid) in [
            (Element::tiled(DataType::F32, 32, 32), grids[0]),
            (Element::tiled(DataType::F32, 32, 32), grids[1]),
            (Element::scalar(DataType::F32), grids[0]),
        ] {
            let allocation = element.covering(&[0, 1].map(|dim| shape[dim].div_ceil(grid[dim])));
            let scheme = Scheme::Split { map: row_major(&shape, 2), cores: None };
            let to = Spec {
                scheme,
                grid: grid.into(),
                allocation,
                ..Spec::on_host(&shape, element, 0.0)
            }
            .place()
            .unwrap();
            bytes = converted(&from, &bytes, &to);
            for at in (0..shape[0] * shape[1]).step_by(97) {
                let offset = to.locate(CHIP, &[at / shape[1], at % shape[1]]).unwrap().offset;
                assert_eq!(bytes[offset..][..4], (at as u32).to_le_bytes());
            }
            from = to;
        }
        assert!(converted(&from, &bytes, &plain) == values);
    }
}

fn cast<const FROM: usize>(from: DataType, values: &[[u8; FROM]], to: DataType) -> Vec<u8> {
    let [from, to] = [from, to].map(|data| Placement::plain(&[values.len()], data).unwrap());
    converted(&from, values.as_flattened(), &to)
}

#[test]
fn casts_round_to_even_and_saturate() {
    let singles =
        [0x3f80_8000u32, 0x3f81_8000, 0x3f80_8001, 0x7f7f_ffff, 0xffc1_2345].map(u32::to_le_bytes);
    let halves = [0x3f80u16, 0x3f82, 0x3f81, 0x7f80, 0x7fc0].map(u16::to_le_bytes);
    assert_eq!(cast(DataType::F32, &singles, DataType::BF16), halves.as_flattened());
    let floats = [-1.5f32, 2.9, 300.0, f32::NAN].map(f32::to_le_bytes);
    assert_eq!(cast(DataType::F32, &floats, DataType::named("u8").unwrap()), [0, 2, 255, 0]);
    let signed = DataType::Int { bytes: 1, signed: true };
    assert_eq!(cast(signed, &[[0xff]], DataType::named("u16").unwrap()), [0xff, 0xff]);
}

#[test]
fn infinity_wipes_out_its_block() {
    let plain = Placement::plain(&[3], DataType::F32).unwrap();
    let tiles =
        Spec::on_host(&[3], Element::tiled(DataType::named("bfp_bf8").unwrap(), 32, 32), 0.0)
            .place()
            .unwrap();
    let packed = converted(
        &plain,
        [1e30, f32::NEG_INFINITY, f32::NAN].map(f32::to_le_bytes).as_flattened(),
        &tiles,
    );
    assert_eq!((packed[0], &packed[64..67]), (255, &[0, 0xc0, 0x60][..]));
    let back: Vec<f32> = converted(&tiles, &packed, &plain)
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect();
    assert!(back[0] == 0.0 && back[1] == f32::NEG_INFINITY && back[2].is_nan());
}
