//! Putting the page together, from the files of `page`.

use super::findings::MOST_OF_A_KIND;
use super::grades::Grades;
use super::svg::{self, put};
use super::text::{escaped, grouped};
use super::{Coloring, Map, model};

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// They are run as one script.
const SCRIPTS: [&str; 7] = [
    include_str!("page/model.js"),
    include_str!("page/view.js"),
    include_str!("page/drawing.js"),
    include_str!("page/route.js"),
    include_str!("page/details.js"),
    include_str!("page/search.js"),
    include_str!("page/main.js"),
];
/// A kind with more findings than this starts folded.
const MOST_UNFOLDED: usize = 8;

pub fn page(map: &Map, coloring: Coloring) -> String {
    let grades = Coloring::ALL.map(|coloring| Grades::of(map, coloring));
    let picture = &map.picture;
    let part = |name: &str| match name {
        "summary" => map.to_string(),
        "style" => [STYLE, svg::STYLE].concat(),
        "colorings" => colorings(coloring),
        "legends" => legends(map, coloring, &grades),
        "findings" => findings(map),
        "view" => format!("-30 -30 {} {}", picture.width + 60.0, picture.height + 60.0),
        "picture" => svg::drawing(map, &grades[coloring as usize], 1.0),
        "fabric" => model::fabric(map, &grades),
        "tables" => model::tables(map),
        "script" => SCRIPTS.join("\n"),
        other => unreachable!("the template has no part called {other}"),
    };
    // Only the template is searched for the names of parts, and never what is put into it.
    let pieces = TEMPLATE.split("@@").enumerate();
    pieces.map(|(at, piece)| if at % 2 == 0 { piece.into() } else { part(piece) }).collect()
}

fn colorings(chosen: Coloring) -> String {
    let mut out = String::new();
    for coloring in Coloring::ALL {
        let (value, checked) =
            (coloring as usize, if coloring == chosen { " checked" } else { "" });
        let input = format!(r#"<input type="radio" name="coloring" value="{value}"{checked}>"#);
        put!(out, "<label>{input}<span>{}</span></label>", coloring.name());
    }
    out
}

fn legends(map: &Map, chosen: Coloring, grades: &[Grades]) -> String {
    let swatch =
        |content: &str| format!(r#"<svg viewBox="0 -9 54 18" aria-hidden="true">{content}</svg>"#);
    let mut out = String::new();
    for (coloring, grades) in Coloring::ALL.into_iter().zip(grades) {
        put!(out, r#"<ul class="legend"{}>"#, if coloring == chosen { "" } else { " hidden" });
        for (grade, meaning, count) in &grades.legend {
            let (swatch, count) = (swatch(&svg::sample(*grade)), grouped(*count));
            put!(out, "<li>{swatch}<span>{meaning}</span><b>{count}</b></li>");
        }
        if !map.findings.is_empty() {
            let mark = swatch(&format!(r#"<g transform="translate(15 0)">{}</g>"#, svg::MARK));
            put!(out, "<li>{mark}<span>A finding at the node to its left</span></li>");
        }
        put!(out, "</ul>");
    }
    map.picture.notes.iter().for_each(|note| put!(out, r#"<p class="hint">{note}.</p>"#));
    out
}

fn findings(map: &Map) -> String {
    let all = &map.report.findings;
    if all.is_empty() {
        return r#"<p class="hint">The check found nothing wrong.</p>"#.into();
    }
    let (mut out, mut listed) = (String::new(), map.findings.iter().enumerate());
    for same in all.chunk_by(|one, other| one.kind() == other.kind()) {
        let open = if same.len() <= MOST_UNFOLDED { " open" } else { "" };
        let (kind, count) = (same[0].kind(), grouped(same.len()));
        put!(out, "<details{open}><summary>{kind} <b>{count}</b></summary>");
        for (number, finding) in listed.by_ref().take(same.len().min(MOST_OF_A_KIND)) {
            let lines: Vec<_> = all[finding.index].to_string().lines().map(escaped).collect();
            put!(
                out,
                r#"<button class="finding" data-finding="{number}">{}</button>"#,
                lines.join("<br>")
            );
        }
        if same.len() > MOST_OF_A_KIND {
            let more = grouped(same.len() - MOST_OF_A_KIND);
            put!(
                out,
                r#"<p class="hint">{more} more; <code>madlab check --all</code> shows them.</p>"#
            );
        }
        put!(out, "</details>");
    }
    out
}
