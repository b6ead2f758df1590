//! Giving nodes a profile.

use madlab_mad::attr::Speed;
use madlab_mad::wire::{Flavor, MadSize, printable};
use wildmatch::WildMatch;

use super::{Topology, TopologyError};
use crate::Profile;

impl Topology {
    /// Gives a profile to each host, or each switch, whose description, first word or id fits a
    /// pattern with `*` and `?`.
    pub fn equip(&mut self, pattern: &str, profile: &Profile) -> Result<(), TopologyError> {
        let refuse = |cause: &str| {
            Err(TopologyError(format!("the profile for \"{}\": {cause}", printable(pattern))))
        };
        if let Err(error) = profile.check() {
            return refuse(&error.to_string());
        }
        let is_slow = profile.best_rate().is_some_and(|rate| rate.speed < Speed::Edr);
        if self.flavor == Flavor::Opa && (profile.mad_size() == Some(MadSize::Small) || is_slow) {
            return refuse(
                "Omni-Path needs jumbo MADs and 25 Gb/s lanes (EDR), so InfiniBand hardware cannot join it",
            );
        }
        let (wanted, index) = (WildMatch::new_case_insensitive(pattern), Some(self.profiles.len()));
        for node in self.nodes.iter_mut().filter(|node| node.is_switch() == profile.switch) {
            let description = node.description.text();
            if [
                description.trim(),
                description.split_whitespace().next().unwrap_or_default(),
                &node.id,
            ]
            .iter()
            .any(|name| wanted.matches(name))
            {
                node.profile = index;
                node.vendor = profile.vendor.unwrap_or(node.vendor);
                node.device = profile.device.unwrap_or(node.device);
                node.ports = profile.ports.unwrap_or(node.ports);
            }
        }
        if self.nodes.iter().all(|node| node.profile != index) {
            return refuse(if profile.switch {
                "no switch has such a name"
            } else {
                "no host has such a name"
            });
        }
        let mut ends = self.links.iter().flat_map(|link| link.ends).chain(self.origin);
        if let Some(end) = ends.find(|end| end.port > self.nodes[end.node].ports) {
            let node = &self.nodes[end.node];
            return refuse(&format!(
                "it has {} ports, but \"{}\" has a cable on port {}",
                node.ports, node.description, end.port
            ));
        }
        self.profiles.push(profile.clone());
        Ok(())
    }
}
