//! Writing JSON.
//!
//! The library cannot use `serde_json`. That crate lets integers be compared with its values, which
//! makes `assert_eq!(a, b.into())` ambiguous in every program that links it, however indirectly.

use std::fmt::Write;

/// A value that can be written as JSON.
pub trait Json {
    fn write(&self, out: &mut String);
}

/// JSON that has been written.
pub struct Written(pub String);

pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, &'a dyn Json)>) -> Written {
    let mut out = String::from("{");
    for (name, value) in fields {
        out += if out.len() > 1 { "," } else { "" };
        name.write(&mut out);
        out.push(':');
        value.write(&mut out);
    }
    Written(out + "}")
}

pub fn array(items: impl IntoIterator<Item = impl Json>) -> Written {
    let mut out = String::from("[");
    for item in items {
        out += if out.len() > 1 { "," } else { "" };
        item.write(&mut out);
    }
    Written(out + "]")
}

/// An object with these fields.
macro_rules! fields {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::map::json::object([$((stringify!($name), &$value as &dyn $crate::map::json::Json)),*])
    };
}
pub(super) use fields;

impl Json for Written {
    fn write(&self, out: &mut String) {
        out.push_str(&self.0);
    }
}

impl Json for str {
    fn write(&self, out: &mut String) {
        out.push('"');
        for character in self.chars() {
            match character {
                '"' | '\\' | ..' ' => _ = write!(out, "\\u{:04x}", u32::from(character)),
                other => out.push(other),
            }
        }
        out.push('"');
    }
}

impl Json for String {
    fn write(&self, out: &mut String) {
        self.as_str().write(out);
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Json for $number {
            fn write(&self, out: &mut String) {
                _ = write!(out, "{self}");
            }
        }
    )*};
}
numbers!(u8, u16, u32, usize);

impl<T: Json + ?Sized> Json for &T {
    fn write(&self, out: &mut String) {
        (**self).write(out);
    }
}

impl<T: Json> Json for Option<T> {
    fn write(&self, out: &mut String) {
        match self {
            Some(value) => value.write(out),
            None => out.push_str("null"),
        }
    }
}

/// A pair is an array.
impl<A: Json, B: Json> Json for (A, B) {
    fn write(&self, out: &mut String) {
        array([&self.0 as &dyn Json, &self.1]).write(out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back() {
        let text = "\"\\\n\0é</script>";
        let written = fields! { text: text, list: array([Some((1_u8, 2_u16)), None]), none: array([0_u8; 0]) };
        let expected = serde_json::json!({ "text": text, "list": [[1, 2], null], "none": [] });
        assert_eq!(serde_json::from_str::<serde_json::Value>(&written.0).unwrap(), expected);
    }
}
