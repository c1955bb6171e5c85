//! What a function's integers and sizes are, as polynomials in the few that it cannot know.
//!
//! One pass over its first block evaluates the arithmetic, and learns an equality from each
//! assertion and from each loop that two operands share. So a reshape's `8 * n * m / (8 * n)` is
//! `m`, and a test of whether a size is negative is false.

use super::polynomial::{Polynomial, Symbol};
use crate::prepare::{Formula, formula};
use rustc_hash::FxHashMap;
use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{affine, cf, tensor};
use tilewright_ir::interfaces::{Structured, constant_attr, constant_int, is_speculatable};
use tilewright_ir::{
    AffineExpr, Attr, Block, DYNAMIC, Ir, Mixed, Op, OpKind, Type, Value, match_op,
};
use tilewright_transforms::checks::Term;

/// How the value of a symbol is obtained.
#[derive(Clone)]
pub enum Origin {
    Size {
        of: Value,
        dim: usize,
    },
    Value(Value),
    /// By an op that may run anywhere, such as a minimum.
    Op {
        op: Op,
        operands: Vec<Polynomial>,
    },
}

struct Unknown {
    origin: Origin,
    /// How many ops of the block must run before it is known.
    known_after: usize,
    is_natural: bool,
    /// What it has turned out to be, in symbols that are known earlier.
    equals: Option<Polynomial>,
}

/// What an op requires, in terms that do not rely on its doing so.
pub enum Requirement {
    /// That of an assertion, whose condition is 1 or 0.
    Holds(Polynomial),
    Divisor(Polynomial),
}

/// An op's kind, attributes, type and operands.
type Computation = (OpKind, Vec<Option<Attr>>, Type, Vec<Polynomial>);

#[derive(Default)]
pub struct Facts {
    unknowns: Vec<Unknown>,
    numbers: FxHashMap<Value, Polynomial>,
    sizes: FxHashMap<(Value, usize), Polynomial>,
    /// Equal ops on equal operands give one symbol.
    computed: FxHashMap<Computation, Symbol>,
    positions: FxHashMap<Op, usize>,
    /// The values that have been evaluated, and what the ops require, in the order of the program.
    pub evaluated: Vec<Value>,
    pub requirements: Vec<(Op, Requirement)>,
}

fn is_number(ty: Type) -> bool {
    ty.is_index() || ty == Type::int(64) || ty.is_bool()
}

impl Facts {
    pub fn of(ir: &Ir, block: Block) -> Self {
        let mut facts = Self::default();
        // Only what this block itself uses, since it may lie in one of several regions.
        let used = ir.ops(block).flat_map(|op| [ir.operands(op), &ir.captured_values(op)].concat());
        let is_given = |&value: &Value| ir.defining_block(value) != Some(block);
        for value in ir.arguments(block).iter().copied().chain(used.filter(is_given)) {
            facts.meet(ir, value);
        }
        for (position, op) in ir.ops(block).enumerate() {
            facts.positions.insert(op, position + 1);
            facts.evaluate(ir, op);
            ir.results(op).iter().for_each(|&result| facts.meet(ir, result));
            if let Some(assertion) = ir.view::<cf::Assert>(op) {
                facts.assume(ir, assertion);
            }
            if let Some(structured) = Structured::of(ir, op) {
                facts.equate_extents(ir, structured);
                ir.children(op)
                    .filter(|&inner| is_speculatable(ir, inner))
                    .for_each(|inner| facts.evaluate(ir, inner));
            }
        }
        facts
    }

    pub fn origin(&self, symbol: Symbol) -> &Origin {
        &self.unknowns[symbol.0].origin
    }

    /// The value of an integer, if it is the same at every point of the op that computes it.
    pub fn number(&self, value: Value) -> Option<Polynomial> {
        self.numbers.get(&value).map(|known| self.settled(known))
    }

    pub fn size(&self, ir: &Ir, shaped: Value, dim: usize) -> Option<Polynomial> {
        match *ir.ty(shaped).shape().get(dim)? {
            DYNAMIC => self.sizes.get(&(shaped, dim)).map(|known| self.settled(known)),
            size => Some(size.into()),
        }
    }

    /// The two sides of `condition`, if it is a comparison of this kind.
    pub fn comparison(
        &self,
        ir: &Ir,
        condition: &Polynomial,
        wanted: CmpIPredicate,
    ) -> Option<[Polynomial; 2]> {
        let Origin::Op { op, operands } = self.origin(condition.as_symbol()?) else { return None };
        let test = ir.view::<arith::CmpI>(*op).filter(|test| test.predicate(ir) == wanted)?;
        (!ir.ty(test.lhs(ir)).is_bool()).then(|| [0, 1].map(|side| self.settled(&operands[side])))
    }

    /// `known` with all that has been learnt since.
    fn settled(&self, known: &Polynomial) -> Polynomial {
        let value = |symbol: Symbol| match &self.unknowns[symbol.0].equals {
            Some(equal) => self.settled(equal),
            None => symbol.into(),
        };
        known.substitute(value).unwrap_or_else(|| known.clone())
    }

    fn unknown(&mut self, origin: Origin, known_after: usize, is_natural: bool) -> Symbol {
        self.unknowns.push(Unknown { origin, known_after, is_natural, equals: None });
        Symbol(self.unknowns.len() - 1)
    }

    /// Gives a value of the block a symbol for whatever is not known about it.
    fn meet(&mut self, ir: &Ir, value: Value) {
        let position = ir.defining_op(value).and_then(|op| self.positions.get(&op));
        let (ty, position) = (ir.ty(value), position.copied().unwrap_or(0));
        if is_number(ty) && !self.numbers.contains_key(&value) {
            let symbol = self.unknown(Origin::Value(value), position, false);
            self.numbers.insert(value, symbol.into());
            self.evaluated.push(value);
        }
        if !ty.is_tensor() || ty.is_unranked() {
            return;
        }
        for dim in (0..ty.rank()).filter(|&dim| ty.shape()[dim] == DYNAMIC) {
            if self.sizes.contains_key(&(value, dim)) {
                continue;
            }
            let size = self.size_by_formula(ir, value, dim);
            let size = size.unwrap_or_else(|| {
                self.unknown(Origin::Size { of: value, dim }, position, true).into()
            });
            self.sizes.insert((value, dim), size);
        }
    }

    fn size_by_formula(&self, ir: &Ir, shaped: Value, dim: usize) -> Option<Polynomial> {
        let term = |term: &Term| match *term {
            Term::Index(Mixed::Const(number)) => Some(number.into()),
            Term::Index(Mixed::Value(value)) => self.number(value),
            Term::Extent(other, dim) => self.size(ir, other, dim),
            Term::Entry(list, position) => self.entry(ir, list, position),
            _ => None,
        };
        match formula(ir, shaped, dim)? {
            Formula::Sum(terms) => {
                terms.iter().try_fold(0.into(), |sum: Polynomial, next| sum.plus(&term(next)?))
            }
            Formula::Product(terms) => {
                terms.iter().try_fold(1.into(), |all: Polynomial, next| all.times(&term(next)?))
            }
        }
    }

    /// One of a list of integers, such as a shape.
    fn entry(&self, ir: &Ir, list: Value, position: usize) -> Option<Polynomial> {
        let elements = ir.defined_by::<tensor::FromElements>(list)?;
        self.number(*ir.operands(elements.0).get(position)?)
    }

    fn evaluate(&mut self, ir: &Ir, op: Op) {
        let &[result] = ir.results(op) else { return };
        if !is_number(ir.ty(result)) || !ir.regions(op).is_empty() {
            return;
        }
        if let Some(constant) = constant_attr(ir, result) {
            let number = constant
                .as_bool()
                .filter(|_| ir.ty(result).is_bool())
                .map(i64::from)
                .or(constant.as_int());
            self.numbers.extend(number.map(|number| (result, number.into())));
            return;
        }
        let position = || usize::try_from(constant_int(ir, *ir.operands(op).get(1)?)?).ok();
        let value = match_op!(ir, op, {
            tensor::Dim(ask) => position().and_then(|dim| self.size(ir, ask.source(ir), dim)),
            tensor::Extract(extract) => {
                position().filter(|_| ir.operands(op).len() == 2).and_then(|at| self.entry(ir, extract.tensor(ir), at))
            },
            _ => self.arithmetic(ir, op)
        });
        if let Some(value) = value {
            self.numbers.insert(result, value);
            self.evaluated.push(result);
        }
    }

    fn arithmetic(&mut self, ir: &Ir, op: Op) -> Option<Polynomial> {
        if !matches!(ir.kind(op).dialect(), "arith" | "affine") {
            return None;
        }
        let operands: Vec<_> =
            ir.operands(op).iter().map(|&operand| self.number(operand)).collect::<Option<_>>()?;
        if let Some(folded) = self.fold(ir, op, &operands) {
            return Some(folded);
        }
        if !is_speculatable(ir, op) {
            return None;
        }
        let key =
            (ir.kind(op), ir.properties(op).to_vec(), ir.ty(ir.result(op, 0)), operands.clone());
        if let Some(&symbol) = self.computed.get(&key) {
            return Some(self.settled(&symbol.into()));
        }
        let symbols = operands.iter().flat_map(Polynomial::symbols);
        let known_after =
            symbols.map(|symbol| self.unknowns[symbol.0].known_after).max().unwrap_or(0);
        let is_natural = self.gives_natural(ir, op, &operands);
        let symbol = self.unknown(Origin::Op { op, operands }, known_after, is_natural);
        self.computed.insert(key, symbol);
        Some(symbol.into())
    }

    fn fold(&mut self, ir: &Ir, op: Op, x: &[Polynomial]) -> Option<Polynomial> {
        let is_wide = |value: &Value| !ir.ty(*value).is_bool();
        let all_wide = ir.operands(op).iter().chain(ir.results(op)).all(is_wide);
        let are_natural = x.iter().all(|operand| self.is_at_least(operand, 0));
        match ir.name(op) {
            "arith.select" if x[1] == x[2] => Some(x[1].clone()),
            "arith.select" => Some(x[if x[0].as_const()? == 0 { 2 } else { 1 }].clone()),
            "arith.extui" => x[0].as_const().map(Polynomial::from),
            "arith.andi" | "arith.ori" if !all_wide => {
                let known = x.iter().position(|operand| operand.as_const().is_some())?;
                let decides = (x[known].as_const() == Some(0)) == ir.is::<arith::AndI>(op);
                Some(x[if decides { known } else { 1 - known }].clone())
            }
            "arith.cmpi" if is_wide(&ir.operand(op, 0)) => self
                .compare(arith::CmpI(op).predicate(ir), &x[0], &x[1], are_natural)
                .map(|holds| i64::from(holds).into()),
            _ if !all_wide => None,
            "arith.index_cast" | "arith.index_castui" => Some(x[0].clone()),
            "arith.addi" => x[0].plus(&x[1]),
            "arith.subi" => x[0].minus(&x[1]),
            "arith.muli" => x[0].times(&x[1]),
            "arith.divsi" | "arith.floordivsi" | "arith.ceildivsi" => self.quotient(op, x),
            "arith.divui" if are_natural => self.quotient(op, x),
            "arith.maxui" | "arith.minui" if !are_natural && x[0] != x[1] => None,
            "arith.maxsi" | "arith.maxui" => Some(x[self.greater(x)?].clone()),
            "arith.minsi" | "arith.minui" => Some(x[1 - self.greater(x)?].clone()),
            "affine.apply" => {
                let map = affine::Apply(op).map(ir);
                of_expression(map.results()[0], x.split_at(map.dims()))
            }
            _ => None,
        }
    }

    fn quotient(&mut self, op: Op, x: &[Polynomial]) -> Option<Polynomial> {
        let quotient = x[0].divided_by(&x[1])?;
        if x[1].as_const().is_none() {
            self.requirements.push((op, Requirement::Divisor(x[1].clone())));
        }
        Some(quotient)
    }

    /// Which of two is never the less.
    fn greater(&self, x: &[Polynomial]) -> Option<usize> {
        (0..2).find(|&side| {
            x[side].minus(&x[1 - side]).is_some_and(|excess| self.is_at_least(&excess, 0))
        })
    }

    fn compare(
        &self,
        predicate: CmpIPredicate,
        a: &Polynomial,
        b: &Polynomial,
        are_natural: bool,
    ) -> Option<bool> {
        use CmpIPredicate::*;
        let exceeds = |a: &Polynomial, b: &Polynomial, by: i64| {
            a.minus(b).is_some_and(|excess| self.is_at_least(&excess, by))
        };
        let less =
            |a, b| if exceeds(b, a, 1) { Some(true) } else { exceeds(a, b, 0).then_some(false) };
        let equal = if a == b {
            Some(true)
        } else {
            (exceeds(a, b, 1) || exceeds(b, a, 1)).then_some(false)
        };
        match predicate {
            Eq => equal,
            Ne => equal.map(|holds| !holds),
            Ult | Ule | Ugt | Uge if !are_natural => None,
            Slt | Ult => less(a, b),
            Sgt | Ugt => less(b, a),
            Sge | Uge => less(a, b).map(|holds| !holds),
            Sle | Ule => less(b, a).map(|holds| !holds),
        }
    }

    fn is_at_least(&self, number: &Polynomial, least: i64) -> bool {
        let only_adds = |(symbols, coefficient): (&[Symbol], i64)| {
            symbols.is_empty()
                || coefficient > 0
                    && symbols.iter().all(|symbol| self.unknowns[symbol.0].is_natural)
        };
        number.terms().all(only_adds) && number.constant_term() >= least
    }

    fn gives_natural(&self, ir: &Ir, op: Op, x: &[Polynomial]) -> bool {
        let is_natural = |operand: &Polynomial| self.is_at_least(operand, 0);
        match ir.name(op) {
            "arith.extui" => true,
            "arith.maxsi" => x.iter().any(is_natural),
            "arith.select" => x[1..].iter().all(is_natural),
            "arith.minsi" | "arith.minui" | "arith.maxui" | "arith.divsi" | "arith.divui"
            | "arith.floordivsi" | "arith.ceildivsi" => x.iter().all(is_natural),
            _ => false,
        }
    }

    fn assume(&mut self, ir: &Ir, assertion: cf::Assert) {
        let Some(condition) = self.number(assertion.arg(ir)) else { return };
        if let Some([a, b]) = self.comparison(ir, &condition, CmpIPredicate::Eq) {
            self.equate(&a, &b);
        }
        self.requirements.push((assertion.0, Requirement::Holds(condition)));
    }

    /// An op needs its operands to agree. What checks that comes before any schedule.
    fn equate_extents(&mut self, ir: &Ir, op: Structured) {
        let mut extents = FxHashMap::<usize, Polynomial>::default();
        for (map, &operand) in op.maps(ir).into_iter().zip(ir.operands(op.0)) {
            for (dim, index) in map.results().iter().enumerate() {
                let Some((looped, size)) = index.as_dim().zip(self.size(ir, operand, dim)) else {
                    continue;
                };
                let first = extents.entry(looped).or_insert(size.clone()).clone();
                self.equate(&self.settled(&first), &size);
            }
        }
    }

    /// States the symbol that is known last by the others, if it stands alone.
    fn equate(&mut self, a: &Polynomial, b: &Polynomial) -> Option<()> {
        let difference = a.minus(b)?;
        let last = difference
            .symbols()
            .max_by_key(|&symbol| (self.unknowns[symbol.0].known_after, symbol))?;
        let (_, coefficient) = difference.terms().find(|term| term.0 == [last])?;
        let solved = Polynomial::from(last).minus(&difference.divided_by(&coefficient.into())?)?;
        if !solved.symbols().any(|symbol| symbol == last) {
            self.unknowns[last.0].equals = Some(solved);
        }
        Some(())
    }
}

fn of_expression(
    expression: AffineExpr,
    operands: (&[Polynomial], &[Polynomial]),
) -> Option<Polynomial> {
    let (op, a, b) = match *expression.kind() {
        ExprKind::Dim(at) => return Some(operands.0[at].clone()),
        ExprKind::Symbol(at) => return Some(operands.1[at].clone()),
        ExprKind::Const(number) => return Some(number.into()),
        ExprKind::Binary(op, a, b) => {
            (op, of_expression(a, operands)?, of_expression(b, operands)?)
        }
    };
    match op {
        BinaryOp::Add => a.plus(&b),
        BinaryOp::Mul => a.times(&b),
        _ if b.as_const() < Some(1) => None,
        BinaryOp::FloorDiv | BinaryOp::CeilDiv => a.divided_by(&b),
        BinaryOp::Mod => a.divided_by(&b).map(|_| 0.into()),
    }
}
