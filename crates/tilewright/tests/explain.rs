//! Each kind of finding, with a schedule that earns it, and the same with the fix that it offers.

use tilewright::{Compiler, Engine, Explanation, Schedule};

fn matmul(m: &str, n: &str, k: &str) -> String {
    let (a, b, c) = (
        format!("tensor<{m}x{k}xf32>"),
        format!("tensor<{k}x{n}xf32>"),
        format!("tensor<{m}x{n}xf32>"),
    );
    format!(
        "func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
           %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
           return %r : {c}
         }}"
    )
}

/// A script whose steps pass on `%op`. A line is `tile`, `forall` or `vectorize` with its sizes, or a whole step.
fn script(steps: &[&str]) -> Schedule {
    let mut body =
        "%op0 = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op\n"
            .to_owned();
    let mut last = 0;
    for step in steps {
        let (old, new) = (format!("%op{last}"), format!("%op{}", last + 1));
        let line = match step.split_once(' ').unwrap() {
            ("tile", sizes) => {
                let loops =
                    sizes.trim_matches(['[', ']']).split(", ").filter(|&size| size != "0").count();
                let types = ", !op".repeat(loops);
                format!(
                    "%new, %loops{last}:{loops} = transform.structured.tile_using_for %op tile_sizes {sizes} : (!op) -> (!op{types})"
                )
            }
            ("forall", sizes) => {
                format!(
                    "%new, %loops{last} = transform.structured.tile_using_forall %op tile_sizes {sizes} : (!op) -> (!op, !op)"
                )
            }
            ("vectorize", sizes) => {
                format!("transform.structured.vectorize %op vector_sizes {sizes} : !op")
            }
            _ => (*step).to_owned(),
        };
        last += usize::from(line.contains("%new"));
        body += &(line.replace("%op", &old).replace("%new", &new) + "\n");
    }
    Schedule::Script(format!(
        "!op = !transform.any_op
         module attributes {{transform.with_named_sequence}} {{
           transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{\n{body}transform.yield
         }} }}"
    ))
}

/// For 16 registers of 8 lanes and 4 threads, on whatever machine this runs.
fn explain(program: &str, schedule: Schedule) -> Explanation {
    let compiler = Compiler::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3").threads(4);
    compiler.schedule(schedule).explain(program).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_earned(program: &str, steps: &[&str], kind: &str, words: &[&str]) {
    let explanation = explain(program, script(steps));
    let found = explanation.findings().into_iter().find(|finding| finding.kind == kind);
    let text = found.map_or(String::new(), |finding| finding.message + &finding.fix);
    assert!(words.iter().all(|words| text.contains(words)), "{explanation}");
}

#[track_caller]
fn assert_fixed(program: &str, steps: &[&str], kind: &str) {
    let explanation = explain(program, script(steps));
    assert!(explanation.findings().iter().all(|finding| finding.kind != kind), "{explanation}");
}

const KERNEL: [&str; 2] = ["tile [6, 16, 1]", "vectorize [6, 16, 1]"];

#[test]
fn scalar_op() {
    let program = matmul("96", "96", "96");
    let fix = "`tile_using_for tile_sizes [6, 16, 1]`, then `vectorize vector_sizes [6, 16, 1]`";
    assert_earned(
        &program,
        &["tile [24]"],
        "scalar op",
        &["`linalg.matmul`", "no step vectorizes it", fix],
    );
    assert_fixed(&program, &[&["tile [24]"], &KERNEL[..]].concat(), "scalar op");
}

#[test]
fn scalar_op_that_vectorize_would_refuse() {
    let program = "func.func @main(%x: tensor<64x64xf32>, %y: tensor<127xf32>) -> tensor<64x64xf32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + j)>, affine_map<(i, j) -> (i, j)>],
                           iterator_types = [\"parallel\", \"parallel\"]}
          ins(%y : tensor<127xf32>) outs(%x : tensor<64x64xf32>) {
        ^bb0(%a: f32, %b: f32):
          %sum = arith.addf %a, %b : f32
          linalg.yield %sum : f32
      } -> tensor<64x64xf32>
      return %r : tensor<64x64xf32>
    }";
    assert_earned(
        program,
        &[],
        "scalar op",
        &["would refuse it", "(d0 + d1)", "[1, 16]`, then `transform.tw.vectorize`"],
    );
    assert_fixed(program, &["tile [1, 16]", "transform.tw.vectorize %op : !op"], "scalar op");
}

#[test]
fn copy_in_a_loop() {
    let program = matmul("96", "64", "256");
    let pad = "%new, %pad, %back = transform.structured.pad %op {padding_dimensions = [1], nofold_flags = [0, 1, 0], \
               copy_back_op = \"none\"} : (!op) -> (!op, !op, !op)";
    let hoist = "%hoisted = transform.structured.hoist_pad %pad by 1 loops : (!op) -> !op";
    let steps =
        |middle: &[&'static str]| [&["tile [0, 16]", "tile [6]", pad], middle, &KERNEL].concat();
    assert_earned(
        &program,
        &steps(&[]),
        "copy in a loop",
        &["16 KiB of `%b` are copied 64 times", "`hoist_pad by 1 loops`"],
    );
    assert_fixed(&program, &steps(&[hoist]), "copy in a loop");
}

#[test]
fn allocation_in_a_loop() {
    let program = "!m = tensor<4096x?xf32>
    func.func @main(%x: !m, %y: !m) -> !m {
      %one = arith.constant 1 : index
      %width = tensor.dim %x, %one : !m
      %blank = tensor.empty(%width) : !m
      %t = linalg.square ins(%x : !m) outs(%blank : !m) -> !m
      %r = linalg.add ins(%t, %x : !m, !m) outs(%y : !m) -> !m
      return %r : !m
    }";
    // A sequential loop would allocate only once.
    let fuse = |sizes: &str| {
        format!(
            "%square, %add = transform.split_handle %op : (!op) -> (!op, !op)
             %tile, %loop = transform.structured.fuse %add tile_sizes {sizes} {{use_forall}} : (!op) -> (!op, !op)
             %new = transform.structured.match interface{{LinalgOp}} in %loop : (!op) -> !op"
        )
    };
    let kernel = ["tile [1, 16]", "vectorize [1, 16]"];
    let words = ["no constant bound", "tile each of its dynamic dimensions by a constant"];
    assert_earned(program, &[&fuse("[1]"), kernel[0], kernel[1]], "allocation in a loop", &words);
    assert_fixed(program, &[&fuse("[1, 256]"), kernel[0], kernel[1]], "allocation in a loop");
}

#[test]
fn mask_in_the_hot_loop() {
    let program = matmul("96", "?", "96");
    let masked = ["tile [6, 12, 1]", "vectorize [6, 16, 1]"];
    assert_earned(&program, &masked, "mask in the hot loop", &["in each trip", "multiple of 8"]);
    assert_fixed(&program, &KERNEL, "mask in the hot loop");
}

#[test]
fn register_spill() {
    let program = matmul("96", "128", "96");
    let words = [
        "needs 192 vector registers besides those for its operands, and there are 16",
        "at most 6 rows and 16 columns",
    ];
    assert_earned(
        &program,
        &["tile [24, 64, 1]", "vectorize [24, 64, 1]"],
        "register spill",
        &words,
    );
    assert_fixed(&program, &KERNEL, "register spill");
    // Lowering splits a tile of this size by itself.
    assert_fixed(&program, &["tile [6, 64, 1]", "vectorize [6, 64, 1]"], "register spill");
}

#[test]
fn working_set_beyond_the_cache() {
    let (program, kind) = (matmul("1536", "4096", "1024"), "working set beyond the cache");
    assert_earned(&program, &KERNEL, kind, &["loop i", "the same 16 MiB of `%b`"]);
    // The panel's width follows the machine's cache.
    let findings = explain(&program, script(&KERNEL)).findings();
    let fix = &findings.iter().find(|finding| finding.kind == kind).unwrap().fix;
    let sizes = fix.split('`').nth(1).unwrap().strip_prefix("tile_sizes ").unwrap();
    assert_fixed(&program, &[&format!("tile {sizes}"), KERNEL[0], KERNEL[1]], kind);
}

#[test]
fn idle_threads() {
    let (program, kind) = (matmul("192", "192", "192"), "idle threads");
    assert_earned(
        &program,
        &KERNEL,
        kind,
        &["1 of 4 threads", "`tile_using_forall tile_sizes [12]`"],
    );
    assert_earned(&program, &["forall [96]", KERNEL[0], KERNEL[1]], kind, &["2 trips", "50% busy"]);
    assert_fixed(&program, &["forall [12]", KERNEL[0], KERNEL[1]], kind);
}

#[test]
fn findings_are_ranked_and_the_outline_is_short() {
    let program = matmul("1024", "1024", "1024");
    let kinds: Vec<_> =
        explain(&program, Schedule::None).findings().iter().map(|finding| finding.kind).collect();
    assert_eq!(kinds[..2], ["scalar op", "idle threads"]);
    let outline =
        explain(&program, script(&["forall [0, 64]", KERNEL[0], KERNEL[1]])).outline().to_owned();
    let lines: Vec<String> =
        outline.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "@main:",
        "parallel for i in 0..16: # 16 trips, on 4 of 4 thread(s)",
        "for j in 0..1024 step 6: # 171 trips",
        "for k in 0..64 step 16: # 4 trips",
        "for l in 0..1024: # 1024 trips",
        "%r = matmul(%a, %b) # vector 6x16x1xf32, masked, line 2",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn the_automatic_schedule_earns_nothing() {
    let explanation = explain(&matmul("512", "512", "512"), Schedule::Auto);
    assert!(explanation.findings().is_empty(), "{explanation}");
}

#[test]
fn what_is_dead_or_computed_ahead_earns_nothing() {
    let program = "!m = tensor<64x64xf32>
    func.func @main(%x: !m) -> !m {
      %weights = arith.constant dense<\"0xBYTES\"> : !m
      %blank = tensor.empty() : !m
      %dead = linalg.matmul ins(%x, %x : !m, !m) outs(%x : !m) -> !m
      %ahead = linalg.matmul ins(%weights, %weights : !m, !m) outs(%weights : !m) -> !m
      %sum = linalg.add ins(%x, %ahead : !m, !m) outs(%blank : !m) -> !m
      return %sum : !m
    }";
    let bytes: String = (0..64 * 64).map(|at| format!("{:02X}00803F", at % 251)).collect();
    let explanation = explain(&program.replace("BYTES", &bytes), Schedule::Auto);
    assert!(
        explanation.findings().is_empty() && !explanation.outline().contains("matmul"),
        "{explanation}"
    );
}

#[test]
fn only_compiled_code_for_a_cpu_is_explained() {
    for engine in [Engine::Interp, Engine::Cuda] {
        let refusal = Compiler::new().engine(engine).explain(&matmul("4", "4", "4")).err().unwrap();
        assert!(refusal.to_string().contains("needs the `jit` engine"), "{refusal}");
    }
}

#[test]
fn the_page_has_each_step_and_keeps_text_as_text() {
    let program = matmul("24", "32", "8").replace("@main", "@\"<img src=x>\"");
    let steps = ["transform.annotate %op \"</pre><script>\" : !op", KERNEL[0], KERNEL[1]];
    let page =
        Compiler::new().schedule(script(&steps)).explain(&program).unwrap().html(None).unwrap();
    assert_eq!(
        (page.matches("role=\"tabpanel\"").count(), page.matches("<script>").count()),
        (5, 1)
    );
    assert!(!page.contains("<img") && !page.contains("not timed"));
    for words in [
        "cuts 24x32x8 along d0, d1, d2 into 64 tiles of 6x16x1",
        "%loops0#2",
        "GFLOP/s",
        "instructions.",
    ] {
        assert!(page.contains(words), "{words}");
    }
}

#[test]
fn a_kernel_far_below_its_roof_is_told_why() {
    let kind = "far below the roofline";
    let thin = ["tile [1, 2, 1]", "vectorize [1, 2, 1]"];
    assert_earned(&matmul("96", "96", "96"), &thin, kind, &["its arithmetic", "`--schedule auto`"]);
    assert_fixed(&matmul("96", "96", "96"), &KERNEL, kind);

    let dividing = "!v = tensor<4096xi32>
    func.func @main(%x: !v, %y: !v) -> !v {
      %r = linalg.div ins(%x, %y : !v, !v) outs(%y : !v) -> !v
      return %r : !v
    }";
    let text = explain(dividing, Schedule::Auto).to_string();
    assert!(text.contains("integer divisions") && text.contains("none is known"), "{text}");
}

#[test]
fn gathers_are_counted() {
    let program = "func.func @main(%table: tensor<999xf32>, %at: tensor<9999xi16>, %y: tensor<9999xf32>) -> tensor<9999xf32> {
      %r = linalg.map ins(%at : tensor<9999xi16>) outs(%y : tensor<9999xf32>) (%i: i16, %unused: f32) {
        %index = arith.index_cast %i : i16 to index
        %x = tensor.extract %table[%index] : tensor<999xf32>
        linalg.yield %x : f32
      }
      return %r : tensor<9999xf32>
    }";
    let text = explain(program, Schedule::Auto).to_string();
    assert!(text.contains("goes into gathers"), "{text}");
}

#[test]
fn a_finding_names_the_op_that_was_written() {
    let explanation = explain(&matmul("?", "?", "?"), Schedule::None);
    let findings = explanation.findings();
    assert!(findings.len() > 1, "{explanation}");
    assert!(
        findings.iter().all(|found| found.message.contains("`linalg.matmul`")),
        "{explanation}"
    );
}

#[test]
fn sizes_that_would_not_help_are_not_offered() {
    let program = "!m = memref<256x256xf32, strided<[1, 256]>>
    func.func @main(%x: !m, %y: !m) {
      linalg.add ins(%x, %y : !m, !m) outs(%y : !m)
      return
    }";
    assert_earned(program, &[], "scalar op", &["were tried, and are refused or no faster"]);
    let along_memory = program.replace(", strided<[1, 256]>", "");
    assert_earned(&along_memory, &[], "scalar op", &["`tile_using_for tile_sizes [1, 16]`"]);
}

#[test]
fn a_missed_dot_product() {
    let kind = "no dot product";
    let narrow = |m: &str, k: &str| {
        let program = matmul(m, "96", k).replace("f32", "i8");
        program.replace(&format!("<{m}x96xi8>"), &format!("<{m}x96xi32>"))
    };
    let reason = |program: &str| {
        let findings = explain(program, Schedule::Auto).findings();
        findings.into_iter().find(|finding| finding.kind == kind).map(|finding| finding.message)
    };
    let words = ["`i8` by `i8`", "no step asks for it", "`transform.tw.dot_products %op s16`"];
    assert_earned(&narrow("48", "64"), &KERNEL, kind, &words);
    let pack = "transform.tw.dot_products %op s16 : !op";
    assert_fixed(&narrow("48", "64"), &[pack], kind);
    assert_eq!(reason(&narrow("48", "64")), None);
    let one_row = narrow("1", "64");
    let words = ["read too seldom", "a multiple of 2 terms"];
    assert_earned(&one_row, &["tile [1, 16, 1]", "vectorize [1, 16, 1]"], kind, &words);
    assert_fixed(&one_row, &["tile [1, 16, 4]", "vectorize [1, 16, 4]"], kind);
    let wide = narrow("48", "64").replace("i32", "i64");
    assert!(reason(&wide).unwrap().contains("sums in `i64`"));
    assert_fixed(&matmul("48", "96", "64"), &KERNEL, kind);
}
