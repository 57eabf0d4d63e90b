//! The widths and gaps of the pulses on one money input, measured without its settings.

use std::time::Duration;

use clawfleet_plugin::hardware::{Edge, Input};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::commissioning::PulseSample;

use crate::clock::ms;

/// A shorter pulse is a spike, and a shorter gap is a contact that bounces.
const SHORTEST: Duration = ms(2);

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    rose: Option<Uptime>,
    /// The newest pulse, which a bounce can still lengthen.
    newest: Option<(Uptime, Uptime)>,
    count: u64,
    /// The shortest and the longest of the pulses before the newest.
    widths: Option<(Duration, Duration)>,
    shortest_gap: Option<Duration>,
}

impl Sample {
    pub fn on_edge(&mut self, edge: Edge) {
        if edge.active {
            self.rose.get_or_insert(edge.at);
            return;
        }
        let Some(rose) = self.rose.take() else { return };
        match &mut self.newest {
            Some((_, fell)) if rose.since(*fell) < SHORTEST => *fell = edge.at,
            _ if edge.at.since(rose) < SHORTEST => {}
            _ => {
                let gap = self.newest.map(|(_, fell)| rose.since(fell));
                self.shortest_gap = gap.into_iter().chain(self.shortest_gap).min();
                (self.widths, self.newest, self.count) = (self.all_widths(), Some((rose, edge.at)), self.count + 1);
            }
        }
    }

    pub fn view(&self, input: Input) -> Option<PulseSample> {
        let ((shortest, longest), millis) = (self.all_widths()?, |time: Duration| time.as_millis() as u64);
        let (shortest_ms, longest_ms, shortest_gap_ms) =
            (millis(shortest), millis(longest), self.shortest_gap.map(millis));
        Some(PulseSample { input, count: self.count, shortest_ms, longest_ms, shortest_gap_ms })
    }

    fn all_widths(&self) -> Option<(Duration, Duration)> {
        let width = self.newest.map(|(rose, fell)| fell.since(rose))?;
        Some(self.widths.map_or((width, width), |(shortest, longest)| (shortest.min(width), longest.max(width))))
    }
}
