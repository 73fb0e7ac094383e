// Draws bodies with WebGL, on a transparent canvas.

/** @type {(message: string) => never} */
function fail(message) {
  throw new Error(message);
}

/** @typedef {"opaque"|"clear"|"all"} Pass which of a body's coats are drawn */

// The most pixels on a side of a texture. Without a GPU, larger ones cost much memory.
const textureSide = 2048;

class Stage {
  /** @type {Map<number, Mesh>} */
  meshes = new Map();
  /** @type {Map<string, WebGLProgram>} */
  #programs = new Map();
  /** @type {Map<string, WebGLTexture>} */
  #images = new Map();

  constructor() {
    this.canvas = document.createElement("canvas");
    // Every outline has a smooth line on it, so multisampling, which is slow without a GPU, would add little.
    this.gl = this.canvas.getContext("webgl2", { antialias: false, stencil: true }) ?? fail("this browser has no WebGL 2");
  }

  /**
   * Gives a mesh to WebGL.
   * @param {Omit<Mesh, "array"|"buffers">} data
   * @returns {Mesh}
   */
  upload(data) {
    const gl = this.gl, array = gl.createVertexArray();
    gl.bindVertexArray(array);
    const buffers = [this.#buffer(gl.ARRAY_BUFFER, data.vertices), this.#buffer(gl.ELEMENT_ARRAY_BUFFER, data.indices)];
    [3, 3, 1].forEach((size, location) => {
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, gl.FLOAT, false, 4 * vertexSize, 12 * location);
    });
    if (data.uvs?.length) {
      buffers.push(this.#buffer(gl.ARRAY_BUFFER, data.uvs));
      gl.enableVertexAttribArray(3);
      gl.vertexAttribPointer(3, 2, gl.FLOAT, false, 0, 0);
    }
    return { ...data, array, buffers };
  }

  /**
   * Gives an image to WebGL, on white where it is transparent.
   * @param {string} key
   * @param {ImageBitmap} image
   */
  addImage(key, image) {
    const gl = this.gl, width = Math.min(image.width, textureSide), height = Math.min(image.height, textureSide);
    const g = Object.assign(surface(width, height), { fillStyle: "white", imageSmoothingQuality: "high" });
    g.fillRect(0, 0, width, height);
    g.drawImage(image, 0, 0, width, height);
    image.close();
    gl.deleteTexture(this.#images.get(key) ?? null);
    this.#images.set(key, gl.createTexture());
    gl.bindTexture(gl.TEXTURE_2D, this.#images.get(key));
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, g.canvas);
    gl.generateMipmap(gl.TEXTURE_2D);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
  }

  dropUnusedImages() {
    const used = new Set([...this.meshes.values()].flatMap((mesh) => mesh.coats ?? []).flatMap((coat) => coat.maps.map((map) => map.key)));
    for (const [key, texture] of this.#images) {
      if (used.has(key)) continue;
      this.gl.deleteTexture(texture);
      this.#images.delete(key);
    }
  }

  /**
   * Returns a body's coats, each with the colour and finish that it shows.
   * @param {Body} body
   * @param {Mesh} mesh
   * @param {boolean} plain one coat for all, whatever the mesh has
   * @returns {Coat[]}
   */
  #coats(body, mesh = this.meshes.get(body.mesh), plain = body.heat) {
    const { color, metalness, roughness, opacity } = body, base = { color, metalness, roughness, opacity };
    if (plain || !mesh.coats) return [{ ...base, first: 0, count: mesh.indices.length, maps: [] }];
    return mesh.coats.map((coat) => (coat.base ? { ...coat, ...base } : { ...coat, color: coat.color ?? color }));
  }

  /** @param {Mesh} mesh */
  release(mesh) {
    this.gl.deleteVertexArray(mesh.array);
    mesh.buffers.forEach((buffer) => this.gl.deleteBuffer(buffer));
  }

  /**
   * Draws the shaded picture on the stage's canvas.
   * @param {Scene} scene
   * @param {Shot} shot
   */
  paint(scene, shot) {
    const gl = this.gl;
    if (this.canvas.width !== shot.width || this.canvas.height !== shot.height) {
      Object.assign(this.canvas, { width: shot.width, height: shot.height });
    }
    if (gl.drawingBufferWidth !== shot.width || gl.drawingBufferHeight !== shot.height) fail("the picture is too large for WebGL");
    const halfWidth = Math.max(0.4, 0.55 * unitOf(shot));
    this.#begin(null, shot);
    gl.enable(gl.POLYGON_OFFSET_FILL);
    gl.polygonOffset(halfWidth + 0.5, 2);
    const has = (i, opaque) => this.#coats(scene.bodies[i]).some((coat) => (coat.opacity === 1) === opaque);
    scene.bodies.forEach((_, i) => has(i, true) && this.#solid(scene, shot, i, "opaque"));
    // A mark lies in the face that it colours. It is pushed back a little less, and so wins over that face and no other.
    gl.polygonOffset(halfWidth + 0.35, -30);
    gl.enable(gl.CULL_FACE);
    for (const mark of scene.marks ?? []) {
      const mesh = this.meshes.get(mark.mesh);
      this.#coat("MARK", mesh, this.#coats(mark)[0], toCamera(shot, mark.placement), null, scene, shot, 0);
    }
    gl.disable(gl.CULL_FACE);
    gl.disable(gl.POLYGON_OFFSET_FILL);

    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.depthMask(false);
    scene.bodies.forEach((body) => this.#lines(body, shot, halfWidth));
    const nearness = (i) => toCamera(shot, scene.bodies[i].placement)[11];
    const clear = [...scene.bodies.keys()].filter((i) => has(i, false));
    clear.sort((a, b) => nearness(a) - nearness(b)).forEach((i) => this.#solid(scene, shot, i, has(i, true) ? "clear" : "all"));
    gl.depthMask(true);
    gl.disable(gl.BLEND);
    this.#check();
  }

  /**
   * Returns a channel other than rgb.
   * @param {Scene} scene
   * @param {Shot} shot
   * @returns {ImageData}
   */
  measure(scene, shot) {
    const gl = this.gl, { width, height } = shot, target = gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, target);
    const stores = [[gl.RGBA8, gl.COLOR_ATTACHMENT0], [gl.DEPTH24_STENCIL8, gl.DEPTH_STENCIL_ATTACHMENT]].map(([format, use]) => {
      const store = gl.createRenderbuffer();
      gl.bindRenderbuffer(gl.RENDERBUFFER, store);
      gl.renderbufferStorage(gl.RENDERBUFFER, format, width, height);
      gl.framebufferRenderbuffer(gl.FRAMEBUFFER, use, gl.RENDERBUFFER, store);
      return store;
    });
    this.#begin(target, shot);
    scene.bodies.forEach((_, i) => this.#solid(scene, shot, i, "all"));
    const row = 4 * width, upward = new Uint8Array(row * height), image = new ImageData(width, height);
    gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, upward);
    for (let y = 0; y < height; y++) image.data.set(upward.subarray(y * row, (y + 1) * row), (height - 1 - y) * row);
    stores.forEach((store) => gl.deleteRenderbuffer(store));
    gl.deleteFramebuffer(target);
    this.#check();
    return image;
  }

  // A failure of WebGL would otherwise show as an empty picture.
  #check() {
    const error = this.gl.getError();
    if (error || this.gl.isContextLost()) fail(`WebGL failed with error 0x${error.toString(16)}`);
  }

  /** @type {(target: WebGLFramebuffer|null, shot: Shot) => void} */
  #begin(target, shot) {
    const gl = this.gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, target);
    gl.viewport(0, 0, shot.width, shot.height);
    gl.disable(gl.DITHER);
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT | gl.STENCIL_BUFFER_BIT);
  }

  /** @type {(kind: GLenum, data: Float32Array|Uint32Array) => WebGLBuffer} */
  #buffer(kind, data) {
    const gl = this.gl, buffer = gl.createBuffer();
    gl.bindBuffer(kind, buffer);
    gl.bufferData(kind, data, gl.STATIC_DRAW);
    return buffer;
  }

  // #use selects the program that has these names defined, and returns a finder of its uniforms.
  /** @type {(names: string[], vertex: string, fragment: string, shot: Shot) => (name: string) => WebGLUniformLocation|null} */
  #use(names, vertex, fragment, shot) {
    const gl = this.gl, head = `#version 300 es\nprecision highp float;\n${names.map((name) => `#define ${name}\n`).join("")}`;
    let program = this.#programs.get(head);
    if (!program) {
      program = gl.createProgram();
      const shaders = [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]].map(([kind, source]) => {
        const shader = gl.createShader(kind);
        gl.shaderSource(shader, head + source);
        gl.compileShader(shader);
        gl.attachShader(program, shader);
        return shader;
      });
      gl.linkProgram(program);
      if (!gl.getProgramParameter(program, gl.LINK_STATUS)) fail(gl.getProgramInfoLog(program) + shaders.map((s) => gl.getShaderInfoLog(s)).join(""));
      this.#programs.set(head, program);
    }
    gl.useProgram(program);
    const uniform = (name) => gl.getUniformLocation(program, name);
    gl.uniform3f(uniform("toClip"), (2 * shot.scale) / shot.width, (2 * shot.scale) / shot.height, -1 / shot.reach);
    return uniform;
  }

  // #surface draws the coats that belong to a pass.
  /** @type {(kind: string, mesh: Mesh, m: Transform, cut: Plane|null, scene: Scene, shot: Shot, index: number, pass: Pass) => void} */
  #surface(kind, mesh, m, cut, scene, shot, index, pass) {
    const gl = this.gl, coats = this.#coats(scene.bodies[index], mesh, kind !== "RGB");
    // A clear face in an opaque body shows the inside of the others.
    const windowed = coats.some((coat) => coat.opacity === 1) && coats.some((coat) => coat.opacity < 1);
    if (mesh.closed && !cut && !windowed) gl.enable(gl.CULL_FACE);
    for (const coat of coats) {
      if (pass === "clear" && coat.opacity === 1) continue;
      // A clear coat leaves no mark in the opaque pass, but a section's stencil must count its triangles.
      const hidden = windowed && pass === "opaque" && coat.opacity < 1;
      if (hidden) this.#allowMarks(false);
      this.#coat(kind, mesh, coat, m, cut, scene, shot, index);
      if (hidden) this.#allowMarks(true);
    }
    gl.disable(gl.CULL_FACE);
  }

  /** @param {boolean} allowed */
  #allowMarks(allowed) {
    this.gl.colorMask(allowed, allowed, allowed, allowed);
    this.gl.depthMask(allowed);
  }

  /** @type {(kind: string, mesh: Mesh, coat: Coat, m: Transform, cut: Plane|null, scene: Scene, shot: Shot, index: number) => void} */
  #coat(kind, mesh, coat, m, cut, scene, shot, index) {
    const gl = this.gl, body = scene.bodies[index], { sky, ground, lamps } = shot.lighting;
    const names = [kind, ...(cut ? ["CUT"] : []), ...coat.maps.map((map) => `${map.role.toUpperCase()}_MAP`)];
    const uniform = this.#use(names, surfaceVertex, surfaceFragment, shot);
    gl.uniformMatrix3x4fv(uniform("toCamera"), false, m);
    gl.uniform3fv(uniform("color"), kind === "MASK" ? body.maskColor : coat.color);
    if (cut) gl.uniform4fv(uniform("cut"), cut);
    if (kind === "RGB") {
      for (const name of ["metalness", "roughness", "opacity"]) gl.uniform1f(uniform(name), coat[name]);
      coat.maps.forEach(({ role, key, matrix }, unit) => {
        gl.activeTexture(gl.TEXTURE0 + unit);
        gl.bindTexture(gl.TEXTURE_2D, this.#images.get(key));
        gl.uniform1i(uniform(`${role}Map`), unit);
        gl.uniformMatrix2x3fv(uniform(`${role}Matrix`), false, matrix);
      });
      gl.uniform3fv(uniform("emissive"), body.emissive);
      gl.uniform3fv(uniform("sky"), sky);
      gl.uniform3fv(uniform("ground"), ground);
      gl.uniform3fv(uniform("lampDirection"), lamps.flatMap((lamp) => lamp.direction));
      gl.uniform3fv(uniform("lampColor"), lamps.flatMap((lamp) => lamp.color));
      gl.uniform1fv(uniform("lampSize"), lamps.map((lamp) => lamp.size));
    } else if (kind === "HEAT") {
      gl.uniform3fv(uniform("bands"), scene.legend.colors.flat());
      gl.uniform1f(uniform("bandCount"), scene.legend.colors.length);
    } else if (kind === "MARK") {
      gl.uniform2f(uniform("hatch"), 1, Math.max(10, 16 * unitOf(shot)));
    } else if (kind === "CAP") {
      // As on a drawing, neighbouring parts differ in the slant or the spacing of their hatching.
      gl.uniform2f(uniform("hatch"), index % 2 ? 1 : -1, Math.max(6, (index & 2 ? 8 : 12) * unitOf(shot)));
    }
    gl.bindVertexArray(mesh.array);
    gl.drawElements(gl.TRIANGLES, coat.count, gl.UNSIGNED_INT, 4 * coat.first);
  }

  // #solid draws a body's surface and, in a section, the face that the cut lays open.
  /** @type {(scene: Scene, shot: Shot, index: number, pass: Pass) => void} */
  #solid(scene, shot, index, pass) {
    const gl = this.gl, body = scene.bodies[index], mesh = this.meshes.get(body.mesh);
    const m = toCamera(shot, body.placement), cut = cameraCut(shot);
    const shaded = shot.channel === "rgb", channel = shot.channel.toUpperCase();
    if (!cut || cut[2] < 1e-6 || pass === "clear") return this.#surface(shaded && body.heat ? "HEAT" : channel, mesh, m, cut, scene, shot, index, pass);

    // The cut is open at the pixels that an odd number of the remaining triangles cover.
    gl.enable(gl.STENCIL_TEST);
    gl.stencilFunc(gl.ALWAYS, 0, 1);
    gl.stencilOp(gl.KEEP, gl.INVERT, gl.INVERT);
    this.#surface(shaded && body.heat ? "HEAT" : channel, mesh, m, cut, scene, shot, index, pass);
    gl.stencilFunc(gl.EQUAL, 1, 1);
    gl.stencilOp(gl.KEEP, gl.KEEP, gl.KEEP);
    const corner = (x, y) => {
      const p = [(x * shot.width) / shot.scale / 2, (y * shot.height) / shot.scale / 2, 0];
      return [p[0], p[1], -beyond(cut, p) / cut[2], cut[0], cut[1], cut[2], 0];
    };
    const cap = this.upload({
      vertices: new Float32Array([...corner(-1, -1), ...corner(1, -1), ...corner(1, 1), ...corner(-1, 1)]),
      indices: new Uint32Array([0, 1, 2, 0, 2, 3]),
    });
    this.#surface(shaded ? "CAP" : channel, cap, identity, null, scene, shot, index, "all");
    this.release(cap);
    gl.clear(gl.STENCIL_BUFFER_BIT);
    gl.disable(gl.STENCIL_TEST);
  }

  /** @type {(body: Body, shot: Shot, halfWidth: number) => void} */
  #lines(body, shot, halfWidth) {
    const gl = this.gl, corners = lineTriangles(this.meshes.get(body.mesh), toCamera(shot, body.placement), shot, halfWidth);
    if (corners.length === 0) return;
    const uniform = this.#use(["LINE"], lineVertex, lineFragment, shot);
    // Dark lines would be lost on a black part.
    const black = !body.heat && Math.max(...body.color) < 0.22;
    gl.uniform3fv(uniform("color"), black ? [0.5, 0.52, 0.55] : body.color.map((c) => 0.05 + 0.14 * c));
    gl.uniform1f(uniform("halfWidth"), halfWidth);
    gl.bindVertexArray(null);
    const buffer = this.#buffer(gl.ARRAY_BUFFER, corners);
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 4, gl.FLOAT, false, 0, 0);
    gl.drawArrays(gl.TRIANGLES, 0, corners.length / 4);
    gl.deleteBuffer(buffer);
  }
}
