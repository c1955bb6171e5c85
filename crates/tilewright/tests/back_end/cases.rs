//! Random programs for the sweep: many small, independent cases of one op each, at odd sizes.

use fastrand::Rng;
use std::fmt::Write;
use tilewright_runtime::{Array, Element};

const FLOATS: [Element; 6] =
    [Element::BF16, Element::BF16, Element::F16, Element::F16, Element::F32, Element::F64];
const INTEGER_WIDTHS: [u8; 7] = [8, 16, 32, 64, 64, 5, 33];
const LENGTHS: [usize; 14] = [1, 2, 3, 5, 6, 7, 9, 11, 13, 15, 17, 23, 33, 67];

const FLOAT_UNARY: &str =
    "arith.negf math.absf math.sqrt math.floor math.ceil math.round math.roundeven math.trunc";
const FLOAT_BINARY: &str = "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minimumf math.copysign";
const FLOAT_TESTS: &str = "math.isnan math.isinf math.isfinite math.isnormal";
const FLOAT_FUNCTIONS: &str = "math.exp math.log math.tanh math.erf math.sin math.rsqrt";
const INTEGER_UNARY: &str = "math.absi math.ctlz math.cttz math.ctpop";
const INTEGER_BINARY: &str = "arith.addi arith.subi arith.muli arith.xori arith.maxsi arith.minui";
const INTEGER_PARTIAL: &str =
    "arith.divsi arith.remui arith.floordivsi arith.ceildivui arith.shli arith.shrsi arith.shrui";
const MODES: &str = "to_nearest_even to_nearest_away toward_zero upward downward";

/// One result of a program.
pub struct Case {
    pub text: String,
    /// Whether each bit is determined, apart from a NaN's.
    pub is_exact: bool,
    ty: String,
}

pub struct Program {
    pub cases: Vec<Case>,
    pub inputs: Vec<Array>,
    random: Rng,
}

#[derive(Clone, Copy)]
enum Values {
    /// Any bit pattern, and often a special one.
    Any,
    /// From 1 to 4, where every op is defined.
    Modest,
}

impl Program {
    pub fn random(seed: u64, count: usize) -> Self {
        let mut program = Self { cases: vec![], inputs: vec![], random: Rng::with_seed(seed) };
        for _ in 0..count {
            match program.random.usize(..12) {
                0..3 => program.float_op(),
                3..6 => program.conversion(),
                6..8 => program.integer_op(),
                8 => program.reduction(),
                9 => program.shuffle(),
                _ => {
                    let (element, random) = (program.any_element(), &mut program.random);
                    let shape = [random.usize(2..12), random.usize(2..12)];
                    program.transposed_sum(element, shape);
                }
            }
        }
        program
    }

    pub fn text(&self) -> String {
        let inputs = self.inputs.iter().enumerate();
        let parameters = list(inputs.map(|(at, x)| format!("%x{at}: {}", tensor(x))));
        let types = list(self.cases.iter().map(|case| case.ty.clone()));
        let mut text = format!("func.func @main({parameters}) -> ({types}) {{\n");
        for (at, case) in self.cases.iter().enumerate() {
            let _ = writeln!(text, "{}", case.text.replace("%own_", &format!("%case{at}_")));
        }
        let results = list((0..self.cases.len()).map(|at| format!("%case{at}_result")));
        format!("{text}return {results} : {types}\n}}\n")
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn integer(&mut self) -> Element {
        Element::Int(self.pick(&INTEGER_WIDTHS))
    }

    fn any_element(&mut self) -> Element {
        if self.random.bool() { self.pick(&FLOATS) } else { self.integer() }
    }

    /// Adds a parameter, and gives its name and its type.
    fn input(&mut self, element: Element, shape: &[usize], values: Values) -> (String, String) {
        const SPECIAL: [f64; 7] = [0.0, -0.0, 1.0, -1.0, -2.5, f64::INFINITY, f64::NAN];
        let random = &mut self.random;
        let array = Array::from_fn(element, shape, |_| match (values, random.usize(..4)) {
            (Values::Modest, _) => element.encode(1.0 + 3.0 * random.f64()),
            (Values::Any, 0) => element.encode(SPECIAL[random.usize(..SPECIAL.len())]),
            (Values::Any, 1) => element.encode(60.0 * random.f64() - 30.0),
            (Values::Any, 2) => element.wrap(random.u64(..)) >> random.u32(..element.width()),
            (Values::Any, _) => element.wrap(random.u64(..)),
        });
        self.inputs.push(array.unwrap());
        (format!("%x{}", self.inputs.len() - 1), tensor(&self.inputs[self.inputs.len() - 1]))
    }

    /// `body` computes `%y` from the elements `%a`, `%b` and `%c`.
    fn map(&mut self, from: Element, to: Element, values: Values, body: &str) {
        let length = self.pick(&LENGTHS);
        let (names, types): (Vec<_>, Vec<_>) =
            (0..3).map(|_| self.input(from, &[length], values)).unzip();
        let (names, types, ty) = (list(names), list(types), format!("tensor<{length}x{to}>"));
        let text = format!(
            "%own_empty = tensor.empty() : {ty}
             %own_result = linalg.map ins({names} : {types}) outs(%own_empty : {ty})
                 (%a: {from}, %b: {from}, %c: {from}, %old: {to}) {{
               {body}
               linalg.yield %y : {to}
             }}"
        );
        let is_exact = !FLOAT_FUNCTIONS.split(' ').chain(["math.fma"]).any(|op| body.contains(op));
        self.cases.push(Case { text, is_exact, ty });
    }

    fn float_op(&mut self) {
        let ty = self.pick(&FLOATS);
        let (to, values, body) = match self.random.usize(..8) {
            0 => (ty, Values::Any, format!("%y = {} %a : {ty}", self.word(FLOAT_UNARY))),
            1 => (ty, Values::Modest, format!("%y = {} %a : {ty}", self.word(FLOAT_FUNCTIONS))),
            2 => {
                (Element::Int(1), Values::Any, format!("%y = {} %a : {ty}", self.word(FLOAT_TESTS)))
            }
            3 => (ty, Values::Modest, format!("%y = math.fma %a, %b, %c : {ty}")),
            4 => {
                let test =
                    format!("%is = arith.cmpf {}, %a, %b : {ty}", self.word("olt uge one ueq"));
                (ty, Values::Any, format!("{test}\n%y = arith.select %is, %b, %c : {ty}"))
            }
            _ => (ty, Values::Any, format!("%y = {} %a, %b : {ty}", self.word(FLOAT_BINARY))),
        };
        self.map(ty, to, values, &body);
    }

    fn integer_op(&mut self) {
        let ty = self.integer();
        let (values, op) = match self.random.usize(..3) {
            0 => (Values::Any, format!("{} %a", self.word(INTEGER_UNARY))),
            1 => (Values::Any, format!("{} %a, %b", self.word(INTEGER_BINARY))),
            _ => (Values::Modest, format!("{} %a, %b", self.word(INTEGER_PARTIAL))),
        };
        self.map(ty, ty, values, &format!("%y = {op} : {ty}"));
    }

    fn conversion(&mut self) {
        let (from, to) = (self.any_element(), self.any_element());
        let widens = from.width() < to.width();
        let op = match (from.is_float(), to.is_float()) {
            (true, false) => format!("{} %a", self.word("arith.fptosi arith.fptoui")),
            (false, true) => format!("{} %a", self.word("arith.sitofp arith.uitofp")),
            _ if from.width() == to.width() => "arith.bitcast %a".to_owned(),
            (true, true) if widens => "arith.extf %a".to_owned(),
            (true, true) => format!("arith.truncf %a {}", self.word(MODES)),
            (false, false) if widens => format!("{} %a", self.word("arith.extsi arith.extui")),
            (false, false) => "arith.trunci %a".to_owned(),
        };
        let values = if from.is_float() && !to.is_float() { Values::Modest } else { Values::Any };
        self.map(from, to, values, &format!("%y = {op} : {from} to {to}"));
    }

    /// One whose result does not depend on the order.
    fn reduction(&mut self) {
        let (element, dim) = (self.any_element(), self.random.usize(..2));
        let op = self.word(match element.is_float() {
            true => "arith.maximumf arith.minimumf",
            false => "arith.addi arith.maxsi arith.minui arith.xori",
        });
        let shape = [self.random.usize(2..8), self.pick(&LENGTHS)];
        let (x, source) = self.input(element, &shape, Values::Any);
        let (start, ty) = self.input(element, &[shape[1 - dim]], Values::Any);
        let text = format!(
            "%own_result = linalg.reduce {{ {op} }} ins({x} : {source}) outs({start} : {ty})
               dimensions = [{dim}]"
        );
        self.cases.push(Case { text, is_exact: true, ty });
    }

    fn shuffle(&mut self) {
        let element = self.any_element();
        let (length, count) = (self.random.usize(2..18), self.random.usize(2..18));
        let [(x, source), (y, _)] = [(); 2].map(|()| self.input(element, &[length], Values::Any));
        let lanes = list((0..count).map(|_| self.random.usize(..2 * length).to_string()));
        let (vector, ty) =
            (format!("vector<{length}x{element}>"), format!("tensor<{count}x{element}>"));
        let text = format!(
            "%own_0 = arith.constant 0 : index
             %own_pad = ub.poison : {element}
             %own_a = vector.transfer_read {x}[%own_0], %own_pad : {source}, {vector}
             %own_b = vector.transfer_read {y}[%own_0], %own_pad : {source}, {vector}
             %own_c = vector.shuffle %own_a, %own_b [{lanes}] : {vector}, {vector}
             %own_empty = tensor.empty() : {ty}
             %own_result = vector.transfer_write %own_c, %own_empty[%own_0]
               : vector<{count}x{element}>, {ty}"
        );
        self.cases.push(Case { text, is_exact: true, ty });
    }

    pub fn transposed_sum(&mut self, element: Element, [rows, columns]: [usize; 2]) {
        let (x, source) = self.input(element, &[rows, columns], Values::Any);
        let (y, ty) = self.input(element, &[columns, rows], Values::Any);
        let text = format!(
            "%own_empty = tensor.empty() : {ty}
             %own_turned = linalg.transpose ins({x} : {source}) outs(%own_empty : {ty})
               permutation = [1, 0]
             %own_result = linalg.add ins(%own_turned, {y} : {ty}, {ty}) outs(%own_empty : {ty}) -> {ty}"
        );
        self.cases.push(Case { text, is_exact: true, ty });
    }
}

fn tensor(array: &Array) -> String {
    let sizes: String = array.shape().iter().map(|size| format!("{size}x")).collect();
    format!("tensor<{sizes}{}>", array.element())
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
