//! The syntax of the structured ops. The parser adds the bodies that it leaves out.

use super::{Elementwise, ElementwiseKind, Generic, IteratorType, Reduce, Yield};
use crate::define::Arity;
use crate::define::fields::{AttrType, I64Array, MapList};
use crate::interfaces::Structured;
use crate::syntax::{Custom, Parsed, Parser, Printer, RegionStyle, fail};
use crate::{AffineMap, Attr, EnumDef, Ir, NewOp, Op, Value};

/// `ins(...) outs(...)`. Gives the outputs.
fn parse_operands(p: &mut Parser, new: &mut NewOp) -> Parsed<Vec<Value>> {
    let mut group = Vec::new();
    for (keyword, field) in ["ins", "outs"].into_iter().zip(new.kind.0.operands) {
        let at = p.at();
        group = p.after(keyword, |p| p.within("()", Parser::typed_operands))?.unwrap_or_default();
        if field.arity == Arity::One && group.len() != 1 {
            return fail(
                at,
                format!("expected one operand in '{keyword}', but got {}", group.len()),
            );
        }
        new.add_group(&group);
    }
    Ok(group)
}

fn print_operands(p: &mut Printer, op: Op) {
    let ir = p.ir;
    for (keyword, group) in
        [(" ins(", Structured(op).inputs(ir)), (" outs(", Structured(op).inits(ir))]
    {
        if !group.is_empty() {
            p.put(keyword).typed_values(group).put(")");
        }
    }
}

fn identity_maps(ir: &Ir, operands: &[Value]) -> Attr {
    let rank = operands.last().map_or(0, |&output| ir.ty(output).rank());
    MapList::encode(&vec![AffineMap::identity(rank); operands.len()])
}

pub(super) static NAMED: Custom = Custom {
    parse: |p, new| {
        let is_elementwise = new.kind == Elementwise::KIND;
        if is_elementwise {
            if !p.sees("<") {
                p.expect_all("kind =")?;
            }
            let (at, kind) = (p.at(), p.spelled(ElementwiseKind::CONSTRAINT.spelling)?);
            if ElementwiseKind::decode(kind).is_none() {
                return fail(
                    at,
                    "expected ElementwiseKind attribute, such as #linalg.elementwise_kind<add>",
                );
            }
            new.set_attr("kind", Some(kind));
        }
        let maps_slot = new.kind.attr_slot("indexing_maps");
        if let Some(slot) = maps_slot {
            new.properties[slot] =
                p.after("indexing_maps", |p| p.expect("=").and_then(|()| p.attr()))?;
        }
        p.after("<", |p| p.attr_dict(new).and_then(|()| p.expect(">")))?;
        p.attr_dict(new)?;
        parse_operands(p, new)?;
        p.attr_dict(new)?;
        if let Some(slot) = maps_slot.filter(|_| is_elementwise) {
            new.properties[slot].get_or_insert_with(|| identity_maps(&p.rw, &new.operands));
        }
        p.arrow_types().map(|types| new.result_types = types.into())
    },
    print: |p, op| {
        let (ir, kind) = (p.ir, p.ir.kind(op));
        let own = ["kind", "indexing_maps"].map(|name| kind.attr_slot(name).map_or("", |_| name));
        if ir.is::<Elementwise>(op) {
            let function = ElementwiseKind::encode(Elementwise(op).kind(ir));
            if p.is_newer() {
                p.put(" ").spelled(function, ElementwiseKind::CONSTRAINT.spelling);
            } else {
                p.put(" kind=").attr(function);
            }
        }
        if let Some((slot, maps)) =
            kind.attr_slot("indexing_maps").and_then(|slot| Some((slot, ir.properties(op)[slot]?)))
        {
            let usual = ir
                .is::<Elementwise>(op)
                .then(|| identity_maps(ir, ir.operands(op)))
                .or_else(|| kind.attrs[slot].default());
            if usual != Some(maps) {
                p.put(" indexing_maps = ").attr(maps);
            }
        }
        print_operands(p.attr_dict(op, &own), op);
        p.arrow_results(op);
    },
};

/// The dictionary that opens `linalg.generic` and `vector.contract`, where iterator types may be strings.
pub(crate) fn parse_leading_dict(
    p: &mut Parser,
    new: &mut NewOp,
    iterator: &'static EnumDef,
) -> Parsed {
    let at = p.at();
    let Some(entries) = p.attr()?.as_dict() else {
        return fail(at, "expected a dictionary with 'indexing_maps' and 'iterator_types'");
    };
    let mut entries = entries.to_vec();
    if let Some((_, list)) = entries.iter_mut().find(|entry| entry.0 == "iterator_types") {
        let read = |item: &Attr| match item.as_str() {
            Some(name) => iterator.case(name).map_or_else(
                || fail(at, format!("unexpected iterator_type ({name})")),
                |case| Ok(iterator.attr(case)),
            ),
            None => Ok(*item),
        };
        *list = list.as_array().map_or(Ok(*list), |items| {
            items.iter().map(read).collect::<Parsed<Vec<_>>>().map(Attr::array)
        })?;
    }
    new.add_attrs(entries);
    Ok(())
}

pub(crate) fn iterator_names(iterators: &[IteratorType]) -> Attr {
    Attr::array(iterators.iter().map(|iterator| Attr::string(iterator.name())))
}

pub(super) static GENERIC: Custom = Custom {
    parse: |p, new| {
        parse_leading_dict(p, new, IteratorType::DEF)?;
        p.attr_dict(new)?;
        parse_operands(p, new)?;
        p.after("attrs", |p| p.expect("=").and_then(|()| p.attr_dict(new)))?;
        new.regions.push(p.region(&[])?);
        p.arrow_types().map(|types| new.result_types = types.into())
    },
    print: |p, op| {
        let (ir, names) = (p.ir, ["doc", "indexing_maps", "iterator_types", "library_call"]);
        let value = |name| {
            if name == "iterator_types" {
                Some(iterator_names(&Generic(op).iterator_types(ir)))
            } else {
                ir.attr(op, name)
            }
        };
        let leading: Vec<_> =
            names.into_iter().filter_map(|name| Some((name, value(name)?))).collect();
        print_operands(p.put(" ").dict(&leading), op);
        p.optional_dict(" attrs =  ", ir.discardable_attrs(op))
            .put(" ")
            .region(ir.regions(op)[0], RegionStyle::FULL)
            .arrow_results(op);
    },
};

/// The operands, the op's one list if it has one, and the attributes. The results follow from the outputs.
fn parse_destination_style(p: &mut Parser, new: &mut NewOp) -> Parsed {
    new.result_types = parse_operands(p, new)?
        .into_iter()
        .map(|output| p.rw.ty(output))
        .filter(|ty| ty.is_tensor())
        .collect();
    if let Some(list) = new.kind.0.attrs.first() {
        p.expect(list.name).and_then(|()| p.expect("="))?;
        new.properties[0] = Some(p.spelled(I64Array::CONSTRAINT.spelling)?);
    }
    p.attr_dict(new)
}

fn print_destination_style(p: &mut Printer, op: Op) {
    print_operands(p, op);
    let list = p.ir.kind(op).0.attrs.first().map(|field| field.name);
    if let Some((name, value)) = list.and_then(|name| Some((name, p.ir.attr(op, name)?))) {
        p.put(" ").put(name).put(" = ").spelled(value, I64Array::CONSTRAINT.spelling).put(" ");
    }
    p.attr_dict(op, list.as_slice());
}

/// `linalg.transpose` and `linalg.broadcast`.
pub(super) static REARRANGE: Custom =
    Custom { parse: parse_destination_style, print: print_destination_style };

/// The operands of the one op of a body in short form: a map's inputs, or a reduction's init and then its inputs.
fn short_form_operands(arguments: &[Value], is_reduction: bool) -> Vec<Value> {
    let Some((&init, inputs)) = arguments.split_last() else { return Vec::new() };
    is_reduction.then_some(init).into_iter().chain(inputs.iter().copied()).collect()
}

/// `linalg.map` and `linalg.reduce`, whose body is `{ op }` before the operands or a region after them.
pub(super) static WITH_BODY: Custom = Custom {
    parse: |p, new| {
        let at = p.at();
        let payload = p.after("{", |p| {
            let mut payload = NewOp::new(p.op_name()?);
            p.attr_dict(&mut payload).and_then(|()| p.expect("}")).map(|()| payload)
        })?;
        parse_destination_style(p, new)?;
        let Some(mut payload) = payload else {
            let arguments = p.list("()", Parser::typed_argument)?;
            return p.region(&arguments).map(|region| new.regions.push(region));
        };
        let types: Vec<_> =
            new.operands.iter().map(|&operand| p.rw.ty(operand).element()).collect();
        let region = p.rw.new_region();
        let block = p.rw.add_block(region, &types);
        payload.operands =
            short_form_operands(p.rw.arguments(block), new.kind == Reduce::KIND).into();
        payload.result_types.extend(types.last().copied());
        let payload = p.create_in(block, at, payload);
        let results = p.rw.results(payload).to_vec();
        Yield::build(&mut p.rw, &results);
        new.regions.push(region);
        Ok(())
    },
    print: |p, op| {
        let (ir, body) = (p.ir, p.ir.body(op));
        let is_short = |&only: &Op| {
            let operands = short_form_operands(ir.arguments(body), ir.is::<Reduce>(op));
            let is_plain = ir.regions(only).is_empty()
                && !ir.has_trait(only, crate::Trait::Unregistered)
                && ir.results(only).len() == 1;
            is_plain
                && ir.next_op(only) == ir.last_op(body)
                && !operands.is_empty()
                && ir.operands(only) == operands
                && ir.yielded(body) == ir.results(only)
        };
        let payload = ir.first_op(body).filter(is_short);
        if let Some(payload) = payload {
            let attrs = p.other_attrs(payload, &[]);
            p.put(" { ").put(ir.name(payload)).optional_dict(" ", &attrs).put(" }");
        }
        print_destination_style(p, op);
        if payload.is_none() {
            p.indented(2, |p| {
                p.newline()
                    .put("(")
                    .each(ir.arguments(body), |p, &argument| p.argument(argument, &[]));
                p.put(") ").region(ir.regions(op)[0], RegionStyle::unlabelled(true));
            });
        }
    },
};
