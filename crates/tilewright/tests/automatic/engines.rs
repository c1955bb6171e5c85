//! Compiled code gives the interpreter's results, and refuses the calls that it refuses.
//!
//! Each kernel is called several times, so that a result which holds data of an earlier call shows.

use super::check_all;
use super::whole::{self, Parameter, Role};
use fastrand::Rng;
use tilewright_driver::{Engine, Kernel, Options, Schedule, Text, compile};
use tilewright_runtime::{Array, Element, Tolerance};

const BAD_CALLS: usize = 8;
const SPECIAL_FLOATS: [f64; 4] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
const REFUSED: &str = "refused\n";
const ANSWERED: &str = "answered\n";

/// Small whole numbers, so that sums are exact in any order.
fn array(rng: &mut Rng, element: Element, parameter: &Parameter, special_share: f32) -> Array {
    let entry = |_| match parameter.role {
        Role::Number(number) => number as u64,
        Role::Indices { bound } => rng.u64(..bound),
        Role::Data if rng.f32() >= special_share => match element.is_float() {
            true => element.encode(rng.i8(-3..=3).into()),
            false => rng.i64(-3..=3) as u64,
        },
        Role::Data if element.is_float() => element.encode(SPECIAL_FLOATS[rng.usize(..4)]),
        // The least or the greatest integer.
        Role::Data => (1 << (8 * element.size() - 1)) - rng.u64(..2),
    };
    Array::from_fn(element, &parameter.shape, entry).unwrap()
}

fn arguments(
    rng: &mut Rng,
    kernel: &Kernel,
    parameters: &[Parameter],
    special_share: f32,
) -> Vec<Array> {
    let made = parameters.iter().enumerate().map(|(at, parameter)| {
        array(rng, kernel.signature.element(at).unwrap(), parameter, special_share)
    });
    made.collect()
}

/// Arguments of which one has another size, another number or a stray index. The program may still
/// take them.
fn spoilt_arguments(rng: &mut Rng, kernel: &Kernel, parameters: &[Parameter]) -> Vec<Array> {
    let mut parameters = parameters.to_vec();
    let at = rng.usize(..parameters.len());
    let parameter = &mut parameters[at];
    let open_dims: Vec<_> =
        (0..parameter.shape.len()).filter(|&dim| parameter.is_open[dim]).collect();
    let mut stray = None;
    match (parameter.role, rng.choice(open_dims)) {
        (Role::Number(number), _) => {
            parameter.role = Role::Number(number + [-9, -1, 1, 9][rng.usize(..4)])
        }
        (Role::Indices { bound }, _) => stray = Some([bound, u64::MAX, 1 << 62][rng.usize(..3)]),
        (Role::Data, Some(dim)) => {
            let size = parameter.shape[dim];
            parameter.shape[dim] = [0, size - 1, size + 1, 2 * size][rng.usize(..4)];
        }
        (Role::Data, None) => {}
    }
    let mut arrays = arguments(rng, kernel, &parameters, 0.0);
    if let Some(index) = stray {
        let position = rng.usize(..arrays[at].len());
        arrays[at].set(position, index);
    }
    arrays
}

fn call(kernel: &Kernel, arguments: &[Array]) -> Result<Vec<Array>, String> {
    let mut results = Vec::new();
    kernel.call(&mut arguments.to_vec(), &mut results).map_err(|error| error.to_string())?;
    Ok(results)
}

fn compare(
    expected: &Result<Vec<Array>, String>,
    found: Result<Vec<Array>, String>,
) -> Result<(), String> {
    match (expected, found) {
        (Err(_), Err(_)) => Ok(()),
        (Err(refusal), Ok(_)) => Err(format!("only the interpreter refuses: {refusal}")),
        (Ok(_), Err(refusal)) => Err(format!("only compiled code refuses: {refusal}")),
        (Ok(expected), Ok(found)) => {
            expected.iter().zip(found).enumerate().try_for_each(|(at, (expected, found))| {
                let difference = found.difference(expected, Tolerance::of(expected.element()));
                difference.map_or(Ok(()), |difference| Err(format!("result {at}: {difference}")))
            })
        }
    }
}

/// Gives a line for each call, which says how it ended.
fn check(seed: u64, text: &Text) -> Result<String, String> {
    let (parameters, mut rng) = (whole::Program::new(seed).parameters, Rng::with_seed(seed));
    let threads = Some(rng.usize(1..4));
    let kernel = |engine, schedule| {
        let (options, mut warnings) =
            (Options { engine, schedule, threads, ..Options::default() }, String::new());
        let kernel = compile(text.clone(), &options, &mut |warning| warnings += warning);
        match warnings.contains("automatic schedule failed") {
            true => Err(warnings),
            false => kernel.map_err(|error| error.to_string()),
        }
    };
    let interpreted = kernel(Engine::Interp, Schedule::None)?;
    let compiled = [
        ("none", kernel(Engine::Jit, Schedule::None)?),
        ("auto", kernel(Engine::Jit, Schedule::Auto)?),
    ];

    let mut calls =
        Vec::from([0.0, 0.03].map(|share| arguments(&mut rng, &interpreted, &parameters, share)));
    call(&interpreted, &calls[0]).map_err(|refusal| format!("the program is wrong: {refusal}"))?;
    calls.extend((0..BAD_CALLS).map(|_| spoilt_arguments(&mut rng, &interpreted, &parameters)));
    calls.push(arguments(&mut rng, &interpreted, &parameters, 0.0));
    let mut log = String::new();
    for arguments in &calls {
        let expected = call(&interpreted, arguments);
        for (schedule, kernel) in &compiled {
            compare(&expected, call(kernel, arguments)).map_err(|why| {
                let describe = |array: &Array| match array.shape() {
                    [] => (array.get(0) as i64).to_string(),
                    _ => array.type_name(),
                };
                let given: Vec<_> = arguments.iter().map(describe).collect();
                format!("under the schedule `{schedule}`, with {given:?}, {why}")
            })?;
        }
        log += if expected.is_ok() { ANSWERED } else { REFUSED };
    }
    Ok(log)
}

#[test]
fn the_engines_agree_on_whole_programs() {
    let log = check_all(|seed| whole::Program::new(seed).text(), check, "0..40").concat();
    let [answered, refused] = [ANSWERED, REFUSED].map(|outcome| log.matches(outcome).count());
    println!("{answered} calls were answered, and {refused} refused");
    assert!(10 * refused > answered);
}
