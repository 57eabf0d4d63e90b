//! Importing cabinets and sites from a spreadsheet, with a preview.

use axum::response::Response;
use clawfleet_hub::management::import::{
    self, Cause, Fault, FieldChange, Import, Imported, MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, Outcome, SkipReason,
    SkippedRow,
};
use clawfleet_hub::{Error, Result};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::settings::values::ValueFormatter;
use super::settings::warnings;
use crate::fields::Field;
use crate::format::{self, share};
use crate::layout::{Frame, Section};
use crate::outcome;
use crate::parts::{self, Column, Tone, badge, card, card_with, cell, hidden, notice, post, table};
use crate::request::UserRequest;
use crate::words::{self, Translated};

const MAX_ROWS_SHOWN: usize = 500;
const ENGLISH_HEADINGS: &str = "id,name,site,tags,prize,prize cost,currency,time zone,commission,rent";
const ENCODINGS: [&str; 5] = ["GBK", "Big5", "Shift_JIS", "EUC-KR", "windows-1252"];

fn frame(v: &UserRequest) -> Frame<'_> {
    Frame::new(v, Section::Cabinets, t!(v, "common-import-a-spreadsheet"))
}

fn headings(v: &UserRequest) -> Vec<String> {
    ENGLISH_HEADINGS.split(',').map(|english| heading(v, english)).collect()
}

fn heading(v: &UserRequest, english: &str) -> String {
    words::name(v.language, "column", &english.replace(' ', "-"))
}

pub fn template(v: &UserRequest) -> Result<Response> {
    parts::download("cabinets.csv", "text/csv; charset=utf-8", format!("\u{feff}{}\r\n", headings(v).join(",")))
}

/// The file that was uploaded, or the one that came back from its preview.
fn request(v: &UserRequest) -> Import {
    let encoding = v.form.given("encoding");
    match &v.upload {
        Some(file) => Import::new(file, encoding),
        None => Import::from_base64(v.form.text("file"), encoding),
    }
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let faults = if v.is_post() && (v.upload.is_some() || v.form.given("file").is_some()) {
        request(v).check_file()?
    } else {
        Vec::new()
    };
    frame(v).show(html! {
        @if !faults.is_empty() { div.card { ul.rows { @for fault in &faults { li { (explain(v, fault)) } } } } }
        div.card {
            form method="post" action="/import/preview" enctype="multipart/form-data" {
                (parts::tokens(v))
                div.field {
                    label for="file" { (t!(v, "import-xlsx-or-csv-file")) }
                    div.control { input #file type="file" name="file" accept=".xlsx,.csv,.tsv,.txt" required; }
                }
                div.actions { button.primary #preview { (t!(v, "common-preview")) } }
            }
        }
        (card_with(t!(v, "import-columns"), html! { a href="/import/template" { (t!(v, "import-download-blank-file")) } }, html! {
            p.badges { @for heading in headings(v) { (badge(Tone::Plain, heading)) } }
            p { (t!(v, "import-one-row-for-each")) }
        }))
    })
}

pub fn preview(v: &UserRequest) -> Result<Response> {
    let mut request = request(v);
    if !request.check_file()?.is_empty() {
        return Err(Error::invalid("file", message!("import-mend-in-file-and")));
    }
    let (file, is_encoding_given) = (request.file.clone(), request.encoding.is_some());
    let mut imported = v.dry_run(request)?;
    // Changes come first, since they replace something.
    imported.cabinets.sort_by_key(|cabinet| (cabinet.outcome != Outcome::Changed, cabinet.outcome));
    imported.sites.sort_by_key(|site| (site.outcome != Outcome::Changed, site.outcome));
    let (encoding, ignored) = (&imported.encoding, imported.ignored.join(", "));
    let encodings = [encoding.as_str()].into_iter().chain(ENCODINGS.into_iter().filter(|other| other != encoding));
    frame(v).subtitle(t!(v, "import-nothing-has-been-changed")).show(post(v, "/import", html! {
        div.stack {
            (hidden("file", &file))
            @if imported.is_guessed || is_encoding_given {
                div.card {
                    p { (t!(v, "import-file-not-unicode-if")) }
                    div.filters {
                        (Field::new(v, "encoding", t!(v, "import-encoding")).select(encodings.map(|name| (name, name.to_owned()))))
                        button formaction="/import/preview" { (t!(v, "import-read-it-again")) }
                    }
                }
            }
            @if !ignored.is_empty() { (notice(Tone::Warning, t!(v, "import-columns-left-out-ignored", ignored))) }
            @if !imported.other_sheets.is_empty() {
                @let sheets = imported.other_sheets.join(", ");
                (notice(Tone::Warning, t!(v, "import-sheets-left-out-sheets", sheets)))
            }
            @if !imported.skipped.is_empty() { (skipped(v, &imported.skipped)) }
            (warnings::unwinnable(v, &Vec::from_iter(imported.cabinets.iter().filter(|it| it.unwinnable).map(|it| it.id.clone()))))
            @if !imported.sites.is_empty() { (sites(v, &imported)) }
            @if !imported.cabinets.is_empty() { (cabinets(v, &imported)) }
            div.card.send {
                a href="/import" { (t!(v, "import-choose-another-file")) }
                button.primary #import { (t!(v, "import-import")) }
            }
        }
    }))
}

pub fn take(v: &UserRequest) -> Result<Response> {
    v.submit(request(v), |Imported { cabinets, sites, .. }| {
        let said = message!("import-imported-cabinets-cabinets-and", cabinets = cabinets.len(), sites = sites.len());
        outcome::Outcome::said(if cabinets.is_empty() { "/sites" } else { "/cabinets" }, said)
    })
}

fn skipped(v: &UserRequest, rows: &[SkippedRow]) -> Markup {
    let why = |reason| match reason {
        SkipReason::Title => t!(v, "import-above-the-headings"),
        SkipReason::Headings => t!(v, "import-repeats-the-headings"),
        SkipReason::Total => t!(v, "import-a-total"),
        SkipReason::Comment => t!(v, "import-a-comment"),
        SkipReason::Empty => t!(v, "import-no-cabinet-and-no"),
    };
    card(
        t!(v, "import-skipped-rows"),
        html! { ul.rows { @for SkippedRow { row, reason, text } in rows {
            li { div { b { (t!(v, "import-row-row", row)) } (text) } (badge(Tone::Plain, why(*reason))) }
        } } },
    )
}

/// The old and new values of a site or a cabinet that is not new.
fn changes(v: &UserRequest, outcome: Outcome, changes: &[FieldChange]) -> Markup {
    let or_dash = |text: &str| if text.is_empty() { "–".to_owned() } else { text.to_owned() };
    html! { @for FieldChange { field, old, new } in changes.iter().filter(|_| outcome == Outcome::Changed) {
        small { (heading(v, field)) ": " (or_dash(old)) " → " (or_dash(new)) }
    } }
}

fn tally(v: &UserRequest, name: String, outcomes: &[Outcome]) -> Markup {
    html! {
        (name) " "
        span.badges { @for run in outcomes.chunk_by(|one, next| one == next) { (badge(run[0].words().0, format!("{} {}", run[0].word(v.language), run.len()))) } }
        @if outcomes.len() > MAX_ROWS_SHOWN { " " small { (t!(v, "import-first-max-rows-shown", max_rows_shown = MAX_ROWS_SHOWN)) } }
    }
}

fn sites(v: &UserRequest, Imported { sites, .. }: &Imported) -> Markup {
    let columns = [t!(v, "common-site"), t!(v, "common-time-zone"), t!(v, "import-commission"), t!(v, "common-rent")];
    let rows = sites.iter().take(MAX_ROWS_SHOWN).map(|site| {
        [
            html! { b { (site.name) } " " (site.outcome.badge(v.language)) (changes(v, site.outcome, &site.changes)) },
            cell(format::zone(v, &site.time_zone)),
            cell(site.basis_points.map(|points| format!("{}%", share(points))).unwrap_or_default()),
            cell(site.rent.as_deref().unwrap_or_default()),
        ]
    });
    let outcomes: Vec<_> = sites.iter().map(|site| site.outcome).collect();
    card(tally(v, Section::Sites.name(v), &outcomes), table(columns.map(Column::text), rows))
}

fn cabinets(v: &UserRequest, Imported { cabinets, .. }: &Imported) -> Markup {
    let columns = [
        t!(v, "common-cabinet"),
        t!(v, "common-name"),
        t!(v, "common-site"),
        t!(v, "common-tags"),
        t!(v, "common-prize"),
    ];
    let mut formatter = ValueFormatter::new(v);
    let rows = cabinets.iter().take(MAX_ROWS_SHOWN).map(|cabinet| [
        html! { span.id { (cabinet.id) } " " (cabinet.outcome.badge(v.language)) (changes(v, cabinet.outcome, &cabinet.changes)) },
        cell(&cabinet.name),
        html! {
            (cabinet.site.as_deref().unwrap_or_default())
            @if cabinet.gets_settings { " " (badge(Tone::Warning, t!(v, "import-gets-sites-settings"))) }
            @if cabinet.outcome == Outcome::Changed && cabinet.gets_settings { (formatter.differences(&format!("cabinet:{}", cabinet.id), &cabinet.settings)) }
        },
        cell(cabinet.tags.join(", ")),
        html! { (cabinet.prize) @if let Some(cost) = &cabinet.prize_cost { small { (cost) } } },
    ]);
    let outcomes: Vec<_> = cabinets.iter().map(|cabinet| cabinet.outcome).collect();
    card(tally(v, Section::Cabinets.name(v), &outcomes), table(columns.map(Column::text), rows))
}

fn explain(v: &UserRequest, Fault { row, cause }: &Fault) -> Markup {
    let name = |column: &import::Column| column.label().text(v.language);
    let (column, text) = match cause {
        Cause::ColumnTwice(column) | Cause::Missing(column) | Cause::BadText(column) => (name(column), ""),
        Cause::BadNumber(column, text)
        | Cause::CellError(column, text)
        | Cause::UnsureNumber(column, text)
        | Cause::Contradicts { of: text, column, .. } => (name(column), text.as_str()),
        Cause::Encoding(text)
        | Cause::BadId(text)
        | Cause::BadZone(text)
        | Cause::BadCurrency(text)
        | Cause::UnsurePercent(text) => (String::new(), text.as_str()),
        _ => (String::new(), ""),
    };
    let (mib, rows, columns) = (MAX_FILE_BYTES >> 20, MAX_ROWS, MAX_COLUMNS);
    let said = match cause {
        Cause::TooLarge => t!(v, "import-file-has-over-mib", mib, rows),
        Cause::NotText => t!(v, "import-neither-text-nor-whole"),
        Cause::TooWide => t!(v, "import-has-over-columns-columns", columns),
        Cause::CellError(..) => t!(v, "import-column-text-which-spreadsheet", column, text),
        Cause::Encoding(_) => t!(v, "import-cannot-read-as-text", text),
        Cause::NoHeadings => t!(v, "import-has-no-headings-file"),
        Cause::NoRows => {
            t!(v, "import-has-no-cabinet-or")
        }
        Cause::ColumnTwice(_) => t!(v, "import-two-columns-both-mean", column),
        Cause::ExtraCells => t!(v, "import-has-more-cells-than"),
        Cause::OpenQuote => t!(v, "import-quote-never-closed"),
        Cause::Missing(_) => t!(v, "import-column-blank-so-rest", column),
        Cause::BadId(_) => t!(v, "import-text-cannot-cabinets-id", text),
        Cause::BadText(_) => t!(v, "import-column-too-long-or", column),
        Cause::BadZone(_) => t!(v, "import-there-no-time-zone", text),
        Cause::BadCurrency(_) => t!(v, "import-text-not-currency-write", text),
        Cause::BadNumber(..) => t!(v, "import-column-text-write-cost", column, text),
        Cause::UnsureNumber(..) => t!(v, "import-column-text-which-could", column, text),
        Cause::UnsurePercent(_) => t!(v, "import-commission-text-which-could", text),
        Cause::Contradicts { other, .. } => t!(v, "import-gives-text-another-column", text, column, other),
    };
    html! { div { @if let Some(row) = row { b { (t!(v, "import-row-row", row)) } } (said) } }
}
