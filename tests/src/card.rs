//! A stand-in for the SD card: ext4 on a loop device, which can lose power, fill up and turn read-only.
//!
//! Mounting takes root. Any other user needs `sudo`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{getegid, geteuid};
use tempfile::TempDir;

use crate::run;

#[derive(Debug)]
pub struct LoopCard {
    folder: TempDir,
    options: String,
}

pub fn as_root(program: &str) -> Command {
    let mut command = Command::new(if geteuid().is_root() { "env" } else { "sudo" });
    command.args(["PATH=/usr/sbin:/usr/bin:/sbin:/bin", program]);
    command
}

impl LoopCard {
    /// `options` are for `mount`, such as `defaults`.
    pub fn new(mebibytes: u64, options: &str) -> Self {
        let card = Self { folder: tempfile::tempdir().unwrap(), options: format!("loop,{options}") };
        File::create(card.image()).unwrap().set_len(mebibytes << 20).unwrap();
        fs::create_dir(card.path()).unwrap();
        // Initialised at once, or the kernel would go on writing in the background.
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        let extended = format!("root_owner={user}:{group},lazy_itable_init=0,lazy_journal_init=0");
        run(as_root("mkfs.ext4").args(["-q", "-b", "4096", "-m", "0", "-E", &extended]).arg(card.image())).ok();
        card.mount();
        card
    }

    fn image(&self) -> PathBuf {
        self.folder.path().join("image")
    }

    /// Where it is mounted.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("card")
    }

    /// The line of a config that puts the data folder on this card.
    pub fn data_dir_line(&self) -> String {
        format!("data_dir = {:?}", self.path().join("data"))
    }

    fn mount(&self) {
        run(as_root("mount").args(["-o", &self.options]).arg(self.image()).arg(self.path())).ok();
    }

    /// Goes back to what the device holds at this moment: all that the kernel has only cached is lost. Kill the
    /// daemon first.
    pub fn cut_power(&self) {
        // Two equal readings show that no write-back fell into the middle of one.
        let mut held = fs::read(self.image()).unwrap();
        while std::mem::replace(&mut held, fs::read(self.image()).unwrap()) != held {}
        // A process that another test thread has just forked can hold a file of ours open for a moment.
        crate::wait_for("the card to unmount", || {
            as_root("umount").arg(self.path()).output().ok()?.status.success().then_some(())
        });
        fs::remove_file(self.image()).unwrap();
        fs::write(self.image(), held).unwrap();
        self.mount();
    }

    /// Nothing may have a file open for writing.
    pub fn set_read_only(&self, read_only: bool) {
        run(as_root("mount").args(["-o", if read_only { "remount,ro" } else { "remount,rw" }]).arg(self.path())).ok();
    }

    /// While it is frozen, every write hangs.
    pub fn set_frozen(&self, frozen: bool) {
        run(as_root("fsfreeze").arg(if frozen { "--freeze" } else { "--unfreeze" }).arg(self.path())).ok();
    }

    /// Takes all the free space, or gives it back.
    pub fn set_full(&self, full: bool) {
        let path = self.path().join("filler");
        if full {
            let mut filler = File::create(path).unwrap();
            // Syncing gives back what the kernel had reserved for metadata.
            for _ in 0..3 {
                while filler.write_all(&[1; 4096]).is_ok() {}
                self.sync();
            }
        } else {
            fs::remove_file(path).unwrap();
        }
    }

    pub fn sync(&self) {
        rustix::fs::syncfs(File::open(self.path()).unwrap()).unwrap();
    }

    /// What the device has been given to write, the file system's own journal included.
    pub fn bytes_written(&self) -> u64 {
        let device = fs::metadata(self.path()).unwrap().dev();
        let path = format!("/sys/dev/block/{}:{}/stat", rustix::fs::major(device), rustix::fs::minor(device));
        fs::read_to_string(path).unwrap().split_whitespace().nth(6).unwrap().parse::<u64>().unwrap() * 512
    }
}

impl Drop for LoopCard {
    fn drop(&mut self) {
        let _ = as_root("fsfreeze").arg("--unfreeze").arg(self.path()).output();
        let _ = as_root("umount").arg("--lazy").arg(self.path()).output();
    }
}
