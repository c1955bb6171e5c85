//! Checks that each operand is defined on every path to its use, and within reach of it.

use super::Verdict;
use crate::{Block, Ir, Op, Region, Trait, Value, ValueDef};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Knows the dominator trees of the regions of several blocks that it has met.
#[derive(Default)]
pub(super) struct Dominance {
    analysed: FxHashSet<Region>,
    /// The numbers of the blocks that each reachable block dominates. Its own comes first.
    subtrees: FxHashMap<Block, Range<usize>>,
}

impl Dominance {
    pub fn check_operands(&mut self, ir: &Ir, op: Op) -> Verdict {
        for (number, &operand) in ir.operands(op).iter().enumerate() {
            ensure!(
                ir.defining_op(operand).is_none_or(|definer| !ir.is_erased(definer)),
                "operand #{number} is the result of an erased op"
            );
            if let Err(problem) = self.check_use(ir, operand, op) {
                return Err(fault!("operand #{number} {problem}")
                    .note(ir.value_loc(operand), "operand defined here"));
            }
        }
        Ok(())
    }

    fn check_use(&mut self, ir: &Ir, value: Value, mut user: Op) -> Result<(), &'static str> {
        const NOT_DOMINATED: &str = "does not dominate this use";
        let home = ir.defining_block(value).ok_or(NOT_DOMINATED)?;
        let region = ir.parent_region(home).ok_or(NOT_DOMINATED)?;
        let block = loop {
            let block = ir.parent_block(user).ok_or(NOT_DOMINATED)?;
            if ir.parent_region(block) == Some(region) {
                break block;
            }
            user = ir.block_owner(block).ok_or(NOT_DOMINATED)?;
            if ir.has_trait(user, Trait::IsolatedFromAbove) {
                return Err(
                    "is using value defined outside the region, which is isolated from above",
                );
            }
        };
        let holds = match ir.def(value) {
            _ if block != home => self.dominates(ir, region, home, block),
            ValueDef::Argument(..) => true,
            ValueDef::Result(definer, _) => ir.is_before(definer, user) || has_no_order(ir, region),
        };
        if holds { Ok(()) } else { Err(NOT_DOMINATED) }
    }

    fn dominates(&mut self, ir: &Ir, region: Region, first: Block, second: Block) -> bool {
        if self.analysed.insert(region) {
            self.analyse(ir, region);
        }
        // No path leads to a block that is unreachable, so everything dominates it.
        self.subtrees.get(&second).is_none_or(|inner| {
            self.subtrees.get(&first).is_some_and(|outer| outer.contains(&inner.start))
        })
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy, over blocks in reverse postorder.
    fn analyse(&mut self, ir: &Ir, region: Region) {
        let order = reverse_postorder(ir, ir.blocks(region)[0]);
        let rank: FxHashMap<Block, usize> = order.iter().copied().zip(0..).collect();
        let mut predecessors = vec![Vec::new(); order.len()];
        for (from, &block) in order.iter().enumerate() {
            targets(ir, block).iter().for_each(|target| predecessors[rank[target]].push(from));
        }
        // A block's first predecessor comes before it, which makes a tree to start from.
        let mut parent: Vec<usize> =
            predecessors.iter().map(|from| from.first().copied().unwrap_or(0)).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..order.len() {
                let meet = |mut a: usize, mut b: usize| {
                    while a != b {
                        (a, b) = (a.min(b), parent[a.max(b)]);
                    }
                    a
                };
                let common = predecessors[block]
                    .iter()
                    .rev()
                    .copied()
                    .reduce(meet)
                    .map_or(0, |all| meet(all, parent[block]));
                changed |= std::mem::replace(&mut parent[block], common) != common;
            }
        }
        let mut sizes = vec![1; order.len()];
        (1..order.len()).rev().for_each(|block| sizes[parent[block]] += sizes[block]);
        let mut next_free = vec![1; order.len()];
        self.subtrees.insert(order[0], 0..order.len());
        for block in 1..order.len() {
            let start = next_free[parent[block]];
            next_free[parent[block]] += sizes[block];
            next_free[block] = start + 1;
            self.subtrees.insert(order[block], start..start + sizes[block]);
        }
    }
}

fn has_no_order(ir: &Ir, region: Region) -> bool {
    ir.blocks(region).len() == 1
        && ir.region_owner(region).is_some_and(|owner| ir.has_trait(owner, Trait::GraphRegions))
}

fn targets(ir: &Ir, block: Block) -> &[Block] {
    ir.last_op(block).map_or(&[], |last| ir.successors(last))
}

fn reverse_postorder(ir: &Ir, entry: Block) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
    let mut path = vec![(entry, targets(ir, entry).iter())];
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&target| seen.insert(target)) {
            Some(&target) => path.push((target, targets(ir, target).iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
