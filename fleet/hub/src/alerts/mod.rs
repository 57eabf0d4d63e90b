//! An alert is something that a person should know about a cabinet now. Each opens once, and clears by itself when its
//! cause has gone.
//!
//! - `alert` has the kinds. [`conditions`] finds lasting causes, within the thresholds of `rules`, and `events` handles
//!   single events. `usual_hours` stands in for opening hours that nobody has entered.
//! - [`wear`] finds the parts that need service.
//! - `requests` lists and acknowledges alerts, and `notes` keeps what people say about them.
//! - `changes` records their order, for the users who are notified.
//! - `webhooks` are the addresses that alerts go to, and `notices` is the queue that sends them.

mod alert;
pub(crate) mod changes;
pub mod conditions;
mod events;
mod notes;
pub(crate) mod notices;
mod requests;
mod rules;
mod usual_hours;
pub mod wear;
mod webhooks;

pub use alert::{Alert, AlertKind};
pub(crate) use events::{
    clear_all, clear_figures, credit_in_doubt, door_opened, open_once, payment_settled, update_failed, update_succeeded,
};
pub use notes::AlertNote;
pub use notices::{Notice, NoticeType};
pub use requests::{AcknowledgeAlert, AddAlertNote, ListAlerts};
pub use rules::{AlertRules, EditAlertRules, GetAlertRules};
pub use webhooks::{AddWebhook, ListWebhooks, RemoveWebhook, TestWebhook, Webhook, WebhookSecret};
