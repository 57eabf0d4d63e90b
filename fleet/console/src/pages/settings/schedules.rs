//! Settings for some hours of the week.

use axum::response::Response;
use clawfleet_hub::control::settings::Config;
use clawfleet_hub::control::settings::schedule::{ListSchedules, RemoveSchedule};
use clawfleet_hub::{Result, Role};
use maud::html;

use super::preview::DAYS;
use super::values::ValueFormatter;
use super::{frame, target_link};
use crate::parts::{self, Column, author, confirm, empty};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{Language, format, tr};

/// Days as they were given, such as `mon-fri,sunday`, in a language.
pub fn days(language: Language, given: &str) -> String {
    let day = |name: &str| {
        let place = DAYS.iter().position(|day| name.trim().to_lowercase().starts_with(day));
        place.map_or_else(|| name.to_owned(), |place| format::weekday(language, place).to_owned())
    };
    let spans = given.split(',').map(|span| span.split('-').map(day).collect::<Vec<_>>().join("–"));
    spans.collect::<Vec<_>>().join(language.pick([", ", "、", "、"]))
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let mut formatter = ValueFormatter::new(v);
    let columns = [
        Column::text(tr!(v, "Name", "名称", "名稱")),
        Column::wide(tr!(v, "Settings", "设置", "設定")),
        Column::text(tr!(v, "Hours", "时段", "時段")),
        Column::text(tr!(v, "For", "对象", "對象")),
        Column::text(tr!(v, "By", "操作人", "操作者")),
        Column::buttons(),
    ];
    let rows = v.run(ListSchedules {})?.into_iter().map(|schedule| [
        html! { b { (schedule.name) } },
        formatter.differences(&schedule.target.to_string(), &Config::default().differences(&schedule.settings)),
        html! { (schedule.hours.from) "–" (schedule.hours.until) small { (days(v.language, &schedule.hours.days)) } },
        target_link(v, &schedule.target.to_string()),
        author(&schedule.author),
        html! { @if v.is(Role::Manager) {
            (confirm(v, "/schedules/remove", &[("name", &schedule.name)], tr!(v, "Remove", "删除", "刪除"),
                tr!(v, "If its hours are running, they end at once.", "若正在生效，将立即结束。", "若正在生效，將立即結束。")))
        } },
    ]);
    let nothing = empty(
        tr!(v, "No schedules", "还没有定时设置", "尚無排程"),
        tr!(
            v,
            "A schedule holds settings for some hours of the week, such as a weekend price. Add one from the preview of a change.",
            "定时设置只在每周的特定时段生效，例如周末价。可在变更预览页添加。",
            "排程只在每週的特定時段生效，例如週末價。可在變更預覽頁新增。"
        ),
    );
    frame(v, "/schedules").show(parts::list(columns, rows, nothing))
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.run(RemoveSchedule { name: v.form.text("name") })?;
    go("/schedules?done")
}
