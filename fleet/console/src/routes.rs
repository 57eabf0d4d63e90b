//! Every address of the console, with the roles that may use it. The operations check roles again.

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};

use clawfleet_hub::Access;
use clawfleet_hub::Role::{self, Admin, Collector, Manager, Owner, Technician, Viewer};
use clawfleet_hub::auth::users::LINK_PATH;

use crate::pages::cabinet::{
    adjustments, calibration, commissioning, details, log, meters, orders, ownership, sticker, summary, timeline, wear,
};
use crate::pages::settings::{changes, editor, preview, releases, rollouts, schedules};
use crate::pages::{
    account, activity, alerts, audit, channels, claims, collections, fleet, import, notifications, overview, owners,
    payments, prizes, reports, round, sign_in, sites, staff, statements, stock, terms, users, variances, visit,
    webhooks,
};
use crate::serve::{self, Handler, Page, PublicPage};
use crate::{Console, assets, layout, live, parts, player};

type Method = MethodRouter<Console>;

const EVERYBODY: Access = Access::EVERYBODY;

const fn or_owner(least: Role) -> Access {
    Access { least, also: &[Owner] }
}

const fn or_collector(least: Role) -> Access {
    Access { least, also: &[Collector] }
}

fn show_or(access: impl Into<Access>, run: Page, again: Option<Page>) -> Method {
    let access = access.into();
    get(move |State(console), request: Request| {
        serve::signed_in_page(console, request, Handler { access, run, again, signed_out: sign_in::session_ended })
    })
}

fn show(access: impl Into<Access>, page: Page) -> Method {
    show_or(access, page, None)
}

/// `again` is the page that has the form.
fn take(access: impl Into<Access>, run: Page, again: Page) -> Method {
    let access = access.into();
    post(move |State(console), request: Request| {
        serve::signed_in_page(
            console,
            request,
            Handler { access, run, again: Some(again), signed_out: sign_in::session_ended },
        )
    })
}

fn show_anyone(page: PublicPage) -> Method {
    get(move |State(console), request: Request| serve::public_page(console, request, page))
}

fn take_from_anyone(page: PublicPage) -> Method {
    post(move |State(console), request: Request| serve::public_page(console, request, page))
}

#[rustfmt::skip]
fn table() -> Vec<(&'static str, Method)> {
    vec![
        ("/assets/{name}", get(assets::serve)),
        ("/language", show_anyone(account::choose_language)),
        ("/sign-in", show_anyone(sign_in::page)),
        ("/sign-in", take_from_anyone(sign_in::with_password)),
        (LINK_PATH, show_anyone(sign_in::welcome)),
        (LINK_PATH, take_from_anyone(sign_in::use_link)),
        ("/sign-out", take(EVERYBODY, account::sign_out, account::page)),
        ("/account", show(EVERYBODY, account::page)),
        ("/account", take(EVERYBODY, account::change_password, account::page)),

        ("/", show(EVERYBODY, overview::page)),
        (live::FRAME_PATH, show(EVERYBODY, layout::frame_alone)),
        ("/best", show(or_owner(Viewer), overview::best)),
        ("/cabinets", show(or_owner(Viewer), fleet::page)),
        ("/cabinets/{id}", show(or_owner(Viewer), summary::page)),
        ("/cabinets/{id}/timeline", show(or_owner(Viewer), timeline::page)),
        ("/cabinets/{id}/cash", show(or_owner(Viewer), collections::tab)),
        ("/cabinets/{id}/cash", take(or_owner(Technician), collections::record, collections::tab)),
        ("/cabinets/{id}/cash/remove", take(Manager, collections::remove, collections::tab)),
        ("/cabinets/{id}/meters", show(or_owner(Viewer), meters::tab)),
        ("/cabinets/{id}/meters", take(Technician, meters::record, meters::tab)),
        ("/cabinets/{id}/meters/correct", take(Manager, meters::correct, meters::tab)),
        ("/cabinets/{id}/meters/withdraw", take(Manager, meters::withdraw, meters::tab)),
        ("/cabinets/{id}/prizes", show(or_owner(Viewer), stock::tab)),
        ("/cabinets/{id}/prizes", take(or_owner(Technician), stock::refill, stock::tab)),
        ("/cabinets/{id}/prizes/details", take(or_owner(Manager), stock::edit, stock::tab)),
        ("/cabinets/{id}/commands", show(or_owner(Viewer), orders::page)),
        ("/cabinets/{id}/commands", take(or_owner(Technician), orders::send, orders::page)),
        ("/cabinets/{id}/wear", show(Viewer, wear::page)),
        ("/cabinets/{id}/wear", take(Technician, wear::mark_serviced, wear::page)),
        ("/cabinets/{id}/log", show(Technician, log::page)),
        ("/cabinets/{id}/log", take(Technician, log::fetch, log::page)),
        ("/cabinets/{id}/setup", show(Technician, commissioning::page)),
        ("/cabinets/{id}/setup/watch", take(Technician, commissioning::watch, commissioning::page)),
        ("/cabinets/{id}/setup/move", take(Technician, commissioning::move_cabinet, commissioning::page)),
        ("/cabinets/{id}/setup/calibration", take(Technician, calibration::send, commissioning::page)),
        ("/cabinets/{id}/adjustments", show(or_owner(Viewer), adjustments::tab)),
        ("/cabinets/{id}/adjustments", take(Manager, adjustments::record, adjustments::tab)),
        ("/cabinets/{id}/adjustments/withdraw", take(Manager, adjustments::withdraw, adjustments::tab)),
        ("/cabinets/{id}/owner", take(Manager, ownership::change, details::page)),
        ("/cabinets/{id}/sticker", show(or_owner(Viewer), sticker::tab)),
        ("/cabinets/{id}/sticker", take(Manager, sticker::replace, sticker::tab)),
        ("/cabinets/{id}/notice", show(or_owner(Viewer), sticker::notice)),
        ("/stickers", show(or_owner(Viewer), sticker::sheet)),
        ("/cabinets/{id}/history", show(or_owner(Viewer), details::history)),
        ("/cabinets/{id}/details", show(or_owner(Viewer), details::page)),
        ("/cabinets/{id}/details", take(Manager, details::edit, details::page)),
        ("/cabinets/{id}/move", show_or(Manager, details::preview_move, Some(details::page))),
        ("/cabinets/{id}/eva-dts", show(Viewer, details::eva_dts)),
        ("/cabinets/{id}/replace", take(Manager, details::replace_card, details::page)),
        ("/cabinets/{id}/retire", take(Admin, details::retire, details::page)),
        ("/cabinets/{id}/revoke", take(Admin, details::revoke, details::page)),

        ("/claims", show(Technician, claims::page)),
        ("/claims", take(Technician, claims::accept, claims::page)),
        ("/claims/reject", take(Manager, claims::reject, claims::page)),
        ("/claims/revoke", take(Admin, claims::revoke_token, claims::page)),

        ("/alerts", show(EVERYBODY, alerts::page)),
        ("/alerts/{number}", show(Viewer, alerts::one)),
        ("/alerts/{number}", take(Technician, alerts::acknowledge, alerts::one)),
        ("/alerts/rules", show(Viewer, alerts::rules)),
        ("/alerts/rules", take(Manager, alerts::edit_rules, alerts::rules)),
        ("/alerts/notifications", show(EVERYBODY, notifications::page)),
        ("/alerts/notifications", take(EVERYBODY, notifications::save, notifications::page)),
        ("/alerts/notifications/test", take(EVERYBODY, notifications::test, notifications::page)),
        ("/alerts/notifications/remove", take(EVERYBODY, notifications::remove, notifications::page)),
        ("/alerts/channels", show(Admin, channels::page)),
        ("/alerts/channels", take(Admin, channels::save, channels::page)),
        ("/alerts/channels/remove", take(Admin, channels::remove, channels::page)),
        ("/alerts/webhooks", show(Admin, webhooks::page)),
        ("/alerts/webhooks", take(Admin, webhooks::add, webhooks::page)),
        ("/alerts/webhooks/test", take(Admin, webhooks::test, webhooks::page)),
        ("/alerts/webhooks/remove", take(Admin, webhooks::remove, webhooks::page)),

        ("/reports", show_or(or_owner(Viewer), reports::page, Some(reports::again))),
        ("/reports/csv", show_or(or_owner(Viewer), reports::csv, Some(reports::again))),
        ("/statements", show(or_owner(Viewer), statements::page)),
        ("/statements/csv", show(or_owner(Viewer), statements::csv)),
        ("/statements/xlsx", show(or_owner(Viewer), statements::xlsx)),
        ("/statements/close", take(Manager, statements::close, statements::page)),
        ("/statements/paid", take(Manager, statements::mark_paid, statements::page)),
        ("/owners", show(Viewer, owners::list)),
        ("/owners", take(Manager, owners::add, owners::list)),
        ("/owner", show(Manager, owners::page)),
        ("/owner", take(Manager, owners::edit, owners::page)),
        ("/round", show(or_collector(Viewer), round::page)),
        ("/visit", show(or_collector(Technician), visit::page)),
        ("/visit", take(or_collector(Technician), visit::save, visit::page)),
        ("/collections", show(or_owner(Viewer), collections::boxes)),
        ("/collections/history", show(or_owner(Viewer), collections::history)),
        ("/collections/variances", show_or(Manager, variances::page, Some(variances::again))),
        ("/stock", show(or_owner(Viewer), stock::page)),
        ("/stock/prizes", show(Viewer, prizes::page)),
        ("/stock/prizes", take(Manager, prizes::set, prizes::page)),
        ("/stock/prizes/assign", take(Manager, prizes::assign, prizes::page)),
        ("/stock/prizes/remove", take(Manager, prizes::remove, prizes::page)),

        ("/import", show(Manager, import::page)),
        ("/import", take(Manager, import::take, import::page)),
        ("/import/preview", take(Manager, import::preview, import::page)),
        ("/import/template", show(Manager, import::template)),
        ("/sites", show(Viewer, sites::list)),
        ("/sites", take(Manager, sites::add, sites::list)),
        ("/staff", show(Manager, staff::page)),
        ("/staff", take(Manager, staff::add, staff::page)),
        ("/staff/pin", take(Manager, staff::new_pin, staff::page)),
        ("/staff/remove", take(Manager, staff::remove, staff::page)),
        ("/site", show(Viewer, sites::page)),
        ("/site", take(Manager, sites::edit, sites::page)),
        ("/site/hours", take(Manager, sites::set_hours, sites::page)),
        ("/site/terms", take(Manager, terms::save, sites::page)),
        ("/site/remove", take(Manager, sites::remove, sites::page)),

        ("/settings", show_or(or_owner(Viewer), editor::page, Some(editor::choose_target))),
        ("/settings", take(or_owner(Technician), editor::page, editor::page)),
        ("/settings/preview", show_or(or_owner(Technician), preview::page, Some(editor::page))),
        ("/settings/preview", take(or_owner(Technician), preview::open, editor::page)),
        ("/settings/adopt", take(Technician, changes::adopt, changes::list)),
        ("/settings/push", take(Manager, changes::push, changes::list)),
        ("/changes", show(or_owner(Viewer), changes::list)),
        ("/changes", take(or_owner(Technician), preview::send, preview::again)),
        ("/changes/{number}", show(or_owner(Viewer), changes::page)),
        ("/changes/{number}/revert", take(Technician, changes::revert, changes::page)),
        ("/rollouts", show(Viewer, rollouts::list)),
        ("/rollouts", take(Manager, preview::roll_out, preview::again)),
        ("/rollouts/{number}", show(Viewer, rollouts::page)),
        ("/rollouts/{number}", take(Manager, rollouts::steer, rollouts::page)),
        ("/releases", show(Viewer, releases::list)),
        ("/releases", take(Manager, releases::install, releases::list)),
        ("/schedules", show(Viewer, schedules::list)),
        ("/schedules", take(Manager, preview::schedule, preview::again)),
        ("/schedules/remove", take(Manager, schedules::remove, schedules::list)),

        ("/commands", show(or_owner(Viewer), activity::commands)),
        ("/commands/{number}", take(Technician, activity::decide, activity::commands)),
        ("/commands/{number}/flight", show(Viewer, activity::flight)),
        ("/payments", show(or_owner(Viewer), payments::list)),
        ("/payments", take(Manager, payments::refund, payments::list)),
        ("/payments/check", show(Manager, payments::check)),
        ("/payments/check", take(Manager, payments::check_now, payments::check)),
        ("/payments/stripe", show(Admin, payments::stripe)),
        ("/payments/stripe", take(Admin, payments::set_stripe, payments::stripe)),
        ("/payments/stripe/remove", take(Admin, payments::remove_stripe, payments::stripe)),
        ("/findings", show(Viewer, activity::findings)),
        ("/findings/{number}", take(Manager, activity::dismiss, activity::findings)),
        ("/audit", show(Manager, audit::page)),

        ("/users", show(Admin, users::list)),
        ("/users", take(Admin, users::add, users::list)),
        ("/user", show(Admin, users::page)),
        ("/user", take(Admin, users::edit, users::page)),
        ("/user/link", take(Admin, users::link, users::page)),
        ("/user/remove", take(Admin, users::remove, users::page)),
        ("/tokens", show(Admin, users::tokens)),
        ("/tokens", take(Admin, users::add_token, users::tokens)),
        ("/tokens/revoke", take(Admin, users::revoke_token, users::tokens)),
        ("/fleet", show(Admin, users::fleet)),
        ("/fleet", take(Admin, users::edit_fleet, users::fleet)),
    ]
}

pub fn router(console: Console) -> Router {
    let pages = table().into_iter().fold(player::routes(), |router, (path, method)| router.route(path, method));
    let lost = show(EVERYBODY, |_| Err(parts::not_found()));
    let mut router = pages.fallback(lost.clone()).method_not_allowed_fallback(lost).with_state(console.clone());
    if let Some(panel) = &console.live_panel {
        let routes = Router::new().nest("/cabinets/{id}/panel", panel.routes());
        router = router
            .merge(routes.layer(middleware::from_fn_with_state(console.clone(), serve::guard_panel)).reset_fallback());
    }
    router
        .layer(DefaultBodyLimit::max(serve::MAX_IMPORT_BODY_BYTES))
        .layer(middleware::map_response(serve::add_headers))
}
