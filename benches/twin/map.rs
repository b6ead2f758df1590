//! How the time to a map's first picture grows with the fabric. It needs Chromium on the PATH.

#[path = "../../tests/program/browser.rs"]
mod browser;

use std::time::Duration;

use madlab::map::{Coloring, Mapper};
use serde_json::json;

use crate::{HOSTS_11_664, compare, load_and_route, timed};
use browser::Browser;

/// An eighth of the hosts and links, and a quarter of the switches.
const HOSTS_1_458: &str = "fat-tree:18,3";

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    let labs = [HOSTS_11_664, HOSTS_1_458].map(|spec| load_and_route(spec).1);
    let pages = ["large.html", "small.html"].map(|name| folder.path().join(name));
    println!(
        "The larger fabric has 8 times the hosts and links, and 28.5 times the table entries."
    );

    compare(["read 11,664 hosts and write their page", "1,458"], || {
        [0, 1].map(|size| {
            let port = labs[size].open("node0001").unwrap();
            let mapper = Mapper::default().interval(Duration::ZERO);
            let (time, page) = timed(|| mapper.run(&port).unwrap().html(Coloring::State));
            std::fs::write(&pages[size], page).unwrap();
            time
        })
    });
    let [large, small] = pages.each_ref().map(|page| page.metadata().unwrap().len());
    println!("their pages: {large} and {small} bytes");
    assert!(large < 10_000_000);

    // A screenshot waits for the picture to be painted.
    let mut browser = Browser::start();
    compare(["open that page until it is painted and works", "1,458"], || {
        pages.each_ref().map(|page| {
            browser.call("Page.navigate", json!({ "url": "about:blank" }));
            let show = || {
                browser.open(page);
                browser.call("Page.captureScreenshot", json!({ "optimizeForSpeed": true }));
            };
            timed(show).0
        })
    });
    assert!(browser.console.is_empty(), "{:#?}", browser.console);
}
