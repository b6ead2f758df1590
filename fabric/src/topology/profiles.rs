//! Giving the nodes of a topology a profile.

use madlab_mad::attr::Speed;
use madlab_mad::wire::{Flavor, MadSize};

use super::Topology;
use crate::InputErrorKind::{InvalidValue, NoSuchNode, NoSuchPort};
use crate::pattern::Pattern;
use crate::{InputError, NodeNameMap, Profile};

impl Topology {
    /// Gives a profile to each host, or each switch, whose name or id fits a pattern with `*` and
    /// `?`. A later profile wins. After an error the topology is as it was.
    pub fn apply_profile(&mut self, pattern: &str, profile: &Profile) -> Result<(), InputError> {
        self.apply_profile_with_names(pattern, profile, None)
    }

    /// The same, where the pattern may also fit a name from a map.
    #[doc(hidden)]
    pub fn apply_profile_with_names(
        &mut self,
        pattern: &str,
        profile: &Profile,
        names: Option<&NodeNameMap>,
    ) -> Result<(), InputError> {
        let chosen = self
            .nodes_for_profile(&Pattern::new(pattern), profile, names)
            .map_err(|error| error.context(format_args!("the profile for \"{pattern}\"")))?;
        for index in chosen {
            let node = &mut self.nodes[index];
            node.profile = Some(self.profiles.len());
            node.vendor = profile.vendor.unwrap_or(node.vendor);
            node.device = profile.device.unwrap_or(node.device);
            node.ports = profile.ports.unwrap_or(node.ports);
        }
        self.profiles.push(profile.clone());
        Ok(())
    }

    /// The indexes of the nodes that the pattern fits, if they can all have the profile.
    fn nodes_for_profile(
        &self,
        pattern: &Pattern,
        profile: &Profile,
        names: Option<&NodeNameMap>,
    ) -> Result<Vec<usize>, InputError> {
        profile.check()?;
        if self.flavor == Flavor::Opa {
            check_suits_omni_path(profile)?;
        }
        let fits = |&index: &usize| {
            let node = &self.nodes[index];
            node.is_switch() == profile.switch
                && (pattern.fits_description(&node.description)
                    || pattern.fits(&node.id)
                    || names
                        .and_then(|names| names.name(node.guid))
                        .is_some_and(|name| pattern.fits_name(name)))
        };
        let chosen: Vec<usize> = (0..self.nodes.len()).filter(fits).collect();
        if chosen.is_empty() {
            let kind = if profile.switch { "switch" } else { "host" };
            return Err(InputError::new(NoSuchNode, format!("no {kind} has such a name")));
        }
        if let Some(ports) = profile.ports
            && let Some(end) = (self.cabled_ends().chain(self.origin))
                .find(|end| end.port > ports && fits(&end.node))
        {
            let name = self.nodes[end.node].description;
            let cause =
                format!("it has {ports} ports, but \"{name}\" has a cable on port {}", end.port);
            return Err(InputError::new(NoSuchPort, cause));
        }
        Ok(chosen)
    }
}

pub(super) fn check_suits_omni_path(profile: &Profile) -> Result<(), InputError> {
    let is_slow = profile.best_rate().is_some_and(|rate| rate.speed < Speed::Edr);
    if is_slow || profile.mad_size() == Some(MadSize::Small) {
        let cause = "Omni-Path needs jumbo MADs and 25 Gb/s lanes (EDR), so InfiniBand hardware \
                     cannot join it";
        return Err(InputError::new(InvalidValue, cause));
    }
    if profile.split_devices {
        return Err(InputError::new(InvalidValue, "Omni-Path has no split devices"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::samples::{IBNETDISCOVER, read};
    use super::*;

    fn profile(toml: &str) -> Profile {
        Profile::from_toml(toml).unwrap()
    }

    fn devices(topology: &Topology) -> Vec<u16> {
        topology.nodes.iter().map(|node| node.device).collect()
    }

    #[test]
    fn a_profile_is_for_hosts_or_for_switches() {
        let mut topology = read(IBNETDISCOVER);
        topology.apply_profile("*", &profile("device = 1")).unwrap();
        topology.apply_profile("*", &profile("switch = true\ndevice = 2")).unwrap();
        assert_eq!(devices(&topology), [2, 1, 1]);
    }

    #[test]
    fn a_later_profile_wins() {
        let mut topology = read(IBNETDISCOVER);
        topology.apply_profile("*", &profile("device = 1")).unwrap();
        topology.apply_profile("be?a", &profile("device = 2")).unwrap();
        assert_eq!(devices(&topology), [0, 1, 2]);
    }

    #[test]
    fn a_pattern_must_fit_a_node() {
        let error = read(IBNETDISCOVER).apply_profile("top*", &profile("")).unwrap_err();
        assert_eq!(error.kind(), NoSuchNode);
    }

    #[test]
    fn a_profile_that_lacks_a_cabled_port_changes_nothing() {
        let mut topology = read(IBNETDISCOVER);
        let error = topology.apply_profile("*", &profile("ports = 1")).unwrap_err();
        assert_eq!((error.kind(), topology), (NoSuchPort, read(IBNETDISCOVER)));
    }

    #[test]
    fn an_omni_path_adapter_cannot_be_split() {
        let mut topology = read(IBNETDISCOVER).into_omni_path().unwrap();
        let error = topology.apply_profile("*", &profile("split_devices = true")).unwrap_err();
        assert_eq!(error.kind(), InvalidValue);
    }

    #[test]
    fn infiniband_hardware_cannot_join_omni_path_in_either_order() {
        let mut topology = read(IBNETDISCOVER);
        let mut omni_path = topology.clone().into_omni_path().unwrap();
        let small = profile("max_mad = 256");
        assert_eq!(omni_path.apply_profile("*", &small).unwrap_err().kind(), InvalidValue);
        topology.apply_profile("*", &small).unwrap();
        assert_eq!(topology.into_omni_path().unwrap_err().kind(), InvalidValue);
    }

    #[test]
    fn a_pattern_may_fit_a_name_from_a_map() {
        let mut topology = read(IBNETDISCOVER);
        let names = NodeNameMap::from_text("0xb0 \"login1 HCA-1\"").unwrap();
        topology.apply_profile_with_names("login?", &profile("device = 2"), Some(&names)).unwrap();
        assert_eq!(devices(&topology), [0, 0, 2]);
    }
}
