//! Branches and loops over tensors.
//!
//! A body is built in a block of its own, with a copy of what is known about sizes. Its tensors and
//! sizes are dead once it ends. A size that leaves it is kept if that is the same on every path and
//! is made of outer sizes, and is a new open size otherwise.

use super::Builder;
use super::facts::{Meaning, Range};
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use tilewright_ir::dialects::{scf, tensor};
use tilewright_ir::{Block, DYNAMIC, Op, Region, Type, Value};
use tilewright_transforms::emit;

/// What is known about a tensor outside the body that made it.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pub dtype: DType,
    pub shape: Vec<Option<Size>>,
}

impl Outline {
    fn of(tensor: &Tensor) -> Self {
        Self { dtype: tensor.dtype(), shape: tensor.shape().iter().cloned().map(Some).collect() }
    }

    fn ir_type(&self) -> Type {
        let typed = |size: &Option<Size>| size.as_ref().and_then(Size::as_const).unwrap_or(DYNAMIC);
        Type::tensor(&Vec::from_iter(self.shape.iter().map(typed)), self.dtype.ir_type())
    }
}

/// A block that is in no op yet, and has no terminator.
struct Built {
    region: Region,
    block: Block,
    values: Vec<Value>,
    outlines: Vec<Outline>,
}

impl Builder {
    fn build_body(
        &mut self,
        types: &[Type],
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Tensor>>,
    ) -> Result<Built> {
        let region = self.rewriter().new_region();
        let block = self.rewriter().add_block(region, types);
        let (outer_block, outer_scope, loc) = (self.block, self.scope.clone(), self.loc);
        self.block = block;
        let arguments = self.ir.arguments(block).to_vec();
        let built = body(self, &arguments).map(|results| {
            let first_inner = outer_scope.facts.next_symbol();
            let outer = |size: &Size| {
                let forms = [size.clone(), self.scope.facts.settled(size)];
                forms.into_iter().find(|form| form.symbols().all(|symbol| symbol < first_inner))
            };
            let outline = |it: &Tensor| Outline {
                dtype: it.dtype(),
                shape: it.shape().iter().map(outer).collect(),
            };
            let outlines = results.iter().map(outline).collect();
            let values = results.iter().map(|result| self.value(result)).collect();
            // After a failure, the place stays that of the cause.
            self.loc = loc;
            Built { region, block, values, outlines }
        });
        (self.block, self.scope) = (outer_block, outer_scope);
        built
    }

    fn discard(&mut self, block: Block) {
        while let Some(op) = self.ir.last_op(block) {
            self.rewriter().erase(op);
        }
    }

    /// The tensors that a loop's body gives after those that it carries, without building it.
    pub(crate) fn probe_loop(
        &mut self,
        starts: &[Tensor],
        mut body: impl FnMut(&mut Self, &Size, &[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Outline>> {
        let mut built = self.loop_body(&[Type::index()], starts, |this, trip, carried| {
            let trip = this.scope.facts.symbol(Meaning::Value(trip[0]), Range::SIZES);
            body(this, &trip, carried)
        })?;
        self.discard(built.block);
        Ok(built.outlines.split_off(starts.len()))
    }

    /// What two paths have in common.
    fn merged(&self, first: &[Outline], second: &[Outline]) -> Result<Vec<Outline>> {
        ensure!(
            first.len() == second.len(),
            "one path gives {} tensors, and another {}",
            first.len(),
            second.len()
        );
        let merge = |(a, b): (&Outline, &Outline)| {
            let (x, y) = (a.ir_type(), b.ir_type());
            ensure!(
                a.dtype == b.dtype && x.rank() == y.rank(),
                "one path gives `{x}` where another gives `{y}`"
            );
            let common = |(a, b): (&Option<Size>, &Option<Size>)| {
                a.clone().filter(|a| b.as_ref().is_some_and(|b| self.same(a, b)))
            };
            Ok(Outline {
                dtype: a.dtype,
                shape: a.shape.iter().zip(&b.shape).map(common).collect(),
            })
        };
        first.iter().zip(second).map(merge).collect()
    }

    fn enter(&mut self, values: &[Value], outlines: &[Outline]) -> Vec<Tensor> {
        let tensor = |(&value, outline): (&Value, &Outline)| {
            let own = self.sizes_of_value(value).into_iter().zip(&outline.shape);
            let shape: Vec<_> = own.map(|(own, known)| known.clone().unwrap_or(own)).collect();
            self.adopt(value, outline.dtype, &shape)
        };
        values.iter().zip(outlines).map(tensor).collect()
    }

    fn cast_all(&mut self, block: Block, values: &[Value], types: &[Type]) -> Vec<Value> {
        let rw = &mut self.rewriter();
        values
            .iter()
            .zip(types)
            .map(|(&value, &ty)| emit::cast(rw.at_end(block), value, ty))
            .collect()
    }

    /// Ends a body with its results as `types`, and makes it region `position` of `op`.
    fn attach(&mut self, built: &Built, types: &[Type], op: Op, position: usize) {
        let (values, rw) = (self.cast_all(built.block, &built.values, types), &mut self.rewriter());
        scf::Yield::build(rw.at_end(built.block), &values);
        rw.move_region(built.region, rw.regions(op)[position]);
    }

    fn results_of(&mut self, op: Op, outlines: &[Outline]) -> Vec<Tensor> {
        let results = self.ir.results(op).to_vec();
        self.enter(&results, outlines)
    }

    /// What `arm` gives for `true` if `condition` holds, and else for `false`.
    pub fn branch(
        &mut self,
        condition: &Expr,
        mut arm: impl FnMut(&mut Self, bool) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let condition = condition.cast(DType::Bool);
        if let Some(holds) = self.evaluate_scalar(&condition).and_then(|number| number.as_int()) {
            return arm(self, holds != 0);
        }
        let condition = self.scalar_value(&condition)?;
        let yes = self.build_body(&[], |this, _| arm(this, true))?;
        let no = self.build_body(&[], |this, _| arm(this, false))?;
        let outlines = self.merged(&yes.outlines, &no.outlines)?;
        let types: Vec<_> = outlines.iter().map(Outline::ir_type).collect();
        let op = scf::If::build(&mut self.rewriter(), &types, condition).0;
        self.attach(&yes, &types, op, 0);
        self.attach(&no, &types, op, 1);
        Ok(self.results_of(op, &outlines))
    }

    /// Builds `body` again with more sizes open, until it gives the shapes that it takes.
    fn loop_body(
        &mut self,
        leading: &[Type],
        starts: &[Tensor],
        mut body: impl FnMut(&mut Self, &[Value], &[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Built> {
        let mut outlines: Vec<_> = starts.iter().map(Outline::of).collect();
        loop {
            let types: Vec<_> =
                leading.iter().copied().chain(outlines.iter().map(Outline::ir_type)).collect();
            let mut built = self.build_body(&types, |this, arguments| {
                let (leading, carried) = arguments.split_at(leading.len());
                let carried = this.enter(carried, &outlines);
                body(this, leading, &carried)
            })?;
            let others = built.outlines.split_off(starts.len().min(built.outlines.len()));
            let merged = self.merged(&outlines, &built.outlines)?;
            if merged == outlines {
                return Ok(Built { outlines: [outlines, others].concat(), ..built });
            }
            self.discard(built.block);
            outlines = merged;
        }
    }

    fn loop_inits(&mut self, starts: &[Tensor], built: &Built) -> Result<(Vec<Value>, Vec<Type>)> {
        ensure!(built.values.len() == starts.len(), "a loop must give as many tensors as it takes");
        let values: Vec<_> = starts.iter().map(|start| self.value(start)).collect();
        let types: Vec<_> = built.outlines.iter().map(Outline::ir_type).collect();
        Ok((self.cast_all(self.block, &values, &types), types))
    }

    pub(crate) fn enter_trip(&mut self, trip: &Size) {
        self.scope.trips.push(trip.clone());
    }

    /// Which trip each enclosing loop is in, from the outermost on.
    pub fn trips(&self) -> &[Size] {
        &self.scope.trips
    }

    /// Applies `body` to the carried tensors `count` times. It also gets the number of the trip.
    pub fn repeat(
        &mut self,
        count: &Size,
        starts: &[Tensor],
        mut body: impl FnMut(&mut Self, &Size, &[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let built = self.loop_body(&[Type::index()], starts, |this, trip, carried| {
            let trip = this.scope.facts.symbol(Meaning::Value(trip[0]), Range::SIZES);
            this.enter_trip(&trip);
            body(this, &trip, carried)
        })?;
        let (inits, types) = self.loop_inits(starts, &built)?;
        let [zero, count, one] = [&0.into(), count, &1.into()].map(|size| self.size_value(size));
        let op = scf::For::build(&mut self.rewriter(), &types, zero, count, one, &inits).0;
        self.attach(&built, &types, op, 0);
        Ok(self.results_of(op, &built.outlines))
    }

    /// Applies `body` to the carried tensors while the first of them, a `Bool` scalar, is true.
    pub fn repeat_while(
        &mut self,
        starts: &[Tensor],
        mut body: impl FnMut(&mut Self, &[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let is_condition = |first: &Tensor| first.dtype() == DType::Bool && first.rank() == 0;
        ensure!(starts.first().is_some_and(is_condition), "a loop's condition must be one boolean");
        let built = self.loop_body(&[], starts, |this, _, carried| body(this, carried))?;
        let ((inits, types), rw) = (self.loop_inits(starts, &built)?, &mut self.rewriter());
        let looped = scf::While::build(rw, &types, &inits);
        emit::block(rw, looped.before(rw), &types, |rw, carried| {
            let goes_on = tensor::Extract::build(rw, Type::bool(), carried[0], &[]).result(rw);
            scf::Condition::build(rw, goes_on, carried);
        });
        self.attach(&built, &types, looped.0, 1);
        Ok(self.results_of(looped.0, &built.outlines))
    }
}
