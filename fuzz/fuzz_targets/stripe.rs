//! No header that a stranger can write passes for Stripe's signature, and any event is a session or nothing.

#![no_main]

use clawfleet_hub::payment_provider::stripe::Stripe;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (header, body) = text.split_once('\n').unwrap_or((text, ""));
    let stripe = Stripe::new(String::new(), String::new(), "whsec_unknown".to_owned());
    assert!(stripe.verify(header, body.as_bytes(), 1_800_000_000_000).is_err());
    let _ = serde_json::from_str(body).map(|event| Stripe::session_of_event(&event));
});
