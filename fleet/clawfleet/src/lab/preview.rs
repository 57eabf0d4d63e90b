//! The `stats` forecast, in the console's preview of a change.

use clawfleet_console::Language;
use clawfleet_console::hooks::{Forecaster, Markup};
use clawfleet_lab::{BundleSource, Bundles, CostSource, History, HitSource, Report, Warning};
use clawfleet_language::t;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::settings::Settings;
use maud::html;

use super::print::{BEST_BUNDLE_PAYOUT, LOSING_RUN, MARGIN, MEDIAN, P95, PAYOUT, WIN_RATE, WORST, percent};

#[derive(Clone, Copy, Debug)]
pub struct Preview;

impl Forecaster for Preview {
    fn forecast(
        &self,
        cabinet: &str,
        running: &Settings,
        settings: &Settings,
        recent: &[Entry],
        to: Language,
    ) -> Option<Markup> {
        let mut history = History::default();
        recent.iter().filter_map(|entry| entry.event().ok()).for_each(|event| history.add(&event));
        Some(match clawfleet_lab::preview(settings, &history.under(running)) {
            Ok(report) => show(cabinet, &report, to),
            Err(_) => html! { p.hint { (t!(to, "forecast-there-no-forecast-policy")) } },
        })
    }
}

fn show(cabinet: &str, report: &Report, to: Language) -> Markup {
    let (plays, currency) = (report.plays, report.currency);
    let rows = [
        (WIN_RATE, t!(to, "common-win-rate")),
        (PAYOUT, t!(to, "reports-payout")),
        (BEST_BUNDLE_PAYOUT, t!(to, "forecast-payout-if-all-buy")),
        (MARGIN, t!(to, "forecast-margin-currency", currency)),
        (MEDIAN, t!(to, "forecast-median-cost-to-win", currency)),
        (P95, t!(to, "forecast-95th-percentile-currency", currency)),
        (WORST, t!(to, "forecast-worst-cost-currency", currency)),
        (LOSING_RUN, t!(to, "forecast-longest-losing-run")),
    ];
    let games: u64 = report.hit_rates.iter().filter(|hit| hit.source == HitSource::Ledger).map(|hit| hit.games).sum();
    html! {
        p {
            @if report.calibrated {
                span.badge.good { (t!(to, "forecast-calibrated")) } " "
                (t!(to, "forecast-fitted-to-games-games", games, cabinet))
            } @else {
                span.badge.warning { (t!(to, "forecast-uncalibrated")) } " "
                (t!(to, "forecast-cabinet-has-played-too-few", cabinet))
            }
        }
        dl.facts {
            @for ((_, write), name) in rows {
                @if let Some(figure) = write(report, &report.figures) {
                    @let [low, high] = [&report.low, &report.high].map(|end| write(report, end).unwrap_or_else(|| "?".to_owned()));
                    div { dt { (name) } dd { b { (figure) } br; small { (t!(to, "forecast-low-to-high", low, high)) } } }
                }
            }
        }
        @for warning in &report.warnings { div.notice.warning { (warn(*warning, to)) } }
        @if let Some(bundles) = report.bundles { p.hint { (purchases(cabinet, report, bundles, to)) } }
        p.hint {
            (t!(to, "forecast-for-next-plays-games", plays))
            " " (prize_cost(report, to))
        }
    }
}

fn prize_cost(report: &Report, to: Language) -> String {
    let Some(cost) = report.prize_cost.map(|cost| report.currency.format(cost)) else {
        return t!(to, "forecast-for-payout-and-margin-fill");
    };
    if report.prize_cost_source == Some(CostSource::PrizeValue) {
        t!(to, "forecast-cost-from-prize-value", cost)
    } else {
        t!(to, "forecast-cost-from-policy", cost)
    }
}

fn purchases(cabinet: &str, report: &Report, bundles: Bundles, to: Language) -> Markup {
    let (payments, games, price) = (bundles.payments, bundles.best.plays, report.currency.format(bundles.best.pay));
    let bonus = percent(report.bonus_plays as f64 / report.plays as f64);
    html! {
        @match bundles.source {
            BundleSource::Ledger => (t!(to, "forecast-players-pay-what-they", payments, cabinet)),
            BundleSource::Assumed => (t!(to, "forecast-cabinet-has-had-too", cabinet)),
        }
        " " (t!(to, "forecast-bonus-games-then-bonus", bonus, games, price))
        @if report.policy_prize_cost.is_some() {
            " " (t!(to, "forecast-policy-s-payout-target"))
        }
    }
}

fn warn(warning: Warning, to: Language) -> String {
    match warning {
        Warning::Unwinnable => t!(to, "forecast-players-can-hardly-win-firmest"),
        Warning::TargetUnreachable => {
            t!(to, "forecast-policy-could-not-reach")
        }
        Warning::CallsAttendant => {
            t!(to, "forecast-cabinet-would-stop-and")
        }
        Warning::LosesMoney => {
            t!(to, "forecast-prizes-would-cost-more-than")
        }
        Warning::DriftAlert => t!(to, "forecast-cabinet-would-report-too"),
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::settings::{Layer, Layers};
    use serde_json::{Value, json};

    use super::*;

    fn shown(keys: Value) -> String {
        let settings = Layers { file: Layer::from_json(&keys).unwrap(), ..Layers::default() }.resolve().unwrap();
        Preview.forecast("mall-01", &Settings::default(), &settings, &[], Language::default()).unwrap().into_string()
    }

    #[test]
    fn a_preview_shows_both_payouts_and_what_they_rest_on() {
        let page = shown(json!({"pricing.bundles": [{"pay": 500, "plays": 7}], "prize.value": 250}));
        for text in [
            "<dt>Payout</dt>",
            "<dt>Payout if all buy the best bundle</dt>",
            "half of the takings are assumed",
            "7 games for 5.00 USD",
            "cost 2.50 USD, from “Prize value”",
        ] {
            assert!(page.contains(text), "{text}: {page}");
        }
    }

    #[test]
    fn a_preview_with_no_prize_cost_names_the_field_by_its_label() {
        let page = shown(json!({}));
        assert!(page.contains("fill in “Prize value”") && !page.contains("prize.value"), "{page}");
    }
}
