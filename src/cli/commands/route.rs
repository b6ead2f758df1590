//! `madlab route`.

use madlab::{DataPath, DropReason, Error, Hop, LaneMerge, PKey, PathOptions, Status};
use serde_json::json;

use crate::failure::{Failure, Outcome, despite_closed_pipe};
use crate::options::Options;
use crate::output::warn;
use crate::values::{number, service_level};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab route node0001 node0032
  madlab route node0001 lid:20 --sl 4")]
pub struct Args {
    /// The node that sends
    #[arg(value_name = "FROM")]
    from: String,
    /// The node that receives, or a LID
    #[arg(value_name = "TO")]
    to: String,
    /// The service level [default: the one that the SA gives; the warnings then cover every level]
    #[arg(long, value_parser = service_level)]
    sl: Option<u8>,
    /// The partition [default: the one that the SA gives]
    #[arg(long, value_parser = number::<u16>)]
    pkey: Option<u16>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut wanted = PathOptions::default();
        (wanted.sl, wanted.pkey) = (self.sl, self.pkey.map(PKey));
        let path = self.options.lab()?.path(&self.from, &self.to, wanted)?;
        despite_closed_pipe(self.show_hops(&path))?;
        path.merges.iter().for_each(|merge| warn_of_merge(merge, &path.route.hops));
        if let Some((port, reason)) = &path.route.dropped {
            return Err(Failure::failed(self.why_dropped(&path, port, *reason)).during("no route"));
        }
        match (&path.sa_error, self.sl) {
            (Some(Error::Status(Status::SA_NO_RECORDS)), Some(sl)) => {
                warn(format_args!("the SA gives no path on SL {sl} between these ports"));
            }
            (Some(Error::Status(Status::SA_NO_RECORDS)), None) => {
                warn("the SA gives no path between these ports, so this is for SL 0");
            }
            (Some(_), None) => warn("no SA tells the path's SL, so this is for SL 0; give --sl"),
            (Some(_), Some(_)) | (None, _) => {}
        }
        Ok(())
    }

    fn show_hops(&self, DataPath { route, sl, .. }: &DataPath) -> Outcome {
        let mut output = self.options.output();
        let partition = route.pkey.map(|pkey| format!("  P_Key {pkey}")).unwrap_or_default();
        for Hop { from, to, from_unique, to_unique, rate, mtu, lanes, .. } in &route.hops {
            let (lane, mtu) = (lanes[usize::from(*sl)], mtu.bytes());
            let object = || {
                json!({
                    "from": from, "to": to, "SL": sl, "VL": lane, "MTU": mtu,
                    "Rate": rate.to_string(), "P_Key": route.pkey,
                    "from_unique": from_unique, "to_unique": to_unique,
                })
            };
            output.put(object, || {
                format!(
                    "{from_unique} -> {to_unique}{partition}  SL {sl}  VL {lane}  MTU {mtu}  {rate}"
                )
            })?;
        }
        output.flush()
    }

    fn why_dropped(&self, path: &DataPath, port: &str, reason: DropReason) -> String {
        let dropped = format!("a packet is dropped at {port} ({})", reason.name());
        match (reason, path.route.pkey, self.pkey.map(PKey)) {
            (DropReason::NoVirtualLane, ..) => {
                format!("{port} maps SL {} to VL 15, and so discards it", path.sl)
            }
            (DropReason::BadPkey, None, Some(wanted)) => {
                format!("{port} is not in the partition {wanted}")
            }
            (DropReason::BadPkey, None, None) => format!("{port} is in no partition"),
            (DropReason::BadPkey, Some(pkey), Some(_)) => {
                format!("{dropped}, which does not admit the P_Key {pkey}")
            }
            (DropReason::BadPkey, Some(_), None) => format!(
                "{dropped}; the two ends need a partition in common, of which one is a full member"
            ),
            _ => dropped,
        }
    }
}

fn warn_of_merge(LaneMerge { levels, hop, apart_at, .. }: &LaneMerge, hops: &[Hop]) {
    let (hop, other) = (&hops[*hop], &hops[*apart_at]);
    let list = |numbers: &[u8]| numbers.iter().map(u8::to_string).collect::<Vec<_>>().join(", ");
    let lanes_on = |hop: &Hop| levels.iter().map(|&sl| hop.lanes[usize::from(sl)]).collect();
    let [shared, apart]: [Vec<u8>; 2] = [hop, other].map(lanes_on);
    warn(format_args!(
        "SLs {} share VL {} from {} to {}, but have VLs {} from {}",
        list(levels),
        shared[0],
        hop.from,
        hop.to,
        list(&apart),
        other.from
    ));
}
