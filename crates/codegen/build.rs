//! Records the Rust toolchain's sysroot, which holds a libLLVM. Asking `rustc` for it at run time
//! would take longer than compiling a kernel.

use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let printed = Command::new(std::env::var("RUSTC")?).args(["--print", "sysroot"]).output()?;
    println!("cargo::rustc-env=TILEWRIGHT_SYSROOT={}", String::from_utf8(printed.stdout)?.trim());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
