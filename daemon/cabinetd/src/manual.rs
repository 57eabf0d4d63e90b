//! Shell completions and man pages, made from a program's own command line. `clawfleet` has the same two commands.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a script that completes these commands in your shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    ManPages { folder: PathBuf },
}

pub fn run(command: &Command, mut program: clap::Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::Completions { shell } => {
            // Into memory, since it panics if it cannot write.
            let (name, mut script) = (program.get_name().to_owned(), Vec::new());
            clap_complete::generate(*shell, &mut program, name, &mut script);
            Ok(out.write_all(&script)?)
        }
        Command::ManPages { folder } => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(program, folder))
            .with_context(|| format!("cannot write man pages into {}", folder.display())),
    }
}
