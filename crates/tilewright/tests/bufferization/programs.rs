//! Random programs of slices, insertions, loops, choices and calls, which reuse their tensors freely.
//! Elements are integers, so results are exact, and nothing undefined is ever read.

use std::fmt::Write;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Whole,
    /// Two rows of a whole tensor.
    Tile,
    Scalar,
    /// The first row of some tile.
    Row,
}
use Kind::{Row, Scalar, Tile, Whole};

const WHOLE: &str = "tensor<6x4xi32>";
const TILE: &str = "tensor<2x4xi32>";
const MAX_DEPTH: usize = 3;

impl Kind {
    fn ty(self) -> &'static str {
        [WHOLE, TILE, "i32", "index"][self as usize]
    }
}

pub struct Generator {
    random: Rng,
    text: String,
    visible: Vec<(Kind, String)>,
    names: usize,
    /// How many functions `@f0`, `@f1`... may be called.
    callees: usize,
}

impl Generator {
    /// A module whose `@main` takes two whole tensors, a tile and an `i32`.
    pub fn module(seed: u64) -> String {
        let mut new = Self {
            random: Rng::with_seed(seed),
            text: String::new(),
            visible: Vec::new(),
            names: 0,
            callees: 0,
        };
        for callee in 0..new.random.usize(0..3) {
            new.function(&format!("private @f{callee}"), 4);
            new.callees += 1;
        }
        new.function("@main", 12);
        new.text
    }

    fn line(&mut self, text: impl AsRef<str>) {
        writeln!(self.text, "{}", text.as_ref()).unwrap();
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn declare(&mut self, kind: Kind) -> String {
        let name = self.name();
        self.visible.push((kind, name.clone()));
        name
    }

    /// A value that later ops do not see.
    fn temporary(&mut self, op: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {op}"));
        name
    }

    fn define(&mut self, kind: Kind, op: String) -> String {
        let name = self.declare(kind);
        self.line(format!("{name} = {op}"));
        name
    }

    /// Half of the time the latest, which makes chains that can be done in place.
    fn pick(&mut self, kind: Kind) -> String {
        let fitting: Vec<_> = self.visible.iter().filter(|entry| entry.0 == kind).collect();
        fitting[if self.random.bool() {
            fitting.len() - 1
        } else {
            self.random.usize(..fitting.len())
        }]
        .1
        .clone()
    }

    fn tensor_kind(&mut self) -> Kind {
        if self.random.bool() { Whole } else { Tile }
    }

    /// A destination that is about to be overwritten.
    fn scratch(&mut self, kind: Kind) -> String {
        match (self.random.u8(..4), kind) {
            (0, Whole) => "%empty".into(),
            (0, _) => self.slice("%empty", None),
            (1, _) => self.temporary(format!("tensor.empty() : {}", kind.ty())),
            _ => self.pick(kind),
        }
    }

    fn slice(&mut self, whole: &str, row: Option<&str>) -> String {
        let row = row.map_or_else(|| self.pick(Row), str::to_owned);
        self.temporary(format!(
            "tensor.extract_slice {whole}[{row}, 0] [2, 4] [1, 1] : {WHOLE} to {TILE}"
        ))
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.pick(Scalar), self.pick(Scalar));
        self.temporary(format!("arith.cmpi sle, {a}, {b} : i32"))
    }

    fn function(&mut self, name: &str, ops: usize) {
        self.visible.clear();
        let arguments = [Whole, Whole, Tile, Scalar]
            .map(|kind| format!("{}: {}", self.declare(kind), kind.ty()));
        self.line(format!(
            "func.func {name}({}) -> ({WHOLE}, {WHOLE}, {TILE}, i32) {{",
            arguments.join(", ")
        ));
        self.line(format!("%empty = tensor.empty() : {WHOLE}"));
        for row in 0..5 {
            self.line(format!("%c{row} = arith.constant {row} : index"));
            self.visible.push((Row, format!("%c{row}")));
        }
        self.ops(ops, 0);
        let results = [Whole, Whole, Tile, Scalar].map(|kind| self.pick(kind));
        self.line(format!("return {} : {WHOLE}, {WHOLE}, {TILE}, i32\n}}", results.join(", ")));
    }

    fn ops(&mut self, most: usize, depth: usize) {
        for _ in 0..self.random.usize(1..=most) {
            let kind = self.tensor_kind();
            match self.random.u8(..if depth < MAX_DEPTH { 10 } else { 7 }) {
                0..3 => self.arithmetic(kind),
                3..7 => self.movement(kind),
                _ => self.control(kind, depth + 1),
            }
        }
    }

    fn arithmetic(&mut self, kind: Kind) {
        let (ty, a, b, scalar) = (kind.ty(), self.pick(kind), self.pick(kind), self.pick(Scalar));
        let op = match self.random.u8(..6) {
            0 => format!(
                "linalg.fill ins({scalar} : i32) outs({} : {ty}) -> {ty}",
                self.scratch(kind)
            ),
            1 => format!(
                "linalg.sub ins({a}, {b} : {ty}, {ty}) outs({} : {ty}) -> {ty}",
                self.scratch(kind)
            ),
            choice @ (2 | 3) => format!(
                "linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, {})>, affine_map<(i, j) -> (i, j)>], \
                 iterator_types = [\"parallel\", \"parallel\"]}} ins({a} : {ty}) outs({b} : {ty}) {{\n\
                 ^bb0(%x: i32, %y: i32):\n%z = arith.muli %x, {scalar} : i32\n%w = arith.addi %z, %y : i32\n\
                 linalg.yield %w : i32\n}} -> {ty}",
                if choice == 2 { "j" } else { "3 - j" }
            ),
            4 => format!("arith.constant dense<{}> : {ty}", self.random.u8(..)),
            _ => {
                let column = self.random.u8(..4);
                let element = self.temporary(format!("tensor.extract {a}[%c1, %c{column}] : {ty}"));
                let sum = self.define(Scalar, format!("arith.addi {element}, {scalar} : i32"));
                format!("tensor.insert {sum} into {b}[%c0, %c{column}] : {ty}")
            }
        };
        self.define(kind, op);
    }

    fn movement(&mut self, kind: Kind) {
        let (whole, row, ty, source) =
            (self.pick(Whole), self.pick(Row), kind.ty(), self.pick(kind));
        match self.random.u8(..8) {
            choice @ 0..4 => {
                if choice < 3 {
                    let tile = self.slice(&whole, Some(&row));
                    self.visible.push((Tile, tile));
                }
                if choice > 0 {
                    (0..self.random.u8(..3)).for_each(|_| self.arithmetic(Tile));
                    let tile = self.pick(Tile);
                    self.define(Whole, format!("tensor.insert_slice {tile} into {whole}[{row}, 0] [2, 4] [1, 1] : {TILE} into {WHOLE}"));
                }
            }
            4 => {
                let scalar = self.pick(Scalar);
                let lanes = self.temporary(format!(
                    "vector.transfer_read {whole}[{row}, %c0], {scalar} : {WHOLE}, vector<2x4xi32>"
                ));
                self.define(
                    kind,
                    format!(
                        "vector.transfer_write {lanes}, {source}[%c0, %c0] : vector<2x4xi32>, {ty}"
                    ),
                );
            }
            5 => {
                let (rows, scalar) = (if kind == Whole { 6 } else { 2 }, self.pick(Scalar));
                let flat = format!("tensor<{}xi32>", rows * 4);
                let collapsed = self.temporary(format!(
                    "tensor.collapse_shape {source} [[0, 1]] : {ty} into {flat}"
                ));
                let updated = self
                    .temporary(format!("tensor.insert {scalar} into {collapsed}[{row}] : {flat}"));
                self.define(kind, format!("tensor.expand_shape {updated} [[0, 1]] output_shape [{rows}, 4] : {flat} into {ty}"));
            }
            6 => {
                let (tile, scalar, low) = (self.pick(Tile), self.pick(Scalar), self.random.u8(..5));
                let body =
                    format!("{{\n^bb0(%i: index, %j: index):\ntensor.yield {scalar} : i32\n}}");
                self.define(
                    Whole,
                    format!(
                        "tensor.pad {tile} low[{low}, 0] high[{}, 0] {body} : {TILE} to {WHOLE}",
                        4 - low
                    ),
                );
            }
            _ => {
                let (condition, other) = (self.condition(), self.pick(kind));
                self.define(kind, format!("arith.select {condition}, {source}, {other} : {ty}"));
            }
        }
    }

    /// The ops of a region that sees `arguments` too, and its terminator.
    fn region(
        &mut self,
        depth: usize,
        arguments: &[(Kind, String)],
        yields: &[Kind],
        end: impl FnOnce(&[String]) -> String,
    ) {
        let outside = self.visible.len();
        self.visible.extend_from_slice(arguments);
        self.ops(4, depth);
        let yielded: Vec<String> = yields.iter().map(|&kind| self.pick(kind)).collect();
        self.line(end(&yielded));
        self.visible.truncate(outside);
    }

    fn control(&mut self, kind: Kind, depth: usize) {
        let kinds = [kind, self.tensor_kind()];
        let (types, inits) =
            (format!("{}, {}", kinds[0].ty(), kinds[1].ty()), kinds.map(|kind| self.pick(kind)));
        let ([first, second], [a, b, at]) =
            ([self.name(), self.name()], [self.name(), self.name(), self.name()]);
        let carried = [(kinds[0], a.clone()), (kinds[1], b.clone()), (Row, at.clone())];
        let yields = |values: &[String]| format!("scf.yield {} : {types}\n}}", values.join(", "));
        match self.random.u8(..6) {
            0 | 1 => {
                let end = self.pick(Row);
                self.line(format!("{first}, {second} = scf.for {at} = %c0 to {end} step %c1 iter_args({a} = {}, {b} = {}) -> ({types}) {{", inits[0], inits[1]));
                self.region(depth, &carried, &kinds, yields);
            }
            2 => {
                let condition = self.condition();
                self.line(format!("{first}, {second} = scf.if {condition} -> ({types}) {{"));
                self.region(depth, &[], &kinds, yields);
                self.line("else {");
                self.region(depth, &[], &kinds, yields);
            }
            3 => {
                let [last, more, next] = [self.name(), self.name(), self.name()];
                self.line(format!("{first}, {second}, {last} = scf.while ({a} = {}, {b} = {}, {at} = %c0) : ({types}, index) -> ({types}, index) {{", inits[0], inits[1]));
                self.line(format!("{more} = arith.cmpi slt, {at}, %c2 : index"));
                self.region(depth, &carried, &kinds, |values| {
                    format!("scf.condition({more}) {}, {at} : {types}, index", values.join(", "))
                });
                self.line(format!(
                    "}} do {{\n^bb0({a}: {}, {b}: {}, {at}: index):",
                    kinds[0].ty(),
                    kinds[1].ty()
                ));
                self.line(format!("{next} = arith.addi {at}, %c1 : index"));
                self.region(depth, &carried, &kinds, |values| {
                    format!("scf.yield {}, {next} : {types}, index\n}}", values.join(", "))
                });
            }
            4 if self.callees > 0 => {
                let (callee, arguments) = (
                    self.random.usize(..self.callees),
                    [Whole, Whole, Tile, Scalar].map(|kind| self.pick(kind)),
                );
                let results = [Whole, Whole, Tile, Scalar].map(|kind| self.declare(kind));
                let signature = format!("({WHOLE}, {WHOLE}, {TILE}, i32)");
                return self.line(format!(
                    "{} = func.call @f{callee}({}) : {signature} -> {signature}",
                    results.join(", "),
                    arguments.join(", ")
                ));
            }
            _ => {
                let shared = self.scratch(Whole);
                self.line(format!("{first} = scf.forall ({at}) = (0) to (6) step (2) shared_outs({a} = {shared}) -> ({WHOLE}) {{"));
                let (own, scalar) = (self.slice(&a, Some(&at)), self.pick(Scalar));
                let is_defined = self.visible.iter().any(|entry| entry.1 == shared);
                let tile = if is_defined {
                    own
                } else {
                    self.temporary(format!(
                        "linalg.fill ins({scalar} : i32) outs({own} : {TILE}) -> {TILE}"
                    ))
                };
                self.region(depth, &[(Tile, tile), (Row, at.clone())], &[Tile], |tile| {
                    format!("scf.forall.in_parallel {{\ntensor.parallel_insert_slice {} into {a}[{at}, 0] [2, 4] [1, 1] : {TILE} into {WHOLE}\n}}\n}}", tile[0])
                });
                return self.visible.push((Whole, first));
            }
        }
        self.visible.extend([(kinds[0], first), (kinds[1], second)]);
    }
}
