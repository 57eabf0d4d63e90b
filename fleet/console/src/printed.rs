//! What is printed for a cabinet: its sticker, and its notice. The command line writes the same pages to files.

use clawfleet_hub::players::Sticker;
use clawfleet_language::{Language, notice, t};
use clawfleet_protocol::notice::Notice;
use maud::{Markup, PreEscaped, html};
use qrcode::QrCode;
use qrcode::render::svg;

use crate::standalone::{document, lines};

/// An address as a QR code. An address is far shorter than the most that a code holds.
pub(crate) fn qr_code(url: &str) -> Markup {
    let image =
        QrCode::new(url).map(|code| code.render::<svg::Color>().module_dimensions(4, 4).build()).unwrap_or_default();
    PreEscaped(image.find("<svg").map(|start| image[start..].to_owned()).unwrap_or_default())
}

/// A sheet of stickers, each 60 mm wide. One that has no `url` gets `hub_url` and its path.
pub fn stickers(stickers: &[Sticker], hub_url: &str, language: Language) -> String {
    let body = html! {
        @if stickers.iter().any(|sticker| sticker.url.is_none()) { p.note { (t!(language, "stickers-no-public-address", url = hub_url)) } }
        main.sheet { @for Sticker { cabinet, site, path, url, .. } in stickers {
            div.sticker {
                b { (t!(language, "stickers-scan-me")) }
                (qr_code(&url.clone().unwrap_or_else(|| format!("{hub_url}{path}"))))
                small { (cabinet) @if let Some(site) = site { " · " (site) } }
            }
        } }
    };
    document(language, &t!(language, "stickers-stickers"), None, &body)
}

pub fn notice(notice: &Notice, language: Language) -> String {
    let (title, mut sections) =
        (t!(language, "player-machine", id = notice.cabinet), notice::printed(notice, language));
    let for_inspector = sections.pop();
    let body = html! { main {
        h1 { (title) }
        @for section in &sections { section { (lines(section)) } }
        @if let Some(section) = &for_inspector { section.inspector { (lines(section)) } }
    } };
    document(language, &title, None, &body)
}
