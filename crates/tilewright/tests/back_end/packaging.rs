//! A library of several functions with a file of weights, as the stable API builds it.
#![cfg(target_os = "linux")]

use crate::cases::list;
use std::fs;
use std::process::Command;
use tilewright::Compiler;

const COUNT: usize = 4096;
const CALLER: &str = r#"#include "net.h"
#include <assert.h>
int main(void) {
  float value;
  assert(net_once(7, &value) == TILEWRIGHT_BAD_WEIGHTS);
  assert(net_once_load_weights("net.bin") == TILEWRIGHT_OK);
  assert(net_once(7, &value) == TILEWRIGHT_OK && value == 7.5f);
  assert(net_twice(4000, &value) == TILEWRIGHT_OK && value == 8001.0f);
}"#;

fn program() -> String {
    let (weights, ty) = (list((0..COUNT).map(|at| format!("{at}.5"))), format!("{COUNT}xf32"));
    let function = |name, factor| {
        format!(
            "func.func @{name}(%at: index) -> f32 {{
               %table = arith.constant dense<[{weights}]> : tensor<{ty}>
               %factor = arith.constant {factor}.0 : f32
               %entry = tensor.extract %table[%at] : tensor<{ty}>
               %value = arith.mulf %entry, %factor : f32
               return %value : f32
             }}\n"
        )
    };
    function("once", 1) + &function("twice", 2)
}

#[test]
fn several_functions_share_a_file_of_weights() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    fs::write(path("net.mlir"), program())?;
    let compiler = Compiler::new().entry("once,twice").weights_file(path("net.bin"));
    let object = compiler.build_file(path("net.mlir"), "net")?;
    let table = COUNT * size_of::<f32>();
    assert!((table..2 * table).contains(&fs::read(path("net.bin"))?.len()));

    fs::write(path("net.h"), &object.header)?;
    fs::write(path("libnet.so"), compiler.link_shared(object, "libnet.so")?)?;
    fs::write(path("main.c"), CALLER)?;
    let mut link = Command::new("cc");
    link.args(["main.c", "libnet.so", "-Wl,-rpath,$ORIGIN"]).current_dir(&folder);
    assert!(link.status()?.success());
    assert!(Command::new(path("a.out")).current_dir(&folder).status()?.success());

    let unwritable = compiler.weights_file(path("missing/net.bin"));
    let error = unwritable.build_file(path("net.mlir"), "net").unwrap_err();
    assert!(error.to_string().contains("missing/net.bin"), "{error}");
    Ok(())
}
