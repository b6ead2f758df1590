//! The names that a node's description gives it, and patterns that fit them.

use madlab_mad::wire::Description;
use wildmatch::WildMatch;

/// The first word of a description, which is a host's name.
pub(crate) fn first_word(description: &str) -> &str {
    description.split_whitespace().next().unwrap_or_default()
}

/// The NAME in `MF0;NAME:MODEL/U1`, which is how NVIDIA's managed switches describe themselves.
pub fn switch_name(description: &str) -> Option<&str> {
    let rest = description.trim_start().strip_prefix("MF0;")?;
    let (name, _model) = rest.rsplit_once(':').or(rest.split_once('/')).unwrap_or((rest, ""));
    Some(name.trim()).filter(|name| !name.is_empty())
}

/// Whether an adapter of this description is SHARP's, which is built into a switch and is no host.
pub fn is_aggregation_node(description: &str) -> bool {
    description.trim_end().ends_with("Aggregation Node")
}

/// What people call a node of this description: the name of its host, or of a managed switch.
pub fn short_name(description: &str) -> &str {
    switch_name(description).unwrap_or_else(|| first_word(description))
}

/// Text in which `*` stands for any characters and `?` for one. Letter case does not count.
pub(crate) struct Pattern(WildMatch);

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self(WildMatch::new_case_insensitive(text.trim()))
    }

    pub fn has_wildcards(text: &str) -> bool {
        text.contains(['*', '?'])
    }

    pub fn fits(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// Whether it fits the whole description, its first word, or the switch's name in it.
    pub fn fits_description(&self, description: &Description) -> bool {
        self.fits_name(&description.text())
    }

    /// The same for a name from a node name map.
    pub fn fits_name(&self, text: &str) -> bool {
        self.fits(text.trim())
            || self.fits(first_word(text))
            || switch_name(text).is_some_and(|name| self.fits(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_managed_switch_has_its_name_before_its_model() {
        assert_eq!(switch_name("MF0;row 2:MQM8700/U1"), Some("row 2"));
        assert_eq!(switch_name("MF0;core:IS5600/L01/U1"), Some("core"));
        assert_eq!(switch_name("MF0;edge/U1"), Some("edge"));
    }

    #[test]
    fn other_descriptions_have_no_switch_name() {
        assert_eq!([switch_name("host1 mlx5_0"), switch_name("MF0;:SX6036/U1")], [None, None]);
    }

    #[test]
    fn a_pattern_fits_a_description_or_its_first_word_in_any_case() {
        let fits =
            |pattern| Pattern::new(pattern).fits_description(&Description::new("host1 mlx5_0"));
        assert_eq!(["HOST?", "*mlx5_0", "mlx5_0", "host"].map(fits), [true, true, false, false]);
    }
}
