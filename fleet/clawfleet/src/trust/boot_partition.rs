//! Our lines in the files that a card has already. All else in those files stays as it is, comments included.

use anyhow::{Result, anyhow, bail, ensure};
use yaml_rust2::yaml::Hash;
use yaml_rust2::{Yaml, YamlLoader};

/// It runs at every boot, so a power cut during the first one loses nothing. The script runs as a unit of its own,
/// because cloud-init runs this command before packages can be installed.
const BOOT_COMMAND: &str = "systemd-run --no-block --unit=clawfleet-setup -p RequiresMountsFor=/boot/firmware \
                            -p Restart=on-failure -p RestartSec=20 sh /boot/firmware/clawfleet/setup.sh";
const CLOUD_CONFIG: &str = "#cloud-config";
const BEGIN: &str = "# The wiring of the cabinet. `clawfleet card` replaces all from here to its last line.";
const END: &str = "# The last line of `clawfleet card`.";

fn parse(text: &str) -> Result<Hash> {
    match YamlLoader::load_from_str(text).map_err(|error| anyhow!("it is not valid YAML: {error}"))?.as_slice() {
        [] | [Yaml::Null | Yaml::BadValue] => Ok(Hash::new()),
        [Yaml::Hash(keys)] => Ok(keys.clone()),
        _ => bail!("it is not one YAML document of keys and values"),
    }
}

/// cloud-init's `user-data` with our boot command.
pub fn with_boot_command(user_data: &str) -> Result<String> {
    let user_data = if user_data.trim().is_empty() { CLOUD_CONFIG } else { user_data };
    ensure!(
        user_data.trim_start().starts_with(CLOUD_CONFIG),
        "it does not begin with {CLOUD_CONFIG}, so nothing can be added to it"
    );
    let (key, command) = (Yaml::String("bootcmd".to_owned()), Yaml::String(BOOT_COMMAND.to_owned()));
    let mut wanted = parse(user_data)?;
    let commands = wanted.get(&key).and_then(Yaml::as_vec).cloned().unwrap_or_default();
    if commands.contains(&command) {
        return Ok(user_data.to_owned());
    }
    wanted.replace(key, Yaml::Array([vec![command], commands].concat()));

    let mut lines: Vec<_> = user_data.trim_end().lines().map(str::to_owned).collect();
    let place = lines.iter().position(|line| line.starts_with("bootcmd:")).unwrap_or_else(|| {
        lines.push("bootcmd:".to_owned());
        lines.len() - 1
    });
    let next = lines[place + 1..].iter().find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let indent =
        next.and_then(|line| line.split_once('-')).map(|(indent, _)| indent).filter(|indent| indent.trim().is_empty());
    lines.insert(place + 1, format!("{}- {BOOT_COMMAND}", indent.unwrap_or("  ")));
    let text = lines.join("\n") + "\n";
    let advice =
        "write `bootcmd:` on a line of its own, with each command on a line beneath it that begins with a dash";
    ensure!(parse(&text).is_ok_and(|keys| keys == wanted), "a boot command cannot be added to it; {advice}");
    Ok(text)
}

/// The Pi's `config.txt` with `lines` at its end, in place of those that an earlier run put there.
pub fn with_boot_lines(config: &str, lines: &[String]) -> Result<String> {
    let others = match config.split_once(BEGIN).map(|(before, rest)| (before, rest.split_once(END))) {
        None => config.to_owned(),
        Some((before, Some((_, after)))) => format!("{}{after}", before.trim_end()),
        Some(_) => bail!("it lacks the line {END:?}; put that back after the wiring's lines"),
    };
    let ours = if lines.is_empty() { String::new() } else { format!("\n{BEGIN}\n{}\n{END}\n", lines.join("\n")) };
    Ok(format!("{}\n{ours}", others.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_joins_whatever_is_there_and_only_once() {
        for before in [
            "",
            "#cloud-config\n# Only comments, as on a stock card.\n#bootcmd:\n",
            "#cloud-config\nhostname: claw\nruncmd:\n  - [ sh, -c, \"echo hi\" ]",
            "#cloud-config\r\nbootcmd: # mine\r\n# first\r\n- echo one\r\nhostname: claw-1\r\n",
            "#cloud-config\nbootcmd:\n    - echo one\n",
            "#cloud-config\nbootcmd:\nhostname: claw-1\n",
            "#cloud-config\nwrite_files:\n- path: /a\n  content: |\n    bootcmd:\n",
        ] {
            let after = with_boot_command(before).unwrap();
            let kept = Vec::from_iter(after.lines().filter(|line| before.lines().any(|old| old == *line)));
            assert_eq!(kept, Vec::from_iter(before.lines()), "{after}");
            assert_eq!(after.matches("setup.sh").count(), 1, "{after}");
            assert_eq!(with_boot_command(&after).unwrap(), after);
        }
    }

    #[test]
    fn user_data_that_cannot_take_the_command_is_refused_with_the_cause() {
        for (before, cause) in [
            ("#!/bin/sh\necho hi\n", "does not begin with #cloud-config"),
            ("#cloud-config\nbootcmd: [echo one]\n", "on a line of its own"),
            ("#cloud-config\nusers: [\n", "not valid YAML"),
        ] {
            assert!(with_boot_command(before).unwrap_err().to_string().contains(cause), "{before}");
        }
    }

    #[test]
    fn a_second_wiring_replaces_the_first_and_keeps_later_lines() {
        let first = with_boot_lines("arm_64bit=1\n", &["[all]".to_owned(), "gpio=1".to_owned()]).unwrap() + "mine=1\n";
        let second = with_boot_lines(&first, &["gpio=2".to_owned()]).unwrap();
        assert_eq!(second, format!("arm_64bit=1\nmine=1\n\n{BEGIN}\ngpio=2\n{END}\n"));
        assert_eq!(with_boot_lines(&second, &[]).unwrap(), "arm_64bit=1\nmine=1\n");
    }
}
