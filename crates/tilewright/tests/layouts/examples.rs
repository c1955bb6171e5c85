//! Twelve layouts whose numbers were worked out from Tenstorrent's rules.

use super::{chain, metal, ttnn};
use tilewright::Array;
use tilewright::layout::{Home, Layout, Module};

const ROWS: &str = "d0 * 192 + d1 * 64 + d2, d3";
const PLANE: &str = "d0, d1";
const F32_TILE: &str = "!tt.tile<32x32, f32>";

#[track_caller]
fn assert_at(ty: &str, index: &[usize], home: Home, byte: usize) -> Layout {
    let layout = Layout::parse(ty).unwrap();
    let place = layout.locate(index).unwrap();
    assert_eq!((place.home, place.byte), (home, byte));
    assert_eq!(layout.elements_at(home, byte).unwrap(), [index]);
    layout
}

fn core(y: usize, x: usize) -> Home {
    Home::Core { y, x }
}

fn buffer_type(ty: &str) -> String {
    let module = Module::parse(&chain(&[ty, ty])).unwrap();
    module.to_layout_ops()[0].accesses().unwrap()[1].buffer_type.clone()
}

/// The four flags of a conversion, and the words that tell its lowered steps apart.
fn steps(from: &str, to: &str) -> ([bool; 4], bool, Vec<String>) {
    let module = Module::parse(&chain(&[from, to])).unwrap();
    let op = &module.to_layout_ops()[0];
    let flags = op.compound_components();
    let text = module.run_pass("ttir-lower-to-layout").unwrap().to_string();
    let words = text.split([' ', '"', ',']).filter(|word| {
        ["hostInfo", "ttir.yield"].contains(word)
            || word.starts_with("#tt.grid")
            || word.starts_with("ttir.tile_")
    });
    (
        [
            flags.is_layout_change,
            flags.is_grid_change,
            flags.is_format_change,
            flags.is_memory_space_change,
        ],
        op.is_compound(),
        words.map(str::to_owned).collect(),
    )
}

#[test]
fn scalars() {
    let ty = metal("2x3x64x128xf32", ROWS, "2x4", "192x32xf32", "l1");
    assert_eq!(assert_at(&ty, &[1, 1, 6, 100], core(1, 3), 8976).shard_shape(), [192, 32]);
    assert_eq!(buffer_type(&ty), "memref<2x4x192x32xf32, #tt.shard<128x4>, #tt.memory_space<l1>>");
}

#[test]
fn tiles() {
    let ty = metal("2x3x64x128xf32", ROWS, "2x4", &format!("6x1x{F32_TILE}"), "l1");
    assert_at(&ty, &[1, 1, 6, 100], core(1, 3), 8592);
    assert!(buffer_type(&ty).contains("#tt.shard<4096x4096>"));
}

#[test]
fn uneven() {
    assert_at(&metal("53x63xf32", PLANE, "3x2", "18x32xf32", "l1"), &[40, 50], core(2, 1), 584);
    let tiled = metal("53x63xf32", PLANE, "3x2", "1x1x!tt.tile<32x32, bf16>", "l1");
    let layout = assert_at(&tiled, &[40, 50], core(2, 1), 644);
    let padding_rows = |y| {
        let first_of_row = |row: usize| 2 * (row / 16 * 512 + row % 16 * 16);
        (0..32)
            .filter(|&row| layout.elements_at(core(y, 0), first_of_row(row)).unwrap().is_empty())
            .count()
    };
    assert_eq!([0, 1, 2].map(padding_rows), [14, 14, 15]);
}

#[test]
fn compound() {
    let (host, device) = (
        "tensor<256x768xf32>",
        metal("256x768xf32", PLANE, "8x8", &format!("1x3x{F32_TILE}"), "l1"),
    );
    assert_at(&device, &[100, 500], core(3, 5), 1296);
    let (flags, is_compound, there) = steps(host, &device);
    assert_eq!((flags, is_compound), ([false, true, true, true], true));
    assert_eq!(
        there,
        ["hostInfo", "#tt.grid<1x1>", "ttir.tile_tilize_block", "#tt.grid<8x8>", "ttir.yield"]
    );
    let back = steps(&device, host).2;
    assert_eq!(
        back,
        ["#tt.grid<1x1>", "ttir.yield", "#tt.grid<1x1>", "ttir.tile_untilize_block", "hostInfo"]
    );
}

#[test]
fn not_compound() {
    let found =
        steps("tensor<256x768xf32>", &metal("256x768xf32", PLANE, "8x8", "32x96xf32", "l1"));
    assert_eq!(found, ([false, true, false, true], false, vec!["hostInfo".to_owned()]));
}

#[test]
fn block_float_shards() {
    let ty = metal("256x768xf32", PLANE, "8x8", "1x3x!tt.tile<32x32, bfp_bf8>", "l1");
    let layout = assert_at(&ty, &[100, 500], core(3, 5), 388);
    assert_eq!(layout.locate(&[100, 500]).unwrap().exponent_byte, Some(20));
    assert!(buffer_type(&ty).contains("#tt.shard<3264x1088>"));
}

#[test]
fn one_block() {
    let values = [
        1.0f32, 0.5, -0.25, 3.0, 100.0, -100.0, 0.49, 1.5, 2.5, 127.9, 0.0, -0.0, 1e-40, -0.4,
        64.0, 7.0,
    ];
    let eight = [1, 0, 0, 3, 0x64, 0xe4, 0, 2, 2, 0x7f, 0, 0, 0, 0, 0x40, 7];
    for (dtype, codes) in [("bfp_bf8", &eight[..]), ("bfp_bf4", &[0, 0, 0xe6, 0, 0x70, 0, 0, 4])] {
        let layout = Layout::tiled(&[16], dtype, [32, 32], 0.0).unwrap();
        let packed = layout.pack(&Array::new(&[16], &values).unwrap()).unwrap();
        let bytes = packed.values::<u8>().unwrap();
        assert_eq!((bytes[0], &bytes[64..][..codes.len()]), (133, codes));
    }
}

#[test]
fn dram() {
    assert_at(&metal("16x64xf32", PLANE, "2x2", "8x32xf32", "dram"), &[9, 40], Home::Bank(3), 160);
    // The thirteenth shard is the second in the first bank.
    assert_at(&metal("16x64xf32", PLANE, "16x1", "1x64xf32", "dram"), &[12, 1], Home::Bank(0), 260);
}

#[test]
fn todays_metal_layout() {
    let ty = "tensor<8x1x2x1x!ttcore.tile<32x32, f32>, #ttcore.metal_layout<logical_shape = 5x37x11,
        dim_alignments = 256x32x32, collapsed_intervals = dense<[[0, 2], [2, 3]]> : tensor<2x2xi64>, l1, sharded>>";
    assert_eq!(assert_at(ty, &[3, 20, 7], core(3, 0), 2332).shard_shape(), [64, 32]);
}

#[test]
fn ttnn_block_sharded() {
    let memref = "2x2x!tt.tile<32x32, bf16>";
    assert_at(
        &ttnn("96x160xbf16", "2x3", memref, "block_sharded", &[[0, 0, 2, 1]]),
        &[50, 100],
        core(0, 1),
        7240,
    );
    assert_at(&metal("96x160xbf16", PLANE, "2x3", memref, "l1"), &[50, 100], core(1, 1), 2140);
}

#[test]
fn ttnn_height_sharded() {
    let ranges = [[0, 0, 7, 0], [0, 1, 1, 1]];
    let ty =
        ttnn("2x150x64xbf16", "10x1", "1x2x!ttcore.tile<32x32, bf16>", "height_sharded", &ranges);
    assert_at(&ty, &[1, 149, 63], core(1, 1), 3774);
}

#[test]
fn ttnn_interleaved() {
    let ty = "tensor<2x40x70x!ttcore.tile<32x32, bfp_bf8>, #ttnn.ttnn_layout<(d0, d1, d2) -> (d0 * 64 + d1, d2),
        <1x1>, memref<4x3x!ttcore.tile<32x32, bfp_bf8>, #dram>, <interleaved>>>";
    let layout = assert_at(ty, &[1, 35, 65], Home::Bank(11), 113);
    assert_eq!(
        (layout.bytes(), layout.locate(&[1, 35, 65]).unwrap().exponent_byte),
        (13_056, Some(3))
    );
}
