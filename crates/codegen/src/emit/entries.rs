//! The functions through which C calls a kernel: the plain one, and MLIR's `_mlir_ciface_`.
//!
//! Both turn their parameters into views, check them, and call the entry. An array that the code
//! cannot use where it lies goes through a copy. This is what the driver does for the JIT.

use super::Emitted;
use super::builder::{I1, I64, PTR, Reg, Scalar, Ty, int, joined};
use super::function::{CONTEXT, Function};
use super::interface::Interface;
use super::program::Unit;
use super::types::{Descriptor, register_type, static_fields};
use rustc_hash::FxHashSet;
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::{DYNAMIC, Diagnostic, Ir, Loc, Op, Type, Use, Value};
use tilewright_runtime::Element;

/// One dimension of one argument.
pub type Dim = (usize, usize);

/// A size that the code takes to equal a number or another size. Its message shows both.
pub struct SizeCheck {
    pub size: Dim,
    pub equals: Result<i64, Dim>,
    pub loc: Loc,
    pub message: String,
}

/// How the lowered entry differs from the function that the interface describes.
pub struct Binding {
    /// The arguments that the code must get a copy of.
    pub copied: Vec<bool>,
    /// The results that it writes to further arguments. It returns the others.
    pub filled: Vec<bool>,
    pub checks: Vec<SizeCheck>,
    /// What the address of each argument must be a multiple of, for every variant.
    pub alignments: Vec<usize>,
}

/// What the address of an argument of the entry must be a multiple of: the most that an access
/// claims, there or in a function that it is passed to.
pub fn required_alignment(ir: &Ir, argument: Value) -> usize {
    let (mut pending, mut seen, mut most) = (vec![argument], FxHashSet::default(), 1);
    let mut symbols = SymbolTables::default();
    while let Some(buffer) = pending.pop() {
        for Use { op, operand } in ir.uses(buffer) {
            most = most.max(ir.attr(op, "alignment").and_then(|bytes| bytes.as_int()).unwrap_or(1));
            let callee = ir.attr(op, "callee").and_then(|name| symbols.resolve(ir, op, name));
            let body = callee.and_then(|callee| ir.entry_block(ir.regions(callee)[0]));
            let parameter = body.map(|body| ir.arguments(body)[operand]);
            pending.extend(parameter.filter(|&parameter| seen.insert(parameter)));
        }
    }
    most as usize
}

#[derive(Clone)]
enum Item {
    Scalar(Reg),
    Array(Descriptor),
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Mlir,
}

struct Adapter<'a, 'u, 'ir> {
    f: Function<'u, 'ir>,
    entry: Op,
    interface: &'a Interface,
    binding: &'a Binding,
    parameters: Vec<Reg>,
}

/// Adds both entries to the program. They call `@tw_variant_` and the interface's name.
pub fn define(unit: &mut Unit, entry: Op, interface: &Interface, binding: &Binding) -> Emitted {
    let (ir, loc) = (unit.ir, unit.ir.loc(entry));
    let mut types =
        interface.parameters.iter().map(|parameter| &parameter.ty).chain(&interface.results);
    if let Some(ty) = types.find(|ty| ty.is_unranked()) {
        return Err(Diagnostic::error(
            loc,
            format!("a library cannot take or give the unranked `{ty}`"),
        ));
    }
    for (style, inner) in [(Style::Plain, "tw_plain"), (Style::Mlir, "tw_mlir")] {
        let inner = format!("{inner}_{}", interface.name);
        let f = Function::new(unit, ir.loc(entry));
        let mut adapter = Adapter { f, entry, interface, binding, parameters: Vec::new() };
        if style == Style::Plain {
            adapter.plain()?
        } else {
            adapter.mlir()?
        }
        let Adapter { mut f, parameters, .. } = adapter;
        f.b.succeed();
        let all = joined([CONTEXT].iter().chain(&parameters));
        f.finish(&format!("internal i1 @{inner}({all})"));
        let call = format!(
            "call void @tw_begin({CONTEXT})
  %has_cpu = call i1 @tw_check_cpu({CONTEXT})
  %has_weights = call i1 @tw_has_weights({CONTEXT})
  %can_run = and i1 %has_cpu, %has_weights
  br i1 %can_run, label %run, label %end
run:
  call i1 @{inner}({all})
  br label %end
end:"
        );
        unit.program.add_text(&exported(style, interface, &parameters, &call));
    }
    Ok(())
}

/// The function that C sees, around `call`.
fn exported(style: Style, interface: &Interface, parameters: &[Reg], call: &str) -> String {
    let start = format!("nounwind {{\n  {} = alloca %tw.context", CONTEXT.name);
    if style == Style::Plain {
        return format!(
            "define signext i32 @{}({}) {start}\n  {call}\n  %status = call i32 @tw_end({CONTEXT})\n  ret i32 %status\n}}\n",
            interface.name,
            joined(parameters)
        );
    }
    // Kernels that are all called `main` can still be linked together.
    let linkage = if interface.mlir_name == interface.name { "" } else { "weak " };
    let (name, end) = (&interface.mlir_name, format!("call void @tw_end_or_abort({CONTEXT})"));
    let Some(ty) = interface.mlir_return() else {
        let all = joined(parameters);
        return format!(
            "define {linkage}void @_mlir_ciface_{name}({all}) {start}\n  {call}\n  {end}\n  ret void\n}}\n"
        );
    };
    let (result, returned) = (parameters[0], in_c(register_type(ty).unwrap_or(I64), style));
    let is_signed = ty.is_int() && !ty.is_unsigned() && !ty.is_bool();
    let extension = match returned.bits() {
        16.. if ty.is_float() => "",
        64 => "",
        bits if is_signed || bits == 32 => "signext ",
        _ => "zeroext ",
    };
    format!(
        "define {linkage}{extension}{returned} @_mlir_ciface_{name}({}) {start}\n  {} = alloca i64\n  {call}\n  {end}\n  \
         %result = load {returned}, {result}\n  ret {returned} %result\n}}\n",
        joined(&parameters[1..]),
        result.name
    )
}

/// How C passes a scalar: an integer in whole bytes, and a 16-bit float as its bits, except that
/// MLIR passes it in a float's register. A `half` takes the same one as a `bfloat`, which LLVM would
/// pass through a helper.
fn in_c(ty: Ty, style: Style) -> Ty {
    let is_in_float_register = style == Style::Mlir && ty.is_half();
    if is_in_float_register { ty.with(Scalar::NativeHalf(Element::F16)) } else { ty.stored() }
}

impl Adapter<'_, '_, '_> {
    fn parameter(&mut self, ty: Ty) -> Reg {
        let parameter = self.f.b.temporary(ty);
        self.parameters.push(parameter);
        parameter
    }

    fn scalar_parameter(&mut self, ty: Type, style: Style) -> Emitted<Item> {
        let ty = self.f.type_of(ty)?;
        let given = self.parameter(in_c(ty, style));
        Ok(Item::Scalar(self.f.b.cast(if ty.is_float() { "bitcast" } else { "trunc" }, given, ty)))
    }

    fn plain(&mut self) -> Emitted {
        let (mut arguments, mut targets) = (Vec::new(), Vec::new());
        for ty in self.interface.parameters.iter().map(|parameter| parameter.ty) {
            if !ty.is_shaped() {
                arguments.push(self.scalar_parameter(ty, Style::Plain)?);
                continue;
            }
            let base = self.parameter(PTR);
            let size = |&size: &i64| if size == DYNAMIC { self.parameter(I64) } else { int(size) };
            let sizes = ty.shape().iter().map(size).collect();
            arguments.push(Item::Array(self.f.dense_view(base, int(0), sizes)));
        }
        for &ty in &self.interface.results {
            let dynamic = ty.shape().iter().filter(|&&size| size == DYNAMIC).count();
            targets.push((0..=dynamic).map(|_| self.parameter(PTR)).collect::<Vec<_>>());
        }
        let pairs = self.interface.results.iter().zip(&targets);
        let places: Vec<_> =
            pairs.clone().map(|(ty, to)| ty.is_static().then_some(to[0])).collect();
        for (result, (ty, to)) in self.call(&arguments, &places)?.into_iter().zip(pairs) {
            match result {
                Item::Scalar(value) => self.f.b.store(value, to[0]),
                Item::Array(_) if ty.is_static() => {}
                Item::Array(view) => {
                    let dynamic = view.sizes.iter().zip(ty.shape()).filter(|dim| *dim.1 == DYNAMIC);
                    let values = [view.base].into_iter().chain(dynamic.map(|dim| *dim.0));
                    values.zip(to).for_each(|(value, &to)| self.f.b.store(value, to));
                }
            }
        }
        Ok(())
    }

    fn mlir(&mut self) -> Emitted {
        let results = &self.interface.results;
        let out = if results.is_empty() { PTR.constant(0) } else { self.parameter(PTR) };
        let mut arguments = Vec::new();
        for (position, parameter) in self.interface.parameters.iter().enumerate() {
            let ty = parameter.ty;
            if !ty.is_shaped() {
                arguments.push(self.scalar_parameter(ty, Style::Mlir)?);
                continue;
            }
            // A descriptor has the allocated address where ours has the capacity, and that first.
            let fields = [vec![I64, PTR], vec![I64; 1 + 2 * ty.rank()]].concat();
            let address = self.parameter(PTR);
            let mut registers = self.f.read_slots(address, &fields);
            registers.swap(0, 1);
            let mut view = Descriptor::from_registers(&registers);
            for (dim, &wanted) in ty.shape().iter().enumerate().filter(|dim| *dim.1 != DYNAMIC) {
                let message = format!(
                    "dimension {dim} of input {} is {{0}}, but must be {{1}}",
                    position + 1
                );
                self.f.require_that(view.sizes[dim], "eq", int(wanted), &message);
                view.sizes[dim] = int(wanted);
            }
            arguments.push(Item::Array(view));
        }
        let mut offset = 0usize;
        for result in self.call(&arguments, &vec![None; results.len()])? {
            let fields = match result {
                Item::Scalar(value) => vec![value],
                Item::Array(view) => Descriptor { capacity: view.base, ..view }.registers(),
            };
            for field in fields {
                offset = offset.next_multiple_of(field.ty.lane_bytes());
                let address = self.f.b.advance(out, int(offset as i64), 1);
                self.f.b.store(field, address);
                offset += field.ty.lane_bytes();
            }
        }
        Ok(())
    }

    /// Calls the entry. An array among the results is dense, and lies at its place or in new memory.
    fn call(&mut self, arguments: &[Item], places: &[Option<Reg>]) -> Emitted<Vec<Item>> {
        let (ir, interface, binding) = (self.f.ir, self.interface, self.binding);
        self.check_sizes(arguments);
        let (mut given, mut results) = (arguments.to_vec(), Vec::new());
        for ((&ty, &place), &is_filled) in interface.results.iter().zip(places).zip(&binding.filled)
        {
            let sizes = ty.shape().iter().copied().map(int).collect();
            let result = is_filled.then(|| self.result_view(ty, place, sizes)).transpose()?;
            given.extend(result.clone().map(Item::Array));
            results.push(result.map(Item::Array));
        }

        let (mut registers, mut written) = (Vec::new(), Vec::new());
        for (position, (item, &value)) in
            given.iter().zip(ir.arguments(ir.body(self.entry))).enumerate()
        {
            match item {
                Item::Scalar(scalar) => registers.push(*scalar),
                Item::Array(view) => {
                    let (used, is_own) = self.usable(view, ir.ty(value), position)?;
                    registers.extend(used.registers());
                    if interface
                        .parameters
                        .get(position)
                        .is_none_or(|parameter| parameter.is_updated)
                    {
                        written.push((view, used, is_own, ir.ty(value)));
                    }
                }
            }
        }
        let returned = tilewright_ir::dialects::func::signature(ir, self.entry).1;
        let types = returned.iter().map(|&ty| self.f.types_of(ty)).collect::<Emitted<Vec<_>>>()?;
        let slots = self.f.pack(&registers, &types.concat());
        let succeeded = self.f.b.instruction(
            I1,
            format_args!("call i1 @tw_variant_{}({CONTEXT}, {slots})", interface.name),
        );
        self.f.propagate(succeeded);

        let mut registers = self.f.read_slots(slots, &types.concat()).into_iter();
        let missing = results.iter_mut().zip(places).filter(|(result, _)| result.is_none());
        for ((result, &place), (&ty, own)) in missing.zip(returned.iter().zip(&types)) {
            let own: Vec<_> = registers.by_ref().take(own.len()).collect();
            *result = Some(if ty.is_memref() {
                let found = Descriptor::from_registers(&own);
                let view = self.result_view(ty, place, found.sizes.clone())?;
                self.copy_unless_there(&view, &found, ty)?;
                Item::Array(view)
            } else {
                Item::Scalar(own[0])
            });
        }
        for (view, used, is_own, ty) in written {
            let (back, next) = (self.f.b.new_block(&[]), self.f.b.new_block(&[]));
            self.f.b.branch(is_own, (next, &[]), (back, &[]));
            self.f.b.enter(back);
            self.copy(view, &used, ty)?;
            self.f.b.jump(next, &[]);
            self.f.b.enter(next);
        }
        Ok(results.into_iter().flatten().collect())
    }

    fn check_sizes(&mut self, arguments: &[Item]) {
        let size = |(argument, dim): Dim| match &arguments[argument] {
            Item::Array(view) => view.sizes[dim],
            Item::Scalar(scalar) => *scalar,
        };
        let own = self.f.loc;
        for check in &self.binding.checks {
            self.f.loc = check.loc;
            self.f.require_that(
                size(check.size),
                "eq",
                check.equals.map_or_else(size, int),
                &check.message,
            );
        }
        self.f.loc = own;
    }

    fn element_bytes(&self, ty: Type) -> Emitted<usize> {
        Ok(self.f.type_of(ty.element())?.lane_bytes())
    }

    /// Gives `view` memory of its own.
    fn allocate(&mut self, allocator: &str, view: &mut Descriptor, ty: Type) -> Emitted {
        view.capacity = self.f.bytes_spanned(view, self.element_bytes(ty)?);
        view.base = self.f.allocation(allocator, view.capacity);
        Ok(())
    }

    fn result_view(
        &mut self,
        ty: Type,
        place: Option<Reg>,
        sizes: Vec<Reg>,
    ) -> Emitted<Descriptor> {
        let mut view = self.f.dense_view(place.unwrap_or(PTR.constant(0)), int(0), sizes);
        if place.is_none() {
            self.allocate("tw_allocate_result", &mut view, ty)?;
        }
        Ok(view)
    }

    /// The view that the entry gets for an argument, and whether that is still the caller's memory.
    fn usable(
        &mut self,
        given: &Descriptor,
        ty: Type,
        position: usize,
    ) -> Emitted<(Descriptor, Reg)> {
        let must_copy = self.binding.copied.get(position) == Some(&true);
        let alignment = self.binding.alignments[position];
        self.f.types_of(ty)?;
        let (bytes, known) = (self.element_bytes(ty)?, static_fields(ty));
        let (known_offset, known_strides) = (known[0], &known[1 + ty.rank()..]);
        // The layout of a copy: as dense as the type allows.
        let mut copy = Descriptor { offset: int(known_offset.unwrap_or(0)), ..given.clone() };
        let (b, mut next) = (&mut self.f.b, int(1));
        for dim in (0..ty.rank()).rev() {
            copy.strides[dim] = known_strides[dim].map_or(next, int);
            let step = known_strides[dim].map_or(next, |stride| int(stride.saturating_abs()));
            let reach = b.mul(step, copy.sizes[dim]);
            next = if ty.layout().is_some() { b.intrinsic("smax", &[next, reach]) } else { reach };
            if let (None, Some(stride @ ..0)) = (known_offset, known_strides[dim]) {
                let steps = b.add(copy.sizes[dim], int(-1));
                let back = b.mul(steps, int(-stride));
                copy.offset = b.add(copy.offset, back);
            }
        }

        let (mut own, mut fits) = (given.clone(), I1.constant((!must_copy).into()));
        for dim in
            (0..ty.rank()).filter(|&dim| ty.layout().is_none() || known_strides[dim].is_some())
        {
            let is_equal = b.compare("eq", given.strides[dim], copy.strides[dim]);
            let is_unused = b.compare("sle", given.sizes[dim], int(1));
            let agrees = b.binary("or", is_equal, is_unused);
            (fits, own.strides[dim]) = (b.binary("and", fits, agrees), copy.strides[dim]);
        }
        if let Some(offset) = known_offset {
            let shift = b.add(given.offset, int(-offset));
            (own.base, own.offset) = (b.advance(given.base, shift, bytes), int(offset));
        }
        let address = b.cast("ptrtoint", own.base, I64);
        let excess = b.binary("and", address, int(alignment as i64 - 1));
        let is_aligned = b.compare("eq", excess, int(0));
        let fits = b.binary("and", fits, is_aligned);

        let types: Vec<_> = own.registers().iter().map(|register| register.ty).collect();
        let (direct, staged, join) = (b.new_block(&[]), b.new_block(&[]), b.new_block(&types));
        b.branch(fits, (direct, &[]), (staged, &[]));
        b.enter(direct);
        own.capacity = self.f.bytes_spanned(&own, bytes);
        self.f.b.jump(join, &own.registers());
        self.f.b.enter(staged);
        self.allocate("tw_allocate", &mut copy, ty)?;
        self.copy(&copy, given, ty)?;
        self.f.b.jump(join, &copy.registers());
        Ok((Descriptor::from_registers(&self.f.b.enter(join)), fits))
    }

    /// The caller may give a donated argument as the place of the result that updates it.
    fn copy_unless_there(&mut self, to: &Descriptor, from: &Descriptor, ty: Type) -> Emitted {
        if ty.layout().is_some() {
            return self.copy(to, from, ty);
        }
        let is_there = self.f.b.compare("eq", to.base, from.base);
        let (apart, next) = (self.f.b.new_block(&[]), self.f.b.new_block(&[]));
        self.f.b.branch(is_there, (next, &[]), (apart, &[]));
        self.f.b.enter(apart);
        self.copy(to, from, ty)?;
        self.f.b.jump(next, &[]);
        self.f.b.enter(next);
        Ok(())
    }

    fn copy(&mut self, to: &Descriptor, from: &Descriptor, ty: Type) -> Emitted {
        let (bytes, mut dims) = (self.element_bytes(ty)?, Vec::new());
        let b = &mut self.f.b;
        for (dim, &size) in to.sizes.iter().enumerate() {
            dims.push(size);
            dims.extend([to, from].map(|view| b.mul(view.strides[dim], int(bytes as i64))));
        }
        let [to_start, from_start] =
            [to, from].map(|view| b.advance(view.base, view.offset, bytes));
        let (dims, rank) = (self.f.pack(&dims, &[]), to.sizes.len());
        let arguments = format!("{to_start}, {from_start}, i64 {bytes}, i64 {rank}, {dims}");
        self.f.b.statement(format_args!("call void @tw_copy({arguments})"));
        Ok(())
    }
}
