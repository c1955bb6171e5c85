//! The text of pass pipelines and pass options: `builtin.module(func.func(cse, canonicalize{a=1}))`.

use std::str::FromStr;

use tilewright_ir::limits::MAX_NESTING;
use tilewright_ir::{Diagnostic, Loc, nearest_name};

/// One entry of a pipeline.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Pass {
        name: String,
        options: PassOptions,
    },
    /// Stages for each op of a name (or `any`) that lies directly inside the current one.
    Nested {
        op_name: String,
        stages: Vec<Stage>,
    },
}

/// Reads a comma-separated list of stages.
pub fn parse_pipeline(text: &str) -> Result<Vec<Stage>, String> {
    split_outside_brackets(text, |c| c == ',')?.into_iter().map(parse_stage).collect()
}

fn parse_stage(text: &str) -> Result<Stage, String> {
    let (name, rest) = text.split_at(text.find(['(', '{']).unwrap_or(text.len()));
    let name = name.trim().to_string();
    if let Some(inner) = enclosed(rest, '(', ')') {
        return Ok(Stage::Nested { op_name: name, stages: parse_pipeline(inner)? });
    }
    match enclosed(rest, '{', '}') {
        None if !rest.is_empty() => Err(format!("expected ',' between the passes in '{text}'")),
        options => Ok(Stage::Pass { name, options: options.unwrap_or("").parse()? }),
    }
}

fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn unquoted(text: &str) -> &str {
    let pairs = [('"', '"'), ('\'', '\''), ('{', '}')];
    pairs.iter().find_map(|&(open, close)| enclosed(text, open, close)).unwrap_or(text)
}

/// The non-empty pieces of `text` between separators that no bracket or quote encloses.
fn split_outside_brackets(text: &str, separates: fn(char) -> bool) -> Result<Vec<&str>, String> {
    let (mut pieces, mut closers, mut start) = (Vec::new(), Vec::new(), 0);
    for (at, c) in text.char_indices() {
        match c {
            _ if closers.last() == Some(&c) => drop(closers.pop()),
            _ if matches!(closers.last(), Some('"' | '\'')) => {}
            '(' => closers.push(')'),
            '{' => closers.push('}'),
            '"' | '\'' => closers.push(c),
            ')' | '}' => return Err(format!("unbalanced '{c}' in '{text}'")),
            _ if closers.is_empty() && separates(c) => {
                pieces.push(text[start..at].trim());
                start = at + c.len_utf8();
            }
            _ => {}
        }
        if closers.len() > MAX_NESTING {
            return Err(format!("the pipeline is nested more than {MAX_NESTING} deep"));
        }
    }
    if let Some(closer) = closers.last() {
        return Err(format!("missing '{closer}' in '{text}'"));
    }
    pieces.push(text[start..].trim());
    pieces.retain(|piece| !piece.is_empty());
    Ok(pieces)
}

/// The `name=value` pairs given to one pass. A name alone has the empty value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PassOptions(pub Vec<(String, String)>);

impl FromStr for PassOptions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pair = |piece: &str| {
            let (name, value) = piece.split_once('=').unwrap_or((piece, ""));
            (name.to_string(), unquoted(value).to_string())
        };
        Ok(Self(split_outside_brackets(text, char::is_whitespace)?.into_iter().map(pair).collect()))
    }
}

impl PassOptions {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The items of a comma-separated value.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.text(name).unwrap_or("").split(',').filter(|item| !item.is_empty()).collect()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Diagnostic> {
        self.read(name, |value| parse_flag(name, value))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>, Diagnostic> {
        self.read(name, |value| {
            value.parse().map_err(|_| format!("'{name}' takes an integer, not '{value}'"))
        })
    }

    pub fn integers(&self, name: &str) -> Result<Vec<i64>, Diagnostic> {
        let read = |item: &str| {
            let message = || format!("'{name}' takes integers, not '{item}'");
            item.trim().parse().map_err(|_| Diagnostic::error(Loc::UNKNOWN, message()))
        };
        self.list(name).into_iter().map(read).collect()
    }

    /// The value of an option that takes one of some words.
    pub fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Diagnostic> {
        let words = || choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
        self.read(name, |value| {
            let found = choices.iter().find(|choice| choice.0 == value).map(|choice| choice.1);
            found.ok_or_else(|| format!("'{name}' takes one of {}, not '{value}'", words()))
        })
    }

    fn read<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Diagnostic> {
        self.text(name)
            .map(parse)
            .transpose()
            .map_err(|message| Diagnostic::error(Loc::UNKNOWN, message))
    }

    /// Whether all options are among the `known` ones of `pass`.
    pub fn check_names(&self, pass: &str, known: &[&str]) -> Result<(), String> {
        let Some((name, _)) = self.0.iter().find(|entry| !known.contains(&entry.0.as_str())) else {
            return Ok(());
        };
        Err(match nearest_name(name, known.iter().copied()) {
            Some(nearest) => {
                format!("the pass '{pass}' has no option '{name}'; did you mean '{nearest}'?")
            }
            None if known.is_empty() => {
                format!("the pass '{pass}' takes no options, but got '{name}'")
            }
            None => {
                format!("the pass '{pass}' has no option '{name}'; it takes {}", known.join(", "))
            }
        })
    }
}

/// Reads the value of a switch, where no value means true.
pub fn parse_flag(name: &str, value: &str) -> Result<bool, String> {
    match value {
        "" | "1" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(format!("'{name}' takes true or false, not '{value}'")),
    }
}
