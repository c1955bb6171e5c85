//! The inlined math functions against `f64`, in units of the last place of an `f32`.
//!
//! `TILEWRIGHT_MATH_STEP=1 cargo test --release --test math -- --nocapture` tries every `f32`.

use tilewright::{Array, Compiler, Kernel};

const SPECIAL: [f32; 16] = [
    0.0,
    1.0,
    2.0,
    3.0,
    0.5,
    4.1,
    10.0,
    88.7,
    88.8,
    103.9,
    1e-45,
    1e-39,
    16777217.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

fn kernel(op: &str) -> Kernel {
    let text = format!(
        "!t = tensor<?xf32>
         func.func @main(%x: !t, %y: !t) -> !t {{
           %z = linalg.map ins(%x, %y : !t, !t) outs(%x : !t) (%a: f32, %b: f32, %out: f32) {{
             %c = {op} : f32
             linalg.yield %c : f32
           }}
           return %z : !t
         }}"
    );
    Compiler::new().compile(&text).unwrap()
}

fn ulps(found: f32, exact: f64) -> f64 {
    let rounded = exact as f32;
    if !rounded.is_finite() || !found.is_finite() || exact == 0.0 {
        let same = found.to_bits() == rounded.to_bits() || (found.is_nan() && exact.is_nan());
        return if same { 0.0 } else { f64::INFINITY };
    }
    let exponent = exact.abs().log2().floor().max(-126.0);
    (f64::from(found) - exact).abs() / (exponent - 23.0).exp2()
}

fn worst(kernel: &Kernel, exact: fn(f64, f64) -> f64, pairs: &[(f32, f32)]) -> (f64, f32, f32) {
    let (x, y): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let results = kernel
        .call(&mut [x, y].map(|values| Array::new(&[pairs.len()], &values).unwrap()))
        .unwrap();
    let each = results[0].values::<f32>().unwrap().iter().zip(pairs);
    let errors = each.map(|(&found, &(x, y))| (ulps(found, exact(x.into(), y.into())), x, y));
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn check(op: &str, exact: fn(f64, f64) -> f64, limit: f64) {
    let step = std::env::var("TILEWRIGHT_MATH_STEP").map_or(20011, |step| step.parse().unwrap());
    let (kernel, signed) = (kernel(op), [SPECIAL, SPECIAL.map(|x| -x)].concat());
    let special: Vec<_> =
        signed.iter().flat_map(|&x| signed.iter().map(move |&y| (x, y))).collect();
    let mut error = worst(&kernel, exact, &special);
    for high in 0..=u8::MAX {
        let patterns = (0..1 << 24).step_by(step).map(|low| u32::from(high) << 24 | low);
        let pairs: Vec<_> = patterns
            .map(|bits| (f32::from_bits(bits), (bits % 1999) as f32 / 125.0 - 8.0))
            .collect();
        error = std::cmp::max_by(error, worst(&kernel, exact, &pairs), |a, b| a.0.total_cmp(&b.0));
    }
    println!("{op}: at most {:.2} ULP, at {:e}, {:e}", error.0, error.1, error.2);
    assert!(error.0 <= limit, "{op}: {error:?}");
}

#[test]
fn exp() {
    check("math.exp %a", |x, _| x.exp(), 1.5);
}

#[test]
fn log() {
    check("math.log %a", |x, _| x.ln(), 1.5);
}

#[test]
fn tanh() {
    check("math.tanh %a", |x, _| x.tanh(), 7.0);
}

#[test]
fn erf() {
    check("math.erf %a", |x, _| libm::erf(x), 8.0);
}

#[test]
fn pow() {
    check("math.powf %a, %b", f64::powf, 1.0);
}
