//! Writes Prometheus's text format.
//!
//! The `prometheus` crate builds a registered metric for each series. With 10,000 cabinets, that took 70% of a scrape.

use std::fmt::Write;

#[derive(Debug, Default)]
pub struct Page(String);

impl Page {
    /// Writes one metric, unless it has no series. Each series has a value for each label, and series with the same
    /// values are added up. A name that ends in `_total` is a counter's.
    pub fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        labels: &[&str],
        series: impl IntoIterator<Item = (Vec<&'a str>, f64)>,
    ) {
        let mut series = Vec::from_iter(series);
        if series.is_empty() {
            return;
        }
        series.sort_by(|a, b| a.0.cmp(&b.0));
        let (name, kind) = (format!("clawfleet_{name}"), if name.ends_with("_total") { "counter" } else { "gauge" });
        self.0.extend(["# HELP ", &name, " ", help, "\n# TYPE ", &name, " ", kind, "\n"]);
        let mut by_name = Vec::from_iter(0..labels.len());
        by_name.sort_by_key(|label| labels[*label]);
        for same in series.chunk_by(|a, b| a.0 == b.0) {
            self.0 += &name;
            for (place, label) in by_name.iter().enumerate() {
                self.0.extend([if place == 0 { "{" } else { "," }, labels[*label], "=\""]);
                self.escape(same[0].0[*label]);
                self.0 += if place + 1 == labels.len() { "\"}" } else { "\"" };
            }
            // Writing to a string cannot fail.
            let _ = writeln!(self.0, " {}", same.iter().fold(0.0, |sum, (_, value)| sum + value));
        }
    }

    pub fn one(&mut self, name: &str, help: &str, value: impl Into<f64>) {
        self.family(name, help, &[], [(Vec::new(), value.into())]);
    }

    pub fn into_text(self) -> String {
        self.0
    }

    fn escape(&mut self, text: &str) {
        if text.contains(['\\', '"', '\n']) {
            self.0 += &text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        } else {
            self.0 += text;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_sorted_and_escaped_and_equal_series_are_added_up() {
        let mut page = Page::default();
        let series = [(vec!["b", "x"], 1.0), (vec!["a", "\"\\\n"], 0.5), (vec!["b", "x"], 2.0)];
        page.family("plays_total", "Games.", &["site", "name"], series);
        page.family("absent", "Nothing.", &[], []);
        page.one("leading", "Whether it leads.", false);
        let lines = [
            "# HELP clawfleet_plays_total Games.",
            "# TYPE clawfleet_plays_total counter",
            r#"clawfleet_plays_total{name="\"\\\n",site="a"} 0.5"#,
            r#"clawfleet_plays_total{name="x",site="b"} 3"#,
            "# HELP clawfleet_leading Whether it leads.",
            "# TYPE clawfleet_leading gauge",
            "clawfleet_leading 0",
        ];
        assert_eq!(Vec::from_iter(page.into_text().lines()), lines);
    }
}
