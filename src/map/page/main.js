// Starting the page. The picture can be moved at once, and the rest works when it is unpacked.

// The node or the line that an element of the picture stands for.
function meaningOf(target) {
  const mark = target.closest("[data-node]");
  const node = mark ? Number(mark.dataset.node) : nodeOfElement.get(target);
  return { node, line: fabric.lines[target.dataset.line] };
}

// A line is too thin to hit, so a click counts for one that is up to 4 pixels away.
function lineNear(x, y) {
  for (const by of [0, 1, -1, 2, -2, 3, -3, 4, -4]) {
    const near = [document.elementFromPoint(x + by, y), document.elementFromPoint(x, y + by)];
    const path = near.find((it) => it && it.dataset.line);
    if (path) return fabric.lines[path.dataset.line];
  }
  return null;
}

function showClicked({ target, x, y }) {
  if (!fabric) return;
  const { node } = meaningOf(target);
  const line = node === undefined && lineNear(x, y);
  byId("results").hidden = true;
  if (node !== undefined) showNode(node);
  else if (line) showLine(line);
  else clear();
}

function showTip(event) {
  const [{ node, line }, tip] = [meaningOf(event.target), byId("tip")];
  tip.hidden = node === undefined && !line;
  if (tip.hidden) return;
  tip.textContent = line ? cableCount(line.cables) : nameOf(node);
  Object.assign(tip.style, { left: `${event.clientX + 12}px`, top: `${event.clientY + 16}px` });
}

function obeyKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    letGo();
  } else if (event.target.closest("#finder, #route-form input")) {
    return;
  } else if (event.key === "/") {
    byId("search").focus();
    byId("search").select();
  } else if (VIEW_KEYS.has(event.key) && !(event.key.startsWith("Arrow") && event.target.name)) {
    // The arrow keys are left to the radio buttons, which alone have a name.
    VIEW_KEYS.get(event.key)();
  } else {
    return;
  }
  event.preventDefault();
}

async function startPage() {
  // The marks of findings are to lie over what is chosen.
  map.append(byId("marks"));
  showAll();
  listenToPointer(showClicked);
  byId("route-form").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!fabric) return;
    clear();
    showAskedRoute();
  });

  await loadFabric();
  linkPicture();
  // A browser may bring back the choice of an earlier visit.
  const chosen = document.querySelector("#colorings :checked");
  coloring = Number(chosen.value);
  if (!chosen.defaultChecked) setColoring(coloring);
  showView();
  listenToSearch();
  document.addEventListener("keydown", obeyKey);
  map.addEventListener("pointermove", showTip);
  map.addEventListener("pointerleave", () => (byId("tip").hidden = true));
  byId("colorings").addEventListener("change", (event) => setColoring(Number(event.target.value)));
  byId("findings").addEventListener("click", (event) => {
    if (event.target.dataset.finding) showFinding(event.target);
  });
  document.body.dataset.ready = "";
}

startPage();
