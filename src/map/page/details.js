// The panel that tells of a node or a line, and showing a finding.

// The most cables of a line that are listed.
const MOST_LISTED = 100;
// The width in pixels at which a character of a name is easy to read.
const READABLE_CHARACTER = 7;

function linkTo(end) {
  const onclick = () => {
    goToNode(end[0]);
    // This button is gone now, and the keyboard's focus would go with it.
    byId("details").focus();
  };
  return element("button", { className: "link", onclick }, nameOfEnd(end));
}

function showPanel(title, ...content) {
  const close = element("button", { className: "close", ariaLabel: "Close", onclick: letGo }, "×");
  byId("details").replaceChildren(close, element("h2", {}, title), ...content);
  byId("details").hidden = false;
  byId("details").scrollTop = 0;
  byId("details").scrollIntoView({ block: "nearest" });
}

function leaveFinding() {
  document.querySelectorAll("[aria-current]").forEach((it) => it.removeAttribute("aria-current"));
}

function clear() {
  byId("details").hidden = true;
  byId("route").replaceChildren();
  leaveFinding();
  choose({});
}

function letGo() {
  byId("results").hidden = true;
  clear();
  map.focus();
}

const tableRow = (className, ...cells) =>
  element("tr", { className }, ...cells.map((cell) => element("td", {}, cell)));

function countersOf({ errors, traffic, load }) {
  if (!errors) return [element("span", {}, "counters not read")];
  const listed = (values, className) => values.map(([name, value]) =>
    element("span", { className }, `${name} ${value.replace(/\B(?=(\d{3})+$)/g, ",")}`));
  const loads = load ? [element("span", {}, `load ${load[0] / 10}% out, ${load[1] / 10}% in`)] : [];
  return [...listed(errors, "bad"), ...loads, ...listed(traffic, "")];
}

// A port's row, and under it that of its counters. An unused port has none, unless it has errors.
function portRows(end) {
  const port = portAt(end);
  const peer = port.peer ? linkTo(port.peer) : "";
  const row = tableRow("port", end[1], port.state || "?", port.rate || "", peer);
  if (!port.peer && !(port.errors && port.errors.length)) return [row];
  const counters = tableRow("counters", "", "");
  Object.assign(counters.lastChild, { colSpan: 3 }).append(...countersOf(port));
  return [row, counters];
}

// An end port's address, with the buttons that make it an end of the route.
function addressOf(end) {
  const { guid, lid, lmc } = portAt(end).address;
  const lids = lid ? `LID ${lid}${lmc ? ` to ${lid + 2 ** lmc - 1}` : ""}` : "no LID";
  const button = (id, text) => element("button", {
    className: `route-${id}`,
    onclick: () => {
      pickEnd(id, end);
      showAskedRoute();
    },
  }, text);
  const buttons = [button("from", "Route from here"), button("to", "Route to here")];
  return [
    element("p", {}, `Port ${end[1]}: ${lids}, GUID ${guid}`),
    element("div", { className: "actions" }, ...buttons),
  ];
}

function showNode(node) {
  const { name, description, kind, guid } = fabric.nodes[node];
  const ends = endsOf(node).slice(1);
  const headings = ["Port", "State", "Rate", "Cabled to"].map((text) => element("th", {}, text));
  // The steps of a route stay, so that one can go through its nodes.
  leaveFinding();
  showPanel(
    name,
    element("p", { className: "hint" }, [kind, guid, description].filter(Boolean).join(" · ")),
    ...addressedEnds(node).flatMap(addressOf),
    element("table", {}, element("tr", {}, ...headings), ...ends.flatMap(portRows)),
  );
  choose({ nodes: [node], cables: cablesAt(ends) });
}

// Shows a node, and zooms in until its name can be read.
function goToNode(node) {
  showNode(node);
  const boxes = boxesOf([node]);
  const narrowest = isSwitch(node) ? Infinity : Math.min(...boxes.map((box) => box.width));
  const readable = (nameOf(node).length * READABLE_CHARACTER) / narrowest;
  showBoxes(boxes, Math.min(Math.max(readable, 1.5), LARGEST_SCALE));
}

// Lists a line's cables, those that stand out first.
function showLine({ cables }) {
  const inOrder = [...cables].sort((one, other) => gradeOf([other]) - gradeOf([one]));
  const row = (cable) => {
    const [near, far] = fabric.cables[cable];
    return tableRow("port", linkTo(near), linkTo(far), portAt(near).rate || "?");
  };
  const more = cables.length > MOST_LISTED ? `and ${cables.length - MOST_LISTED} more` : "";
  clear();
  showPanel(
    cableCount(cables),
    element("table", {}, ...inOrder.slice(0, MOST_LISTED).map(row)),
    element("p", { className: "hint" }, more),
  );
  choose({ cables: inOrder });
}

const cableCount = ({ length }) => (length === 1 ? "1 cable" : `${length} cables`);

async function showFinding(button) {
  const { spots, route } = fabric.findings[button.dataset.finding];
  clear();
  button.setAttribute("aria-current", "true");
  // In a narrow window the findings are below the picture.
  map.scrollIntoView({ block: "nearest" });
  if (route) {
    const [from, to] = route.map(([node, number]) => [node, number || 0]);
    pickEnd("from", from);
    pickEnd("to", to);
    await showRoute(from, to);
    return;
  }
  const hops = cablesAt(spots.filter((spot) => spot[1] !== null && portAt(spot)));
  const nodes = spots.map(([node]) => node);
  const reached = hops.flatMap((cable) => fabric.cables[cable].map(([node]) => node));
  choose({ nodes, hops });
  showBoxes(boxesOf([...nodes, ...reached]), 1.5);
}
