//! Finding the text that means most nearly the same as another.

use anyhow::{Context, Result};

use crate::lm::Embedder;
use crate::world::{Action, Schema};

/// The items with their cosine similarity to `wanted`, the most similar first.
pub fn rank<T>(
    embedder: &dyn Embedder,
    wanted: &str,
    items: impl IntoIterator<Item = T>,
    text: impl Fn(&T) -> String,
) -> Result<Vec<(T, f32)>> {
    // Only the start of a runaway text is compared, as an embedder takes no more than a paragraph.
    let words = |text: &str| text.chars().take(200).collect::<String>().replace('_', " ");
    let (items, wanted) = (
        Vec::from_iter(items),
        embedder.embed(&[words(wanted)])?.concat(),
    );
    let vectors = embedder.embed(
        &items
            .iter()
            .map(|item| words(&text(item)))
            .collect::<Vec<_>>(),
    )?;
    let similarities = vectors
        .iter()
        .map(|vector| vector.iter().zip(&wanted).map(|(a, b)| a * b).sum::<f32>());
    let mut ranked: Vec<_> = items.into_iter().zip(similarities).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(ranked)
}

/// Replaces each class that the world lacks by the most similar one that it has, and says what it did.
pub fn repair(
    action: &mut Action,
    schema: &Schema,
    embedder: Option<&dyn Embedder>,
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for object in action
        .args
        .iter_mut()
        .filter(|object| !schema.classes().any(|class| *class == object.class))
    {
        let embedder =
            embedder.context("sampling without a grammar needs an embedder to repair names")?;
        let ranked = rank(
            embedder,
            &object.class,
            schema.classes(),
            ToString::to_string,
        )?;
        let (class, _) = *ranked.first().context("the house is empty")?;
        notes.push(format!("read <{}> as <{class}>", object.class));
        object.class.clone_from(class);
    }
    Ok(notes)
}
