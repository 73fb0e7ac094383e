// The mouse, the keys and the buttons.

/** @type {(event: MouseEvent) => number[]} */
const pixelOf = (event) => [event.offsetX * pixelRatio(), event.offsetY * pixelRatio()];

/** @type {(selections: Selected[], generation: number) => Promise<void>} */
async function select(selections, generation) {
  await ask("selection", {}, { method: "POST", body: JSON.stringify({ selection: selections.at(-1) ?? null, selections, model_generation: generation }) });
  await loadSelection();
}

/** @param {PointerEvent} event selects what is under it; with Shift or Ctrl, adds or removes that */
function click(event) {
  const shot = currentShot(), generation = painted, adding = event.shiftKey || event.ctrlKey;
  const query = { ray: [...rayThrough(shot, pixelOf(event)), (4 * pixelRatio()) / shot.scale], view: currentView() };
  enqueue("selecting", async () => {
    const { selection: picked } = await ask("pick", query), { selections } = highlight;
    const others = adding ? selections.filter((s) => JSON.stringify(s) !== JSON.stringify(picked)) : [];
    const removing = adding && others.length < selections.length;
    await select(picked && !removing ? [...others, picked] : others, generation);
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

// The keys work wherever the focus is: nothing else on the page needs them. An arrow acts like a drag that way.
document.addEventListener("keydown", (event) => {
  if (!drawing || event.ctrlKey || event.metaKey || event.altKey) return;
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (arrow && event.shiftKey) camera.pan(currentShot(), -40 * pixelRatio() * arrow[0], 40 * pixelRatio() * arrow[1]);
  else if (arrow) camera.orbit(-10 * arrow[0], 10 * arrow[1]);
  else if (factor) camera.magnify(currentShot(), factor, [canvas.width / 2, canvas.height / 2]);
  else if (event.key.toLowerCase() === "f") camera.look("fit");
  else if (event.key === "Escape") enqueue("selecting", () => select([], model.modelGeneration));
  else return;
  event.preventDefault();
  redraw();
});
for (const button of document.querySelectorAll("button[data-view]")) {
  button.addEventListener("click", () => {
    camera.look(button.dataset.view);
    redraw();
  });
}
