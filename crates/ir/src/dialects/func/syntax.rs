//! The syntax of functions, which `transform.named_sequence` shares.

use crate::syntax::{Custom, Parsed, Parser, Printer, RegionStyle, fail};
use crate::{Attr, NewOp, Op, Type};

pub(crate) static FUNCTION: Custom = Custom { parse, print };

const PLACED: [&str; 5] = ["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs"];

fn optional_dict(p: &mut Parser) -> Parsed<Attr> {
    Ok(Attr::dict(if p.sees("{") { p.dict()? } else { Vec::new() }))
}

fn parse(p: &mut Parser, new: &mut NewOp) -> Parsed {
    let visibility = ["public", "private", "nested"].into_iter().find(|&word| p.eat(word));
    let (name, mut arguments) = (p.symbol_name()?, Vec::new());
    let unnamed = |p: &mut Parser| Ok((p.ty()?, optional_dict(p)?));
    let inputs = p.list("()", |p| {
        if !p.sees("%") {
            return unnamed(p).and_then(|input| p.skip_location().map(|()| input));
        }
        let mut attrs = None;
        let argument =
            p.typed_argument_with(|p| optional_dict(p).map(|dict| attrs = Some(dict)))?;
        arguments.push(argument);
        Ok((argument.ty, attrs.unwrap_or_else(Attr::unit)))
    })?;
    if !arguments.is_empty() && arguments.len() != inputs.len() {
        return fail(p.at(), "either all arguments of a function have names, or none has");
    }
    let results = match p.eat("->") {
        true if p.sees("(") => p.list("()", unnamed)?,
        true => vec![(p.ty()?, Attr::dict(Vec::new()))],
        false => Vec::new(),
    };
    let at = p.at();
    p.keyword_attr_dict(new)?;
    if let Some(name) = PLACED[..3]
        .iter()
        .find(|name| new.kind.attr_slot(name).is_some_and(|slot| new.properties[slot].is_some()))
    {
        return fail(
            at,
            format!(
                "'{name}' is an inferred attribute and should not be specified in the explicit attribute dictionary"
            ),
        );
    }
    let types = |list: &[(Type, Attr)]| list.iter().map(|entry| entry.0).collect::<Vec<_>>();
    new.set_attr("sym_name", Some(Attr::string(name)));
    new.set_attr("sym_visibility", visibility.map(Attr::string));
    new.set_attr(
        "function_type",
        Some(Attr::of_type(Type::function(&types(&inputs), &types(&results)))),
    );
    for (name, list) in [("arg_attrs", inputs), ("res_attrs", results)] {
        if list.iter().any(|entry| entry.1.as_dict().is_some_and(|entries| !entries.is_empty())) {
            new.set_attr(name, Some(Attr::array(list.iter().map(|entry| entry.1))));
        }
    }
    if p.sees("{") && !p.sees("{-#") {
        let (at, body) = (p.at(), p.region(&arguments)?);
        if p.rw.blocks(body).is_empty() {
            return fail(at, "expected non-empty function body");
        }
        new.regions.push(body);
    }
    Ok(())
}

fn print(p: &mut Printer, op: Op) {
    let ir = p.ir;
    let text = |name| ir.attr(op, name).and_then(Attr::as_str);
    let attrs = |name, at: usize| {
        ir.attr(op, name).and_then(|list| list.as_array()?.get(at)?.as_dict()).unwrap_or_default()
    };
    let (inputs, results) = super::signature(ir, op);
    let body = ir.entry_block(ir.regions(op)[0]);
    if let Some(visibility) = text("sym_visibility") {
        p.put(" ").put(visibility);
    }
    p.put(" @").word_or_string(text("sym_name").unwrap_or_default()).put("(");
    match body {
        Some(body) => p.each(ir.arguments(body).iter().zip(0..), |p, (&argument, at)| {
            p.argument(argument, attrs("arg_attrs", at))
        }),
        None => p.each(inputs.iter().zip(0..), |p, (&ty, at)| {
            p.ty(ty).optional_dict(" ", attrs("arg_attrs", at))
        }),
    };
    match results {
        [] => p.put(")"),
        [_] if attrs("res_attrs", 0).is_empty() => p.put(") -> ").result_types(results),
        _ => p
            .put(") -> (")
            .each(results.iter().zip(0..), |p, (&ty, at)| {
                p.ty(ty).optional_dict(" ", attrs("res_attrs", at))
            })
            .put(")"),
    };
    p.keyword_attr_dict(op, &PLACED);
    if body.is_some() {
        p.put(" ").region(ir.regions(op)[0], RegionStyle::unlabelled(true));
    }
}
