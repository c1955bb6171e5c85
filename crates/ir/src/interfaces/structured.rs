//! Structured ops: a loop nest, a map from its loops to each operand, and a scalar body.
//!
//! The operands are the inputs, then the inits. The body has an argument for each, and yields the
//! new element of each init. On tensors there is a result for each init, and on buffers none.

use crate::define::fields::{AttrType, IntElements, MapList};
use crate::dialects::linalg::{self, Body, IteratorType};
use crate::{AffineExpr, AffineMap, Block, DYNAMIC, Ir, Op, Type, Value};

/// What a row of the op table says about a structured op.
pub struct StructuredDef {
    pub indexing: Indexing,
    pub body: Body,
}

pub enum Indexing {
    /// A parallel loop for each dimension of the output. Scalars are the same everywhere.
    Identity,
    /// The loops and each operand's index, in the notation of `linalg::rows`. An `indexing_maps`
    /// attribute overrides the maps.
    Letters(&'static str, &'static str),
    Derived {
        maps: fn(&Ir, Op) -> Vec<AffineMap>,
        iterators: fn(&Ir, Op) -> Vec<IteratorType>,
    },
}

impl StructuredDef {
    pub const fn new(indexing: Indexing, body: Body) -> Self {
        Self { indexing, body }
    }

    /// The number of sliding windows, each of which has a stride and a dilation.
    pub fn window_count(&self) -> usize {
        if let Indexing::Letters(_, indices) = self.indexing {
            indices.matches('(').count()
        } else {
            0
        }
    }

    /// The maps of a row that is given by letters. Strides and dilations that are left out are 1.
    pub fn maps_with(&self, strides: &[i64], dilations: &[i64]) -> Vec<AffineMap> {
        let Indexing::Letters(loops, indices) = self.indexing else { return Vec::new() };
        let dim = |letter: char| {
            AffineExpr::dim(loops.find(letter).expect("a letter of the row's loops"))
        };
        let map = |index: &str| {
            let (mut letters, mut results, mut window) = (index.trim().chars(), Vec::new(), 0);
            while let Some(letter) = letters.next() {
                if letter != '(' {
                    results.push(dim(letter));
                    continue;
                }
                let terms =
                    letters.by_ref().take_while(|&letter| letter != ')').zip([strides, dilations]);
                let scaled =
                    terms.map(|(letter, by)| dim(letter) * by.get(window).copied().unwrap_or(1));
                results.extend(scaled.reduce(|sum, term| sum + term));
                window += 1;
            }
            AffineMap::of(loops.len(), 0, results)
        };
        indices.split(',').map(map).collect()
    }
}

/// Any structured op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Structured(pub Op);

/// The roles of a contraction's loops, each list ascending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContractionDims {
    pub batch: Vec<usize>,
    pub m: Vec<usize>,
    pub n: Vec<usize>,
    pub k: Vec<usize>,
}

impl Structured {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        ir.kind(op).hooks.structured.map(|_| Self(op))
    }

    /// The structured op that defines `value`.
    pub fn defining(ir: &Ir, value: Value) -> Option<Self> {
        Self::of(ir, ir.defining_op(value)?)
    }

    /// The type of the body's argument for an operand of type `ty`. A vector counts as a scalar.
    pub fn element_of(ty: Type) -> Type {
        if ty.is_vector() { ty } else { ty.element() }
    }

    /// The extents that loops run over in an operand of type `ty`.
    pub fn shape_of(ty: Type) -> &'static [i64] {
        if ty.is_vector() { &[] } else { ty.shape() }
    }

    pub fn def(self, ir: &Ir) -> &'static StructuredDef {
        ir.kind(self.0).hooks.structured.expect("a structured op")
    }

    pub fn inputs(self, ir: &Ir) -> &[Value] {
        ir.operand_group(self.0, 0)
    }

    pub fn inits(self, ir: &Ir) -> &[Value] {
        ir.operand_group(self.0, 1)
    }

    pub fn body(self, ir: &Ir) -> Block {
        ir.body(self.0)
    }

    /// One map for each operand.
    pub fn maps(self, ir: &Ir) -> Vec<AffineMap> {
        let def = self.def(ir);
        match def.indexing {
            Indexing::Derived { maps, .. } => maps(ir, self.0),
            Indexing::Identity => {
                let rank = self.loop_count(ir);
                let map = |&operand: &Value| {
                    let is_scalar =
                        Self::shape_of(ir.ty(operand)).is_empty() && !ir.is::<linalg::Map>(self.0);
                    AffineMap::picking(rank, if is_scalar { 0..0 } else { 0..rank })
                };
                ir.operands(self.0).iter().map(map).collect()
            }
            Indexing::Letters(..) => {
                let property =
                    |name| ir.kind(self.0).attr_slot(name).and_then(|_| ir.attr(self.0, name));
                let list = |name| property(name).and_then(IntElements::decode).unwrap_or_default();
                let given = property("indexing_maps").and_then(MapList::decode);
                given.unwrap_or_else(|| def.maps_with(&list("strides"), &list("dilations")))
            }
        }
    }

    pub fn iterators(self, ir: &Ir) -> Vec<IteratorType> {
        match self.def(ir).indexing {
            Indexing::Derived { iterators, .. } => iterators(ir, self.0),
            Indexing::Identity => vec![
                IteratorType::Parallel;
                self.inits(ir).first().map_or(0, |&init| ir.ty(init).rank())
            ],
            Indexing::Letters(loops, _) => {
                let iterator = |letter: char| {
                    if letter.is_lowercase() {
                        IteratorType::Parallel
                    } else {
                        IteratorType::Reduction
                    }
                };
                loops.chars().map(iterator).collect()
            }
        }
    }

    pub fn loop_count(self, ir: &Ir) -> usize {
        self.iterators(ir).len()
    }

    /// The numbers of the loops of one type.
    pub fn loops_of_type(self, ir: &Ir, wanted: IteratorType) -> Vec<usize> {
        self.iterators(ir)
            .into_iter()
            .enumerate()
            .filter(|entry| entry.1 == wanted)
            .map(|entry| entry.0)
            .collect()
    }

    pub fn is_all_parallel(self, ir: &Ir) -> bool {
        !self.iterators(ir).contains(&IteratorType::Reduction)
    }

    /// For each loop, the first operand and dimension that it indexes directly, which gives its extent.
    pub fn extent_sources(self, ir: &Ir) -> Vec<(Value, usize)> {
        let (maps, operands) = (self.maps(ir), ir.operands(self.0));
        let source = |dim| {
            maps.iter()
                .zip(operands)
                .find_map(|(map, &operand)| Some((operand, map.position_of_dim(dim)?)))
        };
        (0..self.loop_count(ir)).filter_map(source).collect()
    }

    /// Each loop's extent in the operand of [`Structured::extent_sources`], as MLIR sees it.
    pub fn first_extents(self, ir: &Ir) -> Vec<i64> {
        self.extent_sources(ir)
            .into_iter()
            .map(|(operand, dim)| ir.ty(operand).shape()[dim])
            .collect()
    }

    /// Each loop's extent if any operand gives it, and otherwise [`DYNAMIC`].
    pub fn static_extents(self, ir: &Ir) -> Vec<i64> {
        let mut extents = vec![DYNAMIC; self.loop_count(ir)];
        for (map, &operand) in self.maps(ir).into_iter().zip(ir.operands(self.0)) {
            for (index, &extent) in map.results().iter().zip(ir.ty(operand).shape()) {
                if let Some(dim) = index.as_dim().filter(|&dim| extents[dim] == DYNAMIC) {
                    extents[dim] = extent;
                }
            }
        }
        extents
    }

    /// Why operands of these `types` cannot fit the loops, if their static sizes show that.
    pub fn size_conflict(self, ir: &Ir, types: &[Type]) -> Option<String> {
        let maps = self.maps(ir);
        let extent = |dim| {
            maps.iter()
                .zip(types)
                .filter_map(|(map, ty)| Some(ty.shape()[map.position_of_dim(dim)?]))
                .find(|&extent| extent != DYNAMIC)
        };
        let extents: Vec<_> = (0..maps.first()?.dims()).map(extent).collect();
        let last: Vec<_> =
            extents.iter().map(|extent| extent.map_or(0, |extent| extent - 1)).collect();
        let first = vec![0; last.len()];
        for (operand, (map, &ty)) in maps.iter().zip(types).enumerate() {
            for (dim, (index, &size)) in map
                .results()
                .iter()
                .zip(ty.shape())
                .enumerate()
                .filter(|entry| *entry.1.1 != DYNAMIC)
            {
                let expected = match index.as_dim() {
                    Some(direct) if extents[direct] == Some(size) => continue,
                    Some(direct) => format!("{}", extents[direct]?),
                    None if extents
                        .iter()
                        .any(|extent| extent.is_none_or(|extent| extent == 0)) =>
                    {
                        continue;
                    }
                    None => {
                        let Some((start, end)) =
                            index.evaluate(&first, &[]).zip(index.evaluate(&last, &[]))
                        else {
                            continue;
                        };
                        if start.min(end) < 0 {
                            return Some(format!(
                                "unexpected result less than 0 at expression #{dim} in {map}"
                            ));
                        }
                        if start.max(end) < size {
                            continue;
                        }
                        format!("greater than or equal to {}", i128::from(start.max(end)) + 1)
                    }
                };
                return Some(format!(
                    "inferred input/output operand #{operand} has shape's dimension #{dim} to be {expected}, but found {size}"
                ));
            }
        }
        None
    }

    pub fn is_on_buffers(self, ir: &Ir) -> bool {
        ir.operands(self.0).iter().any(|&operand| ir.ty(operand).is_memref())
    }

    pub fn is_on_tensors(self, ir: &Ir) -> bool {
        !self.is_on_buffers(ir)
    }

    /// Whether the body uses the element of the operand at `position`.
    pub fn reads_operand(self, ir: &Ir, position: usize) -> bool {
        ir.is_used(ir.arguments(self.body(ir))[position])
    }

    /// The `linalg.index` ops that belong to this op.
    pub fn index_ops(self, ir: &Ir) -> Vec<linalg::Index> {
        ir.ops(self.body(ir)).filter_map(|op| ir.view(op)).collect()
    }

    /// The roles of the loops, if there are two inputs and one init. Only loops that index directly count.
    pub fn contraction_dims(self, ir: &Ir) -> Option<ContractionDims> {
        let (&[lhs, rhs, init], 1) = (&self.maps(ir)[..], self.inits(ir).len()) else {
            return None;
        };
        let mut dims = ContractionDims::default();
        for (dim, iterator) in self.iterators(ir).into_iter().enumerate() {
            let direct = |map: AffineMap| {
                map.position_of_dim(dim).is_some()
                    && map.results().iter().filter(|index| index.uses_dim(dim)).count() == 1
            };
            match (iterator, direct(lhs), direct(rhs), direct(init)) {
                (IteratorType::Parallel, true, true, true) => dims.batch.push(dim),
                (IteratorType::Parallel, true, false, true) => dims.m.push(dim),
                (IteratorType::Parallel, false, true, true) => dims.n.push(dim),
                (IteratorType::Reduction, true, true, _) => dims.k.push(dim),
                _ => {}
            }
        }
        Some(dims)
    }
}
