//! A stand-in for a payment provider, with a page of its own. It takes no money, and says so.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Redirect, Response};
use axum::routing::get;
use clawfleet_console::standalone;
use clawfleet_hub::payment_provider::{
    Order, PaymentProvider, ProviderError, RefundState, Session, SessionPage, SessionState,
};
use clawfleet_language::t;
use clawfleet_protocol::money::{Amount, Currency};
use maud::html;

const PATH: &str = "/stand-in";
/// A demo that has had this many purchases takes no more.
const MAX_SESSIONS: usize = 10_000;

#[derive(Debug, Default)]
pub struct StandIn(Mutex<Vec<(Order, Session)>>);

impl StandIn {
    fn sessions(&self) -> MutexGuard<'_, Vec<(Order, Session)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the session with this id, which is also its payment's. Returns it with its order.
    fn update(&self, id: &str, change: impl FnOnce(&mut Session)) -> Option<(Order, Session)> {
        let mut sessions = self.sessions();
        let found = sessions.iter_mut().find(|(_, session)| session.id == id)?;
        change(&mut found.1);
        Some(found.clone())
    }

    pub fn routes(self: Arc<Self>) -> Router {
        Router::new().route(&format!("{PATH}/{{id}}"), get(page).post(pay)).with_state(self)
    }
}

async fn page(State(stand_in): State<Arc<StandIn>>, Path(id): Path<String>) -> Result<Response, StatusCode> {
    let (Order { description, language, amount, currency, back_url, .. }, _) =
        stand_in.update(&id, |_| {}).ok_or(StatusCode::NOT_FOUND)?;
    let title = t!(language, "demo-stand-in");
    let body = html! { main {
        h1 { (title) }
        p.note { (t!(language, "demo-stand-in-about")) }
        section { h2 { (description) } p { (currency.format(amount)) } }
        form method="post" { button #pretend { (t!(language, "demo-pretend-to-pay")) } }
        a href=(back_url) { (t!(language, "player-back")) }
    } };
    Ok(standalone::answer(standalone::document(language, &title, None, &body)))
}

async fn pay(State(stand_in): State<Arc<StandIn>>, Path(id): Path<String>) -> Result<Redirect, StatusCode> {
    let paid = stand_in.update(&id, |session| {
        if let SessionState::Open { .. } = session.state {
            session.state = SessionState::Paid { payment: id.clone(), refunded: Amount::ZERO };
        }
    });
    paid.map(|(order, _)| Redirect::to(&order.paid_url)).ok_or(StatusCode::NOT_FOUND)
}

fn unknown() -> ProviderError {
    ProviderError::Refused("the stand-in has no such session".to_owned())
}

impl PaymentProvider for StandIn {
    fn is_test(&self) -> bool {
        true
    }

    fn can_charge(&self, _: Amount, _: Currency) -> bool {
        self.sessions().len() < MAX_SESSIONS
    }

    fn open(&self, order: &Order) -> Result<Session, ProviderError> {
        let mut sessions = self.sessions();
        let id = format!("stand-in-{}", sessions.len() + 1);
        let (state, origin) = (SessionState::Open { url: format!("{PATH}/{id}") }, order.origin.clone());
        let session = Session { id, origin, state, amount: order.amount, currency: order.currency };
        sessions.push((order.clone(), session.clone()));
        Ok(session)
    }

    fn fetch(&self, session: &str) -> Result<Session, ProviderError> {
        self.update(session, |_| {}).map(|(_, session)| session).ok_or_else(unknown)
    }

    fn list(&self, _: i64, _: Option<&str>) -> Result<SessionPage, ProviderError> {
        Ok(SessionPage { sessions: self.sessions().iter().map(|(_, session)| session.clone()).collect(), next: None })
    }

    fn refund(&self, payment: &str, _: u32) -> Result<RefundState, ProviderError> {
        let refund =
            |it: &mut Session| it.state = SessionState::Paid { payment: payment.to_owned(), refunded: it.amount };
        self.update(payment, refund).map(|_| RefundState::Done).ok_or_else(unknown)
    }
}
