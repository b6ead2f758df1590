//! `--verbose` and `MADLAB_LOG`, which send the library's log to standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::{Failure, Outcome};

const VARIABLE: &str = "MADLAB_LOG";

/// Installs a subscriber only if a log is asked for. Without one, an event costs next to nothing.
pub fn start(verbosity: u8) -> Outcome {
    let setting = std::env::var_os(VARIABLE).unwrap_or_default();
    if let Some(filter) = filter(&setting.to_string_lossy(), verbosity)? {
        // A standard error that has been closed must not stop the lab.
        let format = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .log_internal_errors(false);
        tracing_subscriber::registry().with(format).with(filter).init();
    }
    Ok(())
}

/// `setting` is a list of `LEVEL` and `MODULE=LEVEL`. A verbosity takes the place of its `LEVEL`.
fn filter(setting: &str, verbosity: u8) -> Outcome<Option<Targets>> {
    let mut filter = Targets::new();
    for directive in setting.split(',').map(str::trim).filter(|directive| !directive.is_empty()) {
        filter = with_directive(filter, directive).ok_or_else(|| {
            Failure::usage(format!(
                "{VARIABLE}: {directive:?} is not a level (off, error, warn, info, debug or trace), \
                 nor a module of madlab with a level, such as madlab::server=debug"
            ))
        })?;
    }
    filter = match verbosity {
        0 => filter,
        1 => filter.with_default(LevelFilter::INFO),
        2 => filter.with_default(LevelFilter::DEBUG),
        3.. => filter.with_default(LevelFilter::TRACE),
    };
    Ok(Some(filter).filter(|filter| *filter != Targets::new()))
}

/// `Targets` has a parser, but it takes any misspelt level for the name of a module.
fn with_directive(filter: Targets, directive: &str) -> Option<Targets> {
    let level = |text: &str| text.parse::<LevelFilter>().ok().filter(|_| !text.is_empty());
    let is_module = |text: &str| text.starts_with("madlab");
    match directive.split_once('=').map(|(module, text)| (module.trim(), text.trim())) {
        Some((module, text)) if is_module(module) => Some(filter.with_target(module, level(text)?)),
        Some(_) => None,
        None if is_module(directive) => Some(filter.with_target(directive, LevelFilter::TRACE)),
        None => Some(filter.with_default(level(directive)?)),
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn with_neither_flag_nor_variable_there_is_no_log() {
        assert_eq!(filter("", 0).unwrap(), None);
    }

    #[test]
    fn a_module_has_its_own_level_beside_that_of_the_flag() {
        let filter = filter("warn, madlab::server=DEBUG", 1).unwrap().unwrap();
        assert!(filter.would_enable("madlab::server::reactor", &Level::DEBUG));
        assert!(filter.would_enable("madlab::exec", &Level::INFO));
        assert!(!filter.would_enable("madlab::exec", &Level::DEBUG));
    }

    #[test]
    fn a_misspelt_setting_is_refused() {
        for setting in ["verbose", "madlab=loud", "madlab=", "server=debug", "info,=", "a=b=c"] {
            assert!(filter(setting, 0).is_err(), "{setting}");
        }
    }
}
