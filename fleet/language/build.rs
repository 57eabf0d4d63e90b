//! Lists the catalogues, so that a new language needs no change to the source.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=catalogues");
    let mut files = Vec::new();
    for file in fs::read_dir(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("catalogues"))? {
        let path = file?.path();
        if let Some(tag) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".ftl")) {
            files.push(format!("({tag:?}, include_str!({path:?})),"));
        }
    }
    files.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("catalogues.rs"), format!("&[{}]", files.concat()))?)
}
