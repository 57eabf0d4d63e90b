//! Alerts and a daily summary for each user, by email or in a chat.
//!
//! No message is queued. A subscription remembers the last change of an alert that it was told of, and each try writes
//! its message anew. So a message holds only what its user may see when it is sent, and all that has built up in the
//! quiet hours or in an outage arrives as one.
//!
//! - `service` names the services, and `channels` keeps the fleet's accounts with them.
//! - `subscriptions` keeps where each user is reached, and `choices` what they want and when.
//! - `digest` writes the message about alerts, and `summary` the daily one.
//! - `sender` sends what is due, through `email` or `chat`. `letter` has what they share.

mod channels;
mod chat;
mod choices;
mod digest;
mod email;
mod letter;
mod sender;
mod service;
mod subscriptions;
mod summary;

pub use channels::{Channel, ListChannels, RemoveChannel, SetChannel};
pub use choices::NotificationChoices;
pub use service::Service;
pub use subscriptions::{ListSubscriptions, RemoveSubscription, SetSubscription, Subscription, TestSubscription};
