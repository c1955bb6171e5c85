//! The numbers by which operands name values, and the order of each value's uses.
//!
//! A region reserves numbers for its own values, after those of the regions around it. The count
//! starts anew in an op that is isolated from above. A value that is used before its definition gets
//! a stand-in, which the definition replaces.

use super::cursor::{Cursor, Read, fault};
use tilewright_ir::{Rewriter, Type, TypeKind, Use, Value};

#[derive(Default)]
pub struct Scope {
    values: Vec<Option<Value>>,
    /// For each open region, innermost last.
    regions: Vec<Reserved>,
}

struct Reserved {
    first: usize,
    /// The number of the next value to be defined.
    next: usize,
}

impl Scope {
    pub fn enter(&mut self, value_count: usize) {
        let first = self.values.len();
        self.regions.push(Reserved { first, next: first });
        self.values.resize(first + value_count, None);
    }

    pub fn leave(&mut self, at: usize) -> Read {
        let Reserved { first, next } = self.regions.pop().expect("a region was entered");
        if next < self.values.len() {
            return Err(fault(at, "a region defines fewer values than it announces"));
        }
        self.values.truncate(first);
        Ok(())
    }

    #[inline]
    pub fn operand(&mut self, rw: &mut Rewriter, data: &mut Cursor) -> Read<Value> {
        let index = data.index(self.values.len(), "value")?;
        Ok(*self.values[index].get_or_insert_with(|| {
            let holder = rw.new_block(&[Type::new(TypeKind::None)]);
            rw.arguments(holder)[0]
        }))
    }

    /// Gives the stand-in that `value` has had, if any. Values outside all regions have no numbers.
    #[inline]
    pub fn define(&mut self, at: usize, value: Value) -> Read<Option<Value>> {
        let Some(region) = self.regions.last_mut() else { return Ok(None) };
        let Some(slot) = self.values.get_mut(region.next) else {
            return Err(fault(at, "a region defines more values than it announces"));
        };
        region.next += 1;
        Ok(slot.replace(value))
    }
}

/// Where the uses of a value were in the writer's memory, if not last one first.
pub struct UseOrder {
    at: usize,
    /// Which result or argument it is about.
    pub position: usize,
    /// For each use from the last one on, its place. Or pairs of a place and the use that it holds.
    numbers: Vec<u64>,
    are_pairs: bool,
}

impl UseOrder {
    /// Those of some of an op's results or of a block's arguments.
    pub fn read_all(data: &mut Cursor, value_count: usize) -> Read<Vec<Self>> {
        let count = if value_count > 1 { data.count()? } else { 1 };
        let one = |data: &mut Cursor| {
            let position = if value_count > 1 { data.number()? } else { 0 };
            let position = data.within(position, value_count, "value to order")?;
            let (at, (length, are_pairs)) = (data.at(), data.flagged()?);
            let numbers = (0..data.fitting(length)?).map(|_| data.number()).collect::<Read<_>>()?;
            Ok(Self { at, position, numbers, are_pairs })
        };
        (0..count).map(|_| one(data)).collect()
    }

    pub fn apply(&self, rw: &mut Rewriter, value: Value) -> Read {
        let uses = last_use_first(rw, value);
        if uses.len() < 2 {
            return Ok(());
        }
        let order = self.use_at_each_place(uses.len());
        let order = order.ok_or_else(|| {
            fault(self.at, "the order of a value's uses is no permutation of them")
        })?;
        relink(rw, value, order.into_iter().map(|position| uses[position]));
        Ok(())
    }

    fn use_at_each_place(&self, count: usize) -> Option<Vec<usize>> {
        let number = |position: usize| usize::try_from(*self.numbers.get(position)?).ok();
        if !self.are_pairs {
            let places: Option<Vec<_>> = (0..self.numbers.len()).map(number).collect();
            return inverse(&places.filter(|places| places.len() == count)?);
        }
        let mut order: Vec<_> = (0..count).collect();
        for pair in (0..self.numbers.len()).step_by(2) {
            *order.get_mut(number(pair)?)? = number(pair + 1)?;
        }
        inverse(&order).and(Some(order))
    }
}

/// `None` if it is no permutation.
fn inverse(permutation: &[usize]) -> Option<Vec<usize>> {
    let mut inverse = vec![None; permutation.len()];
    for (position, &target) in permutation.iter().enumerate() {
        *inverse.get_mut(target)? = Some(position);
    }
    inverse.into_iter().collect()
}

/// Ops are created in the order of the file, so their ids are that order.
fn last_use_first(rw: &Rewriter, value: Value) -> Vec<Use> {
    let mut uses: Vec<_> = rw.uses(value).collect();
    uses.sort_unstable_by_key(|found| std::cmp::Reverse((found.op, found.operand)));
    uses
}

/// Makes `uses` the first uses of `value`, in this order.
fn relink(rw: &mut Rewriter, value: Value, uses: impl DoubleEndedIterator<Item = Use>) {
    uses.rev().for_each(|found| rw.set_operand(found.op, found.operand, value));
}

/// Keeps the order of the uses.
pub fn replace_stand_in(rw: &mut Rewriter, stand_in: Value, value: Value) {
    let uses: Vec<_> = rw.uses(stand_in).collect();
    relink(rw, value, uses.into_iter());
}
