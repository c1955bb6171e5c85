//! The syntax of the `affine` ops, whose maps are written with their operands.

use super::{For, If, Parallel};
use crate::affine::ExprKind;
use crate::define::fields::{AttrType, IntList, Set};
use crate::dialects::memref::AtomicKind;
use crate::dialects::memref::syntax::{parse_prefetch_hints, print_prefetch_hints};
use crate::dialects::scf::syntax as scf;
use crate::syntax::{Custom, Parsed, Parser, Printer, Variables, fail};
use crate::{AffineExpr, AffineMap, Attr, NewOp, Op, OpKind, Type, Value};

/// `(dimensions)[symbols]`, as many as `map` has.
fn parse_map_operands(p: &mut Parser, map: AffineMap) -> Parsed<Vec<Value>> {
    let (at, dims) = (p.at(), p.list("()", Parser::operand)?);
    let symbols = if p.sees("[") { p.list("[]", Parser::operand)? } else { Vec::new() };
    if (dims.len(), symbols.len()) != (map.dims(), map.symbols()) {
        let (found, wanted) = ((dims.len(), symbols.len()), (map.dims(), map.symbols()));
        return fail(
            at,
            format!(
                "dimension or symbol index mismatch: the map has {wanted:?} of them, but got {found:?}"
            ),
        );
    }
    Ok([dims, symbols].concat())
}

fn parse_applied_map(p: &mut Parser) -> Parsed<(AffineMap, Vec<Value>)> {
    let at = p.at();
    let Some(map) = p.attr()?.as_map() else { return fail(at, "expected an affine map") };
    Ok((map, parse_map_operands(p, map)?))
}

fn print_applied(p: &mut Printer, attr: Attr, dims: usize, operands: &[Value]) {
    let (dims, symbols) = operands.split_at(dims);
    p.attr(attr).put("(").values(dims).put(")");
    if !symbols.is_empty() {
        p.put("[").values(symbols).put("]");
    }
}

fn map_of(p: &Printer, op: Op) -> AffineMap {
    p.ir.attr(op, "map").and_then(Attr::as_map).expect("a verified op")
}

pub(super) static APPLY: Custom = Custom {
    parse: |p, new| {
        let (map, operands) = parse_applied_map(p)?;
        new.set_attr("map", Some(Attr::map(map)));
        new.operands = operands.into();
        new.result_types.push(Type::index());
        p.attr_dict(new)
    },
    print: |p, op| {
        let (map, operands) = (map_of(p, op), p.ir.operands(op));
        print_applied(p.put(" "), Attr::map(map), map.dims(), operands);
        p.attr_dict(op, &["map"]);
    },
};

/// Loads, stores and prefetches: `[%value,] %buffer[indices] [, hints] : buffer type [, vector type]`.
pub(super) static ACCESS: Custom = Custom {
    parse: |p, new| {
        let stored = (new.kind.operands[0].name == "value")
            .then(|| p.operand().and_then(|value| p.expect(",").map(|()| value)))
            .transpose()?;
        let (buffer, (map, indices)) = (p.operand()?, p.map_of_values()?);
        new.set_attr("map", Some(Attr::map(map)));
        new.operands = stored.into_iter().chain([buffer]).chain(indices).collect();
        if new.kind == super::Prefetch::KIND {
            parse_prefetch_hints(p, new)?;
        }
        p.attr_dict(new)?;
        let (at, ty) = (p.at(), p.colon_type()?);
        let element = if new.kind.name.contains("vector") {
            p.expect(",").and_then(|()| p.ty())?
        } else {
            ty.element()
        };
        new.result_types.extend(new.kind.results.first().map(|_| element));
        p.check_types(at, stored.as_slice(), stored.map(|_| element).as_slice())?;
        p.check_types(at, &[buffer], &[ty])
    },
    print: |p, op| {
        let (ir, map) = (p.ir, map_of(p, op));
        let (leading, indices) = ir.operands(op).split_at(ir.kind(op).operands.len() - 1);
        p.put(" ")
            .values(leading)
            .put("[")
            .exprs_of_values(map.results(), map.dims(), indices)
            .put("]");
        if ir.is::<super::Prefetch>(op) {
            print_prefetch_hints(p, op);
        }
        p.attr_dict(op, &["map", "isWrite", "localityHint", "isDataCache"])
            .put(" : ")
            .type_of(leading[leading.len() - 1]);
        if ir.name(op).contains("vector") {
            p.put(", ").type_of(ir.results(op).first().copied().unwrap_or(leading[0]));
        }
    },
};

/// The attributes with the maps of a DMA op's buffers, in the order of its operands. MLIR does not
/// hold them as properties.
pub(super) fn dma_maps(kind: OpKind) -> &'static [&'static str] {
    if kind == super::DmaWait::KIND { &["tag_map"] } else { &["src_map", "dst_map", "tag_map"] }
}

/// `%buffer[indices]` for each map, then the counts, then the buffers' types.
pub(super) static DMA: Custom = Custom {
    parse: |p, new| {
        let mut buffers = Vec::new();
        for name in dma_maps(new.kind) {
            let (buffer, (map, indices)) = (p.operand()?, p.map_of_values()?);
            new.set_attr(name, Some(Attr::map(map)));
            new.operands.extend([buffer].into_iter().chain(indices));
            buffers.push(buffer);
            p.expect(",")?;
        }
        new.operands.extend(p.operands()?);
        p.expect(":")?;
        let (at, types) = (p.at(), p.types()?);
        p.check_types(at, &buffers, &types)
    },
    print: |p, op| {
        let (ir, mut rest, mut buffers) = (p.ir, p.ir.operands(op), Vec::new());
        for map in dma_maps(ir.kind(op)).iter().filter_map(|name| ir.attr(op, name)?.as_map()) {
            let access = rest.split_off(..=map.dims() + map.symbols()).unwrap_or(rest);
            p.put(" ")
                .value(access[0])
                .put("[")
                .exprs_of_values(map.results(), map.dims(), &access[1..])
                .put("],");
            buffers.push(access[0]);
        }
        p.put(" ").values(rest).put(" : ").types_of(&buffers);
    },
};

/// A constant, a value, or a map with `extreme` before it if it has several results.
fn parse_bound(p: &mut Parser, new: &mut NewOp, extreme: &str, name: &str) -> Parsed {
    let (at, has_prefix) = (p.at(), p.eat(extreme));
    let (map, operands) = match p.peek() {
        b'%' => (AffineMap::of(0, 1, [AffineExpr::symbol(0)]), vec![p.operand()?]),
        _ if p.sees_number() => (AffineMap::of(0, 0, [p.integer()?.into()]), Vec::new()),
        _ => parse_applied_map(p)?,
    };
    if map.results().len() > 1 && !has_prefix {
        return fail(
            at,
            format!("loop bound affine map with multiple results requires '{extreme}' prefix"),
        );
    }
    new.set_attr(name, Some(Attr::map(map)));
    new.add_group(&operands);
    Ok(())
}

fn print_bound(p: &mut Printer, map: AffineMap, operands: &[Value], extreme: &str) {
    match (map.results(), operands) {
        ([only], []) if let Some(constant) = only.as_const() => drop(p.show(constant)),
        ([only], &[value]) if *only.kind() == ExprKind::Symbol(0) => drop(p.value(value)),
        (results, _) => print_applied(
            p.put(if results.len() > 1 { extreme } else { "" }),
            Attr::map(map),
            map.dims(),
            operands,
        ),
    }
}

pub(super) static FOR: Custom = Custom {
    parse: |p, new| {
        let variable = p.argument(Type::index())?;
        p.expect("=").and_then(|()| parse_bound(p, new, "max", "lowerBoundMap"))?;
        p.expect("to").and_then(|()| parse_bound(p, new, "min", "upperBoundMap"))?;
        new.set_attr("step", Some(Attr::index(p.after("step", |p| p.integer())?.unwrap_or(1))));
        let carried = scf::parse_carried(p, new, "iter_args")?;
        scf::parse_body(p, new, &[&[variable], &carried[..]].concat())
    },
    print: |p, op| {
        let (ir, this) = (p.ir, For(op));
        p.put(" ").value(ir.arguments(ir.body(op))[0]);
        print_bound(p.put(" = "), this.lower_bound_map(ir), this.lower_bound_operands(ir), "max ");
        print_bound(p.put(" to "), this.upper_bound_map(ir), this.upper_bound_operands(ir), "min ");
        if this.step(ir) != 1 {
            p.put(" step ").show(this.step(ir));
        }
        scf::print_carried(p, op, " iter_args");
        scf::print_body(p, op, &["lowerBoundMap", "upperBoundMap", "step"]);
    },
};

pub(super) static IF: Custom = Custom {
    parse: |p, new| {
        let (at, condition) = (p.at(), p.attr()?);
        let Some(set) = condition.as_set() else { return fail(at, "expected an integer set") };
        new.set_attr("condition", Some(condition));
        new.operands = parse_map_operands(p, set.constraints)?.into();
        scf::parse_branches(p, new)
    },
    print: |p, op| {
        let (ir, set) = (p.ir, If(op).condition(p.ir));
        print_applied(
            p.put(" "),
            Set::encode(set.clone()),
            set.constraints.dims(),
            ir.operands(op),
        );
        scf::print_branches(p.arrow_results(op), op, &["condition"]);
    },
};

/// `(bound, max(a, b))`. All results go into one map, and the groups say how many each bound has.
fn parse_bound_groups(p: &mut Parser, new: &mut NewOp, extreme: &str, side: &str) -> Parsed {
    let mut variables = Variables::default();
    let groups = p.list("()", |p| {
        if p.eat(extreme) {
            p.affine_exprs("()", &mut variables)
        } else {
            Ok(vec![p.affine_expr(&mut variables)?])
        }
    })?;
    let lengths: Vec<_> =
        groups.iter().map(|group| Attr::int(group.len() as i64, Type::int(32))).collect();
    let (map, operands) = variables.into_map(groups.concat());
    new.set_attr(&format!("{side}BoundsMap"), Some(Attr::map(map)));
    new.set_attr(
        &format!("{side}BoundsGroups"),
        Some(Attr::dense(&lengths, Type::tensor(&[lengths.len() as i64], Type::int(32)))),
    );
    new.operands.extend(operands);
    Ok(())
}

fn print_bound_groups(
    p: &mut Printer,
    map: AffineMap,
    lengths: Vec<i64>,
    operands: &[Value],
    extreme: &str,
) {
    let mut rest = map.results();
    p.put("(").each(lengths, |p, length| {
        match rest.split_off(..length as usize).unwrap_or_default() {
            group @ [_] => p.exprs_of_values(group, map.dims(), operands),
            group => p.put(extreme).put("(").exprs_of_values(group, map.dims(), operands).put(")"),
        }
    });
    p.put(")");
}

pub(super) static PARALLEL: Custom = Custom {
    parse: |p, new| {
        let variables = scf::parse_variables(p)?;
        p.expect("=").and_then(|()| parse_bound_groups(p, new, "max", "lower"))?;
        p.expect("to").and_then(|()| parse_bound_groups(p, new, "min", "upper"))?;
        let steps =
            p.after("step", |p| p.list("()", |p| p.integer()))?.unwrap_or(vec![1; variables.len()]);
        let reduction = |p: &mut Parser| {
            let (at, name) = (p.at(), p.name_string()?);
            AtomicKind::from_name(&name).map_or_else(
                || fail(at, format!("invalid reduction value: \"{name}\"")),
                |kind| Ok(kind as i64),
            )
        };
        new.set_attr("steps", Some(IntList::encode(&steps)));
        new.set_attr(
            "reductions",
            Some(IntList::encode(
                &p.after("reduce", |p| p.list("()", reduction))?.unwrap_or_default(),
            )),
        );
        new.result_types = p.arrow_types()?.into();
        scf::parse_body(p, new, &variables)
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Parallel(op));
        let (lower, steps) = (this.lower_bounds_map(ir), this.steps(ir));
        let (lower_operands, upper_operands) =
            ir.operands(op).split_at(lower.dims() + lower.symbols());
        p.put(" (").values(ir.arguments(ir.body(op)));
        print_bound_groups(
            p.put(") = "),
            lower,
            this.lower_bounds_groups(ir),
            lower_operands,
            "max",
        );
        print_bound_groups(
            p.put(" to "),
            this.upper_bounds_map(ir),
            this.upper_bounds_groups(ir),
            upper_operands,
            "min",
        );
        if steps.iter().any(|&step| step != 1) {
            p.put(" step (").each(steps, Printer::show).put(")");
        }
        if !ir.results(op).is_empty() {
            let kinds = this
                .reductions(ir)
                .into_iter()
                .filter_map(|kind| AtomicKind::from_number(kind as u64));
            p.put(" reduce (")
                .each(kinds, |p, kind| p.string(kind.name()))
                .put(") -> (")
                .types_of(ir.results(op))
                .put(")");
        }
        scf::print_body(
            p,
            op,
            &[
                "reductions",
                "lowerBoundsMap",
                "lowerBoundsGroups",
                "upperBoundsMap",
                "upperBoundsGroups",
                "steps",
            ],
        );
    },
};
