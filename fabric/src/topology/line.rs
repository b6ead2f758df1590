//! The grammar of one line of `ibnetdiscover`'s output, or of an ibsim net file.

use madlab_mad::attr::{NodeType, Rate};
use madlab_mad::wire::{Guid, Lid, parse_number};

use super::{MAX_PORTS, bad_port_count, bad_port_number};
use crate::InputError;
use crate::InputErrorKind::{CutShort, Syntax};

/// What a line says.
#[derive(Debug, PartialEq)]
pub(super) enum Line<'a> {
    /// Blank, a comment, or not part of the format: a banner, a prompt, a tool's complaint.
    Ignored,
    /// The end of a port's line, which was wrapped onto a line of its own.
    Continuation,
    /// `# Initiated from node GUID port GUID`.
    Origin(Guid, Option<Guid>),
    Node(NodeLine<'a>),
    Port(PortLine<'a>),
    NextGuid(GuidLine),
    Setting(Setting, u64),
    Module(&'a str),
    Include(&'a str),
    /// A command for ibsim's console.
    Do,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setting {
    Vendor,
    Device,
    SystemGuid,
    Width,
    Speed,
    ExtendedSpeed,
}

/// `caguid=`, `switchguid=` and their like.
#[derive(Debug, PartialEq)]
pub(super) struct GuidLine {
    pub kind: NodeType,
    pub guid: u64,
    pub port_guid: Option<Guid>,
    /// Whether it is written with `+`, and so is added to the last GUID that was not.
    pub is_relative: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct NodeLine<'a> {
    pub kind: NodeType,
    pub ports: u8,
    pub id: &'a str,
    pub description: Option<&'a str>,
    pub enhanced_port0: bool,
    pub lid_and_lmc: (Lid, u8),
    /// Whether it stops in the middle of `base port 0 lid 1 lmc 0`.
    pub is_broken: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct PortLine<'a> {
    /// Whether it gives the port the other name `peer`, and describes no cable.
    pub defines_alias: bool,
    pub port: u8,
    /// The last text in parentheses after the port: see [`PortLine::host_port_guid`].
    parenthesized: Option<&'a str>,
    pub peer: &'a str,
    pub peer_port: Option<u8>,
    pub lid_and_lmc: (Lid, u8),
    pub rate: Option<Rate>,
    /// A word in a rate's place that is not a rate that we know.
    pub unknown_rate: Option<&'a str>,
    pub masks: Masks,
    pub ending: Ending,
}

/// ibsim's `w=`, `s=` and `e=`, which are masks as in PortInfo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Masks {
    pub width: Option<u8>,
    pub speed: Option<u8>,
    pub extended_speed: Option<u8>,
}

/// How a port's line ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// It gives the link's rate.
    Rate,
    /// It has a comment like `ibnetdiscover`'s, but no rate.
    NoRate,
    /// It has no such comment.
    NoComment,
    /// It stops inside a description or a rate, or before the number of a LID.
    Broken,
}

impl PortLine<'_> {
    /// The port's GUID, if the line is a host's. ibdiagnet2 puts a label such as `(1/1/1)` or `(65)`
    /// after every port. A host's GUID follows that label, and a switch's port has no GUID.
    pub fn host_port_guid(&self) -> Result<Option<Guid>, InputError> {
        self.parenthesized.filter(|text| !text.contains(['/'])).map(guid).transpose()
    }
}

/// What is left of a line. Blanks between tokens mean nothing, and may be missing.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// Passes over `token`, if that is next.
    fn eat(&mut self, token: char) -> bool {
        let Some(rest) = self.0.trim_start().strip_prefix(token) else { return false };
        self.0 = rest;
        true
    }

    fn take_while(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let text = self.0.trim_start();
        let end = text.bytes().position(|byte| !belongs(&byte)).unwrap_or(text.len());
        self.0 = &text[end..];
        &text[..end]
    }

    fn enclosed(&mut self, open: char, close: char) -> Option<&'a str> {
        // An array of one `char` is searched for with less set-up than a plain `char`.
        let (inside, rest) = self.0.trim_start().strip_prefix(open)?.split_once([close])?;
        self.0 = rest;
        Some(inside)
    }

    /// `[3]`, with any `[ext 1]`, `(label)` and `(guid)` after it. Gives the number, and the last
    /// text in parentheses.
    fn port(&mut self) -> Result<Option<(u8, Option<&'a str>)>, InputError> {
        let Some(number) = self.enclosed('[', ']') else { return Ok(None) };
        let port =
            port_number(number.trim()).ok_or_else(|| bad_port_number(format!("{number:?}")))?;
        let mut parenthesized = None;
        loop {
            if let Some(text) = self.enclosed('(', ')') {
                parenthesized = Some(text);
            } else if self.enclosed('[', ']').is_none() {
                return Ok(Some((port, parenthesized)));
            }
        }
    }

    fn number(&mut self) -> Result<u64, InputError> {
        let text = self.take_while(u8::is_ascii_alphanumeric);
        if self.0.is_empty() && ["", "0x"].contains(&text) {
            return Err(cut_short("expected a number"));
        }
        parse_number(text).ok_or_else(|| {
            InputError::new(Syntax, format!("expected a number of up to 64 bits, not {text:?}"))
        })
    }
}

fn cut_short(cause: &str) -> InputError {
    InputError::new(CutShort, format!("the line is cut short: {cause}"))
}

fn port_number(text: &str) -> Option<u8> {
    text.parse().ok().filter(|port| (1..=MAX_PORTS).contains(port))
}

fn guid(text: &str) -> Result<Guid, InputError> {
    // Nearly all are bare digits, which need no copy to be parsed.
    let parsed = u64::from_str_radix(text, 16).map(Guid).or_else(|_| text.trim().parse());
    parsed.map_err(|error| InputError::new(Syntax, format!("{error}, not {text:?}")))
}

pub(super) fn parse(text: &str) -> Result<Line<'_>, InputError> {
    let mut line = statement(text);
    if matches!(line, Ok(Line::Ignored)) && is_continuation(text) {
        line = Ok(Line::Continuation);
    }
    line
}

fn statement(text: &str) -> Result<Line<'_>, InputError> {
    let mut cursor = Cursor(text.trim_start_matches('\u{feff}'));
    if cursor.eat('#') {
        return Ok(origin(cursor.0).unwrap_or(Line::Ignored));
    }
    let defines_alias = cursor.eat('@');
    if starts_with_port(cursor.0) {
        return port(cursor, defines_alias).map(Line::Port);
    }
    let word = cursor.take_while(u8::is_ascii_alphabetic);
    let mut buffer = [0; b"switchguids".len()];
    let Some(keyword) = buffer.get_mut(..word.len()) else { return Ok(Line::Ignored) };
    keyword.copy_from_slice(word.as_bytes());
    keyword.make_ascii_lowercase();
    match &*keyword {
        b"ca" | b"rt" if is_ports_report(cursor.0) => Ok(Line::Ignored),
        b"switch" => node(NodeType::SWITCH, cursor),
        b"ca" | b"hca" => node(NodeType::CA, cursor),
        b"rt" | b"router" => node(NodeType::ROUTER, cursor),
        b"switchguid" | b"switchguids" => next_guid(NodeType::SWITCH, cursor),
        b"caguid" | b"caguids" | b"hcaguid" | b"hcaguids" => next_guid(NodeType::CA, cursor),
        b"rtguid" | b"routerguid" => next_guid(NodeType::ROUTER, cursor),
        b"vendid" => setting(Setting::Vendor, cursor),
        b"devid" => setting(Setting::Device, cursor),
        b"sysimgguid" => setting(Setting::SystemGuid, cursor),
        b"width" => setting(Setting::Width, cursor),
        b"speed" => setting(Setting::Speed, cursor),
        b"extspeed" => setting(Setting::ExtendedSpeed, cursor),
        b"module" if cursor.eat('=') => {
            Ok(Line::Module(cursor.enclosed('"', '"').unwrap_or(cursor.0.trim())))
        }
        b"include" => cursor.enclosed('"', '"').map(Line::Include).ok_or_else(|| {
            InputError::new(Syntax, "expected a file's name in quotes after include")
        }),
        b"do" if cursor.0.starts_with(char::is_whitespace) => Ok(Line::Do),
        _ => Ok(Line::Ignored),
    }
}

/// Tells `[3] "peer"` from a shell's prompt and a log's time stamp, which start with `[` too.
fn starts_with_port(text: &str) -> bool {
    let mut cursor = Cursor(text);
    if !cursor.eat('[') {
        return false;
    }
    let has_number = !cursor.take_while(u8::is_ascii_digit).is_empty() && cursor.eat(']');
    let rest = cursor.0.trim_start();
    let is_message = rest.starts_with(|c: char| c.is_alphanumeric() || c == '+');
    rest.is_empty() || (has_number && !is_message)
}

/// Whether a line ends with a rate, and is not a port's line that was commented out.
fn is_continuation(text: &str) -> bool {
    let last_word = text.split_whitespace().next_back();
    last_word.is_some_and(|word| word.parse::<Rate>().is_ok()) && !text.contains("\"[")
}

fn origin(comment: &str) -> Option<Line<'static>> {
    let mut words = comment.split_whitespace();
    for expected in ["initiated", "from", "node"] {
        words.next().filter(|word| word.eq_ignore_ascii_case(expected))?;
    }
    let node_guid = words.next()?.parse().ok()?;
    Some(Line::Origin(node_guid, words.nth(1).and_then(|guid| guid.parse().ok())))
}

/// A line of `ibnetdiscover -p` may be pasted beside the topology. It goes on with a LID, a port and a GUID.
fn is_ports_report(rest: &str) -> bool {
    let mut words = rest.split_whitespace();
    (0..2).all(|_| words.next().is_some_and(|word| word.parse::<u32>().is_ok()))
        && words.next().is_some_and(|word| word.starts_with("0x") || word.starts_with("0X"))
}

fn setting(setting: Setting, mut cursor: Cursor<'_>) -> Result<Line<'_>, InputError> {
    Ok(if cursor.eat('=') { Line::Setting(setting, cursor.number()?) } else { Line::Ignored })
}

fn next_guid(kind: NodeType, mut cursor: Cursor<'_>) -> Result<Line<'_>, InputError> {
    let is_relative = cursor.eat('+');
    if !cursor.eat('=') && !is_relative {
        return Ok(Line::Ignored);
    }
    let node_guid = cursor.number()?;
    let port_guid = cursor.enclosed('(', ')').map(guid).transpose()?;
    Ok(Line::NextGuid(GuidLine { kind, guid: node_guid, port_guid, is_relative }))
}

/// What follows the keyword in `Switch 36 "ID" # "DESCRIPTION" base port 0 lid 1 lmc 0`.
fn node(kind: NodeType, mut cursor: Cursor<'_>) -> Result<Line<'_>, InputError> {
    let count = cursor.take_while(u8::is_ascii_digit);
    let next = cursor.0.trim_start();
    if count.is_empty() || !(next.is_empty() || next.starts_with('"')) {
        return Ok(Line::Ignored);
    }
    let ports = port_number(count).ok_or_else(|| bad_port_count(count))?;
    let id =
        cursor.enclosed('"', '"').ok_or_else(|| cut_short("expected a node's id in quotes"))?;
    let comment = cursor.0.split_once(['#']).map_or("", |(_, comment)| comment.trim());
    let (description, port0) = split_description(comment)?;
    let words = || port0.split_whitespace();
    let starts_port0 = |word: &str| "base".starts_with(word) || "enhanced".starts_with(word);
    Ok(Line::Node(NodeLine {
        kind,
        ports,
        id,
        description,
        enhanced_port0: words().any(|word| word.eq_ignore_ascii_case("enhanced")),
        lid_and_lmc: lid_and_lmc(port0),
        is_broken: words().next().is_some_and(starts_port0) && word_after(port0, "lmc").is_none(),
    }))
}

/// Splits a node's comment into its description and what it says of port 0.
fn split_description(comment: &str) -> Result<(Option<&str>, &str), InputError> {
    if let Some(quoted) = comment.strip_prefix('"') {
        let (description, port0) = quoted
            .rsplit_once('"')
            .ok_or_else(|| cut_short("the description has no closing quote"))?;
        return Ok((Some(description), port0));
    }
    // Old versions of ibnetdiscover wrote no quotes.
    let keywords = [" enhanced port ", " base port ", " lid ", " lmc "];
    let end = keywords.iter().filter_map(|keyword| comment.find(keyword)).min();
    let (description, port0) = comment.split_at(end.unwrap_or(comment.len()));
    Ok((Some(description).filter(|text| !text.is_empty()), port0))
}

fn word_after<'a>(words: &'a str, key: &str) -> Option<&'a str> {
    words.split_whitespace().skip_while(|word| !word.eq_ignore_ascii_case(key)).nth(1)
}

/// The `lid N lmc N` among some words. A LID that no port can have counts as none, and so does an
/// LMC that the LID is not aligned to.
fn lid_and_lmc(words: &str) -> (Lid, u8) {
    let number_after = |key| word_after(words, key).and_then(parse_number::<u16>).unwrap_or(0);
    let lid = Lid(number_after("lid"));
    if !lid.is_unicast() {
        return (Lid(0), 0);
    }
    match number_after("lmc") {
        lmc @ ..8 if lid.0.is_multiple_of(1 << lmc) => (lid, lmc as u8),
        _ => (lid, 0),
    }
}

/// `[1](GUID) "PEER"[3] w=2 # lid 4 lmc 0 "PEER'S DESCRIPTION" lid 9 4xEDR`.
fn port(mut cursor: Cursor<'_>, defines_alias: bool) -> Result<PortLine<'_>, InputError> {
    let incomplete = || cut_short("expected [PORT] \"PEER\"[PORT]");
    let (port, parenthesized) = cursor.port()?.ok_or_else(incomplete)?;
    let peer = cursor.enclosed('"', '"').ok_or_else(incomplete)?;
    let peer_port = cursor.port()?.map(|(port, _)| port);
    let (options, comment) = cursor.0.split_once(['#']).unwrap_or((cursor.0, ""));
    if options.contains(['[', '(']) {
        return Err(incomplete());
    }
    // The port's own LID comes before the peer's description, and the link's rate after it.
    let (of_port, of_link) = match comment.split_once(['"']) {
        Some((before, quoted)) => (before, quoted.rsplit_once(['"']).map(|(_, after)| after)),
        None => (comment, Some(comment)),
    };
    let mut line = PortLine {
        defines_alias,
        port,
        parenthesized,
        peer,
        peer_port,
        lid_and_lmc: lid_and_lmc(of_port),
        rate: None,
        unknown_rate: None,
        masks: Masks::default(),
        ending: Ending::Rate,
    };
    for word in options.split_whitespace().chain(of_link.unwrap_or("").split_whitespace()) {
        match word.split_once(['=']) {
            Some(("w" | "W", mask)) => line.masks.width = parse_number(mask),
            Some(("s" | "S", mask)) => line.masks.speed = parse_number(mask),
            Some(("e" | "E", mask)) => line.masks.extended_speed = parse_number(mask),
            None if has_form_of_rate(word) => {
                line.rate = word.parse().ok();
                line.unknown_rate = line.rate.is_none().then_some(word);
            }
            Some(_) | None => {}
        }
    }
    if line.unknown_rate.take_if(|word| is_start_of_rate(word)).is_some() {
        line.ending = Ending::Broken;
    } else if line.rate.is_none() && line.unknown_rate.is_none() && line.masks == Masks::default() {
        line.ending = ending_without_rate(comment, of_link);
    }
    Ok(line)
}

/// Whether a word starts with a width and an `x`.
fn has_form_of_rate(word: &str) -> bool {
    word.starts_with(|c| matches!(c, '1'..='9'))
        && word.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['x', 'X'])
}

/// Whether a few more letters would make a rate of this word, as they would of `4xED`.
fn is_start_of_rate(word: &str) -> bool {
    ["SDR", "DR", "R", "0"].iter().any(|rest| format!("{word}{rest}").parse::<Rate>().is_ok())
}

/// `after_description` is `None` if the description has no closing quote.
fn ending_without_rate(comment: &str, after_description: Option<&str>) -> Ending {
    let comment = comment.trim_start();
    if !comment.starts_with('"') && !comment.starts_with("lid") {
        return Ending::NoComment;
    }
    match after_description.map(|words| words.split_whitespace().next_back()) {
        None | Some(Some("l" | "li" | "lid" | "lm" | "lmc")) => Ending::Broken,
        Some(_) => Ending::NoRate,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InputErrorKind::InvalidValue;

    fn port_line(text: &str) -> PortLine<'_> {
        match parse(text) {
            Ok(Line::Port(line)) => line,
            other => panic!("{text}: {other:?}"),
        }
    }

    fn node_line(text: &str) -> NodeLine<'_> {
        match parse(text) {
            Ok(Line::Node(line)) => line,
            other => panic!("{text}: {other:?}"),
        }
    }

    #[test]
    fn prompts_banners_and_logs_are_ignored() {
        for text in
            ["[root@head ~]# ibnetdiscover", "[1]+ Done", "[12:00] up", "Switches are below"]
        {
            assert_eq!(parse(text), Ok(Line::Ignored), "{text}");
        }
    }

    #[test]
    fn a_keyword_may_be_in_any_case() {
        assert_eq!(parse("VendID=0x2c9"), Ok(Line::Setting(Setting::Vendor, 0x2c9)));
    }

    #[test]
    fn a_description_may_hold_quotes_and_hashes() {
        let line = node_line(r#"Switch 8 "S" # "say "hi" # lid 3" base port 0 lid 9 lmc 0"#);
        assert_eq!((line.description, line.lid_and_lmc.0), (Some(r#"say "hi" # lid 3"#), Lid(9)));
    }

    #[test]
    fn an_old_description_has_no_quotes() {
        let line = node_line(r#"Switch 8 "S" # ISR9024 Voltaire enhanced port 0 lid 6 lmc 0"#);
        assert_eq!((line.description, line.enhanced_port0), (Some("ISR9024 Voltaire"), true));
    }

    #[test]
    fn a_port_has_its_own_lid_and_not_its_peers() {
        let line = port_line(r#"[1](a7) "S"[3] # lid 4 lmc 1 "leaf" lid 9 4xEDR"#);
        assert_eq!(line.lid_and_lmc, (Lid(4), 1));
    }

    #[test]
    fn a_lid_that_is_not_unicast_counts_as_none() {
        assert_eq!(lid_and_lmc("lid 65535 lmc 0"), (Lid(0), 0));
    }

    #[test]
    fn an_lmc_that_the_lid_is_not_aligned_to_counts_as_none() {
        assert_eq!(lid_and_lmc("lid 5 lmc 1"), (Lid(5), 0));
    }

    #[test]
    fn a_rate_in_a_description_is_not_the_links() {
        assert_eq!(port_line(r#"[1] "H"[1] # "gpu 8xHDR" lid 4"#).rate, None);
        assert_eq!(port_line(r#"[1] "H"[1] # "gpu 8xHDR"#).rate, None);
    }

    #[test]
    fn a_label_comes_before_a_hosts_guid() {
        for port in ["[1](1)(a7)", "[1](B24D0F0/0/0/1)(a7)", "[1][ext 2](a7)", "[1] (1) (a7)"] {
            let text = format!("{port} \"S\"[3]");
            assert_eq!(port_line(&text).host_port_guid(), Ok(Some(Guid(0xa7))), "{port}");
        }
    }

    #[test]
    fn a_label_alone_is_no_guid() {
        assert_eq!(port_line(r#"[1](1/1/1) "S"[3]"#).host_port_guid(), Ok(None));
    }

    #[test]
    fn a_peers_port_may_have_a_label_too() {
        assert_eq!(
            port_line(r#"[1](1/1/1) "H"[2](0/0/2)(a7) # "b" lid 1 4xEDR"#).peer_port,
            Some(2)
        );
    }

    #[test]
    fn port_0_has_no_cable() {
        assert_eq!(parse(r#"[0] "S"[3]"#).unwrap_err().kind(), InvalidValue);
    }

    #[test]
    fn a_line_of_the_ports_report_is_not_a_nodes_line() {
        assert_eq!(parse("CA 7 1 0x0002c90300000002 4x QDR - SW 5 1"), Ok(Line::Ignored));
    }
}
