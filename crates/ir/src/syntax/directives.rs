//! The `custom<Name>(...)` pieces of formats that the payload dialects use, and look-up of all.

use super::format::Field;
use super::{Draft, Parsed, Parser, Printer, RegionStyle, fail};
use crate::define::fields::{AttrType, BoolArray, I32Array};
use crate::dialects::{cf, transform};
use crate::{Attr, AttrKind, Block, DYNAMIC, Mixed, Op, Type, Value};

pub(crate) struct Directive {
    pub name: &'static str,
    pub parse: fn(&mut Parser, &mut Draft, &[Field]) -> Parsed,
    pub print: fn(&mut Printer, Op, &[Field]),
}

pub(super) fn named(name: &str) -> &'static Directive {
    let found = DIRECTIVES
        .iter()
        .chain(transform::syntax::DIRECTIVES)
        .find(|directive| directive.name == name);
    found.unwrap_or_else(|| panic!("a format uses the unknown directive {name}"))
}

static DIRECTIVES: &[Directive] = &[
    Directive {
        name: "DynamicIndexList",
        parse: |p, draft, fields| parse_index_list(p, draft, fields, "[]"),
        print: |p, op, fields| print_index_list(p, op, fields, "[]"),
    },
    Directive {
        name: "ParenIndexList",
        parse: |p, draft, fields| parse_index_list(p, draft, fields, "()"),
        print: |p, op, fields| print_index_list(p, op, fields, "()"),
    },
    Directive { name: "SwitchCases", parse: parse_region_cases, print: print_region_cases },
    Directive { name: "SwitchOpCases", parse: parse_branch_cases, print: print_branch_cases },
    Directive {
        name: "GlobalMemrefOpTypeAndInitialValue",
        parse: parse_global,
        print: print_global,
    },
];

impl Parser<'_, '_> {
    pub fn mixed(&mut self) -> Parsed<Mixed> {
        let at = self.at();
        match self.peek() {
            b'%' => self.operand().map(Mixed::Value),
            _ if !self.sees_number() => Err(self.expected("SSA value or integer")),
            _ => match self.integer()? {
                DYNAMIC => fail(at, "this integer is reserved to mean a dynamic size"),
                constant => Ok(Mixed::Const(constant)),
            },
        }
    }
}

impl Printer<'_> {
    pub fn mixed(&mut self, entry: Mixed) -> &mut Self {
        match entry {
            Mixed::Const(constant) => self.show(constant),
            Mixed::Value(value) => self.value(value),
        }
    }
}

/// `[1, %n, [4]]`, into the fields for values, for constants, and optionally for which are scalable.
pub(crate) fn parse_index_list(
    p: &mut Parser,
    draft: &mut Draft,
    fields: &[Field],
    brackets: &str,
) -> Parsed {
    if p.sees("*") {
        return p.refuse_packed_list();
    }
    let entry = |p: &mut Parser| match fields.len() > 2 && p.sees("[") {
        true => Ok((p.within("[]", Parser::mixed)?, true)),
        false => Ok((p.mixed()?, false)),
    };
    let (entries, scalable): (Vec<_>, Vec<_>) = p.list(brackets, entry)?.into_iter().unzip();
    let (statics, values) = Mixed::split(&entries);
    draft.add_operands(fields[0], values);
    draft.set_attr(fields[1], Attr::i64_array(&statics));
    fields
        .get(2)
        .into_iter()
        .for_each(|&field| draft.set_attr(field, BoolArray::encode(&scalable)));
    Ok(())
}

pub(crate) fn print_index_list(p: &mut Printer, op: Op, fields: &[Field], brackets: &str) {
    let list = |at: usize| {
        fields
            .get(at)
            .and_then(|&field| p.field_attr(op, field)?.as_dense_array())
            .unwrap_or_default()
    };
    let (entries, scalable) = (Mixed::join(list(1), p.ir.field_values(op, fields[0])), list(2));
    p.put(&brackets[..1]).each(entries.into_iter().enumerate(), |p, (at, entry)| {
        match scalable.get(at) {
            Some(1) => p.put("[").mixed(entry).put("]"),
            _ => p.mixed(entry),
        }
    });
    p.put(&brackets[1..]);
}

/// `case 1 { ... }`, any number of times.
fn parse_region_cases(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let mut cases = Vec::new();
    while p.eat("case") {
        cases.push(p.integer()?);
        draft.add_region(fields[1], p.region(&[])?);
    }
    draft.set_attr(fields[0], Attr::i64_array(&cases));
    Ok(())
}

fn print_region_cases(p: &mut Printer, op: Op, fields: &[Field]) {
    let cases = p.field_attr(op, fields[0]).and_then(Attr::as_dense_array).unwrap_or_default();
    for (case, &region) in cases.iter().zip(p.field_regions(op, fields[1])) {
        p.newline().put("case ").show(case).put(" ").region(region, RegionStyle::unlabelled(true));
    }
}

/// `default: ^a(%x : i32), 4: ^b`.
fn parse_branch_cases(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let &[flag, default_operands, case_operands, case_values, segments] = fields else {
        unreachable!("the format of cf.switch")
    };
    let target = |p: &mut Parser, draft: &mut Draft, field| {
        p.expect(":")?;
        draft.new.successors.push(p.successor()?);
        let passed = if p.sees("(") { p.within("()", Parser::typed_operands)? } else { Vec::new() };
        draft.add_operands(field, passed.iter().copied());
        Parsed::Ok(passed.len() as i64)
    };
    let ty =
        Some(p.rw.ty(draft.operands_of(flag)[0])).filter(|ty| ty.is_int()).unwrap_or(Type::int(64));
    let (mut values, mut lengths) = (Vec::new(), Vec::new());
    p.expect("default")?;
    target(p, draft, default_operands)?;
    while p.eat(",") {
        let number = p.number()?;
        let magnitude = number.magnitude()? as i64;
        values.push(Attr::int(
            if number.negative { magnitude.wrapping_neg() } else { magnitude },
            ty,
        ));
        lengths.push(target(p, draft, case_operands)?);
    }
    if !values.is_empty() {
        draft.set_attr(case_values, Attr::dense(&values, Type::vector(&[values.len() as i64], ty)));
    }
    draft.set_attr(segments, I32Array::encode(&lengths));
    Ok(())
}

fn print_branch_cases(p: &mut Printer, op: Op, _: &[Field]) {
    let (ir, switch) = (p.ir, cf::Switch(op));
    let target = |p: &mut Printer, block: Block, passed: &[Value]| {
        p.put(": ").block_name(block);
        if !passed.is_empty() {
            p.put("(").typed_values(passed).put(")");
        }
    };
    target(p.put("  default"), switch.default_destination(ir), switch.default_operands(ir));
    let spare = 64u32.saturating_sub(ir.ty(switch.flag(ir)).bits().unwrap_or(64).max(1));
    for (value, block, passed) in switch.cases(ir) {
        target(
            p.put(",").newline().put("  ").show((value as u64) << spare >> spare),
            block,
            passed,
        );
    }
    if switch.case_values(ir).is_some() {
        p.newline();
    }
}

/// `memref<2xf32> = dense<1.0>`, or `= uninitialized`, or no value.
fn parse_global(p: &mut Parser, draft: &mut Draft, fields: &[Field]) -> Parsed {
    let (at, ty) = (p.at(), p.ty()?);
    if !ty.is_memref() || !ty.is_static() {
        return fail(at, format!("type should be static shaped memref, but got '{ty}'"));
    }
    draft.set_attr(fields[0], Attr::of_type(ty));
    if p.eat("=") {
        let value = if p.eat("uninitialized") {
            Attr::unit()
        } else {
            p.elements_of(Type::tensor(ty.shape(), ty.element()))?
        };
        draft.set_attr(fields[1], value);
    }
    Ok(())
}

fn print_global(p: &mut Printer, op: Op, fields: &[Field]) {
    p.field_attr(op, fields[0]).map(|ty| p.attr(ty));
    match p.field_attr(op, fields[1]) {
        Some(value) if *value.kind() == AttrKind::Unit => p.put(" = uninitialized"),
        Some(value) => p.put(" = ").untyped_attr(value),
        None => p,
    };
}
