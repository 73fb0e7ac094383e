// The official SDK's client, driven by tests/harness/node.go: `node client.js DIR SERVER [ARG…]`
// starts the server in DIR. Each line of stdin is a command, and each gets one line on stdout.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [cwd, command, ...args] = process.argv.slice(2);
const timeout = 180_000;
const transport = new StdioClientTransport({ command, args, cwd, env: process.env, maxBufferSize: 1 << 27 });
const client = new Client({ name: "tests", version: "1" });
const closed = new Promise((resolve) => (client.onclose = resolve));

/** What the SDK could not make sense of, such as a line that is no JSON-RPC. @type {string[]} */
const faults = [];
client.onerror = (error) => faults.push(String(error));

/** @type {Record<string, (params: any) => Promise<unknown>>} */
const commands = {
  async connect() {
    await client.connect(transport, { timeout });
    return { ...client.getServerVersion(), instructions: client.getInstructions(), pid: transport.pid };
  },

  async tools() {
    const tools = [];
    let cursor;
    do {
      const page = await client.listTools({ cursor }, { timeout });
      tools.push(...page.tools);
      cursor = page.nextCursor;
    } while (cursor);
    return tools;
  },

  async resources() {
    const texts = {};
    for (const { uri } of (await client.listResources({}, { timeout })).resources) {
      texts[uri] = (await client.readResource({ uri }, { timeout })).contents[0].text;
    }
    return texts;
  },

  async call({ name, args, cancel }) {
    const abort = new AbortController();
    let progress = 0;
    const onprogress = () => {
      progress++;
      if (cancel) abort.abort();
    };
    try {
      const result = await client.callTool({ name, arguments: args ?? {} }, undefined, { timeout, onprogress, signal: abort.signal });
      return { ...result, progress };
    } catch (error) {
      return { rpcError: String(error), progress };
    }
  },

  async close() {
    await client.close();
    await closed;
    return faults;
  },

  // The impatient way in which some clients end a server. They send SIGKILL at 500 ms, but
  // a test must pass on a slow machine too, so here that only ends a server that hangs.
  async kill() {
    const { pid } = transport;
    for (const [signal, wait] of [["SIGINT", 100], ["SIGTERM", timeout], ["SIGKILL", timeout]]) {
      if (signal === "SIGKILL") faults.push("the server did not end after SIGTERM");
      try {
        process.kill(pid, signal);
      } catch {
        break; // it has just ended
      }
      if (await Promise.race([closed.then(() => true), sleep(wait, false, { ref: false })])) break;
    }
    await closed;
    return faults;
  },
};

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, command, params } = JSON.parse(line);
    const reply = await commands[command](params).then((value) => ({ value }), (error) => ({ error: String(error) }));
    console.log(JSON.stringify({ id, ...reply }));
  })
  .on("close", () => client.close());
