//! Commands, aliases, flags, possible values and environment variables, from `--help`.

use std::process::Command;

use clawfleet_tests::built;

use crate::fixture::{self, List};
use crate::source;

/// `None` if the program does not accept these words.
fn help(words: &str) -> Option<String> {
    let mut words = words.split(' ');
    let mut command = Command::new(built(words.next().unwrap()));
    let output = command.env_clear().args(words).arg("--help").output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// The items of each section of a help page, such as one flag, with all the lines of each.
fn items(page: &str) -> Vec<(&str, String)> {
    let (mut items, mut heading): (Vec<(&str, String)>, _) = (Vec::new(), "");
    for line in page.lines().skip_while(|line| !line.starts_with("Usage:")).filter(|line| !line.trim().is_empty()) {
        match (line.len() - line.trim_start().len(), items.last_mut()) {
            (0, _) => heading = line,
            _ if heading.starts_with("Usage:") || heading.starts_with("Example") => {}
            (2 | 6, _) => items.push((heading, line.trim().to_owned())),
            (_, Some((_, text))) => *text += &format!("\n{}", line.trim()),
            _ => {}
        }
    }
    items
}

/// The list in a note such as `[env: NAME]`.
fn note<'a>(text: &'a str, label: &str) -> Vec<&'a str> {
    let list = text.split_once(&format!("[{label}: ")).and_then(|(_, rest)| rest.split_once(']'));
    list.map_or(Vec::new(), |(list, _)| list.split(", ").map(|item| item.trim_end_matches('=')).collect())
}

/// Adds what follows from one flag's or argument's text.
fn describe(name: &str, text: &str, list: &mut List) {
    let explained = text.split_once("Possible values:").map_or("", |(_, rest)| rest).lines();
    let explained = explained.filter_map(|line| line.strip_prefix("- ")?.split(':').next());
    list.insert(name.to_owned());
    list.extend(explained.chain(note(text, "possible values")).map(|value| format!("{name} value {value}")));
    list.extend(note(text, "env").iter().map(|variable| format!("{name} env {variable}")));
}

struct Aliases {
    commands: List,
    flags: List,
}

fn walk(command: &str, aliases: &Aliases, list: &mut List) {
    let page = help(command).unwrap_or_else(|| panic!("`{command} --help` failed"));
    let (mut subcommands, mut arguments) = (Vec::new(), 0);
    list.insert(command.to_owned());
    for (heading, text) in items(&page) {
        let names = text.lines().next().unwrap().split("  ").next().unwrap();
        if names.starts_with('-') {
            for flag in names.split([' ', ',']).filter(|word| word.starts_with('-')) {
                describe(&format!("{command} {}", flag.trim_end_matches('.')), &text, list);
            }
        } else if heading == "Arguments:" || names.starts_with(['<', '[']) {
            arguments += 1;
            describe(&format!("{command} argument {arguments}"), &text, list);
        } else if names != "help" {
            subcommands.push(format!("{command} {names}"));
        }
    }
    list.extend(aliases.flags.iter().map(|flag| format!("{command} --{flag}")).filter(|words| help(words).is_some()));
    if !subcommands.is_empty() {
        let pages: Vec<_> = subcommands.iter().map(|subcommand| help(subcommand)).collect();
        for alias in aliases.commands.iter().map(|alias| format!("{command} {alias}")) {
            // An alias shows the page of the command that it stands for.
            let page = help(&alias);
            let meant = subcommands.iter().zip(&pages).find(|(name, known)| **known == page && **name != alias);
            list.extend(meant.map(|(name, _)| format!("{alias} means {name}")));
        }
    }
    subcommands.iter().for_each(|subcommand| walk(subcommand, aliases, list));
}

#[test]
fn every_released_command_and_flag_is_still_accepted() {
    let mut list = List::new();
    for (program, folder) in [("cabinetd", "daemon/cabinetd/src"), ("clawfleet", "fleet/clawfleet/src")] {
        let (mut commands, flags) =
            (source::literals(&[folder], "alias = "), source::literals(&[folder], "long, alias = "));
        let released = fixture::released("commands");
        commands.extend(
            released.iter().filter_map(|line| Some(line.split_once(" means ")?.0.rsplit(' ').next()?.to_owned())),
        );
        walk(program, &Aliases { commands, flags }, &mut list);
    }
    // A released flag that the help no longer shows may live on as a hidden alias.
    let is_flag = |line: &&String| line.rsplit(' ').next().is_some_and(|word| word.starts_with('-'));
    let hidden: Vec<_> = fixture::released("commands").difference(&list).filter(is_flag).cloned().collect();
    list.extend(hidden.into_iter().filter(|line| help(line).is_some()));
    fixture::check("commands", &list);
}
