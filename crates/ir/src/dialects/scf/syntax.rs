//! The syntax of `scf`'s loops and branches, and the pieces that `affine` shares with them.

use super::{ExecuteRegion, For, Forall, Parallel, While};
use crate::interfaces::Loop;
use crate::syntax::{Argument, Custom, Parsed, Parser, Printer, RegionStyle, fail};
use crate::{Attr, Mixed, NewOp, Op, Type, Value};

/// `(%argument = %value, ...)`.
pub(crate) fn assignments<'a>(p: &mut Parser<'a, '_>) -> Parsed<(Vec<Argument<'a>>, Vec<Value>)> {
    let assignment = |p: &mut Parser<'a, '_>| {
        Ok((p.argument(Type::index())?, p.expect("=").and_then(|()| p.operand())?))
    };
    Ok(p.list("()", assignment)?.into_iter().unzip())
}

fn assign_types(
    p: &mut Parser,
    at: usize,
    arguments: &mut [Argument],
    values: &[Value],
    types: &[Type],
) -> Parsed {
    arguments.iter_mut().zip(types).for_each(|(argument, &ty)| argument.ty = ty);
    p.check_types(at, values, types)
}

/// `keyword(%argument = %value) -> types`, if it is there. Adds the values as a group, and the results.
pub(crate) fn parse_carried<'a>(
    p: &mut Parser<'a, '_>,
    new: &mut NewOp,
    keyword: &str,
) -> Parsed<Vec<Argument<'a>>> {
    let (mut arguments, inits) = p.after(keyword, assignments)?.unwrap_or_default();
    let (at, types) = (p.at(), p.arrow_types()?);
    if types.len() != inits.len() {
        return fail(
            at,
            format!(
                "mismatch in number of loop-carried values and defined values: {} and {}",
                inits.len(),
                types.len()
            ),
        );
    }
    assign_types(p, at, &mut arguments, &inits, &types)?;
    new.add_group(&inits);
    new.result_types = types.into();
    Ok(arguments)
}

fn print_assignments(p: &mut Printer, op: Op, before: &str) {
    let pairs = Loop(op).carried(p.ir).iter().zip(Loop(op).inits(p.ir));
    if pairs.len() > 0 {
        p.put(before)
            .put("(")
            .each(pairs, |p, (&argument, &init)| p.value(argument).put(" = ").value(init))
            .put(")");
    }
}

fn print_result_list(p: &mut Printer, op: Op) {
    let results = p.ir.results(op);
    if !results.is_empty() {
        p.put(" -> (").types_of(results).put(")");
    }
}

pub(crate) fn print_carried(p: &mut Printer, op: Op, keyword: &str) {
    print_assignments(p, op, keyword);
    print_result_list(p, op);
}

/// The one region of an op, then its attributes.
pub(crate) fn parse_body<'a>(
    p: &mut Parser<'a, '_>,
    new: &mut NewOp,
    arguments: &[Argument<'a>],
) -> Parsed {
    new.regions.push(p.body(new.kind, arguments)?);
    p.attr_dict(new)
}

/// The terminator is left out if there are no results for it to give.
pub(crate) fn print_body(p: &mut Printer, op: Op, placed: &[&str]) {
    let (region, style) =
        (p.ir.regions(op)[0], RegionStyle::unlabelled(!p.ir.results(op).is_empty()));
    p.put(" ").region(region, style).attr_dict(op, placed);
}

/// `-> types { ... } else { ... }` and the attributes.
pub(crate) fn parse_branches(p: &mut Parser, new: &mut NewOp) -> Parsed {
    new.result_types = p.arrow_types()?.into();
    new.regions.push(p.body(new.kind, &[])?);
    let kind = new.kind;
    new.regions.extend(p.after("else", |p| p.body(kind, &[]))?);
    p.attr_dict(new)
}

pub(crate) fn print_branches(p: &mut Printer, op: Op, placed: &[&str]) {
    let (ir, style) = (p.ir, RegionStyle::unlabelled(!p.ir.results(op).is_empty()));
    p.put(" ").region(ir.regions(op)[0], style);
    if ir.entry_block(ir.regions(op)[1]).is_some() {
        p.put(" else ").region(ir.regions(op)[1], style);
    }
    p.attr_dict(op, placed);
}

pub(crate) fn parse_variables<'a>(p: &mut Parser<'a, '_>) -> Parsed<Vec<Argument<'a>>> {
    p.list("()", |p| p.argument(Type::index()))
}

/// `before (entries)`, with one for each induction variable.
fn per_variable<'a, 'i, T>(
    p: &mut Parser<'a, 'i>,
    before: &str,
    count: usize,
    entry: fn(&mut Parser<'a, 'i>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    p.expect(before)?;
    let (at, entries) = (p.at(), p.list("()", entry)?);
    if entries.len() == count {
        Ok(entries)
    } else {
        fail(at, format!("expected {count} values, one for each induction variable"))
    }
}

pub(super) static FOR: Custom = Custom {
    parse: |p, new| {
        new.set_attr("unsignedCmp", p.eat("unsigned").then(Attr::unit));
        let mut variable = p.argument(Type::index())?;
        for before in ["=", "to", "step"] {
            p.expect(before)?;
            new.add_group(&[p.operand()?]);
        }
        let carried = parse_carried(p, new, "iter_args")?;
        let at = p.at();
        variable.ty = p.after(":", Parser::ty)?.unwrap_or(variable.ty);
        p.check_types(at, &new.operands[..3], &[variable.ty; 3])?;
        parse_body(p, new, &[&[variable], &carried[..]].concat())
    },
    print: |p, op| {
        let (ir, this) = (p.ir, For(op));
        p.put(if this.unsigned_cmp(ir) { " unsigned " } else { " " })
            .value(ir.arguments(ir.body(op))[0]);
        p.put(" = ")
            .value(this.lower_bound(ir))
            .put(" to ")
            .value(this.upper_bound(ir))
            .put(" step ")
            .value(this.step(ir));
        print_carried(p, op, " iter_args");
        if !ir.ty(this.step(ir)).is_index() {
            p.put("  : ").type_of(this.step(ir));
        }
        print_body(p, op, &["unsignedCmp"]);
    },
};

const STATIC_BOUNDS: [&str; 3] = ["staticLowerBound", "staticUpperBound", "staticStep"];

pub(super) static FORALL: Custom = Custom {
    parse: |p, new| {
        let mut arguments = parse_variables(p)?;
        let (count, is_normalized) = (arguments.len(), p.sees("in"));
        let mut list = |before| per_variable(p, before, count, Parser::mixed);
        let lists = match is_normalized {
            true => [vec![Mixed::Const(0); count], list("in")?, vec![Mixed::Const(1); count]],
            false => [list("=")?, list("to")?, list("step")?],
        };
        for (name, list) in STATIC_BOUNDS.into_iter().zip(lists) {
            let (statics, values) = Mixed::split(&list);
            new.add_group(&values);
            new.set_attr(name, Some(Attr::i64_array(&statics)));
        }
        arguments.extend(parse_carried(p, new, "shared_outs")?);
        parse_body(p, new, &arguments)
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Forall(op));
        let lists =
            [this.static_lower_bound(ir), this.static_upper_bound(ir), this.static_step(ir)];
        let is_normalized =
            lists[0].iter().all(|&lower| lower == 0) && lists[2].iter().all(|&step| step == 1);
        let shown: &[_] = if is_normalized {
            &[(" in (", 1)]
        } else {
            &[(" = (", 0), (" to (", 1), (" step (", 2)]
        };
        p.put(" (").values(Loop(op).induction_variables(ir)).put(")");
        for &(before, at) in shown {
            p.put(before)
                .each(Mixed::join(lists[at], ir.operand_group(op, at)), Printer::mixed)
                .put(")");
        }
        print_carried(p, op, " shared_outs");
        print_body(p, op, &STATIC_BOUNDS);
    },
};

pub(super) static IF: Custom = Custom {
    parse: |p, new| {
        new.operands.push(p.operand()?);
        parse_branches(p, new)
    },
    print: |p, op| {
        let condition = p.ir.operand(op, 0);
        print_result_list(p.put(" ").value(condition), op);
        print_branches(p, op, &[]);
    },
};

pub(super) static PARALLEL: Custom = Custom {
    parse: |p, new| {
        p.clauses(new)?;
        let variables = parse_variables(p)?;
        for before in ["=", "to", "step"] {
            new.add_group(&per_variable(p, before, variables.len(), Parser::operand)?);
        }
        let inits = p.after("init", |p| p.list("()", Parser::operand))?.unwrap_or_default();
        let (at, types) = (p.at(), p.arrow_types()?);
        p.check_types(at, &inits, &types)?;
        new.add_group(&inits);
        new.result_types = types.into();
        parse_body(p, new, &variables)
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Parallel(op));
        p.put(" (").values(ir.arguments(ir.body(op))).put(") = (").values(this.lower_bound(ir));
        p.put(") to (").values(this.upper_bound(ir)).put(") step (").values(this.step(ir)).put(")");
        if !this.init_vals(ir).is_empty() {
            p.put(" init (").values(this.init_vals(ir)).put(")");
        }
        p.arrow_results(op)
            .put(" ")
            .region(this.region(ir), RegionStyle::unlabelled(true))
            .attr_dict(op, &[]);
    },
};

pub(super) static WHILE: Custom = Custom {
    parse: |p, new| {
        let (mut arguments, inits) = if p.sees("(") { assignments(p)? } else { Default::default() };
        p.expect(":")?;
        let (at, (inputs, results)) = (p.at(), p.signature()?);
        assign_types(p, at, &mut arguments, &inits, &inputs)?;
        (new.operands, new.result_types) = (inits.into(), results.into());
        new.regions.push(p.region(&arguments)?);
        p.expect("do")?;
        new.regions.push(p.region(&[])?);
        p.keyword_attr_dict(new)
    },
    print: |p, op| {
        let (ir, this) = (p.ir, While(op));
        print_assignments(p, op, " ");
        p.put(" : ").signature(&ir.types(this.inits(ir)), &ir.types(this.results(ir)));
        p.put(" ").region(this.before(ir), RegionStyle::unlabelled(true));
        p.put(" do ").region(this.after(ir), RegionStyle::FULL).keyword_attr_dict(op, &[]);
    },
};

pub(super) static EXECUTE_REGION: Custom = Custom {
    parse: |p, new| {
        new.result_types = p.arrow_types()?.into();
        new.set_attr("no_inline", p.eat("no_inline").then(Attr::unit));
        parse_body(p, new, &[])
    },
    print: |p, op| {
        let (ir, this) = (p.ir, ExecuteRegion(op));
        p.arrow_results(op).put(if this.no_inline(ir) { " no_inline " } else { " " });
        p.region(this.region(ir), RegionStyle::unlabelled(true)).attr_dict(op, &["no_inline"]);
    },
};

/// That of `memref.alloca_scope`.
pub(crate) static SCOPE: Custom = Custom {
    parse: |p, new| {
        new.result_types = p.arrow_types()?.into();
        parse_body(p, new, &[])
    },
    print: |p, op| {
        print_result_list(p.put(" "), op);
        print_body(p, op, &[]);
    },
};
