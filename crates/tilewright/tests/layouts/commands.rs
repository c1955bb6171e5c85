//! `tilewright layout` as a user meets it.

use super::{metal, ttnn};
use std::path::Path;
use std::process::Command;
use tilewright::Array;

/// The exit status, and all that was printed. `TYPE` stands for `ty`.
fn layout(folder: &Path, line: &str, ty: &str) -> (i32, String) {
    let words = line.split(' ').map(|word| if word == "TYPE" { ty } else { word });
    let done = Command::new(env!("CARGO_BIN_EXE_tilewright"))
        .arg("layout")
        .args(words)
        .current_dir(folder)
        .output()
        .unwrap();
    (done.status.code().unwrap(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_says((status, text): (i32, String), expected: i32, words: &[&str]) {
    assert!(
        status == expected && words.iter().all(|words| text.contains(words)),
        "status {status}:\n{text}"
    );
}

fn uneven(memref: &str) -> String {
    metal("53x63xf32", "d0, d1", "3x2", memref, "l1")
}

#[test]
fn packs_and_unpacks() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, ty) = (folder.path(), uneven("1x1x!tt.tile<32x32, f32>"));
    let values: Vec<f32> = (0..53 * 63).map(|at| if at == 0 { 4096.0 } else { 1.0 }).collect();
    Array::new(&[53, 63], &values).unwrap().save(folder.join("x.npy")).unwrap();
    let load = || Array::load(folder.join("y.npy")).unwrap()[0].values::<f32>().unwrap().to_vec();

    assert_eq!(
        layout(folder, "pack x.npy --type TYPE -o x.bin", &ty),
        (0, "24576 bytes, in 6 shard(s) of 4096\n".into())
    );
    assert_says(layout(folder, "unpack x.bin --type TYPE -o y.npy", &ty), 0, &[]);
    assert_eq!(load(), values);

    let lossy =
        ["4352 bytes", "15 of 3339 values changed", "max error 1.000e0", "15 flushed to zero"];
    assert_says(layout(folder, "pack x.npy --dtype bfp_bf8 --pad -1 -o x.bin", ""), 0, &lossy);
    assert_says(layout(folder, "unpack x.bin --dtype bfp_bf8 --shape 53x63 -o y.npy", ""), 0, &[]);
    assert_eq!(load()[..17], [&[4096.0][..], &[0.0; 15], &[1.0]].concat());

    assert_says(
        layout(folder, "unpack x.bin --type TYPE -o z.npy", &ty),
        1,
        &["4352 bytes", "takes 24576"],
    );
    let other = metal("64x64xf32", "d0, d1", "1x1", "64x64xf32", "l1");
    assert_says(layout(folder, "pack x.npy --type TYPE -o z.npy", &other), 1, &["53x63", "64x64"]);
    assert_says(layout(folder, "pack x.npy --dtype bf8 -o z.npy", ""), 1, &["`bf8`", "bfp_bf8"]);
    assert_says(
        layout(folder, "pack x.npy --dtype u8 --pad 256 -o z.npy", ""),
        1,
        &["256 is not a value of u8"],
    );
    assert_says(layout(folder, "pack x.npy --dtype f32 --tile 24x32 -o z.npy", ""), 1, &["24x32"]);
    assert_says(layout(folder, "unpack x.bin --dtype f32 -o z.npy", ""), 2, &["--shape"]);
    assert!(!folder.join("z.npy").exists());
}

#[test]
fn shows_and_locates() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, ty) = (folder.path(), uneven("1x1x!tt.tile<32x32, bfp_bf4>"));
    let shown =
        ["18x32 values", "576 bytes, on 6", "45.7%", "fits: 576 of 1396480", "a grid of 2x2"];
    assert_says(layout(folder, "show TYPE -o grid.svg", &ty), 0, &shown);
    assert_eq!(
        std::fs::read_to_string(folder.join("grid.svg")).unwrap().matches("class=\"edge\"").count(),
        6
    );
    let large = metal("4096x4096xf32", "d0, d1", "2x2", "2048x2048xf32", "l1");
    assert_says(
        layout(folder, "show TYPE --chip blackhole", &large),
        0,
        &["does not fit: 16777216 of 1461504"],
    );

    assert_says(
        layout(folder, "locate TYPE 40,51", &ty),
        0,
        &["core (y=2, x=1) at byte 225, bit 4", "exponent at byte 20"],
    );
    assert_eq!(
        layout(folder, "locate TYPE --core 2,1 --byte 225", &ty),
        (0, "(40, 50)\n(40, 51)\n".into())
    );
    assert_eq!(layout(folder, "locate TYPE --byte 575", &ty), (0, "padding\n".into()));
    assert_says(layout(folder, "locate TYPE 53,0", &ty), 1, &["(53, 0)", "53x63"]);
    assert_says(layout(folder, "locate TYPE --core 0,2 --byte 0", &ty), 1, &["holds nothing"]);
    assert_says(
        layout(folder, "locate TYPE --core 0,0 --byte 576", &ty),
        1,
        &["past the 576 bytes"],
    );
}

#[test]
fn names_the_numbers_of_an_impossible_layout() {
    let tiles = "1x1x!ttcore.tile<32x32, f32>";
    let cases = [
        (uneven("16x32xf32"), "shards of 18x32, but the memref holds only 16x32"),
        (
            metal("2x64x32xf32", "d0 * 32 + d1, d2", "1x1", "128x32xf32", "l1"),
            "both (1, 0, 0) and (0, 32, 0) to (32, 0)",
        ),
        (metal("8x8xf32", "d0, d1", "0x1", "8x8xf32", "l1"), "the grid is 0x1"),
        (metal("4611686018427387904x8xf32", "d0, d1", "1x1", "8x8xf32", "l1"), "too large"),
        (ttnn("64x64xf32", "2x1", tiles, "height_sharded", &[[0, 0, 7, 0]]), "64x64, but is 32x32"),
        (
            ttnn("96x32xf32", "2x1", tiles, "height_sharded", &[[0, 0, 1, 0]]),
            "3x1 shards, but the core ranges hold 2",
        ),
        (
            ttnn("96x32xf32", "3x1", tiles, "block_sharded", &[[0, 0, 2, 0]]),
            "3x1 shards, but the core range is 1x3",
        ),
        ("tensor<?x4xf32>".to_owned(), "static sizes"),
        ("tensor<4x4xf32, #layout>".to_owned(), "undefined symbol alias"),
    ];
    for (ty, words) in cases {
        assert_says(layout(Path::new("."), "show TYPE", &ty), 1, &[words]);
    }
}

#[test]
fn the_reserved_part_of_l1_does_not_count() {
    let folder = tempfile::tempdir().unwrap();
    // 1,440,000 bytes, of the 1,499,136 that a core has.
    let ty = metal("600x600xf32", "d0, d1", "1x1", "600x600xf32", "l1");
    assert_says(layout(folder.path(), "show TYPE", &ty), 0, &["does not fit", "102656 more bytes"]);
    assert_says(layout(folder.path(), "show TYPE --chip blackhole", &ty), 0, &["fits: "]);
}

#[test]
fn shards_without_core_ranges_fill_the_chips_rows() {
    let folder = tempfile::tempdir().unwrap();
    let ty = |grid: &str, kind: &str| {
        format!(
            "tensor<320x64xbf16, #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <{grid}>, \
             memref<1x2x!ttcore.tile<32x32, bf16>, #ttnn.buffer_type<l1>>, <{kind}>>>"
        )
    };
    let says = |command: &str, ty: &str, words: &[&str]| {
        assert_says(layout(folder.path(), command, ty), 0, words)
    };
    let rows = ty("10x1", "height_sharded");
    says("show TYPE", &rows, &["4096 bytes, on 10 core(s)", "not given"]);
    says("locate TYPE 300,0", &rows, &["core (y=1, x=1)"]);
    says("locate TYPE 300,0 --chip blackhole", &rows, &["core (y=0, x=9)"]);
    says("show TYPE", &ty("10x1", "block_sharded"), &["the shards need 10x1 cores"]);
}
