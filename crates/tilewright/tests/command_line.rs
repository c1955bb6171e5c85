//! `run`, `bench` and `build` as a user meets them: files in, files out, and errors.

use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;
use tilewright::Array;

const MATVEC: &str = "func.func @main(%a: tensor<?x?xf32>, %x: tensor<?xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %z = linalg.matvec ins(%a, %x : tensor<?x?xf32>, tensor<?xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
  return %z : tensor<2xf32>
}
";
const INPUTS: &str = "--input a.npy --input x.npy --input y.npy";

struct Folder(TempDir);

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn with_matvec() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("k.mlir", MATVEC);
        folder.save("a.npy", &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        folder.save("x.npy", &[3], &[1.0, 10.0, 100.0]);
        folder.save("y.npy", &[2], &[0.5, 0.25]);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn save(&self, name: &str, shape: &[usize], values: &[f32]) {
        Array::new(shape, values).unwrap().save(self.path(name)).unwrap();
    }

    fn load(&self, name: &str) -> Vec<f32> {
        Array::load(self.path(name)).unwrap()[0].values().unwrap().to_vec()
    }

    fn run(&self, line: &str) -> Outcome {
        self.run_with(line, &[])
    }

    fn run_with(&self, line: &str, environment: &[(&str, &str)]) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
        command.args(line.split(' ')).envs(environment.iter().copied()).current_dir(self.0.path());
        let done = command.output().unwrap();
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: done.status.code().expect("no signal"), out, err }
    }
}

impl Outcome {
    #[track_caller]
    fn succeeds(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.err);
        self
    }

    #[track_caller]
    fn fails_with(self, parts: &[&str]) {
        assert_eq!(self.status, 1, "{}", self.err);
        for part in parts {
            assert!(self.err.contains(part), "`{part}` is not in:\n{}", self.err);
        }
    }
}

#[test]
fn both_engines_go_from_files_to_a_file() {
    let folder = Folder::with_matvec();
    for (command, engine) in [("run", "jit"), ("run", "interp"), ("bench", "jit")] {
        let name = format!("{command}-{engine}.npy");
        folder
            .run(&format!("{command} k.mlir {INPUTS} --engine {engine} --output {name}"))
            .succeeds();
        assert_eq!(folder.load(&name), [321.5, 654.25]);
    }
}

#[test]
fn an_array_in_fortran_order_is_read_by_its_indices() {
    let folder = Folder::with_matvec();
    folder.save("a.npy", &[2, 3], &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    let mut bytes = std::fs::read(folder.path("a.npy")).unwrap();
    let flag = bytes.windows(5).position(|word| word == b"False").unwrap();
    bytes[flag..flag + 5].copy_from_slice(b"True ");
    folder.write("a.npy", bytes);
    folder.run(&format!("run k.mlir {INPUTS} --output z.npy")).succeeds();
    assert_eq!(folder.load("z.npy"), [321.5, 654.25]);
}

#[test]
fn a_file_saved_on_windows_gives_the_same_result() {
    let folder = Folder::with_matvec();
    folder.write("k.mlir", format!("\u{feff}// Größe\n{MATVEC}").replace('\n', "\r\n"));
    folder.run(&format!("run k.mlir {INPUTS} --output z.npy")).succeeds();
    assert_eq!(folder.load("z.npy"), [321.5, 654.25]);
}

#[test]
fn run_prints_results_and_times_apart() {
    let done = Folder::with_matvec().run(&format!("run k.mlir {INPUTS}")).succeeds();
    assert!(done.out.contains("2xf32") && done.out.contains("654.25"), "{}", done.out);
    assert!(done.err.contains("compiled in") && done.err.contains("GFLOP/s"), "{}", done.err);
}

#[test]
fn bench_reports_its_times_as_json() {
    let done = Folder::with_matvec().run("bench k.mlir --json").succeeds();
    let report: serde_json::Value = serde_json::from_str(&done.out).unwrap();
    for key in ["compile_ms", "min_ms", "median_ms", "calls"] {
        assert!(report[key].as_f64().unwrap() > 0.0, "{key} in {report}");
    }
}

#[test]
fn build_writes_llvm_ir_and_assembly() {
    let folder = Folder::with_matvec();
    folder.run("build k.mlir --emit llvm -o k.ll").succeeds();
    assert!(std::fs::read_to_string(folder.path("k.ll")).unwrap().contains("@llvm.fmuladd"));
    assert!(folder.run("build k.mlir --emit asm").succeeds().out.contains("tw_function0:"));
    folder.run("build k.mlir --emit asm --cpu abacus").fails_with(&["`abacus`", "choose one of"]);
}

#[test]
fn a_syntax_error_shows_its_line() {
    let folder = Folder::with_matvec();
    folder.write("k.mlir", MATVEC.replace("return %z :", "return %z ;"));
    folder.run("run k.mlir").fails_with(&["k.mlir:3:", "error:", "return %z ; tensor<2xf32>"]);
}

#[test]
fn a_stale_handle_names_the_step_that_consumed_it() {
    let folder = Folder::with_matvec();
    let script = r#"module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matvec"]} in %root : (!transform.any_op) -> !transform.any_op
    %generic = transform.structured.generalize %op : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [2, 4] : !transform.any_op
    transform.yield
  }
}"#;
    folder.write("s.mlir", script);
    folder.run("run k.mlir --schedule s.mlir").fails_with(&[
        "s.mlir:5:5: error",
        "s.mlir:4:",
        "generalize",
    ]);
}

#[test]
fn inputs_that_do_not_fit_are_named_with_what_was_expected() {
    let folder = Folder::with_matvec();
    Array::new(&[2], &[1.0f64, 2.0]).unwrap().save(folder.path("wide.npy")).unwrap();
    for engine in ["jit", "interp"] {
        let run = |x: &str, y: &str| {
            folder
                .run(&format!("run k.mlir --engine {engine} --input a.npy --input {x} --input {y}"))
        };
        run("x.npy", "x.npy").fails_with(&["k.mlir:1:1: error", "tensor<2xf32>", "3xf32"]);
        run("x.npy", "wide.npy").fails_with(&["tensor<2xf32>", "2xf64"]);
        run("y.npy", "y.npy").fails_with(&["k.mlir:2:8: error", "input 2 is 2", "which is 3"]);
        run("x.npy", "absent.npy").fails_with(&["absent.npy"]);
    }
    folder.run("run k.mlir --input a.npy").fails_with(&["takes 3 inputs", "given 1"]);
}

#[test]
fn a_missing_llvm_says_what_to_install_and_spares_the_interpreter() {
    let (folder, environment) =
        (Folder::with_matvec(), [("TILEWRIGHT_LLVM", "no-such-library.so")]);
    folder.run_with("run k.mlir", &environment).fails_with(&[
        "libLLVM",
        "install",
        "--engine interp",
    ]);
    folder.run_with("run k.mlir --engine interp", &environment).succeeds();
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let folder = Folder::with_matvec();
    folder.save("z.npy", &[1], &[9.0]);
    folder
        .run("run k.mlir --input a.npy --input y.npy --input y.npy --output z.npy")
        .fails_with(&["error"]);
    assert_eq!(folder.load("z.npy"), [9.0]);
    folder.run(&format!("run k.mlir {INPUTS} --output absent/z.npy")).fails_with(&["absent/z.npy"]);
}

#[test]
fn wrong_usage_has_its_own_status() {
    assert_eq!(Folder::with_matvec().run("run k.mlir --threads 0").status, 2);
}

#[test]
fn the_first_example_runs() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/matmul.mlir");
    let folder = Folder::with_matvec();
    std::fs::copy(example, folder.path("matmul.mlir")).unwrap();
    assert!(folder.run("run matmul.mlir").succeeds().out.contains("1024x1024xf32"));
}

#[test]
fn bench_profiles_each_kernel() {
    let folder = Folder::with_matvec();
    let table = folder.run(&format!("bench k.mlir --profile {INPUTS} --output z.npy")).succeeds();
    assert!(
        table.out.contains("GFLOP/s  ops (line)") && table.out.contains("matvec (2)"),
        "{}",
        table.out
    );
    assert_eq!(folder.load("z.npy"), [321.5, 654.25]);
    let report = folder.run("bench k.mlir --profile --json").succeeds();
    let report: serde_json::Value = serde_json::from_str(&report.out).unwrap();
    assert_eq!(report["kernels"][0]["ops"][0]["name"], "linalg.matvec");
    folder.run("bench k.mlir --profile --engine interp").fails_with(&["only native code"]);
}

#[test]
fn a_failure_on_random_arguments_asks_for_real_ones() {
    let folder = Folder::with_matvec();
    folder.write(
        "lookup.mlir",
        "func.func @main(%table: tensor<1xf32>, %i: index) -> f32 {
           %x = tensor.extract %table[%i] : tensor<1xf32>
           return %x : f32
         }",
    );
    folder.run("bench lookup.mlir").fails_with(&["out of bounds", "give real ones with --input"]);
}

#[test]
fn named_arrays_go_to_the_parameters_of_their_names() {
    let folder = Folder::with_matvec();
    // An archive that we write calls its array `arr_0`.
    folder.write("k.mlir", MATVEC.replace("%x", "%arr_0"));
    for archive in ["x.npz", "x.safetensors"] {
        folder.save(archive, &[3], &[1.0, 10.0, 100.0]);
        let run = |inputs: &[&str]| {
            folder.run(&format!("run k.mlir --output z.npy --input {}", inputs.join(" --input ")))
        };
        for inputs in [[archive, "a.npy", "y.npy"], ["a.npy", "y.npy", archive]] {
            run(&inputs).succeeds();
            assert_eq!(folder.load("z.npy"), [321.5, 654.25]);
        }
        run(&[archive, "a.npy"]).fails_with(&["no input is given for `%y`"]);
        run(&["a.npy", archive, archive]).fails_with(&["two of the inputs", "`arr_0`"]);
        run(&[&format!("{archive}:arr_0"), "a.npy", "y.npy"]).fails_with(&["input 1", "3xf32"]);
    }
}

#[test]
fn arrays_with_other_names_go_in_order() {
    let folder = Folder::with_matvec();
    folder.save("x.npz", &[3], &[1.0, 10.0, 100.0]);
    folder.run("run k.mlir --input a.npy --input x.npz --input y.npy --output z.npy").succeeds();
    assert_eq!(folder.load("z.npy"), [321.5, 654.25]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_a_closed_pipe_is_none() {
    let folder = Folder::with_matvec();
    let lines = [
        "run k.mlir",
        "bench k.mlir --json",
        "build k.mlir --emit llvm",
        "check k.mlir",
        "explain k.mlir",
        "tune k.mlir --budget 0",
        "opt k.mlir",
        "--version",
    ];
    for line in lines {
        let run = |out: std::process::Stdio| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
            command.args(line.split(' ')).current_dir(folder.0.path()).stdout(out).output().unwrap()
        };
        let full = run(std::fs::File::create("/dev/full").unwrap().into());
        assert_eq!(full.status.code(), Some(1), "{line}");
        assert!(String::from_utf8_lossy(&full.stderr).contains("cannot write"), "{line}");
        let (_, unread) = std::io::pipe().unwrap();
        assert!(run(unread.into()).status.success(), "{line}");
    }
}

#[test]
fn a_partial_check_is_neither_a_pass_nor_a_failure() {
    let program = "func.func @main(%x: tensor<300000xf32>) -> tensor<300000xf32> {
      %y = linalg.negf ins(%x : tensor<300000xf32>) outs(%x : tensor<300000xf32>) -> tensor<300000xf32>
      return %y : tensor<300000xf32>
    }";
    let verdict = tilewright::Compiler::new().target("nvptx64").check(program, None).unwrap();
    assert!(verdict.is_partial() && !verdict.passed(), "{verdict}");
}
