//! Damaged files, on the card in memory.

use clawfleet_ledger::disk::Disk;
use clawfleet_ledger::memory::Card;
use clawfleet_ledger::{Flaw, Ledger};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::trouble::Trouble::{LedgerGap, LedgerRepaired};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::test_ledger::{DAY, START, TestLedger, archived, coin, entries, segments, small, verify};

/// 30 coins in both copies, and `unmirrored` more in the journal alone.
fn paid(unmirrored: u64) -> (Card, TestLedger) {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    test.pay(30);
    test.settle();
    test.pay(unmirrored);
    (card, test)
}

/// Flips a bit in the journal's text of one entry.
fn flip_bit_in(card: &Card, seq: u64) {
    flip_bit_in_files(card, segments(card), seq);
}

fn flip_bit_in_files(card: &Card, paths: Vec<String>, seq: u64) {
    for path in paths {
        let mut bytes = card.read(&path).unwrap();
        if let Some(at) = String::from_utf8_lossy(&bytes).find(&format!("\"seq\":{seq},\"boot\"")) {
            bytes[at] ^= 1;
            card.tamper(&path, Some(bytes));
        }
    }
}

#[derive(Clone, Debug)]
enum Damage {
    Flip(Index, u8),
    Truncate(Index),
    Overwrite(Index, Vec<u8>),
    Delete,
}

impl Damage {
    /// Returns whether the file changed.
    fn apply(&self, card: &Card, file: Index) -> bool {
        let paths: Vec<_> = segments(card).into_iter().chain(["manifest".to_owned()]).collect();
        let path = file.get(&paths);
        let before = card.read(path).unwrap();
        let mut bytes = before.clone();
        match self {
            Self::Delete => {}
            _ if before.is_empty() => {}
            Self::Flip(at, bit) => bytes[at.index(before.len())] ^= 1 << bit,
            Self::Truncate(at) => bytes.truncate(at.index(before.len())),
            Self::Overwrite(at, noise) => {
                bytes[at.index(before.len())..].iter_mut().zip(noise).for_each(|(byte, noise)| *byte = *noise);
            }
        }
        let after = (!matches!(self, Self::Delete)).then_some(bytes);
        card.tamper(path, after.clone());
        after != Some(before)
    }
}

fn damage() -> impl Strategy<Value = (Damage, Index)> {
    let noise = prop::collection::vec(1..=255u8, 1..600);
    let damage = prop_oneof![
        4 => (any::<Index>(), 0..8u8).prop_map(|(at, bit)| Damage::Flip(at, bit)),
        2 => any::<Index>().prop_map(Damage::Truncate),
        2 => (any::<Index>(), noise).prop_map(|(at, noise)| Damage::Overwrite(at, noise)),
        1 => Just(Damage::Delete),
    ];
    (damage, any::<Index>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn after_a_clean_stop_any_damage_is_seen_and_repaired_byte_for_byte((damage, file) in damage()) {
        let (card, test) = paid(3);
        test.ledger.close().unwrap();
        let before = entries(&card);
        prop_assume!(damage.apply(&card, file));
        prop_assert_ne!(verify(&card).flaws, []);

        let mut test = TestLedger::on(&card);
        test.settle();
        prop_assert_eq!((test.cash(), test.alerts(), verify(&card).flaws), (33, vec![LedgerRepaired], vec![]));
        prop_assert!(entries(&card).starts_with(&before));
    }

    #[test]
    fn after_a_power_cut_only_what_the_second_copy_lacked_can_be_lost_and_never_silently((damage, file) in damage()) {
        let (card, _) = paid(3);
        card.cut_power();
        prop_assume!(damage.apply(&card, file));
        let mut test = TestLedger::on(&card);
        test.settle();
        prop_assert!(test.cash() >= 30 && test.alerts().contains(&LedgerRepaired));
        prop_assert!(test.cash() == 33 || test.alerts().contains(&LedgerGap));
        prop_assert_eq!(verify(&card).flaws.is_empty(), !test.alerts().contains(&LedgerGap));
    }

    #[test]
    fn the_reader_gives_only_true_entries_in_order_and_reports_the_others(damages in prop::collection::vec(damage(), 1..4)) {
        let (card, test) = paid(0);
        test.ledger.close().unwrap();
        let before = entries(&card);
        card.tamper_with_store(|store| *store = None);
        card.remove("archive").unwrap();
        for (damage, file) in &damages {
            prop_assume!(card.read("manifest").is_ok() && !segments(&card).is_empty());
            damage.apply(&card, *file);
        }
        let after = entries(&card);
        prop_assert!(after.iter().all(|entry| *entry == before[entry.seq() as usize - 1]));
        prop_assert!(after.is_sorted_by(|one, next| one.seq() < next.seq()));
        prop_assert!(after == before || !verify(&card).flaws.is_empty());

        // With no second copy either, the cabinet still starts and takes money.
        let mut test = TestLedger::on(&card);
        test.settle();
        test.pay(1);
        prop_assert!(test.cash() == 31 || test.alerts().contains(&LedgerGap));
    }
}

#[test]
fn no_flipped_bit_in_the_last_commit_passes_for_a_power_cut() {
    let card = Card::new(1);
    TestLedger::on(&card).pay(1);
    let (path, manifest) = (segments(&card).remove(0), card.read("manifest").unwrap());
    let bytes = card.read(&path).unwrap();
    let end = bytes.iter().position(|byte| *byte == 0).unwrap();
    for bit in (end - 300) * 8..(end + 8) * 8 {
        let (card, mut bytes) = (Card::new(1), bytes.clone());
        bytes[bit / 8] ^= 1 << (bit % 8);
        card.tamper(&path, Some(bytes));
        card.tamper("manifest", Some(manifest.clone()));
        let test = TestLedger::on(&card);
        assert!(test.alerts().contains(&if test.cash() == 1 { LedgerRepaired } else { LedgerGap }), "bit {bit}");
    }
}

#[test]
fn a_blank_sector_with_later_commits_behind_it_is_damage() {
    let card = Card::new(1);
    TestLedger::on(&card).pay(10);
    let path = segments(&card).remove(0);
    let mut bytes = card.read(&path).unwrap();
    bytes[2560..3072].fill(0);
    card.tamper(&path, Some(bytes));
    let test = TestLedger::on(&card);
    assert_eq!(test.alerts(), [LedgerRepaired, LedgerGap]);
    assert!(test.cash() >= 7, "the coins behind the hole still count");
}

#[test]
fn a_lost_end_starts_an_epoch_that_names_the_last_good_entry() {
    let (card, _) = paid(2);
    let before = entries(&card);
    flip_bit_in(&card, 33);
    assert_eq!(TestLedger::on(&card).cash(), 31);
    let after = entries(&card);
    assert!(matches!(after[32].event(), Ok(Event::Epoch { parent, .. }) if parent == Some(before[31].position())));
    assert!(matches!(after[33].event(), Ok(Event::Gap { from: 33, to: None, .. })));
    assert_ne!(after[32].envelope().epoch, before[32].envelope().epoch);
}

#[test]
fn a_range_that_both_copies_lost_is_recorded_once_and_never_verifies() {
    let (card, mut test) = paid(0);
    flip_bit_in(&card, 5);
    card.tamper(&archived(&card)[0], None);
    for _ in 0..2 {
        test.wait(2 * DAY);
        test.settle();
    }
    let gaps: Vec<_> = test.ledger.take_notes().into_iter().filter(|it| matches!(it, Event::Gap { .. })).collect();
    assert!(matches!(gaps[..], [Event::Gap { from: 5, to: Some(5), .. }]));
    assert_eq!(test.cash(), 30, "the checkpoint behind the gap still has the coin");
    assert!(matches!(verify(&card).flaws[..], [Flaw::Lost { from: 5, to: 5 }, Flaw::Recorded { .. }]));
}

#[test]
fn a_power_cut_during_a_repair_cannot_hide_it() {
    for (damaged, steps) in [5, 31, 33].into_iter().flat_map(|seq| (0..40).map(move |steps| (seq, steps))) {
        let (card, _) = paid(2);
        flip_bit_in(&card, damaged);
        card.set_faults(|faults| faults.power_fails_after = Some(steps));
        let mut test = TestLedger::on(&card);
        for _ in 0..20 {
            let pause = test.ledger.maintain(test.now).unwrap();
            test.wait(pause);
        }
        card.cut_power();
        let mut test = TestLedger::on(&card);
        test.settle();
        let expected = if damaged == 33 { (31, vec![LedgerRepaired, LedgerGap]) } else { (32, vec![LedgerRepaired]) };
        assert_eq!((test.cash(), test.alerts()), expected, "entry {damaged}, cut after {steps} steps");
    }
}

#[test]
fn the_newest_segment_is_written_again_if_it_is_damaged_while_in_use() {
    let (card, mut test) = paid(2);
    card.tamper(segments(&card).last().unwrap(), None);
    test.pay(1);
    flip_bit_in(&card, 33);
    test.wait(2 * DAY);
    test.settle();
    assert!(matches!(test.ledger.take_notes()[..], [Event::Repair { .. }, Event::Repair { .. }]));
    card.cut_power();
    assert_eq!((TestLedger::on(&card).cash(), verify(&card).flaws), (33, vec![]));
}

#[test]
fn a_sled_that_rolled_back_or_has_a_hole_is_rebuilt() {
    for rolled_back in [true, false] {
        let (card, mut test) = paid(0);
        let head = segments(&card).pop();
        let mut earlier = None;
        card.tamper_with_store(|store| earlier.clone_from(store));
        test.pay(2);
        test.ledger.close().unwrap();
        assert_eq!(segments(&card).pop(), head);
        card.tamper_with_store(|store| match rolled_back {
            true => *store = earlier,
            false => drop(store.as_mut().unwrap().pop_first()),
        });
        let mut test = TestLedger::on(&card);
        test.settle();
        assert_eq!(test.alerts(), [LedgerRepaired]);
        test.ledger.close().unwrap();
        segments(&card).iter().for_each(|path| card.tamper(path, None));
        assert_eq!(TestLedger::on(&card).cash(), 32);
    }
}

#[test]
fn a_damaged_or_missing_file_of_the_archive_is_copied_again() {
    for content in [None, Some(b"noise".to_vec())] {
        let (card, mut test) = paid(0);
        let path = archived(&card).remove(1);
        let sound = card.read(&path).unwrap();
        card.tamper(&path, content.clone());
        test.wait(2 * DAY);
        test.settle();
        assert_eq!((test.alerts(), card.read(&path).unwrap()), (vec![LedgerRepaired], sound));
        assert_eq!(card.read(&path.replace("archive/", "damaged/000001-")).ok(), content);
    }
}

#[test]
fn a_segment_that_is_damaged_in_both_copies_at_different_entries_is_whole_again() {
    let (card, test) = paid(0);
    test.ledger.close().unwrap();
    let before = entries(&card);
    flip_bit_in(&card, 5);
    flip_bit_in_files(&card, archived(&card), 7);
    let mut test = TestLedger::on(&card);
    test.settle();
    assert_eq!((test.alerts(), verify(&card).flaws), (vec![LedgerRepaired], vec![]));
    assert!(entries(&card).starts_with(&before));
    assert_eq!(card.read(&archived(&card)[0]).unwrap(), card.read(&segments(&card)[0]).unwrap());
}

#[test]
fn a_finished_segment_that_is_lost_before_it_is_archived_comes_back_from_sled() {
    let card = Card::new(1);
    let mut test = TestLedger::on(&card);
    test.pay(30);
    test.settle();
    let (finished, before) = (segments(&card).pop().unwrap(), entries(&card));
    // One commit that does not fit begins the next segment.
    (0..20).for_each(|_| test.ledger.append(test.now, coin()));
    test.ledger.commit().unwrap();
    card.cut_power();
    card.tamper(&finished, None);
    let mut test = TestLedger::on(&card);
    test.settle();
    assert_eq!((test.cash(), test.alerts(), verify(&card).flaws), (50, vec![LedgerRepaired], vec![]));
    assert!(entries(&card).starts_with(&before));
}

#[test]
fn damaged_files_are_kept_as_they_were_and_only_the_newest_32() {
    let (card, test) = paid(0);
    test.ledger.close().unwrap();
    let head = segments(&card).pop().unwrap();
    for round in 0..40u8 {
        card.tamper("manifest", Some(vec![round]));
        drop(Ledger::open_on(card.parts(), small(), START).unwrap());
    }
    let kept: Vec<_> =
        card.paths().iter().filter(|it| it.starts_with("damaged/")).map(|it| card.read(it).unwrap()).collect();
    assert_eq!(kept, (8..40).map(|round| vec![round]).collect::<Vec<_>>());

    flip_bit_in(&card, 31);
    let evidence = card.read(&head).unwrap();
    TestLedger::on(&card);
    assert_eq!(card.read(&head.replace("journal/", "damaged/000041-")).unwrap(), evidence);
}
