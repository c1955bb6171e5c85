//! What `opt` writes to standard error around each pass: the program, under `mlir-opt`'s headings.

use std::time::Instant;

use tilewright_ir::interfaces::symbol_name;
use tilewright_ir::{self as ir, Ir, Op, PrintOptions, nearest_name};

use super::flags::all_passes;
use crate::cli::report;

#[derive(Default)]
pub struct Dumps {
    pub before: Selection,
    pub after: Selection,
    pub only_changes: bool,
    pub only_failures: bool,
    pub whole_module: bool,
    pub times: bool,
}

/// Some passes, or all.
#[derive(Default)]
pub struct Selection {
    pub all: bool,
    names: Vec<String>,
}

impl Selection {
    pub fn add(&mut self, names: &str) -> Result<(), String> {
        for name in names.split(',') {
            if all_passes().all(|pass| pass.0 != name) {
                let nearest = nearest_name(name, all_passes().map(|pass| pass.0));
                let hint = nearest.map(|pass| format!("; did you mean '{pass}'?"));
                return Err(format!("unknown pass '{name}'{}", hint.unwrap_or_default()));
            }
            self.names.push(name.to_owned());
        }
        Ok(())
    }

    fn has(&self, pass: &str) -> bool {
        self.all || self.names.iter().any(|name| name == pass)
    }
}

/// One pass while it runs.
pub struct Watch<'a> {
    dumps: &'a Dumps,
    print: &'a PrintOptions,
    pass: &'a str,
    root: Op,
    /// The text before the pass, if only changes are wanted.
    original: Option<String>,
    start: Instant,
}

impl Dumps {
    pub fn start<'a>(
        &'a self,
        ir: &Ir,
        root: Op,
        pass: &'a str,
        print: &'a PrintOptions,
    ) -> Watch<'a> {
        let original = self.only_changes.then(|| ir::print(ir, root, &PrintOptions::default()));
        let watch = Watch { dumps: self, print, pass, root, original, start: Instant::now() };
        if self.before.has(pass) {
            watch.dump(ir, "Before", "");
        }
        Watch { start: Instant::now(), ..watch }
    }
}

impl Watch<'_> {
    pub fn finish(self, ir: &Ir, has_succeeded: bool) {
        let (dumps, time) = (self.dumps, self.start.elapsed());
        let is_wanted = dumps.after.has(self.pass);
        let is_as_before =
            |text: &String| *text == ir::print(ir, self.root, &PrintOptions::default());
        if !has_succeeded && (is_wanted || dumps.only_failures) {
            self.dump(ir, "After", " Failed");
        } else if is_wanted
            && !dumps.only_failures
            && !self.original.as_ref().is_some_and(is_as_before)
        {
            self.dump(ir, "After", "");
        }
        if dumps.times {
            report(&format!("{:10.4} s  {}", time.as_secs_f64(), self.pass));
        }
    }

    fn dump(&self, ir: &Ir, when: &str, outcome: &str) {
        let (mut shown, mut about) = (self.root, String::new());
        if self.dumps.whole_module {
            shown = ir.ancestors(shown).last().unwrap_or(shown);
            let symbol = symbol_name(ir, self.root).map(|name| format!(": @{name}"));
            about = format!(" ('{}' operation{})", ir.name(self.root), symbol.unwrap_or_default());
        }
        // A pass that has failed may leave ops that their own syntax cannot print.
        let generic = self.print.generic || ir::verify(ir, shown).is_err();
        let text = ir::print(ir, shown, &PrintOptions { generic, ..*self.print });
        let (title, pass) = (title(self.pass), self.pass);
        report(&format!(
            "// -----// IR Dump {when} {title}{outcome} ({pass}){about} //----- //\n{text}"
        ));
    }
}

/// The name of the pass's class in MLIR.
fn title(pass: &str) -> String {
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    let joined: String = pass.split('-').map(capitalized).collect();
    match pass {
        "canonicalize" => "Canonicalizer".to_owned(),
        "cse" | "sccp" => pass.to_uppercase(),
        "inline" => "Inliner".to_owned(),
        "loop-invariant-code-motion" => joined,
        "symbol-dce" => "SymbolDCE".to_owned(),
        "transform-interpreter" => "InterpreterPass".to_owned(),
        _ => joined + "Pass",
    }
}
