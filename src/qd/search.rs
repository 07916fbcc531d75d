//! Offline archive construction (Algorithm 1), as ask and tell: playing a template is left to the caller.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::variation::Writer;
use super::{Added, Archive, Elite, Experience, Policy};
use crate::planner::Tools;
use crate::text;

/// Draws of B and C before an empty difference forces a mutation.
const DRAWS: usize = 4;
const MAX_TEMPLATES: usize = 100_000;

/// The paper gives none of these values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Search")]
#[serde(default, deny_unknown_fields)]
pub struct Parameters {
    /// Templates in the population
    #[arg(long, value_name = "N", default_value_t = DEFAULT.population)]
    pub population: usize,
    /// Offspring to make after them
    #[arg(long, value_name = "N", default_value_t = DEFAULT.iterations)]
    pub iterations: usize,
    /// Train episodes that each template plays; the final elites play as many more
    #[arg(long, value_name = "N", default_value_t = DEFAULT.episodes)]
    pub episodes: usize,
    /// The probability that the base template is an elite
    #[arg(long, value_name = "P", default_value_t = DEFAULT.p_archive)]
    pub p_archive: f64,
    /// The probability that an inserted sentence stays
    #[arg(long, value_name = "P", default_value_t = DEFAULT.p_retain)]
    pub p_retain: f64,
    /// The probability of an experience-guided mutation
    #[arg(long, value_name = "P", default_value_t = DEFAULT.p_mutate)]
    pub p_mutate: f64,
    /// The share of success in quality, beside efficiency
    #[arg(long, value_name = "ALPHA", default_value_t = DEFAULT.success_weight)]
    pub success_weight: f64,
    /// An offspring replaces the worst of this many templates
    #[arg(long, value_name = "N", default_value_t = DEFAULT.subset)]
    pub subset: usize,
}

const DEFAULT: Parameters = Parameters {
    population: 8,
    iterations: 60,
    episodes: 4,
    p_archive: 0.5,
    p_retain: 0.7,
    p_mutate: 0.5,
    success_weight: 0.7,
    subset: 3,
};

impl Default for Parameters {
    fn default() -> Self {
        DEFAULT
    }
}

impl Parameters {
    pub const QUICK: Self = Self {
        population: 4,
        iterations: 4,
        episodes: 2,
        ..DEFAULT
    };

    pub fn templates(&self) -> usize {
        self.population.saturating_add(self.iterations)
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.population >= 2,
            "the population needs at least 2 templates"
        );
        ensure!(
            self.templates() <= MAX_TEMPLATES,
            "a search has at most {MAX_TEMPLATES} templates"
        );
        ensure!(
            self.episodes > 0 && self.subset > 0,
            "episodes and subset must be at least 1"
        );
        let shares = [
            self.p_archive,
            self.p_retain,
            self.p_mutate,
            self.success_weight,
        ];
        ensure!(
            shares.iter().all(|share| (0.0..=1.0).contains(share)),
            "probabilities and weights are from 0 to 1"
        );
        Ok(())
    }
}

/// Its random choices depend on the seed and the template's number alone, so telling it a stopped search's results
/// takes that search up where it was.
pub struct Search<'a> {
    parameters: &'a Parameters,
    seeds: &'a [Policy],
    seed: u64,
    /// Indices into the buffer.
    population: Vec<usize>,
    /// Every template so far, by its number.
    pub buffer: Vec<Experience>,
    pub archive: Archive,
}

impl<'a> Search<'a> {
    pub fn new(world: &str, seeds: &'a [Policy], parameters: &'a Parameters, seed: u64) -> Self {
        Self {
            parameters,
            seeds,
            seed,
            population: Vec::new(),
            buffer: Vec::new(),
            archive: Archive::new(world),
        }
    }

    fn random(&self, purpose: &str) -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(text::seed(&format!(
            "{} {} {purpose}",
            self.seed,
            self.buffer.len()
        )))
    }

    /// The next template to play.
    pub fn ask(&self, tools: Tools) -> Result<Policy> {
        let (
            &Parameters {
                population,
                p_archive,
                p_retain,
                p_mutate,
                ..
            },
            number,
        ) = (self.parameters, self.buffer.len());
        let random = &mut self.random("ask");
        let writer = Writer {
            tools,
            seeds: self.seeds,
            seed: random.random(),
        };
        if number < population {
            let seed = &self.seeds[number % self.seeds.len()];
            if number < self.seeds.len() {
                return Ok(seed.clone());
            }
            let (edited, kept): (Vec<_>, Vec<_>) = seed
                .rules()
                .into_iter()
                .partition(|_| random.random_bool(0.5));
            return Ok(Policy::from_rules(
                kept.into_iter().chain(writer.rewrite(edited)?),
            ));
        }
        let member = |place: usize| &self.buffer[self.population[place]];
        let elite = self
            .archive
            .elites()
            .choose(random)
            .filter(|_| random.random_bool(p_archive));
        let base = elite.map_or(member(random.random_range(0..population)), |elite| {
            &self.buffer[elite.template]
        });
        let difference = (0..DRAWS).map(|_| {
            let pair = index::sample(random, population, 2);
            member(pair.index(0))
                .policy
                .difference(&member(pair.index(1)).policy)
        });
        let mut difference = { difference }
            .find(|rules| !rules.is_empty())
            .unwrap_or_default();
        // Retention is drawn first, so that the model rewrites no sentence only for it to be dropped.
        difference.retain(|_| random.random_bool(p_retain));
        let offspring = Policy::from_rules(
            base.policy
                .rules()
                .into_iter()
                .chain(writer.rewrite(difference)?),
        );
        if offspring != base.policy && !random.random_bool(p_mutate) {
            return Ok(offspring);
        }
        writer.revise(&offspring, &self.near(base))
    }

    /// The experience nearest to a template's behaviour, the best first.
    fn near(&self, base: &Experience) -> Vec<&Experience> {
        let (base, alpha) = (self.elite(0, base), self.parameters.success_weight);
        let distance = |experience: &Experience| base.distance(experience.behaviour.descriptor());
        let near = self
            .buffer
            .iter()
            .sorted_by(|a, b| distance(a).total_cmp(&distance(b)))
            .take(self.parameters.population);
        near.sorted_by(|a, b| b.quality(alpha).total_cmp(&a.quality(alpha)))
            .collect()
    }

    fn elite(&self, template: usize, experience: &Experience) -> Elite {
        let (descriptor, quality) = (
            experience.behaviour.descriptor(),
            experience.quality(self.parameters.success_weight),
        );
        Elite {
            template,
            descriptor,
            quality,
            policy: experience.policy.clone(),
        }
    }

    /// Takes the result of the next template.
    pub fn tell(&mut self, experience: Experience) -> Added {
        let Parameters {
            population,
            subset,
            success_weight,
            ..
        } = *self.parameters;
        let (number, quality) = (self.buffer.len(), |place: usize| {
            self.buffer[self.population[place]].quality(success_weight)
        });
        if number < population {
            self.population.push(number);
        } else {
            // Equation 11, even if the offspring is worse.
            let subset =
                index::sample(&mut self.random("tell"), population, subset.min(population));
            let worst = subset
                .into_iter()
                .min_by(|&a, &b| quality(a).total_cmp(&quality(b)))
                .unwrap_or(0);
            self.population[worst] = number;
        }
        let elite = self.elite(number, &experience);
        let is_seed = number < self.seeds.len().min(population);
        if is_seed
            && self
                .archive
                .best_seed
                .as_ref()
                .is_none_or(|best| elite.quality > best.quality)
        {
            self.archive.best_seed = Some(elite.clone());
        }
        self.buffer.push(experience);
        self.archive.add(elite)
    }
}
