//! Runs the passes of one `opt` command: those of `transforms::passes`, and those that run scripts.

use std::path::{Path, PathBuf};

use super::flags::Flags;
use tilewright_driver::Input;
use tilewright_ir::{self as ir, Attr, Diagnostic, Ir, Loc, Op, Rewriter};
use tilewright_passes::{self as passes, Outcome, PassOptions, Stage};
use tilewright_schedule::{self as schedule, Entity};

/// A pass that needs the `schedule` crate, which `transforms` cannot see.
pub struct ScriptPass {
    pub name: &'static str,
    pub summary: &'static str,
    options: &'static [&'static str],
    run: fn(&mut Runner, &mut Ir, Op, &PassOptions) -> Outcome,
}

pub static SCRIPT_PASSES: &[ScriptPass] = &[
    ScriptPass {
        name: "transform-interpreter",
        summary: "Apply the transform script of the file or of a library",
        options: &[
            "entry-point",
            "debug-payload-root-tag",
            "debug-bind-trailing-args",
            "disable-expensive-checks",
        ],
        run: interpret,
    },
    ScriptPass {
        name: "transform-preload-library",
        summary: "Read transform scripts from other files or folders",
        options: &["transform-library-paths"],
        run: preload,
    },
    ScriptPass {
        name: "test-transform-dialect-erase-schedule",
        summary: "Remove the transform scripts",
        options: &[],
        run: |_, ir, root, _| {
            schedule::erase_scripts(ir, root);
            Ok(())
        },
    },
];

fn script_pass(name: &str) -> Option<&'static ScriptPass> {
    SCRIPT_PASSES.iter().find(|pass| pass.name == name)
}

/// Whether every pass exists and takes its options, so that a slip shows before any work is done.
pub fn check(stages: &[Stage]) -> Result<(), String> {
    stages.iter().try_for_each(|stage| match stage {
        Stage::Nested { op_name, .. } if op_name != "any" && !op_name.contains('.') => {
            Err(format!("'{op_name}' is not the name of an op: write 'func.func(...)' or 'builtin.module(...)'"))
        }
        Stage::Nested { stages, .. } => check(stages),
        Stage::Pass { name, options } => match script_pass(name) {
            Some(pass) => options.check_names(name, pass.options),
            None => passes::find(name, options).map(drop),
        },
    })
}

/// The first pass that is accepted only because MLIR needs it to run a program.
pub fn first_left_to_run(stages: &[Stage]) -> Option<&str> {
    stages.iter().find_map(|stage| match stage {
        Stage::Nested { stages, .. } => first_left_to_run(stages),
        Stage::Pass { name, .. } => passes::is_left_to_run(name).then_some(name.as_str()),
    })
}

struct Runner<'a> {
    flags: &'a Flags,
    libraries: Vec<Op>,
    messages: &'a mut Vec<Diagnostic>,
}

/// Warnings and remarks go to `messages`.
pub fn run(flags: &Flags, ir: &mut Ir, module: Op, messages: &mut Vec<Diagnostic>) -> Outcome {
    let mut runner = Runner { flags, libraries: Vec::new(), messages };
    for stage in &flags.stages {
        passes::run_pipeline(
            ir,
            module,
            std::slice::from_ref(stage),
            &mut |ir, root, name, options| runner.run_pass(ir, root, name, options),
        )?;
        if !flags.skip_verification {
            let (Stage::Pass { name, .. } | Stage::Nested { op_name: name, .. }) = stage;
            ir::verify(ir, module).map_err(|error| {
                error.note(Loc::UNKNOWN, format!("the program is invalid after '{name}'"))
            })?;
        }
    }
    Ok(())
}

impl Runner<'_> {
    fn run_pass(&mut self, ir: &mut Ir, root: Op, name: &str, options: &PassOptions) -> Outcome {
        let flags = self.flags;
        let watch = flags.dumps.start(ir, root, name, &flags.print);
        let outcome = match script_pass(name) {
            Some(pass) => (pass.run)(self, ir, root, options),
            None => passes::find(name, options)
                .map_err(|message| Diagnostic::error(Loc::UNKNOWN, message))
                .and_then(|pass| (pass.run)(&mut Rewriter::new(ir), root, options)),
        };
        watch.finish(ir, outcome.is_ok());
        outcome
    }
}

fn interpret(runner: &mut Runner, ir: &mut Ir, root: Op, options: &PassOptions) -> Outcome {
    let mut libraries = runner.libraries.clone();
    let mut payload = root;
    if let Some(tag) = options.text("debug-payload-root-tag") {
        let is_tagged =
            |&op: &Op| ir.attr(op, "transform.target_tag").and_then(Attr::as_str) == Some(tag);
        payload = match ir.preorder(root).into_iter().filter(is_tagged).collect::<Vec<_>>()[..] {
            [only] => only,
            ref tagged => {
                let message = format!(
                    "expected one op with transform.target_tag = \"{tag}\", but found {}",
                    tagged.len()
                );
                return Err(Diagnostic::error(ir.loc(root), message));
            }
        };
        libraries.insert(0, root);
    }
    let entry_point = options.text("entry-point").map(str::to_string);
    let bindings = options.list("debug-bind-trailing-args").into_iter();
    let trailing_arguments =
        bindings.map(|text| entities(ir, payload, text)).collect::<Result<_, _>>()?;
    let options = schedule::Options {
        entry_point,
        trailing_arguments,
        unchecked: runner.flags.unchecked,
        ..Default::default()
    };
    schedule::apply(ir, payload, &libraries, &options, runner.messages)
}

/// `name` stands for the ops of that name, `^name` for their results, and `#1;2` for integers.
fn entities(ir: &Ir, payload: Op, text: &str) -> Result<Vec<Entity>, Diagnostic> {
    if let Some(numbers) = text.strip_prefix('#') {
        let parameter = |number: &str| {
            let wrong =
                || format!("expected integers with ';' between them after '#', not '{numbers}'");
            let number = number.parse().map_err(|_| Diagnostic::error(Loc::UNKNOWN, wrong()))?;
            Ok(Entity::Param(Attr::i64(number)))
        };
        return numbers.split(';').map(parameter).collect();
    }
    let name = text.strip_prefix('^').unwrap_or(text);
    let ops = ir.postorder(payload).into_iter().filter(|&op| ir.name(op) == name);
    Ok(match name == text {
        true => ops.map(Entity::Op).collect(),
        false => ops.flat_map(|op| ir.results(op)).copied().map(Entity::Value).collect(),
    })
}

fn preload(runner: &mut Runner, ir: &mut Ir, _: Op, options: &PassOptions) -> Outcome {
    for path in options
        .list("transform-library-paths")
        .into_iter()
        .flat_map(|path| library_files(Path::new(path)))
    {
        let library = Input::read(&path)?.parse(ir, &runner.flags.parse, &[])?;
        ir::verify(ir, library)?;
        runner.libraries.push(library);
    }
    Ok(())
}

/// The `.mlir` and `.mlirbc` files of a folder, by name, or else the path itself.
fn library_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.to_path_buf()] };
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension == "mlir" || extension == "mlirbc")
    });
    files.sort();
    files
}
