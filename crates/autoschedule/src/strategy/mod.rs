//! Decides what each group of ops becomes. From the widest to the narrowest:
//!
//! - `blocks`: products and what lies between them share loops, so that intermediates stay in cache;
//! - `rows`: reductions along memory and the ops around them take one row at a time;
//! - `products`: a sum over tiles in registers, with its initializer and epilogue;
//! - `pointwise`: a chain of elementwise ops, broadcasts and transposes.

mod blocks;
mod pointwise;
mod products;
mod rows;

use crate::graph::{Graph, Id, Node, Operand, estimate, volume};
use crate::group::{Group, Scope, Tile};
use crate::script::{self, Script};
use crate::{Choices, Machine};
use rustc_hash::FxHashMap;
use tilewright_ir::{AffineMap, DYNAMIC};

/// Waking the threads repays itself from about this many vector instructions on.
const LEAST_THREADED_WORK: i64 = 20_000;
/// An operand that is used fewer times than this is not worth a tile of registers.
const LEAST_REUSE: i64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Pointwise,
    /// A reduction along memory, whose lanes are summed at the end.
    AlongRows,
    /// A reduction across memory, with one sum in each lane.
    Product,
}

/// Where in the loop nest a scope lies.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Within a parallel loop.
    is_threaded: bool,
    /// Within loops that take one row at a time.
    is_row: bool,
}

pub struct Planner<'a> {
    pub graph: Graph,
    pub machine: &'a Machine,
    pub choices: &'a mut Choices,
    pub script: &'a mut Script,
}

impl Planner<'_> {
    pub fn plan(&mut self, handles: Vec<String>) {
        let (mut scopes, mut numbers) = (Vec::<Scope>::new(), FxHashMap::default());
        for (id, (node, handle)) in
            self.graph.nodes.iter().zip(handles).enumerate().filter(|entry| entry.1.0.is_regular)
        {
            let number = *numbers.entry(node.block).or_insert(scopes.len());
            scopes.resize(scopes.len().max(number + 1), Scope::new());
            scopes[number].insert(
                id,
                Tile {
                    handle,
                    extents: node.extents.clone(),
                    direct_uses: node.users.len() + usize::from(node.escapes),
                },
            );
        }
        for scope in scopes {
            let cheap = self.schedule(scope, Place::default());
            for (id, tile) in cheap {
                let mut alone = Scope::from([(id, tile)]);
                let group = Group::alone(&self.graph, &alone, id);
                self.pointwise(&mut alone, &group, Place::default());
            }
        }
    }

    /// Writes the steps for all of `scope`, but for the cheap ops that it still needs as they are.
    fn schedule(&mut self, mut scope: Scope, place: Place) -> Scope {
        let mut cursor = Id::MAX;
        while let Some(root) = scope
            .range(..cursor)
            .rev()
            .map(|entry| *entry.0)
            .find(|&id| !self.graph.nodes[id].is_cheap)
        {
            cursor = root;
            if self.in_blocks(&mut scope, root, place).is_some()
                || self.in_rows(&mut scope, root, place).is_some()
            {
                continue;
            }
            let group = self.register_group(&scope, root);
            let product =
                group.workers(&self.graph).find(|&id| self.form(&scope, id) == Form::Product);
            match product {
                Some(product) => self.product(&mut scope, &group, product, place),
                None => self.pointwise(&mut scope, &group, place),
            }
        }
        // A user that was tiled has made a copy of its own.
        scope.retain(|_, tile| tile.direct_uses > 0);
        scope
    }

    /// Schedules the tiles within new loops.
    fn schedule_body(&mut self, scope: Scope, place: Place) {
        let cheap = self.schedule(scope, place);
        self.vectorize(&cheap);
    }

    /// The elementwise ops that end in `root`, with at most one product and its initializer.
    fn register_group(&self, scope: &Scope, root: Id) -> Group {
        let lane = self.graph.nodes[root].output().contiguous;
        Group::grow(&self.graph, scope, root, |candidate| {
            let (node, group) = (&self.graph.nodes[candidate.id], candidate.group);
            let is_product = |id| self.form(scope, id) == Form::Product;
            let feeds_sum = |&(user, operand): &(Id, usize)| {
                self.form(scope, user) != Form::Pointwise
                    && operand < self.graph.nodes[user].input_count
            };
            let keeps_lane = |&(user, operand): &(Id, usize)| {
                let own = group.member(user).and_then(|member| member.loops[lane?]);
                own.is_some() && self.graph.nodes[user].operands[operand].contiguous == own
            };
            candidate.shared == group.shared
                && !node.users.iter().any(feeds_sum)
                && match self.form(scope, candidate.id) {
                    Form::Pointwise => true,
                    Form::AlongRows => false,
                    Form::Product => {
                        !group.workers(&self.graph).any(is_product)
                            && node.users.iter().all(keeps_lane)
                    }
                }
        })
    }

    fn form(&self, scope: &Scope, id: Id) -> Form {
        let (node, extents) = (&self.graph.nodes[id], &scope[&id].extents);
        if volume(extents, |dim| node.reduces[dim]) == 1 {
            return Form::Pointwise;
        }
        let lane = node.output().contiguous.filter(|&dim| extents[dim] != 1);
        let streams = |input: &Operand| {
            let is_long = |dim: usize| {
                estimate(extents[dim])
                    >= self
                        .machine
                        .lanes(node.element_bytes)
                        .min(estimate(extents[lane.unwrap_or(dim)]))
            };
            let reuse = volume(extents, |dim| !input.map.uses_dim(dim));
            input.contiguous.is_some_and(|dim| node.reduces[dim] && is_long(dim))
                && reuse < LEAST_REUSE
        };
        if lane.is_none() || self.largest_input(id, extents).is_some_and(streams) {
            Form::AlongRows
        } else {
            Form::Product
        }
    }

    fn largest_input(&self, id: Id, extents: &[i64]) -> Option<&Operand> {
        self.graph.nodes[id].inputs().iter().max_by_key(|input| input.volume(extents))
    }

    /// The lanes of one vector of a group's widest element.
    fn lanes(&self, group: &Group) -> i64 {
        let widest =
            group.members.iter().map(|member| self.graph.nodes[member.id].element_bytes).max();
        self.machine.lanes(widest.unwrap_or(4))
    }

    fn deserves_threads(&self, scope: &Scope, group: &Group, place: Place) -> bool {
        let work = |id: Id| {
            volume(&scope[&id].extents, |_| true).saturating_mul(self.graph.nodes[id].cost)
        };
        let total = group.workers(&self.graph).map(work).fold(0, i64::saturating_add);
        !place.is_threaded
            && self.machine.threads > 1
            && total / self.lanes(group) >= LEAST_THREADED_WORK
    }

    fn pick(
        &mut self,
        tile: &Tile,
        what: &str,
        preferred: i64,
        candidates: impl IntoIterator<Item = i64>,
    ) -> i64 {
        self.choices.pick(format!("{}.{what}", script::stem(&tile.handle)), preferred, candidates)
    }

    /// Takes a group out of `scope` and tiles it by `sizes`, in which zero leaves a loop whole.
    /// Returns the tiles. Cheap members stay in `scope` too, for their other users.
    fn tile(
        &mut self,
        scope: &mut Scope,
        group: &Group,
        sizes: &[i64],
        order: &[usize],
        threaded: bool,
    ) -> Scope {
        let sizes = cutting(sizes, &scope[&group.root()].extents);
        let workers: Vec<_> = group.workers(&self.graph).collect();
        let tiles = if sizes.iter().all(|&size| size == 0) {
            workers.iter().map(|&id| (id, scope[&id].clone())).collect()
        } else {
            let members: Vec<_> =
                group.members.iter().filter(|member| scope.contains_key(&member.id)).collect();
            let handles: Vec<_> =
                members.iter().map(|member| scope[&member.id].handle.as_str()).collect();
            let handles = self.script.tile(&handles, &sizes, order, threaded);
            let tile = |(member, handle): (&&crate::group::Member, String)| {
                let users = self.graph.nodes[member.id].users.iter();
                let direct_uses = users.filter(|user| workers.contains(&user.0)).count();
                let extents = member.extents_within(&scope[&member.id].extents, &sizes);
                (member.id, Tile { handle, extents, direct_uses })
            };
            let tiles: Scope = members.iter().zip(handles).map(tile).collect();
            for (id, tile) in &tiles {
                scope.entry(*id).and_modify(|whole| {
                    whole.direct_uses -= tile.direct_uses.min(whole.direct_uses)
                });
            }
            tiles
        };
        workers.iter().for_each(|id| _ = scope.remove(id));
        tiles
    }

    /// Tiles a group into blocks, if `sizes` cut anything, and lets `body` go on with those.
    fn within<T>(
        &mut self,
        scope: &mut Scope,
        group: &Group,
        sizes: &[i64],
        order: &[usize],
        threaded: bool,
        body: impl FnOnce(&mut Self, &mut Scope) -> T,
    ) -> T {
        if cutting(sizes, &scope[&group.root()].extents).iter().all(|&size| size == 0) {
            return body(self, scope);
        }
        let mut blocks = self.tile(scope, group, sizes, order, threaded);
        let outcome = body(self, &mut blocks);
        blocks.retain(|_, tile| tile.direct_uses > 0);
        self.vectorize(&blocks);
        outcome
    }

    /// A fill of unbounded size is left out, since `run` vectorizes it by itself.
    fn vectorize(&mut self, tiles: &Scope) {
        let bounded = tiles.values().filter(|tile| !tile.extents.contains(&DYNAMIC));
        let handles: Vec<_> = bounded.map(|tile| tile.handle.as_str()).collect();
        if !handles.is_empty() {
            self.script.vectorize(&handles);
        }
    }

    /// Gives an op a dense copy of one input, in which the loop `last` walks along memory.
    fn pack(
        &mut self,
        scope: &mut Scope,
        id: Id,
        operand: usize,
        last: usize,
        place: Place,
    ) -> Option<()> {
        let (node, tile) = (&self.graph.nodes[id], scope.get_mut(&id)?);
        let (input, loops) =
            (&node.operands[operand], node.operands[operand].map.as_projected_permutation()?);
        let mut order: Vec<_> = (0..loops.len()).collect();
        order.sort_by_key(|&position| loops[position] == last);
        let [handle, copy] = self.script.pack(&tile.handle, operand, &order);
        tile.handle = handle;

        let extents: Vec<_> = order.iter().map(|&position| tile.extents[loops[position]]).collect();
        let place_of = |position| order.iter().position(|&other| other == position);
        let source = Operand {
            map: AffineMap::picking(order.len(), (0..order.len()).filter_map(place_of)),
            producer: None,
            contiguous: input.contiguous.and_then(|dim| place_of(input.map.position_of_dim(dim)?)),
            ..input.clone()
        };
        let row_length = extents.last().copied().map_or(1, estimate);
        let target = Operand {
            map: AffineMap::identity(order.len()),
            contiguous: order.len().checked_sub(1),
            row_length,
            ..source.clone()
        };
        let packed = Operand {
            map: input.map.with_results(order.iter().map(|&at| input.map.results()[at])),
            contiguous: Some(last),
            ..target.clone()
        };
        let copier = Node {
            extents: extents.clone(),
            reduces: vec![false; extents.len()],
            operands: vec![source, target],
            input_count: 1,
            cost: 1,
            users: Vec::new(),
            ..node.clone()
        };
        self.graph.nodes[id].operands[operand] = packed;
        self.graph.nodes.push(copier);
        self.schedule_body(
            Scope::from([(
                self.graph.nodes.len() - 1,
                Tile { handle: copy, extents, direct_uses: 1 },
            )]),
            place,
        );
        Some(())
    }
}

/// `sizes`, with zero for each that takes a whole loop.
fn cutting(sizes: &[i64], extents: &[i64]) -> Vec<i64> {
    sizes
        .iter()
        .zip(extents)
        .map(|(&size, &extent)| if extent == DYNAMIC || size < extent { size } else { 0 })
        .collect()
}
