//! Importing cabinets and sites from a spreadsheet, with a preview.

use axum::response::Response;
use clawfleet_hub::management::import::{
    self, Cause, Fault, FieldChange, Import, Imported, MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, Outcome, SkipReason,
    SkippedRow,
};
use clawfleet_hub::{Error, Result};
use maud::{Markup, html};

use super::settings::values::ValueFormatter;
use super::settings::warnings;
use super::sites::share;
use crate::fields::Field;
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, Tone, badge, card, card_with, cell, hidden, notice, post, table};
use crate::request::UserRequest;
use crate::serve::go;
use crate::tr;
use crate::words::Translated;

const MAX_ROWS_SHOWN: usize = 500;
const ENGLISH_HEADINGS: &str = "id,name,site,tags,prize,prize cost,currency,time zone,commission,rent";
const ENCODINGS: [&str; 5] = ["GBK", "Big5", "Shift_JIS", "EUC-KR", "windows-1252"];

fn frame(v: &UserRequest) -> Frame<'_> {
    Frame::new(v, Section::Cabinets, tr!(v, "Import a spreadsheet", "导入表格", "匯入試算表"))
}

fn headings(v: &UserRequest) -> String {
    tr!(
        v,
        "{ENGLISH_HEADINGS}",
        "机台编号,名称,场地,标签,礼品,礼品成本,币种,时区,分成,租金",
        "機台編號,名稱,場地,標籤,獎品,獎品成本,幣別,時區,抽成,租金"
    )
}

pub fn template(v: &UserRequest) -> Result<Response> {
    parts::download("cabinets.csv", "text/csv; charset=utf-8", format!("\u{feff}{}\r\n", headings(v)))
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
    let faults = if v.is_post() { request(v).check_file()? } else { Vec::new() };
    frame(v).show(html! {
        @if !faults.is_empty() { div.card { ul.rows { @for fault in &faults { li { (explain(v, fault)) } } } } }
        div.card {
            form method="post" action="/import/preview" enctype="multipart/form-data" {
                (hidden("csrf", &v.csrf))
                div.field {
                    label for="file" { (tr!(v, "An .xlsx or CSV file", ".xlsx 或 CSV 文件", ".xlsx 或 CSV 檔案")) }
                    div.control { input #file type="file" name="file" accept=".xlsx,.csv,.tsv,.txt" required; }
                }
                div.actions { button.primary #preview { (tr!(v, "Preview", "预览", "預覽")) } }
            }
        }
        (card_with(tr!(v, "Columns", "表头", "欄位"), html! { a href="/import/template" { (tr!(v, "Download a blank file", "下载空白模板", "下載空白範本")) } }, html! {
            p.badges { @for heading in headings(v).split(',') { (badge(Tone::Plain, heading)) } }
            p { (tr!(v,
                "One row for each cabinet, or for a site alone. Only the id or the site is needed, in any order. A blank cell changes nothing, and nothing is ever removed.",
                "每行一台机台，或单独一个场地。只有机台编号或场地是必填的，列的顺序不限。空白单元格不做更改，导入也不会删除任何内容。",
                "每列一台機台，或單獨一個場地。只有機台編號或場地為必填，欄位順序不限。空白儲存格不做變更，匯入也不會刪除任何內容。")) }
        }))
    })
}

pub fn preview(v: &UserRequest) -> Result<Response> {
    let mut request = request(v);
    if !request.check_file()?.is_empty() {
        return Err(Error::invalid(
            "file",
            tr!(
                v,
                "Mend these in the file, and choose it again.",
                "请修正以下问题后重新上传。",
                "請修正下列問題後重新上傳。"
            ),
        ));
    }
    let (file, is_encoding_given) = (request.file.clone(), request.encoding.is_some());
    let mut imported = v.dry_run(request)?;
    // Changes come first, since they replace something.
    imported.cabinets.sort_by_key(|cabinet| (cabinet.outcome != Outcome::Changed, cabinet.outcome));
    imported.sites.sort_by_key(|site| (site.outcome != Outcome::Changed, site.outcome));
    let (encoding, ignored) = (&imported.encoding, imported.ignored.join(", "));
    let encodings = [encoding.as_str()].into_iter().chain(ENCODINGS.into_iter().filter(|other| other != encoding));
    frame(v).subtitle(tr!(v, "Nothing has been changed yet.", "尚未做任何更改。", "尚未做任何變更。")).show(post(v, "/import", html! {
        div.stack {
            (hidden("file", &file))
            @if imported.is_guessed || is_encoding_given {
                div.card {
                    p { (tr!(v, "This file is not Unicode. If its names look wrong, choose another encoding.", "此文件不是 Unicode 编码。如果名称显示为乱码，请改选其他编码。", "此檔案不是 Unicode 編碼。若名稱顯示為亂碼，請改選其他編碼。")) }
                    div.filters {
                        (Field::new(v, "encoding", tr!(v, "Encoding", "编码", "編碼")).select(encodings.map(|name| (name, name.to_owned()))))
                        button formaction="/import/preview" { (tr!(v, "Read it again", "重新读取", "重新讀取")) }
                    }
                }
            }
            @if !ignored.is_empty() { (notice(Tone::Warning, tr!(v, "These columns are left out: {ignored}", "以下列将被忽略：{ignored}", "下列欄位將被略過：{ignored}"))) }
            @if !imported.other_sheets.is_empty() {
                @let sheets = imported.other_sheets.join(", ");
                (notice(Tone::Warning, tr!(v, "These sheets are left out: {sheets}", "以下工作表将被忽略：{sheets}", "下列工作表將被略過：{sheets}")))
            }
            @if !imported.skipped.is_empty() { (skipped(v, &imported.skipped)) }
            (warnings::unwinnable(v, &Vec::from_iter(imported.cabinets.iter().filter(|it| it.unwinnable).map(|it| it.id.clone()))))
            @if !imported.sites.is_empty() { (sites(v, &imported)) }
            @if !imported.cabinets.is_empty() { (cabinets(v, &imported)) }
            div.card.send {
                a href="/import" { (tr!(v, "Choose another file", "重新选择文件", "重新選擇檔案")) }
                button.primary #import { (tr!(v, "Import", "导入", "匯入")) }
            }
        }
    }))
}

pub fn take(v: &UserRequest) -> Result<Response> {
    go(if v.run(request(v))?.cabinets.is_empty() { "/sites?done" } else { "/cabinets?done" })
}

#[rustfmt::skip]
fn skipped(v: &UserRequest, rows: &[SkippedRow]) -> Markup {
    let why = |reason| match reason {
        SkipReason::Title => tr!(v, "Above the headings", "位于表头上方", "位於標題列上方"),
        SkipReason::Headings => tr!(v, "Repeats the headings", "重复的表头", "重複的標題列"),
        SkipReason::Total => tr!(v, "A total", "合计行", "合計列"),
        SkipReason::Comment => tr!(v, "A comment", "注释", "註解"),
        SkipReason::Empty => tr!(v, "No cabinet and no site", "没有机台或场地", "沒有機台或場地"),
    };
    card(tr!(v, "Skipped rows", "跳过的行", "略過的列"), html! { ul.rows { @for SkippedRow { row, reason, text } in rows {
        li { div { b { (tr!(v, "Row {row}: ", "第 {row} 行：", "第 {row} 列：")) } (text) } (badge(Tone::Plain, why(*reason))) }
    } } })
}

/// The old and new values of a site or a cabinet that is not new.
fn changes(v: &UserRequest, outcome: Outcome, changes: &[FieldChange]) -> Markup {
    let name = |field: &str| {
        ENGLISH_HEADINGS
            .split(',')
            .zip(headings(v).split(','))
            .find(|(english, _)| *english == field)
            .map(|(_, name)| name.to_owned())
    };
    let or_dash = |text: &str| if text.is_empty() { "–".to_owned() } else { text.to_owned() };
    html! { @for FieldChange { field, old, new } in changes.iter().filter(|_| outcome == Outcome::Changed) {
        small { (name(field).unwrap_or_default()) ": " (or_dash(old)) " → " (or_dash(new)) }
    } }
}

fn tally(v: &UserRequest, name: String, outcomes: &[Outcome]) -> Markup {
    html! {
        (name) " "
        span.badges { @for run in outcomes.chunk_by(|one, next| one == next) { (badge(run[0].words().0, format!("{} {}", run[0].word(v.language), run.len()))) } }
        @if outcomes.len() > MAX_ROWS_SHOWN { " " small { (tr!(v, "The first {MAX_ROWS_SHOWN} are shown.", "仅显示前 {MAX_ROWS_SHOWN} 条。", "僅顯示前 {MAX_ROWS_SHOWN} 筆。")) } }
    }
}

fn sites(v: &UserRequest, Imported { sites, .. }: &Imported) -> Markup {
    let columns = [
        tr!(v, "Site", "场地", "場地"),
        tr!(v, "Time zone", "时区", "時區"),
        tr!(v, "Commission", "分成", "抽成"),
        tr!(v, "Rent", "租金", "租金"),
    ];
    let rows = sites.iter().take(MAX_ROWS_SHOWN).map(|site| {
        [
            html! { b { (site.name) } " " (site.outcome.badge(v.language)) (changes(v, site.outcome, &site.changes)) },
            cell(&site.time_zone),
            cell(site.basis_points.map(|points| format!("{}%", share(points))).unwrap_or_default()),
            cell(site.rent.as_deref().unwrap_or_default()),
        ]
    });
    let outcomes: Vec<_> = sites.iter().map(|site| site.outcome).collect();
    card(tally(v, Section::Sites.name(v), &outcomes), table(columns.map(Column::text), rows))
}

fn cabinets(v: &UserRequest, Imported { cabinets, .. }: &Imported) -> Markup {
    let columns = [
        tr!(v, "Cabinet", "机台", "機台"),
        tr!(v, "Name", "名称", "名稱"),
        tr!(v, "Site", "场地", "場地"),
        tr!(v, "Tags", "标签", "標籤"),
        tr!(v, "Prize", "礼品", "獎品"),
    ];
    let mut formatter = ValueFormatter::new(v);
    let rows = cabinets.iter().take(MAX_ROWS_SHOWN).map(|cabinet| [
        html! { span.id { (cabinet.id) } " " (cabinet.outcome.badge(v.language)) (changes(v, cabinet.outcome, &cabinet.changes)) },
        cell(&cabinet.name),
        html! {
            (cabinet.site.as_deref().unwrap_or_default())
            @if cabinet.gets_settings { " " (badge(Tone::Warning, tr!(v, "Gets this site's settings", "将应用此场地的设置", "將套用此場地的設定"))) }
            @if cabinet.outcome == Outcome::Changed && cabinet.gets_settings { (formatter.differences(&format!("cabinet:{}", cabinet.id), &cabinet.settings)) }
        },
        cell(cabinet.tags.join(", ")),
        html! { (cabinet.prize) @if let Some(cost) = &cabinet.prize_cost { small { (cost) } } },
    ]);
    let outcomes: Vec<_> = cabinets.iter().map(|cabinet| cabinet.outcome).collect();
    card(tally(v, Section::Cabinets.name(v), &outcomes), table(columns.map(Column::text), rows))
}

#[rustfmt::skip]
fn explain(v: &UserRequest, Fault { row, cause }: &Fault) -> Markup {
    let name = |column: &import::Column| headings(v).split(',').nth(*column as usize).unwrap_or_default().to_owned();
    let (column, text) = match cause {
        Cause::ColumnTwice(column) | Cause::Missing(column) | Cause::BadText(column) => (name(column), ""),
        Cause::BadNumber(column, text) | Cause::CellError(column, text) | Cause::UnsureNumber(column, text) | Cause::Contradicts { of: text, column, .. } => (name(column), text.as_str()),
        Cause::Encoding(text) | Cause::BadId(text) | Cause::BadZone(text) | Cause::BadCurrency(text) | Cause::UnsurePercent(text) => (String::new(), text.as_str()),
        _ => (String::new(), ""),
    };
    let (english, mib) = (cause.to_string().replace('`', ""), MAX_FILE_BYTES >> 20);
    let said = match cause {
        Cause::TooLarge => tr!(v, "{english}", "文件超过 {mib} MiB 或 {MAX_ROWS} 行，请拆分", "檔案超過 {mib} MiB 或 {MAX_ROWS} 列，請分割"),
        Cause::NotText => tr!(v, "{english}", "这不是文本文件，也不是完整的 .xlsx 工作簿，请另存为 .xlsx 或 CSV", "這不是文字檔，也不是完整的 .xlsx 活頁簿，請另存為 .xlsx 或 CSV"),
        Cause::TooWide => tr!(v, "{english}", "超过 {MAX_COLUMNS} 列，请删除不需要的列", "超過 {MAX_COLUMNS} 欄，請刪除不需要的欄"),
        Cause::CellError(..) => tr!(v, "{english}", "{column}为“{text}”，这是表格软件代替原值写入的；请修正该单元格，或将其设为文本格式", "{column}為「{text}」，這是試算表取代原值寫入的；請修正該儲存格，或將其設為文字格式"),
        Cause::Encoding(_) => tr!(v, "{english}", "无法按 {text} 读取，请另存为 CSV UTF-8", "無法以 {text} 讀取，請另存為 CSV UTF-8"),
        Cause::NoHeadings => tr!(v, "{english}", "找不到表头，文件须有“机台编号”或“场地”列", "找不到標題列，檔案須有「機台編號」或「場地」欄"),
        Cause::NoRows => tr!(v, "{english}", "表头下方没有机台或场地", "標題列下方沒有機台或場地"),
        Cause::ColumnTwice(_) => tr!(v, "{english}", "有两列都表示“{column}”，请删除或改名其中一列", "有兩欄都表示「{column}」，請刪除或重新命名其中一欄"),
        Cause::ExtraCells => tr!(v, "{english}", "单元格比表头多；含分隔符的内容请加引号", "儲存格比標題多；含分隔符號的內容請加上引號"),
        Cause::OpenQuote => tr!(v, "{english}", "引号没有闭合", "引號沒有成對"),
        Cause::Missing(_) => tr!(v, "{english}", "“{column}”为空，其余内容无处归属", "「{column}」是空的，其餘內容無從歸屬"),
        Cause::BadId(_) => tr!(v, "{english}", "“{text}”不能作为机台编号；最多 64 个英文字母、数字或 - _ .", "「{text}」不能作為機台編號；最多 64 個英文字母、數字或 - _ ."),
        Cause::BadText(_) => tr!(v, "{english}", "“{column}”过长，或含有无法显示的字符", "「{column}」過長，或含有無法顯示的字元"),
        Cause::BadZone(_) => tr!(v, "{english}", "没有时区“{text}”，请写成 Asia/Shanghai 这样的名称", "沒有時區「{text}」，請寫成 Asia/Taipei 這樣的名稱"),
        Cause::BadCurrency(_) => tr!(v, "{english}", "“{text}”不是币种，请写成 CNY 这样的代码", "「{text}」不是幣別，請寫成 TWD 這樣的代碼"),
        Cause::BadNumber(..) => tr!(v, "{english}", "{column}为“{text}”；成本和租金请写成 12.5 这样的金额，分成请写成 0 到 100 的百分数", "{column}為「{text}」；成本和租金請寫成 12.5 這樣的金額，抽成請寫成 0 到 100 的百分比"),
        Cause::UnsureNumber(..) => tr!(v, "{english}", "{column}为“{text}”，分不清是小数还是千位；请写两位小数或不写小数", "{column}為「{text}」，分不清是小數還是千分位；請寫兩位小數或不寫小數"),
        Cause::UnsurePercent(_) => tr!(v, "{english}", "分成为“{text}”，分不清是比例还是百分数；请加上 %", "抽成為「{text}」，分不清是比例還是百分比；請加上 %"),
        Cause::Contradicts { other, .. } => tr!(v, "{english}", "“{text}”的{column}与第 {other} 行不一致", "「{text}」的{column}與第 {other} 列不一致"),
    };
    html! { div { @if let Some(row) = row { b { (tr!(v, "Row {row}: ", "第 {row} 行：", "第 {row} 列：")) } } (said) } }
}
