// The lists beside the picture. Users' text only ever becomes text nodes.

/** @typedef {{shapeIndex: number, kind: "face"|"edge", id: number, featureId: string}} Selected */
/** @typedef {{shapeIndex: number, name: string, featureId: string}} Part */
/** @typedef {{code: string, severity: string, message: string, hint: string, scriptLocation?: {line: number}}} Diagnostic */
/** @typedef {{name: string, value: unknown, unit?: string}} Param */
/** @typedef {{name: string, bounds: Box, parts: Part[], params: Param[], modelGeneration: number, drawing: [string, any][]}} Model */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);

/** @type {(tag: string, className: string, ...children: (Node|string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @type {(n: number) => string} */
const short = (n) => String(Number(n.toFixed(Math.abs(n) < 1 ? 4 : 2)));

/** @type {(name: string) => string} */
const partName = (name) => (name === "(root)" ? "The model" : name);

/**
 * @typedef {object} Status
 * @property {number} modelGeneration
 * @property {number} revision of the selection
 * @property {string} building the name of the script that is being evaluated, if any
 * @property {{name: string, ok: boolean, cancelled: boolean, diagnostics: Diagnostic[]}} review of the latest one that has ended
 */

/** @type {Map<string, string>} what each element was last filled from */
const sources = new Map();

/**
 * Fills an element, unless it shows this already: text that is put in anew loses the user's selection, and is read aloud again.
 * @type {(id: string, source: unknown, children: () => (Node|string)[]) => void}
 */
function fill(id, source, children = () => [source]) {
  if (sources.get(id) !== JSON.stringify(source)) byId(id).replaceChildren(...children());
  sources.set(id, JSON.stringify(source));
}

/**
 * Shows the name of the latest script, how it went, and its diagnostics.
 * @param {Status|undefined} status
 * @param {Model|undefined} model
 * @param {number} painted the generation that is on the canvas
 * @param {string|undefined} trouble of the page itself
 */
function showStatus(status, model, painted, trouble) {
  const { building, review } = status ?? {}, earlier = `The picture shows the last model that worked: ${model?.name}.`;
  const [kind, text] =
    trouble ? ["error", trouble]
    : !status || painted !== status.modelGeneration ? ["", "Loading…"]
    : building ? ["", `Building… ${earlier}`]
    : review.cancelled ? ["error", `Cancelled. ${earlier}`]
    : !review.ok ? ["error", `Failed. ${earlier}`]
    : ["ok", "Up to date."];
  byId("status").className = kind;
  fill("status", text);
  if (model) fill("size", `${stepped(model.bounds.max, model.bounds.min, -1).map(short).join(" × ")} mm`);
  if (!status) return;
  document.title = `${building || review.name} · kernelCAD`;
  fill("name", building || review.name);
  const diagnostics = building ? [] : review.diagnostics;
  fill("diagnostics", diagnostics, () => diagnostics.map((d) => {
    const source = d.scriptLocation ? `Line ${d.scriptLocation.line} · ${d.code}` : d.code;
    return element("li", d.severity, d.message, element("small", "", d.hint ?? ""), element("small", "", source));
  }));
}

/**
 * @param {Model} model
 * @param {Body[]} bodies
 * @param {Set<string>} hidden the names of hidden parts, which the check boxes change
 * @param {() => void} toggled called after such a change
 */
function showParts(model, bodies, hidden, toggled) {
  const count = () => fill("hidden", hidden.size ? `${hidden.size} of ${model.parts.length} parts hidden` : "");
  count();
  const colors = new Map(bodies.map((body) => [body.name, css(body.color)]));
  byId("parts").replaceChildren(...model.parts.map(({ name }) => {
    const box = Object.assign(element("input", ""), { type: "checkbox", checked: !hidden.has(name) }), swatch = element("span", "swatch");
    box.addEventListener("change", () => {
      box.checked ? hidden.delete(name) : hidden.add(name);
      count();
      toggled();
    });
    swatch.style.background = colors.get(name) ?? "";
    return element("li", "", element("label", "", box, swatch, partName(name)));
  }));
}

/** @param {Model} model */
function showParams(model) {
  byId("params").replaceChildren(...model.params.map((p) => element("li", "", element("span", "", p.name), element("b", "", `${p.value} ${p.unit ?? ""}`))));
}

/**
 * Lists what is selected, and says over the picture if some of it cannot be seen there.
 * @param {Highlight} highlight
 * @param {(index: number) => void} reveal
 */
function showSelection({ selections, details, seen = [] }, reveal) {
  const inSight = seen.map((samples) => samples.includes(true));
  const showButton = (i) => Object.assign(element("button", "", "Show"), { onclick: () => reveal(i) });
  const title = (i) => `${partName(details[i].part)}: ${selections[i].kind} ${selections[i].id}`;
  const unseen = [...selections.keys()].filter((i) => inSight[i] === false), source = [selections, details, unseen];
  fill("selection", source, () => details.map((d, i) => {
    const facts = [
      (d.surfaceType ?? d.curveType)?.toLowerCase(),
      d.area && `${short(d.area)} mm²`,
      d.length && `${short(d.length)} mm long`,
      d.radius && `radius ${short(d.radius)} mm (⌀${short(2 * d.radius)})`,
      inSight[i] === false && "out of sight",
    ];
    return element("li", "", inSight[i] === false && !d.enclosed ? showButton(i) : "", title(i), element("small", "", facts.filter(Boolean).join(" · ")));
  }));
  fill("unseen", source, () => {
    const last = unseen.at(-1), more = unseen.length > 1 ? `, and ${unseen.length - 1} more` : "";
    if (last === undefined) return [];
    return [element("span", "", `Selected, but out of sight (dashed): ${title(last)}${more}.`), details[last].enclosed ? "Its own part covers it from every side." : showButton(last)];
  });
}
