// A user's Chromium, driven by a test: `node browser.js URL` opens the page. Each line of stdin is
// an expression about `page` and `faults`, and gets its value as one line of JSON on stdout.
import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-dev-shm-usage"] });
const context = await browser.newContext({ viewport: { width: 1120, height: 700 } });
context.setDefaultTimeout(180_000);
const page = await context.newPage();

/** What the page threw or logged as an error, such as a request that its policy refused. @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
await page.goto(process.argv[2]);

for await (const line of createInterface({ input: process.stdin })) {
  const evaluate = new Function("page", "faults", `return (async () => ${line})()`);
  console.log(JSON.stringify(await evaluate(page, faults).then((value) => ({ value }), (error) => ({ error: `${error} ${faults}` }))));
}
await browser.close();
