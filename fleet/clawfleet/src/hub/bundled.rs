//! The bundled policies, so that the hub can refuse a bad parameter before any cabinet has to.

use clawfleet_host::Policies;
use clawfleet_hub::request::hub::Bundled;
use clawfleet_protocol::schema::Field;
use clawfleet_protocol::settings::Settings;

#[derive(Debug)]
pub struct Linked;

impl Bundled for Linked {
    fn policies(&self) -> Vec<(String, Vec<Field>)> {
        let listings = clawfleet_host::Catalog::default().list().into_iter();
        listings.filter_map(|listing| Some((listing.name, listing.about.ok()?.fields))).collect()
    }

    fn check(&self, settings: &Settings) -> Result<(), String> {
        let mut policies = Policies::in_process();
        if !policies.names().contains(&settings.payout.policy) {
            return Ok(());
        }
        policies.prepare(&settings.payout, settings.pricing.price).map(drop)
    }
}
