// The live viewer. It is served after the player's script, whose stage and drawShot draw the model.

const canvas = /** @type {HTMLCanvasElement} */ (byId("view"));
const session = document.querySelector("meta[name=session]").content;
const camera = new OrbitCamera();
/** @type {Set<string>} the names of the parts that are not shown */
const hiddenParts = new Set();

/** @typedef {{scene: Scene, shot: Shot, meshIds: number[]}} Drawing */

/** @type {Model|undefined} */
let model;
/** @type {Drawing|undefined} */
let drawing;
/** @type {{faces?: Drawing, edges: Vec3[][]}} */
let highlight = { edges: [] };
/** @type {Selected[]} */
let selected = [];

/** @type {(route: string, query?: Object<string, string>) => string} */
const address = (route, query) => `/__kernelcad/${route}?${new URLSearchParams({ session, ...query })}`;

/** @type {(route: string, query?: Object<string, string>, body?: object) => Promise<any>} */
async function ask(route, query, body) {
  const response = await fetch(address(route, query), body && { method: "POST", body: JSON.stringify(body) }), reply = await response.json();
  // A click that crossed a rebuild is dropped; the new model is on its way.
  if (!response.ok && response.status !== 409) throw new Error(reply.error);
  return reply;
}

let queue = Promise.resolve();
/** @param {() => Promise<unknown>} job runs after the jobs before it, so that replies are applied in order */
function enqueue(job) {
  queue = queue.then(job).then(redraw).catch((error) => showStatus("error", `The viewer failed: ${error.message}`));
}

/**
 * Makes the player's calls that the server recorded, all but the last, which would draw.
 * @param {[string, any][]} calls
 * @param {number} sign of the meshes' ids, which start at 1 in every recording
 * @returns {Promise<Drawing>}
 */
async function replay(calls, sign) {
  const meshIds = [], { scene, shots } = calls.at(-1)[1];
  for (const [name, argument] of calls.slice(0, -1)) {
    if (name === "load") meshIds.push((argument.id *= sign));
    await player[name](argument);
  }
  scene.bodies.forEach((body) => (body.mesh *= sign));
  return { scene, shot: shots[0], meshIds };
}

const hiddenIndexes = () => model.parts.filter((part) => hiddenParts.has(part.name)).map((part) => part.shapeIndex).join();

function dropHighlight() {
  highlight.faces?.meshIds.forEach((id) => player.unload(id));
  highlight = { edges: [] };
}

async function loadModel() {
  const next = await ask("mesh");
  dropHighlight();
  drawing?.meshIds.forEach((id) => player.unload(id));
  drawing = undefined;
  drawing = await replay(next.drawing, 1);
  [model, camera.bounds] = [next, next.bounds];
  showModel(model, drawing.scene.bodies, hiddenParts, () => enqueue(loadSelection));
}

async function loadSelection() {
  const [state, { faces, edges }] = await Promise.all([ask("selection"), ask("highlight", { hidden: hiddenIndexes() })]);
  dropHighlight();
  [selected, highlight] = [state.selections, { faces: faces && (await replay(faces, -1)), edges }];
  showSelection(state);
}

/** @returns {Shot} */
function currentShot() {
  const pixels = (size) => Math.max(1, Math.round(size * pixelRatio()));
  return { ...drawing.shot, ...camera.frame(pixels(canvas.clientWidth), pixels(canvas.clientHeight)) };
}

// WebGL limits the size of a picture.
const pixelRatio = () => Math.min(devicePixelRatio, 4096 / Math.max(canvas.clientWidth, canvas.clientHeight));

/** @type {(event: MouseEvent) => number[]} */
const pixelOf = (event) => [event.offsetX * pixelRatio(), event.offsetY * pixelRatio()];

function paint() {
  const shot = currentShot(), g = canvas.getContext("2d");
  if (canvas.width !== shot.width || canvas.height !== shot.height) Object.assign(canvas, { width: shot.width, height: shot.height });
  const bodies = drawing.scene.bodies.filter((body) => !hiddenParts.has(body.name));
  // A selected face comes a little nearer, to win over the face that it covers.
  const nearer = (placement) => placement.map((n, i) => (i % 4 === 3 ? n + (3 * shot.axes[2][i >> 2]) / shot.scale : n));
  const marks = highlight.faces?.scene.bodies.map((body) => ({ ...body, placement: nearer(body.placement) })) ?? [];
  drawShot(g, { ...drawing.scene, bodies: [...bodies, ...marks] }, shot);
  g.save();
  Object.assign(g, { strokeStyle: "#ff7a1a", lineWidth: 4 * pixelRatio(), lineCap: "round", lineJoin: "round" });
  for (const line of highlight.edges) {
    g.beginPath();
    line.forEach((point) => g.lineTo(...toPixel(shot, point)));
    g.stroke();
  }
  g.restore();
  canvas.dataset.generation = model.modelGeneration;
}

let frameRequest = 0;
function redraw() {
  cancelAnimationFrame(frameRequest);
  frameRequest = requestAnimationFrame(() => {
    try {
      if (drawing) paint();
    } catch (error) {
      showStatus("error", `The model cannot be drawn: ${error.message}. Reload the page.`);
    }
  });
}

/** @type {(selections: Selected[], generation: number) => Promise<unknown>} */
const select = (selections, generation) => ask("selection", {}, { selection: selections.at(-1) ?? null, selections, model_generation: generation });

/** @param {PointerEvent} event selects what is under it; with Shift or Ctrl, adds or removes that */
function click(event) {
  const shot = currentShot(), generation = model.modelGeneration, adding = event.shiftKey || event.ctrlKey;
  const query = { ray: JSON.stringify([...rayThrough(shot, pixelOf(event)), (4 * pixelRatio()) / shot.scale]), hidden: hiddenIndexes() };
  enqueue(async () => {
    const { selection: picked } = await ask("pick", query);
    const others = adding ? selected.filter((s) => JSON.stringify(s) !== JSON.stringify(picked)) : [];
    const removing = adding && others.length < selected.length;
    selected = (await select(picked && !removing ? [...others, picked] : others, generation)).selections ?? [];
  });
}

/** @type {{x: number, y: number, moved: boolean}|undefined} where the pointer was last, while it is down */
let drag;

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  drag = { x: event.clientX, y: event.clientY, moved: false };
});
canvas.addEventListener("pointermove", (event) => {
  if (!drag || !drawing) return;
  const right = event.clientX - drag.x, down = event.clientY - drag.y;
  if (!drag.moved && Math.hypot(right, down) < 4) return; // a hand shakes when it clicks
  drag = { x: event.clientX, y: event.clientY, moved: true };
  if (event.buttons === 1 && !event.shiftKey) camera.orbit(-0.4 * right, 0.4 * down);
  else camera.pan(currentShot(), -right * pixelRatio(), down * pixelRatio());
  redraw();
});
canvas.addEventListener("pointerup", (event) => {
  if (drag && !drag.moved && event.button === 0 && drawing) click(event);
  drag = undefined;
});
canvas.addEventListener("pointercancel", () => (drag = undefined));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (drawing) camera.magnify(currentShot(), Math.exp(-0.0015 * event.deltaY), pixelOf(event));
  redraw();
}, { passive: false });
canvas.addEventListener("keydown", (event) => {
  if (!drawing || event.ctrlKey || event.metaKey || event.altKey) return;
  const turn = { ArrowLeft: [10, 0], ArrowRight: [-10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] }[event.key];
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (turn) camera.orbit(...turn);
  if (factor) camera.magnify(currentShot(), factor, [canvas.width / 2, canvas.height / 2]);
  if (event.key === "Escape") enqueue(() => select([], model.modelGeneration));
  redraw();
});
for (const button of document.querySelectorAll("button[data-view]")) {
  button.addEventListener("click", () => {
    camera.look(button.dataset.view);
    redraw();
  });
}
new ResizeObserver(redraw).observe(canvas);

const events = new EventSource(address("events"));
events.addEventListener("relower", () => enqueue(loadModel));
events.addEventListener("source-changed", () => enqueue(async () => drawing && showReview(await ask("review"))));
events.addEventListener("selection", () => enqueue(async () => drawing && loadSelection()));
events.addEventListener("error", () => showStatus("error", "The server cannot be reached, so this model may be out of date."));
