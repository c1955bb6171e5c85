//! The shape of each tensor of a function as [`Size`]s, and new tensors of such shapes.

use super::size::{MAX_OPEN, Size, typed};
use crate::open_sizes::{Polynomial, Values};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::tied_init;
use tilewright_ir::{Ir, Mixed, Rewriter, Type, Value};
use tilewright_transforms::emit;

pub struct Shapes {
    /// Without these, only fixed shapes are known.
    values: Option<Values>,
    /// What each open factor of a `Size` stands for: a symbol, or a sum.
    factors: Vec<Polynomial>,
    known: FxHashMap<Value, Vec<Size>>,
}

impl Shapes {
    pub fn new(values: Option<Values>) -> Self {
        Self { values, factors: Vec::new(), known: FxHashMap::default() }
    }

    pub fn knows_open_sizes(&self) -> bool {
        self.values.is_some()
    }

    /// `None` if a size is not known, or is known to be zero.
    pub fn find(&mut self, ir: &Ir, value: Value) -> Option<Vec<Size>> {
        let ty = ir.ty(value);
        if ty.is_unranked() {
            return None;
        }
        if !ty.is_shaped() || ty.is_static() {
            return ty.shape().iter().map(|&size| (size > 0).then(|| Size::fixed(size))).collect();
        }
        if let Some(known) = self.known.get(&value) {
            return Some(known.clone());
        }
        let shape = self.work_out(ir, value)?;
        self.known.insert(value, shape.clone());
        Some(shape)
    }

    /// The shape of a tensor that [`Self::find`] knows, or that was built here.
    pub fn of(&mut self, ir: &Ir, value: Value) -> Vec<Size> {
        self.find(ir, value).expect("a tensor of a known shape")
    }

    fn work_out(&mut self, ir: &Ir, value: Value) -> Option<Vec<Size>> {
        self.values.as_ref()?;
        if let Some((op, init)) = ir.defining_op(value).zip(tied_init(ir, value)) {
            return self.find(ir, ir.operand(op, init));
        }
        // A product of sums stays a product.
        if let Some(collapse) = ir.defined_by::<tensor::CollapseShape>(value) {
            let parts = self.find(ir, ir.operand(collapse.0, 0))?;
            let groups = collapse.reassociation(ir).into_iter();
            return Some(
                groups.map(|group| group.iter().map(|&dim| parts[dim]).product()).collect(),
            );
        }
        let size = |dim: usize| {
            let size = self.values.as_ref()?.facts.size(ir, value, dim)?;
            match size.as_term() {
                Some((symbols, constant @ 1..)) => {
                    symbols.iter().try_fold(Size::fixed(constant), |all, &symbol| {
                        Some(all * self.factor(symbol.into())?)
                    })
                }
                _ if size.as_const().is_some() => None,
                _ => self.factor(size),
            }
        };
        (0..ir.ty(value).rank()).map(size).collect()
    }

    fn factor(&mut self, factor: Polynomial) -> Option<Size> {
        let number =
            self.factors.iter().position(|known| *known == factor).unwrap_or(self.factors.len());
        if number == MAX_OPEN {
            return None;
        }
        self.factors.extend((number == self.factors.len()).then_some(factor));
        Some(Size::open(number))
    }

    /// Notes the shape of a tensor that has just been built.
    pub fn built(&mut self, value: Value, shape: &[Size]) -> Value {
        if self.knows_open_sizes() {
            self.known.insert(value, shape.to_vec());
        }
        value
    }

    pub fn values(&mut self, rw: &mut Rewriter, sizes: &[Size]) -> Vec<Mixed> {
        sizes.iter().map(|&size| self.value(rw, size)).collect()
    }

    fn value(&mut self, rw: &mut Rewriter, size: Size) -> Mixed {
        let Some(values) = self.values.as_mut().filter(|_| size.is_open()) else {
            return size.constant.into();
        };
        let powers = self.factors.iter().zip(size.powers);
        let factors: Vec<_> =
            powers.flat_map(|(factor, power)| std::iter::repeat_n(factor, power.into())).collect();
        match factors
            .iter()
            .try_fold(Polynomial::from(size.constant), |all, factor| all.times(factor))
        {
            Some(product) => values.get(rw, &product, Type::index()).into(),
            None => factors.into_iter().fold(size.constant.into(), |all: Mixed, factor| {
                let factor = values.get(rw, factor, Type::index());
                emit::mul(rw, all, factor)
            }),
        }
    }

    pub fn empty(&mut self, rw: &mut Rewriter, shape: &[Size], element: Type) -> Value {
        let sizes = self.values(rw, shape);
        self.built(emit::empty(rw, &sizes, element), shape)
    }

    pub fn filled(&mut self, rw: &mut Rewriter, shape: &[Size], scalar: Value) -> Value {
        let sizes = self.values(rw, shape);
        self.built(emit::filled(rw, &sizes, scalar), shape)
    }

    /// The same elements in the same order, by a collapse to what both shapes share and an expansion.
    pub fn reshape(&mut self, rw: &mut Rewriter, source: Value, shape: &[Size]) -> Value {
        let from = self.of(rw, source);
        let source = emit::cast(rw, source, rw.ty(source).with_shape(&typed(&from)));
        if from == shape {
            return self.built(source, shape);
        }
        let totals = |shape: &[Size]| -> Vec<Size> {
            (1..=shape.len()).map(|end| shape[..end].iter().copied().product()).collect()
        };
        let mut shared = totals(&from);
        shared.retain(|total| *total != Size::ONE && totals(shape).contains(total));
        shared.dedup();
        let groups = |shape: &[Size]| {
            let mut groups = vec![Vec::new(); shared.len()];
            for (dim, total) in totals(shape).into_iter().enumerate().filter(|_| !shared.is_empty())
            {
                groups[shared.partition_point(|&end| end < total)].push(dim);
            }
            groups
        };
        let (collapsed, sizes) =
            (emit::collapse(rw, source, &groups(&from)), self.values(rw, shape));
        self.built(emit::expand(rw, collapsed, &groups(shape), &sizes), shape)
    }
}
