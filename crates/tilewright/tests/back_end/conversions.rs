//! Conversions at and beside the ties of the narrow type, where the right value needs no rounding
//! code to know: it is one of the two neighbours that the input was made from.

use crate::{jit_options, run};
use tilewright_driver::{Engine, Options};
use tilewright_floats::Rounding;
use tilewright_runtime::{Array, Element, SmallFloat};

const MODES: [&str; 5] =
    ["to_nearest_even", "to_nearest_away", "toward_zero", "upward", "downward"];
/// As many elements as the folder takes.
const FOLDED: usize = 512;

/// An input, and what it must become. Both are bit patterns.
#[derive(Clone, Copy)]
struct Sample {
    given: u64,
    wanted: u64,
}

/// Checks `op`, which reads `%x`, in the interpreter, in compiled code and on a constant. On a tensor
/// it becomes scalar code, and within a structured op vector code.
fn check(op: &str, from: Element, to: Element, samples: &[Sample]) {
    let input = |samples: &[Sample]| {
        Array::from_fn(from, &[samples.len()], |at| samples[at].given).unwrap()
    };
    let compare = |way: &str, samples: &[Sample], found: &Array| {
        for (at, &Sample { given, wanted }) in samples.iter().enumerate() {
            let found = found.get(at);
            let are_nan = to.decode(found).is_nan() && to.decode(wanted).is_nan();
            assert!(
                found == wanted || are_nan,
                "{op} : {from} to {to}, {way}: {given:#x} gives {found:#x} for {wanted:#x}"
            );
        }
    };
    let on_element = op.replace("%x", "%element");
    let function = |count: usize, constant: &str| {
        let (source, target) = (format!("tensor<{count}x{from}>"), format!("tensor<{count}x{to}>"));
        let (parameter, start) = match constant {
            "" => (format!("%x: {source}"), String::new()),
            hex => (String::new(), format!("%x = arith.constant dense<\"0x{hex}\"> : {source}")),
        };
        format!(
            "func.func @main({parameter}) -> ({target}, {target}) {{
               {start}
               %y = {op} : {source} to {target}
               %blank = tensor.empty() : {target}
               %z = linalg.map ins(%x : {source}) outs(%blank : {target}) (%element: {from}, %old: {to}) {{
                 %new = {on_element} : {from} to {to}
                 linalg.yield %new : {to}
               }}
               return %y, %z : {target}, {target}
             }}"
        )
    };

    let interpreted = Options { engine: Engine::Interp, ..Options::default() };
    for options in jit_options().into_iter().chain([interpreted]) {
        let found = run(&function(samples.len(), ""), &options, &[input(samples)]).unwrap();
        let way = format!("{:?} on {:?}", options.engine, options.cpu);
        found.iter().for_each(|found| compare(&way, samples, found));
    }
    let few: Vec<_> = samples.iter().step_by(samples.len().div_ceil(FOLDED) | 1).copied().collect();
    let hex: String = input(&few).bytes().iter().map(|byte| format!("{byte:02X}")).collect();
    let found = run(&function(few.len(), &hex), &Options::default(), &[]).unwrap();
    compare("of a constant", &few, &found[0]);
}

/// Patterns of finite positive values: subnormals, the largest, and some of each exponent.
fn patterns(element: Element) -> Vec<u64> {
    let end = element.encode(f64::INFINITY);
    let between = (9..end).step_by((end / 1500) as usize | 1);
    (0..9).chain(between).chain(end - 2..end).collect()
}

/// The value halfway to the next pattern. Past the largest one, the spacing goes on.
fn tie_above(element: Element, pattern: u64) -> f64 {
    let (value, next) = (element.decode(pattern), element.decode(pattern + 1));
    let spacing = if next.is_finite() { next - value } else { value - element.decode(pattern - 1) };
    value + spacing / 2.0
}

fn sign(element: Element) -> u64 {
    1 << (element.width() - 1)
}

fn narrowings(from: Element, to: Element, mode: &str) -> Vec<Sample> {
    let same = |value| Sample { given: from.encode(value), wanted: to.encode(value) };
    let mut samples = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(same).to_vec();
    samples.push(Sample { given: from.encode(f64::INFINITY) + 1, wanted: to.encode(f64::NAN) });
    for inner in patterns(to) {
        let (exact, tie) = (from.encode(to.decode(inner)), from.encode(tie_above(to, inner)));
        for given in [exact, exact + 1, tie - 1, tie, tie + 1] {
            for is_negative in [false, true] {
                let goes_outwards = match mode {
                    "to_nearest_even" => given > tie || (given == tie && inner % 2 == 1),
                    "to_nearest_away" => given >= tie,
                    "upward" => given > exact && !is_negative,
                    "downward" => given > exact && is_negative,
                    _ => false,
                };
                let signed = |element, bits| if is_negative { bits | sign(element) } else { bits };
                let wanted = signed(to, inner + u64::from(goes_outwards));
                samples.push(Sample { given: signed(from, given), wanted });
            }
        }
    }
    samples
}

#[test]
fn floats_narrow_by_one_rounding_in_each_mode() {
    use Element::{BF16, F16, F32, F64};
    for (from, to) in [(F32, F16), (F32, BF16), (F64, F16), (F64, BF16), (F64, F32)] {
        for mode in MODES {
            check(&format!("arith.truncf %x {mode}"), from, to, &narrowings(from, to, mode));
        }
    }
}

#[test]
fn every_16_bit_float_widens_exactly() {
    for from in [Element::F16, Element::BF16] {
        for to in [Element::F32, Element::F64] {
            let sample = |given| Sample { given, wanted: to.encode(from.decode(given)) };
            check("arith.extf %x", from, to, &(0..1 << 16).map(sample).collect::<Vec<_>>());
        }
    }
}

fn byte_floats() -> impl Iterator<Item = SmallFloat> {
    SmallFloat::ALL.iter().copied().filter(|small| small.format().bits == 8)
}

#[test]
fn every_8_bit_float_widens_exactly() {
    for from in byte_floats().map(Element::F8) {
        for to in [Element::BF16, Element::F32] {
            let sample = |given| Sample { given, wanted: to.encode(from.decode(given)) };
            check("arith.extf %x", from, to, &(0..256).map(sample).collect::<Vec<_>>());
        }
    }
}

/// Each number of `small` and each tie, the ends of `from`, and the neighbours of all those.
fn around_each_byte(from: Element, small: SmallFloat) -> Vec<u64> {
    let to = Element::F8(small);
    let codes = 0..small.format().finite_end();
    let marks = codes.flat_map(|code| [to.decode(code), tie_above(to, code)]);
    let marks = marks.chain([0.0, 1e30, f64::INFINITY]).map(|value| from.encode(value));
    let magnitudes = marks.flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]);
    magnitudes.flat_map(|bits| [bits, bits | sign(from)]).collect()
}

/// The formats' own tests hold `round` to LLVM's results.
#[test]
fn floats_narrow_to_8_bits_by_one_rounding_in_each_mode() {
    use Element::{F16, F32, F64};
    let others = [(F64, "to_nearest_even"), (F64, "upward"), (F16, "to_nearest_even")];
    for small in byte_floats() {
        for (from, mode) in MODES.map(|mode| (F32, mode)).into_iter().chain(others) {
            let sample = |given| {
                let rounding = match (mode, given & sign(from) != 0) {
                    ("to_nearest_even", _) => Rounding::NearestEven,
                    ("to_nearest_away", _) => Rounding::NearestAway,
                    ("upward", false) | ("downward", true) => Rounding::Outwards,
                    _ => Rounding::Inwards,
                };
                Sample { given, wanted: small.format().round(from.decode(given), rounding) }
            };
            let samples: Vec<_> = around_each_byte(from, small).into_iter().map(sample).collect();
            check(&format!("arith.truncf %x {mode}"), from, Element::F8(small), &samples);
        }
    }
}

fn integers(from: Element, to: Element, is_signed: bool) -> Vec<Sample> {
    let end = 2f64.powi(from.width() as i32 - i32::from(is_signed));
    let mut samples = vec![Sample { given: 0, wanted: 0 }];
    for inner in patterns(to) {
        let tie = tie_above(to, inner);
        if tie.fract() != 0.0 || tie >= end {
            continue;
        }
        let tie = tie as u64;
        for (given, wanted) in [(tie - 1, inner), (tie, inner + inner % 2), (tie + 1, inner + 1)] {
            samples.push(Sample { given, wanted });
            let given = from.wrap(given.wrapping_neg());
            samples.extend(is_signed.then_some(Sample { given, wanted: wanted | sign(to) }));
        }
    }
    samples
}

#[test]
fn integers_become_floats_by_one_rounding() {
    for from in [32, 57, 64].map(Element::Int) {
        for to in [Element::F16, Element::BF16, Element::F32] {
            check("arith.sitofp %x", from, to, &integers(from, to, true));
            check("arith.uitofp %x", from, to, &integers(from, to, false));
        }
    }
}
