// An MCP server that knows nothing of the sandbox, and draws the way the Node kernelCAD does: it starts
// itself again with a larger heap, serves a player on an ephemeral loopback port, and has Playwright load it.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";

if (!process.env.KCAD_HEAP_REEXEC) {
  const env = { ...process.env, KCAD_HEAP_REEXEC: "1" };
  process.exit(spawnSync(process.execPath, ["--max-old-space-size=8192", ...process.argv.slice(1)], { env, stdio: "inherit" }).status ?? 1);
}

const { Server } = await import("@modelcontextprotocol/sdk/server/index.js");
const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
const { CallToolRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
const { chromium } = await import("playwright-core");

const browserFlags = [
  "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
  "--proxy-server=http://127.0.0.1:9", "--proxy-bypass-list=<-loopback>;localhost;127.0.0.1",
  "--disable-background-networking", "--disable-component-update", "--disable-domain-reliability",
  "--disable-sync", "--no-pings", "--metrics-recording-only",
];

const player = `<!doctype html><body style="margin:0"><canvas width="64" height="64"></canvas><script>
  const gl = document.querySelector("canvas").getContext("webgl2", { preserveDrawingBuffer: true });
  gl.clearColor(0, 1, 0, 1);
  gl.clear(gl.COLOR_BUFFER_BIT);
</script>`;

/** @type {Record<string, (args: any) => Promise<unknown>>} */
const tools = {
  async render({ output_path }) {
    const http = createServer((_, response) => response.setHeader("content-type", "text/html").end(player)).listen(0, "127.0.0.1");
    await once(http, "listening");
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    const browser = await chromium.launch({ executablePath, args: browserFlags });
    try {
      const page = await browser.newPage({ viewport: { width: 64, height: 64 } });
      await page.goto(`http://127.0.0.1:${http.address().port}/demo-player?headless=1`);
      await page.screenshot({ path: output_path, timeout: 120_000 });
    } finally {
      await browser.close();
      http.close();
    }
  },

  // Like a solver that fails three processes down, and whose own words are lost.
  async helper({ script }) {
    if (spawnSync("sh", ["-c", script], { stdio: "ignore" }).status !== 0) throw new Error("the helper failed");
  },
};

const server = new Server({ name: "player", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
  const result = await tools[params.name](params.arguments).then(() => ({ ok: true }), (error) => ({ ok: false, error: error.message }));
  return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
});
await server.connect(new StdioServerTransport());
