//! The parts of a `gpu.launch`, its syntax, and the limits that devices put on it.

use super::{AddressSpace, BlockDim, BlockId, GridDim, Launch, Shuffle, ShuffleMode, ThreadId};
use super::{Dimension, Terminator};
use crate::define::fields::AttrType;
use crate::syntax::{Argument, Custom, Parsed, Parser, Printer, RegionStyle, fail};
use crate::verify::Verdict;
use crate::{Attr, Ir, Op, Type, TypeKind, Value, ValueDef};

// The limits are those of every NVIDIA device from compute capability 5.0 on.
pub const WARP_SIZE: i64 = 32;
pub const MAX_THREADS: i64 = 1024;
const MAX_BLOCK: [i64; 3] = [1024, 1024, 64];
const MAX_GRID: [i64; 3] = [i32::MAX as i64, 65535, 65535];
/// What one block may declare. More would have to be asked for at each launch.
pub const MAX_SHARED_BYTES: i64 = 48 << 10;

/// An attribute of a launch: how many of its blocks should fit one multiprocessor's registers.
pub const RESIDENT_BLOCKS: &str = "tilewright.resident_blocks";

/// The body's first arguments: the block's and the thread's position, then the sizes of both.
const INDICES: usize = 12;
const TOKEN: &str = "!gpu.async.token";
pub(crate) const SHARED_COUNT: &str = "workgroup_attributions";
/// The attributes that name the kernel, if MLIR outlines it.
const OUTLINED_NAMES: [&str; 2] = ["module", "function"];

/// Says which limit a grid of such blocks exceeds, if any.
pub fn check_launch(grid: [i64; 3], block: [i64; 3]) -> Result<(), String> {
    for (what, sizes, limits) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
        if let Some(axis) = (0..3).find(|&axis| !(1..=limits[axis]).contains(&sizes[axis])) {
            let (name, limit) = (Dimension::ALL[axis].name(), limits[axis]);
            return Err(format!(
                "the {what} is {sizes:?}, but its {name} must be from 1 to {limit}"
            ));
        }
    }
    match block.iter().product() {
        ..=MAX_THREADS => Ok(()),
        threads => Err(format!(
            "a block of {block:?} has {threads} threads, but the limit is {MAX_THREADS}"
        )),
    }
}

/// Who shares a memref of this type, by the attribute or by NVIDIA's number for it.
pub fn space_of(ty: Type) -> Option<AddressSpace> {
    match ty.space()?.as_int() {
        Some(3) => Some(AddressSpace::Workgroup),
        Some(5) => Some(AddressSpace::Private),
        _ => AddressSpace::decode(ty.space()?),
    }
}

pub fn with_space(ty: Type, space: AddressSpace) -> Type {
    Type::memref_in(ty.shape(), ty.element(), ty.layout(), Some(AddressSpace::encode(space)))
}

impl Launch {
    /// The sizes of the grid and then those of a block.
    pub fn sizes(self, ir: &Ir) -> [Value; 6] {
        std::array::from_fn(|position| ir.operand_group(self.0, 1 + position)[0])
    }

    /// The body's twelve index arguments, its workgroup buffers and its private ones.
    pub fn arguments(self, ir: &Ir) -> [&[Value]; 3] {
        let shared = ir.attr(self.0, SHARED_COUNT).and_then(Attr::as_int).unwrap_or(0);
        let (indices, buffers) = ir.arguments(ir.body(self.0)).split_at(INDICES);
        let (shared, private) = buffers.split_at(shared as usize);
        [indices, shared, private]
    }

    pub fn around(ir: &Ir, op: Op) -> Option<Self> {
        ir.ancestors(op).find_map(|outer| ir.view(outer))
    }

    /// Which of a launch's index arguments `op` stands for.
    pub fn index_of(ir: &Ir, op: Op) -> Option<usize> {
        let kinds = [BlockId::KIND, ThreadId::KIND, GridDim::KIND, BlockDim::KIND];
        let group = kinds.iter().position(|&kind| kind == ir.kind(op))?;
        Some(3 * group + Dimension::decode(ir.attr(op, "dimension")?)? as usize)
    }

    /// The size that `value` is or counts up to, and whether it counts.
    pub fn size_behind(ir: &Ir, value: Value) -> Option<(Value, bool)> {
        let (launch, index) = match ir.def(value) {
            ValueDef::Result(op, _) => {
                let index = Self::index_of(ir, op)?;
                (Self::around(ir, op)?, index)
            }
            ValueDef::Argument(block, position) => {
                let launch: Self = ir.view(ir.block_owner(block)?)?;
                (Some(launch).filter(|_| ir.body(launch.0) == block)?, position as usize)
            }
        };
        (index < INDICES).then(|| (launch.sizes(ir)[index % 6], index < 6))
    }
}

pub(super) fn verify(ir: &Ir, op: Op) -> Verdict {
    let this = Launch(op);
    let clusters = [this.cluster_x(ir), this.cluster_y(ir), this.cluster_z(ir)];
    ensure!(clusters == [None; 3], "has clusters, which are not supported");
    let mut tokens = this.async_dependencies(ir).iter().chain(ir.results(op));
    ensure!(
        tokens.all(|&token| ir.ty(token).to_string() == TOKEN),
        "takes and gives only `{TOKEN}`"
    );
    let body = ir.entry_block(this.body(ir)).map_or(&[][..], |block| ir.arguments(block));
    let (indices, buffers) = body.split_at(INDICES.min(body.len()));
    let are_indices =
        indices.len() == INDICES && indices.iter().all(|&index| ir.ty(index).is_index());
    ensure!(
        are_indices,
        "unexpected number of region arguments: the first {INDICES} must be indices"
    );
    let shared = ir.attr(op, SHARED_COUNT).map_or(Some(0), Attr::as_int);
    let shared = shared
        .and_then(|count| usize::try_from(count).ok())
        .filter(|&count| count <= buffers.len());
    ensure!(shared.is_some(), "has a `{SHARED_COUNT}` that is no count of its buffers");
    for (position, &buffer) in buffers.iter().enumerate() {
        let wanted =
            if Some(position) < shared { AddressSpace::Workgroup } else { AddressSpace::Private };
        let ty = ir.ty(buffer);
        ensure!(ty.is_memref() && !ty.is_unranked(), "expected memref type in attribution");
        let named = ty.space().and_then(AddressSpace::decode);
        ensure!(
            named.is_none_or(|space| space == wanted),
            "expected memory space {} in attribution",
            wanted.name()
        );
    }
    for last in ir.blocks(this.body(ir)).iter().filter_map(|&block| ir.last_op(block)) {
        let ends = ir.is::<Terminator>(last) || !ir.successors(last).is_empty();
        ensure!(ends, "expected 'gpu.terminator' or a terminator with successors");
    }
    Ok(())
}

pub(super) fn verify_shuffle(ir: &Ir, op: Op) -> Verdict {
    let (this, ty) = (Shuffle(op), ir.ty(Shuffle(op).value(ir)));
    let is_number = ty.element().is_int() || ty.element().is_float();
    ensure!(
        is_number && (!ty.is_shaped() || ty.is_vector() && ty.rank() == 1),
        "takes an integer, a float or a 1-D vector of them, not {ty}"
    );
    ensure!(
        [this.offset(ir), this.width(ir)].map(|value| ir.ty(value)) == [Type::int(32); 2],
        "takes an offset and a width of type i32"
    );
    Ok(())
}

/// `keyword(%x, %y, %z) in (%sx = %a, %sy = %b, %sz = %c)`: the positions, the sizes and their values.
fn parse_level<'a>(
    p: &mut Parser<'a, '_>,
    keyword: &str,
) -> Parsed<(Vec<Argument<'a>>, Vec<Argument<'a>>, Vec<Value>)> {
    if p.sees("clusters") {
        return fail(p.at(), "clusters are not supported");
    }
    p.expect(keyword)?;
    let (at, positions) = (p.at(), p.list("()", |p| p.argument(Type::index()))?);
    p.expect("in")?;
    let (sizes, values) = crate::dialects::scf::syntax::assignments(p)?;
    if (positions.len(), sizes.len()) != (3, 3) {
        return fail(at, format!("`{keyword}` takes three positions and three sizes"));
    }
    p.check_types(at, &values, &[Type::index(); 3]).map(|()| (positions, sizes, values))
}

pub(super) static SYNTAX: Custom = Custom {
    parse: |p, new| {
        let token = Type::new(TypeKind::Opaque(TOKEN[1..].to_owned()));
        new.result_types.extend(p.eat("async").then_some(token));
        let at = p.at();
        let earlier = if p.sees("[") { p.list("[]", Parser::operand)? } else { Vec::new() };
        p.check_types(at, &earlier, &vec![token; earlier.len()])?;
        new.add_group(&earlier);
        let (blocks, threads) = (parse_level(p, "blocks")?, parse_level(p, "threads")?);
        blocks.2.iter().chain(&threads.2).for_each(|&size| new.add_group(&[size]));
        (0..3).for_each(|_| new.add_group(&[]));
        let (at, bytes) =
            (p.at(), Vec::from_iter(p.after("dynamic_shared_memory_size", Parser::operand)?));
        p.check_types(at, &bytes, &[Type::int(32)][..bytes.len()])?;
        new.add_group(&bytes);
        for name in OUTLINED_NAMES {
            new.set_attr(name, p.after(name, |p| p.within("()", Parser::symbol))?);
        }
        p.clauses(new)?;
        let shared =
            p.after("workgroup", |p| p.list("()", Parser::typed_argument))?.unwrap_or_default();
        let private =
            p.after("private", |p| p.list("()", Parser::typed_argument))?.unwrap_or_default();
        let count = Attr::i64(shared.len() as i64);
        new.regions
            .push(p.region(&[blocks.0, threads.0, blocks.1, threads.1, shared, private].concat())?);
        p.attr_dict(new)?;
        new.set_attr(SHARED_COUNT, Some(count));
        Ok(())
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Launch(op));
        let ([indices, shared, private], sizes) = (this.arguments(ir), this.sizes(ir));
        p.put(if this.async_token(ir).is_some() { " async" } else { "" });
        if let earlier @ [_, ..] = this.async_dependencies(ir) {
            p.put(" [").values(earlier).put("]");
        }
        for (keyword, first) in [(" blocks(", 0), (" threads(", 3)] {
            p.put(keyword).values(&indices[first..first + 3]).put(") in (");
            p.each(first..first + 3, |p, at| p.value(indices[6 + at]).put(" = ").value(sizes[at]))
                .put(")");
        }
        if let Some(bytes) = this.dynamic_shared_bytes(ir) {
            p.put(" dynamic_shared_memory_size ").value(bytes);
        }
        for name in OUTLINED_NAMES {
            if let Some(symbol) = ir.attr(op, name) {
                p.put(" ").put(name).put("(").attr(symbol).put(")");
            }
        }
        print_buffers(p, " workgroup(", shared);
        print_buffers(p, " private(", private);
        p.put(" ")
            .region(this.body(ir), RegionStyle::unlabelled(true))
            .attr_dict(op, &[SHARED_COUNT, OUTLINED_NAMES[0], OUTLINED_NAMES[1]]);
    },
};

fn print_buffers(p: &mut Printer, keyword: &str, buffers: &[Value]) {
    if !buffers.is_empty() {
        p.put(keyword)
            .each(buffers, |p, &buffer| p.value(buffer).put(" : ").type_of(buffer))
            .put(")");
    }
}

pub(super) static SHUFFLE_SYNTAX: Custom = Custom {
    parse: |p, new| {
        let (at, word) = (p.at(), p.word("a shuffle mode")?);
        let Some(mode) = ShuffleMode::from_name(word) else {
            return fail(at, "expected one of xor, up, down and idx");
        };
        new.set_attr("mode", Some(ShuffleMode::encode(mode)));
        let (at, operands) = (p.at(), p.operands()?);
        p.attr_dict(new)?;
        let ty = p.colon_type()?;
        p.check_types(at, &operands, &[ty, Type::int(32), Type::int(32)])?;
        operands.iter().for_each(|&operand| new.add_group(&[operand]));
        new.result_types = vec![ty, Type::bool()].into();
        Ok(())
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Shuffle(op));
        p.put(" ").put(this.mode(ir).name()).put(" ").values(ir.operands(op));
        p.attr_dict(op, &["mode"]).put(" : ").type_of(this.value(ir));
    },
};
