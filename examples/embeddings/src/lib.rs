//! Sentence embeddings by MiniLM. The program holds the model and its tokenizer, and needs no other file.

use std::ffi::{CStr, c_char, c_int, c_void};
use tokenizers::{EncodeOptions, Override, Result, Tokenizer};

const WIDTH: usize = 384;

// As the object's header declares them.
unsafe extern "C" {
    fn minilm(
        ids: *const i64,
        ids_length: i64,
        mask: *const i64,
        mask_length: i64,
        types: *const i64,
        types_length: i64,
        states: *mut *mut [f32; WIDTH],
        states_length: *mut i64,
    ) -> c_int;
    safe fn minilm_error() -> *const c_char;
    fn free(memory: *mut c_void);
}

/// A vector of length 1 that stands for a sentence's meaning.
pub struct Embedding(pub [f32; WIDTH]);

impl Embedding {
    /// The cosine of their angle, which is 1 for the same meaning.
    pub fn similarity(&self, other: &Self) -> f32 {
        self.0.iter().zip(&other.0).map(|(a, b)| a * b).sum()
    }
}

/// Several threads may use one at the same time.
pub struct Embedder(Tokenizer);

impl Embedder {
    pub fn new() -> Result<Self> {
        tokenizers::from_str(include_str!(env!("TOKENIZER"))).map(Self)
    }

    /// The direction of the mean of the tokens' states. The tokenizer cuts a long sentence short.
    pub fn embed(&self, sentence: &str) -> Result<Embedding> {
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        let encodings = self.0.encode(sentence, &options).wait()?;
        let ids: Vec<_> = encodings[0].ids().iter().map(|&id| i64::from(id)).collect();
        let states = token_states(&ids)?;
        let sum: [f32; WIDTH] = std::array::from_fn(|at| states.iter().map(|row| row[at]).sum());
        let length = sum.iter().map(|x| x * x).sum::<f32>().sqrt();
        Ok(Embedding(sum.map(|x| x / length)))
    }
}

fn token_states(ids: &[i64]) -> Result<Vec<[f32; WIDTH]>> {
    let (mask, types) = (vec![1; ids.len()], vec![0; ids.len()]);
    let (ids, count) = (ids.as_ptr(), ids.len() as i64);
    let (mut states, mut rows) = (std::ptr::null_mut(), 0);
    // SAFETY: each input has `count` elements.
    let status = unsafe {
        minilm(ids, count, mask.as_ptr(), count, types.as_ptr(), count, &mut states, &mut rows)
    };
    if status != 0 {
        // SAFETY: the message ends in a zero, and stays until this thread's next call.
        return Err(unsafe { CStr::from_ptr(minilm_error()) }.to_string_lossy().into());
    }
    // SAFETY: the kernel has allocated and written that many rows, which are ours to free.
    unsafe {
        let copy = std::slice::from_raw_parts(states, rows as usize).to_vec();
        free(states.cast());
        Ok(copy)
    }
}

#[test]
fn similar_sentences_are_closer_than_unlike_ones() -> Result<()> {
    let embedder = Embedder::new()?;
    let topics = [
        ["A man is playing a guitar.", "Someone strums a musical instrument."],
        ["The stock market fell sharply today.", "Share prices dropped a lot."],
        ["How do I bake bread?", "What is a good recipe for a loaf?"],
    ];
    for (topic, [sentence, similar]) in topics.iter().enumerate() {
        let sentence = embedder.embed(sentence)?;
        let near = sentence.similarity(&embedder.embed(similar)?);
        for [_, unlike] in [topics[(topic + 1) % 3], topics[(topic + 2) % 3]] {
            let far = sentence.similarity(&embedder.embed(unlike)?);
            assert!(near > far + 0.2, "{similar:?} has {near}, and {unlike:?} has {far}");
        }
    }
    Ok(())
}

#[test]
fn an_empty_and_a_very_long_text_have_embeddings() -> Result<()> {
    let embedder = Embedder::new()?;
    for text in [String::new(), "word ".repeat(2000)] {
        let embedding = embedder.embed(&text)?;
        assert!((embedding.similarity(&embedding) - 1.0).abs() < 1e-4);
    }
    Ok(())
}
