//! Edges on the inputs, with the kernel's timestamps.
//!
//! Each of the Pi's own lines is a request of its own, and so has a kernel buffer of its own: a chattering switch
//! cannot push a coin out. A full buffer drops its oldest edge, so the newest always gives the true level.
//!
//! An expander can lose an edge without a trace: reading one pin clears the interrupt of another that has just
//! changed. So its lines share one request, and are all read again, in one transfer, shortly after any of them moves.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use clawfleet_plugin::hardware::{Edge, Input, Signals};
use clawfleet_plugin::time::{Uptime, earliest};
use gpiocdev::Request;
use gpiocdev::line::{EdgeDetection, EdgeEvent, EdgeKind, Value, Values};
use rustix::event::{Timespec, epoll};
use rustix::io::Errno;

use crate::plan::{Lead, Plan, Port, Role};

/// Edges kept for each request: the most that the kernel allows.
const BUFFERED_EDGES: usize = 1024;

/// How long after an edge an expander is read again. Contacts have stopped bouncing by then.
const REREAD_AFTER: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Inputs {
    epoll: OwnedFd,
    groups: Vec<Group>,
    raw: Vec<u64>,
    /// One read's edges, each with its place in the order of reading.
    batch: Vec<(Edge, usize)>,
    /// Why a line is gone. It never comes back, so every later read fails too.
    gone: Option<String>,
}

impl Inputs {
    pub fn take(plan: &Plan<'_>) -> Result<Self, String> {
        let mut leads: Vec<_> = plan.leads.iter().filter(|lead| matches!(lead.role, Role::Input(_))).collect();
        leads.sort_by_key(|lead| lead.pin);
        let groups = leads.chunk_by(|a, b| a.pin.chip == b.pin.chip && on_expander(a)).map(Group::take);
        let groups = groups.collect::<Result<Vec<_>, _>>()?;

        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(cannot_poll)?;
        for (index, group) in (0..).zip(&groups) {
            let index = epoll::EventData::new_u64(index);
            epoll::add(&epoll, &group.request, index, epoll::EventFlags::IN).map_err(cannot_poll)?;
        }
        let words = groups.first().map_or(0, |group| group.request.edge_event_u64_size());
        let (raw, batch) = (vec![0; words * BUFFERED_EDGES], Vec::with_capacity(BUFFERED_EDGES));
        Ok(Self { epoll, groups, raw, batch, gone: None })
    }

    pub fn levels(&self) -> Signals<Input> {
        let tracks = self.groups.iter().flat_map(|group| &group.tracks);
        tracks.filter(|track| track.active).map(|track| track.input).collect()
    }

    pub fn deadline(&self) -> Option<Uptime> {
        earliest(self.groups.iter().map(|group| group.reread_at))
    }

    /// Takes one bufferful from each request that has edges, so that a line that never rests cannot hold the caller.
    pub fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        let mut events = [MaybeUninit::uninit(); Input::COUNT];
        let ready = match epoll::wait(&self.epoll, &mut events, Some(&Timespec::default())) {
            Ok((ready, _)) => &*ready,
            Err(Errno::INTR) => &[],
            Err(error) => return Err(cannot_poll(error)),
        };
        let mut collect = |edge| self.batch.push((edge, self.batch.len()));
        for event in ready {
            let Some(group) = self.groups.get_mut(event.data.u64() as usize) else { continue };
            if let Err(error) = group.drain(now, &mut self.raw, &mut collect) {
                // A line whose chip has gone stays readable for ever.
                let _ = epoll::delete(&self.epoll, &group.request);
                self.gone.get_or_insert_with(|| format!("{}: {error}", group.name));
            }
        }
        let mut result = self.gone.clone().map_or(Ok(()), Err);
        for group in &mut self.groups {
            if group.reread_at.take_if(|due| *due <= now).is_some() {
                result = result.and(group.look(now, &mut collect));
            }
        }
        self.batch.sort_unstable_by_key(|&(edge, place)| (edge.at, place));
        self.batch.drain(..).for_each(|(edge, _)| emit(edge));
        result
    }
}

impl AsFd for Inputs {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

fn cannot_poll(error: Errno) -> String {
    format!("cannot poll the inputs: {error}")
}

fn on_expander(lead: &Lead<'_>) -> bool {
    matches!(lead.port, Some(Port::Gpio { on_expander: true, .. }))
}

/// The lines of one request.
#[derive(Debug)]
struct Group {
    name: String,
    request: Request,
    tracks: Vec<Track>,
    on_expander: bool,
    reread_at: Option<Uptime>,
}

impl Group {
    fn take(leads: &[&Lead<'_>]) -> Result<Self, String> {
        let (mut builder, mut tracks) = (Request::builder(), Vec::new());
        for lead in leads {
            let Role::Input(input) = lead.role else { continue };
            lead.add_to(&mut builder)?.as_input().with_edge_detection(EdgeDetection::BothEdges);
            tracks.push(Track::new(input, lead.pin.number));
        }
        let on_expander = on_expander(leads[0]);
        let (name, hint) = match on_expander {
            true => (format!("hardware.chips.{}", leads[0].pin.chip), "; does its overlay give it an interrupt pin?"),
            false => (leads[0].to_string(), ""),
        };
        let request = builder.with_kernel_event_buffer_size(BUFFERED_EDGES as u32).request();
        let request = request.map_err(|error| format!("{name}: cannot watch for edges: {error}{hint}"))?;
        let mut group = Self { name, request, tracks, on_expander, reread_at: None };
        group.look(Uptime::ZERO, &mut |_| {})?;
        Ok(group)
    }

    fn drain(&mut self, now: Uptime, raw: &mut [u64], emit: &mut impl FnMut(Edge)) -> gpiocdev::Result<()> {
        let filled = self.request.read_edge_events_into_slice(raw)?;
        for words in raw[..filled].chunks_exact(self.request.edge_event_u64_size()) {
            let event = self.request.edge_event_from_slice(words)?;
            let track = self.tracks.iter_mut().find(|track| track.offset == event.offset);
            track.and_then(|track| track.follow(&event)).into_iter().for_each(&mut *emit);
        }
        self.reread_at = self.on_expander.then_some(now + REREAD_AFTER);
        Ok(())
    }

    /// Reads the levels themselves, and makes up an edge for each that is not what the edges have said. Such an
    /// edge is only late, and is part of normal running, so it is not marked as a loss.
    fn look(&mut self, now: Uptime, emit: &mut impl FnMut(Edge)) -> Result<(), String> {
        let mut values = Values::default();
        self.request.values(&mut values).map_err(|error| format!("{}: cannot read it: {error}", self.name))?;
        for track in &mut self.tracks {
            let active = values.get(track.offset) == Some(Value::Active);
            if active != track.active {
                emit(track.moved(active, now, false));
            }
        }
        Ok(())
    }
}

/// The last that was heard of one line.
#[derive(Debug)]
struct Track {
    input: Input,
    offset: u32,
    active: bool,
    seqno: u32,
    at: Uptime,
}

impl Track {
    fn new(input: Input, offset: u32) -> Self {
        Self { input, offset, active: false, seqno: 0, at: Uptime::ZERO }
    }

    fn follow(&mut self, event: &EdgeEvent) -> Option<Edge> {
        let after_loss = event.line_seqno != self.seqno.wrapping_add(1);
        self.seqno = event.line_seqno;
        let active = event.kind == EdgeKind::Rising;
        // The kernel reads the level a moment after the interrupt, so a spike shows as an edge to the level that the
        // line already had. Passing that on would cut a coin's pulse in two.
        (active != self.active || after_loss)
            .then(|| self.moved(active, Uptime::from_nanos(event.timestamp_ns), after_loss))
    }

    fn moved(&mut self, active: bool, at: Uptime, after_loss: bool) -> Edge {
        (self.active, self.at) = (active, self.at.max(at));
        Edge { input: self.input, active, at: self.at, after_loss }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Events are (sequence number, level, time), and edges (level, time, after a loss).
    fn follow(seqno: u32, events: &[(u32, bool, u64)]) -> Vec<(bool, u64, bool)> {
        let mut track = Track { seqno, ..Track::new(Input::Coin1, 0) };
        let edges = events.iter().filter_map(|&(line_seqno, active, timestamp_ns)| {
            let kind = if active { EdgeKind::Rising } else { EdgeKind::Falling };
            track.follow(&EdgeEvent { timestamp_ns, kind, offset: 0, seqno: line_seqno, line_seqno })
        });
        edges.map(|edge| (edge.active, edge.at.as_nanos(), edge.after_loss)).collect()
    }

    #[test]
    fn a_spike_inside_a_pulse_leaves_the_pulse_whole() {
        assert_eq!(follow(0, &[(1, true, 10), (2, true, 20), (3, false, 60)]), [(true, 10, false), (false, 60, false)]);
    }

    #[test]
    fn the_first_edge_after_a_gap_is_marked_even_if_the_level_is_the_same() {
        assert_eq!(
            follow(0, &[(1, true, 10), (9, true, 90), (10, false, 99)]),
            [(true, 10, false), (true, 90, true), (false, 99, false)]
        );
        assert_eq!(follow(0, &[(5, false, 10)]), [(false, 10, true)]);
    }

    #[test]
    fn a_sequence_number_that_wraps_is_no_loss_and_time_never_runs_back() {
        assert_eq!(follow(u32::MAX, &[(0, true, 10), (1, false, 9)]), [(true, 10, false), (false, 10, false)]);
    }
}
