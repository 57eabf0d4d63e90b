//! The Debian packages from install to purge, under systemd. Each step builds on those before it.
//!
//! The commands are those of `docs/operator/install.md` and `docs/operator/operations.md`, typed by an ordinary user who has `sudo`.
//! `tests/packages/systemd` has put two versions of each package into a signed apt repository in `/srv/apt`.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use rustix::mount::{MountFlags, mount, mount_move};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::board::*;
use crate::gantry::Gantry;
use crate::{wait_until, wait_within};

crate::tests![
    &Route;
    the_packages_install_from_a_signed_repository_and_start_nothing,
    the_units_are_valid_and_confined_and_the_cabinet_waits_for_no_network,
    a_hub_and_a_cabinet_are_set_up_with_the_commands_that_are_printed,
    a_game_is_played_as_the_services_own_user_and_reaches_the_hub,
    the_office_gets_a_user_and_a_backup_while_the_hub_runs,
    after_sigstop_in_mid_grab_the_watchdog_has_the_outputs_off_and_the_game_refunded,
    an_upgrade_lets_the_game_end_and_keeps_ledger_and_config,
    a_daemon_that_hangs_while_a_restart_waits_is_killed_all_the_same,
    an_upgrade_restarts_no_daemon_that_would_not_come_back_or_has_somebody_inside,
    the_fleet_restarts_the_daemon_inside_its_unit,
    a_ledger_that_root_has_written_to_still_opens,
    an_office_that_was_lost_is_restored_and_the_cabinet_sends_what_the_backup_lacks,
    two_monitored_cabinets_share_the_pi_and_one_outlives_the_others_sigkill,
    a_purge_in_mid_grab_leaves_the_outputs_off_and_keeps_the_ledger_and_the_database,
];

const CONFIG: &str = "/etc/cabinetd/cabinet.toml";
const APT: &str = "sudo apt-get --quiet=2 --yes --no-install-recommends";
/// For what takes many processes.
const LONG: Duration = Duration::from_secs(120);

/// As the first process: hands over to the systemd on the disk.
pub fn boot() -> ! {
    mount("devtmpfs", "/dev", "devtmpfs", MountFlags::empty(), None).unwrap();
    for module in ["virtio_blk", "crc16", "crc32c_generic", "mbcache", "jbd2", "ext4"] {
        load_module(module, "");
    }
    mount("/dev/vda", "/disk", "ext4", MountFlags::LAZYTIME, None).unwrap();
    std::env::set_current_dir("/disk").unwrap();
    mount_move(".", "/").unwrap();
    std::os::unix::fs::chroot(".").unwrap();
    panic!("{}", Command::new("/lib/systemd/systemd").exec());
}

/// One machine that is cabinet, broker and office.
#[derive(Debug)]
pub struct Route {
    gantry: Gantry,
    board: Arc<Board>,
}

impl Route {
    pub fn new() -> Self {
        let board = Arc::new(Board::new(PI4));
        Self { gantry: Gantry::start(board.clone()), board }
    }

    fn wait_for_idle(&self) {
        wait_within(LONG, "coins are accepted", || self.board.is_high(ACCEPT_COINS));
        wait_for("/state", json!("idle"));
        assert!(self.gantry.is_home());
    }

    /// Leaves the claw closed and on its way up.
    fn grab(&self) {
        self.board.pulse(Input::Grab, 50);
        wait_until("the claw lifts", || self.board.pi_pwm(COIL_CHANNEL).0 > 0 && self.board.pca()[4] > 0);
    }

    /// Stops the daemon in its tracks, and sees systemd put an end to it and start another.
    fn freeze_and_recover(&self) {
        let frozen = main_pid();
        kill_process(Pid::from_raw(frozen).unwrap(), Signal::STOP).unwrap();
        wait_until("the relay drops", || !self.gantry.motion().powered);
        assert!(self.board.pi_pwm(COIL_CHANNEL).0 > 0 && self.board.pca()[4] > 0, "the coil and the hoist are left on");
        let safe_offs = journal().matches("safe: motors, coil and power gate are off").count();
        wait_until("the coil is off", || self.board.pi_pwm(COIL_CHANNEL).0 == 0);
        sleep(Duration::from_millis(100));
        self.board.assert_safe();
        self.wait_for_idle();
        assert_ne!(main_pid(), frozen);
        assert_eq!(journal().matches("safe: motors, coil and power gate are off").count(), safe_offs + 1);
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--reuid=pi", "--regid=pi", "--init-groups", "--reset-env", "sh", "-ec"]);
    command.arg(format!("exec 2>&1\n{script}")).current_dir("/home/pi").stdin(Stdio::null());
    command
}

/// All that it prints, having checked that it succeeds.
#[track_caller]
fn run(script: &str) -> String {
    let output = shell(script).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    assert!(output.status.success(), "{script}\n{printed}");
    printed
}

/// Runs the `sudo` lines that a command has printed.
#[track_caller]
fn follow(printed: &str) {
    let lines: Vec<_> = printed.lines().filter(|line| line.starts_with("  sudo ")).collect();
    assert!(!lines.is_empty(), "{printed}");
    lines.into_iter().for_each(|line| drop(run(line)));
}

fn as_root(program: &str, arguments: &[&str]) -> String {
    String::from_utf8(Command::new(program).args(arguments).output().unwrap().stdout).unwrap().trim().to_owned()
}

fn property(unit: &str, name: &str) -> String {
    as_root("systemctl", &["show", unit, "--value", "--property", name])
}

fn main_pid() -> i32 {
    property("cabinetd", "MainPID").parse().unwrap()
}

fn journal() -> String {
    as_root("journalctl", &["--unit=cabinetd", "--output=cat"])
}

fn status() -> Value {
    serde_json::from_str(&as_root("cabinetd", &["status", "--json"])).unwrap_or_default()
}

#[track_caller]
fn wait_for(pointer: &str, value: Value) {
    wait_within(LONG, &format!("{pointer} is {value}"), || {
        sleep(Duration::from_millis(300));
        status().pointer(pointer) == Some(&value)
    });
}

/// Cash, finished games, voided games and credits.
fn books() -> [u64; 4] {
    let status = status();
    ["/totals/cash", "/totals/plays", "/totals/voided_plays", "/credits"]
        .map(|pointer| status.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("{status}")))
}

#[track_caller]
fn wait_for_the_hub_to_agree() {
    let totals = status()["totals"].clone();
    wait_within(LONG, "the hub has the cabinet's totals", || {
        sleep(Duration::from_secs(2));
        let cabinets: Value = serde_json::from_str(&office("cabinets --json")).unwrap();
        cabinets[0]["online"] == true && cabinets[0]["totals"] == totals
    });
}

fn office(command: &str) -> String {
    run(&format!("sudo clawfleet {command} --token-file /var/lib/clawfleet/admin.token"))
}

fn the_packages_install_from_a_signed_repository_and_start_nothing(route: &Route) {
    run("sudo install -m 644 /srv/apt/clawfleet.gpg /etc/apt/keyrings/
        echo 'deb [signed-by=/etc/apt/keyrings/clawfleet.gpg] file:/srv/apt ./' |
            sudo tee /etc/apt/sources.list.d/clawfleet.list");
    let printed = run(&format!("{APT} update --error-on=any; {APT} install cabinetd=$(cat /srv/older) clawfleet"));
    assert!(printed.contains("cabinetd needs /etc/cabinetd/cabinet.toml"), "{printed}");
    for unit in ["cabinetd", "clawfleet-hub"] {
        assert_eq!([property(unit, "UnitFileState"), property(unit, "ActiveState")], ["enabled", "inactive"]);
    }
    assert_eq!(run(&format!("stat -c %G:%a /dev/{}", route.board.gpio_chip())), "gpio:660");
}

fn the_units_are_valid_and_confined_and_the_cabinet_waits_for_no_network(_: &Route) {
    for unit in ["cabinetd.service", "clawfleet-hub.service"] {
        assert_eq!(run(&format!("sudo systemd-analyze verify --recursive-errors=no --man=no {unit}")), "");
        let report =
            run(&format!("sudo systemd-analyze security --offline=yes --threshold=30 /lib/systemd/system/{unit}"));
        println!("{}", report.lines().last().unwrap());
    }
    let awaited = run("sudo systemctl list-dependencies --after --all --plain cabinetd");
    assert!(
        awaited.contains("basic.target") && !awaited.contains("network") && !awaited.contains("time-sync"),
        "{awaited}"
    );
    for (name, value) in [("Type", "notify"), ("Restart", "always"), ("StartLimitIntervalUSec", "0")] {
        assert_eq!(property("cabinetd", name), value);
    }
}

fn a_hub_and_a_cabinet_are_set_up_with_the_commands_that_are_printed(route: &Route) {
    follow(&run("sudo clawfleet broker-config --data /var/lib/clawfleet --fleet my-route --host localhost"));
    run("sudo install -D -m 600 /usr/share/clawfleet/hub.env /etc/clawfleet/hub.env
        sudo systemctl start clawfleet-hub");
    let template = "--template /usr/share/clawfleet/wiring/pi4.toml";
    let printed = office(&format!("enroll mall-07 --data /var/lib/clawfleet --rules open {template}"));
    follow(&printed.replace("FOLDER", "cabinets/mall-07"));
    run("sudo adduser pi cabinetd; sudo systemctl start cabinetd");
    route.wait_for_idle();
    wait_for("/health/fleet_connected", json!(true));
    assert!(!run("sudo -u cabinetd cabinetd check").contains("warning"));
    run("cabinetd service set game.seconds=90");
}

#[allow(unsafe_code)]
fn a_game_is_played_as_the_services_own_user_and_reaches_the_hub(route: &Route) {
    let pid = main_pid();
    assert_eq!(
        run(&format!("echo $(ps -o user=,cls=,rtprio= --pid {pid} -L | sort -u)")),
        "cabinetd FF 40 cabinetd TS -"
    );
    assert!(read(format!("/proc/{pid}/maps")).contains("/memfd:"), "the gpio plugin is the package's file");
    assert_eq!(status()["health"]["clock_synced"], false);
    // SAFETY: `timex` is plain numbers. This is what a time daemon tells the kernel.
    let told = unsafe {
        libc::adjtimex(&mut libc::timex { modes: libc::ADJ_STATUS | libc::ADJ_MAXERROR, ..std::mem::zeroed() })
    };
    assert!(told >= 0 && status()["health"]["clock_synced"] == true);

    route.gantry.pay_and_aim();
    route.grab();
    wait_for("/totals/plays", json!(1));
    assert_eq!(books(), [100, 1, 0, 0]);
    // A policy that could not be confined, or could not start, would be an alert.
    assert_eq!([&status()["faults"], &status()["alerts"]], [&json!([]); 2]);
    wait_for_the_hub_to_agree();
    assert!(!journal().contains("WARN"), "{}", journal());
    assert!(run("cabinetd ledger export").contains("\"kind\":\"end\""), "a technician reads the ledger");
}

fn the_office_gets_a_user_and_a_backup_while_the_hub_runs(_: &Route) {
    let printed = run("export CLAWFLEET_TOKEN=$(sudo cat /var/lib/clawfleet/admin.token)
        clawfleet user add \"$USER\" --role admin
        clawfleet show mall-07");
    assert!(printed.contains("http://") && printed.contains(env!("CARGO_PKG_VERSION")), "{printed}");
    run("sudo clawfleet backup acme.backup --data /var/lib/clawfleet
        (umask 077 && sudo tar -cz -C /var/lib/clawfleet tls mosquitto >acme-tls.tar.gz)
        sudo clawfleet restore acme.backup --data /var/lib/clawfleet --replace --dry-run");
}

fn after_sigstop_in_mid_grab_the_watchdog_has_the_outputs_off_and_the_game_refunded(route: &Route) {
    route.gantry.pay_and_aim();
    route.grab();
    route.freeze_and_recover();
    assert!(journal().contains("Watchdog timeout") && property("cabinetd", "NRestarts") == "1", "{}", journal());
    assert_eq!(books(), [200, 1, 1, 1]);
    wait_for_the_hub_to_agree();
}

fn an_upgrade_lets_the_game_end_and_keeps_ledger_and_config(route: &Route) {
    let (old_pid, config, ledger) = (main_pid(), read(CONFIG), run("cabinetd ledger export"));
    route.gantry.pay_and_aim();
    let mut upgrade = shell(&format!("{APT} upgrade >upgrade.log")).spawn().unwrap();
    wait_within(LONG, "coins are refused", || !route.board.is_high(ACCEPT_COINS));
    // Far longer than the unit's TimeoutStopSec.
    sleep(Duration::from_secs(15));
    assert!(upgrade.try_wait().unwrap().is_none() && main_pid() == old_pid && status()["state"] == "aim");
    route.grab();
    assert!(upgrade.wait().unwrap().success());

    assert_eq!(run("dpkg-query --show --showformat='${Version}' cabinetd"), read("/srv/older") + "+newer");
    assert_eq!(fs::read_link(format!("/proc/{}/exe", main_pid())).unwrap(), Path::new("/usr/bin/cabinetd"));
    route.wait_for_idle();
    assert_eq!(books(), [300, 2, 1, 1]);
    assert!(read(CONFIG) == config && run("cabinetd ledger export").starts_with(&ledger));
    run("cabinetd audit");
}

fn a_daemon_that_hangs_while_a_restart_waits_is_killed_all_the_same(route: &Route) {
    route.gantry.pay_and_aim();
    run("sudo systemctl restart --no-block cabinetd");
    wait_until("coins are refused", || !route.board.is_high(ACCEPT_COINS));
    route.grab();
    route.freeze_and_recover();
    // A second loss of power after the drop is charged.
    assert_eq!(books(), [400, 3, 1, 1]);
}

fn an_upgrade_restarts_no_daemon_that_would_not_come_back_or_has_somebody_inside(route: &Route) {
    let (pid, config) = (main_pid(), read(CONFIG));
    let configure = || run("sudo /var/lib/dpkg/info/cabinetd.postinst configure $(cat /srv/older)");
    write(CONFIG, &config.replace("pricing.price", "pricing.prise"));
    let printed = configure();
    assert!(printed.contains("did you mean pricing.price") && printed.contains("was not restarted"), "{printed}");
    write(CONFIG, &config);
    for input in [Input::Door, Input::Service] {
        route.board.set(input, true);
        sleep(Duration::from_secs(1));
        assert!(configure().contains("was not restarted"));
        route.board.set(input, false);
        route.wait_for_idle();
    }
    assert_eq!(main_pid(), pid);

    run("sudo systemctl stop cabinetd");
    configure();
    assert_eq!(property("cabinetd", "ActiveState"), "inactive");
    run("sudo systemctl start cabinetd");
    route.wait_for_idle();
}

fn the_fleet_restarts_the_daemon_inside_its_unit(route: &Route) {
    wait_for_the_hub_to_agree();
    let boots = || run("cabinetd ledger export").matches("\"kind\":\"boot\"").count();
    let (pid, before) = (main_pid(), boots());
    office("restart mall-07 --wait");
    wait_until("the daemon is back", || {
        sleep(Duration::from_secs(2));
        boots() == before + 1
    });
    route.wait_for_idle();
    sleep(Duration::from_secs(5));
    assert_eq!((main_pid(), property("cabinetd", "WatchdogUSec")), (pid, "3s".to_owned()));
}

fn a_ledger_that_root_has_written_to_still_opens(route: &Route) {
    let before = books();
    run("sudo systemctl stop cabinetd; sudo chown -R root: /var/lib/cabinetd/ledger; sudo systemctl start cabinetd");
    route.wait_for_idle();
    assert_eq!((books(), &status()["faults"]), (before, &json!([])));
}

fn an_office_that_was_lost_is_restored_and_the_cabinet_sends_what_the_backup_lacks(_: &Route) {
    run("sudo systemctl stop clawfleet-hub mosquitto
        sudo find /var/lib/clawfleet -mindepth 1 -delete
        sudo rm -r /etc/mosquitto/clawfleet /etc/mosquitto/conf.d/clawfleet.conf");
    follow(&run("sudo clawfleet restore acme.backup --data /var/lib/clawfleet
        sudo tar -xzf acme-tls.tar.gz -C /var/lib/clawfleet
        sudo clawfleet broker-config --data /var/lib/clawfleet"));
    run("sudo systemctl start clawfleet-hub");
    wait_for_the_hub_to_agree();
}

/// One `cabinetd@` unit, and its GPIO numbers.
struct Instance {
    name: &'static str,
    coin: u32,
    prize: u32,
    credit_out: u32,
}

impl Instance {
    /// The shipped template, as `docs/technician/monitor.md` changes it for one of several cabinets.
    fn template(&self) -> String {
        let Self { name, coin, prize, credit_out } = self;
        let changes = [
            ("/lib/cabinetd\"", format!("/lib/cabinetd-{name}\"")),
            ("/run/cabinetd/", format!("/run/cabinetd-{name}/")),
            ("\"pinctrl-bcm2835", format!("\"{}", PI4.label)),
            ("pi:17", format!("pi:{coin}")),
            ("pi:27", format!("pi:{prize}")),
            ("pi:16", format!("pi:{credit_out}")),
        ];
        let text = changes
            .iter()
            .fold(read("/usr/share/clawfleet/wiring/monitor.toml"), |text, (old, new)| text.replace(old, new));
        // These pulses are long enough for a test that polls the pin under emulation.
        text + "\nmonitor.pulse_ms = 500\nmonitor.gap_ms = 500\nmoney.coin1.max_ms = 500\n"
    }

    fn config(&self) -> String {
        format!("/etc/cabinetd/{}/cabinet.toml", self.name)
    }

    fn pid(&self) -> i32 {
        property(&format!("cabinetd@{}", self.name), "MainPID").parse().unwrap()
    }

    /// Waits until it is online with this much cash, and so many prizes and remote credits.
    #[track_caller]
    fn wait_for(&self, expected: [u64; 3]) {
        wait_within(LONG, &format!("{} has {expected:?}", self.name), || {
            sleep(Duration::from_millis(300));
            let printed = as_root("cabinetd", &["status", "--json", "--config", &self.config()]);
            let status: Value = serde_json::from_str(&printed).unwrap_or_default();
            let totals = ["cash", "prizes", "remote_credits"].map(|total| status["totals"][total].as_u64());
            totals == expected.map(Some) && status["health"]["fleet_connected"] == true
        });
    }
}

fn two_monitored_cabinets_share_the_pi_and_one_outlives_the_others_sigkill(Route { board, .. }: &Route) {
    let left = Instance { name: "left", coin: 17, prize: 27, credit_out: 12 };
    let right = Instance { name: "right", coin: 18, prize: 19, credit_out: 13 };
    run(&format!("sudo systemctl stop cabinetd; sudo mv {CONFIG} {CONFIG}.off"));
    for instance @ Instance { name, .. } in [&left, &right] {
        write(format!("/home/pi/{name}.toml"), &instance.template());
        let printed = office(&format!("enroll {name} --data /var/lib/clawfleet --rules open --template {name}.toml"));
        follow(&printed.replace("FOLDER", &format!("cabinets/{name}")));
        instance.wait_for([0, 0, 0]);
    }
    let pulse = |gpio| {
        for high in [false, true] {
            board.pull(gpio, high);
            sleep(Duration::from_millis(150));
        }
    };
    [left.coin, left.coin, right.coin, right.prize].into_iter().for_each(pulse);
    left.wait_for([200, 0, 0]);
    right.wait_for([100, 1, 0]);

    let config = read(left.config());
    write(left.config(), &config.replace("pi:12", "pi:13"));
    let printed = run(&format!("! sudo -u cabinetd cabinetd check --config {}", left.config()));
    assert!(printed.contains("the cabinet right"), "{printed}");
    write(left.config(), &config);

    // The neighbour dies, is made safe and starts again in the middle of the train.
    let (survivor, killed, mut pulses) = (right.pid(), left.pid(), 0);
    let mut command = shell("sudo clawfleet credit right 12 --token-file /var/lib/clawfleet/admin.token >credit.log")
        .spawn()
        .unwrap();
    while pulses < 12 {
        for level in [true, false] {
            wait_within(LONG, "credit_out changes", || {
                assert!(!board.is_high(left.credit_out), "the neighbour was given a pulse");
                board.is_high(right.credit_out) == level
            });
            if level && pulses == 0 {
                kill_process(Pid::from_raw(killed).unwrap(), Signal::KILL).unwrap();
            }
        }
        pulses += 1;
    }
    assert!(command.wait().unwrap().success());
    left.wait_for([200, 0, 0]);
    [left.coin, right.coin].into_iter().for_each(pulse);
    left.wait_for([300, 0, 0]);
    right.wait_for([200, 1, 12]);
    assert!(right.pid() == survivor && left.pid() != killed && !board.is_high(right.credit_out));
    let ledger = run(&format!("sudo cabinetd ledger export --config {}", right.config()));
    assert!(ledger.contains("\"sent\":12") && !ledger.contains("in_doubt"), "{ledger}");

    run(&format!(
        "sudo systemctl stop cabinetd@left cabinetd@right; sudo mv {CONFIG}.off {CONFIG}; sudo systemctl start cabinetd"
    ));
}

fn a_purge_in_mid_grab_leaves_the_outputs_off_and_keeps_the_ledger_and_the_database(route: &Route) {
    route.wait_for_idle();
    run("cp /usr/bin/cabinetd /etc/cabinetd/cabinet.toml .; cabinetd service set grip.grab_ms=2000");
    let ledger = run("cabinetd ledger export");
    route.gantry.pay_and_aim();
    route.board.pulse(Input::Grab, 50);
    wait_until("the claw closes", || route.board.pi_pwm(COIL_CHANNEL).0 > 0);
    let printed = run("sudo dpkg --purge cabinetd clawfleet");
    assert!(printed.contains("The ledger is kept, in /var/lib/cabinetd"), "{printed}");
    route.board.assert_safe();
    assert_eq!(as_root("pgrep", &["--uid", "cabinetd,clawfleet"]), "");
    for gone in ["/etc/cabinetd", "/etc/clawfleet", "/usr/lib/clawfleet", "/lib/systemd/system/cabinetd.service"] {
        assert!(!Path::new(gone).exists(), "{gone}");
    }
    let kept = run("./cabinetd ledger verify -c cabinet.toml >/dev/null; ./cabinetd ledger export -c cabinet.toml");
    assert!(kept.starts_with(&ledger) && kept.contains("\"interrupted\":\"stop\""), "{kept}");
    assert!(["hub.sqlite", "tls/ca.key"].iter().all(|file| Path::new("/var/lib/clawfleet").join(file).exists()));
}
