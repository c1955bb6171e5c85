//! The syntax of the `vector` ops that no format describes, and the types that it leaves out.

use super::{Contraction, ITERATOR_TYPE, Mask, OuterProduct, Yield};
use crate::define::fields::{AttrType, BoolList};
use crate::dialects::linalg::syntax::{iterator_names, parse_leading_dict};
use crate::syntax::{Custom, Parsed, Parser, Printer, fail};
use crate::{AffineMap, Attr, Ir, NewOp, Op, Type};

pub(super) static CONTRACT: Custom = Custom {
    parse: |p, new| {
        parse_leading_dict(p, new, &ITERATOR_TYPE)?;
        new.operands = p.operands()?.into();
        p.attr_dict(new)?;
        p.expect(":")?;
        let (at, mut types) = (p.at(), p.types()?);
        types.push(p.expect("into").and_then(|()| p.ty())?);
        new.result_types.extend(types.last().copied());
        p.check_types(at, &new.operands, &types)
    },
    print: |p, op| {
        let (ir, this) = (p.ir, Contraction(op));
        let names = ["indexing_maps", "iterator_types", "kind"];
        let mut leading: Vec<_> =
            names.into_iter().filter_map(|name| Some((name, ir.attr(op, name)?))).collect();
        leading[1].1 = iterator_names(&this.iterator_types(ir));
        p.put(" ").dict(&leading).put(" ").values(ir.operands(op)).attr_dict(op, &names);
        p.put(" : ").types_of(&ir.operands(op)[..2]).put(" into ").type_of(this.result(ir));
    },
};

/// A dimension for each of the first dimensions of `lhs` and, unless it is a scalar, of `rhs`.
pub(super) fn outer_product_type(lhs: Type, rhs: Type) -> Type {
    Type::scalable_vector(
        &[lhs.shape(), rhs.shape()].concat(),
        &[lhs.scalable(), rhs.scalable()].concat(),
        lhs.element(),
    )
}

pub(super) static OUTERPRODUCT: Custom = Custom {
    parse: |p, new| {
        new.operands = p.operands()?.into();
        p.attr_dict(new)?;
        let (at, lhs) = (p.at(), p.colon_type()?);
        let rhs = p.expect(",").and_then(|()| p.ty())?;
        if !lhs.is_vector()
            || (rhs.is_shaped() && !rhs.is_vector())
            || !(2..=3).contains(&new.operands.len())
        {
            return fail(at, "expected 2 or 3 operands, with a vector type for operand #1");
        }
        new.result_types.push(outer_product_type(lhs, rhs));
        p.check_types(at, &new.operands, &[lhs, rhs, new.result_types[0]][..new.operands.len()])
    },
    print: |p, op| {
        let (ir, this) = (p.ir, OuterProduct(op));
        let mut entries = p.other_attrs(op, &["kind"]);
        entries.extend(this.acc(ir).and_then(|_| Some(("kind", ir.attr(op, "kind")?))));
        entries.sort_by_key(|entry| entry.0);
        p.put(" ")
            .values(ir.operands(op))
            .optional_dict(" ", &entries)
            .put(" : ")
            .types_of(&ir.operands(op)[..2]);
    },
};

/// `%base[indices]`, `count` more operands, an optional mask, and the attributes. Each is a group.
fn parse_transfer(p: &mut Parser, new: &mut NewOp, count: usize) -> Parsed<(Type, Type)> {
    new.add_group(&[p.operand()?]);
    new.add_group(&p.list("[]", Parser::operand)?);
    for _ in 0..count {
        new.add_group(&[p.expect(",").and_then(|()| p.operand())?]);
    }
    new.add_group(p.after(",", Parser::operand)?.as_slice());
    p.attr_dict(new)?;
    Ok((p.colon_type()?, p.expect(",").and_then(|()| p.ty())?))
}

/// Gives a transfer the map and the bounds that its text leaves out.
fn complete_transfer(p: &Parser, new: &mut NewOp, base: Type, vector: Type) -> Parsed {
    let at = p.previous_end();
    let given = |new: &NewOp, name| new.properties[new.kind.attr_slot(name)?];
    let map = match (
        given(new, "permutation_map").map(Attr::as_map),
        vector.rank().checked_sub(base.element().rank()),
    ) {
        _ if !vector.is_vector() => return fail(at, "requires vector type"),
        (Some(Some(map)), _) => map,
        (Some(None), _) => return fail(at, "expected an affine map for 'permutation_map'"),
        (None, _) if base.rank() == 0 && vector.shape() == [1] => AffineMap::of(0, 0, [0.into()]),
        (None, Some(rank)) if rank <= base.rank() => AffineMap::minor_identity(base.rank(), rank),
        (None, _) => {
            return fail(
                at,
                format!(
                    "expected a custom permutation_map, since '{base}' and '{vector}' differ in rank"
                ),
            );
        }
    };
    new.set_attr("permutation_map", Some(Attr::map(map)));
    new.set_attr(
        "in_bounds",
        given(new, "in_bounds")
            .or_else(|| Some(BoolList::encode(&vec![false; map.results().len()]))),
    );
    Ok(())
}

/// From the indices on. `base` is the position of the operand that they index.
fn print_transfer(p: &mut Printer, op: Op, base: usize) {
    let ir = p.ir;
    let (leading, (indices, rest)) = (
        &ir.operands(op)[..=base],
        ir.operands(op)[base + 1..].split_at(ir.operand_group(op, base + 1).len()),
    );
    p.put(" ")
        .values(leading)
        .put("[")
        .values(indices)
        .put(if rest.is_empty() { "]" } else { "], " })
        .values(rest);
    let mut entries = p.other_attrs(op, &[]);
    entries.retain(|&(name, value)| match name {
        "permutation_map" => !value.as_map().is_some_and(AffineMap::is_minor_identity),
        "in_bounds" => BoolList::decode(value).is_some_and(|dims| dims.contains(&true)),
        _ => true,
    });
    p.optional_dict(" ", &entries).put(" : ").types_of(leading);
}

pub(super) static TRANSFER_READ: Custom = Custom {
    parse: |p, new| {
        let (at, (base, vector)) = (p.at(), parse_transfer(p, new, 1)?);
        new.result_types.push(vector);
        p.check_types(at, &new.operands[..1], &[base])?;
        complete_transfer(p, new, base, vector)
    },
    print: |p, op| {
        let vector = p.ir.result(op, 0);
        print_transfer(p, op, 0);
        p.put(", ").type_of(vector);
    },
};

pub(super) static TRANSFER_WRITE: Custom = Custom {
    parse: |p, new| {
        new.add_group(&[p.operand()?]);
        p.expect(",")?;
        let (at, (vector, base)) = (p.at(), parse_transfer(p, new, 0)?);
        new.result_types.extend(base.is_tensor().then_some(base));
        p.check_types(at, &new.operands[..2], &[vector, base])?;
        complete_transfer(p, new, base, vector)
    },
    print: |p, op| print_transfer(p, op, 1),
};

pub(super) static MASK: Custom = Custom {
    parse: |p, new| {
        new.operands = p.separated(Parser::operand)?.into();
        let region = p.region(&[])?;
        let block = p.rw.entry_block(region).unwrap_or_else(|| p.rw.add_block(region, &[]));
        let last = p.rw.last_op(block);
        if !last.is_some_and(|last| p.rw.is::<Yield>(last)) {
            let results = last.map_or(Vec::new(), |last| p.rw.results(last).to_vec());
            Yield::build(p.rw.at_end(block), &results);
        }
        new.regions.push(region);
        p.attr_dict(new)?;
        let (at, mask) = (p.at(), p.colon_type()?);
        new.result_types = p.arrow_types()?.into();
        p.check_types(at, &new.operands[..1], &[mask])
    },
    print: |p, op| {
        let ir = p.ir;
        p.put(" ").values(ir.operands(op)).put(" { ");
        ir.first_op(ir.body(op)).map(|masked| p.unnamed_op(masked));
        p.put(" }").attr_dict(op, &[]).put(" : ").type_of(Mask(op).mask(ir)).arrow_results(op);
    },
};

pub(super) fn shuffle_type(ir: &Ir, new: &NewOp) -> Vec<Type> {
    let length = new.properties[0].and_then(Attr::as_dense_array).map_or(0, <[i64]>::len) as i64;
    let of_rows = |ty: Type| {
        Type::vector(&[&[length], ty.shape().get(1..).unwrap_or_default()].concat(), ty.element())
    };
    new.operands.first().map(|&first| of_rows(ir.ty(first))).into_iter().collect()
}

/// A short text may not ask for more results than this.
const MAX_ELEMENTS: i64 = 1 << 20;

pub(super) fn element_types(ir: &Ir, new: &NewOp) -> Vec<Type> {
    let ty = ir.ty(new.operands[0]);
    vec![
        ty.element();
        ty.element_count().filter(|&count| count <= MAX_ELEMENTS).unwrap_or(0) as usize
    ]
}
