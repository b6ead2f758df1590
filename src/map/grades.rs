//! What each cable's colour is, in each colouring, and the legend that explains it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Cable, End};
use super::{Coloring, Map};
use crate::attr::PortState;
use crate::check::{Finding, Place};
use crate::{Counter, Rate};

/// How much a cable stands out. A line of several cables has the highest grade among them. Each
/// grade has a colour, a width and a pattern of dashes of its own in `page/picture.css`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Plain,
    Unknown,
    Low,
    Middle,
    High,
}

/// One colouring of a map.
pub struct Grades {
    /// Each cable's grade.
    pub cables: Vec<Grade>,
    /// What each grade means, and how many cables have it.
    pub legend: Vec<(Grade, String, usize)>,
}

impl Coloring {
    pub(super) const ALL: [Self; 4] = [Self::State, Self::Rate, Self::Errors, Self::Load];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::State => "State",
            Self::Rate => "Rate",
            Self::Errors => "Errors",
            Self::Load => "Load",
        }
    }
}

impl Grades {
    pub fn of(map: &Map, coloring: Coloring) -> Self {
        let all = map.graph.cables.iter();
        let words = |words: [&str; 4]| words.map(String::from).to_vec();
        let (cables, meanings): (Vec<Grade>, Vec<String>) = match coloring {
            Coloring::State => {
                let (mut faulty, miswired) = (ends_of(map, degraded_at), ends_of(map, miswired_at));
                let fault = if miswired.is_empty() { "Degraded" } else { "Degraded or miswired" };
                faulty.extend(miswired);
                let meanings = ["Active", "Init or Armed", fault, "Down or missing"];
                (all.map(|cable| state(map, cable, &faulty)).collect(), words(meanings))
            }
            Coloring::Rate => rates(map),
            Coloring::Errors => {
                let meanings = ["No errors", "1 to 9", "10 to 999", "1,000 or more"];
                let grade = |cable| by_steps(errors(map, cable), [1.0, 10.0, 1000.0]);
                (all.map(grade).collect(), words(meanings))
            }
            Coloring::Load => {
                let meanings = ["Under 1%", "1% to 50%", "50% to 90%", "90% or more"];
                let grade = |cable| by_steps(load(map, cable), [0.01, 0.5, 0.9]);
                (all.map(grade).collect(), words(meanings))
            }
        };
        let count = |grade| {
            let is_missing = (coloring, grade) == (Coloring::State, Grade::High);
            let undrawn = if is_missing { map.graph.undrawn_cables } else { 0 };
            cables.iter().filter(|&&own| own == grade).count() + undrawn
        };
        let entry = |(grade, meaning)| (grade, meaning, count(grade));
        let mut legend: Vec<_> = KNOWN.into_iter().zip(meanings).map(entry).collect();
        legend.extend(Some(entry((Grade::Unknown, "Not read".into()))).filter(|entry| entry.2 > 0));
        Self { cables, legend }
    }

    pub fn highest(&self, cables: &[usize]) -> Grade {
        cables.iter().map(|&cable| self.cables[cable]).max().unwrap_or(Grade::Plain)
    }
}

const KNOWN: [Grade; 4] = [Grade::Plain, Grade::Low, Grade::Middle, Grade::High];

/// `steps` are the least values of the grades from `Low` on.
fn by_steps(value: Option<f64>, steps: [f64; 3]) -> Grade {
    value.map_or(Grade::Unknown, |value| KNOWN[steps.iter().filter(|&&step| value >= step).count()])
}

/// The ports that some findings are at.
fn ends_of(map: &Map, place_of: fn(&Finding) -> Option<&Place>) -> FxHashSet<End> {
    let places = map.report.findings.iter().filter_map(place_of);
    places.filter_map(|place| map.graph.node_of(place).zip(place.port)).collect()
}

fn degraded_at(finding: &Finding) -> Option<&Place> {
    let Finding::DegradedLink { ends: [near, _], .. } = finding else { return None };
    Some(near)
}

fn miswired_at(finding: &Finding) -> Option<&Place> {
    match finding {
        Finding::MiswiredLink { at, .. } | Finding::UnexpectedLink { ends: [at, _], .. } => {
            Some(at)
        }
        _ => None,
    }
}

fn state(map: &Map, cable: &Cable, faulty: &FxHashSet<End>) -> Grade {
    let states = cable.ends.map(|end| map.port(end).state());
    match states {
        _ if cable.is_missing || states.contains(&Some(PortState::DOWN)) => Grade::High,
        _ if cable.ends.iter().any(|end| faulty.contains(end)) => Grade::Middle,
        [Some(PortState::ACTIVE), Some(PortState::ACTIVE)] => Grade::Plain,
        [Some(_), Some(_)] => Grade::Low,
        [None, _] | [_, None] => Grade::Unknown,
    }
}

fn rate(map: &Map, cable: &Cable) -> Option<Rate> {
    cable
        .ends
        .iter()
        .filter_map(|&end| map.port(end).rate)
        .reduce(Rate::lower)
        .filter(|_| !cable.is_missing)
}

/// The commonest rate is plain. The others stand out the more the slower they are.
fn rates(map: &Map) -> (Vec<Grade>, Vec<String>) {
    let rates: Vec<Option<Rate>> = map.graph.cables.iter().map(|cable| rate(map, cable)).collect();
    let mut counts = BTreeMap::new();
    for &rate in rates.iter().flatten() {
        counts.entry((rate.megabits(), rate.speed)).or_insert((rate, 0)).1 += 1;
    }
    let commonest = counts.values().max_by_key(|(_, count)| count).map(|&(rate, _)| rate);
    let others =
        counts.values().rev().map(|&(rate, _)| rate).filter(|&rate| Some(rate) != commonest);
    let order: Vec<Rate> = commonest.into_iter().chain(others).collect();

    let mut meanings: Vec<String> = order.iter().take(KNOWN.len()).map(Rate::to_string).collect();
    if order.len() > KNOWN.len() {
        meanings[KNOWN.len() - 1] += " or slower";
    }
    let grades: FxHashMap<Rate, Grade> = order.into_iter().zip(KNOWN).collect();
    let grade = |rate: Rate| grades.get(&rate).copied().unwrap_or(Grade::High);
    (rates.into_iter().map(|rate| rate.map_or(Grade::Unknown, grade)).collect(), meanings)
}

fn errors(map: &Map, cable: &Cable) -> Option<f64> {
    let ports = cable.ends.iter().filter_map(|end| map.readings.ports.get(end));
    ports
        .map(|port| port.errors.values().map(|&value| value as f64).sum())
        .reduce(|one, other| one + other)
}

fn load(map: &Map, cable: &Cable) -> Option<f64> {
    cable.ends.iter().filter_map(|&end| map.load(end)).flatten().reduce(f64::max)
}

impl Map {
    pub(super) fn port(&self, (node, number): End) -> &crate::discovery::NodePort {
        &self.report.subnet.nodes[node].ports[usize::from(number)]
    }

    /// How much of its link's data rate a port sends, and receives.
    pub(super) fn load(&self, end: End) -> Option<[f64; 2]> {
        let most = Counter::PortXmitData.max_per_second(self.port(end).rate?, self.flavor);
        Some(self.readings.ports.get(&end)?.growth?.map(|growth| growth / most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grade_starts_at_its_step() {
        let values = [None, Some(0.0), Some(1.0), Some(999.0), Some(1000.0)];
        let grades = [Grade::Unknown, Grade::Plain, Grade::Low, Grade::Middle, Grade::High];
        assert_eq!(values.map(|value| by_steps(value, [1.0, 10.0, 1000.0])), grades);
    }
}
