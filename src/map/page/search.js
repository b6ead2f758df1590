// Finding nodes by name, GUID or LID.

const MOST_RESULTS = 30;
// How a node may fit, the best first.
const Fit = { NAME: 0, ADDRESS: 1, WORD: 2, PART_OF_NAME: 3, PART_OF_GUID: 4 };

const withoutPrefix = (hex) => hex.replace(/^0x/, "").replace(/:/g, "");

// How well a node fits, and the end port that is meant. It is null for no fit.
function fit(node, { text, lid, hex }) {
  const { name, description, guid } = fabric.nodes[node];
  const ends = addressedEnds(node);
  const found = (rank, end = ends[0]) => ({ node, end, rank });
  const [names, guidOf] = [[name, description || ""], (end) => portAt(end).address.guid];
  const hasName = (test) => names.some((own) => test(own.toLowerCase()));
  const isGuid = (own) => own.endsWith(hex) && /^0x0*$/.test(own.slice(0, -hex.length));

  const byLid = ends.find((end) => {
    const { lid: base, lmc } = portAt(end).address;
    return base > 0 && lid >= base && lid < base + 2 ** lmc;
  });
  if (hasName((own) => own === text)) return found(Fit.NAME);
  if (byLid) return found(Fit.ADDRESS, byLid);
  const byGuid = hex && ends.find((end) => isGuid(guidOf(end)));
  if (byGuid || (hex && isGuid(guid))) return found(Fit.ADDRESS, byGuid || ends[0]);
  if (hasName((own) => own.split(/[\s;:]/).includes(text))) return found(Fit.WORD);
  if (hasName((own) => own.includes(text))) return found(Fit.PART_OF_NAME);
  const guids = [guid, ...ends.map(guidOf)];
  const isInGuid = hex.length >= 4 && guids.some((own) => own.includes(hex));
  return isInGuid ? found(Fit.PART_OF_GUID) : null;
}

// The ports that `NAME:PORT` means, which is how the page and the findings write one.
function searchPorts(text) {
  const [, name, number] = text.match(/^(.+):(\d+)$/) || [];
  if (!name) return [];
  const fits = fabric.nodes.map((_, node) => fit(node, { text: name, hex: "" }));
  const atPort = (found) => {
    const end = [found.node, Number(number)];
    if (isSwitch(found.node)) return portAt(end) && found;
    return portAt(end) && portAt(end).address && { ...found, end };
  };
  return fits.filter(Boolean).map(atPort).filter(Boolean);
}

// The nodes that fit, the best first. A LID is `17`, `0x11` or `lid:17`.
function search(asked) {
  const text = asked.trim().toLowerCase();
  if (!text) return [];
  const lid = Number(text.replace(/^lid[: ]*/, ""));
  const hex = /^[0-9a-f]+$/.test(withoutPrefix(text)) ? withoutPrefix(text) : "";
  const fits = fabric.nodes.map((_, node) => fit(node, { text, lid, hex })).filter(Boolean);
  const { compare } = new Intl.Collator("en", { numeric: true });
  return (fits.length > 0 ? fits : searchPorts(text)).sort((one, other) =>
    one.rank - other.rank || compare(nameOf(one.node), nameOf(other.node)));
}

function showResults() {
  const [text, results] = [byId("search").value, byId("results")];
  const fits = search(text);
  const result = ({ node, end }) => {
    const address = `${fabric.nodes[node].guid}${end && lidOf(end) ? ` · LID ${lidOf(end)}` : ""}`;
    const onclick = () => {
      results.hidden = true;
      goToNode(node);
      map.focus();
    };
    const hint = element("span", { className: "hint" }, address);
    return element("button", { onclick }, nameOf(node), hint);
  };
  results.replaceChildren(...fits.slice(0, MOST_RESULTS).map(result));
  if (fits.length === 0 || fits.length > MOST_RESULTS) {
    const rest = fits.length ? `and ${fits.length - MOST_RESULTS} more` : "Nothing fits.";
    results.append(element("p", { className: "hint" }, rest));
  }
  results.hidden = !text.trim();
}

function listenToSearch() {
  byId("search").addEventListener("input", showResults);
  byId("finder").addEventListener("keydown", (event) => {
    const stops = [byId("search"), ...byId("results").querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = stops[stops.indexOf(event.target) + step];
    if (next) next.focus();
    else if (event.key === "Enter" && event.target === stops[0] && stops[1]) stops[1].click();
    else return;
    event.preventDefault();
  });
  // The results lie over the side panel, and would hide where the Tab key has gone.
  document.addEventListener("focusin", ({ target }) => {
    if (!target.closest("#finder")) byId("results").hidden = true;
  });
  // The user may have typed while the fabric was being unpacked.
  showResults();
}
