//! Arithmetic on sizes beyond the operators, assertions about them, and their values at run time.

use super::Builder;
use super::facts::{MAX_SIZE, Meaning, Range};
use crate::error::Result;
use crate::values::{DType, Expr, Size, Symbol};
use tilewright_ir::conventions::SHOWS_OPERANDS;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::cf;
use tilewright_ir::{Attr, DYNAMIC, Mixed, OpKind, Type, Value};
use tilewright_transforms::emit;

/// Twice what NumPy long allowed, and few enough that no work on a shape is slow.
pub const MAX_RANK: usize = 64;

impl Builder {
    /// Whether two sizes are known to be equal.
    pub fn same(&self, a: &Size, b: &Size) -> bool {
        self.scope.facts.same(a, b)
    }

    pub fn same_shape(&self, a: &[Size], b: &[Size]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.same(a, b))
    }

    /// Whether `a <= b` is known to hold.
    pub fn is_at_most(&self, a: impl Into<Size>, b: impl Into<Size>) -> bool {
        self.scope.facts.is_at_most(&a.into(), &b.into())
    }

    /// Whether it comes from the sizes of tensors and small constants, and not from data.
    pub fn is_made_of_sizes(&self, size: &Size) -> bool {
        self.scope.facts.range(size).is_modest()
    }

    pub fn size_min(&mut self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        self.scope.facts.min(&a.into(), &b.into())
    }

    pub fn size_max(&mut self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        self.scope.facts.max(&a.into(), &b.into())
    }

    /// Rounds down.
    pub fn size_div(&mut self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        self.scope.facts.floor_div(&a.into(), &b.into())
    }

    /// Rounds up. The divisor is positive.
    pub fn size_ceil_div(&mut self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        let divisor = b.into();
        self.size_div(a.into() + &divisor - 1, divisor)
    }

    /// 1 if `a < b`, and else 0. A choice between sizes is a sum of products with this.
    pub fn size_less(&mut self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        self.scope.facts.less(&a.into(), &b.into())
    }

    /// 1 if `a == b`, and else 0.
    pub fn size_equal(&mut self, a: &Size, b: &Size) -> Size {
        let (below, above) = (self.size_less(a, b), self.size_less(b, a));
        Size::from(1) - self.size_max(below, above)
    }

    /// An integer expression without loops as a size, which may depend on data.
    pub fn size_of(&mut self, scalar: &Expr) -> Result<Size> {
        ensure!(!scalar.dtype().is_float(), "expected an integer, but found {}", scalar.dtype());
        if let Some(size) = self.evaluate_scalar(scalar).as_ref().and_then(|it| it.as_size()) {
            return Ok(size.clone());
        }
        let value = self.scalar_value(&scalar.cast(DType::Index))?;
        Ok(self.size_of_value(value))
    }

    /// A value of type `index`, about which nothing is known.
    pub fn size_of_value(&mut self, value: Value) -> Size {
        self.scope.facts.symbol(Meaning::Value(value), Range::ANY)
    }

    /// Stops the program unless `a == b`, with "`subject` must be `b`, but is `a`".
    pub fn require_equal(&mut self, a: &Size, b: &Size, subject: &str) -> Result {
        if !self.same(a, b) {
            let is_impossible = self.is_at_most(a + 1, b) || self.is_at_most(b + 1, a);
            ensure!(!is_impossible, "{subject} must be {b}, but is {a}");
            self.assert(a, CmpIPredicate::Eq, b, &format!("{subject} must be {{1}}, but is {{0}}"));
            self.scope.facts.learn_equal(a, b);
        }
        Ok(())
    }

    /// Stops the program unless `size >= least`.
    pub fn require_at_least(
        &mut self,
        size: &Size,
        least: impl Into<Size>,
        subject: &str,
    ) -> Result {
        let least = least.into();
        if !self.is_at_most(&least, size) {
            ensure!(
                !self.is_at_most(size, &least - 1),
                "{subject} must be at least {least}, but is {size}"
            );
            let message = format!("{subject} must be at least {{1}}, but is {{0}}");
            self.assert(size, CmpIPredicate::Sge, &least, &message);
            self.scope.facts.learn_at_least(&(size - least), 0);
        }
        Ok(())
    }

    /// Stops the program with `message` unless a condition without loops holds.
    pub fn require(&mut self, condition: &Expr, message: &str) -> Result {
        if let Some(holds) = self.evaluate_scalar(condition).and_then(|number| number.as_int()) {
            ensure!(holds != 0, "{message}");
            return Ok(());
        }
        let holds = self.scalar_value(&condition.cast(DType::Bool))?;
        cf::Assert::build(&mut self.rewriter(), holds, message);
        Ok(())
    }

    fn assert(&mut self, a: &Size, predicate: CmpIPredicate, b: &Size, message: &str) {
        let (a, b, rw) = (self.size_value(a), self.size_value(b), &mut self.rewriter());
        let holds = emit::compare(rw, a, predicate, b);
        let assertion = cf::Assert::build(rw, holds, message);
        rw.set_attr(assertion.0, SHOWS_OPERANDS, Some(Attr::unit()));
    }

    /// Makes sure that a tensor can have this shape.
    pub(crate) fn check_shape(&mut self, shape: &[Size]) -> Result {
        ensure!(shape.len() <= MAX_RANK, "a tensor can have at most {MAX_RANK} dimensions");
        let mut fixed = 1i128;
        for size in shape {
            self.require_at_least(size, 0, "a size")?;
            if size.as_const().is_none() && !self.is_made_of_sizes(size) {
                self.assert(
                    size,
                    CmpIPredicate::Sle,
                    &(MAX_SIZE as i64).into(),
                    "a size of {0} is too large",
                );
                self.scope.facts.learn_at_least(&-size, -MAX_SIZE as i64);
            }
            fixed *= i128::from(size.as_const().unwrap_or(1).max(1));
            ensure!(fixed <= MAX_SIZE, "a tensor can have at most 2^{} elements", MAX_SIZE.ilog2());
        }
        Ok(())
    }

    /// The size that two broadcast to. `Builder::aligned` checks that they do.
    pub(crate) fn broadcast_size(&mut self, a: &Size, b: &Size) -> Size {
        self.scope.facts.broadcast(a, b)
    }

    /// Requires `size` to be `full` or 1, and says whether it may be 1 where `full` is not.
    pub(crate) fn require_broadcast(&mut self, size: &Size, full: &Size) -> Result<bool> {
        if !self.scope.facts.may_stretch(size, full) {
            return self.require_equal(size, full, "the size of an operand").map(|()| false);
        }
        if self.scope.broadcasts.insert((size.clone(), full.clone())) {
            let fits = Expr::index(size).eq(1) | Expr::index(size).eq(full);
            self.require(&fits, "the shapes of the operands do not broadcast")?;
        }
        Ok(true)
    }

    /// The sizes of a tensor about which only its type is known.
    pub(crate) fn sizes_of_value(&mut self, of: Value) -> Vec<Size> {
        let shape = self.ir.ty(of).shape().iter().enumerate();
        let size = |(axis, &typed): (usize, &i64)| match typed {
            DYNAMIC => self.scope.facts.symbol(Meaning::Extent { of, axis }, Range::SIZES),
            fixed => fixed.into(),
        };
        shape.map(size).collect()
    }

    /// Sizes as a slice or a new tensor takes them.
    pub fn mixed(&mut self, sizes: &[Size]) -> Vec<Mixed> {
        let one = |size: &Size| {
            size.as_const().map_or_else(|| self.size_value(size).into(), Mixed::Const)
        };
        sizes.iter().map(one).collect()
    }

    /// A value of type `index`. Equal sizes give one value.
    pub fn size_value(&mut self, size: &Size) -> Value {
        let size = self.scope.facts.settled(size);
        if let Some(constant) = size.as_const() {
            return self.constant_value(Attr::index(constant));
        }
        if let Some(&value) = self.scope.sizes.get(&size) {
            return value;
        }
        let value = match size.as_symbol() {
            Some(symbol) => self.symbol_value(symbol),
            None => self.polynomial_value(&size),
        };
        self.scope.sizes.insert(size, value);
        value
    }

    fn polynomial_value(&mut self, size: &Size) -> Value {
        let mut terms = Vec::new();
        for term in size.terms() {
            let mut factors: Vec<_> =
                term.symbols.iter().map(|&symbol| Size::from(symbol)).collect();
            factors.extend((term.factor != 1).then(|| term.factor.into()));
            let factors = factors.iter().map(|factor| self.size_value(factor)).collect();
            terms.push(self.combined(arith::MulI::KIND, factors));
        }
        terms.extend(
            (size.constant_term() != 0).then(|| self.size_value(&size.constant_term().into())),
        );
        self.combined(arith::AddI::KIND, terms)
    }

    fn combined(&mut self, kind: OpKind, values: Vec<Value>) -> Value {
        let rw = &mut self.rewriter();
        values.into_iter().reduce(|a, b| emit::arithmetic(rw, kind, &[a, b])).expect("a value")
    }

    fn symbol_value(&mut self, symbol: Symbol) -> Value {
        let binary = |this: &mut Self, kind: OpKind, a: &Size, b: &Size| {
            let operands = vec![this.size_value(a), this.size_value(b)];
            this.combined(kind, operands)
        };
        match self.scope.facts.meaning(symbol).clone() {
            Meaning::TooComplex => {
                self.has_too_complex_size = true;
                self.size_value(&0.into())
            }
            Meaning::Extent { of, axis } => {
                let axis = self.size_value(&(axis as i64).into());
                let rw = &mut self.rewriter();
                tilewright_ir::dialects::tensor::Dim::build(rw, Type::index(), of, axis).result(rw)
            }
            Meaning::Value(value) => value,
            Meaning::Min(a, b) => binary(self, arith::MinSI::KIND, &a, &b),
            Meaning::Max(a, b) => binary(self, arith::MaxSI::KIND, &a, &b),
            Meaning::FloorDiv(a, b) => binary(self, arith::FloorDivSI::KIND, &a, &b),
            Meaning::Less(a, b) => {
                self.choice([&a, &b], CmpIPredicate::Slt, [&1.into(), &0.into()])
            }
            Meaning::Broadcast(a, b) => self.choice([&a, &1.into()], CmpIPredicate::Eq, [&b, &a]),
        }
    }

    fn choice(
        &mut self,
        compared: [&Size; 2],
        predicate: CmpIPredicate,
        options: [&Size; 2],
    ) -> Value {
        let [[a, b], [yes, no]] =
            [compared, options].map(|pair| pair.map(|size| self.size_value(size)));
        let rw = &mut self.rewriter();
        let holds = emit::compare(rw, a, predicate, b);
        emit::arithmetic(rw, arith::Select::KIND, &[holds, yes, no])
    }
}
