//! Text for labels and for markup.

use madlab_mad::wire::printable;
use unicode_width::UnicodeWidthChar;

/// Text from the wire, made safe for the content and the attributes of both HTML and XML.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            '\'' => safe.push_str("&#39;"),
            // XML has no way to write these two.
            '\u{fffe}' | '\u{ffff}' => safe.push(char::REPLACEMENT_CHARACTER),
            other => safe.push(other),
        }
    }
    safe
}

/// How many columns of a monospaced font a text takes. A Chinese character takes two.
pub fn columns(text: &str) -> usize {
    text.chars().map(columns_of).sum()
}

fn columns_of(character: char) -> usize {
    character.width().unwrap_or(1)
}

/// At most `most` columns. The middle goes, since names differ at their ends.
pub fn shortened(text: &str, most: usize) -> String {
    if columns(text) <= most {
        return text.into();
    }
    let head = &text[..fitting(text.chars(), (most - 1) / 2)];
    let tail = &text[text.len() - fitting(text.chars().rev(), most / 2)..];
    // An accent whose letter has gone would stand on the dots.
    format!("{head}…{}", tail.trim_start_matches(|it| columns_of(it) == 0))
}

/// The length in bytes of the first characters that fit into `room` columns.
fn fitting(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut taken = 0;
    let fits = |&character: &char| {
        taken += columns_of(character);
        taken <= room
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

/// A number with commas between its thousands.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_control_characters_become_text() {
        assert_eq!(
            escaped("</a b='\"'>&\x1b\u{ffff}"),
            "&lt;/a b=&#39;&quot;&#39;&gt;&amp;\\u{1b}�"
        );
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!(shortened("räck-12-leaf-07", 8), "räc…f-07");
        assert_eq!(shortened("leaf-007", 8), "leaf-007");
    }

    #[test]
    fn a_wide_character_takes_two_columns_and_an_accent_none() {
        assert_eq!(shortened("第一机柜交换机", 8), "第…换机");
        assert_eq!(shortened(&"e\u{301}".repeat(4), 3), "e\u{301}…e\u{301}");
    }

    #[test]
    fn thousands_are_grouped() {
        assert_eq!([999, 11_664, 1_000_002].map(grouped), ["999", "11,664", "1,000,002"]);
    }
}
