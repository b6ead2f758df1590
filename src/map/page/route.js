// The route between two end ports, as the switches' forwarding tables give it.

const NO_PORT = 255;

// The ends that a packet leaves by, and why it does not arrive, if it does not.
function trace(tables, from, to) {
  const [lid, exits] = [lidOf(to), []];
  const column = fabric.lids.indexOf(lid);
  const failed = (problem) => ({ exits, problem });
  if (!lid) return failed(`${nameOfEnd(to)} has no LID.`);
  const passed = new Set();
  for (let at = from; at[0] !== to[0] || (at[1] !== to[1] && !isSwitch(to[0])); ) {
    let exit = at;
    if (isSwitch(at[0])) {
      if (passed.has(at[0])) return failed(`The packet comes to ${nameOf(at[0])} again.`);
      passed.add(at[0]);
      const row = fabric.switches.indexOf(at[0]);
      if (row < 0 || column < 0) return failed(`The routes to LID ${lid} were not read.`);
      exit = [at[0], tables[row * fabric.lids.length + column]];
      if (exit[1] === NO_PORT || exit[1] === 0 || !portAt(exit)) {
        return failed(`${nameOf(at[0])} has no route to LID ${lid}.`);
      }
    } else if (exits.length > 0) {
      return failed(`The packet comes to ${nameOfEnd(at)}, which does not have LID ${lid}.`);
    }
    const { state, peer } = portAt(exit);
    if (state !== "Active") return failed(`${nameOfEnd(exit)} is ${state || "not known"}.`);
    if (!peer) return failed(`What ${nameOfEnd(exit)} leads to is not known.`);
    exits.push(exit);
    if (portAt(peer).state !== "Active") return failed(`${nameOfEnd(peer)} is not Active.`);
    at = peer;
  }
  return { exits, problem: null };
}

async function showRoute(from, to) {
  const { exits, problem } = trace(await loadTables(), from, to);
  const step = (exit) => element("li", {}, linkTo(exit), " → ", linkTo(portAt(exit).peer));
  const outcome = problem || `${cableCount(exits)} to LID ${lidOf(to)}.`;
  byId("route").replaceChildren(
    element("ol", {}, ...exits.map(step)),
    element("p", { className: problem ? "bad" : "hint" }, outcome),
  );
  const nodes = [from, ...exits.map((exit) => portAt(exit).peer), to].map(([node]) => node);
  choose({ nodes, hops: cablesAt(exits) });
  showBoxes(boxesOf(nodes), 1.5);
}

// The port that each field stands for, while its text is not changed. Names need not be unique.
const pickedEnds = new Map();

function pickEnd(id, end) {
  const text = addressedEnds(end[0]).length > 1 ? nameOfEnd(end) : nameOf(end[0]);
  pickedEnds.set(id, { end, text });
  byId(id).value = text;
}

// The port that a field stands for, or why it stands for none.
function endIn(id) {
  const [picked, text] = [pickedEnds.get(id), byId(id).value];
  if (picked && picked.text === text) return picked;
  if (!text.trim()) return { problem: "Choose the other end too." };
  const [best, next] = search(text);
  if (!best || !best.end) return { problem: `Nothing is called ${text.trim()}.` };
  // A host's name stands for its first adapter.
  if (next && next.rank === best.rank && best.rank !== Fit.WORD) {
    return { problem: `Several nodes fit ${text.trim()}. Search for one, and route from there.` };
  }
  pickEnd(id, best.end);
  return best;
}

async function showAskedRoute() {
  const [from, to] = ["from", "to"].map(endIn);
  if (from.end && to.end) return showRoute(from.end, to.end);
  byId("route").replaceChildren(element("p", { className: "hint" }, from.problem || to.problem));
}
