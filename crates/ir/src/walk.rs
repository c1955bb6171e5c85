//! Questions about nesting: walks, ancestors, and what is visible where.

use crate::{Block, Ir, Op, Value, ValueDef};

impl Ir {
    /// The ops directly in the regions of `op`.
    pub fn children(&self, op: Op) -> impl Iterator<Item = Op> + '_ {
        let blocks = self.regions(op).iter().flat_map(|&region| self.blocks(region));
        blocks.flat_map(|&block| self.ops(block))
    }

    /// `root` and all that it holds, each op before its children. The list is a snapshot: a
    /// caller that rewrites skips the ops that have been erased since.
    pub fn preorder(&self, root: Op) -> Vec<Op> {
        fn visit(ir: &Ir, op: Op, found: &mut Vec<Op>) {
            found.push(op);
            ir.children(op).for_each(|child| visit(ir, child, found));
        }
        let mut found = Vec::new();
        visit(self, root, &mut found);
        found
    }

    /// As [`Ir::preorder`], with each op after its children.
    pub fn postorder(&self, root: Op) -> Vec<Op> {
        fn visit(ir: &Ir, op: Op, found: &mut Vec<Op>) {
            ir.children(op).for_each(|child| visit(ir, child, found));
            found.push(op);
        }
        let mut found = Vec::new();
        visit(self, root, &mut found);
        found
    }

    /// `op` itself, then the ops around it from the inside out.
    pub fn ancestors(&self, op: Op) -> impl Iterator<Item = Op> + '_ {
        std::iter::successors(Some(op), |&op| self.parent_op(op))
    }

    /// Whether `inner` is `outer` or lies within it.
    pub fn contains(&self, outer: Op, inner: Op) -> bool {
        self.ancestors(inner).any(|op| op == outer)
    }

    /// `op` or the op around it that is directly in `block`.
    pub fn ancestor_in(&self, op: Op, block: Block) -> Option<Op> {
        self.ancestors(op).find(|&op| self.parent_block(op) == Some(block))
    }

    /// Whether `value` is defined in one of the regions of `op`.
    pub fn is_defined_inside(&self, value: Value, op: Op) -> bool {
        let owner = self.defining_block(value).and_then(|block| self.block_owner(block));
        owner.is_some_and(|owner| self.contains(op, owner))
    }

    /// Whether `value` is defined earlier than `op`, in its block or one around it. Dominance
    /// between the blocks of one region is not considered.
    pub fn is_visible_at(&self, value: Value, op: Op) -> bool {
        let user = self.defining_block(value).and_then(|block| self.ancestor_in(op, block));
        user.is_some_and(|user| match self.def(value) {
            ValueDef::Result(definer, _) => self.is_before(definer, user),
            ValueDef::Argument(..) => true,
        })
    }

    /// The values from outside that the regions of `op` use, each once, in order of first use.
    pub fn captured_values(&self, op: Op) -> Vec<Value> {
        let mut seen = rustc_hash::FxHashSet::default();
        let nested = self.preorder(op);
        let used = nested[1..].iter().flat_map(|&inner| self.operands(inner)).copied();
        used.filter(|&value| seen.insert(value) && !self.is_defined_inside(value, op)).collect()
    }
}
