//! The checks that a row's fields and traits spell out.

use super::{Verdict, blame};
use crate::define::{Arity, Presence, ValueField};
use crate::dialects::{bufferization, transform};
use crate::interfaces::{SymbolTables, shapes_agree, symbol_name};
use crate::syntax::format::Field;
use crate::{Ir, Op, Region, Trait, Type, Value};
use rustc_hash::FxHashMap;

/// Whether `total` items can fill groups of these arities. Several that vary are equally long.
fn check_count(what: &str, arities: impl Iterator<Item = Arity> + Clone, total: usize) -> Verdict {
    let count = |wanted| arities.clone().filter(|&arity| arity == wanted).count();
    let (fixed, optional, many) = (count(Arity::One), count(Arity::Optional), count(Arity::Many));
    if many > 0 {
        ensure!(total >= fixed, "expected {fixed} or more {what}s, but found {total}");
    } else {
        let most =
            if optional > 0 { format_args!(" or {}", fixed + optional) } else { format_args!("") };
        ensure!(
            (fixed..=fixed + optional).contains(&total),
            "expected {fixed}{most} {what}s, but found {total}"
        );
    }
    Ok(())
}

fn check_group(
    ir: &Ir,
    what: &str,
    field: &ValueField,
    values: &[Value],
    all: &[Value],
) -> Verdict {
    let Some(&value) = values.iter().find(|&&value| !(field.constraint.accepts)(ir.ty(value)))
    else {
        return Ok(());
    };
    let number = all.iter().position(|&other| other == value).unwrap_or(0);
    Err(fault!(
        "{what} #{number} must be {}, but got '{}'",
        field.constraint.description,
        ir.ty(value)
    ))
}

/// The counts and kinds of the operands, results, attributes, regions and successors of `op`.
pub(crate) fn fields(ir: &Ir, op: Op) -> Verdict {
    let (kind, operands, results) = (ir.kind(op), ir.operands(op), ir.results(op));
    check_count("operand", kind.operands.iter().map(|field| field.arity), operands.len())?;
    check_count("result", kind.results.iter().map(|field| field.arity), results.len())?;
    check_count("region", kind.regions.iter().map(|field| field.arity), ir.regions(op).len())?;
    check_count(
        "successor",
        kind.successors.iter().map(|field| field.arity),
        ir.successors(op).len(),
    )?;
    if kind.has_segments() {
        let lengths = ir.segments(op);
        let adds_up = lengths.len() == kind.operands.len()
            && lengths.iter().sum::<u32>() as usize == operands.len();
        ensure!(
            adds_up,
            "has operand groups of {lengths:?}, which do not add up to its {} operands",
            operands.len()
        );
        for (field, &length) in kind.operands.iter().zip(lengths) {
            check_count("operand", [field.arity].into_iter(), length as usize)
                .map_err(|error| fault!("for '{}', {}", field.name, error.message))?;
        }
    }
    for (group, field) in kind.operands.iter().enumerate() {
        check_group(ir, "operand", field, ir.operand_group(op, group), operands)?;
    }
    for (group, field) in kind.results.iter().enumerate() {
        check_group(ir, "result", field, ir.result_group(op, group), results)?;
    }
    for (field, &value) in kind.attrs.iter().zip(ir.properties(op)) {
        let (name, constraint) = (field.name, field.constraint);
        ensure!(
            value.is_some() || !matches!(field.presence, Presence::Required),
            "requires attribute '{name}'"
        );
        ensure!(
            value.is_none_or(constraint.accepts),
            "attribute '{name}' failed to satisfy constraint: {}",
            constraint.description
        );
    }
    Ok(())
}

fn named_values<'i>(ir: &'i Ir, op: Op, name: &str) -> &'i [Value] {
    ir.kind(op).field(name).map_or(&[], |field| ir.field_values(op, field))
}

/// The types of the operands, the results or the attribute called `name`.
fn named_types<'i>(ir: &'i Ir, op: Op, name: &str) -> impl Iterator<Item = Type> + use<'i> {
    let field = ir.kind(op).field(name);
    let of_attr = if let Some(Field::Attr(slot)) = field {
        ir.properties(op)[slot].and_then(|attr| attr.ty())
    } else {
        None
    };
    field
        .map_or(&[][..], |field| ir.field_values(op, field))
        .iter()
        .map(|&value| ir.ty(value))
        .chain(of_attr)
}

fn check_alike(ir: &Ir, op: Op, names: &[&str], what: &str, part: fn(Type) -> Type) -> Verdict {
    let mut types = names.iter().flat_map(|name| named_types(ir, op, name)).map(part);
    let Some((first, other)) =
        types.next().and_then(|first| Some((first, types.find(|&ty| ty != first)?)))
    else {
        return Ok(());
    };
    Err(fault!(
        "failed to verify that all of {{{}}} have same {what}: '{first}' and '{other}' differ",
        names.join(", ")
    ))
}

fn check_derived(ir: &Ir, op: Op, name: &str, from: &str, derive: fn(Type) -> Type) -> Verdict {
    let Some(expected) = named_types(ir, op, from).next().map(derive) else { return Ok(()) };
    match named_types(ir, op, name).find(|&ty| ty != expected) {
        Some(found) => Err(fault!(
            "failed to verify that '{name}' matches '{from}': expected '{expected}', but got '{found}'"
        )),
        None => Ok(()),
    }
}

pub(super) fn traits(ir: &Ir, op: Op) -> Verdict {
    let blocks = || ir.regions(op).iter().map(|&region| ir.blocks(region)).enumerate();
    for &fact in ir.kind(op).traits {
        match fact {
            Trait::SameType(names) => check_alike(ir, op, names, "type", |ty| ty)?,
            Trait::SameElement(names) => check_alike(ir, op, names, "element type", Type::element)?,
            Trait::ElementOf(name, of) => check_derived(ir, op, name, of, Type::element)?,
            Trait::BoolsLike(name, like) => {
                check_derived(ir, op, name, like, |ty| ty.with_element(Type::bool()))?
            }
            Trait::Indexes(indices, of) => {
                let (found, rank) = (
                    named_values(ir, op, indices).len(),
                    ir.ty(named_values(ir, op, of)[0]).rank(),
                );
                ensure!(
                    found == rank,
                    "incorrect number of indices: requires {rank} indices, but got {found}"
                );
            }
            Trait::EqualGroups => {
                ensure!(
                    ir.segments(op).windows(2).all(|pair| pair[0] == pair[1]),
                    "expected equal number of inputs and outputs"
                );
            }
            Trait::Elementwise => check_elementwise(ir, op)?,
            Trait::Terminator => {
                ensure!(ir.next_op(op).is_none(), "must be the last operation in the parent block");
            }
            Trait::InParent(names) => {
                let fits = ir.parent_op(op).is_some_and(|parent| names.contains(&ir.name(parent)));
                ensure!(
                    fits,
                    "expects parent op {}'{}'",
                    if names.len() > 1 { "to be one of " } else { "" },
                    names.join(", ")
                );
            }
            Trait::OneBlock | Trait::AtMostOneBlock => {
                for (number, blocks) in blocks() {
                    ensure!(blocks.len() <= 1, "expects region #{number} to have 0 or 1 blocks");
                    ensure!(
                        blocks.len() == 1 || fact != Trait::OneBlock,
                        "expects region #{number} to have 1 block"
                    );
                }
            }
            Trait::EndsWith(name) => {
                for &block in blocks().flat_map(|region| region.1) {
                    let found = ir.last_op(block).map_or("nothing", |last| ir.name(last));
                    ensure!(found == name, "expects regions to end with '{name}', found '{found}'");
                }
            }
            Trait::NoRegionArguments => {
                for (number, blocks) in blocks() {
                    ensure!(
                        blocks.first().is_none_or(|&entry| ir.arguments(entry).is_empty()),
                        "region #{number} should have no arguments"
                    );
                }
            }
            Trait::DefinesSymbol => check_symbol(ir, op)?,
            Trait::SymbolTable => check_distinct_symbols(ir, op)?,
            _ => {}
        }
    }
    ensure!(
        ir.successors(op).is_empty() || ir.next_op(op).is_none(),
        "with block successors must terminate its parent block"
    );
    ir.regions(op).iter().try_for_each(|&region| check_blocks(ir, op, region))
}

fn check_elementwise(ir: &Ir, op: Op) -> Verdict {
    let has_lanes = |ty: &Type| ty.is_vector() || ty.is_tensor();
    let types = |values: &'_ [Value]| {
        values.iter().map(|&value| ir.ty(value)).collect::<smallvec::SmallVec<[_; 4]>>()
    };
    let (operands, results) = (types(ir.operands(op)), types(ir.results(op)));
    let Some(&first) = operands.iter().find(|ty| has_lanes(ty)) else {
        ensure!(
            !results.iter().any(has_lanes),
            "if a result is non-scalar, then at least one operand must be non-scalar"
        );
        return Ok(());
    };
    ensure!(
        results.iter().all(has_lanes),
        "if an operand is non-scalar, then all results must be non-scalar"
    );
    for &ty in operands.iter().chain(&results).filter(|ty| has_lanes(ty)) {
        let same_kind = (ty.is_vector(), ty.is_unranked(), ty.scalable())
            == (first.is_vector(), first.is_unranked(), first.scalable());
        ensure!(
            same_kind && shapes_agree(ty.shape(), first.shape()),
            "all non-scalar operands/results must have the same shape and base type: '{first}' and '{ty}' differ"
        );
    }
    Ok(())
}

fn check_symbol(ir: &Ir, op: Op) -> Verdict {
    if symbol_name(ir, op).is_none() {
        return Ok(());
    }
    let visibility =
        ir.attr(op, "sym_visibility").and_then(|attr| attr.as_str()).unwrap_or("public");
    ensure!(
        ["public", "private", "nested"].contains(&visibility),
        "visibility expected to be one of [\"public\", \"private\", \"nested\"], but got \"{visibility}\""
    );
    let may_hold = |parent| {
        ir.has_trait(parent, Trait::SymbolTable) || ir.has_trait(parent, Trait::Unregistered)
    };
    ensure!(
        ir.parent_op(op).is_none_or(may_hold),
        "symbol's parent must have the SymbolTable trait"
    );
    Ok(())
}

fn check_distinct_symbols(ir: &Ir, table: Op) -> Verdict {
    let mut seen = FxHashMap::default();
    for (op, name) in ir.children(table).filter_map(|op| Some((op, symbol_name(ir, op)?))) {
        if let Some(first) = seen.insert(name, op) {
            let fault = fault!("redefinition of symbol named '{name}'")
                .note(ir.loc(first), "see existing symbol definition here");
            return Err(blame(ir, op, fault));
        }
    }
    Ok(())
}

fn check_blocks(ir: &Ir, op: Op, region: Region) -> Verdict {
    let blocks = ir.blocks(region);
    let is_unknown = |op| ir.has_trait(op, Trait::Unregistered);
    let needs_terminator =
        blocks.len() > 1 || !(ir.has_trait(op, Trait::NoTerminator) || is_unknown(op));
    for &block in blocks {
        let Some(last) = ir.last_op(block) else {
            ensure!(!needs_terminator, "has an empty block: expect at least a terminator");
            continue;
        };
        let mut targets = ir.successors(last).iter();
        let fault =
            if needs_terminator && !ir.has_trait(last, Trait::Terminator) && !is_unknown(last) {
                fault!("ends a block with no terminator")
            } else if targets.clone().any(|&target| ir.parent_region(target) != Some(region)) {
                fault!("branching to block of a different region")
            } else if targets.any(|&target| target == blocks[0]) {
                fault!("branches to the entry block of its region, which may not have predecessors")
            } else {
                continue;
            };
        return Err(blame(ir, last, fault));
    }
    Ok(())
}

/// What a dialect demands of the attributes that have its prefix, on any op.
pub(super) fn extensions(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    for &(name, value) in ir.discardable_attrs(op) {
        ensure!(
            !name.starts_with("linalg."),
            "attribute '{name}' not supported by the linalg dialect"
        );
        crate::newer::check_attribute(ir.kind(op), name, value)?;
        if name.starts_with("transform.") {
            transform::dialect_attribute(ir, op, name, value, symbols)?;
        } else if name.starts_with("bufferization.") {
            bufferization::dialect_attribute(ir, op, name)?;
        }
    }
    Ok(())
}
