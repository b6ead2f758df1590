//! Adding, listing and ending flows.

use madlab_fabric::{FlowStatus, Flows, TrafficId};
use madlab_umad::Result;

use super::Engine;
use crate::traffic::{AddedTraffic, Flow, FlowPort};

/// How many flows one reply lists, so that a long list neither holds the lock nor fills memory.
pub(crate) const FLOWS_PER_REPLY: usize = 4096;

impl Engine {
    pub(super) fn add_traffic(&mut self, flows: &Flows) -> Result<AddedTraffic> {
        let (id, count) = self.subnet.fabric.add_flows(flows, self.subnet.now)?;
        // Many flows have a long window, in which their counters would stand still. Ending it at
        // once each time that the flows double costs no more than twice the last sharing out.
        if 2 * count > self.subnet.fabric.flow_count() {
            self.subnet.share_flows();
        }
        Ok(AddedTraffic { id, flows: count })
    }

    pub(super) fn clear_traffic(&mut self, only: Option<TrafficId>) -> Result<()> {
        Ok(self.subnet.fabric.clear_flows(only, self.subnet.now)?)
    }

    /// The next flows after the first `skipped`.
    pub(super) fn traffic(&mut self, skipped: usize) -> Vec<Flow> {
        self.subnet.share_flows();
        let fabric = &self.subnet.fabric;
        let place =
            |port| FlowPort { name: fabric.unique_label(port), id: self.subnet.id_of(port) };
        let flow = |status: FlowStatus| Flow {
            id: status.id,
            from: place(status.from),
            to: place(status.to),
            sl: status.sl,
            asked: status.asked,
            sent: status.sent,
            bottleneck: status.bottleneck.map(place),
            lost: status.loss.map(|loss| (place(loss.at), loss.reason)),
        };
        fabric.flows(skipped).take(FLOWS_PER_REPLY).map(flow).collect()
    }
}
