//! The passes of `opt` that are about functions and other symbols.

use tilewright_bufferize::{self as bufferize, OutParameters};
use tilewright_ir::interfaces::symbol_name;
use tilewright_ir::{Attr, Diagnostic, Loc, Op, Rewriter, Trait};
use tilewright_transforms::functions;

use crate::{Outcome, Pass, PassOptions, Stage, find, parse_pipeline, run_pipeline};

pub static PASSES: &[Pass] = &[
    Pass {
        name: "inline",
        summary: "Replace calls by the bodies of their functions",
        options: &["default-pipeline", "op-pipelines", "inlining-threshold", "max-iterations"],
        run: inline,
    },
    Pass {
        name: "symbol-dce",
        summary: "Erase the private functions and globals that nothing uses",
        options: &[],
        run: |rw, root, _| {
            functions::erase_dead_symbols(rw, root, |_, _| true);
            Ok(())
        },
    },
    Pass {
        name: "symbol-privatize",
        summary: "Make the symbols of a module private",
        options: &["exclude"],
        run: privatize,
    },
    Pass {
        name: "drop-equivalent-buffer-results",
        summary: "Drop the results of private functions that are their arguments",
        options: &[],
        run: |rw, root, _| {
            bufferize::drop_equivalent_results(rw, root);
            Ok(())
        },
    },
    Pass {
        name: "buffer-results-to-out-params",
        summary: "Turn the memref results of functions into parameters",
        options: &[
            "add-result-attr",
            "hoist-static-allocs",
            "hoist-dynamic-allocs",
            "modify-public-functions",
        ],
        run: |rw, root, options| {
            let is_on = |name| options.flag(name).map(|flag| flag == Some(true));
            let options = OutParameters {
                are_marked: is_on("add-result-attr")?,
                hoists_static: is_on("hoist-static-allocs")?,
                hoists_dynamic: is_on("hoist-dynamic-allocs")?,
                includes_public: is_on("modify-public-functions")?,
            };
            bufferize::results_to_out_parameters(rw, root, options)
        },
    },
];

fn inline(rw: &mut Rewriter, root: Op, options: &PassOptions) -> Outcome {
    let wrong_use = |message| Diagnostic::error(Loc::UNKNOWN, message);
    let parse =
        |name, default| parse_pipeline(options.text(name).unwrap_or(default)).map_err(wrong_use);
    let for_functions = |stage| match stage {
        Stage::Nested { op_name, stages } if op_name == "func.func" => Some(stages),
        _ => None,
    };
    let own = parse("op-pipelines", "")?.into_iter().find_map(for_functions);
    let stages = own.unwrap_or(parse("default-pipeline", "canonicalize")?);
    let mut simplify = |rw: &mut Rewriter, function| {
        run_pipeline(rw.ir_mut(), function, &stages, &mut |ir, op, name, options| {
            (find(name, options).map_err(wrong_use)?.run)(&mut Rewriter::new(ir), op, options)
        })
    };
    // A negative threshold is MLIR's way to say that there is none.
    let threshold =
        options.integer("inlining-threshold")?.and_then(|percent| percent.try_into().ok());
    functions::inline_calls(rw, root, threshold, &mut simplify)
}

fn privatize(rw: &mut Rewriter, root: Op, options: &PassOptions) -> Outcome {
    let excluded = options.list("exclude");
    for op in rw.children(root).collect::<Vec<_>>() {
        if symbol_name(rw, op).is_some_and(|name| !excluded.contains(&name))
            && !rw.has_trait(op, Trait::Unregistered)
        {
            rw.set_attr(op, "sym_visibility", Some(Attr::string("private")));
        }
    }
    Ok(())
}
