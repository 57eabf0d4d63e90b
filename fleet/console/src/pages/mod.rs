//! The pages, by their places in the menu.

pub mod account;
pub mod activity;
pub mod alerts;
pub mod audit;
pub mod cabinet;
pub mod channels;
pub mod claims;
pub mod collections;
pub mod fleet;
pub mod import;
pub mod notifications;
pub mod overview;
pub mod reports;
pub mod settings;
mod shared;
pub mod sign_in;
pub mod sites;
pub mod staff;
pub mod statements;
pub mod stock;
pub mod users;
pub mod webhooks;
