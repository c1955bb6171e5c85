//! The bytecode of MLIR after 22, which has more encodings and other properties.

use crate::Program;
use tilewright_bytecode::WriteOptions;

const TEXT: &str = include_str!("newer.mlir");
pub const FROM_IREE: &[u8] = include_bytes!("newer.mlirbc");

#[test]
fn it_is_read_as_its_text_is_whoever_wrote_it() {
    let expected = Program::parse(TEXT).unwrap().generic(false);
    let mut anonymous = FROM_IREE.to_vec();
    anonymous[5..9].copy_from_slice(b"Tool");
    for bytes in [FROM_IREE, &anonymous] {
        assert_eq!(Program::read(bytes).unwrap().generic(false), expected);
    }
}

#[test]
fn what_is_written_for_it_names_the_changed_properties() {
    let program = Program::parse(TEXT).unwrap();
    let options = WriteOptions { for_newer_mlir: true, ..WriteOptions::default() };
    let bytes = tilewright_bytecode::write(&program.ir, program.module, &options).unwrap().to_vec();
    assert!(String::from_utf8_lossy(&bytes).contains("static_interchange"));
    assert_eq!(Program::read(&bytes).unwrap().generic(false), program.generic(false));
}
