//! Errors, warnings and remarks, and how they look.

use crate::{Loc, Sources};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt::Write;

/// How much of a long line, such as a constant in hex, an excerpt shows on each side.
const EXCERPT_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Remark,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub loc: Loc,
    pub message: String,
    /// Other places that matter, each with why. One with an unknown place is plain text.
    pub notes: Vec<(Loc, String)>,
    /// What the user can do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, loc: Loc, message: impl Into<String>) -> Self {
        Self { severity, loc, message: message.into(), notes: Vec::new(), help: None }
    }

    pub fn error(loc: Loc, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, loc, message)
    }

    pub fn warning(loc: Loc, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, loc, message)
    }

    pub fn remark(loc: Loc, message: impl Into<String>) -> Self {
        Self::new(Severity::Remark, loc, message)
    }

    #[must_use]
    pub fn note(mut self, loc: Loc, message: impl Into<String>) -> Self {
        self.notes.push((loc, message.into()));
        self
    }

    #[must_use]
    pub fn help(mut self, fix: impl Into<String>) -> Self {
        self.help = Some(fix.into());
        self
    }

    /// `file:line:column: error: message`, then the excerpts, the notes and the fix.
    pub fn render(&self, sources: &Sources) -> String {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Remark => "remark",
        };
        let mut text = String::new();
        render_entry(&mut text, sources, self.loc, severity, &self.message);
        for (loc, note) in &self.notes {
            render_entry(&mut text, sources, *loc, "note", note);
        }
        if let Some(help) = &self.help {
            render_entry(&mut text, sources, Loc::UNKNOWN, "help", help);
        }
        text
    }
}

fn render_entry(out: &mut String, sources: &Sources, loc: Loc, kind: &str, message: &str) {
    let Some((name, line, column)) = sources.line_and_column(loc) else {
        let _ = writeln!(out, "{kind}: {message}");
        return;
    };
    let _ = writeln!(out, "{name}:{line}:{column}: {kind}: {message}");
    let Some((source, offset)) = sources.find(loc) else { return };
    let text = &source.text;
    let start = text.ceil_char_boundary(offset - (column - 1).min(EXCERPT_BYTES));
    let after = &text[offset..text.floor_char_boundary(offset + EXCERPT_BYTES)];
    let after = after.lines().next().unwrap_or_default();
    let is_word = |c: char| c.is_alphanumeric() || "_.%@#!^\"".contains(c);
    let word = after.find(|c| !is_word(c)).unwrap_or(after.len());
    let marked = offset - start..offset - start + word;
    let snippet = Snippet::source(&text[start..offset + after.len()])
        .line_start(line)
        .annotation(AnnotationKind::Primary.span(marked));
    let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
    let _ = writeln!(out, "{excerpt}");
}
