//! Tensor arguments that the caller gives up, so that a call may update them where they lie.

use tilewright_ir::conventions::WRITABLE;
use tilewright_ir::dialects::func;
use tilewright_ir::{Attr, Diagnostic, Op, Rewriter};

/// Leaves `bufferization.writable` on just the parameters of `entry` that are given up, and says
/// which those are. `named` adds to those that the program marks. Without it, none is.
pub fn mark(
    rw: &mut Rewriter,
    entry: Op,
    named: Option<&[String]>,
) -> Result<Vec<bool>, Diagnostic> {
    let count = rw.arguments(rw.body(entry)).len();
    let given = rw.attr(entry, "arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let is_marked = |position: usize| {
        let mark = given.get(position).and_then(|attrs| attrs.get(WRITABLE)?.as_bool());
        mark == Some(true) && rw.ty(rw.arguments(rw.body(entry))[position]).is_tensor()
    };
    let mut donated: Vec<_> =
        (0..count).map(|position| named.is_some() && is_marked(position)).collect();
    for name in named.unwrap_or_default() {
        donated[position_of(rw, entry, name)?] = true;
    }
    if (0..count).all(|position| donated[position] == is_marked(position)) {
        return Ok(donated);
    }
    let restated = |position: usize| {
        let mut entries =
            given.get(position).and_then(|attrs| attrs.as_dict()).unwrap_or_default().to_vec();
        if donated[position] != is_marked(position) {
            entries.retain(|entry| entry.0 != WRITABLE);
            entries.extend(donated[position].then(|| (WRITABLE, Attr::bool(true))));
        }
        Attr::dict(entries)
    };
    let attrs = Attr::array((0..count).map(restated));
    rw.set_attr(entry, "arg_attrs", Some(attrs));
    Ok(donated)
}

/// `name` is that of a parameter, or its position from 0.
fn position_of(rw: &Rewriter, entry: Op, name: &str) -> Result<usize, Diagnostic> {
    let (parameters, function) = (rw.arguments(rw.body(entry)), func::Func(entry).sym_name(rw));
    let names =
        |at: usize| [rw.given_name(entry, "arg_attrs", at), rw.parameter_name(parameters[at])];
    let named = (0..parameters.len()).find(|&at| names(at).contains(&Some(name)));
    let position =
        named.or_else(|| name.parse().ok().filter(|&position| position < parameters.len()));
    let error = |problem: String| {
        Diagnostic::error(rw.loc(entry), format!("cannot donate `{name}`: {problem}"))
    };
    let Some(position) = position else {
        let help = "give the name of a parameter, or its position from 0";
        return Err(error(format!("`@{function}` has no such parameter")).help(help));
    };
    match rw.ty(parameters[position]) {
        ty if ty.is_tensor() => Ok(position),
        ty => Err(error(format!("it is no tensor, but `{ty}`"))),
    }
}
