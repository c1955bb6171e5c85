//! The command line of `opt`, and its answers to input at and past the limits.

use std::io::{Seek, Write};
use std::process::Command;
use tilewright_ir::limits::MAX_NESTING;

const SUM: &str = "func.func @f(%x: i32) -> (i32, i32) {
  %a = arith.addi %x, %x : i32
  %b = arith.addi %x, %x : i32
  return %a, %b : i32, i32
}";

/// The exit status, standard output and standard error.
fn opt(arguments: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    let done = Command::new(env!("CARGO_BIN_EXE_tilewright"))
        .arg("opt")
        .args(arguments)
        .stdin(stdin)
        .output()
        .unwrap();
    (
        done.status.code().expect("no signal"),
        String::from_utf8(done.stdout).unwrap(),
        String::from_utf8(done.stderr).unwrap(),
    )
}

#[track_caller]
fn assert_fails(status: i32, arguments: &[&str], input: impl AsRef<[u8]>, reason: &str) {
    let (found, output, errors) = opt(arguments, input);
    assert_eq!((found, output.as_str()), (status, ""), "{errors}");
    assert!(errors.contains(reason), "{errors}");
}

#[test]
fn a_pass_can_be_named_in_every_way_of_mlir_opt() {
    let pipeline = "builtin.module(func.func(cse, canonicalize{top-down=true}))";
    for arguments in [
        &["--cse"][..],
        &["-cse", "-"],
        &["--pass-pipeline", pipeline],
        &[&format!("-pass-pipeline={pipeline}")],
    ] {
        assert_eq!(opt(arguments, SUM).1.matches("arith.addi").count(), 1, "{arguments:?}");
    }
    assert_eq!(
        opt(&["-p", "builtin.module(builtin.module(cse))"], SUM).1.matches("arith.addi").count(),
        2
    );
}

#[test]
fn a_slip_is_answered_with_the_nearest_name() {
    assert_fails(2, &["--canonicalise"], SUM, "did you mean '--canonicalize'?");
    assert_fails(2, &["--pass-pipeline=builtin.module(csee)"], SUM, "did you mean 'cse'?");
    assert_fails(2, &["--transform-interpreter=entrypoint=a"], SUM, "did you mean 'entry-point'?");
    assert_fails(2, &["--pass-pipeline=cse"], SUM, "write 'builtin.module(cse)'");
    assert_fails(1, &[], SUM.replace("arith.addi", "arith.adddi"), "did you mean `arith.addi`?");
}

#[test]
fn an_output_file_is_replaced_only_by_a_whole_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.mlir");
    let arguments = ["--split-input-file", "-o", path.to_str().unwrap()];
    assert_eq!(opt(&arguments, SUM).0, 0);
    assert_fails(1, &arguments, "module {}\n// -----\nnonsense", "<stdin>:3:1: error:");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), opt(&[], SUM).1);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn diagnostics_must_match_their_comments_both_ways() {
    assert_eq!(
        opt(&["--verify-diagnostics"], "// expected-error-re @+1 {{op '{{n.*e}}' is}}\nnonsense").0,
        0
    );
    assert_fails(1, &["--verify-diagnostics"], "nonsense", "unexpected error");
    assert_fails(
        1,
        &["--verify-diagnostics"],
        "// expected-error {{is unknown}}\nnonsense",
        "was not produced",
    );
}

#[test]
fn bytecode_is_written_and_then_read_by_every_command() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sum.mlirbc");
    let path = file.to_str().unwrap();
    assert_eq!(opt(&["--emit-bytecode", "-o", path], SUM).0, 0);
    let bytes = std::fs::read(path).unwrap();
    assert_eq!(opt(&["--cse"], &bytes), opt(&["--cse"], SUM));
    let page = folder.path().join("page.html");
    for command in
        [&["run"][..], &["check"], &["layout", "check"], &["explain", "-o", page.to_str().unwrap()]]
    {
        let done = Command::new(env!("CARGO_BIN_EXE_tilewright"))
            .args(command)
            .arg(path)
            .output()
            .unwrap();
        assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    }
    assert_fails(1, &[], &bytes[..30], "<stdin>, at byte ");
    assert_fails(2, &["--emit-bytecode", "--emit-bytecode-version=7"], SUM, "are 0 to 6");
    assert_fails(2, &["--emit-bytecode", "--split-input-file"], SUM, "holds one program");
}

#[cfg(unix)]
#[test]
fn a_mapped_file_can_be_rewritten_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] =
        ["file", "link"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let hex = "0123456789ABCDEF".repeat(1 << 17);
    let text = format!(
        "module attributes {{t.a = dense<\"0x{hex}\"> : tensor<{}xi8>}} {{}}",
        hex.len() / 2
    );
    assert_eq!(opt(&["--emit-bytecode", "-o", &file], text).0, 0);
    std::os::unix::fs::symlink(&file, &link).unwrap();
    assert_eq!(opt(&[&file, "-o", &link], "").0, 0);
    assert!(std::fs::read_to_string(&file).unwrap().contains(&hex));
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), middle.into(), close.repeat(depth)].concat()
}

fn with_attribute(value: String) -> String {
    format!("module attributes {{demo.value = {value}}} {{}}")
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    let texts: [fn(usize) -> String; 5] = [
        |depth| {
            format!(
                "func.func @f(%c: i1, %m: memref<i1>) {{ {} return }}",
                nested("scf.if %c {", "memref.store %c, %m[] : memref<i1>", "}", depth)
            )
        },
        |depth| with_attribute(nested("[", "1", "]", depth)),
        |depth| with_attribute(nested("tuple<", "i1", ">", depth)),
        |depth| {
            with_attribute(format!(
                "affine_map<(d) -> ({})>",
                nested("(", "d", " + 1) floordiv 2", depth / 2)
                    .replace('(', "((")
                    .replace(')', "))")
            ))
        },
        |depth| with_attribute(format!("loc({})", nested("\"name\"(", "unknown", ")", depth))),
    ];
    for text in texts {
        assert_eq!(opt(&["--canonicalize", "--cse"], text(MAX_NESTING - 10)).0, 0);
        assert_fails(1, &[], text(100_000), "which is the limit");
    }
}

#[test]
fn aliases_cannot_multiply_or_nest_without_bound() {
    let chain = |length: usize, body: fn(usize) -> String| {
        (1..length).fold("#a0 = 1\n".to_string(), |text, at| {
            text + &format!("#a{at} = {}\n", body(at - 1))
        })
    };
    assert_fails(
        1,
        &[],
        chain(100, |earlier| format!("[#a{earlier}, #a{earlier}]")),
        "the aliases expand to over",
    );
    assert_fails(1, &[], chain(1000, |earlier| format!("[#a{earlier}]")), "nested more than");
    assert_fails(
        1,
        &[],
        with_attribute(format!("affine_map<(d) -> (d{})>", " + d mod 2".repeat(100_000))),
        "operators",
    );
}

#[test]
fn a_splat_is_never_expanded() {
    let ty = "tensor<1000000x1000000xf32>";
    let text = format!(
        "func.func @f() -> {ty} {{ %a = arith.constant dense<1.5> : {ty} %b = arith.addf %a, %a : {ty} return %b : {ty} }}"
    );
    assert!(opt(&["--canonicalize"], text).1.contains("dense<3.000000e+00>"));
}
