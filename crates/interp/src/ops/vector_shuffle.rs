//! The `vector` ops that only rearrange lanes, and `vector.print`.

use tilewright_ir::dialects::vector::{self, Punctuation};
use tilewright_runtime::print;

use super::{result_type, tensor};
use crate::data::{Data, element, is_unsigned, static_sizes};
use crate::fault::Result;
use crate::machine::Machine;
use crate::view::{Span, View, undefined};

/// A position that stands for any lane, and gives poison.
const POISON_POSITION: i64 = -1;

meanings! {
    vector::Broadcast => |m, op| Ok(m.view(op.source(m.ir))?.broadcast(&static_sizes(result_type(m, op.0))?)),
    vector::Transpose => |m, op| {
        Ok(m.view(op.vector(m.ir))?.select_dims(op.permutation(m.ir).iter().map(|&dim| dim as usize)))
    },
    vector::ShapeCast => |m, op| m.view(op.source(m.ir))?.reshape(&static_sizes(result_type(m, op.0))?),
    vector::Extract => |m, op| {
        let (position, ty) = (m.joined(op.static_position(m.ir), op.dynamic_position(m.ir))?, result_type(m, op.0));
        match position.contains(&POISON_POSITION) {
            true => Data::undefined(ty),
            false => Data::from_view(m.view(op.source(m.ir))?.at(&position)?.reshape(&static_sizes(ty)?)?, ty),
        }
    },
    vector::Insert => |m, op| {
        let position = m.joined(op.static_position(m.ir), op.dynamic_position(m.ir))?;
        if position.contains(&POISON_POSITION) {
            return Data::undefined(result_type(m, op.0));
        }
        let dest = m.destination(op.0, op.dest(m.ir))?;
        let part = dest.at(&position)?;
        part.assign(&m.view(op.value_to_store(m.ir))?.reshape(&part.sizes)?).map(|()| dest.into())
    },
    vector::ExtractStridedSlice => |m, op| {
        let sizes = static_sizes(result_type(m, op.0))?;
        m.view(op.source(m.ir))?.slice(&spans(&op.offsets(m.ir), &sizes))
    },
    vector::InsertStridedSlice => |m, op| {
        let (part, dest) = (m.view(op.value_to_store(m.ir))?, m.destination(op.0, op.dest(m.ir))?);
        let offsets = op.offsets(m.ir);
        let (leading, own) = offsets.split_at(dest.rank() - part.rank());
        dest.at(leading)?.slice(&spans(own, &part.sizes))?.assign(&part).map(|()| dest)
    },
    vector::ScalableExtract => |m, op| {
        let ty = result_type(m, op.0);
        m.view(op.source(m.ir))?.slice(&spans(&[scaled(op.pos(m.ir), ty)], &static_sizes(ty)?))
    },
    vector::ScalableInsert => |m, op| {
        let (value, dest) = (op.value_to_store(m.ir), m.destination(op.0, op.dest(m.ir))?);
        let part = m.view(value)?;
        dest.slice(&spans(&[scaled(op.pos(m.ir), m.ir.ty(value))], &part.sizes))?.assign(&part).map(|()| dest)
    },
    vector::Shuffle => |m, op| {
        let (first, second) = (m.view(op.v1(m.ir))?, m.view(op.v2(m.ir))?);
        let (lanes, row) = ([first.lanes()?, second.lanes()?].concat(), first.sizes.iter().skip(1).product());
        let picked = op.mask(m.ir).iter().flat_map(|&at| match at {
            POISON_POSITION => vec![undefined(first.element); row],
            _ => lanes[at as usize * row..][..row].to_vec(),
        });
        View::from_lanes(first.element, &static_sizes(result_type(m, op.0))?, &picked.collect::<Vec<_>>())
    },
    vector::Interleave => |m, op| {
        let (even, odd) = (m.view(op.lhs(m.ir))?, m.view(op.rhs(m.ir))?);
        let lanes: Vec<u64> = even.lanes()?.into_iter().zip(odd.lanes()?).flat_map(<[u64; 2]>::from).collect();
        View::from_lanes(even.element, &static_sizes(result_type(m, op.0))?, &lanes)
    },
    vector::Deinterleave => |m, op| {
        let (source, sizes) = (m.view(op.source(m.ir))?, static_sizes(result_type(m, op.0))?);
        let lanes = source.lanes()?;
        let half = |first| {
            let lanes: Vec<u64> = lanes.iter().copied().skip(first).step_by(2).collect();
            View::from_lanes(source.element, &sizes, &lanes).map(Data::from)
        };
        Ok(vec![half(0)?, half(1)?])
    },
    vector::FromElements => |m, op| tensor::from_elements(m, op.0),
    vector::ToElements => |m, op| Ok(m.view(op.source(m.ir))?.lanes()?.into_iter().map(Data::from).collect::<Vec<_>>()),
    vector::Step => |m, op| {
        let ty = result_type(m, op.0);
        View::generate(element(ty)?, &static_sizes(ty)?, |at| Ok(at[0] as u64))
    },
    vector::BitCast => bit_cast,
    vector::Print => print_value,
}

fn spans(offsets: &[i64], sizes: &[usize]) -> Vec<Span> {
    offsets.iter().zip(sizes).map(|(&offset, &size)| Span::contiguous(offset, size)).collect()
}

/// The position of a scalable part counts in units of `vscale`.
fn scaled(position: i64, part: tilewright_ir::Type) -> i64 {
    if part.scalable().contains(&true) {
        position.saturating_mul(crate::VSCALE as i64)
    } else {
        position
    }
}

/// The first lane holds the lowest bits.
fn bit_cast(m: &mut Machine, op: vector::BitCast) -> Result<View> {
    let (source, ty) = (m.view(op.source(m.ir))?, result_type(m, op.0));
    let (to, mut lanes) = (element(ty)?, Vec::new());
    let (mut pending, mut count) = (0_u128, 0);
    for bits in source.lanes()? {
        pending |= u128::from(bits) << count;
        count += source.element.width();
        while count >= to.width() {
            lanes.push(pending as u64);
            pending >>= to.width();
            count -= to.width();
        }
    }
    View::from_lanes(to, &static_sizes(ty)?, &lanes)
}

fn print_value(m: &mut Machine, op: vector::Print) -> Result<()> {
    let ir = m.ir;
    if let Some(text) = op.string_literal(ir) {
        print::emit(text);
        return Ok(());
    }
    if let Some(source) = op.source(ir) {
        let (view, ty) = (m.view(source)?, ir.ty(source));
        print::emit(match ty.is_vector() {
            true => print::vector_text(view.element, &view.sizes, &view.lanes()?, is_unsigned(ty)),
            false => print::scalar_text(view.element, view.load(&[])?, is_unsigned(ty)),
        });
    }
    print::emit(match op.punctuation(ir) {
        Punctuation::NoPunctuation => "",
        Punctuation::Newline => "\n",
        Punctuation::Comma => ", ",
        Punctuation::Open => "( ",
        Punctuation::Close => " )",
    });
    Ok(())
}
