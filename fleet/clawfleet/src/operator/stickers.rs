//! `sticker` and `notice`: what is printed and put on a cabinet.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clawfleet_console::printed;
use clawfleet_hub::Done;
use clawfleet_hub::players::{GetNotice, ListStickers, ReplaceSticker};
use clawfleet_hub::registry::target::Target;
use clawfleet_language::{Language, notice, t};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;

use super::Session;
use super::output::{note, say};

#[derive(Debug, clap::Args)]
pub struct Print {
    /// The language of the text: en, zh-Hans or zh-Hant [default: en]
    #[arg(long, value_name = "TAG")]
    language: Option<Language>,
    /// Write a page to this file, to print from a browser
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct StickerArgs {
    /// A cabinet; or for a sheet, fleet, site:NAME or tag:NAME
    target: Target,
    /// Give the cabinet a new address. Its old sticker stops working
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    print: Print,
}

pub fn sticker(StickerArgs { target, replace, print }: StickerArgs, session: &Session) -> Result<()> {
    let (is_one, language) = (matches!(target, Target::Cabinet(_)), print.language.unwrap_or_default());
    if replace && let Some(file) = print.html.as_ref().filter(|_| !session.is_dry) {
        // The old sticker must not stop working unless the new one can be written.
        let opened = File::options().append(true).create(true).open(file);
        opened.with_context(|| format!("cannot write {}", file.display()))?;
    }
    let mut stickers = match target {
        Target::Cabinet(id) if replace => vec![session.change(&ReplaceSticker { cabinet: id.to_string() })?],
        _ if replace => bail!("--replace takes one cabinet"),
        target => session.get(&ListStickers { target })?,
    };
    if replace && session.is_dry {
        return session.show(&Done {}, |_| session.say_done("replaced the sticker"));
    }
    if stickers.iter().any(|sticker| sticker.url.is_none()) {
        let url = &session.url;
        note(format!(
            "This uses {url}. If a phone cannot reach that, run `clawfleet preferences --public-url URL` first."
        ));
    }
    for sticker in &mut stickers {
        sticker.url.get_or_insert_with(|| format!("{}{}", session.url, sticker.path));
    }
    if let Some(file) = &print.html {
        write_page(file, &printed::stickers(&stickers, &session.url, language))?;
    }
    let draw = || {
        for sticker in stickers.iter().filter(|_| print.html.is_none()) {
            let url = sticker.url.as_deref().unwrap_or_default();
            let code = QrCode::new(url).context("the address is too long for a QR code")?.render::<Dense1x2>().build();
            code.lines().chain([&*t!(language, "stickers-scan-me"), &sticker.cabinet, url]).try_for_each(say)?;
        }
        Ok(())
    };
    match &stickers[..] {
        [sticker] if is_one => session.show(sticker, |_| draw()),
        _ => session.show(&stickers, |_| draw()),
    }
}

#[derive(Debug, clap::Args)]
pub struct NoticeArgs {
    cabinet: String,
    #[command(flatten)]
    print: Print,
}

pub fn notice(NoticeArgs { cabinet, print }: NoticeArgs, session: &Session) -> Result<()> {
    let notice = session.get(&GetNotice { cabinet })?.0;
    if let Some(file) = &print.html {
        write_page(file, &printed::notice(&notice, print.language.unwrap_or_default()))?;
    }
    session.show(&notice, |notice| match print.language {
        _ if print.html.is_some() => Ok(()),
        None => notice.to_string().lines().try_for_each(say),
        Some(language) => {
            say(t!(language, "player-machine", id = notice.cabinet))?;
            for section in notice::printed(notice, language) {
                ["", &section.heading].into_iter().try_for_each(say)?;
                section.lines.iter().try_for_each(|line| say(format!("  {line}")))?;
            }
            Ok(())
        }
    })
}

fn write_page(file: &Path, page: &str) -> Result<()> {
    std::fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
    note(format!("Wrote {}. Open it in a browser, and print it.", file.display()));
    Ok(())
}
