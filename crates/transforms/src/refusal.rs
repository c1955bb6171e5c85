//! Refusals. One kind says that a rewrite is impossible; the other, that it would change results,
//! and only that kind can be overruled.

use crate::emit;
use tilewright_analysis::bounds;
use tilewright_ir::{Diagnostic, Ir, Loc, Mixed, Op, Rewriter};

/// The largest size, multiple or count that a step takes. Products of two still fit an index.
pub const MAX_SIZE: i64 = 1 << 31;

pub type Refusable<T = ()> = Result<T, Diagnostic>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Safety {
    #[default]
    Checked,
    /// Rewrites go ahead even where they are known to change results.
    Unchecked,
}

impl Safety {
    /// Runs a check that results stay the same.
    pub fn require(self, check: impl FnOnce() -> Refusable) -> Refusable {
        if self == Self::Unchecked {
            return Ok(());
        }
        let note = "this step could change results; `--unchecked` applies it all the same";
        check().map_err(|refusal| refusal.note(Loc::UNKNOWN, note))
    }

    /// Builds a check at run time that `a <= b`, on which a rewrite relies.
    pub fn assume_at_most(
        self,
        rw: &mut Rewriter,
        a: impl Into<Mixed>,
        b: impl Into<Mixed>,
        failure: &str,
    ) {
        let (a, b) = (a.into(), b.into());
        if self == Self::Checked && !bounds::proves_le(rw, a, b) {
            emit::assert_at_most(rw, a, b, failure);
        }
    }
}

/// "cannot `verb` `op`: `reason`", with a fix.
pub fn refuse<T>(
    ir: &Ir,
    verb: &str,
    op: Op,
    reason: impl AsRef<str>,
    fix: impl Into<String>,
) -> Refusable<T> {
    let message = format!("cannot {verb} `{}`: {}", ir.name(op), reason.as_ref());
    Err(Diagnostic::error(ir.loc(op), message).help(fix))
}

/// For a size that cuts a loop: past [`MAX_SIZE`] it only means "all of it".
pub fn capped(size: Mixed) -> Mixed {
    size.as_const().map_or(size, |size| size.min(MAX_SIZE).into())
}

/// Checks that each size is from `least` to [`MAX_SIZE`], or is computed before `op`.
pub fn check_sizes(ir: &Ir, verb: &str, op: Op, sizes: &[Mixed], least: i64) -> Refusable {
    for &size in sizes {
        match size {
            Mixed::Const(size) if !(least..=MAX_SIZE).contains(&size) => {
                let reason = format!("the size {size} is out of range");
                return refuse(
                    ir,
                    verb,
                    op,
                    reason,
                    format!("give a size from {least} to {MAX_SIZE}"),
                );
            }
            Mixed::Value(size) if !ir.is_visible_at(size, op) => {
                let fix = "compute the size before the op, in its block or one around it";
                return refuse(ir, verb, op, "a size is not yet known where the op stands", fix)
                    .map_err(|refusal| {
                        refusal.note(ir.value_loc(size), "the size is computed here")
                    });
            }
            _ => {}
        }
    }
    Ok(())
}

/// `order` as positions, if it is a permutation of `count` things.
pub fn check_permutation(
    ir: &Ir,
    verb: &str,
    op: Op,
    order: &[i64],
    count: usize,
) -> Refusable<Vec<usize>> {
    if order.len() != count || !tilewright_ir::interfaces::is_permutation(order) {
        let reason = format!("{order:?} is not a permutation of {count} dimensions");
        return refuse(ir, verb, op, reason, format!("list each number below {count} once"));
    }
    Ok(order.iter().map(|&position| position as usize).collect())
}

/// `dim` as the number of one of the `count` loops of `op`.
pub fn check_loop(ir: &Ir, verb: &str, op: Op, dim: i64, count: usize) -> Refusable<usize> {
    match usize::try_from(dim) {
        Ok(dim) if dim < count => Ok(dim),
        _ => {
            let reason =
                format!("dimension {dim} does not exist in target op, which has {count} loops");
            refuse(ir, verb, op, reason, "count the op's loops from 0")
        }
    }
}
