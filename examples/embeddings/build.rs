//! Compiles MiniLM into an object file, which holds its weights. `cargo build -vv` shows its progress.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

/// Names a folder with the files of Xenova/all-MiniLM-L6-v2, to use in place of the hub.
const FOLDER: &str = "MINILM_FOLDER";

#[cfg(feature = "download")]
fn download(file: &str) -> Result<PathBuf, Box<dyn Error>> {
    eprintln!("downloading {file}");
    let model = hf_hub::HFClientSync::new()?.model("Xenova", "all-MiniLM-L6-v2");
    Ok(model.download_file().filename(file).send()?)
}

#[cfg(not(feature = "download"))]
fn download(_: &str) -> Result<PathBuf, Box<dyn Error>> {
    Err("the feature `download` is off".into())
}

fn fetch(file: &str) -> Result<PathBuf, Box<dyn Error>> {
    let path = match env::var_os(FOLDER) {
        Some(folder) => PathBuf::from(folder).join(file),
        None => download(file).map_err(|cause| {
            format!("cannot download {file}: {cause}. Set {FOLDER} to use a copy")
        })?,
    };
    println!("cargo::rerun-if-changed={}", path.display());
    Ok(std::path::absolute(path)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={FOLDER}");
    let (model, tokenizer) = (fetch("onnx/model.onnx")?, fetch("tokenizer.json")?);
    println!("cargo::rustc-env=TOKENIZER={}", tokenizer.display());

    eprintln!("compiling {}", model.display());
    let target = env::var("TARGET")?;
    let mut compiler = tilewright::Compiler::new().target(&target).size("batch_size", 1);
    // A release runs on every CPU. Code for this one alone is quicker to compile.
    if env::var("PROFILE")? != "release" && target == env::var("HOST")? {
        compiler = compiler.cpu("native");
    }
    let object = compiler.build_file(model, "minilm").map_err(|error| error.to_string())?;
    for line in object.warnings.iter().flat_map(|warning| warning.lines()) {
        println!("cargo::warning={line}");
    }

    let path = PathBuf::from(env::var("OUT_DIR")?).join("minilm.o");
    fs::write(&path, object.code)?;
    cc::Build::new().object(path).compile("minilm");
    Ok(())
}
