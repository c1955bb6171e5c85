//! `--verify-diagnostics`: compares what was reported with the `expected-error {{...}}` comments.
//!
//! A comment is about its own line, or the one that `@+1`, `@-1`, `@above` or `@below` names, or
//! any with `@unknown`. With `-re` after the kind, `{{...}}` inside the text is a regular expression.

use regex::Regex;

use super::flags::Strictness;

/// A message that was reported: an error, a warning, a remark, or a note under one of them.
pub struct Report {
    pub kind: &'static str,
    pub line: Option<usize>,
    pub message: String,
}

struct Expectation<'a> {
    kind: &'a str,
    comment_line: usize,
    /// `None` matches any line.
    line: Option<usize>,
    text: &'a str,
    pattern: Option<Regex>,
    met: bool,
}

/// A line, and what is wrong there.
pub type Mismatch = (usize, String);

/// Compares `reports` with the comments in `text`, whose first line has the number `first_line`.
pub fn compare(
    text: &str,
    first_line: usize,
    reports: &[Report],
    strictness: Strictness,
) -> Vec<Mismatch> {
    let mut expectations = match read(text, first_line) {
        Ok(expectations) => expectations,
        Err(mismatch) => return vec![mismatch],
    };
    let mut mismatches = Vec::new();
    for report in reports {
        let mut announced = false;
        for expectation in expectations.iter_mut().filter(|expectation| expectation.matches(report))
        {
            announced = true;
            if !std::mem::replace(&mut expectation.met, true) {
                break;
            }
        }
        // Our notes add explanations that a file written for MLIR cannot know of.
        if !announced && strictness == Strictness::All && report.kind != "note" {
            let message = format!("unexpected {}: {}", report.kind, report.message);
            mismatches.push((report.line.unwrap_or(first_line), message));
        }
    }
    mismatches.extend(expectations.iter().filter(|expectation| !expectation.met).map(|unmet| {
        (unmet.comment_line, format!("expected {} \"{}\" was not produced", unmet.kind, unmet.text))
    }));
    mismatches
}

impl Expectation<'_> {
    fn matches(&self, report: &Report) -> bool {
        self.kind == report.kind
            && (self.line.is_none() || self.line == report.line)
            && match &self.pattern {
                Some(pattern) => pattern.is_match(&report.message),
                None => report.message.contains(self.text),
            }
    }
}

fn read(text: &str, first_line: usize) -> Result<Vec<Expectation<'_>>, Mismatch> {
    let comment = Regex::new(
        r"expected-(error|note|remark|warning)(-re)? *(?:@([+-][0-9]+|above|below|unknown))? *\{\{(.*)\}\}\s*$",
    )
    .expect("the pattern is constant");
    let mut expectations: Vec<Expectation> = Vec::new();
    let (mut last_code_line, mut awaiting_code) = (first_line, Vec::<usize>::new());
    for (number, line) in (first_line..).zip(text.lines()) {
        let Some(found) = line.contains("expected-").then(|| comment.captures(line)).flatten()
        else {
            last_code_line = number;
            awaiting_code.drain(..).for_each(|index| expectations[index].line = Some(number));
            continue;
        };
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        let line = match part(3) {
            "unknown" => None,
            "above" => Some(last_code_line),
            offset => Some(number.saturating_add_signed(offset.parse().unwrap_or(0))),
        };
        awaiting_code.extend((part(3) == "below").then_some(expectations.len()));
        let pattern = (part(2) == "-re").then(|| pattern(part(4))).transpose();
        let pattern =
            pattern.map_err(|error| (number, format!("invalid regular expression: {error}")))?;
        expectations.push(Expectation {
            kind: part(1),
            comment_line: number,
            line,
            text: part(4),
            pattern,
            met: false,
        });
    }
    Ok(expectations)
}

fn pattern(mut text: &str) -> Result<Regex, regex::Error> {
    let mut pattern = String::new();
    while let Some((plain, rest)) = text.split_once("{{")
        && let Some((regex, rest)) = rest.split_once("}}")
    {
        pattern += &format!("{}({regex})", regex::escape(plain));
        text = rest;
    }
    Regex::new(&(pattern + &regex::escape(text)))
}
