// The types that the Go side sends, and the camera's arithmetic.

/** @typedef {number[]} Vec3 */
/** @typedef {number[]} Plane [a, b, c, d]; what has ax + by + cz + d > 0 is cut away */
/** @typedef {{min: Vec3, max: Vec3}} Box */
/** @typedef {number[]} Transform three rows of [x, y, z, offset] */

/**
 * @typedef {object} Body
 * @property {number} mesh the id that it was loaded under
 * @property {string} name
 * @property {Transform} placement from the loaded mesh to the world
 * @property {Vec3} color sRGB, 0 to 1
 * @property {Vec3} emissive
 * @property {Vec3} maskColor
 * @property {number} metalness
 * @property {number} roughness
 * @property {number} opacity
 * @property {boolean} heat coloured by its values
 */

/**
 * @typedef {object} Coat the look of a run of a mesh's indices
 * @property {number} first
 * @property {number} count
 * @property {boolean} base it has the body's colour and finish, and not those that follow
 * @property {Vec3|null} color
 * @property {number} metalness
 * @property {number} roughness
 * @property {number} opacity
 * @property {{role: string, key: string, matrix: number[]}[]} maps each matrix has two rows of [u, v, offset]
 */

/**
 * @typedef {object} Lighting colours are linear; directions are the camera's
 * @property {Vec3} sky
 * @property {Vec3} ground
 * @property {{direction: Vec3, color: Vec3, size: number}[]} lamps exactly three
 */

/** @typedef {{title: string, colors: Vec3[], ticks: string[]}} Legend lowest first; one tick more than colours */
/** @typedef {{file?: string, image: CanvasImageSource, center: Vec3, right: Vec3, down: Vec3, width: number, height: number, opacity: number}} Underlay */
/** @typedef {{bodies: Body[], marks?: Body[], bounds: Box, legend: Legend|null, underlays: Underlay[]|null}} Scene marks are the faces that the viewer highlights */

/**
 * @typedef {object} Shot
 * @property {number} width
 * @property {number} height
 * @property {Vec3[]} axes the picture's right, its up, and towards the viewer
 * @property {Vec3} center
 * @property {number} scale pixels to the millimetre
 * @property {number} reach all lies within this distance of center, along the line of sight
 * @property {Plane|null} cut
 * @property {"rgb"|"mask"|"depth"|"normals"} channel
 * @property {Lighting} lighting
 * @property {string[]} background CSS colours, top and bottom
 * @property {boolean} dark the background needs light lettering
 * @property {Box|null} floor the box whose underside takes a shadow
 * @property {string} title
 * @property {string} subtitle
 * @property {string} watermark
 * @property {boolean} triad
 * @property {boolean} dimensions
 * @property {boolean} key
 */

/** @type {(a: ArrayLike<number>, b: ArrayLike<number>) => number} */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {Transform} */
const identity = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];

/**
 * Returns the transform from a body's mesh to the camera's space, whose unit is the millimetre.
 * @param {Shot} shot
 * @param {Transform} p
 * @returns {Transform}
 */
function toCamera(shot, p) {
  const column = (i) => [p[i], p[4 + i], p[8 + i]];
  return shot.axes.flatMap((axis) => [dot(axis, column(0)), dot(axis, column(1)), dot(axis, column(2)), dot(axis, column(3)) - dot(axis, shot.center)]);
}

/**
 * Transforms the point that starts at values[i].
 * @param {Transform} m
 * @param {ArrayLike<number>} values
 * @param {number} i
 * @returns {Vec3}
 */
function transform(m, values, i) {
  const x = values[i], y = values[i + 1], z = values[i + 2];
  return [m[0] * x + m[1] * y + m[2] * z + m[3], m[4] * x + m[5] * y + m[6] * z + m[7], m[8] * x + m[9] * y + m[10] * z + m[11]];
}

/**
 * Returns the section plane in the camera's space.
 * @param {Shot} shot
 * @returns {Plane|null}
 */
function cameraCut({ cut, axes, center }) {
  return cut && [...axes.map((axis) => dot(axis, cut)), cut[3] + dot(cut, center)];
}

/**
 * Returns the pixel at which a point of the world appears.
 * @param {Shot} shot
 * @param {Vec3} point
 * @returns {number[]}
 */
function toPixel(shot, point) {
  const [x, y] = transform(toCamera(shot, identity), point, 0);
  return [shot.width / 2 + x * shot.scale, shot.height / 2 - y * shot.scale];
}

/** @type {(color: Vec3) => string} */
const css = (color) => `rgb(${color.map((c) => Math.round(c * 255)).join(" ")})`;

/**
 * Returns the size of lettering and lines, relative to that in a picture of 768 pixels.
 * @param {Shot} shot
 */
const unitOf = (shot) => Math.min(shot.width, shot.height) / 768;
