//! Values, blocks and regions, and the places where ops can go.

use crate::constants::{Attribute, Type};
use crate::guard::{attempt, error, on_deep_stack};
use crate::op::Op;
use crate::store::{Handle, Store};
use pyo3::prelude::*;
use tilewright_ir::limits::MAX_NESTING;
use tilewright_ir::{self as ir, InsertPoint, Ir, Rewriter, ValueDef};

macro_rules! handle {
    ($name:ident, $what:literal, $lost_with:expr) => {
        #[pyclass(frozen, eq, hash, from_py_object, module = "tilewright._core")]
        #[derive(Clone, PartialEq, Hash)]
        pub struct $name(pub Store, pub ir::$name);

        impl Handle for $name {
            type Id = ir::$name;
            const WHAT: &str = $what;

            fn parts(&self) -> (&Store, Self::Id) {
                (&self.0, self.1)
            }

            fn lost_with(ir: &Ir, id: Self::Id) -> Option<ir::Op> {
                let lost_with: fn(&Ir, Self::Id) -> Option<ir::Op> = $lost_with;
                lost_with(ir, id)
            }
        }

        impl $name {
            pub fn all<'a>(
                store: &Store,
                ids: impl IntoIterator<Item = &'a ir::$name>,
            ) -> Vec<Self> {
                ids.into_iter().map(|&id| Self(store.clone(), id)).collect()
            }
        }
    };
}
pub(crate) use handle;

handle!(Region, "region", |ir, region| ir.region_owner(region).filter(|&op| ir.is_erased(op)));

handle!(Block, "block", |ir, block| {
    let region = ir.parent_region(block)?;
    ir.region_owner(region).filter(|&op| ir.is_erased(op) || !ir.blocks(region).contains(&block))
});

handle!(Value, "value", |ir, value| match ir.def(value) {
    ValueDef::Result(op, _) => Op::lost_with(ir, op),
    ValueDef::Argument(block, at) if ir.arguments(block).get(at as usize) == Some(&value) => {
        Block::lost_with(ir, block)
    }
    ValueDef::Argument(block, _) => ir.block_owner(block),
});

/// Before an op, or at the end of a block.
#[derive(FromPyObject)]
pub enum Place {
    Before(Op),
    End(Block),
}

impl Place {
    /// The point for an op that holds `height` levels of ops, itself included.
    pub fn point(&self, store: &Store, ir: &Ir, height: usize) -> PyResult<InsertPoint> {
        let (point, block) = match self {
            Self::End(block) => block.within(store, ir).map(|id| (InsertPoint::End(id), id))?,
            Self::Before(op) => {
                let op = op.within(store, ir)?;
                let block = ir.parent_block(op).ok_or_else(|| error("the op is in no block"))?;
                (InsertPoint::Before(op), block)
            }
        };
        let depth = ir.block_owner(block).map_or(0, |owner| ir.ancestors(owner).count());
        check_nesting(depth + height).map(|()| point)
    }
}

fn check_nesting(depth: usize) -> PyResult<()> {
    if depth > MAX_NESTING {
        return Err(error(format!("ops would nest more than {MAX_NESTING} deep, the limit")));
    }
    Ok(())
}

/// How many levels of ops `op` holds, itself included.
pub fn height(ir: &Ir, op: ir::Op) -> usize {
    1 + ir.children(op).map(|child| height(ir, child)).max().unwrap_or(0)
}

#[pymethods]
impl Region {
    fn owner(&self) -> PyResult<Option<Op>> {
        self.read(|ir, region| Some(Op(self.0.clone(), ir.region_owner(region)?)))
    }

    fn blocks(&self) -> PyResult<Vec<Block>> {
        self.read(|ir, region| Block::all(&self.0, ir.blocks(region)))
    }

    fn insert_block(&self, position: usize, types: Vec<Type>) -> PyResult<Block> {
        self.edit(|contents, region| {
            let mut rw = Rewriter::new(&mut contents.ir);
            let block = rw.new_block(&types.iter().map(|ty| ty.0).collect::<Vec<_>>());
            let mut blocks = rw.blocks(region).to_vec();
            blocks.insert(position.min(blocks.len()), block);
            rw.set_blocks(region, &blocks);
            Ok(Block(self.0.clone(), block))
        })
    }
}

#[pymethods]
impl Block {
    fn region(&self) -> PyResult<Option<Region>> {
        self.read(|ir, block| Some(Region(self.0.clone(), ir.parent_region(block)?)))
    }

    fn arguments(&self) -> PyResult<Vec<Value>> {
        self.read(|ir, block| Value::all(&self.0, ir.arguments(block)))
    }

    fn ops(&self) -> PyResult<Vec<Op>> {
        self.read(|ir, block| ir.ops(block).map(|op| Op(self.0.clone(), op)).collect())
    }

    /// Its first op and its last.
    fn ends(&self) -> PyResult<(Option<Op>, Option<Op>)> {
        let handle = |op| Op(self.0.clone(), op);
        self.read(|ir, block| (ir.first_op(block).map(handle), ir.last_op(block).map(handle)))
    }

    fn erase_argument(&self, position: usize) -> PyResult<()> {
        self.edit(|contents, block| {
            let mut rw = Rewriter::new(&mut contents.ir);
            match rw.arguments(block).get(position) {
                None => return Err(error(format!("the block has no argument {position}"))),
                Some(&argument) if rw.is_used(argument) => {
                    return Err(error("cannot erase an argument that is still used"));
                }
                Some(_) => rw.erase_arguments(block, |at| at == position),
            }
            Ok(())
        })
    }

    /// Moves it to the end of `region`.
    fn move_to(&self, region: Region) -> PyResult<()> {
        self.edit(|contents, block| {
            let rw = &mut Rewriter::new(&mut contents.ir);
            let to = region.within(&self.0, rw)?;
            let around: Vec<_> =
                rw.region_owner(to).iter().flat_map(|&op| rw.ancestors(op)).collect();
            if around.iter().any(|&op| rw.parent_block(op) == Some(block)) {
                return Err(error("cannot move a block into itself"));
            }
            let height = on_deep_stack(|| rw.ops(block).map(|op| height(rw, op)).max());
            check_nesting(around.len() + height.unwrap_or(0))?;
            let others = |ir: &Ir, region| {
                ir.blocks(region)
                    .iter()
                    .copied()
                    .filter(|&other| other != block)
                    .collect::<Vec<_>>()
            };
            if let Some(from) = rw.parent_region(block) {
                rw.set_blocks(from, &others(rw, from));
            }
            rw.set_blocks(to, &[others(rw, to), vec![block]].concat());
            Ok(())
        })
    }

    fn add_argument(&self, ty: Type) -> PyResult<Value> {
        self.edit(|contents, block| {
            Ok(Value(self.0.clone(), Rewriter::new(&mut contents.ir).add_argument(block, ty.0)))
        })
    }
}

#[pymethods]
impl Value {
    fn r#type(&self) -> PyResult<Type> {
        self.read(|ir, value| Type(ir.ty(value)))
    }

    fn set_type(&self, ty: Type) -> PyResult<()> {
        self.edit(|contents, value| {
            Rewriter::new(&mut contents.ir).set_type(value, ty.0);
            Ok(())
        })
    }

    #[pyo3(signature = (names_from_locations=false))]
    fn name(&self, names_from_locations: bool) -> PyResult<String> {
        let options = ir::PrintOptions { names_from_locations, ..Default::default() };
        let name = self
            .read(|ir, value| on_deep_stack(|| attempt(|| ir::value_name(ir, value, &options))));
        name?.ok_or_else(|| error("the value has no name, since an op around it is not valid"))
    }

    /// For a block's argument, the location that it was given.
    fn location(&self) -> PyResult<Option<Attribute>> {
        self.read(|ir, value| ir.argument_location(value).map(Attribute::of))
    }

    fn set_location(&self, location: Attribute) -> PyResult<()> {
        self.edit(|contents, value| {
            contents.ir.set_argument_location(value, location.attr);
            Ok(())
        })
    }

    /// The op or the block that defines it, and its position there.
    fn definition(&self) -> (Option<Op>, Option<Block>, u32) {
        match self.0.lock().ir.def(self.1) {
            ValueDef::Result(op, at) => (Some(Op(self.0.clone(), op)), None, at),
            ValueDef::Argument(block, at) => (None, Some(Block(self.0.clone(), block)), at),
        }
    }

    fn uses(&self) -> PyResult<Vec<(Op, usize)>> {
        let entry = |found: ir::Use| (Op(self.0.clone(), found.op), found.operand);
        self.read(|ir, value| ir.uses(value).map(entry).collect())
    }
}
