//! Reviews every layout in a file, without parsing its ops.

use super::{Chip, rendered};
use crate::Error;
use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use tilewright_driver::Input;
use tilewright_ir::dialects::tt;
use tilewright_ir::{Diagnostic, Ir, Severity, Source, Sources};
use tilewright_runtime::jobs::with_deep_stack;

/// The most findings that are spelled out.
const MAX_FINDINGS: usize = 1000;

/// One thing that is wrong with a type. It is displayed as a diagnostic, with its excerpt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Whether the layout is illegal. Otherwise it wastes memory, or is doubtful.
    pub is_error: bool,
    /// Where the type is first used, counted from 1.
    pub line: usize,
    /// What is wrong, with the numbers.
    pub message: String,
    /// A better grid, or another fix.
    pub help: Option<String>,
    text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What [`check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// How many distinct types with a layout there are.
    pub types: usize,
    /// How many findings are errors.
    pub errors: usize,
    /// How many are not.
    pub warnings: usize,
    /// The first thousand, in the order of the text.
    pub findings: Vec<Finding>,
}

/// Looks for illegal shards, inconsistent memrefs and padding blow-ups in MLIR text. Its ops may be
/// of any dialect and in any syntax.
pub fn check(text: &str, chip: Chip) -> Result<Report, Error> {
    check_source(Source::new("<program>", text), chip)
}

/// As [`check`], for a file of text or bytecode.
pub fn check_file(path: impl AsRef<Path>, chip: Chip) -> Result<Report, Error> {
    let path = path.as_ref();
    let source = with_deep_stack(|| Input::read(path)?.into_outline()).map_err(Error::of)?;
    check_source(source.map_err(|failure| rendered(&failure, &Sources::default()))?, chip)
}

fn check_source(source: Source, chip: Chip) -> Result<Report, Error> {
    let mut ir = Ir::new();
    let surveyed =
        with_deep_stack(|| tilewright_ir::survey_types(&mut ir, source)).map_err(Error::of)?;
    let (mut seen, mut unread, mut all) = (HashSet::new(), HashSet::new(), Vec::new());
    for entry in surveyed.map_err(|failure| rendered(&failure, &ir.sources))? {
        match entry {
            Err(failure) => all.extend(unread.insert(failure.message.clone()).then_some(failure)),
            Ok((loc, ty)) if tt::mentions(ty) && ty.is_shaped() && seen.insert(ty) => {
                all.extend(tt::review(ty, chip.model()).into_iter().map(|problem| {
                    let severity =
                        if problem.is_error { Severity::Error } else { Severity::Warning };
                    Diagnostic {
                        help: problem.fix,
                        ..Diagnostic::new(severity, loc, problem.message)
                    }
                }));
            }
            Ok(_) => {}
        }
    }
    let errors = all.iter().filter(|found| found.severity == Severity::Error).count();
    let finding = |found: &Diagnostic| Finding {
        is_error: found.severity == Severity::Error,
        line: ir.sources.line_and_column(found.loc).map_or(0, |place| place.1),
        message: found.message.clone(),
        help: found.help.clone(),
        text: found.render(&ir.sources).trim_end().to_owned(),
    };
    let findings = all.iter().take(MAX_FINDINGS).map(finding).collect();
    Ok(Report { types: seen.len(), errors, warnings: all.len() - errors, findings })
}
