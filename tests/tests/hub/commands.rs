//! Commands and phone payments act once, or are proved not to have; and keys change under them.

use clawfleet_hub::accounting::payments::{GetPayment, MarkRefunded, PaymentState};
use clawfleet_hub::control::commands::{CommandState, GetCommand, ListCommands, ReviewCommand, SendCommand};
use clawfleet_hub::control::keys::{ListKeys, RetireKey, RotateKey};
use clawfleet_hub::control::payment_intake::NewPaymentSecret;
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_hub::webhook_signature::WebhookSignature;
use clawfleet_hub::{ErrorKind, Result};
use clawfleet_protocol::signature::FleetKey;
use clawfleet_protocol::topic::Channel;
use serde_json::json;

use crate::fleet::Fleet;
use crate::ingest::{back_up, restore};
use crate::settings::{prices, set};

on_both!(
    a_correction_takes_a_manager_and_a_restart_is_open_until_the_next_boot,
    a_credit_acts_once_through_lost_answers_new_links_and_a_repeated_request,
    a_command_is_never_sent_to_a_new_epoch_until_a_manager_says_so,
    a_payment_is_credited_once_even_after_the_hub_is_restored,
    a_payment_for_a_cabinet_that_cannot_take_it_is_refused_for_good,
    a_payment_that_names_a_former_id_goes_to_the_renamed_cabinet,
    a_refund_is_due_only_once_the_ledger_proves_it,
    a_webhook_needs_the_secret_and_the_time,
    a_cabinet_that_slept_through_two_rotations_catches_up,
);

fn state(fleet: &Fleet, number: i64) -> CommandState {
    fleet.ok::<GetCommand>(json!({"number": number})).command.state
}

fn given(fleet: &mut Fleet) -> u64 {
    fleet.cabinet("a").ledger.books().totals.remote_credits
}

fn a_credit_acts_once_through_lost_answers_new_links_and_a_repeated_request(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").loses = vec![Channel::Command];
    let request = json!({"cabinet": "a", "action": "credit", "plays": 3, "id": "ticket-9"});
    let number = fleet.ok::<SendCommand>(request.clone()).number;
    fleet.pass(10);
    fleet.cabinet("a").loses = vec![Channel::CommandResult, Channel::Ledger];
    for _ in 0..3 {
        fleet.connect("a");
        fleet.pass(300);
        assert_eq!(fleet.ok::<SendCommand>(request.clone()).number, number);
    }
    assert_eq!((given(&mut fleet), state(&fleet, number)), (3, CommandState::Cancelling));
    fleet.cabinet("a").loses = vec![Channel::CommandResult];
    fleet.connect("a");
    fleet.pass(5);
    assert_eq!((given(&mut fleet), state(&fleet, number), fleet.cabinet("a").distrusted), (3, CommandState::Done, 0));
    let other = json!({"cabinet": "a", "action": "credit", "plays": 4, "id": "ticket-9"});
    assert!(fleet.refused::<SendCommand>(other).contains("another command"));
    assert!(fleet.refused::<SendCommand>(json!({"cabinet": "a", "action": "credit"})).contains("plays is 0"));
    assert!(
        fleet.refused::<SendCommand>(json!({"cabinet": "a", "action": "restart", "plays": 1})).contains("only with")
    );
}

fn a_command_is_never_sent_to_a_new_epoch_until_a_manager_says_so(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").loses = vec![Channel::CommandResult, Channel::Ledger];
    let number = fleet.ok::<SendCommand>(json!({"cabinet": "a", "action": "credit", "plays": 3})).number;
    fleet.pass(5);
    fleet.add("a", "a");
    fleet.pass(1000);
    assert_eq!((given(&mut fleet), fleet.ok::<ListCommands>(json!({"state": "held"})).len()), (0, 1));
    fleet.ok::<ReviewCommand>(json!({"number": number, "verdict": "resend"}));
    fleet.pass(5);
    assert_eq!((given(&mut fleet), state(&fleet, number)), (3, CommandState::Done));
}

pub struct Provider(pub String);

impl Provider {
    pub fn new(fleet: &Fleet) -> Self {
        Self(fleet.ok::<NewPaymentSecret>(json!({})).secret)
    }

    pub fn post(&self, fleet: &Fleet, body: &str, age_s: i64) -> Result<PaymentState> {
        let timestamp = (fleet.now().time_ms / 1000 - age_s).to_string();
        let signature =
            format!("v1,AAAA {}", WebhookSignature::sign("msg_1", &timestamp, &self.0, body.as_bytes()).unwrap());
        let seal = WebhookSignature { id: "msg_1", timestamp: &timestamp, signature: &signature };
        fleet.hub.take_payment(seal, body.as_bytes()).map(|payment| payment.state)
    }

    pub fn pay(&self, fleet: &Fleet, id: &str) -> PaymentState {
        self.post(fleet, &json!({"id": id, "cabinet": "a", "amount": 250, "currency": "USD"}).to_string(), 0).unwrap()
    }
}

fn cashless(fleet: &mut Fleet) -> u64 {
    fleet.cabinet("a").ledger.books().totals.cashless.0
}

fn a_payment_is_credited_once_even_after_the_hub_is_restored(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let (provider, early) = (Provider::new(&fleet), back_up(&fleet));
    assert_eq!([provider.pay(&fleet, "p/1"), provider.pay(&fleet, "p/1")], [PaymentState::Pending; 2]);
    fleet.pass(5);
    assert_eq!(provider.pay(&fleet, "p/1"), PaymentState::Credited);
    let other = json!({"id": "p/1", "cabinet": "a", "amount": 900, "currency": "USD"}).to_string();
    assert_eq!(provider.post(&fleet, &other, 0).unwrap_err().kind, ErrorKind::Conflict);

    restore(&mut fleet, &early);
    fleet.pass(5);
    fleet.cabinet("a").disconnect();
    fleet.pass(5);
    assert_eq!((provider.pay(&fleet, "p/1"), cashless(&mut fleet)), (PaymentState::Credited, 250));
    assert_eq!(fleet.show("a").cabinet.totals.cashless.0, 250);
}

fn a_payment_for_a_cabinet_that_cannot_take_it_is_refused_for_good(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let provider = Provider::new(&fleet);
    let euros = json!({"id": "euros", "cabinet": "a", "amount": 100, "currency": "EUR"}).to_string();
    assert_eq!(provider.post(&fleet, &euros, 0), Ok(PaymentState::Refused));
    fleet.cabinet("a").report_faults(&["coil_timeout"]);
    fleet.settle();
    assert_eq!(provider.pay(&fleet, "faulted"), PaymentState::Refused);
    fleet.cabinet("a").report_faults(&[]);
    fleet.cabinet("a").disconnect();
    fleet.settle();
    assert_eq!(provider.pay(&fleet, "offline"), PaymentState::Refused);

    fleet.connect("a");
    fleet.pass(5);
    assert_eq!(provider.pay(&fleet, "offline"), PaymentState::Refused);
    fleet.pass(5);
    let reasons = ["euros", "faulted", "offline"].map(|id| fleet.ok::<GetPayment>(json!({"id": id})).reason);
    assert_eq!(reasons, ["a takes USD, not EUR", "a is out of service: coil_timeout", "a is offline"]);
    assert_eq!(cashless(&mut fleet), 0);
}

fn a_refund_is_due_only_once_the_ledger_proves_it(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let provider = Provider::new(&fleet);
    let ids = ["acted", "refused", "lost"];
    for (id, refuses, loses) in [
        (ids[0], None, Channel::CommandResult),
        (ids[1], Some("over the cap"), Channel::Telemetry),
        (ids[2], None, Channel::Command),
    ] {
        let cabinet = fleet.cabinet("a");
        (cabinet.refuses, cabinet.loses) = (refuses, vec![loses, Channel::Ledger]);
        provider.pay(&fleet, id);
        fleet.settle();
    }
    fleet.cabinet("a").disconnect();
    fleet.pass(3600);
    assert_eq!(ids.map(|id| provider.pay(&fleet, id)), [PaymentState::Pending; 3]);
    assert!(fleet.refused::<MarkRefunded>(json!({"id": "lost"})).contains("no refund is due"));

    fleet.cabinet("a").loses.clear();
    fleet.connect("a");
    fleet.pass(5);
    assert_eq!(
        ids.map(|id| provider.pay(&fleet, id)),
        [PaymentState::Credited, PaymentState::RefundDue, PaymentState::RefundDue]
    );
    let refunded = fleet.ok::<MarkRefunded>(json!({"id": "refused"}));
    assert_eq!(
        (refunded.state, refunded.reason.as_str(), cashless(&mut fleet)),
        (PaymentState::Refunded, "over the cap", 250)
    );

    // What a dead card did can never be proved.
    fleet.cabinet("a").loses = vec![Channel::CommandResult, Channel::Ledger];
    provider.pay(&fleet, "unknown");
    fleet.settle();
    fleet.add("a", "a");
    fleet.pass(3600);
    assert_eq!((provider.pay(&fleet, "unknown"), cashless(&mut fleet)), (PaymentState::Review, 0));
}

fn a_webhook_needs_the_secret_and_the_time(database: Option<String>) {
    // The example in the Standard Webhooks libraries' own tests.
    let example = WebhookSignature::sign(
        "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "1614265330",
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
        br#"{"test": 2432232314}"#,
    );
    assert_eq!(example.unwrap(), "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");

    let fleet = Fleet::new(database, &["a"]);
    let body = json!({"id": "1", "cabinet": "a", "amount": 100, "currency": "USD", "extra": true}).to_string();
    let kind = |provider: &Provider, body: &str, age_s| provider.post(&fleet, body, age_s).map_err(|error| error.kind);
    assert_eq!(kind(&Provider("whsec_".to_owned()), &body, 0), Err(ErrorKind::Unauthenticated));
    let (first, second) = (Provider::new(&fleet), Provider::new(&fleet));
    fleet.ok::<NewPaymentSecret>(json!({"keep_previous": true}));
    assert_eq!(
        [kind(&first, &body, 0), kind(&second, &body, 301), kind(&second, &body, -301)],
        [Err(ErrorKind::Unauthenticated); 3]
    );
    for (old, new) in [("100", "1.5"), ("100", "0"), ("100", "-1"), ("USD", "usx"), ("\"1\"", "\"\""), ("}", "")] {
        assert_eq!(kind(&second, &body.replace(old, new), 0), Err(ErrorKind::Invalid), "{new}");
    }
    assert_eq!(kind(&second, &body, 299), Ok(PaymentState::Pending));
}

fn a_cabinet_that_slept_through_two_rotations_catches_up(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "asleep", "stranger"]);
    let spare = FleetKey::from_seed([9; 32]).public();
    fleet.cabinet("a").keys.push(spare);
    fleet.cabinet("stranger").keys = vec![spare];
    fleet.cabinet("asleep").disconnect();
    for price in [200, 300] {
        fleet.settle();
        fleet.ok::<RotateKey>(json!({}));
        set(&mut fleet, "fleet", json!({"pricing.price": price}));
    }
    assert!(fleet.refused::<RetireKey>(json!({"number": 1})).contains("still trusted by 1 cabinet"));
    assert!(fleet.refused::<RetireKey>(json!({"number": 3})).contains("newest"));
    fleet.connect("asleep");
    fleet.pass(5);
    [1, 2].into_iter().for_each(|number| _ = fleet.ok::<RetireKey>(json!({"number": number})));

    let keys = fleet.ok::<ListKeys>(json!({}));
    assert_eq!(
        keys.iter().map(|key| (key.trusted_by, key.retired)).collect::<Vec<_>>(),
        [(2, false), (0, true), (0, true)]
    );
    assert_eq!(fleet.cabinet("a").keys, [keys[0].public_key.parse().unwrap(), spare]);
    set(&mut fleet, "fleet", json!({"pricing.price": 400}));
    assert_eq!(
        (prices(&fleet), fleet.show("stranger").cabinet.findings),
        (vec![400, 400, 100], vec![FindingKind::Untrusted])
    );
}

fn a_payment_that_names_a_former_id_goes_to_the_renamed_cabinet(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let provider = Provider::new(&fleet);
    provider.pay(&fleet, "before");
    fleet.pass(5);
    fleet.ok::<clawfleet_hub::registry::rename::RenameCabinet>(json!({"cabinet": "a", "new_id": "b"}));
    crate::copies::change_id(&mut fleet, "a", "b");
    fleet.pass(5);
    provider.pay(&fleet, "after");
    fleet.pass(5);
    assert_eq!(["before", "after"].map(|id| provider.pay(&fleet, id)), [PaymentState::Credited; 2]);
    assert_eq!(cashless(&mut fleet), 500);
}

fn a_correction_takes_a_manager_and_a_restart_is_open_until_the_next_boot(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let technician = clawfleet_hub::Actor { role: clawfleet_hub::Role::Technician, ..crate::fleet::admin() };
    for action in ["book_prize", "reset_guarantee"] {
        let refusal = fleet.ask::<SendCommand>(&technician, json!({"cabinet": "a", "action": action, "reason": "x"}));
        assert!(refusal.unwrap_err().message.contains("manager"));
    }
    let number = fleet.ok::<SendCommand>(json!({"cabinet": "a", "action": "restart"})).number;
    let standing = |fleet: &mut Fleet, seconds| {
        fleet.pass(seconds);
        let command = fleet.ok::<GetCommand>(json!({"number": number})).command;
        [command.is_checking, command.is_awaiting_boot()]
    };
    assert_eq!([standing(&mut fleet, 20), standing(&mut fleet, 3600)], [[true, true], [false, true]]);
    fleet.cabinet("a").write(serde_json::from_value(json!({"kind": "boot", "software": "0.2.0"})).unwrap());
    assert_eq!(standing(&mut fleet, 20), [false, false]);
}
