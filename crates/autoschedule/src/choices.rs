//! The numbers that strategies pick, laid open to a search.

use std::collections::BTreeMap;

/// One pick, as the last script made it.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Such as `matmul3.registers`. It names the same pick in every script for one program.
    pub name: String,
    pub value: i64,
    /// The other values that make sense.
    pub alternatives: Vec<i64>,
}

#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// The picks that are to differ from the model's.
    pub overrides: BTreeMap<String, i64>,
    /// Filled while a script is written.
    pub decisions: Vec<Decision>,
}

impl Choices {
    /// `preferred`, unless an override among `candidates` says otherwise.
    pub fn pick(
        &mut self,
        name: String,
        preferred: i64,
        candidates: impl IntoIterator<Item = i64>,
    ) -> i64 {
        let mut alternatives: Vec<_> = candidates.into_iter().chain([preferred]).collect();
        alternatives.sort_unstable();
        alternatives.dedup();
        let value = self
            .overrides
            .get(&name)
            .copied()
            .filter(|value| alternatives.contains(value))
            .unwrap_or(preferred);
        alternatives.retain(|&other| other != value);
        self.decisions.push(Decision { name, value, alternatives });
        value
    }
}
