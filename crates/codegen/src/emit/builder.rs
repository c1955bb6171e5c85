//! Writes the instructions of one LLVM function as text.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use tilewright_runtime::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Int(u32),
    /// One of 8 or 16 bits is an integer to LLVM: see `conversions`.
    Float(Element),
    /// LLVM's own `half` or `bfloat`.
    NativeHalf(Element),
    Pointer,
}

/// A scalar, or a vector of `lanes` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub scalar: Scalar,
    pub lanes: Option<usize>,
}

/// The bytes of a frame's return address, saved registers and alignment.
const FRAME_OVERHEAD: usize = 512;
/// A vector is spilled in whole registers, the widest of which have this many bytes.
const WIDEST_REGISTER: usize = 64;

pub const I1: Ty = Ty::of(Scalar::Int(1));
pub const I32: Ty = Ty::of(Scalar::Int(32));
pub const I64: Ty = Ty::of(Scalar::Int(64));
pub const PTR: Ty = Ty::of(Scalar::Pointer);

impl Ty {
    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: None }
    }

    /// The same number of lanes, of another scalar.
    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) => bits,
            Scalar::Float(element) | Scalar::NativeHalf(element) => element.width(),
            Scalar::Pointer => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(_))
    }

    /// Whether it is `f16` or `bf16`.
    pub fn is_half(self) -> bool {
        self.is_float() && self.bits() == 16
    }

    /// Whether it is a float that is computed with as an `f32`.
    pub fn is_narrow_float(self) -> bool {
        self.is_float() && self.bits() <= 16
    }

    /// The type that LLVM itself has for it.
    pub fn native(self) -> Self {
        match self.scalar {
            Scalar::Float(element) if self.is_half() => self.with(Scalar::NativeHalf(element)),
            _ => self,
        }
    }

    /// Integers of the same width.
    pub fn as_integer(self) -> Self {
        self.with(Scalar::Int(self.bits()))
    }

    /// The bytes of one lane in memory.
    pub fn lane_bytes(self) -> usize {
        (self.bits().div_ceil(8) as usize).next_power_of_two()
    }

    /// How it is kept in memory: an integer fills whole bytes.
    pub fn stored(self) -> Self {
        match self.scalar {
            Scalar::Int(_) => self.with(Scalar::Int(8 * self.lane_bytes() as u32)),
            _ => self,
        }
    }

    /// As it appears in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}")).unwrap_or_default();
        match self.scalar {
            Scalar::Int(bits) => format!("{lanes}i{bits}"),
            _ if self.is_narrow_float() => format!("{lanes}i{}", self.bits()),
            Scalar::Float(element) | Scalar::NativeHalf(element) => format!("{lanes}{element}"),
            Scalar::Pointer => format!("{lanes}p0"),
        }
    }

    /// The constant with this bit pattern in each lane.
    pub fn constant(self, bits: i64) -> Reg {
        Reg { ty: self, name: Name::Bits(bits, self) }
    }

    /// The constant with this number in each lane.
    pub fn number(self, value: f64) -> Reg {
        match self.scalar {
            Scalar::Float(element) => self.constant(element.encode(value) as i64),
            _ => self.constant(value as i64),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.scalar) {
            (Some(lanes), scalar) => write!(f, "<{lanes} x {}>", Self::of(scalar)),
            (None, Scalar::Int(bits)) => write!(f, "i{bits}"),
            (None, _) if self.is_narrow_float() => write!(f, "i{}", self.bits()),
            (None, Scalar::NativeHalf(Element::F16)) => f.write_str("half"),
            (None, Scalar::NativeHalf(_)) => f.write_str("bfloat"),
            (None, Scalar::Float(Element::F32)) => f.write_str("float"),
            (None, Scalar::Float(_)) => f.write_str("double"),
            (None, Scalar::Pointer) => f.write_str("ptr"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Temporary(u32),
    Bits(i64, Ty),
    /// With its sigil, such as `%context`.
    Fixed(&'static str),
    /// A numbered symbol, such as `@tw_global3`.
    Symbol(&'static str, usize),
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Temporary(number) => write!(f, "%t{number}"),
            Self::Fixed(name) => f.write_str(name),
            Self::Symbol(prefix, number) => write!(f, "@{prefix}{number}"),
            Self::Bits(0, ty) if ty.lanes.is_some() || ty == PTR => f.write_str("zeroinitializer"),
            Self::Bits(bits, ty) if ty.lanes.is_some() => {
                write!(f, "splat ({})", Ty::of(ty.scalar).constant(bits))
            }
            Self::Bits(bits, ty) => {
                let value = tilewright_ir::wrap_int(bits, ty.bits());
                if ty.is_float() && !ty.is_narrow_float() {
                    write!(f, "bitcast (i{} {value} to {ty})", ty.bits())
                } else {
                    write!(f, "{value}")
                }
            }
        }
    }
}

/// A value. It is displayed with its type, and its `name` without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub ty: Ty,
    pub name: Name,
}

impl Reg {
    pub const fn fixed(ty: Ty, name: &'static str) -> Self {
        Self { ty, name: Name::Fixed(name) }
    }

    pub fn as_const(self) -> Option<i64> {
        if let Name::Bits(bits, _) = self.name { Some(bits) } else { None }
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub fn int(value: i64) -> Reg {
    I64.constant(value)
}

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(usize);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%b{}", self.0)
    }
}

/// Blocks take parameters, as in MLIR. They become phi nodes at the end.
#[derive(Default)]
struct BasicBlock {
    parameters: Vec<Reg>,
    incoming: Vec<(Label, Vec<Reg>)>,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Arithmetic {
    Add(Reg, Reg),
    Mul(Reg, Reg),
    Advance { base: Reg, count: Reg, size: usize },
}

pub struct Builder {
    blocks: Vec<BasicBlock>,
    /// The blocks in the order in which they were filled.
    order: Vec<Label>,
    temporaries: u32,
    /// The size of the one place on the stack through which all calls pass their values.
    slot_bytes: usize,
    /// The index arithmetic of the present block. Unrolled accesses repeat most of theirs, and
    /// LLVM takes longer to read and merge that than this takes to remember it.
    computed: FxHashMap<Arithmetic, Reg>,
    /// The registers that are another plus a constant.
    displaced: FxHashMap<Reg, (Reg, i64)>,
    needs_fence: bool,
    /// What the frame would take if every value had a place of its own in it.
    pub frame_bytes: usize,
    /// The intrinsics and library functions that were called.
    pub declarations: BTreeSet<String>,
}

impl Builder {
    pub fn new() -> Self {
        Self {
            blocks: vec![BasicBlock::default()],
            order: vec![Label(0)],
            temporaries: 0,
            slot_bytes: 0,
            computed: FxHashMap::default(),
            displaced: FxHashMap::default(),
            needs_fence: false,
            frame_bytes: FRAME_OVERHEAD,
            declarations: BTreeSet::new(),
        }
    }

    fn current(&self) -> Label {
        self.order[self.order.len() - 1]
    }

    pub fn temporary(&mut self, ty: Ty) -> Reg {
        self.temporaries += 1;
        self.frame_bytes += match ty.lanes {
            Some(lanes) => (lanes * ty.lane_bytes()).next_multiple_of(WIDEST_REGISTER),
            None => size_of::<u64>(),
        };
        Reg { ty, name: Name::Temporary(self.temporaries) }
    }

    pub fn statement(&mut self, text: fmt::Arguments) {
        let current = self.current();
        let _ = writeln!(self.blocks[current.0].text, "  {text}");
    }

    pub fn instruction(&mut self, ty: Ty, text: fmt::Arguments) -> Reg {
        let result = self.temporary(ty);
        self.statement(format_args!("{} = {text}", result.name));
        result
    }

    /// At least `bytes` on the stack, which keep their contents until this is called again.
    pub fn stack_slots(&mut self, bytes: usize) -> Reg {
        self.frame_bytes += bytes.saturating_sub(self.slot_bytes);
        self.slot_bytes = self.slot_bytes.max(bytes).max(1);
        Reg::fixed(PTR, "%outgoing")
    }

    pub fn new_block(&mut self, parameters: &[Ty]) -> Label {
        let parameters = parameters.iter().map(|&ty| self.temporary(ty)).collect();
        self.blocks.push(BasicBlock { parameters, ..BasicBlock::default() });
        Label(self.blocks.len() - 1)
    }

    /// Continues in `label`, and returns its parameters.
    pub fn enter(&mut self, label: Label) -> Vec<Reg> {
        self.order.push(label);
        self.computed.clear();
        self.blocks[label.0].parameters.clone()
    }

    fn add_edge(&mut self, to: Label, arguments: &[Reg]) {
        let from = self.current();
        self.blocks[to.0].incoming.push((from, arguments.to_vec()));
    }

    pub fn jump(&mut self, to: Label, arguments: &[Reg]) {
        self.add_edge(to, arguments);
        self.statement(format_args!("br label {to}"));
    }

    /// The two labels differ.
    pub fn branch(&mut self, condition: Reg, yes: (Label, &[Reg]), no: (Label, &[Reg])) {
        self.add_edge(yes.0, yes.1);
        self.add_edge(no.0, no.1);
        self.statement(format_args!("br {condition}, label {}, label {}", yes.0, no.0));
    }

    pub fn binary(&mut self, opcode: &str, a: Reg, b: Reg) -> Reg {
        self.instruction(a.ty, format_args!("{opcode} {a}, {}", b.name))
    }

    /// An instruction whose second operand has this bit pattern in each lane.
    pub fn with_constant(&mut self, opcode: &str, a: Reg, bits: i64) -> Reg {
        self.binary(opcode, a, a.ty.constant(bits))
    }

    pub fn add(&mut self, a: Reg, b: Reg) -> Reg {
        match (a.as_const(), b.as_const()) {
            (Some(x), Some(y)) => a.ty.constant(x.wrapping_add(y)),
            (Some(0), _) => b,
            (_, Some(0)) => a,
            (_, Some(constant)) => {
                let (sum, (base, earlier)) =
                    (self.once(Arithmetic::Add(a, b)), self.split_constant(a));
                self.displaced.insert(sum, (base, earlier.wrapping_add(constant)));
                sum
            }
            _ => self.once(Arithmetic::Add(a, b)),
        }
    }

    pub fn mul(&mut self, a: Reg, b: Reg) -> Reg {
        match (a.as_const(), b.as_const()) {
            (Some(x), Some(y)) => a.ty.constant(x.wrapping_mul(y)),
            (Some(1), _) | (_, Some(0)) => b,
            (_, Some(1)) | (Some(0), _) => a,
            _ => self.once(Arithmetic::Mul(a, b)),
        }
    }

    fn once(&mut self, arithmetic: Arithmetic) -> Reg {
        if let Some(&known) = self.computed.get(&arithmetic) {
            return known;
        }
        let result = match arithmetic {
            Arithmetic::Add(a, b) => self.binary("add", a, b),
            Arithmetic::Mul(a, b) => self.binary("mul", a, b),
            Arithmetic::Advance { base, count, size } => {
                self.instruction(PTR, format_args!("getelementptr [{size} x i8], {base}, {count}"))
            }
        };
        self.computed.insert(arithmetic, result);
        result
    }

    /// `value` as a register plus a constant.
    pub fn split_constant(&self, value: Reg) -> (Reg, i64) {
        match value.as_const() {
            Some(constant) => (value.ty.constant(0), constant),
            None => self.displaced.get(&value).copied().unwrap_or((value, 0)),
        }
    }

    pub fn compare(&mut self, predicate: &str, a: Reg, b: Reg) -> Reg {
        let opcode = if a.ty.is_float() { "fcmp" } else { "icmp" };
        self.instruction(a.ty.with(I1.scalar), format_args!("{opcode} {predicate} {a}, {}", b.name))
    }

    pub fn select(&mut self, condition: Reg, yes: Reg, no: Reg) -> Reg {
        self.instruction(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&mut self, opcode: &str, value: Reg, to: Ty) -> Reg {
        if value.ty == to {
            value
        } else {
            self.instruction(to, format_args!("{opcode} {value} to {to}"))
        }
    }

    /// The bit pattern of each lane, as an integer.
    pub fn bits_of(&mut self, value: Reg) -> Reg {
        self.cast("bitcast", value, value.ty.as_integer())
    }

    /// Truncates a number, or widens it with `extension`.
    pub fn resize(&mut self, extension: &str, value: Reg, to: Ty) -> Reg {
        let truncation = if to.is_float() { "fptrunc" } else { "trunc" };
        self.cast(if to.bits() < value.ty.bits() { truncation } else { extension }, value, to)
    }

    /// Makes what LLVM would leave as poison an ordinary value, so that checks on it hold.
    pub fn freeze(&mut self, value: Reg) -> Reg {
        self.instruction(value.ty, format_args!("freeze {value}"))
    }

    /// Calls an intrinsic or a function of the C library, and declares it.
    pub fn call(&mut self, result: Ty, name: &str, arguments: &[Reg]) -> Reg {
        self.declare(&result, name, arguments);
        self.instruction(result, format_args!("call {result} @{name}({})", joined(arguments)))
    }

    pub fn call_void(&mut self, name: &str, arguments: &[Reg]) {
        self.declare(&"void", name, arguments);
        self.statement(format_args!("call void @{name}({})", joined(arguments)));
    }

    fn declare(&mut self, result: &dyn Display, name: &str, arguments: &[Reg]) {
        let types = joined(arguments.iter().map(|argument| argument.ty));
        self.declarations.insert(format!("declare {result} @{name}({types})"));
    }

    /// Calls `llvm.<name>`, overloaded on the type of the first argument and returning that type.
    pub fn intrinsic(&mut self, name: &str, arguments: &[Reg]) -> Reg {
        let ty = arguments[0].ty;
        self.call(ty, &format!("llvm.{name}.{}", ty.suffix()), arguments)
    }

    /// `base` advanced by `count` items of `size` bytes.
    pub fn advance(&mut self, base: Reg, count: Reg, size: usize) -> Reg {
        if count.as_const() == Some(0) {
            return base;
        }
        self.once(Arithmetic::Advance { base, count, size })
    }

    pub fn load(&mut self, ty: Ty, address: Reg) -> Reg {
        self.load_aligned(ty, address, None)
    }

    /// Without an `alignment`, the address has that of one lane.
    pub fn load_aligned(&mut self, ty: Ty, address: Reg, alignment: Option<i64>) -> Reg {
        let (stored, alignment) = (ty.stored(), alignment.unwrap_or(ty.lane_bytes() as i64));
        let value =
            self.instruction(stored, format_args!("load {stored}, {address}, align {alignment}"));
        self.cast("trunc", value, ty)
    }

    pub fn store(&mut self, value: Reg, address: Reg) {
        self.store_aligned(value, address, None);
    }

    pub fn store_aligned(&mut self, value: Reg, address: Reg, alignment: Option<i64>) {
        let value = self.cast("zext", value, value.ty.stored());
        let alignment = alignment.unwrap_or(value.ty.lane_bytes() as i64);
        self.statement(format_args!("store {value}, {address}, align {alignment}"));
    }

    pub fn store_past_cache(&mut self, value: Reg, address: Reg, alignment: i64) {
        self.statement(format_args!(
            "store {value}, {address}, align {alignment}, !nontemporal !{{i32 1}}"
        ));
        self.needs_fence = true;
    }

    /// Returns `true`, once all stores are visible to other threads.
    pub fn succeed(&mut self) {
        if self.needs_fence {
            self.statement(format_args!("fence seq_cst"));
        }
        self.statement(format_args!("ret i1 true"));
    }

    pub fn extract(&mut self, vector: Reg, lane: Reg) -> Reg {
        self.instruction(Ty::of(vector.ty.scalar), format_args!("extractelement {vector}, {lane}"))
    }

    pub fn insert(&mut self, vector: Reg, value: Reg, lane: Reg) -> Reg {
        self.instruction(vector.ty, format_args!("insertelement {vector}, {value}, {lane}"))
    }

    /// Picks lanes of `a` followed by `b`, which have one type. A lane of -1 may hold anything.
    pub fn shuffle(&mut self, a: Reg, b: Reg, lanes: &[i64]) -> Reg {
        let ty = Ty { lanes: Some(lanes.len()), ..a.ty };
        let pick =
            |&lane: &i64| if lane < 0 { Reg::fixed(I32, "poison") } else { I32.constant(lane) };
        let mask = joined(lanes.iter().map(pick));
        self.instruction(
            ty,
            format_args!("shufflevector {a}, {b}, {} <{mask}>", ty.with(I32.scalar)),
        )
    }

    /// The function's body, with its braces.
    pub fn finish(self) -> String {
        let mut text = "{\nprologue:\n".to_owned();
        if self.slot_bytes > 0 {
            let _ = writeln!(text, "  %outgoing = alloca [{} x i8], align 8", self.slot_bytes);
        }
        text += "  br label %b0\n";
        for label in self.order {
            let block = &self.blocks[label.0];
            let _ = writeln!(text, "b{}:", label.0);
            for (position, parameter) in block.parameters.iter().enumerate() {
                let edges = block.incoming.iter();
                let edges =
                    joined(edges.map(|(from, all)| format!("[{}, {from}]", all[position].name)));
                let _ = writeln!(text, "  {} = phi {} {edges}", parameter.name, parameter.ty);
            }
            text += &block.text;
        }
        text + "}\n"
    }
}
