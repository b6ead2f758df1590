//! What is on the wire: identifiers, headers, and the tables that describe attributes.

mod codes;
mod field;
mod header;
mod ids;
mod layout;
mod macros;
mod packet;
pub mod rmpp;
pub mod route;
mod text;
mod unit;
mod value;

pub use codes::{Flavor, MadSize, Method, MgmtClass, Status};
pub use field::{FieldType, Kind, flaw_of_field, same_name};
pub use header::{CongestionHeader, Header, SaHeader, SmpHeader, VendorHeader, data_range, oui_of};
pub use ids::{Gid, Guid, Lid, PKey, ParseIdError, Tid, parse_number};
pub(crate) use layout::Components;
pub use layout::{Attribute, Field, FieldError, Layout, Record, Schema, set_whole};
pub(crate) use macros::{attribute, codes};
pub use packet::{Envelope, Grh, Packet};
#[doc(hidden)]
pub use pastey::paste;
pub use route::DrPath;
#[doc(hidden)]
pub use serde;
pub(crate) use text::until_nul;
pub use text::{Ascii, Description, printable, steers_terminal};
pub use unit::Unit;
pub use value::{Value, write_column};

#[doc(hidden)]
pub use crate::record;
