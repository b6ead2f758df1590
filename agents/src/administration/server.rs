//! The built-in subnet administrator, which answers from what the last sweep found.

use madlab_mad::attr::{self, ib};
use madlab_mad::wire::rmpp::HEADER_END;
use madlab_mad::wire::{Attribute, Flavor, Method, Record, SaHeader, Status};
use madlab_umad::file::{Message, Notice};
use madlab_umad::{Class, Endpoint, File, Mad, Result};

use super::records::View;
use super::selection::Selection;
use super::{NO_RECORDS, NO_RESOURCES, TOO_MANY_RECORDS};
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
            if endpoint.reply(file, &request, status, &answer.data(&data)).is_err() {
                // Whoever gets no answer at all asks again.
                _ = endpoint.reply(file, &request, NO_RESOURCES, &answer);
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
        let single = header.method() == Method::GET;
        if !single && (header.method() != Method::GET_TABLE || schema.id == ib::ClassPortInfo::ID) {
            return Err(Status::UNSUPPORTED);
        }
        if schema.id == ib::ClassPortInfo::ID {
            /// CapabilityMask is matched bit by bit.
            const CAPABILITY_MASK_MATCH: u16 = 1 << 13;
            let mut info = ib::ClassPortInfo::default();
            info.set_base_version(header.base_version()).set_class_version(header.class_version());
            let mut data = info
                .set_capability_mask(CAPABILITY_MASK_MATCH)
                .set_response_time(18)
                .as_bytes()
                .to_vec();
            data.resize(stride, 0);
            return Ok((stride, data));
        }
        let view = self.view.as_mut().ok_or(Status::BUSY)?;
        let mask = SaHeader::from_bytes(request.bytes.get(HEADER_END..).unwrap_or_default())
            .component_mask();
        let mut template = request.data().to_vec();
        template.resize(stride, 0);
        let components = schema.layout.components().into_iter().enumerate();
        let fields = components
            .filter(|(bit, _)| mask >> bit & 1 != 0)
            .filter_map(|(_, field)| field)
            .collect();
        let mut selection =
            Selection { layout: schema.layout, template, mask, fields, records: Vec::new() };
        view.select(schema, single, &mut selection)?;
        match selection.records.len() / stride {
            0 if single => Err(NO_RECORDS),
            2.. if single => Err(TOO_MANY_RECORDS),
            _ => Ok((stride, selection.records)),
        }
    }
}
