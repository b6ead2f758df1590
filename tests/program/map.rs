//! `madlab map`, and its page as a user works it.

use serde_json::{Value, json};

use crate::Bench;
use crate::browser::Browser;

const HOSTILE: &str = r#"</script><img src=x onerror="a()">'&amp;@@script@@"#;

/// What a user does, by real events of the mouse and the keyboard.
impl Browser {
    fn text(&mut self, selector: &str) -> String {
        self.value(&format!("document.querySelector('{selector}').innerText"))
            .as_str()
            .unwrap()
            .into()
    }

    fn count(&mut self, selector: &str) -> Value {
        self.value(&format!("document.querySelectorAll('{selector}').length"))
    }

    fn mouse(&mut self, kind: &str, x: f64, y: f64) {
        let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
        self.call("Input.dispatchMouseEvent", event);
    }

    /// Clicks the middle of the element that an expression gives.
    fn click_on(&mut self, element: &str) {
        let rect = self.value(&format!(
            "{element}.scrollIntoView({{block: 'nearest'}}), {element}.getBoundingClientRect().toJSON()"
        ));
        let middle = |start: &str, size: &str| {
            rect[start].as_f64().unwrap() + rect[size].as_f64().unwrap() / 2.0
        };
        for kind in ["mousePressed", "mouseReleased"] {
            self.mouse(kind, middle("x", "width"), middle("y", "height"));
        }
    }

    fn click(&mut self, selector: &str) {
        self.click_on(&format!("document.querySelector('{selector}')"));
    }

    fn click_label(&mut self, name: &str) {
        let labels = "[...document.querySelectorAll('#labels text')]";
        self.click_on(&format!("{labels}.find((label) => label.textContent === '{name}')"));
    }

    fn press(&mut self, key: &str) {
        for kind in ["keyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({ "type": kind, "key": key }));
        }
    }

    /// Presses Enter with the character that makes the browser press the button that has the focus.
    fn enter(&mut self) {
        let event = json!({ "type": "keyDown", "key": "Enter", "text": "\r" });
        self.call("Input.dispatchKeyEvent", event);
    }

    #[track_caller]
    fn tab_to(&mut self, selector: &str) {
        let tab = json!({ "type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": 9 });
        let arrives = (0..20).any(|_| {
            self.call("Input.dispatchKeyEvent", tab.clone());
            self.count(&format!("{selector}:focus")) == 1
        });
        assert!(arrives, "the Tab key does not reach {selector}");
    }

    fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// Searches, takes the first result, and gives the name of the node that is then shown.
    fn search(&mut self, text: &str) -> String {
        self.press("Escape");
        self.press("/");
        self.type_text(text);
        self.press("Enter");
        self.text("#details h2")
    }

    /// The port that each step of a route leaves by.
    fn route(&mut self, from: &str, to: &str) -> Value {
        self.search(from);
        self.click(".route-from");
        self.search(to);
        self.click(".route-to");
        self.wait_until("document.querySelector('#route li')");
        self.value(
            "[...document.querySelectorAll('#route li')].map((it) => it.firstChild.innerText)",
        )
    }

    /// The left, top and width of what is in view.
    fn view(&mut self) -> [f64; 3] {
        let view =
            "(({x, y, width}) => [x, y, width])(document.getElementById('map').viewBox.baseVal)";
        serde_json::from_value(self.value(view)).unwrap()
    }
}

/// The same of the lab's own `route`, which reads the tables without MADs.
fn exits(bench: &Bench, from: &str, to: &str) -> Value {
    let lab = madlab::Lab::connect(bench.path("lab.sock")).unwrap();
    let route = lab.route(from, to).unwrap();
    let shorten = |name: &str| name.replace("MF0;", "").replace(":MQM9701/U1", "");
    json!(route.hops.iter().map(|hop| shorten(&hop.from)).collect::<Vec<_>>())
}

#[test]
fn the_files_name_says_what_is_written() {
    let bench = Bench::new();
    let said = bench.ok("madlab map -o map.svg");
    assert_eq!(said, "map.svg: tree of 2 tiers, 12 switches, 32 hosts, 64 links, 0 findings\n");
    assert!(bench.ok("cat map.svg").starts_with("<svg xmlns"));
    assert_eq!(bench.json("madlab map --interval 0s --generate torus:3x3")["shape"], "torus 3x3");
    assert!(bench.ok("cat map.html").starts_with("<!doctype html>"));
    assert!(bench.ok("madlab map -o /dev/stdout --format svg").ends_with("</svg>\n"));
    bench.fails("madlab map -o map.png", 2, ".html or .svg");
    bench.fails("madlab map -o nowhere/map.svg", 2, "nowhere/map.svg");
}

#[test]
fn the_summary_stays_out_of_a_picture_on_standard_output() {
    assert!(Bench::new().ok("madlab map -o /dev/fd/1 --format svg").ends_with("</svg>\n"));
}

#[test]
fn a_file_that_is_read_is_not_overwritten() {
    let bench = Bench::new();
    bench.ok("madlab discover >plan && cp plan copy && ln -s plan link");
    for input in ["-t plan", "-t - <plan", "--against link", "--state plan", "--node-name-map plan"]
    {
        bench.fails(&format!("madlab map --format svg -o plan {input}"), 2, "a file of its own");
    }
    bench.ok("cmp plan copy");
}

#[test]
fn a_real_port_gives_the_same_picture() {
    let bench = Bench::new();
    bench.ok("madlab map -o lab.svg && madlab exec -- madlab map --device mlx5_0 -o device.svg");
    bench.ok("cmp lab.svg device.svg");
}

#[test]
fn a_cable_that_the_plan_has_and_the_fabric_lacks_is_drawn_as_missing() {
    let picture = picture_after("", "madlab link down leaf002:6");
    assert!(picture.contains("Down or missing (1)") && picture.contains("Active (63)"));
}

/// A lab's picture against its own cabling, after some changes.
fn picture_after(options: &str, changes: &str) -> String {
    let bench = Bench::new();
    let _server = bench.serve(options);
    bench.ok(&format!("madlab discover >plan && {changes}"));
    bench.ok("madlab map --interval 0s --against plan -o map.svg && cat map.svg")
}

#[test]
fn the_cables_of_a_missing_switch_are_counted_though_not_drawn() {
    let picture = picture_after("", "madlab link down spine002");
    assert!(picture.contains("Down or missing (8)") && picture.contains("Not drawn: 8 missing"));
}

#[test]
fn a_miswired_cable_stands_out() {
    let changes = "madlab link down 'leaf00?:5' && madlab link add leaf001:5 leaf002:5";
    assert!(picture_after("", changes).contains("Degraded or miswired (1)"));
}

#[test]
fn a_line_that_lacks_some_of_its_cables_says_how_many_are_left() {
    let picture = picture_after("--generate fat-tree:8,2,8", "madlab link down leaf001:5");
    assert!(picture.contains(">3 of 4<"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_route_stays_while_its_nodes_are_visited_and_needs_ends_that_fit_one_node() {
    let bench = Bench::new();
    bench.ok("madlab map --interval 0s");
    let mut page = Browser::start();
    page.open(&bench.path("map.html"));
    page.route("node0001", "node0032");
    page.click("#route li:nth-child(2) .link");
    assert_eq!((page.text("#details h2"), page.count("#route li")), ("leaf001".into(), json!(4)));

    page.value("document.getElementById('to').value = 'node003'");
    page.click("#route-form button");
    assert!(page.text("#route").starts_with("Several nodes fit node003."));
    assert_eq!(page.console, Vec::<Value>::new());
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_beside_a_line_chooses_it() {
    let bench = Bench::new();
    bench.ok("madlab map --interval 0s --generate fat-tree:8,2,8");
    let mut page = Browser::start();
    page.open(&bench.path("map.html"));
    let line = page.value("document.querySelector('#lines path').getBoundingClientRect().toJSON()");
    let middle = |one: &str, other: &str| {
        (line[one].as_f64().unwrap() + line[other].as_f64().unwrap()) / 2.0
    };
    for event in ["mousePressed", "mouseReleased"] {
        page.mouse(event, middle("left", "right") + 3.0, middle("top", "bottom"));
    }
    assert_eq!(page.text("#details h2"), "4 cables");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_searches_and_shows_a_node_a_route_and_a_finding() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let lab = madlab::Lab::connect(bench.path("lab.sock")).unwrap();
    lab.set_description("node0007", &format!("{HOSTILE}\n\x1b")).unwrap();
    lab.link_degrade("leaf002:6", Some("1xEDR".parse().unwrap())).unwrap();
    lab.set_counter("leaf002:3", madlab::Counter::PortRcvErrors, 12).unwrap();
    lab.settle().unwrap();
    bench.ok("madlab map --interval 50ms -o map.html && madlab map -o map.svg");
    let mut page = Browser::start();
    page.open(&bench.path("map.html"));

    let (lid, guid) = (lab.lid("node0020").unwrap(), lab.node("spine003").unwrap().guid);
    assert_eq!(page.search("NODE0031"), "node0031 HCA-1");
    assert_eq!(page.search(&format!("lid:{lid}")), "node0020 HCA-1");
    assert_eq!(page.search(&guid.to_string()), "spine003");
    assert_eq!(page.search("onerror"), format!(r"{HOSTILE}\n\u{{1b}}"));
    assert_eq!(page.count("img"), 0);

    page.press("0");
    page.click_label("leaf002");
    let details = page.text("#details");
    for fact in
        ["leaf002", "spine002:2", "1xEDR", "PortRcvErrors 12", "PortXmitData", "load 0% out"]
    {
        assert!(details.contains(fact), "{fact}: {details}");
    }

    assert_eq!(page.route("node0003", "node0030"), exits(&bench, "node0003", "node0030"));
    assert_eq!(page.count("#overlay .hop"), 4);

    assert!(page.text(".finding").contains("runs at 1xEDR"));
    page.click(".finding");
    assert_eq!([page.count("#overlay .hop"), page.count("#overlay .ring")], [1, 2]);

    assert_eq!([page.count("#lines .g3"), page.count("#cells .g3")], [1, 0]);
    page.click("#colorings label:nth-child(3)");
    assert_eq!([page.count("#lines .g3"), page.count("#cells .g3")], [0, 1]);
    assert!(page.text(".legend:not([hidden])").contains("10 to 999"));

    page.press("Escape");
    page.press("0");
    let [left, top, width] = page.view();
    page.press("ArrowRight");
    assert!(page.view()[0] > left);
    page.mouse("mousePressed", 30.0, 200.0);
    page.mouse("mouseMoved", 30.0, 100.0);
    page.mouse("mouseReleased", 30.0, 100.0);
    assert!(page.view()[1] > top);
    page.press("-");
    assert!(page.view()[2] > width);
    let wheel = json!({ "type": "mouseWheel", "x": 600, "y": 400, "deltaX": 0, "deltaY": -400 });
    page.call("Input.dispatchMouseEvent", wheel);
    page.wait_until(&format!("document.getElementById('map').viewBox.baseVal.width < {width}"));

    let svg = json!(bench.ok("cat map.svg"));
    let parsed = format!("new DOMParser().parseFromString({svg}, 'image/svg+xml')");
    assert_eq!(page.value(&format!("{parsed}.querySelectorAll('parsererror, script').length")), 0);
    assert_eq!(page.value(&format!("{parsed}.querySelectorAll('#cells rect').length")), 32);
    assert_eq!(page.console, Vec::<Value>::new());
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_opens_a_trunk_when_zoomed_in_and_says_where_a_route_ends() {
    let bench = Bench::new();
    bench.ok("madlab map --interval 0s --generate fat-tree:10,3 --sm none");
    let mut page = Browser::start();
    page.open(&bench.path("map.html"));
    assert_eq!([page.count("#lines .trunk"), page.count("#opened path")], [20, 0]);
    page.search("node0001");
    assert!(page.count("#opened path").as_u64() >= Some(25));
    page.click(".route-from");
    page.search("node0250");
    page.click(".route-to");
    page.wait_until("document.querySelector('#route .bad')");
    assert_eq!(page.text("#route .bad"), "node0250 HCA-1:1 has no LID.");
    assert_eq!(page.console, Vec::<Value>::new());
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_by_keyboard_alone_and_tells_the_ports_of_a_host_apart() {
    let bench = Bench::new();
    let topology = r#"
        Ca 1 "client"
        [1] "left"[1]
        Ca 2 "store"
        [1] "left"[2]
        [2] "right"[1]
        Switch 4 "left"
        [1] "client"[1]
        [2] "store"[1]
        [3] "right"[3]
        [4] "right"[4]
        Switch 4 "right"
        [1] "store"[2]
        [3] "left"[3]
        [4] "left"[4]
    "#;
    std::fs::write(bench.path("plan"), topology.replace("    ", "")).unwrap();
    let _server = bench.serve("-t plan");
    bench.ok("madlab link down left:4 && madlab map --interval 0s --against plan");
    let mut page = Browser::start();
    page.open(&bench.path("map.html"));

    page.press("/");
    page.type_text("client");
    page.tab_to("#from");
    assert_eq!(page.count("#results[hidden]"), 1);
    page.type_text("client");
    page.tab_to("#to");
    page.type_text("store:2");
    page.tab_to("#route-form button");
    page.enter();
    page.wait_until("document.querySelector('#route li')");
    assert!(page.text("#route li:last-child").ends_with("store:2"));
    assert_eq!(page.value("document.getElementById('to').value"), "store:2");
    let [left, ..] = page.view();
    page.press("ArrowRight");
    assert!(page.view()[0] > left);

    page.tab_to("#route li:last-child .link");
    page.enter();
    assert_eq!(page.text("#details:focus h2"), "right");
    assert!(page.text("#details").contains("Down\tmissing"), "{}", page.text("#details"));
    page.tab_to(".close");
    page.enter();
    assert_eq!([page.count("#details[hidden]"), page.count("#map:focus")], [1, 1]);
    assert_eq!(page.search("left:3"), "left");
    assert_eq!(page.console, Vec::<Value>::new());
}

#[test]
#[ignore = "needs Chromium and MADLAB_TOPOLOGIES"]
fn the_page_of_a_real_cluster_searches_and_shows_a_node_a_route_and_a_finding() {
    let bench = Bench::new();
    bench.ok(r#"cp "$MADLAB_TOPOLOGIES"/dgx-ndr-2025.topo dgx"#);
    let _server = bench.serve("-t dgx");
    bench.ok("madlab counters set A09-P1-IBLEAF-04-04:1 SymbolErrorCounter=1500");
    assert!(bench.ok("madlab map --interval 50ms").contains("tree of 2 tiers, 40 switches"));
    let mut page = Browser::start();
    page.open(&bench.path("map.html"));

    let (from, to) = ("a08-p1-dgx-04-c17 mlx5_1", "b07-p1-dgx-07-c18 HCA-6");
    assert_eq!(page.search("dgx-04-c17 mlx5_1"), from);
    page.press("0");
    page.click_label("b06-p1-dgx-06-c05");
    assert!(page.text("#details h2").starts_with("b06-p1-dgx-06-c05 "));
    page.click_label("A09-P1-IBLEAF-04-04");
    assert!(page.text("#details").contains("SymbolErrorCounter 1,500"));
    assert_eq!(page.route(from, to), exits(&bench, from, to));
    assert_eq!(page.count("#overlay .hop"), 4);
    let findings = "[...document.querySelectorAll('.finding')]";
    page.click_on(&format!(
        "{findings}.find((it) => it.textContent.includes('SymbolErrorCounter'))"
    ));
    assert_eq!([page.count("#overlay .hop"), page.count("#overlay .ring")], [1, 1]);
    assert_eq!(page.console, Vec::<Value>::new());
}
