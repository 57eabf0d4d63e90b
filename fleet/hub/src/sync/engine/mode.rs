//! The part that a hub plays while one connection to the broker lasts.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HubMode {
    /// The hub cannot reach the broker.
    Disconnected,
    /// The hub stores its share of the ledger batches.
    Following,
    /// The hub also keeps the cabinets' state, and runs settings, commands, schedules and rollouts.
    Leading,
}
