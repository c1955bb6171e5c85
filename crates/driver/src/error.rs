//! An error as the user reads it.

use std::fmt;
use tilewright_ir::{Diagnostic, Sources};

#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self(format!("error: {message}"))
    }

    #[must_use]
    pub fn help(self, fix: &str) -> Self {
        Self(format!("{self}\nhelp: {fix}"))
    }

    pub fn render(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        Self(diagnostic.render(sources).trim_end().to_owned())
    }
}

impl From<tilewright_runtime::Error> for Error {
    fn from(cause: tilewright_runtime::Error) -> Self {
        Self::new(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
