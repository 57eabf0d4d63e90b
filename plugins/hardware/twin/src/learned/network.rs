//! A multilayer perceptron. Its hidden layers are rectified, and its one output is the log-odds of a win.

use serde::{Deserialize, Serialize};

use super::features::Features;

/// The weights of each unit of a layer. A unit's last weight is its bias.
pub(super) type Layer = Vec<Vec<f32>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Network {
    pub(super) layers: Vec<Layer>,
}

impl Network {
    /// The chance of a win. A network with no layers says 0.5.
    pub fn chance(&self, features: &Features) -> f32 {
        let outputs = self.activations(&features.0).split_off(1);
        logistic(outputs.last().map_or(0.0, |output| output[0]))
    }

    /// The inputs, and then the outputs of each layer.
    pub(super) fn activations(&self, inputs: &[f32]) -> Vec<Vec<f32>> {
        let mut activations = vec![inputs.to_vec()];
        for (index, layer) in self.layers.iter().enumerate() {
            let least = if index + 1 < self.layers.len() { 0.0 } else { f32::MIN };
            let inputs = || activations[index].iter().chain([&1.0]);
            let sums =
                layer.iter().map(|unit| unit.iter().zip(inputs()).map(|(weight, input)| weight * input).sum::<f32>());
            activations.push(sums.map(|sum| sum.max(least)).collect());
        }
        activations
    }
}

pub(super) fn logistic(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}
