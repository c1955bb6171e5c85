//! Copying ops and regions.

use crate::{Block, Ir, NewOp, Op, Region, Rewriter, Value};
use rustc_hash::FxHashMap;

/// What stands for each original in a copy. A value with no entry stands for itself.
#[derive(Clone, Debug, Default)]
pub struct Mapping {
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Mapping {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn of(from: &[Value], to: &[Value]) -> Self {
        let mut mapping = Self::new();
        mapping.insert_all(from, to);
        mapping
    }

    pub fn insert(&mut self, from: Value, to: Value) {
        self.values.insert(from, to);
    }

    pub fn insert_all(&mut self, from: &[Value], to: &[Value]) {
        self.values.extend(from.iter().copied().zip(to.iter().copied()));
    }

    pub fn contains(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    pub fn get_all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }
}

impl Rewriter<'_> {
    /// Copies `op` and its regions to the insertion point, and maps its results to the copy's.
    pub fn clone_op(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let mut new = NewOp::like(self, op);
        new.operands.iter_mut().for_each(|operand| *operand = mapping.get(*operand));
        for successor in &mut new.successors {
            *successor = mapping.blocks.get(successor).copied().unwrap_or(*successor);
        }
        for position in 0..self.regions(op).len() {
            let region = self.new_region();
            self.clone_region(self.regions(op)[position], region, mapping);
            new.regions.push(region);
        }
        let copy = self.create(new);
        self.set_loc(copy, self.loc(op));
        mapping.insert_all(self.results(op), self.results(copy));
        copy
    }

    /// Copies an op of another `Ir` to the insertion point. It must use no value from outside.
    pub fn import(&mut self, from: &Ir, root: Op) -> Op {
        self.ir_mut().share_constants(from, root);
        let (mut mapping, mut copies) = (Mapping::new(), Vec::new());
        let copy = self.scoped(|rw| rw.import_unlinked(from, root, &mut mapping, &mut copies));
        // Operands come last, since a block may use values of one that is listed after it.
        for (original, copy) in copies {
            let operands = from.operands(original).iter().map(|operand| mapping.values[operand]);
            self.set_operands(copy, &operands.collect::<Vec<_>>());
        }
        copy
    }

    fn import_unlinked(
        &mut self,
        from: &Ir,
        op: Op,
        mapping: &mut Mapping,
        copies: &mut Vec<(Op, Op)>,
    ) -> Op {
        let mut new = NewOp::like(from, op);
        new.operands.clear();
        new.successors.iter_mut().for_each(|successor| *successor = mapping.blocks[successor]);
        new.regions = from.regions(op).iter().map(|_| self.new_region()).collect();
        self.loc = from.loc(op);
        let copy = self.create(new);
        copies.push((op, copy));
        mapping.insert_all(from.results(op), self.results(copy));
        for (position, &region) in from.regions(op).iter().enumerate() {
            let mut blocks = Vec::new();
            for &original in from.blocks(region) {
                let block = self.new_block(&from.types(from.arguments(original)));
                mapping.insert_all(from.arguments(original), self.arguments(block));
                mapping.blocks.insert(original, block);
                blocks.push(block);
            }
            self.set_blocks(self.regions(copy)[position], &blocks);
            for (&original, block) in from.blocks(region).iter().zip(blocks) {
                for inner in from.ops(original) {
                    self.at_end(block).import_unlinked(from, inner, mapping, copies);
                }
            }
        }
        copy
    }

    /// Copies the blocks of `from` into the empty region `to`.
    pub fn clone_region(&mut self, from: Region, to: Region, mapping: &mut Mapping) {
        let originals = self.blocks(from).to_vec();
        let mut copies = Vec::new();
        for &block in &originals {
            let copy = self.new_block(&self.types(self.arguments(block)));
            mapping.insert_all(self.arguments(block), self.arguments(copy));
            mapping.blocks.insert(block, copy);
            copies.push(copy);
        }
        self.set_blocks(to, &copies);
        let mark = self.op_count();
        self.scoped(|rw| {
            for (&block, &copy) in originals.iter().zip(&copies) {
                rw.at_end(copy);
                for op in rw.ops(block).collect::<Vec<_>>() {
                    rw.clone_op(op, mapping);
                }
            }
        });
        // A block may use values of one that is listed after it.
        if copies.len() > 1 {
            for op in self.ops_since(mark).collect::<Vec<_>>() {
                self.set_operands(op, &mapping.get_all(self.operands(op)));
            }
        }
    }

    /// Copies the ops of `block` but its terminator to the insertion point, and returns what the
    /// copy would yield. `mapping` says what stands for the block's arguments.
    pub fn clone_body(&mut self, block: Block, mapping: &mut Mapping) -> Vec<Value> {
        let mut ops: Vec<_> = self.ops(block).collect();
        ops.pop();
        for op in ops {
            self.clone_op(op, mapping);
        }
        mapping.get_all(self.yielded(block))
    }
}
