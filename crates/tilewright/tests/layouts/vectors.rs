//! The bytes and pages of Tenstorrent's own library, from `tests/layouts/inputs`.

use serde_json::Value;
use tilewright::Array;
use tilewright::layout::{Home, Layout};

fn cases(file: &str) -> Vec<Value> {
    let path = format!("{}/../../tests/layouts/inputs/{file}", env!("CARGO_MANIFEST_DIR"));
    let all: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    all["cases"].as_array().filter(|cases| !cases.is_empty()).unwrap().clone()
}

fn bytes(hex: &Value) -> Vec<u8> {
    let hex = hex.as_str().unwrap();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn numbers(list: &Value) -> Vec<usize> {
    match list.as_array() {
        Some(items) => items.iter().flat_map(numbers).collect(),
        None => vec![list.as_u64().unwrap() as usize],
    }
}

fn input(case: &Value) -> Array {
    let shape = numbers(&case["shape"]);
    let values: Vec<f32> = match &case["input"]["ramp"] {
        Value::Null => bytes(&case["input"]["f32_hex"])
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect(),
        ramp => {
            let [modulus, add] = ["mod", "add"].map(|key| ramp[key].as_i64().unwrap());
            (0..shape.iter().product::<usize>() as i64)
                .map(|at| (at % modulus + add) as f32)
                .collect()
        }
    };
    Array::new(&shape, &values).unwrap()
}

#[test]
fn tiled_host_buffers() {
    for case in cases("tilize.json") {
        let (array, tile) = (input(&case), numbers(&case["tile"]).try_into().unwrap());
        let (dtype, padding) = (case["dtype"].as_str().unwrap(), case["pad"].as_f64().unwrap());
        let packed =
            Layout::tiled(array.shape(), dtype, tile, padding).unwrap().pack(&array).unwrap();
        assert!(packed.values::<u8>().unwrap() == bytes(&case["bytes_hex"]), "{}", case["name"]);
    }
}

#[test]
fn block_floats() {
    for case in cases("blockfloat.json") {
        let (array, layout) =
            (input(&case), |dtype| Layout::tiled(&[32, 32], dtype, [32, 32], 0.0).unwrap());
        for (dtype, expected) in case["packed_hex"].as_object().unwrap() {
            assert!(
                layout(dtype).pack(&array).unwrap().values::<u8>().unwrap() == bytes(expected),
                "{dtype}"
            );
        }
        for (dtype, expected) in case["decoded_bf16_hex"].as_object().unwrap() {
            let decoded = layout(dtype).unpack(&bytes(&case["packed_hex"][dtype])).unwrap();
            let wide = bytes(expected)
                .chunks(2)
                .flat_map(|half| [0, 0, half[0], half[1]])
                .collect::<Vec<_>>();
            assert!(
                decoded.values::<f32>().unwrap().iter().flat_map(|x| x.to_le_bytes()).eq(wide),
                "{dtype}"
            );
        }
    }
}

#[test]
fn pages_of_each_core() {
    for case in cases("sharding.json") {
        let [shape, padded, page, shard] =
            ["shape", "padded_2d", "page", "shard_shape"].map(|key| numbers(&case[key]));
        let (memref, page_bytes) = match page[0] {
            1 => (format!("{}x{}xf32", shard[0], shard[1]), 4 * page[1]),
            _ => (format!("{}x{}x!ttcore.tile<32x32, f32>", shard[0] / 32, shard[1] / 32), 4096),
        };
        let tensor: String =
            shape.iter().map(|size| format!("{size}x")).collect::<String>() + "f32";
        let (ranges, kind) =
            (numbers(&case["core_ranges_xy"]), case["memory_layout"].as_str().unwrap());
        let layout =
            Layout::parse(&super::ttnn(&tensor, "1x1", &memref, kind, ranges.as_chunks().0))
                .unwrap();

        let (across, matrix_rows) =
            (padded[1] / page[1], shape[shape.len() - 2].next_multiple_of(page[0]));
        let mut found = Vec::new();
        for number in 0..padded[0] / page[0] * across {
            let (row, column) = (number / across * page[0], number % across * page[1]);
            let place = layout
                .locate(&[row / matrix_rows, row % matrix_rows, column][3 - shape.len()..])
                .unwrap();
            let Home::Core { y, x } = place.home else { panic!("{place}") };
            assert!(place.byte.is_multiple_of(page_bytes));
            found.push((x, y, place.byte, number));
        }
        found.sort_unstable();
        let mut expected = Vec::new();
        for core in case["cores"].as_array().unwrap() {
            expected.push((
                numbers(&core["x"])[0],
                numbers(&core["y"])[0],
                numbers(&core["pages"]),
            ));
        }
        expected.sort_unstable();
        let by_core = found.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        let found: Vec<_> = by_core
            .map(|pages| (pages[0].0, pages[0].1, Vec::from_iter(pages.iter().map(|page| page.3))))
            .collect();
        assert_eq!(found, expected, "{}", case["name"]);
    }
}
