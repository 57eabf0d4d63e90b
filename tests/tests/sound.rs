//! Sound, through the real ALSA library. Its `file` plugin writes down what a speaker would have played.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use clawfleet_tests::{Daemon, Site, run, wait_for};
use serde_json::json;

/// The first note of each built-in sound, in Hz.
const CUES: [(&str, f64); 6] =
    [("coin", 1175.0), ("start", 523.0), ("last_seconds", 880.0), ("drop", 740.0), ("win", 1047.0), ("miss", 392.0)];
const RATE: u32 = 22_050;

/// A cabinet whose speaker is a folder. Each sound becomes a file there, and the names sort by time.
fn cabinet(settings: &str) -> Site {
    let site = Site::new(&format!(
        "prize = \"always\"\n[sound]\ndevice = \"speaker\"\nfolder = \"sounds\"\n[settings]\n{settings}"
    ));
    ["heard", "sounds"].iter().for_each(|folder| fs::create_dir(site.path(folder)).unwrap());
    let heard = site.path("heard").display().to_string();
    connect(&site, &format!("|cat >{heard}/$(date +%%s%%N)"));
    site
}

fn connect(site: &Site, file: &str) {
    let config = format!("pcm.speaker {{ type file; file \"{file}\"; format raw; slave.pcm {{ type null }} }}\n");
    fs::write(site.path("alsa.conf"), config).unwrap();
}

fn start(site: &Site) -> Daemon {
    let daemon = site.spawn(site.command(&["run"]).env("ALSA_CONFIG_PATH", site.path("alsa.conf")));
    site.wait_until("it to be idle", |status| status["state"] == "idle");
    daemon
}

/// The samples of each sound that was not silent.
fn heard(site: &Site) -> Vec<Vec<i16>> {
    let mut files = Vec::from_iter(fs::read_dir(site.path("heard")).unwrap().map(|file| file.unwrap().path()));
    files.sort();
    let samples = |bytes: Vec<u8>| Vec::from_iter(bytes.as_chunks().0.iter().map(|pair| i16::from_le_bytes(*pair)));
    let sounds = files.iter().map(|file| samples(fs::read(file).unwrap()));
    sounds.filter(|sound| sound.len() > 2000 && peak(sound) > 0).collect()
}

fn peak(sound: &[i16]) -> u16 {
    sound.iter().map(|sample| sample.unsigned_abs()).max().unwrap()
}

/// How strong a frequency is in the first 60 ms.
fn strength(sound: &[i16], hz: f64) -> f64 {
    let phase = |index: usize| std::f64::consts::TAU * hz * index as f64 / f64::from(RATE);
    let sum = |wave: fn(f64) -> f64| (0..1323).map(|index| f64::from(sound[index]) * wave(phase(index))).sum::<f64>();
    sum(f64::sin).hypot(sum(f64::cos))
}

fn cue(sound: &[i16]) -> &'static str {
    CUES.iter().max_by(|one, other| strength(sound, one.1).total_cmp(&strength(sound, other.1))).unwrap().0
}

/// A quarter of a second of one note, as a WAV file.
fn wav(hz: f64) -> Vec<u8> {
    let sample = |index| ((std::f64::consts::TAU * hz * f64::from(index) / f64::from(RATE)).sin() * 20_000.0) as i16;
    let data = Vec::from_iter((0..RATE / 4).flat_map(|index| sample(index).to_le_bytes()));
    let (size, word) = (data.len() as u32, u32::to_le_bytes);
    let format = [word(16), [1, 0, 1, 0], word(RATE), word(2 * RATE), [2, 0, 16, 0]].concat();
    [b"RIFF".as_slice(), &word(36 + size), b"WAVEfmt ", &format, b"data", &word(size), &data].concat()
}

#[test]
fn the_audio_of_a_whole_game_has_its_cues_in_order() {
    let site = cabinet("game.seconds = 8\ncabinet.attract_s = 0");
    let _daemon = start(&site);
    site.insert_coins(1);
    site.start_game();
    site.wait_until("the game to end", |status| status["totals"]["plays"] == 1);
    let sounds = wait_for("five sounds", || Some(heard(&site)).filter(|sounds| sounds.len() >= 5));
    assert_eq!(Vec::from_iter(sounds.iter().map(|sound| cue(sound))), ["coin", "start", "last_seconds", "drop", "win"]);
    assert_eq!(site.status()["alerts"], json!([]));
}

#[test]
fn the_operators_file_is_played_at_the_volume_that_is_set() {
    let site = cabinet("sound.volume = 100\ncabinet.attract_s = 0");
    fs::write(site.path("sounds/Coin.WAV"), wav(392.0)).unwrap();
    fs::write(site.path("sounds/Coin.AUP3"), "the project of an audio editor").unwrap();
    let _daemon = start(&site);
    for (count, volume) in [(1, 100), (2, 50)] {
        site.cabinetd(&["service", "set", &format!("sound.volume={volume}")]).ok();
        site.insert_coins(1);
        wait_for("the sound", || (heard(&site).len() == count).then_some(()));
    }
    let sounds = heard(&site);
    assert_eq!([cue(&sounds[0]), cue(&sounds[1])], ["miss"; 2], "the file has the first note of that cue");
    assert!(peak(&sounds[0]) > 19_000 && (1000..=10_000).contains(&peak(&sounds[1])), "{}", peak(&sounds[1]));
}

#[test]
fn a_file_that_is_no_audio_is_named_and_the_built_in_sound_plays() {
    let site = cabinet("cabinet.attract_s = 0");
    fs::write(site.path("sounds/coin.mp3"), "<html>").unwrap();
    fs::write(site.path("sounds/jingle.wav"), wav(440.0)).unwrap();
    let report = site.cabinetd(&["check"]).ok();
    assert!(report.contains("coin.mp3") && report.contains("jingle.wav is not played"), "{report}");
    let _daemon = start(&site);
    site.insert_coins(1);
    site.wait_until("the alert", |status| status["alerts"] == json!(["sound_failed"]));
    assert_eq!(cue(&wait_for("the sound", || heard(&site).pop())), "coin");
}

#[test]
fn a_missing_or_hung_device_only_raises_an_alert() {
    for is_hung in [false, true] {
        let site = cabinet("");
        fs::write(site.path("alsa.conf"), "").unwrap();
        if is_hung {
            // Nobody reads this pipe, so ALSA never gets it open.
            run(Command::new("mkfifo").arg(site.path("pipe"))).ok();
            connect(&site, site.path("pipe").to_str().unwrap());
        }
        let mut daemon = start(&site);
        site.insert_coins(1);
        assert_eq!(site.play()["totals"]["prizes"], 1);
        let status = site.wait_until("the alert", |status| status["alerts"] == json!(["sound_failed"]));
        assert_eq!(status["faults"], json!([]));
        let alert = site.entries().into_iter().find(|entry| entry["name"] == "sound_failed").unwrap();
        assert_eq!(alert["detail"].as_str().unwrap().contains("hung"), is_hung, "{alert}");
        assert!(daemon.terminate().success());
    }
}

#[test]
fn a_cabinet_without_sound_has_no_thread_for_it() {
    for (site, expected) in [(Site::new(""), false), (cabinet(""), true)] {
        let daemon = start(&site);
        let threads = fs::read_dir(format!("/proc/{}/task", daemon.process.0.id())).unwrap();
        let mut names = threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("comm")).unwrap());
        assert_eq!(names.any(|name| name.trim() == "sound"), expected);
    }
}
