//! The releases of the daemon that the hub holds, and installing one.

use axum::response::Response;
use clawfleet_hub::control::releases::ListReleases;
use clawfleet_hub::control::rollout::{Guards, InstallRelease, Installation};
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::release::Label;
use maud::{Markup, html};

use super::frame;
use crate::fields::Field;
use crate::form::narrow;
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, author, card, cell, empty, post, target_name};
use crate::request::UserRequest;
use crate::{format, words};

const PATH: &str = "/releases";

pub fn list(v: &UserRequest) -> Result<Response> {
    let releases = v.run(ListReleases {})?;
    let columns = [
        Column::text(t!(v, "field-release")),
        Column::number(t!(v, "common-cabinets")),
        Column::number(t!(v, "releases-download")),
        Column::text(t!(v, "releases-added")),
    ];
    let rows = releases.iter().map(|release| {
        [
            html! { b { (release.label) } small { (release.architecture) " · " (format!("{:.12}", release.hash)) } },
            cell(format::count(release.cabinets)),
            html! { (format::count(release.compressed_bytes.div_ceil(1000))) " kB" },
            html! { (format::moment(v, release.added_ms)) small { (author(v, &release.author)) } },
        ]
    });
    let nothing = empty(
        t!(v, "releases-none-yet"),
        html! { (t!(v, "releases-admin-adds")) " " code { "clawfleet release add" } },
    );
    let mut labels: Vec<_> = releases.iter().map(|release| release.label.clone()).chain([Label::package()]).collect();
    labels.dedup();
    frame(v, PATH).show(html! {
        @if v.is(Role::Manager) && !releases.is_empty() { (card(t!(v, "releases-install"), form(v, &labels)?)) }
        (live(v, parts::list(columns, rows, nothing)))
    })
}

fn form(v: &UserRequest, labels: &[Label]) -> Result<Markup> {
    let sites = v.run(ListSites {})?.into_iter().map(|site| Target::Site(site.name));
    let targets = sites
        .chain(v.manages_fleet().then_some(Target::Fleet))
        .map(|target| (target.to_string(), target_name(v, &target)));
    let targets = [(String::new(), t!(v, "releases-one-cabinet"))].into_iter().chain(targets);
    Ok(post(
        v,
        PATH,
        html! {
            p.hint { (t!(v, "releases-how-it-goes")) }
            div.fields {
                (Field::new(v, "release", t!(v, "field-release")).select(labels.iter().map(|label| (label.as_str(), words::release(v.language, label)))))
                (Field::new(v, "target", t!(v, "settings-for")).select(targets))
                (Field::new(v, "cabinet", t!(v, "common-cabinet-id")).hint(t!(v, "releases-only-for-one")).text())
                (Field::new(v, "note", t!(v, "field-note")).text())
            }
            div.actions { button.primary { (t!(v, "releases-install")) } }
        },
    ))
}

pub fn install(v: &UserRequest) -> Result<Response> {
    let target = match (v.form.given("target"), v.form.given("cabinet")) {
        (Some(_), Some(_)) => return Err(Error::invalid("cabinet", message!("releases-one-or-other"))),
        (Some(_), None) => v.target()?,
        (None, id) => {
            let id = narrow(&v.needed("cabinet", id)?);
            Target::Cabinet(id.parse().map_err(|_| Error::invalid("cabinet", message!("claim-id-unfit")))?)
        }
    };
    let release = v.needed("release", v.form.text("release").parse().ok())?;
    v.submit(InstallRelease { target, release, note: v.form.text("note"), guards: Guards::for_release() }, outcome)
}

fn outcome(Installation { rollout, left_out, .. }: Installation) -> Outcome {
    let to = rollout.map_or(PATH.to_owned(), |number| format!("/rollouts/{number}"));
    let count: u64 = left_out.iter().map(|group| group.count).sum();
    match left_out.into_iter().find_map(|group| group.cabinets.into_iter().next().zip(group.cause)) {
        Some((id, why)) => Outcome::said(to, message!("releases-left-out", count, id, why)),
        None if rollout.is_none() => Outcome::said(to, message!("releases-all-run-it")),
        None => Outcome::page(to),
    }
}
