//! Reading a topology in any format, which is told by its content.

use std::io::Read;
use std::path::Path;

use super::source::{ByteLimit, Source};
use super::{Topology, reader, xml};
use crate::InputError;

impl Topology {
    /// Reads the output of `ibnetdiscover` (plain, `-g` or `-f`), an ibsim net file, or
    /// Omni-Path's topology XML.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let (path, mut limit) = (path.as_ref(), ByteLimit::default());
        let bytes = limit.read_file(path).map_err(|error| error.in_file(path))?;
        read(&Source::decode(path, path.parent(), &bytes), limit)
    }

    /// Reads the same from a stream or from bytes, which errors and warnings call `name`. An
    /// `include` is relative to the working directory.
    pub fn from_reader(name: &str, input: impl Read) -> Result<Self, InputError> {
        let (name, mut limit) = (Path::new(name), ByteLimit::default());
        let bytes = limit.read(input, 0).map_err(|error| error.in_file(name))?;
        read(&Source::decode(name, None, &bytes), limit)
    }

    /// Reads the same from text, which errors and warnings call `topology`.
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        read(&Source::decode(Path::new("topology"), None, text.as_bytes()), ByteLimit::default())
    }
}

fn read(source: &Source<'_>, limit: ByteLimit) -> Result<Topology, InputError> {
    let topology = match xml::start(&source.text) {
        Some(start) => xml::read(source, start)?,
        None => reader::read(source, limit)?,
    };
    topology.check_subnets(source.name)
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use super::super::samples::{self, IBNETDISCOVER};
    use super::*;
    use crate::InputErrorKind;

    /// Each `~` of the text becomes the Latin-1 byte for `é`.
    fn in_latin1(text: &str) -> Topology {
        let bytes: Vec<u8> =
            text.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect();
        Topology::from_reader("input", &bytes[..]).unwrap()
    }

    #[test]
    fn a_stream_gives_the_same_topology_as_its_text() {
        let streamed = Topology::from_reader("input", IBNETDISCOVER.as_bytes());
        assert_eq!(streamed, Ok(samples::read(IBNETDISCOVER)));
    }

    #[test]
    fn an_error_in_a_stream_has_the_name_that_was_given() {
        let error = Topology::from_reader("standard input", &b"\n[1] \"a\""[..]).unwrap_err();
        assert_eq!((error.file(), error.line()), (Some(Path::new("standard input")), Some(2)));
    }

    #[test]
    fn a_missing_file_keeps_its_io_error() {
        let error = Topology::from_file("no/such.topo").unwrap_err();
        assert_eq!(
            (error.kind(), error.file()),
            (InputErrorKind::Io, Some("no/such.topo".as_ref()))
        );
        assert!(error.source().is_some_and(|source| source.is::<std::io::Error>()));
    }

    #[test]
    fn descriptions_that_are_not_utf8_get_one_warning() {
        let topology = in_latin1(&IBNETDISCOVER.replace("alpha", "caf~").replace("beta", "b~ta"));
        let [warning] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(warning.starts_with("input:10: this description and 1 more are not UTF-8"));
    }

    #[test]
    fn a_description_in_xml_that_is_not_utf8_gets_a_warning() {
        let node = "<Node>\n<NodeDesc>caf~</NodeDesc></Node>";
        let topology = in_latin1(&format!("<Report><Nodes><FIs>{node}</FIs></Nodes></Report>"));
        assert!(topology.warnings()[0].starts_with("input:1: this description is not UTF-8"));
    }

    #[test]
    fn a_description_that_is_not_utf8_keeps_its_end() {
        let description = format!("{} mlx5_0", "~".repeat(30));
        let node = format!("<Node><NodeDesc>{description}</NodeDesc></Node>");
        let xml = format!("<Report><Nodes><FIs>{node}</FIs></Nodes></Report>");
        for text in [format!("Hca 1 \"{description}\""), xml] {
            let topology = in_latin1(&text);
            assert_eq!(topology.nodes[0].description.text(), description.replace('~', "?"));
            assert_eq!(topology.warnings().len(), 1);
        }
    }

    #[test]
    fn names_that_differ_only_in_invalid_bytes_are_refused_with_that_cause() {
        let error = Topology::from_reader("input", &b"Hca 1 \"\xe8\"\nHca 1 \"\xe9\""[..]);
        assert!(error.unwrap_err().to_string().contains("the name is not UTF-8"));
    }

    #[test]
    fn a_banner_that_is_not_utf8_gets_no_warning() {
        assert!(in_latin1(&format!("r~seau\n{IBNETDISCOVER}")).warnings().is_empty());
    }
}
