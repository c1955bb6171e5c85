//! Writes the attributes that MLIR after 22 puts before the braces.

use super::Printer;
use crate::define::Spelling;
use crate::newer::{Change, Style};
use crate::{Attr, Op};

impl Printer<'_> {
    pub fn is_newer(&self) -> bool {
        self.options.newer_syntax
    }

    /// Takes those from `entries` that the newer syntax has a clause for, if that syntax is wanted.
    pub(super) fn clauses(&mut self, op: Op, entries: &mut Vec<(&'static str, Attr)>) {
        let kind = self.ir.kind(op);
        let Some(change) = self.is_newer().then(|| Change::of(kind)).flatten() else { return };
        let entry = |name: &&str| entries.iter().find(|entry| entry.0 == *name).copied();
        let moved: Vec<_> = change.moved.iter().filter_map(entry).collect();
        entries.retain(|entry| !change.moved.contains(&entry.0));
        if moved.is_empty() {
            return;
        }
        if change.style == Style::Dictionary {
            self.put(" <").dict(&moved).put(">");
            return;
        }
        let separator =
            if matches!(change.style, Style::Listed | Style::Angled) { ", " } else { " " };
        self.put(if change.style == Style::Angled { " <" } else { " " });
        for (position, (name, value)) in moved.into_iter().enumerate() {
            let spelling = kind
                .attr_slot(name)
                .map_or(Spelling::Full, |slot| kind.attrs[slot].constraint.spelling);
            self.put(if position == 0 { "" } else { separator }).put(name);
            match change.style {
                _ if matches!(spelling, Spelling::Flag) => &mut *self,
                Style::Called => self.put("(").spelled(value, spelling).put(")"),
                Style::Joined => self.spelled(value, spelling),
                _ => self.put(" = ").spelled(value, spelling),
            };
        }
        self.put(if change.style == Style::Angled { ">" } else { "" });
    }
}
