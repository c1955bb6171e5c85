//! The numbers of values and blocks, and the order of each value's uses. `read::values` has the rules.

use super::buffer::Buffer;
use rustc_hash::FxHashMap;
use tilewright_ir::{Block, Ir, Op, Region, Value};

/// The values that operands can name at one point.
#[derive(Default)]
pub struct Scope {
    numbers: FxHashMap<Value, usize>,
    /// By number.
    values: Vec<Value>,
}

impl Scope {
    /// Numbers the region's own values, and gives how many they are.
    pub fn enter(&mut self, ir: &Ir, region: Region) -> usize {
        let of_block = |&block: &Block| {
            ir.arguments(block).iter().chain(ir.ops(block).flat_map(|op| ir.results(op)))
        };
        let first = self.values.len();
        self.values.extend(ir.blocks(region).iter().flat_map(of_block));
        self.numbers.extend(self.values[first..].iter().copied().zip(first..));
        self.values.len() - first
    }

    pub fn leave(&mut self, value_count: usize) {
        for value in self.values.drain(self.values.len() - value_count..) {
            self.numbers.remove(&value);
        }
    }

    pub fn number(&self, value: Value) -> Option<usize> {
        self.numbers.get(&value).copied()
    }
}

/// Writes down the use lists that a reader would not build by itself, since passes follow them.
pub struct UseOrders {
    /// Each op's place in the file.
    places: FxHashMap<Op, usize>,
}

impl UseOrders {
    pub fn within(ir: &Ir, root: Op) -> Self {
        Self { places: ir.preorder(root).into_iter().zip(0..).collect() }
    }

    /// For an op's results or a block's arguments. `None` if each has its last use first.
    pub fn of(&self, ir: &Ir, values: &[Value]) -> Option<Buffer> {
        let unusual = values
            .iter()
            .enumerate()
            .filter_map(|(position, &value)| Some((position, self.order(ir, value)?)));
        let orders: Vec<_> = unusual.collect();
        if orders.is_empty() {
            return None;
        }
        let (mut out, is_among_several) = (Buffer::default(), values.len() > 1);
        if is_among_several {
            out.index(orders.len());
        }
        for (position, order) in orders {
            if is_among_several {
                out.index(position);
            }
            let are_pairs = false;
            out.flagged(order.len(), are_pairs);
            for place in order {
                out.index(place);
            }
        }
        Some(out)
    }

    /// For each use from the last one in the file on, its place in the use list.
    fn order(&self, ir: &Ir, value: Value) -> Option<Vec<usize>> {
        let uses = || {
            ir.uses(value).filter_map(|found| {
                Some(std::cmp::Reverse((*self.places.get(&found.op)?, found.operand)))
            })
        };
        if uses().is_sorted() {
            return None;
        }
        let mut places: Vec<_> = uses().zip(0..).collect();
        places.sort_unstable();
        Some(places.into_iter().map(|entry| entry.1).collect())
    }
}
