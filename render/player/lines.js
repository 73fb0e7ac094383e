// Chooses the lines of a body that a view shows, and gives them width.

/**
 * @typedef {object} Mesh
 * @property {Float32Array} vertices position, normal and value of each
 * @property {Uint32Array} indices
 * @property {Float32Array} creases the two ends of each edge that is always drawn
 * @property {Float32Array} bends the ends of each smooth edge, then the normals of its two triangles
 * @property {Float32Array} [uvs] of each vertex, if there are coats
 * @property {Coat[]|null} [coats] the looks of its triangles, if they are not all the body's
 * @property {boolean} closed its inside cannot be seen
 * @property {WebGLVertexArrayObject} array
 * @property {WebGLBuffer[]} buffers
 */

const vertexSize = 7;

/** @type {(cut: Plane, p: Vec3) => number} */
const beyond = (cut, p) => dot(cut, p) + cut[3];

/**
 * Returns where the line from a to b meets the plane.
 * @type {(cut: Plane, a: Vec3, b: Vec3) => Vec3}
 */
function meet(cut, a, b) {
  const t = beyond(cut, a) / (beyond(cut, a) - beyond(cut, b));
  return a.map((c, i) => c + t * (b[i] - c));
}

/**
 * Calls line for the creases, the outline of curved faces, and the rim of the section.
 * @param {Mesh} mesh
 * @param {Transform} m from the mesh to the camera
 * @param {Plane|null} cut
 * @param {(a: Vec3, b: Vec3, outward?: number[]) => void} line outward, on an outline, points off the surface
 */
function eachLine({ vertices, indices, creases, bends }, m, cut, line) {
  const edge = (values, i, outward) => {
    const a = transform(m, values, i), b = transform(m, values, i + 3);
    const loseA = cut && beyond(cut, a) > 0, loseB = cut && beyond(cut, b) > 0;
    if (!loseA || !loseB) line(loseA ? meet(cut, a, b) : a, loseB ? meet(cut, a, b) : b, outward);
  };
  for (let i = 0; i < creases.length; i += 6) edge(creases, i);

  const normal = (i, axis) => m[4 * axis] * bends[i] + m[4 * axis + 1] * bends[i + 1] + m[4 * axis + 2] * bends[i + 2];
  for (let i = 0; i < bends.length; i += 12) {
    if (normal(i + 6, 2) > 1e-4 !== normal(i + 9, 2) > 1e-4) edge(bends, i, [normal(i + 6, 0), normal(i + 6, 1)]);
  }

  for (let i = 0; cut && i < indices.length; i += 3) {
    const corners = [0, 1, 2].map((k) => transform(m, vertices, indices[i + k] * vertexSize));
    const ends = corners.flatMap((a, k) => {
      const b = corners[(k + 1) % 3];
      return beyond(cut, a) > 0 !== beyond(cut, b) > 0 ? [meet(cut, a, b)] : [];
    });
    if (ends.length === 2) line(ends[0], ends[1]);
  }
}

/**
 * Returns two triangles for each line of a body, as lineVertex takes them.
 * @param {Mesh} mesh
 * @param {Transform} m
 * @param {Shot} shot
 * @param {number} halfWidth in pixels
 */
function lineTriangles(mesh, m, shot, halfWidth) {
  const corners = [];
  const w = halfWidth + 0.5, pixel = 1 / shot.scale;
  eachLine(mesh, m, cameraCut(shot), (a, b, outward = [0, 0]) => {
    const length = Math.hypot(b[0] - a[0], b[1] - a[1]);
    if (length < 0.01 * pixel) return;
    const x = ((b[0] - a[0]) / length) * pixel, y = ((b[1] - a[1]) / length) * pixel;
    // A curved face would hide the inner half of its outline, so that moves outward.
    const shift = 0.8 * halfWidth * Math.sign(x * outward[1] - y * outward[0]);
    // Every line comes a little nearer, to win over the faces that it lies between.
    const corner = (p, across) => corners.push(p[0] - y * (across + shift), p[1] + x * (across + shift), p[2] + (shift ? 2 : 0.5) * pixel, across);
    corner(a, -w), corner(b, -w), corner(b, w);
    corner(a, -w), corner(b, w), corner(a, w);
  });
  return new Float32Array(corners);
}
