//! The pieces that a subnet falls into when links go down.

use crate::{Fabric, Port, PortId};

impl Fabric {
    /// The end ports of the largest piece of `home`'s subnet, in their order, if that piece has more
    /// of them than the one that `home` is in. The subnet is all that cables lead to, up or down.
    pub fn larger_piece(&self, home: PortId) -> Option<Vec<PortId>> {
        let none_seen = || vec![false; self.port_slots()];
        let subnet = self.reachable(home, Port::cabled_to, &mut none_seen());
        let mut seen = none_seen();
        let mut largest = self.reachable(home, Port::peer, &mut seen);
        for end_port in subnet {
            let piece = self.reachable(end_port, Port::peer, &mut seen);
            if piece.len() > largest.len() {
                largest = piece;
            }
        }
        largest.sort_unstable();
        (!largest.contains(&home)).then_some(largest)
    }

    /// The end ports that `far_end` leads to from `start`, but for those that have been seen.
    fn reachable(
        &self,
        start: PortId,
        far_end: fn(&Port) -> Option<PortId>,
        seen: &mut [bool],
    ) -> Vec<PortId> {
        let mut is_new = |port: &PortId| !std::mem::replace(&mut seen[port.index()], true);
        let mut found: Vec<PortId> = Some(start).filter(&mut is_new).into_iter().collect();
        let mut next = 0;
        while let Some(&end_port) = found.get(next) {
            next += 1;
            // A host does not forward between its ports, so only this one's cable counts.
            let ports = self.node_of(end_port).external_ports();
            let own = ports.filter(|&port| self.end_port(port) == end_port);
            let neighbors = own.filter_map(|port| far_end(&self[port]));
            found.extend(neighbors.map(|port| self.end_port(port)).filter(&mut is_new));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use crate::Fabric;
    use crate::testing::{from_text, generated, port};

    fn larger_piece(mut fabric: Fabric, home: &str, pulled: &[&str]) -> Option<usize> {
        for name in pulled {
            fabric.set_pulled(port(&fabric, name), true);
        }
        fabric.larger_piece(port(&fabric, home)).map(|piece| piece.len())
    }

    #[test]
    fn a_port_that_is_cut_off_finds_the_rest() {
        assert_eq!(larger_piece(generated("star:3"), "node0001:1", &["node0001:1"]), Some(3));
    }

    #[test]
    fn the_largest_piece_finds_none() {
        assert_eq!(larger_piece(generated("star:3"), "node0002:1", &["node0001:1"]), None);
    }

    #[test]
    fn a_piece_of_the_same_size_is_not_larger() {
        assert_eq!(
            larger_piece(generated("star:2"), "node0001:1", &["node0001:1", "node0002:1"]),
            None
        );
    }

    #[test]
    fn another_subnet_behind_a_host_does_not_count() {
        let fabric = from_text(
            "Hca 2 \"both\"\n[1] \"small\"[1]\n[2] \"large\"[1]\n\n\
             Hca 1 \"other\"\n[1] \"large\"[2]\n\n\
             Switch 2 \"small\"\n[1] \"both\"[1]\n\n\
             Switch 2 \"large\"\n[1] \"both\"[2]\n[2] \"other\"[1]\n",
        );
        assert_eq!(larger_piece(fabric, "small:0", &[]), None);
    }
}
