//! Calls to the functions that a program declares and a C library defines, for both engines.
//!
//! They follow MLIR's conventions, so that a library written for `mlir-runner` works as it is.
//! Nothing can check that a declaration tells the truth, or what the function does.

#![allow(unsafe_code)]

mod arguments;
mod libraries;
mod results;

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Array, Element, Error, print};
use arguments::Arguments;
pub use libraries::{Libraries, Opened};

/// How a function takes its memrefs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// Each field of the descriptor is an argument.
    Expanded,
    /// A pointer to the descriptor. Results other than one scalar go through a first pointer.
    CInterface,
    /// A pointer to the elements.
    BarePointer,
}

/// The type of a parameter or a result.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Scalar { element: Element, is_unsigned: bool },
    Ranked { element: Element, rank: usize },
    Unranked,
}

/// A strided view of the `bytes` from `address` on.
#[derive(Clone, Debug, Default)]
pub struct Buffer {
    pub address: usize,
    pub bytes: usize,
    pub offset: i64,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
}

impl Buffer {
    /// MLIR's descriptor, as the words that it has in memory.
    fn descriptor(&self) -> Vec<u64> {
        let start = [self.address as i64, self.address as i64, self.offset];
        start.iter().chain(&self.sizes).chain(&self.strides).map(|&word| word as u64).collect()
    }
}

#[derive(Debug)]
pub enum Passed {
    Scalar(u64),
    Buffer(Buffer),
}

#[derive(Debug)]
pub enum Returned {
    Scalar(u64),
    /// A view of the memory of the argument at this position.
    View(usize, Buffer),
    /// A copy of the function's own memory, and the view of that.
    Copied(Array, Buffer),
}

#[derive(Debug)]
pub struct Function {
    pub address: usize,
    pub convention: Convention,
    pub parameters: Vec<Kind>,
    /// At most one scalar, unless it has the C interface. None is unranked.
    pub results: Vec<Kind>,
    /// For each result, whether the program deallocates it, so that it came from `malloc`.
    pub is_freed: Vec<bool>,
    /// Keeps the code loaded.
    pub libraries: Arc<Opened>,
}

/// For each function that a program declares, what to call or why it cannot be called.
#[derive(Clone, Debug, Default)]
pub struct Externals(pub HashMap<String, Result<Arc<Function>, Error>>);

impl Externals {
    pub fn get(&self, name: &str) -> Result<Arc<Function>, Error> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            Err(Error::new(format!(
                "`@{name}` is declared but not defined, and only `run`, `bench` and Python's \
                 `ExecutionEngine` call into C libraries"
            )))
        })
    }
}

impl Function {
    /// `passed` has one entry of the right kind for each parameter.
    ///
    /// # Safety
    /// Each buffer is live and writable, and the function has the type that it was declared with.
    pub unsafe fn call(&self, passed: &[Passed]) -> Result<Vec<Returned>, Error> {
        let mut arguments = Arguments::default();
        let mut record = results::Record::for_results(&self.results);
        if let Some(record) = &mut record {
            arguments.add_word(record.address());
        }
        // What the arguments point to, which must outlive the call.
        let mut pointed_to = Vec::new();
        let mut pointer_to = |words: Vec<u64>| {
            let address = words.as_ptr().expose_provenance() as u64;
            pointed_to.push(words);
            address
        };
        for (&kind, value) in self.parameters.iter().zip(passed) {
            match (kind, value) {
                (Kind::Scalar { element, is_unsigned }, &Passed::Scalar(bits)) => {
                    arguments.add_scalar(element, is_unsigned, bits);
                }
                (_, Passed::Buffer(buffer)) => {
                    let mut fields = buffer.descriptor();
                    if let Kind::Unranked = kind {
                        fields = vec![buffer.sizes.len() as u64, pointer_to(fields)];
                    }
                    let words = match self.convention {
                        Convention::Expanded => fields,
                        Convention::CInterface => vec![pointer_to(fields)],
                        Convention::BarePointer => vec![buffer.address as u64],
                    };
                    words.into_iter().for_each(|word| arguments.add_word(word));
                }
                (_, Passed::Scalar(_)) => return Err(Error::new("a scalar is passed as a memref")),
            }
        }
        let scalar = match self.results[..] {
            [Kind::Scalar { element, .. }] => Some(element),
            _ => None,
        };
        print::hand_over_to_c();
        // SAFETY: as the caller promises.
        let bits =
            unsafe { arguments.call(self.address, scalar.is_some_and(Element::is_float_to_c)) }?;
        match record {
            // SAFETY: the function has filled the record, as its declaration says.
            Some(record) => unsafe { record.read(self, passed) },
            None => {
                Ok(scalar.map(|element| Returned::Scalar(element.wrap(bits))).into_iter().collect())
            }
        }
    }
}
