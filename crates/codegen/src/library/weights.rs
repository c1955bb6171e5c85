//! Where a library's weights lie: in its object file, or in a file of their own.
//!
//! The code finds them through the pointer `@tw_weights`. They never pass through LLVM, which would
//! hold several copies.

use crate::emit::interface::BAD_WEIGHTS;
use crate::error;
use crate::host::Sites;
use object::{Object, ObjectSection};
use tilewright_ir::{Bytes, Diagnostic, Loc};
use twox_hash::XxHash3_128;

const SECTION: &str = ".rodata.tw_weights";
/// Code reaches the rest of its data by 32-bit distances.
const MAX_EMBEDDED_BYTES: usize = 2000 << 20;

const MAGIC: &[u8] = b"Tilewright weights\n";
/// As `weights.ll` has it. What follows starts on a cache line.
const HEADER_BYTES: usize = 64;

// In a 64-bit ELF file, the place of the table of sections, and the fields of its entries.
const TABLE_OFFSET_AT: usize = 0x28;
const ENTRY_BYTES: usize = 64;
const SECTION_OFFSET_AT: usize = 24;
const SECTION_SIZE_AT: usize = 32;

/// Defines `@tw_weights` as the start of a section that [`embed`] fills, and `@tw_has_weights`.
pub fn embedded_text(bytes: usize) -> Result<String, Diagnostic> {
    if bytes > MAX_EMBEDDED_BYTES {
        let (found, most) = (bytes >> 20, MAX_EMBEDDED_BYTES >> 20);
        return Err(error(format!("the constants take {found} MiB, and a library holds {most}"))
            .help("keep them in a file of their own with --weights"));
    }
    Ok(format!(
        "@tw_weights_start = private constant [1 x i8] c\"\\01\", section \"{SECTION}\", align 64
@tw_weights = internal global ptr @tw_weights_start
define internal i1 @tw_has_weights(ptr %context) nounwind {{
  ret i1 true
}}
"
    ))
}

/// Appends the weights to the object file, and makes them the contents of their section.
pub fn embed(mut code: Vec<u8>, pieces: Vec<Bytes>) -> Result<Vec<u8>, Diagnostic> {
    let length: usize = pieces.iter().map(Bytes::len).sum();
    let file = object::File::parse(&code[..]).map_err(error)?;
    let Some(section) = file.section_by_name(SECTION).filter(|_| length > 0) else {
        return Ok(code);
    };
    let table = code[TABLE_OFFSET_AT..].first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
    let entry = table.unwrap_or_default() as usize + section.index().0 * ENTRY_BYTES;

    let start = code.len().next_multiple_of(HEADER_BYTES);
    for (field, value) in [(SECTION_OFFSET_AT, start), (SECTION_SIZE_AT, length)] {
        code[entry + field..][..8].copy_from_slice(&(value as u64).to_le_bytes());
    }
    code.resize(start, 0);
    code.reserve_exact(length);
    // Each is freed as soon as it is copied.
    pieces.into_iter().for_each(|piece| code.extend_from_slice(&piece));
    Ok(code)
}

/// The file for these weights, and the text that defines `@tw_weights`, `@tw_has_weights` and
/// `@tw_load_weights` for it. `loader` is what the user calls that.
pub fn apart(pieces: Vec<Bytes>, loader: &str, sites: &mut Sites) -> (Vec<Bytes>, String) {
    let mut hash = XxHash3_128::new();
    pieces.iter().for_each(|piece| hash.write(piece));
    let mut header = [MAGIC, &hash.finish_128().to_le_bytes()].concat();
    header.resize(HEADER_BYTES, 0);
    let spelled: String = header.iter().map(|byte| format!("\\{byte:02X}")).collect();
    let file: Vec<_> = [Bytes::from(header)].into_iter().chain(pieces).collect();
    let length: usize = file.iter().map(Bytes::len).sum();

    let site = sites.failures.len();
    sites.failures.push((Loc::UNKNOWN, format!("there are no weights yet: call {loader}"), false));
    let text = format!(
        "{}@tw_weights = internal global ptr null
@tw_weights_header = private constant [{HEADER_BYTES} x i8] c\"{spelled}\"
@tw_weights_bytes = private constant i64 {length}
define internal i1 @tw_has_weights(ptr %context) nounwind {{
  %weights = load atomic ptr, ptr @tw_weights acquire, align 8
  %are_there = icmp ne ptr %weights, null
  br i1 %are_there, label %done, label %missing
missing:
  call void @tw_report(ptr %context, i32 {BAD_WEIGHTS}, i64 {site}, i64 0, i64 0)
  br label %done
done:
  ret i1 %are_there
}}
",
        include_str!("weights.ll")
    );
    (file, text)
}
