//! The macro by which users declare attributes of their own.

/// Declares attributes. Each becomes a public type with all that those of [`attr`](crate::attr) have.
///
/// ```
/// use madlab::{Class, Record};
///
/// const OURS: Class = Class::vendor(0x30, 0x00_1405);
///
/// madlab::attribute! {
///     /// Our switch's fans.
///     FanSpeed = 0xff10 in OURS, 8 bytes {
///         rpm "RPM": u16 @ 0,
///         failed: bool @ 16,
///         /// From 0 to 15.
///         level: u8 @ 20 + 4,
///         alarms: u32 as Hex @ 32,
///     }
/// }
///
/// let mut fan = FanSpeed::default();
/// fan.set_rpm(9000).assign("Failed=1")?;
/// assert!(fan.failed());
/// assert!(fan.try_set_level(16).is_err());
/// assert_eq!(fan.to_string(), "RPM:    9000\nfailed: 1\nlevel:  0\nalarms: 0x00000000");
/// assert_eq!(serde_json::to_string(&fan)?, r#"{"RPM":9000,"failed":1,"level":0,"alarms":0}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The first line has the attribute's id, its [`Class`](crate::Class) and its length. With
/// `8 bytes, Opa` it travels in Omni-Path's jumbo MADs, and otherwise in InfiniBand's of 256 bytes,
/// which both fabrics carry.
///
/// A field reads `accessor ["Name"]: type [as Hex] @ first bit [+ width]`. Bits count from the high
/// bit of the first byte, as in the specification's tables, and the width is otherwise the type's.
/// The type is `bool`, `u8` to `u64`, [`Lid`](crate::Lid), [`Guid`](crate::Guid),
/// [`Gid`](crate::Gid), [`PKey`](crate::PKey), [`Description`](crate::Description), a code such as
/// [`PortState`](crate::attr::PortState), another attribute, or an array of one of these. Import
/// it, since a path cannot stand there.
///
/// The field `rpm` gives `rpm`, `set_rpm`, which cuts a value that is too large, and `try_set_rpm`,
/// which refuses it. A field that does not fit its attribute does not compile:
///
/// ```compile_fail,E0080
/// madlab::attribute! {
///     FanSpeed = 0xff10 in madlab::Class::subnet(), 2 bytes { rpm: u16 @ 8 }
/// }
/// ```
#[macro_export]
macro_rules! attribute {
    ($(
        $(#[$doc:meta])*
        $name:ident = $id:literal in $class:expr, $size:literal bytes $(, $flavor:ident)? {
            $($fields:tt)*
        }
    )*) => {$(
        $crate::record! { $(#[$doc])* $name, $size bytes { $($fields)* } }

        impl $crate::Attribute for $name {
            const SCHEMA: $crate::attr::Schema = $crate::Class::schema::<Self>(
                $class,
                $crate::record!(@or $crate::Flavor::Ib $(, $crate::Flavor::$flavor)?),
                $id,
            );
            const CLASS_VERSION: ::core::option::Option<u8> = $crate::Class::given_version($class);
        }
    )*};
}
