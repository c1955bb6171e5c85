//! The benchmark's kernels at small sizes that no tile divides, under the automatic schedule and
//! under the example schedules.

#[path = "files/execution.rs"]
mod execution;

use std::path::Path;

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// The kernel with each extent replaced as `sizes` says.
fn resized(name: &str, sizes: &[(&str, &str)]) -> String {
    let extent = regex::Regex::new(r"([<x])(\d+)").unwrap();
    let text = read(&format!("bench/kernels/{name}.mlir"));
    let new = |old: &str| {
        sizes.iter().find(|pair| pair.0 == old).map_or(old.to_owned(), |pair| pair.1.to_owned())
    };
    extent
        .replace_all(&text, |found: &regex::Captures| format!("{}{}", &found[1], new(&found[2])))
        .into_owned()
}

fn check(name: &str, sizes: &[(&str, &str)]) {
    execution::compare(&resized(name, sizes), "main").unwrap();
}

fn check_example(name: &str, sizes: &[(&str, &str)]) {
    let text = resized(name, sizes) + &read(&format!("examples/schedules/{name}.mlir"));
    execution::compare(&text, "main").unwrap();
}

#[test]
fn the_example_schedules_keep_results() {
    check_example("matmul_1024", &[("1024", "64")]);
    check_example("matmul_odd", &[("1021", "19"), ("773", "7"), ("509", "77")]);
    check_example("matmul_bias_relu", &[("512", "11"), ("1024", "128")]);
    check_example("conv2d_bias_relu", &[("58", "9"), ("56", "7")]);
}

#[test]
fn products() {
    check("matmul_odd", &[("1021", "43"), ("773", "37"), ("509", "149")]);
    check("matmul_skinny", &[("16", "3"), ("4096", "301")]);
    check("matmul_bias_relu", &[("512", "23"), ("1024", "53")]);
    check("batch_matmul", &[("12", "3"), ("128", "29"), ("64", "11")]);
    check("attention", &[("12", "3"), ("512", "41"), ("64", "13")]);
}

#[test]
fn convolutions() {
    check("conv2d_bias_relu", &[("58", "13"), ("56", "11"), ("64", "19")]);
    // Large enough for Winograd.
    check("conv2d_bias_relu", &[("58", "26"), ("56", "24"), ("64", "35")]);
    check("depthwise_conv2d", &[("114", "19"), ("112", "17"), ("32", "21")]);
}

#[test]
fn ops_bound_by_memory() {
    check("softmax", &[("1024", "173")]);
    check("layernorm", &[("2048", "37"), ("768", "301")]);
    check("gelu", &[("4194304", "10007")]);
    check("transpose", &[("2048", "75")]);
}

/// Runs the automatic GPU schedule in the interpreter, which tracks every access of every thread.
fn check_for_gpu(name: &str, sizes: &[(&str, &str)], launches: usize) {
    use tilewright_driver::{Choices, Engine, Options, Text, script_writer};
    let program = Text::Given { name: name.into(), text: resized(name, sizes) };
    let options =
        Options { engine: Engine::Interp, target: Some("nvptx64".into()), ..Options::default() };
    let no_warning = &mut |warning: &str| panic!("{warning}");
    let script = script_writer(program.clone(), &options, no_warning)
        .unwrap()
        .write(&mut Choices::default())
        .unwrap();
    assert_eq!(script.matches("transform.tw.gpu.").count(), launches, "{script}");
    let verdict = tilewright_inspect::check(program, &options, |_| Ok(None), no_warning).unwrap();
    assert_eq!(verdict.status, tilewright_inspect::Status::Passed, "{verdict}");
}

#[test]
fn products_for_a_gpu() {
    check_for_gpu("matmul_1024", &[("1024", "36")], 1);
    check_for_gpu("matmul_256", &[("256", "18")], 1);
    check_for_gpu("matmul_64", &[("64", "5")], 1);
    check_for_gpu("matmul_odd", &[("1021", "19"), ("773", "37"), ("509", "7")], 1);
    check_for_gpu("matmul_skinny", &[("16", "5"), ("4096", "41")], 1);
    check_for_gpu("matmul_bias_relu", &[("512", "7"), ("1024", "21")], 1);
    check_for_gpu("batch_matmul", &[("12", "2"), ("128", "17"), ("64", "11")], 1);
    check_for_gpu("attention", &[("12", "2"), ("512", "17"), ("64", "6")], 3);
}

#[test]
fn convolutions_and_rows_for_a_gpu() {
    check_for_gpu("conv2d_bias_relu", &[("58", "7"), ("56", "5"), ("64", "5")], 1);
    check_for_gpu("depthwise_conv2d", &[("114", "9"), ("112", "7"), ("32", "12")], 1);
    check_for_gpu("softmax", &[("1024", "37")], 1);
    check_for_gpu("layernorm", &[("2048", "3"), ("768", "524")], 1);
    check_for_gpu("gelu", &[("4194304", "1004")], 1);
    check_for_gpu("transpose", &[("2048", "36")], 1);
}
