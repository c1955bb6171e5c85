//! Which values would cover which elements, if everything were done in place.
//!
//! Two values in one place are the same elements at the same indices, or else in buffers that do
//! not overlap at all. A slice's place lies within that of its source. This is what lets a tile
//! be taken out, updated and put back without a copy.

use rustc_hash::FxHashMap;
use tilewright_ir::{Type, Use, Value};

use super::agreed;
use super::facts::Facts;
use crate::interface::{Relation, Window};

pub(super) type Place = usize;

/// What a slice is taken from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Whole {
    /// Upstream pairs an extraction with an insertion only if both name the very same value.
    Value(Value),
    Place(Place),
}

#[derive(Default)]
pub(super) struct Places {
    of_value: FxHashMap<Value, Place>,
    /// For each place, the one that it lies within.
    outer: Vec<Option<Place>>,
    windows: FxHashMap<(Whole, Window), Place>,
    /// A window that drops dimensions is indexed differently for each type that it may take.
    reduced: FxHashMap<(Place, Type), Place>,
}

impl Places {
    pub fn of_values(facts: &Facts) -> Self {
        let mut places = Self::default();
        for &value in &facts.values {
            let through: Vec<Option<Place>> = (facts.sources(value).iter())
                .map(|(at, relation)| places.through(facts, *at, relation, value))
                .collect();
            let place = agreed(through.into_iter()).flatten().unwrap_or_else(|| places.add(None));
            places.of_value.insert(value, place);
        }
        places
    }

    fn add(&mut self, outer: Option<Place>) -> Place {
        self.outer.push(outer);
        self.outer.len() - 1
    }

    fn whole(&self, facts: &Facts, value: Value) -> Whole {
        if facts.options.pairs_slices_by_place {
            Whole::Place(self.of(value))
        } else {
            Whole::Value(value)
        }
    }

    /// The place of `alias`, given that it aliases the operand `at`.
    fn through(
        &mut self,
        facts: &Facts,
        at: Use,
        relation: &Relation,
        alias: Value,
    ) -> Option<Place> {
        let (operand, ty) = (facts.operand(at), facts.ir.ty(alias));
        let place = *self.of_value.get(&operand)?;
        let keeps_shape = |&(a, b): &(Value, Value)| ty.is_static() || self.of(a) == self.of(b);
        Some(match relation {
            Relation::Same => place,
            Relation::Carried(pairs) if pairs.iter().all(keeps_shape) => place,
            Relation::Carried(_) | Relation::Reshaped => self.add(Some(place)),
            Relation::Unknown => return None,
            Relation::Slice(window) => {
                let (key, fresh) =
                    ((self.whole(facts, operand), window.clone()), self.add(Some(place)));
                let slice = *self.windows.entry(key).or_insert(fresh);
                if ty.rank() == facts.ir.ty(operand).rank() {
                    return Some(slice);
                }
                let fresh = self.add(Some(slice));
                *self.reduced.entry((slice, ty)).or_insert(fresh)
            }
        })
    }

    pub fn of(&self, value: Value) -> Place {
        self.of_value.get(&value).copied().unwrap_or(Place::MAX - value.index())
    }

    /// Whether `value` lies in the part that an insertion replaces of its `destination`.
    pub fn is_replaced_by(&self, facts: &Facts, value: Value, destination: Use) -> bool {
        let Some(insertion) = &facts.access(destination).insertion else { return false };
        let whole = facts.operand(destination);
        let part = match &insertion.window {
            Some(window) => self.windows.get(&(self.whole(facts, whole), window.clone())).copied(),
            None => Some(self.of(whole)),
        };
        let Some(part) = part else { return false };
        // A place has a higher number than those around it.
        std::iter::successors(Some(self.of(value)), |&place| *self.outer.get(place)?)
            .take_while(|&place| place >= part)
            .any(|place| place == part)
    }
}
