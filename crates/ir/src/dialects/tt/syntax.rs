//! The text of the layout attributes, of tiles and of `ttir.generic`.

use super::{AlignedLayout, Fields, Generic, Grid, MetalLayout, Oob, Space, TtnnLayout, verify};
use crate::syntax::{Custom, Parsed, Parser, Printer, RegionStyle, fail};
use crate::{AffineMap, Attr, EnumDef, Type, TypeKind, intern_str};
use tilewright_layout::{Core, DataType};

/// `2x3`, which may be empty.
fn sizes(p: &mut Parser) -> Parsed<Vec<usize>> {
    let mut sizes = Vec::new();
    while p.peek().is_ascii_digit() {
        sizes.push(p.decimal("a size")? as usize);
        p.check_rank(sizes.len())?;
        if p.peek() != b'x' {
            break;
        }
        p.advance(1);
        if !p.peek().is_ascii_digit() {
            return Err(p.expected("a size"));
        }
    }
    Ok(sizes)
}

fn keyword<T>(p: &mut Parser, def: &EnumDef, named: fn(&str) -> Option<T>) -> Parsed<T> {
    let names: Vec<_> = def.cases.iter().map(|case| case.0).collect();
    let what = format!("one of {}", names.join(", "));
    let found = named(p.peek_word()).ok_or_else(|| p.expected(&what))?;
    p.word(&what).map(|_| found)
}

fn field<T>(p: &mut Parser, name: &str, read: impl FnOnce(&mut Parser) -> Parsed<T>) -> Parsed<T> {
    p.expect(name).and_then(|()| p.expect("=")).and_then(|()| read(p))
}

/// A bare map, or `map(N)` for the identity.
fn map(p: &mut Parser) -> Parsed<AffineMap> {
    match p.after("map", |p| p.within("()", |p| p.decimal("a rank")))? {
        Some(rank) => p.check_rank(rank as usize).map(|()| AffineMap::identity(rank as usize)),
        None => p.affine_map(),
    }
}

fn grid(p: &mut Parser) -> Parsed<Grid> {
    let _ = p.eat("#tt.grid") || p.eat("#ttcore.grid");
    p.within("<>", |p| Ok(Grid { shape: sizes(p)?, map: p.after(",", map)? }))
}

fn shard_memref(p: &mut Parser) -> Parsed<Type> {
    let (at, ty) = (p.at(), p.ty()?);
    if ty.is_memref() && ty.is_static() && Space::of(ty.space()).is_some() {
        return Ok(ty);
    }
    fail(at, format!("expected a static memref in a Tenstorrent memory space, not '{ty}'"))
}

fn metal(p: &mut Parser) -> Parsed<MetalLayout> {
    let map = map(p)?;
    let oob = p.expect(",").and_then(|()| keyword(p, Oob::DEF, Oob::from_name))?;
    let grid = p.expect(",").and_then(|()| grid(p))?;
    Ok(MetalLayout { map, oob, grid, memref: p.expect(",").and_then(|()| shard_memref(p))? })
}

fn aligned(p: &mut Parser) -> Parsed<AlignedLayout> {
    let (at, logical_shape) = (p.at(), field(p, "logical_shape", sizes)?);
    let alignments = p.expect(",").and_then(|()| field(p, "dim_alignments", sizes))?;
    let written = p.expect(",").and_then(|()| field(p, "collapsed_intervals", |p| p.attr()))?;
    let intervals = verify::intervals(&logical_shape, &alignments, written)
        .or_else(|error| fail(at, error.message))?;
    let mut layout = AlignedLayout {
        logical_shape,
        alignments,
        written_intervals: written,
        intervals,
        oob: None,
        space: Space::L1,
        interleaved: None,
        index_map: None,
    };
    while p.eat(",") {
        match p.peek_word() {
            "index_map" => layout.index_map = Some(field(p, "index_map", map)?),
            "sharded" | "interleaved" => {
                layout.interleaved = Some(p.word("a kind")? == "interleaved")
            }
            word if Oob::from_name(word).is_some() => {
                layout.oob = Oob::from_name(p.word("padding")?)
            }
            _ => layout.space = keyword(p, Space::DEF, Space::from_name)?,
        }
    }
    Ok(layout)
}

fn core_ranges(p: &mut Parser) -> Parsed<Vec<[Core; 2]>> {
    let core = |p: &mut Parser| {
        p.within("()", |p| {
            let x = p.decimal("a core's x")? as usize;
            Ok(Core { x, y: p.expect(",").and_then(|()| p.decimal("a core's y"))? as usize })
        })
    };
    let range = |p: &mut Parser| {
        p.eat("#ttnn.core_range");
        p.within("<>", |p| Ok([core(p)?, p.expect(",").and_then(|()| core(p))?]))
    };
    p.eat("#ttnn.core_range_set");
    p.within("<>", |p| if p.sees(">") { Ok(Vec::new()) } else { p.list("[]", range) })
}

fn ttnn(p: &mut Parser) -> Parsed<TtnnLayout> {
    let (at, map) = (p.at(), map(p)?);
    let grid = p.expect(",").and_then(|()| grid(p))?;
    p.expect(",")?;
    let mesh = p.after("mesh", |p| {
        p.expect("=")?;
        let text = if p.sees("<") { p.balanced()?.to_owned() } else { p.attr()?.to_string() };
        p.expect(",").map(|()| text)
    })?;
    let memref = shard_memref(p)?;
    let mut layout = TtnnLayout {
        map,
        grid,
        mesh,
        memref,
        kind: None,
        ranges: None,
        ignores_physical_layout: false,
    };
    while p.eat(",") {
        if p.eat("<") {
            let kinds = TtnnLayout::KINDS.map(|row| row.0);
            layout.kind = kinds.into_iter().find(|kind| p.eat(kind));
            if layout.kind.is_none() {
                return Err(p.expected(&format!("one of {}", kinds.join(", "))));
            }
            p.expect(">")?;
        } else if p.sees("ignorePhysicalLayout") {
            let flag = field(p, "ignorePhysicalLayout", |p| p.attr())?;
            layout.ignores_physical_layout = flag.as_bool() == Some(true);
        } else {
            layout.ranges = Some(field(p, "core_ranges", core_ranges)?);
        }
    }
    verify::ttnn(&layout, !p.assumes_cores)
        .or_else(|error| fail(at, error.message))
        .map(|()| layout)
}

/// What follows `#name`, if that is one of ours.
pub(crate) fn parse_attr(p: &mut Parser, name: &str) -> Parsed<Option<Attr>> {
    let fields = match name {
        "tt.grid" => Fields::Grid(grid(p)?),
        "tt.metal_layout" | "ttcore.metal_layout" => {
            p.within("<>", |p| match p.sees("logical_shape") {
                true => aligned(p).map(Fields::Aligned),
                false => metal(p).map(Fields::Metal),
            })?
        }
        "ttnn.ttnn_layout" => Fields::Ttnn(p.within("<>", ttnn)?),
        "tt.shard" | "ttcore.shard" => p.within("<>", |p| {
            let (strides, buffers) =
                (sizes(p)?, p.after(",", |p| p.decimal("a number of buffers"))?);
            Ok(Fields::Shard { strides, buffers: buffers.unwrap_or(1) as usize })
        })?,
        "ttcore.interleaved" => Fields::Interleaved { strides: p.within("<>", sizes)? },
        "tt.view" | "ttcore.view" => Fields::View(p.within("<>", |p| match p.sees_number() {
            true => {
                let rank = p.decimal("a rank")? as usize;
                p.check_rank(rank).map(|()| AffineMap::identity(rank))
            }
            false => map(p),
        })?),
        _ => return Ok(None),
    };
    Ok(Some(fields.named(intern_str(name))))
}

pub(crate) fn parse_tile(p: &mut Parser, name: &str) -> Parsed<Type> {
    p.within("<>", |p| {
        let (at, sizes) = (p.at(), sizes(p)?);
        let &[rows, columns] = &sizes[..] else {
            return fail(at, format!("a tile has two sizes, not {}", sizes.len()));
        };
        p.expect(",")?;
        let (at, data) = (p.at(), p.word("a data type")?);
        DataType::named(data).or_else(|error| fail(at, error.message))?;
        let parameters =
            vec![Attr::i64(rows as i64), Attr::i64(columns as i64), Attr::string(data)];
        Ok(Type::new(TypeKind::Dialect { name: intern_str(name), parameters }))
    })
}

pub(crate) fn print_tile(p: &mut Printer, name: &str, parameters: &[Attr]) {
    if let &[rows, columns, data] = parameters {
        p.put("!").put(name).put("<").untyped_attr(rows).put("x").untyped_attr(columns);
        p.put(", ").put(data.as_str().unwrap_or_default()).put(">");
    }
}

fn joined(sizes: &[usize]) -> String {
    sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

fn print_map(p: &mut Printer, map: AffineMap) {
    if map.is_identity() {
        p.put("map(").show(map.dims()).put(")")
    } else {
        p.map(map)
    };
}

fn print_grid(p: &mut Printer, grid: &Grid) {
    p.put(&joined(&grid.shape));
    grid.map.map(|map| p.put(", ").map(map));
}

pub(crate) fn print_attr(p: &mut Printer, name: &str, fields: &Fields) {
    p.put("#").put(name).put("<");
    match fields {
        Fields::Grid(grid) => print_grid(p, grid),
        Fields::Metal(layout) => {
            print_grid(p.map(layout.map).put(", ").put(layout.oob.name()).put(", <"), &layout.grid);
            p.put(">, ").ty(layout.memref);
        }
        Fields::Aligned(layout) => {
            p.put("logical_shape = ").put(&joined(&layout.logical_shape));
            p.put(", dim_alignments = ").put(&joined(&layout.alignments));
            p.put(", collapsed_intervals = ").attr(layout.written_intervals);
            let kind = layout.interleaved.map(|is| if is { "interleaved" } else { "sharded" });
            for word in
                [layout.oob.map(Oob::name), Some(layout.space.name()), kind].into_iter().flatten()
            {
                p.put(", ").put(word);
            }
            layout.index_map.inspect(|&map| print_map(p.put(", index_map = "), map));
        }
        Fields::Ttnn(layout) => {
            print_grid(p.map(layout.map).put(", <"), &layout.grid);
            p.put(">, ");
            layout.mesh.as_ref().map(|mesh| p.put("mesh = ").put(mesh).put(", "));
            p.ty(layout.memref);
            layout.kind.map(|kind| p.put(", <").put(kind).put(">"));
            if let Some(ranges) = &layout.ranges {
                p.put(", core_ranges = #ttnn.core_range_set<[").each(ranges, |p, [a, b]| {
                    p.show(format_args!("#ttnn.core_range<({}, {}), ({}, {})>", a.x, a.y, b.x, b.y))
                });
                p.put("]>");
            }
            p.put(if layout.ignores_physical_layout {
                ", ignorePhysicalLayout = true"
            } else {
                ""
            });
        }
        Fields::Shard { strides, buffers } => {
            p.put(&joined(strides));
            (*buffers != 1 || name == "ttcore.shard").then(|| p.put(", ").show(buffers));
        }
        Fields::Interleaved { strides } => drop(p.put(&joined(strides))),
        Fields::View(map) if name == "ttcore.view" && map.is_identity() => drop(p.show(map.dims())),
        Fields::View(map) => print_map(p, *map),
    }
    p.put(">");
}

pub(super) static GENERIC: Custom = Custom {
    parse: |p, new| {
        p.attr_dict(new)?;
        for group in ["ins", "outs"] {
            p.expect(group)?;
            new.add_group(&p.within("()", Parser::typed_operands)?);
        }
        if p.sees("{") {
            new.regions = p.separated(|p| p.region(&[]))?.into();
        }
        new.result_types = p.after(":", Parser::types)?.unwrap_or_default().into();
        Ok(())
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Generic(op));
        p.attr_dict(op, &[]).indented(4, |p| {
            for (group, values) in [("ins(", this.inputs(ir)), ("outs(", this.outputs(ir))] {
                p.newline().put(group);
                (!values.is_empty()).then(|| p.typed_values(values));
                p.put(")");
            }
        });
        p.put("  ").each(ir.regions(op), |p, &region| p.region(region, RegionStyle::FULL));
        (!ir.results(op).is_empty()).then(|| p.put(" : ").types_of(ir.results(op)));
    },
};
