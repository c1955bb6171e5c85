//! What each step of a schedule did: to the text, to its handles, to the tiles and to the time.

use super::measure::{Stopwatch, Timing};
use super::sources::{self, line, written_name};
use super::tiling::Tiling;
use super::{Explanation, as_it_runs, outline};
use similar::{Algorithm, DiffTag};
use tilewright_driver::{Entity, Error, Stage, Step};
use tilewright_ir::{Ir, PrintOptions};

/// Later steps are left out of the page.
pub const MAX_STEPS: usize = 300;
const MAX_DIFFERENCE_LINES: usize = 300;
const CONTEXT_LINES: usize = 2;
const MAX_ENTITIES: usize = 6;

pub struct Entry {
    pub title: String,
    pub statement: String,
    /// Each handle's name, whether the step gives it, and what it lists.
    pub handles: Vec<(String, bool, Vec<String>)>,
    /// Lines with their marks: `+`, `-`, a blank, or `…` for a gap. Empty if nothing changed.
    pub difference: Vec<(char, String)>,
    /// The rest is that of the last step that changed something.
    pub outline: String,
    pub tiling: Option<Tiling>,
    pub timing: Timing,
}

/// The program before its schedule and after each step, and how many steps there are.
pub fn record(
    explanation: &Explanation,
    stopwatch: &Stopwatch,
    last_timing: &Timing,
) -> Result<(Vec<Entry>, usize), Error> {
    let Explanation { replay, origins, options, machine, scheduled, .. } = explanation;
    let (start, last_text) = (&origins.start, text_of(scheduled));
    let time = |stage: &Stage, text: &str| {
        if text == last_text { last_timing.clone() } else { stopwatch.time(stage) }
    };
    let (mut text, plain) = (text_of(start), as_it_runs(start, replay, options));
    let mut entries = vec![Entry {
        title: "Before the schedule".to_owned(),
        statement: String::new(),
        handles: Vec::new(),
        difference: text
            .lines()
            .take(MAX_DIFFERENCE_LINES)
            .map(|line| (' ', line.to_owned()))
            .collect(),
        outline: outline::write(&plain, origins, machine),
        tiling: Tiling::start(&plain, origins, machine),
        timing: time(start, &text),
    }];
    let mut count = 0;
    let mut observe = |step: &Step| {
        count += 1;
        let Some(previous) = entries.last().filter(|_| count <= MAX_STEPS) else { return };
        let (stage, name) = (Stage::after(step), step.ir.name(step.op));
        let new = text_of(&stage);
        let mut entry = Entry {
            title: name
                .trim_start_matches("transform.")
                .trim_start_matches("structured.")
                .to_owned(),
            statement: sources::statement(step.ir, step.op),
            handles: handles(step),
            difference: Vec::new(),
            outline: previous.outline.clone(),
            tiling: previous.tiling.clone(),
            timing: previous.timing.clone(),
        };
        // What does not verify yet is only shown as text.
        if new != text {
            (entry.difference, entry.timing) = (difference(&text, &new), time(&stage, &new));
            if replay.entry(&stage).is_ok() {
                let stage = as_it_runs(&stage, replay, options);
                entry.outline = outline::write(&stage, origins, machine);
                entry
                    .tiling
                    .iter_mut()
                    .for_each(|tiling| tiling.follow(&stage, origins, machine, count));
            }
            text = new;
        }
        entries.push(entry);
    };
    replay.run(&mut observe, &mut |_| ())?;
    Ok((entries, count))
}

fn text_of(stage: &Stage) -> String {
    let generic = tilewright_ir::verify(&stage.ir, stage.module).is_err();
    let options = PrintOptions {
        generic,
        local_scope: true,
        elide_constants_above: Some(16),
        ..PrintOptions::default()
    };
    tilewright_ir::print(&stage.ir, stage.module, &options)
}

/// Lines count as equal if only their indentation and the numbers of their values differ.
fn difference(old: &str, new: &str) -> Vec<(char, String)> {
    let essence = |line: &&str| {
        let mut parts = line.trim().split('%');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |all, part| {
            all + "%" + part.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
        })
    };
    let [old, new]: [Vec<&str>; 2] = [old, new].map(|text| text.lines().collect());
    let [before, after]: [Vec<String>; 2] =
        [&old, &new].map(|lines| lines.iter().map(essence).collect());
    let mut edits = similar::capture_diff_slices(Algorithm::Patience, &before, &after);
    if edits.iter().all(|edit| edit.tag() == DiffTag::Equal) {
        edits = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
    }
    let mut lines = Vec::new();
    for group in similar::group_diff_ops(edits, CONTEXT_LINES) {
        lines.extend((!lines.is_empty()).then(|| ('…', String::new())));
        for (tag, removed, added) in group.iter().map(|edit| edit.as_tag_tuple()) {
            let is_kept = tag == DiffTag::Equal;
            lines.extend(
                old[removed].iter().filter(|_| !is_kept).map(|&line| ('-', line.to_owned())),
            );
            lines.extend(
                new[added].iter().map(|&line| (if is_kept { ' ' } else { '+' }, line.to_owned())),
            );
        }
    }
    if lines.len() > MAX_DIFFERENCE_LINES {
        let rest = format!("{} more lines", lines.len() - MAX_DIFFERENCE_LINES);
        lines.splice(MAX_DIFFERENCE_LINES.., [('…', rest)]);
    }
    lines
}

fn handles(step: &Step) -> Vec<(String, bool, Vec<String>)> {
    let ir = step.ir;
    let taken = ir.operands(step.op).iter().map(|&handle| (handle, false));
    let all = taken.chain(ir.results(step.op).iter().map(|&handle| (handle, true)));
    let each = all.enumerate().map(|(position, (handle, is_result))| {
        let entities = step.entities(handle);
        let mut listed: Vec<String> =
            entities.iter().take(MAX_ENTITIES).map(|entity| describe(ir, entity)).collect();
        listed.extend(
            (entities.len() > MAX_ENTITIES)
                .then(|| format!("and {} more", entities.len() - MAX_ENTITIES)),
        );
        (written_name(ir, handle).unwrap_or_else(|| format!("#{position}")), is_result, listed)
    });
    each.collect()
}

fn describe(ir: &Ir, entity: &Entity) -> String {
    match *entity {
        Entity::Op(op) if ir.is_erased(op) => format!("{}, which this step replaced", ir.name(op)),
        Entity::Op(op) => {
            let ty = ir
                .results(op)
                .first()
                .map_or(String::new(), |&value| format!(" : {}", ir.ty(value)));
            format!("{}{ty}, from line {}", ir.name(op), line(ir, ir.loc(op)))
        }
        Entity::Value(value) => format!("a value of {}", ir.ty(value)),
        Entity::Param(attr) => attr.to_string(),
    }
}
