//! A damaged file is refused with its offset, or is read as some program. It never panics, and no
//! number in it decides how much memory is taken.

use crate::{EVERYTHING, Program, on_deep_stack, samples, upstream};
use fastrand::Rng;
use tilewright_bytecode::NEWEST_VERSION;
use tilewright_ir::{Attr, Ir, Rewriter, dialects};

#[test]
fn every_truncation_is_refused_with_an_offset() {
    for version in [0, NEWEST_VERSION] {
        let bytes = Program::parse(EVERYTHING).unwrap().write(version);
        for length in 0..bytes.len() {
            let error = Program::read(&bytes[..length]).err().unwrap();
            let offset =
                error.strip_prefix("error: file, at byte ").and_then(|rest| rest.split(':').next());
            assert!(
                offset.is_some_and(|offset| offset.parse::<usize>().unwrap() <= length),
                "{error}"
            );
        }
    }
}

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let (at, other) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
    // Most keep the length, since the sections' own lengths catch the others at once.
    match rng.u8(..16) {
        0..4 => bytes[at] ^= 1 << rng.u8(..8),
        4..8 => bytes[at] = rng.u8(..40) << 1 | 1,
        8..10 => bytes[at] = bytes[at].wrapping_add(*rng.choice(&[2, 254]).unwrap()),
        10..12 => bytes[at] = bytes[other],
        12 => bytes[at] = rng.u8(..),
        13 => bytes[at..]
            .iter_mut()
            .zip([0, 255, 255, 255, 255, 255, 255, 255, rng.u8(..)])
            .for_each(|(byte, huge)| *byte = huge),
        14 => bytes.insert(at, rng.u8(..)),
        _ => bytes.swap(at, other),
    }
}

/// `BYTECODE_FUZZ_RUNS=1000000` tries more.
#[test]
fn mutations_are_refused_or_read() {
    on_deep_stack(|| {
        let runs: u64 =
            std::env::var("BYTECODE_FUZZ_RUNS").map_or(8000, |runs| runs.parse().unwrap());
        let programs: Vec<_> = samples()
            .iter()
            .map(|sample| Program::parse(&sample.1).unwrap().write(NEWEST_VERSION))
            .collect();
        let everything = Program::parse(EVERYTHING).unwrap();
        let mut encodings: Vec<_> =
            (0..=NEWEST_VERSION).map(|version| everything.write(version)).collect();
        encodings.push(crate::newer::FROM_IREE.to_vec());
        if upstream::is_installed() {
            encodings.extend([3, 5, 6].map(|version| upstream::bytecode(EVERYTHING, version)));
        }
        let mut accepted = 0;
        for seed in 0..runs {
            let rng = &mut Rng::with_seed(seed);
            let mut bytes =
                rng.choice(if seed % 2 == 0 { &programs } else { &encodings }).unwrap().clone();
            (0..rng.usize(1..4)).for_each(|_| mutate(rng, &mut bytes));
            let outcome = std::panic::catch_unwind(|| {
                let Ok(program) = Program::read(&bytes) else { return false };
                tilewright_ir::print(&program.ir, program.module, &Default::default());
                if let Ok(written) =
                    tilewright_bytecode::write(&program.ir, program.module, &Default::default())
                {
                    let again = Program::read(&written.to_vec())
                        .map(|again| again.ir.preorder(again.module).len());
                    assert!(
                        again.is_err() || again == Ok(program.ir.preorder(program.module).len())
                    );
                }
                true
            });
            accepted += u64::from(outcome.unwrap_or_else(|_| panic!("with the seed {seed}")));
        }
        // Otherwise the mutations do not get past the tables.
        assert!(accepted > runs / 50, "only {accepted} of {runs} were read");
    });
}

fn refusal_of(edit: impl FnOnce(&mut Ir, tilewright_ir::Op)) -> String {
    let mut program = Program::parse("module {}").unwrap();
    edit(&mut program.ir, program.module);
    Program::read(&program.write(NEWEST_VERSION)).err().unwrap()
}

#[test]
fn what_text_may_not_stand_for_bytecode_may_not_either() {
    on_deep_stack(|| {
        let nest = |depth: usize, width: usize| {
            let attr = (0..depth).fold(Attr::unit(), |inner, _| Attr::array(vec![inner; width]));
            refusal_of(|ir, module| Rewriter::new(ir).set_attr(module, "t.a", Some(attr)))
        };
        assert!(nest(60, 2).contains("expand to over 256 MiB"));
        assert!(nest(600, 1).contains("attributes and types are nested more than 500 deep"));
        let error = refusal_of(|ir, mut module| {
            let rw = &mut Rewriter::new(ir);
            for _ in 0..600 {
                module = dialects::builtin::Module::build(rw.at_end(rw.body(module))).0;
                rw.add_block(rw.regions(module)[0], &[]);
            }
        });
        assert!(error.contains("regions are nested more than 500 deep"), "{error}");
    });
}

#[test]
fn a_later_version_is_refused_with_a_way_out() {
    let error = Program::read(b"ML\xefR\x0fMLIR\0").err().unwrap();
    assert!(error.contains("version 7") && error.contains("--emit-bytecode-version=6"), "{error}");
}
