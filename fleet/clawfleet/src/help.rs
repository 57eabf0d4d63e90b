//! `clawfleet --help`, with the commands under headings, which clap cannot do by itself.

use clap::Command;
use clap::builder::StyledStr;

/// A command that is not here is listed under the last heading.
const GROUPS: [(&str, &str); 12] = [
    ("Start", "demo broker-config hub card claims enroll"),
    ("Look", "status cabinets show ledger findings audit"),
    ("Count the money", "report round visit collection meter stock prize eva-dts"),
    ("Pay sites and owners", "statements adjustment close-month paid owner"),
    ("Players and inspectors", "sticker payments notice verify"),
    ("Hear of trouble", "alerts notify channel webhook scrape"),
    ("Change settings", "settings set unset push adopt history revert schedule rollout plugin"),
    (
        "Tell one cabinet",
        "credit out-of-service in-service clear self-test identify restart book-prize reset-guarantee flight commands",
    ),
    ("Look after cabinets", "logs wear serviced release staff calibrate set-broker"),
    ("Arrange the fleet", "site edit rename add import replace retire revoke"),
    ("Forecast and simulate", "sim tune match"),
    ("Keep the office", "user token key preferences storage backup restore"),
];

const FOOTER: &str = "Most commands ask the hub at CLAWFLEET_HUB (default http://127.0.0.1:8750) with CLAWFLEET_TOKEN.
They take --json, and every change takes --dry-run. `clawfleet COMMAND --help` says more.";

pub fn grouped(program: Command) -> Command {
    let (header, literal) = (*program.get_styles().get_header(), *program.get_styles().get_literal());
    let mut rest: Vec<_> = program.get_subcommands().collect();
    let width = rest.iter().map(|command| command.get_name().len()).max().unwrap_or_default();
    let mut text = String::new();
    for (place, (heading, names)) in GROUPS.iter().enumerate() {
        let take = |name| Some(rest.remove(rest.iter().position(|command| command.get_name() == name)?));
        let mut members: Vec<_> = names.split(' ').filter_map(take).collect();
        if place + 1 == GROUPS.len() {
            members.append(&mut rest);
        }
        text += &format!("{header}{heading}:{header:#}\n");
        for command in members {
            let about = command.get_about().map(StyledStr::to_string).unwrap_or_default();
            text += &format!("  {literal}{:width$}{literal:#}  {about}\n", command.get_name());
        }
        text.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{text}{header}Options:{header:#}\n{{options}}\n\n{FOOTER}"
    );
    program.help_template(template)
}
