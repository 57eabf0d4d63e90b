//! A picture of the machine, as JSON. Lengths are whole millimetres, along the axes of [`Shell`](crate::shell::Shell).

use rapier3d::prelude::*;
use serde_json::{Value, json};

use crate::claw::Carrier;
use crate::machine::Machine;
use crate::planner::{Candidate, Plan};
use crate::player::Player;
use crate::scene::DT;

/// Only the strongest are sent.
const MAX_CONTACTS: usize = 200;

fn millimetres(metres: f32) -> i32 {
    (metres * 1000.0).round() as i32
}

fn point(at: Vector) -> [i32; 3] {
    at.to_array().map(millimetres)
}

pub fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1000.0).round() / 1000.0
}

pub fn cabinet(Machine { shell, .. }: &Machine) -> Value {
    let [width, depth] = shell.chute.map(millimetres);
    json!({"size": point(shell.size), "chute": depth, "chute_width": width, "lip": millimetres(shell.lip), "layout": shell.layout})
}

/// One part of a plush or a barbell: its two ends in the prize's own frame, and its radius.
fn rod((pose, shape): &(Pose, SharedShape)) -> Option<Value> {
    let ball = || shape.as_ball().map(|ball| Capsule::new(Vector::ZERO, Vector::ZERO, ball.radius));
    let Capsule { segment, radius } = shape.as_capsule().copied().or_else(ball)?;
    Some(json!([point(*pose * segment.a), point(*pose * segment.b), millimetres(radius)]))
}

pub fn prizes(Machine { scene, .. }: &Machine) -> Value {
    let prizes = scene.prizes.iter().enumerate().map(|(index, prize)| {
        let (pose, collider) =
            (scene.pose(index), &scene.world.colliders[scene.world.bodies[prize.body].colliders()[0]]);
        let parts = collider.shape().as_compound().map_or(&[][..], |compound| compound.shapes());
        json!({
            "shape": prize.kind.shape,
            "half": prize.kind.half_size().map(millimetres),
            "at": point(pose.translation),
            "turn": pose.rotation.to_array().map(rounded),
        "rods": parts.iter().filter_map(rod).collect::<Value>(),
        })
    });
    prizes.collect()
}

pub fn claw(machine: &Machine, index: usize) -> Value {
    let (world, claw) = (&machine.scene.world, &machine.claws[index]);
    let (head, angles) = (claw.head(world), claw.angles(world));
    let fingers = [0, 1, 2].map(|finger| claw.fingers.bends(finger, angles[finger]).map(|bend| point(*head * bend)));
    let arm = match &claw.carrier {
        Carrier::Arm(arm) => json!({"joints": arm.joints(world).map(point), "angles": arm.angles(world).map(rounded)}),
        Carrier::Gantry(_) => Value::Null,
    };
    json!({
        "gantry": point(claw.top(world)),
        "arm": arm,
        "slack": millimetres(claw.slack(world).max(0.0)),
        "head": {"at": point(head.translation), "radius": millimetres(claw.fingers.hub)},
        "fingers": fingers,
        "counts": machine.counts(index),
    })
}

/// What a simulated player is doing, where they mean to drop the claw, and the chance that a learned player expects.
pub fn intent(player: &Player) -> Value {
    let chance = player.prediction.as_ref().map(|prediction| rounded(prediction.chance));
    json!({"state": player.state(), "target": player.target.map(|at| at.map(millimetres)), "chance": chance})
}

/// Each contact with a prize, and the force along its normal that the prize feels, in newtons.
pub fn contacts(machine: &Machine) -> Value {
    let world = &machine.scene.world;
    let is_claw = |body: Option<RigidBodyHandle>| {
        body.is_some_and(|body| machine.claws.iter().any(|claw| claw.bodies.contains(&body)))
    };
    let is_prize = |body: Option<RigidBodyHandle>| body.is_some() && !is_claw(body);
    let mut contacts = Vec::new();
    for manifold in world.contact_pairs().flat_map(ContactPair::solver_manifolds) {
        let (data, impulse) = (&manifold.data, manifold.points.iter().map(|point| point.data.impulse).sum::<f32>());
        let bodies = [data.rigid_body1, data.rigid_body2];
        if impulse > 0.0 && !data.solver_contacts.is_empty() && bodies.into_iter().any(is_prize) {
            let points =
                data.solver_contacts.iter().map(|contact| data.solver_contact_world_points(contact, &world.bodies).0);
            let at = points.sum::<Vector>() / data.solver_contacts.len() as f32;
            // The normal points from the first body to the second.
            let force = data.normal * impulse / DT * if is_prize(bodies[1]) { 1.0 } else { -1.0 };
            contacts.push((bodies.into_iter().any(is_claw), at, force));
        }
    }
    contacts.sort_by(|a, b| b.0.cmp(&a.0).then(b.2.length().total_cmp(&a.2.length())));
    let shown = contacts.into_iter().take(MAX_CONTACTS);
    shown
        .map(|(claw, at, force)| json!({"at": point(at), "force": force.to_array().map(rounded), "claw": claw}))
        .collect()
}

pub fn scores(plan: &Plan) -> Value {
    let Candidate { at, score, reach, contact, enclosure, value, .. } = plan.best;
    let [score, reach, contact, enclosure, value] = [score, reach, contact, enclosure, value].map(rounded);
    let grid = plan.grid.iter().filter(|drop| drop.score > 0.0);
    json!({
        "grid": grid.map(|drop| json!([millimetres(drop.at[0]), millimetres(drop.at[1]), rounded(drop.score)])).collect::<Value>(),
        "best": {"at": at.map(millimetres), "score": score, "reach": reach, "contact": contact, "enclosure": enclosure, "value": value},
    })
}
