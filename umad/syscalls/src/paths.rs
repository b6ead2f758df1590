//! Where a path leads, in a file system that has the lab's entries in place of this machine's own.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use madlab_loader::{PREFIX, Parent};
use madlab_umad::device::adapter::EMPTY_DEVICES;
use rustix::io::Errno;

/// Linux follows no more links than this in one path.
const MOST_LINKS: usize = 40;
/// Where the devices are.
pub const DEVICES: &str = "/dev/infiniband";

/// Where a path that has to do with the lab leads.
#[derive(Debug, PartialEq, Eq)]
pub enum Place {
    /// To this path in the lab. No link is left in it, but perhaps at its end.
    Lab(PathBuf),
    /// By `..` out of the lab again, to one of the real directories that hold its entries.
    Above(Parent),
}

pub fn path_of(parent: Parent) -> &'static Path {
    Path::new(OsStr::from_bytes(parent.path().to_bytes()))
}

pub fn parent_at(path: &Path) -> Option<Parent> {
    Parent::ALL.into_iter().find(|&parent| path_of(parent) == path)
}

/// Whether the lab has taken over a path that has no link, `.` or `..` in it.
fn is_in_lab(path: &Path) -> bool {
    Parent::ALL.into_iter().any(|parent| {
        let name = path.strip_prefix(path_of(parent)).ok().and_then(|rest| rest.iter().next());
        name.is_some_and(|name| parent.redirects(name.as_bytes()))
    })
}

/// Whether a path can have to do with the lab. This spares most calls the walk.
pub fn may_be_in_lab(path: &Path) -> bool {
    path.iter().any(|name| name.as_bytes().starts_with(PREFIX) || name == EMPTY_DEVICES)
}

/// Whether an absolute path enters the lab by a name in a [`Parent`], whatever the host is.
pub fn enters_any_lab(path: &Path) -> bool {
    // No path is below this root.
    may_be_in_lab(path) && resolve("/dev/null".as_ref(), path, false) != Ok(None)
}

/// Whether a directory is the one that a program gets for a host's `/dev/infiniband`. That of a
/// group's server is left out, since the server lists it itself, to remove it.
pub fn stands_for_devices(folder: &Path) -> bool {
    let is_a_groups = |hosts: &Path| hosts.extension().is_some_and(|suffix| suffix == "hosts");
    folder.ends_with(EMPTY_DEVICES) && !folder.ancestors().nth(2).is_some_and(is_a_groups)
}

/// The file below `root` that stands for a path in the lab.
pub fn stand_in(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// The path in the lab that a real one stands for, if it does. A program has such a real path as
/// its working directory, or as that of a descriptor.
fn without_root(root: &Path, real: &Path) -> Option<PathBuf> {
    let rest = real.strip_prefix(root).ok()?;
    let path =
        if rest == Path::new(EMPTY_DEVICES) { DEVICES.into() } else { Path::new("/").join(rest) };
    is_in_lab(&path).then_some(path)
}

/// Walks an absolute path. `None` if it never enters the lab. Nothing but a [`Parent`] is reached
/// through the lab, since the file would be opened with this process's rights.
pub fn resolve(root: &Path, path: &Path, follows_link: bool) -> Result<Option<Place>, Errno> {
    let steps = |path: &Path| -> Vec<OsString> {
        let steps = path
            .components()
            .filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir));
        steps.rev().map(|step| step.as_os_str().into()).collect()
    };
    let must_be_folder =
        [&b"/"[..], b"/."].iter().any(|end| path.as_os_str().as_bytes().ends_with(end));
    let (mut here, mut ahead) = (PathBuf::from("/"), steps(path));
    let (mut has_entered, mut links) = (false, 0);
    while let Some(name) = ahead.pop() {
        if name == ".." {
            here.pop();
            continue;
        }
        if !has_entered && name.as_bytes().starts_with(PREFIX) && parent_at(&here).is_none() {
            // The way to a parent may have been through links of this machine's own.
            here = here.canonicalize().unwrap_or(here);
        }
        here.push(name);
        here = without_root(root, &here).unwrap_or(here);
        if !is_in_lab(&here) {
            continue;
        }
        has_entered = true;
        let is_last = ahead.is_empty() && !must_be_folder;
        if is_last && !follows_link {
            break;
        }
        let file = stand_in(root, &here);
        match file.read_link() {
            Ok(_) if links == MOST_LINKS => return Err(Errno::LOOP),
            Ok(target) => {
                links += 1;
                here.pop();
                ahead.extend(steps(&target));
            }
            Err(_) if is_last || file.is_dir() => {}
            Err(_) => return Err(if file.exists() { Errno::NOTDIR } else { Errno::NOENT }),
        }
    }
    match (has_entered, is_in_lab(&here)) {
        (false, _) => Ok(None),
        (true, true) => Ok(Some(Place::Lab(here))),
        (true, false) => {
            parent_at(&here).map(|parent| Some(Place::Above(parent))).ok_or(Errno::NOENT)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    const ADAPTER: &str = "/sys/class/infiniband/mlx5_0";

    /// `@` stands for the root.
    fn walk(path: &str, follows_link: bool) -> Result<Option<Place>, Errno> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let adapter = stand_in(&root, ADAPTER.as_ref());
        for folder in [adapter.join("ports"), stand_in(&root, DEVICES.as_ref())] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(adapter.join("fw_ver"), "").unwrap();
        symlink("../mlx5_0/ports", adapter.join("link")).unwrap();
        symlink("circle", adapter.join("circle")).unwrap();
        symlink("/dev", root.join("other-name")).unwrap();
        resolve(&root, path.replace('@', root.to_str().unwrap()).as_ref(), follows_link)
    }

    fn lab(path: &str) -> Result<Option<Place>, Errno> {
        Ok(Some(Place::Lab(path.into())))
    }

    #[test]
    fn a_path_leads_into_the_lab_however_it_is_spelt() {
        for path in [
            "/dev//infiniband/./umad0",
            "/sys/../dev/infiniband/umad0",
            "@/other-name/infiniband/umad0",
        ] {
            assert_eq!(walk(path, true), lab("/dev/infiniband/umad0"), "{path}");
        }
    }

    #[test]
    fn a_stand_ins_own_path_leads_into_the_lab() {
        for path in ["@/dev/infiniband/umad0", "@/empty/umad0"] {
            assert_eq!(walk(path, true), lab("/dev/infiniband/umad0"), "{path}");
        }
    }

    #[test]
    fn other_paths_are_left_to_the_kernel() {
        for path in ["/dev/infiniband2", "/usr/include/infiniband/umad.h", "/sys/class", "@/socket"]
        {
            assert_eq!(walk(path, true), Ok(None), "{path}");
        }
    }

    #[test]
    fn a_link_at_the_end_is_followed_only_if_the_call_or_a_slash_asks_for_that() {
        let (link, target) = (format!("{ADAPTER}/link"), format!("{ADAPTER}/ports"));
        assert_eq!([true, false].map(|follows| walk(&link, follows)), [lab(&target), lab(&link)]);
        assert_eq!(walk(&format!("{link}/"), false), lab(&target));
    }

    #[test]
    fn a_circle_of_links_ends() {
        assert_eq!(walk(&format!("{ADAPTER}/circle"), true), Err(Errno::LOOP));
    }

    #[test]
    fn a_step_through_what_is_no_directory_fails() {
        let errors = ["fw_ver/..", "fw_ver/", "missing/.."]
            .map(|rest| walk(&format!("{ADAPTER}/{rest}"), true));
        assert_eq!(errors, [Err(Errno::NOTDIR), Err(Errno::NOTDIR), Err(Errno::NOENT)]);
    }

    #[test]
    fn only_a_parent_is_reached_by_climbing_out_of_the_lab() {
        assert_eq!(walk("/dev/infiniband/..", true), Ok(Some(Place::Above(Parent::Devices))));
        assert_eq!(walk("/dev/infiniband/../../etc/shadow", true), Err(Errno::NOENT));
    }
}
