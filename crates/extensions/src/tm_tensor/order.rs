//! What a sort moves and compares for each element of a row: its *entry*.
//!
//! An entry ends with the element's position. Where the body only compares one operand, it starts
//! with a key: an integer whose signed order is the wanted one.

use super::elements::element;
use super::parts::{Lanes, moved};
use tilewright_ir::dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use tilewright_ir::dialects::tm_tensor::KeyOrder;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{Attr, Block, Ir, Mapping, Mixed, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

#[derive(Clone)]
pub struct Order {
    pub operands: Vec<Value>,
    pub dim: usize,
    pub body: Block,
    pub key: Option<KeyOrder>,
    /// Whether the last operand holds indices, of which the lower one wins among equals.
    pub has_ranks: bool,
    /// Where the row starts.
    pub start: Vec<Mixed>,
}

pub fn test(rw: &mut Rewriter, a: Value, predicate: CmpIPredicate, b: Value) -> Value {
    arith::CmpI::build(rw, rw.ty(a).with_element(Type::bool()), a, b, predicate).result(rw)
}

pub fn binary(rw: &mut Rewriter, kind: OpKind, a: Value, b: Value) -> Value {
    emit::arithmetic(rw, kind, &[a, b])
}

fn key_type(element: Type) -> Type {
    Type::int(if element.bits().is_some_and(|bits| bits <= 32) { 32 } else { 64 })
}

fn integer(rw: &mut Rewriter, number: i64, ty: Type) -> Value {
    let scalar = Attr::int(number, ty.element());
    emit::constant(rw, if ty.is_vector() { Attr::splat(scalar, ty) } else { scalar })
}

/// The keys of a scalar or vector.
fn key_of(rw: &mut Rewriter, x: Value, order: KeyOrder) -> Value {
    let element = rw.ty(x).element();
    let ty = rw.ty(x).with_element(key_type(element));
    let top = i64::from(ty.element().bits().unwrap_or(64)) - 1;
    let mut flips = if order.is_descending { -1 } else { 0 };
    let rising = if element.is_float() {
        let x = emit::resize_float(rw, x, if top > 32 { Type::f64() } else { Type::f32() });
        let [greatest, zero] = [!(-1 << top), 0].map(|number| integer(rw, number, ty));
        let bits = emit::convert(rw, arith::Bitcast::KIND, x, ty.element());
        let magnitude = binary(rw, arith::AndI::KIND, bits, greatest);
        let negated = binary(rw, arith::SubI::KIND, zero, magnitude);
        let is_negative = test(rw, bits, CmpIPredicate::Slt, zero);
        let signed = emit::arithmetic(rw, arith::Select::KIND, &[is_negative, negated, magnitude]);
        let is_nan =
            arith::CmpF::build(rw, ty.with_element(Type::bool()), x, x, CmpFPredicate::Uno)
                .result(rw);
        emit::arithmetic(rw, arith::Select::KIND, &[is_nan, greatest, signed])
    } else {
        flips ^= if order.is_unsigned { -1 << top } else { 0 };
        let extension = if order.is_unsigned { arith::ExtUI::KIND } else { arith::ExtSI::KIND };
        emit::convert(
            rw,
            if element.is_index() { arith::IndexCast::KIND } else { extension },
            x,
            ty.element(),
        )
    };
    let flips = integer(rw, flips, ty);
    binary(rw, arith::XOrI::KIND, rising, flips)
}

impl Order {
    pub fn entry_types(&self, ir: &Ir) -> Vec<Type> {
        let key = self.key.map(|key| key_type(ir.ty(self.operands[key.operand]).element()));
        key.into_iter()
            .chain(self.has_ranks.then(|| Type::int(32)))
            .chain([Type::index()])
            .collect()
    }

    pub fn element(&self, rw: &mut Rewriter, operand: usize, position: Value) -> Value {
        element(
            rw,
            self.operands[operand],
            &moved(&self.start, self.dim, position),
            &Mapping::new(),
        )
    }

    pub fn entry(&self, rw: &mut Rewriter, position: Value) -> Vec<Value> {
        let key = self.key.map(|key| {
            let element = self.element(rw, key.operand, position);
            key_of(rw, element, key)
        });
        let rank = self.has_ranks.then(|| self.element(rw, self.operands.len() - 1, position));
        key.into_iter().chain(rank).chain([position]).collect()
    }

    /// Whether entry `a` must come before `b`.
    pub fn precedes(&self, rw: &mut Rewriter, a: &[Value], b: &[Value]) -> Value {
        let (is_before, is_tied) = if self.key.is_some() {
            (test(rw, a[0], CmpIPredicate::Slt, b[0]), test(rw, a[0], CmpIPredicate::Eq, b[0]))
        } else {
            let [forward, backward] = [[a, b], [b, a]].map(|pair| self.ask_body(rw, pair));
            (
                test(rw, forward, CmpIPredicate::Ugt, backward),
                test(rw, forward, CmpIPredicate::Eq, backward),
            )
        };
        if !self.has_ranks {
            return is_before;
        }
        let is_lower = test(rw, a[a.len() - 2], CmpIPredicate::Slt, b[b.len() - 2]);
        let wins_tie = binary(rw, arith::AndI::KIND, is_tied, is_lower);
        binary(rw, arith::OrI::KIND, is_before, wins_tie)
    }

    fn ask_body(&self, rw: &mut Rewriter, entries: [&[Value]; 2]) -> Value {
        let (positions, mut mapping) =
            (entries.map(|entry| entry[entry.len() - 1]), Mapping::new());
        for (at, argument) in rw.arguments(self.body).to_vec().into_iter().enumerate() {
            mapping.insert(argument, self.element(rw, at / 2, positions[at % 2]));
        }
        rw.clone_body(self.body, &mut mapping)[0]
    }

    /// False only if none of `count` elements from `first` on precedes `rival`.
    pub fn any_may_precede(
        &self,
        rw: &mut Rewriter,
        first: Value,
        count: i64,
        rival: &[Value],
    ) -> Value {
        let Some(key) = self.key else { return emit::constant(rw, Attr::bool(true)) };
        let index = moved(&self.start, self.dim, first);
        let elements = Lanes { dim: self.dim, count }.read(rw, self.operands[key.operand], &index);
        let keys = key_of(rw, elements, key);
        let limit = build::broadcast(rw, rival[0], rw.ty(keys));
        let may = test(
            rw,
            keys,
            if self.has_ranks { CmpIPredicate::Sle } else { CmpIPredicate::Slt },
            limit,
        );
        vector::Reduction::build(rw, Type::bool(), may, None, CombiningKind::Or).dest(rw)
    }
}
