//! The `stats` forecast, in the console's preview of a change.

use clawfleet_console::hooks::{Forecaster, Markup};
use clawfleet_console::{Language, tr};
use clawfleet_lab::{BundleSource, Bundles, CostSource, History, HitSource, Report, Warning};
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
            Err(_) => html! { p.hint { (tr!(to,
            "There is no forecast: the policy is not a built-in one, or it refuses these settings.",
            "无法预测：此出奖策略不是内置策略，或不接受这些设置。",
            "無法預測：此出獎策略不是內建策略，或不接受這些設定。")) } },
        })
    }
}

fn show(cabinet: &str, report: &Report, to: Language) -> Markup {
    let (plays, currency) = (report.plays, report.currency);
    let rows = [
        (WIN_RATE, tr!(to, "Win rate", "出奖率", "出貨率")),
        (PAYOUT, tr!(to, "Payout", "奖品成本占营收", "獎品成本佔營收")),
        (
            BEST_BUNDLE_PAYOUT,
            tr!(
                to,
                "Payout if all buy the best bundle",
                "全买最划算套餐时的奖品成本占比",
                "全買最划算組合時的獎品成本佔比"
            ),
        ),
        (MARGIN, tr!(to, "Margin, {currency}", "毛利（{currency}）", "毛利（{currency}）")),
        (
            MEDIAN,
            tr!(to, "Median cost to win, {currency}", "中奖花费中位数（{currency}）", "中獎花費中位數（{currency}）"),
        ),
        (P95, tr!(to, "95th percentile, {currency}", "第 95 百分位（{currency}）", "第 95 百分位（{currency}）")),
        (WORST, tr!(to, "Worst cost, {currency}", "最高花费（{currency}）", "最高花費（{currency}）")),
        (LOSING_RUN, tr!(to, "Longest losing run", "最长连续未中局数", "最長連續未中局數")),
    ];
    let games: u64 = report.hit_rates.iter().filter(|hit| hit.source == HitSource::Ledger).map(|hit| hit.games).sum();
    html! {
        p {
            @if report.calibrated {
                span.badge.good { (tr!(to, "Calibrated", "已校准", "已校正")) } " "
                (tr!(to, "Fitted to {games} games at {cabinet}.", "依据 {cabinet} 的 {games} 局记录拟合。", "依據 {cabinet} 的 {games} 局紀錄擬合。"))
            } @else {
                span.badge.warning { (tr!(to, "Uncalibrated", "未校准", "未校正")) } " "
                (tr!(to,
                    "{cabinet} has played too few games with these grips, so how often they win is assumed.",
                    "{cabinet} 用这些爪力玩过的局数太少，抓中率为假设值。",
                    "{cabinet} 以這些爪力玩過的局數太少，夾中率為假設值。"))
            }
        }
        dl.facts {
            @for ((_, write), name) in rows {
                @if let Some(figure) = write(report, &report.figures) {
                    @let [low, high] = [&report.low, &report.high].map(|end| write(report, end).unwrap_or_else(|| "?".to_owned()));
                    div { dt { (name) } dd { b { (figure) } br; small { (tr!(to, "{low} to {high}", "{low} 至 {high}", "{low} 至 {high}")) } } }
                }
            }
        }
        @for warning in &report.warnings { div.notice.warning { (warn(*warning, to)) } }
        @if let Some(bundles) = report.bundles { p.hint { (purchases(cabinet, report, bundles, to)) } }
        p.hint {
            (tr!(to,
                "For the next {plays} games. If the hit rates hold, each figure falls in its range 19 times in 20.",
                "针对接下来的 {plays} 局。若抓中率不变，每项数字约有 95% 的机会落在所示范围内。",
                "針對接下來的 {plays} 局。若夾中率不變，每項數字約有 95% 的機會落在所示範圍內。"))
            " " (prize_cost(report, to))
        }
    }
}

fn prize_cost(report: &Report, to: Language) -> String {
    let Some(cost) = report.prize_cost.map(|cost| report.currency.format(cost)) else {
        return tr!(
            to,
            "For the payout and the margin, fill in “Prize value” under “Prize checks”.",
            "在“出奖监控”中填写“礼品价值”后，可显示奖品成本占比和毛利。",
            "在「出貨監控」中填寫「獎品價值」後，可顯示獎品成本佔比與毛利。"
        );
    };
    if report.prize_cost_source == Some(CostSource::PrizeValue) {
        tr!(
            to,
            "A prize is taken to cost {cost}, from “Prize value”.",
            "每个礼品的成本按 {cost} 计算，取自“礼品价值”。",
            "每個獎品的成本以 {cost} 計算，取自「獎品價值」。"
        )
    } else {
        tr!(
            to,
            "A prize is taken to cost {cost}, from the policy’s “Prize cost”.",
            "每个礼品的成本按 {cost} 计算，取自策略的“礼品成本”。",
            "每個獎品的成本以 {cost} 計算，取自策略的「獎品成本」。"
        )
    }
}

fn purchases(cabinet: &str, report: &Report, bundles: Bundles, to: Language) -> Markup {
    let (payments, games, price) = (bundles.payments, bundles.best.plays, report.currency.format(bundles.best.pay));
    let bonus = percent(report.bonus_plays as f64 / report.plays as f64);
    html! {
        @match bundles.source {
            BundleSource::Ledger => (tr!(to,
                "Players pay what they paid in {payments} recent payments at {cabinet}.",
                "玩家每次的付款金额取自 {cabinet} 最近的 {payments} 笔付款。",
                "玩家每次的付款金額取自 {cabinet} 最近的 {payments} 筆付款。")),
            BundleSource::Assumed => (tr!(to,
                "{cabinet} has had too few payments with bundles on offer, so half of the takings are assumed to buy the best bundle, and half single games.",
                "{cabinet} 提供套餐期间的付款太少，因此假设一半营收来自最划算的套餐，另一半来自单局。",
                "{cabinet} 提供優惠組合期間的付款太少，因此假設一半營收來自最划算的組合，另一半來自單局。")),
        }
        " " (tr!(to,
            "Bonus games are then {bonus} of all games. The best bundle is {games} games for {price}.",
            "赠送局因此占总局数的 {bonus}。最划算的套餐为 {price} 玩 {games} 局。",
            "贈送局因此佔總局數的 {bonus}。最划算的組合為 {price} 玩 {games} 局。"))
        @if report.policy_prize_cost.is_some() {
            " " (tr!(to,
                "The policy’s payout target counts the money paid, so it allows for bonus games with a lower win rate.",
                "此策略的返奖目标按实收金额计算，因此会降低出奖率来抵消赠送局。",
                "此策略的回饋目標依實收金額計算，因此會降低出貨率來抵銷贈送局。"))
        }
    }
}

fn warn(warning: Warning, to: Language) -> String {
    match warning {
        Warning::Unwinnable => tr!(
            to,
            "Players can hardly win: the firmest grip that this policy gives wins 1 game in 30 at most.",
            "玩家几乎无法中奖：此策略给出的最强爪力，30 局中最多中 1 局。",
            "玩家幾乎無法中獎：此策略給出的最強爪力，30 局中最多中 1 局。"
        ),
        Warning::TargetUnreachable => {
            tr!(to, "The policy could not reach its target.", "此策略无法达到其目标。", "此策略無法達到其目標。")
        }
        Warning::CallsAttendant => {
            tr!(to, "The cabinet would stop and call an attendant.", "机台会停机并呼叫店员。", "機台會停機並呼叫店員。")
        }
        Warning::LosesMoney => {
            tr!(to, "The prizes would cost more than the takings.", "奖品成本将超过营收。", "獎品成本將超過營收。")
        }
        Warning::DriftAlert => tr!(
            to,
            "The cabinet would report too few prizes, because its alert counts bonus games at the full price. Raise “Drift before an alert”.",
            "机台会告警出奖过少，因为该告警把赠送局按原价计算。请调高“出奖偏差告警”。",
            "機台會警示出貨過少，因為該警示把贈送局以原價計算。請調高「出貨偏差警示」。"
        ),
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::settings::{Layer, Layers};
    use serde_json::{Value, json};

    use super::*;

    fn shown(keys: Value) -> String {
        let settings = Layers { file: Layer::from_json(&keys).unwrap(), ..Layers::default() }.resolve().unwrap();
        Preview.forecast("mall-01", &Settings::default(), &settings, &[], Language::English).unwrap().into_string()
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
