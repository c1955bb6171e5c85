//! Decides whether padding values leave a structured op's results as they are, and finds some
//! that do.
//!
//! The body is evaluated for an added iteration of each padded loop. It must not trap there, and
//! where that loop accumulates it must yield the running value. The sign of a sum that is zero is
//! not told apart.

use crate::refusal::{Refusable, Safety, refuse};
use crate::simplify;
use rustc_hash::FxHashMap;
use tilewright_analysis::dependence::{accumulates, has_fastmath, least_signed, neutral_element};
use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::{linalg, math, tensor};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{Attr, Ir, Op, OpKind, Type, Value};

/// How many combinations of values are tried.
const MAX_TRIES: usize = 600;

const DIVISIONS: [OpKind; 7] = [
    arith::DivSI::KIND,
    arith::DivUI::KIND,
    arith::RemSI::KIND,
    arith::RemUI::KIND,
    arith::CeilDivSI::KIND,
    arith::CeilDivUI::KIND,
    arith::FloorDivSI::KIND,
];

/// What is known of a value in an added iteration.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    Known(Attr),
    /// It is what it is in some iteration of the original op.
    Genuine,
    /// The running value of the output with this number.
    Running(usize),
    Unknown,
}

/// The numbers of a type that are worth trying, the likeliest first.
fn candidates(ty: Type) -> Vec<Attr> {
    if ty.is_float() {
        [0.0, f64::NEG_INFINITY, f64::INFINITY, 1.0, f64::NAN].map(|x| Attr::float(x, ty)).into()
    } else {
        [0, 1, -1, least_signed(ty), !least_signed(ty)].map(|x| Attr::int(x, ty)).into()
    }
}

fn is_zero(attr: Attr) -> bool {
    attr.as_int() == Some(0) || attr.as_float() == Some(0.0)
}

fn leaves_unchanged(ir: &Ir, op: Op, other: Attr) -> bool {
    let value = other.as_float();
    neutral_element(ir, op)
        .is_some_and(|neutral| neutral == other || (is_zero(neutral) && is_zero(other)))
        || (ir.is::<arith::MaxNumF>(op) && value == Some(f64::NEG_INFINITY))
        || (ir.is::<arith::MinNumF>(op) && value == Some(f64::INFINITY))
}

/// The outcome of a comparison with one known side, if the other side cannot change it.
fn compare(ir: &Ir, op: Op, known: Attr, side: usize) -> Option<Attr> {
    let others = candidates(known.ty()?).into_iter().chain([known]);
    let mut outcomes = others.map(|other| {
        simplify::fold_scalar(ir, op, &if side == 0 { [known, other] } else { [other, known] })
    });
    let first = outcomes.next()?;
    outcomes.all(|outcome| outcome == first).then_some(first?)
}

fn evaluate(ir: &Ir, op: Op, operands: &[Fact]) -> Fact {
    use Fact::{Genuine, Known, Unknown};
    let known = operands.iter().map(|fact| if let Known(attr) = fact { Some(*attr) } else { None });
    if let Some(folded) =
        known.collect::<Option<Vec<_>>>().and_then(|all| simplify::fold_scalar(ir, op, &all))
    {
        return Known(folded);
    }
    let kind = ir.kind(op);
    // Zero times an infinity or a NaN is not zero.
    let absorbs = kind == arith::MulI::KIND
        || kind == arith::AndI::KIND
        || (kind == arith::MulF::KIND && has_fastmath(ir, op, FastMath::NNAN));
    let is_comparison = kind == arith::CmpF::KIND || kind == arith::CmpI::KIND;
    match *operands {
        [Known(a), other] | [other, Known(a)] if leaves_unchanged(ir, op, a) => other,
        [Known(a), _] | [_, Known(a)] if absorbs && is_zero(a) => Known(a),
        [other, Known(b)]
            if (kind == arith::SubF::KIND || kind == arith::SubI::KIND) && is_zero(b) =>
        {
            other
        }
        [Known(a), _] if is_comparison => compare(ir, op, a, 0).map_or(Unknown, Known),
        [_, Known(b)] if is_comparison => compare(ir, op, b, 1).map_or(Unknown, Known),
        [Known(test), yes, no] if kind == arith::Select::KIND => {
            if is_zero(test) {
                no
            } else {
                yes
            }
        }
        [Known(a), Known(b), other]
            if kind == math::Fma::KIND
                && a.as_float().zip(b.as_float()).is_some_and(|(a, b)| a * b == 0.0) =>
        {
            other
        }
        _ => Unknown,
    }
    .or_genuine(operands.iter().all(|&fact| fact == Genuine))
}

impl Fact {
    fn or_genuine(self, is_genuine: bool) -> Self {
        if self == Self::Unknown && is_genuine { Self::Genuine } else { self }
    }
}

/// Whether `op` is safe to run on such operands.
fn is_defined(ir: &Ir, op: Op, operands: &[Fact]) -> bool {
    let within = |fact: Fact, test: &dyn Fn(i64) -> bool| match fact {
        Fact::Known(attr) => attr.as_int().is_some_and(test),
        fact => fact == Fact::Genuine,
    };
    if DIVISIONS.contains(&ir.kind(op)) {
        return within(operands[1], &|divisor| divisor != 0 && divisor != -1);
    }
    if let Some(extract) = ir.view::<tensor::Extract>(op) {
        let mut indices = operands[1..].iter().zip(ir.ty(extract.tensor(ir)).shape());
        return indices.all(|(&index, &extent)| {
            within(index, &|index| index == 0 || (0..extent).contains(&index))
        });
    }
    ir.is::<linalg::Index>(op) || interfaces::is_speculatable(ir, op)
}

/// What goes wrong in an added iteration of loop `dim`, if anything.
fn find_fault(ir: &Ir, op: Structured, dim: usize, values: &[Option<Attr>]) -> Option<String> {
    let (body, inputs) = (op.body(ir), op.inputs(ir).len());
    let mut facts: FxHashMap<Value, Fact> = FxHashMap::default();
    for (at, (&argument, map)) in ir.arguments(body).iter().zip(op.maps(ir)).enumerate() {
        let number = values[at]
            .filter(|value| value.as_bits().is_some() && map.position_of_dim(dim).is_some());
        let outside =
            interfaces::constant_uniform(ir, ir.operand(op.0, at)).filter(|_| !map.uses_dim(dim));
        facts.insert(
            argument,
            match number.or(outside) {
                _ if at >= inputs && accumulates(map, dim) => Fact::Running(at - inputs),
                Some(number) if at < inputs => Fact::Known(number),
                _ if map.uses_dim(dim) => Fact::Unknown,
                _ => Fact::Genuine,
            },
        );
    }
    let fact_of = |facts: &FxHashMap<Value, Fact>, value: Value| {
        let constant = interfaces::constant_attr(ir, value).filter(|attr| attr.as_bits().is_some());
        constant.map(Fact::Known).or(facts.get(&value).copied()).unwrap_or(Fact::Genuine)
    };
    for inner in ir.ops(body).filter(|&inner| ir.next_op(inner).is_some()) {
        let operands: Vec<_> =
            ir.operands(inner).iter().map(|&value| fact_of(&facts, value)).collect();
        if !is_defined(ir, inner, &operands) {
            return Some(format!(
                "the iterations added to loop d{dim} would run `{}` on padding, which may trap or have an effect",
                ir.name(inner)
            ));
        }
        let is_plain = |(&value, &fact): (&Value, &Fact)| {
            fact == Fact::Genuine || interfaces::constant_attr(ir, value).is_some()
        };
        let fact = match ir.view::<linalg::Index>(inner) {
            Some(index) => Fact::Unknown.or_genuine(index.dim(ir) != dim as i64),
            None if !ir.regions(inner).is_empty() || ir.results(inner).len() != 1 => Fact::Unknown,
            None => evaluate(ir, inner, &operands)
                .or_genuine(ir.operands(inner).iter().zip(&operands).all(is_plain)),
        };
        facts.extend(ir.results(inner).iter().map(|&result| (result, fact)));
    }
    let mut outputs = op.maps(ir).split_off(inputs).into_iter().zip(ir.yielded(body)).enumerate();
    let (changed, _) = outputs.find(|&(at, (map, &new))| {
        accumulates(map, dim) && fact_of(&facts, new) != Fact::Running(at)
    })?;
    Some(format!("the iterations added to loop d{dim} would change output #{changed}"))
}

/// Whether operand `at` may hold anything in its padding.
pub(super) fn ignores_padding(ir: &Ir, op: Structured, at: usize, growing: &[usize]) -> bool {
    let nothing = vec![None; ir.operands(op.0).len()];
    at >= op.inputs(ir).len()
        || growing.iter().all(|&dim| find_fault(ir, op, dim, &nothing).is_none())
}

/// A value for each operand with scalar elements: those `given`, and neutral ones for the rest.
pub fn padding_values(
    ir: &Ir,
    verb: &str,
    op: Structured,
    growing: &[usize],
    given: &[Attr],
    safety: Safety,
) -> Refusable<Vec<Option<Attr>>> {
    let elements: Vec<_> = ir.types(ir.operands(op.0)).into_iter().map(Type::element).collect();
    if let Some(at) = (0..elements.len()).find(|&at| {
        !elements[at].is_scalar()
            && op.maps(ir)[at].results().iter().any(|i| growing.iter().any(|&d| i.uses_dim(d)))
    }) {
        let reason =
            format!("operand #{at} has elements of type {}, which are no numbers", elements[at]);
        return refuse(ir, verb, op.0, reason, "peel or mask the last tile instead");
    }
    let maps = op.maps(ir);
    let fault =
        |values: &[Option<Attr>]| growing.iter().find_map(|&dim| find_fault(ir, op, dim, values));
    let search = |given: &[Attr]| {
        let default = |(at, &ty): (usize, &Type)| {
            given.get(at).copied().or(ty.is_scalar().then(|| Attr::number(0.0, ty)))
        };
        let start: Vec<_> = elements.iter().enumerate().map(default).collect();
        let is_free =
            |&at: &usize| growing.iter().any(|&dim| maps[at].position_of_dim(dim).is_some());
        let free: Vec<_> = (given.len()..op.inputs(ir).len()).filter(is_free).collect();
        let combination = |mut number: usize| {
            let mut values = start.clone();
            for &at in &free {
                let choices = candidates(elements[at]);
                (values[at], number) =
                    (Some(choices[number % choices.len()]), number / choices.len());
            }
            (number == 0).then_some(values)
        };
        (0..MAX_TRIES).map_while(combination).find(|values| fault(values).is_none()).ok_or(start)
    };
    let values = match search(given) {
        Ok(values) => return Ok(values),
        Err(values) => values,
    };
    let list = |values: &[Option<Attr>]| {
        values.iter().flatten().map(Attr::to_string).collect::<Vec<_>>().join(", ")
    };
    safety.require(|| {
        let reason = format!("with the padding values [{}], {}", list(&values), fault(&values).unwrap_or_default());
        let fix = match search(&[]) {
            Ok(neutral) => format!("use the padding values [{}], or give none", list(&neutral)),
            Err(_) => "no padding value is neutral for this body: leave that loop out, and peel it or vectorize with masks".into(),
        };
        refuse(ir, verb, op.0, reason, fix)
    })?;
    Ok(values)
}
