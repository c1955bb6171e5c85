//! Lets the large tensors that a loop carries take turns in its buffers, in place of being copied
//! back in each iteration.
//!
//!     for { next = step(now); now := next }   =>   for (now, spare) { spare = step(now); yield spare, now }
//!
//! Each result ends up in the buffer of its init all the same, since the analysis counts on that.

use crate::convert::{Converted, Converter};
use crate::report::Reason;
use tilewright_ir::dialects::memref;
use tilewright_ir::{Ir, Op, Value};
use tilewright_transforms::loops::{add_carried, yield_also};

/// A smaller tensor is copied within the cache, and is better known to lie apart from the others.
const LEAST_BYTES: i64 = 16 << 10;

/// A carried tensor that an iteration leaves in another buffer than its own.
#[derive(Clone, Copy)]
pub struct Moved {
    pub init: Value,
    pub yielded: Value,
    /// Whether anything uses it after the loop.
    pub is_needed: bool,
}

/// Whether each tensor of `moved` takes a buffer of its own: that of another, or a new one.
pub fn can_rotate(ir: &Ir, looped: Op, moved: &[Moved]) -> bool {
    let Some(ty) = moved.first().map(|first| ir.ty(first.init)) else { return false };
    let bytes = ty.element_count().zip(ty.element().bytes());
    let is_large =
        bytes.is_some_and(|(count, each)| count.saturating_mul(each as i64) >= LEAST_BYTES);
    let is_own = |(at, one): (usize, &Moved)| {
        [ir.ty(one.init), ir.ty(one.yielded)] == [ty; 2]
            && (is_new(ir, looped, one.yielded)
                || moved.iter().any(|other| other.init == one.yielded))
            && moved[..at]
                .iter()
                .all(|other| other.yielded != one.yielded && other.init != one.init)
    };
    is_large && ty.layout().is_none() && moved.iter().enumerate().all(is_own)
}

fn is_new(ir: &Ir, looped: Op, buffer: Value) -> bool {
    ir.defined_by::<memref::Alloc>(buffer)
        .is_some_and(|alloc| ir.parent_op(alloc.0) == Some(looped))
}

pub fn rotate(cx: &mut Converter, mut looped: Op, moved: &[Moved]) -> Converted {
    let yielded = moved.iter().map(|one| one.yielded);
    let spares: Vec<_> = yielded.filter(|&buffer| is_new(cx.rw, looped, buffer)).collect();
    for &spare in &spares {
        let allocation = cx.rw.defining_op(spare).expect("an allocation");
        cx.rw.before(looped).move_here(allocation);
    }
    let buffers: Vec<_> = moved.iter().map(|one| one.init).chain(spares).collect();
    let is_free = |buffer: &Value| moved.iter().all(|one| one.yielded != *buffer);
    let successors =
        moved.iter().map(|one| one.yielded).chain(buffers.iter().copied().filter(is_free));

    for (&buffer, next) in buffers.iter().zip(successors) {
        looped = add_carried(cx.rw, looped, buffer).0;
        yield_also(cx.rw, looped, next);
    }
    let body = cx.rw.body(looped);
    let arguments = cx.rw.arguments(body).to_vec();
    for (&buffer, &argument) in buffers.iter().rev().zip(arguments.iter().rev()) {
        cx.rw.replace_uses_if(buffer, argument, |ir, at| {
            at.op != looped && ir.contains(looped, at.op)
        });
    }
    let results = cx.rw.results(looped);
    let last_buffers = results[results.len() - buffers.len()..].to_vec();
    copy_back(cx, looped, moved, &last_buffers)
}

fn copy_back(cx: &mut Converter, looped: Op, moved: &[Moved], last_buffers: &[Value]) -> Converted {
    const WHY: &str = "the loop may have left its result in another of its buffers";
    let needed = moved.iter().zip(last_buffers).filter(|entry| entry.0.is_needed);
    let mut copies: Vec<_> = needed.map(|(one, &last)| (last, one.init)).collect();
    cx.rw.after(looped);
    // The first copy may overwrite what the others read.
    for (source, _) in copies.iter_mut().skip(1) {
        *source = cx.duplicate(*source, WHY)?;
    }
    copies.into_iter().for_each(|(source, init)| cx.copy(source, init, Reason::Stated(WHY)));
    Ok(())
}
