// Panning and zooming. The view is the point at the middle of the window, and a scale.

const map = byId("map");
const whole = (({ x, y, width, height }) => ({ x, y, width, height }))(map.viewBox.baseVal);
const view = { x: 0, y: 0, scale: 1 };

const LARGEST_SCALE = 12;
// Text smaller than this many pixels is hidden. Titles and counts grow no larger than the other.
const SMALLEST_TEXT = 5;
const LARGEST_SUMMARY = 20;
// A press that moves by fewer pixels than this is a click.
const CLICK_SLACK = 4;
const KEY_STEP = 80;
const ZOOM_STEP = 1.4;

function visibleArea() {
  const [width, height] = [map.clientWidth / view.scale, map.clientHeight / view.scale];
  return { x: view.x - width / 2, y: view.y - height / 2, width, height };
}

// The view that was last drawn. A large picture takes too long to draw for each step of a drag.
const drawn = { ...view, timer: 0 };
const isLarge = byId("cells").childElementCount > 2000;
const SETTLING_MILLISECONDS = 150;

// While the user moves a large picture, the browser only shifts and scales the pixels that it has.
function moveView() {
  if (!isLarge) return showView();
  const [right, down] = [drawn.x - view.x, drawn.y - view.y].map((way) => way * view.scale);
  map.style.transform = `translate(${right}px, ${down}px) scale(${view.scale / drawn.scale})`;
  clearTimeout(drawn.timer);
  drawn.timer = setTimeout(showView, SETTLING_MILLISECONDS);
}

function showView() {
  clearTimeout(drawn.timer);
  Object.assign(drawn, view);
  map.style.transform = "";
  const { x, y, width, height } = visibleArea();
  map.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  for (const group of byId("labels").children) {
    const size = Number(group.getAttribute("font-size"));
    group.style.display = size * view.scale >= SMALLEST_TEXT ? "inline" : "none";
    if (group.matches(".title, .count")) {
      const shown = Math.min(size, LARGEST_SUMMARY / view.scale);
      Object.assign(group.style, { fontSize: `${shown}px`, strokeWidth: shown * 0.35 });
    }
  }
  for (const mark of byId("marks").children) {
    mark.firstChild.setAttribute("transform", `scale(${1 / view.scale})`);
  }
  if (fabric) openTrunks();
}

function scaleToFit(area) {
  return Math.min(map.clientWidth / area.width, map.clientHeight / area.height) || 1;
}

function centerOn(area, scale) {
  Object.assign(view, { x: area.x + area.width / 2, y: area.y + area.height / 2, scale });
  showView();
}

function showAll() {
  centerOn(whole, Math.min(scaleToFit(whole), 1.6));
}

// Brings some boxes into view, as large as they fit, but no larger than `scale`.
function showBoxes(boxes, scale) {
  if (boxes.length === 0) return;
  const least = (of) => boxes.reduce((found, box) => Math.min(found, of(box)), Infinity);
  const [x, y] = [least((box) => box.x), least((box) => box.y)];
  const width = -least((box) => -box.x - box.width) - x;
  const height = -least((box) => -box.y - box.height) - y;
  const wanted = Math.min(0.85 * scaleToFit({ width, height }), scale);
  // The whole picture is the better view if it is nearly as large.
  if (wanted <= 1.25 * scaleToFit(whole)) showAll();
  else centerOn({ x, y, width, height }, wanted);
}

function pan(right, down) {
  view.x = Math.min(Math.max(view.x + right / view.scale, whole.x), whole.x + whole.width);
  view.y = Math.min(Math.max(view.y + down / view.scale, whole.y), whole.y + whole.height);
  moveView();
}

// What is at `right` and `down` pixels from the window's middle stays there.
function zoom(factor, right = 0, down = 0) {
  const smallest = Math.min(scaleToFit(whole), 1) / 2;
  const scale = Math.min(Math.max(view.scale * factor, smallest), LARGEST_SCALE);
  const growth = scale / view.scale - 1;
  view.scale = scale;
  pan(right * growth, down * growth);
}

function zoomAtPointer(event, factor) {
  const { left, top, width, height } = map.parentNode.getBoundingClientRect();
  zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
}

const VIEW_KEYS = new Map([
  ["ArrowLeft", () => pan(-KEY_STEP, 0)],
  ["ArrowRight", () => pan(KEY_STEP, 0)],
  ["ArrowUp", () => pan(0, -KEY_STEP)],
  ["ArrowDown", () => pan(0, KEY_STEP)],
  ["+", () => zoom(ZOOM_STEP)],
  ["=", () => zoom(ZOOM_STEP)],
  ["-", () => zoom(1 / ZOOM_STEP)],
  ["0", showAll],
]);

// `clicked` is given the element that was pressed and its place, unless the press became a drag.
function listenToPointer(clicked) {
  let press = null;
  map.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    press = { x: event.clientX, y: event.clientY, target: event.target, isDrag: false };
    map.setPointerCapture(event.pointerId);
  });
  map.addEventListener("pointermove", (event) => {
    if (!press || !event.isPrimary) return;
    const [right, down] = [press.x - event.clientX, press.y - event.clientY];
    if (!press.isDrag && Math.hypot(right, down) < CLICK_SLACK) return;
    Object.assign(press, { x: event.clientX, y: event.clientY, isDrag: true });
    pan(right, down);
  });
  map.addEventListener("pointerup", () => {
    if (press && !press.isDrag) clicked(press);
    press = null;
  });
  map.addEventListener("pointercancel", () => (press = null));
  map.parentNode.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    zoomAtPointer(event, Math.exp(-event.deltaY * pixels / 400));
  }, { passive: false });
  byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
  byId("zoom-all").onclick = showAll;
  window.addEventListener("resize", showView);
}
