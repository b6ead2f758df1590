//! The grammar of one line of a topology file.
//!
//! Marks are searched for as `[char]`: a plain `char` has a set-up that outweighs so short a search.

use madlab_mad::attr::{NodeType, Rate};
use madlab_mad::wire::{Guid, Lid, parse_number};

use super::MAX_PORTS;

/// What a line says.
#[derive(Debug)]
pub(super) enum Line<'a> {
    /// Blank, a comment, or not part of the format: a banner, a prompt, a tool's complaint.
    Noise,
    /// `# Initiated from node GUID port GUID`.
    Origin(Guid, Option<Guid>),
    Node(NodeLine<'a>),
    Port(PortLine<'a>),
    /// `caguid=`, `switchguid=` and their like. `relative` if written with `+`.
    NextGuid {
        kind: NodeType,
        guid: u64,
        port_guid: Option<Guid>,
        relative: bool,
    },
    Setting(Setting, u64),
    Module(&'a str),
    Include(&'a str),
    /// A command for ibsim's console.
    Do,
    /// A line of `ibnetdiscover -p`.
    PortsReport,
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

#[derive(Debug)]
pub(super) struct NodeLine<'a> {
    pub kind: NodeType,
    pub ports: u8,
    pub id: &'a str,
    pub description: Option<&'a str>,
    pub enhanced_port0: bool,
    pub lid: (Lid, u8),
}

#[derive(Debug)]
pub(super) struct PortLine<'a> {
    /// Whether it gives the port the other name `peer`, and describes no cable.
    pub defines_alias: bool,
    pub port: u8,
    pub guid: Option<Guid>,
    pub peer: &'a str,
    pub peer_port: Option<u8>,
    pub lid: (Lid, u8),
    pub rate: Option<Rate>,
    /// A word in a rate's place that is not a rate that we know.
    pub odd_rate: Option<&'a str>,
    /// ibsim's `w=`, `s=` and `e=`.
    pub masks: [Option<u8>; 3],
}

/// What is left of a line. Blanks between tokens mean nothing, and may be missing.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn eat(&mut self, token: char) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn run(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let text = self.0.trim_start();
        let run;
        (run, self.0) = text.split_at(text.bytes().position(|b| !belongs(b)).unwrap_or(text.len()));
        run
    }

    fn enclosed(&mut self, open: char, close: char) -> Option<&'a str> {
        let (inside, rest) = self.0.trim_start().strip_prefix(open)?.split_once([close])?;
        self.0 = rest;
        Some(inside)
    }

    /// `[3]`, `[3][ext 1]` or `[3](guid)`.
    fn port(&mut self) -> Result<Option<(u8, Option<Guid>)>, String> {
        let Some(number) = self.enclosed('[', ']') else { return Ok(None) };
        let port = number.trim().parse().ok().filter(|port| (1..=MAX_PORTS).contains(port));
        let port =
            port.ok_or_else(|| format!("ports run from 1 to {MAX_PORTS}, not {number:?}"))?;
        self.enclosed('[', ']');
        let guid = self.enclosed('(', ')').map(guid).transpose()?;
        self.enclosed('[', ']');
        Ok(Some((port, guid)))
    }

    fn number(&mut self) -> Result<u64, String> {
        let text = self.run(|byte| byte.is_ascii_alphanumeric());
        if self.0.is_empty() && ["", "0x"].contains(&text) {
            return Err("the line is cut short: expected a number".into());
        }
        parse_number(text)
            .ok_or_else(|| format!("expected a number of up to 64 bits, not {text:?}"))
    }
}

fn guid(text: &str) -> Result<Guid, String> {
    u64::from_str_radix(text, 16)
        .map(Guid)
        .or_else(|_| text.trim().parse().map_err(|error| format!("{error}, not {text:?}")))
}

pub(super) fn parse(text: &str) -> Result<Line<'_>, String> {
    let mut rest = Rest(text.trim_start_matches('\u{feff}'));
    if rest.eat('#') {
        return Ok(origin(rest.0).unwrap_or(Line::Noise));
    }
    let defines_alias = rest.eat('@');
    let mut ahead = Rest(rest.0);
    if ahead.eat('[') {
        // A shell's prompt and a log's time stamp start with a bracket too.
        let numbered = !ahead.run(|byte| byte.is_ascii_digit()).is_empty();
        let is_port = (numbered && ahead.eat(']')) || ahead.0.trim().is_empty();
        let cable_follows =
            !ahead.0.trim_start().starts_with(|c: char| c.is_alphanumeric() || c == '+');
        return if is_port && cable_follows { port(rest, defines_alias) } else { Ok(Line::Noise) };
    }
    let word = rest.run(|byte| byte.is_ascii_alphabetic());
    let mut lower = [0; 12];
    let Some(keyword) = lower.get_mut(..word.len()) else { return Ok(Line::Noise) };
    keyword.copy_from_slice(word.as_bytes());
    keyword.make_ascii_lowercase();
    let setting = |setting, mut rest: Rest| match rest.eat('=') {
        true => Ok(Line::Setting(setting, rest.number()?)),
        false => Ok(Line::Noise),
    };
    match &*keyword {
        b"sw" | b"ca" | b"rt" if is_ports_report(rest.0) => Ok(Line::PortsReport),
        b"switch" => node(NodeType::SWITCH, rest),
        b"ca" | b"hca" => node(NodeType::CA, rest),
        b"rt" | b"router" => node(NodeType::ROUTER, rest),
        b"switchguid" | b"switchguids" => next_guid(NodeType::SWITCH, rest),
        b"caguid" | b"caguids" | b"hcaguid" | b"hcaguids" => next_guid(NodeType::CA, rest),
        b"rtguid" | b"routerguid" => next_guid(NodeType::ROUTER, rest),
        b"vendid" => setting(Setting::Vendor, rest),
        b"devid" => setting(Setting::Device, rest),
        b"sysimgguid" => setting(Setting::SystemGuid, rest),
        b"width" => setting(Setting::Width, rest),
        b"speed" => setting(Setting::Speed, rest),
        b"extspeed" => setting(Setting::ExtendedSpeed, rest),
        b"module" if rest.eat('=') => {
            Ok(Line::Module(rest.enclosed('"', '"').unwrap_or(rest.0.trim())))
        }
        b"include" => match rest.enclosed('"', '"') {
            Some(path) => Ok(Line::Include(path)),
            None => Err("expected a file's name in quotes after include".into()),
        },
        b"do" if rest.0.starts_with(char::is_whitespace) => Ok(Line::Do),
        _ => Ok(Line::Noise),
    }
}

fn origin(comment: &str) -> Option<Line<'static>> {
    let mut words = comment.split_whitespace();
    let opening = ["initiated", "from", "node"];
    if !opening.iter().all(|word| words.next().is_some_and(|own| own.eq_ignore_ascii_case(word))) {
        return None;
    }
    Some(Line::Origin(words.next()?.parse().ok()?, words.nth(1).and_then(|guid| guid.parse().ok())))
}

/// Such a line goes on with a LID, a port and a GUID.
fn is_ports_report(rest: &str) -> bool {
    let mut words = rest.split_whitespace();
    (0..2).all(|_| words.next().is_some_and(|word| word.parse::<u32>().is_ok()))
        && words.next().is_some_and(|word| word.starts_with("0x") || word.starts_with("0X"))
}

fn next_guid(kind: NodeType, mut rest: Rest<'_>) -> Result<Line<'_>, String> {
    let relative = rest.eat('+');
    if !rest.eat('=') && !relative {
        return Ok(Line::Noise);
    }
    let node_guid = rest.number()?;
    let port_guid = rest.enclosed('(', ')').map(guid).transpose()?;
    Ok(Line::NextGuid { kind, guid: node_guid, port_guid, relative })
}

fn node(kind: NodeType, mut rest: Rest<'_>) -> Result<Line<'_>, String> {
    let count = rest.run(|byte| byte.is_ascii_digit());
    let next = rest.0.trim_start();
    if count.is_empty() || !(next.is_empty() || next.starts_with('"')) {
        return Ok(Line::Noise);
    }
    let ports = count.parse().ok().filter(|ports| (1..=MAX_PORTS).contains(ports));
    let ports = ports.ok_or_else(|| format!("a node has 1 to {MAX_PORTS} ports, not {count}"))?;
    let id =
        rest.enclosed('"', '"').ok_or("the line is cut short: expected a node's id in quotes")?;
    let comment = rest.0.split_once(['#']).map_or("", |(_, comment)| comment.trim());
    let (description, facts) = match comment.strip_prefix('"') {
        Some(quoted) => quoted
            .rsplit_once('"')
            .map(|(description, facts)| (Some(description), facts))
            .ok_or("the line is cut short: the description has no closing quote")?,
        // Old versions of ibnetdiscover wrote no quotes.
        None => {
            let ends = [" enhanced port ", " base port ", " lid ", " lmc "];
            let end = ends.iter().filter_map(|end| comment.find(end)).min();
            let (description, facts) = comment.split_at(end.unwrap_or(comment.len()));
            (Some(description).filter(|text| !text.is_empty()), facts)
        }
    };
    let enhanced_port0 = facts.split_whitespace().any(|word| word.eq_ignore_ascii_case("enhanced"));
    Ok(Line::Node(NodeLine { kind, ports, id, description, enhanced_port0, lid: lid(facts) }))
}

/// The `lid N lmc N` among some words. A LID that no port can have counts as none.
fn lid(words: &str) -> (Lid, u8) {
    let after = |key: &str| {
        let word =
            words.split_whitespace().skip_while(|word| !word.eq_ignore_ascii_case(key)).nth(1);
        word.and_then(parse_number::<u16>).unwrap_or(0)
    };
    match (Lid(after("lid")), after("lmc")) {
        (lid, lmc @ ..8) if lid.is_unicast() && lid.0 % (1 << lmc) == 0 => (lid, lmc as u8),
        (lid, _) if lid.is_unicast() => (lid, 0),
        _ => (Lid(0), 0),
    }
}

fn port(mut rest: Rest<'_>, defines_alias: bool) -> Result<Line<'_>, String> {
    const CUT: &str = "the line is cut short: expected [PORT] \"PEER\"[PORT]";
    let (port, guid) = rest.port()?.ok_or(CUT)?;
    let peer = rest.enclosed('"', '"').ok_or(CUT)?;
    let peer_port = rest.port()?.map(|(port, _)| port);
    let (options, comment) = rest.0.split_once(['#']).unwrap_or((rest.0, ""));
    if options.contains(['[', '(']) {
        return Err(CUT.into());
    }
    let (own, facts) = match comment.split_once(['"']) {
        Some((own, quoted)) => (own, quoted.rsplit(['"']).next().unwrap_or(quoted)),
        None => (comment, comment),
    };
    let mut line = PortLine {
        defines_alias,
        port,
        guid,
        peer,
        peer_port,
        lid: lid(own),
        rate: None,
        odd_rate: None,
        masks: [None; 3],
    };
    for word in options.split_whitespace().chain(facts.split_whitespace()) {
        if let Some((key, value)) = word.split_once(['=']) {
            if let Some(index) =
                ["w", "s", "e"].iter().position(|own| own.eq_ignore_ascii_case(key))
            {
                line.masks[index] = parse_number(value);
            }
        } else if word.starts_with(|c| matches!(c, '1'..='9'))
            && word.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['x', 'X'])
        {
            line.rate = word.parse().ok();
            line.odd_rate = Some(word).filter(|_| line.rate.is_none());
        }
    }
    Ok(Line::Port(line))
}
