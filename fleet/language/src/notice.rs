//! A cabinet's notice in any language.

use clawfleet_protocol::books::Guarantee;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::notice::Notice;
use clawfleet_protocol::settings::Bundle;

use crate::{Language, Message, message};

/// A heading, and the lines under it.
#[derive(Clone, Debug)]
pub struct Section {
    pub heading: String,
    pub lines: Vec<String>,
}

fn section(language: Language, heading: &Message, lines: &[Message]) -> Section {
    Section { heading: heading.text(language), lines: lines.iter().map(|line| line.text(language)).collect() }
}

pub fn price(Notice { pricing, mode, .. }: &Notice, language: Language) -> Section {
    let money = |amount| pricing.currency.format(amount);
    let mut lines = vec![message!("notice-price-of-a-game", price = money(pricing.price))];
    let bundle = |bundle: &Bundle| message!("notice-bundle", price = money(bundle.pay), games = bundle.plays);
    lines.extend(pricing.bargains().map(bundle));
    if pricing.free_play && *mode == Mode::Controller {
        lines = vec![message!("notice-games-are-free")];
    }
    section(language, &message!("notice-price"), &lines)
}

/// A monitored cabinet has no such section, because its guarantee is not known.
pub fn guarantee(notice: &Notice, language: Language) -> Option<Section> {
    let (amount, Guarantee { paid, threshold }) = (notice.guarantee?, notice.guarantee_progress);
    let money = |amount| notice.pricing.currency.format(amount);
    let mut lines = vec![match amount.is_zero() {
        true => message!("notice-no-guarantee"),
        false => message!("notice-guarantee-at", amount = money(amount)),
    }];
    if !paid.is_zero() && threshold != amount {
        lines.push(message!("notice-earlier-guarantee", amount = money(threshold)));
    }
    Some(section(language, &message!("notice-guarantee"), &lines))
}

/// With no notice, or for a monitored cabinet, the section says that the odds are not known.
pub fn odds(notice: Option<&Notice>, language: Language) -> Section {
    let lines = match notice.and_then(|notice| Some((notice, notice.grip.as_ref()?))) {
        None => vec![message!("notice-odds-not-known")],
        Some((notice, grip)) => {
            let mut lines = sentences(&notice.odds);
            lines.extend(
                notice
                    .policy_failed
                    .then(|| message!("notice-policy-has-failed", grip = grip.of(grip.fallback).to_string())),
            );
            lines.push(message!("notice-what-grip-means"));
            lines
        }
    };
    section(language, &message!("notice-odds"), &lines)
}

/// The whole notice: the sections for players, and then the one for an inspector.
pub fn printed(notice: &Notice, language: Language) -> Vec<Section> {
    let Notice { rules, settings_version: version, settings_hash, software, .. } = notice;
    let grip = notice.grip.as_ref().map(|it| (it.strong().to_string(), it.weak().to_string()));
    let details = [
        grip.map(|(strong, weak)| message!("notice-grips", strong, weak)),
        notice.payout.as_ref().map(|payout| message!("notice-rules", rules, payout = payout.to_string())),
        notice
            .policy
            .as_ref()
            .map(|it| message!("notice-policy", policy = it.id.to_string(), hash = it.id.hash.to_string())),
        Some(message!("notice-settings", version, hash = settings_hash.to_string())),
        Some(match notice.software_hash {
            Some(hash) => message!("notice-software", software, hash = hash.to_string()),
            None => message!("notice-software-alone", software),
        }),
        notice.ledger.map(|it| message!("notice-ledger", seq = it.seq, epoch = it.epoch, hash = it.hash.to_string())),
    ];
    let details =
        section(language, &message!("notice-for-an-inspector"), &Vec::from_iter(details.into_iter().flatten()));
    [Some(price(notice, language)), guarantee(notice, language), Some(odds(Some(notice), language)), Some(details)]
        .into_iter()
        .flatten()
        .collect()
}

/// The sentences in which a policy states its odds. A sentence is translated only if the catalogue has exactly those
/// English words, so a translation never says anything else than the cabinet has confirmed.
fn sentences(odds: &str) -> Vec<Message> {
    let translate = |sentence: &str| {
        let numbers = sentence.split(|it: char| !it.is_ascii_digit() && it != '.').map(|it| it.trim_matches('.'));
        let numbers: Vec<_> = numbers.filter(|number| !number.is_empty()).collect();
        let [first, last] = [numbers.first(), numbers.last()].map(|number| number.copied().unwrap_or_default());
        let known = [
            message!("odds-always-strong"),
            message!("odds-always-weak"),
            message!("odds-fixed", games = last),
            message!("odds-random", wins = first, games = last),
            message!("odds-weak-grip-varies", volts = last),
            message!("odds-one-prize", games = last),
            message!("odds-prizes", wins = first, games = last),
            message!("odds-vends-one-prize", games = last),
            message!("odds-vends-prizes", wins = first, games = last),
            message!("odds-adaptive", percent = last),
            message!("odds-strong-at-least", games = last),
            message!("odds-streak"),
        ];
        known.into_iter().find(|known| known.to_string() == sentence)
    };
    let translated: Option<_> = odds.split_inclusive(". ").map(str::trim).map(translate).collect();
    translated.unwrap_or_else(|| vec![Message::untranslated(odds)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odds_that_the_catalogue_does_not_have_word_for_word_are_quoted_whole() {
        let in_chinese = |odds| Vec::from_iter(sentences(odds).iter().map(|it| it.text("zh".parse().unwrap())));
        let known = "The grip is strong in 2 of every 15 games, chosen at random. The weak grip varies by up to 1.5 V.";
        assert_eq!(in_chinese(known), ["每 15 局中随机有 2 局为强抓。", "弱抓的电压最多浮动 1.5 V。"]);
        let other = "Every game has the same weak grip. Except on Sundays.";
        assert_eq!(sentences(other), [Message::untranslated(other)]);
    }
}
