//! The globals of the `ml_program` dialect. torch-mlir keeps the seed of random numbers in one.

use crate::define::fields::*;
use crate::interfaces::SymbolTables;
use crate::syntax::Custom;
use crate::verify::Verdict;
use crate::{Attr, Ir, Op};

ops! {
    /// A named value, which keeps what was last stored in it if it is mutable.
    Global = "ml_program.global" {
        attrs { sym_name: SymbolName, ty as "type": TypeAttr }
        options { value: AnyAttr, sym_visibility: Str }
        flags { is_mutable }
        traits [DefinesSymbol]
        with { custom: &GLOBAL, verify: has_value_or_changes }
    }

    /// What a global holds now.
    GlobalLoad = "ml_program.global_load" {
        attrs { global: Symbol }
        results { result: One(ANY) }
        with { format: "$global `:` type($result) attr-dict", verify_references: access }
    }

    /// The value of a global that is not mutable.
    GlobalLoadConst = "ml_program.global_load_const" {
        attrs { global: Symbol }
        results { result: One(ANY) }
        traits [Pure]
        with { format: "$global `:` type($result) attr-dict", verify_references: access }
    }

    /// Replaces what a mutable global holds.
    GlobalStore = "ml_program.global_store" {
        operands { value: One(ANY) }
        attrs { global: Symbol }
        with { format: "$global `=` $value `:` type($value) attr-dict", verify_references: access }
    }
}

/// `private mutable @name(value) : type`.
static GLOBAL: Custom = Custom {
    parse: |p, new| {
        let visibility = ["public", "private", "nested"].into_iter().find(|word| p.eat(word));
        let visibility =
            visibility.ok_or_else(|| p.expected("'public', 'private', or 'nested'"))?;
        new.set_attr("sym_visibility", Some(Attr::string(visibility)));
        new.set_attr("is_mutable", p.eat("mutable").then(Attr::unit));
        new.set_attr("sym_name", Some(Attr::string(p.symbol_name()?)));
        if p.sees("(") {
            new.set_attr("value", Some(p.within("()", |p| p.attr())?));
        }
        new.set_attr("type", Some(Attr::of_type(p.colon_type()?)));
        p.attr_dict(new)
    },
    print: |p, op| {
        let (ir, global) = (p.ir, Global(op));
        p.put(" ").put(global.sym_visibility(ir).unwrap_or("public"));
        p.put(if global.is_mutable(ir) { " mutable @" } else { " @" });
        p.word_or_string(global.sym_name(ir));
        if let Some(value) = global.value(ir) {
            p.put("(").attr(value).put(")");
        }
        p.put(" : ").attr(Attr::of_type(global.ty(ir)));
        p.attr_dict(op, &["sym_name", "type", "value", "sym_visibility", "is_mutable"]);
    },
};

fn has_value_or_changes(ir: &Ir, op: Op) -> Verdict {
    let global = Global(op);
    ensure!(
        global.is_mutable(ir) || global.value(ir).is_some(),
        "immutable global must have an initial value"
    );
    Ok(())
}

fn access(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    let name = ir.attr(op, "global").expect("a required attribute");
    let Some(global) = symbols.resolve(ir, op, name).and_then(|found| ir.view::<Global>(found))
    else {
        return Err(fault!("undefined global: @{}", name.as_symbol().unwrap_or_default()));
    };
    let (name, is_mutable) = (global.sym_name(ir), global.is_mutable(ir));
    ensure!(is_mutable || !ir.is::<GlobalStore>(op), "cannot store to an immutable global @{name}");
    ensure!(
        !is_mutable || !ir.is::<GlobalLoadConst>(op),
        "cannot load as const from mutable global @{name}"
    );
    let ty = ir.ty([ir.operands(op), ir.results(op)].concat()[0]);
    ensure!(ty == global.ty(ir), "accesses a global typed '{}' as '{ty}'", global.ty(ir));
    Ok(())
}
