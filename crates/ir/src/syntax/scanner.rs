//! The lexical level: a cursor that reads words, numbers, strings and punctuation on demand.
//!
//! There is no token stream, because `4x?xf32` and the bodies of foreign attributes need the raw
//! text anyway. Between calls the cursor rests on the first byte of a token, past blanks and
//! comments, so the next token can be told from `peek` alone.

use std::borrow::Cow;

/// A mistake in the text, with byte offsets in place of locations.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub at: usize,
    pub message: String,
    pub note: Option<(usize, String)>,
    pub help: Option<String>,
}

pub(crate) type Parsed<T = ()> = Result<T, Box<SyntaxError>>;

impl SyntaxError {
    pub fn new(at: usize, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { at, message: message.into(), note: None, help: None })
    }

    pub fn note(mut self: Box<Self>, at: usize, message: impl Into<String>) -> Box<Self> {
        self.note = Some((at, message.into()));
        self
    }

    pub fn help(mut self: Box<Self>, help: impl Into<Option<String>>) -> Box<Self> {
        self.help = help.into();
        self
    }
}

pub(crate) fn fail<T>(at: usize, message: impl Into<String>) -> Parsed<T> {
    Err(SyntaxError::new(at, message))
}

/// A numeric literal, before a type gives it a meaning.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a> {
    pub at: usize,
    pub negative: bool,
    pub digits: &'a str,
    pub form: NumberForm,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NumberForm {
    Decimal,
    Hex,
    Float,
}

impl Number<'_> {
    /// The absolute value of an integer literal.
    pub fn magnitude(&self) -> Parsed<u128> {
        let radix = match self.form {
            NumberForm::Decimal => 10,
            NumberForm::Hex => 16,
            NumberForm::Float => return fail(self.at, "expected an integer, not a float"),
        };
        u128::from_str_radix(self.digits, radix)
            .or_else(|_| fail(self.at, "integer constant out of range: it needs over 128 bits"))
    }
}

pub(crate) fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

pub(crate) fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

/// Whether `text` can be written without quotes.
pub(crate) fn is_word(text: &str) -> bool {
    text.bytes().next().is_some_and(starts_word) && text.bytes().all(continues_word)
}

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// Where the last token ended, which is where a missing one is reported.
    previous_end: usize,
}

impl<'a> Scanner<'a> {
    /// Reads `text` from `start` on. Offsets count from the beginning of `text`.
    pub fn new(text: &'a str, start: usize) -> Self {
        let mark = if text[start..].starts_with('\u{feff}') { 3 } else { 0 };
        let mut scanner = Self { text, at: start, previous_end: start };
        scanner.advance(mark);
        scanner
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn previous_end(&self) -> usize {
        self.previous_end
    }

    pub fn at_end(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn whole_text(&self) -> &'a str {
        self.text
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Whether no blank lies between the last token and the next.
    pub fn adjacent(&self) -> bool {
        self.at == self.previous_end
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// The first byte of the next token, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    /// Consumes `length` bytes and the blanks and comments after them.
    pub fn advance(&mut self, length: usize) -> &'a str {
        let token = &self.text[self.at..self.at + length];
        self.at += length;
        self.previous_end = self.at;
        loop {
            match self.peek() {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.byte(self.at + 1) == b'/' => {
                    let rest = &self.text.as_bytes()[self.at..];
                    self.at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                }
                _ => return token,
            }
        }
    }

    fn run_end(&self, mut at: usize, belongs: impl Fn(u8) -> bool) -> usize {
        while belongs(self.byte(at)) {
            at += 1;
        }
        at
    }

    /// Whether the punctuation or keyword `token` is next.
    pub fn sees(&self, token: &str) -> bool {
        let token = token.as_bytes();
        self.text.as_bytes()[self.at..].starts_with(token)
            && match token[0] {
                first if starts_word(first) => !continues_word(self.byte(self.at + token.len())),
                b'-' if token.len() == 1 => self.byte(self.at + 1) != b'>',
                _ => true,
            }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.advance(token.len());
        }
        seen
    }

    pub fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    /// The error for a missing `what`. A token on a later line is not to blame for it.
    #[cold]
    pub fn expected(&self, what: &str) -> Box<SyntaxError> {
        let later_line = self.text[self.previous_end..self.at].contains('\n');
        let at = if later_line || self.at_end() { self.previous_end } else { self.at };
        let length = self.run_end(self.at + 1, continues_word) - self.at;
        let found = match self.rest().chars().next() {
            None => "the end of the text".to_string(),
            Some(first) if !first.is_ascii_graphic() => format!("U+{:04X}", u32::from(first)),
            Some(first) if first.is_ascii_alphanumeric() || "%@^#!_".contains(first) => {
                format!("'{}'", &self.rest()[..length.min(40)])
            }
            Some(first) => format!("'{first}'"),
        };
        SyntaxError::new(at, format!("expected {what}, found {found}"))
    }

    /// The bare identifier that is next, or the empty string.
    pub fn peek_word(&self) -> &'a str {
        if !starts_word(self.peek()) {
            return "";
        }
        &self.text[self.at..self.run_end(self.at, continues_word)]
    }

    pub fn word(&mut self, what: &str) -> Parsed<&'a str> {
        match self.peek_word().len() {
            0 => Err(self.expected(what)),
            length => Ok(self.advance(length)),
        }
    }

    /// A name after `sigil`, such as `%x`, `^bb1` or `#map`, with the sigil.
    pub fn prefixed(&mut self, sigil: u8, what: &str) -> Parsed<&'a str> {
        let first = self.at + 1;
        let end = if self.byte(first).is_ascii_digit() {
            self.run_end(first, |byte| byte.is_ascii_digit())
        } else {
            self.run_end(first, |byte| continues_word(byte) || byte == b'-')
        };
        if self.peek() != sigil || end == first {
            return Err(self.expected(what));
        }
        Ok(self.advance(end - self.at))
    }

    pub fn sees_number(&self) -> bool {
        self.peek().is_ascii_digit() || self.sees("-")
    }

    pub fn number(&mut self) -> Parsed<Number<'a>> {
        let at = self.at;
        let negative = self.eat("-");
        let digit = |byte: u8| byte.is_ascii_digit();
        if !digit(self.peek()) {
            return Err(self.expected("a number"));
        }
        if self.rest().starts_with("0x") && self.byte(self.at + 2).is_ascii_hexdigit() {
            let end = self.run_end(self.at + 2, |byte| byte.is_ascii_hexdigit());
            let digits = &self.advance(end - self.at)[2..];
            return Ok(Number { at, negative, digits, form: NumberForm::Hex });
        }
        let (mut end, mut form) = (self.run_end(self.at, digit), NumberForm::Decimal);
        if self.byte(end) == b'.' {
            (end, form) = (self.run_end(end + 1, digit), NumberForm::Float);
            let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
            if matches!(self.byte(end), b'e' | b'E') && digit(self.byte(exponent)) {
                end = self.run_end(exponent, digit);
            }
        }
        Ok(Number { at, negative, digits: self.advance(end - self.at), form })
    }

    pub fn integer(&mut self) -> Parsed<i64> {
        let number = self.number()?;
        let magnitude = i128::try_from(number.magnitude()?).unwrap_or(i128::MAX);
        i64::try_from(if number.negative { -magnitude } else { magnitude })
            .or_else(|_| fail(number.at, "integer value too large: it needs over 64 bits"))
    }

    /// Decimal digits only, so that the `0x4` of a shape is not read as hexadecimal.
    pub fn decimal(&mut self, what: &str) -> Parsed<i64> {
        let at = self.at;
        match self.run_end(at, |byte| byte.is_ascii_digit()) - at {
            0 => Err(self.expected(what)),
            length => {
                self.advance(length).parse().or_else(|_| fail(at, format!("{what} is too large")))
            }
        }
    }

    /// The offset just past the string literal that opens at `open`.
    fn string_end(&self, open: usize) -> Parsed<usize> {
        let mut at = open + 1;
        loop {
            let rest = self.text.as_bytes().get(at..).unwrap_or_default();
            at += memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => at += 2,
                _ => {
                    return fail(
                        open,
                        "expected '\"' in string literal: it is not closed on its line",
                    );
                }
            }
        }
    }

    /// The text between the quotes of a string literal, with its escapes as written.
    pub fn raw_string(&mut self) -> Parsed<&'a str> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let quoted = self.advance(self.string_end(self.at)? - self.at);
        Ok(&quoted[1..quoted.len() - 1])
    }

    pub fn string(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let start = self.at + 1;
        let raw = self.raw_string()?.as_bytes();
        if !raw.contains(&b'\\') {
            return Ok(Cow::Borrowed(raw));
        }
        let (mut bytes, mut rest) = (Vec::with_capacity(raw.len()), raw);
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(Cow::Owned(bytes)),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                    (nibble(high) << 4 | nibble(low), 3)
                }
                [b'\\', ..] => {
                    return fail(
                        start + raw.len() - rest.len(),
                        "unknown escape in string literal",
                    );
                }
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// A string literal that names something, and so must be text.
    pub fn name_string(&mut self) -> Parsed<String> {
        let at = self.at;
        String::from_utf8(self.string()?.into_owned())
            .or_else(|_| fail(at, "a name must be valid UTF-8"))
    }

    /// A bare identifier, or any name in quotes.
    pub fn word_or_string(&mut self, what: &str) -> Parsed<Cow<'a, str>> {
        if self.peek() == b'"' {
            self.name_string().map(Cow::Owned)
        } else {
            self.word(what).map(Cow::Borrowed)
        }
    }

    /// Everything from a `<` to its matching `>`, both included.
    pub fn balanced(&mut self) -> Parsed<&'a str> {
        let (mut at, mut closers) = (self.at, Vec::new());
        loop {
            match self.byte(at) {
                0 => return fail(self.at, "unbalanced '<' character in pretty dialect name"),
                b'<' => closers.push(b'>'),
                b'(' => closers.push(b')'),
                b'[' => closers.push(b']'),
                b'{' => closers.push(b'}'),
                b'-' if self.byte(at + 1) == b'>' => at += 1,
                b'"' => at = self.string_end(at)? - 1,
                closer @ (b'>' | b')' | b']' | b'}') => {
                    if closers.pop() != Some(closer) {
                        return fail(
                            at,
                            format!(
                                "unbalanced '{}' character in pretty dialect name",
                                closer as char
                            ),
                        );
                    }
                    if closers.is_empty() {
                        return Ok(self.advance(at + 1 - self.at));
                    }
                }
                _ => {}
            }
            at += 1;
        }
    }
}

fn nibble(digit: u8) -> u8 {
    (digit & 0xF) + 9 * (digit >> 6)
}
