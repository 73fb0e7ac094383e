// The calls that the Go side makes. Binary data comes and goes as base64.

const stage = new Stage();

/** @type {(text: string) => ArrayBuffer} */
function decode(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text).buffer;
  const raw = atob(text), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  return bytes.buffer;
}

/**
 * Draws one shot with its corner at the context's origin.
 * @param {CanvasRenderingContext2D} g
 * @param {Scene} scene
 * @param {Shot} shot
 */
function drawShot(g, scene, shot) {
  const gradient = g.createLinearGradient(0, 0, 0, shot.height);
  shot.background.forEach((color, i) => gradient.addColorStop(i, color));
  g.fillStyle = shot.background[0] === shot.background[1] ? shot.background[0] : gradient;
  g.fillRect(0, 0, shot.width, shot.height);
  if (shot.channel !== "rgb") {
    const exact = surface(shot.width, shot.height);
    exact.putImageData(stage.measure(scene, shot), 0, 0);
    return g.drawImage(exact.canvas, 0, 0);
  }
  if (shot.floor) drawShadow(g, stage, scene, shot);
  scene.underlays?.forEach((underlay) => drawFlat(g, shot, underlay));
  stage.paint(scene, shot);
  g.drawImage(stage.canvas, 0, 0);
  new Notes(g, scene, shot).draw();
}

/** @type {string[]} the pieces of the data that is on its way */
const pieces = [];

/** @returns {ArrayBuffer} what the pieces make */
const takePieces = () => decode(pieces.splice(0).join(""));

globalThis.player = {
  /** @param {Object<string, string>} fonts TrueType files by weight, for a machine that has no fonts */
  async fonts(fonts) {
    for (const [weight, data] of Object.entries(fonts)) document.fonts.add(await new FontFace("Spare", decode(data), { weight }).load());
  },

  /** @param {string} text the next part of a mesh or an image; one message could not hold a large one */
  piece(text) {
    pieces.push(text);
  },

  /** @param {string} key names the image file that the pieces make, for the coats of the next mesh */
  async image(key) {
    stage.addImage(key, await createImageBitmap(new Blob([takePieces()])));
  },

  /** @param {{id: number, closed: boolean, lengths: number[], coats: Coat[]|null}} mesh what the pieces make: five arrays of 32-bit numbers */
  load({ id, closed, lengths, coats }) {
    const data = takePieces();
    let offset = 0;
    const [vertices, indices, creases, bends, uvs] = [Float32Array, Uint32Array, Float32Array, Float32Array, Float32Array].map((Type, i) => {
      const array = new Type(data, offset, lengths[i]);
      offset += array.byteLength;
      return array;
    });
    stage.meshes.set(id, stage.upload({ vertices, indices, creases, bends, uvs, coats, closed }));
  },

  /** @param {number} id */
  unload(id) {
    stage.release(stage.meshes.get(id));
    stage.meshes.delete(id);
    stage.dropUnusedImages();
  },

  /**
   * @param {{scene: Scene, shots: Shot[]}} picture shots of one size, to be laid out two to a row
   * @returns {Promise<string>} a PNG file
   */
  async draw({ scene, shots }) {
    for (const underlay of scene.underlays ?? []) underlay.image = await createImageBitmap(new Blob([decode(underlay.file)]));
    const { width, height } = shots[0], columns = Math.min(shots.length, 2);
    const g = surface(columns * width, Math.ceil(shots.length / columns) * height);
    shots.forEach((shot, i) => {
      g.save();
      g.translate((i % columns) * width, Math.floor(i / columns) * height);
      g.beginPath();
      g.rect(0, 0, width, height);
      g.clip();
      drawShot(g, scene, shot);
      g.fillStyle = shot.dark ? "#59616d" : "#c3c9d2";
      if (i % columns) g.fillRect(0, 0, 1, height);
      if (i >= columns) g.fillRect(0, 0, width, 1);
      g.restore();
    });
    return g.canvas.toDataURL("image/png").split(",")[1];
  },
};
