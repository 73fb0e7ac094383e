// How what is selected is drawn.

/**
 * @typedef {object} Highlight
 * @property {Selected[]} selections
 * @property {Object<string, any>[]} details of each selection
 * @property {Vec3[][][]} lines of each selection: its edge, or the borders of its face
 * @property {Drawing|null} faces
 * @property {number} revision
 * @property {boolean[][]} [seen] once the server has said: for each selection, whether each stretch of its edge, or sample of its face, is in sight
 */

/** @type {() => Highlight} */
const noHighlight = () => ({ selections: [], details: [], lines: [], faces: null, revision: -1 });

/**
 * Returns the colour for what is selected: orange, unless a colour of the model is too like it.
 * @param {Body[]} bodies
 * @returns {Vec3}
 */
function markColor(bodies) {
  const choices = [[1, 0.48, 0.1], [0.05, 0.5, 1], [0.95, 0.1, 0.75], [0.1, 0.8, 0.3]];
  const used = bodies.flatMap((body) => [body.color, ...(stage.meshes.get(body.mesh).coats ?? []).map((coat) => coat.color ?? body.color)]);
  // Shading changes how bright a colour is, so that does not count.
  const brightest = (color) => color.map((c) => c / Math.max(...color, 0.2));
  const gaps = choices.map((choice) => used.reduce((gap, color) => Math.min(gap, Math.hypot(...stepped(brightest(choice), brightest(color), -1))), 0.55));
  return choices[gaps.indexOf(Math.max(...gaps))];
}

/**
 * Draws the selected edges, and a dashed line along whatever is out of sight.
 * @param {CanvasRenderingContext2D} g
 * @param {Shot} shot
 * @param {Highlight} highlight
 * @param {Vec3} color
 * @param {number} pixel the canvas's pixels to one of the page
 */
function drawMarkLines(g, shot, { selections, lines, seen = [] }, color, pixel) {
  /** @type {(polylines: Vec3[][], width: number, dashes: number[]) => void} */
  const stroke = (polylines, width, dashes) => {
    g.beginPath();
    for (const line of polylines) line.forEach((point, k) => g[k ? "lineTo" : "moveTo"](...toPixel(shot, point)));
    g.setLineDash(dashes.map((length) => length * pixel));
    // A white rim sets the line off from any colour.
    Object.assign(g, { strokeStyle: "white", lineWidth: (width + 2) * pixel }).stroke();
    Object.assign(g, { strokeStyle: css(color), lineWidth: width * pixel }).stroke();
  };
  g.save();
  Object.assign(g, { lineCap: "round", lineJoin: "round" });
  seen.forEach((samples, i) => {
    const isEdge = selections[i].kind === "edge", [line] = lines[i];
    if (isEdge || !samples.includes(true)) stroke(lines[i], 2, [5, 8]); // the stage has coloured a face that is in sight
    if (isEdge) stroke(samples.flatMap((inSight, k) => (inSight ? [[line[k], line[k + 1]]] : [])), 4, []);
  });
  g.restore();
}
