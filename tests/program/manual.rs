//! The manual: its commands run, they print what it shows, and its links lead somewhere.

use crate::outside::script;
use crate::*;

/// A fenced block of a page.
struct Block<'a> {
    /// The text since the last block.
    lead: &'a str,
    language: &'a str,
    text: &'a str,
}

impl Block<'_> {
    /// The file that the reader is told to put this block in, by "... as `NAME`:".
    fn file_name(&self) -> Option<&str> {
        let (before, name) = self.lead.trim_end().strip_suffix("`:")?.rsplit_once('`')?;
        before.trim_end().ends_with(" as").then_some(name)
    }
}

fn read(page: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

fn pages() -> Vec<String> {
    let files = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".md")).chain(["README.md".into()]).collect()
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let parts: Vec<_> = page.split("```").collect();
    let pairs = parts.chunks_exact(2).map(|pair| {
        let (language, text) = pair[1].split_once('\n').unwrap();
        Block { lead: pair[0], language, text }
    });
    pairs.collect()
}

/// The targets of a page's links and pictures.
fn links(page: &str) -> impl Iterator<Item = &str> {
    let prose = page.split("```").step_by(2).flat_map(|text| text.split('`').step_by(2));
    prose.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split(')').next())
}

/// Types the commands of a page's `console` blocks into one shell, and compares what it shows
/// with the page. A command that starts another shell, as `madlab exec -- bash` does, gets the
/// lines that follow. Each picture must be the file of its name that the commands have written.
fn follow(page: &str) {
    let (bench, text) = (Bench::new(), read(page));
    let mut expected = String::new();
    for block in blocks(&text) {
        if block.language == "console" {
            expected += block.text;
        } else if let Some(name) = block.file_name() {
            bench.write(name, block.text);
        }
    }

    // The shell shows each command before it runs it, and keeps the status of the last one for it.
    let commands = expected.lines().filter_map(|line| line.strip_prefix("$ "));
    let typed: String = commands
        .map(|command| {
            let quoted = shlex::try_quote(command).unwrap();
            format!("(status=$?; echo '$' {quoted}; exit $status)\n{command}\n")
        })
        .collect();
    assert!(!typed.is_empty(), "{page} has no console block");
    bench.write(".typed", typed);
    let Ran { out: shown, err, .. } = bench.run("cat .typed | bash");
    // Progress goes there too, but a terminal erases it.
    assert!(!["error", "warn", "not found"].iter().any(|word| err.contains(word)), "{page}: {err}");

    bench.write(".expected", expected);
    bench.write(".shown", shown);
    let compared = bench.run("diff --unified --ignore-trailing-space .expected .shown");
    assert_eq!(compared.status, Some(0), "{page} is out of date:\n{}", compared.out);

    for picture in links(&text).filter(|target| target.ends_with(".svg")) {
        let committed = Path::new(ROOT).join(page).with_file_name(picture);
        let name = Path::new(picture).file_name().unwrap();
        let drawn = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::copy(bench.0.path().join(name), &drawn).unwrap();
        assert!(
            std::fs::read(&committed).ok() == std::fs::read(&drawn).ok(),
            "the picture is out of date: cp {} {}",
            drawn.display(),
            committed.display()
        );
    }
}

#[test]
#[ignore = "needs infiniband-diags"]
fn the_readme_shows_what_its_commands_print() {
    follow("README.md");
}

#[test]
#[ignore = "needs infiniband-diags"]
fn the_tutorial_shows_what_its_commands_print() {
    follow("docs/tutorial.md");
}

#[test]
#[ignore = "needs infiniband-diags"]
fn the_reference_shows_what_its_commands_print() {
    for page in ["docs/hosts.md", "docs/static-programs.md"] {
        follow(page);
    }
}

/// The `sh` blocks show no output, and only have to succeed.
#[test]
#[ignore = "needs opensm, infiniband-diags, and opa-fm and its tools"]
fn the_commands_of_the_reference_work() {
    // The first needs root, and has a test in `groups`. `.ci/full` runs the other's command.
    let tested_elsewhere = ["docs/containers.md", "docs/agents.md"];
    let assume_a_running_lab =
        ["docs/bad-cables.md", "docs/cables.md", "docs/extending.md", "docs/faults.md"];
    for page in pages().iter().filter(|page| !tested_elsewhere.contains(&page.as_str())) {
        let text = read(page);
        let mut blocks = blocks(&text);
        blocks.retain(|block| block.language == "sh" && !block.text.starts_with("cargo"));
        if blocks.is_empty() {
            continue;
        }
        let commands: String = blocks.iter().map(|block| block.text).collect();
        let start =
            if assume_a_running_lab.contains(&page.as_str()) { "" } else { "unset MADLAB_SOCKET" };
        let bench = Bench::new();
        bench.write("page.sh", format!("{start}\n{commands}"));
        script(&bench, "", "page.sh");
    }
}

#[test]
fn every_link_leads_to_a_file_and_to_a_heading_of_it() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let path = Path::new(ROOT).join(&page);
        for link in links(&read(&page)).filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read_to_string(&target).unwrap_or_default();
            let has_heading =
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !target.exists() || !(wanted.is_empty() || has_heading) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    for page in pages().iter().filter(|page| *page != "README.md") {
        assert!(links(&readme).any(|link| link == page), "{page}");
    }
}

/// Runs a command of `docs/recipes.md` in a copy of its recipe's folder, and gives its output.
fn recipe(folder: &str, command: &str) -> String {
    assert!(blocks(&read("docs/recipes.md")).iter().any(|block| block.text.trim() == command));
    let workflow = read("examples/recipes/github-actions.yml");
    assert!(workflow.contains(&format!("examples/recipes/{folder}\n        run: {command}\n")));
    let bench = Bench::new();
    bench.ok(&format!("cp -r '{ROOT}/examples/recipes/{folder}'/. ."));
    bench.ok(&format!("GOCACHE=$PWD/.cache {command}"))
}

#[test]
#[ignore = "needs pytest and infiniband-diags"]
fn the_pytest_recipe_passes() {
    assert!(recipe("pytest", "pytest").contains(" 3 passed "));
}

#[test]
#[ignore = "needs go"]
fn the_go_recipe_passes() {
    let output =
        recipe("go", "go test -v -exec 'madlab exec --generate rail:4,8 --on node0002 --'");
    assert!(output.contains("--- PASS"), "{output}");
}

#[test]
#[ignore = "needs prometheus-node-exporter and curl"]
fn the_exporter_recipe_passes() {
    let output = recipe("exporter", "madlab exec --generate rail:4,2 -- ./test.sh");
    assert_eq!(output.matches("ok: ").count(), 5, "{output}");
}
