//! What each handle stands for, and whether it may still be used.
//!
//! Both questions are answered when a handle is used, so a rewrite costs nothing per live handle.
//! Consuming stamps the payload ops with the time: a handle that is older than a stamp on one of
//! its ops is stale. An erased op remembers its replacement, and a handle follows that chain.

use crate::failure::{Failure, Outcome};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::transform::HandleType;
use tilewright_ir::dialects::{arith, tensor};
use tilewright_ir::{Attr, Ir, Op, OpKind, Type, Value, ValueDef};

/// One of the things that a handle or parameter lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entity {
    Op(Op),
    Value(Value),
    Param(Attr),
}

macro_rules! entity_kinds {
    ($($variant:ident($ty:ty), $getter:ident;)*) => {$(
        impl From<$ty> for Entity {
            fn from(entity: $ty) -> Self {
                Self::$variant(entity)
            }
        }

        impl Entity {
            pub fn $getter(self) -> Option<$ty> {
                if let Self::$variant(entity) = self { Some(entity) } else { None }
            }
        }
    )*};
}

entity_kinds! {
    Op(Op), as_op;
    Value(Value), as_value;
    Param(Attr), as_param;
}

impl Entity {
    /// The op that is this entity or defines it.
    pub fn owner(self, ir: &Ir) -> Option<Op> {
        match self {
            Self::Op(op) => Some(op),
            Self::Value(value) => match ir.def(value) {
                ValueDef::Result(op, _) => Some(op),
                ValueDef::Argument(block, _) => ir.block_owner(block),
            },
            Self::Param(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Consumption {
    time: u64,
    step: Op,
    operand: usize,
}

#[derive(Clone, Default)]
struct Handle {
    entities: Vec<Entity>,
    born: u64,
    consumed: Option<Consumption>,
}

/// An op that left a handle because something of another kind replaced it.
pub struct Lost(pub Op);

#[derive(Clone, Default)]
pub struct Handles {
    handles: FxHashMap<Value, Handle>,
    consumed_ops: FxHashMap<Op, Consumption>,
    time: u64,
}

impl Handles {
    pub fn bind(&mut self, handle: Value, entities: Vec<Entity>) {
        self.handles.insert(handle, Handle { entities, born: self.time, consumed: None });
    }

    /// Adds to a result of the running step, which nothing that it has consumed so far affects.
    pub fn append(&mut self, handle: Value, entities: impl Iterator<Item = Entity>) {
        let handle = self.handles.entry(handle).or_default();
        handle.born = self.time;
        handle.entities.extend(entities);
    }

    pub fn get(&self, handle: Value) -> &[Entity] {
        self.handles.get(&handle).map_or(&[], |handle| &handle.entities)
    }

    /// Ends the life of an operand of `step`, and of every handle to its ops or into them.
    pub fn consume(&mut self, ir: &Ir, step: Op, operand: usize) {
        self.time += 1;
        let consumption = Consumption { time: self.time, step, operand };
        let handle = self.handles.entry(ir.operand(step, operand)).or_default();
        handle.consumed = Some(consumption);
        for owner in handle.entities.iter().filter_map(|entity| entity.owner(ir)) {
            if self.consumed_ops.get(&owner).is_none_or(|last| last.time < self.time) {
                self.consumed_ops
                    .extend(ir.preorder(owner).into_iter().map(|op| (op, consumption)));
            }
        }
    }

    /// Checks that `handle` may be used, and moves it on to the replacements of its entities.
    pub fn refresh(&mut self, ir: &Ir, handle: Value) -> Outcome<Vec<Lost>> {
        let Some(state) = self.handles.get_mut(&handle) else { return Ok(Vec::new()) };
        if let Some(consumption) = state.consumed {
            return Err(stale(ir, handle, consumption, state.entities.first().copied()));
        }
        let (mut current, mut lost) = (Vec::with_capacity(state.entities.len()), Vec::new());
        for &first in &state.entities {
            let mut next = Some(first);
            while let Some(entity) = next {
                let owner = entity.owner(ir);
                if let Some(&consumption) = owner.and_then(|op| self.consumed_ops.get(&op))
                    && consumption.time > state.born
                {
                    return Err(stale(ir, handle, consumption, Some(entity)));
                }
                let Some(erased) = owner.filter(|&op| ir.is_erased(op)) else { break };
                next = replacement(ir, entity)
                    .filter(|&new| check_type(ir, ir.ty(handle), new).is_ok());
                let was_replaced = ir.erasure(erased).is_some_and(|e| !e.replacements.is_empty());
                lost.extend((next.is_none() && was_replaced).then_some(Lost(erased)));
            }
            current.extend(next);
        }
        state.entities = current;
        Ok(lost)
    }
}

fn stale(ir: &Ir, handle: Value, by: Consumption, entity: Option<Entity>) -> Failure {
    let consumer = format!(
        "invalidated by this transform op that consumes its operand #{} and invalidates all \
         handles to payload IR entities associated with this operand and entities nested in them",
        by.operand
    );
    let message = format!(
        "uses a handle invalidated by a previously executed transform op, `{}`",
        ir.name(by.step)
    );
    let mut failure = Failure::definite(message)
        .note(ir.value_loc(handle), "handle to invalidated ops")
        .note(ir.loc(by.step), consumer);
    if let Some(op) = entity.and_then(|entity| entity.owner(ir)) {
        failure = failure.note(ir.loc(op), "payload op");
    }
    failure.help("use a handle that the consuming step returns, or match the op again after it")
}

/// Ops that only change how their first operand is typed.
const RETYPING: [OpKind; 7] = [
    tensor::Cast::KIND,
    tensor::Bitcast::KIND,
    tensor::CollapseShape::KIND,
    tensor::ExpandShape::KIND,
    tensor::Reshape::KIND,
    tensor::InsertSlice::KIND,
    tensor::ExtractSlice::KIND,
];

/// What took over from an entity whose op was erased. For an op, that is one of the same kind or
/// a constant.
fn replacement(ir: &Ir, entity: Entity) -> Option<Entity> {
    let old = entity.owner(ir)?;
    let erasure = ir.erasure(old)?;
    if let Entity::Value(value) = entity {
        let ValueDef::Result(_, position) = ir.def(value) else { return None };
        return erasure.replacements.get(position as usize).map(|&new| new.into());
    }
    let mut new = erasure.successor.or_else(|| ir.defining_op(*erasure.replacements.first()?))?;
    while ir.kind(new) != ir.kind(old) && !ir.is::<arith::Constant>(new) {
        RETYPING.contains(&ir.kind(new)).then_some(())?;
        new = ir.defining_op(ir.operand(new, 0))?;
    }
    (new != old).then_some(new.into())
}

/// The one kind of op that a handle of this type may list.
pub fn required_name(ty: Type) -> Option<&'static str> {
    if let Some(HandleType::Ops(name)) = HandleType::of(ty) { name } else { None }
}

/// The integer type of a `!transform.param`.
pub fn required_type(ty: Type) -> Option<Type> {
    if let Some(HandleType::Integers(ty)) = HandleType::of(ty) { Some(ty) } else { None }
}

/// Checks that a handle of type `ty` may list `entity`.
pub fn check_type(ir: &Ir, ty: Type, entity: Entity) -> Outcome {
    match entity {
        Entity::Op(op) => match required_name(ty).filter(|&name| name != ir.name(op)) {
            Some(name) => Err(Failure::silenceable(format!(
                "incompatible payload operation name: expected `{name}`, got `{}`",
                ir.name(op)
            ))
            .note(ir.loc(op), "payload operation")
            .help("give the handle the type `!transform.any_op`")),
            None => Ok(()),
        },
        Entity::Param(attr) => {
            let fits = match HandleType::of(ty) {
                Some(HandleType::Integers(ty)) => attr.as_int().is_some() && attr.ty() == Some(ty),
                Some(HandleType::Types) => attr.as_type().is_some(),
                Some(HandleType::Maps) => attr.as_map().is_some(),
                _ => true,
            };
            fits.then_some(()).ok_or_else(|| {
                Failure::silenceable(format!("a parameter of type {ty} cannot hold {attr}"))
                    .help("give the parameter the type `!transform.any_param`")
            })
        }
        Entity::Value(_) => Ok(()),
    }
}

/// `entity`, or what stands in its place now.
pub fn follow(ir: &Ir, entity: Entity) -> Option<Entity> {
    let is_live = |entity: &Entity| entity.owner(ir).is_none_or(|op| !ir.is_erased(op));
    std::iter::successors(Some(entity), |&old| replacement(ir, old)).find(is_live)
}
