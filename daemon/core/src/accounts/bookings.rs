//! The changes of money that no pulse brings: payments, collections, write-offs and another card's books.

use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::books::Inheritance;
use clawfleet_protocol::event::{Event, MoneyClass, Payment, Purchase};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};

use super::credit::purchase;
use crate::context::Context;
use crate::overview::Overview;
use crate::port::Done;

/// A coin that has fallen must be taken. A payment can still be refused, and it is if it could not be played.
pub fn take_payment(
    cx: &mut Context,
    overview: &Overview,
    amount: Amount,
    currency: Currency,
    payment: Payment,
) -> Result<(), Refusal> {
    let (pricing, credit) = (&cx.settings().pricing, &cx.books().credit());
    if let Some(fault) = cx.open_faults().next() {
        return Err(Refusal::new(RefusalCode::HasFault, format!("the cabinet has the fault {fault}")));
    }
    if overview.is_in_service {
        return Err(Refusal::new(RefusalCode::ServiceMode, "the cabinet is in service mode"));
    }
    if overview.door_blocks_homing {
        return Err(Refusal::new(RefusalCode::DoorOpen, "the cabinet's door is open"));
    }
    if pricing.free_play && !cx.is_monitor() {
        return Err(Refusal::new(RefusalCode::FreePlay, "the cabinet is on free play"));
    }
    if currency != pricing.currency {
        return Err(Refusal::new(
            RefusalCode::WrongCurrency,
            format!("the payment is in {currency}, but the cabinet takes {}", pricing.currency),
        ));
    }
    let purchase = purchase(credit, amount, pricing);
    // Nobody could add coins to it, because the board does not know of it.
    if cx.is_monitor() && purchase == Purchase::default() {
        let reason = format!("the payment buys no game at the price of {}", currency.format(pricing.price));
        return Err(Refusal::new(RefusalCode::BelowPrice, reason));
    }
    let games = credit.games().saturating_add(purchase.bought).saturating_add(purchase.bonus);
    if games > pricing.max_credits || credit.games() >= pricing.max_credits {
        return Err(Refusal::new(
            RefusalCode::TooManyCredits,
            format!("it would take the cabinet over its {} credits (pricing.max_credits)", pricing.max_credits),
        ));
    }
    let (input, class, payment) = (Input::Cashless.into(), MoneyClass::Cashless, Some(Box::new(payment)));
    cx.write(Event::Money { input, amount, currency, class, purchase, clicks: 0, payment });
    Ok(())
}

/// Buys games with the balance. It can be enough for a game after a price has fallen.
pub fn exchange_balance(cx: &mut Context) {
    let purchase = purchase(&cx.books().standing.credit, Amount::ZERO, &cx.settings().pricing);
    if purchase != Purchase::default() && !cx.is_monitor() {
        cx.write(Event::Exchange(purchase));
    }
}

pub fn collect(cx: &mut Context, author: String) -> Done {
    let (currency, totals) = (cx.settings().pricing.currency, cx.books().since_collection());
    cx.write(Event::Collection { author, currency, totals });
    Done::Collected { currency, totals }
}

pub fn reset_guarantee(cx: &mut Context, author: String, reason: String) -> Done {
    cx.write(Event::GuaranteeReset { author, paid: cx.books().standing.guarantee.paid, reason });
    Done::Applied
}

pub fn write_off(cx: &mut Context, author: String, reason: String) -> Done {
    let (credit, board) = (cx.books().standing.credit, &cx.books().board);
    let (games, balance) = (credit.games().saturating_add(board.owed), credit.balance + board.phone_balance);
    if games == 0 && balance.is_zero() {
        return Done::Unchanged;
    }
    cx.write(Event::WriteOff { author, games, amount: credit.paid_value + balance, reason });
    Done::Applied
}

/// Checks that this cabinet can take over the money in another card's books.
pub fn check_inheritance(cx: &Context, inheritance: &Inheritance) -> Result<(), String> {
    let (ours, theirs, standing) = (cx.settings().pricing.currency, inheritance.currency, &inheritance.standing);
    if ours != theirs && !(standing.credit.is_empty() && standing.guarantee.paid.is_zero()) {
        return Err(format!(
            "the old card's credit is in {theirs}, but the cabinet takes {ours}; set pricing.currency first"
        ));
    }
    if inheritance.takings.keys().any(|code| code.parse::<Currency>().is_err()) {
        return Err("takings must be given by currency code".to_owned());
    }
    Ok(())
}
