// Changing the picture: its colours, the cables inside its trunks, and what is chosen.

// From this scale on, a short trunk in view is drawn as its cables.
const OPENING_SCALE = 1.1;
// The most cables that are drawn as chosen. More would hide the picture.
const MOST_CHOSEN = 1000;

// What each element stands for: a node, or an index into `fabric.lines`.
const nodeOfElement = new Map();
const boxesOfNode = new Map();
const lineOfCable = new Map();
const openedTrunks = new Map();
let coloring = 0;
let redrawChoice = () => {};

function boxOfRect(rect) {
  const [x, y, width, height] = ["x", "y", "width", "height"].map((it) => +rect.getAttribute(it));
  return { x, y, width, height };
}

function linkPicture() {
  const note = (rect, node) => {
    const box = boxOfRect(rect);
    nodeOfElement.set(rect, node);
    boxesOfNode.set(node, [...(boxesOfNode.get(node) || []), box]);
    return box;
  };
  [...byId("switches").children].forEach((rect, at) => note(rect, fabric.boxes[at]));
  [...byId("cells").children].forEach((rect, at) => {
    portAt(fabric.cells[at]).cell = note(rect, fabric.cells[at][0]);
  });
  // A host's line in a table of rails stands for its first adapter.
  const cellsAt = new Map();
  for (const end of fabric.cells) {
    const { y } = portAt(end).cell;
    if (!cellsAt.has(y)) cellsAt.set(y, []);
    cellsAt.get(y).push(end);
  }
  for (const rect of map.querySelectorAll(".hosts rect")) {
    const { x, y, width } = boxOfRect(rect);
    const isInside = ({ cell }) => cell.x > x && cell.x < x + width;
    const first = (cellsAt.get(y) || []).find((end) => isInside(portAt(end)));
    if (first) nodeOfElement.set(rect, first[0]);
  }
  for (const path of byId("lines").children) {
    const line = Object.assign(fabric.lines[path.dataset.line], { path });
    line.cables.forEach((cable) => lineOfCable.set(cable, line));
  }
}

const boxOf = (end) => portAt(end).cell || boxesOfNode.get(end[0])[0];
const gradeOf = (cables) =>
  cables.reduce((highest, cable) => Math.max(highest, fabric.grades[coloring][cable]), 0);

function shape(tag, attributes) {
  const made = document.createElementNS(map.namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}

// The `d` of one cable: that of its own line, if it has one, and else a way between its ends.
function courseOf(cable) {
  const line = lineOfCable.get(cable);
  if (line && line.kind === "pair") return line.path.getAttribute("d");
  const [upper, lower] = fabric.cables[cable].map(boxOf).sort((one, other) => one.y - other.y);
  const [start, end] = [upper, lower].map((box) => box.x + box.width / 2);
  const foot = upper.y + upper.height;
  if (foot > lower.y) {
    const bend = `${(start + end) / 2} ${upper.y - Math.min(Math.abs(start - end) / 3, 80)}`;
    return line ? `M${start} ${upper.y}Q${bend} ${end} ${lower.y}` : "";
  }
  // An adapter's cable runs beside its column, so as not to cross the other adapters.
  if (!line) return `M${lower.x - 2} ${foot}V${lower.y + lower.height / 2}h2`;
  // Straight down, a long cable would seem to stop at each switch of its column.
  if (line.kind === "trunk" && Math.abs(start - end) < upper.width) {
    const side = Math.min((lower.y - foot) / 2, 2 * upper.width);
    return `M${start} ${foot}Q${start + side} ${(foot + lower.y) / 2} ${end} ${lower.y}`;
  }
  return `M${start} ${foot}L${end} ${lower.y}`;
}

// One path for each course, with the highest grade of the cables that take it.
function pathsOf(cables) {
  const grades = new Map();
  for (const cable of cables) {
    const course = courseOf(cable);
    grades.set(course, Math.max(grades.get(course) || 0, gradeOf([cable])));
  }
  const inOrder = [...grades].sort((one, other) => one[1] - other[1]);
  return inOrder.map(([d, grade]) => shape("path", { d, class: `g${grade}` }));
}

function setColoring(chosen) {
  coloring = chosen;
  document.querySelectorAll(".legend").forEach((legend, at) => (legend.hidden = at !== coloring));
  const setGrade = (item, grade) => item.classList.replace(item.classList[0], `g${grade}`);
  for (const { path, cables } of fabric.lines) {
    setGrade(path, gradeOf(cables));
    if (path.classList[0] !== "g0") byId("lines").append(path);
  }
  [...byId("cells").children].forEach((rect, at) => {
    setGrade(rect, gradeOf([portAt(fabric.cells[at]).cable]));
  });
  openedTrunks.clear();
  byId("opened").replaceChildren();
  openTrunks();
  redrawChoice();
}

function openTrunks() {
  const area = visibleArea();
  const isNear = ({ x, y }) =>
    Math.abs(x - view.x) < area.width / 2 + 800 && Math.abs(y - view.y) < area.height / 2 + 400;
  for (const line of fabric.lines.filter(({ kind }) => kind === "short trunk")) {
    const isOpen = view.scale >= OPENING_SCALE && isNear(boxOf(fabric.cables[line.cables[0]][0]));
    line.path.style.display = isOpen ? "none" : "";
    if (isOpen && !openedTrunks.has(line)) {
      const group = byId("opened").appendChild(shape("g", {}));
      group.append(...pathsOf(line.cables));
      openedTrunks.set(line, group);
    } else if (!isOpen && openedTrunks.has(line)) {
      openedTrunks.get(line).remove();
      openedTrunks.delete(line);
    }
  }
}

// Rings some nodes, and draws some cables over the rest: in their grades, or as a route's `hops`.
function choose({ nodes = [], cables = [], hops = [] }) {
  redrawChoice = () => choose({ nodes, cables, hops });
  const ring = ({ x, y, width, height }) => shape("rect", {
    x: x - 1, y: y - 1, width: width + 2, height: height + 2, rx: 3, class: "ring",
  });
  const along = (name) => hops.map((cable) => shape("path", { d: courseOf(cable), class: name }));
  byId("overlay").replaceChildren(
    ...pathsOf(cables.slice(0, MOST_CHOSEN)),
    ...along("halo"),
    ...along("hop"),
    ...boxesOf(nodes).map(ring),
  );
  const isFaded = cables.length + hops.length > 0;
  ["lines", "opened"].forEach((id) => byId(id).classList.toggle("faded", isFaded));
}

const boxesOf = (nodes) => [...new Set(nodes)].flatMap((node) => boxesOfNode.get(node) || []);
