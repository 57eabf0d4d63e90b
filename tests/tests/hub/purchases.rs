//! A purchase from a sticker's page, from the provider's page to a credit or a refund.

use std::io::Write;
use std::process::{Command, Stdio};

use clawfleet_hub::ErrorKind;
use clawfleet_hub::accounting::payments::{GetPayment, MarkRefunded};
use clawfleet_hub::alerts::ListAlerts;
use clawfleet_hub::players::{GetPaymentCheck, GetStripe, Progress, RefundPayment, RemoveStripe};
use clawfleet_hub::store::backup;
use clawfleet_hub::store::db::Location;
use clawfleet_language::Language;
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::{StripeFault, StripeStandIn, repository};
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::players::{code, selling, set};

on_both!(
    a_payment_is_credited_once_whichever_webhooks_come_and_wherever_the_hub_restarts,
    a_payment_that_cannot_be_credited_is_refunded_once_although_stripe_fails,
    a_method_that_confirms_later_is_credited_only_while_the_player_waits,
    a_payment_whose_card_died_is_held_until_a_manager_refunds_it,
    the_daily_check_reports_each_difference_once,
    a_refund_that_stripe_refuses_is_not_tried_again_once_it_is_marked_as_repaid,
    a_key_that_stops_working_opens_one_alert_a_day,
);

struct Shop {
    fleet: Fleet,
    stripe: StripeStandIn,
}

struct Bought {
    reference: String,
    /// The provider's page.
    page: String,
    payment: String,
}

impl Shop {
    fn open(database: Option<String>) -> Self {
        let (fleet, stripe) = selling(database, &["a"]);
        Self { fleet, stripe }
    }

    /// Chooses three games, with two taps.
    fn choose(&self) -> Bought {
        let (once, code) = (fastrand::u64(..).to_string(), code(&self.fleet, "a"));
        let [first, second] =
            [(); 2].map(|()| self.fleet.hub.begin_purchase(&code, "3-300-USD", &once, Language::default()).unwrap());
        assert_eq!(first, second);
        let Progress::Open(page) = first.progress else { panic!("{first:?}") };
        Bought { reference: first.reference, payment: page.rsplit('/').next().unwrap().replace("cs_", "pi_"), page }
    }

    fn send(&self, event: &str) {
        self.fleet
            .hub
            .take_stripe_event(&StripeStandIn::signature(event, self.fleet.now().time_ms), event.as_bytes())
            .unwrap();
    }

    fn finish(&self, bought: &Bought, how: &str) {
        self.send(&self.stripe.finish(&bought.page, how));
    }

    fn pay(&self) -> Bought {
        let bought = self.choose();
        self.finish(&bought, "completed");
        bought
    }

    /// Lets time pass in five steps, with the hub settling at each.
    fn pass(&mut self, seconds: u64) {
        for _ in 0..5 {
            self.fleet.pass(seconds / 5);
            self.fleet.hub.settle_checkouts().unwrap();
        }
    }

    /// How it stands, how often it is in the cabinet's ledger, and how many refunds it has had.
    fn outcome(&mut self, bought: &Bought) -> (Progress, usize, usize) {
        let entry = format!("\"pay:{}\"", bought.payment);
        let credits =
            self.fleet.cabinet("a").lines().iter().filter(|it| it.contains("\"money\"") && it.contains(&entry)).count();
        let refunds = self.stripe.account().refunds.iter().filter(|it| it["payment_intent"] == bought.payment).count();
        (self.fleet.hub.purchase(&bought.reference).unwrap().progress, credits, refunds)
    }

    fn problems(&self) -> Vec<String> {
        self.fleet
            .ok::<ListAlerts>(json!({"kind": "payment_problem"}))
            .into_iter()
            .rev()
            .map(|alert| alert.subject)
            .collect()
    }

    fn restart(&mut self) {
        self.fleet.restart_hub();
        self.fleet.settle();
    }
}

const CREDITED: (Progress, usize, usize) = (Progress::Credited, 1, 0);
const REFUNDED: (Progress, usize, usize) = (Progress::Refunded, 0, 1);

fn a_payment_is_credited_once_whichever_webhooks_come_and_wherever_the_hub_restarts(database: Option<String>) {
    let mut shop = Shop::open(database);
    for order in [&[][..], &[1], &[1, 1], &[0, 1], &[1, 0], &[0], &[2, 1], &[1, 2]] {
        let bought = shop.choose();
        shop.restart();
        let mut events =
            Vec::from(["completed_unpaid", "async_payment_succeeded"].map(|how| shop.stripe.finish(&bought.page, how)));
        events.push(events[0].replace("session.completed", "session.async_payment_failed"));
        for event in order {
            shop.send(&events[*event]);
            shop.restart();
        }
        shop.pass(30);
        shop.send(&events[1]);
        shop.pass(10);
        assert_eq!(shop.outcome(&bought), CREDITED, "{order:?}");
    }
    assert_eq!((shop.fleet.show("a").cabinet.totals.cashless.0, shop.stripe.account().sessions.len()), (8 * 300, 8));

    // The answer to the hub's request is lost, so the player never gets the page.
    shop.stripe.account().faults.push_back(StripeFault::LoseAnswer);
    let lost = shop.fleet.hub.begin_purchase(&code(&shop.fleet, "a"), "1-100-USD", "x", Language::default()).unwrap();
    let abandoned = shop.choose();
    assert!(shop.fleet.refused::<RemoveStripe>(json!({})).contains("not settled yet: 1"));
    shop.stripe.finish(&abandoned.page, "expired");
    shop.pass(10);
    assert_eq!((lost.progress, shop.outcome(&abandoned)), (Progress::Closed, (Progress::Closed, 0, 0)));
    assert_eq!(shop.fleet.ok::<GetStripe>(json!({})).unsettled, 0);

    let (event, now) = (shop.stripe.finish(&shop.choose().page, "completed"), shop.fleet.now().time_ms);
    for signature in
        [String::new(), StripeStandIn::signature("{}", now), StripeStandIn::signature(&event, now - 302_000)]
    {
        assert_eq!(
            shop.fleet.hub.take_stripe_event(&signature, event.as_bytes()).unwrap_err().kind,
            ErrorKind::Unauthenticated
        );
    }
    // These are another fleet's payment in the same account, and an event of another kind.
    let mut foreign: Value = serde_json::from_str(&event).unwrap();
    foreign["data"]["object"]["metadata"]["clawfleet"] = json!("another");
    [&foreign.to_string(), r#"{"type": "invoice.paid", "data": {"object": {}}}"#]
        .iter()
        .for_each(|event| shop.send(event));
    shop.fleet.flush();
    assert_eq!(shop.fleet.show("a").cabinet.totals.cashless.0, 8 * 300);
}

fn a_payment_that_cannot_be_credited_is_refunded_once_although_stripe_fails(database: Option<String>) {
    let mut shop = Shop::open(database);
    // The cabinet goes offline while the player pays.
    let offline = shop.choose();
    shop.fleet.cabinet("a").disconnect();
    shop.pass(5);
    let faults =
        [StripeFault::Refuse(500, "api_error"), StripeFault::Refuse(429, "rate_limit"), StripeFault::LoseAnswer];
    shop.stripe.account().faults.extend(faults);
    shop.finish(&offline, "completed");
    assert_eq!(shop.outcome(&offline), (Progress::Refunding, 0, 0));
    assert!(shop.fleet.refused::<MarkRefunded>(json!({"id": offline.payment})).contains("do not repay"));
    shop.restart();
    shop.pass(100);
    assert_eq!(shop.outcome(&offline), REFUNDED);

    // The command is lost. Only the ledger can say that it never acted.
    shop.fleet.connect("a");
    shop.pass(5);
    shop.fleet.cabinet("a").loses = vec![Channel::Command];
    let lost = shop.pay();
    shop.pass(600);
    assert_eq!(
        (shop.outcome(&lost), shop.problems()),
        ((Progress::Delayed, 0, 0), vec![format!("waiting {}", lost.payment)])
    );
    shop.fleet.cabinet("a").loses.clear();
    shop.stripe.account().refund(&lost.payment, 100);
    shop.pass(900);
    assert_eq!(shop.outcome(&lost), (Progress::Refunded, 0, 2));
    assert_eq!(shop.stripe.account().refunds.last().unwrap()["amount"], 200);

    let (refused, dearer) = (shop.choose(), shop.choose());
    shop.fleet.cabinet("a").refuses = Some("the door is open");
    shop.stripe.account().refund_status = Some("pending");
    shop.finish(&refused, "completed");
    shop.pass(30);
    assert_eq!(shop.outcome(&refused), (Progress::Refunding, 0, 1));
    assert!(shop.fleet.refused::<MarkRefunded>(json!({"id": refused.payment})).contains("do not repay"));
    shop.stripe.account().refunds.last_mut().unwrap()["status"] = json!("succeeded");
    shop.fleet.cabinet("a").refuses = None;
    shop.stripe.account().refund_status = Some("failed");
    set(&mut shop.fleet, json!({"pricing.price": 150}));
    shop.finish(&dearer, "completed");
    shop.pass(60);
    assert_eq!([shop.outcome(&refused), shop.outcome(&dearer)], [REFUNDED, (Progress::RefundFailed, 0, 1)]);
    assert!(shop.fleet.refused::<RefundPayment>(json!({"id": dearer.payment})).contains("bank turned down"));
    assert_eq!(shop.problems(), [format!("refund {}", dearer.payment)]);
    assert!(shop.fleet.ok::<MarkRefunded>(json!({"id": dearer.payment})).reason.contains("price changed"));
    shop.pass(2 * 3600);
    shop.fleet.hub.check_payments().unwrap();
    assert_eq!((shop.problems(), shop.fleet.ok::<GetPaymentCheck>(json!({})).differences), (vec![], vec![]));
}

fn a_refund_that_stripe_refuses_is_not_tried_again_once_it_is_marked_as_repaid(database: Option<String>) {
    let mut shop = Shop::open(database);
    let bought = shop.choose();
    shop.fleet.cabinet("a").refuses = Some("no");
    shop.stripe.account().faults.extend([StripeFault::Refuse(400, "balance_insufficient"); 20]);
    shop.finish(&bought, "completed");
    shop.pass(30);
    assert_eq!(shop.problems(), [format!("refund {}", bought.payment)]);
    shop.fleet.ok::<MarkRefunded>(json!({"id": bought.payment}));
    shop.stripe.account().faults.clear();
    shop.pass(3600);
    assert_eq!((shop.outcome(&bought), shop.problems()), ((Progress::Refunded, 0, 0), vec![]));
}

fn a_key_that_stops_working_opens_one_alert_a_day(database: Option<String>) {
    let mut shop = Shop::open(database);
    let bought = shop.choose();
    shop.stripe.account().is_key_revoked = true;
    shop.stripe.finish(&bought.page, "completed");
    shop.pass(30);
    shop.fleet.hub.begin_purchase(&code(&shop.fleet, "a"), "1-100-USD", "x", Language::default()).unwrap();
    assert!(matches!(&shop.problems()[..], [subject] if subject.starts_with("provider ")));
    let sticker = code(&shop.fleet, "a");
    let tries = (0..30)
        .map(|once: u8| shop.fleet.hub.begin_purchase(&sticker, "1-100-USD", &once.to_string(), Language::default()));
    assert_eq!(tries.filter(Result::is_ok).count(), 18);
    shop.stripe.account().is_key_revoked = false;
    shop.pass(100);
    assert_eq!(shop.outcome(&bought), CREDITED);
    shop.choose();

    // On a day with no purchase, the daily check finds it.
    shop.stripe.account().is_key_revoked = true;
    shop.fleet.pass(24 * 3600);
    shop.fleet.hub.check_payments().unwrap();
    assert_eq!(shop.problems().len(), 2);
}

fn a_method_that_confirms_later_is_credited_only_while_the_player_waits(database: Option<String>) {
    let mut shop = Shop::open(database);
    let [soon, late, failed, slow_player, hub_was_down] = [(); 5].map(|()| shop.choose());
    [&soon, &late, &failed].iter().for_each(|bought| shop.finish(bought, "completed_unpaid"));
    shop.pass(60);
    assert_eq!(shop.outcome(&soon), (Progress::Confirming, 0, 0));
    shop.finish(&soon, "async_payment_succeeded");
    shop.pass(600);
    shop.stripe.finish(&failed.page, "async_payment_failed");
    shop.finish(&late, "async_payment_succeeded");
    shop.finish(&slow_player, "completed");
    shop.pass(300);
    shop.stripe.finish(&hub_was_down.page, "completed");
    shop.fleet.pass(600);
    shop.pass(300);
    let outcomes = [&soon, &late, &failed, &slow_player, &hub_was_down].map(|bought| shop.outcome(bought));
    assert_eq!(outcomes, [CREDITED, REFUNDED, (Progress::Closed, 0, 0), CREDITED, REFUNDED]);
    assert!(shop.fleet.ok::<GetPayment>(json!({"id": late.payment})).reason.contains("too late"));
}

fn a_payment_whose_card_died_is_held_until_a_manager_refunds_it(database: Option<String>) {
    let mut shop = Shop::open(database);
    let credited = shop.pay();
    shop.pass(5);
    shop.fleet.cabinet("a").loses = vec![Channel::Command];
    let bought = shop.pay();
    shop.pass(5);
    shop.fleet.add("a", "a");
    shop.pass(3600);
    assert_eq!(
        (shop.outcome(&bought), shop.problems()),
        ((Progress::Review, 0, 0), vec![format!("review {}", bought.payment)])
    );
    assert!(shop.fleet.refused::<RefundPayment>(json!({"id": credited.payment})).contains("credited"));
    (0..2).for_each(|_| _ = shop.fleet.ok::<RefundPayment>(json!({"id": bought.payment})));
    shop.pass(30);
    assert_eq!((shop.outcome(&bought), shop.problems()), (REFUNDED, vec![]));
}

fn the_daily_check_reports_each_difference_once(database: Option<String>) {
    let mut shop = Shop::open(database);
    let [_fine, both, amount, unknown] = [(); 4].map(|()| shop.pay());
    let [missed, bounced, unsettled] = [(); 3].map(|()| shop.choose());
    shop.finish(&missed, "expired");
    shop.stripe.finish(&missed.page, "completed");
    shop.fleet.settle();
    shop.fleet.cabinet("a").refuses = Some("no");
    shop.finish(&bounced, "completed");
    shop.pass(30);
    // The bank turns this refund down after Stripe has reported it as made.
    shop.stripe.account().refunds.last_mut().unwrap()["status"] = json!("failed");
    shop.stripe.account().paid(&bounced.payment)["payment_intent"]["latest_charge"] = json!({"amount_refunded": 0});
    shop.fleet.cabinet("a").loses = vec![Channel::Command];
    shop.finish(&unsettled, "completed");
    shop.stripe.account().refund(&both.payment, 1);
    shop.stripe.account().paid(&amount.payment)["amount_total"] = json!(301);
    shop.stripe.account().paid(&unknown.payment)["status"] = json!("gone");
    shop.pass(2 * 3600);
    let check = |shop: &Shop| {
        shop.fleet.hub.check_payments().unwrap();
        let check = shop.fleet.ok::<GetPaymentCheck>(json!({}));
        (check.payments, Value::from_iter(check.differences.iter().map(|it| json!([it.payment, it.kind]))))
    };
    let mut expected = json!([
        [unsettled.payment, "unsettled"],
        [bounced.payment, "refund_missing"],
        [missed.payment, "missed"],
        [amount.payment, "amount"],
        [both.payment, "credited_and_refunded"],
        [unknown.payment, "unknown_to_provider"],
    ]);
    assert_eq!(check(&shop), (6, expected.clone()));
    shop.pass(3600);
    assert_eq!(shop.outcome(&bounced), (Progress::RefundFailed, 0, 1));
    shop.fleet.ok::<MarkRefunded>(json!({"id": bounced.payment}));
    shop.pass(300);
    expected.as_array_mut().unwrap().drain(1..3);
    assert_eq!((check(&shop), shop.problems().len(), shop.outcome(&missed)), ((6, expected), 7, REFUNDED));
}

#[test]
fn a_restored_hub_refunds_only_what_the_ledger_proves_was_not_credited() {
    for has_card_died in [false, true] {
        let mut shop = Shop::open(None);
        let [database, file, data] =
            ["hub.sqlite", "backup", "restored"].map(|name| shop.fleet.folder.path().join(name));
        let [open_at_backup, never_heard] = [(); 2].map(|()| shop.choose());
        backup::back_up(&Location::Sqlite(database.clone()), &file).unwrap();
        shop.finish(&open_at_backup, "completed");
        let (after_backup, forgotten) = (shop.pay(), shop.choose());
        shop.pass(10);
        [&never_heard, &forgotten].iter().for_each(|bought| _ = shop.stripe.finish(&bought.page, "completed"));
        shop.fleet.cabinet("a").disconnect();
        backup::restore(&file, &data, Some(&Location::Sqlite(database)), true).unwrap();
        shop.fleet.restart_hub();
        if has_card_died {
            shop.fleet.add("a", "a");
            shop.fleet.flush();
        }
        shop.fleet.hub.check_payments().unwrap();
        shop.pass(100);
        shop.fleet.connect("a");
        shop.pass(300);
        let outcomes = [&open_at_backup, &after_backup, &never_heard, &forgotten].map(|bought| shop.outcome(bought));
        let held = [(); 4].map(|()| (Progress::Review, 0, 0));
        assert_eq!(outcomes, if has_card_died { held } else { [CREDITED, CREDITED, REFUNDED, REFUNDED] });
    }
}

/// `tests/lint-python` installs the library.
fn ask_stripes_library(args: &[&str], input: &str) -> String {
    let mut command = Command::new(repository().join("target/lint-python/bin/python"));
    command.arg(repository().join("tests/stripe/library.py")).args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("run tests/lint-python first");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn stripes_own_library_agrees_with_every_request_and_signs_a_webhook_that_is_taken() {
    let mut shop = Shop::open(None);
    let bought = shop.choose();
    shop.pass(5);
    let (event, now) = (shop.stripe.finish(&bought.page, "completed"), shop.fleet.now().time_ms / 1000);
    let signature = ask_stripes_library(&["sign", StripeStandIn::WEBHOOK_SECRET, &now.to_string()], &event);
    // While a secret is being changed, Stripe signs with both.
    let signature = signature.replace(",v1=", &format!(",v1={},v1=", "0".repeat(64)));
    shop.fleet.hub.take_stripe_event(&signature, event.as_bytes()).unwrap();
    shop.fleet.settle();
    assert_eq!(shop.outcome(&bought), CREDITED);

    shop.fleet.cabinet("a").refuses = Some("no");
    (0..3).for_each(|_| _ = shop.pay());
    shop.fleet.hub.begin_purchase(&code(&shop.fleet, "a"), "1-100-USD", "x", "zh-TW".parse().unwrap()).unwrap();
    shop.stripe.account().faults.push_back(StripeFault::LoseAnswer);
    shop.pass(60);
    shop.fleet.hub.check_payments().unwrap();
    let requests = String::from_iter(shop.stripe.account().requests.iter().map(|request| format!("{request}\n")));
    assert_eq!(ask_stripes_library(&["check"], &requests), "");
    let wrong = requests.replace("zh-TW", "zh-Hant").replacen("[quantity]", "[count]", 1);
    let found = ask_stripes_library(&["check"], &wrong);
    assert_eq!(found, "POST /v1/checkout/sessions: line_items[0][count]=1\nPOST /v1/checkout/sessions: locale=zh-Hant");
}
