//! `madlab save`.

use std::path::PathBuf;

use serde_json::json;

use crate::failure::Outcome;
use crate::options::Options;
use crate::values::output_path;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab save lab.saved
  madlab save big.saved --generate fat-tree:36,3
  madlab exec -t lab.saved -- dump_fts")]
pub struct Args {
    /// The file to write, whole or not at all
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let path = output_path(&self.file)?;
        self.options.warn_of_default_lab();
        let lab = self.options.lab()?;
        lab.settle()?;
        let saved = lab.save()?;
        drop(lab);
        saved.write(path)?;
        // People get no line, so that the file can be standard output.
        let mut output = self.options.output();
        if output.json {
            let (file, flavor) = (path.to_string_lossy(), saved.flavor().to_string());
            let object = || json!({ "file": file, "flavor": flavor, "nodes": saved.node_count() });
            output.put(object, String::new)?;
        }
        output.flush()
    }
}
