//! `madlab ports`.

use madlab::Device;
use serde_json::json;

use crate::failure::Outcome;
use crate::output::{Output, note, warn};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab ports")]
pub struct Args {
    /// Write one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (devices, mut output) = (Device::list()?, Output::new(self.json));
        if devices.is_empty() {
            note("this machine has no adapter, or the module ib_umad is not loaded");
        }
        for device in devices {
            let status = match device.status() {
                Ok(status) => status,
                Err(error) => {
                    warn(format_args!("{device}: {error}"));
                    continue;
                }
            };
            let (path, rate) = (device.path().display(), status.rate.map(|rate| rate.to_string()));
            let object = || {
                json!({
                    "Device": device.to_string(),
                    "Path": path.to_string(),
                    "Flavor": device.flavor().to_string(),
                    "PortNum": device.number(),
                    "PortGUID": status.guid().to_string(),
                    "GID": status.gid.to_string(),
                    "LID": status.lid,
                    "MasterSMLID": status.sm_lid,
                    "PortState": status.state,
                    "PortPhysicalState": status.physical_state,
                    "Rate": rate,
                })
            };
            output.put(object, || {
                format!(
                    "{device}  {path}  {}  {}  {}  {}  LID {}  GID {}",
                    device.flavor(),
                    status.state,
                    status.physical_state,
                    rate.as_deref().unwrap_or("-"),
                    status.lid,
                    status.gid
                )
            })?;
        }
        output.flush()
    }
}
