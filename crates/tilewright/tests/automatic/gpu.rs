//! The automatic GPU schedule on the random programs. With `GPU_ENGINE=cuda` their PTX runs too.

use super::{check_all, networks, program};
use tilewright_driver::{Emit, Engine, Options, Text, build};

/// The interpreter follows every thread, so it gets only programs whose tensors are this small.
const MAX_ELEMENTS: usize = 3000;

fn check(_: u64, text: &Text) -> Result<String, String> {
    let on_device = std::env::var("GPU_ENGINE").is_ok_and(|engine| engine == "cuda");
    let engine = if on_device { Engine::Cuda } else { Engine::Interp };
    let options = Options { engine, target: Some("nvptx64".into()), ..Options::default() };
    let mut warnings = String::new();
    let ptx = build(text.clone(), &options, Emit::Asm, &mut |warning| warnings += warning);
    let ptx = String::from_utf8(ptx.map_err(|error| error.to_string())?).unwrap();
    let verdict = tilewright_inspect::check(text.clone(), &options, |_| Ok(None), &mut |_| ());
    match verdict.map_err(|error| error.to_string())? {
        verdict if verdict.status == tilewright_inspect::Status::Passed && warnings.is_empty() => {
            Ok(ptx)
        }
        verdict => Err(format!("{verdict}\n{warnings}")),
    }
}

/// The first program from `seed` on that is small, has static sizes and needs no C library.
fn suitable(program: fn(u64) -> String, seed: u64) -> String {
    let shape = regex::Regex::new(r"tensor<((?:\d+x)+)").unwrap();
    let elements = |sizes: &str| {
        sizes.split_terminator('x').map(|size| size.parse::<usize>().unwrap()).product::<usize>()
    };
    let mut texts =
        (1000 * seed..).map(|seed| program(seed).replace("tensor<?xi8>", "tensor<1xi8>"));
    texts
        .find(|text| {
            !(text.contains('?') || text.contains("f64") && text.contains("math."))
                && shape.captures_iter(text).all(|found| elements(&found[1]) <= MAX_ELEMENTS)
        })
        .unwrap()
}

#[test]
fn gpu_schedules_keep_results() {
    let graphs = check_all(|seed| suitable(program, seed), check, "0..6");
    let networks = check_all(|seed| suitable(networks::program, seed), check, "0..3");
    assert!(graphs.iter().chain(&networks).all(|ptx| ptx.contains(".entry")));
}
