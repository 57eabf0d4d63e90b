//! Coins, rejected pulses and games with their grip, in one list, by which to settle a complaint.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::{GetTimeline, Moment, Timing};
use clawfleet_hub::registry::calendar;
use clawfleet_hub::time::MINUTE_MS;
use clawfleet_language::t;
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::live::live;
use crate::parts::{self, Tone, choices, empty, hidden, notice};
use crate::request::UserRequest;
use crate::{format, words};

const MOMENTS: u32 = 100;

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    // The whole of the minute that was asked for.
    let linked_minute = v.form.cursor::<i64>("at").map(|time| time.max(0) / MINUTE_MS * MINUTE_MS);
    let until_ms = page.time("until")?.or(linked_minute).map(|time| time.saturating_add(MINUTE_MS - 1));
    let until_ms = until_ms.filter(|_| v.form.given("before").is_none());
    let shown = linked_minute.map(|time| format::local(time, &page.zone).strftime("%Y-%m-%dT%H:%M").to_string());
    let (before, kinds) = (v.form.given("before"), v.form.given("kinds"));
    let timeline = v.run(GetTimeline { cabinet: v.id.clone(), before, until_ms, kinds, limit: Some(MOMENTS) })?;
    let date = |moment: &Moment| format::local(moment.time_ms, &page.zone).date();
    let has = |timing| timeline.moments.iter().any(|moment| moment.timing == timing);
    let kinds = [
        ("", t!(v, "cabinet-everything")),
        ("money,rejected,credit,start,end,prize,games,pulses_end", t!(v, "cabinet-coins-and-games")),
        ("rejected", t!(v, "cabinet-rejected-pulses")),
        ("fault,alert,cleared,tilt", t!(v, "cabinet-faults")),
        ("door,service,collection,settings,command", t!(v, "cabinet-service")),
    ];
    page.frame("/timeline").show(html! {
        form.filters {
            (Field::new(v, "until", t!(v, "cabinet-up-to")).value(shown.unwrap_or_default()).unit(page.offset()).typed("datetime-local"))
            (hidden("kinds", v.form.text("kinds")))
            button { (t!(v, "cabinet-go")) }
        }
        (choices(v, "kinds", kinds))
        @if has(Timing::Unsure) {
            (notice(Tone::Warning, t!(v, "cabinet-time-with-by-clock")))
        }
        @if has(Timing::Placed) {
            p.hint { (t!(v, "cabinet-time-with-was-worked")) }
        }
        (live(v, html! { div.card {
            @for day in timeline.moments.chunk_by(|one, next| date(one) == date(next)) {
                @if let Some(first) = day.first() { h2 {
                    (format::full_day(v.language, date(first))) " "
                    small { (calendar::offset_text(format::local(first.time_ms, &page.zone).offset())) }
                } }
                ol.timeline { @for moment in day { (line(v, &page, moment)) } }
            }
            @if timeline.moments.is_empty() { (empty(t!(v, "cabinet-no-entries"), t!(v, "cabinet-try-later-time-or"))) }
        }
        (parts::older(v, timeline.older.as_ref())) }))
    })
}

fn line(v: &UserRequest, page: &Page, moment: &Moment) -> Markup {
    let told = moment.event().map(|event| words::event(v.language, &event));
    let (tone, what, details) = told
        .map_or((Tone::Plain, words::quoted(v.language, &moment.text), Vec::new()), |line| {
            (line.tone, line.what, line.details)
        });
    let time = format::local(moment.time_ms, &page.zone);
    let mark = match moment.timing {
        Timing::Synced => "",
        Timing::Placed => "*",
        Timing::Unsure => "?",
    };
    html! {
        li.(tone.class()) {
            time datetime=(time.timestamp()) title={ "#" (moment.seq) } { (time.strftime("%H:%M:%S")) (mark) }
            i {}
            div {
                b { (what) } small { (details.join(" · ")) }
            }
        }
    }
}
