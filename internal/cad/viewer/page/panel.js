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

/** @type {(kind: "ok"|"error", text: string) => void} */
function showStatus(kind, text) {
  Object.assign(byId("status"), { className: kind, textContent: text });
}

/**
 * Shows a model's name, size, parts and parameters.
 * @param {Model} model
 * @param {Body[]} bodies
 * @param {Set<string>} hidden the names of hidden parts, which the check boxes change
 * @param {() => void} toggled called after such a change
 */
function showModel(model, bodies, hidden, toggled) {
  document.title = `${model.name} · kernelCAD`;
  byId("name").textContent = model.name;
  byId("size").textContent = `${stepped(model.bounds.max, model.bounds.min, -1).map(short).join(" × ")} mm`;
  const colors = new Map(bodies.map((body) => [body.name, css(body.color)]));
  byId("parts").replaceChildren(...model.parts.map(({ name }) => {
    const box = Object.assign(element("input", ""), { type: "checkbox", checked: !hidden.has(name) }), swatch = element("span", "swatch");
    box.addEventListener("change", () => {
      box.checked ? hidden.delete(name) : hidden.add(name);
      toggled();
    });
    swatch.style.background = colors.get(name) ?? "";
    return element("li", "", element("label", "", box, swatch, partName(name)));
  }));
  byId("params").replaceChildren(...model.params.map((p) => element("li", "", element("span", "", p.name), element("b", "", `${p.value} ${p.unit ?? ""}`))));
}

/** @param {{ok: boolean, diagnostics: Diagnostic[]}} review */
function showReview({ ok, diagnostics }) {
  showStatus(ok ? "ok" : "error", ok ? "Up to date." : "The latest script failed. This is the last model that worked.");
  byId("diagnostics").replaceChildren(...diagnostics.map((d) => {
    const source = d.scriptLocation ? `Line ${d.scriptLocation.line} · ${d.code}` : d.code;
    return element("li", d.severity, d.message, element("small", "", d.hint), element("small", "", source));
  }));
}

/** @param {{selections: Selected[], details: Object<string, any>[]}} state */
function showSelection({ selections, details }) {
  byId("selection").replaceChildren(...selections.map(({ kind, id }, i) => {
    const d = details[i], facts = [
      (d.surfaceType ?? d.curveType)?.toLowerCase(),
      d.area && `${short(d.area)} mm²`,
      d.length && `${short(d.length)} mm long`,
      d.radius && `radius ${short(d.radius)} mm`,
    ];
    return element("li", "", `${partName(d.part)}: ${kind} ${id}`, element("small", "", facts.filter(Boolean).join(" · ")));
  }));
}
