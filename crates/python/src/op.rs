//! Ops: reading them, editing them, and running scripts and passes on them.

use crate::constants::Attribute;
use crate::guard::{attempt, error, on_deep_stack, rendered, without_gil};
use crate::handles::{Block, Place, Region, Value, handle, height};
use crate::request::Program;
use crate::store::{Handle, Store};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::sync::Arc;
use tilewright::cli::Passes;
use tilewright_driver::{Built, Text};
use tilewright_ir::dialects::{builtin, linalg};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{
    self as ir, Diagnostic, InsertPoint, Ir, Mapping, PrintOptions, Rewriter, Trait,
};
use tilewright_schedule as schedule;
use tilewright_transforms::simplify::fold_patterns;

handle!(Op, "operation", |ir, op| ir.is_erased(op).then_some(op));

fn root_of(ir: &Ir, op: ir::Op) -> ir::Op {
    ir.ancestors(op).last().unwrap_or(op)
}

/// An op's checks may rely on the ops around it, so where they fail, those are to blame.
fn verify(ir: &Ir, op: ir::Op) -> Result<(), Diagnostic> {
    on_deep_stack(|| {
        let verdict =
            [op, root_of(ir, op)].into_iter().find_map(|op| attempt(|| ir::verify(ir, op)));
        verdict.unwrap_or_else(|| {
            Err(Diagnostic::error(ir.loc(op), "this op relies on one that is not valid"))
        })
    })
}

impl Op {
    /// Runs a rewrite once the op is known to be valid, and gives its warnings and remarks.
    fn rewrite(
        &self,
        py: Python,
        rewrite: impl FnOnce(&mut Ir, ir::Op, &mut Vec<Diagnostic>) -> PyResult<Result<(), Diagnostic>>
        + Send,
    ) -> PyResult<Vec<String>> {
        without_gil(py, || {
            self.edit(|contents, op| {
                let (ir, mut messages) = (&mut contents.ir, Vec::new());
                verify(ir, root_of(ir, op)).map_err(|fault| rendered(&fault, &ir.sources))?;
                let outcome = on_deep_stack(|| rewrite(ir, op, &mut messages))?;
                outcome.map_err(|fault| rendered(&fault, &ir.sources))?;
                Ok(messages.iter().map(|message| message.render(&ir.sources)).collect())
            })
        })
    }

    fn related(&self, find: impl FnOnce(&Ir, ir::Op) -> Option<ir::Op>) -> PyResult<Option<Self>> {
        self.read(|ir, op| Some(Self(self.0.clone(), find(ir, op)?)))
    }
}

#[pymethods]
impl Op {
    fn name(&self) -> PyResult<&'static str> {
        self.read(|ir, op| ir.name(op))
    }

    fn is_erased(&self) -> bool {
        self.0.lock().ir.is_erased(self.1)
    }

    fn is_terminator(&self) -> PyResult<bool> {
        self.read(|ir, op| ir.has_trait(op, Trait::Terminator))
    }

    /// All of them, or those of one field of its row.
    #[pyo3(signature = (group=None))]
    fn operands(&self, group: Option<usize>) -> PyResult<Vec<Value>> {
        self.edit(|contents, op| {
            let ir = &contents.ir;
            let Some(group) = group else { return Ok(Value::all(&self.0, ir.operands(op))) };
            let found = attempt(|| Value::all(&self.0, ir.operand_group(op, group)));
            found.ok_or_else(|| error(format!("'{}' op lacks this operand", ir.name(op))))
        })
    }

    #[pyo3(signature = (group=None))]
    fn results(&self, group: Option<usize>) -> PyResult<Vec<Value>> {
        self.edit(|contents, op| {
            let ir = &contents.ir;
            let Some(group) = group else { return Ok(Value::all(&self.0, ir.results(op))) };
            let found = attempt(|| Value::all(&self.0, ir.result_group(op, group)));
            found.ok_or_else(|| error(format!("'{}' op lacks this result", ir.name(op))))
        })
    }

    fn regions(&self) -> PyResult<Vec<Region>> {
        self.read(|ir, op| Region::all(&self.0, ir.regions(op)))
    }

    fn successors(&self) -> PyResult<Vec<Block>> {
        self.read(|ir, op| Block::all(&self.0, ir.successors(op)))
    }

    fn block(&self) -> PyResult<Option<Block>> {
        self.read(|ir, op| Some(Block(self.0.clone(), ir.parent_block(op)?)))
    }

    fn parent(&self) -> PyResult<Option<Self>> {
        self.related(Ir::parent_op)
    }

    fn next(&self) -> PyResult<Option<Self>> {
        self.related(Ir::next_op)
    }

    fn children(&self) -> PyResult<Vec<Self>> {
        self.read(|ir, op| ir.children(op).map(|child| Self(self.0.clone(), child)).collect())
    }

    /// Those that the generic form shows, by name.
    fn attributes(&self) -> PyResult<Vec<(&'static str, Attribute)>> {
        self.read(|ir, op| {
            let own =
                ir.kind(op).0.attrs.iter().zip(ir.properties(op)).filter_map(|(field, set)| {
                    let stored = || field.default().filter(|_| field.constraint.is_stored);
                    Some((field.name, set.or_else(stored)?))
                });
            let mut all: Vec<_> = own.chain(ir.discardable_attrs(op).iter().copied()).collect();
            all.sort_by_key(|entry| entry.0);
            all.into_iter().map(|(name, attr)| (name, Attribute::of(attr))).collect()
        })
    }

    /// An attribute, or its default.
    fn attribute(&self, name: &str) -> PyResult<Option<Attribute>> {
        self.read(|ir, op| ir.attr(op, name).map(Attribute::of))
    }

    fn set_attribute(&self, name: &str, value: Option<Attribute>) -> PyResult<()> {
        self.edit(|contents, op| {
            let value = value.map(|value| contents.adopt(&value));
            Rewriter::new(&mut contents.ir).set_attr(op, name, value);
            Ok(())
        })
    }

    fn set_operand(&self, position: usize, value: Value) -> PyResult<()> {
        self.edit(|contents, op| {
            let value = value.within(&self.0, &contents.ir)?;
            if position >= contents.ir.operands(op).len() {
                return Err(error(format!("the op has no operand {position}")));
            }
            Rewriter::new(&mut contents.ir).set_operand(op, position, value);
            Ok(())
        })
    }

    fn set_successor(&self, position: usize, block: Block) -> PyResult<()> {
        self.edit(|contents, op| {
            let block = block.within(&self.0, &contents.ir)?;
            if position >= contents.ir.successors(op).len() {
                return Err(error(format!("the op has no successor {position}")));
            }
            Rewriter::new(&mut contents.ir).set_successor(op, position, block);
            Ok(())
        })
    }

    fn is_before(&self, other: Self) -> PyResult<bool> {
        self.edit(|contents, op| {
            let (ir, other) = (&contents.ir, other.within(&self.0, &contents.ir)?);
            if ir.parent_block(op).is_none() || ir.parent_block(op) != ir.parent_block(other) {
                return Err(error("the ops are not in one block"));
            }
            Ok(ir.is_before(op, other))
        })
    }

    fn is_symbol_table(&self) -> PyResult<bool> {
        self.read(|ir, op| ir.has_trait(op, Trait::SymbolTable))
    }

    fn is_dead(&self) -> PyResult<bool> {
        self.read(|ir, op| on_deep_stack(|| attempt(|| ir::is_dead(ir, op))) == Some(true))
    }

    /// For a structured op, its indexing maps and which of its loops are reductions.
    fn indexing(&self) -> PyResult<Option<(Vec<Attribute>, Vec<bool>)>> {
        self.edit(|contents, op| {
            let ir = &contents.ir;
            let Some(structured) = Structured::of(ir, op) else { return Ok(None) };
            verify(ir, op).map_err(|fault| rendered(&fault, &ir.sources))?;
            let maps = structured.maps(ir).into_iter().map(|map| Attribute::of(ir::Attr::map(map)));
            let reduces = |iterator| iterator == linalg::IteratorType::Reduction;
            Ok(Some((maps.collect(), structured.iterators(ir).into_iter().map(reduces).collect())))
        })
    }

    /// Folds the ops within it, and says whether that changed any.
    fn fold(&self, py: Python) -> PyResult<bool> {
        let mut changed = false;
        self.rewrite(py, |ir, op, _| {
            changed = ir::apply_patterns(&mut Rewriter::new(ir), op, &fold_patterns()).changed;
            Ok(Ok(()))
        })?;
        Ok(changed)
    }

    /// The location that it was given, and the file, line and column that it came from.
    #[expect(clippy::type_complexity)]
    fn location(&self) -> PyResult<(Option<Attribute>, Option<(String, usize, usize)>)> {
        self.read(|ir, op| {
            let place = ir.sources.line_and_column(ir.loc(op));
            let place = place.map(|(file, line, column)| (file.to_owned(), line, column));
            (ir.loc(op).written.map(Attribute::of), place)
        })
    }

    fn verify(&self) -> PyResult<()> {
        self.edit(|contents, op| {
            verify(&contents.ir, op).map_err(|fault| rendered(&fault, &contents.ir.sources))
        })
    }

    /// What does not verify is printed in the generic form.
    fn print(
        &self,
        generic: bool,
        local_scope: bool,
        locations: bool,
        names_from_locations: bool,
        skip_regions: bool,
        elide_constants_above: Option<u64>,
    ) -> PyResult<String> {
        let options = PrintOptions {
            generic,
            local_scope,
            locations,
            names_from_locations,
            skip_regions,
            elide_constants_above,
            newer_syntax: false,
        };
        let printed = self.read(|ir, op| {
            let print =
                |generic| attempt(|| ir::print(ir, op, &PrintOptions { generic, ..options }));
            on_deep_stack(|| print(generic || verify(ir, op).is_err()).or_else(|| print(true)))
        });
        printed?.ok_or_else(|| error("the op cannot be printed"))
    }

    /// Whether this module is not in the input, but was made to hold the input's one op.
    fn is_implicit(&self) -> PyResult<bool> {
        self.read(|ir, module| {
            let mut ops = ir.children(module);
            let only = ops.next().filter(|_| ops.next().is_none());
            only.is_some_and(|op| ir.loc(op).position == ir.loc(module).position)
        })
    }

    fn bytecode<'py>(
        &self,
        py: Python<'py>,
        version: Option<u64>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let written = self.edit(|contents, op| {
            let (ir, version) =
                (&contents.ir, version.unwrap_or(tilewright_bytecode::NEWEST_VERSION));
            let options = tilewright_bytecode::WriteOptions { version, for_newer_mlir: false };
            let written = on_deep_stack(|| tilewright_bytecode::write(ir, op, &options));
            written.map_err(|fault| rendered(&fault, &ir.sources))
        })?;
        Ok(PyBytes::new(py, &written.to_vec()))
    }

    fn erase(&self) -> PyResult<()> {
        self.edit(|contents, op| {
            let ir = &mut contents.ir;
            on_deep_stack(|| {
                let arguments = |inner| {
                    let blocks = ir.regions(inner).iter().flat_map(|&region| ir.blocks(region));
                    blocks.flat_map(|&block| ir.arguments(block))
                };
                let inner = ir.preorder(op);
                let values =
                    inner.iter().flat_map(|&op| ir.results(op).iter().chain(arguments(op)));
                let outsider =
                    values.flat_map(|&value| ir.users(value)).find(|&user| !ir.contains(op, user));
                if let Some(user) = outsider {
                    let fault =
                        Diagnostic::error(ir.loc(op), "cannot erase an op that is still used");
                    return Err(rendered(
                        &fault.note(ir.loc(user), "it is used here"),
                        &ir.sources,
                    ));
                }
                Rewriter::new(ir).erase(op);
                Ok(())
            })
        })
    }

    /// Moves it, or a copy of it, to `place` or out of any block.
    fn put(&self, place: Option<Place>, copy: bool) -> PyResult<Self> {
        self.edit(|contents, op| {
            on_deep_stack(|| {
                let mut rw = Rewriter::new(&mut contents.ir);
                let point = match place {
                    Some(place) => place.point(&self.0, &rw, height(&rw, op))?,
                    None => InsertPoint::Detached,
                };
                let op = if copy { rw.clone_op(op, &mut Mapping::new()) } else { op };
                rw.point = point;
                if rw.block().and_then(|b| rw.block_owner(b)).is_some_and(|o| rw.contains(op, o)) {
                    return Err(error("cannot move an op into itself"));
                }
                rw.move_here(op);
                Ok(Self(self.0.clone(), op))
            })
        })
    }

    /// Gives a named `linalg` op the body that its name implies, unless it has one.
    fn fill_body(&self) -> PyResult<()> {
        self.edit(|contents, op| {
            let rw = &mut Rewriter::new(&mut contents.ir);
            let is_empty = |rw: &Ir| rw.regions(op).iter().all(|&body| rw.blocks(body).is_empty());
            if rw.kind(op).hooks.structured.is_none() || !is_empty(rw) {
                return Ok(());
            }
            rw.loc = rw.loc(op);
            let built = ir::verify_fields(rw, op).and_then(|()| {
                let fault = |why| Diagnostic::error(rw.loc, format!("'{}' op {why}", rw.name(op)));
                let unfit = fault(String::new());
                linalg::build_body(rw, op)
                    .map_err(|why| Diagnostic { message: unfit.message + &why, ..unfit })
            });
            built.map_err(|fault| rendered(&fault, &rw.sources))
        })
    }

    /// The outermost module around it, for the compiler.
    fn program(&self, py: Python) -> PyResult<Program> {
        without_gil(py, || {
            self.edit(|contents, op| {
                let (ir, root) = (&contents.ir, root_of(&contents.ir, op));
                if !ir.is::<builtin::Module>(root) {
                    return Err(error(format!("the '{}' op is in no module", ir.name(op))));
                }
                verify(ir, root).map_err(|fault| rendered(&fault, &ir.sources))?;
                Ok(Program(Text::Built(Arc::new(on_deep_stack(|| Built::of(ir, root))))))
            })
        })
    }

    /// Runs `script` with this op as the root of its payload.
    fn apply(&self, py: Python, script: Self, library: Self) -> PyResult<Vec<String>> {
        self.rewrite(py, |ir, payload, messages| {
            let (script, library) = (script.within(&self.0, ir)?, library.within(&self.0, ir)?);
            let mut others = [root_of(ir, script), root_of(ir, library)].into_iter();
            Ok(others.try_for_each(|root| verify(ir, root)).and_then(|()| {
                schedule::run(
                    ir,
                    payload,
                    script,
                    &[library],
                    &Default::default(),
                    messages,
                    &mut |_| (),
                )
            }))
        })
    }

    /// `flags` are those of `opt`.
    fn run_passes(&self, py: Python, flags: Vec<String>) -> PyResult<Vec<String>> {
        self.rewrite(py, |ir, op, messages| {
            Ok(Passes::parse(&flags).map_err(error)?.run(ir, op, messages))
        })
    }
}

/// Raises unless `opt` would take these flags.
#[pyfunction]
pub fn check_passes(flags: Vec<String>) -> PyResult<()> {
    on_deep_stack(|| Passes::parse(&flags).map(drop)).map_err(error)
}
