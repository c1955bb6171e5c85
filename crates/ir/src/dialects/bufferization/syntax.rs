//! The syntax of `bufferization.alloc_tensor`.

use super::AllocTensor;
use crate::syntax::{Custom, Parser};

pub(super) static ALLOC_TENSOR: Custom = Custom {
    parse: |p, new| {
        new.add_group(&p.list("()", Parser::operand)?);
        new.add_group(p.after("copy", |p| p.within("()", Parser::operand))?.as_slice());
        new.add_group(
            p.after("size_hint", |p| p.expect("=").and_then(|()| p.operand()))?.as_slice(),
        );
        p.attr_dict(new)?;
        p.colon_type().map(|ty| new.result_types.push(ty))
    },
    print: |p, op| {
        let (ir, this) = (p.ir, AllocTensor(op));
        p.put("(").values(this.dynamic_sizes(ir)).put(")");
        if let Some(copy) = this.copy(ir) {
            p.put(" copy(").value(copy).put(")");
        }
        if let Some(hint) = this.size_hint(ir) {
            p.put(" size_hint=").value(hint);
        }
        p.attr_dict(op, &[]).put(" : ").type_of(this.result(ir));
    },
};
