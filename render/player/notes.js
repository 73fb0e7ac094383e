// What is written on a picture: title, axes, dimensions, part names and legend.
// Users' text only ever reaches fillText.

const fontFamilies = '"Liberation Sans", "DejaVu Sans", Spare, sans-serif';

/** @typedef {{size: number, bold?: boolean, color?: string, align?: CanvasTextAlign, room?: number}} TextStyle */

class Notes {
  /**
   * @param {CanvasRenderingContext2D} g
   * @param {Scene} scene
   * @param {Shot} shot
   */
  constructor(g, scene, shot) {
    Object.assign(this, { g, scene, shot });
    this.u = Math.max(unitOf(shot), 0.6);
    this.margin = 24 * this.u;
    [this.ink, this.faint] = shot.dark ? ["#eef1f5", "#a3acb9"] : ["#1f2733", "#5d6877"];
  }

  draw() {
    const { shot, scene, u, margin } = this;
    if (scene.legend) this.#legend(scene.legend);
    if (Math.min(shot.width, shot.height) < 256) return; // lettering would cover the model
    this.#text(shot.title, margin, margin + 8 * u, { size: 19, bold: true, room: 0.6 * shot.width });
    this.#text(shot.subtitle, margin, margin + 31 * u, { size: 13, color: this.faint, room: 0.6 * shot.width });
    this.#text(shot.watermark, shot.width - margin, shot.height - margin, { size: 12, color: this.faint, align: "right" });
    if (shot.triad) this.#triad();
    if (shot.dimensions) this.#dimensions();
    if (shot.key) this.#key();
  }

  // #text writes one line, shortened to the room that it has, and returns its width.
  /** @type {(text: string, x: number, y: number, style: TextStyle) => number} */
  #text(text, x, y, { size, bold = false, color = this.ink, align = "left", room = Infinity }) {
    const g = this.g;
    Object.assign(g, { font: `${bold ? "bold" : ""} ${size * this.u}px ${fontFamilies}`, fillStyle: color, textAlign: align, textBaseline: "middle" });
    let shown = text;
    for (const letters = [...text].slice(0, 200); g.measureText(shown).width > room && letters.pop(); ) shown = letters.join("") + "…";
    g.fillText(shown, x, y);
    return g.measureText(shown).width;
  }

  /** @type {(color: string, width: number, ...points: number[][]) => void} */
  #line(color, width, ...points) {
    const g = this.g;
    Object.assign(g, { strokeStyle: color, lineWidth: Math.max(1, width * this.u) });
    g.beginPath();
    points.forEach((p) => g.lineTo(...p));
    g.stroke();
  }

  /** @type {(color: string, tip: number[], angle: number) => void} */
  #arrowhead(color, [x, y], angle) {
    const g = this.g, length = 9 * this.u;
    g.fillStyle = color;
    g.beginPath();
    g.moveTo(x, y);
    for (const turn of [-0.3, 0.3]) g.lineTo(x - length * Math.cos(angle + turn), y - length * Math.sin(angle + turn));
    g.fill();
  }

  #triad() {
    const { shot, u, margin } = this, origin = [margin + 26 * u, shot.height - margin - 22 * u];
    ["#d1403a", "#2e9148", "#2f6fd0"].forEach((color, i) => {
      const x = shot.axes[0][i], y = -shot.axes[1][i], length = Math.hypot(x, y);
      if (length < 0.25) return;
      const at = (extra) => [origin[0] + (32 + extra / length) * u * x, origin[1] + (32 + extra / length) * u * y];
      this.#line(color, 1.6, origin, at(-5));
      this.#arrowhead(color, at(0), Math.atan2(y, x));
      this.#text("XYZ"[i], ...at(9), { size: 12, bold: true, color, align: "center" });
    });
  }

  // #dimensions gives the overall width and height in a view along an axis.
  #dimensions() {
    const { g, shot, scene, u, faint } = this, a = toPixel(shot, scene.bounds.min), b = toPixel(shot, scene.bounds.max);
    const [left, right] = [a[0], b[0]].sort((p, q) => p - q), [top, bottom] = [a[1], b[1]].sort((p, q) => p - q);
    const crisp = (c) => Math.floor(c) + 0.5;
    // It is drawn along x from 0 to length, with the model above.
    const dimension = (x, y, angle, length) => {
      g.save();
      g.translate(crisp(x), crisp(y));
      g.rotate(angle);
      const end = Math.round(length), off = Math.round(26 * u), outside = length < 30 * u, overshoot = outside ? 16 * u : 0;
      for (const at of [0, end]) this.#line(faint, 0.7, [at, 6 * u], [at, off + 6 * u]);
      this.#line(faint, 0.7, [-overshoot, off], [end + overshoot, off]);
      this.#arrowhead(faint, [0, off], outside ? 0 : Math.PI);
      this.#arrowhead(faint, [end, off], outside ? Math.PI : 0);
      const mm = length / shot.scale;
      this.#text(`${Number(mm < 1 ? mm.toPrecision(3) : mm.toFixed(2))}`, end / 2, off + 16 * u, { size: 14, align: "center" });
      g.restore();
    };
    dimension(left, bottom, 0, right - left);
    dimension(right, bottom, -Math.PI / 2, bottom - top);
  }

  /** @type {(color: Vec3, x: number, y: number, width: number, height: number) => void} */
  #swatch(color, x, y, width, height) {
    this.g.fillStyle = css(color);
    this.g.fillRect(Math.round(x), Math.round(y), Math.round(width), Math.round(y + height) - Math.round(y));
  }

  #key() {
    const { shot, scene, u, margin } = this, most = 10, x = shot.width - margin - 12 * u;
    const shown = scene.bodies.length > most ? scene.bodies.slice(0, most - 1) : scene.bodies;
    const row = (i) => margin + (8 + 19 * i) * u, style = { size: 13, align: "right", room: 0.25 * shot.width };
    shown.forEach((body, i) => {
      this.#swatch([0.35, 0.38, 0.43], x - 1, row(i) - 6 * u - 1, 12 * u + 2, 12 * u + 2);
      this.#swatch(body.color, x, row(i) - 6 * u, 12 * u, 12 * u);
      this.#text(body.name, x - 8 * u, row(i), style);
    });
    const rest = scene.bodies.length - shown.length;
    if (rest) this.#text(`and ${rest} more`, x - 8 * u, row(shown.length), { ...style, color: this.faint });
  }

  /** @param {Legend} legend */
  #legend({ title, colors, ticks }) {
    const { shot, u, margin } = this, x = shot.width - margin - 88 * u, width = 22 * u;
    const bottom = 0.78 * shot.height, band = (0.56 * shot.height) / colors.length;
    colors.forEach((color, i) => this.#swatch(color, x, bottom - (i + 1) * band, width, band));
    ticks.forEach((tick, i) => {
      const y = Math.round(bottom - i * band) - 0.5;
      this.#line(this.faint, 0.7, [x + width, y], [x + width + 5 * u, y]);
      if (band > 14 * u || i % 2 === 0) this.#text(tick, x + width + 9 * u, y, { size: 13 });
    });
    this.#text(title, shot.width - margin, bottom - colors.length * band - 26 * u, { size: 14, bold: true, align: "right", room: 0.5 * shot.width });
  }
}
