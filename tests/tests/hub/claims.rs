//! New cabinets that ask to join.

use clawfleet_hub::management::cabinets::RevokeCabinet;
use clawfleet_hub::management::claims::{
    AcceptClaim, AddClaimToken, ListClaimTokens, ListClaims, RejectClaim, RevokeClaimToken,
};
use clawfleet_hub::{Actor, Role};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::claim::{ClaimAnswer, ClaimRequest};
use serde_json::{Value, json};

use crate::fleet::{Fleet, admin};

on_both!(
    a_token_has_a_count_an_end_and_can_be_revoked,
    a_technician_accepts_by_the_code_and_only_at_their_own_sites,
    a_card_that_replaces_a_dead_one_gets_its_books_once,
    a_rejected_card_stays_out_while_its_token_lasts,
);

fn token(fleet: &Fleet, fields: Value) -> String {
    fleet.ok::<AddClaimToken>(fields).token
}

/// The code, the certificate, or why the Pi with this key is refused.
fn ask(fleet: &Fleet, token: &str, key: u8) -> String {
    match fleet.hub.take_claim(&ClaimRequest {
        token: token.to_owned(),
        key: Hex([key; 65]),
        model: "Pi\0 4".to_owned(),
    }) {
        Ok(ClaimAnswer::Waiting { code }) => code,
        Ok(ClaimAnswer::Accepted(membership)) => membership.certificate,
        Err(error) => error.message,
    }
}

fn a_token_has_a_count_an_end_and_can_be_revoked(database: Option<String>) {
    let mut fleet = Fleet::new(database, &[]);
    let (two, other) = (token(&fleet, json!({"cards": 2, "expires_s": 3600})), token(&fleet, json!({})));
    assert!(ask(&fleet, "cfclaim_guessed", 1).contains("does not know"));
    let [first, second, third] = [1, 2, 3].map(|key| ask(&fleet, &two, key));
    assert!(first.len() == 6 && first != second && third.contains("as many cards"), "{first} {second} {third}");
    fleet.pass(60);
    assert_eq!(ask(&fleet, &two, 1), first);

    fleet.ok::<RejectClaim>(json!({"number": fleet.ok::<ListClaims>(json!({}))[0].number}));
    assert!(ask(&fleet, &two, 2).contains("rejected"));
    let third = ask(&fleet, &two, 3);
    fleet.ok::<AcceptClaim>(json!({"code": first, "cabinet": "a"}));
    fleet.pass(3600);
    assert!(ask(&fleet, &two, 3).contains("expired"));
    for code in [&second, &third] {
        assert!(fleet.refused::<AcceptClaim>(json!({"code": code, "cabinet": "b"})).contains("no waiting Pi"));
    }
    assert_eq!(
        [ask(&fleet, &two, 1), ask(&fleet, &two, 1)],
        ["a 0"; 2],
        "an accepted Pi gets one certificate, however late"
    );

    // A card that is prepared again keeps its key, and so its code.
    assert_eq!(ask(&fleet, &other, 3), third);
    assert_eq!(Vec::from_iter(fleet.ok::<ListClaimTokens>(json!({})).iter().map(|token| token.used)), [1, 1]);
    fleet.ok::<RevokeClaimToken>(json!({"number": 2}));
    assert!(ask(&fleet, &other, 3).contains("revoked") && fleet.ok::<ListClaims>(json!({})).is_empty());
    fleet.ok::<RevokeCabinet>(json!({"cabinet": "a"}));
    assert!(ask(&fleet, &two, 1).contains("rejected"));
}

fn a_technician_accepts_by_the_code_and_only_at_their_own_sites(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["mine", "theirs"]);
    fleet.place("mine", "Mall", "UTC");
    fleet.place("theirs", "Pier", "UTC");
    let (token, technician) = (token(&fleet, json!({})), fleet.limited(Role::Technician, "Mall"));
    let code = ask(&fleet, &token, 1);
    assert_eq!(fleet.ask::<ListClaims>(&technician, json!({})).unwrap()[0].code, None);
    let accept = |fleet: &Fleet, by: &Actor, mut fields: Value| {
        fields["code"] = format!("{} {}", &code[..3], &code[3..]).into();
        fleet.ask::<AcceptClaim>(by, fields).map(|accepted| accepted.cabinet).unwrap_or_else(|error| error.message)
    };
    for (fields, cause) in [
        (json!({"cabinet": "new"}), "one of your sites"),
        (json!({"cabinet": "new", "site": "Pier"}), "no site"),
        (json!({"cabinet": "new one", "site": "Mall"}), "new one"),
        (json!({"cabinet": "new", "site": "Mall", "replace": true}), "no cabinet"),
        (json!({"cabinet": "theirs", "site": "Mall", "replace": true}), "in use"),
        (json!({"cabinet": "MINE", "replace": true}), "mine is online"),
    ] {
        let answer = accept(&fleet, &technician, fields);
        assert!(answer.contains(cause), "{answer}");
    }
    fleet.cabinet("mine").disconnect();
    fleet.pass(1);
    assert!(accept(&fleet, &technician, json!({"cabinet": "mine"})).contains("--replace"));
    assert_eq!(ask(&fleet, &token, 1), code, "nothing so far has let it in");

    let fields = json!({"cabinet": "new", "site": "mall", "name": "Bears"});
    assert_eq!([(); 2].map(|()| accept(&fleet, &technician, fields.clone())), ["new"; 2]);
    assert!(accept(&fleet, &technician, json!({"cabinet": "twin", "site": "Mall"})).contains("no waiting Pi"));
    assert!(accept(&fleet, &admin(), json!({"cabinet": "new", "site": "Pier"})).contains("at another site"));
    let cabinet = fleet.show("new").cabinet;
    assert_eq!(
        (cabinet.site.as_deref(), cabinet.name.as_str(), ask(&fleet, &token, 1).as_str()),
        (Some("Mall"), "Bears", "new 0")
    );
    let second = ask(&fleet, &token, 2);
    assert!(fleet.refused::<AcceptClaim>(json!({"code": second, "cabinet": "new"})).contains("has a card already"));
}

fn a_card_that_replaces_a_dead_one_gets_its_books_once(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.cabinet("a").pay(3);
    fleet.pass(60);
    fleet.cabinet("a").disconnect();
    fleet.pass(1);
    let token = token(&fleet, json!({}));
    // The first new card dies before it has fetched its certificate.
    for key in [1, 2] {
        let code = ask(&fleet, &token, key);
        assert!(fleet.ok::<AcceptClaim>(json!({"code": code, "cabinet": "a", "replace": true})).replaces_card);
    }
    assert!(ask(&fleet, &token, 1).contains("rejected"));
    assert_eq!(ask(&fleet, &token, 2), "a 0");
    fleet.add("a", "a");
    fleet.cabinet("a").pay(1);
    fleet.pass(10);
    fleet.restart_hub();
    fleet.pass(10);
    assert_eq!(fleet.cabinet("a").ledger.books().totals.cash.0, 400);
    let shown = fleet.show("a");
    assert_eq!((shown.cabinet.totals.cash.0, shown.open_findings), (400, vec![]));
}

fn a_rejected_card_stays_out_while_its_token_lasts(database: Option<String>) {
    let mut fleet = Fleet::new(database, &[]);
    let token = token(&fleet, json!({"expires_s": 30 * 86_400}));
    ask(&fleet, &token, 1);
    fleet.ok::<RejectClaim>(json!({"number": 1}));
    for refusal in ["rejected", "expired"] {
        fleet.pass(20 * 86_400);
        assert!(ask(&fleet, &token, 1).contains(refusal), "{refusal}");
    }
}
