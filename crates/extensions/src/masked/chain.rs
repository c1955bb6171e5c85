//! Finds the ops from a product, through a masked softmax, to a second product.

use super::facts::{Fact, Facts, GREATEST_GAIN, Mask, number};
use crate::regular::sources;
use rustc_hash::FxHashMap;
use tilewright_analysis::contraction::Contraction;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineMap, Ir, Op, Type, Value};

/// Three times as many as PyTorch's softmax takes.
const MAX_MEMBERS: usize = 48;

/// For each loop of an op, or each dimension of a tensor, the dimension of the scores that it follows.
pub type Axes = Vec<Option<usize>>;

pub struct Member {
    pub op: Structured,
    pub axes: Axes,
}

/// Attention under a mask.
pub struct MaskedAttention {
    /// In their order. The first gives the scores, and the last mixes the values.
    pub(super) members: Vec<Member>,
    /// The dimensions of the scores.
    pub(super) row: usize,
    pub(super) column: usize,
    /// The member that applies the mask.
    pub(super) masking: usize,
    pub(super) mask: Mask,
    /// The queries, the keys and the values.
    pub(super) factors: Vec<Value>,
}

/// The search from the scores on.
#[derive(Default)]
struct Walk {
    members: Vec<Member>,
    /// The results of the members.
    tensors: FxHashMap<Value, (Axes, Fact)>,
    facts: Facts,
    column: Option<usize>,
}

impl MaskedAttention {
    /// `scores` is the product of the queries and the keys.
    pub fn of(ir: &Ir, scores: Op) -> Option<Self> {
        let scores = Structured::of(ir, scores).filter(|&op| is_product_from_zero(ir, op))?;
        let mut walk = Walk::starting(ir, scores)?;
        let values = loop {
            let next = walk.next_user(ir).filter(|_| walk.members.len() < MAX_MEMBERS)?;
            let next = Structured::of(ir, next).filter(|&op| is_plain(ir, op))?;
            if is_product_from_zero(ir, next) {
                break walk.end(ir, next)?;
            }
            walk.pass(ir, next)?;
        };
        let ([(site, mask)], None) = (&walk.facts.masks[..], walk.next_user(ir)) else {
            return None;
        };
        let masking = walk.members.iter().position(|it| Some(it.op.0) == ir.parent_op(*site))?;

        let (column, Member { op, axes }) = (walk.column?, &walk.members[masking]);
        let followed = mask.loops(ir, *op)?.into_iter().map(|dim| axes[dim]);
        let row = match followed.collect::<Option<Vec<_>>>()?[..] {
            [row, other] | [other, row] if other == column && row != column => row,
            _ => return None,
        };
        let has_rows = |member: &Member| {
            let output = *member.op.maps(ir).last().expect("it has a result");
            axes_through(output, &member.axes).contains(&Some(row))
        };
        let factors = [scores.inputs(ir), &[values]].concat();
        let attention = Self { members: walk.members, row, column, masking, mask: *mask, factors };
        attention.members.iter().all(has_rows).then_some(attention)
    }

    /// The numbers of queries and of keys, each of which may be open.
    pub fn shape(&self, ir: &Ir) -> [i64; 2] {
        let shape = ir.ty(self.scores(ir)).shape();
        [shape[self.row], shape[self.column]]
    }

    /// The op that applies the mask, and the scalar of it that says what is shut.
    pub fn mask(&self) -> (Structured, Mask) {
        (self.members[self.masking].op, self.mask)
    }

    pub(super) fn scores(&self, ir: &Ir) -> Value {
        ir.result(self.members[0].op.0, 0)
    }
}

impl Mask {
    pub fn scalar(self) -> Value {
        match self {
            Self::Bias(scalar) | Self::Choice { condition: scalar, .. } => scalar,
        }
    }

    /// The operands of `op` that the mask is computed from.
    pub fn operands(self, ir: &Ir, op: Structured) -> Vec<usize> {
        let (behind, elements) = (sources(ir, op, self.scalar()), ir.arguments(op.body(ir)));
        (0..elements.len()).filter(|&operand| behind.contains(&elements[operand])).collect()
    }

    /// The loops of `op` along which the mask varies. `None` if it comes of the output.
    fn loops(self, ir: &Ir, op: Structured) -> Option<Vec<usize>> {
        let (behind, maps, operands) =
            (sources(ir, op, self.scalar()), op.maps(ir), self.operands(ir, op));
        let indices = op.index_ops(ir);
        let varies = |&dim: &usize| {
            let counts = |index: &linalg::Index| {
                index.dim(ir) as usize == dim && behind.contains(&ir.result(index.0, 0))
            };
            indices.iter().any(counts)
                || operands.iter().any(|&operand| maps[operand].uses_dim(dim))
        };
        let is_of_inputs = operands.iter().all(|&operand| operand < op.inputs(ir).len());
        is_of_inputs.then(|| (0..op.loop_count(ir)).filter(varies).collect())
    }
}

impl Walk {
    fn starting(ir: &Ir, scores: Structured) -> Option<Self> {
        let (output, extents) = (*scores.maps(ir).last()?, scores.static_extents(ir));
        let summed = scores.loops_of_type(ir, IteratorType::Reduction);
        let depth: f64 = summed.iter().map(|&dim| extents[dim] as f64).product();
        if summed.iter().any(|&dim| extents[dim] <= 0) || depth > GREATEST_GAIN {
            return None;
        }
        let mut walk = Self::default();
        let axes = (0..extents.len()).map(|dim| output.position_of_dim(dim)).collect();
        walk.add(ir, Member { op: scores, axes }, Fact::Score(depth));
        Some(walk)
    }

    fn add(&mut self, ir: &Ir, member: Member, fact: Fact) {
        let output = *member.op.maps(ir).last().expect("it has a result");
        self.tensors.insert(ir.result(member.op.0, 0), (axes_through(output, &member.axes), fact));
        self.members.push(member);
    }

    /// The earliest op that uses a member's result and is no member. One in another block comes first.
    fn next_user(&self, ir: &Ir) -> Option<Op> {
        let first = self.members[0].op.0;
        let users = self.tensors.keys().flat_map(|&tensor| ir.users(tensor));
        let mut users =
            users.filter(|&user| !self.members.iter().any(|member| member.op.0 == user));
        let is_nested = |op: Op| ir.parent_block(op) != ir.parent_block(first);
        let mut earliest = users.next()?;
        for user in users {
            if is_nested(user) || (!is_nested(earliest) && ir.is_before(user, earliest)) {
                earliest = user;
            }
        }
        Some(earliest)
    }

    /// What the loops of `op` follow, by its operands. `None` if those disagree.
    fn axes_of(&self, ir: &Ir, op: Structured) -> Option<Axes> {
        if ir.parent_block(op.0) != ir.parent_block(self.members[0].op.0) {
            return None;
        }
        let mut axes = vec![None; op.loop_count(ir)];
        for (operand, map) in ir.operands(op.0).iter().zip(op.maps(ir)) {
            let followed = self.tensors.get(operand).map_or(&[][..], |tensor| &tensor.0);
            for (index, &axis) in map.results().iter().zip(followed) {
                let Some(dim) = index.as_dim() else { continue };
                if axis.is_none() || axes[dim].is_some_and(|known| Some(known) != axis) {
                    return None;
                }
                axes[dim] = axis;
            }
        }
        let is_alone = |dim: usize| axes[dim].is_none() || !axes[..dim].contains(&axes[dim]);
        (0..axes.len()).all(is_alone).then_some(axes)
    }

    /// Whether `op` sums, if it sums along the columns alone.
    fn sums_columns(&mut self, ir: &Ir, op: Structured, axes: &Axes) -> Option<bool> {
        match op.loops_of_type(ir, IteratorType::Reduction)[..] {
            [] => Some(false),
            [dim] => (*self.column.get_or_insert(axes[dim]?) == axes[dim]?).then_some(true),
            _ => None,
        }
    }

    /// Takes in an op of the softmax.
    fn pass(&mut self, ir: &Ir, op: Structured) -> Option<()> {
        let axes = self.axes_of(ir, op)?;
        let (body, sums) = (op.body(ir), self.sums_columns(ir, op, &axes)?);
        for (operand, &element) in ir.operands(op.0).iter().zip(ir.arguments(body)) {
            let known = self.tensors.get(operand).map(|tensor| tensor.1);
            let fact = known.or_else(|| uniform(ir, *operand).map(Fact::Number));
            self.facts.set(element, fact.unwrap_or(Fact::Independent));
        }
        let (running, yielded) = (*ir.arguments(body).last()?, ir.yielded(body)[0]);
        if sums {
            self.facts.set(running, Fact::Unknown);
        }
        ir.ops(body).for_each(|inner| self.facts.learn(ir, inner));
        let mut fact = self.facts.of(ir, yielded);
        if sums {
            let combiner = ir.defining_op(yielded)?;
            let term = match *ir.operands(combiner) {
                [term, total] | [total, term] if total == running => term,
                _ => return None,
            };
            fact = self.facts.of(ir, term).summed(ir, combiner, uniform(ir, op.inits(ir)[0])?)?;
        }
        // It may differ from row to row, which no later op may take for a mask.
        let fact = if fact.is_independent() { Fact::Unknown } else { fact };
        self.add(ir, Member { op, axes }, fact);
        Some(())
    }

    /// Takes in the second product, and gives the values that it mixes.
    fn end(&mut self, ir: &Ir, op: Structured) -> Option<Value> {
        let (axes, inputs) = (self.axes_of(ir, op)?, op.inputs(ir));
        let weights = inputs.iter().position(|input| self.tensors.contains_key(input))?;
        let values = inputs[1 - weights];
        let is_skippable = self.sums_columns(ir, op, &axes)?
            && self.tensors[&inputs[weights]].1.is_zero()
            && !self.tensors.contains_key(&values);
        self.members.push(Member { op, axes });
        is_skippable.then_some(values)
    }
}

/// What the dimensions of an operand follow, if its op's loops follow `loops`.
pub fn axes_through(map: AffineMap, loops: &Axes) -> Axes {
    map.results().iter().map(|index| loops[index.as_dim()?]).collect()
}

/// Whether `op` gives one tensor, and a loop indexes each dimension of its operands that is not 1.
pub fn is_plain(ir: &Ir, op: Structured) -> bool {
    let is_simple = |(&operand, map): (&Value, AffineMap)| {
        let mut indices = map.results().iter().zip(Structured::shape_of(ir.ty(operand)));
        indices.all(|(index, &size)| {
            index.as_dim().is_some() || (size == 1 && index.as_const().is_some())
        })
    };
    op.is_on_tensors(ir)
        && ir.results(op.0).len() == 1
        && is_pure(ir, op.0)
        && ir.operands(op.0).iter().zip(op.maps(ir)).all(is_simple)
}

fn is_product_from_zero(ir: &Ir, op: Structured) -> bool {
    op.inputs(ir).len() == 2
        && ir.operands(op.0).iter().all(|&it| Structured::element_of(ir.ty(it)) == Type::f32())
        && Contraction::product(ir, op).is_some_and(|it| it.is_plain_sum_of_products(ir))
        && is_plain(ir, op)
        && uniform(ir, op.inits(ir)[0]).is_some_and(|start| start.to_bits() == 0)
}

/// The number that every element of `tensor` is.
fn uniform(ir: &Ir, tensor: Value) -> Option<f64> {
    let fill = ir.defined_by::<linalg::Fill>(tensor);
    let scalar = fill.map_or(tensor, |fill| ir.operand(fill.0, 0));
    number(ir, scalar).filter(|_| ir.ty(scalar).element() == ir.ty(tensor).element())
}
