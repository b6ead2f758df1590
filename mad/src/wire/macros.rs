//! The macros that turn a specification's table into a type.

/// A field whose values have names, though any value can arrive.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($constant:ident $text:literal = $value:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u8);

        impl $name {
            $(#[doc = concat!($text, ".")] pub const $constant: Self = Self($value);)*
        }

        impl $crate::wire::FieldType for $name {
            const BITS: usize = 8;
            const KIND: $crate::wire::Kind = $crate::wire::Kind::Named(&[$(($value, $text)),*]);

            #[inline]
            fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
                Self(u8::read(bytes, offset, bits))
            }

            #[inline]
            fn write(self, bytes: &mut [u8], offset: usize, bits: usize) {
                self.0.write(bytes, offset, bits);
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.0 {
                    $($value => f.pad($text),)*
                    other => write!(f, "{other:#04x}"),
                }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::wire::ParseIdError;

            /// Reads a name, in any letter case and with any hyphens, or a number.
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                <Self as $crate::wire::FieldType>::KIND
                    .number(text)
                    .and_then(|value| u8::try_from(value).ok())
                    .map(Self)
                    .ok_or($crate::wire::ParseIdError(concat!(
                        $($text, ", ",)* "or a number up to 255"
                    )))
            }
        }
    };
}

/// A run of bytes with named fields. Each row reads
/// `accessor ["SpecificationName"]: type [as Kind] @ first bit [+ width]`. A record of subnet
/// administration whose component mask does not follow its fields names its `Components` too.
#[doc(hidden)]
#[macro_export]
macro_rules! record {
    (@or $default:expr) => { $default };
    (@or $default:expr, $given:expr) => { $given };
    (@name $field:ident) => { stringify!($field) };
    (@name $field:ident $text:literal) => { $text };
    (
        $(#[$doc:meta])*
        $name:ident, $size:literal bytes $(, $components:ident)? {
            $(
                $(#[$field_doc:meta])*
                $field:ident $($text:literal)?: $type:tt $(as $kind:ident)? @ $offset:literal $(+ $bits:literal)?
            ),* $(,)?
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name([u8; $size]);

        $crate::wire::paste! {
            #[allow(dead_code, reason = "a program need not use every field that it declares")]
            impl $name {$(
                #[doc = concat!("The `", $crate::wire::record!(@name $field $($text)?), "` field.")]
                $(#[$field_doc])*
                #[inline]
                pub fn $field(&self) -> $type {
                    const BITS: usize = $crate::wire::record!(@or <$type as $crate::wire::FieldType>::BITS $(, $bits)?);
                    const _: () = if let Some(flaw) = $crate::wire::flaw_of_field::<$type>($size, $offset, BITS) {
                        panic!("{}", flaw)
                    };
                    $crate::wire::FieldType::read(&self.0, $offset, BITS)
                }

                #[doc = concat!("Sets [`Self::", stringify!($field), "`] to as many low bits of `value` as it holds.")]
                #[inline]
                pub fn [<set_ $field>](&mut self, value: $type) -> &mut Self {
                    const BITS: usize = $crate::wire::record!(@or <$type as $crate::wire::FieldType>::BITS $(, $bits)?);
                    $crate::wire::FieldType::write(value, &mut self.0, $offset, BITS);
                    self
                }

                #[doc = concat!("Sets [`Self::", stringify!($field), "`], unless `value` is too large for it.")]
                #[inline]
                pub fn [<try_set_ $field>](&mut self, value: $type) -> ::core::result::Result<&mut Self, $crate::wire::FieldError> {
                    let name = $crate::wire::record!(@name $field $($text)?);
                    $crate::wire::set_whole(self, name, value, Self::$field, Self::[<set_ $field>])
                }
            )*}
        }

        impl $crate::wire::Record for $name {
            const LAYOUT: &'static $crate::wire::Layout = &$crate::wire::Layout::new(
                stringify!($name),
                $size,
                &[$($crate::wire::Field::new(
                    $crate::wire::record!(@name $field $($text)?),
                    $offset,
                    $crate::wire::record!(@or <$type as $crate::wire::FieldType>::BITS $(, $bits)?),
                    <$type as $crate::wire::FieldType>::COUNT,
                    $crate::wire::record!(@or <$type as $crate::wire::FieldType>::KIND $(, $crate::wire::Kind::$kind)?),
                )),*],
            )$(.with_components($components))?;

            #[inline]
            fn from_bytes(bytes: &[u8]) -> Self {
                Self(bytes.first_chunk().copied().unwrap_or_else(|| {
                    let mut padded = [0; $size];
                    padded[..bytes.len()].copy_from_slice(bytes);
                    padded
                }))
            }

            #[inline]
            fn as_bytes(&self) -> &[u8] {
                &self.0
            }
        }

        impl $crate::wire::FieldType for $name {
            const BITS: usize = $size * 8;
            const KIND: $crate::wire::Kind = $crate::wire::Kind::Record(<Self as $crate::wire::Record>::LAYOUT);

            fn read(bytes: &[u8], offset: usize, _: usize) -> Self {
                $crate::wire::Record::from_bytes(&bytes[offset / 8..])
            }

            fn write(self, bytes: &mut [u8], offset: usize, _: usize) {
                $crate::wire::Record::write_to(&self, &mut bytes[offset / 8..]);
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self([0; $size])
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                <Self as $crate::wire::Record>::LAYOUT.debug(&self.0, f)
            }
        }

        /// Shows one field to a line.
        impl std::fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::wire::write_column(&$crate::wire::Record::values(self), f)
            }
        }

        /// Gives a map from each field's name to its value.
        impl $crate::wire::serde::Serialize for $name {
            fn serialize<S: $crate::wire::serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                serializer.collect_map($crate::wire::Record::values(self))
            }
        }
    };
}

/// The attributes of one class and flavor: a [`record`] each, and `SCHEMAS`, which lists them.
macro_rules! attribute {
    (
        $flavor:ident $class:ident;
        $($(#[$doc:meta])* $name:ident = $id:literal, $size:literal bytes $(, $components:ident)? { $($rows:tt)* })*
    ) => {
        $(
            $crate::wire::record! { $(#[$doc])* $name, $size bytes $(, $components)? { $($rows)* } }

            impl $crate::wire::Attribute for $name {
                const SCHEMA: $crate::wire::Schema = $crate::wire::Schema::new::<Self>(
                    $crate::wire::Flavor::$flavor,
                    $crate::wire::MgmtClass::$class,
                    0,
                    $id,
                );
            }
        )*

        pub(in crate::attr) const SCHEMAS: &[$crate::wire::Schema] =
            &[$(<$name as $crate::wire::Attribute>::SCHEMA),*];
    };
}

pub(crate) use {attribute, codes};
