//! Ops that make a new tensor, and those on the border between tensors and buffers.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{bufferization, builtin, memref};
use tilewright_ir::interfaces::symbol_name;
use tilewright_ir::{Attr, Diagnostic, Mixed, Op, Rewriter, Type};

use crate::buffers::buffer_type;
use crate::convert::{Converted, Converter};
use crate::interface::{Access, Contents, Rule};
use crate::report::Reason;
use crate::{Layout, decompose};

pub(super) const EMPTY: Rule = Rule {
    contents: |_, _| Contents::Undefined,
    ..Rule::reading(|cx, op| allocate_result(cx, op, None))
};

pub(super) const ALLOC_TENSOR: Rule = Rule {
    contents: |query, value| {
        let alloc = query.ir.defined_by::<bufferization::AllocTensor>(value);
        alloc
            .and_then(|alloc| alloc.copy(query.ir))
            .map_or(Contents::Undefined, |_| Contents::Defined)
    },
    ..Rule::reading(|cx, op| {
        let alloc = bufferization::AllocTensor(op);
        let space = alloc.memory_space(cx.rw);
        let Some(source) = alloc.copy(cx.rw).map(|source| cx.buffer(source)) else {
            return allocate_result(cx, op, space);
        };
        let reason = Reason::Stated("the program asks for a copy");
        let copy = cx.allocate_like(source, space.or(cx.rw.ty(source).space()), reason)?;
        cx.copy(source, copy, reason);
        cx.replace(op, &[copy])
    })
};

pub(super) const DEALLOC_TENSOR: Rule = Rule::new(
    |_, _| Access::default(),
    |cx, op| {
        let buffer = cx.operand(op, 0);
        memref::Dealloc::build(cx.rw, buffer);
        cx.replace(op, &[])
    },
);

/// An op that is a new tensor, written by simpler ops.
pub(super) const DECOMPOSED: Rule = Rule {
    converts_regions: true,
    ..Rule::reading(|cx, op| {
        cx.convert_through(op, |rw| {
            decompose::into_destination_style(rw, op, decompose::Style::Upstream);
        })
    })
};

pub(super) const CONSTANT: Rule =
    Rule { contents: |_, _| Contents::ReadOnly, ..Rule::reading(constant) };

pub(super) const TO_BUFFER: Rule = Rule::new(
    |query, at| {
        let writes = !bufferization::ToBuffer(at.op).read_only(query.ir);
        Access { writes, escapes: true, ..Access::read() }
    },
    |cx, op| {
        // Where the tensor stays, this op is the border, and stays too.
        if cx.rw.defined_by::<bufferization::ToTensor>(cx.rw.operand(op, 0)).is_none() {
            return Ok(());
        }
        let buffer = cx.operand(op, 0);
        let buffer = cx.coerce(buffer, cx.rw.ty(cx.rw.result(op, 0)))?;
        cx.replace(op, &[buffer])
    },
);

pub(super) const TO_TENSOR: Rule = Rule {
    contents: |query, value| {
        let wrapper = query.ir.defined_by::<bufferization::ToTensor>(value);
        if wrapper.is_some_and(|op| op.writable(query.ir)) {
            Contents::Defined
        } else {
            Contents::ReadOnly
        }
    },
    ..Rule::reading(|_, _| Ok(()))
};

fn allocate_result(cx: &mut Converter, op: Op, space: Option<Attr>) -> Converted {
    let (result, ty) = (cx.rw.result(op, 0), cx.rw.ty(cx.rw.result(op, 0)));
    if !cx.rw.is_used(result) {
        return cx.replace(op, &[]);
    }
    let buffer = buffer_type(ty, Layout::Identity, space.or(cx.space_for(ty)));
    let dynamic = if ty.is_static() { &[] } else { cx.rw.operand_group(op, 0) };
    let buffer = cx.allocate(buffer, &Mixed::join(ty.shape(), dynamic)).memref(cx.rw);
    cx.replace(op, &[buffer])
}

/// The globals that hold constants, by module.
#[derive(Default)]
pub(crate) struct Globals {
    names: FxHashMap<(Op, Attr), String>,
    taken: FxHashMap<Op, FxHashSet<String>>,
    /// How many globals have asked for each name.
    requests: FxHashMap<String, usize>,
}

impl Globals {
    fn name_for(
        &mut self,
        rw: &mut Rewriter,
        module: Op,
        value: Attr,
        ty: Type,
        alignment: i64,
    ) -> String {
        if let Some(name) = self.names.get(&(module, value)) {
            return name.clone();
        }
        let taken = self.taken.entry(module).or_insert_with(|| {
            rw.children(module).filter_map(|op| symbol_name(rw, op)).map(str::to_owned).collect()
        });
        let sizes: Vec<String> = ty.shape().iter().map(i64::to_string).collect();
        let stem = format!("__constant_{}x{}", sizes.join("x"), ty.element());
        let (mut name, requests) = (stem.clone(), self.requests.entry(stem.clone()).or_default());
        while !taken.insert(name.clone()) {
            name = format!("{stem}_{requests}");
            *requests += 1;
        }
        rw.scoped(|rw| {
            let body = rw.body(module);
            memref::Global::build(rw.at_start(body), &name, ty)
                .set_sym_visibility(rw, Some("private"))
                .set_initial_value(rw, Some(value))
                .set_constant(rw, true)
                .set_alignment(rw, Some(alignment).filter(|&bytes| bytes > 0));
        });
        self.names.insert((module, value), name.clone());
        name
    }
}

fn constant(cx: &mut Converter, op: Op) -> Converted {
    let value = cx.rw.attr(op, "value").unwrap_or_else(Attr::unit);
    let module = cx.rw.ancestors(op).find(|&outer| cx.rw.is::<builtin::Module>(outer));
    let module = module
        .ok_or_else(|| Diagnostic::error(cx.rw.loc, "a constant needs a module for its global"))?;
    let ty = cx.type_for(cx.rw.ty(cx.rw.result(op, 0)), Layout::Identity);
    let name = cx.globals.name_for(cx.rw, module, value, ty, cx.options.alignment);
    let buffer = memref::GetGlobal::build(cx.rw, ty, &name).result(cx.rw);
    cx.replace(op, &[buffer])
}
