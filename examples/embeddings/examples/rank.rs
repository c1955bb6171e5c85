//! Sorts sentences by how close they are to the first.

fn main() -> tokenizers::Result<()> {
    let mut sentences = std::env::args().skip(1);
    let embedder = embeddings::Embedder::new()?;
    let query = embedder.embed(&sentences.next().ok_or("usage: rank QUERY SENTENCE...")?)?;
    let mut ranked = Vec::new();
    for sentence in sentences {
        ranked.push((query.similarity(&embedder.embed(&sentence)?), sentence));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (similarity, sentence) in ranked {
        println!("{similarity:6.3}  {sentence}");
    }
    Ok(())
}
