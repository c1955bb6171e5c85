//! The report as one page, which loads nothing. Without its script it shows all steps in turn.

use super::history::{self, Entry, MAX_STEPS};
use super::html::{escape, prose};
use super::measure::{self, Stopwatch, Timing};
use super::nest::Nest;
use super::{Explanation, assembly, bytes_text, roofline, tiles};
use std::time::Instant;
use tilewright_driver::{Emit, Error};
use tilewright_runtime::Array;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn write(explanation: &Explanation, arguments: &[Array]) -> Result<String, Error> {
    let Explanation { replay, options, machine, scheduled, .. } = explanation;
    let stopwatch = Stopwatch { replay, options, machine, arguments, started: Instant::now() };
    // The final program goes first, so that it is never the one for which no time is left.
    let timing = stopwatch.try_time(scheduled)?;
    let (entries, count) = history::record(explanation, &stopwatch, &timing)?;
    let flops = replay.signature.flops(arguments);

    let file = scheduled
        .ir
        .sources
        .line_and_column(scheduled.ir.loc(scheduled.module))
        .map_or("", |place| place.0);
    let title = escape(&format!("@{} in {file}", replay.signature.name));
    let mut facts = vec![format!("<b>{}</b> a call", escape(&time_text(&timing)))];
    facts.extend(
        flops
            .zip(timing.as_ref().ok())
            .map(|(flops, time)| format!("<b>{:.1}</b> GFLOP/s", flops / time / 1e9)),
    );
    if let (Ok(before), Ok(after), 1..) = (&entries[0].timing, &timing, count) {
        facts.push(format!("<b>{}×</b> the speed without a schedule", ratio_text(before / after)));
    }
    facts.push(format!(
        "{} thread(s), {} vector registers of {} bytes",
        machine.threads, machine.vector_registers, machine.vector_bytes
    ));
    let omitted = if count > MAX_STEPS {
        format!("<p>These are the first {MAX_STEPS} of {count} steps.</p>")
    } else {
        String::new()
    };
    let panels: String =
        (0..entries.len()).map(|number| panel(explanation, &entries, number)).collect();
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title}</title>
<style>{style}</style>
<header><h1>{title}</h1><p class="facts"><span>{facts}</span></p></header>
<main>
<section id="findings"><h2>What remains slow</h2>{findings}</section>
<section id="steps"><h2>The schedule, step by step</h2>{omitted}<div class="columns">
<nav><div role="tablist" aria-orientation="vertical" aria-label="Steps">{tabs}</div>
<p class="dim">Each bar is the time of a call after that step, on a logarithmic scale. The arrow keys move between steps.</p></nav>
<div>{panels}</div></div></section>
<div class="halves">
<section id="roofline"><h2>Against this machine's peaks</h2>{roofline}</section>
<section id="assembly"><h2>The hot loop</h2>{assembly}</section>
</div>
</main>
<script>{script}</script>
</html>
"#,
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        facts = facts.join("</span><span>"),
        findings = findings(explanation),
        tabs = tabs(&entries),
        roofline = peaks(explanation, arguments, &entries, &timing),
        assembly = hot_loop(explanation),
    ))
}

fn time_text(timing: &Timing) -> String {
    let Ok(seconds) = *timing else { return "not timed".to_owned() };
    let (value, unit) = [(seconds, "s"), (seconds * 1e3, "ms")]
        .into_iter()
        .find(|entry| entry.0 >= 1.0)
        .unwrap_or((seconds * 1e6, "µs"));
    format!("{} {unit}", ratio_text(value))
}

/// With two or three digits.
fn ratio_text(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 20.0) + usize::from(value < 1.0))
}

fn findings(explanation: &Explanation) -> String {
    let item = |finding: &super::Finding| {
        let (kind, place) = (finding.kind.name(), escape(&finding.place));
        format!(
            "<li><b>{kind}</b> <span class=\"dim\">{place}</span><br>{}<br><b>Fix:</b> {}</li>",
            prose(&finding.message),
            prose(&finding.fix)
        )
    };
    match explanation.findings.iter().map(item).collect::<String>() {
        items if items.is_empty() => "<p>Nothing was found.</p>".to_owned(),
        items => format!("<ol>{items}</ol>"),
    }
}

fn tabs(entries: &[Entry]) -> String {
    let times = entries.iter().filter_map(|entry| entry.timing.as_ref().ok()).map(|time| time.ln());
    let (least, most) =
        (times.clone().fold(f64::MAX, f64::min) - 1.0, times.fold(f64::MIN, f64::max));
    let tab = |(number, entry): (usize, &Entry)| {
        let changes = !entry.difference.is_empty();
        let width =
            entry.timing.as_ref().map_or(0.0, |time| 100.0 * (time.ln() - least) / (most - least));
        let time = format!(
            "<span class=\"time\">{}</span><span class=\"bar\" style=\"width:{width:.0}%\"></span>",
            time_text(&entry.timing)
        );
        format!(
            "<button role=\"tab\" id=\"tab{number}\" aria-controls=\"step{number}\" class=\"{}\"><span class=\"dim\">{number}</span><span>{}</span>{}</button>",
            if changes { "changes" } else { "looks" },
            escape(&entry.title),
            if changes { &time } else { "" }
        )
    };
    entries.iter().enumerate().map(tab).collect()
}

/// Text that may be wider than the page, so that the keyboard must be able to scroll it.
fn listing(class: &str, markup: &str) -> String {
    format!("<pre class=\"{class}\" tabindex=\"0\">{markup}</pre>")
}

fn panel(explanation: &Explanation, entries: &[Entry], number: usize) -> String {
    let entry = &entries[number];
    let effect = match (&entry.timing, number.checked_sub(1).map(|before| &entries[before].timing))
    {
        _ if entry.difference.is_empty() => "This step leaves the program as it is.".to_owned(),
        (Err(why), _) => format!("Not timed: {why}."),
        (after, Some(before @ Ok(_))) => format!(
            "A call took {} before this step, and takes {} after it.",
            time_text(before),
            time_text(after)
        ),
        (after, _) => format!("A call takes {}.", time_text(after)),
    };
    let heading =
        if number == 0 { entry.title.clone() } else { format!("Step {number}: {}", entry.title) };
    let mut markup = format!(
        "<article role=\"tabpanel\" id=\"step{number}\" aria-labelledby=\"tab{number}\"><h3>{}</h3>",
        escape(&heading)
    );
    if number > 0 {
        markup += &listing("statement", &escape(&entry.statement));
    }
    markup += &format!("<p>{}</p>", prose(&effect));
    if let Some(tiling) = entry.tiling.as_ref().filter(|_| !entry.difference.is_empty()) {
        markup += &format!(
            "<h4>The tiles of <code>{}</code></h4><p class=\"dim\">The box holds every point of the op's loops. \
             <span class=\"key tile\"></span> is one tile, and beside the box the data that it touches. \
             <span class=\"key shared\"></span> is data that every tile uses again. Each row zooms in on the tile above.</p>{}",
            escape(tiling.name),
            tiles::picture(tiling, &explanation.machine, number)
        );
    }
    if !entry.difference.is_empty() {
        markup += &format!("<h4>The loops</h4>{}", listing("outline", &escape(&entry.outline)));
    }
    if !entry.handles.is_empty() {
        let row = |(name, is_result, listed): &(String, bool, Vec<String>)| {
            let listed = if listed.is_empty() {
                "nothing".to_owned()
            } else {
                listed.iter().map(|text| escape(text)).collect::<Vec<_>>().join("<br>")
            };
            format!(
                "<tr><td class=\"dim\">{}<th scope=\"row\"><code>{}</code><td>{listed}",
                if *is_result { "gives" } else { "takes" },
                escape(name)
            )
        };
        markup += &format!(
            "<h4>The handles</h4><table>{}</table>",
            entry.handles.iter().map(row).collect::<String>()
        );
    }
    if !entry.difference.is_empty() {
        let line = |(mark, text): &(char, String)| {
            let tag = match mark {
                '+' => "ins",
                '-' => "del",
                _ => "span",
            };
            format!("<{tag}>{mark} {}</{tag}>", escape(text))
        };
        let lines: String = entry.difference.iter().map(line).collect();
        markup += &format!(
            "<h4>{}</h4>{}",
            if number == 0 { "The IR" } else { "What changed in the IR" },
            listing("difference", &lines)
        );
    }
    markup + "</article>\n"
}

fn peaks(
    explanation: &Explanation,
    arguments: &[Array],
    entries: &[Entry],
    timing: &Timing,
) -> String {
    let signature = &explanation.replay.signature;
    let measured = timing.clone().and_then(|time| {
        measure::peaks(&explanation.options, &explanation.machine)
            .map(|peaks| (time, peaks))
            .map_err(|error| error.to_string())
    });
    let (time, peaks) = match measured {
        Ok(measured) => measured,
        Err(why) => return format!("<p>Not measured: {}.</p>", prose(&why)),
    };
    let results = signature
        .results
        .iter()
        .filter_map(|ty| Some(ty.element_count()? as f64 * ty.element().bytes()? as f64));
    let bytes =
        (arguments.iter().map(|array| array.bytes().len() as f64).chain(results).sum::<f64>())
            .max(1.0);
    let Some(flops) = signature.flops(arguments) else {
        return format!(
            "<p>No floating-point operations could be counted, so there is no roofline. The arguments and results, {}, \
             pass at {:.1} GB/s, where a plain copy reaches {:.1} GB/s.</p>",
            bytes_text(bytes),
            bytes / time / 1e9,
            peaks.bytes / 1e9
        );
    };
    let earlier = entries.iter().enumerate().filter(|entry| !entry.1.difference.is_empty());
    let earlier = earlier.filter_map(|(number, entry)| {
        let label = if number == 0 { "no schedule".to_owned() } else { format!("step {number}") };
        Some((label, flops / entry.timing.as_ref().ok()?))
    });
    let points: Vec<_> = [("final".to_owned(), flops / time)].into_iter().chain(earlier).collect();
    let (limit, roof) = match flops / bytes * peaks.bytes {
        memory if memory < peaks.flops => ("memory", memory),
        _ => ("arithmetic", peaks.flops),
    };
    let excuse = match limit {
        _ if flops / time <= roof => "",
        "memory" => " This kernel passes the line, as it can where its data stays in a cache.",
        _ => {
            " This kernel passes the line, as it can with fewer operations than were counted, or on a busy machine."
        }
    };
    format!(
        "<p>The kernel reaches <b>{:.0}%</b> of its roof, which {limit} sets. Both peaks were measured just now, on the same threads: \
         f32 multiply-adds in registers, and a copy far larger than the caches.{excuse}</p>{}",
        100.0 * flops / time / roof,
        roofline::picture(&peaks, flops / bytes, &points)
    )
}

fn hot_loop(explanation: &Explanation) -> String {
    let Explanation { replay, options, machine, scheduled, lowered, origins, .. } = explanation;
    let Some(looped) = assembly::hot_loop(&mut Nest::of(lowered, machine)) else {
        return "<p>The program has no loop.</p>".to_owned();
    };
    let text = match replay.build(scheduled, options, Emit::Asm) {
        Ok(text) => text,
        Err(error) => return listing("", &escape(&error.to_string())),
    };
    let Some(excerpt) = assembly::excerpt(&lowered.ir, looped, &String::from_utf8_lossy(&text))
    else {
        return "<p>LLVM has left no loop in the assembly.</p>".to_owned();
    };
    let (name, count) = (
        origins.name(&lowered.ir, looped),
        excerpt.lines().filter(|line| !line.ends_with(':')).count(),
    );
    format!(
        "<p>The innermost loop of <code>{}</code>: {count} instructions.</p>{}",
        escape(name),
        listing("", &escape(&excerpt))
    )
}
