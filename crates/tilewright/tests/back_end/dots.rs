//! Dot products of bytes are exact on every CPU, for every mix of signs, from the automatic schedule
//! and from a `vector.contract`. Some rows and columns hold -128, 255 or 127 throughout the sum.

use crate::libraries::{run_library, tools_are_required};
use crate::{jit_options, run};
use std::fmt::Write;
use tilewright_runtime::{Array, Element};

const ROWS: usize = 9;
const COLUMNS: usize = 21;
/// The sum has four terms for each of these.
const GROUPS: usize = 1025;
const EXTREMES: [u64; 3] = [0x80, 0xff, 0x7f];
const EXTENSIONS: [[&str; 2]; 4] =
    [["extsi", "extsi"], ["extsi", "extui"], ["extui", "extsi"], ["extui", "extui"]];

/// Two results for each pair of extensions.
fn program() -> String {
    let mut body = String::new();
    for (case, [left, right]) in EXTENSIONS.iter().enumerate() {
        write!(
            body,
            "%whole{case} = linalg.generic #product ins(%a, %b : !a, !b) outs(%zeros : !c) {{
             ^bb0(%x: i8, %y: i8, %sum: i32):
               %p = arith.{left} %x : i8 to i32
               %q = arith.{right} %y : i8 to i32
               %term = arith.muli %p, %q : i32
               %next = arith.addi %sum, %term : i32
               linalg.yield %next : i32
             }} -> !c
             %tile{case} = scf.for %k = %c0 to %end step %c1 iter_args(%sum = %nothing) -> !tile {{
               %x = vector.transfer_read %a[%c0, %k, %c0], %pad : !a, vector<{ROWS}x1x4xi8>
               %y = vector.transfer_read %b[%k, %c0, %c0], %pad : !b, vector<1x{COLUMNS}x4xi8>
               %p = arith.{left} %x : vector<{ROWS}x1x4xi8> to vector<{ROWS}x1x4xi32>
               %q = arith.{right} %y : vector<1x{COLUMNS}x4xi8> to vector<1x{COLUMNS}x4xi32>
               %next = vector.contract #product %p, %q, %sum : vector<{ROWS}x1x4xi32>, vector<1x{COLUMNS}x4xi32> into !tile
               scf.yield %next : !tile
             }}
             %by_hand{case} = vector.transfer_write %tile{case}, %zeros[%c0, %c0] : !tile, !c\n"
        )
        .unwrap();
    }
    let results = [0, 1, 2, 3].map(|case| format!("%whole{case}, %by_hand{case}")).join(", ");
    let types = ["!c"; 8].join(", ");
    format!(
        r#"!a = tensor<{ROWS}x{GROUPS}x4xi8>
        !b = tensor<{GROUPS}x{COLUMNS}x4xi8>
        !c = tensor<{ROWS}x{COLUMNS}xi32>
        !tile = vector<{ROWS}x{COLUMNS}xi32>
        #product = {{
          indexing_maps = [affine_map<(m, n, k, v) -> (m, k, v)>, affine_map<(m, n, k, v) -> (k, n, v)>, affine_map<(m, n, k, v) -> (m, n)>],
          iterator_types = ["parallel", "parallel", "reduction", "reduction"]
        }}
        func.func @main(%a: !a, %b: !b) -> ({types}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %end = arith.constant {GROUPS} : index
          %pad = arith.constant 0 : i8
          %zeros = arith.constant dense<0> : !c
          %nothing = arith.constant dense<0> : !tile
          {body}
          return {results} : {types}
        }}"#
    )
}

fn inputs() -> [Array; 2] {
    let mut random = fastrand::Rng::with_seed(0);
    let mut byte = |line: usize| EXTREMES.get(line).copied().unwrap_or_else(|| random.u64(..256));
    let a = Array::from_fn(Element::Int(8), &[ROWS, GROUPS, 4], |at| byte(at / (4 * GROUPS)));
    let b = Array::from_fn(Element::Int(8), &[GROUPS, COLUMNS, 4], |at| byte(at / 4 % COLUMNS));
    [a.unwrap(), b.unwrap()]
}

fn expected([a, b]: &[Array; 2]) -> Vec<Array> {
    let extended = |extension: &str, bits: u64| match extension {
        "extsi" => i64::from(bits as i8),
        _ => bits as i64,
    };
    let product = |[left, right]: [&str; 2]| {
        let total = |at: usize| {
            let (row, column) = (at / COLUMNS, at % COLUMNS);
            let term = |k: usize| {
                extended(left, a.get(row * 4 * GROUPS + k))
                    * extended(right, b.get((k / 4 * COLUMNS + column) * 4 + k % 4))
            };
            Element::Int(32).wrap((0..4 * GROUPS).map(term).sum::<i64>() as u64)
        };
        Array::from_fn(Element::Int(32), &[ROWS, COLUMNS], total).unwrap()
    };
    EXTENSIONS.into_iter().map(product).flat_map(|array| [array.clone(), array]).collect()
}

fn check_libraries(family: &str, cpus: &[&str]) {
    let (inputs, wanted) = (inputs(), expected(&inputs()));
    let mut runs = 0;
    for cpu in cpus {
        if let Some(found) = run_library(&program(), &inputs, &wanted, family, cpu) {
            assert_eq!(found, wanted, "on {cpu}");
            runs += 1;
        }
    }
    println!("{family}: {runs} of {} libraries ran", cpus.len());
    assert!(runs > 0 || !tools_are_required());
}

#[test]
fn jit() {
    for options in jit_options() {
        let found = run(&program(), &options, &inputs()).unwrap();
        assert_eq!(found, expected(&inputs()), "on {:?}", options.cpu);
    }
}

#[test]
fn x86_64() {
    check_libraries("x86_64", &["x86-64-v2", "haswell", "alderlake", "skylake-avx512"]);
}

#[test]
fn aarch64() {
    check_libraries("aarch64", &["neoverse-n1", "neoverse-v2"]);
}
