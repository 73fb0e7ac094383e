// The viewer's camera: a parallel projection that orbits a point, with Z up.

/** @type {Object<string, number[]>} azimuth and elevation, in degrees */
const standardViews = { front: [0, 0], back: [180, 0], left: [-90, 0], right: [90, 0], top: [0, 90], bottom: [0, -90], iso: [35, 28] };

/** @type {(from: Vec3, direction: Vec3, distance: number) => Vec3} */
const stepped = (from, direction, distance) => from.map((c, i) => c + direction[i] * distance);

class OrbitCamera {
  azimuth = standardViews.iso[0];
  elevation = standardViews.iso[1];
  /** How much larger the model is shown than when it is fitted. */
  zoom = 1;
  /** @type {Vec3} from the model's middle to the picture's */
  offset = [0, 0, 0];
  /** @type {Box} */
  bounds = { min: [0, 0, 0], max: [1, 1, 1] };

  /** @param {string} name of a standard view; any other only fits the model */
  look(name) {
    [this.azimuth, this.elevation] = standardViews[name] ?? [this.azimuth, this.elevation];
    [this.zoom, this.offset] = [1, [0, 0, 0]];
  }

  /** @param {Vec3} toEye of length 1 */
  lookFrom([x, y, z]) {
    [this.azimuth, this.elevation] = [Math.atan2(x, 0 - y), Math.asin(z)].map((radians) => (radians * 180) / Math.PI);
  }

  /** @param {Box} bounds of a new model. The zoom and the pan are kept only if it is about where the last one was. */
  follow(bounds) {
    const { min, max } = this.bounds, distance = (a, b) => Math.hypot(...stepped(a, b, -1));
    if (distance(min, bounds.min) + distance(max, bounds.max) > 0.25 * distance(min, max)) this.look("fit");
    this.bounds = bounds;
  }

  /** @type {(right: number, up: number) => void} both in degrees */
  orbit(right, up) {
    this.azimuth += right;
    this.elevation = Math.min(Math.max(this.elevation + up, -90), 90);
  }

  /** @type {(shot: Shot, right: number, up: number) => void} moves the camera by pixels of the shot */
  pan({ axes, scale }, right, up) {
    this.offset = stepped(stepped(this.offset, axes[0], right / scale), axes[1], up / scale);
  }

  /** @type {(shot: Shot, factor: number, pixel: number[]) => void} what is at the pixel stays there */
  magnify(shot, factor, [x, y]) {
    const zoom = Math.min(Math.max(this.zoom * factor, 0.05), 500), share = 1 - this.zoom / zoom;
    this.pan(shot, (x - shot.width / 2) * share, (shot.height / 2 - y) * share);
    this.zoom = zoom;
  }

  /**
   * Returns the members of a Shot that place the camera.
   * @param {number} width
   * @param {number} height
   */
  frame(width, height) {
    const a = (this.azimuth * Math.PI) / 180, e = (this.elevation * Math.PI) / 180, { sin, cos } = Math, { min, max } = this.bounds;
    const diagonal = Math.hypot(...stepped(max, min, -1));
    return {
      width,
      height,
      axes: [[cos(a), sin(a), 0], [-sin(a) * sin(e), cos(a) * sin(e), cos(e)], [sin(a) * cos(e), -cos(a) * cos(e), sin(e)]],
      center: min.map((low, i) => (low + max[i]) / 2 + this.offset[i]),
      scale: (0.9 * this.zoom * Math.min(width, height)) / diagonal,
      reach: diagonal + Math.hypot(...this.offset),
    };
  }
}

/**
 * Returns the origin and the direction of the line of sight through a pixel.
 * @type {(shot: Shot, pixel: number[]) => number[]}
 */
function rayThrough({ axes, center, scale, reach, width, height }, [x, y]) {
  const level = stepped(stepped(center, axes[0], (x - width / 2) / scale), axes[1], (height / 2 - y) / scale);
  return [...stepped(level, axes[2], reach), ...axes[2].map((c) => -c)];
}
