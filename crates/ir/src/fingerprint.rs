//! Tells whether two pieces of a program are the same but for their names and locations.

use crate::{Attr, Block, Ir, Op, OpKind, Type, Value};
use rustc_hash::FxHashMap;

/// The structure of some ops, as a key for a map. Equal fingerprints mean equal computations.
/// Large constants count as equal only if they are the same object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(Vec<Token>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Token {
    Kind(OpKind),
    Type(Type),
    Attr(Option<Attr>),
    /// The length of the list that follows, or the number of a value or block.
    Number(usize),
}

impl Fingerprint {
    /// Of `ops` and all that they hold, as a function of `arguments`, which must list each value
    /// that they use and do not define.
    pub fn of(ir: &Ir, arguments: &[Value], ops: &[Op]) -> Self {
        let (values, blocks) = Default::default();
        let mut writer = Writer { ir, tokens: Vec::new(), values, blocks };
        writer.definitions(arguments);
        ops.iter().for_each(|&op| writer.op(op));
        Self(writer.tokens)
    }
}

/// Values and blocks are numbered as they are first met.
struct Writer<'ir> {
    ir: &'ir Ir,
    tokens: Vec<Token>,
    values: FxHashMap<Value, usize>,
    blocks: FxHashMap<Block, usize>,
}

impl Writer<'_> {
    fn number(&mut self, number: usize) {
        self.tokens.push(Token::Number(number));
    }

    fn values(&mut self, values: &[Value]) {
        self.number(values.len());
        for &value in values {
            let next = self.values.len();
            self.tokens.push(Token::Number(*self.values.entry(value).or_insert(next)));
        }
    }

    fn blocks(&mut self, blocks: &[Block]) {
        self.number(blocks.len());
        for &block in blocks {
            let next = self.blocks.len();
            self.tokens.push(Token::Number(*self.blocks.entry(block).or_insert(next)));
        }
    }

    fn definitions(&mut self, values: &[Value]) {
        self.values(values);
        self.tokens.extend(values.iter().map(|&value| Token::Type(self.ir.ty(value))));
    }

    fn op(&mut self, op: Op) {
        let ir = self.ir;
        self.tokens.push(Token::Kind(ir.kind(op)));
        let attrs = ir.properties(op).iter().copied().chain([ir.data(op).discardable]);
        self.tokens.extend(attrs.map(Token::Attr));
        ir.segments(op).iter().for_each(|&length| self.number(length as usize));
        self.values(ir.operands(op));
        self.blocks(ir.successors(op));
        self.definitions(ir.results(op));
        self.number(ir.regions(op).len());
        for &region in ir.regions(op) {
            self.blocks(ir.blocks(region));
            for &block in ir.blocks(region) {
                self.definitions(ir.arguments(block));
                self.number(ir.ops(block).count());
                ir.ops(block).for_each(|inner| self.op(inner));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Fingerprint;
    use crate::{Ir, ParseOptions, PrintOptions, Rewriter, Source, parse, print, verify};

    const PROGRAM: &str = "func.func @f(%a: f32, %b: f32, %c: i1) -> f32 {
          cf.br ^make
        ^use:
          %r = arith.subf %made, %b : f32
          return %r : f32
        ^make:
          %one = arith.constant 1.0 : f32
          %made = arith.addf %a, %one : f32
          cf.cond_br %c, ^use, ^make
        }";

    fn fingerprint(text: &str) -> Fingerprint {
        let mut ir = Ir::new();
        let module = parse(&mut ir, Source::new("test", text), &ParseOptions::default()).unwrap();
        Fingerprint::of(&ir, &[], &[module])
    }

    #[test]
    fn names_do_not_count_and_all_else_does() {
        let original = fingerprint(PROGRAM);
        assert_eq!(original, fingerprint(&format!("\n\n{}", PROGRAM.replace("%made", "%x"))));
        let edits = [
            ("%made, %b", "%b, %made"),
            ("subf", "mulf"),
            ("1.0", "2.0"),
            ("f32", "f64"),
            ("^use, ^make", "^make, ^use"),
            ("%one : f32", "%one {note} : f32"),
        ];
        for (old, new) in edits {
            assert_ne!(original, fingerprint(&PROGRAM.replace(old, new)), "{new}");
        }
    }

    #[test]
    fn a_copy_in_another_ir_is_equal_and_keeps_its_constants() {
        let weights = "00112233".repeat(2000);
        let text = format!(
            "{PROGRAM}\nfunc.func @g() {{ %w = arith.constant dense<\"0x{weights}44556677\"> : tensor<2001xi32> return }}"
        );
        let (mut first, mut second) = (Ir::new(), Ir::new());
        let module =
            parse(&mut first, Source::new("test", text), &ParseOptions::default()).unwrap();
        let copy = Rewriter::new(&mut second).import(&first, module);
        assert_eq!(Fingerprint::of(&first, &[], &[module]), Fingerprint::of(&second, &[], &[copy]));
        let printed = print(&first, module, &PrintOptions::default());
        drop(first);
        verify(&second, copy).unwrap();
        assert_eq!(printed, print(&second, copy, &PrintOptions::default()));
    }
}
