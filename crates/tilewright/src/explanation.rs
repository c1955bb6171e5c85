//! Why a schedule is slow.

use crate::compiler::convert_integers;
use crate::{Array, Compiler, Error};
use std::fmt;
use tilewright_driver::Text;
use tilewright_inspect as inspect;

impl Compiler {
    /// Like `tilewright explain`, for a program that is given as MLIR text. Nothing is run.
    pub fn explain(&self, text: &str) -> Result<Explanation, Error> {
        let program = Text::Given { name: "<program>".into(), text: text.to_owned() };
        inspect::explain(program, &self.for_tools(), &mut |_| ()).map(Explanation).map_err(Error)
    }
}

/// What [`Compiler::explain`] found. It prints as the command's report.
pub struct Explanation(inspect::Explanation);

/// Something that remains slow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Such as `scalar op` or `idle threads`.
    pub kind: &'static str,
    /// The op, as `file:line:column`.
    pub place: String,
    /// What is slow, and why.
    pub message: String,
    /// The step that would help.
    pub fix: String,
}

impl Explanation {
    /// The final loop nest as pseudo-code.
    pub fn outline(&self) -> &str {
        &self.0.outline
    }

    /// The most costly first.
    pub fn findings(&self) -> Vec<Finding> {
        let all = self.0.findings.iter().cloned();
        all.map(|inspect::Finding { kind, place, message, fix, .. }| Finding {
            kind: kind.name(),
            place,
            message,
            fix,
        })
        .collect()
    }

    /// The self-contained page of `explain -o`. This runs the program after each step, on `inputs`
    /// or else on seeded data, and measures the machine's peaks.
    pub fn html(&self, inputs: Option<&[Array]>) -> Result<String, Error> {
        let mut inputs = inputs.map(<[Array]>::to_vec);
        inputs
            .iter_mut()
            .try_for_each(|inputs| convert_integers(&self.0.replay.signature, inputs))
            .map_err(Error)?;
        self.0
            .html(inputs.map(|inputs| inputs.into_iter().map(|array| array.0).collect()))
            .map_err(Error)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
