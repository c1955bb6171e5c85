//! The part of FileCheck's language that our tests use, so that they need nothing but Rust.

use regex::Regex;
use std::collections::HashMap;
use std::ops::Range;

struct Matcher<'a> {
    output: &'a str,
    variables: HashMap<String, String>,
}

impl Matcher<'_> {
    /// Finds `pattern` within `range`, and remembers the variables that it defines.
    fn find(&mut self, pattern: &str, range: Range<usize>) -> Result<Option<Range<usize>>, String> {
        let special =
            Regex::new(r"\{\{(.*?\}*)\}\}|\[\[(\$?\w+)(?::((?:[^\[\]]|\[[^\]]*\])*))?\]\]")
                .unwrap();
        let literal = |text: &str| {
            Regex::new(r"[ \t]+").unwrap().replace_all(&regex::escape(text), r"[ \t]+").into_owned()
        };
        let (mut source, mut done, mut groups) = ("(?m)".to_owned(), 0, Vec::new());
        for part in special.captures_iter(pattern) {
            source += &literal(&pattern[done..part.get_match().start()]);
            done = part.get_match().end();
            let name = part.get(2).map_or("", |name| name.as_str());
            let defined_here = groups.iter().any(|group: &(&str, _)| group.0 == name);
            source += &match (part.get(1), part.get(3)) {
                (Some(free), _) => format!("(?:{})", free.as_str()),
                (_, None) if !defined_here => {
                    regex::escape(self.variables.get(name).ok_or(format!("{name} is not defined"))?)
                }
                (_, definition) => {
                    groups.push((name, definition.is_some()));
                    format!(
                        "(?<g{}>{})",
                        groups.len(),
                        definition.map_or(r"[\w#]+|%[\w#]+", |d| d.as_str())
                    )
                }
            };
        }
        source += &literal(&pattern[done..]);
        let regex = Regex::new(&source).map_err(|cause| cause.to_string())?;
        let mut from = range.start;
        while let Some(found) = regex
            .captures_at(&self.output[..range.end], from.min(range.end))
            .filter(|_| from <= range.end)
        {
            let mut variables = self.variables.clone();
            let consistent = groups.iter().zip(1..).all(|(&(name, defines), number)| {
                let text = &found[format!("g{number}").as_str()];
                variables.insert(name.to_owned(), text.to_owned()).as_deref() == Some(text)
                    || defines
            });
            if consistent {
                self.variables = variables;
                return Ok(Some(found.get_match().range()));
            }
            from = found.get_match().start() + 1;
        }
        Ok(None)
    }
}

/// Checks `output` against the directives of `text` that have one of the comma-separated `prefixes`.
pub fn check(text: &str, prefixes: &str, output: &str) -> Result<(), String> {
    let directive =
        format!(r"(?m)//\s*(?:{})(?:-([A-Z]+)(?:-(\d+))?)?:(.*)$", prefixes.replace(',', "|"));
    let directive = Regex::new(&directive).unwrap();
    let checks = directive.captures_iter(text).flat_map(|found| {
        let count = found.get(2).map_or(1, |count| count.as_str().parse().unwrap());
        vec![
            (found.get(1).map_or("", |kind| kind.as_str()), found.get(3).unwrap().as_str().trim());
            count
        ]
    });
    let checks: Vec<_> = checks.collect();
    if checks.is_empty() {
        return Err(format!("there is no {prefixes} line"));
    }
    let mut matcher = Matcher { output, variables: HashMap::new() };
    // Labels cut the output into sections, which are checked one by one.
    let (mut start, mut section) = (0, Vec::new());
    for (kind, pattern) in checks {
        if kind != "LABEL" {
            section.push((kind, pattern));
            continue;
        }
        let label =
            matcher.find(pattern, start..output.len())?.ok_or(format!("not found: {pattern}"))?;
        check_section(&mut matcher, &std::mem::take(&mut section), start..label.start)?;
        start = label.end;
    }
    check_section(&mut matcher, &section, start..output.len())
}

fn check_section(
    matcher: &mut Matcher,
    checks: &[(&str, &str)],
    range: Range<usize>,
) -> Result<(), String> {
    let (output, mut cursor) = (matcher.output, range.start);
    let (mut forbidden, mut unordered) = (Vec::new(), Vec::<Range<usize>>::new());
    let ensure_absent = |matcher: &mut Matcher, forbidden: &mut Vec<&str>, range: Range<usize>| {
        forbidden.drain(..).try_for_each(|pattern| match matcher.find(pattern, range.clone())? {
            Some(_) => Err(format!("found, but forbidden: {pattern}")),
            None => Ok(()),
        })
    };
    for &(kind, pattern) in checks {
        if kind != "DAG" {
            cursor = unordered.drain(..).map(|found| found.end).fold(cursor, usize::max);
        }
        if kind == "NOT" {
            forbidden.push(pattern);
            continue;
        }
        let missing = || format!("not found: {kind} {pattern}");
        let mut found = matcher.find(pattern, cursor..range.end)?.ok_or_else(missing)?;
        while let Some(taken) =
            unordered.iter().find(|taken| taken.start < found.end && found.start < taken.end)
        {
            found = matcher.find(pattern, taken.end..range.end)?.ok_or_else(missing)?;
        }
        match (kind, output[cursor..found.start].matches('\n').count()) {
            ("NEXT", 1) | ("SAME", 0) | ("" | "DAG" | "COUNT", _) => {}
            _ => return Err(format!("not on the expected line: {kind} {pattern}")),
        }
        ensure_absent(matcher, &mut forbidden, cursor..found.start)?;
        if kind == "DAG" { unordered.push(found) } else { cursor = found.end }
    }
    ensure_absent(matcher, &mut forbidden, cursor..range.end)
}
