//! The format directives of the transform dialect, and the syntax of `transform.structured.split`.

use super::structured::Split;
use crate::syntax::directives::{Directive, parse_index_list, print_index_list};
use crate::syntax::format::Field;
use crate::syntax::{Custom, Draft, Parsed, Parser, Printer, fail};
use crate::{Attr, AttrKind, DYNAMIC, Mixed, Op, Value};

pub(crate) static DIRECTIVES: &[Directive] = &[
    Directive {
        name: "PackedOrDynamicIndexList",
        parse: parse_packed_or_list,
        print: print_packed_or_list,
    },
    Directive { name: "SemiFunctionType", parse: parse_semi_function, print: print_semi_function },
    Directive {
        name: "StrictSemiFunctionType",
        parse: parse_one_to_all,
        print: print_semi_function,
    },
    Directive { name: "MultitileSizesTypes", parse: parse_one_to_all, print: print_semi_function },
    Directive {
        name: "ContinuousTileSizeTypes",
        parse: parse_one_to_all,
        print: print_semi_function,
    },
    Directive { name: "TransformMatchDims", parse: parse_positions, print: print_positions },
    Directive { name: "ForeachMatchSymbols", parse: parse_pairs, print: print_pairs },
    Directive { name: "SequenceOpOperands", parse: parse_bindings, print: print_bindings },
    Directive { name: "ApplyRegisteredPassOptions", parse: parse_options, print: print_options },
    Directive {
        name: "AlternativesOpSelectedRegion",
        parse: parse_selection,
        print: print_selection,
    },
];

/// `*(%handle)`, or a list.
fn parse_packed_or_list(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let Some(packed) = p.after("*", |p| p.within("()", Parser::operand))? else {
        return parse_index_list(p, draft, &fields[1..], "[]");
    };
    draft.add_operands(fields[0], [packed]);
    draft.set_attr(fields[2], Attr::i64_array(&[]));
    Ok(())
}

fn print_packed_or_list(p: &mut Printer, op: Op, fields: &[Field]) {
    match *p.ir.field_values(op, fields[0]) {
        [packed] => drop(p.put("*(").value(packed).put(")")),
        _ => print_index_list(p, op, &fields[1..], "[]"),
    }
}

/// The operand's type alone, or a function type if there are results.
fn parse_semi_function(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let at = p.at();
    let (inputs, results) = if p.sees("(") { p.signature()? } else { (vec![p.ty()?], Vec::new()) };
    draft.set_types(p, at, fields[0], &inputs)?;
    draft.set_types(p, at, fields[1], &results)
}

/// `(operand) -> type`, where all results have that type.
fn parse_one_to_all(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let (at, (inputs, results)) = (p.at(), p.signature()?);
    if results.len() != 1 {
        return fail(at, "expects a trailing functional type with one argument and one result");
    }
    draft.set_types(p, at, fields[0], &inputs)?;
    fields[1..].iter().try_for_each(|&field| draft.set_types(p, at, field, &results))
}

fn print_semi_function(p: &mut Printer, op: Op, fields: &[Field]) {
    let [operand, results] = [0, 1].map(|at| p.ir.types(p.ir.field_values(op, fields[at])));
    if results.is_empty() {
        p.types(&operand)
    } else {
        p.signature(&operand, &results)
    };
}

/// `all`, `0, -1`, or `except(0, -1)`.
fn parse_positions(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let positions = if p.eat("all") {
        draft.set_attr(fields[2], Attr::unit());
        Vec::new()
    } else if p.eat("except") {
        draft.set_attr(fields[1], Attr::unit());
        p.within("()", |p| p.separated(|p| p.integer()))?
    } else {
        p.separated(|p| p.integer())?
    };
    draft.set_attr(fields[0], Attr::i64_array(&positions));
    Ok(())
}

fn print_positions(p: &mut Printer, op: Op, fields: &[Field]) {
    let positions = p.field_attr(op, fields[0]).and_then(Attr::as_dense_array).unwrap_or_default();
    match (p.field_attr(op, fields[1]), p.field_attr(op, fields[2])) {
        (_, Some(_)) => p.put("all"),
        (Some(_), _) => p.put("except(").each(positions, Printer::show).put(")"),
        _ => p.each(positions, Printer::show),
    };
}

/// `@matcher -> @action, ...`.
fn parse_pairs(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let pairs = p.separated(|p| Ok([p.symbol()?, p.expect("->").and_then(|()| p.symbol())?]))?;
    (0..2).for_each(|side| {
        draft.set_attr(fields[side], Attr::array(pairs.iter().map(|pair| pair[side])))
    });
    Ok(())
}

fn print_pairs(p: &mut Printer, op: Op, fields: &[Field]) {
    let [matchers, actions] = [0, 1]
        .map(|side| p.field_attr(op, fields[side]).and_then(Attr::as_array).unwrap_or_default());
    p.indented(4, |p| {
        p.each(matchers.iter().zip(actions), |p, (&matcher, &action)| {
            p.newline().attr(matcher).put(" -> ").attr(action)
        });
    });
}

/// Nothing, `%root : type`, or `%root, %more : (types)`.
fn parse_bindings(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let operands = p.operands()?;
    let Some((&root, more)) = operands.split_first() else { return Ok(()) };
    draft.add_operands(fields[0], [root]);
    draft.add_operands(fields[2], more.iter().copied());
    p.expect(":")?;
    let (at, types) = (p.at(), if p.sees("(") { p.list("()", Parser::ty)? } else { p.types()? });
    if types.len() != operands.len() {
        return fail(at, "expected types to be provided for all operands");
    }
    p.check_types(at, &operands, &types)
}

fn print_bindings(p: &mut Printer, op: Op, _: &[Field]) {
    match p.ir.operands(op) {
        [] => p,
        root @ [_] => p.typed_values(root),
        all => p.values(all).put(" : (").types_of(all).put(")"),
    };
}

/// `{"name" = value}`, where a parameter in a value becomes an operand and leaves its number behind.
fn parse_options(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    fn value(p: &mut Parser, parameters: &mut Vec<Value>) -> Parsed<Attr> {
        if p.sees("[") {
            return p.nested(|p| p.list("[]", |p| value(p, parameters))).map(Attr::array);
        }
        if !p.sees("%") {
            let (at, attr) = (p.at(), p.attr()?);
            return if super::param_operand(attr).is_some() {
                fail(at, "the param_operand attribute is a marker reserved for parameters")
            } else {
                Ok(attr)
            };
        }
        parameters.push(p.operand()?);
        Ok(Attr::new(AttrKind::Dialect {
            name: "transform.param_operand",
            parameters: vec![Attr::i64(parameters.len() as i64 - 1)],
        }))
    }
    let mut parameters = Vec::new();
    draft.set_attr(fields[0], Attr::dict(p.dict_of(|p| value(p, &mut parameters))?));
    draft.add_operands(fields[1], parameters);
    Ok(())
}

fn print_options(p: &mut Printer, op: Op, fields: &[Field]) {
    fn value<'p, 'a>(
        p: &'p mut Printer<'a>,
        attr: Attr,
        parameters: &[Value],
    ) -> &'p mut Printer<'a> {
        match (super::param_operand(attr).and_then(|at| parameters.get(at)), attr.as_array()) {
            (Some(&parameter), _) => p.value(parameter),
            (_, Some(items)) => {
                p.put("[").each(items, |p, &item| value(p, item, parameters)).put("]")
            }
            _ => p.attr(attr),
        }
    }
    let (options, parameters) = (
        p.field_attr(op, fields[0]).and_then(Attr::as_dict).unwrap_or_default(),
        p.ir.field_values(op, fields[1]),
    );
    p.put("{")
        .each(options, |p, &(name, attr)| value(p.string(name).put(" = "), attr, parameters))
        .put("}");
}

fn parse_selection(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    match p.mixed()? {
        Mixed::Const(number) => draft.set_attr(fields[0], Attr::index(number)),
        Mixed::Value(parameter) => draft.add_operands(fields[1], [parameter]),
    }
    Ok(())
}

fn print_selection(p: &mut Printer, op: Op, fields: &[Field]) {
    let parameter = p.ir.field_values(op, fields[1]);
    if let Some(number) = p.field_attr(op, fields[0]) {
        p.untyped_attr(number)
    } else {
        p.values(parameter)
    };
}

pub(super) static SPLIT: Custom = Custom {
    parse: |p, new| {
        new.operands.push(p.operand()?);
        let size = p.expect("after").and_then(|()| p.mixed())?;
        new.operands.extend(size.as_value());
        p.attr_dict(new)?;
        new.set_attr("static_chunk_sizes", Some(Attr::i64(size.as_const().unwrap_or(DYNAMIC))));
        p.expect(":")?;
        let (at, types) = (p.at(), p.types()?);
        new.result_types.push(types[0]);
        p.check_types(at, &new.operands, &types)
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Split(op));
        let size = this
            .dynamic_chunk_sizes(ir)
            .map_or(Mixed::Const(this.static_chunk_sizes(ir)), Mixed::Value);
        p.put(" ")
            .value(this.target(ir))
            .put(" after ")
            .mixed(size)
            .put(" ")
            .attr_dict(op, &["static_chunk_sizes"]);
        p.put(" : ").types_of(ir.operands(op));
    },
};
