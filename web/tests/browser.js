// Chromium for the tests. DASHBOARD is the server's URL, and CHROMIUM may name the browser.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { env } from "node:process";
import { test } from "node:test";
import { chromium } from "playwright-core";

export function launch() {
  return chromium.launch({
    executablePath: env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"],
  });
}

/** Runs each scenario on a page of its own. No page may fail, open a dialog or call another host. */
export function scenarios(title, byName) {
  test(title, async (parent) => {
    const browser = await launch();
    for (const [name, scenario] of Object.entries(byName)) {
      await parent.test(name, async () => {
        const page = await browser.newPage({
          baseURL: env.DASHBOARD,
          permissions: ["clipboard-read", "clipboard-write"],
        });
        page.setDefaultTimeout(60_000);
        const faults = [];
        page.on("pageerror", (error) => faults.push(error.message));
        page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
        page.on("request", (request) => {
          if (!request.url().includes(env.DASHBOARD)) faults.push(request.url());
        });
        page.on("console", (message) => {
          if (/Content Security|Trusted/.test(message.text())) faults.push(message.text());
        });
        try {
          await scenario(page);
          assert.deepEqual(faults, []);
        } finally {
          await page.close();
        }
      });
    }
    await browser.close();
  });
}

export function see(scope, text) {
  return scope.getByText(text).first().waitFor();
}

/** Waits until exactly that many elements match. */
export async function counted(locator, count) {
  await locator
    .nth(count - 1)
    .and(locator.last())
    .waitFor();
}
