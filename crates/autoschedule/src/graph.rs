//! The structured ops of a program, reduced to what scheduling depends on.

use rustc_hash::FxHashMap;
use tilewright_analysis::memory;
use tilewright_extensions::graph::Ahead;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, Block, DYNAMIC, Ir, Op, Value};

/// A node's position in program order.
pub type Id = usize;

/// What a dynamic extent is taken to be where costs are compared.
pub const TYPICAL_EXTENT: i64 = 1024;

#[derive(Clone, Debug)]
pub struct Operand {
    pub map: AffineMap,
    pub producer: Option<Id>,
    /// The loop that walks along memory.
    pub contiguous: Option<usize>,
    /// How many elements lie between one row of the operand and the next.
    pub row_length: i64,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: &'static str,
    pub block: Option<Block>,
    /// [`DYNAMIC`] where it is not known.
    pub extents: Vec<i64>,
    pub reduces: Vec<bool>,
    /// The inputs, then the outputs.
    pub operands: Vec<Operand>,
    pub input_count: usize,
    /// The size of its widest element.
    pub element_bytes: i64,
    /// About how many instructions one point takes.
    pub cost: i64,
    /// Whether it may be tiled in any order. Others are left alone.
    pub is_regular: bool,
    /// Whether it can be computed slice by slice within another op's loops.
    pub is_fusable: bool,
    /// Whether it only spreads out data that no op makes, so that each user can do that again.
    pub is_cheap: bool,
    /// Each node and operand that takes its result.
    pub users: Vec<(Id, usize)>,
    /// Whether something else does.
    pub escapes: bool,
}

pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    /// The nodes are in the order in which `transform.structured.match` lists the ops.
    /// What is computed `ahead` of any call is left alone.
    pub fn of(ir: &Ir, module: Op, ahead: &Ahead) -> Self {
        let ops: Vec<_> =
            ir.postorder(module).into_iter().filter_map(|op| Structured::of(ir, op)).collect();
        let ids: FxHashMap<_, _> = ops.iter().zip(0..).map(|(op, id)| (op.0, id)).collect();
        Self { nodes: ops.iter().map(|&op| Node::of(ir, op, &ids, ahead)).collect() }
    }
}

impl Node {
    fn of(ir: &Ir, op: Structured, ids: &FxHashMap<Op, Id>, ahead: &Ahead) -> Self {
        let (block, extents, values) =
            (ir.parent_block(op.0), op.static_extents(ir), ir.operands(op.0));
        let reduces: Vec<_> =
            op.iterators(ir).into_iter().map(|kind| kind == IteratorType::Reduction).collect();
        let sibling =
            |other: Op| ids.get(&other).copied().filter(|_| ir.parent_block(other) == block);
        let operand = |(map, &value): (AffineMap, &Value)| {
            let shape = Structured::shape_of(ir.ty(value));
            let last = shape.iter().rposition(|&extent| extent != 1);
            let terms = last
                .and_then(|last| Linear::of(map.results()[last]))
                .map_or(Vec::new(), |sum| sum.terms);
            let walks = terms
                .iter()
                .filter_map(|term| term.0.as_dim().filter(|&dim| term.1 == 1 && extents[dim] != 1));
            Operand {
                map,
                producer: ir.defining_op(value).and_then(sibling),
                contiguous: walks.min_by_key(|&dim| reduces[dim]),
                row_length: last.map_or(1, |last| estimate(shape[last])),
            }
        };
        let operands: Vec<_> = op.maps(ir).into_iter().zip(values).map(operand).collect();
        let input_count = op.inputs(ir).len();

        let body = || ir.children(op.0).filter(|&inner| ir.next_op(inner).is_some());
        let outputs_are_plain = operands[input_count..].iter().all(|output| {
            let covers = |dim| reduces[dim] != output.map.uses_dim(dim) || extents[dim] == 1;
            let picks = output.map.results().iter().filter(|index| index.as_const().is_none());
            output.map.with_results(picks.copied()).is_projected_permutation()
                && (0..extents.len()).all(covers)
        });
        let is_regular = outputs_are_plain
            && !ahead.ops.contains(&op.0)
            && input_count < operands.len()
            && !extents.is_empty()
            && !extents.contains(&0)
            && operands
                .iter()
                .flat_map(|operand| operand.map.results())
                .all(|&index| rises_linearly(index))
            && values
                .iter()
                .all(|&value| ir.ty(value).element().is_scalar() && !ir.ty(value).is_vector())
            && ir.children(op.0).all(|inner| tilewright_ir::interfaces::is_pure(ir, inner))
            && !ir.ancestors(op.0).skip(1).any(|outer| Structured::of(ir, outer).is_some())
            && !writes_what_it_reads(ir, op, &operands);
        let is_fusable = is_regular
            && ir.results(op.0).len() == 1
            && operands[input_count].map.is_projected_permutation();
        let spreads =
            operands[..input_count].iter().all(|input| input.map.results().len() < extents.len());
        let stands_alone = operands.iter().all(|operand| operand.producer.is_none());

        let uses = || ir.results(op.0).iter().flat_map(|&result| ir.uses(result));
        let asks_size = |user: Op| ir.name(user) == "tensor.dim";
        Self {
            name: ir.name(op.0),
            block,
            element_bytes: values
                .iter()
                .filter_map(|&value| ir.ty(value).element().bytes())
                .max()
                .unwrap_or(4) as i64,
            cost: 1 + body()
                .map(|inner| if ir.kind(inner).dialect() == "math" { 16 } else { 1 })
                .sum::<i64>(),
            is_cheap: is_fusable
                && spreads
                && stands_alone
                && !reduces.contains(&true)
                && body().count() <= 1,
            users: uses().filter_map(|found| Some((sibling(found.op)?, found.operand))).collect(),
            escapes: uses().any(|found| sibling(found.op).is_none() && !asks_size(found.op)),
            extents,
            reduces,
            operands,
            input_count,
            is_regular,
            is_fusable,
        }
    }

    pub fn inputs(&self) -> &[Operand] {
        &self.operands[..self.input_count]
    }

    pub fn output(&self) -> &Operand {
        &self.operands[self.input_count]
    }

    /// The parallel loops in the order of the output's dimensions, then the others.
    pub fn loop_order(&self) -> Vec<usize> {
        let map = self.output().map;
        let mut order: Vec<_> = (0..self.extents.len()).collect();
        order.sort_by_key(|&dim| map.position_of_dim(dim).unwrap_or(usize::MAX));
        order
    }
}

/// Whether an index is a sum of loops with positive factors.
fn rises_linearly(index: tilewright_ir::AffineExpr) -> bool {
    Linear::of(index)
        .is_some_and(|sum| sum.terms.iter().all(|term| term.0.as_dim().is_some() && term.1 > 0))
}

/// Whether one iteration on buffers may see what another one wrote.
fn writes_what_it_reads(ir: &Ir, op: Structured, operands: &[Operand]) -> bool {
    let values = ir.operands(op.0);
    let buffers = || (0..values.len()).filter(|&at| ir.ty(values[at]).is_memref());
    buffers().filter(|&at| at >= op.inputs(ir).len()).any(|output| {
        let in_place = |other: usize| {
            let same =
                values[other] == values[output] && operands[other].map == operands[output].map;
            other == output || (same && op.is_all_parallel(ir))
        };
        buffers()
            .any(|other| !in_place(other) && memory::may_alias(ir, values[other], values[output]))
    })
}

pub fn estimate(extent: i64) -> i64 {
    if extent == DYNAMIC { TYPICAL_EXTENT } else { extent }
}

/// The product of the extents of the loops that `counts` picks.
pub fn volume(extents: &[i64], counts: impl Fn(usize) -> bool) -> i64 {
    (0..extents.len())
        .filter(|&dim| counts(dim))
        .fold(1, |all, dim| all.saturating_mul(estimate(extents[dim])))
}

impl Operand {
    /// About how many elements it has within loops of these extents. A window adds little.
    pub fn volume(&self, extents: &[i64]) -> i64 {
        let longest = |index: &tilewright_ir::AffineExpr| {
            (0..extents.len())
                .filter(|&dim| index.uses_dim(dim))
                .map(|dim| estimate(extents[dim]))
                .max()
        };
        self.map.results().iter().filter_map(longest).fold(1, i64::saturating_mul)
    }
}
