// The fabric, as `model.rs` has packed it. An "end" is a node's index and a port's number.

const byId = (id) => document.getElementById(id);

let fabric;
let unpackedTables;

function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function loadFabric() {
  fabric = await unpack("packed-fabric").json();
  fabric.cables.forEach(([near, far], cable) => {
    Object.assign(portAt(near), { cable, peer: far });
    Object.assign(portAt(far), { cable, peer: near });
  });
  for (const end of fabric.missing.flatMap((cable) => fabric.cables[cable])) {
    portAt(end).rate = "missing";
  }
}

// The tables are the largest part, so they are unpacked only when a route is asked for.
function loadTables() {
  unpackedTables = unpackedTables || unpack("packed-tables").arrayBuffer();
  return unpackedTables.then((buffer) => new Uint8Array(buffer));
}

const portAt = ([node, number]) => fabric.nodes[node].ports[number];
const isSwitch = (node) => fabric.nodes[node].kind === "Switch";
const nameOf = (node) => fabric.nodes[node].name;
const nameOfEnd = ([node, number]) => (number ? `${nameOf(node)}:${number}` : nameOf(node));
const lidOf = (end) => (portAt(end).address ? portAt(end).address.lid : 0);
const endsOf = (node) => fabric.nodes[node].ports.map((_, number) => [node, number]);
const addressedEnds = (node) => endsOf(node).filter((end) => portAt(end).address);
const cablesAt = (ends) =>
  [...new Set(ends.map((end) => portAt(end).cable))].filter((cable) => cable !== undefined);

// Makes an element. Strings among its children become text, and never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
