//! Whether the dynamic linker will load the preload library into a program.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{ELFMAGIC, PT_INTERP};
use elf::endian::AnyEndian;
use elf::file::{Elf64_Ehdr, FileHeader};
use elf::segment::{ProgramHeader, SegmentTable};
use rustix::fs::{Access, AtFlags, CWD, Mode, StatVfsMountFlags};
use rustix::process::{getegid, geteuid, getgid, getuid};

use crate::{Refusal, has_real_adapters};

/// Linux reads this much of a file to tell what kind of program it is.
const START_LEN: u64 = 256;
/// Linux follows scripts whose interpreters are scripts no deeper than this.
const MOST_INTERPRETERS: usize = 5;
const LONGEST_PATH: u64 = 4096;

/// The setting in which a program is started.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The value of `PATH`.
    pub path: Option<&'a OsStr>,
    /// The program's working directory, unless it is ours.
    pub directory: Option<&'a Path>,
    /// The start of the library's file, which says what architecture it is for.
    pub library_header: &'a [u8],
}

impl Launch<'_> {
    /// Fails if the program in this file would not see the lab's devices. Its `arguments` start
    /// after its own name.
    pub fn check<'a>(
        self,
        program: &Path,
        arguments: impl Iterator<Item = &'a OsStr>,
    ) -> Result<(), Refusal> {
        match check_file(program, self, MOST_INTERPRETERS) {
            // The dynamic linker has none of its own, and `ldd` runs it as a program.
            Err(Refusal::Static) if is_glibc(program) => match run_by_linker(arguments) {
                Some(name) => check_file(&self.resolve(name.as_ref()), self, 0),
                None => Ok(()),
            },
            verdict => verdict,
        }
    }

    /// Whether the program in this file is written in Go.
    pub fn is_go(&self, program: &Path) -> bool {
        can_run(program) && File::open(program).is_ok_and(|file| is_go(&file))
    }

    /// The file that `execvp` would run.
    pub fn find(&self, name: &OsStr) -> Option<PathBuf> {
        if name.as_bytes().contains(&b'/') {
            return Some(self.resolve(name.as_ref()));
        }
        let folders = std::env::split_paths(self.path.unwrap_or("/bin:/usr/bin".as_ref()));
        folders.map(|folder| self.resolve(&folder.join(name))).find(|file| can_run(file))
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.directory.map_or_else(|| path.into(), |directory| directory.join(path))
    }
}

/// The program that the dynamic linker runs if it is given these arguments.
fn run_by_linker<'a>(mut arguments: impl Iterator<Item = &'a OsStr>) -> Option<&'a OsStr> {
    loop {
        let argument = arguments.next()?;
        match argument.as_bytes() {
            b"--verify" | b"--list" => return None,
            b"--argv0"
            | b"--audit"
            | b"--glibc-hwcaps-mask"
            | b"--glibc-hwcaps-prepend"
            | b"--inhibit-rpath"
            | b"--library-path"
            | b"--preload" => _ = arguments.next(),
            [b'-', b'-', ..] => {}
            _ => return Some(argument),
        }
    }
}

fn can_run(path: &Path) -> bool {
    path.is_file() && rustix::fs::accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS).is_ok()
}

/// Whether a path is on a `noexec` mount. The dynamic linker cannot load a library from there, and
/// then runs the program without that library.
pub fn is_noexec(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

fn check_file(path: &Path, launch: Launch<'_>, depth_left: usize) -> Result<(), Refusal> {
    // Starting such a file fails, and the system's error says why.
    if !can_run(path) {
        return Ok(());
    }
    let file = File::open(path).map_err(Refusal::Unreadable)?;
    let mut start = Vec::new();
    (&file).take(START_LEN).read_to_end(&mut start).map_err(Refusal::Unreadable)?;
    if start.starts_with(&ELFMAGIC) {
        check_privileges(&file)?;
        check_linking(&file, &start, launch.library_header)?;
        // Its children do get the lab, so it is of use where it can do no harm.
        return if has_real_adapters() && is_go(&file) { Err(Refusal::Go) } else { Ok(()) };
    }
    let Some(depth_left) = depth_left.checked_sub(1) else { return Ok(()) };
    interpreters(&start, launch).into_iter().try_for_each(|interpreter| {
        check_file(&interpreter, launch, depth_left)
            .map_err(|reason| Refusal::Interpreter { interpreter, reason: reason.into() })
    })
}

/// The program that a script's first line names and, if that is `env`, the one that it starts.
fn interpreters(script: &[u8], launch: Launch<'_>) -> Vec<PathBuf> {
    let first_line = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let command = first_line.strip_prefix(b"#!").unwrap_or_default();
    let mut words = command.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
    // `execvp` hands a file of no known kind to the shell.
    let interpreter = Path::new(OsStr::from_bytes(words.next().unwrap_or(b"/bin/sh")));
    let mut found = vec![launch.resolve(interpreter)];
    if interpreter.ends_with("env") {
        let name = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='));
        found.extend(name.and_then(|name| launch.find(OsStr::from_bytes(name))));
    }
    found
}

/// The dynamic linker ignores `LD_PRELOAD` in a program that starts with more rights than the user
/// who runs it. This is the "secure-execution mode" of ld.so(8).
fn check_privileges(file: &File) -> Result<(), Refusal> {
    if getuid() != geteuid() || getgid() != getegid() {
        return Err(Refusal::MixedIds);
    }
    let mount = rustix::fs::fstatvfs(file);
    if mount.is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOSUID)) {
        return Ok(());
    }
    let metadata = file.metadata().map_err(Refusal::Unreadable)?;
    let mode = Mode::from_raw_mode(metadata.mode());
    if mode.contains(Mode::SUID) && metadata.uid() != getuid().as_raw() {
        return Err(Refusal::SetUserId);
    }
    if mode.contains(Mode::SGID | Mode::XGRP) && metadata.gid() != getgid().as_raw() {
        return Err(Refusal::SetGroupId);
    }
    // Root has every capability already.
    let has_capabilities = rustix::fs::fgetxattr(file, "security.capability", &mut [0; 64]).is_ok();
    if has_capabilities && !getuid().is_root() {
        return Err(Refusal::FileCapabilities);
    }
    Ok(())
}

fn check_linking(file: &File, start: &[u8], library_header: &[u8]) -> Result<(), Refusal> {
    let architecture = |elf: &FileHeader<AnyEndian>| (elf.e_machine, elf.class, elf.endianness);
    let own = elf_header(library_header).map_err(Refusal::Unreadable)?;
    let header = elf_header(start).map_err(Refusal::Unreadable)?;
    if architecture(&header) != architecture(&own) {
        return Err(Refusal::Architecture);
    }
    match dynamic_linker(file, &header).map_err(Refusal::Unreadable)? {
        None => Err(Refusal::Static),
        Some(linker) if is_glibc(&linker) => Ok(()),
        Some(linker) => Err(Refusal::OtherLibc(linker)),
    }
}

/// Only the headers that Linux reads are parsed, because a program runs without valid sections.
fn elf_header(start: &[u8]) -> io::Result<FileHeader<AnyEndian>> {
    let header = start.get(..size_of::<Elf64_Ehdr>()).ok_or(io::ErrorKind::UnexpectedEof)?;
    let (ident, tail) = header.split_at(elf::abi::EI_NIDENT);
    let ident = elf::file::parse_ident(ident).map_err(io::Error::other)?;
    FileHeader::parse_tail(ident, tail).map_err(io::Error::other)
}

fn dynamic_linker(file: &File, header: &FileHeader<AnyEndian>) -> io::Result<Option<PathBuf>> {
    let entry_len = <ProgramHeader as elf::parse::ParseAt>::size_for(header.class);
    let mut table = vec![0; usize::from(header.e_phnum) * entry_len];
    file.read_exact_at(&mut table, header.e_phoff)?;
    let mut segments = SegmentTable::new(header.endianness, header.class, &table).into_iter();
    let Some(segment) = segments.find(|segment| segment.p_type == PT_INTERP) else {
        return Ok(None);
    };
    let mut name = vec![0; segment.p_filesz.min(LONGEST_PATH) as usize];
    file.read_exact_at(&mut name, segment.p_offset)?;
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(Some(OsStr::from_bytes(name).into()))
}

fn is_go(file: &File) -> bool {
    ElfStream::<AnyEndian, _>::open_stream(file)
        .is_ok_and(|mut elf| matches!(elf.section_header_by_name(".go.buildinfo"), Ok(Some(_))))
}

/// glibc's dynamic linker has one of these names, by architecture, version and distribution.
fn is_glibc(linker: &Path) -> bool {
    let name = linker.file_name().unwrap_or_default().as_bytes();
    ["ld-linux", "ld64.so", "ld.so", "ld-2.", "ld-lsb"]
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// Checks the first of these files, in a directory that is also the whole of `PATH`.
    fn verdict(files: &[(&str, &[u8])]) -> String {
        verdict_with(files, "")
    }

    fn verdict_with(files: &[(&str, &[u8])], arguments: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            fs::write(folder.path().join(name), bytes).unwrap();
            fs::set_permissions(folder.path().join(name), Permissions::from_mode(0o755)).unwrap();
        }
        let launch = Launch {
            path: Some(".".as_ref()),
            directory: Some(folder.path()),
            library_header: &shell(),
        };
        let program = launch.find(files[0].0.as_ref()).unwrap();
        launch
            .check(&program, arguments.split_whitespace().map(OsStr::new))
            .map_or_else(|reason| reason.to_string(), |()| "accepted".into())
    }

    fn shell() -> Vec<u8> {
        fs::read("/bin/sh").unwrap()
    }

    /// Like a static program, the dynamic linker names no dynamic linker of its own.
    fn static_program() -> Vec<u8> {
        let header = elf_header(&shell()).unwrap();
        let linker = dynamic_linker(&File::open("/bin/sh").unwrap(), &header);
        fs::read(linker.unwrap().unwrap()).unwrap()
    }

    #[test]
    fn a_program_that_is_linked_against_glibc_is_accepted() {
        assert_eq!(verdict(&[("program", &shell())]), "accepted");
    }

    #[test]
    fn a_static_program_is_refused() {
        assert_eq!(verdict(&[("program", &static_program())]), "is statically linked");
    }

    #[test]
    fn the_dynamic_linker_is_judged_by_the_program_that_it_runs() {
        let (linker, shell) = (static_program(), shell());
        let files = [("ld.so", &linker[..]), ("static", &linker), ("dynamic", &shell)];
        for arguments in ["--version", "--verify static", "--argv0 static dynamic static"] {
            assert_eq!(verdict_with(&files, arguments), "accepted", "{arguments}");
        }
        for arguments in ["static", "--inhibit-cache --preload dynamic static"] {
            assert_eq!(verdict_with(&files, arguments), "is statically linked", "{arguments}");
        }
    }

    #[test]
    fn a_static_program_is_refused_without_its_section_table() {
        assert_eq!(verdict(&[("program", &static_program()[..4096])]), "is statically linked");
    }

    #[test]
    fn a_program_for_another_processor_or_word_size_is_refused() {
        const MACHINE: usize = std::mem::offset_of!(Elf64_Ehdr, e_machine);
        for (offset, flipped_bits) in [(MACHINE, 0x80), (elf::abi::EI_CLASS, 3)] {
            let mut program = shell();
            program[offset] ^= flipped_bits;
            assert!(verdict(&[("program", &program)]).contains("another architecture"));
        }
    }

    #[test]
    fn a_program_for_another_libc_is_refused() {
        let mut program = shell();
        let linker = program.windows(3).position(|bytes| bytes == b"/ld").unwrap();
        program[linker..][..9].copy_from_slice(b"/ld-musl\0");
        assert!(verdict(&[("program", &program)]).contains("another C library"));
    }

    #[test]
    fn a_go_program_is_told_by_its_section() {
        let mut program = shell();
        let name = program.windows(14).rposition(|bytes| bytes == b".eh_frame_hdr\0").unwrap();
        program[name..][..13].copy_from_slice(b".go.buildinfo");
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&program, 0).unwrap();
        assert!(is_go(&file) && !is_go(&File::open("/bin/sh").unwrap()));
    }

    #[test]
    fn a_script_is_refused_if_its_interpreter_is() {
        let files = [
            ("outer", &b"#! inner -x\n"[..]),
            ("inner", b"#!static"),
            ("static", &static_program()),
        ];
        assert!(verdict(&files).ends_with("static, which is statically linked"));
    }

    #[test]
    fn the_interpreter_that_env_starts_is_checked() {
        let files =
            [("script", &b"#!/usr/bin/env -S A=1 static\n"[..]), ("static", &static_program())];
        assert!(verdict(&files).ends_with("static, which is statically linked"));
    }

    #[test]
    fn a_script_that_names_itself_is_left_for_linux_to_refuse() {
        assert_eq!(verdict(&[("script", b"#!script\n")]), "accepted");
    }
}
