//! The math functions of compiled code against the C library's `f64`, in units of the last place.
//!
//! `TILEWRIGHT_MATH_POINTS=600000 cargo test --test math -- --nocapture` measures what
//! `docs/numerics.md` lists.

use std::f64::consts::FRAC_PI_2;
use tilewright::{Array, Compiler, Kernel, Scalar, Schedule};

#[rustfmt::skip]
const SPECIAL: [f64; 36] = [
    0.0, 0.5, 1.0, 2.0, 3.0, 4.1, 10.0, 27.0, 88.7, 88.8, 89.4, 89.5, 103.9, 128.0, 149.0, 709.7, 709.8,
    710.4, 710.5, 745.0, 1024.0, 1074.0, 16777217.0, 1e22, 1e-45, 1e-39, 1e-310, 5e-324,
    // Of all `f32` and of all `f64`, these are nearest to a multiple of pi / 2.
    7.729178919452902e28, 5.319372648326541e255,
    1.0 - f64::EPSILON, 1.0 + f64::EPSILON, f32::MAX as f64, f64::MAX, f64::INFINITY, f64::NAN,
];

trait Float: Scalar + Copy + Into<f64> {
    const NAME: &str;
    const FRACTION_BITS: f64;
    const LEAST_EXPONENT: f64;

    fn near(x: f64) -> Self;
    fn any(random: &mut fastrand::Rng) -> Self;
}

impl Float for f32 {
    const NAME: &str = "f32";
    const FRACTION_BITS: f64 = 23.0;
    const LEAST_EXPONENT: f64 = -126.0;

    fn near(x: f64) -> Self {
        x as Self
    }

    fn any(random: &mut fastrand::Rng) -> Self {
        Self::from_bits(random.u32(..))
    }
}

impl Float for f64 {
    const NAME: &str = "f64";
    const FRACTION_BITS: f64 = 52.0;
    const LEAST_EXPONENT: f64 = -1022.0;

    fn near(x: f64) -> Self {
        x
    }

    fn any(random: &mut fastrand::Rng) -> Self {
        Self::from_bits(random.u64(..))
    }
}

/// `body` computes `%c` from `%a` and `%b`, which have the type `!e`.
fn kernel<T: Float>(body: &str, compiler: Compiler) -> Kernel {
    let text = format!(
        "!e = {}
         !t = tensor<?x!e>
         func.func @main(%x: !t, %y: !t) -> !t {{
           %z = linalg.map ins(%x, %y : !t, !t) outs(%x : !t) (%a: !e, %b: !e, %out: !e) {{
             {body}
             linalg.yield %c : !e
           }}
           return %z : !t
         }}",
        T::NAME
    );
    compiler.threads(1).compile(&text).unwrap()
}

fn call<T: Float>(kernel: &Kernel, pairs: &[(T, T)]) -> Vec<f64> {
    let (x, y): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let mut arguments = [x, y].map(|values| Array::new(&[pairs.len()], &values).unwrap());
    let results = kernel.call(&mut arguments).unwrap();
    results[0].values::<T>().unwrap().iter().map(|&result| result.into()).collect()
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

fn ulps<T: Float>(found: f64, exact: f64) -> f64 {
    let rounded: f64 = T::near(exact).into();
    // Only a result that underflows may miss zero by a unit.
    let is_plain_zero = exact == 0.0 && found.abs() != f64::from_bits(1);
    if !rounded.is_finite() || !found.is_finite() || is_plain_zero {
        return if is_same(found, rounded) { 0.0 } else { f64::INFINITY };
    }
    let exponent = f64::from(libm::ilogb(exact)).max(T::LEAST_EXPONENT);
    (found - exact).abs() / (exponent - T::FRACTION_BITS).exp2()
}

/// Every pair of special values, and then points from each range where some function is hard.
fn points<T: Float>() -> Vec<(T, T)> {
    let count =
        std::env::var("TILEWRIGHT_MATH_POINTS").map_or(12_000, |text| text.parse().unwrap());
    let signed: Vec<_> = SPECIAL.iter().flat_map(|&x| [T::near(x), T::near(-x)]).collect();
    let mut pairs: Vec<_> =
        signed.iter().flat_map(|&x| signed.iter().map(move |&y| (x, y))).collect();
    let random = &mut fastrand::Rng::with_seed(1);
    for number in 0..count {
        let [u, v] = [(); 2].map(|()| 2.0 * random.f64() - 1.0);
        let (x, y) = match number % 6 {
            0 => (T::any(random).into(), T::any(random).into()),
            1 => (T::any(random).into(), v),
            2 => (u, 8.0 * v),
            3 => (u * f64::from(1 << random.u32(..12)), (40.0 * v).round()),
            4 => ((u * 2f64.powi(random.i32(0..44))).round() * FRAC_PI_2, v),
            _ => {
                let step = u * 2f64.powi(-random.i32(0..30));
                (1.0 + step, -T::LEAST_EXPONENT * v / step.ln_1p().abs() / 1.4)
            }
        };
        pairs.push((T::near(x), T::near(y)));
    }
    pairs
}

/// The oldest CPU has no fused multiply-add, and may be off by one unit more.
fn check<T: Float>(body: &str, exact: fn(f64, f64) -> f64, limit: f64) {
    let (pairs, vectorized) = (points::<T>(), kernel::<T>(body, Compiler::new()));
    let found = call(&vectorized, &pairs);
    let worst = |found: &[f64]| {
        let error = |(&found, &(x, y)): (&f64, &(T, T))| {
            (ulps::<T>(found, exact(x.into(), y.into())), x.into(), y.into())
        };
        let errors = found.iter().zip(&pairs).map(error);
        errors.max_by(|a: &(f64, f64, f64), b| a.0.total_cmp(&b.0)).unwrap()
    };
    let error = worst(&found);
    println!("{body}, {}: at most {:.2} ULP, at {:e}, {:e}", T::NAME, error.0, error.1, error.2);
    assert!(error.0 <= limit, "{body}, {}: {error:?}", T::NAME);

    let scalars = call(&kernel::<T>(body, Compiler::new().schedule(Schedule::None)), &pairs);
    let differs = found.iter().zip(&scalars).position(|(&a, &b)| !is_same(a, b));
    assert_eq!(differs, None, "{body}, {}: scalars and vectors differ", T::NAME);
    if cfg!(target_arch = "x86_64") {
        let error = worst(&call(&kernel::<T>(body, Compiler::new().cpu("x86-64")), &pairs));
        assert!(error.0 <= limit + 1.0, "{body}, {}, without FMA: {error:?}", T::NAME);
    }
}

macro_rules! functions {
    ($($name:ident: $body:expr, $exact:expr, $single:expr, $double:expr;)*) => {$(
        #[test]
        fn $name() {
            check::<f32>($body, $exact, $single);
            check::<f64>($body, $exact, $double);
        }
    )*};
}

functions! {
    exp: "%c = math.exp %a : !e", |x, _| x.exp(), 1.0, 1.0;
    exp2: "%c = math.exp2 %a : !e", |x, _| x.exp2(), 1.5, 1.0;
    expm1: "%c = math.expm1 %a : !e", |x, _| x.exp_m1(), 2.0, 2.0;
    sinh: "%c = math.sinh %a : !e", |x, _| x.sinh(), 2.0, 2.0;
    cosh: "%c = math.cosh %a : !e", |x, _| x.cosh(), 2.0, 2.0;
    tanh: "%c = math.tanh %a : !e", |x, _| x.tanh(), 7.0, 4.0;
    log: "%c = math.log %a : !e", |x, _| x.ln(), 1.5, 1.0;
    log2: "%c = math.log2 %a : !e", |x, _| x.log2(), 1.5, 1.0;
    log10: "%c = math.log10 %a : !e", |x, _| x.log10(), 1.5, 2.0;
    log1p: "%c = math.log1p %a : !e", |x, _| x.ln_1p(), 1.5, 1.0;
    asinh: "%c = math.asinh %a : !e", |x, _| libm::asinh(x), 2.5, 2.0;
    acosh: "%c = math.acosh %a : !e", |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 2.5, 2.0;
    atanh: "%c = math.atanh %a : !e", |x, _| libm::atanh(x), 2.5, 2.0;
    sin: "%c = math.sin %a : !e", |x, _| x.sin(), 2.0, 2.0;
    cos: "%c = math.cos %a : !e", |x, _| x.cos(), 2.0, 2.0;
    tan: "%c = math.tan %a : !e", |x, _| x.tan(), 4.0, 4.0;
    sin_of_both: "%c, %d = math.sincos %a : !e", |x, _| x.sin(), 2.0, 2.0;
    cos_of_both: "%d, %c = math.sincos %a : !e", |x, _| x.cos(), 2.0, 2.0;
    asin: "%c = math.asin %a : !e", |x, _| x.asin(), 2.5, 2.0;
    acos: "%c = math.acos %a : !e", |x, _| x.acos(), 2.0, 2.0;
    atan: "%c = math.atan %a : !e", |x, _| x.atan(), 2.0, 2.0;
    atan2: "%c = math.atan2 %a, %b : !e", f64::atan2, 2.5, 2.0;
    erf: "%c = math.erf %a : !e", |x, _| libm::erf(x), 8.0, 2.0;
    erfc: "%c = math.erfc %a : !e", |x, _| libm::erfc(x), 4.0, 5.0;
    cbrt: "%c = math.cbrt %a : !e", |x, _| libm::cbrt(x), 1.0, 1.0;
    pow: "%c = math.powf %a, %b : !e", f64::powf, 1.0, 1.0;
    whole_power: "%n = arith.constant -7 : i32  %c = math.fpowi %a, %n : !e, i32", |x, _| x.powf(-7.0), 1.0, 1.0;
}

#[test]
fn whole_results_are_exact() {
    fn all_exact<T: Float>(body: &str, cases: impl Iterator<Item = [f64; 3]>) {
        let (pairs, expected): (Vec<_>, Vec<_>) =
            cases.map(|[x, y, z]| ((T::near(x), T::near(y)), z)).unzip();
        let found = call(&kernel::<T>(body, Compiler::new()), &pairs);
        assert_eq!(found, expected, "{body}, {}", T::NAME);
    }
    fn in_type<T: Float>() {
        let powers = |base: f64, count| (0..count).map(move |n| (f64::from(n), base.powi(n)));
        let small = || (0..200).map(f64::from);
        all_exact::<T>("%c = math.exp2 %a : !e", powers(2.0, 120).map(|(n, x)| [n, 0.0, x]));
        all_exact::<T>("%c = math.log2 %a : !e", powers(2.0, 120).map(|(n, x)| [x, 0.0, n]));
        all_exact::<T>("%c = math.log10 %a : !e", powers(10.0, 11).map(|(n, x)| [x, 0.0, n]));
        all_exact::<T>("%c = math.cbrt %a : !e", small().map(|x| [x * x * x, 0.0, x]));
        let cubes = small().map(|x| [x, 3.0, x * x * x]);
        let of_three = powers(3.0, 15).map(|(n, x)| [3.0, n, x]);
        all_exact::<T>("%c = math.powf %a, %b : !e", cubes.chain(of_three));
        for op in ["exp", "cos", "cosh", "erfc"] {
            all_exact::<T>(&format!("%c = math.{op} %a : !e"), [[0.0, 0.0, 1.0]].into_iter());
        }
    }
    in_type::<f32>();
    in_type::<f64>();
}
