// Draws bodies with WebGL, on a transparent canvas.

/** @type {(message: string) => never} */
function fail(message) {
  throw new Error(message);
}

class Stage {
  /** @type {Map<number, Mesh>} */
  meshes = new Map();
  /** @type {Map<string, WebGLProgram>} */
  #programs = new Map();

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
    return { ...data, array, buffers };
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
    scene.bodies.forEach((body, i) => body.opacity === 1 && this.#solid(scene, shot, i));
    gl.disable(gl.POLYGON_OFFSET_FILL);

    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.depthMask(false);
    scene.bodies.forEach((body) => this.#lines(body, shot, halfWidth));
    const nearness = (i) => toCamera(shot, scene.bodies[i].placement)[11];
    const clear = [...scene.bodies.keys()].filter((i) => scene.bodies[i].opacity < 1);
    clear.sort((a, b) => nearness(a) - nearness(b)).forEach((i) => this.#solid(scene, shot, i));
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
    scene.bodies.forEach((_, i) => this.#solid(scene, shot, i));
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

  /** @type {(kind: string, mesh: Mesh, m: Transform, cut: Plane|null, scene: Scene, shot: Shot, index: number) => void} */
  #surface(kind, mesh, m, cut, scene, shot, index) {
    const gl = this.gl, body = scene.bodies[index], { sky, ground, lamps } = shot.lighting;
    const uniform = this.#use(cut ? [kind, "CUT"] : [kind], surfaceVertex, surfaceFragment, shot);
    gl.uniformMatrix3x4fv(uniform("toCamera"), false, m);
    gl.uniform3fv(uniform("color"), kind === "MASK" ? body.maskColor : body.color);
    if (cut) gl.uniform4fv(uniform("cut"), cut);
    if (kind === "RGB") {
      for (const name of ["metalness", "roughness", "opacity"]) gl.uniform1f(uniform(name), body[name]);
      gl.uniform3fv(uniform("sky"), sky);
      gl.uniform3fv(uniform("ground"), ground);
      gl.uniform3fv(uniform("lampDirection"), lamps.flatMap((lamp) => lamp.direction));
      gl.uniform3fv(uniform("lampColor"), lamps.flatMap((lamp) => lamp.color));
      gl.uniform1fv(uniform("lampSize"), lamps.map((lamp) => lamp.size));
    } else if (kind === "HEAT") {
      gl.uniform3fv(uniform("bands"), scene.legend.colors.flat());
      gl.uniform1f(uniform("bandCount"), scene.legend.colors.length);
    } else if (kind === "CAP") {
      // As on a drawing, neighbouring parts differ in the slant or the spacing of their hatching.
      gl.uniform2f(uniform("hatch"), index % 2 ? 1 : -1, Math.max(6, (index & 2 ? 8 : 12) * unitOf(shot)));
    }
    gl.bindVertexArray(mesh.array);
    if (mesh.closed && !cut) gl.enable(gl.CULL_FACE);
    gl.drawElements(gl.TRIANGLES, mesh.indices.length, gl.UNSIGNED_INT, 0);
    gl.disable(gl.CULL_FACE);
  }

  // #solid draws a body's surface and, in a section, the face that the cut lays open.
  /** @type {(scene: Scene, shot: Shot, index: number) => void} */
  #solid(scene, shot, index) {
    const gl = this.gl, body = scene.bodies[index], mesh = this.meshes.get(body.mesh);
    const m = toCamera(shot, body.placement), cut = cameraCut(shot);
    const shaded = shot.channel === "rgb", channel = shot.channel.toUpperCase();
    if (!cut || cut[2] < 1e-6) return this.#surface(shaded && body.heat ? "HEAT" : channel, mesh, m, cut, scene, shot, index);

    // The cut is open at the pixels that an odd number of the remaining triangles cover.
    gl.enable(gl.STENCIL_TEST);
    gl.stencilFunc(gl.ALWAYS, 0, 1);
    gl.stencilOp(gl.KEEP, gl.INVERT, gl.INVERT);
    this.#surface(shaded && body.heat ? "HEAT" : channel, mesh, m, cut, scene, shot, index);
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
    this.#surface(shaded ? "CAP" : channel, cap, identity, null, scene, shot, index);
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
