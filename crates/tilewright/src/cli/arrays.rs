//! The arrays that `--input` and `--output` name.

use std::path::{Path, PathBuf};
use tilewright_driver::{Error, LikelyShape, Options, Signature};
use tilewright_runtime::{Array, Stored, read_named_arrays, write_array};

/// The size of random data along a dynamic dimension: a prime, so that no tile divides it.
const DYNAMIC_EXTENT: usize = 67;

/// One argument, before it is known which parameter takes it.
enum Input<'a> {
    Literal(&'a str),
    Array(Array),
}

/// What one `--input` names.
enum Given<'a> {
    /// With the name of its parameter, if one was given.
    Literal(Option<&'a str>, &'a str),
    File(&'a Path, Vec<Stored>),
    Named(Stored),
}

/// The parts of `NAME=FILE`.
fn named(argument: &Path) -> Option<(&str, &Path)> {
    argument.to_str()?.split_once('=').map(|(name, path)| (name, Path::new(path)))
}

fn unknown_name<'n>(kind: &str, name: &str, known: impl Iterator<Item = &'n str>) -> Error {
    let known: Vec<_> = known.map(|name| name.escape_debug().to_string()).collect();
    Error::new(format!("no {kind} is called `{}`", name.escape_debug()))
        .help(&format!("the names are: {}", known.join(", ")))
}

/// The inputs, which are read before compiling, since their shapes guide the schedule.
pub struct Inputs<'a>(Vec<Given<'a>>);

impl<'a> Inputs<'a> {
    pub fn read(paths: &'a [PathBuf]) -> Result<Self, Error> {
        let is_literal = |text: &&str| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok();
        let read = |path: &'a PathBuf| {
            let (name, path) = named(path)
                .filter(|_| !path.exists())
                .map_or((None, &**path), |(name, path)| (Some(name), path));
            Ok(match (name, path.to_str().filter(is_literal)) {
                (name, Some(text)) => Given::Literal(name, text),
                (None, None) => Given::File(path, read_named_arrays(path)?),
                (Some(name), None) => match <[_; 1]>::try_from(read_named_arrays(path)?) {
                    Ok([only]) => Given::Named(Stored { name: Some(name.to_owned()), ..only }),
                    Err(_) => {
                        return Err(Error::new(format!(
                            "{} must hold exactly one array for `{name}`",
                            path.display()
                        )));
                    }
                },
            })
        };
        paths.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// `options`, with the inputs' shapes as the likely ones unless it has some.
    pub fn guide(&self, mut options: Options) -> Options {
        let shape = |stored: &Stored| LikelyShape {
            name: stored.name.clone(),
            sizes: stored.array.shape().iter().copied().map(Some).collect(),
        };
        if options.likely.is_empty() {
            for given in &self.0 {
                match given {
                    Given::Literal(name, _) => options
                        .likely
                        .push(LikelyShape { name: name.map(str::to_owned), sizes: Vec::new() }),
                    Given::Named(stored) => options.likely.push(shape(stored)),
                    Given::File(_, all) => options.likely.extend(all.iter().map(shape)),
                }
            }
        }
        options
    }

    /// `None` if there are no inputs.
    pub fn given(self, signature: &Signature) -> Result<Option<Vec<Array>>, Error> {
        (!self.0.is_empty()).then(|| arguments(signature, self.0)).transpose()
    }

    pub fn or_random(self, signature: &Signature) -> Result<Vec<Array>, Error> {
        self.given(signature)?.map_or_else(|| signature.random_arguments(DYNAMIC_EXTENT), Ok)
    }
}

/// An array that has a parameter's name goes to that parameter. The other inputs fill the other
/// parameters in order.
fn arguments(signature: &Signature, inputs: Vec<Given>) -> Result<Vec<Array>, Error> {
    let names = &signature.parameter_names;
    let mut named: Vec<Option<Input>> = names.iter().map(|_| None).collect();
    let mut unnamed = Vec::new();
    for given in inputs {
        let mut place = |name: Option<&str>, input| {
            let Some(name) = name else {
                unnamed.push(input);
                return Ok(());
            };
            let known = || names.iter().flatten().map(String::as_str);
            let at = names.iter().position(|own| own.as_deref() == Some(name));
            match named[at.ok_or_else(|| unknown_name("input", name, known()))?].replace(input) {
                Some(_) => Err(Error::new(format!("the input `{name}` is given twice"))),
                None => Ok(()),
            }
        };
        let (path, all) = match given {
            Given::File(path, all) => (path, all),
            Given::Literal(name, text) => {
                place(name, Input::Literal(text))?;
                continue;
            }
            Given::Named(stored) => {
                place(stored.name.as_deref(), Input::Array(stored.array))?;
                continue;
            }
        };
        let position =
            |stored: &Stored| names.iter().position(|name| name.is_some() && *name == stored.name);
        let uses_names = all.iter().any(|stored| position(stored).is_some());
        for stored in all {
            let name = stored.name.as_deref().unwrap_or_default().escape_debug();
            match position(&stored) {
                Some(at) if named[at].is_some() => {
                    return Err(Error::new(format!("two of the inputs hold an array `{name}`"))
                        .help("pick arrays by FILE:NAME, which go to the parameters in order"));
                }
                Some(at) => named[at] = Some(Input::Array(stored.array)),
                None => {
                    if uses_names {
                        super::report(&format!(
                            "warning: no parameter is called `{name}`, so that array of {} is taken in order",
                            path.display()
                        ));
                    }
                    unnamed.push(Input::Array(stored.array));
                }
            }
        }
    }
    let ordered = fill_gaps(signature, named, unnamed)?;
    ordered.into_iter().enumerate().map(|(at, input)| argument(signature, at, input)).collect()
}

/// Inputs that are left over come last, where the signature's own check counts them.
fn fill_gaps<'a>(
    signature: &Signature,
    named: Vec<Option<Input<'a>>>,
    unnamed: Vec<Input<'a>>,
) -> Result<Vec<Input<'a>>, Error> {
    let has_named = named.iter().any(Option::is_some);
    let (mut unnamed, mut ordered) = (unnamed.into_iter(), Vec::new());
    for (input, name) in named.into_iter().zip(&signature.parameter_names) {
        match input.or_else(|| unnamed.next()) {
            Some(input) => ordered.push(input),
            None if has_named => {
                let (name, function) = (name.as_deref().unwrap_or_default(), signature.name);
                return Err(Error::new(format!(
                    "no input is given for `%{name}` of `@{function}`"
                )));
            }
            None => break,
        }
    }
    ordered.extend(unnamed);
    Ok(ordered)
}

fn argument(signature: &Signature, position: usize, input: Input) -> Result<Array, Error> {
    match input {
        Input::Literal(text) => {
            let surplus = || Error::new(format!("no parameter is left for the input `{text}`"));
            Ok(Array::from_literal(signature.element(position).ok_or_else(surplus)?, text)?)
        }
        Input::Array(array) => match signature.reads_as(position, &array) {
            Some(wanted) => Ok(array.convert(wanted)?),
            None => Ok(array),
        },
    }
}

/// For each `--output`, the position of its array among the results and buffers, and its file.
pub fn destinations<'p>(
    signature: &Signature,
    paths: &'p [PathBuf],
) -> Result<Vec<(usize, &'p Path)>, Error> {
    let (results, given, names) = (signature.results.len(), paths.len(), &signature.output_names);
    let buffers = signature.parameters.iter().filter(|ty| ty.is_memref()).count();
    if given > results + buffers {
        return Err(Error::new(format!(
            "--output is given {given} times, but `@{}` has only {results} result(s) and {buffers} memref argument(s)",
            signature.name
        )));
    }
    let (mut found, mut unnamed) = (Vec::new(), Vec::new());
    for path in paths {
        let position = |name: &str| names.iter().position(|&own| own == Some(name));
        match named(path).filter(|_| names.iter().any(Option::is_some)) {
            Some((name, file)) if let Some(at) = position(name) => found.push((at, file)),
            Some((name, _)) if !name.contains('/') => {
                return Err(unknown_name("output", name, names.iter().flatten().copied()));
            }
            _ => unnamed.push(&**path),
        }
    }
    let free: Vec<_> =
        (0..results + buffers).filter(|&at| found.iter().all(|taken| taken.0 != at)).collect();
    Ok(found.into_iter().chain(free.into_iter().zip(unnamed)).collect())
}

pub fn save(signature: &Signature, outputs: &[&Array], paths: &[PathBuf]) -> Result<(), Error> {
    Ok(destinations(signature, paths)?
        .into_iter()
        .try_for_each(|(at, path)| write_array(path, outputs[at]))?)
}
