//! A card's Wi-Fi and mobile connections, as NetworkManager's keyfiles.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub const WIFI_FILE: &str = "clawfleet-wifi.nmconnection";
pub const MODEM_FILE: &str = "clawfleet-modem.nmconnection";
pub const COUNTRY_FILE: &str = "wifi-country";

/// With no limit on its retries, a cabinet never stops trying.
const EVERY_CONNECTION: &str = "autoconnect-retries=0\n\n[ipv4]\nmethod=auto\n\n[ipv6]\nmethod=auto\n";

#[derive(Debug, clap::Args)]
#[command(
    next_help_heading = "The network (a cable, and the Wi-Fi that Raspberry Pi Imager was given, work without these)"
)]
pub struct Network {
    /// The name of a Wi-Fi network
    #[arg(long, value_name = "SSID", requires = "wifi_country")]
    wifi: Option<String>,
    /// A file that holds its WPA password, without spaces at its ends, or its key in hex. Without it, the network is open
    #[arg(long, value_name = "FILE", requires = "wifi")]
    wifi_password_file: Option<PathBuf>,
    /// The country, such as TW or GB. A Pi keeps its Wi-Fi off until it has one
    #[arg(long, value_name = "CODE", requires = "wifi")]
    wifi_country: Option<String>,
    /// The access point name of the 4G modem's SIM card
    #[arg(long)]
    apn: Option<String>,
    /// The user name that the APN needs, if any
    #[arg(long, value_name = "NAME", requires = "apn")]
    apn_user: Option<String>,
    /// A file that holds that user's password
    #[arg(long, value_name = "FILE", requires = "apn")]
    apn_password_file: Option<PathBuf>,
}

/// A text as the value of a key.
fn value(what: &str, text: &str) -> Result<String> {
    ensure!(!text.contains(char::is_control), "{what} has a line break or another control character");
    Ok(text.replace('\\', "\\\\").replace(' ', "\\s"))
}

fn password(path: &Path) -> Result<String> {
    Ok(cabinetd::text::read(path, 4096)?.trim().to_owned())
}

impl Network {
    /// Each file's name and text.
    pub fn files(&self) -> Result<Vec<(&'static str, String)>> {
        let mut files = Vec::new();
        if let Some((ssid, country)) = self.wifi.as_ref().zip(self.wifi_country.as_ref()) {
            let is_code = country.len() == 2 && country.chars().all(|letter| letter.is_ascii_alphabetic());
            ensure!(is_code, "--wifi-country takes two letters, such as TW or GB");
            files.extend([(WIFI_FILE, self.wifi_keyfile(ssid)?), (COUNTRY_FILE, country.to_ascii_uppercase() + "\n")]);
        }
        if let Some(apn) = self.apn.as_deref().map(str::trim) {
            let is_apn =
                (1..=64).contains(&apn.len()) && apn.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
            ensure!(is_apn, "--apn takes up to 64 letters, digits, dots and dashes, such as internet");
            let mut text =
                format!("[connection]\nid=clawfleet-modem\ntype=gsm\n{EVERY_CONNECTION}\n[gsm]\napn={apn}\n");
            if let Some(user) = &self.apn_user {
                text += &format!("username={}\n", value("--apn-user", user)?);
            }
            if let Some(path) = &self.apn_password_file {
                text += &format!("password={}\n", value("the APN's password", &password(path)?)?);
            }
            files.push((MODEM_FILE, text));
        }
        Ok(files)
    }

    fn wifi_keyfile(&self, ssid: &str) -> Result<String> {
        ensure!((1..=32).contains(&ssid.len()), "--wifi has {} bytes, and a network's name has 1 to 32", ssid.len());
        // As a list of bytes, a name in any script needs no escaping.
        let bytes: String = ssid.bytes().map(|byte| format!("{byte};")).collect();
        let mut text =
            format!("[connection]\nid=clawfleet-wifi\ntype=wifi\n{EVERY_CONNECTION}\n[wifi]\nssid={bytes}\n");
        if let Some(path) = &self.wifi_password_file {
            let password = password(path)?;
            let is_raw_key = password.len() == 64 && password.chars().all(|digit| digit.is_ascii_hexdigit());
            let psk = value("the Wi-Fi password", &password)?;
            ensure!(
                is_raw_key || (8..=63).contains(&password.len()),
                "{}: a WPA password has 8 to 63 characters",
                path.display()
            );
            text += &format!("\n[wifi-security]\nkey-mgmt=wpa-psk\npsk={psk}\n");
        }
        Ok(text)
    }
}
