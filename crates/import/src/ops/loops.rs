//! Loops that also stack some tensors of each trip along a new first axis.
//!
//! A body gives the tensors that it carries, and then those to be stacked. So does the loop.

use super::Span;
use crate::builder::{Builder, Outline};
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};

/// How many trips a stack of unknown length has room for at first. It doubles when it is full.
const FIRST_CAPACITY: i64 = 8;

impl Builder {
    /// As [`Self::repeat`].
    pub fn repeat_stacking(
        &mut self,
        count: &Size,
        starts: &[Tensor],
        mut body: impl FnMut(&mut Self, &Size, &[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let (count, mut carried) = (self.size_max(count, 0), starts.to_vec());
        for outline in self.probe_loop(starts, &mut body)? {
            carried.push(match outline.shape.iter().cloned().collect::<Option<Vec<_>>>() {
                Some(shape) => self.blank(&[vec![count.clone()], shape].concat(), outline.dtype)?,
                None => self.empty_stack(&outline)?,
            });
        }
        self.repeat(&count, &carried, |this, trip, carried| {
            let (states, stacks) = carried.split_at(starts.len());
            let mut results = body(this, trip, states)?;
            for (result, stack) in results.iter_mut().skip(starts.len()).zip(stacks) {
                *result = this.pushed(stack, trip, result, &count)?;
            }
            Ok(results)
        })
    }

    /// As [`Self::repeat_while`]. The body also gets the number of the trip.
    pub fn repeat_while_stacking(
        &mut self,
        starts: &[Tensor],
        mut body: impl FnMut(&mut Self, &Size, &[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let mut carried = starts.to_vec();
        for outline in self.probe_loop(starts, &mut body)? {
            carried.push(self.empty_stack(&outline)?);
        }
        carried.push(Tensor::scalar(0, DType::I64));
        let mut results = self.repeat_while(&carried, |this, carried| {
            let (states, stacks) = carried.split_at(starts.len());
            let trip = this.count_in(&carried[carried.len() - 1])?;
            this.enter_trip(&trip);
            let mut results = body(this, &trip, states)?;
            for (result, stack) in results.iter_mut().skip(starts.len()).zip(stacks) {
                *result = this.pushed(stack, &trip, result, &(&trip * 2 + FIRST_CAPACITY))?;
            }
            results.push(Tensor::scalar(trip + 1, DType::I64));
            Ok(results)
        })?;
        let trips = self.count_in(&results.pop().expect("the count of trips"))?;
        for stack in &mut results[starts.len()..] {
            *stack = self.narrow(stack, 0, Span::new(0, &trips))?;
        }
        Ok(results)
    }

    /// The natural number that a tensor of one element holds.
    pub(crate) fn count_in(&mut self, scalar: &Tensor) -> Result<Size> {
        let count = self.size_of(&scalar.item())?;
        self.check_shape(std::slice::from_ref(&count))?;
        Ok(count)
    }

    fn empty_stack(&mut self, of: &Outline) -> Result<Tensor> {
        let sizes = of.shape.iter().map(|size| size.clone().unwrap_or_default());
        self.full(&Vec::from_iter([0.into()].into_iter().chain(sizes)), 0, of.dtype)
    }

    /// `stack` with `entry` at `trip`. A full stack first grows to `capacity`.
    fn pushed(
        &mut self,
        stack: &Tensor,
        trip: &Size,
        entry: &Tensor,
        capacity: &Size,
    ) -> Result<Tensor> {
        if self.same(stack.size(0), capacity) {
            return self.with_picked(stack, 0, trip, entry);
        }
        let roomy = self.branch(&Expr::index(trip).lt(stack.size(0)), |this, has_room| {
            if has_room {
                return Ok(vec![stack.clone()]);
            }
            let larger = this.full(
                &[std::slice::from_ref(capacity), entry.shape()].concat(),
                0,
                entry.dtype(),
            )?;
            Ok(vec![this.with_slice(&larger, &Span::whole(stack.shape()), stack)?])
        })?;
        self.with_picked(&roomy[0], 0, trip, entry)
    }
}
