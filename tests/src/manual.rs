//! The pages in `docs/`, and their blocks of code.

use std::fs;
use std::path::PathBuf;

use crate::repository;

/// Every page, in every folder.
pub fn pages() -> Vec<PathBuf> {
    let (mut waiting, mut pages) = (vec![repository().join("docs")], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|ending| ending == "md") {
            pages.push(path);
        }
    }
    pages
}

/// The text of a page such as `operator/payout.md`.
pub fn page(name: &str) -> String {
    fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

/// Each block of code in some Markdown, with its language.
pub fn blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// The blocks of one language, with an empty line between them.
pub fn code(markdown: &str, language: &str) -> String {
    Vec::from_iter(blocks(markdown).filter(|block| block.0 == language).map(|block| block.1)).join("\n")
}
