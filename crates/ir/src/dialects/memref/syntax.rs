//! The syntax of the `memref` ops that no format describes.

use super::Transpose;
use crate::syntax::{Custom, Parsed, Parser, Printer, RegionStyle, fail};
use crate::{Attr, NewOp, Op, Type, Value};

/// `%buffer[%i, %j]`. Adds all as operands, and gives the buffer.
fn parse_element(p: &mut Parser, new: &mut NewOp) -> Parsed<Value> {
    let buffer = p.operand()?;
    new.operands.push(buffer);
    new.operands.extend(p.list("[]", Parser::operand)?);
    Ok(buffer)
}

/// Writes the buffer and the indices that `operands` starts with, and takes them off.
fn print_element(p: &mut Printer, operands: &mut &[Value]) -> Value {
    let buffer = operands[0];
    let element = operands.split_off(..=p.ir.ty(buffer).rank()).unwrap_or(operands);
    p.put(" ").value(buffer).put("[").values(&element[1..]).put("]");
    buffer
}

fn parse_type_of(p: &mut Parser, buffer: Value) -> Parsed<Type> {
    let (at, ty) = (p.at(), p.colon_type()?);
    p.check_types(at, &[buffer], &[ty]).map(|()| ty)
}

/// `, read, locality<3>, data`.
pub(crate) fn parse_prefetch_hints(p: &mut Parser, new: &mut NewOp) -> Parsed {
    let either = |p: &mut Parser, yes, no| match (p.expect(",")?, p.at(), p.word(yes)?) {
        (_, _, word) if word == yes || word == no => Ok(Some(Attr::bool(word == yes))),
        (_, at, _) => fail(at, format!("the specifier has to be '{yes}' or '{no}'")),
    };
    new.set_attr("isWrite", either(p, "write", "read")?);
    p.expect_all(", locality")?;
    new.set_attr("localityHint", Some(Attr::int(p.within("<>", |p| p.integer())?, Type::int(32))));
    new.set_attr("isDataCache", either(p, "data", "instr")?);
    Ok(())
}

pub(crate) fn print_prefetch_hints(p: &mut Printer, op: Op) {
    let ir = p.ir;
    let number = |name| ir.attr(op, name).and_then(Attr::as_int).unwrap_or(0);
    p.put(if number("isWrite") != 0 { ", write" } else { ", read" })
        .put(", locality<")
        .show(number("localityHint"));
    p.put(if number("isDataCache") != 0 { ">, data" } else { ">, instr" });
}

pub(super) static PREFETCH: Custom = Custom {
    parse: |p, new| {
        let buffer = parse_element(p, new)?;
        parse_prefetch_hints(p, new)?;
        p.attr_dict(new)?;
        parse_type_of(p, buffer).map(drop)
    },
    print: |p, op| {
        let buffer = print_element(p, &mut p.ir.operands(op));
        print_prefetch_hints(p, op);
        p.attr_dict(op, &["isWrite", "localityHint", "isDataCache"]).put(" : ").type_of(buffer);
    },
};

pub(super) static GENERIC_ATOMIC_RMW: Custom = Custom {
    parse: |p, new| {
        let buffer = parse_element(p, new)?;
        new.result_types.push(parse_type_of(p, buffer)?.element());
        new.regions.push(p.region(&[])?);
        p.attr_dict(new)
    },
    print: |p, op| {
        let (region, buffer) = (p.ir.regions(op)[0], print_element(p, &mut p.ir.operands(op)));
        p.put(" : ").type_of(buffer).put(" ").region(region, RegionStyle::FULL).attr_dict(op, &[]);
    },
};

pub(super) static TRANSPOSE: Custom = Custom {
    parse: |p, new| {
        new.operands.push(p.operand()?);
        new.set_attr("permutation", Some(Attr::map(p.affine_map()?)));
        p.attr_dict(new)?;
        parse_type_of(p, new.operands[0])?;
        p.expect("to")?;
        p.ty().map(|ty| new.result_types.push(ty))
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Transpose(op));
        p.put(" ")
            .value(this.input(ir))
            .put(" ")
            .map(this.permutation(ir))
            .attr_dict(op, &["permutation"]);
        p.put(" : ").type_of(this.input(ir)).put(" to ").type_of(this.result(ir));
    },
};

/// `%source[..], %target[..], %count, %tag[..]`, and optionally a stride and the elements per stride.
pub(super) static DMA_START: Custom = Custom {
    parse: |p, new| {
        let source = parse_element(p, new)?;
        let target = p.expect(",").and_then(|()| parse_element(p, new))?;
        new.operands.push(p.expect(",").and_then(|()| p.operand())?);
        let tag = p.expect(",").and_then(|()| parse_element(p, new))?;
        new.operands.extend(p.after(",", Parser::operands)?.unwrap_or_default());
        p.attr_dict(new)?;
        p.expect(":")?;
        let (at, types) = (p.at(), p.types()?);
        p.check_types(at, &[source, target, tag], &types)
    },
    print: |p, op| {
        let mut rest = p.ir.operands(op);
        let (source, target) = (print_element(p, &mut rest), print_element(p.put(","), &mut rest));
        let count = rest.split_off(..1).unwrap_or_default();
        let tag = print_element(p.put(", ").values(count).put(","), &mut rest);
        p.put(if rest.is_empty() { "" } else { ", " })
            .values(rest)
            .attr_dict(op, &[])
            .put(" : ")
            .types_of(&[source, target, tag]);
    },
};
