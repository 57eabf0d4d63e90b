//! Fits a network to played games, by AdamW on the cross-entropy.
//!
//! The network has about 2,000 weights, and this file is all that it takes to train them. A machine learning crate
//! would add minutes to every first build.

use super::features::Features;
use super::network::{Layer, Network, logistic};

const HIDDEN_UNITS: [usize; 2] = [32, 16];
const EPOCHS: usize = 40;
const BATCH: usize = 64;
/// The step size falls from this value to zero, in a straight line.
const LEARNING_RATE: f32 = 0.004;
const WEIGHT_DECAY: f32 = 0.3;
/// How fast Adam's averages of the gradient and of its square forget.
const BETAS: [f32; 2] = [0.9, 0.999];

/// One game that was played.
#[derive(Clone, Debug)]
pub struct Example {
    pub features: Features,
    pub is_won: bool,
}

/// The same examples and seed give the same network.
pub fn train(examples: &[Example], seed: u64) -> Network {
    let mut dice = fastrand::Rng::with_seed(seed);
    let scales = scales(examples);
    let standardise = |features: &Features| {
        Vec::from_iter(features.0.iter().zip(&scales).map(|(value, (mean, spread))| (value - mean) / spread))
    };
    let mut rows = Vec::from_iter(examples.iter().map(|example| (standardise(&example.features), example.is_won)));
    let mut network = random_network(scales.len(), &mut dice);
    let (mut step, steps) = (0, EPOCHS * rows.len().div_ceil(BATCH));
    let mut moments = vec![[0.0; 2]; weights(&mut network.layers).count()];
    for _ in 0..EPOCHS {
        dice.shuffle(&mut rows);
        for batch in rows.chunks(BATCH) {
            let (mut gradient, rate) = (gradient(&network, batch), LEARNING_RATE * (1.0 - step as f32 / steps as f32));
            step += 1;
            let corrections = BETAS.map(|beta| 1.0 - beta.powi(step));
            for ((weight, slope), [mean, square]) in
                weights(&mut network.layers).zip(weights(&mut gradient)).zip(&mut moments)
            {
                *mean += (1.0 - BETAS[0]) * (*slope - *mean);
                *square += (1.0 - BETAS[1]) * (*slope * *slope - *square);
                *weight -= rate
                    * (*mean / corrections[0] / ((*square / corrections[1]).sqrt() + 1e-8) + WEIGHT_DECAY * *weight);
            }
        }
    }
    // The first layer takes over the standardisation, so that the network reads features as they are.
    for unit in &mut network.layers[0] {
        unit.iter_mut().zip(&scales).for_each(|(weight, (_, spread))| *weight /= spread);
        unit[scales.len()] -= unit.iter().zip(&scales).map(|(weight, (mean, _))| weight * mean).sum::<f32>();
    }
    network
}

/// The mean and the standard deviation of each feature.
fn scales(examples: &[Example]) -> Vec<(f32, f32)> {
    let (count, width) = (examples.len() as f32, examples.first().map_or(0, |example| example.features.0.len()));
    let scale = |feature: usize| {
        let values = || examples.iter().map(move |example| example.features.0[feature]);
        let mean = values().sum::<f32>() / count;
        (mean, (values().map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt().max(0.01))
    };
    (0..width).map(scale).collect()
}

fn random_network(inputs: usize, dice: &mut fastrand::Rng) -> Network {
    let widths = [inputs, HIDDEN_UNITS[0], HIDDEN_UNITS[1], 1];
    let layers = widths.windows(2).map(|pair| {
        let bound = (3.0 / (pair[0] + 1) as f32).sqrt();
        (0..pair[1]).map(|_| (0..=pair[0]).map(|_| bound * (2.0 * dice.f32() - 1.0)).collect()).collect()
    });
    Network { layers: layers.collect() }
}

fn weights(layers: &mut [Layer]) -> impl Iterator<Item = &mut f32> {
    layers.iter_mut().flatten().flatten()
}

/// The slope of the batch's mean cross-entropy along each weight, by backpropagation.
fn gradient(network: &Network, batch: &[(Vec<f32>, bool)]) -> Vec<Layer> {
    let mut gradient = network.layers.clone();
    weights(&mut gradient).for_each(|slope| *slope = 0.0);
    for (inputs, is_won) in batch {
        let activations = network.activations(inputs);
        let mut errors =
            vec![(logistic(activations[network.layers.len()][0]) - f32::from(*is_won)) / batch.len() as f32];
        for ((layer, slopes), inputs) in network.layers.iter().zip(&mut gradient).zip(&activations).rev() {
            for (unit, error) in slopes.iter_mut().zip(&errors) {
                unit.iter_mut().zip(inputs.iter().chain([&1.0])).for_each(|(slope, input)| *slope += error * input);
            }
            let passed_back = |input: usize| layer.iter().zip(&errors).map(|(unit, error)| unit[input] * error).sum();
            errors = inputs
                .iter()
                .enumerate()
                .map(|(input, value)| if *value > 0.0 { passed_back(input) } else { 0.0 })
                .collect();
        }
    }
    gradient
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backpropagation_agrees_with_finite_differences() {
        let network = random_network(3, &mut fastrand::Rng::with_seed(1));
        let inputs = vec![0.5, -1.0, 0.25];
        let mut slopes = gradient(&network, &[(inputs.clone(), true)]);
        for (index, slope) in weights(&mut slopes).enumerate() {
            let [below, above] = [-0.001, 0.001].map(|nudge| {
                let mut nudged = network.clone();
                *weights(&mut nudged.layers).nth(index).unwrap() += nudge;
                -nudged.chance(&Features(inputs.clone())).ln()
            });
            assert!(((above - below) / 0.002 - *slope).abs() < 0.002, "weight {index}");
        }
    }

    #[test]
    fn it_learns_chances_that_no_straight_line_separates_and_the_seed_fixes_the_result() {
        let mut dice = fastrand::Rng::with_seed(1);
        let chance = |[x, y]: [f32; 2]| if (x > 150.0) == (y > 0.5) { 0.9 } else { 0.2 };
        let examples = Vec::from_iter((0..2000).map(|_| {
            let at = [100.0 + 100.0 * dice.f32(), dice.f32()];
            Example { features: Features(at.into()), is_won: dice.f32() < chance(at) }
        }));
        let network = train(&examples, 7);
        for at in [[125.0, 0.25], [125.0, 0.75], [175.0, 0.25], [175.0, 0.75]] {
            let predicted = network.chance(&Features(at.into()));
            assert!((predicted - chance(at)).abs() < 0.1, "{predicted} at {at:?}");
        }
        assert_eq!(train(&examples[..100], 7), train(&examples[..100], 7));
    }
}
