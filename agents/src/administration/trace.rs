//! Omni-Path's trace records: the nodes on a path.

use madlab_mad::attr::ib::PathRecord;
use madlab_mad::attr::opa::TraceRecord;
use madlab_mad::wire::{Attribute, Method, Record, Status};

use super::paths::paths;
use super::selection::{Selection, valid_if};
use super::view::View;

/// What opa-fm has for IDGeneration.
const ID_GENERATION: u16 = 0xff;

/// The records of the first path that matches a request for paths, from its source on.
pub(super) fn trace(view: &mut View, mut request: Selection) -> Result<Selection, Status> {
    let names_end = |lid, gid| request.gives(lid) || request.gives(gid);
    valid_if(names_end("SLID", "SGID") && names_end("DLID", "DGID"))?;
    paths(view, Method::GET, &mut request)?;
    let (path, mut hops) =
        (PathRecord::from_bytes(&request.records), Selection::new(&TraceRecord::SCHEMA, &[], 0, 0));
    let (Some(mut at), Some(target)) = (view.owner_of(path.slid()), view.owner_of(path.dlid()))
    else {
        return Ok(hops);
    };
    // The path's LIDs may be other ports' too, and then the tables need not lead to its end.
    for _ in 0..view.subnet.nodes.len() + 1 {
        let is_switch = view.subnet.nodes[at.0].is_switch();
        let route = view.table(at.0).get(usize::from(path.dlid().0)).copied();
        let Some(exit) = (if is_switch { route } else { Some(at.1) }) else { break };
        let node = &view.subnet.nodes[at.0];
        let mut record = *TraceRecord::default().set_id_generation(ID_GENERATION);
        record.set_node_type(node.kind).set_node_id(node.guid).set_chassis_id(node.system_guid);
        if is_switch {
            record.set_entry_port(at.1).set_exit_port(exit);
        } else {
            record.set_entry_port_id(view.subnet.port(at).guid.unwrap_or_default());
        }
        hops.add(&record.to_wire())?;
        match node.ports.get(usize::from(exit)).and_then(|port| port.peer) {
            Some(next) if (at.0, exit) != target => at = next,
            _ => return Ok(hops),
        }
    }
    Err(Status::SA_NO_RECORDS)
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::opa::records;

    use super::super::testing::{request, star};
    use super::*;

    fn hops(conditions: &str) -> Result<Vec<(u64, u8, u8)>, Status> {
        let found = trace(&mut star(), request::<PathRecord>(conditions))?;
        let hops = records(&found.records).map(TraceRecord::to_host);
        Ok(hops.map(|hop| (hop.node_id().0, hop.entry_port(), hop.exit_port())).collect())
    }

    #[test]
    fn a_trace_has_both_hosts_and_the_switchs_two_ports() {
        assert_eq!(hops("SLID=2 DLID=4"), Ok(vec![(2, 0, 0), (1, 1, 3), (4, 0, 0)]));
    }

    #[test]
    fn a_trace_to_a_switch_ends_at_its_port_0() {
        assert_eq!(hops("SLID=2 DLID=1"), Ok(vec![(2, 0, 0), (1, 1, 0)]));
    }

    #[test]
    fn a_trace_needs_both_ends() {
        assert_eq!(hops("SLID=2"), Err(Status::SA_REQUEST_INVALID));
    }
}
