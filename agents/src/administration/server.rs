//! The built-in subnet administrator, which answers from what the last sweep found.

use madlab_mad::attr::{self, ib, opa};
use madlab_mad::wire::rmpp::HEADER_END;
use madlab_mad::wire::{Attribute, Flavor, Header, Method, Record, SaHeader, Status};
use madlab_umad::file::{Message, Notice};
use madlab_umad::{Class, Endpoint, Error, File, Mad, Result};

use super::fabric_info::fabric_info;
use super::paths::paths;
use super::records;
use super::selection::Selection;
use super::view::View;
use crate::discovery::Subnet;

#[derive(Debug)]
pub(crate) struct Administrator {
    /// For InfiniBand's class version, and on Omni-Path for its own too.
    endpoints: Vec<Endpoint>,
    view: Option<View>,
}

impl Administrator {
    pub fn new(file: &mut dyn File) -> Result<Self> {
        let methods = [
            Method::GET,
            Method::SET,
            Method::GET_TABLE,
            Method::GET_TRACE_TABLE,
            Method::GET_MULTI,
            Method::DELETE,
        ];
        let versions = [2].into_iter().chain((file.kind().subnet == Flavor::Opa).then_some(0x80));
        let endpoints = versions.map(|version| {
            Endpoint::register(file, Class::subnet_admin().version(version).serving(methods))
        });
        Ok(Self { endpoints: endpoints.collect::<Result<_>>()?, view: None })
    }

    pub fn learn(&mut self, subnet: Subnet, sm_info: Vec<u8>) {
        self.view = Some(View::new(subnet, sm_info));
    }

    /// Answers a request, if there is one.
    pub fn serve_one(&mut self, file: &mut dyn File) -> Result<bool> {
        for index in 0..self.endpoints.len() {
            let Some(Notice::Received(request)) = self.endpoints[index].take(file)? else {
                continue;
            };
            let (status, (stride, data)) = match self.answer(&request) {
                Ok(answer) => (Status::OK, answer),
                Err(status) => (status, (0, Vec::new())),
            };
            let header = *SaHeader::default().set_attribute_offset((stride / 8) as u16);
            let answer = Mad::new(request.header().method().response()).sa_header(header);
            let endpoint = &self.endpoints[index];
            match endpoint.reply(file, &request, status, &answer.data(&data)) {
                // A duplicate is a retry of a request whose response is still on its way.
                Ok(()) | Err(Error::DuplicateTid) => {}
                // If this cannot be sent either, the client times out and retries.
                Err(_) => _ = endpoint.reply(file, &request, Status::SA_NO_RESOURCES, &answer),
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The distance between the records that answer a request, and the records.
    fn answer(&mut self, request: &Message) -> Result<(usize, Vec<u8>), Status> {
        let header = request.header();
        let schema = attr::carried_by(&header).ok_or(Status::UNSUPPORTED)?;
        let stride = schema.layout.size.next_multiple_of(8);
        let is_get = header.method() == Method::GET;
        let has_table = ![ib::ClassPortInfo::ID, opa::FabricInfoRecord::ID].contains(&schema.id);
        if !(is_get || (has_table && header.method() == Method::GET_TABLE)) {
            return Err(Status::UNSUPPORTED);
        }
        if schema.id == ib::ClassPortInfo::ID {
            let mut data = class_port_info(&header).as_bytes().to_vec();
            data.resize(stride, 0);
            return Ok((stride, data));
        }
        let view = self.view.as_mut().ok_or(Status::BUSY)?;
        let class_header =
            SaHeader::from_bytes(request.bytes.get(HEADER_END..).unwrap_or_default());
        let mut selection = Selection::new(
            schema,
            request.data(),
            class_header.component_mask(),
            header.modifier(),
        );
        select(view, header.method(), &mut selection)?;
        match selection.records.len() / stride {
            0 if is_get => Err(Status::SA_NO_RECORDS),
            2.. if is_get => Err(Status::SA_TOO_MANY_RECORDS),
            // An empty table has no attribute offset, as under OpenSM.
            0 => Ok((0, Vec::new())),
            _ => Ok((stride, selection.records)),
        }
    }
}

/// Adds the records that match a request to its selection.
fn select(view: &mut View, method: Method, selection: &mut Selection) -> Result<(), Status> {
    records::use_base_lids(view, selection);
    // A record has the same id in both flavors.
    match selection.schema.id {
        ib::PathRecord::ID => paths(view, method, selection),
        ib::NodeRecord::ID => records::nodes(view, selection),
        ib::LinkRecord::ID => records::links(view, selection),
        ib::LftRecord::ID => records::forwarding_blocks(view, selection),
        // The rest hold attributes, which the nodes have only in the subnet's own flavor.
        _ if selection.schema.flavor != view.subnet.flavor => Err(Status::UNSUPPORTED),
        ib::PortInfoRecord::ID => records::ports(view, selection),
        ib::SwitchInfoRecord::ID => records::switches(view, selection),
        ib::SmInfoRecord::ID => records::manager(view, selection),
        opa::FabricInfoRecord::ID => selection.add(&fabric_info(&view.subnet)),
        _ => Err(Status::UNSUPPORTED),
    }
}

/// Omni-Path's ClassPortInfo starts with the same fields.
fn class_port_info(request: &Header) -> ib::ClassPortInfo {
    const CAPABILITY_MASK_MATCH: u16 = 1 << 13;
    const FULL_PORT_INFO: u32 = 1 << 6;
    const EXTENDED_SPEEDS: u32 = 1 << 7;
    const CAPABILITY_MASK2_MATCH: u32 = 1 << 10;
    *ib::ClassPortInfo::default()
        .set_base_version(request.base_version())
        .set_class_version(request.class_version())
        .set_capability_mask(CAPABILITY_MASK_MATCH)
        .set_capability_mask2(FULL_PORT_INFO | EXTENDED_SPEEDS | CAPABILITY_MASK2_MATCH)
        .set_response_time(18)
}
