//! Lets a structured op be scheduled although its buffers may be one.
//!
//!     op(a, b)   =>   if apart(a, b) { op(distinct_objects(a, b)) } else { plain loops }
//!
//! Views of one buffer are left alone: a step refuses them, since the overlap is then likely meant.

use super::hide_since;
use tilewright_analysis::memory::{self, Overlap};
use tilewright_ir::dialects::{arith, gpu, memref};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Diagnostic, Ir, Mapping, Op, Rewriter, Value};
use tilewright_transforms::{convert, emit};

pub fn version(rw: &mut Rewriter, ops: &[Op]) -> Result<(), Diagnostic> {
    let open = ops.iter().filter_map(|&op| Test::of(rw, Structured::of(rw, op)?));
    open.collect::<Vec<_>>().into_iter().try_for_each(|test| test.build(rw))
}

struct Test {
    op: Op,
    /// The op's memrefs, each once.
    buffers: Vec<Value>,
    /// Those that must be apart.
    pairs: Vec<[Value; 2]>,
}

impl Test {
    fn of(ir: &Ir, op: Structured) -> Option<Self> {
        if !op.is_on_buffers(ir) || gpu::Launch::around(ir, op.0).is_some() {
            return None;
        }
        let mut buffers = Vec::new();
        for &operand in ir.operands(op.0) {
            if ir.ty(operand).is_memref() && !buffers.contains(&operand) {
                buffers.push(operand);
            }
        }
        let mut pairs = Vec::new();
        for (at, &a) in buffers.iter().enumerate() {
            let matters = |&&b: &&Value| {
                (op.inits(ir).contains(&a) || op.inits(ir).contains(&b))
                    && memory::overlap(ir, a, b) != Overlap::None
            };
            pairs.extend(buffers[..at].iter().filter(matters).map(|&b| [a, b]));
        }
        let is_open = |&[a, b]: &[Value; 2]| memory::root(ir, a) != memory::root(ir, b);
        let can_test = pairs.iter().flatten().all(|&buffer| emit::has_addresses(ir.ty(buffer)));
        (can_test && pairs.iter().any(is_open)).then_some(Self { op: op.0, buffers, pairs })
    }

    fn build(self, rw: &mut Rewriter) -> Result<(), Diagnostic> {
        let first_new = rw.before(self.op).op_count();
        let tests: Vec<_> = self.pairs.iter().map(|&[a, b]| emit::are_apart(rw, a, b)).collect();
        let both = |a, b| emit::arithmetic(rw, arith::AndI::KIND, &[a, b]);
        let are_apart = tests.into_iter().reduce(both).expect("a pair to test");
        let in_order = rw.clone_op(self.op, &mut Mapping::new());
        let types = rw.types(&self.buffers);
        let distinct = memref::DistinctObjects::build(rw, &types, &self.buffers).0;
        let renamed = Mapping::of(&self.buffers, rw.results(distinct));
        let operands = renamed.get_all(rw.operands(self.op));
        rw.set_operands(self.op, &operands);
        hide_since(rw, first_new);

        let holding = |ops: Vec<Op>| {
            move |rw: &mut Rewriter| {
                ops.into_iter().for_each(|op| rw.move_here(op));
                Vec::new()
            }
        };
        emit::if_else(
            rw,
            are_apart,
            &[],
            holding(vec![distinct, self.op]),
            holding(vec![in_order]),
        );
        let first_loop = rw.op_count();
        convert::linalg_to_loops(rw, in_order)?;
        hide_since(rw, first_loop);
        Ok(())
    }
}
