//! What the casts of the `index` dialect must satisfy.

use crate::verify::{Verdict, checks};
use crate::{Ir, Op};

pub(super) fn cast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, |from, to| from.is_index() != to.is_index())
}
