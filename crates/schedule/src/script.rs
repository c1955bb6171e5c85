//! Finding scripts, and the sequences that they name.

use tilewright_autoschedule::FORMAT;
use tilewright_ir::dialects::{builtin, transform};
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter, Trait};

const MAIN: &str = "__transform_main";

/// The ops of the transform dialect that stand directly in `root` or in a module within it.
fn top_level(ir: &Ir, root: Op) -> Vec<Op> {
    let found = |op| match ir.kind(op).dialect() {
        "transform" => vec![op],
        _ if ir.is::<builtin::Module>(op) => top_level(ir, op),
        _ => Vec::new(),
    };
    ir.children(root).flat_map(found).collect()
}

fn is_definition_of(ir: &Ir, op: Op, name: &str) -> bool {
    ir.view::<transform::NamedSequence>(op).is_some_and(|sequence| {
        sequence.sym_name(ir) == name && ir.entry_block(sequence.body(ir)).is_some()
    })
}

fn stands_alone(ir: &Ir, op: Op) -> bool {
    ir.has_trait(op, Trait::MayBeTopLevel) && ir.operands(op).is_empty()
}

/// Whether `root` holds a script that runs without being named.
pub fn has_script(ir: &Ir, root: Op) -> bool {
    top_level(ir, root).into_iter().any(|op| is_definition_of(ir, op, MAIN) || stands_alone(ir, op))
}

/// Removes all scripts from `root`, and the modules that held nothing else.
pub fn erase_scripts(ir: &mut Ir, root: Op) {
    let mut rw = Rewriter::new(ir);
    for script in top_level(&rw, root) {
        let module = rw.parent_op(script);
        rw.erase(script);
        if let Some(module) = module.filter(|&op| op != root && rw.children(op).next().is_none()) {
            rw.erase(module);
        }
    }
}

pub(crate) fn find_entry(
    ir: &Ir,
    payload: Op,
    libraries: &[Op],
    name: Option<&str>,
) -> Result<Op, Diagnostic> {
    let roots = std::iter::once(&payload).chain(libraries);
    let scripts: Vec<_> = roots.flat_map(|&root| top_level(ir, root)).collect();
    let wanted = name.unwrap_or(MAIN);
    if let Some(&entry) = scripts.iter().find(|&&op| is_definition_of(ir, op, wanted)) {
        return Ok(entry);
    }
    let mut bare = scripts.iter().filter(|&&op| name.is_none() && stands_alone(ir, op));
    match (bare.next(), bare.next()) {
        (Some(&entry), None) => Ok(entry),
        (Some(&first), Some(&second)) => {
            Err(Diagnostic::error(ir.loc(second), "there is more than one top-level script")
                .note(ir.loc(first), "this is the first")
                .help("merge them, or make them named sequences and choose an entry point"))
        }
        (None, _) => {
            let sequences =
                scripts.iter().filter_map(|&op| ir.view::<transform::NamedSequence>(op));
            let names: Vec<_> = sequences.map(|found| format!("@{}", found.sym_name(ir))).collect();
            let message = format!("could not find a nested named sequence with name: {wanted}");
            Err(Diagnostic::error(ir.loc(payload), message).help(if names.is_empty() {
                format!("add a `transform.named_sequence @{wanted}`")
            } else {
                format!("the named sequences are {}", names.join(", "))
            }))
        }
    }
}

/// Refuses a script that a later release wrote, since its steps may mean something else.
pub(crate) fn check_format(ir: &Ir, entry: Op) -> Result<(), Diagnostic> {
    let Some(format) = ir.ancestors(entry).find_map(|op| ir.attr(op, "tw.format")) else {
        return Ok(());
    };
    if format.as_int().is_some_and(|format| (1..=FORMAT).contains(&format)) {
        return Ok(());
    }
    let message =
        format!("this script has the format {format}, and the newest that is known is {FORMAT}");
    Err(Diagnostic::error(ir.loc(entry), message)
        .help("upgrade Tilewright, or tune the program again"))
}

/// The sequence that `step` means by `name`: the nearest with a body, or else a library's.
pub(crate) fn find_sequence(ir: &Ir, step: Op, name: &str, libraries: &[Op]) -> Option<Op> {
    let modules = ir.ancestors(step).filter(|&op| ir.is::<builtin::Module>(op));
    let nearby = modules.flat_map(|module| ir.children(module));
    let preloaded = libraries.iter().flat_map(|&library| top_level(ir, library));
    nearby.chain(preloaded).find(|&op| is_definition_of(ir, op, name))
}
