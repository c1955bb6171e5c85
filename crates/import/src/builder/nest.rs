//! A formula of one element as a `linalg.generic`.
//!
//!     y[i, j] = x[j, i] + t[k[i]]   =>   ins(x: (j, i), k: (i)) { x + tensor.extract t[k] }
//!
//! A read becomes an input if each index is a loop over the whole dimension, or a sliding window.

use super::{Builder, MAX_KNOWN_ELEMENTS};
use crate::error::Result;
use crate::values::{DType, Data, Expr, Kind, Number, Operation, Size, Tensor, points};
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::{AffineExpr, AffineMap, Attr, OpKind, Type, Value};
use tilewright_transforms::emit;

#[derive(Clone, Debug)]
pub struct Loop {
    pub size: Size,
    pub reduces: bool,
}

impl Loop {
    /// Loops over a result's `shape`, and then those of a reduction.
    pub fn over(shape: &[Size], reduced: &[Size]) -> Vec<Self> {
        let of = |reduces: bool| move |size: &Size| Self { size: size.clone(), reduces };
        shape.iter().map(of(false)).chain(reduced.iter().map(of(true))).collect()
    }

    /// The index of each of `loops`, to write a formula with.
    pub fn indices(loops: &[Self]) -> Vec<Expr> {
        let index = |(position, it): (usize, &Self)| {
            Expr::new(DType::Index, Kind::Loop { position, is_unit: it.size.is(1) }, Vec::new())
        };
        loops.iter().enumerate().map(index).collect()
    }
}

fn result_shape(loops: &[Loop]) -> Vec<Size> {
    loops.iter().filter(|it| !it.reduces).map(|it| it.size.clone()).collect()
}

impl Builder {
    /// A tensor whose element at each index is `formula` of that index.
    pub fn compute(
        &mut self,
        shape: &[Size],
        formula: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let loops = Loop::over(shape, &[]);
        let element = formula(&Loop::indices(&loops));
        Ok(self.nest(&loops, &[], &[element])?.remove(0))
    }

    /// The most general form. Each result has a dimension for each loop that does not reduce. Its
    /// formula is written with [`Loop::indices`], and with [`Expr::running`] values, which begin as
    /// `starts`. Without reductions, `starts` may be empty.
    pub fn nest(
        &mut self,
        loops: &[Loop],
        starts: &[Tensor],
        formulas: &[Expr],
    ) -> Result<Vec<Tensor>> {
        let shape = result_shape(loops);
        self.check_shape(&Vec::from_iter(loops.iter().map(|it| it.size.clone())))?;
        let needs_starts = shape.len() < loops.len() || !starts.is_empty();
        let fit = starts.iter().map(Tensor::dtype).eq(formulas.iter().map(Expr::dtype));
        ensure!(fit || !needs_starts, "each result of a reduction needs a start of its type");
        let starts: Vec<_> =
            starts.iter().map(|it| self.with_shape(it, &shape)).collect::<Result<_>>()?;
        let parts = Expr::postorder(formulas);
        for part in &parts {
            if let Kind::Invalid(reason) = part.kind() {
                bail!("{reason}");
            }
        }
        if loops.iter().any(|it| it.size.is(0)) {
            let nothing = |it: &Expr| Tensor::new(it.dtype(), &shape, Data::Uniform(0.into()));
            return Ok(if needs_starts { starts } else { formulas.iter().map(nothing).collect() });
        }
        match self.evaluated(loops, &starts, formulas, &parts) {
            Some(results) => Ok(results),
            None => self.generic(loops, &starts, formulas, &parts),
        }
    }

    fn evaluated(
        &mut self,
        loops: &[Loop],
        starts: &[Tensor],
        formulas: &[Expr],
        parts: &[&Expr],
    ) -> Option<Vec<Tensor>> {
        let shape = result_shape(loops);
        let tensors = |data: Vec<Data>| {
            formulas
                .iter()
                .zip(data)
                .map(|(it, data)| Tensor::new(it.dtype(), &shape, data))
                .collect()
        };
        if starts.is_empty() && !parts.iter().any(|part| matches!(part.kind(), Kind::Loop { .. })) {
            return Some(tensors(
                self.evaluate(formulas, &[], &[])?.into_iter().map(Data::Uniform).collect(),
            ));
        }
        let extents: Vec<_> = loops.iter().map(|it| it.size.as_const()).collect::<Option<_>>()?;
        if extents.iter().product::<i64>() > MAX_KNOWN_ELEMENTS
            || !starts.iter().all(Tensor::is_known)
        {
            return None;
        }
        let count = Size::product(&shape).as_const()? as usize;
        let mut results: Vec<_> =
            starts.iter().map(|start| self.numbers(start)).collect::<Option<_>>()?;
        results.resize(formulas.len(), vec![Number::from(0); count]);
        for point in points(&extents) {
            let kept = (0..loops.len()).filter(|&at| !loops[at].reduces);
            let position = kept.fold(0, |before, at| before * extents[at] + point[at]) as usize;
            let running: Vec<_> = results.iter().map(|result| result[position].clone()).collect();
            for (result, number) in
                results.iter_mut().zip(self.evaluate(formulas, &point, &running)?)
            {
                result[position] = number;
            }
        }
        Some(tensors(results.into_iter().map(|numbers| Data::Known(numbers.into())).collect()))
    }

    fn generic(
        &mut self,
        loops: &[Loop],
        starts: &[Tensor],
        formulas: &[Expr],
        parts: &[&Expr],
    ) -> Result<Vec<Tensor>> {
        let (shape, mut body) =
            (result_shape(loops), self.body(formulas, loops.len(), starts.len())?);
        let (mut inputs, mut reads) = (Vec::<(Value, AffineMap)>::new(), Vec::new());
        for &part in parts {
            let Some(map) = self.indexing_map(part, loops) else { continue };
            let input = (body.tensor_of(part), map);
            let position = inputs.iter().position(|&other| other == input).unwrap_or(inputs.len());
            inputs.extend((position == inputs.len()).then_some(input));
            reads.push((part, position));
        }
        // A loop takes its extent from an operand, so a window gets one that is never read.
        let is_named = |at: usize| inputs.iter().any(|input| input.1.position_of_dim(at).is_some());
        let unnamed: Vec<_> =
            (0..loops.len()).filter(|&at| loops[at].reduces && !is_named(at)).collect();
        if !unnamed.is_empty() {
            let sizes: Vec<_> = unnamed.iter().map(|&at| loops[at].size.clone()).collect();
            inputs.push((self.empty(&sizes, DType::F32), AffineMap::picking(loops.len(), unnamed)));
        }
        let init = |(at, formula): (usize, &Expr)| match starts.get(at) {
            Some(start) => self.value(start),
            None => self.empty(&shape, formula.dtype()),
        };
        let inits: Vec<_> = formulas.iter().enumerate().map(init).collect();

        let (inputs, mut maps): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let kept =
            AffineMap::picking(loops.len(), (0..loops.len()).filter(|&at| !loops[at].reduces));
        maps.resize(inputs.len() + inits.len(), kept);
        let kind =
            |it: &Loop| if it.reduces { IteratorType::Reduction } else { IteratorType::Parallel };
        let (iterators, rw) = (Vec::from_iter(loops.iter().map(kind)), &mut self.rewriter());
        let op = emit::generic(rw, &inputs, &inits, &maps, &iterators, |rw, elements| {
            reads.iter().for_each(|&(read, input)| body.bind(read, elements[input]));
            let index = |at: usize| linalg::Index::build(rw, Type::index(), at as i64).result(rw);
            let indices: Vec<_> = (0..loops.len()).map(index).collect();
            body.emit(rw, &indices, &elements[inputs.len()..])
        });
        let result =
            |(it, &value): (&Expr, &Value)| Tensor::new(it.dtype(), &shape, Data::Value(value));
        Ok(formulas.iter().zip(self.ir.results(op)).map(result).collect())
    }

    /// The map of a read that can be an input.
    fn indexing_map(&self, read: &Expr, loops: &[Loop]) -> Option<AffineMap> {
        let Kind::Read(tensor) = read.kind() else { return None };
        let indices: Vec<_> = read.operands().iter().map(affine).collect::<Option<_>>()?;
        let suits = |(index, size): (&AffineExpr, &Size)| match index.as_dim() {
            Some(at) => self.same(&loops[at].size, size),
            None if index.as_const().is_some() => index.as_const() == Some(0) && size.is(1),
            None => (0..loops.len()).any(|at| loops[at].reduces && index.uses_dim(at)),
        };
        let is_used_once =
            |at: usize| indices.iter().filter(|index| index.uses_dim(at)).count() <= 1;
        let is_input =
            indices.iter().zip(tensor.shape()).all(suits) && (0..loops.len()).all(is_used_once);
        is_input.then(|| AffineMap::of(loops.len(), 0, indices))
    }

    /// A named op of `linalg`, whose result is like `start`.
    pub(crate) fn named(
        &mut self,
        kind: OpKind,
        inputs: &[&Tensor],
        start: &Tensor,
        attrs: &[(&str, Attr)],
    ) -> Result<Tensor> {
        if inputs.iter().chain([&start]).any(|tensor| tensor.count().is(0)) {
            return Ok(start.clone());
        }
        let values: Vec<_> = inputs.iter().map(|input| self.value(input)).collect();
        let init = self.value(start);
        let op = linalg::build_named(&mut self.rewriter(), kind, &values, &[init], attrs)
            .map_err(crate::error::Error)?;
        Ok(Tensor::new(start.dtype(), start.shape(), Data::Value(self.ir.result(op, 0))))
    }
}

/// An index that is a sum of loops with small natural factors.
fn affine(index: &Expr) -> Option<AffineExpr> {
    match index.kind() {
        &Kind::Loop { position, .. } => Some(AffineExpr::dim(position)),
        Kind::Number(number) => {
            number.as_int().filter(|&value| u32::try_from(value).is_ok()).map(AffineExpr::constant)
        }
        &Kind::Apply(Operation::Plain(kind))
            if [arith::AddI::KIND, arith::MulI::KIND].contains(&kind) =>
        {
            let (a, b) = (affine(&index.operands()[0])?, affine(&index.operands()[1])?);
            if kind == arith::AddI::KIND {
                Some(a + b)
            } else {
                b.as_const().map(|factor| a * factor)
            }
        }
        _ => None,
    }
}
