//! Children: what they may do, how they end, and how one plugin takes over from another.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clawfleet_host::{Catalog, Policies};
use clawfleet_plugin::policy::{Context, Outcome};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Payout;
use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use serde_json::json;

use crate::{Folder, InForce, STRONG, WEAK, assert_says, edit};

crate::tests![
    each_fault_is_an_error_that_names_it_and_the_next_call_works,
    a_policy_is_not_blamed_for_a_machine_that_gives_it_no_core,
    a_constructor_is_confined_too,
    a_child_inherits_nothing_and_there_is_only_one,
    a_child_that_was_killed_while_idle_costs_no_answer,
    a_plugin_that_keeps_dying_is_not_started_for_every_call,
    a_looping_child_dies_with_a_parent_that_is_killed,
    a_changed_file_is_noticed_once_and_each_hash_runs_its_own_code,
    a_kept_copy_answers_for_a_deleted_file_and_is_mended_if_damaged,
    a_policy_that_was_checked_is_kept_without_being_started_again,
    a_sweep_spares_the_copies_that_are_named_or_in_use,
    a_folder_for_copies_that_cannot_be_written_stops_no_game,
    under_an_emulator_it_plays_and_says_that_it_is_not_confined,
];

const PARENT_FLAG: &str = "--be-parent";

/// Stands in for the daemon in a process of its own. Prints its child's id and confinement, and then the rogue's grip.
pub fn run_if_parent() {
    let [_, flag, dir, fault] = &Vec::from_iter(std::env::args())[..] else { return };
    if flag != PARENT_FLAG {
        return;
    }
    let mut policies = Policies::new(Catalog::new(vec![dir.into()], &[]), None);
    let payout: Payout = serde_json::from_value(json!({"policy": "rogue", "fault": fault})).unwrap();
    let prepared = policies.prepare(&payout, Amount(100)).unwrap();
    println!("{} {:?}", children()[0], prepared.unconfined);
    println!("{:?}", InForce(prepared.policy.id, payout).decide(&mut policies).map(|grip| grip.to_string()));
    drop(policies);
    std::process::exit(0);
}

/// Those that this thread started.
fn children() -> Vec<i32> {
    let list = fs::read_to_string("/proc/thread-self/children").unwrap();
    list.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn await_exit(pid: i32) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z ")) {
        assert!(Instant::now() < deadline, "process {pid} lives on");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn with_rogue() -> Folder {
    let folder = Folder::new();
    folder.install("rogue", "rogue.so");
    folder
}

fn each_fault_is_an_error_that_names_it_and_the_next_call_works() {
    let folder = with_rogue();
    let forbidden = "it made a forbidden system call";
    for (fault, words) in [
        ("panic", "the plugin panicked: on request"),
        ("segfault", "it crashed with a segmentation fault"),
        ("loop", "it gave no answer in 250 ms"),
        ("memory", "it may have used up its 64 MiB of memory"),
        ("volts", "it asked for 500/500/500 V, but a grip is 5 V to 50 V"),
        ("file", forbidden),
        ("socket", forbidden),
        ("thread", forbidden),
        ("exit", "its process ended (exit status: 0)"),
    ] {
        let mut policies = folder.policies();
        let mut rogue = InForce::prepare(&mut policies, json!({"policy": "rogue", "fault": fault})).unwrap();
        assert_says(rogue.decide(&mut policies).unwrap_err(), words);
        rogue.1.params["fault"] = "print".into();
        assert_eq!(rogue.decide(&mut policies), STRONG);
    }
    let mut policies = folder.policies();
    let InForce(id, payout) = InForce::prepare(&mut policies, json!({"policy": "rogue", "fault": "state"})).unwrap();
    let settled = policies.settle(&id, &payout, &[], &Context::EXAMPLE, &Outcome::default());
    assert_eq!(settled.unwrap_err(), "its state has more than 64 bytes");
}

fn a_policy_is_not_blamed_for_a_machine_that_gives_it_no_core() {
    let mut policies = Folder::new().policies();
    let policy = InForce::prepare(&mut policies, json!({"policy": "skill"})).unwrap();
    let (child, mut core) = (children()[0], CpuSet::new());
    core.set(sched_getcpu());
    sched_setaffinity(Pid::from_raw(child), &core).unwrap();
    assert!(Command::new("chrt").args(["--idle", "--pid", "0", &child.to_string()]).status().unwrap().success());
    let mut is_kept_waiting = || {
        let (until, mut longest) = (Instant::now() + Duration::from_secs(1), Duration::ZERO);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    sched_setaffinity(None, &core).unwrap();
                    while Instant::now() < until {}
                });
            }
            while let began = Instant::now()
                && began < until
            {
                assert_eq!(policy.decide(&mut policies), WEAK);
                longest = longest.max(began.elapsed());
            }
        });
        longest > Duration::from_millis(300)
    };
    assert!((0..10).any(|_| is_kept_waiting()), "the child was never starved, so this proves nothing");
}

fn a_constructor_is_confined_too() {
    let folder = Folder::new();
    let trace = folder.path("trace");
    let refusal = |code: String| {
        folder.compile("tests/plugins/odd.c", "odd.so", &["-DABI=2", &format!("-DCONSTRUCTOR={code}")]);
        InForce::prepare(&mut folder.policies(), json!({"policy": "odd"})).err().unwrap()
    };
    assert_says(refusal(format!("fopen({trace:?}, \"w\")")), "ABI 2");
    assert!(!trace.exists());
    fs::write(&trace, "").unwrap();
    assert_says(refusal(format!("remove({trace:?})")), "it made a forbidden system call");
    assert!(trace.exists());
}

fn a_child_inherits_nothing_and_there_is_only_one() {
    let folder = with_rogue();
    // Unlike what Rust opens, this one stays open across an exec.
    let _inheritable = rustix::io::dup(fs::File::create(folder.path("ledger")).unwrap()).unwrap();
    let mut policies = folder.policies();
    let skill = InForce::prepare(&mut policies, json!({"policy": "skill"})).unwrap();
    let first = children();
    assert!(InForce::prepare(&mut policies, json!({"policy": "rogue", "fault": 1})).is_err());
    assert_eq!((skill.decide(&mut policies), children()), (WEAK, first));
    let payout = Payout { policy: "rogue".to_owned(), ..Payout::default() };
    assert_eq!(policies.prepare(&payout, Amount(100)).unwrap().unconfined, None);
    let [child] = children()[..] else { panic!("{:?}", children()) };
    let open = fs::read_dir(format!("/proc/{child}/fd")).unwrap().map(|fd| fd.unwrap().path().read_link().unwrap());
    let open: Vec<_> = open.filter(|target| target.as_os_str() != "/dev/null").collect();
    assert!(matches!(&open[..], [socket] if socket.to_string_lossy().starts_with("socket:")), "{open:?}");
    assert!(!fs::read_to_string(format!("/proc/{child}/environ")).unwrap().contains("CARGO_"));
    drop(policies);
    assert_eq!(children(), [0; 0]);
}

fn a_child_that_was_killed_while_idle_costs_no_answer() {
    let mut policies = Folder::new().policies();
    let skill = InForce::prepare(&mut policies, json!({"policy": "skill"})).unwrap();
    let child = children()[0];
    kill_process(Pid::from_raw(child).unwrap(), Signal::KILL).unwrap();
    await_exit(child);
    assert_eq!(skill.decide(&mut policies), WEAK);
}

fn a_plugin_that_keeps_dying_is_not_started_for_every_call() {
    let folder = with_rogue();
    let mut policies = Policies::new(folder.catalog(), None);
    let mut rogue = InForce::prepare(&mut policies, json!({"policy": "rogue", "fault": "exit"})).unwrap();
    for _ in 0..5 {
        assert_says(rogue.decide(&mut policies).unwrap_err(), "its process ended");
    }
    // A child would now answer, so an error shows that none was started.
    rogue.1.params["fault"] = "none".into();
    assert_says(rogue.decide(&mut policies).unwrap_err(), "its process ended");
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(rogue.decide(&mut policies), STRONG);
}

fn a_looping_child_dies_with_a_parent_that_is_killed() {
    let folder = with_rogue();
    let mut parent = Command::new(std::env::current_exe().unwrap());
    let mut parent = parent.arg(PARENT_FLAG).arg(folder.0.path()).arg("loop").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines();
    let child = lines.next().unwrap().unwrap().split(' ').next().unwrap().parse().unwrap();
    // Well into the loop, where a closed socket would not stop it, and well short of its deadline.
    std::thread::sleep(Duration::from_millis(50));
    parent.kill().unwrap();
    parent.wait().unwrap();
    await_exit(child);
}

fn a_changed_file_is_noticed_once_and_each_hash_runs_its_own_code() {
    let folder = Folder::new();
    let mut policies = folder.policies();
    let prepare = |policies: &mut Policies| InForce::prepare(policies, json!({"policy": "skill"}));
    let linked = prepare(&mut policies).unwrap();
    assert!(!policies.file_changed(&linked.0));
    let path = folder.install("rogue", "skill.so");
    assert!(policies.file_changed(&linked.0));
    let file = prepare(&mut policies).unwrap();
    assert!(!policies.file_changed(&file.0));

    edit(&path, |bytes| bytes.truncate(5000));
    assert!(policies.file_changed(&file.0));
    assert_says(prepare(&mut policies).err().unwrap(), "truncated");
    assert!(!policies.file_changed(&file.0));
    assert_eq!([&file, &linked, &file].map(|policy| policy.decide(&mut policies)), [STRONG, WEAK, STRONG]);

    fs::remove_file(path).unwrap();
    assert!(policies.file_changed(&file.0));
    assert_eq!(prepare(&mut policies).unwrap().0, linked.0);
}

fn a_kept_copy_answers_for_a_deleted_file_and_is_mended_if_damaged() {
    let folder = with_rogue();
    let rogue = InForce::prepare(&mut folder.policies(), json!({"policy": "rogue"})).unwrap();
    let copy = folder.path(&format!("kept/{}.so", rogue.0.hash));
    let damage = || edit(&copy, |bytes| bytes[9000] ^= 1);
    damage();
    assert_eq!(rogue.decide(&mut folder.policies()), STRONG);
    fs::remove_file(folder.path("rogue.so")).unwrap();
    assert_eq!(rogue.decide(&mut folder.policies()), STRONG);
    damage();
    assert_says(rogue.decide(&mut folder.policies()).unwrap_err(), "there is no copy of it with the hash");
}

fn a_policy_that_was_checked_is_kept_without_being_started_again() {
    let folder = with_rogue();
    let mut policies = Policies::new(folder.catalog(), None);
    InForce::prepare(&mut policies, json!({"policy": "rogue"})).unwrap();
    let checked = children();
    policies.archive_in(folder.path("kept"));
    assert!(!folder.path("kept").exists());
    let rogue = InForce::prepare(&mut policies, json!({"policy": "rogue"})).unwrap();
    assert_eq!((children(), checked.len()), (checked, 1));
    assert!(folder.path(&format!("kept/{}.so", rogue.0.hash)).exists());
}

fn a_sweep_spares_the_copies_that_are_named_or_in_use() {
    let folder = Folder::new();
    let path = folder.compile("sdk/examples/c/ladder.c", "ladder.so", &[]);
    let new_version = |policies: &mut Policies| {
        edit(&path, |bytes| bytes.push(0));
        InForce::prepare(policies, json!({"policy": "ladder"})).unwrap().0.hash
    };
    let [named, _forgotten] = [(); 2].map(|()| new_version(&mut folder.policies()));
    let mut reader = Policies::read_only(folder.catalog(), folder.path("kept"));
    new_version(&mut reader);
    let mut policies = folder.policies();
    let in_use = new_version(&mut policies);
    assert_eq!(policies.archive().unwrap().remove_unused(&[named].into()), 1);
    assert_eq!(BTreeSet::from_iter(policies.archive().unwrap().hashes()), [named, in_use].into());
}

fn a_folder_for_copies_that_cannot_be_written_stops_no_game() {
    let folder = with_rogue();
    fs::write(folder.path("kept"), "a file is in the way").unwrap();
    let mut policies = folder.policies();
    let rogue = InForce::prepare(&mut policies, json!({"policy": "rogue"})).unwrap();
    fs::remove_file(folder.path("rogue.so")).unwrap();
    InForce::prepare(&mut policies, json!({"policy": "skill"})).unwrap();
    assert_eq!(rogue.decide(&mut policies), STRONG);
}

fn under_an_emulator_it_plays_and_says_that_it_is_not_confined() {
    let folder = with_rogue();
    let mut qemu = Command::new(format!("qemu-{}", std::env::consts::ARCH));
    qemu.args(["-L", "/"]).arg(std::env::current_exe().unwrap()).arg(PARENT_FLAG).arg(folder.0.path()).arg("none");
    let output = qemu.output().expect("qemu-user is installed");
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert_says(&said, "no seccomp filter keeps it from files and the network");
    assert_says(&said, "Ok(\"35/35/35 V\")");
}
