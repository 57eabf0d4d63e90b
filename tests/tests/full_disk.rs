//! A card that is full, read-only or hung: the cabinet takes no money, says why, and resumes by itself.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use clawfleet_tests::{Broker, History, LoopCard, Site, Subscriber};
use serde_json::{Value, json};

struct Cabinet {
    site: Site,
    card: LoopCard,
    telemetry: Subscriber,
    broker: Broker,
}

fn is_unwritable(status: &Value) -> bool {
    status["faults"] == json!(["ledger_unwritable"])
}

impl Cabinet {
    fn new() -> Self {
        let (site, card, broker) = (Site::new(""), LoopCard::new(24, "defaults"), Broker::running());
        site.configure(&card.data_dir_line(), &broker.fleet_table());
        Self { site, card, telemetry: broker.subscribe("telemetry"), broker }
    }

    /// The fault shows in the status, on the display and over MQTT, and coins are inhibited.
    fn expect_fault(&self, cause: &str) -> Value {
        let has_cause = |status: &Value| status["details"]["ledger_unwritable"].to_string().contains(cause);
        let status = self.site.wait_until(cause, |status| is_unwritable(status) && has_cause(status));
        assert_eq!(self.site.mock().watch_all().next_of("coin_inhibit"), "1");
        assert!(self.site.mock().watch_all().next_of("display_player").contains("41"));
        self.telemetry.until("the fault in telemetry", is_unwritable);
        status
    }

    fn expect_service(&self, cash: u64) {
        let serves = |status: &Value| status["state"] == "idle" && status["totals"]["cash"] == cash;
        let status = self.site.wait_until("service to resume", serves);
        assert_eq!(
            (&status["faults"], &status["alerts"], &status["coin_inhibit"]),
            (&json!([]), &json!([]), &json!(false))
        );
        self.telemetry.until("service in telemetry", serves);
        self.site.cabinetd(&["ledger", "verify"]).ok();
    }
}

#[test]
fn a_full_card_is_used_to_the_end_of_its_segment_and_the_coins_after_that_are_held() {
    let cabinet = Cabinet::new();
    let Cabinet { site, card, .. } = &cabinet;
    // Nine tenths of a segment.
    History::write(&card.path().join("data/ledger"), 1750);
    site.edit("[fleet]", "[settings]\npricing.price = 10000\nmoney.coin1.gap_ms = 5\n[fleet]");
    let _daemon = site.start();
    card.set_full(true);
    let mut coins = 0;
    while !site.status()["details"].to_string().contains("No space left") {
        assert!(coins < 400, "the segment should have filled");
        site.mock().step("pulse coin1 6 6 10");
        coins += 10;
    }
    site.mock().step("pulse coin1 20 30");
    let shown = cabinet.expect_fault("No space left")["totals"]["cash"].as_u64().unwrap();
    assert!(shown > 0 && shown <= 100 * coins, "a coin was shown that is not durable");
    card.set_full(false);
    cabinet.expect_service(100 * (coins + 1));
}

#[test]
fn a_cabinet_that_boots_on_a_read_only_card_shows_its_books_and_sends_them() {
    let cabinet = Cabinet::new();
    let Cabinet { site, card, broker, .. } = &cabinet;
    let mut daemon = site.start();
    site.insert_coins(2);
    daemon.terminate();
    card.set_read_only(true);
    let batches = broker.subscribe("ledger");
    let _daemon = site.spawn(&mut site.command(&["run"]));
    assert_eq!(cabinet.expect_fault("Read-only")["credits"], 2);
    assert_eq!(batches.next()["entries"].as_array().unwrap(), &site.entries());
    card.set_read_only(false);
    cabinet.expect_service(200);
}

#[test]
fn a_new_cabinet_on_a_full_card_starts_once_there_is_room() {
    let cabinet = Cabinet::new();
    std::fs::create_dir(cabinet.card.path().join("data")).unwrap();
    cabinet.card.set_full(true);
    let _daemon = cabinet.site.spawn(&mut cabinet.site.command(&["run"]));
    cabinet.expect_fault("No space left");
    cabinet.card.set_full(false);
    cabinet.expect_service(0);
}

#[test]
fn a_card_that_hangs_gives_no_credit_until_it_answers() {
    /// A process that waits for a frozen card cannot be killed, so a failing test must thaw it first.
    struct Frozen<'a>(&'a LoopCard);
    impl Drop for Frozen<'_> {
        fn drop(&mut self) {
            self.0.set_frozen(false);
        }
    }
    let cabinet = Cabinet::new();
    let _daemon = cabinet.site.start();
    cabinet.card.set_frozen(true);
    let frozen = Frozen(&cabinet.card);
    cabinet.site.mock().step("pulse coin1 20 30");
    assert_eq!(cabinet.expect_fault("over 2 s")["credits"], 0);
    drop(frozen);
    cabinet.expect_service(100);
}
