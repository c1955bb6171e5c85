//! Arrays, their files and their text.

use std::fs;

use tilewright_runtime::print::{Memref, MemrefStyle, general_float, vector_text};
use tilewright_runtime::{
    Array, Element, SmallFloat, Tolerance, read_arrays, write_array, write_whole,
};

fn counting(element: Element, shape: &[usize]) -> Array {
    Array::from_fn(element, shape, |position| element.encode(position as f64)).unwrap()
}

/// Reads an `.npy` file with the given header and data.
fn read_npy(header: &str, data: &[u8]) -> Result<Array, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    let length = (header.len() as u16).to_le_bytes();
    fs::write(&path, [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat())
        .unwrap();
    read_arrays(&path).map(|mut arrays| arrays.remove(0)).map_err(|error| error.to_string())
}

#[test]
fn only_safetensors_has_8_bit_floats() {
    let folder = tempfile::tempdir().unwrap();
    let patterns = |small| Array::from_fn(Element::F8(small), &[256], |at| at as u64).unwrap();
    let (path, array) = (folder.path().join("a.safetensors"), patterns(SmallFloat::E4M3Fn));
    write_array(&path, &array).unwrap();
    assert_eq!(read_arrays(&path).unwrap().remove(0), array);
    let refusal =
        |path, array| write_array(&folder.path().join(path), &array).unwrap_err().to_string();
    assert!(refusal("a.npy", array).contains("NumPy has no f8E4M3FN"));
    assert!(
        refusal("b.safetensors", patterns(SmallFloat::E3M4)).contains("f8E3M4 cannot be stored")
    );
}

#[test]
fn every_format_keeps_every_element() {
    let folder = tempfile::tempdir().unwrap();
    let elements = [1, 4, 8, 16, 24, 32, 64].map(Element::Int).into_iter();
    for element in elements.chain([Element::F16, Element::F32, Element::F64, Element::Index]) {
        for (name, shape) in [("a.npy", &[][..]), ("a.npz", &[2, 0]), ("a.safetensors", &[3, 5])] {
            let (path, array) = (folder.path().join(name), counting(element, shape));
            write_array(&path, &array).unwrap();
            assert_eq!(read_arrays(&path).unwrap().remove(0).convert(element).unwrap(), array);
        }
    }
}

#[test]
fn a_failed_write_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    write_whole(&path, b"old").unwrap();
    let error = write_array(&path, &counting(Element::BF16, &[2])).unwrap_err();
    assert!(error.to_string().contains(".safetensors"));
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn one_array_of_an_archive_is_picked_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let array = counting(Element::BF16, &[4]);
    write_array(&folder.path().join("a.safetensors"), &array).unwrap();
    assert_eq!(read_arrays(&folder.path().join("a.safetensors:arr_0")).unwrap(), [array]);
    let error = read_arrays(&folder.path().join("a.safetensors:b")).unwrap_err();
    assert!(error.to_string().ends_with("it has no array `b`, only: arr_0"));
}

#[test]
fn fortran_order_and_big_endian_are_read() {
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
    let array = read_npy(header, &[0, 0, 0, 3, 0, 1, 0, 4, 0, 2, 0, 5]).unwrap();
    assert_eq!(array, counting(Element::Int(16), &[2, 3]));
}

#[test]
fn damaged_files_are_refused() {
    let with_shape =
        |shape| format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}");
    for (header, why) in [
        (with_shape("(1000000000,)"), "ends before"),
        (with_shape("(99999999999, 99999999999)"), "too large"),
        ("[".repeat(9000), "not plain numbers"),
    ] {
        assert!(read_npy(&header, &[0; 8]).unwrap_err().contains(why), "{why}");
    }
}

#[test]
fn allocation_is_aligned_and_limited() {
    assert_eq!(counting(Element::Int(8), &[3]).bytes().as_ptr().addr() % 64, 0);
    for shape in [[1 << 20, 1 << 20], [usize::MAX, 2]] {
        assert!(Array::zeros(Element::F32, &shape).unwrap_err().to_string().contains("limit"));
    }
}

#[test]
fn literals_and_conversions_must_fit() {
    assert_eq!(Array::from_literal(Element::Int(8), "-128").unwrap().get(0), 0x80);
    assert!(Array::from_literal(Element::Int(8), "256").is_err());
    assert!(counting(Element::Int(8), &[17]).convert(Element::Int(4)).is_err());
    assert!(counting(Element::Int(32), &[1]).convert(Element::F32).is_err());
}

#[test]
fn narrow_floats_are_rounded_once() {
    let just_above_a_tie = 1.0 + 2_f64.powi(-8) + 2_f64.powi(-40);
    assert_eq!(Element::BF16.decode(Element::BF16.encode(just_above_a_tie)), 1.0 + 2_f64.powi(-7));
}

#[test]
fn the_first_difference_is_named() {
    let expected = counting(Element::F32, &[2, 3]);
    let mut found = expected.clone();
    found.set(0, Element::F32.encode(1e-4));
    assert_eq!(found.difference(&expected, Tolerance::of(Element::F32)), None);
    found.set(4, Element::F32.encode(f64::NAN));
    assert_eq!(
        found.difference(&expected, Tolerance::of(Element::F32)).unwrap().to_string(),
        "1 of 6 elements differ; the first, at [1, 1], is nan, not 4"
    );
}

#[test]
fn long_arrays_are_abridged() {
    assert_eq!(counting(Element::F32, &[100]).to_string(), "[0, 1, 2, ..., 97, 98, 99]");
    assert_eq!(counting(Element::Index, &[2, 2]).to_string(), "[[0, 1],\n [2, 3]]");
}

#[test]
fn text_is_that_of_mlir_runner() {
    let floats = [1e10, 1e-5, 123456.7, 1234567.0, -0.0, 0.1, 100.0, 999999.5, f64::NEG_INFINITY];
    assert_eq!(
        floats.map(general_float).join(" "),
        "1e+10 1e-05 123457 1.23457e+06 -0 0.1 100 1e+06 -inf"
    );
    assert_eq!(vector_text(Element::Int(8), &[2, 1], &[1, 255], false), "( ( 1 ), ( -1 ) )");
    let (sizes, strides) = (&[2, 2][..], &[4, 1][..]);
    let memref = Memref { element: Element::Int(32), address: 64, offset: 1, sizes, strides };
    assert_eq!(
        String::from_utf8(memref.text(MemrefStyle::Unranked, &|at| at as u64)).unwrap(),
        "Unranked Memref base@ = 0x40 rank = 2 offset = 1 sizes = [2, 2] strides = [4, 1] data = \n\
         [[1,   2], \n [5,   6]]\n"
    );
}
