//! Markup. Every piece of text passes through [`escape`] on its way in.

use std::fmt::Write;

pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => drop(write!(safe, "&#{};", u32::from(character))),
            '\r' => {}
            _ => safe.push(character),
        }
    }
    safe
}

/// Escaped, with what stands between backticks as code.
pub fn prose(text: &str) -> String {
    let part = |(number, part): (usize, &str)| match number % 2 {
        0 => escape(part),
        _ => format!("<code>{}</code>", escape(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

/// An inline picture, whose classes the page's style colours. Points are x and y.
pub struct Svg(String);

impl Svg {
    pub fn new(width: f64, height: f64, label: &str) -> Self {
        Self(format!(
            "<svg viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{}\">",
            escape(label)
        ))
    }

    pub fn rectangle(&mut self, class: &str, [x, y]: [f64; 2], [width, height]: [f64; 2]) {
        self.polygon(class, &[[x, y], [x + width, y], [x + width, y + height], [x, y + height]]);
    }

    pub fn polygon(&mut self, class: &str, points: &[[f64; 2]]) {
        self.shape("polygon", class, points);
    }

    pub fn line(&mut self, class: &str, points: &[[f64; 2]]) {
        self.shape("polyline", class, points);
    }

    fn shape(&mut self, tag: &str, class: &str, points: &[[f64; 2]]) {
        let points: Vec<String> = points.iter().map(|[x, y]| format!("{x:.1},{y:.1}")).collect();
        let _ = write!(self.0, "<{tag} class=\"{class}\" points=\"{}\"/>", points.join(" "));
    }

    pub fn dot(&mut self, class: &str, [x, y]: [f64; 2]) {
        let _ = write!(self.0, "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"5\"/>");
    }

    pub fn text(&mut self, class: &str, [x, y]: [f64; 2], text: &str) {
        let _ = write!(
            self.0,
            "<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>",
            escape(text)
        );
    }

    pub fn finish(self) -> String {
        self.0 + "</svg>"
    }
}
