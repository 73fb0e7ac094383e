// What lies behind a model: its shadow on the floor, and reference images.

const shadowSize = 160;

/**
 * Looks at the model from below, darkens the floor by how near the model is, and blurs that.
 * @param {CanvasRenderingContext2D} g
 * @param {Stage} stage
 * @param {Scene} scene
 * @param {Shot} shot
 */
function drawShadow(g, stage, scene, shot) {
  const { min, max } = shot.floor;
  const center = min.map((c, i) => (c + max[i]) / 2), tall = max[2] - min[2];
  const span = 1.5 * Math.max(max[0] - min[0], max[1] - min[1], 0.3 * tall);
  const below = stage.measure(scene, {
    ...shot, channel: "depth", width: shadowSize, height: shadowSize, center,
    axes: [[1, 0, 0], [0, -1, 0], [0, 0, -1]], scale: shadowSize / span, reach: 0.51 * tall + 1e-3 * span,
  });
  const sharp = surface(shadowSize, shadowSize), soft = surface(shadowSize, shadowSize);
  // A wide shadow of everything, and a tight one of what is close to the floor.
  for (const { blur, fading } of [{ blur: 7, fading: 2 }, { blur: 1.6, fading: 25 }]) {
    const layer = new ImageData(shadowSize, shadowSize);
    for (let i = 0; i < layer.data.length; i += 4) {
      const above = ((1 - below.data[i] / 255) * tall) / span;
      layer.data[i + 3] = 0.26 * below.data[i + 3] * Math.exp(-fading * above);
    }
    sharp.putImageData(layer, 0, 0);
    soft.filter = `blur(${blur}px)`;
    soft.drawImage(sharp.canvas, 0, 0);
  }

  drawFlat(g, shot, { image: soft.canvas, center: [center[0], center[1], min[2]], right: [1, 0, 0], down: [0, 1, 0], width: span, height: span, opacity: 1 });
}

/**
 * Draws an image that lies in the world. A parallel projection keeps it a parallelogram.
 * @param {CanvasRenderingContext2D} g
 * @param {Shot} shot
 * @param {Underlay} underlay
 */
function drawFlat(g, shot, { image, center, right, down, width, height, opacity }) {
  const zoom = shot.scale * Math.max(width / image.width, height / image.height);
  const step = (side) => [zoom * dot(side, shot.axes[0]), -zoom * dot(side, shot.axes[1])];
  g.save();
  g.globalAlpha = opacity;
  g.transform(...step(right), ...step(down), ...toPixel(shot, center));
  g.drawImage(image, -image.width / 2, -image.height / 2);
  g.restore();
}

/**
 * Returns a new canvas that is drawn on without the GPU process.
 * @param {number} width
 * @param {number} height
 * @returns {CanvasRenderingContext2D}
 */
function surface(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height }).getContext("2d", { willReadFrequently: true });
}
