//! Coins, rejected pulses and games with their grip, in one list, by which to settle a complaint.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::{GetTimeline, Moment, Timing};
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::parts::{self, Tone, choices, empty, hidden, notice};
use crate::request::UserRequest;
use crate::{format, tr, words};

const MOMENTS: u32 = 100;

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    // The whole of the minute that was asked for.
    let until_ms = page.time("until")?.map(|time| time + 59_999).filter(|_| v.form.given("before").is_none());
    let (before, kinds) = (v.form.given("before"), v.form.given("kinds"));
    let timeline = v.run(GetTimeline { cabinet: v.id.clone(), before, until_ms, kinds, limit: Some(MOMENTS) })?;
    let date = |moment: &Moment| format::local(moment.time_ms, &page.zone).date();
    let has = |timing| timeline.moments.iter().any(|moment| moment.timing == timing);
    let kinds = [
        ("", tr!(v, "Everything", "全部", "全部")),
        ("money,rejected,credit,start,end,prize", tr!(v, "Coins and games", "投币与游戏", "投幣與遊戲")),
        ("rejected", tr!(v, "Rejected pulses", "无效脉冲", "無效脈衝")),
        ("fault,alert,cleared,tilt", tr!(v, "Faults", "故障", "故障")),
        ("door,service,collection,settings,command", tr!(v, "Service", "维护", "維修")),
    ];
    page.frame("/timeline").show(html! {
        form.filters {
            (Field::new(v, "until", format!("{} ({})", tr!(v, "Up to", "截至", "截至"), timeline.time_zone)).typed("datetime-local"))
            (hidden("kinds", v.form.text("kinds")))
            button { (tr!(v, "Go", "跳转", "前往")) }
        }
        (choices(v, "kinds", kinds))
        @if has(Timing::Unsure) {
            (notice(Tone::Warning, tr!(v, "A time with a ? is by a clock that was not synced.", "带 ? 的时间来自未同步的时钟。", "標有 ? 的時間來自未同步的時鐘。")))
        }
        @if has(Timing::Placed) {
            p.hint { (tr!(v, "A time with a * was worked out once the clock had synced.", "带 * 的时间是时钟同步后推算的。", "標有 * 的時間是時鐘同步後推算的。")) }
        }
        div.card {
            @for day in timeline.moments.chunk_by(|one, next| date(one) == date(next)) {
                @if let Some(first) = day.first() { h2 { (format::full_day(v.language, date(first))) } }
                ol.timeline { @for moment in day { (line(v, &page, moment)) } }
            }
            @if timeline.moments.is_empty() { (empty(tr!(v, "No entries", "没有记录", "沒有紀錄"), tr!(v, "Try a later time, or another kind.", "请选择更晚的时间，或其他类型。", "請選擇較晚的時間，或其他類型。"))) }
        }
        (parts::older(v, timeline.older.as_ref()))
    })
}

fn line(v: &UserRequest, page: &Page, moment: &Moment) -> Markup {
    let told = moment.event().map(|event| words::event(v.language, &event));
    let (tone, what, details) =
        told.map_or((Tone::Plain, moment.text.clone(), Vec::new()), |line| (line.tone, line.what, line.details));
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
