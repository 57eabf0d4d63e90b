//! The tables of settings and of faults in `docs/` are made from the code. `UPDATE_DOCS=1` writes them again.

#![allow(clippy::unwrap_used)]

use clawfleet_plugin::schema::Kind;
use clawfleet_protocol::settings::{Key, Settings, Shape, keys};
use clawfleet_protocol::trouble::{Clearing, Severity, Trouble};

const MARKER: &str = "<!-- The rest of this page is generated: UPDATE_DOCS=1 cargo test -p clawfleet-protocol -->\n";

fn check(page: &str, generated: &str) {
    let path = format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(&path).unwrap();
    let (written, found) = text.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, format!("{written}{MARKER}{generated}")).unwrap();
    } else {
        assert_eq!(found, generated, "docs/{page} is out of date");
    }
}

fn row(key: &Key) -> String {
    let default = Settings::default().get(&key.name).map_or("unset".to_owned(), |value| format!("`{value}`"));
    let range = match &key.shape {
        Shape::Simple(Kind::Integer { min, max }) => format!("{min}–{max}"),
        Shape::Simple(Kind::Number { min, max, .. }) => format!("{min}–{max}"),
        Shape::Simple(Kind::Amount { min, .. }) => format!("amount, from {min}"),
        _ => key.allowed(),
    };
    let marks = [(key.guarded, "PIN"), (key.calibration, "calibration"), (key.ceiling, "ceiling")]
        .map(|(on, mark)| on.then_some(mark));
    let marks = marks.into_iter().flatten().collect::<Vec<_>>().join(", ");
    format!("| `{}` | {default} | {range} | {} | {marks} |\n", key.name.replace("coin1", "<input>"), key.help)
}

#[test]
fn the_settings_page_has_every_key() {
    let is_repeat = |key: &&Key| key.is_under("money") && !key.is_under("money.coin1");
    let rows: String = keys().iter().filter(|key| !is_repeat(key)).map(row).collect();
    check("reference/settings.md", &format!("\n| Key | Default | Range | Meaning | |\n|---|---|---|---|---|\n{rows}"));
}

#[test]
fn the_faults_page_has_every_fault_and_alert() {
    let mut page = String::new();
    for (severity, heading) in [
        (Severity::Halt, "Faults that stop everything at once"),
        (Severity::Close, "Faults that let the game under way finish"),
        (Severity::Alert, "Alerts"),
    ] {
        page += &format!("\n## {heading}\n\n| Number | Name | Likely causes | Clears |\n|---|---|---|---|\n");
        for trouble in Trouble::ALL.iter().filter(|trouble| trouble.severity() == severity) {
            let clears = match trouble.clearing() {
                Clearing::ByHand => "by hand".to_owned(),
                Clearing::WhileLive(condition) => format!("when {condition}"),
                Clearing::Until(condition) => format!("when {condition}, or by hand"),
            };
            page += &format!("| {} | `{trouble}` | {} | {clears} |\n", trouble.number(), trouble.causes());
        }
    }
    check("reference/faults.md", &page);
}
