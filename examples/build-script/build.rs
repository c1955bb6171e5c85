use std::env;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Naming a CPU makes the program run on more than the machine that builds it.
    let target = env::var("TARGET")?;
    let cpu = if target.starts_with("x86_64") { "x86-64-v3" } else { "generic" };
    let compiler = tilewright::Compiler::new().target(&target).cpu(cpu);
    let object = compiler.build_file("dense.mlir", "dense").map_err(|error| error.to_string())?;
    for line in object.warnings.iter().flat_map(|warning| warning.lines()) {
        println!("cargo::warning={line}");
    }

    let path = PathBuf::from(env::var("OUT_DIR")?).join("dense.o");
    std::fs::write(&path, object.code)?;
    cc::Build::new().object(path).compile("dense");
    println!("cargo::rerun-if-changed=dense.mlir");
    Ok(())
}
