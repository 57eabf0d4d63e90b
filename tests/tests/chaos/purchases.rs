//! Players pay from the stickers while everything is killed, links are cut, and the provider fails.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clawfleet_hub::accounting::payments::{ListPayments, PaymentState};
use clawfleet_hub::control::commands::{Instruction, SendCommand};
use clawfleet_hub::http_client;
use clawfleet_hub::players::STRIPE_WEBHOOK;
use clawfleet_hub::request::operation::MAX_PAGE;
use clawfleet_tests::{Counts, Player, StripeFault, StripeStandIn, TIMEOUT, number, wait_for};
use fastrand::Rng;

use crate::rounds;
use crate::world::{StopOnDrop, World};

/// Returns whether the hub has taken it.
fn send(hub: &str, event: &str) -> bool {
    let signature = StripeStandIn::signature(event, jiff::Timestamp::now().as_millisecond());
    let request = http_client::agent(hub, TIMEOUT).post(format!("{hub}{STRIPE_WEBHOOK}"));
    request.header("stripe-signature", signature).send(event).is_ok_and(|answer| answer.status() == 200)
}

/// Makes `count` payments. Their webhooks are lost, repeated, late and out of order.
fn pay(count: u64, players: &[Player], stripe: &StripeStandIn, hub: &str, mut rng: Rng, is_stopped: &AtomicBool) {
    let (mut paid, mut pages, mut events) = (0, Vec::new(), Vec::new());
    while paid < count && !is_stopped.load(Relaxed) {
        if rng.u8(..10) == 0 {
            let faults = [
                StripeFault::LoseAnswer,
                StripeFault::Refuse(500, "api_error"),
                StripeFault::Refuse(429, "rate_limit"),
            ];
            stripe.account().faults = [rng.choice(faults).unwrap()].into();
        }
        pages.extend(rng.choice(players).unwrap().choose().filter(|page| page.starts_with(&stripe.url)));
        // A few players are on the provider's page at any time, so some of them pay a cabinet that has just failed.
        if pages.len() > 3 {
            let page = pages.remove(0);
            let steps =
                if rng.u8(..4) == 0 { &["completed_unpaid", "async_payment_succeeded"][..] } else { &["completed"] };
            for event in steps.iter().map(|step| stripe.finish(&page, step)) {
                events.extend(vec![event; rng.usize(..3)]);
            }
            paid += 1;
        }
        rng.shuffle(&mut events);
        events.drain(events.len().min(2)..).for_each(|event| _ = send(hub, &event));
        std::thread::sleep(Duration::from_millis(rng.u64(..100)));
    }
    pages.iter().for_each(|page| _ = stripe.finish(page, "expired"));
}

#[test]
fn each_payment_is_credited_once_or_refunded_once_or_held_because_its_card_died() {
    let (seed, _) = rounds("purchases").next().unwrap();
    let (count, mut world) = (number("CLAWFLEET_PAYMENTS").unwrap_or(100), World::new(seed, None));
    let office = &world.hubs[0].office;
    let (stripe, hub, client) = (office.take_payments(), office.url(), office.client());
    let players = Vec::from_iter(world.cabinets.iter().map(|cabinet| office.player(&cabinet.id)));

    let page = wait_for("an offer", || players[0].choose());
    let mut entries = world.replace_a_card(|| assert!(send(&hub, &stripe.finish(&page, "completed"))));
    let is_stopped = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let paying = scope.spawn(|| pay(count - 1, &players, &stripe, &hub, Rng::with_seed(seed), &is_stopped));
        let _stop = StopOnDrop(&is_stopped);
        while !paying.is_finished() {
            world.inject_failures(Duration::from_secs(4));
            world.cabinets.iter().for_each(|it| _ = client.run(&SendCommand::new(&it.id, Instruction::Clear)));
            std::thread::sleep(Duration::from_secs(1));
        }
    });
    stripe.account().faults.clear();
    let payments = wait_for("every payment to be settled", || {
        let payments = client.run(&ListPayments { limit: Some(MAX_PAGE), ..ListPayments::default() }).ok()?;
        let is_open = |state| matches!(state, PaymentState::Pending | PaymentState::RefundDue);
        (payments.len() as u64 == count && !payments.iter().any(|it| is_open(it.state))).then_some(payments)
    });

    entries.extend(world.cabinets.iter().flat_map(|cabinet| cabinet.site.entries()));
    let (account, mut counts) = (stripe.account(), Counts::new());
    for session in account.sessions.iter().filter(|session| session["payment_status"] == "paid") {
        let id = session["payment_intent"]["id"].as_str().unwrap();
        let credits = entries
            .iter()
            .filter(|it| it["kind"] == "money" && it["id"] == format!("pay:{id}"))
            .map(|it| &it["amount"]);
        let refunds = account.refunds.iter().filter(|it| it["payment_intent"] == id).map(|it| &it["amount"]);
        let (state, whole) = (payments.iter().find(|it| it.id == id).unwrap().state, vec![&session["amount_total"]]);
        let expected = match state {
            PaymentState::Credited => (whole, vec![]),
            PaymentState::Refunded => (vec![], whole),
            _ => (vec![], vec![]),
        };
        assert_eq!((credits.collect(), refunds.collect()), expected, "{id} is {state:?}");
        assert!(state != PaymentState::Review || session["metadata"]["epoch"] == entries[0]["epoch"], "{id} is held");
        *counts.entry(format!("{state:?}")).or_default() += 1;
    }
    println!("{counts:?}, after {:?}", world.failures);
    assert!(counts.values().sum::<u64>() == count && counts["Review"] > 0 && counts["Credited"] > 0);
}
