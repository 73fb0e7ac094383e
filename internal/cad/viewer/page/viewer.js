// The live viewer: it follows the server, and draws. It is served after the player's script, whose stage and drawShot draw the model.

const canvas = /** @type {HTMLCanvasElement} */ (byId("view"));
const camera = new OrbitCamera();
/** @type {Set<string>} the names of the parts that are not shown */
const hiddenParts = new Set();

/** @type {Model|undefined} */
let model;
/** @type {Drawing|undefined} */
let drawing;
let highlight = noHighlight();
/** @type {Vec3} */
let highlightColor;

/** @type {Status|undefined} what the server said last; undefined while it does not answer */
let status;
/** What went wrong in this page. Each is cleared by the next success of its kind. */
const trouble = { server: "", loading: "", drawing: "", selecting: "" };
/** The generation of the model that is on the canvas. */
let painted = 0;

const report = () => showStatus(status, model, painted, Object.values(trouble).find(Boolean));

let queue = Promise.resolve();
/**
 * Runs a job after the jobs before it, so that replies are applied in order.
 * @param {"loading"|"selecting"} kind
 * @param {() => Promise<unknown>} job
 */
function enqueue(kind, job) {
  return (queue = queue.then(job).then(() => "", (error) => `The viewer failed: ${error.message}`).then((fault) => {
    trouble[kind] = fault;
    redraw();
  }));
}

/** @type {(a: Model|undefined, b: Model) => boolean} */
const sameDesign = (a, b) => a?.name === b.name && JSON.stringify(a.parts.map((p) => p.name)) === JSON.stringify(b.parts.map((p) => p.name));

// A new version of the same design is shown as the user has set things up, if it can be seen so. Any other model is shown whole.
async function loadModel() {
  const next = await ask("mesh"), previous = model;
  unload(highlight.faces);
  unload(drawing);
  [highlight, drawing] = [noHighlight(), undefined];
  drawing = await replay(next.drawing, 1);
  [model, highlightColor] = [next, markColor(drawing.scene.bodies)];
  if (!sameDesign(previous, model) || hiddenParts.size === model.parts.length) hiddenParts.clear();
  camera.follow(model.bounds);
  if (!sameDesign(previous, model) || !showsAnything()) camera.look("fit");
  document.body.style.setProperty("--mark", css(highlightColor));
  listParts();
  showParams(model);
}

const listParts = () => showParts(model, drawing.scene.bodies, hiddenParts, redraw);

async function loadSelection() {
  const next = await ask("highlight");
  if (next.modelGeneration !== model.modelGeneration) return; // that model is on its way
  unload(highlight.faces);
  highlight = noHighlight();
  highlight = { ...next, faces: next.faces && (await replay(next.faces, -1)) };
}

/** @returns {Shot} */
function currentShot() {
  const pixels = (size) => Math.max(1, Math.round(size * pixelRatio()));
  return { ...drawing.shot, ...camera.frame(pixels(canvas.clientWidth), pixels(canvas.clientHeight)) };
}

// WebGL limits the size of a picture.
const pixelRatio = () => Math.min(devicePixelRatio, 4096 / Math.max(canvas.clientWidth, canvas.clientHeight));

/** @type {(drawn: Drawing|null) => Body[]} */
const shownBodies = (drawn) => drawn?.scene.bodies.filter((body) => !hiddenParts.has(body.name)) ?? [];

/** Returns the view as the server takes it. */
function currentView() {
  const { axes, center, width, height, scale } = currentShot();
  const hidden = model.parts.filter((part) => hiddenParts.has(part.name)).map((part) => part.shapeIndex);
  return { axes, center, width: width / scale, height: height / scale, hidden };
}

function showsAnything() {
  const shot = currentShot(), share = 200 / Math.max(shot.width, shot.height);
  const small = { ...shot, width: Math.ceil(shot.width * share), height: Math.ceil(shot.height * share), scale: shot.scale * share, channel: "mask" };
  return stage.measure({ ...drawing.scene, bodies: shownBodies(drawing) }, small).data.some(Boolean);
}

function paint() {
  const shot = currentShot(), g = canvas.getContext("2d");
  if (canvas.width !== shot.width || canvas.height !== shot.height) Object.assign(canvas, { width: shot.width, height: shot.height });
  const marks = shownBodies(highlight.faces).map((body) => ({ ...body, color: highlightColor }));
  drawShot(g, { ...drawing.scene, bodies: shownBodies(drawing), marks }, shot);
  drawMarkLines(g, shot, highlight, highlightColor, pixelRatio());
  painted = model.modelGeneration;
}

let frameRequest = 0, sightTimer = 0;
function redraw() {
  cancelAnimationFrame(frameRequest);
  frameRequest = requestAnimationFrame(() => {
    try {
      if (drawing) paint();
      trouble.drawing = "";
    } catch (error) {
      trouble.drawing = `The model cannot be drawn: ${error.message}. Reload the page.`;
    }
    report();
    showSelection(highlight, reveal);
    clearTimeout(sightTimer);
    sightTimer = setTimeout(checkSight, highlight.seen ? 150 : 0); // not while the camera moves
  });
}

// checkSight asks which selections can be seen, unless that is known for this view.
function checkSight() {
  if (!drawing || highlight.selections.length === 0) return;
  const asked = highlight, view = currentView(), key = JSON.stringify(view);
  if (asked.checkedView === key) return;
  asked.checkedView = key;
  enqueue("selecting", async () => {
    const { seen, revision } = await ask("sight", { view });
    if (revision === asked.revision) asked.seen = seen;
  });
}

/** @param {number} index of a selection; the camera turns to it, and parts that cover it are hidden */
function reveal(index) {
  const { revision, selections, details } = highlight, own = model.parts[selections[index].shapeIndex].name;
  enqueue("selecting", async () => {
    const reply = await ask("outlook", { view: currentView(), index });
    if (reply.revision !== revision) return;
    if (reply.outlook?.alone) model.parts.forEach((part) => hiddenParts.add(part.name));
    hiddenParts.delete(own);
    camera.look("fit");
    if (reply.outlook) camera.lookFrom(reply.outlook.toEye);
    else details[index].enclosed = true;
    listParts();
  });
}

/** @param {Status} latest */
async function catchUp(latest) {
  if (!drawing || latest.modelGeneration > model.modelGeneration) await enqueue("loading", loadModel);
  if (drawing && latest.revision > highlight.revision) await enqueue("selecting", loadSelection);
}

// The page asks again and again, and keeps no request open: a browser allows only six to one server, in all of its tabs together.
async function follow() {
  let catchingUp; // not waited for, so that the status stays true while a model loads
  for (;; await new Promise((resolve) => setTimeout(resolve, 300))) {
    try {
      // A tab in the background says nothing of the model until it is shown again.
      status = document.hidden ? undefined : await ask("status", {}, { signal: AbortSignal.timeout(10_000) });
      trouble.server = "";
    } catch {
      [status, trouble.server] = [undefined, "The server cannot be reached, so this model may be out of date."];
    }
    report();
    if (status) catchingUp ??= catchUp(status).then(() => (catchingUp = undefined));
  }
}

new ResizeObserver(redraw).observe(canvas);
document.addEventListener("visibilitychange", () => {
  status = undefined;
  report();
});
follow();
