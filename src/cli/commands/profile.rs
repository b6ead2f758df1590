//! `madlab profile`.

use madlab::Profile;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::output::Output;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab profile connectx-7 > mine.toml")]
pub struct Args {
    /// A built-in profile, a TOML file, or a QUERY_DEV_CAP block; a wrong name lists the built-in ones
    profile: String,
    /// Write a JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (profile, mut output) =
            (Profile::load(&self.profile).map_err(Failure::usage)?, Output::new(self.json));
        output.put(|| json!(profile), || profile.to_toml().trim_end().to_owned())?;
        output.flush()
    }
}
