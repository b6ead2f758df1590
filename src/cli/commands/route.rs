//! `madlab route`.

use madlab::Hop;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::warn;
use crate::values::service_level;

/// A packet whose service level maps to this lane is discarded.
const DISCARD: u8 = 15;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The node that sends
    #[arg(value_name = "FROM")]
    from: String,
    /// The node that receives, or a LID
    #[arg(value_name = "TO")]
    to: String,
    /// The service level [default: 0; the warnings then cover every level]
    #[arg(long, value_parser = service_level)]
    sl: Option<u8>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (route, mut output) =
            (self.options.lab()?.route(&self.from, &self.to)?, self.options.output());
        let sl = usize::from(self.sl.unwrap_or(0));
        for Hop { from, to, rate, mtu, lanes, .. } in &route.hops {
            let object = || json!({ "from": from, "to": to, "SL": sl, "VL": lanes[sl], "MTU": mtu.bytes(), "Rate": rate.to_string() });
            output.put(object, || {
                format!("{from} -> {to}  VL {}  MTU {}  {rate}", lanes[sl], mtu.bytes())
            })?;
        }
        output.flush()?;
        route.hops.iter().for_each(|hop| self.warn_of_merges(hop, &route.hops));
        let discarding = route.hops.iter().find(|hop| hop.lanes[sl] == DISCARD);
        match (discarding, route.dropped) {
            (Some(hop), _) => Err(Failure::failed(format!(
                "no route: {} maps SL {sl} to VL 15, and so discards it",
                hop.from
            ))),
            (None, Some((port, reason))) => Err(Failure::failed(format!(
                "no route: a packet is dropped at {port} ({})",
                reason.name()
            ))),
            (None, None) => Ok(()),
        }
    }

    /// Levels that are kept apart on one hop, and so are meant to be, but share a lane on this one.
    fn warn_of_merges(&self, hop: &Hop, hops: &[Hop]) {
        for lane in 0..DISCARD {
            let levels: Vec<usize> = (0..16).filter(|&sl| hop.lanes[sl] == lane).collect();
            let apart = |other: &&Hop| {
                let mut lanes =
                    levels.iter().map(|&sl| other.lanes[sl]).filter(|&lane| lane != DISCARD);
                lanes.next().is_some_and(|first| lanes.any(|lane| lane != first))
            };
            if let Some(other) = hops
                .iter()
                .find(apart)
                .filter(|_| self.sl.is_none_or(|sl| levels.contains(&sl.into())))
            {
                let list = |of: &dyn Fn(usize) -> usize| {
                    levels.iter().map(|&sl| of(sl).to_string()).collect::<Vec<_>>().join(", ")
                };
                let (merged, lanes) = (list(&|sl| sl), list(&|sl| other.lanes[sl].into()));
                warn(format_args!(
                    "SLs {merged} share VL {lane} from {} to {}, but have VLs {lanes} from {}",
                    hop.from, hop.to, other.from
                ));
            }
        }
    }
}
