//! Reads a text, and decodes its long hexadecimal constants on the way.
//!
//! They are twice the size of a model's weights, and holding them as text takes longer than all
//! the parsing. Only the first digits of each stay, for diagnostics to show.

use crate::source::Cut;
use crate::{Bytes, Source};
use std::io::{self, BufRead, Read};

/// More than a diagnostic shows. A shorter constant stays whole.
const KEPT_DIGITS: usize = 1024;
/// A constant that starts on a cache line can be used where it lies.
const ALIGNMENT: usize = 64;
/// What the data of a resource has before its elements.
const RESOURCE_HEADER_BYTES: usize = 4;

#[derive(Debug)]
pub struct Abridged {
    pub(crate) source: Source,
    /// For each cut of the source, all the bytes of the string that it shortened.
    pub(crate) constants: Vec<Bytes>,
}

impl Abridged {
    /// Takes the encodings that [`Source::from_bytes`] does.
    pub fn read(name: String, mut input: impl BufRead) -> io::Result<Self> {
        let (mut text, mut cuts, mut constants) = (String::new(), Vec::new(), Vec::new());
        // What has been read since the last cut.
        let (mut piece, mut is_in_resources) = (Vec::new(), false);
        loop {
            let searched = piece.len();
            if input.read_until(b'"', &mut piece)? == 0 {
                break;
            }
            is_in_resources |= memchr::memmem::find(&piece[searched..], b"\n{-#").is_some();
            let is_constant = is_in_resources || piece.ends_with(b"dense<\"");
            if !is_constant || input.fill_buf()?.first() != Some(&b'0') {
                continue;
            }
            let Some(mut bytes) = read_start(&mut input, &mut piece)? else { continue };
            let odd_digit = read_digits(&mut input, &mut bytes)?;
            text += &String::from_utf8_lossy(&std::mem::take(&mut piece));
            piece.extend(odd_digit);
            cuts.push(Cut { at: text.len(), length: 2 * bytes.len() - KEPT_DIGITS });
            constants.push(aligned(bytes, if is_in_resources { RESOURCE_HEADER_BYTES } else { 0 }));
        }
        if cuts.is_empty() {
            return Ok(Self { source: Source::from_bytes(name, piece), constants });
        }
        text += &String::from_utf8_lossy(&piece);
        Ok(Self { source: Source { name, text, cuts }, constants })
    }
}

/// Reads the part of a string that stays in the text. Gives its bytes if it may go on.
fn read_start(input: &mut impl BufRead, text: &mut Vec<u8>) -> io::Result<Option<Vec<u8>>> {
    let (start, mut bytes) = (text.len(), vec![0; KEPT_DIGITS / 2]);
    input.take(("0x".len() + KEPT_DIGITS) as u64).read_until(b'"', text)?;
    let is_long = text[start..].starts_with(b"0x")
        && const_hex::decode_to_slice(&text[start..], &mut bytes).is_ok();
    Ok(is_long.then_some(bytes))
}

/// Decodes pairs of digits for as long as they last. Gives the digit that was left over, if one was.
fn read_digits(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<Option<u8>> {
    loop {
        let (window, done) = (input.fill_buf()?, bytes.len());
        let mut pairs = memchr::memchr(b'"', window).unwrap_or(window.len()) / 2;
        bytes.resize(done + pairs, 0);
        while const_hex::decode_to_slice(&window[..2 * pairs], &mut bytes[done..]).is_err() {
            pairs = window.iter().take_while(|digit| digit.is_ascii_hexdigit()).count() / 2;
            bytes.truncate(done + pairs);
        }
        input.consume(2 * pairs);
        if pairs > 0 {
            continue;
        }
        // A pair may lie across the end of the reader's buffer.
        let Some(high) = next_digit(input)? else { return Ok(None) };
        let Some(low) = next_digit(input)? else { return Ok(Some(high)) };
        bytes.extend(const_hex::decode_to_array::<_, 1>([high, low]).expect("two digits"));
    }
}

fn next_digit(input: &mut impl BufRead) -> io::Result<Option<u8>> {
    let digit = input.fill_buf()?.first().copied().filter(u8::is_ascii_hexdigit);
    input.consume(usize::from(digit.is_some()));
    Ok(digit)
}

/// The same bytes, with the one at `first` aligned.
fn aligned(mut bytes: Vec<u8>, first: usize) -> Bytes {
    let length = bytes.len();
    bytes.reserve_exact(ALIGNMENT);
    bytes.resize(length + ALIGNMENT, 0);
    bytes.shrink_to_fit();
    let shift = bytes[first..].as_ptr().addr().wrapping_neg() % ALIGNMENT;
    bytes.copy_within(..length, shift);
    Bytes::from(bytes).slice(shift..shift + length)
}

#[cfg(test)]
mod tests {
    use super::Abridged;
    use crate::{Ir, ParseOptions, PrintOptions, Source, parse, parse_abridged, print};
    use std::io::BufReader;

    /// What the text prints as and where its ops are, or else its error.
    fn outcome(text: &str, buffer: Option<usize>) -> Result<String, String> {
        let (mut ir, options) = (Ir::new(), ParseOptions { allow_unregistered: true });
        let module = match buffer {
            None => parse(&mut ir, Source::new("test", text), &options),
            Some(bytes) => {
                let input = BufReader::with_capacity(bytes, text.as_bytes());
                let abridged = Abridged::read("test".into(), input).unwrap();
                assert!(abridged.source.text.len() < text.len());
                parse_abridged(&mut ir, abridged, &options)
            }
        };
        let place = |loc| format!("{:?}", ir.sources.line_and_column(loc));
        let module = module.map_err(|error| place(error.loc) + &error.message)?;
        let places: String = ir.preorder(module).into_iter().map(|op| place(ir.loc(op))).collect();
        Ok(print(&ir, module, &PrintOptions::default()) + &places)
    }

    #[test]
    fn an_abridged_text_reads_as_the_whole_does() {
        let digits: String = (0..5000).map(|at| format!("{:02X}", at * 7 % 251)).collect();
        let constant = |name, digits: &str| {
            format!("%{name} = arith.constant dense<\"0x{digits}\"> : tensor<1250xi32>")
        };
        let (a, b) = (constant("a", &digits), constant("b", &digits));
        let valid = format!(
            "{a} {b} \"other.op\"() {{name = \"0x{digits}\", kept = #other.x<dense<\"0x{digits}\">>}} : () -> ()
             // {a}
             %c = arith.constant dense_resource<second> : tensor<1250xi32>
             %d = arith.constant dense<\"0x01000000\"> : tensor<4xi32>
{{-# dialect_resources: {{ builtin: {{ first: \"0x04000000{digits}\", second: \"0x40000000{digits}\" }} }} #-}}"
        );
        let faults = ["A", "G0", "0x00", " ", "\n", "AB"]
            .map(|end| constant("a", &format!("{digits}{end}")));
        for buffer in [1, 7, 4096] {
            assert_eq!(outcome(&valid, Some(buffer)).unwrap(), outcome(&valid, None).unwrap());
            for text in &faults {
                assert_eq!(
                    outcome(text, Some(buffer)).unwrap_err(),
                    outcome(text, None).unwrap_err()
                );
            }
        }
    }
}
