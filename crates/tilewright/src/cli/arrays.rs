//! The arrays that `--input` and `--output` name.

use std::path::PathBuf;
use tilewright_driver::{Error, Signature};
use tilewright_runtime::{Array, read_arrays, write_array};

/// The size of random data along a dynamic dimension: a prime, so that no tile divides it.
const DYNAMIC_EXTENT: usize = 67;

pub fn arguments(signature: &Signature, inputs: &[PathBuf]) -> Result<Vec<Array>, Error> {
    if inputs.is_empty() {
        return signature.random_arguments(DYNAMIC_EXTENT);
    }
    let mut arguments = Vec::new();
    for input in inputs {
        let is_literal = |text: &&str| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok();
        if let Some((text, element)) =
            input.to_str().filter(is_literal).zip(signature.element(arguments.len()))
        {
            arguments.push(Array::from_literal(element, text)?);
            continue;
        }
        for array in read_arrays(input)? {
            arguments.push(match signature.reads_as(arguments.len(), &array) {
                Some(wanted) => array.convert(wanted)?,
                None => array,
            });
        }
    }
    Ok(arguments)
}

pub fn check_output_count(signature: &Signature, paths: &[PathBuf]) -> Result<(), Error> {
    let (results, given) = (signature.results.len(), paths.len());
    let buffers = signature.parameters.iter().filter(|ty| ty.is_memref()).count();
    if given <= results + buffers {
        return Ok(());
    }
    Err(Error::new(format!(
        "--output is given {given} times, but `@{}` has only {results} result(s) and {buffers} memref argument(s)",
        signature.name
    )))
}

pub fn save(outputs: &[&Array], paths: &[PathBuf]) -> Result<(), Error> {
    Ok(paths.iter().zip(outputs).try_for_each(|(path, array)| write_array(path, array))?)
}
