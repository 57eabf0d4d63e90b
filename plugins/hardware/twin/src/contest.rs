//! What happens between two claws: which prize each holds, tugs of war, and claws that have caught in each other.

use rapier3d::prelude::*;
use serde::Serialize;

use crate::claw::Claw;
use crate::scene::{STEPS_A_SECOND, Scene};
use crate::spec::Layout;

/// The contacts are looked at once in this many steps.
const EVERY_STEPS: u32 = 6;
const LOOKS_A_SECOND: u32 = STEPS_A_SECOND / EVERY_STEPS;
/// A claw has lost a prize once it has not touched it for this many looks.
const LOST_AFTER_LOOKS: u32 = LOOKS_A_SECOND / 5;
/// Mechanisms that have been in contact for about this many looks are caught.
const CAUGHT_AFTER_LOOKS: u32 = 3 * LOOKS_A_SECOND;
/// A prize is in a tug of war only once it is this far off the floor.
const OFF_THE_FLOOR: f32 = 0.05;

/// What has happened between the claws so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Encounters {
    /// Times that both claws have held one prize in the air.
    pub tugs: u64,
    /// For each claw, the times that it still held that prize after the other had lost it.
    pub tugs_won: [u64; 2],
    /// Times that the mechanisms have run into each other.
    pub collisions: u64,
    /// Times that they stayed caught, and were let through each other until both were home.
    pub untangled: u64,
}

#[derive(Debug, Default)]
pub struct Contest {
    pub encounters: Encounters,
    /// For each claw: the prize that it holds, and for how many looks it has not touched it.
    holds: [Option<(usize, u32)>; 2],
    is_tug: bool,
    /// It rises while the mechanisms touch, and falls while they do not.
    contact_looks: u32,
    /// The mechanisms were caught, and pass through each other until both are home.
    can_pass_through: bool,
    steps: u32,
}

impl Contest {
    pub fn held_by(&self, claw: usize) -> Option<usize> {
        self.holds[claw].map(|(prize, _)| prize)
    }

    /// Call it after each step.
    pub fn watch(&mut self, scene: &mut Scene, claws: [&Claw; 2], layout: Layout) {
        self.steps = (self.steps + 1) % EVERY_STEPS;
        if self.steps > 0 {
            return;
        }
        let (touched, are_in_contact) = contacts(scene, claws);
        for ((hold, touched), claw) in self.holds.iter_mut().zip(touched).zip(claws) {
            let is_lifted = |prize: &usize| {
                scene.pose(*prize).translation.y > scene.prizes[*prize].kind.half_size()[1] + OFF_THE_FLOOR
            };
            let kept = hold.map(|(prize, looks)| (prize, if touched.contains(&prize) { 0 } else { looks + 1 }));
            let kept = kept.filter(|(_, looks)| *looks < LOST_AFTER_LOOKS);
            *hold = kept.or(touched.into_iter().find(is_lifted).map(|prize| (prize, 0))).filter(|_| claw.is_closed());
        }
        if layout == Layout::Versus {
            self.follow_tug();
        }
        self.follow_contact(scene, claws, are_in_contact);
    }

    fn follow_tug(&mut self) {
        let holds = [0, 1].map(|claw| self.held_by(claw));
        let is_tug = holds[0].is_some() && holds[0] == holds[1];
        if std::mem::replace(&mut self.is_tug, is_tug) && !is_tug {
            self.encounters.tugs += 1;
            self.encounters.tugs_won.iter_mut().zip(holds).for_each(|(won, hold)| *won += u64::from(hold.is_some()));
        }
    }

    fn follow_contact(&mut self, scene: &mut Scene, claws: [&Claw; 2], are_in_contact: bool) {
        self.encounters.collisions += u64::from(are_in_contact && self.contact_looks == 0);
        self.contact_looks = if are_in_contact { self.contact_looks + 1 } else { self.contact_looks.saturating_sub(1) };
        let can_pass_through = match self.can_pass_through {
            true => !claws.iter().all(|claw| claw.is_home()),
            false => self.contact_looks >= CAUGHT_AFTER_LOOKS,
        };
        if std::mem::replace(&mut self.can_pass_through, can_pass_through) != can_pass_through {
            self.encounters.untangled += u64::from(can_pass_through);
            self.contact_looks = 0;
            for claw in claws {
                // Everything else is in every group, so each mechanism still meets all but the other mechanism.
                let (member, filter) =
                    if can_pass_through { (Group::GROUP_1, !Group::GROUP_1) } else { (Group::ALL, Group::ALL) };
                claw.set_groups(
                    &mut scene.world,
                    InteractionGroups::all().with_memberships(member).with_filter(filter),
                );
            }
        }
    }
}

/// The prizes that each claw presses on, and whether the mechanisms press on each other.
fn contacts(scene: &Scene, claws: [&Claw; 2]) -> ([Vec<usize>; 2], bool) {
    let (mut touched, mut are_in_contact) = ([Vec::new(), Vec::new()], false);
    for manifold in scene.world.contact_pairs().flat_map(ContactPair::solver_manifolds) {
        let Some(bodies) = manifold.data.rigid_body1.zip(manifold.data.rigid_body2) else { continue };
        if manifold.points.iter().any(|point| point.data.impulse > 0.0) {
            let claw = |body| claws.iter().position(|claw| claw.bodies.contains(&body));
            let prize = |body| scene.prizes.iter().position(|prize| prize.body == body);
            match (claw(bodies.0), claw(bodies.1)) {
                (Some(_), Some(_)) => are_in_contact = true,
                (Some(claw), None) => touched[claw].extend(prize(bodies.1)),
                (None, Some(claw)) => touched[claw].extend(prize(bodies.0)),
                (None, None) => {}
            }
        }
    }
    (touched, are_in_contact)
}
