//! No program lists its hidden aliases or the console's routes. The source code suggests candidates for them, and a
//! candidate counts only if the real program accepts it.

use std::fs;

use clawfleet_tests::repository;

use crate::fixture::List;

/// The string literals that directly follow `before`, in the Rust files under these folders.
pub fn literals(folders: &[&str], before: &str) -> List {
    let mut paths: Vec<_> = folders.iter().map(|folder| repository().join(folder)).collect();
    let mut found = List::new();
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|file| file.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(path).unwrap();
            let start = format!("{before}\"");
            found.extend(text.split(&start).skip(1).filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
        }
    }
    found
}
