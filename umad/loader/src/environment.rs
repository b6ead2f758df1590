//! The two variables that put a program in a lab.

/// The name of the library's file.
pub const LIBRARY_NAME: &str = "libmadlab_preload.so";
/// The dynamic linker's list of libraries to preload.
pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";
/// Tells the library which directory stands for `/`. A user empties it to leave the lab on purpose.
pub const ROOT_VARIABLE: &str = "MADLAB_ROOT";

/// Their values in the environment that a program is about to get.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variables<'a> {
    root: Option<&'a [u8]>,
    preload: &'a [u8],
}

impl<'a> Variables<'a> {
    /// Finds them among entries of the form `NAME=VALUE`. This allocates nothing.
    pub fn among(entries: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut found = Self::default();
        for entry in entries {
            let value_of = |name: &str| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=");
            // Of two entries with one name, `getenv` takes the first and the dynamic linker the last.
            found.root = found.root.or(value_of(ROOT_VARIABLE));
            found.preload = value_of(PRELOAD_VARIABLE).unwrap_or(found.preload);
        }
        found
    }

    /// Whether the user has asked for the program to run outside the lab.
    pub fn leave_the_lab(&self) -> bool {
        self.root.is_some_and(<[u8]>::is_empty)
    }

    /// The path of the copy of the library that is to be preloaded.
    pub fn library(&self) -> Option<&'a [u8]> {
        libraries(self.preload).find(|library| is_ours(library))
    }

    /// The variables to set, for a child of a program that has this root and this library.
    pub fn corrections(&self, root: &[u8], library: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
        let mut corrections = Vec::new();
        if self.root.is_none() {
            corrections.push((ROOT_VARIABLE, root.into()));
        }
        match (self.leave_the_lab(), self.library()) {
            (false, None) => {
                corrections.push((PRELOAD_VARIABLE, with_library(self.preload, Some(library))));
            }
            (true, Some(_)) => {
                corrections.push((PRELOAD_VARIABLE, with_library(self.preload, None)));
            }
            (false, Some(_)) | (true, None) => {}
        }
        corrections
    }
}

/// A value of `LD_PRELOAD` that has `library` at its end, and no other copy of it. The user's own
/// libraries keep their place, as a sanitizer's must.
pub fn with_library(list: &[u8], library: Option<&[u8]>) -> Vec<u8> {
    let others = libraries(list).filter(|other| !is_ours(other));
    others.chain(library).collect::<Vec<_>>().join(&b':')
}

fn libraries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b" :".contains(byte)).filter(|library| !library.is_empty())
}

fn is_ours(library: &[u8]) -> bool {
    library.ends_with(LIBRARY_NAME.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@` stands for the library's name.
    fn corrections(entries: &[&str]) -> Vec<String> {
        let entries: Vec<_> = entries.iter().map(|text| text.replace('@', LIBRARY_NAME)).collect();
        Variables::among(entries.iter().map(String::as_bytes))
            .corrections(b"/lab", format!("/lab/{LIBRARY_NAME}").as_bytes())
            .iter()
            .map(|(name, value)| format!("{name}={}", value.escape_ascii()))
            .map(|entry| entry.replace(LIBRARY_NAME, "@"))
            .collect()
    }

    #[test]
    fn an_empty_environment_gets_both_variables() {
        assert_eq!(corrections(&[]), ["MADLAB_ROOT=/lab", "LD_PRELOAD=/lab/@"]);
    }

    #[test]
    fn the_environment_of_a_nested_exec_is_left_alone() {
        assert!(corrections(&["MADLAB_ROOT=/inner", "LD_PRELOAD=/inner/@"]).is_empty());
    }

    #[test]
    fn the_last_list_of_libraries_is_the_one_that_counts() {
        let entries = ["MADLAB_ROOT=/lab", "LD_PRELOAD=/lab/@", "LD_PRELOAD=own.so"];
        assert_eq!(corrections(&entries), ["LD_PRELOAD=own.so:/lab/@"]);
    }

    #[test]
    fn an_empty_root_takes_the_library_out() {
        let entries = ["MADLAB_ROOT=", "LD_PRELOAD=own.so /lab/@"];
        assert_eq!(corrections(&entries), ["LD_PRELOAD=own.so"]);
    }

    #[test]
    fn other_libraries_stay_in_front_and_an_outer_copy_goes() {
        let list = format!("asan.so /old/{LIBRARY_NAME}::own.so");
        assert_eq!(with_library(list.as_bytes(), Some(b"new")), b"asan.so:own.so:new");
    }
}
