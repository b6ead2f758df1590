//! `madlab map`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use madlab::map::{Coloring, Mapper};
use serde_json::json;

use super::check::Checks;
use crate::failure::{Failure, Outcome};
use crate::options::{Options, is_same_file};
use crate::output::Progress;
use crate::values::{create, duration, is_stdin, output_path, write_error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A page with search, routes and findings
    Html,
    /// The same picture, still
    Svg,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum ColorBy {
    State,
    Rate,
    Errors,
    Load,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  madlab map -o map.html\n  \
                        madlab map -o map.svg --color-by rate --generate torus:4x4x4")]
pub struct Args {
    /// The file to write, whose name ends in .html or .svg
    #[arg(short, long, value_name = "FILE", default_value = "map.html")]
    output: PathBuf,
    /// What to write, whatever the file's name
    #[arg(long)]
    format: Option<Format>,
    /// What the colours of the cables show; a page can change to the others
    #[arg(long, value_name = "WHAT", default_value = "state", alias = "colour-by")]
    color_by: ColorBy,
    /// The time between the two readings that give the load; 0s reads no load
    #[arg(long, default_value = "1s", value_parser = duration)]
    interval: Duration,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (path, format) = (output_path(&self.output)?, self.format()?);
        self.refuse_overwriting()?;
        let coloring = match self.color_by {
            ColorBy::State => Coloring::State,
            ColorBy::Rate => Coloring::Rate,
            ColorBy::Errors => Coloring::Errors,
            ColorBy::Load => Coloring::Load,
        };
        let shows_load = format == Format::Html || coloring == Coloring::Load;
        let (check, port, _lab) = self.checks.open(&self.options)?;
        let mapper = Mapper::default().check(check).interval(if shows_load {
            self.interval
        } else {
            Duration::ZERO
        });
        let mut progress = Progress::new();
        let map = mapper.run_with(&port, move |activity| progress.show(activity))?;
        let text = match format {
            Format::Html => map.html(coloring),
            Format::Svg => map.svg(coloring),
        };
        create(path)?.write_all(text.as_bytes()).map_err(|error| write_error(path, &error))?;
        // The summary would end up in the picture.
        if is_same_file(path, Path::new("/dev/stdout")) {
            return Ok(());
        }

        let (report, mut output) = (map.report(), self.options.output());
        let object = || {
            json!({
                "file": path.to_string_lossy(),
                "bytes": text.len(),
                "shape": map.shape(),
                "nodes": report.subnet.nodes.len(),
                "links": report.subnet.links().count(),
                "findings": report.findings.len(),
            })
        };
        output.put(object, || format!("{}: {map}", path.display()))?;
        output.flush()
    }

    fn refuse_overwriting(&self) -> Outcome {
        let files = self.options.files().chain(self.checks.against.as_deref());
        let mut files = files.map(|it| if is_stdin(it) { Path::new("/dev/stdin") } else { it });
        // A terminal is both standard input and standard output, and loses nothing.
        if self.output.is_file() && files.any(|file| is_same_file(file, &self.output)) {
            return Err(Failure::usage(format!(
                "{}: another option names this file too; give -o a file of its own",
                self.output.display()
            )));
        }
        Ok(())
    }

    fn format(&self) -> Outcome<Format> {
        let extension = self.output.extension().unwrap_or_default().to_ascii_lowercase();
        match (self.format, extension.to_str()) {
            (Some(format), _) => Ok(format),
            (None, Some("html" | "htm")) => Ok(Format::Html),
            (None, Some("svg")) => Ok(Format::Svg),
            (None, _) => Err(Failure::usage(format!(
                "{}: end the name in .html or .svg, or give --format",
                self.output.display()
            ))),
        }
    }
}
