//! Weighs continuations of a text in one pass: `cargo run --release --example score`

use tree_planner::lm::{Engine, LanguageModel, Options, Source, probabilities};

fn main() -> anyhow::Result<()> {
    let engine = Engine::load(&Source::parse("smollm2-135m")?.path()?, &Options::default())?;
    let choices = [" fridge", " wardrobe", " bathtub"].map(String::from);
    let logprobs = engine
        .session()
        .score(&"To keep milk fresh, put it in the".into(), &choices)?;
    for (choice, probability) in choices.iter().zip(probabilities(&logprobs)) {
        println!("{probability:.3}{choice}");
    }
    Ok(())
}
