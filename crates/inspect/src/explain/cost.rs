//! What a lowered program spends its cycles on, and the least that its source could take.
//!
//! The figures are reciprocal throughputs of a recent core. They tell a kernel that is near its
//! roof from one that is several times slower, and no more.

use super::nest::{self, BYTES_PER_CYCLE, Level, Nest};
use super::sources::Origins;
use std::collections::BTreeMap;
use tilewright_driver::Machine;
use tilewright_ir::dialects::{affine, arith, cf, math, memref, scf, vector};
use tilewright_ir::interfaces::{Structured, constant_uniform};
use tilewright_ir::{Ir, Op, Trait, Type, match_op};

/// What most of the CPU's ports can do, and what only two of them can.
const LIGHT: f64 = 0.25;
const HEAVY: f64 = 0.5;
/// The count and the branch of a loop.
const TRIP: f64 = 0.5;
const FLOAT_DIVISION: f64 = 4.0;
/// For each lane.
const INTEGER_DIVISION: f64 = 6.0;
const LIBRARY_CALL: f64 = 20.0;
const GATHERED_LANE: f64 = 1.0;
/// The polynomial of a math function in `f32`. One in `f64` is twice as long.
const FUNCTION: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Arithmetic,
    Scalars,
    Indices,
    Division,
    Library,
    Gathers,
    Lanes,
    Accesses,
}

impl Cause {
    /// Completes "goes into".
    pub fn description(self) -> &'static str {
        match self {
            Self::Arithmetic => {
                "vector arithmetic, of which lanes are idle or results are computed again"
            }
            Self::Scalars => "loads, stores and arithmetic of single elements",
            Self::Indices => {
                "counting trips, and computing and checking indices in the innermost loop"
            }
            Self::Division => "integer divisions, which go lane by lane",
            Self::Library => "calls of the C library, which go lane by lane",
            Self::Gathers => "gathers, which load each lane by itself",
            Self::Lanes => "moving lanes between vectors, as an access across memory needs",
            Self::Accesses => "loads and stores of vectors that little arithmetic uses",
        }
    }
}

/// The cycles of one thread, by their cause and by the op of the source that they belong to.
pub struct Costs(BTreeMap<(Option<Op>, Cause), Share>);

#[derive(Clone, Copy)]
pub struct Share {
    pub cycles: f64,
    /// One of the lowered ops.
    pub example: Op,
    pub cause: Cause,
}

impl Costs {
    pub fn of(lowered: &mut Nest, origins: &Origins) -> Self {
        let (ir, mut shares) = (lowered.ir, BTreeMap::new());
        for op in ir.preorder(lowered.module) {
            let Some((cause, each)) = cost(lowered, op) else { continue };
            let share = Share { cycles: 0.0, example: op, cause };
            shares.entry((origins.op(ir.loc(op)), cause)).or_insert(share).cycles +=
                each * lowered.points(op);
        }
        Self(shares)
    }

    pub fn total(&self) -> f64 {
        self.0.values().map(|share| share.cycles).sum()
    }

    pub fn of_origin(&self, origin: Option<Op>) -> f64 {
        self.0.iter().filter(|entry| entry.0.0 == origin).map(|entry| entry.1.cycles).sum()
    }

    /// The cause of the most cycles, with all of them, and an example from the op that has most.
    pub fn largest(&self) -> Option<Share> {
        let of_cause = |cause: Cause| -> f64 {
            self.0.values().filter(|share| share.cause == cause).map(|share| share.cycles).sum()
        };
        let mut totals = BTreeMap::new();
        for share in self.0.values() {
            totals.entry(share.cause).or_insert_with(|| of_cause(share.cause));
        }
        let (cause, cycles) = totals.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let own = self.0.values().filter(|share| share.cause == cause);
        Some(Share { cycles, ..*own.max_by(|a, b| a.cycles.total_cmp(&b.cycles))? })
    }
}

/// The widest of the types that `op` takes and gives, buffers aside.
fn widest(ir: &Ir, op: Op) -> Option<Type> {
    let types = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    let in_registers = types.filter(|ty| ty.is_vector() || ty.is_scalar());
    in_registers.max_by_key(|ty| (ty.is_vector(), !ty.is_index(), nest::element_bytes(*ty) as i64))
}

/// One run of a lowered op.
fn cost(nest: &mut Nest, op: Op) -> Option<(Cause, f64)> {
    let ir = nest.ir;
    if ir.is::<scf::For>(op) {
        return Some((Cause::Indices, TRIP));
    }
    let ty = widest(ir, op)?;
    let (registers, lanes) = (nest.registers(ty), ty.element_count().unwrap_or(1) as f64);
    Some(match_op!(ir, op, {
        vector::Gather(_) => (Cause::Gathers, GATHERED_LANE * lanes),
        vector::Load(_) => (Cause::Accesses, LIGHT),
        vector::MaskedLoad(_) => (Cause::Accesses, HEAVY),
        vector::Store(_) => (Cause::Accesses, HEAVY),
        vector::MaskedStore(_) => (Cause::Accesses, 2.0 * HEAVY),
        memref::Load(_) => (Cause::Scalars, LIGHT),
        memref::Store(_) => (Cause::Scalars, HEAVY),
        vector::Shuffle(_) => (Cause::Lanes, HEAVY * registers),
        vector::Extract(_) => (Cause::Lanes, HEAVY),
        vector::FromElements(_) => (Cause::Lanes, HEAVY * lanes),
        vector::Reduction(_) => (Cause::Lanes, 2.0 * HEAVY * lanes.log2()),
        cf::Assert(_) => (Cause::Indices, LIGHT),
        affine::Apply(apply) => {
            let divides = apply.map(ir).as_strides().is_none();
            (Cause::Indices, if divides && changes_each_trip(nest, op) { 1.0 } else { 0.0 })
        },
        _ => return elementwise_cost(nest, op, ty)
    }))
}

fn elementwise_cost(nest: &mut Nest, op: Op, ty: Type) -> Option<(Cause, f64)> {
    let ir = nest.ir;
    if !ir.has_trait(op, Trait::Elementwise) || ir.operands(op).is_empty() {
        return None;
    }
    // A comparison is one instruction with its branch, and an index is an `i64` already.
    let is_check = ir.users(ir.result(op, 0)).all(|user| ir.is::<cf::Assert>(user));
    if is_check || (ir.is::<arith::IndexCast>(op) && !ty.is_vector()) {
        return None;
    }
    let (name, lanes) = (ir.name(op), ty.element_count().unwrap_or(1) as f64);
    let divides = !ty.element().is_float() && (name.contains("div") || name.contains("rem"));
    Some(if divides && constant_uniform(ir, ir.operand(op, 1)).is_none() {
        (Cause::Division, INTEGER_DIVISION * lanes)
    } else if is_function(ir, op) || ir.is::<arith::RemF>(op) {
        (Cause::Library, LIBRARY_CALL * lanes)
    } else if nest::computes(ir, op) {
        (
            if ty.is_vector() { Cause::Arithmetic } else { Cause::Scalars },
            weight(ir, op) * nest.registers(ty),
        )
    } else {
        (Cause::Indices, if changes_each_trip(nest, op) { LIGHT * nest.registers(ty) } else { 0.0 })
    })
}

/// Whether `op` cannot be moved out of its innermost loop.
fn changes_each_trip(nest: &mut Nest, op: Op) -> bool {
    let innermost: Option<Level> = nest.levels(op).pop();
    innermost.is_none_or(|level| nest.varies(nest.ir.result(op, 0)).contains(&level))
}

/// Whether `op` is a math function that takes a polynomial.
fn is_function(ir: &Ir, op: Op) -> bool {
    const INSTRUCTIONS: [&str; 13] = [
        "abs", "ceil", "clamp", "copysign", "ct", "floor", "fma", "ipow", "is", "round", "rsqrt",
        "sqrt", "trunc",
    ];
    let name = ir.name(op).strip_prefix("math.");
    name.is_some_and(|name| !INSTRUCTIONS.iter().any(|start| name.starts_with(start)))
}

/// The cycles of arithmetic on one register.
fn weight(ir: &Ir, op: Op) -> f64 {
    let ty = ir.ty(ir.result(op, 0)).element();
    if is_function(ir, op) {
        let parts = if ir.is::<math::PowF>(op) || ir.is::<math::Erfc>(op) { 3.0 } else { 1.0 };
        return parts * FUNCTION * if ty == Type::f64() { 2.0 } else { 1.0 };
    }
    if ir.is::<arith::DivF>(op) || ir.is::<math::Sqrt>(op) || ir.is::<math::Rsqrt>(op) {
        return FLOAT_DIVISION;
    }
    match nest::is_fused_away(ir, op) {
        true => 0.0,
        false if ty.is_float() && !ir.is::<arith::Select>(op) => HEAVY,
        false => LIGHT,
    }
}

/// The two limits of a program, in cycles of one thread.
pub struct Roof {
    pub arithmetic: f64,
    pub memory: f64,
}

impl Roof {
    /// `source` has no schedule. Each of its ops fills all lanes, and its data moves once.
    pub fn of(source: &mut Nest, entry: Op, machine: &Machine) -> Self {
        let ir = source.ir;
        let mut arithmetic = 0.0;
        for op in ir.preorder(source.module).into_iter().filter(|&op| nest::computes(ir, op)) {
            let Some(ty) = widest(ir, op) else { continue };
            let share = ty.element_count().unwrap_or(1) as f64 / source.lanes(ty) as f64;
            arithmetic += weight(ir, op) * share * source.points(op);
        }
        let is_weights = |&op: &Op| ir.operands(op).is_empty() && !ir.name(op).ends_with("empty");
        let weights = ir.children(entry).filter(is_weights).flat_map(|op| ir.results(op));
        let body = ir.body(entry);
        let data = ir.arguments(body).iter().chain(ir.yielded(body)).chain(weights).copied();
        let data: Vec<_> =
            data.filter(|&value| ir.ty(value).is_shaped() && !ir.ty(value).is_unranked()).collect();
        let bytes: f64 = data.into_iter().map(|value| source.bytes(value)).sum();
        // The second level of cache is about twice as fast as what lies beyond.
        let rate = if bytes <= machine.l2 as f64 { 2.0 * BYTES_PER_CYCLE } else { BYTES_PER_CYCLE };
        Self { arithmetic, memory: bytes / rate }
    }

    pub fn cycles(&self) -> f64 {
        self.arithmetic.max(self.memory)
    }
}

/// For each loop nest of a scheduled program, an op of it and the cycles for its data beyond the cache.
pub fn passes(scheduled: &mut Nest, machine: &Machine) -> Vec<(Op, f64)> {
    let (ir, mut found) = (scheduled.ir, Vec::new());
    for nest in scheduled.top_level() {
        let (leaves, mut touched) = (scheduled.leaves(nest), BTreeMap::new());
        for &(op, _) in &leaves {
            let runs = scheduled.points(op);
            for access in scheduled.accesses(op) {
                *touched.entry(access.root).or_insert(0.0) += runs * access.bytes;
            }
        }
        let sizes = touched.into_iter().map(|(root, bytes)| scheduled.bytes(root).min(bytes));
        let bytes: f64 = sizes.filter(|&bytes| bytes > machine.l2 as f64).sum();
        let named =
            leaves.iter().find(|leaf| Structured::of(ir, leaf.0).is_some()).or(leaves.last());
        found.extend(named.filter(|_| bytes > 0.0).map(|leaf| (leaf.0, bytes / BYTES_PER_CYCLE)));
    }
    found
}
