// Serves a WebGL page on loopback, and has headless Chromium save it as shot.png: all green if WebGL works.
const { spawn } = require("child_process");
const page = `<body style="margin:0"><canvas id="c" width="800" height="600"></canvas><script>
const gl = c.getContext("webgl2", { preserveDrawingBuffer: true });
gl.clearColor(0, 1, 0, 1);
gl.clear(gl.COLOR_BUFFER_BIT);
</script>`;
const server = require("http").createServer((_, reply) => reply.writeHead(200, { "content-type": "text/html" }).end(page));
server.listen(0, "127.0.0.1", () => {
  const flags = ["--headless", "--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update",
    "--no-first-run", "--user-data-dir=profile", "--window-size=400,400", "--screenshot=shot.png"];
  if (process.getuid() === 0) flags.push("--no-sandbox");
  spawn("chromium", [...flags, `http://127.0.0.1:${server.address().port}/`], { stdio: "inherit" })
    .on("exit", (code) => process.exit(code ?? 1));
});
