//! A user who reads only Chinese.

use std::collections::BTreeSet;
use std::io::Read;
use std::net::TcpListener;

use clawfleet_hub::management::sites::GetSite;
use clawfleet_protocol::money::Currency;

use crate::confirmed::{ALL_WEEK, limited_cabinet};
use crate::phone::Phone;
use crate::{PAGES, Route};

/// The Latin words that a Chinese page may have: units, codes, products, and the names that these tests give.
const LATIN: &str = "AI API CSV DTS EVA HOST LINE MiB PIN SD Stripe Telegram USD UTC Webhook xlsx http smtp smtps ms Mall kim admin mall limited sale demo open";

#[test]
fn a_site_is_set_up_from_lists_in_chinese_and_with_a_chinese_keyboard() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    phone.go("/language?to=zh-TW&next=/sites");
    phone.fill("name", "士林夜市");
    phone.choose("time_zone", "台北（UTC+8）");
    phone.tap_twice("form[action='/sites'] button");
    phone.see_in_view("#result", "已儲存");

    let next_year =
        clawfleet_hub::registry::calendar::Day::at(jiff::Timestamp::now().as_millisecond(), &jiff::tz::TimeZone::UTC)
            .date()
            .year()
            + 1;
    phone.fill("basis_points", "１２．５％");
    phone.fill("rent", "１２，０００．００");
    phone.choose("currency", "新台幣");
    phone.choose("since", &format!("{next_year}年1月"));
    phone.tap_twice("form[action='/site/terms'] button");
    phone.see(&format!("{next_year}年1月 起"));
    phone.click("[name=all_day]");
    phone.tap_twice("form[action='/site/hours'] button");
    phone.see("全天");

    let site = route.office.client().run(&GetSite { site: "士林夜市".to_owned() }).unwrap();
    let terms = &site.commissions[0];
    assert_eq!((site.site.time_zone.as_str(), site.hours[0].until.as_str()), ("Asia/Taipei", "24:00"));
    assert_eq!((terms.basis_points, terms.rent, terms.currency), (1250, 1_200_000, "TWD".parse::<Currency>().ok()));
    assert_eq!(terms.since, format!("{next_year}-01"));

    phone.go("/statements?month=２０２６年１月");
    assert_eq!(phone.value("month"), "2026-01");
    phone.go("/sites");
    phone.fill("name", "士林夜市\n");
    phone.see("場地 「士林夜市」 已存在。");
    phone.click(".dock button");
    phone.see("本翻譯由 AI 模型");
}

#[test]
fn refusals_findings_and_every_page_have_no_english() {
    let mut route = Route::open();
    let (phone, (limited, _daemon)) = (Phone::of(&route.office, "kim"), limited_cabinet(&route, "limited-01"));
    route.daemon.terminate();
    std::fs::remove_dir_all(route.cabinet.path("data")).unwrap();
    route.daemon = route.cabinet.start();
    limited.mock().step("on door");
    route.office.wait_until("limited-01", "the door", |seen| !seen.cabinet.alerts.is_empty());
    for refused in ["restart limited-01 --wait", "set limited-01 pricing.price=300 --wait"] {
        route.office.clawfleet(&Vec::from_iter(refused.split(' '))).failed();
    }
    for line in [
        "stock refill mall-07 2",
        "site commission Mall 20 --rent 5 --currency USD",
        "rollout start site:Mall pricing.price=250 --waves 100% --max-win-rate 0.5",
    ] {
        route.clawfleet(line);
    }
    phone.go("/language?to=zh-CN&next=/rollouts/1");
    phone.see("limited-01 拒绝了此变更：按机台所在地的规则，“单价”必须设置，且不得超过 2.00 USD。");
    route.clawfleet(&format!("schedule add sale site:Mall {ALL_WEEK} pricing.price=300"));
    for (page, text) in [
        ("/commands", "机门开着，可能有人正在机台内作业。"),
        ("/findings", "新的 SD 卡启用了账本"),
        ("/alerts", "礼品还剩 2 个。"),
        ("/cabinets/limited-01", "它拒绝了定时设置 “sale”"),
        ("/site?site=Mall", "还有 2 台机台，请先迁出或报废。"),
    ] {
        phone.go(page);
        phone.see(text);
    }

    phone.add_latency(0);
    let more = ["/changes/1", "/changes/2", "/rollouts/1", "/site?site=Mall", "/cabinets/limited-01", "/nowhere"];
    // What a cabinet or the hub says in its own words is marked as English, and commands and keys are set as code.
    let hide = "document.querySelectorAll('code, select').forEach((it) => it.remove()); \
        document.querySelectorAll('details').forEach((it) => it.open = true)";
    for page in PAGES.split_whitespace().chain(more).filter(|page| *page != "/fleet") {
        phone.go(page);
        phone.evaluate(hide);
        let text = phone.text();
        let own = text.lines().map(|line| line.split("（英文原文）").next().unwrap_or_default());
        let words = own.flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric()));
        let is_english = |word: &&str| {
            word.len() > 1
                && !word.chars().any(|it| it.is_ascii_digit())
                && !LATIN.split(' ').any(|known| known == *word)
        };
        let english = BTreeSet::from_iter(words.filter(is_english));
        assert!(english.is_empty(), "{page} has {english:?}: {text}");
    }
}

#[test]
fn a_webhook_gets_its_notices_in_its_language() {
    let (route, listener) = (Route::open(), TcpListener::bind("127.0.0.1:0").unwrap());
    route.clawfleet(&format!("webhook add chat http://{}/ --language zh-TW", listener.local_addr().unwrap()));
    route.clawfleet("stock refill mall-07 2");
    let (mut stream, mut request) = (listener.accept().unwrap().0, Vec::new());
    while !request.ends_with(b"}}") {
        let mut bytes = [0; 4096];
        let count = stream.read(&mut bytes).unwrap();
        assert!(count > 0);
        request.extend(&bytes[..count]);
    }
    let request = String::from_utf8(request).unwrap();
    assert!(
        request.contains(r#""text":"Mall 的 mall-07：獎品還剩 2 個""#) && request.contains("2 prizes left"),
        "{request}"
    );
    let unknown = route.office.clawfleet(&["webhook", "add", "x", "http://127.0.0.1:9/", "--language", "tlh"]).failed();
    assert!(unknown.contains("use one of en, zh-Hans, zh-Hant"), "{unknown}");
}
